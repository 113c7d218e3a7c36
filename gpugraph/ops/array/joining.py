"""Joining tensors along an axis, and cutting them apart."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from functools import reduce

import numpy as np

from gpugraph.devices.kernels.array.joining import split_sizes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import ANY, INDICES, int32, int64
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, normalized_axis, same_shape, sizes, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import Dimension, unknown_shape
from gpugraph.framework.types import Gradient, InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes

_MOST_SLICES = 16  # the gradient of a concatenation of more tensors is one split


def _pack_shape(op: Operation) -> ShapeLike:
    each = same_shape(op)
    if not each:
        return None
    axis = normalized_axis(op.attrs["axis"], len(each) + 1)
    return each[:axis] + [len(op.inputs)] + each[axis:]  # noqa: RUF005


def _unpack_shapes(op: Operation) -> Sequence[ShapeLike] | None:
    known = sizes(op.inputs[0])
    if known is None:
        return None
    axis = normalized_axis(op.attrs["axis"], len(known))
    merged_size(known[axis], op.attrs["num"])
    return [known[:axis] + known[axis + 1 :]] * op.attrs["num"]


def _concat_shape(values: Sequence[Tensor], axis_tensor: Tensor) -> ShapeLike:
    sizes_of_rank(axis_tensor, 0)
    rank = next((len(each.shape) for each in values if each.shape), None)
    if rank is None:
        return None
    if rank == 0:
        raise ValueError("Scalars have no axis to concatenate along. Use tf.stack.")
    columns = list(zip(*(sizes_of_rank(each, rank) for each in values), strict=True))
    axis = shapes.static_int(axis_tensor)
    if axis is None:
        return unknown_shape(rank)
    axis = normalized_axis(axis, rank)
    joined = columns.pop(axis)
    others = [reduce(merged_size, column) for column in columns]
    return [*others[:axis], None if None in joined else sum(joined), *others[axis:]]


def _split_shapes(op: Operation) -> Sequence[ShapeLike]:
    axis_tensor, x, *size_splits = op.inputs if op.type == "Split" else (op.inputs[2], *op.inputs[:2])
    known = sizes(x)
    axis = shapes.static_int(axis_tensor)
    count = op.attrs["num_split"]
    if count < 1:
        raise ValueError(f"Cannot split a tensor into {count} parts")
    if known is None or axis is None:
        return [unknown_shape(x.shape.rank)] * count
    axis = normalized_axis(axis, len(known))
    total = known[axis]
    if size_splits:
        given = constant_value(size_splits[0])
        pieces = [None] * count if given is None else split_sizes(given, count, total)
    elif total and total % count:
        raise ValueError(f"An axis of size {total} is not divisible into {count} equal parts")
    else:
        pieces = [total and total // count] * count
    return [(*known[:axis], size, *known[axis + 1 :]) for size in pieces]


def _concat_grads(values: Sequence[Tensor], axis: Tensor, grad: Gradient) -> InputGradients:
    """A sparse gradient stays sparse, as in TF: the optimizers and `global_norm` treat the two kinds differently."""
    if len(values) == 1:
        return [grad]
    known = shapes.static_int(axis)
    rank = values[0].shape.rank
    if axis.op.type == "Const" and axis.op._control_context is not grad.op._control_context:
        axis = constant(axis.op.attrs["value"], axis.dtype)  # it need not pass into another branch or loop
    axis = shapes.as_index(axis) % shapes.rank(values[0])
    if not isinstance(grad, IndexedSlices) or known is None or (known < 0 and rank is None):
        return _dense_pieces(values, axis, convert_to_tensor(grad))
    if known < 0:
        shapes.rank(values[0])  # TF leaves this node behind
    each_shape = [shapes.shape(each) for each in values]
    return (_rows_of_each if known == 0 or -known == rank else _columns_of_each)(each_shape, axis, grad)


def _rows_of_each(each_shape: Sequence[Tensor], axis: Tensor, grad: IndexedSlices) -> list[IndexedSlices]:
    pieces = []
    rows = grad.indices
    start = constant(0, rows.dtype)
    for shape in each_shape:
        stop = start + shapes.as_index(make_tensor("GatherV2", shape, axis, 0), rows.dtype)
        inside = shapes.squeeze(make_tensor("Where", make_tensor("LogicalAnd", rows >= start, rows < stop)), [1])
        own_rows = make_tensor("GatherV2", rows, inside, 0) - start
        pieces.append(IndexedSlices(make_tensor("GatherV2", grad.values, inside, 0), own_rows, shape))
        start = stop
    return pieces


def _columns_of_each(each_shape: Sequence[Tensor], axis: Tensor, grad: IndexedSlices) -> list[IndexedSlices]:
    rank = shapes.shape(each_shape[0])
    before = make_tensor("Fill", shapes.expand_dims(axis, 0), 0)
    is_joined = concat([before, [1], make_tensor("Fill", rank - axis - 1, 0)], 0)
    begin = make_tensor("Fill", rank, 0)
    pieces = []
    for shape in each_shape:
        size = concat([[-1], make_tensor("Slice", shape, [1], [-1])], 0)
        pieces.append(IndexedSlices(make_tensor("Slice", grad.values, begin, size), grad.indices, shape))
        begin = make_tensor("Add", begin, shape * is_joined)
    return pieces


def _shapes_of(values: Sequence[Tensor]) -> list[Tensor]:
    """Constants if all the shapes are known, and otherwise the results of one op."""
    known = []
    for each in values:
        known.append(shapes.shape(each))
        if not each.shape.is_fully_defined():
            return shapes.shape_n(values)
    return known


def _dense_pieces(values: Sequence[Tensor], axis: Tensor, grad: Tensor) -> list[Tensor]:
    each_shape = _shapes_of(values)
    if len(values) > _MOST_SLICES:
        return split(
            grad, shapes.squeeze(make_tensor("Slice", stack(each_shape, 1), [axis, 0], [1, -1])), axis, len(values)
        )
    offsets = apply_op("ConcatOffset", axis, each_shape)
    return [make_tensor("Slice", grad, *block) for block in zip(offsets, each_shape, strict=True)]


define(
    "Pack",
    "values: N*T",
    "output: T",
    {"T": ANY, "axis": 0},
    shape=_pack_shape,
    grad=lambda op, grad: unstack(grad, len(op.inputs), op.attrs["axis"]),
    rearranges=True,
)
define(
    "Unpack",
    "value: T",
    "output: num*T",
    {"T": ANY, "axis": 0},
    shape=_unpack_shapes,
    grad=lambda op, *grads: [stack(grads, op.attrs["axis"])],
)
define(
    "ConcatV2",
    "values: N*T, axis: Tidx",
    "output: T",
    {"T": ANY, "Tidx": shapes.INDEX_TYPE},
    shape=lambda op: _concat_shape(op.inputs[:-1], op.inputs[-1]),
    grad=lambda op, grad: [*_concat_grads(op.inputs[:-1], op.inputs[-1], grad), None],
    sparse_grad=True,
    rearranges=True,
)
define(
    "Concat",
    "concat_dim: int32, values: N*T",
    "output: T",
    {"T": ANY},
    shape=lambda op: _concat_shape(op.inputs[1:], op.inputs[0]),
    grad=lambda op, grad: [None, *_concat_grads(op.inputs[1:], op.inputs[0], grad)],
    sparse_grad=True,
)
define(
    "ConcatOffset",
    "concat_dim: int32, shape: N*int32",
    "offset: N*int32",
    shape=lambda op: [each.shape for each in op.inputs[1:]],
    grad=NOT_DIFFERENTIABLE,
)
define(
    "Split",
    "split_dim: int32, value: T",
    "output: num_split*T",
    {"T": ANY},
    shape=_split_shapes,
    grad=lambda op, *grads: [None, concat(grads, op.inputs[0])],
)
define(
    "SplitV",
    "value: T, size_splits: Tlen, split_dim: int32",
    "output: num_split*T",
    {"T": ANY, "Tlen": one_of(INDICES, int64)},
    shape=_split_shapes,
    grad=lambda op, *grads: [concat(grads, op.inputs[2]), None, None],
)


@dispatching
def stack(values: Sequence[Operand] | TensorLike | np.ndarray, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Tensors of one shape, joined along a new axis."""
    if axis == 0:
        return convert_to_tensor(values, name=name)
    convert_to_tensor(values[0], name=name)  # TF leaves this node behind, and the number of nodes decides random seeds
    return make_tensor("Pack", values, axis=axis, name=name)


