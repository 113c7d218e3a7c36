"""Encoders, decoders and losses over lists with a tensor for each step, as in tf.contrib.legacy_seq2seq."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import float32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.rnn.cell_wrappers import EmbeddingWrapper, OutputProjectionWrapper
from gpugraph.networks.rnn.cells import require_cell, size_along
from gpugraph.networks.rnn.recurrence import static_rnn
from gpugraph.networks.types import Cell, Condition, EmbeddingTable, Nested, ScopeLike
from gpugraph.ops.array import core, shapes
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math import arithmetic, casts, reductions
from gpugraph.ops.nn import activations
from gpugraph.ops.nn.cross_entropy import sparse_softmax_cross_entropy_with_logits
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.sharing import get_variable

Decoded = tuple[list[Tensor], Any]  # each step's output, and the last state
Projection = Sequence[Any]  # the weights and biases that turn an output into logits
LoopFunction = Callable[[Tensor, int], Tensor]


def rnn_decoder(
    decoder_inputs: Iterable[TensorLike],
    initial_state: Nested,
    cell: Cell,
    loop_function: LoopFunction | None = None,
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
    loop_function: LoopFunction | None = None,
    dtype: DTypeLike = float32,
    scope: ScopeLike | None = None,
) -> Decoded:
    """Encode and decode with the same variables."""
    scope = scope or "tied_rnn_seq2seq"
    with variable_scope("combined_tied_rnn_seq2seq") as opened:
        _, state = static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope)
        opened.reuse_variables()
        return rnn_decoder(decoder_inputs, state, cell, loop_function, scope)


def check_projection(tensors: Sequence[Tensor], num_symbols: int) -> None:
    """Raise ValueError unless the weights and biases give one logit for each symbol."""
    tensors[0].shape.assert_is_compatible_with([None, num_symbols])
    tensors[1].shape.assert_is_compatible_with([num_symbols])


def embedding_of_likeliest(
    embedding: EmbeddingTable, output_projection: Projection | None = None, update_embedding: bool = True
) -> LoopFunction:
    """A `loop_function` that gives the embedding of the last output's likeliest symbol."""

    def feedback(output: Tensor, step: int) -> Tensor:
        logits = output if output_projection is None else activations.xw_plus_b(output, *output_projection)
        embedded = embedding_lookup(embedding, reductions.argmax(logits, 1))
        return embedded if update_embedding else core.stop_gradient(embedded)

    return feedback


