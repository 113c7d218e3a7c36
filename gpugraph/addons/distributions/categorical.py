"""Distributions of one choice among classes, and their differentiable relaxations."""

from __future__ import annotations

from gpugraph.addons.distributions.axes import last_axis
from gpugraph.addons.distributions.base import FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED, Distribution, Stored
from gpugraph.addons.distributions.checks import (
    as_parameters,
    assert_sums_to_one,
    embed_check_integer_casting_closed,
    get_logits_and_probs,
)
from gpugraph.addons.distributions.divergence import RegisterKL
from gpugraph.addons.distributions.kinds import ScalarDistribution, VectorDistribution
from gpugraph.addons.distributions.matrices import outer_square
from gpugraph.addons.distributions.special import tiniest
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity, with_dependencies
from gpugraph.ops.array.filling import one_hot, ones, ones_like, range_
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.shapes import reshape, transpose
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.diagonals import matrix_set_diag
from gpugraph.ops.math.arithmetic import div
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import exp, log, sigmoid
from gpugraph.ops.math.reductions import argmax, reduce_sum
from gpugraph.ops.math.special import lgamma
from gpugraph.ops.nn.activations import log_softmax, softmax, softplus
from gpugraph.ops.nn.cross_entropy import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
)
from gpugraph.ops.random.sampling import multinomial, random_uniform


class WithLogits:
    """The members of a distribution that is given by either `logits` or `probs`."""

    logits = Stored[Tensor]("The log odds, or the unnormalised log probabilities of the classes.")
    probs = Stored[Tensor]("The probabilities.")


