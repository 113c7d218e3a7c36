"""Distributions of real numbers that are a standard one, scaled and shifted."""

from __future__ import annotations

import math

import numpy as np

from gpugraph.addons.distributions.axes import broadcast_together
from gpugraph.addons.distributions.base import FULLY_REPARAMETERIZED, Stored
from gpugraph.addons.distributions.checks import as_parameters
from gpugraph.addons.distributions.divergence import RegisterKL
from gpugraph.addons.distributions.kinds import ScalarDistribution
from gpugraph.addons.distributions.seeds import gen_new_seed
from gpugraph.addons.distributions.special import HALF_LOG_TAU, erfinv, log_cdf_laplace, log_ndtr, ndtr, ndtri, tiniest
from gpugraph.framework.conversion import constant
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.array.filling import fill, ones, ones_like, zeros, zeros_like
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.array.shapes import broadcast_dynamic_shape
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math.arithmetic import sign, square, squared_difference
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import is_nan, logical_or
from gpugraph.ops.math.elementary import atan, exp, log, log1p, rsqrt, sigmoid, tan
from gpugraph.ops.math.integrals import betainc
from gpugraph.ops.math.special import digamma, erf, lgamma
from gpugraph.ops.nn.activations import relu, softplus
from gpugraph.ops.random.sampling import random_gamma, random_normal, random_uniform


class LocationScale(ScalarDistribution):
    """`loc + scale * x`, for `x` of a standard distribution that is symmetric about its mode at zero."""

    loc = Stored[Tensor]("The centre.")
    scale = Stored[Tensor]("The width.")
    _shaped_parameters = "loc scale"

    def __init__(self, loc: Operand, scale: Operand, validate_args: bool, allow_nan_stats: bool, name: str) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale]) as scope:
            self._loc, self._scale = parents = as_parameters(validate_args, "scale", loc=loc, scale=scale)
        super().__init__(
            self.scale.dtype, FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, parents, scope
        )

    def _z(self, x: Tensor) -> Tensor:
        with name_scope("standardize", values=[x]):
            return (x - self.loc) / self.scale

    def _batch_scale(self) -> Tensor:
        return self.scale * ones_like(self.loc)

    def _mode(self) -> Tensor:
        return self.loc * ones_like(self.scale)

    _mean = _mode


