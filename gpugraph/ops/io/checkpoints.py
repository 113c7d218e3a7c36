"""The ops that write and read checkpoints."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.formats import protos
from gpugraph.formats.bundle_writer import merge_bundles, write_shards
from gpugraph.formats.checkpoints import delete_checkpoint, open_checkpoint
from gpugraph.formats.reader import CheckpointReader
from gpugraph.formats.slices import Box, Piece, parse_slice_spec
from gpugraph.framework import errors
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.static_values import constant_value

_MAX_LISTED = 20


class Entry(NamedTuple):
    """A tensor's place in a checkpoint: its key and, for a part of a partitioned variable, a slice spec."""

    key: str
    spec: str = ""

    def piece(self, array: np.ndarray) -> Piece:
        """What to write for `array`."""
        return Piece(self.key, array, *parse_slice_spec(self.spec)) if self.spec else Piece(self.key, array)

    def shape_in(self, reader: CheckpointReader) -> tuple[int, ...]:
        """The shape that reading gives."""
        stored = reader.tensors[self.key].shape
        if not self.spec:
            return stored
        full_shape, extents = parse_slice_spec(self.spec)
        if full_shape != stored:
            problem = f"'{self.key}' has shape {list(stored)} in the checkpoint, but its parts make {list(full_shape)}"
            raise errors.InvalidArgumentError(None, None, problem)
        return Box.of(extents, stored).shape

    def read(self, reader: CheckpointReader) -> np.ndarray:
        """A new array with the stored value."""
        self.shape_in(reader)
        return reader.read(self.key, parse_slice_spec(self.spec)[1] if self.spec else None)


def entries_of(tensor_names: np.ndarray, shape_and_slices: np.ndarray, count: int) -> list[Entry]:
    """The entries that the inputs of a save or restore op name."""
    if not tensor_names.shape == shape_and_slices.shape == (count,):
        raise ValueError(f"Expected {count} tensor names and as many slices, got {tensor_names.size}")
    return [Entry(key.decode(), spec.decode()) for key, spec in zip(tensor_names, shape_and_slices, strict=True)]


def constant_entries(op: Operation) -> list[Entry] | None:
    """The entries of a SaveV2 or RestoreV2 op, if they are known without a run."""
    names, specs = constant_value(op.inputs[1]), constant_value(op.inputs[2])
    return None if names is None or specs is None else entries_of(names, specs, len(op.attrs["dtypes"]))


def write_entries(prefix: str, shards: Sequence[Sequence[Entry]], arrays: Iterable[np.ndarray]) -> None:
    """Write a checkpoint with a data file for each group of entries, holding on to one of `arrays` at a time."""
    remaining = iter(arrays)
    write_shards(prefix, [map(Entry.piece, entries, itertools.islice(remaining, len(entries))) for entries in shards])


def check_stored(reader: CheckpointReader, prefix: str, wanted: Sequence[tuple[Entry, DType]]) -> None:
    """Raise unless the checkpoint has each entry, with its dtype."""
    if missing := list(dict.fromkeys(entry.key for entry, _ in wanted if entry.key not in reader.tensors)):
        others = f" Also missing: {listed(missing[1:])}." if missing[1:] else ""
        unused = sorted(reader.tensors.keys() - {entry.key for entry, _ in wanted})
        spare = f" It has these that were not asked for: {listed(unused)}." if unused else ""
        raise errors.NotFoundError(None, None, f"Key {missing[0]} not found in checkpoint {prefix}.{others}{spare}")
    for entry, dtype in wanted:
        if (number := reader.tensors[entry.key].dtype) != dtype.as_datatype_enum:
            stored = protos.DataType.Name(number) if number in protos.DataType.values() else number
            problem = f"expected dtype {dtype.name} does not equal original dtype {stored} in checkpoint {prefix}"
            if number == protos.DT_VARIANT:
                problem += ". An iterator's state that TensorFlow saved cannot be read: leave it out of the Saver."
            raise errors.InvalidArgumentError(None, None, f"tensor_name = {entry.key}; {problem}")


def listed(items: Sequence[str], separator: str = ", ") -> str:
    """The first items, for a message."""
    more = [f"and {len(items) - _MAX_LISTED} more"] if len(items) > _MAX_LISTED else []
    return separator.join([*items[:_MAX_LISTED], *more])


def path_in(tensor: np.ndarray) -> str:
    """The path that a string tensor holds."""
    return os.fsdecode(tensor.item())


@host_kernel("SaveV2")
def _save(
    xp: Namespace, prefix: np.ndarray, tensor_names: np.ndarray, shape_and_slices: np.ndarray, *tensors: np.ndarray
) -> None:
    write_entries(path_in(prefix), [entries_of(tensor_names, shape_and_slices, len(tensors))], tensors)


@host_kernel("RestoreV2")
def _restore(
    xp: Namespace,
    prefix: np.ndarray,
    tensor_names: np.ndarray,
    shape_and_slices: np.ndarray,
    *,
    dtypes: tuple[np.dtype, ...],
) -> list[np.ndarray]:
    entries = entries_of(tensor_names, shape_and_slices, len(dtypes))
    reader = open_checkpoint(path_in(prefix))
    check_stored(reader, path_in(prefix), list(zip(entries, map(as_dtype, dtypes), strict=True)))
    return [entry.read(reader) for entry in entries]


@host_kernel("MergeV2Checkpoints")
def _merge(
    xp: Namespace, checkpoint_prefixes: np.ndarray, destination_prefix: np.ndarray, *, delete_old_dirs: bool
) -> None:
    sources = list(map(os.fsdecode, checkpoint_prefixes.flat))
    destination = path_in(destination_prefix)
    merge_bundles(sources, destination)
    for source in _other_than(destination, sources):
        delete_checkpoint(source)
        if delete_old_dirs:
            with contextlib.suppress(OSError):  # it is not empty yet
                os.rmdir(os.path.dirname(source))


def _other_than(prefix: str, prefixes: Iterable[str]) -> Iterator[str]:
    return (each for each in prefixes if os.path.realpath(each) != os.path.realpath(prefix))


@host_kernel("ShardedFilename")
def _sharded_filename(xp: Namespace, basename: np.ndarray, shard: np.ndarray, num_shards: np.ndarray) -> bytes:
    return b"%s-%05d-of-%05d" % (basename.item(), shard.item(), num_shards.item())


_ENTRIES = "prefix: string, tensor_names: string, shape_and_slices: string"
_RULES: dict[str, Any] = {"grad": NOT_DIFFERENTIABLE, "stateful": True}

define("SaveV2", f"{_ENTRIES}, tensors: dtypes", "", {"dtypes": list[DType]}, **_RULES)
define("RestoreV2", _ENTRIES, "tensors: dtypes", {"dtypes": list[DType]}, **_RULES)
define(
    "MergeV2Checkpoints",
    "checkpoint_prefixes: string, destination_prefix: string",
    "",
    {"delete_old_dirs": True},
    **_RULES,
)
define(
    "ShardedFilename",
    "basename: string, shard: int32, num_shards: int32",
    "filename: string",
    shape=scalar_shape,
    grad=NOT_DIFFERENTIABLE,
)
