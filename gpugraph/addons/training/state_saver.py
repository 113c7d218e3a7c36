"""Truncated backpropagation through time: long sequences are cut into segments, and each hands a state to the next."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from gpugraph.framework import errors
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int32, int64, string
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, TensorShape
from gpugraph.framework.types import Operand
from gpugraph.inputs.queues.barriers import Barrier
from gpugraph.inputs.queues.queues import FIFOQueue
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import group, identity
from gpugraph.ops.array.filling import range_
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.padding import pad as padded
from gpugraph.ops.array.selecting import boolean_mask
from gpugraph.ops.control_flow.assertions import assert_equal, assert_less_equal, assert_positive
from gpugraph.ops.math.arithmetic import maximum, minimum
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.random.sampling import random_uniform
from gpugraph.ops.sparse.serialization import deserialize_many_sparse, serialize_many_sparse, serialize_sparse
from gpugraph.ops.strings import as_string, string_join
from gpugraph.training.monitored.queue_runner import QueueRunner, add_queue_runner

_KEY_SUFFIXES = 100_000_000


class _Places(NamedTuple):
    """Where each of some segments lies in its sequence."""

    length: Tensor
    total_length: Tensor
    next_key: Tensor
    sequence: Tensor
    sequence_count: Tensor


def _named_tensors(given: Mapping[str, Operand] | None, role: str, free_axes: int = 0) -> dict[str, Tensor]:
    if not all(isinstance(name, str) for name in given or {}):
        raise TypeError(f"The keys of {role} must be strings.")
    tensors = {name: convert_to_tensor(value) for name, value in sorted((given or {}).items())}
    for name, tensor in tensors.items():
        if not tensor.shape.with_rank_at_least(free_axes)[free_axes:].is_fully_defined():
            raise ValueError(f"'{name}' of {role} has the shape {tensor.shape}, but only a time axis may be unknown.")
    return tensors


def _copies(value: Tensor, count: Operand) -> Tensor:
    return gather(value[None], range_(count) * 0)


class SequenceQueueingStateSaver:
    """Holds the segments of the sequences that `prefetch_op` reads, and batches those whose state has been saved.

    A sequence's time axis must be a multiple of `num_unroll`; `input_length` steps of it are real. `capacity` counts
    whole sequences.
    """

    def __init__(
        self,
        batch_size: Operand,
        num_unroll: int,
        input_length: Operand,
        input_key: Operand,
        input_sequences: Mapping[str, Operand],
        input_context: Mapping[str, Operand] | None,
        initial_states: Mapping[str, Operand],
        capacity: int | None = None,
        allow_small_batch: bool = False,
        name: str | None = None,
    ) -> None:
        if capacity is not None and isinstance(batch_size, int) and capacity < batch_size:
            raise ValueError(f"A capacity of {capacity} sequences can never fill a batch of {batch_size}.")
        if not input_sequences or not initial_states:
            raise ValueError("input_sequences and initial_states each need at least one tensor.")
        self.batch_size = batch_size
        self.num_unroll = num_unroll
        self._allow_small_batch = allow_small_batch
        with name_scope(name, "InputQueueingStateSaver", [input_length, input_key]) as self.name:
            self._length = convert_to_tensor(input_length, int32, "length")
            self._key = convert_to_tensor(input_key, string, "key")
            self._length.shape.assert_has_rank(0)
            self._key.shape.assert_has_rank(0)
            self._sequences = _named_tensors(input_sequences, "input_sequences", free_axes=1)
            self._context = _named_tensors(input_context, "input_context")
            self._states = _named_tensors(initial_states, "initial_states")
            # The barrier's components are the places, the sequences, the context and the states, in this order.
            columns = [(each, SCALAR) for each in (int32, int32, string, int32, int32)]
            columns += [(each.dtype.base_dtype, self._segment_shape(each)) for each in self._sequences.values()]
            columns += [(each.dtype.base_dtype, each.shape) for each in self._context.values()]
            self._state_columns = {name: at for at, name in enumerate(self._states, len(columns))}
            columns += [(each.dtype.base_dtype, each.shape) for each in self._states.values()]
            self.barrier = Barrier([dtype for dtype, _ in columns], [shape for _, shape in columns])
            self._tokens = None if capacity is None else FIFOQueue(capacity, [int32], [SCALAR], name="capacity")

    def _segment_shape(self, sequence: Tensor) -> TensorShape:
        return TensorShape([self.num_unroll]).concatenate(sequence.shape[1:])

    @cached_property
    def prefetch_op(self) -> Operation:
        """The op that reads one sequence and inserts its segments. It waits while the saver is full."""
        with name_scope(self.name):
            count = self._segment_count()
            numbers = range_(count)
            counted = [as_string(each, width=5, fill="0") for each in (numbers, count)]
            keys = string_join([counted[0], "_of_", counted[1], ":", self._key])
            places = _Places(
                minimum(maximum(self._length - numbers * self.num_unroll, 0), self.num_unroll),
                _copies(self._length, count),
                concat([keys[1:], [string_join(["STOP:", self._key])]], 0),
                numbers,
                _copies(count, count),
            )
            segments = [
                shapes.reshape(each, [count, *self._segment_shape(each).as_list()]) for each in self._sequences.values()
            ]
            columns = [*places, *segments, *(_copies(each, count) for each in self._context.values())]
            inserts = [(at, keys, column) for at, column in enumerate(columns)]
            inserts += [(self._state_columns[name], keys[:1], state[None]) for name, state in self._states.items()]
            with control_dependencies([column for *_, column in inserts]):  # a read that fails takes up no room
                room = group() if self._tokens is None else self._tokens.enqueue(0)
            with control_dependencies([room]):
                return group([self.barrier.insert_many(*each) for each in inserts], name="StateSaverPrefetchGroup")

    def _segment_count(self) -> Tensor:
        steps, *others = (shapes.shape(each)[0] for each in self._sequences.values())
        checks = [
            assert_positive(steps, message="A sequence needs at least one time step."),
            assert_equal(steps % self.num_unroll, 0, message="num_unroll must divide the time axis of a sequence."),
            assert_less_equal(self._length, steps, message="input_length is longer than the sequences."),
            *(assert_equal(each, steps, message="The sequences differ in their time axes.") for each in others),
        ]
        with control_dependencies(checks):
            return identity(steps) // self.num_unroll

    @cached_property
    def next_batch(self) -> NextQueuedSequenceBatch:
        """The oldest segments that have their states."""
        return NextQueuedSequenceBatch(self)

    def _take(self) -> tuple[Tensor, Tensor, list[Tensor]]:
        indices, keys, columns = self.barrier.take_many(
            self.batch_size, self._allow_small_batch, name="BarrierTakeMany"
        )
        if self._tokens is None:
            return indices, keys, columns
        places = _Places(*columns[: len(_Places._fields)])
        finished = reduce_sum(cast(places.sequence + 1 >= places.sequence_count, int32))
        with control_dependencies([self._tokens.dequeue_many(finished)]):
            return identity(indices), identity(keys), [identity(each) for each in columns]

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """An op after which no new sequence is taken. Those that have begun can finish, unless they are cancelled."""
        with name_scope(name, "SQSSClose", [self.barrier.barrier_ref]) as scope:
            closes = [self.barrier.close(cancel_pending_enqueues)]
            if self._tokens is not None:
                closes.append(self._tokens.close(cancel_pending_enqueues))
            return group(closes, name=scope)


class NextQueuedSequenceBatch:
    """A batch of segments. A run that reads it must also run `save_state` for every state, or the sequences stall.

    `sequence` numbers a segment among its `sequence_count`. `length` counts its real steps, and `total_length` those of
    its whole sequence. `sequences` and `context` are dicts of tensors.
    """

    def __init__(self, state_saver: SequenceQueueingStateSaver) -> None:
        self._saver = state_saver
        with name_scope(state_saver.name):
            self.insertion_index, self.key, columns = state_saver._take()
            self.batch_size = shapes.size(self.key)
        remaining = iter(columns)
        self.length, self.total_length, self.next_key, self.sequence, self.sequence_count = (
            next(remaining) for _ in _Places._fields
        )
        self.sequences: dict[str, Any] = {name: next(remaining) for name in state_saver._sequences}
        self.context: dict[str, Any] = {name: next(remaining) for name in state_saver._context}
        self._states = {name: next(remaining) for name in state_saver._states}

    def state(self, state_name: str) -> Tensor:
        """For each segment, what the one before it saved, or else the initial state."""
        if state_name not in self._states:
            raise KeyError(f"There is no state '{state_name}' among {list(self._states)}.")
        return self._states[state_name]

    def save_state(self, state_name: str, value: Operand, name: str | None = None) -> Operation:
        """An op that hands each row of `value` to the next segment of its sequence."""
        state = self.state(state_name)
        with name_scope(name, "InputQueueingStateSaver_SaveState", [value]):
            value = convert_to_tensor(value, state.dtype)
            value.shape[1:].assert_is_compatible_with(state.shape[1:])
            goes_on = self.sequence + 1 < self.sequence_count
            keys, rows = (boolean_mask(each, goes_on) for each in (self.next_key, value))
            return self._saver.barrier.insert_many(self._saver._state_columns[state_name], keys, rows)


def _padded_steps(sequence: Tensor, num_unroll: int) -> Tensor:
    if not sequence.shape.rank:
        raise ValueError(f"A sequence needs a time axis and a known rank, but has the shape {sequence.shape}.")
    result = padded(sequence, [[0, -shapes.shape(sequence)[0] % num_unroll], *[[0, 0]] * (sequence.shape.rank - 1)])
    result.set_shape(TensorShape([None]).concatenate(sequence.shape[1:]))
    return result


def _serialized_steps(sequence: SparseTensor, num_unroll: int) -> Tensor:
    """For each time step, the whole of its segment, serialized."""
    times = sequence.indices[:, :1]
    count = (sequence.dense_shape[:1] + num_unroll - 1) // num_unroll
    segments = SparseTensor(
        concat([times // num_unroll, times % num_unroll, sequence.indices[:, 1:]], 1),
        sequence.values,
        concat([count, convert_to_tensor([num_unroll], int64), sequence.dense_shape[1:]], 0),
    )
    return gather(serialize_many_sparse(segments), range_(count[0] * num_unroll) // num_unroll)


def batch_sequences_with_states(
    input_key: Operand,
    input_sequences: Mapping[str, Operand | SparseTensor],
    input_context: Mapping[str, Operand | SparseTensor] | None,
    input_length: Operand | None,
    initial_states: Mapping[str, Operand],
    num_unroll: int,
    batch_size: Operand,
    num_threads: int = 3,
    capacity: int = 1000,
    allow_small_batch: bool = True,
    pad: bool = True,
    make_keys_unique: bool = False,
    make_keys_unique_seed: int | None = None,
    name: str | None = None,
) -> NextQueuedSequenceBatch:
    """Batches of segments from a SequenceQueueingStateSaver that a QueueRunner fills. Inputs may be sparse.

    With `pad`, zeros fill up the last segment, and `input_length` may be None. `make_keys_unique` appends a random
    number to each key, so that a sequence may be read again before it has finished.
    """
    if not input_sequences:
        raise ValueError("input_sequences needs at least one tensor.")
    if input_length is None and not pad:
        raise ValueError("input_length is needed unless pad is True.")
    input_context = input_context or {}
    with name_scope(name, "batch_sequences_with_states", [input_key, *input_sequences.values()]):
        sequences: dict[str, Operand] = {}
        lengths = []
        for key, given in input_sequences.items():
            if isinstance(given, SparseTensor):
                lengths.append(cast(given.dense_shape[0], int32))
                sequences[key] = _serialized_steps(given, num_unroll)
            else:
                tensor = convert_to_tensor(given)
                lengths.append(shapes.shape(tensor)[0])
                sequences[key] = _padded_steps(tensor, num_unroll) if pad else tensor
        context = {
            key: serialize_sparse(each) if isinstance(each, SparseTensor) else each
            for key, each in input_context.items()
        }
        if make_keys_unique:
            suffix = random_uniform([], 0, _KEY_SUFFIXES, int32, make_keys_unique_seed)
            input_key = string_join([input_key, as_string(suffix)])
        checks = [assert_equal(each, lengths[0], message="The sequences differ in length.") for each in lengths[1:]]
        with control_dependencies(checks):
            length = identity(lengths[0] if input_length is None else input_length)
        saver = SequenceQueueingStateSaver(
            batch_size, num_unroll, length, input_key, sequences, context, initial_states, capacity, allow_small_batch
        )
        endings = errors.OutOfRangeError, errors.CancelledError
        prefetches = [saver.prefetch_op] * num_threads
        add_queue_runner(QueueRunner(saver.barrier, prefetches, saver.close(), saver.close(True), endings))
        batch = saver.next_batch
        for key, given in input_sequences.items():
            if isinstance(given, SparseTensor):
                batch.sequences[key] = deserialize_many_sparse(batch.sequences[key][:, 0], given.dtype)
        for key, given in input_context.items():
            if isinstance(given, SparseTensor):
                batch.context[key] = deserialize_many_sparse(batch.context[key], given.dtype)
        return batch
