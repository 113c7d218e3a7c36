"""What all bijectors share, and the protocol by which a subclass supplies its formulas."""

from __future__ import annotations

import abc
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gpugraph.addons.distributions.axes import last_axes
from gpugraph.addons.distributions.base import Stored, checked_parents, unimplemented
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import Length, Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.array.filling import ones
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_all, reduce_sum

_OPPOSITE = {"forward": "inverse", "inverse": "forward"}


def _hashable(value: object) -> Hashable:
    if isinstance(value, Mapping):
        return tuple((key, _hashable(value[key])) for key in sorted(value))
    return value if isinstance(value, Hashable) and not isinstance(value, tuple) else object()  # which equals nothing


class Bijector(abc.ABC):
    """An invertible function, with the logarithm of its Jacobian's determinant.

    A subclass defines `_forward`, `_inverse`, and one of `_forward_log_det_jacobian` and `_inverse_log_det_jacobian`,
    for events of the least rank that it can act on. A bijector remembers its results: the inverse of a tensor that
    `forward` gave is that call's very input.
    """

    name = Stored[str]("The scope of the nodes that it adds.")
    dtype = Stored[DType | None]("The dtype that it takes, if only one.")
    graph_parents = Stored[list[TensorLike]]("The tensors that it depends on.")
    is_constant_jacobian = Stored[bool]("Whether the Jacobian is the same for all inputs.")
    validate_args = Stored[bool]("Whether parameters and values are checked in each run.")
    forward_min_event_ndims = Stored[int]("The number of last axes that `forward` acts on together.")
    inverse_min_event_ndims = Stored[int]("The number of last axes that `inverse` acts on together.")

    _forward = unimplemented("forward")
    _inverse = unimplemented("inverse")
    _forward_log_det_jacobian = unimplemented("forward_log_det_jacobian")
    _inverse_log_det_jacobian = unimplemented("inverse_log_det_jacobian")

    _is_injective = True  # if not, `inverse` and its determinant are tuples, with an element for each branch

    @abc.abstractmethod
    def __init__(
        self,
        graph_parents: Iterable[TensorLike] | None = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        dtype: DType | None = None,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str | None = None,
    ) -> None:
        ranks = [rank for rank in (forward_min_event_ndims, inverse_min_event_ndims) if rank is not None]
        if not ranks:
            raise ValueError("At least one of forward_min_event_ndims and inverse_min_event_ndims must be given.")
        if not all(isinstance(rank, int) for rank in ranks):
            raise TypeError(f"The least ranks of events must be of type int, but are {ranks}.")
        if min(ranks) < 0:
            raise ValueError(f"The least ranks of events must be non-negative, but are {ranks}.")
        self._forward_min_event_ndims, self._inverse_min_event_ndims = ranks[0], ranks[-1]
        self._graph_parents = checked_parents(graph_parents)
        self._is_constant_jacobian = is_constant_jacobian
        self._validate_args = validate_args
        self._dtype = dtype
        self._name = (
            name or re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__.lstrip("_")).lower()
        )
        self._remembered: dict[Hashable, Tensor] = {}
        self._log_dets: dict[Hashable, Tensor] = {}

    @contextmanager
    def _name_scope(self, name: str | None = None, values: Iterable[object] | None = None) -> Iterator[str]:
        with name_scope(self.name, values=[*(values or []), *self.graph_parents]), name_scope(name) as scope:
            yield scope

    def _argument(self, value: Operand, direction: str) -> Tensor:
        value = convert_to_tensor(value, name="x" if direction == "forward" else "y", preferred_dtype=self.dtype)
        if self.dtype is not None and self.dtype.base_dtype != value.dtype.base_dtype:
            raise TypeError(f"{self.name} takes {self.dtype.name}, not {value.dtype.name}.")
        return value

    def _mapped(self, direction: str, value: Operand, name: str, **conditions: Any) -> Any:
        with self._name_scope(name, [value]):
            value = self._argument(value, direction)
            apply = getattr(self, f"_{direction}")
            if not self._is_injective:
                return apply(value, **conditions)
            key = _hashable(conditions)
            result = self._remembered.get((direction, value, key))
            if result is None:
                result = convert_to_tensor(apply(value, **conditions))
                self._remembered[direction, value, key] = result
                self._remembered[_OPPOSITE[direction], result, key] = value
            return result

    def _log_det(self, direction: str, value: Operand, event_ndims: Operand, name: str, **conditions: Any) -> Any:
        if direction == "forward" and not self._is_injective:
            raise NotImplementedError(
                "forward_log_det_jacobian cannot be implemented for a function that is not injective."
            )
        with self._name_scope(name, [value]):
            value = self._argument(value, direction)
            least = getattr(self, f"{direction}_min_event_ndims")
            log_det = self._least_log_det(direction, value, **conditions)
            rank = self._event_rank(event_ndims, least, value)
            if self._is_injective:
                return _summed_over_event(log_det, value, least, rank)
            return tuple(_summed_over_event(each, value, least, rank) for each in log_det)

    def _least_log_det(self, direction: str, value: Tensor, **conditions: Any) -> Any:
        """For events of the least rank. That of the opposite direction serves, if it is known or the only one."""
        opposite, key = _OPPOSITE[direction], _hashable(conditions)
        known = self._log_dets.get((opposite, self._remembered.get((direction, value, key)), key))
        if known is not None:
            return -known
        try:
            log_det = getattr(self, f"_{direction}_log_det_jacobian")(value, **conditions)
        except NotImplementedError as missing:
            formula = getattr(self, f"_{opposite}_log_det_jacobian")
            try:
                mapped = self._mapped(direction, value, direction, **conditions)
                branches = [-formula(each, **conditions) for each in ([mapped] if self._is_injective else mapped)]
            except NotImplementedError:
                raise missing from None
            log_det = branches[0] if self._is_injective else branches
        if self._is_injective:
            self._log_dets[direction, value, key] = log_det
        return log_det

    def _event_rank(self, event_ndims: Operand, least: int, value: Tensor) -> Length:
        if isinstance(event_ndims, int):
            known = event_ndims
        else:
            event_ndims = convert_to_tensor(event_ndims, name="event_ndims")
            if not event_ndims.dtype.is_integer or event_ndims.shape.rank:
                raise ValueError(f"event_ndims must be a scalar integer, not {event_ndims!r}.")
            static = constant_value(event_ndims)
            if static is None:
                rank = cast(event_ndims, dtypes.int32)
                if not self.validate_args:
                    return rank
                return with_dependencies(
                    [assertions.assert_rank(rank, 0), assertions.assert_greater_equal(rank, least)], rank
                )
            known = int(static)
        if known < least:
            raise ValueError(f"event_ndims is {known}, but must be at least {least}.")
        if value.shape.rank is not None and known > value.shape.rank:
            raise ValueError(f"event_ndims is {known}, but the input has only {value.shape.rank} axes.")
        return known

    def forward(self, x: Operand, name: str = "forward") -> Tensor:
        """The function's value."""
        return self._mapped("forward", x, name)

    def inverse(self, y: Operand, name: str = "inverse") -> Tensor:
        """The input for which the function's value is `y`."""
        return self._mapped("inverse", y, name)

    def forward_log_det_jacobian(
        self, x: Operand, event_ndims: Operand, name: str = "forward_log_det_jacobian"
    ) -> Tensor:
        """The logarithm of the factor by which `forward` changes volumes, for events of the last `event_ndims` axes."""
        return self._log_det("forward", x, event_ndims, name)

    def inverse_log_det_jacobian(
        self, y: Operand, event_ndims: Operand, name: str = "inverse_log_det_jacobian"
    ) -> Tensor:
        """The logarithm of the factor by which `inverse` changes volumes, for events of the last `event_ndims` axes."""
        return self._log_det("inverse", y, event_ndims, name)

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        return shape

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        return shape

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return shape

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return shape

    def forward_event_shape(self, input_shape: ShapeLike) -> TensorShape:
        """The static shape of an event after `forward`."""
        return self._forward_event_shape(as_shape(input_shape))

    def inverse_event_shape(self, output_shape: ShapeLike) -> TensorShape:
        """The static shape of an event after `inverse`."""
        return self._inverse_event_shape(as_shape(output_shape))

    def forward_event_shape_tensor(self, input_shape: Operand, name: str = "forward_event_shape_tensor") -> Tensor:
        """The shape of an event after `forward`."""
        with self._name_scope(name, [input_shape]):
            return self._forward_event_shape_tensor(convert_to_tensor(input_shape, dtypes.int32, "input_shape"))

    def inverse_event_shape_tensor(self, output_shape: Operand, name: str = "inverse_event_shape_tensor") -> Tensor:
        """The shape of an event after `inverse`."""
        with self._name_scope(name, [output_shape]):
            return self._inverse_event_shape_tensor(convert_to_tensor(output_shape, dtypes.int32, "output_shape"))

    def _checked(self, value: Tensor, is_valid: Callable[[Tensor], Tensor], problem: str) -> Tensor:
        """`value`, after a check of every element if `validate_args` asks for one."""
        if not self.validate_args:
            return value
        return with_dependencies([assertions.Assert(reduce_all(is_valid(value)), [problem])], value)