def unstack(value: Operand, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Tensor]:
    """The `num` slices of `value` along `axis`; by default as many as its static shape says."""
    if num is None:
        value = convert_to_tensor(value)
        num = value.shape[normalized_axis(axis, len(value.shape))].value if value.shape else None
        if num is None:
            raise ValueError(f"Cannot infer num from shape {value.shape}")
    return apply_op("Unpack", value, num=num, axis=axis, name=name)


@dispatching
def concat(values: Operand, axis: Operand, name: str | None = "concat") -> Tensor:
    """Tensors joined along an axis that they already have."""
    values = values if isinstance(values, list | tuple) else [values]
    if len(values) != 1:
        return make_tensor("ConcatV2", values, axis, name=name)
    with name_scope(name, "concat", values):
        convert_to_tensor(axis, int32, "concat_dim").shape.assert_has_rank(0)
        return make_tensor("Identity", values[0], name=name)


def split(
    value: Operand, num_or_size_splits: Operand, axis: Operand = 0, num: int | None = None, name: str | None = "split"
) -> list[Tensor]:
    """`value` cut along `axis` into a number of equal pieces, or into pieces of the given sizes (one may be -1)."""
    size_splits = convert_to_tensor(num_or_size_splits)
    if isinstance(num_or_size_splits, numbers.Integral | Dimension):
        return apply_op("Split", axis, value, num_split=num_or_size_splits, name=name)
    if size_splits.shape.rank == 0:
        raise ValueError(
            f"num_or_size_splits takes a Python integer or a vector of sizes, but is the scalar tensor {size_splits}"
        )
    num = size_splits.shape[0].value if num is None else num
    if num is None:
        raise ValueError(f"Cannot infer num from shape {size_splits.shape}")
    return apply_op("SplitV", value, size_splits, axis, num_split=num, name=name)
