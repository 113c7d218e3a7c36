"""The metrics of yes-or-no labels: the four outcomes' counts, and what follows from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.networks.metrics.means import Metric, accumulator, aligned, collected, derived
from gpugraph.networks.types import Collections
from gpugraph.networks.weighting import broadcast_weights
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.array.joining import stack
from gpugraph.ops.array.selecting import where
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.arithmetic import div, div_no_nan
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, greater, logical_and, logical_not
from gpugraph.ops.math.elementary import log
from gpugraph.ops.math.reductions import argmax, argmin, reduce_max, reduce_min, reduce_sum
from gpugraph.ops.math.scans import cumsum
from gpugraph.ops.state.assignments import assign_add
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.variable import Variable

TP = "true_positives"
FN = "false_negatives"
TN = "true_negatives"
FP = "false_positives"
_LABEL_AND_PREDICTION = {TP: (True, True), FN: (True, False), TN: (False, False), FP: (False, True)}
EPSILON = 1e-7


def _named(function: Callable[..., Metric], name: str, doc: str) -> Callable[..., Metric]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def _as_bools(labels: Operand, predictions: Operand, weights: Operand | None) -> tuple[Tensor, Tensor, Tensor | None]:
    predictions = cast(predictions, dtypes.bool)
    return aligned(cast(labels, dtypes.bool), predictions, weights)


def _counter(outcome: str) -> Callable[..., Metric]:
    def metric(
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        metrics_collections: Collections | None = None,
        updates_collections: Collections | None = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, outcome, (predictions, labels, weights)):
            labels, predictions, weights = _as_bools(labels, predictions, weights)
            label, prediction = _LABEL_AND_PREDICTION[outcome]
            flags = logical_and(equal(labels, label), equal(predictions, prediction))
            assertions.assert_type(flags, dtypes.bool)
            count = accumulator("count")
            hits = cast(flags, dtypes.float32)
            if weights is not None:
                with control_dependencies([assertions.assert_rank_in(weights, (0, shapes.rank(hits)))]):
                    hits = arithmetic.multiply(hits, cast(weights, dtypes.float32))
            value = identity(count)
            return collected(value, assign_add(count, reduce_sum(hits)), metrics_collections, updates_collections)

    return _named(metric, outcome, f"The weighted count of {outcome.replace('_', ' ')}. What is not 0 counts as true.")


true_positives, false_negatives, true_negatives, false_positives = map(_counter, (TP, FN, TN, FP))


def _share(default_name: str, counters: Sequence[Callable[..., Metric]], doc: str) -> Callable[..., Metric]:
    """The share of the first of two outcomes, or 0 while neither has occurred."""

    def share(part: Tensor, rest: Tensor, name: str) -> Tensor:
        return where(greater(part + rest, 0), div(part, part + rest), 0, name)

    def metric(
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        metrics_collections: Collections | None = None,
        updates_collections: Collections | None = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, default_name, (predictions, labels, weights)):
            operands = _as_bools(labels, predictions, weights)
            return derived(share, [each(*operands) for each in counters], metrics_collections, updates_collections)

    return _named(metric, default_name, doc)


precision = _share(
    "precision", [true_positives, false_positives], "The share of the positive predictions that are right."
)
recall = _share("recall", [true_positives, false_negatives], "The share of the positive labels that are found.")
false_negative_rate = _share(
    "false_negative_rate", [false_negatives, true_positives], "The share of the positive labels that are missed."
)
false_positive_rate = _share(
    "false_positive_rate", [false_positives, true_negatives], "The share of the negative labels predicted positive."
)


def probability_checks(predictions: Tensor) -> list[Operation]:
    """The assertions that predictions lie from 0 to 1."""
    checks = ((assertions.assert_greater_equal, 0.0), (assertions.assert_less_equal, 1.0))
    message = "predictions must be in [0, 1]"
    return [check(predictions, cast(bound, predictions.dtype.base_dtype), message=message) for check, bound in checks]


def _checked_counts_at(
    outcomes: Sequence[str], labels: Operand, predictions: Operand, thresholds: Sequence[float], weights: Operand | None
) -> list[tuple[Variable, Tensor]]:
    predictions = convert_to_tensor(predictions)
    with control_dependencies(probability_checks(predictions)):
        predictions = cast(predictions, dtypes.float32)
        labels, predictions, weights = aligned(cast(labels, dtypes.bool), predictions, weights)
    return counts_at(outcomes, labels, predictions, weights, thresholds)


def counts_at(
    outcomes: Sequence[str], labels: Tensor, predictions: Tensor, weights: Tensor | None, thresholds: Sequence[float]
) -> list[tuple[Variable, Tensor]]:
    """A count of each outcome for each threshold, above which a prediction is positive. The operands are aligned."""
    repeats = [len(thresholds), 1]
    column = shapes.reshape(predictions, [-1, 1])
    row = shapes.reshape(cast(labels, dtypes.bool), [1, -1])
    size = column.shape[0].value
    examples = shapes.shape(column)[0] if size is None else size
    bounds = filling.tile(shapes.expand_dims(constant(thresholds, column.dtype), [1]), stack([1, examples]))
    is_predicted = {True: greater(filling.tile(shapes.transpose(column), repeats), bounds)}
    if FN in outcomes or TN in outcomes:
        is_predicted[False] = logical_not(is_predicted[True])
    is_labelled = {True: filling.tile(row, repeats)}
    if FP in outcomes or TN in outcomes:
        is_labelled[False] = logical_not(is_labelled[True])
    if weights is not None:
        weights = broadcast_weights(cast(weights, dtypes.float32), cast(predictions, dtypes.float32))
        weights = filling.tile(shapes.reshape(weights, [1, -1]), repeats)
    counts = {}
    for outcome, (label, prediction) in _LABEL_AND_PREDICTION.items():
        if outcome in outcomes:
            total = accumulator(outcome, [len(thresholds)])
            hits = cast(logical_and(is_labelled[label], is_predicted[prediction]), dtypes.float32)
            counts[outcome] = total, assign_add(total, reduce_sum(hits if weights is None else hits * weights, 1))
    return [counts[outcome] for outcome in outcomes]


def _at_thresholds(stem: str, outcomes: Sequence[str]) -> Callable[..., Metric]:
    """One outcome's count, or the share of the first of two."""

    def metric(
        labels: Operand,
        predictions: Operand,
        thresholds: Sequence[float],
        weights: Operand | None = None,
        metrics_collections: Collections | None = None,
        updates_collections: Collections | None = None,
        name: str | None = None,
    ) -> Metric:
        collections = metrics_collections, updates_collections
        with variable_scope(
            name, stem if stem in outcomes else f"{stem}_at_thresholds", (predictions, labels, weights)
        ):
            parts = _checked_counts_at(outcomes, labels, predictions, thresholds, weights)
            if stem in outcomes:
                return collected(identity(parts[0][0]), parts[0][1], *collections)
            return derived(lambda hits, others, role: rate(hits, others, f"{stem}_{role}"), parts, *collections)

    return _named(metric, f"{stem}_at_thresholds", f"`{stem}` at each threshold, of predictions from 0 to 1.")


