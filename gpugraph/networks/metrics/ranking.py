"""The metrics of each example's `k` best classes, against its one or more labels, dense or sparse."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor, SparseTensorValue
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.metrics.means import Metric, accumulator, collected, derived
from gpugraph.networks.types import Collections
from gpugraph.networks.weighting import broadcast_weights
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.sorting import top_k
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, not_equal
from gpugraph.ops.math.reductions import reduce_any, reduce_sum
from gpugraph.ops.math.scans import cumsum
from gpugraph.ops.sparse.structure import sparse_tensor_to_dense
from gpugraph.ops.state.assignments import assign_add
from gpugraph.variables.variable import Variable

_ABSENT = -(2**63)  # pads the rows of sparse labels


def _rows(labels: Operand | SparseTensor | SparseTensorValue, best: Tensor) -> Tensor:
    """The labels as a row for each row of `best`."""
    if isinstance(labels, SparseTensor | SparseTensorValue):
        labels = SparseTensor(labels.indices, cast(labels.values, dtypes.int64), labels.dense_shape)
        labels = sparse_tensor_to_dense(labels, _ABSENT, validate_indices=False)
    labels = cast(labels, dtypes.int64)
    if labels.shape.rank is not None and best.shape.rank is not None:
        if best.shape.rank - labels.shape.rank not in (0, 1):
            raise ValueError(f"Unexpected labels shape {labels.shape} for predictions shape {best.shape}.")
        return labels if labels.shape.rank == best.shape.rank else shapes.expand_dims(labels, -1)
    return shapes.reshape(labels, concat([shapes.shape(best)[:-1], [-1]], 0))


def _matches(rows: Tensor, others: Tensor) -> Tensor:
    return equal(shapes.expand_dims(rows, -1), shapes.expand_dims(others, -2))


def _counted(rows: Tensor, class_id: int | None) -> Tensor:
    """Which elements count: each class once in a row, and only `class_id` if there is one."""
    places = filling.range_(shapes.shape(rows)[-1])
    is_repeat = reduce_any(_matches(rows, rows) & (places < shapes.expand_dims(places, -1)), -1)
    return ~is_repeat & (not_equal(rows, _ABSENT) if class_id is None else equal(rows, class_id))


def _total(name: str, per_row: Tensor, weights: Operand | None) -> tuple[Variable, Tensor]:
    if weights is not None:
        per_row *= broadcast_weights(cast(weights, dtypes.float64), per_row)
    total = accumulator(name, (), dtypes.float64)
    return total, assign_add(total, reduce_sum(per_row))


def _row_counts(flags: Tensor) -> Tensor:
    return reduce_sum(cast(flags, dtypes.float64), -1)


def _at(stem: str, k: int | None, class_id: int | None = None) -> str:
    return f"{stem}_at_{'k' if k is None else k}{'' if class_id is None else f'_class{class_id}'}"


def _pair(stem: str, error: str) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    def of_indices(
        labels: Operand | SparseTensor | SparseTensorValue,
        predictions_idx: Operand,
        k: int | None = None,
        class_id: int | None = None,
        weights: Operand | None = None,
        metrics_collections: Collections | None = None,
        updates_collections: Collections | None = None,
        name: str | None = None,
    ) -> Metric:
        with name_scope(name, _at(stem, k, class_id), (predictions_idx, weights)):
            best = cast(predictions_idx, dtypes.int64)
            wanted = _rows(labels, best)
            judged, other = (best, wanted) if stem == "precision" else (wanted, best)
            counted = _counted(judged, class_id)
            is_right = reduce_any(_matches(judged, other), -1)
            parts = [
                _total(_at(outcome, k, class_id), _row_counts(counted & flags), weights)
                for outcome, flags in (("true_positive", is_right), (error, ~is_right))
            ]
            return derived(
                lambda right, wrong, name: arithmetic.div(right, right + wrong, name),
                parts,
                metrics_collections,
                updates_collections,
            )

    def of_scores(
        labels: Operand | SparseTensor | SparseTensorValue,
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


def average_precision_at_k(
    labels: Operand | SparseTensor | SparseTensorValue,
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
    with name_scope(name, _at("average_precision", k), (predictions, weights)):
        best = cast(top_k(convert_to_tensor(predictions), k).indices, dtypes.int64)
        wanted = _rows(labels, best)
        hits = cast(reduce_any(_matches(best, wanted), -1), dtypes.float64)
        precisions = hits * cumsum(hits, -1) / list(range(1, k + 1))
        per_row = reduce_sum(precisions, -1) / arithmetic.minimum(_row_counts(wanted >= 0), k)
        most = _total("max_1", filling.ones_like(per_row), weights)
        total = _total("total", per_row, weights)
        value, update = (arithmetic.div_no_nan(*each) for each in zip(total, most, strict=True))
        return collected(value, update, metrics_collections, updates_collections)
