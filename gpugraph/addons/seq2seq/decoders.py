"""Decoding in a loop until every sequence has ended, and the loss of a batch of sequences, as in tf.contrib.seq2seq."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from gpugraph.addons.seq2seq.decoding_helpers import Helper
from gpugraph.framework import nest
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import Operand
from gpugraph.networks.layers.base import Layer
from gpugraph.networks.rnn.cells import batched_zeros, require_cell
from gpugraph.networks.rnn.recurrence import swap_batch_and_time, unless_ended
from gpugraph.networks.types import Cell, ExampleSize, Nested, ScopeLike
from gpugraph.ops.array import filling, selecting, shapes
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math import arithmetic, casts, reductions
from gpugraph.ops.math.comparisons import logical_not, logical_or
from gpugraph.ops.nn.cross_entropy import sparse_softmax_cross_entropy_with_logits
from gpugraph.variables.scope import variable_scope


def sequence_loss(
    logits: TensorLike,
    targets: TensorLike,
    weights: TensorLike,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Tensor:
    """The weighted cross entropy of [batch, time, class] logits, reduced along the axes that are asked for.

    An average divides by the sum of the weights, and a "sum" by the number of weights that are not zero.
    """
    for role, tensor, rank in (("Logits", logits, 3), ("Targets", targets, 2), ("Weights", weights, 2)):
        if tensor.shape.rank != rank:
            raise ValueError(f"{role} must be a tensor of rank {rank}, but has shape {tensor.shape}.")
    averages = (average_across_batch, average_across_timesteps)
    sums = (sum_over_batch, sum_over_timesteps)
    if any(averages) and any(sums):
        raise ValueError("sum_over_batch and sum_over_timesteps need both kinds of average_across to be False.")
    with name_scope(name, "sequence_loss", [logits, targets, weights]):
        rows = shapes.reshape(logits, [-1, shapes.shape(logits)[2]])
        labels = shapes.reshape(targets, [-1])
        losses = (softmax_loss_function or sparse_softmax_cross_entropy_with_logits)(labels=labels, logits=rows)
        losses *= shapes.reshape(weights, [-1])
        reduced = [axis for axis in (0, 1) if averages[axis] or sums[axis]]
        axes = None if len(reduced) == 2 else reduced
        if axes is not None:
            losses = shapes.reshape(losses, shapes.shape(logits)[0:2])
            if not axes:
                return losses
        total = reductions.reduce_sum(losses, axes)
        if any(averages):
            return arithmetic.div_no_nan(total, reductions.reduce_sum(weights, axes))
        return arithmetic.div_no_nan(total, casts.cast(reductions.count_nonzero(weights, axes), total.dtype))


class Decoder:
    """What `dynamic_decode` runs. A subclass has `batch_size`, `output_size` and `output_dtype`."""

    tracks_own_finished = False  # whether a sequence that `step` has called finished may go on again

    if TYPE_CHECKING:  # a subclass has these, as properties or as attributes

        @property
        def batch_size(self) -> ExampleSize: ...
        @property
        def output_size(self) -> Nested: ...
        @property
        def output_dtype(self) -> Any: ...

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested, Nested]:
        """Which sequences are finished from the start, the first inputs, and the first state."""
        raise NotImplementedError

    def step(
        self, time: Tensor, inputs: Nested, state: Nested, name: str | None = None
    ) -> tuple[Nested, Nested, Nested, Tensor]:
        """The outputs, the next state, the next inputs, and which sequences are finished."""
        raise NotImplementedError

    def finalize(self, outputs: Nested, final_state: Nested, sequence_lengths: Tensor) -> tuple[Nested, Nested]:
        """The outputs and the state to give back."""
        return outputs, final_state


def size_after(cell: Cell, output_layer: Layer | None) -> Any:
    """The size of one example's output from a cell and then an optional layer."""
    if output_layer is None:
        return cell.output_size
    batched = nest.map_structure(lambda size: TensorShape([None]).concatenate(as_shape(size)), cell.output_size)
    return nest.map_structure(lambda shape: shape[1:], output_layer.compute_output_shape(batched))


def zero_outputs(size: Nested, dtype: Any, batch_size: ExampleSize) -> Any:
    """A batch of zeros for each size and dtype in a structure."""
    return nest.map_structure(lambda size, dtype: batched_zeros(size, batch_size, dtype), size, dtype)


