"""Functions that the formulas of several distributions need, in forms that stay accurate in the tails."""

from __future__ import annotations

import math

import numpy as np

from gpugraph.addons.distributions.axes import broadcast_together
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array.core import stop_gradient
from gpugraph.ops.array.filling import ones_like, zeros_like
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.math.arithmetic import maximum, minimum, sign, square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, is_inf
from gpugraph.ops.math.elementary import exp, expm1, log, log1p, sqrt
from gpugraph.ops.math.integrals import betainc
from gpugraph.ops.math.reductions import reduce_max, reduce_sum
from gpugraph.ops.math.special import erf, erfc, lgamma

HALF_LOG_TAU = math.log(math.tau) / 2

# Below the first bound `log_ndtr` takes a series, and above the second one `log(1 - x)` is `-x`.
LOGNDTR_FLOAT32_LOWER, LOGNDTR_FLOAT32_UPPER = -10.0, 5.0
LOGNDTR_FLOAT64_LOWER, LOGNDTR_FLOAT64_UPPER = -20.0, 8.0
_TAILS = {
    dtypes.float32: (LOGNDTR_FLOAT32_LOWER, LOGNDTR_FLOAT32_UPPER),
    dtypes.float64: (LOGNDTR_FLOAT64_LOWER, LOGNDTR_FLOAT64_UPPER),
}
_NEWTON_STEPS = 3  # each squares an error that starts below 5e-4


def _wide_float(x: Operand, name: str) -> Tensor:
    x = convert_to_tensor(x, name=name)
    if x.dtype.base_dtype not in _TAILS:
        raise TypeError(f"{name} must be float32 or float64, not {x.dtype.name}.")
    return x


def ndtr(x: Operand, name: str = "ndtr") -> Tensor:
    """The CDF of the standard normal distribution."""
    with name_scope(name, values=[x]):
        x = _wide_float(x, "x")
        root_half = constant(math.sqrt(0.5), x.dtype, name="half_sqrt_2")
        scaled = x * root_half
        size = abs(scaled)
        return 0.5 * where_v2(size < root_half, 1.0 + erf(scaled), where_v2(scaled > 0.0, 2.0 - erfc(size), erfc(size)))


def log_ndtr(x: Operand, series_order: int = 3, name: str = "log_ndtr") -> Tensor:
    """The logarithm of `ndtr`. Far below zero it is an asymptotic series with `series_order` terms after the first."""
    if not isinstance(series_order, int):
        raise TypeError(f"series_order must be a Python integer, not {series_order!r}.")
    if not 0 <= series_order <= 30:
        raise ValueError(f"series_order must lie between 0 and 30, but is {series_order}.")
    with name_scope(name, values=[x]):
        x = _wide_float(x, "x")
        low, high = _TAILS[x.dtype.base_dtype]
        # Each branch gets harmless arguments where another applies, or else gradients would be NaN.
        far = minimum(x, low)
        far_square = square(far)
        series = ones_like(x)
        for term in range(series_order, 0, -1):
            series = 1.0 - (2.0 * term - 1) / far_square * series
        lower_tail = -0.5 * far_square - log(-far) - HALF_LOG_TAU + log(series)
        return where_v2(x > high, -ndtr(-x), where_v2(x > low, log(ndtr(maximum(x, low))), lower_tail))


def ndtri(p: Operand, name: str = "ndtri") -> Tensor:
    """The inverse of `ndtr`, by Newton's method in float64 from Abramowitz and Stegun's formula 26.2.23."""
    with name_scope(name, values=[p]):
        given = _wide_float(p, "p")
        p = cast(given, dtypes.float64)
        one = constant(1, p.dtype)
        side = where_v2(p > 0.5, -one, one)
        tail = where_v2(p > 0.5, 1.0 - p, p)
        log_tail = log(where_v2(tail <= 0.0, 0.5 * one, tail))
        t = sqrt(-2.0 * stop_gradient(log_tail))
        x = (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308))) - t
        for _ in range(_NEWTON_STEPS):
            log_mass = log(0.5 * erfc(-math.sqrt(0.5) * x))
            x -= (log_mass - log_tail) * exp(log_mass + 0.5 * square(x) + HALF_LOG_TAU)
        x = where_v2(equal(p, 0.5), x - stop_gradient(x), x)  # exactly 0, with its slope
        return cast(side * where_v2(tail <= 0.0, -math.inf * one, x), given.dtype)


def erfinv(x: Operand, name: str = "erfinv") -> Tensor:
    """The inverse of the error function."""
    with name_scope(name, values=[x]):
        return ndtri((_wide_float(x, "x") + 1.0) / 2.0) / math.sqrt(2)


def log_cdf_laplace(x: Operand, name: str = "log_cdf_laplace") -> Tensor:
    """The logarithm of the CDF of the standard Laplace distribution."""
    with name_scope(name, values=[x]):
        x = convert_to_tensor(x, name="x")
        return where_v2(x < 0.0, x - math.log(2), log1p(-0.5 * exp(-abs(x))))


def softplus_inverse(x: Operand, name: str | None = None) -> Tensor:
    """`log(exp(x) - 1)`, without overflow."""
    with name_scope(name, "softplus_inverse", [x]):
        x = convert_to_tensor(x, name="x")
        return x + log(-expm1(-x))


def log_combinations(n: Operand, counts: Operand, name: str = "log_combinations") -> Tensor:
    """The logarithm of the number of ways to deal `n` things into groups, whose sizes lie along the last axis."""
    with name_scope(name, values=[n, counts]):
        n = convert_to_tensor(n, name="n")
        counts = convert_to_tensor(counts, name="counts")
        return lgamma(n + 1) - reduce_sum(lgamma(counts + 1), [-1])


def reduce_weighted_logsumexp(
    logx: Operand,
    w: Operand | None = None,
    axis: Operand | None = None,
    keep_dims: bool = False,
    return_sign: bool = False,
    name: str | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """`log(abs(sum(w * exp(logx))))`, without overflow. With `return_sign`, also the sign of the sum."""
    with name_scope(name, "reduce_weighted_logsumexp", [logx, w]):
        logx = convert_to_tensor(logx, name="logx")
        w = convert_to_tensor(1 if w is None else w, logx.dtype, "w")
        log_terms = logx + log(abs(w))
        largest = reduce_max(log_terms, axis, keepdims=True)
        largest = stop_gradient(where_v2(is_inf(largest), zeros_like(largest), largest))
        total = reduce_sum(sign(w) * exp(log_terms - largest), axis, keepdims=keep_dims)
        result = reduce_max(largest, axis, keepdims=keep_dims) + log(abs(total))
        return (result, sign(total)) if return_sign else result


def incomplete_beta(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """`betainc` of arguments that broadcast."""
    a, b, x = broadcast_together(a, b, x)
    return betainc(a, b, x)


def tiniest(dtype: DType) -> float:
    """The least positive normal number, as a lower bound for uniform numbers whose logarithm is taken."""
    return float(np.finfo(dtype.as_numpy_dtype).tiny)
