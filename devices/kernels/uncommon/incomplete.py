"""The regularized incomplete gamma and beta functions, worked out in float64."""

from __future__ import annotations

import math

import numpy as np

from ..host.blocks import in_blocks
from ..math.elementwise import binary
from ..math.special import log_gamma, positive_digamma
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .expansions import FULL_PRECISION, beta_fraction, gamma_fraction, gamma_series

_SINGLE_PRECISION = 1e-11  # for a float32 result, with digits to spare


class _IncompleteGamma:
    """The parts of P(a, x), in float64. It is `times_factor(total)` where `is_small`, and else 1 more."""

    def __init__(self, xp: Namespace, a: Array, x: Array, with_slope: bool = False) -> None:
        self._xp = xp
        tolerance = FULL_PRECISION if x.dtype == np.float64 else _SINGLE_PRECISION
        self.a, self.x = a, x = a.astype(np.float64), x.astype(np.float64)
        self.is_defined = (a > 0) & (x >= 0)
        self.is_regular = self.is_defined & (x > 0) & (x < math.inf) & (a < math.inf)
        self.is_small = x < a + 1
        self._log_x = xp.log(x)

        shape = self.is_small.shape
        flat = [xp.broadcast_to(each, shape).reshape(-1) for each in (a, x)]
        sums = xp.zeros((2, math.prod(shape)))
        if (small := xp.flatnonzero(self.is_regular & self.is_small)).size:
            sums[0][small], sums[1][small] = gamma_series(xp, flat[0][small], flat[1][small], with_slope)
        if (large := xp.flatnonzero(self.is_regular & ~self.is_small)).size:
            sums[0][large], sums[1][large] = -gamma_fraction(xp, flat[0][large], flat[1][large], with_slope, tolerance)
        self.total, self._total_slope = sums.reshape(2, *shape)

    def times_factor(self, values: Array) -> Array:
        """`values` times `x**a exp(-x) / gamma(a + 1)`. That is 0 at the limits, and NaN outside the domain."""
        xp = self._xp
        product = values * xp.exp(self.a * self._log_x - self.x - log_gamma(xp, self.a + 1))
        return xp.where(self.is_regular, product, xp.where(self.is_defined, xp.zeros_like(product), math.nan))

    def slope_over_factor(self) -> Array:
        """The derivative of P in `a`, without that factor."""
        return self._total_slope + self.total * (self._log_x - positive_digamma(self._xp, self.a + 1))


@binary("Igamma")
@in_blocks
def lower_gamma(xp: Namespace, a: Array, x: Array) -> Array:
    gamma = _IncompleteGamma(xp, a, x)
    # As in TF, it is 0 at 0 whatever `a` is.
    return xp.where(x == 0, 0, ~gamma.is_small + gamma.times_factor(gamma.total)).astype(x.dtype)


@binary("Igammac")
@in_blocks
def upper_gamma(xp: Namespace, a: Array, x: Array) -> Array:
    gamma = _IncompleteGamma(xp, a, x)
    return (gamma.is_small - gamma.times_factor(gamma.total)).astype(x.dtype)


@binary("IgammaGradA")
@in_blocks
def lower_gamma_slope(xp: Namespace, a: Array, x: Array) -> Array:
    gamma = _IncompleteGamma(xp, a, x, with_slope=True)
    return xp.where(x == 0, 0, gamma.times_factor(gamma.slope_over_factor())).astype(x.dtype)


@binary("RandomGammaGrad")
@in_blocks
def sample_slope(xp: Namespace, alpha: Array, sample: Array) -> Array:
    """How a sample moves with `alpha` if its quantile is kept: minus the slope of the CDF, over the density."""
    gamma = _IncompleteGamma(xp, alpha, sample, with_slope=True)
    slope = -gamma.slope_over_factor() * gamma.x / gamma.a  # the density is the factor times a / x
    limit = xp.where(gamma.is_defined & (alpha < math.inf), -xp.zeros_like(slope), math.nan)
    return xp.where(sample == 0, 0, xp.where(gamma.is_regular, slope, limit)).astype(sample.dtype)


@kernel("Betainc")
def betainc(xp: Namespace, *inputs: Array) -> Array:
    shapes = {each.shape for each in inputs if each.ndim}
    if len(shapes) > 1:
        raise ValueError(f"a, b and x must be scalars or have one shape, not {', '.join(map(shape_text, shapes))}")
    return _incomplete_beta(xp, *inputs)


@in_blocks
def _incomplete_beta(xp: Namespace, *inputs: Array) -> Array:
    a, b, x = (each.astype(np.float64) for each in inputs)
    is_defined = ~((a <= 0) | (b <= 0)) & (x >= 0) & (x <= 1)
    is_mirrored = x > (a + 1) / (a + b + 2)
    first, second = xp.where(is_mirrored, b, a), xp.where(is_mirrored, a, b)
    inner = xp.where(is_defined, xp.where(is_mirrored, 1 - x, x), 0)
    fraction = beta_fraction(xp, first.reshape(-1), second.reshape(-1), inner.reshape(-1))
    log_beta = log_gamma(xp, a) + log_gamma(xp, b) - log_gamma(xp, a + b)
    part = fraction.reshape(inner.shape) * xp.exp(a * xp.log(x) + b * xp.log1p(-x) - log_beta) / first
    value = xp.where(is_mirrored, 1 - part, part)
    value = xp.where(x == 0, 0, xp.where(x == 1, 1, value))
    return xp.where(is_defined, value, math.nan).astype(inputs[0].dtype)
