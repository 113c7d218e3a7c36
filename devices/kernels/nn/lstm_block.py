"""One step of an LSTM, and its gradient. The gates' columns are in the order input, candidate, forget, output."""

from __future__ import annotations

from ..registry import kernel, shape_text
from ..xp import Array, Namespace


def _sigmoid(xp: Namespace, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


@kernel("LSTMBlockCell")
def lstm_block(
    xp: Namespace, *inputs: Array, forget_bias: float, cell_clip: float, use_peephole: bool
) -> tuple[Array, ...]:
    x, last_memory, last_output, weights, input_peephole, forget_peephole, output_peephole, bias = inputs
    units = last_memory.shape[1]
    wanted = [(len(x), units), (len(x), units), (x.shape[1] + units, 4 * units), (4 * units,)]
    if (found := [each.shape for each in (last_memory, last_output, weights, bias)]) != wanted:
        found_text, wanted_text = (" ".join(map(shape_text, shapes)) for shapes in (found, wanted))
        raise ValueError(f"The states, weights and bias must have shapes {wanted_text}, not {found_text}")
    gates = xp.matmul(xp.concatenate([x, last_output], axis=1), weights) + bias
    admit, candidate, forget, emit = (gates[:, index * units : (index + 1) * units] for index in range(4))
    if use_peephole:
        admit = admit + last_memory * input_peephole
        forget = forget + last_memory * forget_peephole
    admit = _sigmoid(xp, admit)
    candidate = xp.tanh(candidate)
    forget = _sigmoid(xp, forget + forget_bias)
    memory = candidate * admit + last_memory * forget
    if cell_clip > 0:
        memory = xp.minimum(xp.maximum(memory, -cell_clip), cell_clip)
    emit = _sigmoid(xp, emit + memory * output_peephole if use_peephole else emit)
    squashed = xp.tanh(memory)
    return admit, memory, forget, emit, candidate, squashed, squashed * emit


@kernel("LSTMBlockCellGrad")
def lstm_block_gradient(xp: Namespace, *inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
    last_memory = inputs[1]
    input_peephole, forget_peephole, output_peephole = inputs[4:7]
    admit, memory, forget, emit, candidate, squashed, memory_grad, output_grad = inputs[8:]
    emit_grad = emit * (1 - emit) * output_grad * squashed
    memory_grad = memory_grad + (1 - squashed * squashed) * output_grad * emit
    if use_peephole:
        memory_grad = memory_grad + emit_grad * output_peephole
    admit_grad = admit * (1 - admit) * memory_grad * candidate
    candidate_grad = (1 - candidate * candidate) * memory_grad * admit
    forget_grad = forget * (1 - forget) * memory_grad * last_memory
    gates_grad = xp.concatenate([admit_grad, candidate_grad, forget_grad, emit_grad], axis=1)
    if not use_peephole:
        return memory_grad * forget, gates_grad, *(xp.zeros(each.shape, each.dtype) for each in inputs[4:7])
    last_grad = memory_grad * forget + admit_grad * input_peephole + forget_grad * forget_peephole
    seen = admit_grad * last_memory, forget_grad * last_memory, emit_grad * memory
    return last_grad, gates_grad, *(each.sum(axis=0) for each in seen)
