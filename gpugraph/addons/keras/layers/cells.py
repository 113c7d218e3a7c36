"""Keras's recurrent cells. Each takes a list of states, and gives its output and a new list."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from gpugraph.addons.keras.backend import nn
from gpugraph.addons.keras.backend.arithmetic import dot
from gpugraph.addons.keras.backend.settings import in_train_phase
from gpugraph.addons.keras.layers import serialization
from gpugraph.addons.keras.layers.base import add_named_weight, as_shapes, keep_arguments, own_arguments, takes
from gpugraph.addons.keras.types import (
    ActivationArgument,
    ConstraintArgument,
    InitializerArgument,
    RegularizerArgument,
    Shapes,
)
from gpugraph.framework import nest
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, Length, ShapeLike
from gpugraph.networks.layers.arguments import known_size
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.identifiers import Objects
from gpugraph.networks.rnn.cells import RNNCell
from gpugraph.networks.types import Activation, Condition, Nested
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.nn.activations import bias_add
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.variable import Variable

Step = tuple[Tensor, list[Tensor]]


def zero_state(state_size: Any, inputs: Tensor | None, batch_size: Length | None, dtype: DTypeLike | None) -> Any:
    """Zeros in the structure of `state_size`, for the batch size and dtype of `inputs` if they are given."""
    if inputs is not None:
        batch_size = shapes.shape(inputs)[0]
        dtype = inputs.dtype
    if batch_size is None or dtype is None:
        raise ValueError("An initial state needs either `inputs`, or both `batch_size` and `dtype`.")
    return nest.map_structure(lambda size: filling.zeros([batch_size, *as_shape(size).as_list()], dtype), state_size)


def output_size_of(cell: Any) -> Any:
    """A cell's `output_size`, or else the size of its first state."""
    size = getattr(cell, "output_size", None)
    return nest.flatten(cell.state_size)[0] if size is None else size


def build_cell(cell: Any, input_shape: Shapes, dtype: str | None) -> None:
    """Make a cell's variables in the current name scope, if it is a layer that has none yet."""
    if isinstance(cell, BaseLayer):
        cell._dtype = cell.dtype or dtype
        # As in TensorFlow, a cell of `tf.nn.rnn_cell` gets resource variables too.
        with variable_scope(get_variable_scope(), use_resource=True, auxiliary_name_scope=False):
            cell._build_once(input_shape)


def step_of(cell: Any, inputs: Any, states: Sequence[Any], **offered: Any) -> tuple[Any, list[Any]]:
    """One step of a cell of Keras's or of `tf.nn.rnn_cell`. It is given those of `offered` that it takes."""
    if isinstance(cell, RNNCell):  # these take a lone state bare, and need their variable scopes
        output, new_states = cell(inputs, nest.pack_sequence_as(cell.state_size, nest.flatten(states)))
    else:
        options = {name: value for name, value in offered.items() if takes(cell.call, name)}
        output, new_states = cell.call(inputs, states, **options)
    return output, list(new_states) if nest.is_sequence(new_states) else [new_states]


class AbstractRNNCell(BaseLayer):
    """The base of a program's own cells. A subclass has `state_size`, `output_size` and `call(inputs, states)`."""

    state_size: Any
    output_size: Any

    def get_initial_state(
        self, inputs: Tensor | None = None, batch_size: Length | None = None, dtype: DTypeLike | None = None
    ) -> Any:
        """A state of zeros."""
        return zero_state(self.state_size, inputs, batch_size, dtype)


class DropoutRNNCellMixin:
    """Dropout masks that are drawn once, and serve for all the steps of a sequence."""

    dropout: float
    recurrent_dropout: float
    _dropout_mask: Any = None
    _recurrent_dropout_mask: Any = None

    def reset_dropout_mask(self) -> None:
        """Draw the inputs' masks anew in the next step."""
        self._dropout_mask = None

    def reset_recurrent_dropout_mask(self) -> None:
        """Draw the state's masks anew in the next step."""
        self._recurrent_dropout_mask = None

    def get_dropout_mask_for_cell(self, inputs: Tensor, training: Condition | None, count: int = 1) -> Any:
        """A mask for the inputs, or a list of `count`; None without dropout."""
        if self._dropout_mask is None:
            self._dropout_mask = _masks(inputs, self.dropout, training, count)
        return self._dropout_mask

    def get_recurrent_dropout_mask_for_cell(self, inputs: Tensor, training: Condition | None, count: int = 1) -> Any:
        """A mask for the state, or a list of `count`; None without recurrent dropout."""
        if self._recurrent_dropout_mask is None:
            self._recurrent_dropout_mask = _masks(inputs, self.recurrent_dropout, training, count)
        return self._recurrent_dropout_mask