def in_either_mode(feed_previous: Condition, decode: Callable[[bool], Decoded]) -> Decoded:
    """`decode(feed_previous)`. For a tensor, both modes are built on the same variables, and each run takes one."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous)
    built = []

    def branch(feeds_itself: bool) -> list[Tensor]:
        with variable_scope(get_variable_scope(), reuse=None if feeds_itself else True):
            built.append(decode(feeds_itself))
        return nest.flatten(built[-1])

    results = cond(feed_previous, lambda: branch(True), lambda: branch(False))
    return nest.pack_sequence_as(built[0], results)


@contextmanager
def scope_of_dtype(scope: ScopeLike, dtype: DTypeLike | None) -> Iterator[DTypeLike]:
    """Open a variable scope, and give the dtype of its variables: `dtype`, or else the inherited one."""
    with variable_scope(scope, dtype=dtype) as opened:
        yield opened.dtype


def embedding_rnn_decoder(
    decoder_inputs: Sequence[TensorLike],
    initial_state: Nested,
    cell: Cell,
    num_symbols: int,
    embedding_size: int,
    output_projection: Projection | None = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: ScopeLike | None = None,
) -> Decoded:
    """`rnn_decoder` on the embeddings of ids. With `feed_previous`, each step's likeliest symbol is the next input.

    `output_projection` is the weights and biases that turn an output into the symbols' logits for that choice.
    """
    with variable_scope(scope or "embedding_rnn_decoder") as opened:
        if output_projection is not None:
            check_projection([convert_to_tensor(each, opened.dtype) for each in output_projection], num_symbols)
        table = get_variable("embedding", [num_symbols, embedding_size])
        feedback = embedding_of_likeliest(table, output_projection, update_embedding_for_previous)
        inputs = (embedding_lookup(table, ids) for ids in decoder_inputs)
        return rnn_decoder(inputs, initial_state, cell, feedback if feed_previous else None)


def embedding_rnn_seq2seq(
    encoder_inputs: Sequence[TensorLike],
    decoder_inputs: Sequence[TensorLike],
    cell: Cell,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Projection | None = None,
    feed_previous: Condition = False,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
) -> Decoded:
    """Encode ids, and decode with `embedding_rnn_decoder`. Without `output_projection` the outputs are logits.

    `feed_previous` may be a tensor.
    """
    with scope_of_dtype(scope or "embedding_rnn_seq2seq", dtype) as dtype:
        encoder = EmbeddingWrapper(copy.deepcopy(cell), num_encoder_symbols, embedding_size)
        _, state = static_rnn(encoder, encoder_inputs, dtype=dtype)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)
        arguments = decoder_inputs, state, cell, num_decoder_symbols, embedding_size, output_projection
        updates = isinstance(feed_previous, bool)
        return in_either_mode(feed_previous, lambda mode: embedding_rnn_decoder(*arguments, mode, updates))


def embedding_tied_rnn_seq2seq(
    encoder_inputs: Sequence[TensorLike],
    decoder_inputs: Sequence[TensorLike],
    cell: Cell,
    num_symbols: int,
    embedding_size: int,
    num_decoder_symbols: int | None = None,
    output_projection: Projection | None = None,
    feed_previous: Condition = False,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
) -> Decoded:
    """As `embedding_rnn_seq2seq`, with one cell and one table. The decoder emits the first `num_decoder_symbols`."""
    with scope_of_dtype(scope or "embedding_tied_rnn_seq2seq", dtype) as dtype:
        if output_projection is not None:
            check_projection([convert_to_tensor(each, dtype) for each in output_projection], num_symbols)
        table = get_variable("embedding", [num_symbols, embedding_size], dtype)
        sources = [embedding_lookup(table, ids) for ids in encoder_inputs]
        targets = [embedding_lookup(table, ids) for ids in decoder_inputs]
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols or num_symbols)
        feedback = embedding_of_likeliest(table, output_projection, isinstance(feed_previous, bool))
        decoded = in_either_mode(
            feed_previous, lambda mode: tied_rnn_seq2seq(sources, targets, cell, feedback if mode else None, dtype)
        )
        if not isinstance(feed_previous, bool):  # unused, but seeds follow from TensorFlow's node count
            cell.zero_state(size_along(encoder_inputs[0], 0), dtype)
        return decoded


def one2many_rnn_seq2seq(
    encoder_inputs: Sequence[TensorLike],
    decoder_inputs_dict: Mapping[Any, Sequence[TensorLike]],
    enc_cell: Cell,
    dec_cells_dict: Mapping[Any, Cell],
    num_encoder_symbols: int,
    num_decoder_symbols_dict: Mapping[Any, int],
    embedding_size: int,
    feed_previous: Condition = False,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
) -> tuple[dict[Any, list[Tensor]], dict[Any, Any]]:
    """One encoder, and a decoder for each key. Gives the decoders' logits and their last states, by key."""
    require_cell("enc_cell", enc_cell)
    if set(dec_cells_dict) != set(decoder_inputs_dict):
        raise ValueError("dec_cells_dict and decoder_inputs_dict must have the same keys.")

    def decode(key: Any, state: Nested) -> Decoded:
        count = num_decoder_symbols_dict[key]
        cell = OutputProjectionWrapper(dec_cells_dict[key], count)
        arguments = decoder_inputs_dict[key], state, cell, count, embedding_size
        return in_either_mode(feed_previous, lambda mode: embedding_rnn_decoder(*arguments, feed_previous=mode))

    outputs = {}
    states = {}
    with scope_of_dtype(scope or "one2many_rnn_seq2seq", dtype) as dtype:
        encoder = EmbeddingWrapper(enc_cell, num_encoder_symbols, embedding_size)
        _, encoded = static_rnn(encoder, encoder_inputs, dtype=dtype)
        for key in decoder_inputs_dict:
            with variable_scope(f"one2many_decoder_{key}"):
                outputs[key], states[key] = decode(key, encoded)
    return outputs, states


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
            f"Each step needs its logits, weights and targets, but the lists have {len(logits)}, "
            f"{len(weights)} and {len(targets)} entries."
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
