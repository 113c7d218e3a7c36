"""The series and continued fractions of the incomplete gamma and beta functions, on vectors of float64.

Each element takes the terms that it needs, so its result does not depend on the others. The state of an expansion is a
matrix with a column for each element. Its first two rows are the value and the derivative in `a`.
"""

from __future__ import annotations

from collections.abc import Callable

from ..host.twins import twinned
from ..xp import Array, Namespace

FULL_PRECISION = 1e-15
MAX_TERMS = 20_000  # enough for parameters up to about 1e7, since the need grows as their root
TERMS_PER_CHECK = 4  # a check makes a GPU wait
_TINY = 1e-150

# Adds the terms of some numbers to a state in place, and to the derivative if asked. Gives the last term's size.
Advance = Callable[[Array, range, bool], Array]


@twinned
def converged(xp: Namespace, advance: Advance, state: Array, with_slope: bool, tolerance: float) -> Array:
    """The first two rows of each column, at the first check that finds its last term negligible."""
    results = xp.empty((2, state.shape[1]))
    columns = xp.arange(state.shape[1])
    state = state.copy()
    for first in range(1, MAX_TERMS, TERMS_PER_CHECK):
        last_term = advance(state, range(first, first + TERMS_PER_CHECK), with_slope)
        pending = xp.flatnonzero(last_term > tolerance * state[0])
        if pending.size < columns.size:
            results[0][columns], results[1][columns] = state[:2]
            columns, state = xp.take(columns, pending, axis=0), xp.take(state, pending, axis=1)
        if not columns.size:
            return results
    results[:, columns] = state[:2]
    return results


def gamma_series_terms(state: Array, counts: range, with_slope: bool) -> Array:
    """The powers of `x` over `(a + 1) (a + 2) ...`, whose logarithmic derivative is a harmonic sum."""
    total, slope, term, harmonic, a, x = state
    for count in counts:
        inverse = 1 / (a + count)
        term *= x * inverse
        total += term
        if with_slope:
            harmonic += inverse
            slope -= term * harmonic
    return term * (1 + harmonic)


def gamma_series(xp: Namespace, a: Array, x: Array, with_slope: bool) -> Array:
    """P(a, x) over `x**a exp(-x) / gamma(a + 1)`, and perhaps its derivative, for x < a + 1.

    It always has full precision, as 1 - P may be small.
    """
    one, zero = xp.full_like(x, 1), xp.zeros_like(x)
    return converged(xp, gamma_series_terms, xp.stack([one, zero, one, zero, a, x]), with_slope, FULL_PRECISION)


def gamma_fraction_terms(state: Array, counts: range, with_slope: bool) -> Array:
    """Steed's method, which makes a sum of a continued fraction."""
    total, slope, term, term_slope, d, d_slope, a, denominator = state
    for count in counts:
        numerator = count * (count - a)
        denominator += 2
        t = numerator * d
        if with_slope:
            t_slope = numerator * d_slope - count * d
        d[...] = 1 / (denominator - t)
        ratio = t * d
        if with_slope:
            d_slope[...] = (1 + t_slope) * d * d
            term_slope[...] = (t_slope * d + t * d_slope) * term + ratio * term_slope
            slope += term_slope
        term *= ratio
        total += term
    return abs(term) + abs(term_slope)


def gamma_fraction(xp: Namespace, a: Array, x: Array, with_slope: bool, tolerance: float) -> Array:
    """Q(a, x) over the same factor, and perhaps its derivative, for x >= a + 1: Legendre's fraction."""
    denominator = x + 1 - a
    d = 1 / denominator
    d_slope = d * d if with_slope else xp.zeros_like(d)
    state = xp.stack([d, d_slope, d, d_slope, d, d_slope, a, denominator])
    value, slope = converged(xp, gamma_fraction_terms, state, with_slope, tolerance)
    return xp.stack([a * value, value + a * slope])


def _nonzero(values: Array) -> Array:
    return values + (values == 0) * _TINY


def beta_fraction_terms(state: Array, counts: range, with_slope: bool) -> Array:
    """The modified Lentz method, from the fraction's second term on. It has no derivative."""
    value, _, c, d, a, b, x = state
    for count in counts:
        half, middle = (count + 1) // 2, a + count
        factor = half * (b - half) if count % 2 else -(a + half) * (a + b + half)
        numerator = factor * x / (middle * (middle + 1))
        d[...] = 1 / _nonzero(1 + numerator * d)
        c[...] = _nonzero(1 + numerator / c)
        change = c * d
        value *= change
    return abs(change - 1) * value


def beta_fraction(xp: Namespace, a: Array, b: Array, x: Array) -> Array:
    """I_x(a, b) over `x**a (1 - x)**b / (a beta(a, b))`, for x < (a + 1) / (a + b + 2)."""
    d = 1 / _nonzero(1 - (a + b) * x / (a + 1))
    state = xp.stack([d, xp.zeros_like(x), xp.full_like(x, 1), d, a, b, x])
    return converged(xp, beta_fraction_terms, state, False, FULL_PRECISION)[0]