def _masks(x: Tensor, rate: float, training: Condition | None, count: int) -> Any:
    if not 0 < rate < 1:
        return None
    ones = filling.ones_like(x)
    masks = [in_train_phase(lambda: nn.dropout(ones, rate), ones, training) for _ in range(count)]
    return masks if count > 1 else masks[0]


class GatedCell(DropoutRNNCellMixin, AbstractRNNCell):
    """A cell whose kernels and bias hold the weights of its gates side by side."""

    _gate_count: ClassVar[int]
    units: int
    use_bias: bool
    implementation: int
    activation: Activation
    recurrent_activation: Activation
    bias_initializer: Callable[..., Tensor]

    def __init__(self, arguments: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        keep_arguments(self, **arguments)
        self.state_size = self.output_size = self.units
        if not (0 <= self.dropout <= 1 and 0 <= self.recurrent_dropout <= 1):
            raise ValueError(f"Rates of dropout lie from 0 to 1, unlike {self.dropout} and {self.recurrent_dropout}.")

    def build(self, input_shape: ShapeLike) -> None:
        self._build_weights([], known_size(TensorShape(input_shape), -1))

    def _build_weights(self, window: Sequence[int], depth: int) -> None:
        width = self._gate_count * self.units
        self.kernel = add_named_weight(self, "kernel", [*window, depth, width])
        self.recurrent_kernel = add_named_weight(self, "recurrent_kernel", [*window, self.units, width], "recurrent")
        self.bias = self._add_bias(width) if self.use_bias else None
        self.built = True

    def _add_bias(self, width: int) -> Variable:
        return add_named_weight(self, "bias", [width])

    def _dropout_masks(self, inputs: Tensor, state: Tensor, training: Condition | None) -> tuple[Any, Any]:
        return (
            self.get_dropout_mask_for_cell(inputs, training, self._gate_count),
            self.get_recurrent_dropout_mask_for_cell(state, training, self._gate_count),
        )

    def _per_gate(self, x: Tensor, masks: Sequence[Tensor] | None) -> list[Tensor]:
        return [x] * self._gate_count if masks is None else [x * mask for mask in masks]

    def _gate(self, x: TensorLike, index: int, count: int = 1) -> Tensor:
        """The part of the last axis that belongs to some of the gates."""
        return x[..., index * self.units : (index + count) * self.units]


class SimpleRNNCell(GatedCell):
    """`activation(inputs @ kernel + bias + state @ recurrent_kernel)`."""

    _gate_count = 1

    def __init__(
        self,
        units: int,
        activation: ActivationArgument = "tanh",
        use_bias: bool = True,
        kernel_initializer: InitializerArgument = "glorot_uniform",
        recurrent_initializer: InitializerArgument = "orthogonal",
        bias_initializer: InitializerArgument = "zeros",
        kernel_regularizer: RegularizerArgument = None,
        recurrent_regularizer: RegularizerArgument = None,
        bias_regularizer: RegularizerArgument = None,
        kernel_constraint: ConstraintArgument = None,
        recurrent_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(own_arguments(locals()), **kwargs)

    def call(self, inputs: Tensor, states: Sequence[Tensor], training: Condition | None = None) -> Step:
        state = nest.flatten(states)[0]
        input_mask, state_mask = self._dropout_masks(inputs, state, training)
        total = dot(inputs if input_mask is None else inputs * input_mask, self.kernel)
        if self.bias is not None:
            total = bias_add(total, self.bias)
        output = self.activation(
            total + dot(state if state_mask is None else state * state_mask, self.recurrent_kernel)
        )
        return output, [output]


class GRUCell(GatedCell):
    """A gated recurrent unit. Its gates are the update, the reset and the candidate.

    With `reset_after`, the reset applies after the recurrent product, which has a bias of its own, as in cuDNN.
    `implementation` 1 has a product and a dropout mask for each gate; 2 has one for all.
    """

    _gate_count = 3
    reset_after: bool

    def __init__(
        self,
        units: int,
        activation: ActivationArgument = "tanh",
        recurrent_activation: ActivationArgument = "hard_sigmoid",
        use_bias: bool = True,
        kernel_initializer: InitializerArgument = "glorot_uniform",
        recurrent_initializer: InitializerArgument = "orthogonal",
        bias_initializer: InitializerArgument = "zeros",
        kernel_regularizer: RegularizerArgument = None,
        recurrent_regularizer: RegularizerArgument = None,
        bias_regularizer: RegularizerArgument = None,
        kernel_constraint: ConstraintArgument = None,
        recurrent_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        implementation: int = 1,
        reset_after: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(own_arguments(locals()), **kwargs)

    def _add_bias(self, width: int) -> Variable:
        return add_named_weight(self, "bias", [2, width] if self.reset_after else [width])

    def _biases(self) -> Sequence[TensorLike | None]:
        """The bias of the inputs' product, and that of the state's."""
        return joining.unstack(self.bias) if self.reset_after and self.bias is not None else (self.bias, None)

    def call(self, inputs: Tensor, states: Sequence[Tensor], training: Condition | None = None) -> Step:
        state = nest.flatten(states)[0]
        input_masks, state_masks = self._dropout_masks(inputs, state, training)
        biases = self._biases()
        if self.implementation == 1:
            update, candidate = self._gate_by_gate(inputs, state, input_masks, state_masks, *biases)
        else:
            inputs = inputs if input_masks is None else inputs * input_masks[0]
            state = state if state_masks is None else state * state_masks[0]
            update, candidate = self._all_gates_at_once(inputs, state, *biases)
        output = update * state + (1 - update) * candidate
        return output, [output]

    def _gate_by_gate(
        self, inputs: Tensor, state: Tensor, input_masks: Any, state_masks: Any, *biases: TensorLike | None
    ) -> tuple[Tensor, Tensor]:
        def biased(x: Tensor, bias: TensorLike | None, gate: int) -> Tensor:
            return x if bias is None else bias_add(x, self._gate(bias, gate))

        fed = [dot(x, self._gate(self.kernel, gate)) for gate, x in enumerate(self._per_gate(inputs, input_masks))]
        fed = [biased(x, biases[0], gate) for gate, x in enumerate(fed)]
        states = self._per_gate(state, state_masks)
        kept = [dot(states[gate], self._gate(self.recurrent_kernel, gate)) for gate in range(2)]
        kept = [biased(x, biases[1], gate) for gate, x in enumerate(kept)]
        update, reset = (self.recurrent_activation(fed[gate] + kept[gate]) for gate in range(2))
        if self.reset_after:
            recalled = reset * biased(dot(states[2], self._gate(self.recurrent_kernel, 2)), biases[1], 2)
        else:
            recalled = dot(reset * states[2], self._gate(self.recurrent_kernel, 2))
        return update, self.activation(fed[2] + recalled)

    def _all_gates_at_once(self, inputs: Tensor, state: Tensor, *biases: TensorLike | None) -> tuple[Tensor, Tensor]:
        def biased(x: Tensor, bias: TensorLike | None) -> Tensor:
            return x if bias is None else bias_add(x, bias)

        all_fed = biased(dot(inputs, self.kernel), biases[0])
        fed = [self._gate(all_fed, gate) for gate in range(3)]
        kernel = self.recurrent_kernel if self.reset_after else self._gate(self.recurrent_kernel, 0, 2)
        all_kept = biased(dot(state, kernel), biases[1])
        kept = [self._gate(all_kept, gate) for gate in range(2)]
        update, reset = (self.recurrent_activation(fed[gate] + kept[gate]) for gate in range(2))
        if self.reset_after:
            recalled = reset * self._gate(all_kept, 2)
        else:
            recalled = dot(reset * state, self._gate(self.recurrent_kernel, 2))
        return update, self.activation(fed[2] + recalled)


class LSTMCell(GatedCell):
    """A long short-term memory. Its states are [h, c], and its gates the input, forget, candidate and output.

    `unit_forget_bias` starts the forget gate's bias at 1. `implementation` is as for `GRUCell`.
    """

    _gate_count = 4
    unit_forget_bias: bool

    def __init__(
        self,
        units: int,
        activation: ActivationArgument = "tanh",
        recurrent_activation: ActivationArgument = "hard_sigmoid",
        use_bias: bool = True,
        kernel_initializer: InitializerArgument = "glorot_uniform",
        recurrent_initializer: InitializerArgument = "orthogonal",
        bias_initializer: InitializerArgument = "zeros",
        unit_forget_bias: bool = True,
        kernel_regularizer: RegularizerArgument = None,
        recurrent_regularizer: RegularizerArgument = None,
        bias_regularizer: RegularizerArgument = None,
        kernel_constraint: ConstraintArgument = None,
        recurrent_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        implementation: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(own_arguments(locals()), **kwargs)
        self.state_size = [units, units]

    def _add_bias(self, width: int) -> Variable:
        def with_open_forget_gate(shape: ShapeLike, dtype: DTypeLike) -> Tensor:
            before = self.bias_initializer([width - 3 * self.units], dtype=dtype)
            ones = filling.ones([self.units], dtype)
            return joining.concat([before, ones, self.bias_initializer([2 * self.units], dtype=dtype)], 0)

        initializer = with_open_forget_gate if self.unit_forget_bias else self.bias_initializer
        return add_named_weight(self, "bias", [width], initializer=initializer)

    def call(self, inputs: Tensor, states: Sequence[Tensor], training: Condition | None = None) -> Step:
        state, memory = states[:2]
        input_masks, state_masks = self._dropout_masks(inputs, state, training)
        if self.implementation == 1:
            dropped = self._per_gate(inputs, input_masks)
            fed = [dot(*pair) for pair in zip(dropped, joining.split(self.kernel, 4, 1), strict=True)]
            if self.bias is not None:
                fed = [bias_add(*pair) for pair in zip(fed, joining.split(self.bias, 4, 0), strict=True)]
            kept = self._per_gate(state, state_masks)
            return self._gated(lambda at: fed[at] + dot(kept[at], self._gate(self.recurrent_kernel, at)), memory)
        total = dot(inputs if input_masks is None else inputs * input_masks[0], self.kernel)
        total += dot(state if state_masks is None else state * state_masks[0], self.recurrent_kernel)
        return self._gated(joining.split(self._biased(total), 4, 1).__getitem__, memory)

    def _biased(self, total: Tensor) -> Tensor:
        return total if self.bias is None else bias_add(total, self.bias)

    def _gated(self, total_of: Callable[[int], Tensor], memory: Tensor) -> Step:
        """The step's result, from a function that gives each gate's input."""
        admit, keep = (self.recurrent_activation(total_of(gate)) for gate in range(2))
        memory = keep * memory + admit * self.activation(total_of(2))
        output = self.recurrent_activation(total_of(3)) * self.activation(memory)
        return output, [output, memory]


class StackedRNNCells(AbstractRNNCell):
    """Cells as one, each of which takes the output of the one before."""

    def __init__(self, cells: Sequence[Any], **kwargs: Any) -> None:
        self.reverse_state_order = kwargs.pop("reverse_state_order", False)
        super().__init__(**kwargs)
        self.cells = [checked_cell(cell) for cell in cells]
        self._order = -1 if self.reverse_state_order else 1
        self.state_size = tuple(cell.state_size for cell in self.cells[:: self._order])
        self.output_size = output_size_of(self.cells[-1])

    def get_initial_state(
        self, inputs: Tensor | None = None, batch_size: Length | None = None, dtype: DTypeLike | None = None
    ) -> tuple[Any, ...]:
        """Each cell's initial state."""
        return tuple(initial_state_of(cell, inputs, batch_size, dtype) for cell in self.cells[:: self._order])

    def build(self, input_shape: Shapes) -> None:
        shape = nest.flatten(as_shapes(input_shape))[0]
        for cell in self.cells:
            build_cell(cell, shape, self.dtype)
            shape = shape[:1].concatenate(as_shape(output_size_of(cell)))
        self.built = True

    def call(
        self, inputs: Any, states: Nested, constants: Sequence[Tensor] | None = None, training: Condition | None = None
    ) -> Any:
        nested = nest.pack_sequence_as(self.state_size, nest.flatten(states))[:: self._order]
        new_states = []
        for cell, state in zip(self.cells, nested, strict=True):
            listed = state if nest.is_sequence(state) else [state]
            inputs, state = step_of(cell, inputs, listed, constants=constants, training=training)
            new_states.append(state)
        return inputs, nest.pack_sequence_as(self.state_size, nest.flatten(new_states[:: self._order]))

    def get_config(self) -> dict[str, Any]:
        cells = [serialization.serialize(cell) for cell in self.cells]
        return super().get_config() | {"cells": cells, "reverse_state_order": self.reverse_state_order}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Objects | None = None) -> Self:
        """The stack that `get_config` described."""
        return cls(**{**config, "cells": [serialization.deserialize(each, custom_objects) for each in config["cells"]]})


def checked_cell(cell: Any) -> Any:
    """`cell`, if it has what a cell needs."""
    if lacking := [name for name in ("call", "state_size") if not hasattr(cell, name)]:
        raise ValueError(f"{cell!r} cannot serve as a cell, since it has no `{lacking[0]}`.")
    return cell


def initial_state_of(cell: Any, inputs: Tensor | None, batch_size: Length | None, dtype: DTypeLike | None) -> Any:
    """What a cell's `get_initial_state` gives, or else zeros."""
    if hasattr(cell, "get_initial_state"):
        return cell.get_initial_state(inputs=inputs, batch_size=batch_size, dtype=dtype)
    return zero_state(cell.state_size, inputs, batch_size, dtype)
