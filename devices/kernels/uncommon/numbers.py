"""Zeta and Bessel functions, and kernels on the bits and the order of numbers."""

from __future__ import annotations

import math
import operator
from itertools import accumulate

import numpy as np

from ..array.filling import scalar
from ..host.arrays import polynomial
from ..host.blocks import in_blocks
from ..math.elementwise import as_dtype, binary, widened
from ..math.reductions import single_axis
from ..math.special import hurwitz_zeta
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

# Up to this argument a Bessel function's power series is used, and beyond it Hankel's expansion.
_BESSEL_SPLIT = 20
_SERIES_TERMS = 38
_HANKEL_TERMS = 26
# For float32: Chebyshev interpolants in (8 - x) / (8 + x), the constant first, within 5e-9 for all positive x.
_I0E_FIT = (  # to i0e(x) sqrt(8 + x)
    *(0.57372712743, 0.30765090854, 0.2504878559, 0.23075633561, 0.22967223447, 0.24484684515, 0.27548476212),
    *(0.30905727941, 0.30734616824, 0.21605115674, 0.03077883964, -0.12661612954, -0.10249689554, 0.0406465556),
    *(0.07681844348, -0.00856711608, -0.03874779989, 0.00091232858, 0.01253330324, 4.25825e-06, -0.00191933735),
)
_I1E_FIT = (  # to i1e(x) (8 + x)**1.5 / x
    *(1.07313994634, 1.4938208893, 1.70967901255, 1.79059315662, 1.75192240516, 1.58434110886, 1.26619009306),
    *(0.79415108341, 0.24136409837, -0.19825768204, -0.29422525825, -0.05286243955, 0.16133999528, 0.07804242163),
    *(-0.07674785272, -0.04549785829, 0.03165435005, 0.01546657924, -0.00937414853, -0.00241415093, 0.00138274897),
)


@binary("Zeta")
@in_blocks
def zeta(xp: Namespace, x: Array, q: Array) -> Array:
    value = hurwitz_zeta(xp, x.astype(np.float64), q.astype(np.float64), x.dtype)
    return xp.where(x == 1, math.inf, xp.where(x < 1, math.nan, value)).astype(x.dtype)


def _bessel_by_expansions(xp: Namespace, order: int, size: Array) -> Array:
    series_ratios = (1 / (4 * k * (k + order)) for k in range(1, _SERIES_TERMS + 1))
    hankel_ratios = (((2 * k - 1) ** 2 - 4 * order) / (8 * k) for k in range(1, _HANKEL_TERMS + 1))
    series = list(accumulate(series_ratios, operator.mul, initial=0.5**order))
    hankel = list(accumulate(hankel_ratios, operator.mul, initial=1 / math.sqrt(2 * math.pi)))
    near = polynomial(size * size, series) * xp.exp(-size)
    far = polynomial(1 / size, hankel) / xp.sqrt(size)
    return xp.where(size <= _BESSEL_SPLIT, near * size if order else near, far)


def _bessel_by_fit(xp: Namespace, order: int, size: Array) -> Array:
    inverse = 1 / (8 + size)
    value = polynomial(16 * inverse - 1, _I1E_FIT if order else _I0E_FIT) * xp.sqrt(inverse)
    return value * xp.where(size < math.inf, size * inverse, 1) if order else value


def _scaled_bessel(xp: Namespace, order: int, x: Array) -> Array:
    """`exp(-|x|)` times the modified Bessel function of the first kind, of order 0 or 1."""
    method = _bessel_by_expansions if x.dtype == np.float64 else _bessel_by_fit
    value = method(xp, order, abs(x).astype(np.float64)).astype(x.dtype)
    return xp.where(x < 0, -value, value) if order else value


kernel("BesselI0e")(in_blocks(lambda xp, x: _scaled_bessel(xp, 0, x)))
kernel("BesselI1e")(in_blocks(lambda xp, x: _scaled_bessel(xp, 1, x)))


def _bits(xp: Namespace, x: Array) -> Array:
    return xp.ascontiguousarray(x.reshape(-1)).view(f"i{x.itemsize}").reshape(x.shape)


@binary("NextAfter")
@in_blocks
def next_after(xp: Namespace, x: Array, y: Array) -> Array:
    # The bits of neighbours of one sign differ by 1.
    start, goal = _bits(xp, x), _bits(xp, y)
    largest = np.iinfo(start.dtype).max
    is_outward = ((start < 0) == (goal < 0)) & (goal > start)
    moved = xp.where((start & largest) == 0, (goal & ~largest) | 1, start - 1 + 2 * is_outward.astype(start.dtype))
    result = xp.where(x == y, goal, moved)
    floats = xp.ascontiguousarray(result.reshape(-1)).view(x.dtype).reshape(result.shape)
    return xp.where(xp.isnan(x) | xp.isnan(y), math.nan, floats)


@kernel("CumulativeLogsumexp", host_inputs=("axis",), passes=50)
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
@in_blocks
def population_count(xp: Namespace, x: Array) -> Array:
    """Adds up the bits in pairs, then in fours, then in bytes. A product gathers those in the highest byte."""
    bits = as_dtype(x, np.dtype(f"u{x.itemsize}"))
    ones = int(np.iinfo(bits.dtype).max)
    bits = bits - ((bits >> 1) & ones // 3)
    bits = (bits & ones // 5) + ((bits >> 2) & ones // 5)
    bits = (bits + (bits >> 4)) & ones // 17
    return ((bits * (ones // 255)) >> 8 * (x.itemsize - 1)).astype(np.uint8)
