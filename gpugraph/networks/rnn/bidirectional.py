"""Two cells over the same sequences, one of them from each sequence's end, and stacks of such pairs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks.rnn.recurrence import dynamic_rnn, static_rnn
from gpugraph.networks.types import Cell, Nested, ScopeLike
from gpugraph.ops.array import joining, reordering
from gpugraph.variables.scope import variable_scope


def _both_ways(
    run: Callable[..., tuple[Nested, Nested]],
    reverse: Callable[..., Nested],
    cells: tuple[Cell, Cell],
    inputs: Nested,
    states: tuple[Nested | None, Nested | None],
    scope: ScopeLike | None,
) -> tuple[tuple[Nested, Nested], tuple[Nested, Nested]]:
    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as opened:
            forward, forward_state = run(cells[0], inputs, initial_state=states[0], scope=opened)
        with variable_scope("bw") as opened:
            backward, backward_state = run(cells[1], reverse(inputs), initial_state=states[1], scope=opened)
    return (forward, reverse(backward)), (forward_state, backward_state)


def reversed_steps(input_seq: Sequence[Nested], lengths: Operand | None) -> list[Nested]:
    """A list of batches, in which each sequence runs from its end, at its length, to its start."""
    if lengths is None:
        return list(reversed(input_seq))
    columns = [
        joining.unstack(reordering.reverse_sequence(joining.stack(column), lengths, 0, 1))
        for column in zip(*map(nest.flatten, input_seq), strict=True)
    ]
    return [nest.pack_sequence_as(input_seq[0], list(row)) for row in zip(*columns, strict=True)]


def static_bidirectional_rnn(
    cell_fw: Cell,
    cell_bw: Cell,
    inputs: Sequence[Nested],
    initial_state_fw: Nested | None = None,
    initial_state_bw: Nested | None = None,
    dtype: DTypeLike | None = None,
    sequence_length: Operand | None = None,
    scope: ScopeLike | None = None,
) -> tuple[list[Nested], Nested, Nested]:
    """`static_rnn` both ways. Gives each step's two outputs side by side, and the last state of each direction."""
    reverse = partial(reversed_steps, lengths=sequence_length)
    run = partial(static_rnn, dtype=dtype, sequence_length=sequence_length)
    outputs, states = _both_ways(run, reverse, (cell_fw, cell_bw), inputs, (initial_state_fw, initial_state_bw), scope)
    return nest.map_structure(lambda *pair: joining.concat(pair, 1), *outputs), *states


def bidirectional_dynamic_rnn(
    cell_fw: Cell,
    cell_bw: Cell,
    inputs: Nested,
    sequence_length: Operand | None = None,
    initial_state_fw: Nested | None = None,
    initial_state_bw: Nested | None = None,
    dtype: DTypeLike | None = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: ScopeLike | None = None,
) -> tuple[tuple[Any, Any], tuple[Nested, Nested]]:
    """`dynamic_rnn` both ways. Gives the pair of outputs and the pair of last states."""
    time, batch = (0, 1) if time_major else (1, 0)

    def reverse(x: Tensor) -> Tensor:
        if sequence_length is None:
            return reordering.reverse(x, [time])
        return reordering.reverse_sequence(x, sequence_length, time, batch)

    run = partial(
        dynamic_rnn,
        sequence_length=sequence_length,
        dtype=dtype,
        parallel_iterations=parallel_iterations,
        swap_memory=swap_memory,
        time_major=time_major,
    )
    states = initial_state_fw, initial_state_bw
    return _both_ways(run, partial(nest.map_structure, reverse), (cell_fw, cell_bw), inputs, states, scope)


def _stacked(
    layer: Callable[..., tuple[Nested, Nested, Nested]],
    cells: tuple[Sequence[Cell], Sequence[Cell]],
    inputs: Nested,
    states: tuple[Sequence[Nested] | None, Sequence[Nested] | None],
    scope: ScopeLike | None,
) -> tuple[Nested, tuple[Nested, ...], tuple[Nested, ...]]:
    """`layer(cell_fw, cell_bw, inputs, state_fw, state_bw)` gives the next inputs and two states."""
    if not (cells[0] and cells[1]):
        raise ValueError("Must specify at least one forward and one backward cell.")
    zero_states = [None] * len(cells[0])
    columns = cells[0], cells[1], states[0] or zero_states, states[1] or zero_states
    if len({len(column) for column in columns}) > 1:
        raise ValueError("The lists of forward and backward cells and of initial states must have the same length.")
    last = []
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for index, (cell_fw, cell_bw, *first) in enumerate(zip(*columns, strict=True)):
            with variable_scope(f"cell_{index}") as opened:
                inputs, *pair = layer(cell_fw, cell_bw, inputs, *first, scope=opened)
            last.append(pair)
    forward, backward = zip(*last, strict=True)
    return inputs, forward, backward


def stack_bidirectional_rnn(
    cells_fw: Sequence[Cell],
    cells_bw: Sequence[Cell],
    inputs: Sequence[Nested],
    initial_states_fw: Sequence[Nested] | None = None,
    initial_states_bw: Sequence[Nested] | None = None,
    dtype: DTypeLike | None = None,
    sequence_length: Operand | None = None,
    scope: ScopeLike | None = None,
) -> tuple[Nested, tuple[Nested, ...], tuple[Nested, ...]]:
    """Layers of `static_bidirectional_rnn`. Gives the top one's outputs, and all the last states of each direction."""
    layer = partial(static_bidirectional_rnn, dtype=dtype, sequence_length=sequence_length)
    return _stacked(layer, (cells_fw, cells_bw), inputs, (initial_states_fw, initial_states_bw), scope)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[Cell],
    cells_bw: Sequence[Cell],
    inputs: Operand,
    initial_states_fw: Sequence[Nested] | None = None,
    initial_states_bw: Sequence[Nested] | None = None,
    dtype: DTypeLike | None = None,
    sequence_length: Operand | None = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: ScopeLike | None = None,
    swap_memory: bool = False,
) -> tuple[Nested, tuple[Nested, ...], tuple[Nested, ...]]:
    """Layers of `bidirectional_dynamic_rnn`, each fed both outputs of the one below, side by side."""

    def layer(
        cell_fw: Cell, cell_bw: Cell, below: Operand, state_fw: Nested | None, state_bw: Nested | None, scope: ScopeLike
    ) -> tuple[Tensor, Nested, Nested]:
        outputs, states = bidirectional_dynamic_rnn(
            cell_fw,
            cell_bw,
            below,
            sequence_length,
            state_fw,
            state_bw,
            dtype,
            parallel_iterations,
            swap_memory,
            time_major,
        )
        return joining.concat(outputs, 2), *states

    return _stacked(layer, (cells_fw, cells_bw), inputs, (initial_states_fw, initial_states_bw), scope)
