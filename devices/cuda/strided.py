"""Device memory as kernels and cuBLAS see it: an address and a layout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Strided(NamedTuple):
    """An array on the device. It keeps no memory alive. Strides are in bytes."""

    address: int
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, array: Any) -> Strided:
        """A CuPy array's layout."""
        return cls(array.data.ptr, array.dtype, array.shape, array.strides)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def with_axes(self, axes: Sequence[int]) -> Strided:
        """These axes in this order, at index 0 of the others."""
        return self._replace(shape=tuple(self.shape[i] for i in axes), strides=tuple(self.strides[i] for i in axes))

    def without(self, axis: int) -> Strided:
        """The slice at index 0 of an axis."""
        return self.with_axes([other for other in range(len(self.shape)) if other != axis])


def merged_axes(shape: Sequence[int], *strides: Sequence[int]) -> list[tuple[int, tuple[int, ...]]]:
    """The fewest axes that walk several arrays in the same order: for each, its length and every array's stride."""
    axes: list[tuple[int, tuple[int, ...]]] = []
    for axis, length in enumerate(shape):
        steps = tuple(each[axis] for each in strides)
        if length == 1:
            continue
        if axes and axes[-1][1] == tuple(step * length for step in steps):
            axes[-1] = (axes[-1][0] * length, steps)
        else:
            axes.append((length, steps))
    return axes
