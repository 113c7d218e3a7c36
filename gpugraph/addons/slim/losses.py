"""`contrib.losses`, also `slim.losses`: predictions come before labels, and weights span the losses' first axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.losses import weighted
from gpugraph.ops.array import shapes
from gpugraph.ops.array.joining import concat
from gpugraph.ops.math.casts import cast

# Weights are the only difference in meaning, so each loss is the newer one before its weighting.
_UNWEIGHTED: dict[str, Any] = {"loss_collection": None, "reduction": weighted.Reduction.NONE}


def compute_weighted_loss(losses: Operand, weights: Operand = 1.0, scope: str | None = None) -> Tensor:
    """The weighted sum of `losses`, over the number of them that have a weight. It joins the collection LOSSES."""
    losses = convert_to_tensor(losses)
    weights = cast(weights, dtypes.float32)
    if losses.shape.rank is None or weights.shape.rank is None:
        raise ValueError(f"The ranks of losses and weights must be known: {losses.shape} and {weights.shape}.")
    if weights.shape.rank > 1 and weights.shape[-1].value == 1:
        weights = shapes.squeeze(weights, [-1])
    if 0 < len(weights.shape) < len(losses.shape):
        ones = [1] * (len(losses.shape) - len(weights.shape))
        weights = shapes.reshape(weights, concat([shapes.shape(weights), ones], 0))
    return weighted.compute_weighted_loss(losses, weights, scope)


def _reweighted(
    loss: Callable[..., Tensor],
    scope: str | None,
    default_scope: str,
    weights: Operand,
    *operands: Operand | None,
    **options: float | None,
) -> Tensor:
    with name_scope(scope, default_scope, operands) as scope:
        return compute_weighted_loss(loss(*operands, **options, **_UNWEIGHTED, scope=scope), weights, scope)


def absolute_difference(
    predictions: Operand, labels: Operand | None = None, weights: Operand = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean of `|predictions - labels|`."""
    return _reweighted(weighted.absolute_difference, scope, "absolute_difference", weights, labels, predictions)


def mean_squared_error(
    predictions: Operand, labels: Operand | None = None, weights: Operand = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean of `(predictions - labels) ** 2`."""
    return _reweighted(weighted.mean_squared_error, scope, "mean_squared_error", weights, labels, predictions)


def log_loss(
    predictions: Operand,
    labels: Operand | None = None,
    weights: Operand = 1.0,
    epsilon: float = 1e-07,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross entropy of predicted probabilities."""
    return _reweighted(weighted.log_loss, scope, "log_loss", weights, labels, predictions, epsilon=epsilon)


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
    return _reweighted(weighted.cosine_distance, scope, "cosine_distance_loss", weights, labels, predictions, axis=axis)


def hinge_loss(logits: Operand, labels: Operand | None = None, scope: str | None = None) -> Tensor:
    """The hinge loss of each element. It joins no collection."""
    if labels is None:
        raise ValueError("labels must not be None.")
    return weighted.hinge_loss(labels, logits, scope=scope, **_UNWEIGHTED)


def sigmoid_cross_entropy(
    logits: Operand,
    multi_class_labels: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross entropy of independent yes-or-no labels."""
    loss = weighted.sigmoid_cross_entropy
    name = "sigmoid_cross_entropy_loss"
    return _reweighted(loss, scope, name, weights, multi_class_labels, logits, label_smoothing=label_smoothing)


def softmax_cross_entropy(
    logits: Operand,
    onehot_labels: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Tensor:
    """The weighted mean cross entropy of one-hot labels."""
    loss = weighted.softmax_cross_entropy
    name = "softmax_cross_entropy_loss"
    return _reweighted(loss, scope, name, weights, onehot_labels, logits, label_smoothing=label_smoothing)


def sparse_softmax_cross_entropy(
    logits: Operand, labels: Operand, weights: Operand = 1.0, scope: str | None = None
) -> Tensor:
    """The weighted mean cross entropy of class numbers."""
    loss = weighted.sparse_softmax_cross_entropy
    name = "sparse_softmax_cross_entropy_loss"
    return _reweighted(loss, scope, name, weights, labels, logits)
