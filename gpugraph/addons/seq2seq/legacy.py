"""Encoders, decoders and losses over lists with a tensor for each step, as in tf.contrib.legacy_seq2seq."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import float32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.rnn.cell_wrappers import EmbeddingWrapper, OutputProjectionWrapper
from gpugraph.networks.rnn.recurrence import static_rnn
from gpugraph.networks.types import Cell, Condition, Nested, ScopeLike
from gpugraph.ops.array import core, shapes
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math import arithmetic, casts, reductions
from gpugraph.ops.nn import activations
from gpugraph.ops.nn.cross_entropy import sparse_softmax_cross_entropy_with_logits
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.sharing import get_variable

Decoded = tuple[list[Tensor], Any]  # each step's output, and the last state


def rnn_decoder(
    decoder_inputs: Iterable[TensorLike],
    initial_state: Nested,
    cell: Cell,
    loop_function: Callable[[Tensor, int], Tensor] | None = None,
    scope: ScopeLike | None = None,
) -> Decoded:
    """Run `cell` over the inputs. After the first, `loop_function(last output, step)` replaces them if it is given."""
    outputs: list[Tensor] = []
    state = initial_state
    with variable_scope(scope or "rnn_decoder") as opened:
        for step, batch in enumerate(decoder_inputs):
            if step and loop_function is not None:
                with variable_scope("loop_function", reuse=True):
                    batch = loop_function(outputs[-1], step)
            if step:
                opened.reuse_variables()
            output, state = cell(batch, state)
            outputs.append(output)
    return outputs, state


def basic_rnn_seq2seq(
    encoder_inputs: Sequence[TensorLike],
    decoder_inputs: Sequence[TensorLike],
    cell: Cell,
    dtype: DTypeLike = float32,
    scope: ScopeLike | None = None,
) -> Decoded:
    """Encode with a copy of `cell`, which has variables of its own, and decode from its last state."""
    with variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, state, cell)


def tied_rnn_seq2seq(
    encoder_inputs: Sequence[TensorLike],
    decoder_inputs: Sequence[TensorLike],
    cell: Cell,
    loop_function: Callable[[Tensor, int], Tensor] | None = None,
    dtype: DTypeLike = float32,
    scope: ScopeLike | None = None,
) -> Decoded:
    """Encode and decode with the same variables."""
    scope = scope or "tied_rnn_seq2seq"
    with variable_scope("combined_tied_rnn_seq2seq") as opened:
        _, state = static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope)
        opened.reuse_variables()
        return rnn_decoder(decoder_inputs, state, cell, loop_function, scope)


def embedding_rnn_decoder(
    decoder_inputs: Sequence[TensorLike],
    initial_state: Nested,
    cell: Cell,
    num_symbols: int,
    embedding_size: int,
    output_projection: tuple[Operand, Operand] | None = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: ScopeLike | None = None,
) -> Decoded:
    """`rnn_decoder` on the embeddings of ids. With `feed_previous`, each step's likeliest symbol is the next input.

    `output_projection` is the weights and biases that turn an output into the symbols' logits for that choice.
    """
    with variable_scope(scope or "embedding_rnn_decoder") as opened:
        if output_projection is not None:
            weights, biases = output_projection
            convert_to_tensor(weights, opened.dtype).shape.assert_is_compatible_with([None, num_symbols])
            convert_to_tensor(biases, opened.dtype).shape.assert_is_compatible_with([num_symbols])
        table = get_variable("embedding", [num_symbols, embedding_size])

        def likeliest(output: Tensor, step: int) -> Tensor:
            logits = output if output_projection is None else activations.xw_plus_b(output, *output_projection)
            embedded = embedding_lookup(table, reductions.argmax(logits, 1))
            return embedded if update_embedding_for_previous else core.stop_gradient(embedded)

        inputs = (embedding_lookup(table, ids) for ids in decoder_inputs)
        return rnn_decoder(inputs, initial_state, cell, likeliest if feed_previous else None)


def embedding_rnn_seq2seq(
    encoder_inputs: Sequence[TensorLike],
    decoder_inputs: Sequence[TensorLike],
    cell: Cell,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: tuple[Operand, Operand] | None = None,
    feed_previous: Condition = False,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
) -> Decoded:
    """Encode ids, and decode with `embedding_rnn_decoder`. Without `output_projection` the outputs are logits.

    `feed_previous` may be a tensor.
    """
    with variable_scope(scope or "embedding_rnn_seq2seq") as opened:
        if dtype is not None:
            opened.set_dtype(dtype)
        encoder = EmbeddingWrapper(copy.deepcopy(cell), num_encoder_symbols, embedding_size)
        _, state = static_rnn(encoder, encoder_inputs, dtype=opened.dtype)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        arguments = decoder_inputs, state, cell, num_decoder_symbols, embedding_size, output_projection
        if isinstance(feed_previous, bool):
            return embedding_rnn_decoder(*arguments, feed_previous)

        def branch(feeds_itself: bool) -> list[Tensor]:
            with variable_scope(get_variable_scope(), reuse=None if feeds_itself else True):
                return nest.flatten(embedding_rnn_decoder(*arguments, feeds_itself, False))

        results = cond(feed_previous, lambda: branch(True), lambda: branch(False))
        return nest.pack_sequence_as((list(decoder_inputs), state), results)


def sequence_loss_by_example(
    logits: Sequence[TensorLike],
    targets: Sequence[Operand],
    weights: Sequence[Operand],
    average_across_timesteps: bool = True,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Tensor:
    """Each sequence's weighted cross entropy: its sum over the steps, or its mean by weight."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            f"Lengths of logits, weights, and targets must be the same {len(logits)}, {len(weights)}, {len(targets)}."
        )
    with name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        losses = []
        for logit, target, weight in zip(logits, targets, weights, strict=True):
            if softmax_loss_function is None:
                loss = sparse_softmax_cross_entropy_with_logits(labels=shapes.reshape(target, [-1]), logits=logit)
            else:
                loss = softmax_loss_function(labels=target, logits=logit)
            losses.append(loss * weight)
        total = arithmetic.add_n(losses)
        return total / (arithmetic.add_n(list(weights)) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: Sequence[TensorLike],
    targets: Sequence[Operand],
    weights: Sequence[Operand],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Tensor:
    """The mean or the sum of `sequence_loss_by_example` over the batch."""
    with name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        losses = sequence_loss_by_example(logits, targets, weights, average_across_timesteps, softmax_loss_function)
        total = reductions.reduce_sum(losses)
        return total / casts.cast(shapes.shape(targets[0])[0], total.dtype) if average_across_batch else total


def model_with_buckets(
    encoder_inputs: Sequence[TensorLike],
    decoder_inputs: Sequence[TensorLike],
    targets: Sequence[Operand],
    weights: Sequence[Operand],
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[[Sequence[TensorLike], Sequence[TensorLike]], Decoded],
    softmax_loss_function: Callable[..., Tensor] | None = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[list[Tensor]], list[Tensor]]:
    """The outputs and the loss of `seq2seq`, with shared variables, for each bucket's lengths of input and output."""
    if len(encoder_inputs) < buckets[-1][0] or min(len(targets), len(weights)) < buckets[-1][1]:
        raise ValueError(f"encoder_inputs, targets and weights must be as long as the last bucket, {buckets[-1]}.")
    loss_of = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs = []
    losses = []
    with name_scope(name, "model_with_buckets", [*encoder_inputs, *decoder_inputs, *targets, *weights]):
        for index, (read, written) in enumerate(buckets):
            with variable_scope(get_variable_scope(), reuse=True if index else None):
                outputs.append(seq2seq(encoder_inputs[:read], decoder_inputs[:written])[0])
                wanted = targets[:written], weights[:written]
                losses.append(loss_of(outputs[-1], *wanted, softmax_loss_function=softmax_loss_function))
    return outputs, losses
