"""Distributions that regroup, round or repeat the draws of another."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partialmethod, reduce

import numpy as np

from gpugraph.addons.distributions.axes import last_axes, length_of
from gpugraph.addons.distributions.base import NOT_REPARAMETERIZED, Distribution, Stored
from gpugraph.addons.distributions.checks import assert_integer_form
from gpugraph.addons.distributions.divergence import RegisterKL, kl_divergence
from gpugraph.addons.distributions.seeds import gen_new_seed
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.array.filling import zeros
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.array.shapes import reshape
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math.arithmetic import ceil, floor, maximum, minimum
from gpugraph.ops.math.elementary import exp, log1p
from gpugraph.ops.math.reductions import reduce_sum


class Independent(Distribution):
    """A distribution whose last `reinterpreted_batch_ndims` batch axes, or all but the first, belong to the event."""

    distribution = Stored[Distribution]("That of the elements.")
    reinterpreted_batch_ndims = Stored["Length"]("The number of batch axes that became part of the event.")

    def __init__(
        self,
        distribution: Distribution,
        reinterpreted_batch_ndims: Operand | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        parameters = dict(locals())
        self._distribution = distribution
        rank = distribution.batch_shape.rank
        with name_scope(name or "Independent" + distribution.name, values=distribution._graph_parents) as scope:
            if reinterpreted_batch_ndims is None:
                reinterpreted_batch_ndims = (
                    maximum(shapes.size(distribution.batch_shape_tensor()) - 1, 0) if rank is None else max(rank - 1, 0)
                )
            count = convert_to_tensor(reinterpreted_batch_ndims, dtypes.int32, "reinterpreted_batch_ndims")
            known = constant_value(count)
            problem = "reinterpreted_batch_ndims cannot exceed the rank of the batch."
            if known is not None and rank is not None:
                if not 0 <= known <= rank:
                    raise ValueError(f"{problem} It is {known}, and the rank is {rank}.")
            elif validate_args:
                fits = assertions.assert_less_equal(
                    count, shapes.size(distribution.batch_shape_tensor()), message=problem
                )
                count = with_dependencies([fits], count)
                known = None
        self._reinterpreted_batch_ndims = count if known is None else int(known)
        self._kept_rank = None if known is None or rank is None else rank - int(known)
        kind = distribution.reparameterization_type
        super().__init__(
            distribution.dtype,
            kind,
            validate_args,
            distribution.allow_nan_stats,
            parameters,
            distribution._graph_parents,
            scope,
        )

    def _batch_shape(self) -> TensorShape:
        return TensorShape(None) if self._kept_rank is None else self.distribution.batch_shape[: self._kept_rank]

    def _event_shape(self) -> TensorShape:
        if self._kept_rank is None:
            return TensorShape(None)
        return self.distribution.batch_shape[self._kept_rank :].concatenate(self.distribution.event_shape)

    def _batch_shape_tensor(self) -> Tensor:
        sizes = self.distribution.batch_shape_tensor()
        return sizes[: length_of(sizes) - self.reinterpreted_batch_ndims]

    def _event_shape_tensor(self) -> Tensor:
        sizes = self.distribution.batch_shape_tensor()
        return concat(
            [sizes[length_of(sizes) - self.reinterpreted_batch_ndims :], self.distribution.event_shape_tensor()], 0
        )

    def _summed(self, values: Tensor) -> Tensor:
        return reduce_sum(values, last_axes(self.reinterpreted_batch_ndims))

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return self.distribution.sample(n, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return self._summed(self.distribution.log_prob(x))

    def _entropy(self) -> Tensor:
        return self._summed(self.distribution.entropy())

    def _mean(self) -> Tensor:
        return self.distribution.mean()

    def _variance(self) -> Tensor:
        return self.distribution.variance()

    def _stddev(self) -> Tensor:
        return self.distribution.stddev()

    def _mode(self) -> Tensor:
        return self.distribution.mode()


@RegisterKL(Independent, Independent)
def _independent_divergence(a: Independent, b: Independent, name: str | None = None) -> Tensor:
    a.event_shape.assert_is_compatible_with(b.event_shape)
    if not a.distribution.event_shape.is_compatible_with(b.distribution.event_shape):
        raise NotImplementedError("No KL divergence is known if the inner distributions' events differ in shape.")
    with name_scope(name, "kl_independent"):
        result = a._summed(kl_divergence(a.distribution, b.distribution))
        if a.event_shape.is_fully_defined() and b.event_shape.is_fully_defined():
            return result
        return with_dependencies([assertions.assert_equal(a.event_shape_tensor(), b.event_shape_tensor())], result)


class BatchReshape(Distribution):
    """A distribution whose batch has another shape, of which one size may be -1."""

    distribution = Stored[Distribution]("The one with the original batch.")

    def __init__(
        self,
        distribution: Distribution,
        batch_shape: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        parameters = dict(locals())
        self._distribution = distribution
        with name_scope(name or "BatchReshape" + distribution.name, values=[batch_shape]) as scope:
            wanted = convert_to_tensor(batch_shape, dtypes.int32, "batch_shape")
            wanted.shape.assert_has_rank(1)
            batch = zeros(distribution.batch_shape_tensor(), dtypes.bool)
            batch.set_shape(distribution.batch_shape)
            self._batch = reshape(batch, wanted)  # which checks the sizes, and works out the missing one
        super().__init__(
            distribution.dtype,
            distribution.reparameterization_type,
            validate_args,
            allow_nan_stats,
            parameters,
            distribution._graph_parents,
            scope,
        )

    def _batch_shape(self) -> TensorShape:
        return self._batch.shape

    def _batch_shape_tensor(self) -> Tensor:
        return shapes.shape(self._batch)

    def _event_shape(self) -> TensorShape:
        return self.distribution.event_shape

    def _event_shape_tensor(self) -> Tensor:
        return self.distribution.event_shape_tensor()

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        return reshape(
            self.distribution.sample(n, seed), concat([[n], self.batch_shape_tensor(), self.event_shape_tensor()], 0)
        )

    def _of_values(self, quantity: str, x: Tensor) -> Tensor:
        batch, event = self.batch_shape_tensor(), self.event_shape_tensor()
        x = x + zeros(concat([batch, event], 0), x.dtype)
        leading = shapes.shape(x)[: shapes.rank(x) - length_of(batch) - length_of(event)]
        result = getattr(self.distribution, quantity)(
            reshape(x, concat([leading, self.distribution.batch_shape_tensor(), event], 0))
        )
        result = reshape(result, concat([leading, batch], 0))
        if x.shape.rank is not None and self.event_shape.rank is not None:
            result.set_shape(x.shape[: x.shape.rank - self.event_shape.rank])
        return result

    def _of_batch(self, quantity: str, event_count: int) -> Tensor:
        sizes = concat([self.batch_shape_tensor(), *[self.event_shape_tensor()] * event_count], 0)
        result = getattr(self.distribution, quantity)()
        result += zeros(
            concat([self.distribution.batch_shape_tensor(), *[self.event_shape_tensor()] * event_count], 0),
            result.dtype,
        )
        result = reshape(result, sizes)
        result.set_shape(reduce(TensorShape.concatenate, [self.event_shape] * event_count, self.batch_shape))
        return result

    _log_prob = partialmethod(_of_values, "log_prob")
    _prob = partialmethod(_of_values, "prob")
    _log_cdf = partialmethod(_of_values, "log_cdf")
    _cdf = partialmethod(_of_values, "cdf")
    _log_survival_function = partialmethod(_of_values, "log_survival_function")
    _survival_function = partialmethod(_of_values, "survival_function")
    _entropy = partialmethod(_of_batch, "entropy", 0)
    _mean = partialmethod(_of_batch, "mean", 1)
    _mode = partialmethod(_of_batch, "mode", 1)
    _stddev = partialmethod(_of_batch, "stddev", 1)
    _variance = partialmethod(_of_batch, "variance", 1)
    _covariance = partialmethod(_of_batch, "covariance", 2)


class _SameShapes(Distribution):
    """A distribution with the batch and the event of another."""

    _model: Distribution

    def _batch_shape(self) -> TensorShape:
        return self._model.batch_shape

    def _batch_shape_tensor(self) -> Tensor:
        return self._model.batch_shape_tensor()

    def _event_shape(self) -> TensorShape:
        return self._model.event_shape

    def _event_shape_tensor(self) -> Tensor:
        return self._model.event_shape_tensor()


class QuantizedDistribution(_SameShapes):
    """The draws of `distribution` rounded up, and clipped to the whole numbers `low` and `high`."""

    distribution = Stored[Distribution]("That of the numbers before they are rounded.")
    low = Stored[Tensor | None]("The least value.")
    high = Stored[Tensor | None]("The greatest value.")

    def __init__(
        self,
        distribution: Distribution,
        low: Operand | None = None,
        high: Operand | None = None,
        validate_args: bool = False,
        name: str = "QuantizedDistribution",
    ) -> None:
        parameters = dict(locals())
        self._distribution = self._model = distribution
        with name_scope(name, values=[low, high, *distribution._graph_parents]) as scope:
            bounds = [None if each is None else convert_to_tensor(each, distribution.dtype) for each in (low, high)]
            given = [each for each in bounds if each is not None]
            checks = [assert_integer_form(each) for each in given] if validate_args else []
            if validate_args and len(given) == 2:
                checks.append(assertions.assert_less(given[0], given[1], message="low is not below high."))
            self._low, self._high = (None if each is None else with_dependencies(checks, each) for each in bounds)
        parents = distribution._graph_parents + given
        super().__init__(
            distribution.dtype,
            NOT_REPARAMETERIZED,
            validate_args,
            distribution.allow_nan_stats,
            parameters,
            parents,
            scope,
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        x = ceil(self.distribution.sample(n, seed))
        x = x if self.low is None else maximum(x, self.low)
        return x if self.high is None else minimum(x, self.high)

    def _clipped(self, quantity: str, whole: Tensor, below: float, above: float) -> Tensor:
        result = getattr(self.distribution, quantity)(whole)
        if self.low is not None:
            result = where_v2(whole < self.low, constant(below, self.dtype), result)
        return result if self.high is None else where_v2(whole >= self.high, constant(above, self.dtype), result)

    def _cdf(self, y: Tensor) -> Tensor:
        return self._clipped("cdf", floor(y), 0, 1)

    def _log_cdf(self, y: Tensor) -> Tensor:
        return self._clipped("log_cdf", floor(y), -math.inf, 0)

    def _survival_function(self, y: Tensor) -> Tensor:
        return self._clipped("survival_function", ceil(y), 1, 0)

    def _log_survival_function(self, y: Tensor) -> Tensor:
        return self._clipped("log_survival_function", ceil(y), 0, -math.inf)

    def _tail_masses(
        self, y: Tensor, below: Callable[[Tensor], Tensor], above: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The mass of the nearer tail with `y` and without it. In the other tail the difference would cancel."""
        if self.validate_args:
            y = with_dependencies([assert_integer_form(y)], y)
        up_to, beyond = below(y), above(y)
        is_right = beyond < up_to
        return where_v2(is_right, above(y - 1), up_to), where_v2(is_right, beyond, below(y - 1))

    def _prob(self, y: Tensor) -> Tensor:
        more, less = self._tail_masses(y, self._cdf, self._survival_function)
        return more - less

    def _log_prob(self, y: Tensor) -> Tensor:
        more, less = self._tail_masses(y, self._log_cdf, self._log_survival_function)
        return more + log1p(-exp(less - more))


