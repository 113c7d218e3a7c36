"""The probability distributions that policies and variational models use."""

from __future__ import annotations

import math

from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype, int32
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import broadcast_shapes
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import core, filling, joining, shapes
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import is_nan
from gpugraph.ops.math.elementary import exp, log, log1p, sigmoid, sqrt
from gpugraph.ops.math.reductions import argmax, reduce_all, reduce_any, reduce_prod, reduce_sum
from gpugraph.ops.math.special import erfc
from gpugraph.ops.nn import activations, cross_entropy
from gpugraph.ops.random import sampling

_HALF_LOG_TAU = math.log(math.tau) / 2


class Distribution:
    """A batch of distributions. With `validate_args`, a run fails if a parameter is out of range.

    A subclass defines what it can of `_draw`, `_log_prob`, `_cdf`, `_entropy`, `_mean`, `_mode`, `_stddev` and `_kl`.
    """

    dtype: DType
    event_shape = TensorShape([])
    _batch: Tensor  # any tensor of the batch's shape

    def __init__(self, validate_args: bool, allow_nan_stats: bool, name: str) -> None:
        self.validate_args = validate_args
        self.allow_nan_stats = allow_nan_stats
        self.name = name

    @property
    def batch_shape(self) -> TensorShape:
        """The static shape of the batch."""
        return self._batch.shape

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        """The shape of the batch."""
        return shapes.shape(self._batch, name)

    def sample(self, sample_shape: Operand = (), seed: int | None = None, name: str = "sample") -> Tensor:
        """Random values, of shape `sample_shape + batch_shape + event_shape`."""
        with name_scope(f"{self.name}/{name}", values=[self._batch]):
            leading = convert_to_tensor(sample_shape, int32, "sample_shape")
            leading = joining.stack([leading]) if leading.shape.rank == 0 else leading
            draws = self._call("draw", "draw", reduce_prod(leading), seed)
            samples = shapes.reshape(draws, joining.concat([leading, shapes.shape(draws)[1:]], 0))
            static = constant_value_as_shape(leading).concatenate(self.batch_shape).concatenate(self.event_shape)
            samples.set_shape(static)
            return samples

    def log_prob(self, value: Operand, name: str = "log_prob") -> Tensor:
        """The logarithm of `prob`."""
        return self._call("log_prob", name, convert_to_tensor(value, preferred_dtype=self.dtype))

    def prob(self, value: Operand, name: str = "prob") -> Tensor:
        """The density, or the probability, of `value`."""
        if hasattr(self, "_prob"):
            return self._call("prob", name, convert_to_tensor(value, preferred_dtype=self.dtype))
        return exp(self.log_prob(value, name))

    def cdf(self, value: Operand, name: str = "cdf") -> Tensor:
        """The probability of `value` or less."""
        return self._call("cdf", name, convert_to_tensor(value, preferred_dtype=self.dtype))

    def entropy(self, name: str = "entropy") -> Tensor:
        """The entropy, in nats."""
        return self._call("entropy", name)

    def mean(self, name: str = "mean") -> Tensor:
        """The mean."""
        return self._call("mean", name)

    def mode(self, name: str = "mode") -> Tensor:
        """The likeliest value."""
        return self._call("mode", name)

    def stddev(self, name: str = "stddev") -> Tensor:
        """The standard deviation."""
        return self._call("stddev", name)

    def variance(self, name: str = "variance") -> Tensor:
        """The variance."""
        return self._call("variance", name) if hasattr(self, "_variance") else square(self.stddev(name))

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Tensor:
        """The Kullback-Leibler divergence of this distribution from `other`, which is of the same kind."""
        if not (isinstance(other, type(self)) or isinstance(self, type(other))):
            raise NotImplementedError(
                f"No KL divergence is known for {type(self).__name__} and {type(other).__name__}."
            )
        return self._call("kl", name, other)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Tensor:
        """The mean of `-other.log_prob` under this distribution."""
        return self.entropy(name) + self.kl_divergence(other, name)

    def _call(self, method: str, name: str, *arguments: Tensor | Distribution | int | None) -> Tensor:
        if not hasattr(self, f"_{method}"):
            raise NotImplementedError(f"{method} is not implemented for {type(self).__name__}.")
        with name_scope(f"{self.name}/{name}", values=[self._batch]):
            return getattr(self, f"_{method}")(*arguments)

    def _checked(self, parameter: Tensor, is_valid: Tensor, problem: str) -> Tensor:
        if not self.validate_args:
            return parameter
        with control_dependencies([assertions.Assert(reduce_all(is_valid), [problem])]):
            return core.identity(parameter)

    def _draw_shape(self, count: Tensor) -> Tensor:
        return joining.concat([[count], self.batch_shape_tensor()], 0)


