"""The metrics of each example's `k` best classes, against its one or more labels, dense or sparse."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor, SparseTensorValue
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.metrics.means import Metric, accumulator, collected
from gpugraph.networks.types import Collections
from gpugraph.networks.weighting import assert_broadcastable, broadcast_weights
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.array.sorting import top_k
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.arithmetic import add, div, div_no_nan, minimum, multiply
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, greater_equal
from gpugraph.ops.math.reductions import kept_shape, reduce_max, reduce_sum
from gpugraph.ops.math.scans import cumsum
from gpugraph.ops.sparse.sets import set_difference, set_intersection, set_size
from gpugraph.ops.sparse.structure import (
    convert_to_tensor_or_sparse_tensor,
    sparse_concat,
    sparse_reshape,
    sparse_retain,
)
from gpugraph.ops.state.assignments import assign_add
from gpugraph.variables.variable import Variable

Labels: TypeAlias = "Operand | SparseTensor | SparseTensorValue"
Rows: TypeAlias = Tensor | SparseTensor

# Each outcome's classes, from the predicted ones and the labels.
_OUTCOMES: dict[str, Callable[[Rows, Rows], SparseTensor]] = {
    "true_positive": set_intersection,
    "false_positive": set_difference,
    "false_negative": partial(set_difference, aminusb=False),
}


def _as_ids(labels: Labels) -> Rows:
    rows = convert_to_tensor_or_sparse_tensor(labels)
    if isinstance(rows, SparseTensor) and rows.dtype is not dtypes.int64:
        return SparseTensor(rows.indices, cast(rows.values, dtypes.int64), rows.dense_shape)
    return rows if isinstance(rows, SparseTensor) else cast(rows, dtypes.int64)


def _rows(labels: Labels, best: Operand) -> Rows:
    """The labels as a row for each row of `best`."""
    with name_scope(None, "expand_labels", (labels, best)) as scope:
        given = _as_ids(labels)
        if isinstance(given, SparseTensor):
            lacks_axis = equal(shapes.rank(best), shapes.size(given.dense_shape) + 1)
            sizes = given.dense_shape
            return cond(lacks_axis, lambda: sparse_reshape(given, concat((sizes, (1,)), 0), name=scope), lambda: given)
        best = convert_to_tensor(best)
        expanded = partial(shapes.expand_dims, given, -1, name=scope)
        if given.shape.rank is None or best.shape.rank is None:
            return cond(equal(shapes.rank(best), shapes.rank(given) + 1), expanded, lambda: given)
        if best.shape.rank - given.shape.rank not in (0, 1):
            raise ValueError(
                f"Labels of shape {given.shape} do not go with predictions of shape {best.shape}: "
                "they need the same rank, or one less."
            )
        return given if given.shape.rank == best.shape.rank else expanded()


def _only(rows: Rows, class_id: int) -> SparseTensor:
    """Each row without its other classes."""
    if isinstance(rows, SparseTensor):
        return sparse_retain(rows, equal(rows.values, class_id))
    sizes = shapes.shape(rows, out_type=dtypes.int64)
    column = kept_shape(sizes, shapes.reshape(shapes.size(sizes) - 1, [1]))
    found = set_intersection(filling.fill(column, cast(class_id, dtypes.int64)), rows)
    return SparseTensor(found.indices, found.values, sizes)


def _row_counts(
    outcome: str, labels: Rows, best: Rows, class_id: int | None, weights: Operand | None, name: str
) -> Tensor:
    with name_scope(name):
        if class_id is not None:
            labels = _only(labels, class_id)
            best = _only(best, class_id)
        counts = cast(set_size(_OUTCOMES[outcome](best, labels)), dtypes.float64)
        if weights is None:
            return counts
        with control_dependencies([assert_broadcastable(weights, counts)]):
            return multiply(counts, cast(weights, dtypes.float64))


def _at(stem: str, k: int | None, class_id: int | None = None) -> str:
    return f"{stem}_at_{'k' if k is None else k}{'' if class_id is None else f'_class{class_id}'}"


def _pair(stem: str, error: str) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    def of_indices(
        labels: Labels,
        predictions_idx: Operand,
        k: int | None = None,
        class_id: int | None = None,
        weights: Operand | None = None,
        metrics_collections: Collections | None = None,
        updates_collections: Collections | None = None,
        name: str | None = None,
    ) -> Metric:
        def total(outcome: str) -> tuple[Variable, Tensor]:
            with name_scope(_at(outcome, k, class_id)) as own:
                added = reduce_sum(_row_counts(outcome, wanted, best, class_id, weights, f"{outcome}s"))
                count = accumulator(own, (), dtypes.float64)
                return count, assign_add(count, added, name="update")

        with name_scope(name, _at(stem, k, class_id), (predictions_idx, weights)) as scope:
            wanted = _rows(labels, predictions_idx)
            best = cast(predictions_idx, dtypes.int64)
            right, now_right = total("true_positive")
            wrong, now_wrong = total(error)
            value = div(right, add(right, wrong), name=scope)
            update = div(now_right, add(now_right, now_wrong), name="update")
            return collected(value, update, metrics_collections, updates_collections)

    def of_scores(
        labels: Labels,
        predictions: Operand,
        k: int,
        class_id: int | None = None,
        weights: Operand | None = None,
        metrics_collections: Collections | None = None,
        updates_collections: Collections | None = None,
        name: str | None = None,
    ) -> Metric:
        with name_scope(name, _at(stem, k, class_id), (predictions, weights)) as scope:
            best = top_k(predictions, k).indices
            return of_indices(labels, best, k, class_id, weights, metrics_collections, updates_collections, scope)

    for function, suffix, source in ((of_indices, "top_k", "predicted classes"), (of_scores, "k", "`k` best scores")):
        function.__name__ = function.__qualname__ = f"{stem}_at_{suffix}"
        function.__doc__ = f"The {stem} of the {source}, for all classes or for `class_id`. NaN while nothing counts."
    return of_indices, of_scores


precision_at_top_k, precision_at_k = _pair("precision", "false_positive")
recall_at_top_k, recall_at_k = _pair("recall", "false_negative")


def _repeated(rows: Rows, k: int) -> Rows:
    """Each row `k` times, along a new last axis but one."""
    with name_scope("labels_per_k") as scope:
        if isinstance(rows, SparseTensor):
            last = shapes.reshape(shapes.size(rows.dense_shape) + -1, [1])
            pieces = slice_(rows.dense_shape, [0], last), [1], slice_(rows.dense_shape, last, [-1])
            once = sparse_reshape(rows, concat(pieces, 0, name="expanded_shape"), name="expand")
            return once if k == 1 else sparse_concat(-2, [once] * k, name=scope)
        expanded = shapes.expand_dims(rows, -2, name="expand")
        if k == 1:
            return expanded
        ones = filling.ones_like(shapes.shape(rows))
        return filling.tile(expanded, concat((ones[:-1], (k,), ones[-1:]), 0, name="multiples"), name=scope)


def _label_counts(rows: Rows, most: int) -> Tensor:
    """Dense rows are padded with negative numbers."""
    with name_scope("num_relevant") as scope:
        if isinstance(rows, SparseTensor):
            return minimum(set_size(rows), most, name=scope)
        flags = where_v2(greater_equal(rows, 0), filling.ones_like(rows), filling.zeros_like(rows))
        return minimum(reduce_sum(flags, -1), most, name=scope)


def _average_precisions(labels: Labels, predictions_idx: Operand) -> Tensor:
    with name_scope("average_precision") as scope:
        best = cast(predictions_idx, dtypes.int64, name="predictions_idx")
        k = best.shape[-1].value if best.shape.rank else None
        if k is None:
            raise ValueError(f"The number of predicted classes must be known, but their shape is {best.shape}.")
        wanted = _rows(labels, best)
        places = shapes.expand_dims(best, -1, name="predictions_idx_per_k")
        hits = _row_counts("true_positive", _repeated(wanted, k), places, None, None, "relevant_per_k")
        found = cumsum(hits, -1, name="tp_per_k")
        precisions = div(found, cumsum(filling.ones_like(hits), -1, name="retrieved_per_k"), name="precision_per_k")
        total = reduce_sum(multiply(precisions, hits, name="relevant_precision_per_k"), (-1,), name="precision_sum")
        return div(total, cast(_label_counts(wanted, k), dtypes.float64), name=scope)


def average_precision_at_top_k(
    labels: Labels,
    predictions_idx: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """`average_precision_at_k`, of each example's predicted classes with the best first."""
    with name_scope(name, "average_precision_at_top_k", (predictions_idx, weights)) as scope:
        per_row = _average_precisions(labels, predictions_idx)
        if weights is not None:
            weights = broadcast_weights(cast(weights, dtypes.float64), per_row)
            per_row = multiply(per_row, weights)
        with name_scope("max") as own:
            most = accumulator(own, (), dtypes.float64)
            added = shapes.size(per_row, name="batch_max") if weights is None else reduce_sum(weights, name="batch_max")
            now_most = assign_add(most, cast(added, dtypes.float64), name="update")
        with name_scope("total") as own:
            total = accumulator(own, (), dtypes.float64)
            now_total = assign_add(total, reduce_sum(per_row, name="batch_total"), name="update")
        value = div_no_nan(total, most, name="mean")
        return collected(value, div_no_nan(now_total, now_most, name=scope), metrics_collections, updates_collections)


def _within(labels: Labels, classes: Tensor) -> Rows:
    """The labels, with -1 for those that no score stands for."""
    rows = _as_ids(labels)
    ids = rows.values if isinstance(rows, SparseTensor) else rows

    def cleaned() -> Rows:
        kept = where_v2(greater_equal(ids, classes), -1 * filling.ones_like(ids), ids)
        return SparseTensor(rows.indices, kept, rows.dense_shape) if isinstance(rows, SparseTensor) else kept

    return cond(greater_equal(reduce_max(ids), classes), cleaned, lambda: rows)


def average_precision_at_k(
    labels: Labels,
    predictions: Operand,
    k: int,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The mean over examples of the average precision at the places, among the `k` best, of their labels."""
    if k < 1:
        raise ValueError(f"Invalid k={k}.")
    with name_scope(name, _at("average_precision", k), (predictions, weights)) as scope:
        best = top_k(predictions, k).indices
        known = _within(labels, cast(shapes.shape(predictions)[-1], dtypes.int64))
        return average_precision_at_top_k(known, best, weights, metrics_collections, updates_collections, scope)
