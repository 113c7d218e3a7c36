"""The gamma distribution, and those whose samples are made from its."""

from __future__ import annotations

from gpugraph.addons.distributions.base import FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED, Stored
from gpugraph.addons.distributions.checks import (
    as_parameters,
    as_positive,
    assert_sums_to_one,
    embed_check_categorical_event_shape,
    positive_sample,
)
from gpugraph.addons.distributions.divergence import RegisterKL
from gpugraph.addons.distributions.kinds import ScalarDistribution, VectorDistribution
from gpugraph.addons.distributions.matrices import outer_square
from gpugraph.addons.distributions.seeds import gen_new_seed
from gpugraph.addons.distributions.special import incomplete_beta, tiniest
from gpugraph.framework.conversion import constant, convert_to_tensor, required
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.array.filling import ones, ones_like
from gpugraph.ops.array.joining import concat
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.diagonals import matrix_set_diag
from gpugraph.ops.math.arithmetic import minimum, square
from gpugraph.ops.math.elementary import log, log1p, sqrt, xlogy
from gpugraph.ops.math.integrals import igamma, igammac
from gpugraph.ops.math.reductions import reduce_min, reduce_sum
from gpugraph.ops.math.special import digamma, lbeta, lgamma
from gpugraph.ops.random.sampling import random_gamma, random_uniform