class Normal(LocationScale):
    """Normal distributions of mean `loc` and standard deviation `scale`."""

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Normal",
    ) -> None:
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return random_normal(self._draw_shape(n), dtype=self.dtype, seed=seed) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._log_unnormalized_prob(x) - self._log_normalization()

    def _log_unnormalized_prob(self, x: Tensor) -> Tensor:
        return -0.5 * square(self._z(x))

    def _log_normalization(self) -> Tensor:
        return HALF_LOG_TAU + log(self.scale)

    def _cdf(self, x: Tensor) -> Tensor:
        return ndtr(self._z(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return log_ndtr(self._z(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return ndtr(-self._z(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return log_ndtr(-self._z(x))

    def _quantile(self, p: Tensor) -> Tensor:
        return ndtri(p) * self.scale + self.loc

    def _entropy(self) -> Tensor:
        return 0.5 + HALF_LOG_TAU + log(self._batch_scale())

    def _stddev(self) -> Tensor:
        return self._batch_scale()


@RegisterKL(Normal, Normal)
def _normal_divergence(a: Normal, b: Normal, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_normal_normal", [a.loc, b.loc]):
        one, two, half = (constant(value, a.dtype) for value in (1, 2, 0.5))
        variance_a, variance_b = square(a.scale), square(b.scale)
        ratio = variance_a / variance_b
        return squared_difference(a.loc, b.loc) / (two * variance_b) + half * (ratio - one - log(ratio))


class Laplace(LocationScale):
    """Distributions whose density falls exponentially on both sides of `loc`."""

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Laplace",
    ) -> None:
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)

    def _z(self, x: Tensor) -> Tensor:
        return (x - self.loc) / self.scale

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        above_minus_one = float(np.finfo(self.dtype.as_numpy_dtype).epsneg) - 1
        u = random_uniform(self._draw_shape(n), above_minus_one, 1.0, self.dtype, seed)
        return self.loc - self.scale * sign(u) * log1p(-abs(u))

    def _log_prob(self, x: Tensor) -> Tensor:
        return -abs(self._z(x)) - (math.log(2) + log(self.scale))

    def _cdf(self, x: Tensor) -> Tensor:
        z = self._z(x)
        return 0.5 + 0.5 * sign(z) * (1.0 - exp(-abs(z)))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return log_cdf_laplace(self._z(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return log_cdf_laplace(-self._z(x))

    def _entropy(self) -> Tensor:
        return 1 + math.log(2) + log(self._batch_scale())

    def _stddev(self) -> Tensor:
        return math.sqrt(2) * self._batch_scale()


class Logistic(LocationScale):
    """Distributions whose CDF is a sigmoid."""

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Logistic",
    ) -> None:
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        u = random_uniform(self._draw_shape(n), tiniest(self.dtype), 1.0, self.dtype, seed)
        return (log(u) - log1p(-1.0 * u)) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        z = self._z(x)
        return -z - 2.0 * softplus(-z) - log(self.scale)

    def _cdf(self, x: Tensor) -> Tensor:
        return sigmoid(self._z(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return -softplus(-self._z(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return sigmoid(-self._z(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return -softplus(self._z(x))

    def _entropy(self) -> Tensor:
        return 2 + log(self._batch_scale())

    def _stddev(self) -> Tensor:
        return self._batch_scale() * (math.pi / math.sqrt(3))


class Cauchy(LocationScale):
    """Cauchy distributions, whose tails are too heavy for a mean or a variance."""

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Cauchy",
    ) -> None:
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return self._quantile(random_uniform(self._draw_shape(n), 0.0, 1.0, self.dtype, seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        return -log1p(square(self._z(x))) - (math.log(math.pi) + log(self.scale))

    def _cdf(self, x: Tensor) -> Tensor:
        return atan(self._z(x)) / math.pi + 0.5

    def _quantile(self, p: Tensor) -> Tensor:
        return self.loc + self.scale * tan(math.pi * (p - 0.5))

    def _entropy(self) -> Tensor:
        return math.log(4 * math.pi) + log(self._batch_scale())

    def _mean(self) -> Tensor:
        if not self.allow_nan_stats:
            raise ValueError("A Cauchy distribution has neither a mean nor a variance.")
        return fill(self.batch_shape_tensor(), constant(math.nan, self.dtype))

    _stddev = _mean


class StudentT(ScalarDistribution):
    """Student's t distributions with `df` degrees of freedom."""

    df = Stored[Tensor]("The degrees of freedom.")
    loc = Stored[Tensor]("The centre.")
    scale = Stored[Tensor]("The width.")
    _shaped_parameters = "df loc scale"

    def __init__(
        self,
        df: Operand,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentT",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[df, loc, scale]) as scope:
            self._df, self._loc, self._scale = parents = as_parameters(validate_args, "df", df=df, loc=loc, scale=scale)
        super().__init__(
            self.scale.dtype, FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, parents, scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        normal = random_normal(self._draw_shape(n), dtype=self.dtype, seed=seed)
        df = self._over_batch(self.df)
        chi2 = random_gamma([n], 0.5 * df, 0.5, self.dtype, gen_new_seed(seed, "student_t"))
        return normal * rsqrt(chi2 / df) * self.scale + self.loc

    def _log_normalization(self) -> Tensor:
        width = log(abs(self.scale)) + 0.5 * log(self.df) + 0.5 * math.log(math.pi)
        return width + lgamma(0.5 * self.df) - lgamma(0.5 * (self.df + 1.0))

    def _log_prob(self, x: Tensor) -> Tensor:
        z = (x - self.loc) / self.scale
        return -0.5 * (self.df + 1.0) * log1p(z**2.0 / self.df) - self._log_normalization()

    def _cdf(self, x: Tensor) -> Tensor:
        z = (x - self.loc) / abs(self.scale)
        half_df, share = broadcast_together(0.5 * self.df, self.df / (square(z) + self.df))
        tail = 0.5 * betainc(half_df, constant(0.5, self.dtype), share)
        return where_v2(z < 0.0, tail, 1.0 - tail)

    def _entropy(self) -> Tensor:
        half = 0.5 * (self.df + 1.0)
        return self._over_batch(self._log_normalization() + half * (digamma(half) - digamma(0.5 * self.df)))

    def _mode(self) -> Tensor:
        return identity(self.loc)

    def _mean(self) -> Tensor:
        return self._defined_above(1, self.df, self._over_batch(self.loc), "There is no mean where df <= 1.")

    def _variance(self) -> Tensor:
        is_finite = self.df > 2.0
        finite = self._over_batch(square(self.scale) * self.df / where_v2(is_finite, self.df - 2.0, ones_like(self.df)))
        variance = where_v2(is_finite, finite, constant(math.inf, self.dtype))
        return self._defined_above(1, self.df, variance, "There is no variance where df <= 1.")


class HalfNormal(ScalarDistribution):
    """The absolute values of normal numbers of mean zero and standard deviation `scale`."""

    scale = Stored[Tensor]("The width.")
    _shaped_parameters = "scale"

    def __init__(
        self, scale: Operand, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "HalfNormal"
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[scale]) as scope:
            (self._scale,) = parents = as_parameters(validate_args, "scale", scale=scale)
        super().__init__(
            self.scale.dtype, FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, parents, scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return abs(random_normal(self._draw_shape(n), dtype=self.dtype, seed=seed) * self.scale)

    def _prob(self, x: Tensor) -> Tensor:
        return math.sqrt(2 / math.pi) / self.scale * exp(-0.5 * square(x / self.scale)) * cast(x >= 0, self.dtype)

    def _cdf(self, x: Tensor) -> Tensor:
        return erf(relu(x) / self.scale / math.sqrt(2))

    def _quantile(self, p: Tensor) -> Tensor:
        return math.sqrt(2) * self.scale * erfinv(p)

    def _entropy(self) -> Tensor:
        return 0.5 * log(math.pi / 2 * square(self.scale)) + 0.5

    def _mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    def _mode(self) -> Tensor:
        return zeros_like(self.scale)

    def _variance(self) -> Tensor:
        return square(self.scale) * (1 - 2 / math.pi)


class Uniform(ScalarDistribution):
    """Even distributions from `low` up to `high`."""

    low = Stored[Tensor]("The lower bound.")
    high = Stored[Tensor]("The upper bound, which is left out.")
    _shaped_parameters = "low high"

    def __init__(
        self,
        low: Operand = 0.0,
        high: Operand = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[low, high]) as scope:
            problem = "A uniform distribution needs low < high."
            with control_dependencies([assertions.assert_less(low, high, message=problem)] if validate_args else []):
                self._low, self._high = parents = as_parameters(False, "", low=low, high=high)
        super().__init__(
            self.low.dtype, FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, parents, scope
        )

    def range(self, name: str = "range") -> Tensor:
        """`high - low`."""
        with self._name_scope(name):
            return self.high - self.low

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        u = random_uniform(self._draw_shape(n), dtype=self.dtype, seed=seed)
        return self.low + self.range() * u

    def _prob(self, x: Tensor) -> Tensor:
        x = self._over_batch(x)
        return where_v2(
            is_nan(x), x, where_v2(logical_or(x < self.low, x >= self.high), zeros_like(x), ones_like(x) / self.range())
        )

    def _cdf(self, x: Tensor) -> Tensor:
        shape = broadcast_dynamic_shape(shapes.shape(x), self.batch_shape_tensor())
        none, whole = zeros(shape, self.dtype), ones(shape, self.dtype)
        spread = x * whole
        share = where_v2(x < self.low, none, (spread - self.low) / self.range())
        return where_v2(x >= self.high, whole, share)

    def _entropy(self) -> Tensor:
        return log(self.range())

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2.0

    def _variance(self) -> Tensor:
        return square(self.range()) / 12.0

    def _stddev(self) -> Tensor:
        return self.range() / math.sqrt(12)
