"""Beam search. The cell sees a batch of `batch_size * beam_width`, in which each example's beams are adjacent.

Programs subclass the decoder and use its underscored members, which therefore have TensorFlow's names.
"""

from __future__ import annotations

import logging
import math
from typing import Any, NamedTuple

from gpugraph.addons.seq2seq.beam_steps import (
    BeamSearchDecoderOutput,
    BeamSearchDecoderState,
    attention_of,
    beam_search_step,
    has_beams,
)
from gpugraph.addons.seq2seq.decoders import Decoder, size_after
from gpugraph.addons.seq2seq.decoding_helpers import Embedding, embedding_function
from gpugraph.framework import dtypes, nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int32, int64
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.layers.base import Layer
from gpugraph.networks.rnn.cells import known_shape, require_cell, size_along
from gpugraph.networks.types import Cell, EmbeddingTable, ExampleSize, Nested
from gpugraph.ops.array import filling, gathering, joining, selecting, shapes
from gpugraph.ops.control_flow.assertions import Assert
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, logical_and, logical_or
from gpugraph.ops.math.reductions import reduce_all, reduce_max
from gpugraph.ops.nn.beams import gather_tree

_log = logging.getLogger("tensorflow")


class FinalBeamSearchDecoderOutput(NamedTuple):
    """The ids of each whole beam, best first, as [batch, time, beam]; and each step's own output."""

    predicted_ids: Any
    beam_search_decoder_output: Any


def tile_batch(t: Nested, multiplier: int, name: str | None = None) -> Any:
    """Each tensor in `t` with each of its rows `multiplier` times in a row, as a beam search needs its inputs."""

    def tiled(value: Operand) -> Tensor:
        x = convert_to_tensor(value, name="t")
        shape = shapes.shape(x)
        if not x.shape.rank:
            raise ValueError(f"tile_batch needs tensors of a known rank of 1 or more, not the shape {x.shape}.")
        copies = filling.tile(shapes.expand_dims(x, 1), [1, multiplier] + [1] * (x.shape.rank - 1))
        copies = shapes.reshape(copies, joining.concat(([shape[0] * multiplier], shape[1:]), 0))
        if isinstance(multiplier, int):
            copies.set_shape(TensorShape([x.shape[0] * multiplier]).concatenate(x.shape[1:]))
        return copies

    with name_scope(name, "tile_batch", [*nest.flatten(t), multiplier]):
        return nest.map_structure(tiled, t)


