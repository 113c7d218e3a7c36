"""Special functions that NumPy lacks, worked out in float64."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..registry import kernel
from ..xp import Array, Namespace
from .elementwise import binary

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4, ...
_STEPS = 12  # how far an argument is moved up before the asymptotic series is used
_MAX_STEPS = 10_000
_FRACTION_DEPTH = 60

kernel("Erf")(lambda xp, x: xp.erf(x))


def _in_double(op: str) -> Callable[[Callable[[Namespace, Array], Array]], None]:
    def register(function: Callable[[Namespace, Array], Array]) -> None:
        kernel(op)(lambda xp, x: function(xp, x.astype(np.float64)).astype(x.dtype))

    return register


@_in_double("Erfc")
def erfc(xp: Namespace, x: Array) -> Array:
    # Past 2, `1 - erf` loses its digits and Laplace's continued fraction converges quickly.
    fraction = x
    for k in range(_FRACTION_DEPTH, 0, -1):
        fraction = x + (k / 2) / fraction
    return xp.where(x > 2, xp.exp(-x * x) / (math.sqrt(math.pi) * fraction), 1 - xp.erf(x))


def log_gamma(xp: Namespace, x: Array) -> Array:
    """For positive `x`, by Stirling's series."""
    z = x + _STEPS
    series = sum(b / (2 * k * (2 * k - 1)) * (1 / z) ** (2 * k - 1) for k, b in enumerate(_BERNOULLI, 1))
    stirling = (z - 0.5) * xp.log(z) - z + math.log(2 * math.pi) / 2 + series
    return xp.where((x == 1) | (x == 2), 0, stirling - sum(xp.log(x + step) for step in range(_STEPS)))


@_in_double("Lgamma")
def lgamma(xp: Namespace, x: Array) -> Array:
    value = log_gamma(xp, xp.where(x > 0, x, 1 - x))
    reflected = xp.log(math.pi / abs(xp.sin(math.pi * (x - xp.rint(x))))) - value
    return xp.where(xp.isinf(x), math.inf, xp.where(x > 0, value, reflected))


def digamma(xp: Namespace, x: Array) -> Array:
    """The derivative of `log_gamma`, by its asymptotic series and by reflection."""
    positive = xp.where(x > 0, x, 1 - x)
    z = positive + _STEPS
    series = sum(b / (2 * k) * (1 / z) ** (2 * k) for k, b in enumerate(_BERNOULLI, 1))
    value = xp.log(z) - 0.5 / z - series - sum(1 / (positive + step) for step in range(_STEPS))
    reflected = value - math.pi / xp.tan(math.pi * (x - xp.rint(x)))
    return xp.where(x > 0, value, xp.where(x == xp.rint(x), math.inf, reflected))


_in_double("Digamma")(digamma)


def hurwitz_zeta(xp: Namespace, s: Array, q: Array) -> Array:
    """By Euler and Maclaurin's formula. It is NaN for `q` so far below zero that the direct sum would take too long."""
    lowest = float(xp.where(q > -_MAX_STEPS, q, 0).min()) if q.size else 0
    steps = _STEPS + math.ceil(-min(lowest, 0))
    z = q + steps
    total = sum((q + step) ** -s for step in range(steps)) + z ** (1 - s) / (s - 1) + z**-s / 2
    rising = s
    for k, b in enumerate(_BERNOULLI, 1):
        total = total + b / math.factorial(2 * k) * rising * z ** (1 - s - 2 * k)
        rising = rising * (s + 2 * k - 1) * (s + 2 * k)
    total = xp.where((q > -_MAX_STEPS) & (q < math.inf), total, math.nan)
    return xp.where((q <= 0) & (q == xp.rint(q)), math.inf, total)


@binary("Polygamma")
def polygamma(xp: Namespace, a: Array, x: Array) -> Array:
    order = a.astype(np.float64)
    at = x.astype(np.float64)
    higher = (2 * (order % 2) - 1) * xp.exp(log_gamma(xp, order + 1)) * hurwitz_zeta(xp, order + 1, at)
    value = xp.where(order == 0, digamma(xp, at), higher)
    return xp.where(order == xp.rint(order), value, math.nan).astype(x.dtype)
