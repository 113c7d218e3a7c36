"""The layers that run a cell over sequences."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.addons.keras.backend import sessions, tensors
from gpugraph.addons.keras.backend.recurrence import rnn
from gpugraph.addons.keras.layers import cells, serialization
from gpugraph.addons.keras.layers.base import as_shapes, own_arguments, takes
from gpugraph.addons.keras.types import (
    ActivationArgument,
    ConstraintArgument,
    InitializerArgument,
    Mask,
    RegularizerArgument,
    Shapes,
    StaticShapes,
)
from gpugraph.framework import nest
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.networks.layers import configs
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.identifiers import Objects
from gpugraph.networks.types import Condition, Nested
from gpugraph.ops.array import shapes
from gpugraph.ops.state.assignments import assign


def with_states_apart(
    inputs: Nested, initial_state: Nested | None, constants: Nested | None, constant_count: int
) -> tuple[Any, dict[str, Any]]:
    """The sequences, and the other arguments by name. A list of inputs is [sequences, *states, *constants]."""
    if isinstance(inputs, list):
        if len(inputs) > 1 and not (initial_state is None and constants is None):
            raise ValueError("Give the initial state either in the list of inputs or by keyword, but not both.")
        inputs, *others = inputs
        if others:
            initial_state = others[: len(others) - constant_count] or None
            constants = others[len(others) - constant_count :] or None
    given = {"initial_state": initial_state, "constants": constants}
    return inputs, {name: value for name, value in given.items() if value is not None}


class RNN(BaseLayer):
    """Runs a cell, or a list of them, over sequences. Masked steps are skipped.

    It gives the last output, or with `return_sequences` all of them, and with `return_state` also the last states. A
    `stateful` layer begins each batch where the one before ended, if its `updates` are run.
    """

    _untracked = BaseLayer._untracked | {"states"}

    def __init__(
        self,
        cell: Any,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        time_major: bool = False,
        **kwargs: Any,
    ) -> None:
        self.cell = cells.checked_cell(cells.StackedRNNCells(cell) if isinstance(cell, list | tuple) else cell)
        self.zero_output_for_mask = kwargs.pop("zero_output_for_mask", False)
        self._num_constants = kwargs.pop("num_constants", 0)
        example = (kwargs.pop("input_length", None), kwargs.pop("input_dim", None))
        super().__init__(**{"input_shape": example} | kwargs if any(example) else kwargs)
        self.return_sequences = return_sequences
        self.return_state = return_state
        self.go_backwards = go_backwards
        self.stateful = stateful
        self.unroll = unroll
        self.time_major = time_major
        self.supports_masking = True
        self.states: list[Any] = [None for _ in nest.flatten(self.cell.state_size)]

    def __call__(
        self, inputs: Nested, initial_state: Nested | None = None, constants: Nested | None = None, **kwargs: Any
    ) -> Any:
        inputs, given = with_states_apart(inputs, initial_state, constants, self._num_constants)
        self._num_constants = len(nest.flatten(given.get("constants", [])))
        return super().__call__(inputs, **given, **kwargs)

    def _step_shape(self, shape: TensorShape) -> TensorShape:
        if shape.rank is None or shape.rank < 3:
            raise ValueError(f"Layer {self.name} takes sequences of at least 3 axes, but the shape is {shape}.")
        return shape[1:] if self.time_major else shape[:1].concatenate(shape[2:])

    def build(self, input_shape: Shapes) -> None:
        given = as_shapes(input_shape)
        step_shape = nest.map_structure(self._step_shape, given[0] if isinstance(given, list) else given)
        cells.build_cell(self.cell, step_shape, self.dtype)
        if self.stateful:
            batch_size = nest.flatten(step_shape)[0][0].value
            if batch_size is None:
                raise ValueError(f"Layer {self.name} is stateful, so its input needs a known batch size.")
            sizes = nest.flatten(self.cell.state_size)
            self.states = [tensors.zeros([batch_size, *as_shape(size).as_list()], self.dtype) for size in sizes]
        self.built = True

    def get_initial_state(self, inputs: Nested) -> list[Any]:
        """The cell's initial states for this batch of sequences."""
        first = nest.flatten(inputs)[0]
        states = cells.initial_state_of(self.cell, None, shapes.shape(first)[int(self.time_major)], first.dtype)
        return list(states) if nest.is_sequence(states) else [states]

    def call(
        self,
        inputs: Nested,
        mask: Mask = None,
        training: Condition | None = None,
        initial_state: Nested | None = None,
        constants: Nested | None = None,
    ) -> Any:
        states = self._first_states(inputs, initial_state)
        constants = nest.flatten([] if constants is None else constants)
        if constants and not takes(self.cell.call, "constants"):
            raise ValueError(f"Layer {self.name} was given constants, but its cell's `call` has no such parameter.")
        for cell in getattr(self.cell, "cells", [self.cell]):
            if isinstance(cell, cells.DropoutRNNCellMixin):
                cell.reset_dropout_mask()
                cell.reset_recurrent_dropout_mask()
        offered = {"training": training} | ({"constants": constants} if constants else {})
        last, outputs, states = rnn(
            lambda x, states: cells.step_of(self.cell, x, states, **offered),
            inputs,
            states,
            self.go_backwards,
            nest.flatten(mask)[0],
            unroll=self.unroll,
            input_length=self._iteration_limit(inputs),
            time_major=self.time_major,
            zero_output_for_mask=self.zero_output_for_mask,
        )
        if self.stateful:
            self.add_update([assign(*pair) for pair in zip(self.states, nest.flatten(states), strict=True)])
        output = outputs if self.return_sequences else last
        return [output, *states] if self.return_state else output

    def _iteration_limit(self, inputs: Any) -> int | None:
        return None

    def _first_states(self, inputs: Nested, given: Nested | None) -> list[Any]:
        if given is None and not self.stateful:
            return self.get_initial_state(inputs)
        states = nest.flatten(self.states if given is None else given)
        sizes = self.cell.state_size
        wanted = [TensorShape([None]).concatenate(as_shape(size)) for size in nest.flatten(sizes)]
        found = [state.shape for state in states]
        if len(found) != len(wanted) or not all(map(TensorShape.is_compatible_with, wanted, found)):
            listed = [", ".join(map(str, each)) for each in (wanted, found)]
            raise ValueError(f"Layer {self.name} has states of the shapes {listed[0]}, but was given {listed[1]}.")
        return list(nest.pack_sequence_as(sizes, states)) if nest.is_sequence(sizes) else states

    def reset_states(self, states: ArrayLike | Sequence[ArrayLike] | None = None) -> None:
        """Set a stateful layer's states to zeros, or to these values."""
        if not self.stateful:
            raise AttributeError(f"Layer {self.name} is not stateful, so it has no states to reset.")
        if not self.built:
            raise ValueError(f"Layer {self.name} has no states until it is built.")
        values = [np.zeros(each.shape.as_list()) for each in self.states] if states is None else nest.flatten(states)
        if len(values) != len(self.states):
            raise ValueError(f"Layer {self.name} has {len(self.states)} states, but was given {len(values)} values.")
        sessions.batch_set_value(zip(self.states, values, strict=True))

    def compute_mask(self, inputs: Nested, mask: Nested | None = None) -> Tensor | list[Tensor | None] | None:
        output_mask = nest.flatten(mask)[0] if self.return_sequences else None
        return [output_mask, *[None] * len(self.states)] if self.return_state else output_mask

    def compute_output_shape(self, input_shape: Shapes) -> StaticShapes:
        shape = nest.flatten(as_shapes(input_shape))[0]
        batch = self._step_shape(shape)[:1]
        leading = shape[:2] if self.return_sequences else batch
        output = nest.map_structure(lambda size: leading.concatenate(as_shape(size)), cells.output_size_of(self.cell))
        states = [batch.concatenate(as_shape(size)) for size in nest.flatten(self.cell.state_size)]
        return [output, *states] if self.return_state else output

    def get_config(self) -> dict[str, Any]:
        options = {"zero_output_for_mask": self.zero_output_for_mask, "num_constants": self._num_constants}
        config = super().get_config() | {name: value for name, value in options.items() if value}
        return config | {"time_major": self.time_major} | self._cell_config(config)

    def _cell_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return {"cell": serialization.serialize(self.cell)}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Objects | None = None) -> Self:
        """The layer that `get_config` described."""
        cell = {"cell": serialization.deserialize(config["cell"], custom_objects)} if "cell" in config else {}
        return cls(**{**config, **cell})


