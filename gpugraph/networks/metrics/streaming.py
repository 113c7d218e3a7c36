"""`contrib.metrics`: the older names of the metrics, which take predictions before labels."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.metrics import binary, means, ranking
from gpugraph.networks.metrics.means import Metric
from gpugraph.networks.types import Collections
from gpugraph.ops.array.filling import ones_like
from gpugraph.ops.array.sorting import in_top_k
from gpugraph.ops.math.arithmetic import div, multiply
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.reductions import reduce_mean, reduce_sum


def _predictions_first(metric: Callable[..., Metric]) -> Callable[..., Metric]:
    """A metric with its first two parameters swapped."""
    labels, predictions, *rest = inspect.signature(metric).parameters.values()
    signature = inspect.Signature([predictions, labels, *rest])

    def streaming(*args: Any, **kwargs: Any) -> Metric:
        return metric(**signature.bind(*args, **kwargs).arguments)

    streaming.__name__ = streaming.__qualname__ = f"streaming_{metric.__name__}"
    streaming.__doc__ = metric.__doc__
    streaming.__signature__ = signature  # type: ignore[attr-defined]
    return streaming


def streaming_recall_at_k(
    predictions: Operand,
    labels: Operand,
    k: int,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The share of the examples whose one label is among their `k` best scores."""
    found = cast(in_top_k(predictions, labels, k), dtypes.float32)
    return means.mean(found, weights, metrics_collections, updates_collections, name or f"recall_at_{k}")


def accuracy(predictions: Operand, labels: Operand, weights: Operand | None = None, name: str | None = None) -> Tensor:
    """The share of one batch's predictions that equal their labels."""
    with name_scope(name, "accuracy", [predictions, labels]):
        predictions = convert_to_tensor(predictions)
        labels = convert_to_tensor(labels)
        if labels.dtype.is_floating or not labels.dtype.base_dtype.is_compatible_with(predictions.dtype):
            raise ValueError(
                "Labels and predictions must have one dtype, a bool, integer or string, "
                f"not {labels.dtype.name} and {predictions.dtype.name}."
            )
        correct = cast(equal(predictions, labels), dtypes.float32)
        if weights is None:
            return reduce_mean(correct)
        correct = multiply(correct, weights)
        counted = multiply(weights, ones_like(correct))
        return div(reduce_sum(correct), reduce_sum(counted))


def sparse_recall_at_top_k(
    labels: ranking.Labels,
    top_k_predictions: Operand,
    class_id: int | None = None,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The share of the labels that are among each example's predicted classes."""
    return ranking.recall_at_top_k(
        labels, top_k_predictions, None, class_id, weights, metrics_collections, updates_collections, name
    )


def streaming_sparse_precision_at_top_k(
    top_k_predictions: Operand,
    labels: ranking.Labels,
    class_id: int | None = None,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The share of the predicted classes that are among each example's labels."""
    return ranking.precision_at_top_k(
        labels, top_k_predictions, None, class_id, weights, metrics_collections, updates_collections, name
    )


def streaming_sparse_average_precision_at_top_k(
    top_k_predictions: Operand,
    labels: ranking.Labels,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """`average_precision_at_k`, of each example's predicted classes with the best first."""
    return ranking.average_precision_at_top_k(
        labels, top_k_predictions, weights, metrics_collections, updates_collections, name
    )


def aggregate_metrics(*value_update_tuples: Metric) -> tuple[list[Tensor], list[Tensor]]:
    """The values of some metrics, and their updates."""
    if not value_update_tuples:
        raise ValueError("aggregate_metrics got no metrics.")
    values, updates = zip(*value_update_tuples, strict=True)
    return list(values), list(updates)


def aggregate_metric_map(names_to_tuples: dict[str, Metric]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """`aggregate_metrics` by name."""
    values, updates = aggregate_metrics(*names_to_tuples.values())
    return dict(zip(names_to_tuples, values, strict=True)), dict(zip(names_to_tuples, updates, strict=True))


streaming_accuracy = _predictions_first(means.accuracy)
streaming_mean_absolute_error = _predictions_first(means.mean_absolute_error)
streaming_mean_cosine_distance = _predictions_first(means.mean_cosine_distance)
streaming_mean_iou = _predictions_first(means.mean_iou)
streaming_mean_relative_error = _predictions_first(means.mean_relative_error)
streaming_mean_squared_error = _predictions_first(means.mean_squared_error)
streaming_root_mean_squared_error = _predictions_first(means.root_mean_squared_error)
streaming_auc = _predictions_first(binary.auc)
streaming_precision = _predictions_first(binary.precision)
streaming_recall = _predictions_first(binary.recall)
streaming_false_negative_rate = _predictions_first(binary.false_negative_rate)
streaming_false_positive_rate = _predictions_first(binary.false_positive_rate)
streaming_true_positives = _predictions_first(binary.true_positives)
streaming_true_negatives = _predictions_first(binary.true_negatives)
streaming_false_positives = _predictions_first(binary.false_positives)
streaming_false_negatives = _predictions_first(binary.false_negatives)
streaming_precision_at_thresholds = _predictions_first(binary.precision_at_thresholds)
streaming_recall_at_thresholds = _predictions_first(binary.recall_at_thresholds)
streaming_sensitivity_at_specificity = _predictions_first(binary.sensitivity_at_specificity)
streaming_specificity_at_sensitivity = _predictions_first(binary.specificity_at_sensitivity)
streaming_sparse_precision_at_k = _predictions_first(ranking.precision_at_k)
streaming_sparse_recall_at_k = _predictions_first(ranking.recall_at_k)
streaming_sparse_average_precision_at_k = _predictions_first(ranking.average_precision_at_k)
streaming_mean = means.mean
streaming_mean_tensor = means.mean_tensor
streaming_percentage_less = means.percentage_below
