"""One step of each of cuDNN's cells, forward and back.

A step gets what the input and the last output `h` add to its gates, and the memory `c`, which only an LSTM uses.
It gives the next `h` and `c`, and arrays of [batch, units] to save for the gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..xp import Array, Namespace
from .steps import LSTMStep, blocks_of, lstm_step, lstm_step_gradient, sigmoid, swap_middle

Forward = tuple[Array, Array, Sequence[Array]]


class Backward(NamedTuple):
    """The gradients of a step's arguments. That of `h` is only what does not go through the gates."""

    from_input: Array
    from_state: Array
    h: Array | float
    c: Array


class Cell(NamedTuple):
    """A kind of cell, and how many arrays its step saves."""

    forward: Callable[[Namespace, Array, Array, Array, Array], Forward]
    backward: Callable[[Namespace, Sequence[Array], Array, Array, Array], Backward]
    saved_count: int


def _lstm(xp: Namespace, from_input: Array, from_state: Array, h: Array, c: Array) -> Forward:
    step = lstm_step(xp, swap_middle(blocks_of(from_input + from_state, 4)), c)
    return step.squashed * step.emit, step.memory, (step.admit, c, *step[2:])


def _lstm_gradient(xp: Namespace, saved: Sequence[Array], h: Array, h_grad: Array, c_grad: Array) -> Backward:
    c_grad, grads = lstm_step_gradient(LSTMStep(*saved), saved[1], c_grad, h_grad)
    logits_grad = xp.concatenate(swap_middle(grads), axis=1)
    return Backward(logits_grad, logits_grad, 0.0, c_grad)


def _gru(xp: Namespace, from_input: Array, from_state: Array, h: Array, c: Array) -> Forward:
    x_reset, x_update, x_candidate = blocks_of(from_input, 3)
    h_reset, h_update, h_candidate = blocks_of(from_state, 3)
    reset = sigmoid(xp, x_reset + h_reset)
    update = sigmoid(xp, x_update + h_update)
    candidate = xp.tanh(x_candidate + reset * h_candidate)
    return update * (h - candidate) + candidate, c, (reset, update, candidate, h_candidate)


def _gru_gradient(xp: Namespace, saved: Sequence[Array], h: Array, h_grad: Array, c_grad: Array) -> Backward:
    reset, update, candidate, h_candidate = saved
    candidate_grad = h_grad * (1 - update) * (1 - candidate * candidate)
    gates = [candidate_grad * h_candidate * reset * (1 - reset), h_grad * (h - candidate) * update * (1 - update)]
    from_input = xp.concatenate([*gates, candidate_grad], axis=1)
    return Backward(from_input, xp.concatenate([*gates, candidate_grad * reset], axis=1), h_grad * update, c_grad)


def _plain(activation: Callable[[Namespace, Array], Array], slope: Callable[[Array], Array]) -> Cell:
    def forward(xp: Namespace, from_input: Array, from_state: Array, h: Array, c: Array) -> Forward:
        output = activation(xp, from_input + from_state)
        return output, c, (output,)

    def backward(xp: Namespace, saved: Sequence[Array], h: Array, h_grad: Array, c_grad: Array) -> Backward:
        grad = h_grad * slope(saved[0])
        return Backward(grad, grad, 0.0, c_grad)

    return Cell(forward, backward, 1)


CELLS = {
    "lstm": Cell(_lstm, _lstm_gradient, 6),
    "gru": Cell(_gru, _gru_gradient, 4),
    "rnn_tanh": _plain(lambda xp, x: xp.tanh(x), lambda y: 1 - y * y),
    "rnn_relu": _plain(lambda xp, x: xp.maximum(x, 0), lambda y: y > 0),
}
