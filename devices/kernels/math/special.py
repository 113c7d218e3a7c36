"""Special functions that NumPy lacks, worked out in float64."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from ..host.arrays import polynomial
from ..host.blocks import in_blocks
from ..registry import kernel
from ..xp import Array, Namespace
from .elementwise import binary

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4, ...
_STEPS = 12  # how far an argument is moved up before the asymptotic series is used
_SINGLE_ZETA_STEPS = 4  # likewise for a positive argument of zeta, whose error is then about 1e-10
_MAX_STEPS = 10_000
_MAX_MULTIPLIED = 8  # factors of a power
_PAIRS = tuple(k * (_STEPS - 1 - k) for k in range(_STEPS // 2))
# Coefficients, the constant first.
_STIRLING = tuple(b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1))
_DIGAMMA = (0, *(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)))
_EULER_MACLAURIN = tuple(b / math.factorial(2 * k) for k, b in enumerate(_BERNOULLI, 1))
_SIN_PI = tuple((-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(11))
_ERF_SERIES = tuple((-1) ** k * 2 / math.sqrt(math.pi) / (math.factorial(k) * (2 * k + 1)) for k in range(13))
_SCALED_ERFC = (  # a minimax fit to exp(x**2) erfc(x) / t in t = 2 / (2 + x), to float32's precision and range
    *(0.282089185026, 0.28223685939, 0.245335455788, 0.184703362727, 0.0580792321757, 0.0278268099677),
    *(-0.00994609458334, -0.302216741983, 0.389857972896, -0.194280799032, 0.0363147612407),
)
_WIDE_SCALED_ERFC = (  # Chebyshev's fit to (exp(x**2) erfc(x) / t - 1) / (1 - t) in 2 t - 1, where t = 4 / (4 + x)
    *(-1.4520021694997545, -0.9637278049593134, -0.5771234538266952, -0.3066965381700772),
    *(-0.14127074423105984, -0.054265275611112294, -0.016074518156619432, -0.002889491486046251),
    *(0.00016653634260487, 0.000307015770692953, 7.9489430710637e-05, -8.916947201698e-06),
    *(-1.0734576745243e-05, -1.304264810437e-06, 1.043183133948e-06, 3.31438038228e-07),
    *(-9.2381453198e-08, -5.521069177e-08, 8.14333694e-09, 8.302443036e-09),
    *(-7.23766942e-10, -1.084888171e-09, 4.8752263e-11, 8.8472355e-11),
)

kernel("Erf")(lambda xp, x: xp.erf(x))


def _in_double(op: str) -> Callable[[Callable[[Namespace, Array], Array]], None]:
    def register(function: Callable[[Namespace, Array], Array]) -> None:
        kernel(op)(in_blocks(lambda xp, x: function(xp, x.astype(np.float64)).astype(x.dtype)))

    return register


@kernel("Erfc")
@in_blocks
def erfc(xp: Namespace, x: Array) -> Array:
    size = abs(x).astype(np.float64)
    gaussian = xp.exp(-size * size)
    if x.dtype == np.float64:
        t = 4 / (4 + size)
        far = gaussian * t * (1 + (1 - t) * polynomial(2 * t - 1, _WIDE_SCALED_ERFC))
        tail = xp.where(size < 0.5, 1 - size * polynomial(size * size, _ERF_SERIES), far)
    else:
        t = 2 / (2 + size)
        tail = gaussian * t * polynomial(t, _SCALED_ERFC)
    return xp.where(x < 0, 2 - tail, tail).astype(x.dtype)


def _sin_pi(x: Array) -> Array:
    """sin(pi x) from -1/2 to 1/2."""
    return x * polynomial(x * x, _SIN_PI)


def _moved_up(xp: Namespace, x: Array) -> tuple[Array, Array, Array]:
    """Which of some positive `x` are too small for an asymptotic series; `x` with those moved up; and `x (x + 11)`.

    The factors `x + k` that lie between pair up, from both ends, into that product plus each of `_PAIRS`.
    """
    is_small = x < _STEPS
    return is_small, xp.where(is_small, x + _STEPS, x), x * (x + (_STEPS - 1))


def log_gamma(xp: Namespace, x: Array, factor: Array | float = 1) -> Array:
    """The logarithm of gamma over `factor`, for positive `x`, by Stirling's series."""
    is_small, z, outer = _moved_up(xp, x)
    inverse = 1 / z
    stirling = (z - 0.5) * xp.log(z) - z + math.log(2 * math.pi) / 2 + inverse * polynomial(inverse**2, _STIRLING)
    rising = reduce(operator.mul, (outer + pair for pair in _PAIRS))
    value = stirling - xp.log(xp.where(is_small, rising, 1) * factor)
    return xp.where(((x == 1) | (x == 2)) & (factor == 1), 0, value)