def gather_tree_from_array(t: Tensor, parent_ids: Tensor, sequence_length: Tensor) -> Tensor:
    """Reorder values of [time, batch * beam, ...] or [time, batch, beam, ...] to follow each whole beam."""
    steps, batch_size, width = (size_along(parent_ids, axis) for axis in range(3))
    beams = filling.tile(shapes.expand_dims(shapes.expand_dims(filling.range_(width), 0), 0), [steps, batch_size, 1])
    longest = cast(reduce_max(sequence_length, 1), int32)
    ancestors = gather_tree(beams, parent_ids, longest, width + 1)
    is_running = shapes.transpose(selecting.sequence_mask(sequence_length, steps), [2, 0, 1])
    ancestors = selecting.where(is_running, ancestors, beams)
    times = filling.tile(shapes.reshape(filling.range_(steps), [-1, 1, 1]), [1, batch_size, width])
    examples = filling.tile(shapes.reshape(filling.range_(batch_size), [-1, 1, 1]), [1, steps, width])
    places = joining.stack([times, shapes.transpose(examples, [1, 0, 2]), ancestors], -1)
    shape = shapes.shape(t)
    return shapes.reshape(gathering.gather_nd(shapes.reshape(t, [steps, batch_size, width, -1]), places), shape)


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_width` likeliest sequences of each example. It does not train.

    `initial_state`, and any memory that the cell attends to, must have been through `tile_batch`. The penalties favour
    long sequences, and those that have attended to all of the memory. With `reorder_tensor_arrays`, each TensorArray in
    the last state, such as an alignment history, becomes a tensor that follows the whole beams, unless a
    warning says otherwise.
    """

    tracks_own_finished = True

    def __init__(
        self,
        cell: Cell,
        embedding: EmbeddingTable | Embedding,
        start_tokens: Operand,
        end_token: Operand,
        initial_state: Nested,
        beam_width: int,
        output_layer: Layer | None = None,
        length_penalty_weight: Scalar = 0.0,
        coverage_penalty_weight: Scalar = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        require_cell("cell", cell)
        if not isinstance(output_layer, Layer | None):
            raise TypeError(f"output_layer must be a Layer, not {type(output_layer).__name__}.")
        self._cell = cell
        self._output_layer = output_layer
        self._beam_width = beam_width
        self._length_penalty_weight = length_penalty_weight
        self._coverage_penalty_weight = coverage_penalty_weight
        self._reorder_tensor_arrays = reorder_tensor_arrays
        self._embedding_fn = embedding_function(embedding)
        starts = convert_to_tensor(start_tokens, int32, "start_tokens")
        self._end_token = convert_to_tensor(end_token, int32, "end_token")
        if (starts.shape.rank, self._end_token.shape.rank) != (1, 0):
            raise ValueError("start_tokens must be a vector, and end_token a scalar")
        self._batch_size = shapes.size(start_tokens)
        self._initial_cell_state = nest.map_structure(self._maybe_split_batch_beams, initial_state, cell.state_size)
        self._start_tokens = filling.tile(shapes.expand_dims(starts, 1), [1, beam_width])
        self._start_inputs = self._embedding_fn(self._start_tokens)
        self._finished = self._first_and_others(False, True, dtypes.bool)

    @property
    def batch_size(self) -> Tensor:
        return self._batch_size

    @property
    def output_size(self) -> BeamSearchDecoderOutput:
        return BeamSearchDecoderOutput(*[TensorShape([self._beam_width])] * 3)

    @property
    def output_dtype(self) -> BeamSearchDecoderOutput:
        return BeamSearchDecoderOutput(nest.flatten(self._initial_cell_state)[0].dtype, int32, int32)

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested, BeamSearchDecoderState]:
        # All beams start alike, so only the first may be continued.
        dtype = nest.flatten(self._initial_cell_state)[0].dtype
        log_probs = self._first_and_others(0.0, -math.inf, dtype)
        attended = attention_of(self._initial_cell_state, self._coverage_penalty_weight)
        lengths = filling.zeros([self._batch_size, self._beam_width], int64)
        coverage = () if attended is None else attended
        state = BeamSearchDecoderState(self._initial_cell_state, log_probs, self._finished, lengths, coverage)
        return self._finished, self._start_inputs, state

    def step(
        self, time: Tensor, inputs: Nested, state: Any, name: str | None = None
    ) -> tuple[BeamSearchDecoderOutput, BeamSearchDecoderState, Nested, Tensor]:
        with name_scope(name, "BeamSearchDecoderStep", [time, inputs, state]):
            sizes = self._cell.state_size
            inputs = nest.map_structure(lambda x: self._merge_batch_beams(x, x.shape[2:]), inputs)
            cell_state = nest.map_structure(self._maybe_merge_batch_beams, state.cell_state, sizes)
            logits, cell_state = self._cell(inputs, cell_state)
            logits = nest.map_structure(lambda x: self._split_batch_beams(x, x.shape[1:]), logits)
            cell_state = nest.map_structure(self._maybe_split_batch_beams, cell_state, sizes)
            if self._output_layer is not None:
                logits = self._output_layer(logits)
            output, state = beam_search_step(
                time,
                logits,
                cell_state,
                state,
                self._batch_size,
                self._beam_width,
                self._end_token,
                self._length_penalty_weight,
                self._coverage_penalty_weight,
            )
            inputs = cond(
                reduce_all(state.finished), lambda: self._start_inputs, lambda: self._embedding_fn(output.predicted_ids)
            )
        return output, state, inputs, state.finished

    def finalize(
        self, outputs: Any, final_state: Any, sequence_lengths: Tensor
    ) -> tuple[FinalBeamSearchDecoderOutput, BeamSearchDecoderState]:
        """Trace each beam back from its end. Its true length is in the state: `sequence_lengths` go by position."""
        longest = cast(reduce_max(final_state.lengths, 1), int32)
        ids = gather_tree(outputs.predicted_ids, outputs.parent_ids, longest, self._end_token)
        if self._reorder_tensor_arrays:
            cell_state = nest.map_structure(
                lambda x: self._maybe_sort_array_beams(x, outputs.parent_ids, final_state.lengths),
                final_state.cell_state,
            )
            final_state = final_state._replace(cell_state=cell_state)
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state

    def _rnn_output_size(self) -> Any:
        return size_after(self._cell, self._output_layer)

    def _first_and_others(self, first: Operand, others: Operand, dtype: dtypes.DType) -> Tensor:
        firsts = filling.zeros([self._batch_size], int32)
        if dtype.is_floating:
            first, others = convert_to_tensor(first, dtype), convert_to_tensor(others, dtype)
        return filling.one_hot(firsts, self._beam_width, first, others, dtype=dtype)

    def _merge_batch_beams(self, t: Tensor, s: ExampleSize | None = None) -> Tensor:
        """From [batch, beam, ...] to [batch * beam, ...], where `s` is the size of the rest."""
        shape = shapes.shape(t)
        merged = shapes.reshape(t, joining.concat(([self._batch_size * self._beam_width], shape[2:]), 0))
        known = constant_value(self._batch_size)
        rows = None if known is None else known * self._beam_width
        merged.set_shape(TensorShape([rows]).concatenate(known_shape(s)))
        return merged

    def _split_batch_beams(self, t: Tensor, s: ExampleSize | None = None) -> Tensor:
        """From [batch * beam, ...] to [batch, beam, ...], where `s` is the size of the rest."""
        shape = shapes.shape(t)
        split = shapes.reshape(t, joining.concat(([self._batch_size, self._beam_width], shape[1:]), 0))
        expected = TensorShape([constant_value(self._batch_size), self._beam_width]).concatenate(known_shape(s))
        if not split.shape.is_compatible_with(expected):
            raise ValueError(
                f"{t.name} has shape {t.shape}, which does not split into {expected}. "
                "The initial state must have batch_size * beam_width rows: see tile_batch."
            )
        split.set_shape(expected)
        return split

    def _maybe_merge_batch_beams(self, t: Any, s: ExampleSize) -> Any:
        return self._merge_batch_beams(t, s) if has_beams(t, 2) else t

    def _maybe_split_batch_beams(self, t: Any, s: ExampleSize) -> Any:
        return self._split_batch_beams(t, s) if has_beams(t, 1) else t

    def _maybe_sort_array_beams(self, t: Any, parent_ids: Tensor, sequence_length: Tensor) -> Any:
        if not isinstance(t, TensorArray):
            return t
        if not (t._infer_shape and self._may_have_beams(t.element_shape)):
            _log.warning(
                "The TensorArray %s is not reordered: its elements have shape %s.", t.handle.name, t.element_shape
            )
            return t
        values = t.stack()
        with control_dependencies([self._assert_beams(values)]):
            return gather_tree_from_array(values, parent_ids, sequence_length)

    def _may_have_beams(self, shape: TensorShape) -> bool:
        known = constant_value(self._batch_size)
        if not shape.rank:
            return False
        # TensorFlow 1.15 reads an element's shape as if it began with time. So with a static batch size it leaves most
        # histories as they are, and programs then expect a TensorArray.
        rest = shape[1:].concatenate([None, None])
        return (
            known is None
            or rest[0].is_compatible_with(known * self._beam_width)
            or rest[:2].is_compatible_with([known, self._beam_width])
        )

    def _assert_beams(self, values: Tensor) -> Operation:
        shape = shapes.shape(values)
        has_them = equal(shape[1], self._batch_size * self._beam_width)
        if values.shape.rank != 2:
            is_split = logical_and(equal(shape[1], self._batch_size), equal(shape[2], self._beam_width))
            has_them = logical_or(has_them, is_split)
        return Assert(has_them, [f"{values.name} has no axis of beams: set reorder_tensor_arrays=False."])
