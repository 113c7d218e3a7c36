"""What all distributions share, and the protocol by which a subclass supplies its formulas."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NoReturn, Self, TypeVar

import numpy as np

from gpugraph.addons.distributions import divergence
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor, is_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.array.shapes import reshape
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math.arithmetic import square
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import exp, log, log1p, sqrt
from gpugraph.ops.math.reductions import reduce_prod

T = TypeVar("T")


class Stored(Generic[T]):
    """A member that reads the attribute of the same name with an underscore, which subclasses know from TF."""

    def __init__(self, doc: str) -> None:
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self._attribute = f"_{name}"

    def __get__(self, instance: object, owner: type | None = None) -> T:
        return self if instance is None else getattr(instance, self._attribute)  # type: ignore[return-value]


@dataclass(frozen=True, eq=False)
class ReparameterizationType:
    """Whether gradients flow from a distribution's samples to its parameters."""

    rep_type: str


FULLY_REPARAMETERIZED = ReparameterizationType("FULLY_REPARAMETERIZED")
NOT_REPARAMETERIZED = ReparameterizationType("NOT_REPARAMETERIZED")

# How a quantity follows from another one, for a subclass that defines only the other.
_DERIVATIONS: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "log_prob": ("prob", log),
    "prob": ("log_prob", exp),
    "log_cdf": ("cdf", log),
    "cdf": ("log_cdf", exp),
    "log_survival_function": ("cdf", lambda cdf: log1p(-cdf)),
    "survival_function": ("cdf", lambda cdf: 1.0 - cdf),
    "variance": ("stddev", square),
    "stddev": ("variance", sqrt),
}


def checked_parents(graph_parents: Iterable[TensorLike] | None) -> list[TensorLike]:
    """The tensors that decide which graph an object adds its nodes to."""
    parents = list(graph_parents or [])
    for index, parent in enumerate(parents):
        if not is_tensor(parent):
            raise ValueError(f"graph_parents[{index}] is {parent}, where a tensor is needed.")
    return parents


def unimplemented(quantity: str) -> Any:
    """The method that a base class has in the place of a subclass's formula."""

    def method(self: object, *arguments: object, **conditions: object) -> NoReturn:
        raise NotImplementedError(f"{quantity} is not implemented: {type(self).__name__}")

    return method


