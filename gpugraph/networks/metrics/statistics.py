"""`contrib.metrics`: counts, covariance, agreement, and all the values seen."""

from __future__ import annotations

import math

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.networks.metrics.confusion_matrices import confusion_matrix
from gpugraph.networks.metrics.means import Metric, accumulator, aligned, collected, derived, spread
from gpugraph.networks.types import Collections
from gpugraph.networks.weighting import broadcast_weights
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.core import group, identity, no_op
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import where
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.linalg.diagonals import diag_part
from gpugraph.ops.math.arithmetic import div_no_nan, minimum, multiply, truediv
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import less_equal
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.state.assignments import assign, assign_add
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.variable import Variable


def count(
    values: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The number of elements seen, or the sum of their weights."""
    with variable_scope(name, "count", (values, weights)):
        total = accumulator("count")
        values = convert_to_tensor(values)
        if weights is None:
            added = cast(shapes.size(values), dtypes.float32)
        else:
            added = reduce_sum(spread(weights, cast(values, dtypes.float32)))
        with control_dependencies([values]):
            update = assign_add(total, added)
        return collected(identity(total), update, metrics_collections, updates_collections)


def streaming_covariance(
    predictions: Operand,
    labels: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """The unbiased covariance, or NaN until more than one pair is seen. A weight counts as that many pairs.

    Each batch's moments are merged into the totals by the formula of Chan, Golub and LeVeque.
    """

    def moved(mean: Variable, weighted: Tensor) -> tuple[Tensor, Tensor]:
        """The batch's mean, and the running mean before it."""
        batch_mean = div_no_nan(reduce_sum(weighted), added)
        change = div_no_nan((batch_mean - mean) * added, now_seen)
        return batch_mean, assign_add(mean, change) - change

    def covariance(name: str) -> Tensor:
        return where(less_equal(seen, 1.0), math.nan, truediv(comoment, seen - 1), name=name)

    with variable_scope(name, "covariance", (predictions, labels, weights)):
        y, x, weights = aligned(labels, predictions, weights)
        seen, x_mean, y_mean, comoment = map(accumulator, ("count", "mean_prediction", "mean_label", "comoment"))
        if weights is None:
            added = cast(shapes.size(y), dtypes.float32)
            weighted = [x, y]
        else:
            weights = broadcast_weights(weights, y)
            added = reduce_sum(weights)
            weighted = [multiply(x, weights), multiply(y, weights)]
        now_seen = assign_add(seen, added)
        seen_before = now_seen - added
        x_batch, x_before = moved(x_mean, weighted[0])
        y_batch, y_before = moved(y_mean, weighted[1])
        products = (x - x_batch) * (y - y_batch)
        within = reduce_sum(products if weights is None else products * weights)
        between = (x_before - x_batch) * (y_before - y_batch) * (seen_before * added / now_seen)
        update = assign_add(comoment, within + between)
        value = covariance("covariance")
        with control_dependencies([update]):
            return collected(value, covariance("update_op"), metrics_collections, updates_collections)


def streaming_pearson_correlation(
    predictions: Operand,
    labels: Operand,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """Pearson's correlation coefficient. A weight counts as that many pairs."""

    def correlation(covariance: Tensor, x_variance: Tensor, y_variance: Tensor, name: str) -> Tensor:
        spreads = multiply(sqrt(x_variance), sqrt(y_variance))
        return truediv(covariance, spreads, name="pearson_r" if name == "value" else name)

    with variable_scope(name, "pearson_r", (predictions, labels, weights)):
        y, x, weights = aligned(labels, predictions, weights)
        weights = None if weights is None else broadcast_weights(weights, y)
        pairs = {"covariance": (x, y), "variance_predictions": (x, x), "variance_labels": (y, y)}
        parts = [streaming_covariance(*pair, weights, name=key) for key, pair in pairs.items()]
        return derived(correlation, parts, metrics_collections, updates_collections)


def cohen_kappa(
    labels: Operand,
    predictions_idx: Operand,
    num_classes: int,
    weights: Operand | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """How much more than by chance two ratings agree: 1 if always, and 0 if as often as by chance."""
    if num_classes < 2:
        raise ValueError(f"`num_classes` must be at least 2, not {num_classes}.")

    def kappa(agreed: TensorLike, predicted: TensorLike, wanted: TensorLike, name: str) -> Tensor:
        agreements = reduce_sum(agreed)
        total = reduce_sum(predicted)
        by_chance = reduce_sum(div_no_nan(cast(predicted * wanted, dtypes.float64), cast(total, dtypes.float64)))
        agreements = cast(agreements, dtypes.float64)
        total = cast(total, dtypes.float64)
        return div_no_nan(agreements - by_chance, total - by_chance, name=name)

    with variable_scope(name, "cohen_kappa", (labels, predictions_idx, weights)):
        labels = convert_to_tensor(labels)
        if labels.shape.rank == 2:
            labels = shapes.squeeze(labels, [-1])
        labels, predictions, weights = aligned(labels, predictions_idx, weights)
        dtype = dtypes.int64 if weights is None or weights.dtype.is_integer else dtypes.float32
        totals = [accumulator(each, [num_classes], dtype) for each in ("po", "pe_row", "pe_col")]
        table = confusion_matrix(labels, predictions, num_classes, dtype, "counts_in_table", weights)
        added = diag_part(table), reduce_sum(table, 0), reduce_sum(table, 1)
        parts = [(total, assign_add(total, each)) for total, each in zip(totals, added, strict=True)]
        return derived(kappa, parts, metrics_collections, updates_collections)


def streaming_concat(
    values: Operand,
    axis: int = 0,
    max_size: int | None = None,
    metrics_collections: Collections | None = None,
    updates_collections: Collections | None = None,
    name: str | None = None,
) -> Metric:
    """All the batches, joined along `axis` up to `max_size`. The update gives the size so far."""
    with variable_scope(name, "streaming_concat", (values,)):
        values = convert_to_tensor(values)
        rank = values.shape.rank
        if rank is None or not -rank <= axis < rank:
            raise ValueError(f"`values` must have a known rank that includes axis {axis}, unlike {values.shape}.")
        axis %= rank
        others = [index for index in range(rank) if index != axis]
        example = [values.shape.as_list()[index] for index in others]
        if None in example:
            raise ValueError(f"All sizes of `values` but that of axis {axis} must be known, unlike {values.shape}.")
        dtype = values.dtype.base_dtype
        collections = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
        array = Variable(lambda: filling.zeros([0, *example], dtype), False, collections, False, name="array")
        size = accumulator("size", (), dtypes.int32)
        value = shapes.transpose(array[:size], [*range(1, axis + 1), 0, *range(axis + 1, rank)], name="concat")
        value.set_shape([*example[:axis], None, *example[axis:]])

        added = shapes.shape(values)[axis]
        if max_size is not None:
            added = minimum(added, max_size - size)
        batch = shapes.transpose(values, [axis, *others])[:added]
        new_size = size + added

        def grow() -> Operation:
            # At least doubling the room keeps the copying linear.
            larger = concat([array, filling.zeros([new_size, *example], dtype)], 0)
            return group(assign(array, larger, validate_shape=False))

        with control_dependencies([cond(new_size > shapes.shape(array)[0], grow, no_op)]):
            stored = assign(array[size:new_size], batch)
        with control_dependencies([stored]):
            return collected(value, assign(size, new_size), metrics_collections, updates_collections)
