"""Losses over very many classes, which look at the true classes and a sample of the others."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.dtypes import int32, int64
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.types import EmbeddingTable
from gpugraph.ops.array import filling
from gpugraph.ops.array.core import stop_gradient
from gpugraph.ops.array.joining import concat, stack
from gpugraph.ops.array.shapes import expand_dims, reshape, shape
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import log
from gpugraph.ops.nn import cross_entropy
from gpugraph.ops.random import candidates
from gpugraph.ops.sparse import structure


def nce_loss(
    weights: EmbeddingTable,
    biases: EmbeddingTable,
    labels: Operand,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[Operand] | None = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str = "nce_loss",
) -> Tensor:
    """Each example's noise-contrastive loss (Gutmann and Hyvärinen, 2010).

    `weights` has a row for each class. `sampled_values` is a sampler's result, by default the log-uniform one's.
    """
    logits, targets = sampled_logits(
        weights,
        biases,
        labels,
        inputs,
        num_sampled,
        num_classes,
        num_true,
        sampled_values,
        remove_accidental_hits=remove_accidental_hits,
        partition_strategy=partition_strategy,
        name=name,
    )
    losses = cross_entropy.sigmoid_cross_entropy_with_logits(labels=targets, logits=logits, name="sampled_losses")
    return _row_sums(losses)


def sampled_softmax_loss(
    weights: EmbeddingTable,
    biases: EmbeddingTable,
    labels: Operand,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[Operand] | None = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    """Each example's cross entropy over its true classes and the sampled ones (Jean et al., 2014). See `nce_loss`."""
    logits, targets = sampled_logits(
        weights,
        biases,
        labels,
        inputs,
        num_sampled,
        num_classes,
        num_true,
        sampled_values,
        remove_accidental_hits=remove_accidental_hits,
        partition_strategy=partition_strategy,
        name=name,
        seed=seed,
    )
    targets = stop_gradient(targets, name="labels_stop_gradient")
    return cross_entropy.softmax_cross_entropy_with_logits_v2(labels=targets, logits=logits)


def sampled_logits(
    weights: EmbeddingTable,
    biases: EmbeddingTable,
    labels: Operand,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Sequence[Operand] | None = None,
    subtract_log_q: bool = True,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = None,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The logits of the true classes and then of the candidates, and the targets for them."""
    with name_scope(name, "compute_sampled_logits", [weights, biases, inputs, labels]):
        sample = _Sample(labels, num_true, num_sampled, num_classes, sampled_values, seed)
        return sample.scored(weights, biases, inputs, subtract_log_q, remove_accidental_hits, partition_strategy)


def _row_sums(matrix: Tensor) -> Tensor:
    return reshape(matmul(matrix, filling.ones(stack([shape(matrix)[1], 1]), matrix.dtype)), [-1])


class _Sample:
    """A batch's true classes, and the candidates that they are set against."""

    def __init__(
        self,
        labels: Operand,
        num_true: int,
        num_sampled: int,
        num_classes: int,
        drawn: Sequence[Operand] | None,
        seed: int | None,
    ) -> None:
        self._labels = cast(labels, int64)
        self._num_true = num_true
        self._num_sampled = num_sampled
        self._flat_labels = reshape(self._labels, [-1])
        if drawn is None:
            drawn = candidates.log_uniform_candidate_sampler(
                self._labels, num_true, num_sampled, True, num_classes, seed
            )
        sampled, self._true_counts, self._sampled_counts = map(stop_gradient, drawn)
        self._sampled = cast(sampled, int64)

    def scored(
        self,
        weights: EmbeddingTable,
        biases: EmbeddingTable,
        inputs: TensorLike,
        corrects: bool,
        remove_hits: bool,
        strategy: str,
    ) -> tuple[Tensor, Tensor]:
        """The logits of the true classes and then the candidates, and the targets. `corrects` subtracts log counts."""
        labels = self._flat_labels
        ids = concat([self._flat_labels, self._sampled], 0)
        rows = cast(embedding_lookup(weights, ids, strategy), inputs.dtype)
        true_rows = slice_(rows, [0, 0], stack([shape(labels)[0], -1]))
        sampled = matmul(inputs, slice_(rows, stack([shape(labels)[0], 0]), [-1, -1]), transpose_b=True)
        offsets = cast(embedding_lookup(biases, ids, strategy), inputs.dtype)
        true_offsets = slice_(offsets, [0], shape(labels))
        sampled_offsets = slice_(offsets, shape(labels), [-1])
        true = self._dots(inputs, true_rows) + reshape(true_offsets, [-1, self._num_true])
        sampled += sampled_offsets
        if remove_hits:
            sampled += self._hit_penalties(sampled.dtype)
        if corrects:
            true -= cast(log(self._true_counts), true.dtype)
            sampled -= cast(log(self._sampled_counts), sampled.dtype)
        logits = concat([true, sampled], 1)
        return logits, concat([filling.ones_like(true) / self._num_true, filling.zeros_like(sampled)], 1)

    def _dots(self, inputs: TensorLike, rows: Tensor) -> Tensor:
        depth = shape(rows)[1:2]
        by_example = concat([[-1, self._num_true], depth], 0)
        terms = arithmetic.multiply(expand_dims(inputs, 1), reshape(rows, by_example))
        return reshape(_row_sums(reshape(terms, concat([[-1], depth], 0))), [-1, self._num_true])

    def _hit_penalties(self, dtype: DTypeLike) -> Tensor:
        examples, positions, penalties = candidates.compute_accidental_hits(self._labels, self._sampled, self._num_true)
        places = concat([reshape(examples, [-1, 1]), reshape(cast(positions, int32), [-1, 1])], 1, "sparse_indices")
        size = concat([shape(self._labels)[:1], expand_dims(self._num_sampled, 0)], 0)
        return structure.sparse_to_dense(places, size, cast(penalties, dtype), 0.0, validate_indices=False)