def rate(part: TensorLike, rest: TensorLike, name: str | None = None) -> Tensor:
    """The share of one of two counts, which is 0 if both are."""
    return div(part, EPSILON + part + rest, name)


def rates(part: TensorLike, rest: TensorLike) -> Tensor:
    """As `rate`, through the nodes that the metrics of a trade-off have."""
    return div(part, part + rest + EPSILON)


def rate_at(index: Tensor, part: TensorLike, rest: TensorLike, name: str) -> Tensor:
    """One element of `rates`."""
    return div(part[index], part[index] + rest[index] + EPSILON, name)


true_positives_at_thresholds = _at_thresholds(TP, [TP])
false_negatives_at_thresholds = _at_thresholds(FN, [FN])
true_negatives_at_thresholds = _at_thresholds(TN, [TN])
false_positives_at_thresholds = _at_thresholds(FP, [FP])
precision_at_thresholds = _at_thresholds("precision", [TP, FP])
recall_at_thresholds = _at_thresholds("recall", [TP, FN])


def even_thresholds(count: int) -> list[float]:
    """From just below 0 to just above 1."""
    return [-EPSILON, *(index / (count - 1) for index in range(1, count - 1)), 1 + EPSILON]


def check_curve(curve: str) -> None:
    """Raise ValueError unless `curve` names one."""
    if curve not in ("ROC", "PR"):
        raise ValueError(f"Unknown curve {curve}: use ROC or PR")


def curve_points(
    curve: str, tp: TensorLike, fn: TensorLike, tn: TensorLike, fp: TensorLike, tiny: float
) -> tuple[Tensor, Tensor]:
    """The x and the y of the "ROC" or "PR" curve at each threshold."""
    found = div(tp + tiny, tp + fn + tiny)
    return (div(fp, fp + tn + tiny), found) if curve == "ROC" else (found, div(tp + tiny, tp + fp + tiny))


