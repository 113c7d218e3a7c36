"""Reductions over groups of rows, and counting."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import INDICES, NUMBERS, REALS, DType
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import filling, joining, selecting, shapes
from gpugraph.ops.math import arithmetic, comparisons, elementary, reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.factories import Builder, documented, masked, shape_of

Rule = Callable[[Operation, Tensor], Tensor]


def _unsorted_shape(op: Operation) -> TensorShape:
    data, ids, count = op.inputs
    if data.shape.rank is None or ids.shape.rank is None:
        return UNKNOWN
    data.shape[: ids.shape.rank].merge_with(ids.shape)
    return TensorShape([shapes.static_int(count, "num_segments")]) + data.shape[ids.shape.rank :]


def _sorted_shape(op: Operation) -> TensorShape:
    op.inputs[1].shape.with_rank(1)
    return TensorShape([None]) + op.inputs[0].shape.with_rank_at_least(1)[1:]


def _spread(op: Operation, per_segment: Tensor) -> Tensor:
    """For each row of the data, its segment's row of `per_segment`; zeros for a row that has a negative id."""
    ids = op.inputs[1]
    rows = make_tensor("GatherV2", per_segment, arithmetic.maximum(ids, 0), 0)
    trailing = filling.fill([shapes.rank(per_segment) - 1], 1)
    kept = shapes.reshape(ids >= 0, joining.concat([shape_of(ids), trailing], 0))
    return masked(shapes.broadcast_to(kept, shape_of(rows)), rows)


def _regrouped(op: Operation, kind: str, rows: Tensor) -> Tensor:
    """Another reduction over the op's segments."""
    return apply_op(f"{'Unsorted' if len(op.inputs) == 3 else ''}Segment{kind}", rows, *op.inputs[1:])


def _mean_gradient(op: Operation, grad: Tensor) -> Tensor:
    return _spread(op, grad / arithmetic.maximum(_regrouped(op, "Sum", filling.ones_like(op.inputs[0])), 1))


def _extreme_gradient(op: Operation, grad: Tensor) -> Tensor:
    chosen = comparisons.equal(op.inputs[0], _spread(op, op.outputs[0]))
    ties = _regrouped(op, "Sum", cast(chosen, grad.dtype))
    return masked(chosen, _spread(op, grad / arithmetic.maximum(ties, 1)))


def _product_gradient(op: Operation, grad: Tensor) -> Tensor:
    """Each element gets the product of the others, which is zero unless no other element is."""
    is_zero = comparisons.equal(op.inputs[0], 0)
    factors = selecting.where(is_zero, filling.ones_like(op.inputs[0]), op.inputs[0])
    zeros = cast(is_zero, grad.dtype)
    is_alone = comparisons.equal(_spread(op, _regrouped(op, "Sum", zeros)), zeros)
    return masked(is_alone, _spread(op, grad * _regrouped(op, "Prod", factors)) / factors)


def _unsorted(kind: str, allowed: frozenset[DType], rule: Rule) -> Builder:
    def builder(data: Operand, segment_ids: Operand, num_segments: Operand, name: str | None = None) -> Tensor:
        return apply_op(op_type, data, segment_ids, num_segments, name=name)

    op_type = f"UnsortedSegment{kind}"
    define(
        op_type,
        "data: T, segment_ids: Tindices, num_segments: Tnumsegments",
        "output: T",
        {"T": allowed, "Tindices": INDICES, "Tnumsegments": shapes.INDEX_TYPE},
        shape=_unsorted_shape,
        grad=lambda op, grad: [rule(op, grad), None, None],
    )
    return documented(builder, op_type, f"The {kind.lower()} of the rows with each id. Negative ids are left out.")


def _sorted(kind: str, allowed: frozenset[DType], rule: Rule) -> Builder:
    def builder(data: Operand, segment_ids: Operand, name: str | None = None) -> Tensor:
        return apply_op(op_type, data, segment_ids, name=name)

    op_type = f"Segment{kind}"
    define(
        op_type,
        "data: T, segment_ids: Tindices",
        "output: T",
        {"T": allowed, "Tindices": INDICES},
        shape=_sorted_shape,
        grad=lambda op, grad: [rule(op, grad), None],
    )
    return documented(builder, op_type, f"The {kind.lower()} of the rows with each id. The ids must be in order.")


unsorted_segment_sum = _unsorted("Sum", NUMBERS, _spread)
unsorted_segment_prod = _unsorted("Prod", REALS, _product_gradient)
unsorted_segment_max = _unsorted("Max", REALS, _extreme_gradient)
unsorted_segment_min = _unsorted("Min", REALS, _extreme_gradient)
segment_sum = _sorted("Sum", NUMBERS, _spread)
segment_mean = _sorted("Mean", NUMBERS, _mean_gradient)
segment_prod = _sorted("Prod", REALS, _product_gradient)
segment_max = _sorted("Max", REALS, _extreme_gradient)
segment_min = _sorted("Min", REALS, _extreme_gradient)


def _sums_and_counts(data: Operand, segment_ids: Operand, num_segments: Operand) -> tuple[Tensor, Tensor]:
    data = convert_to_tensor(data)
    ids = convert_to_tensor(segment_ids)
    counts = unsorted_segment_sum(filling.ones(shapes.shape(ids), data.dtype), ids, num_segments)
    counts = arithmetic.maximum(shapes.reshape(counts, [num_segments] + [1] * (len(data.shape) - len(ids.shape))), 1)
    return unsorted_segment_sum(data, ids, num_segments), counts