def _alike(first: Operand, second: Operand) -> tuple[Tensor, Tensor]:
    dtype = next((each.dtype for each in (first, second) if isinstance(each, TensorLike | IndexedSlices)), None)
    first = convert_to_tensor(first, dtype)
    second = convert_to_tensor(second, first.dtype)
    broadcast_shapes(first.shape, second.shape)
    return first, second


def _one_of(logits: Operand | None, probs: Operand | None) -> Tensor:
    if logits is not None and probs is None:
        return convert_to_tensor(logits)
    if probs is not None and logits is None:
        return convert_to_tensor(probs)
    raise ValueError("Must pass probs or logits, but not both.")


class Normal(Distribution):
    """Normal distributions of mean `loc` and standard deviation `scale`. Gradients flow through the samples."""

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Normal",
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name)
        with name_scope(name, values=[loc, scale]):
            self.loc, scale = _alike(loc, scale)
            self.scale = self._checked(scale, scale > 0, "scale must be positive")
            self._batch = filling.ones_like(self.loc) * filling.ones_like(scale)
        self.dtype = self._batch.dtype

    def _draw(self, count: Tensor, seed: int | None) -> Tensor:
        return sampling.random_normal(self._draw_shape(count), dtype=self.dtype, seed=seed) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return -0.5 * square((x - self.loc) / self.scale) - (_HALF_LOG_TAU + log(self.scale))

    def _cdf(self, x: Tensor) -> Tensor:
        return 0.5 * erfc((self.loc - x) / self.scale * math.sqrt(0.5))

    def _entropy(self) -> Tensor:
        return 0.5 + _HALF_LOG_TAU + log(self._stddev())

    def _mean(self) -> Tensor:
        return self.loc * self._batch

    _mode = _mean

    def _stddev(self) -> Tensor:
        return self.scale * self._batch

    def _kl(self, other: Normal) -> Tensor:
        ratio = square(self.scale / other.scale)
        return 0.5 * (square((self.loc - other.loc) / other.scale) + ratio - 1 - log(ratio))


class MultivariateNormalDiag(Distribution):
    """Vectors of independent normal elements, of standard deviation `scale_diag + scale_identity_multiplier`, or 1."""

    def __init__(
        self,
        loc: Operand | None = None,
        scale_diag: Operand | None = None,
        scale_identity_multiplier: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name)
        if loc is None and scale_diag is None:
            raise ValueError("Cannot infer `event_shape` unless `loc` or `scale_diag` is specified.")
        with name_scope(name, values=[loc, scale_diag]):
            scale = float(scale_identity_multiplier is None) if scale_diag is None else scale_diag
            self.loc, scale = _alike(filling.zeros_like(scale) if loc is None else loc, scale)
            if scale_identity_multiplier is not None:
                scale += convert_to_tensor(scale_identity_multiplier, scale.dtype)[..., None]
            # A negative scale mirrors the samples, and leaves the distribution as it is.
            self._scale = scale
            self._elements = Normal(self.loc, abs(scale), validate_args)
            self._batch = reduce_sum(self._elements._batch, -1)
        self.dtype = self._elements.dtype
        self.event_shape = self._elements.batch_shape[-1:]

    def _draw(self, count: Tensor, seed: int | None) -> Tensor:
        noise = sampling.random_normal(self._elements._draw_shape(count), dtype=self.dtype, seed=seed)
        return noise * self._scale + self.loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return reduce_sum(self._elements._log_prob(x), -1)

    def _entropy(self) -> Tensor:
        return reduce_sum(self._elements._entropy(), -1)

    def _mean(self) -> Tensor:
        return self._elements._mean()

    _mode = _mean

    def _stddev(self) -> Tensor:
        return abs(self._scale) * filling.ones(self._elements.batch_shape_tensor()[-1:], self.dtype)

    def _kl(self, other: MultivariateNormalDiag) -> Tensor:
        return reduce_sum(self._elements._kl(other._elements), -1)