class OwnCellRNN(RNN):
    """An RNN that makes its cell from those of its arguments that the cell takes. They are its attributes too."""

    _cell_class: ClassVar[type[cells.GatedCell]]

    def __init_subclass__(cls) -> None:
        if "_cell_class" in vars(cls):
            for name in configs.parameters_of(cls._cell_class):
                setattr(cls, name, property(operator.attrgetter(f"cell.{name}")))

    def __init__(self, arguments: Mapping[str, Any], **kwargs: Any) -> None:
        own = configs.parameters_of(self._cell_class)
        shared = {name: kwargs[name] for name in ("dtype", "trainable") if name in kwargs}
        cell_arguments: Any = {name: value for name, value in arguments.items() if name in own}
        cell = self._cell_class(**cell_arguments, **shared)
        super().__init__(cell, **{name: value for name, value in arguments.items() if name not in own}, **kwargs)

    def _cell_config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        library_class = next(filter(configs.is_ours, type(self).__mro__))
        names = [name for name in configs.parameters_of(library_class) if name not in config]
        return {name: configs.described(name, getattr(self.cell, name)) for name in names}


class SimpleRNN(OwnCellRNN):
    """An `RNN` of a `SimpleRNNCell`."""

    _cell_class = cells.SimpleRNNCell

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
        activity_regularizer: RegularizerArgument = None,
        kernel_constraint: ConstraintArgument = None,
        recurrent_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(own_arguments(locals()), **kwargs)


class GRU(OwnCellRNN):
    """An `RNN` of a `GRUCell`."""

    _cell_class = cells.GRUCell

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
        activity_regularizer: RegularizerArgument = None,
        kernel_constraint: ConstraintArgument = None,
        recurrent_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        implementation: int = 1,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        reset_after: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(own_arguments(locals()), **kwargs)


class LSTM(OwnCellRNN):
    """An `RNN` of an `LSTMCell`."""

    _cell_class = cells.LSTMCell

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
        activity_regularizer: RegularizerArgument = None,
        kernel_constraint: ConstraintArgument = None,
        recurrent_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        implementation: int = 1,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(own_arguments(locals()), **kwargs)
