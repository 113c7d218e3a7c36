"""Bijectors that rearrange an event's elements, or that put a constraint on a vector."""

from __future__ import annotations

import math

from gpugraph.addons.distributions.axes import last_axis, length_of, pad_axis
from gpugraph.addons.distributions.base import Stored
from gpugraph.addons.distributions.bijectors.base import Bijector, VolumePreserving
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import range_
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.array.shapes import invert_permutation, reshape
from gpugraph.ops.array.sorting import sort
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import exp, log
from gpugraph.ops.math.reductions import reduce_prod, reduce_sum
from gpugraph.ops.math.scans import cumsum
from gpugraph.ops.nn.activations import log_softmax, softmax


class Permute(VolumePreserving):
    """Reorders the last axis."""

    permutation = Stored[Tensor]("For each place of the result, the place in the input.")

    def __init__(self, permutation: Operand, validate_args: bool = False, name: str | None = None) -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=1, name=name or "permute")
        with name_scope(self.name, values=[permutation]):
            order = convert_to_tensor(permutation, name="permutation")
            if not order.dtype.is_integer:
                raise TypeError(f"permutation must be of integers, not {order.dtype.name}.")
            problem = "permutation must have each number from 0 up to its length exactly once."
            known = constant_value(order)
            if known is None:
                order = self._checked(
                    order, lambda order: equal(sort(order), range_(shapes.size(order, out_type=order.dtype))), problem
                )
            elif known.ndim != 1 or sorted(known.tolist()) != list(range(known.size)):
                raise ValueError(problem)
        self._permutation = order

    def _forward(self, x: Tensor) -> Tensor:
        return gather(x, self.permutation, axis=-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return gather(y, invert_permutation(self.permutation), axis=-1)


class Reshape(VolumePreserving):
    """Gives each event another shape. One size of either shape may be -1."""

    def __init__(
        self,
        event_shape_out: Operand,
        event_shape_in: Operand = (-1,),
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        with name_scope(name, "reshape", [event_shape_out, event_shape_in]):
            self._event_shape_in = _event_sizes(event_shape_in, "event_shape_in")
            self._event_shape_out = _event_sizes(event_shape_out, "event_shape_out")
        # As in TF, the least rank is 0, which the determinant of 1 makes harmless.
        super().__init__(None, True, validate_args, forward_min_event_ndims=0, name=name or "reshape")

    def _reshaped(self, value: Tensor, old: Tensor, new: Tensor) -> Tensor:
        static = _replaced(value.shape, old, new)
        result = reshape(value, self._replaced_sizes(shapes.shape(value), old, new))
        result.set_shape(static)
        return result

    def _replaced_sizes(self, shape: Tensor, old: Tensor, new: Tensor) -> Tensor:
        start = length_of(shape) - length_of(old)
        event = self._checked(
            shape[start:], lambda sizes: equal(sizes, old) | (old < 0), "The input does not end in the event's shape."
        )
        missing = reduce_prod(event) // maximum(abs(reduce_prod(new)), 1)
        return concat([shape[:start], where_v2(new < 0, missing, new)], 0)

    def _forward(self, x: Tensor) -> Tensor:
        return self._reshaped(x, self._event_shape_in, self._event_shape_out)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._reshaped(y, self._event_shape_out, self._event_shape_in)

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        return _replaced(shape, self._event_shape_in, self._event_shape_out)

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        return _replaced(shape, self._event_shape_out, self._event_shape_in)

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return self._replaced_sizes(shape, self._event_shape_in, self._event_shape_out)

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return self._replaced_sizes(shape, self._event_shape_out, self._event_shape_in)


def _event_sizes(shape: Operand, name: str) -> Tensor:
    sizes = convert_to_tensor(shape, name=name, preferred_dtype=dtypes.int32)
    if not sizes.dtype.is_integer:
        raise TypeError(f"{name} must be of integers, not {sizes.dtype.name}.")
    sizes.shape.assert_has_rank(1)
    known = constant_value(sizes)
    if known is not None and (known[known < 0].sum() < -1):
        raise ValueError(f"{name} may have one -1 and no other negative size, but is {known}.")
    return cast(sizes, dtypes.int32)


def _replaced(shape: TensorShape, old: Tensor, new: Tensor) -> TensorShape:
    """`shape` with the sizes `new` in the place of its last ones, which are `old`."""
    before, after = constant_value_as_shape(old), constant_value_as_shape(new)
    if shape.rank is None or before.rank is None or after.rank is None:
        return TensorShape(None)
    start = len(shape.with_rank_at_least(before.rank)) - before.rank
    count = shape[start:].merge_with(before).num_elements()
    sizes = after.as_list()
    if count is not None and sizes.count(None) == 1:
        sizes[sizes.index(None)] = count // max(math.prod(size for size in sizes if size is not None), 1)
    return shape[:start].concatenate(sizes)


class SoftmaxCentered(Bijector):
    """The softmax of a vector with a zero appended, which maps all vectors onto the simplex."""

    def __init__(self, validate_args: bool = False, name: str = "softmax_centered") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=1, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        return softmax(pad_axis(x, -1, back=True))

    def _inverse(self, y: Tensor) -> Tensor:
        log_y = log(y)
        return log_y[..., :-1] - log_y[..., -1:]

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return reduce_sum(log_softmax(pad_axis(x, -1, back=True)), -1)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -reduce_sum(log(y), -1)

    def _forward_event_shape(self, shape: TensorShape) -> TensorShape:
        return shape[:-1].concatenate([last_axis(shape)[0] + 1])

    def _inverse_event_shape(self, shape: TensorShape) -> TensorShape:
        if last_axis(shape).num_elements() in (0, 1):
            raise ValueError(f"The last axis must have at least 2 elements, but the shape is {shape}.")
        return shape[:-1].concatenate([last_axis(shape)[0] - 1])

    def _forward_event_shape_tensor(self, shape: Tensor) -> Tensor:
        return concat([shape[:-1], shape[-1:] + 1], 0)

    def _inverse_event_shape_tensor(self, shape: Tensor) -> Tensor:
        size = self._checked(shape[-1:], lambda size: size > 1, "The last axis must have at least 2 elements.")
        return concat([shape[:-1], size - 1], 0)


class Ordered(Bijector):
    """Maps an increasing vector to its first element, followed by the logarithms of its steps."""

    def __init__(self, validate_args: bool = False, name: str = "ordered") -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=1, name=name)

    def _log_steps(self, x: Tensor) -> Tensor:
        return log(
            self._checked(x[..., 1:] - x[..., :-1], lambda steps: steps > 0, "The input must be strictly increasing.")
        )

    def _forward(self, x: Tensor) -> Tensor:
        return concat([x[..., :1], self._log_steps(x)], -1)

    def _inverse(self, y: Tensor) -> Tensor:
        return cumsum(concat([y[..., :1], exp(y[..., 1:])], -1), -1)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -reduce_sum(self._log_steps(x), -1)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return reduce_sum(y[..., 1:], -1)
