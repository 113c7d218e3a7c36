"""Grouping elements by value, and putting groups back together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import ANY, int32
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape
from gpugraph.framework.types import DTypeLike, InputGradients, Operand, ShapeLike
from gpugraph.ops.array import filling, gathering, shapes


class Unique(NamedTuple):
    """The distinct elements, and each input element's place among them."""

    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    """The distinct elements, each input element's place among them, and how often each occurs."""

    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


class ListDiff(NamedTuple):
    """The elements that remain, and where they were."""

    out: Tensor
    idx: Tensor


def _unique_shapes(op: Operation) -> Sequence[ShapeLike]:
    return [[None], sizes_of_rank(op.inputs[0], 1), [None]]


def _slice_shape(data: Tensor, indices: Tensor) -> TensorShape:
    """The shape of what `data` holds for each of `indices`."""
    if not indices.shape:
        return UNKNOWN
    data.shape[: len(indices.shape)].assert_is_compatible_with(indices.shape)
    return data.shape[len(indices.shape) :]


def _partition_shapes(op: Operation) -> Sequence[ShapeLike]:
    return [TensorShape([None]) + _slice_shape(*op.inputs)] * op.attrs["num_partitions"]


def _stitch_shape(op: Operation) -> TensorShape:
    indices = op.inputs[: op.attrs["N"]]
    data = op.inputs[op.attrs["N"] :]
    known = [constant_value(each) for each in indices]
    count = None if any(each is None for each in known) else 1 + max(each.max(initial=-1) for each in known)
    return TensorShape([count]) + reduce(TensorShape.merge_with, map(_slice_shape, data, indices))


def _partition_grad(op: Operation, *grads: Tensor) -> InputGradients:
    data, partitions = op.inputs
    shape = shapes.shape(partitions)
    places = shapes.reshape(filling.range_(make_tensor("Prod", shape, shapes.all_axes(shape))), shape)
    rows = dynamic_stitch(dynamic_partition(places, partitions, len(grads)), grads)
    return [shapes.reshape(rows, shapes.shape(data)), None]


def _stitch_grad(op: Operation, grad: Tensor) -> InputGradients:
    return [None] * op.attrs["N"] + [gathering.gather(grad, indices) for indices in op.inputs[: op.attrs["N"]]]


_INDEXED = {"T": ANY, "out_idx": shapes.INDEX_TYPE}
define("Unique", "x: T", "y: T, idx: out_idx", _INDEXED, shape=_unique_shapes)
define("UniqueWithCounts", "x: T", "y: T, idx: out_idx, count: out_idx", _INDEXED, shape=_unique_shapes)
define("ListDiff", "x: T, y: T", "out: T, idx: out_idx", _INDEXED, shape=lambda op: [[None], [None]])
define(
    "DynamicPartition",
    "data: T, partitions: int32",
    "outputs: num_partitions*T",
    {"T": ANY},
    shape=_partition_shapes,
    grad=_partition_grad,
)
for _type in ("DynamicStitch", "ParallelDynamicStitch"):
    define(_type, "indices: N*int32, data: N*T", "merged: T", {"T": ANY}, shape=_stitch_shape, grad=_stitch_grad)
for _type in ("LowerBound", "UpperBound"):
    define(
        _type,
        "sorted_inputs: T, values: T",
        "output: out_type",
        {"T": ANY, "out_type": shapes.INDEX_TYPE},
        shape=lambda op: sizes_of_rank(op.inputs[1], 2),
        grad=NOT_DIFFERENTIABLE,
    )


def unique(x: Operand, out_idx: DTypeLike = int32, name: str | None = None) -> Unique:
    """The distinct elements of a vector in the order of their first appearance, and each element's place among them."""
    return Unique(*apply_op("Unique", x, out_idx=out_idx, name=name))


def unique_with_counts(x: Operand, out_idx: DTypeLike = int32, name: str | None = None) -> UniqueWithCounts:
    """As `unique`, and how often each distinct element occurs."""
    return UniqueWithCounts(*apply_op("UniqueWithCounts", x, out_idx=out_idx, name=name))


def setdiff1d(x: Operand, y: Operand, index_dtype: DTypeLike = int32, name: str | None = None) -> ListDiff:
    """The elements of the vector `x` that are not in `y`, and their positions."""
    return ListDiff(*apply_op("ListDiff", x, y, out_idx=index_dtype, name=name))


@dispatching
def dynamic_partition(data: Operand, partitions: Operand, num_partitions: int, name: str | None = None) -> list[Tensor]:
    """The slices of `data`, dealt into the groups that `partitions` names."""
    return apply_op("DynamicPartition", data, partitions, num_partitions=num_partitions, name=name)


def dynamic_stitch(indices: Operand, data: Operand, name: str | None = None) -> Tensor:
    """One tensor with the slices of each `data[i]` in the rows `indices[i]`. Later tensors win."""
    return make_tensor("DynamicStitch", indices, data, name=name)


def searchsorted(
    sorted_sequence: Operand, values: Operand, side: str = "left", out_type: DTypeLike = int32, name: str | None = None
) -> Tensor:
    """Where `values` would go in the sorted last axis: before equal elements, or with side "right" after them."""
    if side not in ("left", "right"):
        raise ValueError(f"Unknown side {side}: use 'left' or 'right'.")
    operands = sorted_sequence, values
    widths = [shapes.shape(each)[-1] for each in operands]
    rows = [shapes.reshape(each, [-1, width]) for each, width in zip(operands, widths, strict=True)]
    places = make_tensor("LowerBound" if side == "left" else "UpperBound", *rows, out_type=out_type, name=name)
    return shapes.reshape(places, shapes.shape(values))
