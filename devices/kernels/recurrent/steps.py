"""What the recurrent kernels share: the gates of an LSTM's step, forward and back, and checks of shapes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..registry import Need, shape_text
from ..xp import Array, Namespace, Shape

# A trace of a kernel for whole sequences grows with their length.
SEQUENCE_TRAITS: dict[str, Any] = {"opaque": True, "needs": (Need.COUNT_LOOP,)}
CountLoop = Callable[[int, int, int], None]
_INSTRUCTIONS_PER_STEP = 30


def count_steps(count_loop: CountLoop, steps: int, batch: int, units: int, weights: int, passes: int = 1) -> None:
    """Declare the work of some steps, each through so many weights. A gradient counts as two passes."""
    instructions = passes * steps * _INSTRUCTIONS_PER_STEP
    count_loop(instructions, 2 * instructions * batch * units, passes * steps * batch * weights)


def sigmoid(xp: Namespace, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


def blocks_of(matrix: Array, count: int) -> list[Array]:
    """Equal parts of the last axis."""
    width = matrix.shape[-1] // count
    return [matrix[..., index * width : (index + 1) * width] for index in range(count)]


def rows_of(x: Array) -> Array:
    """A [time, batch, depth] array as a matrix."""
    return x.reshape(x.shape[0] * x.shape[1], x.shape[2])


def require_shapes(role: str, arrays: Sequence[Array], wanted: Sequence[Shape]) -> None:
    if (found := [each.shape for each in arrays]) != list(wanted):
        found_text, wanted_text = (" ".join(map(shape_text, shapes)) for shapes in (found, wanted))
        raise ValueError(f"The {role} must have shapes {wanted_text}, not {found_text}")


class LSTMStep(NamedTuple):
    """What a step's gradient needs, in the order of the block ops' outputs."""

    admit: Array
    memory: Array
    forget: Array
    emit: Array
    candidate: Array
    squashed: Array


def lstm_step(
    xp: Namespace, logits: Sequence[Array], last_memory: Array, peepholes: Sequence[Array] = (), clip: float = 0
) -> LSTMStep:
    """`logits` are for the input, the candidate, forgetting and the output; `peepholes` for the three gates."""
    admit, candidate, forget, emit = logits
    if peepholes:
        admit = admit + last_memory * peepholes[0]
        forget = forget + last_memory * peepholes[1]
    admit = sigmoid(xp, admit)
    candidate = xp.tanh(candidate)
    forget = sigmoid(xp, forget)
    memory = candidate * admit + last_memory * forget
    if clip > 0:
        memory = xp.minimum(xp.maximum(memory, -clip), clip)
    emit = sigmoid(xp, emit + memory * peepholes[2] if peepholes else emit)
    return LSTMStep(admit, memory, forget, emit, candidate, xp.tanh(memory))


def lstm_step_gradient(
    step: LSTMStep, last_memory: Array, memory_grad: Array, output_grad: Array, peepholes: Sequence[Array] = ()
) -> tuple[Array, list[Array]]:
    """The gradients of the last memory and of the logits. As in TensorFlow, they pass through the clipping."""
    admit, _, forget, emit, candidate, squashed = step
    emit_grad = emit * (1 - emit) * output_grad * squashed
    memory_grad = memory_grad + (1 - squashed * squashed) * output_grad * emit
    if peepholes:
        memory_grad = memory_grad + emit_grad * peepholes[2]
    admit_grad = admit * (1 - admit) * memory_grad * candidate
    candidate_grad = (1 - candidate * candidate) * memory_grad * admit
    forget_grad = forget * (1 - forget) * memory_grad * last_memory
    last_grad = memory_grad * forget
    if peepholes:
        last_grad = last_grad + admit_grad * peepholes[0] + forget_grad * peepholes[1]
    return last_grad, [admit_grad, candidate_grad, forget_grad, emit_grad]


def swap_middle(gates: Sequence[Array]) -> list[Array]:
    """From TensorFlow's order of an LSTM's gates to cuDNN's, or back."""
    return [gates[0], gates[2], gates[1], gates[3]]
