"""A loop over a cell in which the program chooses each step's input, state and output."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import Dimension, TensorShape
from gpugraph.networks.rnn.cells import batched_shape, known_shape, require_cell
from gpugraph.networks.rnn.recurrence import unless_ended
from gpugraph.networks.types import Cell, Nested, ScopeLike
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math.comparisons import logical_not, logical_or
from gpugraph.ops.math.reductions import reduce_all
from gpugraph.variables.scope import variable_scope


def raw_rnn(
    cell: Cell,
    loop_fn: Callable[..., tuple[Any, ...]],
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    scope: ScopeLike | None = None,
) -> tuple[Any, Any, Any]:
    """Step `cell` until all sequences are finished. Gives TensorArrays of what was emitted, and the two last states.

    `loop_fn(time, output, state, loop_state)` gives `(finished, next_input, next_state, emitted, loop_state)`. It is
    first called at time 0 with None for the rest. Then `emitted` is one example of what it will emit, or None for
    the cell's output, and `loop_state` is None if it keeps none. A finished sequence emits zeros and keeps its state.
    """
    require_cell("cell", cell)
    if not callable(loop_fn):
        raise TypeError(f"loop_fn must be a function, not {type(loop_fn).__name__}.")
    with variable_scope(scope or "rnn"):
        start = constant(0, int32)
        finished, inputs, state, example, kept = loop_fn(start, None, None, None)
        keeps_state = kept is not None
        if not keeps_state:
            kept = constant(0, int32)
        known = Dimension(None)
        for each in nest.flatten(inputs):
            known = known.merge_with(each.shape[0])
        batch_size = shapes.shape(nest.flatten(inputs)[0])[0] if known.value is None else known.value
        nest.assert_same_structure(state, cell.state_size)
        state = nest.map_structure(convert_to_tensor, state)
        if example is None:
            example = cell.output_size
            kinds = [(size, nest.flatten(state)[0].dtype) for size in nest.flatten(example)]
        else:
            kinds = [
                (x.shape if x.shape.is_fully_defined() else shapes.shape(x), x.dtype) for x in nest.flatten(example)
            ]
        arrays = [
            TensorArray(
                dtype,
                0,
                True,
                element_shape=TensorShape([known]).concatenate(known_shape(size)),
                name=f"rnn_output_{i}",
            )
            for i, (size, dtype) in enumerate(kinds)
        ]
        blank = nest.pack_sequence_as(
            example, [filling.zeros(batched_shape(batch_size, size), dtype) for size, dtype in kinds]
        )

        def step(
            time: Tensor, finished: Tensor, inputs: Nested, written: Nested, state: Nested, kept: Nested
        ) -> tuple[Nested, ...]:
            output, cell_state = cell(inputs, state)
            nest.assert_same_structure(cell.output_size, output)
            next_time = time + 1
            ended, next_inputs, next_state, emitted, next_kept = loop_fn(next_time, output, cell_state, kept)
            nest.assert_same_structure(inputs, next_inputs)
            emitted = unless_ended(finished, blank, emitted)
            next_state = unless_ended(finished, state, next_state)
            written = nest.map_structure(lambda array, value: array.write(time, value), written, emitted)
            finished = logical_or(finished, ended)
            return next_time, finished, next_inputs, written, next_state, kept if next_kept is None else next_kept

        *_, written, state, kept = while_loop(
            lambda time, finished, *_: logical_not(reduce_all(finished)),
            step,
            (start, finished, inputs, nest.pack_sequence_as(example, arrays), state, kept),
            parallel_iterations=parallel_iterations or 32,
            swap_memory=swap_memory,
        )
        return written, state, kept if keeps_state else None
