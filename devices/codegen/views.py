"""Buffers, and strided views of them."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..kernels.xp import BasicIndex, Shape
from ..support.sizes import are_constant, as_size

Runs = tuple[tuple[int, int], ...]

_OVERLAP_WORK: Any = 64  # candidates to try before assuming an overlap; NumPy's stubs allow only 0 and -1


class Role(enum.Enum):
    """Where a buffer's memory comes from."""

    TEMPORARY = enum.auto()  # an arena; fusion may do away with it
    INPUT = enum.auto()  # an array given to each launch; only read
    OUTPUT = enum.auto()  # a new array that each launch returns
    CONSTANT = enum.auto()  # `array`, known when tracing; only read
    STATE = enum.auto()  # `array`: a variable's, or a node's own, which stays at its address
    INDEX = enum.auto()  # none: each element is its own position. Only a GPU's passes make one


@dataclass(eq=False, slots=True)
class Buffer:
    """A block of C-ordered memory."""

    dtype: np.dtype
    shape: Shape
    role: Role = Role.TEMPORARY
    array: Any = None  # on the host for a constant, and on the trace's device for state

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def whole(self) -> View:
        """A view of all of it."""
        return View(self, 0, self.shape, dense_strides(self.shape))


def divide_up(dividend: int, divisor: int) -> int:
    """The quotient, rounded up."""
    return -(-dividend // divisor)


def dense_strides(shape: Shape) -> Shape:
    """The strides of C order."""
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def _resolved(part: slice, size: int) -> tuple[int, int, int]:
    """The first element that a slice picks, how many it picks, and its step."""
    if are_constant(size, part.start, part.stop):
        picked = range(size)[part]
        return picked.start if picked else 0, len(picked), picked.step
    step = range(1)[:: part.step].step
    ends = (0, size) if step > 0 else (size - 1, -1)

    def place(index: int | None, end: int) -> int:
        if index is None:
            return end
        index = as_size(index + size if index < 0 else index)
        return min(max(index, 0), size) if step > 0 else min(max(index, -1), size - 1)

    start, stop = map(place, (part.start, part.stop), ends)
    length = divide_up(stop - start, step)
    return (start, length, step) if length > 0 else (0, 0, step)


class View(NamedTuple):
    """An array within a buffer. The offset and the strides count elements."""

    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape

    @property
    def dtype(self) -> np.dtype:
        return self.buffer.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def runs(self) -> Runs:
        """The (size, stride) of the fewest axes that visit the same elements in the same order."""
        runs: list[tuple[int, int]] = []
        for size, stride in zip(self.shape, self.strides, strict=True):
            if runs and runs[-1][1] == size * stride:
                runs[-1] = (runs[-1][0] * size, stride)
            elif size != 1:
                runs.append((size, stride))
        return tuple(runs)

    @property
    def is_dense(self) -> bool:
        size = self.size
        return size <= 1 or self.runs == ((size, 1),)

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its buffer, in order."""
        return self.size == math.prod(self.buffer.shape) and self.is_dense

    @property
    def repeats(self) -> bool:
        """Whether it is broadcast along some axis."""
        return self.size > 0 and any(stride == 0 for _, stride in self.runs)

    @property
    def distinct_size(self) -> int:
        """Its size, less the axes along which it is broadcast."""
        return math.prod(size for size, stride in zip(self.shape, self.strides, strict=True) if stride)

    @property
    def memory_order(self) -> Shape | None:
        """Its axes from slowest to fastest; None if they are in that order, or if they overlap as windows do."""
        moving = [axis for axis, size in enumerate(self.shape) if size > 1 and self.strides[axis]]
        ordered = sorted(moving, key=lambda axis: -abs(self.strides[axis]))
        if ordered == moving:
            return None
        for outer, inner in pairwise(ordered):
            if abs(self.strides[outer]) <= abs(self.strides[inner]) * (self.shape[inner] - 1):
                return None
        moved = dict(zip(moving, ordered, strict=True))
        return tuple(moved.get(axis, axis) for axis in range(len(self.shape)))

    @property
    def is_permuted_whole(self) -> bool:
        """Whether it has each element of its buffer once, in any order of axes."""
        order = self.memory_order
        return (self.transposed(order) if order else self).is_whole

    def reshaped(self, shape: Shape) -> View | None:
        """The same elements in another shape; None if no strides give that."""
        if shape == self.shape:
            return self
        if 0 in shape:
            return View(self.buffer, self.offset, shape, dense_strides(shape))
        runs = list(self.runs)
        strides = []
        left = 1  # of the run that is being split among the axes
        stride = 1
        for size in reversed(shape):
            if left == 1 and size != 1:
                left, stride = runs.pop()
            if left % size:
                return None
            strides.append(stride)
            left //= size
            stride *= size
        return View(self.buffer, self.offset, shape, tuple(reversed(strides)))

    def transposed(self, axes: Sequence[int]) -> View:
        return self._replace(shape=tuple(self.shape[a] for a in axes), strides=tuple(self.strides[a] for a in axes))

    def untransposed(self, axes: Sequence[int]) -> View:
        """The view whose `transposed(axes)` this is."""
        return self.transposed(sorted(range(len(axes)), key=axes.__getitem__))

    def broadcast(self, shape: Shape) -> View:
        if shape == self.shape:
            return self
        added = len(shape) - len(self.shape)
        if added < 0 or any(size not in (1, wanted) for size, wanted in zip(self.shape, shape[added:], strict=True)):
            raise ValueError(f"Cannot broadcast {self.shape} to {shape}")
        kept = (0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True))
        return View(self.buffer, self.offset, shape, (0,) * added + tuple(kept))

    def indexed(self, key: tuple[BasicIndex, ...]) -> View:
        """NumPy's basic indexing: ints, slices, None and Ellipsis."""
        spare = len(self.shape) - sum(part is not None and part is not ... for part in key)
        if spare < 0:
            raise IndexError(f"Too many indices for an array of shape {self.shape}")
        gap = next((at for at, part in enumerate(key) if part is ...), len(key))
        axes = zip(self.shape, self.strides, strict=True)
        offset = self.offset
        shape = []
        strides = []
        for part in (*key[:gap], *[slice(None)] * spare, *key[gap + 1 :]):
            size, stride = (1, 0) if part is None else next(axes)
            if part is None or isinstance(part, slice):
                start, length, step = _resolved(part or slice(None), size)
                offset += start * stride
                shape.append(length)
                strides.append(stride * step)
            elif part is ...:
                raise IndexError("An index has only one ellipsis")
            elif -size <= (index := as_size(part)) < size:
                offset += (index + size if index < 0 else index) * stride
            else:
                raise IndexError(f"The index {part} is out of range for a size of {size}")
        return View(self.buffer, offset, tuple(shape), tuple(strides))

    def over(self, memory: np.ndarray) -> np.ndarray:
        """This view as a NumPy array, given the buffer's dense memory."""
        strides = [stride * memory.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(memory.reshape(-1)[self.offset :], self.shape, strides)

    def may_overlap(self, other: View) -> bool:
        """Whether two views of one buffer could share an element."""
        if not are_constant(*self.buffer.shape, *(n for v in (self, other) for n in (v.offset, *v.shape, *v.strides))):
            return True
        memory = np.empty(math.prod(self.buffer.shape), np.uint8)  # never touched, so it takes only address space
        return np.may_share_memory(self.over(memory), other.over(memory), max_work=_OVERLAP_WORK)
