"""What chooses a decoder's ids and next inputs: the given sequences in training, and its own outputs afterwards."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Length, Operand
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.rnn.recurrence import swap_batch_and_time
from gpugraph.networks.types import EmbeddingTable, Nested
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math import casts
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.reductions import argmax, reduce_all


class Helper:
    """The base of helpers. By default a sample is one int32 for each sequence."""

    batch_size: Tensor
    sample_ids_shape = TensorShape([])
    sample_ids_dtype = int32

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested]:
        """Which sequences are finished from the start, and the first inputs."""
        raise NotImplementedError

    def sample(self, time: Tensor, outputs: Tensor, state: Nested, name: str | None = None) -> Tensor:
        """The ids that a step's outputs stand for."""
        raise NotImplementedError

    def next_inputs(
        self, time: Tensor, outputs: Tensor, state: Nested, sample_ids: Tensor, name: str | None = None
    ) -> tuple[Tensor, Nested, Nested]:
        """Which sequences are finished, the next inputs, and the next state."""
        raise NotImplementedError


class TrainingHelper(Helper):
    """Reads the inputs from given sequences, whatever the decoder says."""

    def __init__(
        self, inputs: Operand, sequence_length: Operand, time_major: bool = False, name: str | None = None
    ) -> None:
        with name_scope(name, "TrainingHelper", [inputs, sequence_length]):
            self.inputs = steps = convert_to_tensor(inputs, name="inputs")
            if not time_major:
                steps = swap_batch_and_time(steps)
            self._steps = TensorArray(steps.dtype, shapes.shape(steps)[0], element_shape=steps.shape[1:]).unstack(steps)
            self.sequence_length = convert_to_tensor(sequence_length, name="sequence_length")
            self.sequence_length.shape.assert_has_rank(1)
            self._blank = filling.zeros_like(steps[0, :])
            self.batch_size = shapes.size(sequence_length)

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested]:
        with name_scope(name, "TrainingHelperInitialize"):
            finished = equal(0, self.sequence_length)
            return finished, self._read(0, finished)

    def sample(self, time: Tensor, outputs: Tensor, state: Nested | None = None, name: str | None = None) -> Tensor:
        with name_scope(name, "TrainingHelperSample", [time, outputs]):
            return casts.cast(argmax(outputs, -1), int32)

    def next_inputs(
        self, time: Tensor, outputs: Tensor, state: Nested, sample_ids: Tensor | None = None, name: str | None = None
    ) -> tuple[Tensor, Nested, Nested]:
        with name_scope(name, "TrainingHelperNextInputs", [time, outputs, state]):
            time += 1
            finished = time >= self.sequence_length
            return finished, self._read(time, finished), state

    def _read(self, time: Length, finished: Tensor) -> Tensor:
        return cond(reduce_all(finished), lambda: self._blank, lambda: self._steps.read(time))


class GreedyEmbeddingHelper(Helper):
    """Feeds back the embedding of the likeliest id, until that is `end_token`. `embedding` is a table or a function."""

    def __init__(
        self, embedding: EmbeddingTable | Callable[[Tensor], Tensor], start_tokens: Operand, end_token: Operand
    ) -> None:
        self._embed = embedding if callable(embedding) else partial(embedding_lookup, embedding)
        starts = convert_to_tensor(start_tokens, int32, "start_tokens")
        self._end_token = convert_to_tensor(end_token, int32, "end_token")
        if (starts.shape.rank, self._end_token.shape.rank) != (1, 0):
            raise ValueError("start_tokens must be a vector, and end_token a scalar")
        self.batch_size = shapes.size(start_tokens)
        self._first_inputs = self._embed(starts)

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested]:
        return filling.tile([False], [self.batch_size]), self._first_inputs

    def sample(self, time: Tensor, outputs: Tensor, state: Nested, name: str | None = None) -> Tensor:
        return argmax(outputs, -1, output_type=int32)

    def next_inputs(
        self, time: Tensor, outputs: Tensor, state: Nested, sample_ids: Tensor, name: str | None = None
    ) -> tuple[Tensor, Nested, Nested]:
        finished = equal(sample_ids, self._end_token)
        return finished, cond(reduce_all(finished), lambda: self._first_inputs, lambda: self._embed(sample_ids)), state
