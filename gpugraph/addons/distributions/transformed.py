"""Distributions of a bijector's results."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partialmethod, reduce
from typing import Any

import numpy as np

from gpugraph.addons.distributions.axes import joint_shape, last_axes, length_of, rotate_transpose
from gpugraph.addons.distributions.base import Distribution, Stored, split_first_axis
from gpugraph.addons.distributions.bijectors import elementwise
from gpugraph.addons.distributions.bijectors.affine import AffineScalar
from gpugraph.addons.distributions.bijectors.base import Bijector
from gpugraph.addons.distributions.bijectors.composite import Chain
from gpugraph.addons.distributions.bijectors.elementwise import Exp, Identity, Sigmoid
from gpugraph.addons.distributions.categorical import ExpRelaxedOneHotCategorical, WithLogits
from gpugraph.addons.distributions.checks import as_parameters, get_logits_and_probs
from gpugraph.addons.distributions.kinds import ConditionalDistribution
from gpugraph.addons.distributions.location_scale import Logistic, Normal, Uniform
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.array.filling import ones, range_, zeros
from gpugraph.ops.array.joining import concat, stack
from gpugraph.ops.array.shapes import broadcast_static_shape
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.operators.base import LinearOperator
from gpugraph.ops.math.arithmetic import minimum, square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import exp, log, sinh
from gpugraph.ops.math.reductions import reduce_logsumexp, reduce_prod, reduce_sum
from gpugraph.ops.math.special import digamma, lgamma

Conditions = Mapping[str, Any] | None


class TransformedDistribution(Distribution):
    """The distribution of `bijector.forward(x)`, for `x` from `distribution`.

    If that has a scalar batch or event, `batch_shape` or `event_shape` makes independent copies of it.
    """

    distribution = Stored[Distribution]("That of the bijector's inputs.")
    bijector = Stored[Bijector]("The function that is applied to them.")

    def __init__(
        self,
        distribution: Distribution,
        bijector: Bijector | None = None,
        batch_shape: Operand | None = None,
        event_shape: Operand | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        parameters = dict(locals())
        name = name or ("" if bijector is None else bijector.name) + distribution.name
        self._distribution = distribution
        self._bijector = Identity(validate_args) if bijector is None else bijector
        with name_scope(name, values=[event_shape, batch_shape]) as scope:
            self._batch_copies = _copies(batch_shape, "batch_shape", distribution.is_scalar_batch, validate_args)
            self._event_copies = _copies(event_shape, "event_shape", distribution.is_scalar_event, validate_args)
        parents = distribution._graph_parents + self.bijector.graph_parents
        kind = distribution.reparameterization_type
        super().__init__(
            distribution.dtype, kind, validate_args, distribution.allow_nan_stats, parameters, parents, scope
        )

    def _batch_shape(self) -> TensorShape:
        return (
            self.distribution.batch_shape
            if self._batch_copies is None
            else _overridden(self._batch_copies, self.distribution.batch_shape)
        )

    def _batch_shape_tensor(self) -> Tensor:
        return _joined(self._batch_copies, self.distribution.batch_shape_tensor())

    def _event_shape(self) -> TensorShape:
        shape = self.distribution.event_shape
        return self.bijector.forward_event_shape(
            shape if self._event_copies is None else _overridden(self._event_copies, shape)
        )

    def _event_shape_tensor(self) -> Tensor:
        return self.bijector.forward_event_shape_tensor(
            _joined(self._event_copies, self.distribution.event_shape_tensor())
        )

    def _event_rank(self) -> Length:
        rank = self.event_shape.rank
        return length_of(self.event_shape_tensor()) if rank is None else rank

    def _copies_lead(self) -> bool:
        """Whether the axes of an event's copies must come first for the base distribution, whose batch comes last."""
        return self._event_copies is not None and self.distribution.batch_shape.rank != 0

    def _inputs(self, n: Length, seed: int | None, conditions: Conditions) -> Tensor:
        if self._event_copies is not None and self._copies_lead():
            shape = concat([self._event_copies, _joined([n], self._batch_copies)], 0)
            return rotate_transpose(
                self.distribution.sample(shape, seed, **(conditions or {})), -length_of(self._event_copies)
            )
        return self.distribution.sample(
            _joined([n], self._batch_copies, self._event_copies), seed, **(conditions or {})
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return self.bijector.forward(self._inputs(n, seed, None))

    def _shaped_samples(
        self,
        leading: Tensor,
        count: Length,
        seed: int | None,
        bijector_kwargs: Conditions = None,
        distribution_kwargs: Conditions = None,
        **others: Any,
    ) -> Tensor:
        if others or type(self)._sample_n is not TransformedDistribution._sample_n:
            return super()._shaped_samples(leading, count, seed, **others)
        # The bijector comes last, so that it remembers the input of the very tensor that the caller gets.
        x = split_first_axis(self._inputs(count, seed, distribution_kwargs), leading)
        event = (
            self.distribution.event_shape
            if self._event_copies is None
            else _overridden(self._event_copies, self.distribution.event_shape)
        )
        x.set_shape(constant_value_as_shape(leading).concatenate(self.batch_shape).concatenate(event))
        return self.bijector.forward(x, **(bijector_kwargs or {}))

    def _input_log_prob(self, x: Tensor, conditions: Conditions) -> Tensor:
        if self._event_copies is None:
            return self.distribution.log_prob(x, **(conditions or {}))
        count = length_of(self._event_copies)
        if self._copies_lead():
            x += zeros(_joined(self.batch_shape_tensor(), self._event_copies), x.dtype)
            return reduce_sum(
                self.distribution.log_prob(rotate_transpose(x, count), **(conditions or {})), range_(count)
            )
        return reduce_sum(self.distribution.log_prob(x, **(conditions or {})), last_axes(count))

    def _log_prob(
        self, y: Tensor, bijector_kwargs: Conditions = None, distribution_kwargs: Conditions = None
    ) -> Tensor:
        x = self.bijector.inverse(y, **(bijector_kwargs or {}))
        log_det = self.bijector.inverse_log_det_jacobian(y, self._event_rank(), **(bijector_kwargs or {}))
        if self.bijector._is_injective:
            return self._input_log_prob(x, distribution_kwargs) + log_det
        branches = [
            self._input_log_prob(each, distribution_kwargs) + part for each, part in zip(x, log_det, strict=True)
        ]
        return reduce_logsumexp(stack(branches), 0)

    def _require_ordered(self, quantity: str) -> None:
        if self._event_copies is not None or not self.bijector._is_injective:
            raise NotImplementedError(
                f"{quantity} is not implemented with event_shape, or for a bijector that is not injective."
            )

    def _at_input(
        self, quantity: str, y: Tensor, bijector_kwargs: Conditions = None, distribution_kwargs: Conditions = None
    ) -> Tensor:
        # As in TF, the bijector is taken to be increasing.
        self._require_ordered(quantity)
        x = self.bijector.inverse(y, **(bijector_kwargs or {}))
        return getattr(self.distribution, quantity)(x, **(distribution_kwargs or {}))

    _cdf = partialmethod(_at_input, "cdf")
    _log_cdf = partialmethod(_at_input, "log_cdf")
    _survival_function = partialmethod(_at_input, "survival_function")
    _log_survival_function = partialmethod(_at_input, "log_survival_function")

    def _quantile(self, p: Tensor) -> Tensor:
        self._require_ordered("quantile")
        return self.bijector.forward(self.distribution.quantile(p))

    def _entropy(self) -> Tensor:
        if not (self.bijector.is_constant_jacobian and self.bijector._is_injective):
            raise NotImplementedError(
                "entropy is not implemented unless the bijector is injective and of constant Jacobian."
            )
        entropy = self.distribution.entropy()
        if self._event_copies is not None:
            entropy *= cast(reduce_prod(self._event_copies), entropy.dtype)
        anywhere = zeros(_joined(self.batch_shape_tensor(), self.event_shape_tensor()), self.dtype)
        entropy -= self.bijector.inverse_log_det_jacobian(anywhere, self._event_rank())
        entropy += zeros(self.batch_shape_tensor(), entropy.dtype)
        entropy.set_shape(self.batch_shape)
        return entropy


def _joined(*parts: Operand | None) -> Tensor:
    return concat([convert_to_tensor(part, dtypes.int32) for part in parts if part is not None], 0)


def _overridden(copies: Tensor, own: TensorShape) -> TensorShape:
    # If there are copies, the distribution's own shape is empty.
    return constant_value_as_shape(copies).concatenate([] if own.rank is None and copies.shape.num_elements() else own)


def _copies(shape: Operand | None, role: str, is_scalar: Callable[[], Tensor], validate_args: bool) -> Tensor | None:
    """A shape that takes the place of a distribution's scalar one, or None if it is known to be empty."""
    if shape is None:
        return None
    shape = convert_to_tensor(shape, dtypes.int32, role)
    shape.shape.assert_has_rank(1)
    if shape.shape.num_elements() == 0:
        return None
    known = constant_value(shape)
    if known is not None and (known <= 0).any():
        raise ValueError(f"{role} must have positive sizes, but is {known}.")
    is_free = is_scalar()
    problem = f"{role} can be given only if that of the base distribution is scalar."
    is_known_free = constant_value(is_free)
    if is_known_free is not None and not is_known_free and shape.shape.num_elements():
        raise ValueError(problem)
    if not validate_args or (known is not None and is_known_free):
        return shape
    checks = [assertions.assert_positive(shape), assertions.Assert(is_free | equal(shapes.size(shape), 0), [problem])]
    return with_dependencies(checks, shape)


class ConditionalTransformedDistribution(ConditionalDistribution, TransformedDistribution):
    """A `TransformedDistribution` whose methods pass on `bijector_kwargs` and `distribution_kwargs`."""


class RelaxedBernoulli(WithLogits, TransformedDistribution):
    """Numbers between 0 and 1 that approach Bernoulli samples as `temperature` falls, and that carry gradients."""

    temperature = Stored[Tensor]("The lower it is, the nearer the samples lie to 0 and 1.")
    _shaped_parameters = "logits"

    def __init__(
        self,
        temperature: Operand,
        logits: Operand | None = None,
        probs: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedBernoulli",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[logits, probs, temperature]) as scope:
            (self._temperature,) = as_parameters(validate_args, "temperature", temperature=temperature)
            self._logits, self._probs = get_logits_and_probs(logits, probs, validate_args=validate_args)
            noisy = Logistic(self.logits / self.temperature, 1.0 / self.temperature, validate_args, allow_nan_stats)
        super().__init__(noisy, Sigmoid(validate_args), validate_args=validate_args, name=scope)
        self._parameters = parameters


class RelaxedOneHotCategorical(TransformedDistribution):
    """The Gumbel-softmax or concrete distribution: vectors that approach one-hot samples as `temperature` falls."""

    def __init__(
        self,
        temperature: Operand,
        logits: Operand | None = None,
        probs: Operand | None = None,
        dtype: DTypeLike | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedOneHotCategorical",
    ) -> None:
        parameters = dict(locals())
        logarithms = ExpRelaxedOneHotCategorical(temperature, logits, probs, dtype, validate_args, allow_nan_stats)
        super().__init__(logarithms, Exp(), validate_args=validate_args, name=name)
        self._parameters = parameters


class Kumaraswamy(TransformedDistribution):
    """Distributions on the numbers between 0 and 1 that resemble beta distributions, with a CDF in closed form."""

    concentration1 = Stored[Tensor]("The pull towards 1.")
    concentration0 = Stored[Tensor]("The pull towards 0.")

    def __init__(
        self,
        concentration1: Operand | None = None,
        concentration0: Operand | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Kumaraswamy",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[concentration1, concentration0]) as scope:
            quantile = elementwise.Kumaraswamy(concentration1, concentration0, validate_args)
            self._concentration1, self._concentration0 = a, b = quantile.concentration1, quantile.concentration0
            unit = Uniform(zeros([], a.dtype), ones([], a.dtype), allow_nan_stats=allow_nan_stats)
            super().__init__(unit, quantile, joint_shape(a, b), validate_args=validate_args, name=scope)
        self._parameters = parameters

    def _batch_shape(self) -> TensorShape:
        return broadcast_static_shape(self.concentration1.shape, self.concentration0.shape)

    def _moment(self, order: int) -> Tensor:
        a, b = 1.0 + order / self.concentration1, self.concentration0
        return b * exp(lgamma(a) + lgamma(b) - lgamma(a + b))

    def _mean(self) -> Tensor:
        return self._moment(1)

    def _variance(self) -> Tensor:
        return self._moment(2) - square(self._moment(1))

    def _entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        harmonic = digamma(b + 1.0) + np.euler_gamma
        return 1.0 - 1.0 / b + (1.0 - 1.0 / a) * harmonic - log(a) - log(b)

    def _mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        mode = ((a - 1.0) / (a * b - 1.0)) ** (1.0 / a)
        return self._defined_above(1, minimum(a, b), mode, "There is no mode where a concentration is <= 1.")


class Skewed(TransformedDistribution):
    """A standard distribution that is skewed and given other tails, before it is scaled and shifted."""

    loc = Stored[Tensor | None]("The shift.")
    scale = Stored[Tensor | LinearOperator]("The width.")
    skewness = Stored[Tensor]("Positive values tilt it to the right.")
    tailweight = Stored[Tensor]("Values above 1 make the tails heavier.")

    def _warp(self, width: Tensor, skewness: Operand | None, tailweight: Operand | None) -> tuple[Bijector, Tensor]:
        """The bijector, and the factor that makes up for how far `tailweight` moves the point 2."""
        self._skewness = convert_to_tensor(0 if skewness is None else skewness, width.dtype, "skewness")
        self._tailweight = convert_to_tensor(1 if tailweight is None else tailweight, width.dtype, "tailweight")
        return elementwise.SinhArcsinh(self.skewness, self.tailweight), 2.0 * width / sinh(
            math.asinh(2) * self.tailweight
        )


def standard_normal(dtype: DType, allow_nan_stats: bool) -> Distribution:
    """The scalar normal distribution of mean 0 and standard deviation 1."""
    return Normal(zeros([], dtype), ones([], dtype), allow_nan_stats=allow_nan_stats)


class SinhArcsinh(Skewed):
    """`loc + scale * 2 * F(x) / F0(2)`, where `F` is the bijector `SinhArcsinh` and `F0` is that without skew."""

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        skewness: Operand | None = None,
        tailweight: Operand | None = None,
        distribution: Distribution | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "SinhArcsinh",
    ) -> None:
        parameters = dict(locals())
        with name_scope(name, values=[loc, scale, skewness, tailweight]) as scope:
            self._loc = loc = convert_to_tensor(loc, name="loc")
            self._scale = scale = convert_to_tensor(scale, loc.dtype, "scale")
            warp, factor = self._warp(scale, skewness, tailweight)
            bijector = Chain([AffineScalar(loc, factor, validate_args), warp])
            base = distribution or standard_normal(loc.dtype, allow_nan_stats)
            self._shaping = [loc, scale, self.skewness, self.tailweight]
            super().__init__(base, bijector, joint_shape(*self._shaping), validate_args=validate_args, name=scope)
        self._parameters = parameters

    def _batch_shape(self) -> TensorShape:
        return reduce(broadcast_static_shape, [each.shape for each in self._shaping], self.distribution.batch_shape)
