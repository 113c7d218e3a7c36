"""`tf.losses`: weighted losses that join the collection LOSSES.

Weights are a scalar, or have the rank of the unreduced losses.
"""

from __future__ import annotations

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collection, control_dependencies, get_collection, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks import weighting
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.core import stop_gradient
from gpugraph.ops.array.selecting import where
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.arithmetic import div_no_nan, multiply, subtract
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import log
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn import cross_entropy
from gpugraph.ops.nn.activations import relu
from gpugraph.training.optimizers import replicas


class Reduction:
    """How weighted losses become a scalar: not at all, by their sum, or by their sum over a count.

    MEAN divides by the sum of the weights.
    """

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        """Every reduction."""
        return cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, cls.SUM_BY_NONZERO_WEIGHTS

    @classmethod
    def validate(cls, key: str) -> None:
        """Raise a ValueError unless `key` is a reduction."""
        if key not in cls.all():
            raise ValueError(f"Invalid Reduction Key {key!r}. The reductions are {', '.join(cls.all())}.")


def add_loss(loss: Tensor, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    """Count a loss made elsewhere in the total."""
    if loss_collection:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = GraphKeys.LOSSES) -> list[Tensor]:
    """The losses made so far."""
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Tensor]:
    """The regularizers' penalties."""
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(scope: str | None = None, name: str = "total_regularization_loss") -> Tensor:
    """The sum of the regularizers' penalties; 0 if there are none."""
    penalties = get_regularization_losses(scope)
    return arithmetic.add_n(penalties, name=name) if penalties else constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    """The sum of the losses made so far, and of the regularizers' penalties."""
    penalties = get_regularization_losses(scope) if add_regularization_losses else []
    return arithmetic.add_n(get_losses(scope) + penalties, name=name)


