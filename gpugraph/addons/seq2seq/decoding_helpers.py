"""What chooses a decoder's ids and next inputs: the given sequences in training, and its own outputs afterwards.

Programs subclass these and use the underscored attributes, which therefore have TensorFlow's names.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from gpugraph.addons.seq2seq.draws import categorical_sample
from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype, int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Length, Operand, Scalar, ShapeLike
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.rnn.recurrence import swap_batch_and_time
from gpugraph.networks.types import EmbeddingTable, Nested
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math import casts
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.reductions import argmax, reduce_all

Embedding = Callable[[Tensor], Tensor]


def embedding_function(embedding: EmbeddingTable | Embedding) -> Embedding:
    """The function given, or one that looks ids up in the table given."""
    return embedding if callable(embedding) else partial(embedding_lookup, embedding)


def array_of_steps(inp: Tensor) -> TensorArray:
    """A TensorArray of the slices along the first axis."""
    return TensorArray(inp.dtype, shapes.shape(inp)[0], element_shape=inp.shape[1:]).unstack(inp)


class Helper:
    """The base of helpers. By default a sample is one int32 for each sequence."""

    sample_ids_shape: TensorShape = TensorShape([])
    sample_ids_dtype: DType = int32

    if TYPE_CHECKING:  # a subclass has it, as a property or as an attribute

        @property
        def batch_size(self) -> Tensor: ...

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


class _SizedHelper(Helper):
    _batch_size: Tensor

    @property
    def batch_size(self) -> Tensor:
        return self._batch_size


class CustomHelper(Helper):
    """A helper whose three methods are given as functions."""

    def __init__(
        self,
        initialize_fn: Callable[[], tuple[Tensor, Nested]],
        sample_fn: Callable[..., Tensor],
        next_inputs_fn: Callable[..., tuple[Tensor, Nested, Nested]],
        sample_ids_shape: ShapeLike = None,
        sample_ids_dtype: DTypeLike | None = None,
    ) -> None:
        self._initialize_fn = initialize_fn
        self._sample_fn = sample_fn
        self._next_inputs_fn = next_inputs_fn
        self._batch_size: Tensor | None = None
        self.sample_ids_shape = TensorShape(sample_ids_shape or [])
        self.sample_ids_dtype = as_dtype(sample_ids_dtype or int32)

    @property
    def batch_size(self) -> Tensor:
        if self._batch_size is None:
            raise ValueError("A CustomHelper knows its batch_size only after initialize.")
        return self._batch_size

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested]:
        with name_scope(name, f"{type(self).__name__}Initialize"):
            finished, inputs = self._initialize_fn()
            if self._batch_size is None:
                self._batch_size = shapes.size(finished)
        return finished, inputs

    def sample(self, time: Tensor, outputs: Tensor, state: Nested, name: str | None = None) -> Tensor:
        with name_scope(name, f"{type(self).__name__}Sample", [time, outputs, state]):
            return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Tensor, outputs: Tensor, state: Nested, sample_ids: Tensor, name: str | None = None
    ) -> tuple[Tensor, Nested, Nested]:
        with name_scope(name, f"{type(self).__name__}NextInputs", [time, outputs, state]):
            return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)


class TrainingHelper(_SizedHelper):
    """Reads the inputs from given sequences, whatever the decoder says."""

    def __init__(
        self, inputs: Operand, sequence_length: Operand, time_major: bool = False, name: str | None = None
    ) -> None:
        with name_scope(name, "TrainingHelper", [inputs, sequence_length]):
            self._inputs = convert_to_tensor(inputs, name="inputs")
            steps = self._inputs if time_major else swap_batch_and_time(self._inputs)
            self._input_tas: Any = array_of_steps(steps)
            self._sequence_length = convert_to_tensor(sequence_length, name="sequence_length")
            if self._sequence_length.shape.rank != 1:
                raise ValueError(f"sequence_length must be a vector, but has shape {self._sequence_length.shape}.")
            self._zero_inputs = filling.zeros_like(steps[0, :])
            self._batch_size = shapes.size(sequence_length)

    @property
    def inputs(self) -> Tensor:
        return self._inputs

    @property
    def sequence_length(self) -> Tensor:
        return self._sequence_length

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested]:
        with name_scope(name, "TrainingHelperInitialize"):
            finished = equal(0, self._sequence_length)
            return finished, self._inputs_at(0, finished)

    def sample(self, time: Tensor, outputs: Tensor, state: Nested | None = None, name: str | None = None) -> Tensor:
        with name_scope(name, "TrainingHelperSample", [time, outputs]):
            return casts.cast(argmax(outputs, -1), int32)

    def next_inputs(
        self, time: Tensor, outputs: Tensor, state: Nested, sample_ids: Any = None, name: str | None = None
    ) -> tuple[Tensor, Any, Nested]:
        with name_scope(name, "TrainingHelperNextInputs", [time, outputs, state]):
            time += 1
            finished = time >= self._sequence_length
            return finished, self._inputs_at(time, finished), state

    def _inputs_at(self, time: Length, finished: Tensor) -> Tensor:
        return cond(
            reduce_all(finished),
            lambda: self._zero_inputs,
            lambda: nest.map_structure(lambda steps: steps.read(time), self._input_tas),
        )


class GreedyEmbeddingHelper(_SizedHelper):
    """Feeds back the embedding of the likeliest id, until that is `end_token`. `embedding` is a table or a function."""

    def __init__(self, embedding: EmbeddingTable | Embedding, start_tokens: Operand, end_token: Operand) -> None:
        self._embedding_fn = embedding_function(embedding)
        self._start_tokens = convert_to_tensor(start_tokens, int32, "start_tokens")
        self._end_token = convert_to_tensor(end_token, int32, "end_token")
        if (self._start_tokens.shape.rank, self._end_token.shape.rank) != (1, 0):
            raise ValueError("start_tokens must be a vector, and end_token a scalar")
        self._batch_size = shapes.size(start_tokens)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested]:
        return filling.tile([False], [self._batch_size]), self._start_inputs

    def sample(self, time: Tensor, outputs: Tensor, state: Nested, name: str | None = None) -> Tensor:
        return argmax(_logits(outputs), -1, output_type=int32)

    def next_inputs(
        self, time: Tensor, outputs: Tensor, state: Nested, sample_ids: Tensor, name: str | None = None
    ) -> tuple[Tensor, Nested, Nested]:
        finished = equal(sample_ids, self._end_token)
        inputs = cond(reduce_all(finished), lambda: self._start_inputs, lambda: self._embedding_fn(sample_ids))
        return finished, inputs, state


def _logits(outputs: Nested) -> Tensor:
    if not isinstance(outputs, Tensor):
        raise TypeError(f"To choose ids, a decoder's outputs must be one tensor, not a {type(outputs).__name__}.")
    return outputs


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds back the embedding of an id drawn from the outputs, taken as logits over `softmax_temperature`."""

    def __init__(
        self,
        embedding: EmbeddingTable | Embedding,
        start_tokens: Operand,
        end_token: Operand,
        softmax_temperature: Scalar | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._softmax_temperature = softmax_temperature
        self._seed = seed

    def sample(self, time: Tensor, outputs: Tensor, state: Nested, name: str | None = None) -> Tensor:
        logits = _logits(outputs)
        if self._softmax_temperature is not None:
            logits /= self._softmax_temperature
        return categorical_sample(logits, seed=self._seed)


class InferenceHelper(_SizedHelper):
    """Feeds back `sample_fn(outputs)`, through `next_inputs_fn` if there is one, until `end_fn` of it is true."""

    def __init__(
        self,
        sample_fn: Callable[[Tensor], Tensor],
        sample_shape: ShapeLike,
        sample_dtype: DTypeLike,
        start_inputs: Operand,
        end_fn: Callable[[Tensor], Tensor],
        next_inputs_fn: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self._sample_fn = sample_fn
        self._end_fn = end_fn
        self._next_inputs_fn = next_inputs_fn
        self.sample_ids_shape = TensorShape(sample_shape)
        self.sample_ids_dtype = as_dtype(sample_dtype)
        self._batch_size = shapes.shape(start_inputs)[0]
        self._start_inputs = convert_to_tensor(start_inputs, name="start_inputs")

    def initialize(self, name: str | None = None) -> tuple[Tensor, Nested]:
        return filling.tile([False], [self._batch_size]), self._start_inputs

    def sample(self, time: Tensor, outputs: Tensor, state: Nested, name: str | None = None) -> Tensor:
        return self._sample_fn(outputs)

    def next_inputs(
        self, time: Tensor, outputs: Tensor, state: Nested, sample_ids: Tensor, name: str | None = None
    ) -> tuple[Tensor, Nested, Nested]:
        inputs = sample_ids if self._next_inputs_fn is None else self._next_inputs_fn(sample_ids)
        return self._end_fn(sample_ids), inputs, state
