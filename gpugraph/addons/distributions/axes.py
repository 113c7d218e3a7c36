"""Shapes and axes, as Python values where the graph's static shapes allow."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import one_hot, ones, range_
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.padding import pad
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.array.shapes import broadcast_dynamic_shape, broadcast_static_shape, transpose
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.reductions import reduce_all


def last_axis(shape: TensorShape) -> TensorShape:
    """The shape of one vector along the last axis."""
    return TensorShape([None]) if shape.rank is None else shape.with_rank_at_least(1)[-1:]


def joint_shape(*values: Operand) -> Tensor:
    """The shape to which some tensors broadcast."""
    sizes = [shapes.shape(each) for each in values]
    return reduce(lambda later, earlier: broadcast_dynamic_shape(earlier, later), reversed(sizes))


def broadcast_together(*values: Tensor) -> list[Tensor]:
    """The tensors, all of one shape."""
    spread = ones(joint_shape(*values), values[0].dtype)
    return [each * spread for each in values]


def length_of(vector: Tensor) -> Length:
    """The number of elements."""
    known = vector.shape.num_elements()
    return shapes.size(vector) if known is None else known


def last_axes(count: Length) -> list[int] | Tensor:
    """The last `count` axes, counted from the end."""
    return list(range(-count, 0)) if isinstance(count, int) else range_(-count, 0)


def dimension_size(x: Operand, axis: int) -> Length:
    """The size of one axis."""
    x = convert_to_tensor(x)
    known = None if x.shape.rank is None else x.shape.with_rank_at_least(abs(axis)).as_list()[axis]
    return shapes.shape(x)[axis] if known is None else known


def maybe_get_static_value(x: Operand | None, dtype: type | np.dtype | None = None) -> Any:
    """The value of `x` if it is known while the graph is built, and else None."""
    known = constant_value(x) if isinstance(x, Tensor) else x
    return known if known is None or dtype is None else np.array(known, dtype)


def prefer_static_value(x: Tensor) -> np.ndarray | Tensor:
    """The value of `x` if it is known while the graph is built, and else `x`."""
    known = constant_value(x)
    return x if known is None else known


def prefer_static_shape(x: Operand) -> np.ndarray | Tensor:
    """The shape of `x`, as an array if it is known."""
    return prefer_static_value(shapes.shape(x))


def prefer_static_rank(x: Operand) -> np.ndarray | Tensor:
    """The rank of `x`, as an array if it is known."""
    return prefer_static_value(shapes.rank(x))


def prefer_static_broadcast_shape(
    shape1: Operand, shape2: Operand, name: str = "prefer_static_broadcast_shape"
) -> TensorShape | Tensor:
    """The shape to which two shapes broadcast, as a TensorShape if both are known."""
    with name_scope(name, values=[shape1, shape2]):
        given = [
            each if isinstance(each, TensorShape) else convert_to_tensor(each, dtypes.int32, "shape")
            for each in (shape1, shape2)
        ]
        known = [each if isinstance(each, TensorShape) else constant_value(each) for each in given]
        if any(each is None for each in known):
            return broadcast_dynamic_shape(*(convert_to_tensor(each, dtypes.int32) for each in given))
        return broadcast_static_shape(*map(as_shape, known))


def same_dynamic_shape(a: Operand, b: Operand) -> Tensor:
    """Whether two tensors have one shape."""
    first, second = shapes.shape(a), shapes.shape(b)
    # Joined in both orders, the two are equally long even if the ranks differ.
    return equal(shapes.size(first), shapes.size(second)) & reduce_all(
        equal(concat([first, second], 0), concat([second, first], 0))
    )


def pick_vector(cond: Operand, true_vector: Operand, false_vector: Operand, name: str = "pick_vector") -> Tensor:
    """One of two vectors, whose lengths may differ."""
    with name_scope(name, values=[cond, true_vector, false_vector]):
        cond = convert_to_tensor(cond, name="cond")
        if cond.dtype != dtypes.bool:
            raise TypeError(f"cond must be of dtype bool, not {cond.dtype.name}.")
        first = convert_to_tensor(true_vector, name="true_vector")
        second = convert_to_tensor(false_vector, name="false_vector")
        if first.dtype != second.dtype:
            raise TypeError(f"The vectors differ in dtype: {first.dtype.name} and {second.dtype.name}.")
        if (known := constant_value(cond)) is not None:
            return first if known else second
        length = shapes.size(first)
        return slice_(concat([first, second], 0), [where_v2(cond, 0, length)], [where_v2(cond, length, -1)])


def rotate_transpose(x: Operand, shift: Operand, name: str = "rotate_transpose") -> Tensor:
    """`x` with its last `shift` axes moved to the front, or for a negative `shift` its first ones to the back."""
    with name_scope(name, values=[x, shift]):
        x = convert_to_tensor(x, name="x")
        shift = convert_to_tensor(shift, name="shift")
        assertions.assert_integer(shift)
        known = constant_value(shift)
        if x.shape.rank is None or known is None:
            rank = shapes.rank(x)
            return transpose(x, (range_(rank) - cast(shift, dtypes.int32)) % maximum(rank, 1))
        if x.shape.rank < 2 or known % x.shape.rank == 0:
            return x
        return transpose(x, np.roll(np.arange(x.shape.rank), known).tolist())


def pad_axis(
    x: Operand,
    axis: Operand,
    front: bool = False,
    back: bool = False,
    value: Operand = 0,
    count: Operand = 1,
    name: str | None = None,
) -> Tensor:
    """`x` with `count` copies of `value` at one or both ends of an axis."""
    if not front and not back:
        raise ValueError("At least one of front and back must be true.")
    with name_scope(name, "pad", [x, value, count]):
        x = convert_to_tensor(x, name="x")
        count = convert_to_tensor(count, name="count")
        if not count.dtype.is_integer:
            raise TypeError(f"count must be an integer, not of dtype {count.dtype.name}.")
        axis = convert_to_tensor(axis, dtypes.int32, "axis")
        rank = shapes.rank(x)
        widths = one_hot(axis % rank, rank, dtype=count.dtype)[:, None] * [int(front), int(back)] * count
        padded = pad(x, widths, constant_values=convert_to_tensor(value, x.dtype, "value"))
        known_axis, known_count = constant_value(axis), constant_value(count)
        if x.shape.rank is not None and known_axis is not None:
            sizes = x.shape.as_list()
            size = sizes[known_axis]
            sizes[known_axis] = (
                None if size is None or known_count is None else size + int(known_count) * (front + back)
            )
            padded.set_shape(sizes)
        return padded
