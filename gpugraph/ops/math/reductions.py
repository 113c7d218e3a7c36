"""Ops that reduce a tensor along some of its axes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import INDICES, NUMBERS, REALS, DType
from gpugraph.framework.graph import GraphLocal, graph_of
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, UNKNOWN, TensorShape, unknown_shape
from gpugraph.framework.types import DTypeLike, Gradient, Operand
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.shapes import INDEX_TYPE, either_keyword
from gpugraph.ops.math import arithmetic, comparisons, elementary
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.factories import Builder, conjugated, documented


def _static_axes(op: Operation) -> list[int] | None:
    """The reduced axes in order, counted from the front; None if they or the rank are unknown."""
    rank = op.inputs[0].shape.rank
    if rank is None or (axes := constant_value(op.inputs[1])) is None:
        return None
    for axis in axes.flat:
        if not -rank <= axis < rank:
            raise ValueError(f"Invalid reduction dimension {axis} for input with {rank} dimensions.")
    return sorted({int(axis) % rank for axis in axes.flat})


def _reduced_shape(op: Operation) -> TensorShape:
    x = op.inputs[0]
    keep_dims = op.attrs.get("keep_dims", False)
    if (op.inputs[1].shape.rank or 0) > 1:
        raise ValueError(f"The axes to reduce come as a scalar or a vector, not at rank {op.inputs[1].shape.rank}")
    axes = _static_axes(op)
    if axes is None:
        return unknown_shape(x.shape.rank) if keep_dims else UNKNOWN
    return TensorShape(
        [1 if axis in axes else size for axis, size in enumerate(x.shape.as_list()) if keep_dims or axis not in axes]
    )


def kept_shape(shape: Operand, axes: Operand) -> Tensor:
    """`shape` with a 1 at each of `axes`, as a reduction that keeps its dimensions leaves it."""
    shape = cast(shape, dtypes.int32)
    axes = cast(axes, dtypes.int32)
    rank = shapes.size(shape)
    axes = (axes + rank) % rank
    count = shapes.shape(axes)
    return make_tensor("DynamicStitch", [filling.range_(rank), axes], [shape, filling.fill(count, 1)])


def _repeats(whole: Any, part: Operand) -> Tensor:
    return whole // arithmetic.maximum(part, 1)


# TF builds the nodes for each static shape and set of axes once in a graph.
_STATIC_TILINGS = GraphLocal[dict[tuple[tuple[int, ...], ...], tuple[Operand, Operand]]](dict)


def _tiling(x: Tensor, axes: Tensor) -> tuple[Operand, Operand]:
    """The shape of a reduction that keeps its dimensions, and how often that repeats in `x`."""
    known_axes = constant_value(axes)
    if known_axes is None or not x.shape.is_fully_defined():
        shape = shapes.shape(x)
        kept = kept_shape(shape, axes)
        return kept, _repeats(shape, kept)
    known = _STATIC_TILINGS.get(x.graph)
    key = tuple(x.shape.as_list()), tuple(known_axes.reshape(-1).tolist())
    if key not in known:
        sizes = constant_value(kept_shape(*key))
        known[key] = sizes, constant_value(_repeats(key[0], sizes))
    return known[key]


def _sum_gradient(op: Operation, grad: Gradient) -> Tensor:
    x, axes = op.inputs
    rank = x.shape.rank
    if rank is not None and np.array_equal(constant_value(axes), np.arange(rank)):
        grad = shapes.reshape(grad, [1] * rank)
        is_known = x.shape.is_fully_defined()
        return filling.tile(grad, constant(x.shape.as_list(), dtypes.int32) if is_known else shapes.shape(x))
    kept, repeats = _tiling(x, axes)
    return filling.tile(shapes.reshape(grad, kept), repeats)


def _mean_gradient(op: Operation, grad: Gradient) -> Tensor:
    spread = _sum_gradient(op, grad)
    ends = op.inputs[0], op.outputs[0]
    whole, part = (each.shape.num_elements() for each in ends)
    if whole is not None and part is not None:
        count = constant(np.int64(whole // max(part, 1)), spread.dtype)
    else:
        count = _repeats(*map(reduce_prod, [shapes.shape(each) for each in ends]))
    return spread / cast(count, spread.dtype)


def _extreme_gradient(op: Operation, grad: Gradient) -> Tensor:
    """Equal extremes share the gradient."""
    x, axes = op.inputs
    kept = kept_shape(shapes.shape(x), axes)
    extreme = shapes.reshape(op.outputs[0], kept)
    grad = shapes.reshape(grad, kept)
    chosen = cast(comparisons.equal(extreme, x), grad.dtype)
    return chosen / shapes.reshape(reduce_sum(chosen, axes), kept) * grad


def _product_gradient(op: Operation, grad: Gradient) -> Tensor:
    """Each element gets the product of the others. Dividing the whole product by it would fail at zeros."""
    x = op.inputs[0]
    shape = shapes.shape(x)
    axes = shapes.reshape(op.inputs[1], [-1])
    kept = kept_shape(shape, op.inputs[1])
    repeats = _repeats(shape, kept)
    grad = filling.tile(shapes.reshape(grad, kept), repeats)
    # As a matrix with a column for each product.
    rank = shapes.rank(x)
    axes = (cast(axes, dtypes.int32) + rank) % rank
    other_axes, _ = apply_op("ListDiff", filling.range_(0, rank), axes)
    order = make_tensor("ConcatV2", [axes, other_axes], 0, name="concat")
    layout = [reduce_prod(make_tensor("GatherV2", shape, each, 0)) for each in (axes, other_axes)]
    moved = shapes.transpose(x, order)
    moved_shape = shapes.shape(moved)
    matrix = shapes.reshape(moved, layout)
    before, after = (make_tensor("Cumprod", matrix, 0, exclusive=True, reverse=reverse) for reverse in (False, True))
    others = shapes.reshape(conjugated(before) * conjugated(after), moved_shape)
    return shapes.reshape(grad * shapes.transpose(others, shapes.invert_permutation(order)), shape)


def _norm_gradient(op: Operation, grad: Gradient) -> Tensor:
    x, axes = op.inputs
    return x * shapes.reshape(grad / op.outputs[0], kept_shape(shapes.shape(x), axes))


def _every_axis(x: Operand) -> Tensor:
    if isinstance(x, Tensor) and x.shape.rank is not None:
        return constant(np.arange(x.shape.rank, dtype=np.int32))
    return filling.range_(0, shapes.rank(x))


def _reduce(op_type: str, x: Operand, axis: Operand, keepdims: bool | None, name: str | None) -> Tensor:
    if axis is not None:
        return apply_op(op_type, x, axis, keep_dims=bool(keepdims), name=name)
    with graph_of([x]).as_default():
        reduced = apply_op(op_type, x, _every_axis(x), keep_dims=bool(keepdims), name=name)
    if not keepdims:
        reduced.set_shape(SCALAR)
    return reduced


def _with_old_keywords(reduce: Builder, op_type: str, doc: str) -> Builder:
    def builder(
        input_tensor: Operand,
        axis: Operand | None = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Operand | None = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = either_keyword("axis", axis, "reduction_indices", reduction_indices)
        return reduce(input_tensor, axis, either_keyword("keepdims", keepdims, "keep_dims", keep_dims), name)

    return documented(builder, op_type, f"{doc} With no `axis`, over the whole tensor.")


def _reduction(
    op_type: str,
    allowed: frozenset[DType] | None,
    doc: str,
    grad: Callable[[Operation, Gradient], Tensor] | None = None,
) -> Builder:
    """Define a reduction and give its builder. One with no set of dtypes is of booleans."""
    kind = "T" if allowed else "bool"
    define(
        op_type,
        f"input: {kind}, reduction_indices: Tidx",
        f"output: {kind}",
        {"keep_dims": False, **({"T": allowed} if allowed else {}), "Tidx": INDEX_TYPE},
        shape=_reduced_shape,
        grad=lambda op, upstream: [grad(op, upstream) if grad else None, None],
        sparse_grad=True,
    )
    return dispatching(_with_old_keywords(partial(_reduce, op_type), op_type, doc))


reduce_sum = _reduction("Sum", NUMBERS, "The sum along axes.", _sum_gradient)
reduce_mean = _reduction("Mean", NUMBERS, "The mean along axes, rounded towards zero for integers.", _mean_gradient)
reduce_prod = _reduction("Prod", NUMBERS, "The product along axes.", _product_gradient)
reduce_max = _reduction("Max", REALS, "The largest element along axes.", _extreme_gradient)
reduce_min = _reduction("Min", REALS, "The smallest element along axes.", _extreme_gradient)
reduce_all = _reduction("All", None, "Whether all elements along axes are true.")
reduce_any = _reduction("Any", None, "Whether any element along axes is true.")
_euclidean_norm = _reduction("EuclideanNorm", NUMBERS, "The Euclidean norm along axes.", _norm_gradient)


def reduce_euclidean_norm(
    input_tensor: Operand, axis: Operand | None = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The root of the sum of squares along axes."""
    return _euclidean_norm(input_tensor, axis, keepdims, name)