def auc(
    labels: Operand,
    predictions: Operand,
    weights: Operand | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    """The area under the "ROC" or "PR" curve, sampled at thresholds. Predictions lie from 0 to 1.

    `summation_method` may also be "minoring" or "majoring", for bounds, or "careful_interpolation", best for "PR".
    """
    check_curve(curve)
    if summation_method not in _HEIGHTS:
        raise ValueError(f"Invalid summation_method: {summation_method}. The methods are {', '.join(_HEIGHTS)}.")

    def area(tp: TensorLike, fn: TensorLike, tn: TensorLike, fp: TensorLike, name: str) -> Tensor:
        if (curve, summation_method) == ("PR", "careful_interpolation"):
            return _interpolated_area(tp, fp, fn)
        x, y = curve_points(curve, tp, fn, tn, fp, 1e-6)
        return reduce_sum(arithmetic.multiply(x[:-1] - x[1:], _HEIGHTS[summation_method](y[:-1], y[1:])), name=name)

    points = even_thresholds(num_thresholds) if thresholds is None else [-EPSILON, *sorted(thresholds), 1 + EPSILON]
    with variable_scope(name, "auc", (labels, predictions, weights)):
        parts = _checked_counts_at([TP, FN, TN, FP], labels, predictions, points, weights)
        return derived(area, parts, metrics_collections, updates_collections)


_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda a, b: (a + b) / 2.0,
    "careful_interpolation": lambda a, b: (a + b) / 2.0,
    "minoring": arithmetic.minimum,
    "majoring": arithmetic.maximum,
}


def _interpolated_area(tp: TensorLike, fp: TensorLike, fn: TensorLike) -> Tensor:
    """The area under the PR curve, if true positives grow linearly with positive predictions between thresholds."""
    gained = tp[:-1] - tp[1:]
    predicted = tp + fp
    slope = div_no_nan(gained, arithmetic.maximum(predicted[:-1] - predicted[1:], 0), name="prec_slope")
    intercept = tp[1:] - arithmetic.multiply(slope, predicted[1:])
    growth = where(
        logical_and(predicted[:-1] > 0, predicted[1:] > 0),
        div_no_nan(predicted[:-1], arithmetic.maximum(predicted[1:], 0), name="recall_relative_ratio"),
        filling.ones_like(predicted[1:]),
    )
    integral = slope * (gained + intercept * log(growth))
    areas = div_no_nan(integral, arithmetic.maximum(tp[1:] + fn[1:], 0), name="pr_auc_increment")
    return reduce_sum(areas, name="interpolate_pr_auc")


def sensitivity_at_specificity(
    labels: Operand,
    predictions: Operand,
    specificity: float,
    weights: Operand | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The share of positives found, at the lowest of the thresholds whose specificity is nearest the one given."""
    if not 0 <= specificity <= 1:
        raise ValueError("The specificity to reach lies outside [0, 1].")

    def sensitivity(tp: TensorLike, fn: TensorLike, tn: TensorLike, fp: TensorLike, name: str) -> Tensor:
        index = cast(argmin(abs(rates(tn, fp) - specificity), 0), dtypes.int32)
        return rate_at(index, tp, fn, name)

    with variable_scope(name, "sensitivity_at_specificity", (predictions, labels, weights)):
        parts = _checked_counts_at([TP, FN, TN, FP], labels, predictions, even_thresholds(num_thresholds), weights)
        return derived(sensitivity, parts, metrics_collections, updates_collections)


def specificity_at_sensitivity(
    labels: Operand,
    predictions: Operand,
    sensitivity: float,
    weights: Operand | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The share of negatives rejected, at the highest of the thresholds whose sensitivity is nearest the one given."""
    if not 0 <= sensitivity <= 1:
        raise ValueError("The sensitivity to reach lies outside [0, 1].")

    def specificity(tp: TensorLike, fn: TensorLike, tn: TensorLike, fp: TensorLike, name: str) -> Tensor:
        found = rates(tp, fn)
        least = reduce_min(abs(found - sensitivity))
        is_nearest = cast(equal(abs(found - sensitivity), least), dtypes.int64)
        return rate_at(cast(argmax(cumsum(is_nearest), 0), dtypes.int32), tn, fp, name)

    with variable_scope(name, "specificity_at_sensitivity", (predictions, labels, weights)):
        points = [*even_thresholds(num_thresholds)[:-1], 1 - EPSILON]
        parts = _checked_counts_at([TP, FN, TN, FP], labels, predictions, points, weights)
        return derived(specificity, parts, metrics_collections, updates_collections)


def f1_score(
    labels: Operand,
    predictions: Operand,
    weights: Operand | None = None,
    num_thresholds: int = 200,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The best F1 score at any of some evenly spaced thresholds."""

    def best(tp: TensorLike, fn: TensorLike, fp: TensorLike, name: str) -> Tensor:
        role = name.removesuffix("_op")
        right = rate(tp, fp, f"precision_{role}")
        found = rate(tp, fn, f"recall_{role}")
        return reduce_max(2.0 * right * found / (right + found + EPSILON))

    with variable_scope(name, "f1", (labels, predictions, weights)):
        parts = _checked_counts_at([TP, FN, FP], labels, predictions, even_thresholds(num_thresholds), weights)
        return derived(best, parts, metrics_collections, updates_collections)
