"""`tf.metrics`: means, and measures of a confusion matrix, gathered over many batches.

A metric is a pair: its value so far, and the update that takes in a batch and gives the new value. Its state is in
local variables, so `local_variables_initializer` starts it afresh.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collections, control_dependencies
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks import weighting
from gpugraph.networks.metrics.confusion_matrices import confusion_matrix
from gpugraph.networks.types import Collections
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.selecting import where
from gpugraph.ops.linalg import diagonals
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.arithmetic import div, div_no_nan, multiply, subtract
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, greater, less, not_equal
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.math.reductions import reduce_mean, reduce_sum
from gpugraph.ops.state.assignments import assign_add
from gpugraph.ops.state.scatter import scatter_add
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.variable import Variable

Metric = tuple[Tensor, Tensor]


def accumulator(name: str, shape: Operand = (), dtype: DTypeLike = dtypes.float32) -> Variable:
    """A local variable that starts at zero."""
    collections = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
    return Variable(lambda: filling.zeros(shape, dtype), False, collections, name=name)


def collected(
    value: Tensor, update: Tensor, metrics_collections: Collections | None, updates_collections: Collections | None
) -> Metric:
    """The metric, once its halves have joined their collections."""
    add_to_collections(metrics_collections or (), value)
    add_to_collections(updates_collections or (), update)
    return value, update


def derived(
    formula: Callable[..., Tensor], parts: Sequence[tuple[TensorLike, Tensor]], *collections: Collections | None
) -> Metric:
    """The metric `formula(*values, name)` of other metrics."""
    values, updates = zip(*parts, strict=True)
    return collected(formula(*values, "value"), formula(*updates, "update_op"), *collections)


def aligned(labels: Operand, predictions: Operand, weights: Operand | None) -> tuple[Tensor, Tensor, Tensor | None]:
    """The three, with a last axis of size 1 dropped or added where their ranks differ by one."""
    labels, predictions = weighting.remove_squeezable_dimensions(labels, convert_to_tensor(predictions))
    predictions.shape.assert_is_compatible_with(labels.shape)
    return labels, predictions, None if weights is None else weighting.weights_for(weights, predictions)


def spread(weights: Operand, values: Tensor) -> Tensor:
    """A float32 weight for each of the float32 `values`."""
    return weighting.broadcast_weights(cast(weighting.weights_for(weights, values), dtypes.float32), values)


def _added(
    total: Variable, amount: Tensor, count: Variable, weight: Tensor, values: Tensor
) -> list[tuple[Variable, Tensor]]:
    """A sum and a count with their updates. The count waits for `values`, so a batch that fails is not counted."""
    new_total = assign_add(total, amount)
    with control_dependencies([values]):
        return [(total, new_total), (count, assign_add(count, weight))]


def _ratio(total: Operand, count: Operand, name: str | None) -> Tensor:
    return div_no_nan(total, arithmetic.maximum(count, 0), name=name)


def mean(
    values: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The weighted mean of all the elements seen."""
    with variable_scope(name, "mean", (values, weights)):
        values = cast(values, dtypes.float32)
        total = accumulator("total")
        count = accumulator("count")
        if weights is None:
            added = cast(shapes.size(values), dtypes.float32)
        else:
            weights = spread(weights, values)
            values = multiply(values, weights)
            added = reduce_sum(weights)
        parts = _added(total, reduce_sum(values), count, added, values)
        return derived(_ratio, parts, metrics_collections, updates_collections)