class BasicDecoderOutput(NamedTuple):
    """A cell's outputs, after the output layer, and the ids chosen from them."""

    rnn_output: Any
    sample_id: Any


class BasicDecoder(Decoder):
    """Steps a cell and an optional output layer. `helper` chooses each step's ids and next inputs."""

    def __init__(self, cell: Cell, helper: Helper, initial_state: Nested, output_layer: Layer | None = None) -> None:
        require_cell("cell", cell)
        if not isinstance(helper, Helper):
            raise TypeError(f"`helper` is a {type(helper)}, not a seq2seq Helper.")
        if not isinstance(output_layer, Layer | None):
            raise TypeError(f"`output_layer` is a {type(output_layer)}, not a Layer such as tf.layers.Dense.")
        self._cell = cell
        self._helper = helper
        self._initial_state = initial_state
        self._output_layer = output_layer

    @property
    def batch_size(self) -> Tensor:
        return self._helper.batch_size

    @property
    def output_size(self) -> BasicDecoderOutput:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    def _rnn_output_size(self) -> Any:
        return size_after(self._cell, self._output_layer)

    @property
    def output_dtype(self) -> BasicDecoderOutput:
        dtype = nest.flatten(self._initial_state)[0].dtype
        dtypes = nest.map_structure(lambda _: dtype, self._cell.output_size)
        return BasicDecoderOutput(dtypes, self._helper.sample_ids_dtype)

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested, Nested]:
        return *self._helper.initialize(), self._initial_state

    def step(
        self, time: Tensor, inputs: Nested, state: Nested, name: str | None = None
    ) -> tuple[Nested, Nested, Nested, Tensor]:
        with name_scope(name, "BasicDecoderStep", [time, inputs, state]):
            outputs, state = self._cell(inputs, state)
            if self._output_layer is not None:
                outputs = self._output_layer(outputs)
            ids = self._helper.sample(time=time, outputs=outputs, state=state)
            finished, inputs, state = self._helper.next_inputs(time=time, outputs=outputs, state=state, sample_ids=ids)
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def dynamic_decode(
    decoder: Decoder,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Operand | None = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: ScopeLike | None = None,
) -> tuple[Any, Any, Tensor]:
    """Step `decoder` until all sequences are finished. Gives the outputs, the last state, and the sequences' lengths.

    With `impute_finished`, a finished sequence's outputs are zero and its state stands still.
    """
    if not hasattr(decoder, "step"):
        raise TypeError(f"`decoder` is a {type(decoder)}, which lacks a Decoder's step().")
    with variable_scope(scope, "decoder"):
        limit = (
            None if maximum_iterations is None else convert_to_tensor(maximum_iterations, int32, "maximum_iterations")
        )
        finished, inputs, state = decoder.initialize()
        blank = zero_outputs(decoder.output_size, decoder.output_dtype, decoder.batch_size)
        if limit is not None:
            finished = logical_or(finished, limit <= 0)
        lengths = filling.zeros_like(finished, int32)
        start = constant(0, int32)
        written = nest.map_structure(lambda x: TensorArray(x.dtype, 0, True, element_shape=x.shape), blank)

        def step(
            time: Tensor, written: Nested, state: Nested, inputs: Nested, finished: Tensor, lengths: Tensor
        ) -> tuple[Nested, ...]:
            outputs, next_state, inputs, ended = decoder.step(time, inputs, state)
            if not decoder.tracks_own_finished:
                ended = logical_or(ended, finished)
            lengths = selecting.where(logical_not(finished), filling.fill(shapes.shape(lengths), time + 1), lengths)
            if impute_finished:
                outputs, next_state = unless_ended(finished, (blank, state), (outputs, next_state))
            written = nest.map_structure(lambda array, value: array.write(time, value), written, outputs)
            return time + 1, written, next_state, inputs, ended, lengths

        _, written, state, _, _, lengths = while_loop(
            lambda time, written, state, inputs, finished, lengths: logical_not(reductions.reduce_all(finished)),
            step,
            (start, written, state, inputs, finished, lengths),
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            maximum_iterations=limit,
        )
        outputs = nest.map_structure(TensorArray.stack, written)
        with suppress(NotImplementedError):  # by which a decoder says that it has nothing to finalize
            outputs, state = decoder.finalize(outputs, state, lengths)
        return outputs if output_time_major else nest.map_structure(swap_batch_and_time, outputs), state, lengths
