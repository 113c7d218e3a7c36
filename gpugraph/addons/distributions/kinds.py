"""Bases for distributions of numbers, of vectors, and with conditions."""

from __future__ import annotations

from functools import reduce
from typing import Any

from gpugraph.addons.distributions.axes import joint_shape, last_axis
from gpugraph.addons.distributions.base import Distribution
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import ones
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.shapes import broadcast_static_shape


class ScalarDistribution(Distribution):
    """Distributions of single numbers. The batch's shape is that to which the graph parents broadcast."""

    def _batch_shape(self) -> TensorShape:
        return reduce(broadcast_static_shape, [each.shape for each in self._graph_parents])

    def _batch_shape_tensor(self) -> Tensor:
        return joint_shape(*self._graph_parents)

    def _event_shape(self) -> TensorShape:
        return TensorShape([])

    def _draw_shape(self, n: Length) -> Tensor:
        return concat([[n], self.batch_shape_tensor()], 0)

    def _over_batch(self, value: Tensor) -> Tensor:
        return value * ones(self.batch_shape_tensor(), value.dtype)


class VectorDistribution(Distribution):
    """Distributions of vectors. A sample has the shape of the first graph parent."""

    def _batch_shape(self) -> TensorShape:
        return self._graph_parents[0].shape.with_rank_at_least(1)[:-1]

    def _batch_shape_tensor(self) -> Tensor:
        return shapes.shape(self._graph_parents[0])[:-1]

    def _event_shape(self) -> TensorShape:
        return last_axis(self._graph_parents[0].shape)

    def _event_shape_tensor(self) -> Tensor:
        return shapes.shape(self._graph_parents[0])[-1:]


class ConditionalDistribution(Distribution):
    """A distribution whose formulas take keyword arguments, which are given with each call."""

    def sample(
        self, sample_shape: Operand = (), seed: int | None = None, name: str = "sample", **condition_kwargs: Any
    ) -> Tensor:
        """Random values, of shape `sample_shape + batch_shape + event_shape`."""
        return self._call_sample_n(sample_shape, seed, name, **condition_kwargs)

    def log_prob(self, value: Operand, name: str = "log_prob", **condition_kwargs: Any) -> Tensor:
        """The logarithm of `prob`."""
        return self._at("log_prob", value, name, **condition_kwargs)

    def prob(self, value: Operand, name: str = "prob", **condition_kwargs: Any) -> Tensor:
        """The density, or the probability, of `value`."""
        return self._at("prob", value, name, **condition_kwargs)

    def log_cdf(self, value: Operand, name: str = "log_cdf", **condition_kwargs: Any) -> Tensor:
        """The logarithm of `cdf`."""
        return self._at("log_cdf", value, name, **condition_kwargs)

    def cdf(self, value: Operand, name: str = "cdf", **condition_kwargs: Any) -> Tensor:
        """The probability of `value` or less."""
        return self._at("cdf", value, name, **condition_kwargs)

    def log_survival_function(
        self, value: Operand, name: str = "log_survival_function", **condition_kwargs: Any
    ) -> Tensor:
        """The logarithm of `survival_function`."""
        return self._at("log_survival_function", value, name, **condition_kwargs)

    def survival_function(self, value: Operand, name: str = "survival_function", **condition_kwargs: Any) -> Tensor:
        """The probability of more than `value`."""
        return self._at("survival_function", value, name, **condition_kwargs)