class Distribution:
    """A batch of distributions, whose samples have the shape `sample_shape + batch_shape + event_shape`.

    A subclass defines, for each public method that it can serve, one of the same name with an underscore in front;
    for `sample` that is `_sample_n(n, seed)`. One of `_prob` and `_log_prob` is enough, as is one of `_cdf` and
    `_log_cdf`, and of `_variance` and `_stddev`. With `validate_args`, a run fails on a parameter or value out of
    range. Without `allow_nan_stats`, it fails on a statistic that is not defined, which would else be NaN.
    """

    name = Stored[str]("The scope of the nodes that it adds.")
    dtype = Stored[DType]("The dtype of its samples.")
    reparameterization_type = Stored[ReparameterizationType]("Whether gradients flow through its samples.")
    validate_args = Stored[bool]("Whether parameters and values are checked in each run.")
    allow_nan_stats = Stored[bool]("Whether an undefined statistic is NaN instead of an error.")

    _sample_n = unimplemented("sample_n")
    _log_prob = unimplemented("log_prob")
    _prob = unimplemented("prob")
    _log_cdf = unimplemented("log_cdf")
    _cdf = unimplemented("cdf")
    _log_survival_function = unimplemented("log_survival_function")
    _survival_function = unimplemented("survival_function")
    _quantile = unimplemented("quantile")
    _entropy = unimplemented("entropy")
    _mean = unimplemented("mean")
    _mode = unimplemented("mode")
    _variance = unimplemented("variance")
    _stddev = unimplemented("stddev")
    _covariance = unimplemented("covariance")
    _batch_shape_tensor = unimplemented("batch_shape_tensor")
    _event_shape_tensor = unimplemented("event_shape_tensor")

    _shaped_parameters = ""  # the names of those that have a sample's shape

    def __init__(
        self,
        dtype: DTypeLike,
        reparameterization_type: ReparameterizationType,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: Mapping[str, Any] | None = None,
        graph_parents: Iterable[TensorLike] | None = None,
        name: str | None = None,
    ) -> None:
        self._graph_parents = checked_parents(graph_parents)
        self._dtype = dtype
        self._reparameterization_type = reparameterization_type
        self._validate_args = validate_args
        self._allow_nan_stats = allow_nan_stats
        self._parameters = parameters or {}
        with name_scope(name or type(self).__name__) as scope:
            self._name = scope

    def __repr__(self) -> str:
        shapes = f"batch_shape={self.batch_shape} event_shape={self.event_shape}"
        return f"<{type(self).__name__} '{self.name}' {shapes} dtype={getattr(self.dtype, 'name', self.dtype)}>"

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments that it was made with."""
        return {key: value for key, value in self._parameters.items() if key != "self" and not key.startswith("__")}

    def copy(self, **override_parameters_kwargs: Any) -> Self:
        """Another one of its kind, with some of the arguments changed."""
        return type(self)(**{**self.parameters, **override_parameters_kwargs})

    @classmethod
    def _param_shapes(cls, sample_shape: Operand) -> dict[str, Tensor]:
        if not cls._shaped_parameters:
            raise NotImplementedError(f"param_shapes is not implemented: {cls.__name__}")
        return dict.fromkeys(cls._shaped_parameters.split(), convert_to_tensor(sample_shape, dtypes.int32))

    @classmethod
    def param_shapes(cls, sample_shape: Operand, name: str = "DistributionParamShapes") -> dict[str, Tensor]:
        """The shape that each parameter needs for `sample()` to have `sample_shape`."""
        with name_scope(name, values=[sample_shape]):
            return cls._param_shapes(sample_shape)

    @classmethod
    def param_static_shapes(cls, sample_shape: Operand) -> dict[str, TensorShape]:
        """As `param_shapes`, for a shape that is known while the graph is built."""
        known = {name: constant_value(shape) for name, shape in cls.param_shapes(sample_shape).items()}
        if any(shape is None for shape in known.values()):
            raise ValueError("sample_shape must be fully defined while the graph is built.")
        return {name: TensorShape(shape) for name, shape in known.items()}

    @contextmanager
    def _name_scope(self, name: str | None = None, values: Iterable[object] | None = None) -> Iterator[str]:
        with name_scope(self.name, values=[*(values or []), *self._graph_parents]), name_scope(name) as scope:
            yield scope

    def _batch_shape(self) -> TensorShape:
        return TensorShape(None)

    def _event_shape(self) -> TensorShape:
        return TensorShape(None)

    @property
    def batch_shape(self) -> TensorShape:
        """The static shape of the batch, whose members are independent and may have different parameters."""
        return as_shape(self._batch_shape())

    @property
    def event_shape(self) -> TensorShape:
        """The static shape of one draw from one member of the batch."""
        return as_shape(self._event_shape())

    def _sizes(self, name: str, role: str, static: TensorShape, measure: Callable[[], Tensor]) -> Tensor:
        with self._name_scope(name):
            return convert_to_tensor(static.as_list(), dtypes.int32, role) if static.is_fully_defined() else measure()

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        """The shape of the batch."""
        return self._sizes(name, "batch_shape", self.batch_shape, self._batch_shape_tensor)

    def event_shape_tensor(self, name: str = "event_shape_tensor") -> Tensor:
        """The shape of one draw from one member of the batch."""
        return self._sizes(name, "event_shape", self.event_shape, self._event_shape_tensor)

    def _is_scalar_helper(self, static_shape: TensorShape, dynamic_shape_fn: Callable[[], Tensor]) -> bool | Tensor:
        rank = static_shape.rank
        if rank is None:
            sizes = dynamic_shape_fn()
            rank = sizes.shape.num_elements()
            if rank is None:
                return equal(shapes.shape(sizes)[0], 0)
        return rank == 0

    def is_scalar_batch(self, name: str = "is_scalar_batch") -> Tensor:
        """Whether the batch's shape is `[]`."""
        with self._name_scope(name):
            answer = self._is_scalar_helper(self.batch_shape, self.batch_shape_tensor)
            return convert_to_tensor(answer, name="is_scalar_batch")

    def is_scalar_event(self, name: str = "is_scalar_event") -> Tensor:
        """Whether an event's shape is `[]`."""
        with self._name_scope(name):
            answer = self._is_scalar_helper(self.event_shape, self.event_shape_tensor)
            return convert_to_tensor(answer, name="is_scalar_event")

    def sample(self, sample_shape: Operand = (), seed: int | None = None, name: str = "sample") -> Tensor:
        """Random values, of shape `sample_shape + batch_shape + event_shape`."""
        return self._call_sample_n(sample_shape, seed, name)

    def _call_sample_n(self, sample_shape: Operand, seed: int | None, name: str, **conditions: Any) -> Tensor:
        with self._name_scope(name, [sample_shape]):
            leading, count = _as_vector(convert_to_tensor(sample_shape, dtypes.int32, "sample_shape"))
            samples = self._shaped_samples(leading, count, seed, **conditions)
            samples.set_shape(
                constant_value_as_shape(leading).concatenate(self.batch_shape).concatenate(self.event_shape)
            )
            return samples

    def _shaped_samples(self, leading: Tensor, count: Length, seed: int | None, **conditions: Any) -> Tensor:
        return split_first_axis(self._sample_n(count, seed, **conditions), leading)

    def _computed(self, quantity: str, *arguments: Tensor, **conditions: Any) -> Tensor:
        try:
            return getattr(self, f"_{quantity}")(*arguments, **conditions)
        except NotImplementedError as missing:
            if quantity not in _DERIVATIONS:
                raise
            source, derive = _DERIVATIONS[quantity]
            # A survival function takes the CDF in whichever way that can be had.
            compute = partial(self._computed, source) if "survival" in quantity else getattr(self, f"_{source}")
            try:
                return derive(compute(*arguments, **conditions))
            except NotImplementedError:
                raise missing from None

    def _at(self, quantity: str, value: Operand, name: str, **conditions: Any) -> Tensor:
        with self._name_scope(name, [value]):
            value = convert_to_tensor(value, name="value", preferred_dtype=self.dtype)
            return self._computed(quantity, value, **conditions)

    def _statistic(self, quantity: str, name: str) -> Tensor:
        with self._name_scope(name):
            return self._computed(quantity)

    def log_prob(self, value: Operand, name: str = "log_prob") -> Tensor:
        """The logarithm of `prob`."""
        return self._at("log_prob", value, name)

    def prob(self, value: Operand, name: str = "prob") -> Tensor:
        """The density, or the probability, of `value`."""
        return self._at("prob", value, name)

    def log_cdf(self, value: Operand, name: str = "log_cdf") -> Tensor:
        """The logarithm of `cdf`."""
        return self._at("log_cdf", value, name)

    def cdf(self, value: Operand, name: str = "cdf") -> Tensor:
        """The probability of `value` or less."""
        return self._at("cdf", value, name)

    def log_survival_function(self, value: Operand, name: str = "log_survival_function") -> Tensor:
        """The logarithm of `survival_function`."""
        return self._at("log_survival_function", value, name)

    def survival_function(self, value: Operand, name: str = "survival_function") -> Tensor:
        """The probability of more than `value`."""
        return self._at("survival_function", value, name)

    def quantile(self, value: Operand, name: str = "quantile") -> Tensor:
        """The inverse of `cdf`."""
        return self._at("quantile", value, name)

    def entropy(self, name: str = "entropy") -> Tensor:
        """The entropy, in nats."""
        return self._statistic("entropy", name)

    def mean(self, name: str = "mean") -> Tensor:
        """The mean."""
        return self._statistic("mean", name)

    def mode(self, name: str = "mode") -> Tensor:
        """The likeliest value."""
        return self._statistic("mode", name)

    def variance(self, name: str = "variance") -> Tensor:
        """The variance of each element."""
        return self._statistic("variance", name)

    def stddev(self, name: str = "stddev") -> Tensor:
        """The standard deviation of each element."""
        return self._statistic("stddev", name)

    def covariance(self, name: str = "covariance") -> Tensor:
        """The covariance of each pair of an event's elements."""
        return self._statistic("covariance", name)

    def _kl_divergence(self, other: Distribution) -> Tensor:
        return divergence.kl_divergence(self, other, self.allow_nan_stats)

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Tensor:
        """The Kullback-Leibler divergence of this distribution from `other`."""
        with self._name_scope(name):
            return self._kl_divergence(other)

    def _cross_entropy(self, other: Distribution) -> Tensor:
        return divergence.cross_entropy(self, other, self.allow_nan_stats)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Tensor:
        """The mean of `-other.log_prob` under this distribution."""
        with self._name_scope(name):
            return self._cross_entropy(other)

    def _defined_above(self, bound: float, parameter: Tensor, statistic: Tensor, problem: str) -> Tensor:
        """A statistic that exists only where a parameter exceeds a bound."""
        limit = constant(bound, parameter.dtype)
        if self.allow_nan_stats:
            return where_v2(parameter > limit, statistic, constant(math.nan, statistic.dtype))
        return with_dependencies([assertions.assert_less(limit, parameter, message=problem)], statistic)


def split_first_axis(samples: Tensor, leading: Tensor) -> Tensor:
    """`samples` with the shape `leading` in the place of the first axis."""
    return reshape(samples, concat([leading, shapes.shape(samples)[1:]], 0))


def _as_vector(sample_shape: Tensor) -> tuple[Tensor, Length]:
    """A shape that may be a scalar, as a vector, and the number of its elements."""
    rank = sample_shape.shape.with_rank_at_most(1).rank
    known = constant_value(sample_shape)
    count = reduce_prod(sample_shape) if known is None else int(np.prod(known))
    if rank == 1:
        return sample_shape, count
    if known is None:
        return reshape(sample_shape, [1 if rank == 0 else -1]), count
    return convert_to_tensor([count], name="sample_shape"), count
