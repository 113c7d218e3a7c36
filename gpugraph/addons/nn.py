"""`tf.contrib.nn`."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import (
    int64,
)
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.losses import sampled
from gpugraph.networks.types import EmbeddingTable
from gpugraph.ops.array import core, filling, gathering, shapes
from gpugraph.ops.array.sorting import top_k
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import arithmetic, reductions
from gpugraph.ops.math.casts import cast
from gpugraph.ops.nn import activations, cross_entropy
from gpugraph.ops.random import candidates
from gpugraph.ops.random.sampling import random_uniform

_SELU_FLOOR = -1.7580993408473766


def alpha_dropout(
    x: Operand,
    keep_prob: Scalar,
    noise_shape: Operand | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """The dropout for `selu`, which keeps a mean of 0 and a variance of 1 (Klambauer et al., 2017)."""
    with name_scope(name, "alpha_dropout", [x]):
        x = convert_to_tensor(x, name="x")
        if not isinstance(keep_prob, TensorLike) and not 0 < keep_prob <= 1:
            raise ValueError(f"keep_prob must be above 0 and at most 1, not {keep_prob}.")
        chance = convert_to_tensor(keep_prob, x.dtype, "keep_prob")
        chance.shape.assert_has_rank(0)
        if constant_value(chance) == 1:
            return x
        noise = random_uniform(shapes.shape(x) if noise_shape is None else noise_shape, dtype=x.dtype, seed=seed)
        kept = cast(noise >= 1.0 - chance, x.dtype)
        dropped = x * kept + _SELU_FLOOR * (1 - kept)
        gain = (chance + chance * (1 - chance) * _SELU_FLOOR**2) ** -0.5
        shift = -gain * _SELU_FLOOR * (1 - chance)
        return gain * dropped + shift


def scaled_softplus(x: Operand, alpha: Operand, clip: Operand | None = None, name: str | None = None) -> Tensor:
    """`alpha * softplus(x / alpha)`, at most `clip`. It nears `relu` as `alpha` nears 0."""
    with name_scope(name, "scaled_softplus", [x, alpha, clip]):
        x = convert_to_tensor(x, name="x")
        alpha = convert_to_tensor(alpha, x.dtype, "alpha")
        result = alpha * activations.softplus(x / alpha)
        return result if clip is None else arithmetic.minimum(result, convert_to_tensor(clip, x.dtype, "clip"))


def deprecated_flipped_sigmoid_cross_entropy_with_logits(
    logits: Operand, targets: Operand, name: str | None = None
) -> Tensor:
    """`sigmoid_cross_entropy_with_logits`, with the arguments in their order before TensorFlow 1.0."""
    return cross_entropy.sigmoid_cross_entropy_with_logits(labels=targets, logits=logits, name=name)


def deprecated_flipped_softmax_cross_entropy_with_logits(
    logits: Operand, labels: Operand, dim: int = -1, name: str | None = None
) -> Tensor:
    """`softmax_cross_entropy_with_logits`, with the arguments in their order before TensorFlow 1.0."""
    return cross_entropy.softmax_cross_entropy_with_logits(labels=labels, logits=logits, dim=dim, name=name)


def deprecated_flipped_sparse_softmax_cross_entropy_with_logits(
    logits: Operand, labels: Operand, name: str | None = None
) -> Tensor:
    """`sparse_softmax_cross_entropy_with_logits`, with the arguments in their order before TensorFlow 1.0."""
    return cross_entropy.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits, name=name)


def sampled_sparse_softmax_loss(
    weights: EmbeddingTable,
    biases: EmbeddingTable,
    labels: Operand,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    sampled_values: Sequence[Operand] | None = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str = "sampled_sparse_softmax_loss",
) -> Tensor:
    """`sampled_softmax_loss` for one true class in each example."""
    logits, _ = sampled.sampled_logits(
        weights,
        biases,
        labels,
        inputs,
        num_sampled,
        num_classes,
        sampled_values=sampled_values,
        remove_accidental_hits=remove_accidental_hits,
        partition_strategy=partition_strategy,
        name=name,
    )
    firsts = shapes.squeeze(filling.zeros([shapes.shape(logits)[0], 1], int64), [1])
    return cross_entropy.sparse_softmax_cross_entropy_with_logits(labels=firsts, logits=logits)


def rank_sampled_softmax_loss(
    weights: EmbeddingTable,
    biases: EmbeddingTable,
    labels: Operand,
    inputs: TensorLike,
    num_sampled: int,
    num_resampled: int,
    num_classes: int,
    num_true: int,
    sampled_values: Sequence[Operand] | None,
    resampling_temperature: Scalar,
    remove_accidental_hits: bool,
    partition_strategy: str,
    name: str | None = None,
) -> Tensor:
    """`sampled_softmax_loss` over the `num_resampled` candidates that the batch rates highest (Bai et al., 2017)."""
    if not num_resampled < num_sampled <= num_classes:
        given = f"{num_resampled}, {num_sampled} and {num_classes}"
        raise ValueError(f"Expected num_resampled < num_sampled <= num_classes, got {given}.")
    with name_scope(name, "rank_sampled_softmax_loss", [weights, biases, labels, inputs]) as scope:
        if not sampled_values:
            sampled_values = candidates.learned_unigram_candidate_sampler(
                labels, num_true, num_sampled, True, num_classes
            )
        classes, true_counts, counts = map(core.stop_gradient, sampled_values)
        cooled = inputs / resampling_temperature
        logits = matmul(embedding_lookup(weights, classes, partition_strategy), cooled, transpose_b=True)
        offsets = shapes.reshape(embedding_lookup(biases, classes, partition_strategy), [-1])
        ratings = reductions.reduce_logsumexp(logits, 1) + offsets / resampling_temperature
        _, best = top_k(ratings, num_resampled, sorted=False)
        kept = gathering.gather(classes, best), true_counts, gathering.gather(counts, best)
        return sampled.sampled_softmax_loss(
            weights,
            biases,
            labels,
            inputs,
            num_resampled,
            num_classes,
            num_true,
            kept,
            remove_accidental_hits,
            partition_strategy,
            scope,
        )
