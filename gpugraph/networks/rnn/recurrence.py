"""Runs a cell over sequences: unrolled in the graph (static), or in a loop (dynamic)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from gpugraph.framework import nest
from gpugraph.framework.conversion import constant, convert_to_tensor, is_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, Length, Operand
from gpugraph.networks.rnn.cells import batched_shape, require_cell, static_size
from gpugraph.networks.types import Cell, ExampleSize, Nested, ScopeLike
from gpugraph.ops.array import core, filling, joining, selecting, shapes
from gpugraph.ops.control_flow.assertions import Assert
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math import arithmetic, casts, comparisons, reductions
from gpugraph.variables.scope import variable_scope

_Nest = TypeVar("_Nest", bound="Nested")


def swap_batch_and_time(x: Tensor) -> Tensor:
    """Exchange the first two axes, if there are two."""
    if x.shape.rank in (0, 1):
        return x
    rank = shapes.rank(x)
    swapped = shapes.transpose(x, joining.concat(([1, 0], filling.range_(2, rank)), 0))
    swapped.set_shape(TensorShape([x.shape[1], x.shape[0]]).concatenate(x.shape[2:]))
    return swapped


def best_effort_input_batch_size(flat_input: Sequence[TensorLike]) -> Length:
    """The batch size of [time, batch, ...] tensors: an integer if any of them has a static one."""
    return _batch_size(flat_input, 1)


def _batch_size(tensors: Sequence[TensorLike], axis: int) -> Length:
    sizes = [x.shape.with_rank_at_least(axis + 1)[axis].value for x in tensors]
    known = {size for size in sizes if size is not None}
    if len(known) > 1:
        raise ValueError(f"The inputs differ in batch size: {sorted(known)}.")
    return known.pop() if known else shapes.shape(tensors[0])[axis]


def _static_shape(leading: Sequence[Length | None], size: ExampleSize) -> TensorShape:
    known = TensorShape([None if isinstance(each, Tensor) else each for each in leading])
    return (static_size(known) if known.is_fully_defined() else known).concatenate(static_size(size))


def _first_state(cell: Cell, initial_state: Nested | None, batch_size: ExampleSize, dtype: DTypeLike | None) -> Nested:
    if initial_state is not None:
        return initial_state
    if not dtype:
        raise ValueError("Without initial_state you must give a dtype, for the zero state.")
    get_initial_state = getattr(cell, "get_initial_state", None)
    if get_initial_state is not None:
        return get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return cell.zero_state(batch_size, dtype)


def output_dtype(dtype: DTypeLike | None, state: Nested) -> DTypeLike:
    """The dtype given, or else the one that all of the state has."""
    if dtype is not None:
        return dtype
    found = {each.dtype for each in nest.flatten(state)}
    if len(found) != 1:
        raise ValueError(f"Unable to infer a single dtype from the state, which has {len(found)}: give a dtype.")
    return found.pop()


def _lengths(sequence_length: Operand) -> Tensor:
    lengths = casts.cast(sequence_length, int32)
    if lengths.shape.rank not in (None, 1):
        raise ValueError(
            f"sequence_length needs one length for each example, as a vector, but has shape {lengths.shape}"
        )
    return lengths


def unless_ended(ended: Tensor, old: Nested, new: _Nest) -> _Nest:
    """`new`, with the rows of `old` for the sequences that have ended. What has no rows just advances."""

    def choose(before: Tensor | TensorArray, after: Tensor) -> Tensor:
        if isinstance(before, TensorArray) or after.shape.rank == 0:
            return after
        return selecting.where(ended, before, after)

    nest.assert_same_structure(old, new)
    return nest.pack_sequence_as(new, list(map(choose, nest.flatten(old), nest.flatten(new))))


def static_rnn(
    cell: Cell,
    inputs: Sequence[Nested],
    initial_state: Nested | None = None,
    dtype: DTypeLike | None = None,
    sequence_length: Operand | None = None,
    scope: ScopeLike | None = None,
) -> tuple[list[Any], Any]:
    """Apply `cell` to each of a list of batches, in order. Gives the list of outputs and the last state.

    Past an example's `sequence_length`, its outputs are zero and its state stands still.
    """
    require_cell("cell", cell)
    if not nest.is_sequence(inputs):
        raise TypeError("inputs must be a sequence")
    if not inputs:
        raise ValueError("inputs must not be empty")
    with variable_scope(scope or "rnn") as opened:
        batch_size = _batch_size(nest.flatten(inputs[0]), 0)
        state = _first_state(cell, initial_state, batch_size, dtype)
        if sequence_length is not None:

            def zeros(size: ExampleSize) -> Tensor:
                result = filling.zeros(batched_shape(batch_size, size), output_dtype(dtype, state))
                result.set_shape(_static_shape([batch_size], size))
                return result

            given = convert_to_tensor(sequence_length, name="sequence_length")
            blank = nest.map_structure(zeros, cell.output_size)
            lengths = _lengths(given)
            bounds = reductions.reduce_min(lengths), reductions.reduce_max(lengths)
        outputs = []
        for time, batch in enumerate(inputs):
            if time:
                opened.reuse_variables()
            if sequence_length is None:
                output, state = cell(batch, state)
            else:
                output, state = _guarded_step(partial(cell, batch, state), (blank, state), time, lengths, *bounds)
            outputs.append(output)
        return outputs, state


def static_state_saving_rnn(
    cell: Cell,
    inputs: Sequence[Nested],
    state_saver: Any,
    state_name: Any,
    sequence_length: Operand | None = None,
    scope: ScopeLike | None = None,
) -> tuple[list[Any], Any]:
    """`static_rnn` from `state_saver.state(name)`. Its last output and state wait for `state_saver.save_state`.

    `state_name` has a name for each part of the cell's state.
    """
    names = nest.flatten(state_name)
    is_nested = nest.is_sequence(cell.state_size)
    if nest.is_sequence(state_name) != is_nested or len(names) != len(nest.flatten(cell.state_size)):
        raise ValueError(f"state_name is {state_name}, but must have one name for each of {cell.state_size}.")
    first = nest.pack_sequence_as(cell.state_size, [state_saver.state(name) for name in names])
    outputs, state = static_rnn(cell, inputs, first, sequence_length=sequence_length, scope=scope)
    saves = [state_saver.save_state(name, part) for name, part in zip(names, nest.flatten(state), strict=True)]
    with control_dependencies(saves):
        outputs[-1] = nest.map_structure(core.identity, outputs[-1])
        return outputs, nest.map_structure(core.identity, state)


def _guarded_step(
    step: Callable[[], tuple[Nested, Nested]],
    idle: tuple[Nested, Nested],
    time: int,
    lengths: Tensor,
    shortest: Tensor,
    longest: Tensor,
) -> tuple[Nested, Nested]:
    """Skips the cell once all sequences have ended, and the selection of rows until one has."""
    ended = time >= lengths

    def advance() -> list[Tensor]:
        results = tuple(step())
        return cond(
            time < shortest, lambda: nest.flatten(results), lambda: nest.flatten(unless_ended(ended, idle, results))
        )

    results = cond(time >= longest, lambda: nest.flatten(idle), advance)
    for result, like in zip(results, nest.flatten(idle), strict=True):
        if is_tensor(like):
            result.set_shape(like.shape)
    return nest.pack_sequence_as(idle, results)


def dynamic_rnn(
    cell: Cell,
    inputs: Nested,
    sequence_length: Operand | None = None,
    initial_state: Nested | None = None,
    dtype: DTypeLike | None = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: ScopeLike | None = None,
) -> tuple[Any, Any]:
    """Apply `cell` along the time axis of `inputs`, in a loop. Gives the outputs and the last state.

    Inputs and outputs are [batch, time, ...], or [time, batch, ...] with `time_major`, or structures of those. Past an
    example's `sequence_length`, its outputs are zero and its state stands still.
    """
    require_cell("cell", cell)
    with variable_scope(scope or "rnn"):
        sequences = [convert_to_tensor(each) for each in nest.flatten(inputs)]
        for each in sequences:
            _require_static_depth(each)
        if not time_major:
            sequences = [swap_batch_and_time(each) for each in sequences]
        lengths = None if sequence_length is None else core.identity(_lengths(sequence_length), name="sequence_length")
        batch_size = _batch_size(sequences, 1)
        state = _first_state(cell, initial_state, batch_size, dtype)
        if lengths is not None:
            lengths = _one_per_example(lengths, batch_size)
        inputs = nest.pack_sequence_as(inputs, sequences)
        outputs, state = _loop(cell, inputs, state, lengths, dtype, parallel_iterations or 32, swap_memory)
        return outputs if time_major else nest.map_structure(swap_batch_and_time, outputs), state


def _require_static_depth(sequence: Tensor) -> None:
    if not sequence.shape.with_rank_at_least(3)[2:].is_fully_defined():
        raise ValueError(
            f"The depth of inputs has to be static, but their shape is {sequence.shape}. Give it with set_shape."
        )


def _one_per_example(lengths: Tensor, batch_size: Length) -> Tensor:
    actual = shapes.shape(lengths)
    expected = joining.stack([batch_size])
    message: list[Operand] = [f"Expected shape for Tensor {lengths.name} is ", expected, " but saw shape: ", actual]
    with control_dependencies([Assert(reductions.reduce_all(comparisons.equal(actual, expected)), message)]):
        return core.identity(lengths, name="CheckSeqLen")


def _loop(
    cell: Cell,
    inputs: Nested,
    state: Nested,
    lengths: Tensor | None,
    dtype: DTypeLike | None,
    parallel_iterations: int,
    swap_memory: bool,
) -> tuple[Nested, Nested]:
    sequences = nest.flatten(inputs)
    sizes = nest.flatten(cell.output_size)
    leading = sequences[0].shape[:2]
    for each in sequences:
        if not leading.is_compatible_with(each.shape[:2]):
            raise ValueError("The inputs differ in their number of time steps or in batch size.")
        leading = leading.merge_with(each.shape[:2])
    steps = shapes.shape(sequences[0])[0]
    batch_size = _batch_size(sequences, 1)
    dtype = output_dtype(dtype, state)
    blank = nest.pack_sequence_as(
        cell.output_size, [filling.zeros(batched_shape(batch_size, size), dtype) for size in sizes]
    )
    longest = steps
    if lengths is not None:
        reductions.reduce_min(lengths)  # unused, but seeds follow from TensorFlow's node count
        longest = reductions.reduce_max(lengths)
    start = constant(0, int32, name="time")
    with name_scope("dynamic_rnn") as prefix:
        pass

    def array(name: str, dtype: DTypeLike, shape: TensorShape) -> TensorArray:
        return TensorArray(dtype, steps, element_shape=shape, tensor_array_name=prefix + name)

    written = tuple(
        array(
            f"output_{i}", dtype, leading[1:].concatenate(as_shape(constant_value(size) if is_tensor(size) else size))
        )
        for i, size in enumerate(sizes)
    )
    sources = [array(f"input_{i}", each.dtype, each.shape[1:]) for i, each in enumerate(sequences)]
    sources = [source.unstack(each) for source, each in zip(sources, sequences, strict=True)]

    def step(
        time: Tensor, written: tuple[TensorArray, ...], state: Nested
    ) -> tuple[Tensor, tuple[TensorArray, ...], Nested]:
        batch = nest.pack_sequence_as(inputs, [source.read(time) for source in sources])
        ended = None if lengths is None else time >= lengths
        output, next_state = cell(batch, state)
        if ended is not None:
            output, next_state = unless_ended(ended, (blank, state), (output, next_state))
            for new, old in zip(nest.flatten(next_state), nest.flatten(state), strict=True):
                if is_tensor(new):
                    new.set_shape(old.shape)
        written = tuple(each.write(time, value) for each, value in zip(written, nest.flatten(output), strict=True))
        return time + 1, written, next_state

    # At least one step is run, to give the outputs' arrays the shape of their elements.
    bound = arithmetic.minimum(steps, arithmetic.maximum(1, longest))
    _, written, state = while_loop(
        lambda time, *_: time < bound,
        step,
        (start, written, state),
        maximum_iterations=steps,
        parallel_iterations=parallel_iterations,
        swap_memory=swap_memory,
    )
    outputs = [each.stack() for each in written]
    for output, size in zip(outputs, sizes, strict=True):
        output.set_shape(_static_shape(leading.as_list(), size))
    return nest.pack_sequence_as(cell.output_size, outputs), state
