"""One step of a GRU, and its gradient. The gates' columns are in the order reset, update."""

from __future__ import annotations

from collections.abc import Sequence

from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .steps import blocks_of, require_shapes, sigmoid


def _check(x: Array, last: Array, weights: Sequence[Array]) -> None:
    if (x.ndim, last.ndim) != (2, 2):
        raise ValueError(
            f"The input and state must be matrices, not {shape_text(x.shape)} and {shape_text(last.shape)}"
        )
    units = last.shape[1]
    rows = x.shape[1] + units
    wanted = [(len(x), units), (rows, 2 * units), (rows, units), (2 * units,), (units,)]
    require_shapes("state, weights and biases", [last, *weights], wanted)


@kernel("GRUBlockCell")
def gru_block(xp: Namespace, x: Array, last: Array, *weights: Array) -> tuple[Array, ...]:
    _check(x, last, weights)
    gate_kernel, candidate_kernel, gate_bias, candidate_bias = weights
    logits = xp.matmul(xp.concatenate([x, last], axis=1), gate_kernel) + gate_bias
    reset, update = (sigmoid(xp, each) for each in blocks_of(logits, 2))
    candidate = xp.tanh(xp.matmul(xp.concatenate([x, last * reset], axis=1), candidate_kernel) + candidate_bias)
    return reset, update, candidate, update * (last - candidate) + candidate


@kernel("GRUBlockCellGrad")
def gru_block_gradient(xp: Namespace, x: Array, last: Array, *inputs: Array) -> tuple[Array, ...]:
    _check(x, last, inputs[:4])
    require_shapes("gates and gradient", inputs[4:], [last.shape] * 4)
    gate_kernel, candidate_kernel, _, _, reset, update, candidate, grad = inputs
    depth = x.shape[1]
    candidate_grad = grad * (1 - update) * (1 - candidate * candidate)
    update_grad = grad * (last - candidate) * update * (1 - update)
    by_candidate = xp.matmul(candidate_grad, candidate_kernel.T)
    reset_grad = by_candidate[:, depth:] * last * reset * (1 - reset)
    gates_grad = xp.concatenate([reset_grad, update_grad], axis=1)
    by_gates = xp.matmul(gates_grad, gate_kernel.T)
    last_grad = by_gates[:, depth:] + by_candidate[:, depth:] * reset + grad * update
    return by_gates[:, :depth] + by_candidate[:, :depth], last_grad, candidate_grad, gates_grad
