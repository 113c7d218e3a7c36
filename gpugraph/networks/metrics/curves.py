"""`contrib.metrics`: the points of ROC and PR curves, the trade-offs along them, and the areas under them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from statistics import NormalDist
from typing import NamedTuple

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collections, control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.networks.metrics import binary
from gpugraph.networks.metrics.binary import EPSILON, FN, FP, TN, TP
from gpugraph.networks.metrics.means import Metric, accumulator, aligned, derived
from gpugraph.networks.metrics.statistics import streaming_concat
from gpugraph.networks.types import Collections
from gpugraph.networks.weighting import broadcast_weights
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.core import group
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.joining import stack
from gpugraph.ops.array.padding import pad
from gpugraph.ops.array.partitions import unique
from gpugraph.ops.array.selecting import boolean_mask, where
from gpugraph.ops.array.sorting import top_k
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.arithmetic import div, div_no_nan, floor, maximum, square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.counting import histogram_fixed_width
from gpugraph.ops.math.elementary import log, sigmoid, sqrt
from gpugraph.ops.math.reductions import argmax, argmin, reduce_all, reduce_sum
from gpugraph.ops.math.scans import cumsum
from gpugraph.ops.math.segments import unsorted_segment_sum
from gpugraph.ops.state.assignments import assign_add
from gpugraph.ops.state.scatter import scatter_add
from gpugraph.variables.initializers import Zeros
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable


class PrecisionRecallData(NamedTuple):
    """The counts, and what follows from them, at each threshold."""

    tp: Tensor
    fp: Tensor
    tn: Tensor
    fn: Tensor
    precision: Tensor
    recall: Tensor
    thresholds: Tensor


class AucData(NamedTuple):
    """An area, with the bounds of its confidence interval."""

    auc: Tensor
    lower: Tensor
    upper: Tensor


def _count_at_thresholds(outcome: str) -> Callable[..., tuple[Variable, Tensor]]:
    def metric(
        predictions: Operand, labels: Operand, thresholds: Sequence[float], weights: Operand | None = None
    ) -> tuple[Variable, Tensor]:
        return binary.counts_at([outcome], *aligned(labels, predictions, weights), thresholds)[0]

    metric.__name__ = metric.__qualname__ = f"streaming_{outcome}_at_thresholds"
    metric.__doc__ = f"The weighted count of {outcome.replace('_', ' ')} at each threshold."
    return metric


def _rate_at_thresholds(stem: str, initials: str, outcomes: Sequence[str]) -> Callable[..., Metric]:
    def rate(wrong: TensorLike, right: TensorLike, name: str) -> Tensor:
        return binary.rate(wrong, right, f"{initials}_{name}")

    def metric(
        predictions: Operand,
        labels: Operand,
        thresholds: Sequence[float],
        weights: Operand | None = None,
        metrics_collections: Collections | None = None,
        updates_collections: Collections | None = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, f"{stem}_at_thresholds", (predictions, labels, weights)):
            parts = binary.counts_at(outcomes, *aligned(labels, predictions, weights), thresholds)
            return derived(rate, parts, metrics_collections, updates_collections)

    metric.__name__ = metric.__qualname__ = f"streaming_{stem}_at_thresholds"
    metric.__doc__ = f"The {stem.replace('_', ' ')} at each threshold."
    return metric


streaming_true_positives_at_thresholds = _count_at_thresholds(TP)
streaming_false_negatives_at_thresholds = _count_at_thresholds(FN)
streaming_true_negatives_at_thresholds = _count_at_thresholds(TN)
streaming_false_positives_at_thresholds = _count_at_thresholds(FP)
streaming_false_negative_rate_at_thresholds = _rate_at_thresholds("false_negative_rate", "fnr", [FN, TP])
streaming_false_positive_rate_at_thresholds = _rate_at_thresholds("false_positive_rate", "fpr", [FP, TN])


def _all_counts(
    labels: Operand, predictions: Operand, weights: Operand | None, thresholds: Sequence[float]
) -> list[tuple[Variable, Tensor]]:
    return binary.counts_at([TP, FN, TN, FP], *aligned(labels, predictions, weights), thresholds)


def streaming_curve_points(
    labels: Operand | None = None,
    predictions: Operand | None = None,
    weights: Operand | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    curve: str = "ROC",
    name: str | None = None,
) -> tuple[Tensor, Operation]:
    """The x and the y of the "ROC" or "PR" curve at each of some evenly spaced thresholds."""
    binary.check_curve(curve)
    if labels is None or predictions is None:
        raise ValueError("Both labels and predictions must be given.")
    with variable_scope(name, "curve_points", (labels, predictions, weights)):
        counts = _all_counts(labels, predictions, weights, binary.even_thresholds(num_thresholds))
        tp, fn, tn, fp = (total for total, _ in counts)
        points = stack(binary.curve_points(curve, tp, fn, tn, fp, 1e-6), 1)
        update = group(*(each for _, each in counts))
        add_to_collections(metrics_collections or (), points)
        add_to_collections(updates_collections or (), update)
        return points, update


def recall_at_precision(
    labels: Operand,
    predictions: Operand,
    precision: float,
    weights: Operand | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
    strict_mode: bool = False,
) -> Metric:
    """The recall at the threshold of the nearest precision. With `strict_mode` that is no lower, or the result is 0."""
    if not 0 <= precision <= 1:
        raise ValueError("The precision to reach lies outside [0, 1].")

    def recall(tp: TensorLike, fn: TensorLike, tn: TensorLike, fp: TensorLike, name: str) -> Tensor:
        precisions = binary.rates(tp, fp)
        if not strict_mode:
            return binary.rate_at(argmin(abs(precisions - precision), 0, output_type=dtypes.int32), tp, fn, name)
        index = argmax(div(1.0, precisions - precision + EPSILON), 0, output_type=dtypes.int32)
        return cond(precisions[index] >= precision, lambda: binary.rate_at(index, tp, fn, name), lambda: 0.0)

    with variable_scope(name, "recall_at_precision", (predictions, labels, weights)):
        parts = _all_counts(labels, predictions, weights, binary.even_thresholds(num_thresholds))
        return derived(recall, parts, metrics_collections, updates_collections)


def precision_at_recall(
    labels: Operand,
    predictions: Operand,
    target_recall: float,
    weights: Operand | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The precision at the highest threshold whose recall is at least `target_recall`."""
    if not 0 <= target_recall <= 1:
        raise ValueError("target_recall lies outside [0, 1].")

    def precision(tp: TensorLike, fn: TensorLike, tn: TensorLike, fp: TensorLike, name: str) -> Tensor:
        index = reduce_sum(cast(binary.rates(tp, fn) >= target_recall, dtypes.int64)) - 1
        return div(tp[index] + EPSILON, tp[index] + fp[index] + EPSILON, name)

    with variable_scope(name, "precision_at_recall", (predictions, labels, weights)):
        parts = _all_counts(labels, predictions, weights, binary.even_thresholds(num_thresholds))
        return derived(precision, parts, metrics_collections, updates_collections)


