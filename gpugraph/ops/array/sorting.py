"""Sorting, and the largest elements of each row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import INDICES, REALS
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, normalized_axis, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import filling, joining, shapes


class TopKV2(NamedTuple):
    """The largest elements, and where they were."""

    values: Tensor
    indices: Tensor


def _top_k_shapes(op: Operation) -> Sequence[ShapeLike]:
    shape = op.inputs[0].shape.with_rank_at_least(1)
    k = op.attrs["k"] if op.type == "TopK" else shapes.static_int(op.inputs[1], "k")
    if k is not None and shape[-1] < k:
        raise ValueError(f"Cannot take the top k = {k} along a last axis of size {shape[-1]}")
    return [shape[:-1].concatenate([k])] * 2


def _last_size(shape: Tensor) -> Tensor:
    return make_tensor("GatherV2", shapes.as_index(shape, dtypes.int64), shapes.size(shape) - 1, 0)


def _top_k_grad(op: Operation, grad: Tensor, _: Tensor | None) -> InputGradients:
    shape, result_shape = shapes.shape(op.inputs[0]), shapes.shape(op.outputs[1])
    indices = shapes.reshape(op.outputs[1], joining.stack([-1, _last_size(result_shape)]))
    width = _last_size(shape)
    row_starts = filling.range_(0, shapes.as_index(shapes.shape(indices)[0], dtypes.int64) * width, width)
    positions = shapes.reshape(indices + shapes.as_index(shapes.expand_dims(row_starts, -1)), [-1])
    scattered = shapes.expand_dims(positions, -1), shapes.reshape(grad, [-1])
    flat = make_tensor("ScatterNd", *scattered, [make_tensor("Prod", shape, shapes.all_axes(shape))])
    return [shapes.reshape(flat, shape), filling.zeros([], dtypes.int32)][: len(op.inputs)]


def _in_top_k_shape(op: Operation) -> ShapeLike:
    return [merged_size(sizes_of_rank(op.inputs[0], 2)[0], sizes_of_rank(op.inputs[1], 1)[0])]


_TOP_K = {"sorted": True, "T": REALS}
_IN_TOP_K = {"T": one_of(INDICES, dtypes.int32)}
define("TopK", "input: T", "values: T, indices: int32", {**_TOP_K, "k": int}, shape=_top_k_shapes, grad=_top_k_grad)
define("TopKV2", "input: T, k: int32", "values: T, indices: int32", _TOP_K, shape=_top_k_shapes, grad=_top_k_grad)
for _op_type, _k_input, _k_attr in (("InTopK", "", {"k": int}), ("InTopKV2", ", k: T", {})):
    define(
        _op_type,
        f"predictions: float32, targets: T{_k_input}",
        "precision: bool",
        {**_IN_TOP_K, **_k_attr},
        shape=_in_top_k_shape,
        grad=NOT_DIFFERENTIABLE,
    )


def top_k(input: Operand, k: Operand = 1, sorted: bool = True, name: str | None = None) -> TopKV2:
    """The `k` largest elements along the last axis, largest first, and their indices. Ties keep their order."""
    return TopKV2(*apply_op("TopKV2", input, k, sorted=sorted, name=name))


def in_top_k(predictions: Operand, targets: Operand, k: Operand, name: str | None = None) -> Tensor:
    """For each row, whether fewer than `k` predictions exceed the target's. False if any is not finite."""
    with name_scope(name, "in_top_k"):
        return make_tensor("InTopKV2", predictions, targets, k, name=name)


def _swap_with_last(axis: int, values: Tensor, rank: Tensor) -> Tensor:
    if values.shape:
        order = list(range(len(values.shape)))
        order[axis], order[-1] = order[-1], order[axis]
        return constant(order, dtypes.int64, name="transposition")
    position = axis + rank if axis < 0 else axis
    return joining.concat([filling.range_(position), [rank - 1], filling.range_(position + 1, rank - 1), [position]], 0)


def _sorted(values: Operand, axis: Operand, direction: str, want_indices: bool) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"{direction} should be one of ASCENDING, DESCENDING")
    axis = constant_value(convert_to_tensor(axis, name="axis"))
    if axis is None or axis.ndim:
        raise ValueError("Sorting needs one axis, known when the graph is built")
    values = convert_to_tensor(values, name="values")
    axis = normalized_axis(int(axis), len(values.shape)) if values.shape else int(axis)
    if direction == "ASCENDING":
        if values.dtype.is_unsigned:
            raise TypeError(f"Cannot sort {values.dtype.name} upwards; cast it to a signed type first.")
        values = -values
    is_last = axis == -1 or axis + 1 == values.shape.rank
    count = shapes.shape(values)[axis]
    rank = shapes.rank(values)
    order = None if is_last else _swap_with_last(axis, values, rank)
    result = top_k(values if is_last else shapes.transpose(values, order), count)[want_indices]
    result = result if is_last else shapes.transpose(result, order)
    return -result if direction == "ASCENDING" and not want_indices else result


def sort(values: Operand, axis: Operand = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    """`values`, sorted along `axis`."""
    with name_scope(name, "sort"):
        return _sorted(values, axis, direction, want_indices=False)


def argsort(
    values: Operand, axis: Operand = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    """The indices that sort `values` along `axis`. Equal elements always keep their order."""
    with name_scope(name, "argsort"):
        return _sorted(values, axis, direction, want_indices=True)