def unsorted_segment_mean(
    data: Operand, segment_ids: Operand, num_segments: Operand, name: str | None = None
) -> Tensor:
    """The mean of the rows with each id; zero where there are none."""
    with name_scope(name, "UnsortedSegmentMean", [data, segment_ids]):
        sums, counts = _sums_and_counts(data, segment_ids, num_segments)
        return sums / counts


def unsorted_segment_sqrt_n(
    data: Operand, segment_ids: Operand, num_segments: Operand, name: str | None = None
) -> Tensor:
    """The sum of the rows with each id, over the square root of their number."""
    with name_scope(name, "UnsortedSegmentSqrtN", [data, segment_ids]):
        sums, counts = _sums_and_counts(data, segment_ids, num_segments)
        return sums / elementary.sqrt(counts)


def _gathered(kind: str) -> Builder:
    """Define the reductions of chosen rows, with and without a number of segments, and give their builder."""

    def shape(op: Operation) -> TensorShape:
        count = shapes.static_int(op.inputs[3], "num_segments") if len(op.inputs) == 4 else None
        return TensorShape([count]) + _sorted_shape(op)[1:]

    def gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
        data, indices, ids = op.inputs[:3]
        rows = shapes.shape(data)[0]
        if kind == "Sum":
            spread = unsorted_segment_sum(make_tensor("GatherV2", grad, ids, 0), indices, rows)
        else:
            spread = apply_op(f"{op_type}Grad", grad, indices, ids, rows)
        return [spread] + [None] * (len(op.inputs) - 1)

    def builder(
        data: Operand,
        indices: Operand,
        segment_ids: Operand,
        name: str | None = None,
        num_segments: Operand | None = None,
    ) -> Tensor:
        if num_segments is None:
            return apply_op(op_type, data, indices, segment_ids, name=name)
        return apply_op(f"{op_type}WithNumSegments", data, indices, segment_ids, num_segments, name=name)

    op_type = f"SparseSegment{kind}"
    chosen = "indices: Tidx, segment_ids: int32"
    attrs = {"T": REALS if kind == "Sum" else dtypes.FLOATS, "Tidx": shapes.INDEX_TYPE}
    define(op_type, f"data: T, {chosen}", "output: T", attrs, shape=shape, grad=gradient)
    define(
        f"{op_type}WithNumSegments",
        f"data: T, {chosen}, num_segments: Tnumsegments",
        "output: T",
        {**attrs, "Tnumsegments": shapes.INDEX_TYPE},
        shape=shape,
        grad=gradient,
    )
    if kind != "Sum":
        define(
            f"{op_type}Grad",
            f"grad: T, {chosen}, output_dim0: int32",
            "output: T",
            attrs,
            shape=shape,
            grad=lambda op, g: [
                builder(g, op.inputs[1], op.inputs[2], None, shapes.shape(op.inputs[0])[0]),
                *[None] * 3,
            ],
        )
    return documented(builder, op_type, f"The rows `indices` of `data`, reduced by {kind} within sorted segments.")


sparse_segment_sum = _gathered("Sum")
sparse_segment_mean = _gathered("Mean")
sparse_segment_sqrt_n = _gathered("SqrtN")

define(
    "Bincount",
    "arr: int32, size: int32, weights: T",
    "bins: T",
    {"T": REALS},
    shape=lambda op: [shapes.static_int(op.inputs[1], "size")],
    grad=NOT_DIFFERENTIABLE,
)


def bincount(
    arr: Operand,
    weights: Operand | None = None,
    minlength: Operand | None = None,
    maxlength: Operand | None = None,
    dtype: DTypeLike = dtypes.int32,
) -> Tensor:
    """How often each number from 0 up occurs in `arr`, or the sum of its weights."""
    with name_scope("bincount", values=[arr]):
        arr = convert_to_tensor(arr, dtypes.int32, "arr")
        is_nonempty = cast(reductions.reduce_prod(shapes.shape(arr)) > 0, dtypes.int32)
        size = is_nonempty * (reductions.reduce_max(arr) + 1)
        if minlength is not None:
            size = arithmetic.maximum(convert_to_tensor(minlength, dtypes.int32, "minlength"), size)
        if maxlength is not None:
            size = arithmetic.minimum(convert_to_tensor(maxlength, dtypes.int32, "maxlength"), size)
        if weights is not None:
            return unsorted_segment_sum(convert_to_tensor(weights, name="weights"), arr, size)
        return make_tensor("Bincount", arr, size, convert_to_tensor([], dtype))


def confusion_matrix(
    labels: Operand,
    predictions: Operand,
    num_classes: Operand | None = None,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
    weights: Operand | None = None,
) -> Tensor:
    """How often each label (row) met each prediction (column), or the sum of those weights."""
    with name_scope(name, "confusion_matrix", [labels, predictions, weights]):
        pairs = joining.stack([shapes.reshape(cast(each, dtypes.int64), [-1]) for each in (labels, predictions)], 1)
        count = reductions.reduce_max(pairs) + 1 if num_classes is None else cast(num_classes, dtypes.int64)
        values = filling.ones(shapes.shape(pairs)[:1], dtype) if weights is None else cast(weights, dtype)
        return make_tensor("ScatterNd", pairs, shapes.reshape(values, [-1]), [count, count])
