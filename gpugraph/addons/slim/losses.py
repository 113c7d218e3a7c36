"""`contrib.losses`, also `slim.losses`: predictions come before labels, and weights span the losses' first axes."""

from __future__ import annotations

from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.losses import weighted
from gpugraph.ops.array import shapes
from gpugraph.ops.array.joining import concat
from gpugraph.ops.math.casts import cast

# Weights are the only difference in meaning, so each loss is the newer one before its weighting.
_UNWEIGHTED: dict[str, Any] = {"loss_collection": None, "reduction": weighted.Reduction.NONE}


def compute_weighted_loss(losses: Any, weights: Any = 1.0, scope: str | None = None) -> Tensor:
    """The weighted sum of `losses`, over the number of them that have a weight. It joins the collection LOSSES."""
    losses, weights = convert_to_tensor(losses), cast(weights, dtypes.float32)
    if None in (losses.shape.rank, weights.shape.rank):
        raise ValueError(f"The ranks of losses and weights must be known: {losses.shape} and {weights.shape}.")
    if weights.shape.rank > 1 and weights.shape[-1].value == 1:
        weights = shapes.squeeze(weights, [-1])
    if 0 < weights.shape.rank < losses.shape.rank:
        ones = [1] * (losses.shape.rank - weights.shape.rank)
        weights = shapes.reshape(weights, concat([shapes.shape(weights), ones], 0))
    return weighted.compute_weighted_loss(losses, weights, scope)


def _reweighted(
    loss: Any, scope: str | None, default_scope: str, weights: Any, *operands: Any, **options: Any
) -> Tensor:
    with name_scope(scope, default_scope, operands) as scope:
        return compute_weighted_loss(loss(*operands, **options, **_UNWEIGHTED, scope=scope), weights, scope)


def absolute_difference(predictions: Any, labels: Any = None, weights: Any = 1.0, scope: str | None = None) -> Tensor:
    """The weighted mean of `|predictions - labels|`."""
    return _reweighted(weighted.absolute_difference, scope, "absolute_difference", weights, labels, predictions)


def mean_squared_error(predictions: Any, labels: Any = None, weights: Any = 1.0, scope: str | None = None) -> Tensor:
    """The weighted mean of `(predictions - labels) ** 2`."""
    return _reweighted(weighted.mean_squared_error, scope, "mean_squared_error", weights, labels, predictions)


def log_loss(
    predictions: Any, labels: Any = None, weights: Any = 1.0, epsilon: float = 1e-07, scope: str | None = None
) -> Tensor:
    """The weighted mean cross entropy of predicted probabilities."""
    return _reweighted(weighted.log_loss, scope, "log_loss", weights, labels, predictions, epsilon=epsilon)


def cosine_distance(
    predictions: Any,
    labels: Any = None,
    axis: int | None = None,
    weights: Any = 1.0,
    scope: str | None = None,
    dim: int | None = None,
) -> Tensor:
    """The weighted mean of one minus the dot product along `axis`."""
    axis = shapes.either_keyword("axis", axis, "dim", dim)
    return _reweighted(weighted.cosine_distance, scope, "cosine_distance_loss", weights, labels, predictions, axis=axis)


def hinge_loss(logits: Any, labels: Any = None, scope: str | None = None) -> Tensor:
    """The hinge loss of each item. It joins no collection."""
    return weighted.hinge_loss(labels, logits, scope=scope, **_UNWEIGHTED)


def sigmoid_cross_entropy(
    logits: Any, multi_class_labels: Any, weights: Any = 1.0, label_smoothing: float = 0, scope: str | None = None
) -> Tensor:
    """The weighted mean cross entropy of independent yes-or-no labels."""
    loss, name = weighted.sigmoid_cross_entropy, "sigmoid_cross_entropy_loss"
    return _reweighted(loss, scope, name, weights, multi_class_labels, logits, label_smoothing=label_smoothing)


def softmax_cross_entropy(
    logits: Any, onehot_labels: Any, weights: Any = 1.0, label_smoothing: float = 0, scope: str | None = None
) -> Tensor:
    """The weighted mean cross entropy of one-hot labels."""
    loss, name = weighted.softmax_cross_entropy, "softmax_cross_entropy_loss"
    return _reweighted(loss, scope, name, weights, onehot_labels, logits, label_smoothing=label_smoothing)


def sparse_softmax_cross_entropy(logits: Any, labels: Any, weights: Any = 1.0, scope: str | None = None) -> Tensor:
    """The weighted mean cross entropy of class numbers."""
    loss, name = weighted.sparse_softmax_cross_entropy, "sparse_softmax_cross_entropy_loss"
    return _reweighted(loss, scope, name, weights, labels, logits)
