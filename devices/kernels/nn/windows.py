"""A window that slides over an array: the geometry and the views that convolutions and pooling share."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from ..math.elementwise import flushed
from ..math.reductions import extreme
from ..registry import shape_text
from ..xp import Array, Namespace

# Up to this many taps, an expression with a view for each is quicker than a reduction.
FEW_TAPS = 16


class WindowDimension(NamedTuple):
    """How a window moves along one axis. At position `p`, tap `t` covers element `p*stride + t*dilation - before`."""

    size: int
    positions: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0  # padding; if negative, elements that are skipped

    @property
    def extent(self) -> int:
        """The length that the positions cover together, padding included."""
        return max((self.positions - 1) * self.stride + (self.taps - 1) * self.dilation + 1, 0)

    @property
    def covered(self) -> slice:
        """The elements that lie within that length."""
        start = max(-self.before, 0)
        return slice(start, max(min(self.size, self.extent - self.before), start))

    @property
    def placed(self) -> slice:
        """Where in that length those elements lie."""
        return slice(self.covered.start + self.before, self.covered.stop + self.before)

    @property
    def is_padded(self) -> bool:
        return self.covered.stop - self.covered.start < self.extent


def window_dimension(size: int, taps: int, stride: int, dilation: int, padding: str | Sequence[int]) -> WindowDimension:
    """The WindowDimension that a padding gives: "SAME", "VALID", or the amounts before and after."""
    if min(taps, stride, dilation) < 1:
        raise ValueError(f"Window sizes, strides and dilations must be positive, got {taps}, {stride} and {dilation}")
    span = (taps - 1) * dilation + 1
    if padding == "SAME":
        positions = -(-size // stride)
        return WindowDimension(
            size, positions, taps, stride, dilation, max((positions - 1) * stride + span - size, 0) // 2
        )
    before, after = (0, 0) if isinstance(padding, str) else padding
    if size and size + before + after < span:
        raise ValueError(f"A window of {span} does not fit a size of {size}, so the output's size would be negative")
    return WindowDimension(size, max((size + before + after - span) // stride + 1, 0), taps, stride, dilation, before)


class Window:
    """A WindowDimension for each axis of an array."""

    def __init__(self, xp: Namespace, dimensions: Sequence[WindowDimension]) -> None:
        self.xp = xp
        self.dimensions = tuple(dimensions)
        self.positions = tuple(each.positions for each in dimensions)
        self.taps = tuple(each.taps for each in dimensions)
        self.extents = tuple(each.extent for each in dimensions)
        self.has_few_taps = math.prod(self.taps) <= FEW_TAPS
        self.overlaps = any(
            each.positions > 1 and (each.taps - 1) * each.dilation >= each.stride for each in dimensions
        )
        self.is_tiling = all(
            each.dilation == 1 and (each.stride == each.taps or each.positions == 1) for each in dimensions
        )
        self._tap_axes = tuple(range(len(dimensions), 2 * len(dimensions)))
        self._covered = tuple(each.covered for each in dimensions)
        self._placed = tuple(each.placed for each in dimensions)

    def check_positions(self, shape: tuple[int, ...]) -> None:
        """Refuse a gradient that does not have an element for each position."""
        if shape != self.positions:
            raise ValueError(
                f"out_backprop has the sizes {shape_text(shape)}, but the forward op gives {shape_text(self.positions)}"
            )

    def padded(self, x: Array, fill: float = 0) -> Array:
        """Just what the window passes over: `x`, padded or cut. The methods below take such an array."""
        if not any(each.is_padded for each in self.dimensions):
            return x[self._covered]
        result = self.xp.full_like(x, fill, shape=self.extents)
        result[self._placed] = x[self._covered]
        return result

    def unpadded(self, padded: Array) -> Array:
        """The inverse of `padded`, with zeros for the elements that were cut."""
        inner = padded[self._placed]
        sizes = tuple(each.size for each in self.dimensions)
        if inner.shape == sizes:
            return inner
        result = self.xp.full_like(padded, 0, shape=sizes)
        result[self._covered] = inner
        return result

    def tap_indices(self) -> Iterator[tuple[slice, ...]]:
        """For each tap in row-major order, the index of what it covers at all positions."""
        return itertools.product(
            *(
                [
                    slice(start, start + each.positions * each.stride, each.stride)
                    for start in range(0, each.taps * each.dilation, each.dilation)
                ]
                for each in self.dimensions
            )
        )

    def patches(self, padded: Array) -> Array:
        """A view with the axes of the positions, and then those of the taps."""
        steps = list(zip(self.dimensions, padded.strides, strict=True))
        strides = [each.stride * step for each, step in steps] + [each.dilation * step for each, step in steps]
        return self.xp.as_strided(padded, self.positions + self.taps, tuple(strides))

    def _separated(self) -> list[Window]:
        """Windows along one axis each, if it is less work to pass those in turn; or else none."""
        axes = [axis for axis, taps in enumerate(self.taps) if taps > 1]
        if self.has_few_taps or not self.overlaps or len(axes) < 2:
            return []
        windows = []
        sizes = list(self.extents)
        for axis in axes:
            dimensions = [WindowDimension(size, size) for size in sizes]
            for along in range(len(sizes)):
                if along == axis or (axis == axes[0] and along not in axes):  # the first also takes those strides
                    dimensions[along] = self.dimensions[along]._replace(size=sizes[along], before=0)
            windows.append(Window(self.xp, dimensions))
            sizes = list(windows[-1].positions)
        return windows

    def total(self, padded: Array) -> Array:
        """The sum at each position."""
        if windows := self._separated():
            return reduce(lambda sums, window: window.total(sums), windows, padded)
        if self.has_few_taps and math.prod(self.taps) > 1:
            return reduce(self.xp.add, [padded[index] for index in self.tap_indices()])
        return self.patches(padded).sum(axis=self._tap_axes)

    def largest(self, padded: Array, floor: float) -> Array:
        """The maximum at each position, which passes over NaN and is at least `floor`."""
        if windows := self._separated():
            return reduce(lambda maxima, window: window.largest(maxima, floor), windows, padded)
        if self.has_few_taps:
            first, *others = (padded[index] for index in self.tap_indices())
            return flushed(self.xp, reduce(self.xp.fmax, others, self.xp.fmax(floor, first)))
        return self.xp.maximum(extreme(self.xp, "max", self.patches(padded), self._tap_axes), floor)

    def spread(self, values: Iterator[Array]) -> Array:
        """The unpadded sum of what each tap, in turn, hands back to the elements that it covers."""
        first = next(values)
        result = self.xp.full_like(first, 0, shape=self.extents)
        for index, value in zip(self.tap_indices(), itertools.chain([first], values), strict=False):
            if self.overlaps:
                result[index] += value
            else:
                result[index] = value
        return self.unpadded(result)