class Autoregressive(_SameShapes):
    """Events whose elements each depend on earlier ones: `distribution_fn` maps an event to its distribution."""

    distribution_fn = Stored[Callable[..., Distribution]]("Gives the distribution of an event, from a guess at it.")
    sample0 = Stored["Operand | None"]("The first guess.")
    num_steps = Stored[int]("How often the guess is drawn again.")
    distribution0 = Stored[Distribution]("The distribution that the first guess gives.")

    def __init__(
        self,
        distribution_fn: Callable[..., Distribution],
        sample0: Operand | None = None,
        num_steps: int | None = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Autoregressive",
    ) -> None:
        parameters = dict(locals())
        self._distribution_fn = distribution_fn
        self._sample0 = sample0
        with name_scope(name) as scope:
            self._distribution0 = self._model = first = (
                distribution_fn() if sample0 is None else distribution_fn(sample0)
            )
        self._num_steps = first.event_shape.num_elements() if num_steps is None else num_steps
        if self._num_steps is None or self._num_steps < 1:
            raise ValueError("num_steps must be at least 1, and must be given if the event's size is not known.")
        super().__init__(
            first.dtype,
            first.reparameterization_type,
            validate_args,
            allow_nan_stats,
            parameters,
            first._graph_parents,
            scope,
        )

    def _sample_n(self, n: Length, seed: int | None = None) -> Tensor:
        # Every step must draw the same noise, so that the elements which are settled stay as they are.
        if seed is None:
            seed = gen_new_seed(int(np.random.randint(2**32 - 1)), "autoregressive")
        samples = self.distribution0.sample(n, seed)
        for _ in range(self.num_steps):
            samples = self.distribution_fn(samples).sample(seed=seed)
        return samples

    def _log_prob(self, x: Tensor) -> Tensor:
        return self.distribution_fn(x).log_prob(x)
