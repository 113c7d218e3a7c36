"""Reductions over groups of rows, and counting."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dispatch import dispatching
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
from gpugraph.ops.math.factories import Builder, documented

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


def _rows(per_segment: Tensor, ids: Tensor) -> Tensor:
    return make_tensor("GatherV2", per_segment, ids, 0)


def _regrouped(op: Operation, kind: str, rows: Tensor) -> Tensor:
    """Another reduction over the op's segments."""
    return apply_op(f"{'Unsorted' if len(op.inputs) == 3 else ''}Segment{kind}", rows, *op.inputs[1:])


def _sorted_mean_gradient(op: Operation, grad: Tensor) -> Tensor:
    data, ids = op.inputs
    rank = shapes.rank(data)
    column = joining.concat([shapes.shape(ids), filling.fill(shapes.expand_dims(rank - 1, 0), 1)], 0)
    return _rows(grad / _regrouped(op, "Sum", filling.fill(column, constant(1, grad.dtype))), ids)


def _sorted_extreme_gradient(op: Operation, grad: Tensor) -> Tensor:
    data, ids = op.inputs
    zeros = filling.zeros_like(data)
    chosen = comparisons.equal(data, _rows(op.outputs[0], ids))
    return selecting.where(chosen, _rows(grad / _regrouped(op, "Sum", cast(chosen, grad.dtype)), ids), zeros)


class _Spreader:
    """Gives each row of the data its segment's row of some tensor, and zeros to a row whose id is negative."""

    def __init__(self, ids: Tensor) -> None:
        self._ids = ids
        self._is_kept: Tensor | None = None
        self.safe_ids = arithmetic.maximum(ids, filling.zeros_like(ids))

    def is_kept(self, rows: Tensor) -> Tensor:
        """For each element of `rows`, whether it belongs to a segment."""
        if self._is_kept is None:
            is_kept = self._ids >= 0
            if rows.shape and is_kept.shape:
                for _ in range(len(rows.shape) - len(is_kept.shape)):
                    is_kept = shapes.expand_dims(is_kept, -1)
            else:
                trailing = filling.fill([shapes.rank(rows) - shapes.rank(is_kept)], 1)
                is_kept = shapes.reshape(is_kept, joining.concat([shapes.shape(is_kept), trailing], 0))
            self._is_kept = is_kept & filling.ones_like(rows, dtypes.bool)
        return self._is_kept

    def __call__(self, per_segment: Tensor) -> Tensor:
        rows = _rows(per_segment, self.safe_ids)
        return selecting.where(self.is_kept(rows), rows, filling.zeros_like(rows))


def _extreme_gradient(op: Operation, grad: Tensor) -> Tensor:
    spread = _Spreader(op.inputs[1])
    extremes = spread(op.outputs[0])
    chosen = comparisons.logical_and(comparisons.equal(op.inputs[0], extremes), spread.is_kept(extremes))
    shares = spread(grad / _regrouped(op, "Sum", cast(chosen, grad.dtype)))
    return selecting.where(chosen, shares, filling.zeros_like(shares))


def _product_gradient(op: Operation, grad: Tensor) -> Tensor:
    """Each element gets the product of the others, which is zero unless no other element is."""
    data = op.inputs[0]
    is_zero = comparisons.equal(data, 0)
    has_many_zeros = _regrouped(op, "Sum", cast(is_zero, dtypes.int32)) > 1
    grad = selecting.where(has_many_zeros, filling.zeros_like(grad), grad)
    without_zeros = _regrouped(op, "Prod", selecting.where(is_zero, filling.ones_like(data), data))
    spread = _Spreader(op.inputs[1])
    whole, rest = (_rows(each, spread.safe_ids) for each in (op.outputs[0], without_zeros))
    others = selecting.where(is_zero, rest, whole / data)
    return spread(grad) * others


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
    doc = f"The {kind.lower()} of the rows with each id. Negative ids are left out."
    return dispatching(documented(builder, op_type, doc))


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


unsorted_segment_sum = _unsorted("Sum", NUMBERS, lambda op, grad: _Spreader(op.inputs[1])(grad))
unsorted_segment_prod = _unsorted("Prod", NUMBERS, _product_gradient)
unsorted_segment_max = _unsorted("Max", REALS, _extreme_gradient)
unsorted_segment_min = _unsorted("Min", REALS, _extreme_gradient)
segment_sum = _sorted("Sum", NUMBERS, lambda op, grad: _rows(grad, op.inputs[1]))
segment_mean = _sorted("Mean", NUMBERS, _sorted_mean_gradient)
segment_prod = _sorted("Prod", NUMBERS, _product_gradient)
segment_max = _sorted("Max", REALS, _sorted_extreme_gradient)
segment_min = _sorted("Min", REALS, _sorted_extreme_gradient)


def _sums_and_counts(data: Operand, segment_ids: Operand, num_segments: Operand) -> tuple[Tensor, Tensor]:
    data = convert_to_tensor(data)
    ids = convert_to_tensor(segment_ids)
    counts = unsorted_segment_sum(filling.ones(shapes.shape(ids), data.dtype), ids, num_segments)
    counts = arithmetic.maximum(shapes.reshape(counts, [num_segments] + [1] * (len(data.shape) - len(ids.shape))), 1)
    return unsorted_segment_sum(data, ids, num_segments), counts


@dispatching
def unsorted_segment_mean(
    data: Operand, segment_ids: Operand, num_segments: Operand, name: str | None = None
) -> Tensor:
    """The mean of the rows with each id; zero where there are none."""
    with name_scope(name, "UnsortedSegmentMean", [data, segment_ids]):
        sums, counts = _sums_and_counts(data, segment_ids, num_segments)
        return sums / counts


@dispatching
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


def _bincount_shape(op: Operation) -> TensorShape:
    op.inputs[1].shape.with_rank(0)
    size = shapes.static_int(op.inputs[1], "size")
    if size is not None and size < 0:
        raise ValueError(f"size must be non-negative, not {size}")
    return TensorShape([size])


define(
    "Bincount",
    "arr: int32, size: int32, weights: T",
    "bins: T",
    {"T": REALS},
    shape=_bincount_shape,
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
