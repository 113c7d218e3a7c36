"""Slices of partitioned variables: their extents, their keys in a table, and how they fit together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpugraph.formats import protos

Extents = tuple[tuple[int, int], ...]
"""A (start, length) for each axis. As in TensorFlow's files, WHOLE_AXIS stands for all of an axis."""

WHOLE_AXIS = (0, -1)


class Piece(NamedTuple):
    """A tensor to save or, given `full_shape` and `extents`, one slice of it."""

    name: str
    array: np.ndarray | np.generic
    full_shape: tuple[int, ...] | None = None
    extents: Extents | None = None


def parse_slice_spec(spec: str) -> tuple[tuple[int, ...], Extents]:
    """Returns the full shape and extents in a save op's `shape_and_slices` entry, such as "10 4 0,5:-"."""
    try:
        *sizes, axes = spec.split()
        pairs = [WHOLE_AXIS if axis == "-" else axis.split(",") for axis in axes.split(":")]
        return tuple(map(int, sizes)), tuple((int(start), int(length)) for start, length in pairs)
    except ValueError:
        raise ValueError(f"Expected a shape and a slice such as '10 4 0,5:-', got {spec!r}") from None


def extents_to_proto(extents: Extents) -> protos.TensorSliceProto:
    """Encodes extents."""
    return protos.TensorSliceProto(
        extent=[{} if extent == WHOLE_AXIS else {"start": extent[0], "length": extent[1]} for extent in extents]
    )


def proto_to_extents(proto: protos.TensorSliceProto) -> Extents:
    """Decodes extents."""
    return tuple((extent.start, extent.length if extent.HasField("length") else -1) for extent in proto.extent)


class Box(NamedTuple):
    """The elements from `start` up to `stop` on each axis."""

    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def of(cls, extents: Extents, shape: tuple[int, ...]) -> Box:
        """Returns what `extents` select from `shape`, or raises ValueError if they do not fit in it."""
        if len(extents) == len(shape):
            spans = [(0, size) if span == WHOLE_AXIS else span for span, size in zip(extents, shape, strict=True)]
            box = cls(tuple(start for start, _ in spans), tuple(start + length for start, length in spans))
            if all(0 <= start <= stop <= size for start, stop, size in zip(*box, shape, strict=True)):
                return box
        raise ValueError(f"slice {list(extents)} does not fit in shape {list(shape)}")

    @property
    def shape(self) -> tuple[int, ...]:
        """The length on each axis."""
        return tuple(stop - start for start, stop in zip(*self, strict=True))

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def overlap(self, other: Box) -> Box:
        """Returns the elements in both boxes."""
        start = tuple(map(max, self.start, other.start))
        return Box(start, tuple(map(max, start, map(min, self.stop, other.stop))))

    def index_in(self, outer: Box) -> tuple[slice, ...]:
        """Returns the index of these elements in an array that holds `outer`."""
        return tuple(slice(start - base, stop - base) for start, stop, base in zip(*self, outer.start, strict=True))


def check_disjoint(boxes: Sequence[Box]) -> None:
    """Raises ValueError if two of the boxes share an element."""
    starts = np.array([box.start for box in boxes])
    stops = np.array([box.stop for box in boxes])
    for i in range(1, len(boxes)):
        if (np.maximum(starts[:i], starts[i]) < np.minimum(stops[:i], stops[i])).all(axis=1).any():
            raise ValueError("its slices overlap")


def slice_key(name: str, extents: Extents) -> bytes:
    """Returns the table key of a slice. It starts with a zero byte, and sorts as its name and numbers do."""
    escaped_name = name.encode().replace(b"\0", b"\0\xff")  # the format also escapes 0xFF, which UTF-8 never holds
    rank = bytes([1, len(extents)]) if extents else b"\0"
    numbers = b"".join(_ordered_integer(number) for extent in extents for number in extent)
    return b"\0" + escaped_name + b"\0\1" + rank + numbers


def _ordered_integer(number: int) -> bytes:
    """Encodes in two's complement, big end first, with as many leading bits flipped as there are bytes."""
    size = max(number, ~number).bit_length() // 7 + 1
    return ((number % 256**size) ^ ((2**size - 1) << 7 * size)).to_bytes(size)
