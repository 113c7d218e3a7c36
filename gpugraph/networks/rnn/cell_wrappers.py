"""Cells made from another cell, with something done to its input, output or state."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import device, name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DeviceRequest, DTypeLike, Operand, Scalar
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.rnn.cells import (
    BasicLSTMCell,
    BasicRNNCell,
    GRUCell,
    LSTMCell,
    LSTMStateTuple,
    RNNCell,
    require_cell,
)
from gpugraph.networks.rnn.linear import Linear
from gpugraph.networks.types import Activation, Cell, ExampleSize, Nested, ScopeLike
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math import arithmetic
from gpugraph.ops.nn import activations
from gpugraph.ops.random import sampling
from gpugraph.variables import initializers
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.scope import Reuse, get_variable_scope
from gpugraph.variables.sharing import get_variable

# Says of a part of a state whether to drop it: with a bool, or with one for each child.
StateFilter = Callable[[Any], Any]


class CellWrapper(RNNCell):
    """A cell that has the sizes and the first state of the cell inside it."""

    def __init__(self, cell: Cell, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_cell("cell", cell)
        self._cell = cell

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    @property
    def cell(self) -> Cell:
        """The cell inside."""
        return self._cell

    def zero_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> Nested:
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            return self._cell.zero_state(batch_size, dtype)


class _ConfigurableWrapper(CellWrapper):
    def get_config(self) -> dict[str, Any]:
        """As for any layer, with the class name and the config of the cell inside under "cell"."""
        inner: Any = self._cell
        return {**super().get_config(), "cell": {"class_name": type(inner).__name__, "config": inner.get_config()}}

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Mapping[str, type] | None = None) -> Self:
        """The wrapper that `get_config` described. `custom_objects` has the program's own cell classes, by name."""
        if not isinstance(config["cell"], Mapping):
            return super().from_config(config)
        kinds: dict[str, Any] = {each.__name__: each for each in _CONFIGURABLE} | dict(custom_objects or {})
        name = config["cell"]["class_name"]
        if name not in kinds:
            raise ValueError(f"Unknown cell class {name}: pass it in custom_objects.")
        more = {"custom_objects": custom_objects} if issubclass(kinds[name], _ConfigurableWrapper) else {}
        return super().from_config({**config, "cell": kinds[name].from_config(config["cell"]["config"], **more)})


def _spares_memory(state: Nested) -> bool | LSTMStateTuple:
    if isinstance(state, LSTMStateTuple):
        return LSTMStateTuple(c=False, h=True)
    return not isinstance(state, TensorArray)


def _chosen_parts(part: Any, choose: StateFilter) -> Iterator[tuple[Any, bool]]:
    """The tensors of a structure that `choose` picks, and in their order the parts that it passes over whole."""
    verdict = choose(part)
    if not nest.is_sequence(part) or verdict is False:
        yield part, bool(verdict)
        return
    children = [part[key] for key in sorted(part)] if isinstance(part, dict) else list(part)
    verdicts = [True] * len(children) if verdict is True else nest.flatten(verdict)
    for child, is_open in zip(children, verdicts, strict=True):
        yield from _chosen_parts(child, choose) if is_open else [(child, False)]


def _keep_probability(name: str, value: Operand) -> Tensor | float:
    tensor = convert_to_tensor(value)
    known = constant_value(tensor)
    if known is not None and not 0 <= known <= 1:
        raise ValueError(f"Parameter {name} must be between 0 and 1: {known}")
    return tensor if known is None else float(known)


class DropoutWrapper(_ConfigurableWrapper):
    """Dropout on a cell's input, output and state. An LSTM's memory `c` is spared.

    With `variational_recurrent`, one mask serves all the steps and examples of a run (Gal and Ghahramani, 2016).
    `dropout_state_filter_visitor` says whether to drop a part of the state: with a bool, or one for each child.
    """

    def __init__(
        self,
        cell: Cell,
        input_keep_prob: Scalar = 1.0,
        output_keep_prob: Scalar = 1.0,
        state_keep_prob: Scalar = 1.0,
        variational_recurrent: bool = False,
        input_size: Nested | None = None,
        dtype: DTypeLike | None = None,
        seed: int | None = None,
        dropout_state_filter_visitor: StateFilter | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cell, dtype=dtype, **kwargs)
        if not (dropout_state_filter_visitor is None or callable(dropout_state_filter_visitor)):
            raise TypeError("dropout_state_filter_visitor must be callable")
        self._dropout_state_filter_visitor = dropout_state_filter_visitor
        self._dropout_state_filter = dropout_state_filter_visitor or _spares_memory
        self._variational_recurrent = variational_recurrent
        self._input_size = input_size
        self._seed = seed
        with name_scope("DropoutWrapperInit"):
            self._input_keep_prob = _keep_probability("input_keep_prob", input_keep_prob)
            self._state_keep_prob = _keep_probability("state_keep_prob", state_keep_prob)
            self._output_keep_prob = _keep_probability("output_keep_prob", output_keep_prob)
        self._noise: dict[str, list[Tensor]] = {}
        if not variational_recurrent:
            return
        if dtype is None or (self._drops("input") and input_size is None):
            raise ValueError(
                "The masks of variational_recurrent are made in advance, so dtype must be provided, "
                "and input_size to drop inputs."
            )
        sizes = {"input": input_size, "state": cell.state_size, "output": cell.output_size}
        for role in sizes if self._drops("input") else ("state", "output"):
            self._noise[role] = [
                sampling.random_uniform(
                    joining.concat(([1], as_shape(size).as_list()), 0), dtype=dtype, seed=self._seed_of(role, index)
                )
                for index, size in enumerate(nest.flatten(sizes[role]))
            ]

    @property
    def wrapped_cell(self) -> Cell:
        """The cell inside."""
        return self._cell

    def __call__(self, inputs: Nested, state: Nested, scope: ScopeLike | None = None) -> tuple[Nested, Nested]:
        output, state = self._cell(self._dropped("input", inputs), state, scope=scope)
        state = self._dropped("state", state, self._dropout_state_filter)
        return self._dropped("output", output), state

    def _keep(self, role: str) -> Tensor | float:
        return getattr(self, f"_{role}_keep_prob")

    def _drops(self, role: str) -> bool:
        keep = self._keep(role)
        return not isinstance(keep, float) or keep < 1

    def _seed_of(self, role: str, index: int) -> int | None:
        if self._seed is None:
            return None
        digest = hashlib.md5(f"{self._seed}{role}_{index}".encode(), usedforsecurity=False).digest()
        return int.from_bytes(digest[:4], "big") & 0x7FFFFFFF

    def _dropped(self, role: str, values: Nested, choose: StateFilter = lambda part: True) -> Nested:
        if not self._drops(role):
            return values
        keep = self._keep(role)
        results: list[Nested] = []
        for index, (part, is_chosen) in enumerate(_chosen_parts(values, choose)):
            if not is_chosen:
                results += nest.flatten(part)
            elif self._noise:
                mask = arithmetic.floor(keep + self._noise[role][len(results)])
                results.append(arithmetic.div(part, keep) * mask)
            else:
                results.append(activations.dropout(part, rate=1.0 - keep, seed=self._seed_of(role, index)))
        return nest.pack_sequence_as(values, results)


