"""An LSTM for one step or for whole sequences. The gates' columns are in the order input, candidate, forget, output."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .steps import (
    SEQUENCE_TRAITS,
    CountLoop,
    LSTMStep,
    blocks_of,
    count_steps,
    lstm_step,
    lstm_step_gradient,
    require_shapes,
    rows_of,
    swap_middle,
)

Order = Callable[[Sequence[Array]], list[Array]]


def _checked_units(inputs: Sequence[Array], rank: int, use_peephole: bool) -> int:
    x, last_memory, last_output, weights, *peepholes, bias = inputs[:8]
    if (x.ndim, last_memory.ndim) != (rank, 2):
        raise ValueError(
            f"The input and the state must have ranks {rank} and 2, "
            f"not the shapes {shape_text(x.shape)} and {shape_text(last_memory.shape)}"
        )
    batch, depth = x.shape[-2:]
    units = last_memory.shape[1]
    wanted = [(batch, units), (batch, units), (depth + units, 4 * units), (4 * units,)]
    require_shapes("states, weights and bias", (last_memory, last_output, weights, bias), wanted)
    if use_peephole:
        require_shapes("peepholes", peepholes, [(units,)] * 3)
    return units


def _peephole_grads(grads: Sequence[Array], before: Array, after: Array) -> list[Array]:
    return [(grad * memory).sum(axis=0) for grad, memory in ((grads[0], before), (grads[2], before), (grads[3], after))]


@kernel("LSTMBlockCell")
def lstm_block(
    xp: Namespace, *inputs: Array, forget_bias: float, cell_clip: float, use_peephole: bool
) -> tuple[Array, ...]:
    _checked_units(inputs, 2, use_peephole)
    x, last_memory, last_output, weights, *peepholes, bias = inputs
    logits = blocks_of(xp.matmul(xp.concatenate([x, last_output], axis=1), weights) + bias, 4)
    logits[2] = logits[2] + forget_bias
    step = lstm_step(xp, logits, last_memory, peepholes if use_peephole else (), cell_clip)
    return *step, step.squashed * step.emit


@kernel("LSTMBlockCellGrad")
def lstm_block_gradient(xp: Namespace, *inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
    _checked_units(inputs, 2, use_peephole)
    last_memory = inputs[1]
    require_shapes("gates and gradients", inputs[8:], [last_memory.shape] * 8)
    step = LSTMStep(*inputs[8:14])
    last_grad, grads = lstm_step_gradient(
        step, last_memory, inputs[14], inputs[15], inputs[4:7] if use_peephole else ()
    )
    if use_peephole:
        peephole_grads = _peephole_grads(grads, last_memory, step.memory)
    else:
        peephole_grads = [xp.zeros(each.shape, each.dtype) for each in inputs[4:7]]
    return last_grad, xp.concatenate(grads, axis=1), *peephole_grads


def _step_count(seq_len_max: np.ndarray, x: Array) -> int:
    if seq_len_max.size != 1 or not 0 <= seq_len_max.item() <= len(x):
        raise ValueError(f"seq_len_max must be a number from 0 to the inputs' {len(x)} steps, not {seq_len_max}")
    return seq_len_max.item()


def _sequence(
    order: Order,
    xp: Namespace,
    seq_len_max: np.ndarray,
    *inputs: Array,
    count_loop: CountLoop,
    forget_bias: float = 0.0,
    cell_clip: float,
    use_peephole: bool,
) -> list[Array]:
    units = _checked_units(inputs, 3, use_peephole)
    x, memory, output, weights, *peepholes, bias = inputs
    count = _step_count(seq_len_max, x)
    _, batch, depth = x.shape
    count_steps(count_loop, count, batch, units, weights.size)
    new = xp.empty if count == len(x) else xp.zeros
    results = [new((len(x), batch, units), x.dtype) for _ in range(7)]
    from_inputs = (xp.matmul(rows_of(x[:count]), weights[:depth]) + bias).reshape(count, batch, 4 * units)
    for time in range(count):
        logits = order(blocks_of(from_inputs[time] + xp.matmul(output, weights[depth:]), 4))
        logits[2] = logits[2] + forget_bias
        step = lstm_step(xp, logits, memory, peepholes if use_peephole else (), cell_clip)
        memory = step.memory
        output = step.squashed * step.emit
        for result, value in zip(results, (*step, output), strict=True):
            result[time] = value
    return results


def _sequence_gradient(
    order: Order,
    xp: Namespace,
    seq_len_max: np.ndarray,
    *inputs: Array,
    count_loop: CountLoop,
    use_peephole: bool,
) -> list[Array]:
    units = _checked_units(inputs, 3, use_peephole)
    x, first_memory, first_output, weights, *peepholes, _ = inputs[:8]
    count = _step_count(seq_len_max, x)
    _, batch, depth = x.shape
    count_steps(count_loop, count, batch, units, weights.size, passes=2)
    require_shapes("gates and gradients", inputs[8:], [(len(x), batch, units)] * 9)
    *saved, outputs, memory_grads, output_grads = inputs[8:]
    memories = xp.concatenate([first_memory[None], saved[1][:count]])
    logit_grads = xp.empty((count, batch, 4 * units), x.dtype)
    memory_grad = xp.zeros_like(first_memory)
    output_grad = xp.zeros_like(first_output)
    for time in reversed(range(count)):
        memory_grad, grads = lstm_step_gradient(
            LSTMStep(*(each[time] for each in saved)),
            memories[time],
            memory_grad + memory_grads[time],
            output_grad + output_grads[time],
            peepholes if use_peephole else (),
        )
        logit_grads[time] = xp.concatenate(order(grads), axis=1)
        output_grad = xp.matmul(logit_grads[time], weights[depth:].T)
    flat = rows_of(logit_grads)
    x_grad = xp.zeros(x.shape, x.dtype)
    x_grad[:count] = xp.matmul(flat, weights[:depth].T).reshape(count, batch, depth)
    last_outputs = xp.concatenate([first_output[None], outputs[:count]])[:count]
    weights_grad = xp.matmul(rows_of(xp.concatenate([x[:count], last_outputs], axis=2)).T, flat)
    if use_peephole:
        peephole_grads = _peephole_grads(order(blocks_of(flat, 4)), rows_of(memories[:-1]), rows_of(memories[1:]))
    else:
        peephole_grads = [xp.zeros_like(each) for each in peepholes]
    return [x_grad, memory_grad, output_grad, weights_grad, *peephole_grads, flat.sum(axis=0)]


for _version, _order in (("", list), ("V2", swap_middle)):
    kernel(f"BlockLSTM{_version}", host_inputs=(0,), **SEQUENCE_TRAITS)(partial(_sequence, _order))
    kernel(f"BlockLSTMGrad{_version}", host_inputs=(0,), **SEQUENCE_TRAITS)(partial(_sequence_gradient, _order))