def _logsumexp(x: Operand, axis: Operand, keepdims: bool | None, name: str | None) -> Tensor:
    x = convert_to_tensor(x)
    with name_scope(name, "ReduceLogSumExp", [x]):
        top = reduce_max(x, axis, keepdims=True)
        shift = make_tensor(
            "StopGradient",
            make_tensor("Select", comparisons.is_finite(top), top, filling.zeros_like(top)),
        )
        result = elementary.log(reduce_sum(elementary.exp(arithmetic.subtract(x, shift)), axis, keepdims))
        if not keepdims:
            shift = make_tensor("Reshape", shift, shapes.shape(result))
        return arithmetic.add(result, shift)


reduce_logsumexp = _with_old_keywords(_logsumexp, "ReduceLogSumExp", "`log(sum(exp(x)))` along axes, without overflow.")


def reduce_variance(
    input_tensor: Operand, axis: Operand | None = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The population variance along axes."""
    with name_scope(name, "reduce_variance", [input_tensor]):
        mean = reduce_mean(input_tensor, axis, keepdims=True)
        return reduce_mean(arithmetic.square(input_tensor - mean), axis, keepdims)


def reduce_std(
    input_tensor: Operand, axis: Operand | None = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The population standard deviation along axes."""
    with name_scope(name, "reduce_std", [input_tensor]):
        return elementary.sqrt(reduce_variance(input_tensor, axis, keepdims))


def count_nonzero(
    input_tensor: Operand | None = None,
    axis: Operand | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
    reduction_indices: Operand | None = None,
    keep_dims: bool | None = None,
    input: Operand | None = None,
) -> Tensor:
    """How many elements along axes are not zero, false or the empty string."""
    x = either_keyword("input", input, "input_tensor", input_tensor)
    with name_scope(name, "count_nonzero", [x]):
        x = convert_to_tensor(x, name="input")
        zero = constant(b"" if x.dtype.base_dtype is dtypes.string else np.zeros(()), x.dtype, name="zeros")
        ones = cast(comparisons.not_equal(x, zero), dtypes.int64)
        return cast(reduce_sum(ones, axis, keepdims, None, reduction_indices, keep_dims), dtype)


def _position_shape(op: Operation) -> TensorShape:
    if op.inputs[0].shape.rank is None:
        return UNKNOWN
    if len(op.inputs[0].shape) <= 1:
        return SCALAR
    known = _reduced_shape(op)
    return known if known else unknown_shape(len(op.inputs[0].shape) - 1)


def _position_of(op_type: str, extreme: str) -> tuple[Builder, Builder]:
    """Define the search for an extreme, and give its builder and the older one."""

    def builder(
        input: Operand,
        axis: Operand | None = None,
        name: str | None = None,
        dimension: Operand | None = None,
        output_type: DTypeLike = dtypes.int64,
    ) -> Tensor:
        axis = either_keyword("axis", axis, "dimension", dimension)
        return old_builder(input, 0 if axis is None else axis, output_type, name)

    def old_builder(
        input: Operand, dimension: Operand, output_type: DTypeLike = dtypes.int64, name: str | None = None
    ) -> Tensor:
        return apply_op(op_type, input, dimension, output_type=output_type, name=name)

    define(
        op_type,
        "input: T, dimension: Tidx",
        "output: output_type",
        {"T": REALS, "Tidx": INDEX_TYPE, "output_type": one_of(INDICES, dtypes.int64)},
        shape=_position_shape,
        grad=NOT_DIFFERENTIABLE,
    )
    doc = f"The position of the first {extreme} element along an axis."
    return documented(builder, op_type, doc), documented(old_builder, op_type, doc)


argmax, arg_max = _position_of("ArgMax", "largest")
argmin, arg_min = _position_of("ArgMin", "smallest")