def _summed_over_event(log_det: Operand, value: Tensor, least: int, rank: Length) -> Tensor:
    """Sum over the axes that an event has beyond the least. A constant determinant may lack them, and is repeated."""
    log_det = convert_to_tensor(log_det, preferred_dtype=value.dtype)
    if isinstance(rank, int) and rank == least:
        return log_det
    value_rank = shapes.rank(value) if value.shape.rank is None else value.shape.rank
    repeats = ones(shapes.shape(value)[value_rank - rank : value_rank - least], log_det.dtype)
    if isinstance(rank, int) and isinstance(value_rank, int):
        repeats.set_shape(value.shape[value_rank - rank : value_rank - least])
    return reduce_sum(repeats * log_det, last_axes(rank - least))


class VolumePreserving(Bijector):
    """A bijector whose Jacobian has the determinant 1 or -1."""

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return constant(0, x.dtype.base_dtype)

    _inverse_log_det_jacobian = _forward_log_det_jacobian


class ConditionalBijector(Bijector):
    """A bijector whose formulas take keyword arguments, which are given with each call."""

    def forward(self, x: Operand, name: str = "forward", **condition_kwargs: Any) -> Tensor:
        """The function's value."""
        return self._mapped("forward", x, name, **condition_kwargs)

    def inverse(self, y: Operand, name: str = "inverse", **condition_kwargs: Any) -> Tensor:
        """The input for which the function's value is `y`."""
        return self._mapped("inverse", y, name, **condition_kwargs)

    def forward_log_det_jacobian(
        self, x: Operand, event_ndims: Operand, name: str = "forward_log_det_jacobian", **condition_kwargs: Any
    ) -> Tensor:
        """The logarithm of the factor by which `forward` changes volumes."""
        return self._log_det("forward", x, event_ndims, name, **condition_kwargs)

    def inverse_log_det_jacobian(
        self, y: Operand, event_ndims: Operand, name: str = "inverse_log_det_jacobian", **condition_kwargs: Any
    ) -> Tensor:
        """The logarithm of the factor by which `inverse` changes volumes."""
        return self._log_det("inverse", y, event_ndims, name, **condition_kwargs)
