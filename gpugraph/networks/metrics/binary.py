"""The metrics of yes-or-no labels: the four outcomes' counts, and what follows from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.networks.metrics.means import Metric, accumulator, aligned, collected, derived, spread
from gpugraph.networks.types import Collections
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.array.selecting import where
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.arithmetic import div_no_nan
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import log
from gpugraph.ops.math.reductions import argmin, reduce_max, reduce_min, reduce_sum
from gpugraph.ops.state.assignments import assign_add
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.variable import Variable

TP = "true_positives"
FN = "false_negatives"
TN = "true_negatives"
FP = "false_positives"
_LABEL_AND_PREDICTION = {TP: (True, True), FN: (True, False), TN: (False, False), FP: (False, True)}
_EPSILON = 1e-7


def _named(function: Callable[..., Metric], name: str, doc: str) -> Callable[..., Metric]:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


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
            labels, predictions, weights = aligned(cast(labels, dtypes.bool), cast(predictions, dtypes.bool), weights)
            label, prediction = _LABEL_AND_PREDICTION[outcome]
            hits = cast(equal(labels, label) & equal(predictions, prediction), dtypes.float32)
            count = accumulator("count")
            added = reduce_sum(hits if weights is None else hits * spread(weights, hits))
            return collected(identity(count), assign_add(count, added), metrics_collections, updates_collections)

    return _named(metric, outcome, f"The weighted count of {outcome.replace('_', ' ')}. What is not 0 counts as true.")


true_positives, false_negatives, true_negatives, false_positives = map(_counter, (TP, FN, TN, FP))


def _share(default_name: str, errors: Callable[..., Metric], doc: str) -> Callable[..., Metric]:
    def metric(
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        metrics_collections: Collections | None = None,
        updates_collections: Collections | None = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, default_name, (predictions, labels, weights)):
            parts = [each(labels, predictions, weights) for each in (true_positives, errors)]
            return derived(
                lambda right, wrong, name: div_no_nan(right, right + wrong, name),
                parts,
                metrics_collections,
                updates_collections,
            )

    return _named(metric, default_name, doc)


precision = _share("precision", false_positives, "The share of the positive predictions that are right.")
recall = _share("recall", false_negatives, "The share of the positive labels that are found.")


def _counts_at(
    outcomes: Sequence[str], labels: Operand, predictions: Operand, thresholds: Sequence[float], weights: Operand | None
) -> list[tuple[Variable, Tensor]]:
    """A count of each outcome for each threshold, above which a prediction is positive."""
    labels, predictions, weights = aligned(cast(labels, dtypes.bool), cast(predictions, dtypes.float32), weights)
    message = "predictions must be in [0, 1]"
    low = assertions.assert_greater_equal(predictions, 0.0, message=message)
    with control_dependencies([low, assertions.assert_less_equal(predictions, 1.0, message=message)]):
        positive = shapes.reshape(predictions, [1, -1]) > constant(thresholds, dtypes.float32, [len(thresholds), 1])
    labels = shapes.reshape(labels, [1, -1])
    weights = None if weights is None else shapes.reshape(spread(weights, predictions), [1, -1])

    def count(outcome: str) -> tuple[Variable, Tensor]:
        label, prediction = _LABEL_AND_PREDICTION[outcome]
        hits = cast(equal(labels, label) & equal(positive, prediction), dtypes.float32)
        total = accumulator(outcome, [len(thresholds)])
        return total, assign_add(total, reduce_sum(hits if weights is None else hits * weights, 1))

    return [count(outcome) for outcome in outcomes]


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
            parts = _counts_at(outcomes, labels, predictions, thresholds, weights)
            if stem in outcomes:
                return collected(identity(parts[0][0]), parts[0][1], *collections)
            return derived(lambda hits, others, role: _rate(hits, others, f"{stem}_{role}"), parts, *collections)

    return _named(metric, f"{stem}_at_thresholds", f"`{stem}` at each threshold, of predictions from 0 to 1.")


def _rate(part: TensorLike, rest: TensorLike, name: str | None = None) -> Tensor:
    return arithmetic.div(part, _EPSILON + part + rest, name)


true_positives_at_thresholds = _at_thresholds(TP, [TP])
false_negatives_at_thresholds = _at_thresholds(FN, [FN])
true_negatives_at_thresholds = _at_thresholds(TN, [TN])
false_positives_at_thresholds = _at_thresholds(FP, [FP])
precision_at_thresholds = _at_thresholds("precision", [TP, FP])
recall_at_thresholds = _at_thresholds("recall", [TP, FN])


def _even_thresholds(count: int) -> list[float]:
    """From just below 0 to just above 1."""
    return [-_EPSILON, *(index / (count - 1) for index in range(1, count - 1)), 1 + _EPSILON]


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
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be either ROC or PR, {curve} unknown")
    if summation_method not in _HEIGHTS:
        raise ValueError(f"Invalid summation_method: {summation_method}. The methods are {', '.join(_HEIGHTS)}.")

    def area(tp: TensorLike, fn: TensorLike, tn: TensorLike, fp: TensorLike, name: str) -> Tensor:
        if (curve, summation_method) == ("PR", "careful_interpolation"):
            return _interpolated_area(tp, fp, fn)
        tiny = 1e-6
        found = (tp + tiny) / (tp + fn + tiny)
        x, y = (fp / (fp + tn + tiny), found) if curve == "ROC" else (found, (tp + tiny) / (tp + fp + tiny))
        return reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[summation_method](y[:-1], y[1:]), name=name)

    points = _even_thresholds(num_thresholds) if thresholds is None else [-_EPSILON, *sorted(thresholds), 1 + _EPSILON]
    with variable_scope(name, "auc", (labels, predictions, weights)):
        parts = _counts_at([TP, FN, TN, FP], labels, predictions, points, weights)
        return derived(area, parts, metrics_collections, updates_collections)


_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda a, b: (a + b) / 2.0,
    "careful_interpolation": lambda a, b: (a + b) / 2.0,
    "minoring": arithmetic.minimum,
    "majoring": arithmetic.maximum,
}


def _interpolated_area(tp: TensorLike, fp: TensorLike, fn: TensorLike) -> Tensor:
    """The area under the PR curve, if true positives grow linearly with positive predictions between thresholds."""
    predicted = tp + fp
    gained = tp[:-1] - tp[1:]
    more = predicted[:-1]
    fewer = predicted[1:]
    slope = div_no_nan(gained, arithmetic.maximum(more - fewer, 0))
    growth = where((more > 0) & (fewer > 0), div_no_nan(more, fewer), filling.ones_like(more))
    integral = slope * (gained + (tp[1:] - slope * fewer) * log(growth))
    return reduce_sum(div_no_nan(integral, arithmetic.maximum(tp[1:] + fn[1:], 0)), name="interpolate_pr_auc")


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
        raise ValueError("`specificity` must be in the range [0, 1].")

    def sensitivity(tp: TensorLike, fn: TensorLike, tn: TensorLike, fp: TensorLike, name: str) -> Tensor:
        index = argmin(abs(_rate(tn, fp) - specificity), 0)
        return _rate(tp[index], fn[index], name)

    with variable_scope(name, "sensitivity_at_specificity", (predictions, labels, weights)):
        parts = _counts_at([TP, FN, TN, FP], labels, predictions, _even_thresholds(num_thresholds), weights)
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
        raise ValueError("`sensitivity` must be in the range [0, 1].")

    def specificity(tp: TensorLike, fn: TensorLike, tn: TensorLike, fp: TensorLike, name: str) -> Tensor:
        distance = abs(_rate(tp, fn) - sensitivity)
        index = reduce_max(where(equal(distance, reduce_min(distance))))
        return _rate(tn[index], fp[index], name)

    with variable_scope(name, "specificity_at_sensitivity", (predictions, labels, weights)):
        points = [*_even_thresholds(num_thresholds)[:-1], 1 - _EPSILON]
        parts = _counts_at([TP, FN, TN, FP], labels, predictions, points, weights)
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
        right = _rate(tp, fp)
        found = _rate(tp, fn)
        return reduce_max(2.0 * right * found / (right + found + _EPSILON), name=name)

    with variable_scope(name, "f1", (labels, predictions, weights)):
        parts = _counts_at([TP, FN, FP], labels, predictions, _even_thresholds(num_thresholds), weights)
        return derived(best, parts, metrics_collections, updates_collections)
