"""Distributions of counts, which are whole numbers held as floats."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.addons.distributions.axes import broadcast_together
from gpugraph.addons.distributions.base import NOT_REPARAMETERIZED, Stored
from gpugraph.addons.distributions.categorical import WithLogits
from gpugraph.addons.distributions.checks import (
    as_count,
    as_positive,
    embed_check_categorical_event_shape,
    embed_check_nonnegative_integer_form,
    get_logits_and_probs,
)
from gpugraph.addons.distributions.kinds import ScalarDistribution, VectorDistribution
from gpugraph.addons.distributions.matrices import outer_square
from gpugraph.addons.distributions.seeds import gen_new_seed
from gpugraph.addons.distributions.special import incomplete_beta, log_combinations, tiniest
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity, with_dependencies
from gpugraph.ops.array.filling import one_hot, ones_like, zeros_like
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.array.shapes import reshape, transpose
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.control_flow.functional import map_fn
from gpugraph.ops.linalg.diagonals import matrix_set_diag
from gpugraph.ops.math.arithmetic import floor
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import exp, expm1, log, log1p, sigmoid, sqrt
from gpugraph.ops.math.integrals import betainc, igammac
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.math.special import lbeta, lgamma
from gpugraph.ops.nn.activations import log_sigmoid, log_softmax, relu, softplus
from gpugraph.ops.random.sampling import multinomial, random_gamma, random_poisson, random_uniform


class _Tallies(VectorDistribution):
    """How often each class comes up in `total_count` draws."""

    total_count = Stored[Tensor]("The number of draws.")

    def _in_support(self, counts: Tensor) -> Tensor:
        if not self.validate_args:
            return counts
        counts = embed_check_nonnegative_integer_form(counts)
        problem = "counts must sum to total_count."
        return with_dependencies(
            [assertions.assert_equal(self.total_count, reduce_sum(counts, -1), message=problem)], counts
        )

    def _tallied(self, logits: Tensor, n: Length, seed: int | None) -> Tensor:
        """`n` tallies for each vector of logits, along a new first axis. Each vector has its own number of draws."""
        logits *= ones_like(self.total_count)[..., None]
        totals = cast(self.total_count * ones_like(logits[..., 0]), dtypes.int32)
        class_count = shapes.shape(logits)[-1]

        def tally(row: Sequence[Tensor]) -> Tensor:
            classes = reshape(multinomial(row[0][None], n * row[1], seed), [n, row[1]])
            return reduce_sum(one_hot(classes, class_count, dtype=self.dtype), -2)

        rows = [reshape(logits, [-1, class_count]), reshape(totals, [-1])]
        tallies = map_fn(tally, rows, self.dtype, back_prop=False)
        return reshape(transpose(tallies, [1, 0, 2]), concat([[n], shapes.shape(logits)], 0))


class Multinomial(WithLogits, _Tallies):
    """How often each class comes up in `total_count` independent draws."""

    def __init__(
        self,
        total_count: Operand,
        logits: Operand | None = None,
        probs: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Multinomial",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[total_count, logits, probs]) as scope:
            self._total_count = as_count(total_count, "total_count", validate_args)
            self._logits, self._probs = get_logits_and_probs(logits, probs, True, validate_args, scope)
            self._expected = self.total_count[..., None] * self.probs
        super().__init__(
            self.probs.dtype, NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [self._expected], scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return self._tallied(self.logits, n, seed)

    def _log_prob(self, counts: Tensor) -> Tensor:
        counts = self._in_support(counts)
        return reduce_sum(counts * log_softmax(self.logits), -1) - -log_combinations(self.total_count, counts)

    def _mean(self) -> Tensor:
        return identity(self._expected)

    def _variance(self) -> Tensor:
        return self._expected - self._expected * self.probs

    def _covariance(self) -> Tensor:
        return matrix_set_diag(-self._expected[..., None] * self.probs[..., None, :], self._variance())


class DirichletMultinomial(_Tallies):
    """Multinomial counts whose probabilities are drawn from a Dirichlet distribution."""

    concentration = Stored[Tensor]("That of the Dirichlet distribution, along the last axis.")
    total_concentration = Stored[Tensor]("Its sum.")

    def __init__(
        self,
        total_count: Operand,
        concentration: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "DirichletMultinomial",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[total_count, concentration]) as scope:
            self._total_count = as_count(total_count, "total_count", validate_args)
            alpha = as_positive(concentration, "concentration", validate_args)
            self._concentration = embed_check_categorical_event_shape(alpha) if validate_args else alpha
            self._total_concentration = reduce_sum(self.concentration, -1)
        super().__init__(
            alpha.dtype, NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [self.concentration], scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        logits = log(random_gamma([n], self.concentration, dtype=self.dtype, seed=seed))
        seed = gen_new_seed(seed, "dirichlet_multinomial")
        if self.total_count.shape.rank != 0:
            return self._tallied(logits, 1, seed)[0]
        class_count = self.event_shape_tensor()[0]
        classes = multinomial(reshape(logits, [-1, class_count]), cast(self.total_count, dtypes.int32), seed)
        return reshape(reduce_sum(one_hot(classes, class_count, dtype=self.dtype), -2), shapes.shape(logits))

    def _log_prob(self, counts: Tensor) -> Tensor:
        counts = self._in_support(counts)
        return (
            lbeta(self.concentration + counts) - lbeta(self.concentration) + log_combinations(self.total_count, counts)
        )

    def _shares(self) -> Tensor:
        return self.concentration / self.total_concentration[..., None]

    def _dispersion(self) -> Tensor:
        # As in TF, `total_count` broadcasts against the classes here, so a batch of them needs a last axis of 1.
        total = self.total_concentration[..., None]
        return self.total_count * (self.total_count + total) / (1.0 + total)

    def _mean(self) -> Tensor:
        return self.total_count * self._shares()

    def _variance(self) -> Tensor:
        shares = self._shares()
        return self._dispersion() * shares * (1.0 - shares)

    def _covariance(self) -> Tensor:
        return matrix_set_diag(-outer_square(sqrt(self._dispersion()) * self._shares()), self._variance())


class Binomial(WithLogits, ScalarDistribution):
    """The successes in `total_count` trials."""

    total_count = Stored[Tensor]("The number of trials.")

    def __init__(
        self,
        total_count: Operand,
        logits: Operand | None = None,
        probs: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Binomial",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[total_count, logits, probs]) as scope:
            self._total_count = as_count(total_count, "total_count", validate_args)
            self._logits, self._probs = get_logits_and_probs(logits, probs, False, validate_args, scope)
        super().__init__(
            self.probs.dtype,
            NOT_REPARAMETERIZED,
            validate_args,
            allow_nan_stats,
            parameters,
            [self.total_count, self.probs],
            scope,
        )

    def _in_support(self, counts: Tensor) -> Tensor:
        if not self.validate_args:
            return counts
        is_bounded = assertions.assert_less_equal(counts, self.total_count, message="counts cannot exceed total_count.")
        return with_dependencies([is_bounded], embed_check_nonnegative_integer_form(counts))

    def _log_prob(self, counts: Tensor) -> Tensor:
        counts = self._in_support(counts)
        failures = self.total_count - counts
        log_ways = lgamma(1.0 + self.total_count) - lgamma(1.0 + counts) - lgamma(1.0 + failures)
        return counts * log(self.probs) + failures * log1p(-self.probs) + log_ways

    def _cdf(self, counts: Tensor) -> Tensor:
        total, counts, probs = broadcast_together(self.total_count, self._in_support(counts), self.probs)
        is_all = equal(counts, total)
        one = ones_like(counts)
        return where_v2(is_all, one, betainc(where_v2(is_all, one, total - counts), counts + 1.0, 1.0 - probs))

    def _mean(self) -> Tensor:
        return self.total_count * self.probs

    def _variance(self) -> Tensor:
        return self._mean() * (1.0 - self.probs)

    def _mode(self) -> Tensor:
        return floor((1.0 + self.total_count) * self.probs)


class NegativeBinomial(WithLogits, ScalarDistribution):
    """The successes before `total_count` failures."""

    total_count = Stored[Tensor]("The number of failures, which need not be whole.")

    def __init__(
        self,
        total_count: Operand,
        logits: Operand | None = None,
        probs: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "NegativeBinomial",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[total_count, logits, probs]) as scope:
            self._logits, self._probs = get_logits_and_probs(logits, probs, False, validate_args, scope)
            self._total_count = as_positive(total_count, "total_count", validate_args)
        super().__init__(
            self.probs.dtype,
            NOT_REPARAMETERIZED,
            validate_args,
            allow_nan_stats,
            parameters,
            [self.total_count, self.probs],
            scope,
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        rate = random_gamma([n], self.total_count, exp(-self.logits), self.dtype, seed)
        return random_poisson(rate, [], self.dtype, gen_new_seed(seed, "negative_binom"))

    def _log_prob(self, x: Tensor) -> Tensor:
        x = as_count(x, "x", self.validate_args)
        log_ways = lgamma(self.total_count + x) - lgamma(1.0 + x) - lgamma(self.total_count)
        return self.total_count * log_sigmoid(-self.logits) + x * log_sigmoid(self.logits) + log_ways

    def _cdf(self, x: Tensor) -> Tensor:
        x = as_count(x, "x", self.validate_args)
        return incomplete_beta(self.total_count, 1.0 + x, sigmoid(-self.logits))

    def _mean(self) -> Tensor:
        return self.total_count * exp(self.logits)

    def _variance(self) -> Tensor:
        return self._mean() / sigmoid(-self.logits)

    def _mode(self) -> Tensor:
        return floor(relu(self.total_count - 1.0) * exp(self.logits))


class Geometric(WithLogits, ScalarDistribution):
    """The failures before the first success."""

    def __init__(
        self,
        logits: Operand | None = None,
        probs: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Geometric",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[logits, probs]) as scope:
            self._logits, probs = get_logits_and_probs(logits, probs, False, validate_args, scope)
            self._probs = as_positive(probs, "probs", validate_args)
        super().__init__(
            self.probs.dtype, NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [self.probs], scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        u = random_uniform(self._draw_shape(n), tiniest(self.dtype), 1.0, self.dtype, seed)
        return floor(log(u) / log1p(-self.probs))

    def _log_prob(self, x: Tensor) -> Tensor:
        x = floor(as_count(x, "x", self.validate_args))
        # No failures are possible even if success is certain.
        return x * log1p(-where_v2(equal(x, 0.0), zeros_like(x), self.probs)) + log(self.probs)

    def _cdf(self, x: Tensor) -> Tensor:
        x = floor(as_count(x, "x", self.validate_args))
        return where_v2(x < 0.0, zeros_like(x), -expm1((1.0 + x) * log1p(-self.probs)))

    def _entropy(self) -> Tensor:
        entropy = softplus(self.logits) / self.probs - self.logits
        if not self.validate_args:
            return entropy
        problem = "The entropy is not defined where probs is 1."
        return with_dependencies(
            [assertions.assert_less(self.probs, constant(1, self.dtype), message=problem)], entropy
        )

    def _mean(self) -> Tensor:
        return exp(-self.logits)

    def _variance(self) -> Tensor:
        return self._mean() / self.probs

    def _mode(self) -> Tensor:
        return zeros_like(self.probs)


class Poisson(ScalarDistribution):
    """The number of independent events that come at a mean `rate`."""

    rate = Stored[Tensor]("The mean.")
    log_rate = Stored[Tensor]("Its logarithm.")

    def __init__(
        self,
        rate: Operand | None = None,
        log_rate: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Poisson",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[rate, log_rate]) as scope:
            if rate is not None and log_rate is None:
                self._rate = as_positive(rate, "rate", validate_args)
                self._log_rate = log(self.rate, "log_rate")
            elif log_rate is not None and rate is None:
                self._log_rate = convert_to_tensor(log_rate, name="log_rate")
                self._rate = exp(self.log_rate, "rate")
            else:
                raise ValueError("Must pass rate or log_rate, but not both.")
        super().__init__(
            self.rate.dtype, NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [self.rate], scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return random_poisson(self.rate, [n], self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = as_count(x, "x", self.validate_args)
        return x * self.log_rate - lgamma(1.0 + x) - self.rate

    def _cdf(self, x: Tensor) -> Tensor:
        return igammac(1.0 + as_count(x, "x", self.validate_args), self.rate)

    def _mean(self) -> Tensor:
        return identity(self.rate)

    _variance = _mean

    def _mode(self) -> Tensor:
        return floor(self.rate)
