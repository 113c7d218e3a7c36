"""Scheduled sampling (Bengio et al., 2015): in training, some of a decoder's inputs are its own last outputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpugraph.addons.seq2seq.decoding_helpers import Embedding, TrainingHelper, array_of_steps, embedding_function
from gpugraph.addons.seq2seq.draws import bernoulli_sample, categorical_sample
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.rnn.recurrence import swap_batch_and_time
from gpugraph.networks.types import EmbeddingTable, Nested
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.gathering import gather_nd, scatter_nd
from gpugraph.ops.array.selecting import where
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import logical_not, logical_or
from gpugraph.ops.math.reductions import reduce_all, reduce_any


def _probability(value: Operand) -> Tensor:
    tensor = convert_to_tensor(value, name="sampling_probability")
    if tensor.shape.rank not in (0, 1):
        raise ValueError(f"sampling_probability must be a scalar or a vector, but has shape {tensor.shape}.")
    return tensor


def _rows(chosen: Tensor) -> Tensor:
    return cast(where(chosen), dtypes.int32)


def _interleaved(rows: tuple[Tensor, Tensor], values: tuple[Tensor, Tensor], like: Tensor) -> Tensor:
    shape = shapes.shape(like)
    return scatter_nd(rows[0], values[0], shape) + scatter_nd(rows[1], values[1], shape)


class ScheduledEmbeddingTrainingHelper(TrainingHelper):
    """With `sampling_probability`, an input is the embedding of an id drawn from the outputs. Other ids are -1."""

    def __init__(
        self,
        inputs: Operand,
        sequence_length: Operand,
        embedding: EmbeddingTable | Embedding,
        sampling_probability: Operand,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        with name_scope(name, "ScheduledEmbeddingSamplingWrapper", [embedding, sampling_probability]):
            self._embedding_fn = embedding_function(embedding)
            self._sampling_probability = _probability(sampling_probability)
            self._seed = seed
            self._scheduling_seed = scheduling_seed
            super().__init__(inputs, sequence_length, time_major, name)

    def sample(self, time: Tensor, outputs: Tensor, state: Nested | None = None, name: str | None = None) -> Tensor:
        with name_scope(name, "ScheduledEmbeddingTrainingHelperSample", [time, outputs, state]):
            chosen = bernoulli_sample(
                self._sampling_probability, None, dtypes.bool, self.batch_size, self._scheduling_seed
            )
            return where(chosen, categorical_sample(outputs, seed=self._seed), filling.fill([self.batch_size], -1))

    def next_inputs(
        self, time: Tensor, outputs: Tensor, state: Nested, sample_ids: Any = None, name: str | None = None
    ) -> tuple[Tensor, Any, Nested]:
        with name_scope(name, "ScheduledEmbeddingTrainingHelperNextInputs", [time, outputs, state, sample_ids]):
            finished, given, state = super().next_inputs(time, outputs, state, sample_ids, name)

            def mixed() -> Tensor:
                rows = _rows(sample_ids > -1), _rows(sample_ids <= -1)
                ids = gather_nd(sample_ids, rows[0])
                kept = gather_nd(given, rows[1])
                return _interleaved(rows, (self._embedding_fn(ids), kept), given)

            return finished, cond(reduce_all(finished), lambda: given, mixed), state


class ScheduledOutputTrainingHelper(TrainingHelper):
    """With `sampling_probability`, an input is the last output, through `next_inputs_fn` if there is one.

    The ids are 1 where that is so, and 0 elsewhere. `auxiliary_inputs` are joined to the inputs of both kinds.
    """

    def __init__(
        self,
        inputs: Operand,
        sequence_length: Operand,
        sampling_probability: Operand,
        time_major: bool = False,
        seed: int | None = None,
        next_inputs_fn: Callable[[Tensor], Tensor] | None = None,
        auxiliary_inputs: Operand | None = None,
        name: str | None = None,
    ) -> None:
        with name_scope(name, "ScheduledOutputTrainingHelper", [inputs, auxiliary_inputs, sampling_probability]):
            self._sampling_probability = _probability(sampling_probability)
            self._auxiliary_input_tas = None
            if auxiliary_inputs is not None:
                inputs = convert_to_tensor(inputs, name="inputs")
                extra = convert_to_tensor(auxiliary_inputs, name="auxiliary_inputs")
                inputs = joining.concat((inputs, extra), -1)
                self._auxiliary_input_tas = array_of_steps(extra if time_major else swap_batch_and_time(extra))
            self._seed = seed
            self._next_inputs_fn = next_inputs_fn
            super().__init__(inputs, sequence_length, time_major, name)

    def sample(self, time: Tensor, outputs: Tensor, state: Nested | None = None, name: str | None = None) -> Tensor:
        with name_scope(name, "ScheduledOutputTrainingHelperSample", [time, outputs, state]):
            return bernoulli_sample(self._sampling_probability, sample_shape=self.batch_size, seed=self._seed)

    def next_inputs(
        self, time: Tensor, outputs: Tensor, state: Nested, sample_ids: Any = None, name: str | None = None
    ) -> tuple[Tensor, Any, Nested]:
        with name_scope(name, "ScheduledOutputTrainingHelperNextInputs", [time, outputs, state, sample_ids]):
            finished, given, state = super().next_inputs(time, outputs, state, sample_ids, name)
            chosen = cast(sample_ids, dtypes.bool)

            def mixed() -> Tensor:
                if self._next_inputs_fn is None:
                    return where(chosen, self._with_auxiliary(outputs, time), given)
                rows = _rows(chosen), _rows(logical_not(chosen))
                own = gather_nd(outputs, rows[0])
                kept = gather_nd(given, rows[1])
                return _interleaved(rows, (self._with_auxiliary(self._next_inputs_fn(own), time, rows[0]), kept), given)

            is_needless = logical_or(reduce_all(finished), logical_not(reduce_any(chosen)))
            return finished, cond(is_needless, lambda: given, mixed), state

    def _with_auxiliary(self, inputs: Tensor, time: Tensor, rows: Tensor | None = None) -> Tensor:
        if self._auxiliary_input_tas is None:
            return inputs
        extra = self._auxiliary_input_tas.read(time + 1)
        return joining.concat((inputs, extra if rows is None else gather_nd(extra, rows)), -1)