class Bernoulli(WithLogits, ScalarDistribution):
    """Ones with probability `probs`, or `sigmoid(logits)`, and zeros otherwise."""

    _shaped_parameters = "logits"

    def __init__(
        self,
        logits: Operand | None = None,
        probs: Operand | None = None,
        dtype: DTypeLike = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[logits, probs]) as scope:
            self._logits, self._probs = get_logits_and_probs(logits, probs, False, validate_args, scope)
        super().__init__(
            as_dtype(dtype), NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [self.logits], scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return cast(random_uniform(self._draw_shape(n), dtype=self.probs.dtype, seed=seed) < self.probs, self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        if self.validate_args:
            x = embed_check_integer_casting_closed(x, dtypes.bool)
        x = cast(x, self.logits.dtype)
        logits = self.logits
        if not (x.shape.is_fully_defined() and x.shape == logits.shape):
            logits, x = ones_like(x) * logits, ones_like(logits) * x
        return -sigmoid_cross_entropy_with_logits(labels=x, logits=logits)

    def _entropy(self) -> Tensor:
        return -self.logits * (sigmoid(self.logits) - 1) + softplus(-self.logits)

    def _mean(self) -> Tensor:
        return identity(self.probs)

    def _variance(self) -> Tensor:
        return self._mean() * (1.0 - self.probs)

    def _mode(self) -> Tensor:
        return cast(self.probs > 0.5, self.dtype)


@RegisterKL(Bernoulli, Bernoulli)
def _bernoulli_divergence(a: Bernoulli, b: Bernoulli, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_bernoulli_bernoulli", [a.logits, b.logits]):
        at_one = softplus(-b.logits) - softplus(-a.logits)
        at_zero = softplus(b.logits) - softplus(a.logits)
        return sigmoid(a.logits) * at_one + sigmoid(-a.logits) * at_zero


def _batch_rank(logits: Tensor) -> Tensor:
    rank = logits.shape.with_rank_at_least(1).rank
    if rank is not None:
        return convert_to_tensor(rank - 1, dtypes.int32, "batch_rank")
    with name_scope("batch_rank"):
        return shapes.rank(logits) - 1


class _Choice(WithLogits, Distribution):
    """One of the classes that lie along the last axis of `logits`."""

    event_size = Stored[Tensor]("The number of classes.")
    _batch_rank: Tensor

    def _classes(self, n: Length, seed: int | None, dtype: DType | None = None) -> Tensor:
        """`n` rows of classes, with the batch flattened."""
        rows = self.logits if self.logits.shape.rank == 2 else reshape(self.logits, [-1, self.event_size])
        return transpose(multinomial(rows, n, seed, output_dtype=dtype), [1, 0])

    def _entropy(self) -> Tensor:
        return -reduce_sum(log_softmax(self.logits) * self.probs, -1)


def _choice_divergence(a: _Choice, b: _Choice, name: str | None = None) -> Tensor:
    with name_scope(name, "kl_categorical_categorical", [a.logits, b.logits]):
        log_ratios = log_softmax(a.logits) - log_softmax(b.logits)
        return reduce_sum(softmax(a.logits) * log_ratios, -1)


class Categorical(_Choice):
    """The numbers of classes, whose `probs` or unnormalised `logits` lie along the last axis."""

    def __init__(
        self,
        logits: Operand | None = None,
        probs: Operand | None = None,
        dtype: DTypeLike = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Categorical",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[logits, probs]) as scope:
            self._logits, self._probs = get_logits_and_probs(logits, probs, True, validate_args, scope)
            self._batch_rank = _batch_rank(self.logits)
            shape = shapes.shape(self.logits, "logits_shape")
            if (known := last_axis(self.logits.shape).num_elements()) is not None:
                self._event_size = convert_to_tensor(known, dtypes.int32, "event_size")
            else:
                with name_scope("event_size"):
                    self._event_size = shape[self._batch_rank]
            if self.batch_shape.is_fully_defined():
                self._batch_sizes = constant(self.batch_shape.as_list(), dtypes.int32, name="batch_shape")
            else:
                with name_scope("batch_shape"):
                    self._batch_sizes = shape[:-1]
        super().__init__(
            as_dtype(dtype), NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [self.logits], scope
        )

    def _batch_shape(self) -> TensorShape:
        return self.logits.shape[:-1]

    def _batch_shape_tensor(self) -> Tensor:
        return identity(self._batch_sizes)

    def _event_shape(self) -> TensorShape:
        return TensorShape([])

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        classes = self._classes(n, seed, dtypes.int64 if self.dtype.size > 4 else dtypes.int32)
        return cast(reshape(classes, concat([[n], self.batch_shape_tensor()], 0)), self.dtype)

    def _checked(self, k: Tensor) -> Tensor:
        return embed_check_integer_casting_closed(k, dtypes.int32) if self.validate_args else k

    def _log_prob(self, k: Tensor) -> Tensor:
        k = self._checked(k)
        k = k if k.dtype.is_integer else cast(k, dtypes.int32)
        logits = self.logits
        if not (k.shape.is_fully_defined() and k.shape == self.batch_shape):
            logits *= ones_like(k[..., None], logits.dtype)
            k *= ones(shapes.shape(logits)[:-1], k.dtype)
            k.set_shape(logits.shape[:-1])
        return -sparse_softmax_cross_entropy_with_logits(labels=k, logits=logits)

    def _cdf(self, k: Tensor) -> Tensor:
        # As in TF, the class `k` itself is left out.
        is_below = range_(self.event_size) < cast(self._checked(k), dtypes.int32)[..., None]
        return reduce_sum(self.probs * cast(is_below, self.probs.dtype), -1)

    def _mode(self) -> Tensor:
        mode = cast(argmax(self.logits, self._batch_rank), self.dtype)
        mode.set_shape(self.batch_shape)
        return mode


def _class_count(logits: Tensor) -> Tensor:
    with name_scope("event_size"):
        return shapes.shape(logits)[-1]


class OneHotCategorical(_Choice, VectorDistribution):
    """As `Categorical`, with each class given as a vector that has a single 1."""

    def __init__(
        self,
        logits: Operand | None = None,
        probs: Operand | None = None,
        dtype: DTypeLike = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "OneHotCategorical",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[logits, probs]) as scope:
            self._logits, self._probs = get_logits_and_probs(logits, probs, True, validate_args, scope)
            self._batch_rank = _batch_rank(self.logits)
            self._event_size = _class_count(self.logits)
        super().__init__(
            as_dtype(dtype), NOT_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [self.logits], scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        shape = concat([[n], shapes.shape(self.logits)], 0)
        return reshape(one_hot(self._classes(n, seed), self.event_size, dtype=self.dtype), shape)

    def _log_prob(self, x: Tensor) -> Tensor:
        if self.validate_args:
            x = with_dependencies([assert_sums_to_one(cast(x, self.logits.dtype), "sample")], x)
        logits = self.logits
        if not (x.shape.is_fully_defined() and x.shape == logits.shape):
            x = cast(x, logits.dtype)
            logits, x = ones_like(x) * logits, ones_like(logits) * x
        shape = shapes.shape(reduce_sum(logits, -1))
        logits, x = (reshape(each, [-1, self.event_size]) for each in (logits, x))
        return reshape(-softmax_cross_entropy_with_logits(labels=x, logits=logits), shape)

    def _mode(self) -> Tensor:
        mode = one_hot(argmax(self.logits, self._batch_rank), self.event_size, dtype=self.dtype)
        mode.set_shape(self.logits.shape)
        return mode

    def _variance(self) -> Tensor:
        return self.probs * (1.0 - self.probs)

    def _covariance(self) -> Tensor:
        return matrix_set_diag(-outer_square(self.probs), self._variance())


RegisterKL(Categorical, Categorical)(_choice_divergence)
RegisterKL(OneHotCategorical, OneHotCategorical)(_choice_divergence)


class ExpRelaxedOneHotCategorical(WithLogits, VectorDistribution):
    """The logarithms of the samples of `RelaxedOneHotCategorical`, which do not underflow."""

    temperature = Stored[Tensor]("The lower it is, the nearer the samples lie to the corners.")
    event_size = Stored[Tensor]("The number of classes.")

    def __init__(
        self,
        temperature: Operand,
        logits: Operand | None = None,
        probs: Operand | None = None,
        dtype: DTypeLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "ExpRelaxedOneHotCategorical",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[logits, probs, temperature]) as scope:
            self._logits, self._probs = get_logits_and_probs(logits, probs, True, validate_args, scope, dtype)
            temperature = cast(temperature, self.logits.dtype)
            (self._temperature,) = as_parameters(validate_args, "temperature", temperature=temperature)
            self._temperature_2d = reshape(temperature, [-1, 1], "temperature_2d")
            self._batch_rank = _batch_rank(self.logits)
            self._event_size = _class_count(self.logits)
        super().__init__(
            self.logits.dtype, FULLY_REPARAMETERIZED, validate_args, allow_nan_stats, parameters, [self.logits], scope
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        shape = concat([[n], shapes.shape(self.logits)], 0)
        rows = reshape(self.logits * ones(shape, self.dtype), [-1, self.event_size])
        gumbel = -log(-log(random_uniform(shapes.shape(rows), tiniest(self.dtype), 1.0, self.dtype, seed)))
        temperature = self._temperature_2d
        if self.temperature.shape.num_elements() != 1:
            temperature = reshape(self.temperature * ones(shape[:-1], self.dtype), [-1, 1])
        return reshape(log_softmax(div(gumbel + rows, temperature)), shape)

    def _log_prob(self, x: Tensor) -> Tensor:
        if self.validate_args:
            x = with_dependencies([assertions.assert_non_positive(x), assert_sums_to_one(exp(x), "exp(sample)")], x)
        count = cast(self.event_size, self.dtype)
        log_weights = log_softmax(self.logits - x * self.temperature[..., None])
        return lgamma(count) + (count - 1.0) * log(self.temperature) + reduce_sum(log_weights, -1)
