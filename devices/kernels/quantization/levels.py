"""Quantized arrays: integer levels, spread evenly over a range of floats. As in TF, they are computed on the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..host import HOST_XP
from ..host.blocks import in_blocks
from ..registry import kernel
from ..xp import Namespace

Quantized = list[np.ndarray]  # the levels, and the two ends of their range


def rounded(x: np.ndarray | np.floating) -> np.ndarray:
    """To the nearest whole number, with halves away from zero."""
    return np.copysign(np.floor(np.abs(x) + 0.5), x)


def levels_of(array: np.ndarray) -> np.ndarray:
    """The integers in an array of a quantized dtype."""
    return array.view(array.dtype[0]).astype(np.int64)


def tabulated(function: Callable[[np.ndarray], np.ndarray], dtype: np.dtype) -> Callable[[np.ndarray], np.ndarray]:
    """An elementwise function of quantized arrays, as a look-up if they have eight bits."""
    if dtype.itemsize > 1:
        return function
    table = function(np.arange(256, dtype=np.uint8).view(dtype))
    return lambda array: table.take(array.view(np.uint8))


class Scale(NamedTuple):
    """Which float each level of a quantized dtype stands for."""

    dtype: np.dtype
    low: np.float32
    high: np.float32

    @classmethod
    def of(cls, dtype: np.dtype, low: np.ndarray | float, high: np.ndarray | float) -> Scale:
        """From the ends as tensors of one element."""
        return cls(dtype, np.float32(np.asarray(low).item()), np.float32(np.asarray(high).item()))

    @property
    def first(self) -> int:
        return int(np.iinfo(self.dtype[0]).min)

    @property
    def last(self) -> int:
        return int(np.iinfo(self.dtype[0]).max)

    @property
    def step(self) -> float:
        return float(self.high - self.low) / (self.last - self.first)

    def level(self, x: np.ndarray | float) -> np.ndarray:
        """The nearest level to `x`, which may lie beyond the dtype's. Zero always has a level of its own."""
        if self.low == self.high:
            return np.full(np.shape(x), self.first, np.int64)
        per_unit = 1 / self.step
        levels = rounded(np.asarray(x, np.float64) * per_unit) - rounded(np.float64(self.low) * per_unit)
        return levels.astype(np.int64) + self.first

    def floats(self, array: np.ndarray) -> np.ndarray:
        """What a quantized array stands for."""
        if self.low == self.high:
            return np.full(array.shape, self.low, np.float32)
        start = rounded(self.low / np.float32(self.step)) * np.float32(self.step)
        return np.asarray(start + (levels_of(array) - self.first) * self.step, np.float32)

    def result(self, levels: np.ndarray) -> Quantized:
        """An op's three outputs. Levels beyond the dtype's are clipped."""
        return [self._clipped(levels).view(self.dtype), np.array(self.low), np.array(self.high)]

    def mapped(self, function: Callable[..., np.ndarray], *arrays: np.ndarray) -> Quantized:
        """The result whose levels are an elementwise function of some arrays."""
        blocked = in_blocks(lambda xp, *parts: HOST_XP.asarray(self._clipped(function(*parts))))
        levels = np.asarray(blocked(HOST_XP, *arrays))
        return [levels.view(self.dtype), np.array(self.low), np.array(self.high)]

    def _clipped(self, levels: np.ndarray) -> np.ndarray:
        return np.asarray(np.clip(levels, self.first, self.last)).astype(self.dtype[0])


@kernel("QuantizeV2", host_only=True)
def quantize(
    xp: Namespace, x: np.ndarray, low: np.ndarray, high: np.ndarray, *, T: np.dtype, mode: str, round_mode: str
) -> Quantized:
    if round_mode == "HALF_TO_EVEN" and mode != "SCALED":
        raise ValueError(f"HALF_TO_EVEN rounds only in the mode SCALED, not in {mode}.")
    given = Scale.of(T, low, high)
    if given.high < given.low:
        raise ValueError(f"max_range {given.high} is below min_range {given.low}.")
    # The range takes in zero, and is not so narrow that its levels would merge.
    start = min(given.low, np.float32(0))
    least_width = max(np.float32(1), abs(given.low), abs(given.high)) / np.float32(100)
    scale = Scale(T, start, max(given.high, start + least_width, np.float32(0)))
    if mode == "MIN_FIRST":
        return scale.mapped(scale.level, x)
    if mode == "MIN_COMBINED":
        per_unit = np.float32((scale.last - scale.first) / float(scale.high - scale.low))
        return scale.mapped(lambda x: rounded((x.clip(scale.low, scale.high) - scale.low) * per_unit + scale.first), x)
    ends = ((scale.first, scale.low), (scale.last, scale.high))
    per_unit = min((level / end for level, end in ends if level * end > 0), default=np.finfo(np.float32).max)
    scale = Scale(T, np.float32(scale.first / per_unit), np.float32(scale.last / per_unit))
    levels = np.clip(x, scale.low, scale.high) * np.float32(per_unit)
    return scale.result(np.rint(levels) if round_mode == "HALF_TO_EVEN" else rounded(levels))


@kernel("Dequantize", host_only=True)
def dequantize(xp: Namespace, x: np.ndarray, low: np.ndarray, high: np.ndarray, *, mode: str) -> np.ndarray:
    scale = Scale.of(x.dtype, low, high)
    if mode == "MIN_FIRST":
        return scale.floats(x)
    if mode == "MIN_COMBINED":
        return (levels_of(x) - scale.first).astype(np.float32) * np.float32(scale.step) + scale.low
    step = max(scale.low / scale.first, scale.high / scale.last) if scale.first else scale.high / scale.last
    return levels_of(x).astype(np.float32) * np.float32(step)


@kernel("RequantizationRange", host_only=True)
def used_range(xp: Namespace, x: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[np.ndarray]:
    levels = x.view(x.dtype[0])
    extremes = np.array([levels.min(), levels.max()]).view(x.dtype) if x.size else x
    values = Scale.of(x.dtype, low, high).floats(extremes)
    return [np.array(values.min(initial=0)), np.array(values.max() if values.size else np.float32(0))]


@kernel("Requantize", host_only=True)
def requantize(xp: Namespace, x: np.ndarray, *ends: np.ndarray, out_type: np.dtype) -> Quantized:
    source, target = Scale.of(x.dtype, *ends[:2]), Scale.of(out_type, *ends[2:])
    if target.low > 0 or target.high < target.low:
        raise ValueError(f"The requested range [{target.low}, {target.high}] must start at or below zero.")
    if target.low == target.high:
        return target.result(np.full(x.shape, target.first))
    low = np.float64(target.low)
    return target.mapped(lambda x: np.floor((source.floats(x) - low) / target.step + 0.5) + target.first, x)


@kernel("QuantizeDownAndShrinkRange", host_only=True)
def shrink(xp: Namespace, x: np.ndarray, low: np.ndarray, high: np.ndarray, *, out_type: np.dtype) -> Quantized:
    return requantize(xp, x, low, high, *used_range(xp, x, low, high), out_type=out_type)
