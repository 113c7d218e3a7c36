"""Joining, repeating and measuring ragged tensors, and adding or dropping dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import int32, int64
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import core, filling, gathering, joining, shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import arithmetic, casts
from gpugraph.ops.ragged.alignment import as_rows, same_rows, splits_dtype
from gpugraph.ops.ragged.tensor import (
    RaggedOperand,
    RaggedOrDense,
    RaggedTensor,
    convert_to_tensor_or_ragged_tensor,
    from_parts,
    positive_axis,
    row_count,
    with_checks,
)


def take_rows(x: RaggedOrDense, indices: Tensor) -> Any:
    """The rows of `x` at `indices`, whose shape replaces the first dimension."""
    if not isinstance(x, RaggedTensor):
        return gathering.gather(x, indices)
    if indices.shape.rank is None:
        raise ValueError("The rank of indices must be known while the graph is built.")
    rank = x.ragged_rank + indices.shape.rank - 1
    *nested_splits, values = apply_op(
        "RaggedGather", x.nested_row_splits, x.flat_values, indices, OUTPUT_RAGGED_RANK=rank
    )
    if indices.shape.rank:
        nested_splits[0].set_shape([indices.shape[0] + 1])
    return from_parts(values, nested_splits)


def size(input: RaggedOperand, name: str | None = None, out_type: DTypeLike = int32) -> Tensor:
    """The number of elements."""
    x = convert_to_tensor_or_ragged_tensor(input)
    return shapes.size(getattr(x, "flat_values", x), name, out_type)


def rank(input: RaggedOperand, name: str | None = None) -> Tensor:
    """The number of dimensions."""
    with name_scope(name, "RaggedRank", [input]):
        x = convert_to_tensor_or_ragged_tensor(input)
        return shapes.rank(getattr(x, "flat_values", x)) + getattr(x, "ragged_rank", 0)


def expand_dims(
    input: RaggedOperand, axis: Operand | None = None, name: str | None = None, dim: Operand | None = None
) -> RaggedOrDense:
    """The same elements with a new dimension of size 1, which is ragged if it lies among the ragged ones."""
    axis = shapes.either_keyword("axis", axis, "dim", dim)
    with name_scope(name, "RaggedExpandDims", [input]):
        x = convert_to_tensor_or_ragged_tensor(input)
        if not isinstance(x, RaggedTensor):
            return shapes.expand_dims(x, axis)
        axis = positive_axis(axis, x.shape.rank and x.shape.rank + 1)
        if axis > 1:
            return x.with_values(expand_dims(x.values, axis - 1))
        return from_parts(x, [filling.range_(x.nrows() + 1) if axis else joining.stack([0, x.nrows()])])


def _squeezed(x: RaggedOrDense, axis: int) -> RaggedOrDense:
    if not isinstance(x, RaggedTensor):
        return shapes.squeeze(x, [axis])
    if axis > 1:
        return x.with_values(_squeezed(x.values, axis - 1))
    one = constant(1, x.row_splits.dtype)
    check = assertions.assert_equal(x.row_lengths(axis), one, message="Only a dimension of size 1 can be squeezed.")
    return with_checks(x, [check]).values


def squeeze(
    input: RaggedOperand, axis: Operand | None = None, name: str | None = None, squeeze_dims: Operand | None = None
) -> RaggedOrDense:
    """The same elements without some dimensions, in which every row must have one element."""
    axis = shapes.either_keyword("axis", axis, "squeeze_dims", squeeze_dims)
    with name_scope(name, "RaggedSqueeze", [input]):
        x = convert_to_tensor_or_ragged_tensor(input)
        if not isinstance(x, RaggedTensor):
            return shapes.squeeze(x, axis)
        if axis is None:
            raise ValueError("To squeeze a ragged tensor, name the axes.")
        axes = {positive_axis(each, x.shape.rank) for each in (axis if isinstance(axis, list | tuple) else [axis])}
        for each in sorted(axes, reverse=True):
            x = _squeezed(x, each)
        return x


def _joined(parts: Sequence[RaggedOrDense], axis: int) -> RaggedOrDense:
    tensors = [each for each in parts if isinstance(each, Tensor)]
    if len(tensors) == len(parts):
        return joining.concat(tensors, axis)
    if axis > 1:
        rows = same_rows(*parts)
        return rows[0].with_values(_joined([each.values for each in rows], axis - 1))
    dtype = splits_dtype(*parts)
    rows = [as_rows(each, dtype) for each in parts]
    lengths = joining.concat([each.row_lengths() for each in rows], 0)
    below = RaggedTensor.from_row_lengths(_joined([each.values for each in rows], 0), lengths, validate=False)
    if axis == 0:
        return below
    count = rows[0].nrows()
    message = "Ragged tensors that are joined along axis 1 must have the same number of rows."
    checks = [assertions.assert_equal(count, each.nrows(), message=message) for each in rows[1:]]
    # Row 0 of each part, then row 1 of each, and so on; every run of those becomes one row.
    order = (
        filling.range_(core.with_dependencies(checks, count))[:, None] + filling.range_(len(rows), dtype=dtype) * count
    )
    interleaved = take_rows(below, shapes.reshape(order, [-1]))
    splits = interleaved.row_splits[:: len(rows)]
    splits.set_shape(rows[0].row_splits.shape)
    return from_parts(interleaved.values, [splits])


def _converted(values: RaggedOperand | Sequence[RaggedOperand]) -> tuple[list[Any], int | None]:
    """The parts that are to be joined, and their rank."""
    listed: Sequence[Any] = values if isinstance(values, list | tuple) else [values]
    if not listed:
        raise ValueError("There must be at least one tensor to join.")
    dtype = next((each.dtype for each in listed if isinstance(each, RaggedTensor | Tensor)), None)
    parts = [convert_to_tensor_or_ragged_tensor(each, preferred_dtype=dtype) for each in listed]
    ranks = {each.shape.rank for each in parts} - {None}
    if len(ranks) > 1:
        raise ValueError(f"The tensors must have the same rank, but have {sorted(ranks)}.")
    return parts, next(iter(ranks), None)


def concat(values: Sequence[RaggedOperand], axis: Operand, name: str | None = "concat") -> RaggedOrDense:
    """Ragged and dense tensors joined along an axis. The result is ragged if they are at least matrices."""
    with name_scope(name, "RaggedConcat", values if isinstance(values, list | tuple) else [values]):
        parts, rank = _converted(values)
        if rank != 1:
            parts = [as_rows(each, splits_dtype(*parts)) for each in parts]
        return _joined(parts, positive_axis(axis, rank))


def stack(values: Sequence[RaggedOperand], axis: int = 0, name: str | None = None) -> RaggedOrDense:
    """Tensors of one rank, whose sizes may differ, joined along a new axis."""
    with name_scope(name, "RaggedConcat", values if isinstance(values, list | tuple) else [values]):
        parts, rank = _converted(values)
        axis = positive_axis(axis, None if rank is None else rank + 1)
        if rank is not None and axis == rank <= 1:
            return joining.stack(parts, axis)
        if rank != 1:
            parts = [as_rows(each, splits_dtype(*parts)) for each in parts]
        return concat([expand_dims(each, axis) for each in parts], axis)


def _tiled_rows(x: RaggedOrDense, multiples: Tensor) -> RaggedOrDense:
    """`x` tiled along all its axes but the first."""
    if not isinstance(x, RaggedTensor):
        return filling.tile(x, joining.concat([filling.ones([1], multiples.dtype), multiples], 0))
    x = x.with_values(_tiled_rows(x.values, multiples[1:]))
    times = casts.cast(multiples[0], x.row_splits.dtype)
    repeated = take_rows(x, filling.range_(x.nrows() * times) // arithmetic.maximum(times, 1))
    return from_parts(repeated.values, [x.row_splits * times])


def tile(input: RaggedOperand, multiples: Operand, name: str | None = None) -> RaggedOrDense:
    """`input` repeated along each axis. Along a ragged one, each row is repeated after itself."""
    with name_scope(name, "RaggedTile", [input, multiples]):
        x = convert_to_tensor_or_ragged_tensor(input)
        multiples = convert_to_tensor(multiples, name="multiples")
        if not isinstance(x, RaggedTensor):
            return filling.tile(x, multiples)
        multiples.shape.assert_is_compatible_with([x.shape.rank])
        rows = filling.tile(filling.range_(row_count(x, int64)), multiples[:1])
        return take_rows(_tiled_rows(x, multiples[1:]), rows)


def one_hot(
    indices: RaggedOperand,
    depth: Operand,
    on_value: Operand | None = None,
    off_value: Operand | None = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> RaggedTensor:
    """`tf.one_hot` of the flat values. As in TF, `axis` counts among their dimensions."""
    x = convert_to_tensor_or_ragged_tensor(indices)
    if axis is not None and 0 <= axis < x.ragged_rank:
        raise ValueError(
            f"The one-hot axis cannot go among the ragged ones: `axis` has to be {x.ragged_rank}, the ragged rank, "
            "or more."
        )
    return x.with_flat_values(filling.one_hot(x.flat_values, depth, on_value, off_value, axis, dtype, name))