def precision_recall_at_equal_thresholds(
    labels: Operand,
    predictions: Operand,
    weights: Operand | None = None,
    num_thresholds: int | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> tuple[PrecisionRecallData, Operation]:
    """The PR curve of boolean labels at evenly spaced thresholds, by default 201. It counts in a histogram."""
    count = 201 if num_thresholds is None else num_thresholds
    with variable_scope(name, "precision_recall_at_equal_thresholds", (labels, predictions, weights)):
        predictions = convert_to_tensor(predictions)
        assertions.assert_type(labels, dtypes.bool)
        with control_dependencies(binary.probability_checks(predictions)):
            labels, predictions, weights = aligned(labels, predictions, weights)
            bins = cast(floor(shapes.reshape(predictions, [-1]) * (count - 1)), dtypes.int32)
        positive = cast(labels, dtypes.float64)
        weights = cast(1.0 if weights is None else weights, dtypes.float64)
        added = [shapes.reshape(share * weights, [-1]) for share in (positive, 1.0 - positive)]
        with name_scope("variables"):
            totals = [accumulator(each, [count], dtypes.float64) for each in ("tp_buckets", "fp_buckets")]
        with name_scope("update_op"):
            updates = [scatter_add(a, bins, b, bool(use_locking)) for a, b in zip(totals, added, strict=True)]
        tp = cumsum(totals[0], reverse=True, name="tp")
        fp = cumsum(totals[1], reverse=True, name="fp")
        tn = fp[0] - fp
        fn = tp[0] - tp
        measures = tp, fp, tn, fn, tp / maximum(tp + fp, EPSILON), tp / maximum(tp + fn, EPSILON)
        results = [cast(each, predictions.dtype.base_dtype) for each in measures]
        return PrecisionRecallData._make([*results, filling.linspace(0.0, 1.0, count)]), group(*updates)


def _trapezoids(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return reduce_sum((x[1:] - x[:-1]) * (y[1:] + y[:-1]) / 2.0, name=name)


def _running(counts: Tensor) -> Tensor:
    """The sums of the first 0, 1, 2... elements."""
    return pad(cumsum(counts), [[1, 0]])


def auc_using_histogram(
    boolean_labels: Operand,
    scores: Operand,
    score_range: Operand,
    nbins: int = 100,
    collections: Collection[str] | None = None,
    check_shape: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Operation]:
    """The area under the ROC curve, from a histogram of each class's scores within `score_range`."""
    keys = [GraphKeys.LOCAL_VARIABLES] if collections is None else collections
    with variable_scope(name, "auc_using_histogram", (boolean_labels, scores, score_range)):
        labels, scores, _ = aligned(boolean_labels, scores, None)
        if labels.dtype.base_dtype is not dtypes.bool:
            raise ValueError(f"`boolean_labels` must have the dtype bool, not {labels.dtype.name}.")
        bounds = convert_to_tensor(score_range, scores.dtype.base_dtype, "score_range")
        with control_dependencies([assertions.assert_rank(each, 1) for each in (labels, scores) if check_shape]):
            parts = [boolean_mask(scores, mask) for mask in (labels, ~labels)]
        added = [cast(histogram_fixed_width(part, bounds, nbins), dtypes.int64) for part in parts]
        with variable_scope(None, "hist_accumulate"):
            totals = [
                get_variable(each, [nbins], dtypes.int64, Zeros(), trainable=False, collections=keys)
                for each in ("hist_true_acc", "hist_false_acc")
            ]
            update = group(*map(assign_add, totals, added), name="update_op")
        y, x = (_running(cast(total / reduce_sum(total), dtypes.float32)[::-1]) for total in totals)
        return _trapezoids(x, y, "auc"), update


def _by_score(
    labels: Operand, predictions: Operand, weights: Operand | None, weights_dtype: dtypes.DType
) -> tuple[Tensor, Tensor, Operation]:
    """The weights of the positives and the negatives at each distinct score, from the highest; and the update."""
    labels, predictions, weights = aligned(cast(labels, dtypes.int64), cast(predictions, dtypes.float64), weights)
    is_binary = assertions.Assert(reduce_all(equal(labels, 0) | equal(labels, 1)), ["Each label must be 0 or 1."])
    batch = {"concat_preds": predictions, "concat_labels": labels}
    if weights is not None:
        weights = cast(weights, weights_dtype)
        batch["concat_weights"] = broadcast_weights(weights, cast(predictions, weights_dtype))
    with control_dependencies([is_binary]):
        batch = {key: shapes.reshape(each, [-1]) for key, each in batch.items()}
    seen, updates = zip(*(streaming_concat(each, name=key) for key, each in batch.items()), strict=True)
    scores, order = top_k(seen[0], shapes.size(seen[0]))
    distinct, groups = unique(scores)
    positive = cast(gather(seen[1], order), dtypes.float64)
    weight = 1.0 if weights is None else cast(gather(seen[2], order), dtypes.float64)
    positives, negatives = (
        unsorted_segment_sum(share * weight, groups, shapes.size(distinct)) for share in (positive, 1.0 - positive)
    )
    return positives, negatives, group(*updates)


def _if_both_classes(positives: Tensor, negatives: Tensor, value: Tensor) -> Tensor:
    return where((reduce_sum(positives) > 0) & (reduce_sum(negatives) > 0), value, filling.zeros_like(value))


def streaming_dynamic_auc(
    labels: Operand,
    predictions: Operand,
    curve: str = "ROC",
    metrics_collections: Collections = (),
    updates_collections: Collections = (),
    name: str | None = None,
    weights: Operand | None = None,
) -> tuple[Tensor, Operation]:
    """The area under the "ROC" or "PR" curve, with every score seen as a threshold; 0 until both classes occur."""
    binary.check_curve(curve)
    with variable_scope(name, "dynamic_auc", (labels, predictions, weights)):
        positives, negatives, update = _by_score(labels, predictions, weights, dtypes.float64)
        tp = _running(positives)
        fp = _running(negatives)
        if curve == "ROC":
            area = _trapezoids(div_no_nan(fp, fp[-1]), div_no_nan(tp, tp[-1]))
        else:
            area = _trapezoids(div_no_nan(tp, tp[-1]), 1.0 - div_no_nan(fp, tp + fp))
        value = _if_both_classes(positives, negatives, area)
        add_to_collections(metrics_collections or (), value)
        add_to_collections(updates_collections or (), update)
        return value, update


def auc_with_confidence_intervals(
    labels: Operand,
    predictions: Operand,
    weights: Operand | None = None,
    alpha: float = 0.95,
    logit_transformation: bool = True,
    metrics_collections: Collections = (),
    updates_collections: Collections = (),
    name: str | None = None,
) -> tuple[AucData, Operation]:
    """The area under the ROC curve, with DeLong's interval of the confidence `alpha`. A weight is a frequency."""
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, unlike {alpha}.")

    def placements(others: Tensor, reverse: bool) -> Tensor:
        """At each score, the share of the other class that is ranked rightly against it. A tie counts half."""
        return div_no_nan(cumsum(others, reverse=reverse) - others / 2.0, reduce_sum(others))

    def variance_of_mean(counts: Tensor, values: Tensor) -> Tensor:
        total = reduce_sum(counts)
        return div_no_nan(reduce_sum(counts * square(values - area)), total * (total - 1.0))

    with variable_scope(name, "auc_with_confidence_intervals", (labels, predictions, weights)):
        weights = 1.0 if weights is None else weights
        positives, negatives, update = _by_score(labels, predictions, weights, dtypes.float32)
        below = placements(negatives, reverse=True)
        above = placements(positives, reverse=False)
        area = div_no_nan(reduce_sum(positives * below), reduce_sum(positives))
        error = sqrt(variance_of_mean(positives, below) + variance_of_mean(negatives, above))
        margin = NormalDist().inv_cdf((1 + alpha) / 2) * error
        bounds = [area - margin, area + margin]
        if logit_transformation:
            center = log(area / (1.0 - area))
            margin /= area * (1.0 - area)
            bounds = [where(error > 0, sigmoid(each), area) for each in (center - margin, center + margin)]
        value = AucData._make(
            cast(_if_both_classes(positives, negatives, each), dtypes.float32) for each in (area, *bounds)
        )
        add_to_collections(metrics_collections or (), value)
        add_to_collections(updates_collections or (), update)
        return value, update