def compute_weighted_loss(
    losses: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """`losses` times `weights`, reduced. The sums are taken in float32, and a count of 0 gives 0."""
    Reduction.validate(reduction)
    replicas.note_loss(is_sum=reduction == Reduction.SUM)
    with name_scope(scope, "weighted_loss", (losses, weights)):
        with control_dependencies([weighting.assert_broadcastable(weights, losses)]):
            losses = convert_to_tensor(losses)
            dtype = losses.dtype.base_dtype
            losses = cast(losses, dtypes.float32)
            weights = cast(weights, dtypes.float32)
            loss = multiply(losses, weights)
            if reduction != Reduction.NONE:
                loss = reduce_sum(loss)
            if reduction not in (Reduction.NONE, Reduction.SUM):
                count = _count(losses, weights, reduction)
                loss = div_no_nan(reduce_sum(loss), count, name="value")
            loss = cast(loss, dtype)
        add_loss(loss, loss_collection)
        return loss


def _count(losses: Tensor, weights: Tensor, reduction: str) -> Tensor:
    if reduction == Reduction.MEAN:
        return reduce_sum(filling.ones_like(losses) * weights)
    if reduction == Reduction.SUM_BY_NONZERO_WEIGHTS:
        return _present(losses, weights)
    with name_scope("num_elements") as scope:
        return cast(shapes.size(losses, name=scope), losses.dtype)


def _present(losses: Tensor, weights: Tensor, per_example: bool = False) -> Tensor:
    """How many of the losses have a weight."""
    with name_scope("num_present") as scope:
        present = where(equal(weights, 0.0), filling.zeros_like(weights), filling.ones_like(weights))
        present = weighting.broadcast_weights(present, losses)
        axes = filling.range_(1, shapes.rank(present)) if per_example else None
        return reduce_sum(present, axes, keepdims=per_example, name=scope)


def _paired(
    labels: Operand | None, predictions: Operand | None, dtype: DTypeLike | None = dtypes.float32
) -> tuple[Tensor, Tensor]:
    """Both in one dtype, by default float32, once their shapes are seen to agree. None stands for the predictions'."""
    if labels is None:
        raise ValueError("labels must not be None.")
    if predictions is None:
        raise ValueError("predictions must not be None.")
    predictions = convert_to_tensor(predictions) if dtype is None else cast(predictions, dtype)
    labels = cast(labels, predictions.dtype.base_dtype)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return labels, predictions


def absolute_difference(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """`|predictions - labels|`, weighted and reduced."""
    with name_scope(scope, "absolute_difference", (predictions, labels, weights)) as scope:
        labels, predictions = _paired(labels, predictions)
        return compute_weighted_loss(abs(subtract(predictions, labels)), weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """`(predictions - labels) ** 2`, weighted and reduced."""
    with name_scope(scope, "mean_squared_error", (predictions, labels, weights)) as scope:
        labels, predictions = _paired(labels, predictions)
        losses = arithmetic.squared_difference(predictions, labels)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def cosine_distance(
    labels: Operand,
    predictions: Operand,
    axis: int | None = None,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    dim: int | None = None,
) -> Tensor:
    """One minus the dot product along `axis`, weighted and reduced. The vectors should have length 1."""
    axis = shapes.either_keyword("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("You must specify 'axis'.")
    with name_scope(scope, "cosine_distance_loss", (predictions, labels, weights)) as scope:
        labels, predictions = _paired(labels, predictions)
        losses = 1 - reduce_sum(multiply(predictions, labels), (axis,), keepdims=True)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: Operand,
    logits: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """How far each logit is from lying beyond 1 (for the label 1) or -1 (for 0), weighted and reduced."""
    with name_scope(scope, "hinge_loss", (logits, labels, weights)) as scope:
        labels, logits = _paired(labels, logits)
        ones = filling.ones_like(labels)
        losses = relu(subtract(ones, multiply(subtract(2 * labels, ones), logits)))
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    delta: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Half the squared error up to `delta`, and linear beyond it; weighted and reduced."""
    with name_scope(scope, "huber_loss", (predictions, labels, weights)) as scope:
        labels, predictions = _paired(labels, predictions)
        error = abs(subtract(predictions, labels))
        near = arithmetic.minimum(error, delta)
        beyond = subtract(error, near)
        losses = arithmetic.add(multiply(constant(0.5), multiply(near, near)), multiply(delta, beyond))
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def log_loss(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    epsilon: float = 1e-07,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The cross entropy of predicted probabilities, weighted and reduced. `epsilon` keeps logarithms finite."""
    with name_scope(scope, "log_loss", (predictions, labels, weights)) as scope:
        labels, predictions = _paired(labels, predictions)
        losses = -multiply(labels, log(predictions + epsilon)) - multiply(1 - labels, log(1 - predictions + epsilon))
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
) -> Tensor:
    """The squared error of the differences between an example's elements: the mean over pairs, summed over examples."""
    with name_scope(scope, "mean_pairwise_squared_error", (predictions, labels, weights)):
        weights = cast(weights, dtypes.float32)
        labels, predictions = _paired(labels, predictions)
        with control_dependencies([weighting.assert_broadcastable(weights, labels)]):
            errors = subtract(predictions, labels)
            axes = filling.range_(1, shapes.rank(errors))
            squares = reduce_sum(arithmetic.square(errors), axes, keepdims=True)
            count = _present(errors, weights, per_example=True)
            spread = 2.0 * div_no_nan(squares, arithmetic.maximum(count - 1, 0), name="value")
            squared_sum = arithmetic.square(reduce_sum(errors, axes, keepdims=True))
            shift = 2.0 * div_no_nan(squared_sum, arithmetic.maximum(multiply(count, count - 1), 0), name="value")
            loss = reduce_sum(multiply(spread - shift, weights))
            loss = where(reduce_sum(count) > 0, loss, filling.zeros_like(loss), name="value")
        add_loss(loss, loss_collection)
        return loss


def smoothed_binary(labels: Tensor, smoothing: float) -> Tensor:
    """Labels moved towards one half."""
    return labels * (1 - smoothing) + 0.5 * smoothing if smoothing > 0 else labels


def smoothed_classes(labels: Tensor, smoothing: float) -> Tensor:
    """One-hot labels moved towards the uniform distribution."""
    if not smoothing > 0:
        return labels
    floor = smoothing / cast(shapes.shape(labels)[-1], labels.dtype)
    return labels * (1.0 - smoothing) + floor


def sigmoid_cross_entropy(
    multi_class_labels: Operand,
    logits: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The cross entropy of independent yes-or-no labels, weighted and reduced."""
    with name_scope(scope, "sigmoid_cross_entropy_loss", (logits, multi_class_labels, weights)) as scope:
        labels, logits = _paired(multi_class_labels, logits, None)
        labels = smoothed_binary(labels, label_smoothing)
        losses = cross_entropy.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Operand,
    logits: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The cross entropy of one-hot labels, weighted and reduced. No gradient reaches the labels."""
    with name_scope(scope, "softmax_cross_entropy_loss", (logits, onehot_labels, weights)) as scope:
        labels, logits = _paired(onehot_labels, logits, None)
        labels = stop_gradient(smoothed_classes(labels, label_smoothing), name="labels_stop_gradient")
        losses = cross_entropy.softmax_cross_entropy_with_logits_v2(labels=labels, logits=logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: Operand,
    logits: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The cross entropy of class numbers, weighted and reduced."""
    if labels is None or logits is None:
        raise ValueError("labels and logits must not be None.")
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", (logits, labels, weights)) as scope:
        labels, logits = weighting.remove_squeezable_dimensions(labels, logits, expected_rank_diff=1)
        weights = weighting.squeezed_to(convert_to_tensor(weights), labels)
        losses = cross_entropy.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)