class Uniform(Distribution):
    """Even distributions from `low` up to `high`."""

    def __init__(
        self,
        low: Operand = 0.0,
        high: Operand = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name)
        with name_scope(name, values=[low, high]):
            self.low, high = _alike(low, high)
            self.high = self._checked(high, self.low < high, "uniform not defined when low >= high.")
            self._batch = self._width = self.high - self.low
        self.dtype = self._batch.dtype

    def _draw(self, count: Tensor, seed: int | None) -> Tensor:
        return self.low + self._width * sampling.random_uniform(self._draw_shape(count), dtype=self.dtype, seed=seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return log(self._prob(x))

    def _prob(self, x: Tensor) -> Tensor:
        density = where_v2((x < self.low) | (x >= self.high), constant(0, self.dtype), 1 / self._width)
        return where_v2(is_nan(x), x, density)

    def _cdf(self, x: Tensor) -> Tensor:
        share = where_v2(x < self.low, constant(0, self.dtype), (x - self.low) / self._width)
        return where_v2(x >= self.high, constant(1, self.dtype), share)

    def _entropy(self) -> Tensor:
        return log(self._width)

    def _mean(self) -> Tensor:
        return (self.low + self.high) / 2

    def _stddev(self) -> Tensor:
        return self._width / math.sqrt(12)


class Bernoulli(Distribution):
    """Ones with probability `probs`, or `sigmoid(logits)`, and zeros otherwise."""

    def __init__(
        self,
        logits: Operand | None = None,
        probs: Operand | None = None,
        dtype: DTypeLike = int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name)
        with name_scope(name, values=[logits, probs]):
            self.dtype = as_dtype(dtype)
            self._batch = given = _one_of(logits, probs)
            if logits is None:
                self.probs = self._checked(given, (given >= 0) & (given <= 1), "probs must lie between 0 and 1")
                self.logits = log(self.probs) - log1p(-self.probs)
            else:
                self.logits = given
                self.probs = sigmoid(given)

    def _draw(self, count: Tensor, seed: int | None) -> Tensor:
        chances = sampling.random_uniform(self._draw_shape(count), dtype=self.probs.dtype, seed=seed)
        return cast(chances < self.probs, self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = cast(x, self.logits.dtype)
        labels = x * filling.ones_like(self.logits)
        logits = self.logits * filling.ones_like(x)
        return -cross_entropy.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)

    def _entropy(self) -> Tensor:
        return self.logits * (1 - self.probs) + activations.softplus(-self.logits)

    def _mean(self) -> Tensor:
        return self.probs

    def _mode(self) -> Tensor:
        return cast(self.probs > 0.5, self.dtype)

    def _stddev(self) -> Tensor:
        return sqrt(self._variance())

    def _variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def _kl(self, other: Bernoulli) -> Tensor:
        one, zero = (
            sigmoid(-side * self.logits)
            * (activations.softplus(side * other.logits) - activations.softplus(side * self.logits))
            for side in (-1, 1)
        )
        return one + zero


class Categorical(Distribution):
    """The numbers of classes, whose `probs` or unnormalized `logits` lie along the last axis."""

    def __init__(
        self,
        logits: Operand | None = None,
        probs: Operand | None = None,
        dtype: DTypeLike = int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Categorical",
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name)
        with name_scope(name, values=[logits, probs]):
            self.dtype = as_dtype(dtype)
            given = _one_of(logits, probs)
            if logits is None:
                is_valid = reduce_all(given >= 0) & (abs(reduce_sum(given, -1) - 1) < 1e-5)
                self.probs = self._checked(given, is_valid, "probs must not be negative, and must sum to 1")
                self.logits = log(self.probs)
            else:
                self.logits = given
                self.probs = activations.softmax(given)
            self._batch = given[..., 0]
            self.event_size = shapes.shape(given)[-1]

    def _draw(self, count: Tensor, seed: int | None) -> Tensor:
        draws = sampling.categorical(shapes.reshape(self.logits, [-1, self.event_size]), count, seed=seed)
        return cast(shapes.reshape(shapes.transpose(draws), self._draw_shape(count)), self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        labels = cast(x, int32) * filling.ones_like(self._batch, int32)
        logits = self.logits * filling.ones_like(labels, self.logits.dtype)[..., None]
        return -cross_entropy.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)

    def _entropy(self) -> Tensor:
        return -reduce_sum(activations.log_softmax(self.logits) * self.probs, -1)

    def _mode(self) -> Tensor:
        return cast(argmax(self.logits, -1), self.dtype)

    def _kl(self, other: Categorical) -> Tensor:
        difference = activations.log_softmax(self.logits) - activations.log_softmax(other.logits)
        return reduce_sum(activations.softmax(self.logits) * difference, -1)


def kl_divergence(
    distribution_a: Distribution, distribution_b: Distribution, allow_nan_stats: bool = True, name: str | None = None
) -> Tensor:
    """The Kullback-Leibler divergence of one distribution from another of the same kind."""
    divergence = distribution_a.kl_divergence(distribution_b, name or "KullbackLeibler")
    if allow_nan_stats:
        return divergence
    with control_dependencies([assertions.Assert(~reduce_any(is_nan(divergence)), ["The KL divergence is NaN"])]):
        return core.identity(divergence)
