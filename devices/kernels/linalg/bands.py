"""Bands of diagonals. A band is packed with a row for each diagonal, the highest first, and padding at the ends."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..array.shapes import int_scalar
from ..registry import kernel, shape_text
from ..xp import Array, Namespace, Shape


class Band(NamedTuple):
    """The diagonals from `lowest` to `highest`. The main one is 0, and those above it are positive."""

    lowest: int
    highest: int

    @classmethod
    def of(cls, k: np.ndarray) -> Band:
        """From an op's input `k`: one diagonal, or the two ends."""
        if k.ndim > 1 or k.size not in (1, 2) or k.flat[0] > k.flat[-1]:
            raise ValueError(f"k must be one diagonal, or the lowest and the highest of a band, not {k.tolist()}")
        return cls(int(k.flat[0]), int(k.flat[-1]))

    @property
    def counts(self) -> Shape:
        """The size of the axis that tells packed diagonals apart. A single diagonal has none."""
        return () if self.lowest == self.highest else (self.highest - self.lowest + 1,)

    def longest(self, rows: int, columns: int) -> int:
        """The length of its longest diagonal in a matrix that it must fit."""
        if any(k and not -rows < k < columns for k in self):
            raise ValueError(f"The diagonals {list(self)} are out of bounds for a matrix of shape [{rows},{columns}]")
        return min(rows + min(self.highest, 0), columns - max(self.lowest, 0))

    def sides(self, longest: int, rows: int, columns: int) -> tuple[int, int]:
        """The shape of the matrix in which its longest diagonal has some length. A side of -1 is left to it."""
        least = (longest - min(self.highest, 0), longest + max(self.lowest, 0))
        if rows == columns == -1:
            return max(least), max(least)
        sides = (least[0] if rows == -1 else rows, least[1] if columns == -1 else columns)
        if min(sides[0] - least[0], sides[1] - least[1]) != 0:
            raise ValueError(f"The diagonals {list(self)} are not {longest} long in a matrix of {shape_text(sides)}")
        return sides


def _unpacked(xp: Namespace, band: Band, packed: Array, sides: tuple[int, int], elsewhere: Array) -> Array:
    longest = packed.shape[-1]
    batch = packed.shape[: -1 - len(band.counts)]
    if not packed.size:
        return xp.broadcast_to(elsewhere, batch + sides).copy()
    rows, columns = xp.arange(sides[0])[:, None], xp.arange(sides[1])
    k = columns - rows
    is_inside = (k >= band.lowest) & (k <= band.highest)
    places = xp.where(is_inside, (band.highest - k) * longest + xp.minimum(rows, columns), 0)
    return xp.where(is_inside, xp.take(packed.reshape(*batch, -1), places, axis=len(batch)), elsewhere)


def _matrix_sides(x: Array) -> tuple[int, int]:
    if x.ndim < 2:
        raise ValueError(f"The input has shape {shape_text(x.shape)}, too few axes for a matrix")
    return x.shape[-2], x.shape[-1]


@kernel("MatrixDiagV2", host_inputs=("k", "num_rows", "num_cols"))
def from_band(
    xp: Namespace, packed: Array, k: np.ndarray, num_rows: np.ndarray, num_cols: np.ndarray, padding: Array
) -> Array:
    band = Band.of(k)
    if not packed.ndim or packed.shape[-1 - len(band.counts) : -1] != band.counts:
        raise ValueError(f"A tensor of shape {shape_text(packed.shape)} does not hold the diagonals {list(band)}")
    sides = band.sides(packed.shape[-1], int_scalar(num_rows, "num_rows"), int_scalar(num_cols, "num_cols"))
    return _unpacked(xp, band, packed, sides, padding.reshape(()))


@kernel("MatrixSetDiagV2", host_inputs=("k",))
def with_band(xp: Namespace, x: Array, packed: Array, k: np.ndarray) -> Array:
    band, sides = Band.of(k), _matrix_sides(x)
    if packed.shape != (*x.shape[:-2], *band.counts, band.longest(*sides)):
        raise ValueError(f"Diagonals of shape {shape_text(packed.shape)} do not fit {shape_text(x.shape)}")
    return _unpacked(xp, band, packed, sides, x)


@kernel("MatrixDiagPartV2", host_inputs=("k",))
def band_of(xp: Namespace, x: Array, k: np.ndarray, padding: Array) -> Array:
    band, (height, width) = Band.of(k), _matrix_sides(x)
    steps = xp.arange(band.longest(height, width))
    offsets = (band.highest - xp.arange(band.highest - band.lowest + 1)).reshape(*band.counts, 1)
    rows, columns = steps - xp.minimum(offsets, 0), steps + xp.maximum(offsets, 0)
    is_inside = (rows < height) & (columns < width)
    flat = x.reshape(*x.shape[:-2], height * width)
    picked = xp.take(flat, xp.where(is_inside, rows * width + columns, 0), axis=flat.ndim - 1)
    return xp.where(is_inside, picked, padding.reshape(()))