def mean_tensor(
    values: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The weighted mean of each element, over batches of one known shape."""
    with variable_scope(name, "mean", (values, weights)):
        values = cast(values, dtypes.float32)
        total = accumulator("total_tensor", values.shape)
        count = accumulator("count_tensor", values.shape)
        added = filling.ones_like(values)
        if weights is not None:
            weights = spread(weights, values)
            values = multiply(values, weights)
            added = multiply(added, weights)
        parts = _added(total, values, count, added, values)
        return derived(_ratio, parts, metrics_collections, updates_collections)


def accuracy(
    labels: Operand,
    predictions: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The share of the predictions that equal their labels."""
    labels, predictions, weights = aligned(labels, predictions, weights)
    correct = cast(equal(cast(predictions, labels.dtype.base_dtype), labels), dtypes.float32)
    return mean(correct, weights, metrics_collections, updates_collections, name or "accuracy")


def mean_absolute_error(
    labels: Operand,
    predictions: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The mean of `|predictions - labels|`."""
    labels, predictions, weights = aligned(labels, predictions, weights)
    errors = abs(predictions - labels)
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_absolute_error")


def mean_squared_error(
    labels: Operand,
    predictions: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The mean of `(predictions - labels) ** 2`."""
    labels, predictions, weights = aligned(labels, predictions, weights)
    errors = arithmetic.squared_difference(labels, predictions)
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_squared_error")


def root_mean_squared_error(
    labels: Operand,
    predictions: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The square root of `mean_squared_error`."""
    value, update = mean_squared_error(labels, predictions, weights, name=name or "root_mean_squared_error")
    return collected(sqrt(value), sqrt(update), metrics_collections, updates_collections)


def mean_relative_error(
    labels: Operand,
    predictions: Operand,
    normalizer: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The mean of `|predictions - labels| / normalizer`, which counts as 0 where `normalizer` is."""
    labels, predictions, weights = aligned(labels, predictions, weights)
    predictions, normalizer, _ = aligned(predictions, normalizer, None)
    errors = where(equal(normalizer, 0.0), filling.zeros_like(labels), div(abs(labels - predictions), normalizer))
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_relative_error")


def mean_cosine_distance(
    labels: Operand,
    predictions: Operand,
    dim: int,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """One minus the mean dot product along the axis `dim`. The vectors should have length 1."""
    labels, predictions, weights = aligned(labels, predictions, weights)
    cosines = reduce_sum(multiply(predictions, labels), [dim], keepdims=True)
    value, update = mean(cosines, weights, name=name or "mean_cosine_distance")
    return collected(subtract(1.0, value), subtract(1.0, update), metrics_collections, updates_collections)


def percentage_below(
    values: Operand,
    threshold: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The share, from 0 to 1, of the elements that are less than `threshold`."""
    below = cast(less(values, threshold), dtypes.float32)
    return mean(below, weights, metrics_collections, updates_collections, name or "percentage_below_threshold")


def _flat(x: Tensor) -> Tensor:
    return x if x.shape.rank in (0, 1) else shapes.reshape(x, [-1])


def mean_iou(
    labels: Operand,
    predictions: Operand,
    num_classes: int,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The mean intersection over union of the classes that occur. The update gives the confusion matrix."""
    with variable_scope(name, "mean_iou", (predictions, labels, weights)):
        matrix = accumulator("total_confusion_matrix", [num_classes, num_classes], dtypes.float64)
        predictions = cast(predictions, dtypes.int64)
        labels = cast(labels, dtypes.int64)
        predictions.shape.assert_is_compatible_with(labels.shape)
        size = cast(num_classes, dtypes.int64)
        predictions = _flat(predictions)
        labels = _flat(labels)
        if weights is not None:
            weights = _flat(convert_to_tensor(weights))
            if weights.shape.rank == 0:
                weights *= filling.ones_like(labels, weights.dtype.base_dtype)
        update = assign_add(matrix, confusion_matrix(labels, predictions, size, dtypes.float64, weights=weights))
        predicted, wanted = (cast(reduce_sum(matrix, axis), dtypes.float32) for axis in (0, 1))
        shared = cast(diagonals.diag_part(matrix), dtypes.float32)
        unions = predicted + wanted - shared
        present = reduce_sum(cast(not_equal(unions, 0), dtypes.float32))
        shares = div(shared, where(greater(unions, 0), unions, filling.ones_like(unions)))
        value = where(greater(present, 0), reduce_sum(shares, name="mean_iou") / present, 0)
        return collected(value, update, metrics_collections, updates_collections)


def mean_per_class_accuracy(
    labels: Operand,
    predictions: Operand,
    num_classes: int,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The mean of the classes' accuracies, where an unseen class counts as 0. The update gives one for each class."""
    with variable_scope(name, "mean_accuracy", (predictions, labels, weights)):
        labels = _flat(cast(labels, dtypes.int64))
        predictions = _flat(convert_to_tensor(predictions))
        predictions.shape.assert_is_compatible_with(labels.shape)
        seen = accumulator("total", [num_classes])
        right = accumulator("count", [num_classes])
        added = filling.ones([shapes.size(labels)], dtypes.float32)
        hits = cast(equal(cast(predictions, dtypes.int64), labels), dtypes.float32)
        if weights is not None:
            weights = cast(_flat(convert_to_tensor(weights)), dtypes.float32)
            hits *= weights
            added *= weights
        now_seen = scatter_add(seen, labels, added)
        now_right = scatter_add(right, labels, hits)
        value = reduce_mean(_ratio(right, seen, None), name="mean_accuracy")
        update = _ratio(now_right, now_seen, "update_op")
        return collected(value, update, metrics_collections, updates_collections)