def log_factorial(xp: Namespace, n: Array) -> Array:
    """`log_gamma(n + 1)` for whole numbers, from a table if that is the shorter. It reads their values."""
    if n.size and n.min() >= 0 and (largest := float(n.max())) < n.size // 2:
        table = log_gamma(xp, xp.arange(1, int(largest) + 2, dtype=np.float64))
        return xp.take(table, n.astype(np.int64), axis=0)
    return log_gamma(xp, n + 1)


@_in_double("Lgamma")
def lgamma(xp: Namespace, x: Array) -> Array:
    is_positive = x > 0
    reflection = xp.where(is_positive, 1, math.pi / abs(_sin_pi(x - xp.rint(x))))
    value = log_gamma(xp, xp.where(is_positive, x, 1 - x), reflection)
    return xp.where(xp.isinf(x), math.inf, xp.where(is_positive, value, -value))


def positive_digamma(xp: Namespace, x: Array) -> Array:
    """The derivative of `log_gamma`, by its asymptotic series."""
    is_small, z, outer = _moved_up(xp, x)
    inverse = 1 / z
    skipped = (2 * x + (_STEPS - 1)) * reduce(operator.add, (1 / (outer + pair) for pair in _PAIRS))
    return xp.log(z) - inverse / 2 - polynomial(inverse**2, _DIGAMMA) - xp.where(is_small, skipped, 0)


def digamma(xp: Namespace, x: Array) -> Array:
    value = positive_digamma(xp, xp.where(x > 0, x, 1 - x))
    rest = x - xp.rint(x)
    reflected = value - math.pi * _sin_pi(0.5 - abs(rest)) / _sin_pi(rest)
    return xp.where(x > 0, value, xp.where(x == xp.rint(x), math.inf, reflected))


_in_double("Digamma")(digamma)


def _inverse_powers(s: Array) -> Callable[[Array], Array]:
    """The function `base ** -s`. For one small whole number it multiplies, which is many times quicker."""
    if not s.ndim and (exponent := s.item()) in range(1, _MAX_MULTIPLIED + 1):
        return lambda base: reduce(operator.mul, [1 / base] * int(exponent))
    negated = -s
    return lambda base: base**negated


def hurwitz_zeta(xp: Namespace, s: Array, q: Array, dtype: np.dtype) -> Array:
    """By Euler and Maclaurin's formula, to the precision of `dtype`.

    It is NaN for `q` so far below zero that the direct sum would take too long.
    """
    lowest = float(xp.where(q > -_MAX_STEPS, q, 0).min()) if q.size else 0
    steps = _STEPS + math.ceil(-min(lowest, 0)) if lowest < 0 or dtype == np.float64 else _SINGLE_ZETA_STEPS
    z = q + steps
    inverse_square = 1 / (z * z)
    series: Array | float = _EULER_MACLAURIN[-1]
    for k in range(len(_EULER_MACLAURIN) - 1, 0, -1):
        series = _EULER_MACLAURIN[k - 1] + (s + (2 * k - 1)) * (s + 2 * k) * inverse_square * series
    tail = _inverse_powers(s - 1)(z) * (1 / (s - 1) + (0.5 + s / z * series) / z)
    total = sum(map(_inverse_powers(s), (q + step for step in range(steps)))) + tail
    total = xp.where((q > -_MAX_STEPS) & (q < math.inf), total, math.nan)
    return xp.where((q <= 0) & (q == xp.rint(q)), math.inf, total)


def _higher_polygamma(xp: Namespace, order: Array, x: Array, dtype: np.dtype) -> Array:
    sign = xp.where(order / 2 == xp.floor(order / 2), -1, 1)
    return sign * xp.exp(log_factorial(xp, order)) * hurwitz_zeta(xp, order + 1, x, dtype)


@binary("Polygamma")
@in_blocks
def polygamma(xp: Namespace, a: Array, x: Array) -> Array:
    order, at = a.astype(np.float64), x.astype(np.float64)
    if not order.ndim:
        value = digamma(xp, at) if order == 0 else _higher_polygamma(xp, order, at, x.dtype)
    else:
        shape = np.broadcast_shapes(a.shape, x.shape)
        orders, places = (xp.broadcast_to(each, shape).reshape(-1) for each in (order, at))
        value = xp.empty(orders.size)
        plain, higher = xp.flatnonzero(orders == 0), xp.flatnonzero(orders != 0)
        value[plain] = digamma(xp, places[plain])
        value[higher] = _higher_polygamma(xp, orders[higher], places[higher], x.dtype)
        value = value.reshape(shape)
    return xp.where(order == xp.rint(order), value, math.nan).astype(x.dtype)