class _ConcentrationRate(ScalarDistribution):
    concentration = Stored[Tensor]("The shape parameter, often called alpha.")
    rate = Stored[Tensor]("The rate of the gamma numbers, often called beta.")
    _shaped_parameters = "concentration rate"
    _reparameterization = FULLY_REPARAMETERIZED

    def __init__(
        self, concentration: Operand, rate: Operand, validate_args: bool, allow_nan_stats: bool, name: str
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[concentration, rate]) as scope:
            parents = as_parameters(validate_args, "concentration rate", concentration=concentration, rate=rate)
        self._concentration, self._rate = parents
        super().__init__(
            self.rate.dtype, self._reparameterization, validate_args, allow_nan_stats, parameters, parents, scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return random_gamma([n], self.concentration, self.rate, self.dtype, seed)

    def _in_support(self, x: Tensor) -> Tensor:
        return positive_sample(x, self.dtype, self.validate_args)

    def _log_normalization(self) -> Tensor:
        return lgamma(self.concentration) - self.concentration * log(self.rate)


class Gamma(_ConcentrationRate):
    """Gamma distributions. Gradients flow through the samples to both parameters."""

    def __init__(
        self,
        concentration: Operand,
        rate: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        super().__init__(concentration, rate, validate_args, allow_nan_stats, name)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._in_support(x)
        return xlogy(self.concentration - 1.0, x) - self.rate * x - self._log_normalization()

    def _cdf(self, x: Tensor) -> Tensor:
        return igamma(self.concentration, self.rate * self._in_support(x))

    def _entropy(self) -> Tensor:
        alpha = self.concentration
        return alpha - log(self.rate) + lgamma(alpha) + (1.0 - alpha) * digamma(alpha)

    def _mean(self) -> Tensor:
        return self.concentration / self.rate

    def _variance(self) -> Tensor:
        return self.concentration / square(self.rate)

    def _stddev(self) -> Tensor:
        return sqrt(self.concentration) / self.rate

    def _mode(self) -> Tensor:
        mode = (self.concentration - 1.0) / self.rate
        return self._defined_above(1, self.concentration, mode, "There is no mode where concentration <= 1.")


@RegisterKL(Gamma, Gamma)
def _gamma_divergence(a: Gamma, b: Gamma, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_gamma_gamma", [a.rate, b.rate]):
        of_shapes = (
            (a.concentration - b.concentration) * digamma(a.concentration)
            + lgamma(b.concentration)
            - lgamma(a.concentration)
        )
        return of_shapes + b.concentration * (log(a.rate) - log(b.rate)) + a.concentration * (b.rate / a.rate - 1.0)


class Exponential(Gamma):
    """Waiting times of mean `1 / rate`."""

    _shaped_parameters = "rate"

    def __init__(
        self, rate: Operand, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Exponential"
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[rate]) as scope:
            rate = convert_to_tensor(rate, name="rate")
        super().__init__(ones([], rate.dtype), rate, validate_args, allow_nan_stats, scope)
        self._parameters = parameters

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        shape = concat([[n], shapes.shape(self.rate)], 0)
        return -log(random_uniform(shape, tiniest(self.dtype), 1.0, self.dtype, seed)) / self.rate

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return self._log_prob(x) - log(self.rate)


class Chi2(Gamma):
    """Chi-squared distributions with `df` degrees of freedom."""

    df = Stored[Tensor]("The degrees of freedom.")
    _shaped_parameters = "df"

    def __init__(
        self, df: Operand, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Chi2"
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[df]) as scope:
            (self._df,) = as_parameters(validate_args, "df", df=df)
            super().__init__(0.5 * self.df, constant(0.5, self.df.dtype), validate_args, allow_nan_stats, scope)
        self._parameters = parameters


class InverseGamma(_ConcentrationRate):
    """The reciprocals of gamma numbers."""

    _reparameterization = NOT_REPARAMETERIZED

    def __init__(
        self,
        concentration: Operand,
        rate: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "InverseGamma",
    ) -> None:
        super().__init__(concentration, rate, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return 1.0 / super()._sample_n(n, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._in_support(x)
        return -(self.concentration + 1.0) * log(x) - self.rate / x - self._log_normalization()

    def _cdf(self, x: Tensor) -> Tensor:
        return igammac(self.concentration, self.rate / self._in_support(x))

    def _entropy(self) -> Tensor:
        alpha = self.concentration
        return alpha + log(self.rate) + lgamma(alpha) - (1.0 + alpha) * digamma(alpha)

    def _mean(self) -> Tensor:
        mean = self.rate / (self.concentration - 1.0)
        return self._defined_above(1, self.concentration, mean, "There is no mean where concentration <= 1.")

    def _variance(self) -> Tensor:
        variance = square(self.rate / (self.concentration - 1.0)) / (self.concentration - 2.0)
        return self._defined_above(2, self.concentration, variance, "There is no variance where concentration <= 2.")

    def _mode(self) -> Tensor:
        return self.rate / (1.0 + self.concentration)


class Beta(ScalarDistribution):
    """Beta distributions on the numbers between 0 and 1."""

    concentration1 = Stored[Tensor]("The pull towards 1, often called alpha.")
    concentration0 = Stored[Tensor]("The pull towards 0, often called beta.")
    total_concentration = Stored[Tensor]("The sum of the two.")
    _shaped_parameters = "concentration1 concentration0"

    def __init__(
        self,
        concentration1: Operand | None = None,
        concentration0: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[concentration1, concentration0]) as scope:
            self._concentration1 = as_positive(
                required(concentration1, "concentration1"), "concentration1", validate_args
            )
            self._concentration0 = as_positive(
                required(concentration0, "concentration0"), "concentration0", validate_args
            )
            assertions.assert_same_float_dtype([self.concentration1, self.concentration0])
            self._total_concentration = total = self.concentration1 + self.concentration0
        super().__init__(total.dtype, FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [total], scope)

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        alpha, beta = (
            ones_like(self.total_concentration) * each for each in (self.concentration1, self.concentration0)
        )
        first = random_gamma([n], alpha, dtype=self.dtype, seed=seed)
        second = random_gamma([n], beta, dtype=self.dtype, seed=gen_new_seed(seed, "beta"))
        return first / (first + second)

    def _in_support(self, x: Tensor) -> Tensor:
        if not self.validate_args:
            return x
        below_one = assertions.assert_less(x, constant(1, self.dtype), message="sample must be less than 1.")
        return with_dependencies([below_one], as_positive(x, "sample", True))

    def _log_normalization(self) -> Tensor:
        return lgamma(self.concentration1) + lgamma(self.concentration0) - lgamma(self.total_concentration)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._in_support(x)
        return xlogy(self.concentration1 - 1.0, x) + (self.concentration0 - 1.0) * log1p(-x) - self._log_normalization()

    def _cdf(self, x: Tensor) -> Tensor:
        return incomplete_beta(self.concentration1, self.concentration0, x)

    def _entropy(self) -> Tensor:
        entropy = self._log_normalization()
        for each in self.concentration1, self.concentration0:
            entropy -= (each - 1.0) * digamma(each)
        return entropy + (self.total_concentration - 2.0) * digamma(self.total_concentration)

    def _mean(self) -> Tensor:
        return self.concentration1 / self.total_concentration

    def _variance(self) -> Tensor:
        return self._mean() * (1.0 - self._mean()) / (1.0 + self.total_concentration)

    def _mode(self) -> Tensor:
        mode = (self.concentration1 - 1.0) / (self.total_concentration - 2.0)
        least = minimum(self.concentration1, self.concentration0)
        return self._defined_above(1, least, mode, "There is no mode where a concentration is <= 1.")


@RegisterKL(Beta, Beta)
def _beta_divergence(a: Beta, b: Beta, name: str | None = None) -> Tensor:
    def weighted(first: Tensor, second: Tensor) -> Tensor:
        return digamma(first) * (second - first)

    with name_scope(name, "kl_beta_beta", [a.total_concentration, b.total_concentration]):
        return (
            b._log_normalization()
            - a._log_normalization()
            - weighted(a.concentration1, b.concentration1)
            - weighted(a.concentration0, b.concentration0)
            + weighted(a.total_concentration, b.total_concentration)
        )


class Dirichlet(VectorDistribution):
    """Distributions of vectors of positive numbers that sum to 1."""

    concentration = Stored[Tensor]("The pull towards each corner, along the last axis.")
    total_concentration = Stored[Tensor]("Its sum.")

    def __init__(
        self, concentration: Operand, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Dirichlet"
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[concentration]) as scope:
            alpha = as_positive(concentration, "concentration", validate_args)
            self._concentration = embed_check_categorical_event_shape(alpha) if validate_args else alpha
            self._total_concentration = reduce_sum(self.concentration, -1)
        super().__init__(
            alpha.dtype, FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [self.concentration], scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        weights = random_gamma([n], self.concentration, dtype=self.dtype, seed=seed)
        return weights / reduce_sum(weights, -1, keepdims=True)

    def _log_prob(self, x: Tensor) -> Tensor:
        if self.validate_args:
            x = with_dependencies([assert_sums_to_one(x, "sample")], as_positive(x, "sample", True))
        return reduce_sum(xlogy(self.concentration - 1.0, x), -1) - lbeta(self.concentration)

    def _mean_log(self) -> Tensor:
        return digamma(self.concentration) - digamma(self.total_concentration)[..., None]

    def _entropy(self) -> Tensor:
        return lbeta(self.concentration) - reduce_sum((self.concentration - 1.0) * self._mean_log(), -1)

    def _mean(self) -> Tensor:
        return self.concentration / self.total_concentration[..., None]

    def _variance(self) -> Tensor:
        mean = self._mean()
        return mean * (1.0 - mean) / (1.0 + self.total_concentration[..., None])

    def _covariance(self) -> Tensor:
        between = -outer_square(self._mean()) / (1.0 + self.total_concentration[..., None, None])
        return matrix_set_diag(between, self._variance())

    def _mode(self) -> Tensor:
        excess = self.concentration - 1.0
        least = reduce_min(self.concentration, -1, keepdims=True)
        mode = excess / reduce_sum(excess, -1, keepdims=True)
        return self._defined_above(1, least, mode, "There is no mode where a concentration is <= 1.")


@RegisterKL(Dirichlet, Dirichlet)
def _dirichlet_divergence(a: Dirichlet, b: Dirichlet, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_dirichlet_dirichlet", [a.concentration, b.concentration]):
        weighted = reduce_sum((a.concentration - b.concentration) * a._mean_log(), -1)
        return weighted - lbeta(a.concentration) + lbeta(b.concentration)
