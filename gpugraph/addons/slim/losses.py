"""`contrib.losses`, also `slim.losses`: predictions come before labels, and weights span the losses' first axes."""

from __future__ import annotations

from gpugraph.addons.slim.scopes import add_arg_scope
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collection, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.selecting import where
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.math.arithmetic import div, div_no_nan, multiply, square, squared_difference, subtract
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, not_equal
from gpugraph.ops.math.elementary import log
from gpugraph.ops.math.reductions import reduce_prod, reduce_sum
from gpugraph.ops.nn import cross_entropy
from gpugraph.ops.nn.activations import relu


@add_arg_scope
def add_loss(loss: Tensor, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    """Add a loss to a collection, if there is one. The other losses call this, so an `arg_scope` redirects them."""
    if loss_collection:
        add_to_collection(loss_collection, loss)


def _floats(value: Operand) -> Tensor:
    return cast(value, dtypes.float32)


def _rank_of(x: Tensor, role: str) -> int:
    if x.shape.rank is None:
        raise ValueError(f"The rank of the {role} must be known, but the shape of {x.name} is not.")
    return x.shape.rank


def _weighted_sum(losses: Tensor, weights: Tensor) -> Tensor:
    return reduce_sum(multiply(reduce_sum(losses, list(range(len(weights.shape), len(losses.shape)))), weights))


def _counts(losses: Tensor, weights: Tensor) -> Tensor:
    """For each example, the number of its losses whose weight is not 0."""
    if weights.shape.rank == 0:
        examples = shapes.reshape(slice_(shapes.shape(losses), [0], [1]), [])
        each = div(_floats(shapes.size(losses)), _floats(examples))
        each = where(equal(weights, 0), 0.0, each)
        return multiply(filling.ones(shapes.reshape(examples, [1])), each)
    present = reduce_sum(_floats(not_equal(weights, 0)), list(range(1, len(weights.shape))))
    return multiply(present, _floats(reduce_prod(slice_(shapes.shape(losses), [len(weights.shape)], [-1]))))


def compute_weighted_loss(losses: Operand, weights: Operand = 1.0, scope: str | None = None) -> Tensor:
    """The weighted sum of `losses`, over the number of them that have a weight. It joins the collection LOSSES."""
    with name_scope(scope, "weighted_loss", [losses, weights]):
        given = convert_to_tensor(losses)
        losses = _floats(given if _rank_of(given, "losses") else shapes.reshape(given, [1]))
        weights = _floats(convert_to_tensor(weights))
        if _rank_of(weights, "weights") > 1 and weights.shape[-1].value == 1:
            weights = shapes.squeeze(weights, [-1])
        total = _weighted_sum(losses, weights)
        count = reduce_sum(_counts(losses, weights))
        mean = cast(div_no_nan(reduce_sum(total), count, name="value"), given.dtype.base_dtype)
        add_loss(mean)
        return mean


def _alike(predictions: Operand, labels: Operand | None) -> tuple[Tensor, Tensor]:
    if labels is None:
        raise ValueError("labels must not be None.")
    predictions = convert_to_tensor(predictions)
    labels = convert_to_tensor(labels)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return predictions, labels


def absolute_difference(
    predictions: Operand, labels: Operand | None = None, weights: Operand = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean of `|predictions - labels|`."""
    with name_scope(scope, "absolute_difference", [predictions, labels, weights]) as scope:
        predictions, labels = map(_floats, _alike(predictions, labels))
        return compute_weighted_loss(abs(subtract(predictions, labels)), weights, scope)


def mean_squared_error(
    predictions: Operand, labels: Operand | None = None, weights: Operand = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean of `(predictions - labels) ** 2`."""
    with name_scope(scope, "mean_squared_error", [predictions, labels, weights]) as scope:
        predictions, labels = map(_floats, _alike(predictions, labels))
        return compute_weighted_loss(squared_difference(predictions, labels), weights, scope)


def mean_pairwise_squared_error(
    predictions: Operand, labels: Operand | None = None, weights: Operand = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted sum over examples of the mean squared error of the differences between two of their elements."""
    with name_scope(scope, "mean_pairwise_squared_error", [predictions, labels, weights]):
        predictions, labels = map(_floats, _alike(predictions, labels))
        weights = _floats(convert_to_tensor(weights))
        _rank_of(weights, "weights")
        errors = subtract(predictions, labels)
        axes = list(range(1, _rank_of(errors, "predictions")))
        squares = reduce_sum(square(errors), axes)
        counts = _counts(errors, weights)
        second_moments = 2.0 * div_no_nan(squares, counts, name="value")
        squared_means = 2.0 * div_no_nan(square(reduce_sum(errors, axes)), square(counts), name="value")
        total = _weighted_sum(second_moments - squared_means, weights)
        loss = where(reduce_sum(counts) > 0, total, filling.zeros_like(total), name="value")
        add_loss(loss)
        return loss


def log_loss(
    predictions: Operand,
    labels: Operand | None = None,
    weights: Operand = 1.0,
    epsilon: float = 1e-07,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross entropy of predicted probabilities."""
    with name_scope(scope, "log_loss", [predictions, labels, weights]) as scope:
        predictions, labels = map(_floats, _alike(predictions, labels))
        losses = -multiply(labels, log(predictions + epsilon)) - multiply(1 - labels, log(1 - predictions + epsilon))
        return compute_weighted_loss(losses, weights, scope)


def cosine_distance(
    predictions: Operand,
    labels: Operand | None = None,
    axis: int | None = None,
    weights: Operand = 1.0,
    scope: str | None = None,
    dim: int | None = None,
) -> Tensor:
    """The weighted mean of one minus the dot product along `axis`."""
    axis = shapes.either_keyword("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("cosine_distance needs an `axis`.")
    with name_scope(scope, "cosine_distance_loss", [predictions, labels, weights]) as scope:
        predictions, labels = map(_floats, _alike(predictions, labels))
        return compute_weighted_loss(1 - reduce_sum(multiply(predictions, labels), [axis]), weights, scope)


def hinge_loss(logits: Operand, labels: Operand | None = None, scope: str | None = None) -> Tensor:
    """The hinge loss of each element. It joins no collection."""
    with name_scope(scope, "hinge_loss", [logits, labels]):
        logits, labels = _alike(logits, labels)
        labels = _floats(labels)
        ones = filling.ones_like(labels)
        return relu(subtract(ones, multiply(subtract(2 * labels, ones), logits)))


def sigmoid_cross_entropy(
    logits: Operand,
    multi_class_labels: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross entropy of independent yes-or-no labels."""
    with name_scope(scope, "sigmoid_cross_entropy_loss", [logits, multi_class_labels, weights]) as scope:
        logits, labels = _alike(logits, multi_class_labels)
        labels = cast(labels, logits.dtype.base_dtype)
        if label_smoothing > 0:
            labels = labels * (1 - label_smoothing) + 0.5 * label_smoothing
        losses = cross_entropy.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope)


def softmax_cross_entropy(
    logits: Operand,
    onehot_labels: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross entropy of one-hot labels."""
    with name_scope(scope, "softmax_cross_entropy_loss", [logits, onehot_labels, weights]) as scope:
        logits, labels = _alike(logits, onehot_labels)
        labels = cast(labels, logits.dtype.base_dtype)
        if label_smoothing > 0:
            share = label_smoothing / cast(shapes.shape(labels)[1], labels.dtype)
            labels = labels * (1.0 - label_smoothing) + share
        losses = cross_entropy.softmax_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope)


def sparse_softmax_cross_entropy(
    logits: Operand, labels: Operand, weights: Operand = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean cross entropy of class numbers."""
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]) as scope:
        labels = shapes.reshape(labels, [shapes.shape(labels)[0]])
        losses = cross_entropy.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope)
