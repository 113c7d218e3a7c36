"""Choosing elements by a condition."""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import ANY, BOOL, NUMBERS
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shape, normalized_axis
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, InputGradients, Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.math import casts


def _select_shape(op: Operation) -> TensorShape:
    condition = op.inputs[0].shape
    result = op.inputs[1].shape.merge_with(op.inputs[2].shape)
    if not condition.rank or not result:
        return result
    if condition.rank == 1 and len(result) > 1:
        condition.assert_is_compatible_with(result[:1])
        return result
    return result.merge_with(condition)


def _select_grad(op: Operation, grad: Tensor) -> InputGradients:
    condition, x, _ = op.inputs
    zeros = filling.zeros_like(x)
    return [None, where(condition, grad, zeros), where(condition, zeros, grad)]


def _select_v2_grad(op: Operation, grad: Tensor) -> InputGradients:
    def summed(chosen: Tensor, shape: Tensor) -> Tensor:
        axes, _ = apply_op("BroadcastGradientArgs", shape, result_shape)
        return shapes.reshape(make_tensor("Sum", chosen, axes, keep_dims=True), shape)

    condition, x, y = op.inputs
    zero = filling.zeros([], grad.dtype)
    chosen = where_v2(condition, grad, zero)
    x_shape, result_shape = shapes.shape(x), shapes.shape(op.outputs[0])
    return [None, summed(chosen, x_shape), summed(where_v2(condition, zero, grad), shapes.shape(y))]


define("Select", "condition: bool, t: T, e: T", "output: T", {"T": ANY}, shape=_select_shape, grad=_select_grad)
define("SelectV2", "condition: bool, t: T, e: T", "output: T", {"T": ANY}, shape=broadcast_shape, grad=_select_v2_grad)
define(
    "Where",
    "input: T",
    "index: int64",
    {"T": one_of(NUMBERS | BOOL, dtypes.bool)},
    shape=lambda op: [None, op.inputs[0].shape.rank],
    grad=NOT_DIFFERENTIABLE,
)


def _where(select: str, condition: Operand, x: Operand | None, y: Operand | None, name: str | None) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("tf.where takes x and y together, or neither.")
    if x is not None:
        return apply_op(select, condition, x, y, name=name)
    with name_scope(name, "Where", [condition]) as scope:
        return make_tensor("Where", convert_to_tensor(condition, name="condition"), name=scope)


@dispatching
def where(condition: Operand, x: Operand | None = None, y: Operand | None = None, name: str | None = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere; a vector chooses rows. Alone, the positions where it holds."""
    return _where("Select", condition, x, y, name)


def where_v2(condition: Operand, x: Operand | None = None, y: Operand | None = None, name: str | None = None) -> Tensor:
    """As `where`, but the three broadcast against each other."""
    return _where("SelectV2", condition, x, y, name)


def boolean_mask(tensor: Operand, mask: Operand, name: str | None = "boolean_mask", axis: int | None = None) -> Tensor:
    """The slices of `tensor` at which `mask` holds. The mask's dimensions, from `axis` on, become one."""
    with name_scope(name, "boolean_mask", [tensor, mask]):
        tensor = convert_to_tensor(tensor, name="tensor")
        mask = convert_to_tensor(mask, name="mask")
        if not mask.shape:
            raise ValueError("boolean_mask needs the mask's rank, though not its sizes. Give it with set_shape.")
        if not mask.shape.rank:
            raise ValueError("mask cannot be scalar.")
        first = axis or 0
        last = first + len(mask.shape)
        tensor.shape[first:last].assert_is_compatible_with(mask.shape)
        merged = make_tensor("Prod", shapes.shape(tensor)[first:last], [0])
        flat = shapes.reshape(
            tensor, joining.concat([shapes.shape(tensor)[:first], [merged], shapes.shape(tensor)[last:]], 0)
        )
        flat.set_shape(tensor.shape[:first] + TensorShape([None]) + tensor.shape[last:])
        return make_tensor("GatherV2", flat, shapes.squeeze(where(shapes.reshape(mask, [-1])), [1]), first)


def sequence_mask(
    lengths: Operand, maxlen: Operand | None = None, dtype: DTypeLike = dtypes.bool, name: str | None = None
) -> Tensor:
    """A new last axis of `maxlen` elements, by default the longest length, of which the first `lengths` are true."""
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        if maxlen is None:
            longest = make_tensor("Max", lengths, shapes.all_axes(lengths))
            maxlen = make_tensor("Maximum", constant(0, lengths.dtype), longest)
        maxlen = convert_to_tensor(maxlen)
        if maxlen.shape.rank:
            raise ValueError("maxlen is one length for all rows, so it has to be a scalar")
        steps = make_tensor("Range", constant(0, maxlen.dtype), maxlen, constant(1, maxlen.dtype))
        mask = make_tensor("Less", steps, make_tensor("Cast", shapes.expand_dims(lengths, -1), DstT=maxlen.dtype))
        return casts.cast(mask, dtype or dtypes.bool)


def repeat(input: Operand, repeats: Operand, axis: int | None = None, name: str | None = None) -> Tensor:
    """Each slice along `axis` `repeats` times: one count for all, or one each. With no axis, each element."""
    if axis is None:
        input, axis = shapes.reshape(input, [-1]), 0
    with name_scope(name, "Repeat", [input, repeats]):
        tensor = convert_to_tensor(input, name="data")
        counts = make_tensor("Cast", convert_to_tensor(repeats, name="repeats"), DstT=dtypes.int32)
        counts.shape.with_rank_at_most(1)
        if tensor.shape.rank == 0:
            tensor = shapes.reshape(tensor, [1])
        shape = shapes.shape(tensor)
        if axis < 0 and not tensor.shape:
            raise ValueError("A negative axis needs an input of known rank.")
        axis = normalized_axis(axis, len(tensor.shape)) if tensor.shape else axis
        if counts.shape.rank == 0:
            copies = _copied_after(axis, tensor, counts)
        else:
            if counts.shape.num_elements() == 1:
                counts = shapes.broadcast_to(counts, shape[: axis + 1])
            elif axis:
                own = shapes.shape(counts)
                counts = shapes.broadcast_to(counts, joining.concat([shape[: axis + 1 - shapes.rank(counts)], own], 0))
            counts.set_shape([None] * (axis + 1))
            most = make_tensor("Maximum", 0, make_tensor("Max", counts, shapes.all_axes(counts)))
            is_kept = sequence_mask(counts, most)
            copies = boolean_mask(_copied_after(axis, tensor, most), is_kept)
            if not axis:
                return copies
        result = shapes.reshape(copies, joining.concat([shape[:axis], [-1], shape[axis + 1 :]], 0))
        result.set_shape(tensor.shape[:axis].concatenate([None]).concatenate(tensor.shape[axis + 1 :]))
        return result


def _copied_after(axis: int, tensor: Tensor, count: Tensor) -> Tensor:
    """`count` copies of `tensor`, along a new axis that follows `axis`."""
    expanded = shapes.expand_dims(tensor, axis + 1)
    if expanded.shape:
        return filling.tile(expanded, [count if each == axis + 1 else 1 for each in range(len(expanded.shape))])
    return filling.tile(expanded, filling.one_hot(axis + 1, shapes.rank(expanded), count, 1))
