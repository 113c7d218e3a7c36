"""The loop over time that all recurrent layers share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gpugraph.framework import dtypes, nest
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.types import Nested
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.reordering import reverse
from gpugraph.ops.array.selecting import where
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math.casts import cast

Step = Callable[[Any, Any], tuple[Any, Any]]
Tensors = list[Tensor]


def rnn(
    step_function: Step,
    inputs: Nested,
    initial_states: Sequence[Nested],
    go_backwards: bool = False,
    mask: Tensor | None = None,
    constants: Sequence[Tensor] | None = None,
    unroll: bool = False,
    input_length: int | Tensor | None = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
) -> tuple[Any, Any, Any]:
    """Apply `step_function(x, states + constants)` at each time. Gives the last output, all outputs and the states.

    Where `mask` is false the states stay as they were, and the output is the one before, or else zeros. `input_length`
    limits the number of iterations.
    """
    sequences = [convert_to_tensor(each) for each in nest.flatten(inputs)]
    for sequence in sequences:
        sequence.shape.with_rank_at_least(3)
    if not time_major:
        sequences = [_swapped(each) for each in sequences]
    length = shapes.shape(sequences[0])[0]
    if mask is not None:
        mask = cast(mask, dtypes.bool)
        mask = shapes.expand_dims(mask, -1) if len(mask.shape) == 2 else mask
        mask = mask if time_major else _swapped(mask)
    loop = _Loop(step_function, inputs, initial_states, tuple(constants or ()), go_backwards, zero_output_for_mask)
    if unroll:
        last, outputs, states = loop.unrolled(sequences, mask)
    else:
        last, outputs, states = loop.rolled(sequences, mask, length, input_length)
    if not time_major:
        outputs = [_swapped(each) for each in outputs]
    return (
        nest.pack_sequence_as(loop.output_structure, last),
        nest.pack_sequence_as(loop.output_structure, outputs),
        nest.pack_sequence_as(initial_states, states),
    )


def _swapped(x: Tensor) -> Tensor:
    return shapes.transpose(x, [1, 0, *range(2, len(x.shape))])


def _spread(mask: Tensor, x: Tensor) -> Tensor:
    """One step's mask in the shape of `x`."""
    for _ in range(len(x.shape) - len(mask.shape)):
        mask = shapes.expand_dims(mask, -1)
    sizes = [shapes.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape.as_list()) if axis]
    return filling.tile(mask, [1, *sizes])


def _chosen(mask: Tensor, new: Tensors, old: Sequence[Tensor]) -> Tensors:
    masks = [_spread(mask, each) for each in new]
    return [where(*each) for each in zip(masks, new, old, strict=True)]


@dataclass
class _Loop:
    """Works on flat lists of time-major tensors, and nests them only for the step function."""

    step_function: Step
    input_structure: Nested
    initial_states: Sequence[Nested]
    constants: tuple[Tensor, ...]
    go_backwards: bool
    zero_output_for_mask: bool
    output_structure: Any = None

    def unrolled(self, sequences: Tensors, mask: Tensor | None) -> tuple[Tensors, Tensors, Tensors]:
        if not sequences[0].shape[0].value:
            raise ValueError(f"To be unrolled, a sequence must have a known length, unlike {sequences[0]}.")
        order = -1 if self.go_backwards else 1
        steps = list(zip(*(joining.unstack(each)[::order] for each in sequences), strict=True))
        masks = [None] * len(steps) if mask is None else joining.unstack(mask)[::order]
        states = nest.flatten(self.initial_states)
        history: list[Tensors] = []
        for inputs, step_mask in zip(steps, masks, strict=True):
            outputs, states = self._step(inputs, states, step_mask, history[-1] if history else None)
            history.append(outputs)
        return history[-1], [joining.stack(each) for each in zip(*history, strict=True)], states

    def rolled(
        self, sequences: Tensors, mask: Tensor | None, length: Tensor, limit: int | Tensor | None
    ) -> tuple[Tensors, Tensors, Tensors]:
        sources = [self._array_of(each, length) for each in sequences]
        states = nest.flatten(self.initial_states)
        # A trial step tells the outputs' dtypes, and lets a cell make its variables and masks outside the loop.
        trial, _ = self._step([each[0] for each in sequences], states)
        sinks = [TensorArray(each.dtype, length, element_shape=each.shape) for each in trial]
        start = constant(0, dtypes.int32, name="time")
        masks = None if mask is None else self._array_of(mask, length)
        before = [] if mask is None else [filling.zeros_like(each) for each in trial]

        def body(
            time: Tensor, sinks: list[TensorArray], before: Tensors, states: Tensors
        ) -> tuple[Tensor, list[TensorArray], Tensors, Tensors]:
            inputs = [each.read(time) for each in sources]
            outputs, new_states = self._step(inputs, states, None if masks is None else masks.read(time), before)
            for state, new_state in zip(states, new_states, strict=True):
                new_state.set_shape(state.shape)
            sinks = [sink.write(time, output) for sink, output in zip(sinks, outputs, strict=True)]
            return time + 1, sinks, outputs if before else [], new_states

        _, sinks, _, states = while_loop(
            lambda time, *_: time < length,
            body,
            (start, sinks, before, states),
            parallel_iterations=32,
            swap_memory=True,
            maximum_iterations=limit,
        )
        outputs = [sink.stack() for sink in sinks]
        for output in outputs:
            output.set_shape(sequences[0].shape[:2].concatenate(output.shape[2:]))
        return [each[-1] for each in outputs], outputs, states

    def _array_of(self, sequence: Tensor, length: Tensor) -> TensorArray:
        array = TensorArray(sequence.dtype, length)
        return array.unstack(reverse(sequence, [0]) if self.go_backwards else sequence)

    def _step(
        self, inputs: Sequence[Tensor], states: Tensors, mask: Tensor | None = None, before: Tensors | None = None
    ) -> tuple[Tensors, Tensors]:
        nested_states = tuple(nest.pack_sequence_as(self.initial_states, states))
        self.output_structure, returned = self.step_function(
            nest.pack_sequence_as(self.input_structure, inputs), nested_states + self.constants
        )
        outputs = nest.flatten(self.output_structure)
        new_states = [convert_to_tensor(each) for each in nest.flatten(returned)]
        if len(new_states) != len(states):
            raise ValueError(f"The step function was given {len(states)} states, but returned {len(new_states)}.")
        if mask is None:
            return outputs, new_states
        if self.zero_output_for_mask or not before:
            before = [filling.zeros_like(each) for each in outputs]
        return _chosen(mask, outputs, before), _chosen(mask, new_states, states)
