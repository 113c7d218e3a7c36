"""The regularized incomplete gamma and beta functions, by series and continued fractions in float64."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..math.elementwise import binary
from ..math.special import digamma, log_gamma
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

_TOLERANCE = 1e-15
_MAX_TERMS = 20_000  # enough for parameters up to about 1e7, since the need grows as their root
_TERMS_PER_CHECK = 8  # a check makes a GPU wait
_HUGE = 1e150


class _Convergence:
    """Which elements have had a negligible term. Rounding errors may make later ones look larger again."""

    def __init__(self, xp: Namespace, like: Array) -> None:
        self._is_pending = xp.ones(like.shape, bool)

    def is_reached(self, term_count: int, error: Array) -> bool:
        self._is_pending = self._is_pending & (error > _TOLERANCE)
        return term_count % _TERMS_PER_CHECK == 0 and not self._is_pending.any()


def _lower_series(xp: Namespace, a: Array, x: Array) -> tuple[Array, Array]:
    """P(a, x) and its derivative in `a`, for x < a + 1."""
    term = total = xp.full_like(x, 1)
    term_slope = total_slope = xp.zeros_like(x)
    convergence = _Convergence(xp, x)
    for count in range(1, _MAX_TERMS):
        term = term * x / (a + count)
        term_slope = (term_slope * x - term) / (a + count)
        total = total + term
        total_slope = total_slope + term_slope
        if convergence.is_reached(count, (term + abs(term_slope)) / total):
            break
    factor = xp.exp(a * xp.log(x) - x - log_gamma(xp, a + 1))
    return factor * total, factor * (total_slope + total * (xp.log(x) - digamma(xp, a + 1)))


def _upper_fraction(xp: Namespace, a: Array, x: Array) -> tuple[Array, Array]:
    """Q(a, x) and its derivative in `a`, for x >= a + 1: Legendre's fraction, by the modified Lentz method."""
    denominator = x + 1 - a
    d = value = log_slope = 1 / denominator
    d_slope = d * d
    c, c_slope = xp.full_like(x, _HUGE), xp.zeros_like(x)
    convergence = _Convergence(xp, x)
    for count in range(1, _MAX_TERMS):
        numerator = count * (a - count)
        denominator = denominator + 2
        inverse_slope = count * d + numerator * d_slope - 1
        d = 1 / (numerator * d + denominator)
        d_slope = -inverse_slope * d * d
        c_slope = (count - numerator * c_slope / c) / c - 1
        c = denominator + numerator / c
        change = d_slope / d + c_slope / c
        value = value * c * d
        log_slope = log_slope + change
        if convergence.is_reached(count, abs(c * d - 1) + abs(change)):
            break
    upper = value * xp.exp(a * xp.log(x) - x - log_gamma(xp, a))
    return upper, upper * (log_slope + xp.log(x) - digamma(xp, a))


class IncompleteGamma(NamedTuple):
    """The two regularized parts of the gamma function, and the derivative in `a` of the lower one."""

    lower: Array
    upper: Array
    slope: Array


def incomplete_gamma(xp: Namespace, a: Array, x: Array) -> IncompleteGamma:
    """In float64. It is NaN unless `a` is positive and `x` is not negative."""
    a, x = a.astype(np.float64), x.astype(np.float64)
    is_defined = (a > 0) & (x >= 0)
    is_regular = is_defined & (x > 0) & (x < math.inf) & (a < math.inf)
    is_small = x < a + 1
    # Each method gets harmless arguments where the other one applies.
    for_series, for_fraction = is_regular & is_small, is_regular & ~is_small
    lower, lower_slope = _lower_series(xp, xp.where(for_series, a, 1), xp.where(for_series, x, 1e-3))
    upper, upper_slope = _upper_fraction(xp, xp.where(for_fraction, a, 1), xp.where(for_fraction, x, 1e3))

    def joined(small: Array, large: Array, small_limit: float, large_limit: float) -> Array:
        limit = xp.where(is_defined, xp.where(is_small, xp.full_like(lower, small_limit), large_limit), math.nan)
        return xp.where(for_series, small, xp.where(for_fraction, large, limit))

    return IncompleteGamma(
        joined(lower, 1 - upper, 0, 1), joined(1 - lower, upper, 1, 0), joined(lower_slope, -upper_slope, 0, 0)
    )


# As in TF, the lower part is 0 at 0 whatever `a` is.
binary("Igamma")(lambda xp, a, x: xp.where(x == 0, 0, incomplete_gamma(xp, a, x).lower).astype(x.dtype))
binary("IgammaGradA")(lambda xp, a, x: xp.where(x == 0, 0, incomplete_gamma(xp, a, x).slope).astype(x.dtype))
binary("Igammac")(lambda xp, a, x: incomplete_gamma(xp, a, x).upper.astype(x.dtype))


def _beta_fraction(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    """I_x(a, b) for x < (a + 1) / (a + b + 2), by the modified Lentz method."""

    def nonzero(values: Array) -> Array:
        return xp.where(values == 0, 1 / _HUGE, values)

    c = xp.full_like(x, 1)
    d = value = 1 / nonzero(1 - (a + b) * x / (a + 1))
    convergence = _Convergence(xp, x)
    for count in range(1, _MAX_TERMS):
        middle = a + 2 * count
        even = count * (b - count) * x / ((middle - 1) * middle)
        odd = -(a + count) * (a + b + count) * x / (middle * (middle + 1))
        for numerator in (even, odd):
            d = 1 / nonzero(1 + numerator * d)
            c = nonzero(1 + numerator / c)
            value = value * c * d
        if convergence.is_reached(count, abs(c * d - 1)):
            break
    log_beta = log_gamma(xp, a) + log_gamma(xp, b) - log_gamma(xp, a + b)
    return value * xp.exp(a * xp.log(x) + b * xp.log1p(-x) - log_beta) / a


@kernel("Betainc")
def betainc(xp: Namespace, *inputs: Array) -> Array:
    shapes = {each.shape for each in inputs if each.ndim}
    if len(shapes) > 1:
        raise ValueError(f"a, b and x must be scalars or have one shape, not {', '.join(map(shape_text, shapes))}")
    a, b, x = (xp.broadcast_to(each.astype(np.float64), next(iter(shapes), ())) for each in inputs)
    is_defined = ~((a <= 0) | (b <= 0)) & (x >= 0) & (x <= 1)
    is_mirrored = x > (a + 1) / (a + b + 2)
    inner = xp.where(is_defined, xp.where(is_mirrored, 1 - x, x), 0)
    part = _beta_fraction(xp, xp.where(is_mirrored, b, a), xp.where(is_mirrored, a, b), inner)
    value = xp.where(is_mirrored, 1 - part, part)
    value = xp.where(x == 0, 0, xp.where(x == 1, 1, value))
    return xp.where(is_defined, value, math.nan).astype(inputs[0].dtype)
