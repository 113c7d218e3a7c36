"""The ops of V1 checkpoints, which the Savers of 2016 and 2017 hold."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.formats.checkpoints import open_checkpoint
from gpugraph.formats.slices import Box, parse_slice_spec
from gpugraph.formats.v1_checkpoint import write_v1
from gpugraph.framework.dtypes import ANY, DType, as_dtype
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.types import ShapeLike
from gpugraph.ops.io.checkpoints import Entry, check_stored, entries_of, path_in


@host_kernel("SaveSlices")
def _save_slices(xp: Namespace, filename: np.ndarray, names: np.ndarray, specs: np.ndarray, *data: np.ndarray) -> None:
    write_v1(path_in(filename), map(Entry.piece, entries_of(names, specs, len(data)), data))


@host_kernel("Save")
def _save(xp: Namespace, filename: np.ndarray, names: np.ndarray, *data: np.ndarray) -> None:
    _save_slices(xp, filename, names, np.full(names.shape, b"", object), *data)


@host_kernel("Restore", "RestoreSlice")
def _restore(xp: Namespace, file_pattern: np.ndarray, *name_and_spec: np.ndarray, dt: np.dtype) -> np.ndarray:
    """The shards' lists say where a tensor is, so `preferred_shard` has nothing to speed up."""
    path = path_in(file_pattern)
    entry = Entry(*(each.item().decode() for each in name_and_spec))
    reader = open_checkpoint(path)
    check_stored(reader, path, [(entry, as_dtype(dt))])
    return entry.read(reader)


@host_kernel("ShardedFilespec")
def _sharded_filespec(xp: Namespace, basename: np.ndarray, num_shards: np.ndarray) -> bytes:
    return b"%s-?????-of-%05d" % (basename.item(), num_shards.item())


def _restored_shape(op: Operation) -> ShapeLike:
    for each in op.inputs:
        sizes_of_rank(each, 0)
    spec = constant_value(op.inputs[2]) if op.type == "RestoreSlice" else None
    if spec is None or not spec.item():
        return None
    shape, extents = parse_slice_spec(spec.item().decode())
    return Box.of(extents, shape).shape


_RULES: dict[str, Any] = {"grad": NOT_DIFFERENTIABLE, "stateful": True}
_SAVED = "filename: string, tensor_names: string"
_WANTED = "file_pattern: string, tensor_name: string"
_READ = {"dt": ANY, "preferred_shard": -1}

define("Save", f"{_SAVED}, data: T", "", {"T": list[DType]}, **_RULES)
define("SaveSlices", f"{_SAVED}, shapes_and_slices: string, data: T", "", {"T": list[DType]}, **_RULES)
define("Restore", _WANTED, "tensor: dt", _READ, shape=_restored_shape, **_RULES)
define("RestoreSlice", f"{_WANTED}, shape_and_slice: string", "tensor: dt", _READ, shape=_restored_shape, **_RULES)
define(
    "ShardedFilespec",
    "basename: string, num_shards: int32",
    "filename: string",
    shape=scalar_shape,
    grad=NOT_DIFFERENTIABLE,
)
