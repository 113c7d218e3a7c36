"""The CudnnRNN ops without cuDNN: layers of cells over whole sequences, and backpropagation through time.

The products with the inputs, and all the weights' gradients, are taken for the whole sequence at once. In training, the
reserve space carries each step's gates and the dropout masks from the forward op to the backward one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..random.sampling import RandomState, random_uniform
from ..registry import kernel, shape_text
from ..xp import Array, Namespace, Shape
from .cudnn_cells import CELLS
from .cudnn_layout import Layout, Weights, cut
from .steps import SEQUENCE_TRAITS, CountLoop, LSTMStep, blocks_of, count_steps, require_shapes, rows_of


class _Tape(NamedTuple):
    """What one layer in one direction keeps, by time."""

    last_outputs: Array
    saved: Array


class _Network:
    """The checked, time-major arguments that the forward and the backward op share."""

    def __init__(self, xp: Namespace, inputs: Sequence[Array], lengths: Array | None, attrs: dict[str, Any]) -> None:
        x, h, c, params = inputs
        is_lstm = attrs["rnn_mode"] in ("lstm", b"lstm")
        if (x.ndim, h.ndim, c.ndim if is_lstm else 3) != (3, 3, 3):
            raise ValueError(f"The input and states must have rank 3, not {shape_text(x.shape)} {shape_text(h.shape)}")
        self.xp = xp
        self.is_time_major = attrs.get("time_major", True)
        self.dropout = attrs["dropout"]
        if not 0 <= self.dropout <= 1:
            raise ValueError(f"dropout must be between 0 and 1, not {self.dropout}")
        self.x = self.turned(x)
        self.h = self.turned(h)
        self.c = self.turned(c) if is_lstm else self.h
        self.steps, self.batch, depth = self.x.shape
        layers = len(self.h) // (2 if attrs["direction"] in ("bidirectional", b"bidirectional") else 1)
        options = attrs["rnn_mode"], attrs["input_mode"], attrs["direction"], attrs.get("num_proj", 0)
        self.layout = layout = Layout.of(layers, self.c.shape[2], depth, *options)
        self.cell = CELLS[layout.mode]
        self.weights = layout.weights(params)
        leading = layers * layout.directions, self.batch
        require_shapes("time-major states", (self.h, self.c), [(*leading, layout.width), (*leading, layout.units)])
        self.is_running = None if lengths is None else self._running(lengths)

    def count(self, count_loop: CountLoop, passes: int) -> None:
        for weights in self.weights:
            size = weights.kernel.size + weights.recurrent.size
            count_steps(count_loop, self.steps, self.batch, self.layout.units, size, passes)

    def turned(self, x: Array) -> Array:
        """From the op's order of axes to the time-major one, or back. The states are in the input's order."""
        return x if self.is_time_major else x.swapaxes(0, 1)

    def _running(self, lengths: Array) -> Array:
        require_shapes("sequence_lengths", [lengths], [(self.batch,)])
        fits = (lengths >= 0) & (lengths <= self.steps)
        self.xp.require(fits, lengths, lambda at, n: f"The sequence length {int(n)} is not in [0, {self.steps}]")
        return self.xp.arange(self.steps)[:, None, None] < lengths[:, None]

    def chosen(self, time: int, running: Array, ended: Array | float) -> Array:
        return running if self.is_running is None else self.xp.where(self.is_running[time], running, ended)

    def times(self, index: int) -> range:
        """The order of the steps for a layer's direction."""
        return range(self.steps)[:: -1 if index % self.layout.directions else 1]

    def reserve_shapes(self) -> list[Shape]:
        """Each direction's tape, then the inputs of the upper layers, then their dropout masks."""
        layout = self.layout
        tape = [(self.steps, self.batch, layout.width), (self.steps, self.cell.saved_count, self.batch, layout.units)]
        between = [(self.steps, self.batch, layout.directions * layout.width)] * (layout.layers - 1)
        return tape * len(self.weights) + between * (2 if self.dropout else 1)

    def parts_of(self, reserve: Array) -> tuple[list[_Tape], list[Array], list[Array]]:
        views = cut(reserve, self.reserve_shapes())
        tapes = [_Tape(next(views), next(views)) for _ in self.weights]
        return tapes, [next(views) for _ in range(self.layout.layers - 1)], list(views)


def _sweep(net: _Network, index: int, x: Array, tape: _Tape | None) -> tuple[Array, Array, Array]:
    """One layer in one direction: its outputs and its last states."""
    xp = net.xp
    weights = net.weights[index]
    h = net.h[index]
    c = net.c[index]
    from_inputs = (xp.matmul(rows_of(x), weights.kernel.T) + weights.bias).reshape(*x.shape[:2], len(weights.bias))
    outputs = xp.empty((net.steps, *h.shape), x.dtype)
    for time in net.times(index):
        from_state = xp.matmul(h, weights.recurrent.T) + weights.recurrent_bias
        output, memory, saved = net.cell.forward(xp, from_inputs[time], from_state, h, c)
        if weights.projection is not None:
            output = xp.matmul(output, weights.projection.T)
        if tape is not None:
            tape.last_outputs[time] = h
            for position, each in enumerate(saved):
                tape.saved[time, position] = each
        outputs[time] = net.chosen(time, output, 0)
        h = net.chosen(time, output, h)
        c = c if memory is c else net.chosen(time, memory, c)
    return outputs, h, c


