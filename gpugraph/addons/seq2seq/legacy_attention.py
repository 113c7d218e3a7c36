"""The attention decoders of tf.contrib.legacy_seq2seq (Vinyals et al., 2015), over lists of steps."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from gpugraph.addons.seq2seq.legacy import (
    Decoded,
    LoopFunction,
    Projection,
    embedding_of_likeliest,
    in_either_mode,
    scope_of_dtype,
)
from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.rnn.cell_wrappers import EmbeddingWrapper, OutputProjectionWrapper
from gpugraph.networks.rnn.cells import depth_of, size_along
from gpugraph.networks.rnn.linear import Linear
from gpugraph.networks.rnn.recurrence import static_rnn
from gpugraph.networks.types import Cell, Condition, Nested, ScopeLike
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import tanh
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn.activations import softmax
from gpugraph.ops.nn.convolution import conv2d
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.sharing import get_variable


def _mapped(inputs: Nested, width: int) -> Tensor:
    return Linear(inputs, width, True)(inputs)


class _Heads:
    """Additive attention over one memory, with separate variables for each head."""

    def __init__(self, memory: TensorLike, count: int, dtype: DTypeLike) -> None:
        self.depth = depth = depth_of(memory.shape.with_rank(3))
        self._dtype = dtype
        self._length = size_along(memory, 1)
        # As an image that is one pixel wide, so that a 1 x 1 convolution makes the keys.
        self._memory = shapes.reshape(memory, [-1, self._length, 1, depth])
        self._heads = []
        for head in range(count):
            keys = conv2d(self._memory, get_variable(f"AttnW_{head}", [1, 1, depth, depth], dtype), [1] * 4, "SAME")
            self._heads.append((keys, get_variable(f"AttnV_{head}", [depth], dtype)))

    def read(self, state: Nested) -> list[Tensor]:
        """Each head's weighted sum of the memory, with a cell's whole state as the query."""
        query = joining.concat(nest.flatten(state), 1) if nest.is_sequence(state) else state
        contexts = []
        for head, (keys, v) in enumerate(self._heads):
            with variable_scope(f"Attention_{head}"):
                projected = cast(shapes.reshape(_mapped(query, self.depth), [-1, 1, 1, self.depth]), self._dtype)
                weights = softmax(cast(reduce_sum(v * tanh(keys + projected), [2, 3]), self._dtype))
                context = reduce_sum(shapes.reshape(weights, [-1, self._length, 1, 1]) * self._memory, [1, 2])
                contexts.append(shapes.reshape(context, [-1, self.depth]))
        return contexts


def attention_decoder(
    decoder_inputs: Sequence[TensorLike],
    initial_state: Nested,
    attention_states: TensorLike,
    cell: Cell,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: LoopFunction | None = None,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`rnn_decoder` whose inputs and outputs are mixed with what it reads from `attention_states`.

    The first step gets zeros for that, unless `initial_state_attention` has it read with the initial state.
    """
    if not decoder_inputs or num_heads < 1:
        raise ValueError("An attention decoder needs at least one input and one head.")
    with scope_of_dtype(scope or "attention_decoder", dtype) as dtype:
        batch_size = shapes.shape(decoder_inputs[0])[0]
        heads = _Heads(attention_states, num_heads, dtype)
        shape = joining.stack([batch_size, heads.depth])
        contexts = [filling.zeros(shape, dtype) for _ in range(num_heads)]
        for each in contexts:
            each.set_shape([None, heads.depth])
        if initial_state_attention:
            contexts = heads.read(initial_state)
        outputs: list[Tensor] = []
        state = initial_state
        for step, batch in enumerate(decoder_inputs):
            if step:
                get_variable_scope().reuse_variables()
            if step and loop_function is not None:
                with variable_scope("loop_function", reuse=True):
                    batch = loop_function(outputs[-1], step)
            mixed = _mapped([cast(each, dtype) for each in (batch, *contexts)], depth_of(batch.shape))
            output, state = cell(mixed, state)
            if initial_state_attention and not step:
                with variable_scope(get_variable_scope(), reuse=True):
                    contexts = heads.read(state)
            else:
                contexts = heads.read(state)
            with variable_scope("AttnOutputProjection"):
                outputs.append(_mapped([cast(output, dtype), *contexts], output_size or cell.output_size))
    return outputs, state


def embedding_attention_decoder(
    decoder_inputs: Sequence[TensorLike],
    initial_state: Nested,
    attention_states: TensorLike,
    cell: Cell,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Projection | None = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """`attention_decoder` on the embeddings of ids. The other arguments are those of `embedding_rnn_decoder`."""
    if output_projection is not None:
        convert_to_tensor(output_projection[1], dtype).shape.assert_is_compatible_with([num_symbols])
    with variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        table = get_variable("embedding", [num_symbols, embedding_size])
        feedback = embedding_of_likeliest(table, output_projection, update_embedding_for_previous)
        return attention_decoder(
            [embedding_lookup(table, ids) for ids in decoder_inputs],
            initial_state,
            attention_states,
            cell,
            output_size,
            num_heads,
            feedback if feed_previous else None,
            initial_state_attention=initial_state_attention,
        )


def embedding_attention_seq2seq(
    encoder_inputs: Sequence[TensorLike],
    decoder_inputs: Sequence[TensorLike],
    cell: Cell,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Projection | None = None,
    feed_previous: Condition = False,
    dtype: DTypeLike | None = None,
    scope: ScopeLike | None = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """As `embedding_rnn_seq2seq`, with a decoder that attends to the encoder's outputs."""
    with scope_of_dtype(scope or "embedding_attention_seq2seq", dtype) as dtype:
        encoder = EmbeddingWrapper(copy.deepcopy(cell), num_encoder_symbols, embedding_size)
        encoded, state = static_rnn(encoder, encoder_inputs, dtype=dtype)
        memory = joining.concat([shapes.reshape(each, [-1, 1, cell.output_size]) for each in encoded], 1)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)

        def decode(feeds_itself: bool) -> Decoded:
            return embedding_attention_decoder(
                decoder_inputs,
                state,
                memory,
                cell,
                num_decoder_symbols,
                embedding_size,
                num_heads,
                output_projection=output_projection,
                feed_previous=feeds_itself,
                update_embedding_for_previous=isinstance(feed_previous, bool),
                initial_state_attention=initial_state_attention,
            )

        return in_either_mode(feed_previous, decode)
