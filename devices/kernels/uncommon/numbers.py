"""Zeta and Bessel functions, and kernels on the bits and the order of numbers."""

from __future__ import annotations

import math

import numpy as np

from ..array.filling import scalar
from ..math.elementwise import as_dtype, binary, widened
from ..math.reductions import single_axis
from ..math.special import hurwitz_zeta
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

# Up to this argument a Bessel function's power series is used, and beyond it Hankel's expansion.
_BESSEL_SPLIT = 20
_SERIES_TERMS = 38
_HANKEL_TERMS = 26


@binary("Zeta")
def zeta(xp: Namespace, x: Array, q: Array) -> Array:
    value = hurwitz_zeta(xp, x.astype(np.float64), q.astype(np.float64))
    return xp.where(x == 1, math.inf, xp.where(x < 1, math.nan, value)).astype(x.dtype)


def _scaled_bessel(xp: Namespace, order: int, x: Array) -> Array:
    """`exp(-|x|)` times the modified Bessel function of the first kind, of order 0 or 1."""
    wide = x.astype(np.float64)
    size = abs(wide)
    series = expansion = xp.full_like(size, 1)
    for k in range(_SERIES_TERMS, 0, -1):
        series = 1 + series * size * size / (4 * k * (k + order))
    for k in range(_HANKEL_TERMS, 0, -1):
        expansion = 1 + expansion * (((2 * k - 1) ** 2 - 4 * order) / (8 * k)) / size
    near = series * xp.exp(-size)
    far = expansion / (math.sqrt(2 * math.pi) * xp.sqrt(size))
    if order:
        near, far = near * wide / 2 + 0, xp.where(wide < 0, -far, far)
    return xp.where(size <= _BESSEL_SPLIT, near, far).astype(x.dtype)


kernel("BesselI0e")(lambda xp, x: _scaled_bessel(xp, 0, x))
kernel("BesselI1e")(lambda xp, x: _scaled_bessel(xp, 1, x))


def _bits(xp: Namespace, x: Array) -> Array:
    return xp.ascontiguousarray(x.reshape(-1)).view(f"i{x.itemsize}").reshape(x.shape)


@binary("NextAfter")
def next_after(xp: Namespace, x: Array, y: Array) -> Array:
    # The bits of neighbours of one sign differ by 1.
    start, goal = _bits(xp, x), _bits(xp, y)
    largest = np.iinfo(start.dtype).max
    is_outward = ((start < 0) == (goal < 0)) & ((goal & largest) > (start & largest))
    moved = xp.where((start & largest) == 0, (goal & ~largest) | 1, xp.where(is_outward, start + 1, start - 1))
    result = xp.where(x == y, goal, moved)
    floats = xp.ascontiguousarray(result.reshape(-1)).view(x.dtype).reshape(result.shape)
    return xp.where(xp.isnan(x) | xp.isnan(y), math.nan, floats)


@kernel("CumulativeLogsumexp", host_inputs=("axis",))
def cumulative_logsumexp(xp: Namespace, x: Array, axis: np.ndarray, *, exclusive: bool, reverse: bool) -> Array:
    along = single_axis(x, axis)
    lowest = float(np.finfo(np.float16 if x.itemsize == 2 else x.dtype).min)  # TF's logarithm of an empty sum
    totals = xp.moveaxis(xp.maximum(widened(x), lowest) + 0, along, 0)[:: -1 if reverse else 1]
    if exclusive:
        totals = xp.concatenate([xp.full_like(totals[:1], lowest), totals[:-1]])
    # Hillis and Steele's scan: each round doubles the reach of every total.
    for reach in (1 << step for step in range(max(len(totals) - 1, 0).bit_length())):
        high = xp.maximum(totals[reach:], totals[:-reach])
        low = xp.minimum(totals[reach:], totals[:-reach])
        both = xp.where(xp.isinf(high), high, high + xp.log1p(xp.exp(low - high)))
        totals = xp.concatenate([totals[:reach], both])
    return xp.moveaxis(totals[:: -1 if reverse else 1], 0, along).astype(x.dtype)


@kernel("ApproximateEqual")
def approximate_equal(xp: Namespace, x: Array, y: Array, *, tolerance: float) -> Array:
    if x.shape != y.shape:
        raise ValueError(f"x and y must have one shape, not {shape_text(x.shape)} and {shape_text(y.shape)}")
    return abs(x - y) < tolerance


@kernel("Bucketize")
def bucketize(xp: Namespace, x: Array, *, boundaries: tuple[float, ...]) -> Array:
    if list(boundaries) != sorted(boundaries):
        raise ValueError(f"Expected sorted boundaries, not {list(boundaries)}")
    limits = xp.asarray(np.array(boundaries, np.float32).astype(np.float64))
    return xp.searchsorted(limits, x.reshape(-1).astype(np.float64), "right").astype(np.int32).reshape(x.shape)


@kernel("CompareAndBitpack")
def compare_and_bitpack(xp: Namespace, x: Array, threshold: Array) -> Array:
    if not x.ndim or x.shape[-1] % 8:
        raise ValueError(f"Bits are packed in eights along the last axis, which the shape {x.shape} does not allow")
    is_set = x if x.dtype == bool else x > scalar(threshold, "threshold")
    weights = xp.asarray(np.array([128, 64, 32, 16, 8, 4, 2, 1], np.int32))
    bits = is_set.astype(np.int32).reshape((*x.shape[:-1], x.shape[-1] // 8, 8))
    return (bits * weights).sum(-1).astype(np.uint8)


@kernel("PopulationCount")
def population_count(xp: Namespace, x: Array) -> Array:
    count = x & 1
    for shift in range(1, 8 * x.itemsize):
        count = count + ((x >> shift) & 1)
    return as_dtype(count, np.dtype(np.uint8))
