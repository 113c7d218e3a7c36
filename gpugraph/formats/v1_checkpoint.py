"""V1 checkpoints: each file is a table that lists its slices under the empty key and holds each as a message."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

import numpy as np

from gpugraph.formats import protos, snappy
from gpugraph.formats.atomic import write_atomically
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.messages import parse_binary
from gpugraph.formats.reader import CheckpointReader, StoredTensor
from gpugraph.formats.slices import WHOLE_AXIS, Box, Extents, Piece, extents_to_proto, proto_to_extents, slice_key
from gpugraph.formats.table import Table, encode_table
from gpugraph.formats.tensors import array_shape, data_type, list_values, listed_values, shape_to_proto


class V1Reader(CheckpointReader):
    """Reads the V1 checkpoint whose shards are `paths`."""

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(paths[0])
        self._homes: dict[tuple[str, Extents], str] = {}
        for path in paths:
            listing = _read_entry(path, b"")
            if not listing.HasField("meta"):
                raise DamagedFileError(path, "not a V1 checkpoint: it has no list of tensors")
            for tensor in listing.meta.tensor:
                try:
                    stored = StoredTensor(tensor.type, array_shape(tensor.shape))
                    if self.tensors.setdefault(tensor.name, stored) != stored:
                        raise ValueError("it is listed with two shapes or types")
                except ValueError as error:
                    raise DamagedFileError(path, f"tensor {tensor.name!r}: {error}") from None
                slices = list(map(proto_to_extents, tensor.slice))
                self._slices.setdefault(tensor.name, []).extend(slices)
                self._homes.update(((tensor.name, extents), path) for extents in slices)

    def _check_sizes(self, name: str, slices: list[tuple[Extents, Box]]) -> None:
        size = sum(map(os.path.getsize, {self._homes[name, extents] for extents, _ in slices}))
        # A listed value takes a byte or more, before compression.
        if sum(box.size for _, box in slices) > size * snappy.MAX_RATIO:
            raise ValueError(f"shape {list(self.tensors[name].shape)} cannot fit in {size} bytes")

    def _read_slice(self, name: str, extents: Extents, box: Box) -> np.ndarray:
        path = self._homes[name, extents]
        values = listed_values(_read_entry(path, slice_key(name, extents)).data.data, self.tensors[name].dtype)
        if values.size != box.size:
            raise DamagedFileError(path, f"tensor {name!r}: {values.size} values for shape {list(box.shape)}")
        return values.reshape(box.shape)


def write_v1(path: str, pieces: Iterable[Piece]) -> None:
    """Replaces the file `path` with one that holds these tensors and slices."""
    listing = protos.SavedTensorSlices(meta={"versions": {"producer": 1}})
    listed: dict[str, protos.SavedSliceMeta] = {}
    entries: dict[bytes, bytes] = {}
    for piece in pieces:
        array = np.asarray(piece.array)
        shape = array.shape if piece.full_shape is None else piece.full_shape
        extents = (WHOLE_AXIS,) * array.ndim if piece.extents is None else piece.extents
        if Box.of(extents, shape).shape != array.shape:
            raise ValueError(f"{piece.name!r}: shape {array.shape} is not slice {extents} of {shape}")
        if array.nbytes >= 1 << 31:
            raise ValueError(f"{piece.name!r} is too large for a V1 checkpoint, whose tensors must stay under 2 GB")
        declared = {"name": piece.name, "shape": shape_to_proto(shape), "type": data_type(array.dtype)}
        if piece.name not in listed:
            listed[piece.name] = listing.meta.tensor.add(**declared)
        key = slice_key(piece.name, extents)
        if key in entries or any(getattr(listed[piece.name], field) != value for field, value in declared.items()):
            raise ValueError(f"Two different tensors are named {piece.name!r}")
        listed[piece.name].slice.append(extents_to_proto(extents))
        stored = protos.SavedTensorSlices(data={"name": piece.name, "slice": extents_to_proto(extents)})
        list_values(stored.data.data, array)
        entries[key] = stored.SerializeToString()
    write_atomically(path, encode_table({b"": listing.SerializeToString(), **entries}))


def _read_entry(path: str, key: bytes) -> protos.SavedTensorSlices:
    with open(path, "rb") as file:
        return parse_binary(path, Table(file, path).get(key) or b"", protos.SavedTensorSlices)
