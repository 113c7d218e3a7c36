"""`contrib.losses.metric_learning`: losses that draw the embeddings of one class together. None joins a collection."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.core import stop_gradient
from gpugraph.ops.array.joining import stack
from gpugraph.ops.array.selecting import where, where_v2
from gpugraph.ops.io.printing import Print
from gpugraph.ops.linalg.diagonals import eye
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.arithmetic import maximum, minimum, square, squared_difference
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.elementary import exp, log, sqrt
from gpugraph.ops.math.reductions import reduce_any, reduce_max, reduce_mean, reduce_min, reduce_sum
from gpugraph.ops.nn.cross_entropy import softmax_cross_entropy_with_logits
from gpugraph.ops.sparse.structure import sparse_tensor_to_dense


def pairwise_distance(feature: Operand, squared: bool = False) -> Tensor:
    """The Euclidean distance between each two rows. Where it is 0, so is its gradient."""
    rows = convert_to_tensor(feature)
    lengths = reduce_sum(square(rows), [1], keepdims=True)
    squares = lengths + shapes.transpose(lengths) - 2.0 * matmul(rows, rows, transpose_b=True)
    is_apart = (squares > 0) & equal(eye(shapes.shape(rows)[0]), 0)
    distances = squares if squared else sqrt(where(is_apart, squares, filling.ones_like(squares)))
    return where(is_apart, distances, filling.zeros_like(distances))


def _same_class(labels: Operand) -> Tensor:
    labels = convert_to_tensor(labels)
    labels.shape.assert_has_rank(1)
    return equal(shapes.expand_dims(labels, 1), labels)


def _positive_pairs(is_same: Tensor) -> Tensor:
    return cast(is_same, dtypes.float32) - eye(shapes.shape(is_same)[0])


def contrastive_loss(
    labels: Operand, embeddings_anchor: Operand, embeddings_positive: Operand, margin: float = 1.0
) -> Tensor:
    """Hadsell, Chopra and LeCun's loss. A pair labelled 1 is drawn together, and one labelled 0 to `margin` apart."""
    distances = sqrt(reduce_sum(squared_difference(embeddings_anchor, embeddings_positive), 1))
    similar = cast(labels, dtypes.float32)
    losses = similar * square(distances) + (1.0 - similar) * square(maximum(margin - distances, 0.0))
    return reduce_mean(losses, name="contrastive_loss")


def triplet_semihard_loss(labels: Operand, embeddings: Operand, margin: float = 1.0) -> Tensor:
    """FaceNet's loss. A pair's negative is the nearest that is farther than its positive, or else the farthest."""
    distances = pairwise_distance(embeddings, squared=True)
    is_same = _same_class(labels)
    # The axes are the anchor, the positive and the negative.
    to_negative = shapes.expand_dims(distances, 1)
    is_farther = shapes.expand_dims(~is_same, 1) & (to_negative > shapes.expand_dims(distances, 2))
    beyond_all = stop_gradient(reduce_max(distances)) + 1.0
    nearest = reduce_min(where_v2(is_farther, to_negative, beyond_all), 2)
    farthest = reduce_max(where_v2(is_same, 0.0, distances), 1, keepdims=True)
    losses = margin + distances - where_v2(reduce_any(is_farther, 2), nearest, farthest)
    pairs = _positive_pairs(is_same)
    return reduce_sum(maximum(losses * pairs, 0.0)) / reduce_sum(pairs)


def lifted_struct_loss(labels: Operand, embeddings: Operand, margin: float = 1.0) -> Tensor:
    """Song et al.'s loss, which weighs each positive pair against all the negatives of both its ends."""
    distances = pairwise_distance(embeddings)
    is_same = _same_class(labels)
    nearness = margin - distances
    lowest = reduce_min(nearness)
    # Each pair's log-sum-exp is shifted by its largest term.
    shift = stop_gradient(reduce_max(where_v2(is_same, lowest, nearness), 1, keepdims=True))
    sums = reduce_sum(exp(minimum(nearness, shift) - shift) * cast(~is_same, dtypes.float32), 1, keepdims=True)
    pair_shift = maximum(shift, shapes.transpose(shift))
    shares = sums * exp(shift - pair_shift)
    losses = pair_shift + log(shares + shapes.transpose(shares)) + distances
    pairs = _positive_pairs(is_same)
    return 0.5 * reduce_sum(square(maximum(losses * pairs, 0.0))) / reduce_sum(pairs)


def _npairs(overlaps: Tensor, anchors: Operand, positives: Operand, reg_lambda: float, print_losses: bool) -> Tensor:
    lengths = [reduce_mean(reduce_sum(square(each), 1)) for each in (anchors, positives)]
    penalty = 0.25 * reg_lambda * (lengths[0] + lengths[1])
    targets = overlaps / reduce_sum(overlaps, 1, keepdims=True)
    losses = softmax_cross_entropy_with_logits(labels=targets, logits=matmul(anchors, positives, transpose_b=True))
    loss = reduce_mean(losses, name="xentropy")
    return penalty + (Print(loss, ["cross entropy:", loss, "l2loss:", penalty]) if print_losses else loss)


def npairs_loss(
    labels: Operand,
    embeddings_anchor: Operand,
    embeddings_positive: Operand,
    reg_lambda: float = 0.002,
    print_losses: bool = False,
) -> Tensor:
    """Sohn's N-pair loss: the cross entropy of each anchor's dot products with the positives, and an L2 penalty."""
    overlaps = cast(_same_class(labels), dtypes.float32)
    return _npairs(overlaps, embeddings_anchor, embeddings_positive, reg_lambda, print_losses)


def npairs_loss_multilabel(
    sparse_labels: Sequence[SparseTensor],
    embeddings_anchor: Operand,
    embeddings_positive: Operand,
    reg_lambda: float = 0.002,
    print_losses: bool = False,
) -> Tensor:
    """`npairs_loss`, where each example has a sparse row of 1s for its classes, and pairs count those they share."""
    if not all(isinstance(each, SparseTensor) for each in sparse_labels):
        raise TypeError(f"sparse_labels must be a list of SparseTensors, not {sparse_labels!r}.")
    rows = stack([shapes.reshape(sparse_tensor_to_dense(each), [-1]) for each in sparse_labels])
    rows = cast(rows, dtypes.float32)
    overlaps = reduce_sum(minimum(shapes.expand_dims(rows, 1), rows), 2)
    return _npairs(overlaps, embeddings_anchor, embeddings_positive, reg_lambda, print_losses)
