"""Device memory as kernels and cuBLAS see it: an address and a layout."""

from __future__ import annotations

import math
from typing import NamedTuple

import cupy
import numpy as np

from ...codegen.views import Buffer, Runs, View


class Strided(NamedTuple):
    """An array on the device. It keeps no memory alive. Strides are in bytes."""

    address: int
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, array: cupy.ndarray) -> Strided:
        """A CuPy array's layout."""
        return cls(array.data.ptr, array.dtype, array.shape, array.strides)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def runs(self) -> Runs:
        """The (size, stride) of the fewest axes that visit the same elements in the same order."""
        return View(Buffer(self.dtype, self.shape), 0, self.shape, self.strides).runs

    def parts(self) -> Strided:
        """A complex array's real and imaginary parts, along a new last axis."""
        real = np.finfo(self.dtype).dtype
        return Strided(self.address, real, (*self.shape, 2), (*self.strides, real.itemsize))