def _sweep_back(
    net: _Network, index: int, x: Array, tape: _Tape, grads: tuple[Array, Array, Array], into: Weights
) -> tuple[Array, Array, Array]:
    """The gradients of `_sweep`'s input and first states, from those of its results. The weights' go `into`."""
    xp = net.xp
    weights = net.weights[index]
    output_grads, h_grad, c_grad = grads
    from_inputs, from_states = (xp.empty((*x.shape[:2], len(weights.bias)), x.dtype) for _ in range(2))
    for time in reversed(net.times(index)):
        saved = list(tape.saved[time])
        grad = net.chosen(time, h_grad + output_grads[time], 0)
        if weights.projection is not None and into.projection is not None:
            step = LSTMStep(*saved)
            into.projection[...] += xp.matmul(grad.T, step.squashed * step.emit)
            grad = xp.matmul(grad, weights.projection)
        back = net.cell.backward(xp, saved, tape.last_outputs[time], grad, net.chosen(time, c_grad, 0))
        from_inputs[time] = back.from_input
        from_states[time] = back.from_state
        h_grad = net.chosen(time, xp.matmul(back.from_state, weights.recurrent) + back.h, h_grad)
        c_grad = net.chosen(time, back.c, c_grad)
    into.kernel[...] = xp.matmul(rows_of(from_inputs).T, rows_of(x))
    into.recurrent[...] = xp.matmul(rows_of(from_states).T, rows_of(tape.last_outputs))
    into.bias[...] = from_inputs.sum(axis=(0, 1))
    into.recurrent_bias[...] = from_states.sum(axis=(0, 1))
    return xp.matmul(rows_of(from_inputs), weights.kernel).reshape(x.shape), h_grad, c_grad


def _dropout_mask(net: _Network, shape: Shape, state: RandomState, attrs: dict[str, Any]) -> Array:
    seeds = {name: attrs[name] for name in ("seed", "seed2")}
    draws = random_uniform(net.xp, np.array(shape), dtype=np.dtype(np.float32), state=state, **seeds)
    return (draws >= net.dropout).astype(net.x.dtype) * (1 / (1 - net.dropout) if net.dropout < 1 else 0)


def _forward(
    version: int, xp: Namespace, *inputs: Array, state: RandomState, count_loop: CountLoop, **attrs: Any
) -> list[Array]:
    net = _Network(xp, inputs[:4], inputs[4] if version == 3 else None, attrs)
    net.count(count_loop, passes=1)
    is_training = attrs["is_training"]
    directions = net.layout.directions
    x = net.x
    reserve = xp.empty(sum(map(math.prod, net.reserve_shapes())) if is_training else 0, x.dtype)
    tapes, layer_inputs, masks = net.parts_of(reserve) if is_training else ([], [], [])
    last_states = []
    for layer in range(net.layout.layers):
        if layer and masks:
            masks[layer - 1][...] = _dropout_mask(net, x.shape, state, attrs)
            x = x * masks[layer - 1]
        if layer and is_training:
            layer_inputs[layer - 1][...] = x
        indices = range(layer * directions, (layer + 1) * directions)
        results = [_sweep(net, index, x, tapes[index] if is_training else None) for index in indices]
        x = xp.concatenate([outputs for outputs, _, _ in results], axis=2)
        last_states += [(h, c) for _, h, c in results]
    h, c = (net.turned(xp.stack(each)) for each in zip(*last_states, strict=True))
    host_reserved = [xp.zeros(0, np.int8)] if version > 1 else []
    return [net.turned(x), h, c if net.layout.mode == "lstm" else xp.zeros((), x.dtype), reserve, *host_reserved]


def _backward(version: int, xp: Namespace, *inputs: Array, count_loop: CountLoop, **attrs: Any) -> list[Array]:
    net = _Network(xp, inputs[:4], inputs[4] if version == 3 else None, attrs)
    net.count(count_loop, passes=2)
    layout = net.layout
    is_lstm = layout.mode == "lstm"
    grad, h_grads, c_grads, reserve = inputs[7 + (version == 3) :][:4]
    grad, h_grads = net.turned(grad), net.turned(h_grads)
    c_grads = net.turned(c_grads) if is_lstm else h_grads
    wanted = [(net.steps, net.batch, layout.directions * layout.width), net.h.shape, net.c.shape]
    require_shapes("time-major gradients", (grad, h_grads, c_grads), wanted)
    if reserve.shape != (sum(map(math.prod, net.reserve_shapes())),):
        raise ValueError("The reserve space is not that of this network's forward op with is_training=True")
    tapes, layer_inputs, masks = net.parts_of(reserve)
    params_grad = xp.zeros(layout.size, grad.dtype)
    weight_grads = layout.weights(params_grad)
    first_h, first_c = xp.empty(net.h.shape, grad.dtype), xp.empty(net.c.shape, grad.dtype)
    for layer in reversed(range(layout.layers)):
        x = layer_inputs[layer - 1] if layer else net.x
        output_grads = blocks_of(grad, layout.directions)
        grad = xp.zeros(x.shape, x.dtype)
        for index, output_grad in enumerate(output_grads, layer * layout.directions):
            incoming = output_grad, h_grads[index], c_grads[index]
            x_grad, first_h[index], first_c[index] = _sweep_back(
                net, index, x, tapes[index], incoming, weight_grads[index]
            )
            grad += x_grad
        if layer and masks:
            grad *= masks[layer - 1]
    c_grad = net.turned(first_c) if is_lstm else xp.zeros_like(inputs[2])
    return [net.turned(grad), net.turned(first_h), c_grad, params_grad]


for _version, _suffix in enumerate(("", "V2", "V3"), 1):
    kernel(f"CudnnRNN{_suffix}", state=RandomState, **SEQUENCE_TRAITS)(partial(_forward, _version))
    kernel(f"CudnnRNNBackprop{_suffix}", **SEQUENCE_TRAITS)(partial(_backward, _version))