def _sum_alike(inputs: Nested, outputs: Nested) -> Nested:
    def add(x: Tensor, y: Tensor) -> Tensor:
        x.shape.assert_is_compatible_with(y.shape)
        return x + y

    return nest.map_structure(add, inputs, outputs)


class ResidualWrapper(_ConfigurableWrapper):
    """Adds a cell's input to its output, or else joins them with `residual_fn(inputs, outputs)`."""

    def __init__(self, cell: Cell, residual_fn: Callable[..., Nested] | None = None, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._residual_fn = residual_fn

    def __call__(self, inputs: Nested, state: Nested, scope: ScopeLike | None = None) -> tuple[Nested, Nested]:
        output, state = self._cell(inputs, state, scope=scope)
        return (self._residual_fn or _sum_alike)(inputs, output), state


class DeviceWrapper(_ConfigurableWrapper):
    """Puts a cell on a device."""

    def __init__(self, cell: Cell, device: DeviceRequest, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._device = device

    def zero_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> Nested:
        with device(self._device):
            return super().zero_state(batch_size, dtype)

    def __call__(self, inputs: Nested, state: Nested, scope: ScopeLike | None = None) -> tuple[Nested, Nested]:
        with device(self._device):
            return self._cell(inputs, state, scope=scope)


_CONFIGURABLE = BasicLSTMCell, BasicRNNCell, GRUCell, LSTMCell, DeviceWrapper, DropoutWrapper, ResidualWrapper


class _Projector(CellWrapper):
    def __init__(self, cell: Cell, width: int, activation: Activation | None, reuse: Reuse) -> None:
        super().__init__(cell, _reuse=reuse)
        if width < 1:
            raise ValueError(f"The size of a projection must be > 0: {width}.")
        self._width = width
        self._activation = activation
        self._linear: Linear | None = None

    def _project(self, inputs: Nested) -> Tensor:
        if self._linear is None:
            self._linear = Linear(inputs, self._width, True)
        result = self._linear(inputs)
        return self._activation(result) if self._activation else result


class OutputProjectionWrapper(_Projector):
    """Passes a cell's output through a dense layer."""

    def __init__(self, cell: Cell, output_size: int, activation: Activation | None = None, reuse: Reuse = None) -> None:
        super().__init__(cell, output_size, activation, reuse)

    @property
    def output_size(self) -> int:
        return self._width

    def call(self, inputs: Nested, state: Nested) -> tuple[Nested, Nested]:
        output, state = self._cell(inputs, state)
        return self._project(output), state


class InputProjectionWrapper(_Projector):
    """Passes a cell's input through a dense layer. `input_size` has no effect."""

    def __init__(
        self,
        cell: Cell,
        num_proj: int,
        activation: Activation | None = None,
        input_size: int | None = None,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(cell, num_proj, activation, reuse)

    def call(self, inputs: Nested, state: Nested) -> tuple[Nested, Nested]:
        return self._cell(self._project(inputs), state)


class EmbeddingWrapper(CellWrapper):
    """Feeds a cell the embeddings of its inputs, which are ids. By default they start with a variance of 1."""

    def __init__(
        self,
        cell: Cell,
        embedding_classes: int,
        embedding_size: int,
        initializer: InitializerLike | None = None,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        if embedding_classes < 1 or embedding_size < 1:
            raise ValueError(
                f"Both embedding_classes and embedding_size must be > 0: {embedding_classes}, {embedding_size}."
            )
        self._shape = [embedding_classes, embedding_size]
        self._initializer = initializer

    def call(self, inputs: Tensor, state: Nested) -> tuple[Nested, Nested]:
        initializer = self._initializer or get_variable_scope().initializer
        initializer = initializer or initializers.RandomUniform(-math.sqrt(3), math.sqrt(3))
        with device("/cpu:0"):
            table = get_variable("embedding", self._shape, nest.flatten(state)[0].dtype, initializer)
            embedded = embedding_lookup(table, shapes.reshape(inputs, [-1]))
        return self._cell(embedded, state)
