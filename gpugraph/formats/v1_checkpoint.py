"""Reads V1 checkpoints: each file is a table that lists its slices under the empty key and holds each as a message."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np

from gpugraph.formats import protos, snappy
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.messages import parse_binary
from gpugraph.formats.reader import CheckpointReader, StoredTensor
from gpugraph.formats.slices import Box, Extents, proto_to_extents, slice_key
from gpugraph.formats.table import Table
from gpugraph.formats.tensors import array_shape, listed_values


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


def _read_entry(path: str, key: bytes) -> protos.SavedTensorSlices:
    with open(path, "rb") as file:
        return parse_binary(path, Table(file, path).get(key) or b"", protos.SavedTensorSlices)
