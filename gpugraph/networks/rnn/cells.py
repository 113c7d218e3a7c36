"""Recurrent cells: functions from an input and a state to an output and the next state."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gpugraph.framework import nest
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype, float32, int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, Length, Operand, ShapeLike
from gpugraph.networks.layers.activations import BY_NAME
from gpugraph.networks.layers.base import InputSpec, Layer
from gpugraph.networks.types import Activation, Cell, ExampleSize, Nested, ScopeLike
from gpugraph.ops.array import filling, joining, shapes, slicing
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import clipping
from gpugraph.ops.math.arithmetic import add, multiply
from gpugraph.ops.math.elementary import sigmoid, tanh
from gpugraph.ops.nn import activations
from gpugraph.variables import initializers
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.partitioned import PartitionedVariable, Partitioner, fixed_size_partitioner, parts_of
from gpugraph.variables.scope import CustomGetter, Reuse, get_variable_scope, variable_scope
from gpugraph.variables.variable import Variable


class LSTMStateTuple(NamedTuple):
    """An LSTM's state: the memory `c` and the last output `h`."""

    c: Any
    h: Any

    @property
    def dtype(self) -> DType:
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"Inconsistent internal state: {self.c.dtype} vs {self.h.dtype}")
        return self.c.dtype


def _size_vector(size: ExampleSize) -> TensorLike:
    if isinstance(size, TensorLike):
        return shapes.expand_dims(size, 0) if size.shape.rank == 0 else size
    if not as_shape(size).is_fully_defined():
        raise ValueError(f"A batch size, state size or output size must be known or be a tensor, but got {size}.")
    return constant(as_shape(size).as_list(), int32)


def batched_shape(batch_size: ExampleSize, size: ExampleSize) -> Tensor:
    """The shape of a batch of examples. Each size is an integer, a TensorShape or a tensor."""
    return joining.concat((_size_vector(batch_size), _size_vector(size)), 0)


def static_size(size: ExampleSize) -> TensorShape:
    """What is known of a size while the graph is built."""
    vector = _size_vector(size)  # TensorFlow adds this node too, and seeds follow from the node count
    return constant_value_as_shape(vector._as_graph_element())


def known_shape(size: ExampleSize | ShapeLike) -> TensorShape:
    """As `static_size`, without adding nodes, and for sizes that may be unknown."""
    if not isinstance(size, TensorLike):
        return as_shape(size)
    if size.shape.rank == 0:
        return TensorShape([constant_value(size)])
    return constant_value_as_shape(size._as_graph_element())


def batched_zeros(state_size: Nested, batch_size: ExampleSize, dtype: DTypeLike) -> Any:
    """A batch of zeros for each size in a structure."""

    def zeros(size: ExampleSize) -> Tensor:
        result = filling.zeros(batched_shape(batch_size, size), dtype)
        result.set_shape(static_size(batch_size).concatenate(static_size(size)))
        return result

    return nest.map_structure(zeros, state_size)


def require_cell(name: str, cell: Cell) -> None:
    """Raise TypeError unless `cell` has what an RNNCell has."""
    lacking = [each for each in ("output_size", "state_size", "__call__") if each not in dir(cell)]
    if not hasattr(cell, "zero_state") and not hasattr(cell, "get_initial_state"):
        lacking.append("zero_state")
    if lacking:
        raise TypeError(f"The argument '{name}' ({cell}) is not an RNNCell: it has no {', '.join(lacking)}.")


def activation_of(activation: Activation | str | None) -> Activation:
    """The function given, or the one named. The default is tanh."""
    if isinstance(activation, str) and activation not in BY_NAME:
        raise ValueError(f"Unknown activation function: {activation}")
    return BY_NAME[activation] if isinstance(activation, str) else activation or tanh


def depth_of(inputs_shape: ShapeLike) -> int:
    """The size of the last axis, which a cell needs to make its weights."""
    depth = as_shape(inputs_shape).as_list()[-1]
    if depth is None:
        raise ValueError(f"The cell needs a static size for its input's last axis, but the shape is {inputs_shape}")
    return depth


def size_along(x: TensorLike, axis: int) -> Length:
    """The size of an axis: an integer if it is known, and else a tensor."""
    return x.shape[axis].value or shapes.shape(x)[axis]


class RNNCell(Layer):
    """The base of cells. A subclass has `state_size`, `output_size`, and either `call` or `__call__`."""

    @property
    def state_size(self) -> Any:
        """The size of one example's state: an integer, a TensorShape, or a structure of them."""
        raise NotImplementedError("Abstract method")

    @property
    def output_size(self) -> Any:
        """The size of one example's output."""
        raise NotImplementedError("Abstract method")

    def zero_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> Any:
        """A state of zeros, in the structure of `state_size`."""
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            return batched_zeros(self.state_size, batch_size, dtype)

    def get_initial_state(
        self, inputs: TensorLike | None = None, batch_size: ExampleSize | None = None, dtype: DTypeLike | None = None
    ) -> Any:
        """`zero_state`, for the batch size and dtype of `inputs` if they are given."""
        if inputs is not None:
            inputs = convert_to_tensor(inputs, name="inputs")
            given = constant_value(batch_size) if isinstance(batch_size, Tensor) else batch_size
            if batch_size is not None and inputs.shape[0].value != given:
                raise ValueError(f"The batch_size is {given}, but the inputs have shape {inputs.shape}.")
            if dtype is not None and inputs.dtype != dtype:
                raise ValueError(f"The dtype is {as_dtype(dtype).name}, but the inputs have {inputs.dtype.name}.")
            batch_size = size_along(inputs, 0)
            dtype = inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError(
                f"Without inputs, an initial state needs both of these: batch_size={batch_size!r}, dtype={dtype!r}"
            )
        return self.zero_state(batch_size, dtype)

    def __call__(self, inputs: Nested, state: Nested, scope: ScopeLike | None = None) -> tuple[Any, Any]:
        """One step: the output and the next state."""
        with variable_scope(scope or get_variable_scope(), custom_getter=self._owning_getter) as opened:
            return super().__call__(inputs, state, scope=scope and opened)

    def _owning_getter(self, getter: CustomGetter, *args: Any, **kwargs: Any) -> Variable | PartitionedVariable:
        """Counts what `call` makes with `get_variable` among the cell's variables."""
        variable = getter(*args, **kwargs)
        owned = self._trainable_weights if getattr(variable, "trainable", True) else self._non_trainable_weights
        owned += [part for part in parts_of(variable) if all(part is not each for each in owned)]
        return variable


class LayerRNNCell(RNNCell):
    """A cell that makes all its variables in `build`."""

    def __call__(
        self, inputs: Nested, state: Nested, scope: ScopeLike | None = None, *args: Any, **kwargs: Any
    ) -> tuple[Any, Any]:
        return Layer.__call__(self, inputs, state, *args, scope=scope, **kwargs)


class MatrixCell(LayerRNNCell):
    """A cell whose gates are affine functions of its input and its last output, side by side."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | str | None,
        reuse: Reuse,
        name: ScopeLike | None,
        dtype: DTypeLike | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype, **kwargs)
        self.input_spec = InputSpec(ndim=2)
        self._num_units = num_units
        self._activation = activation_of(activation)

    @property
    def state_size(self) -> int | LSTMStateTuple:
        return self._num_units

    @property
    def output_size(self) -> int:
        return self._num_units

    def _add_gates(
        self,
        inputs_shape: ShapeLike,
        count: int,
        prefix: str = "",
        kernel: InitializerLike | None = None,
        bias: InitializerLike | None = None,
        partitioner: Partitioner | None = None,
    ) -> tuple[Any, Any]:
        dtype = as_dtype(self.dtype or float32)
        if not (dtype.is_floating or dtype.is_complex):
            raise ValueError(f"A cell computes with floating-point or complex numbers, not with {self.dtype}.")
        rows = depth_of(inputs_shape) + self.output_size
        width = count * self._num_units
        return (
            self.add_variable(f"{prefix}kernel", [rows, width], initializer=kernel, partitioner=partitioner),
            self.add_variable(f"{prefix}bias", [width], initializer=bias or initializers.Zeros(dtype)),
        )


def _gates(inputs: TensorLike, last: TensorLike, kernel: Any, bias: Any) -> Tensor:
    return activations.bias_add(matmul(joining.concat([inputs, last], 1), kernel), bias)


class BasicRNNCell(MatrixCell):
    """The output, which is also the state, is `activation([inputs, state] @ kernel + bias)`."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | str | None = None,
        reuse: Reuse = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)

    def build(self, inputs_shape: ShapeLike) -> None:
        self._kernel, self._bias = self._add_gates(inputs_shape, 1)
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output = self._activation(_gates(inputs, state, self._kernel, self._bias))
        return output, output


class GRUCell(MatrixCell):
    """A gated recurrent unit (Cho et al., 2014). The gates' biases start at 1."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | str | None = None,
        reuse: Reuse = None,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._kernel_initializer = kernel_initializer
        self._bias_initializer = bias_initializer

    def build(self, inputs_shape: ShapeLike) -> None:
        kernel = self._kernel_initializer
        bias = self._bias_initializer
        gate_bias = bias or initializers.Constant(1.0, self.dtype or float32)
        self._gate_kernel, self._gate_bias = self._add_gates(inputs_shape, 2, "gates/", kernel, gate_bias)
        self._candidate_kernel, self._candidate_bias = self._add_gates(inputs_shape, 1, "candidate/", kernel, bias)
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        reset, update = joining.split(sigmoid(_gates(inputs, state, self._gate_kernel, self._gate_bias)), 2, 1)
        candidate = self._activation(_gates(inputs, reset * state, self._candidate_kernel, self._candidate_bias))
        output = update * state + (1 - update) * candidate
        return output, output


class _MemoryCell(MatrixCell):
    """A cell whose state is a memory and the last output: an LSTMStateTuple, or else the two side by side."""

    _state_is_tuple = True

    @property
    def state_size(self) -> int | LSTMStateTuple:
        sizes = LSTMStateTuple(self._num_units, self.output_size)
        return sizes if self._state_is_tuple else sum(sizes)

    def _state(self, c: Tensor, h: Tensor) -> LSTMStateTuple | Tensor:
        return LSTMStateTuple(c, h) if self._state_is_tuple else joining.concat([c, h], 1)


class BasicLSTMCell(_MemoryCell):
    """A long short-term memory (Hochreiter and Schmidhuber, 1997). `forget_bias` is added to the forget gate."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation | str | None = None,
        reuse: Reuse = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._forget_bias = forget_bias
        self._state_is_tuple = state_is_tuple

    def build(self, inputs_shape: ShapeLike) -> None:
        self._kernel, self._bias = self._add_gates(inputs_shape, 4)
        self.built = True

    def call(self, inputs: Tensor, state: LSTMStateTuple | Tensor) -> tuple[Tensor, LSTMStateTuple | Tensor]:
        axis = constant(1, int32)
        c, h = state if self._state_is_tuple else joining.split(state, 2, axis)
        input_gate, candidate, forget_gate, output_gate = joining.split(
            _gates(inputs, h, self._kernel, self._bias), 4, axis
        )
        kept = multiply(c, sigmoid(add(forget_gate, constant(self._forget_bias, forget_gate.dtype))))
        c = add(kept, multiply(sigmoid(input_gate), self._activation(candidate)))
        h = multiply(self._activation(c), sigmoid(output_gate))
        return h, self._state(c, h)


class LSTMCell(_MemoryCell):
    """An LSTM with optional peepholes, clipping, and a projection of the output (Sak et al., 2014)."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: InitializerLike | None = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation | str | None = None,
        reuse: Reuse = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._use_peepholes = use_peepholes
        self._cell_clip = cell_clip
        self._initializer = initializer
        self._num_proj = num_proj
        self._proj_clip = proj_clip
        self._num_unit_shards = num_unit_shards
        self._num_proj_shards = num_proj_shards
        self._forget_bias = forget_bias
        self._state_is_tuple = state_is_tuple

    @property
    def output_size(self) -> int:
        return self._num_proj or self._num_units

    def build(self, inputs_shape: ShapeLike) -> None:
        self._kernel, self._bias = self._add_gates(
            inputs_shape, 4, kernel=self._initializer, partitioner=_in_shards(self._num_unit_shards)
        )
        self._peepholes = {
            gate: self.add_variable(f"w_{gate}_diag", [self._num_units], initializer=self._initializer)
            for gate in ("fio" if self._use_peepholes else "")
        }
        if self._num_proj:
            shape = [self._num_units, self._num_proj]
            self._proj_kernel = self.add_variable(
                "projection/kernel", shape, initializer=self._initializer, partitioner=_in_shards(self._num_proj_shards)
            )
        self.built = True

    def call(self, inputs: Tensor, state: LSTMStateTuple | Tensor) -> tuple[Tensor, LSTMStateTuple | Tensor]:
        c, h = state if self._state_is_tuple else columns(state, [self._num_units, self.output_size])
        input_gate, candidate, forget_gate, output_gate = joining.split(
            _gates(inputs, h, self._kernel, self._bias), 4, 1
        )
        kept = self._gate("f", forget_gate + self._forget_bias, c) * c
        c = clipped(kept + self._gate("i", input_gate, c) * self._activation(candidate), self._cell_clip)
        h = self._gate("o", output_gate, c) * self._activation(c)
        if self._num_proj:
            h = clipped(matmul(h, self._proj_kernel), self._proj_clip)
        return h, self._state(c, h)

    def _gate(self, gate: str, logits: Tensor, c: Tensor) -> Tensor:
        return sigmoid(logits + self._peepholes[gate] * c if self._peepholes else logits)


def _in_shards(count: int | None) -> Partitioner | None:
    return fixed_size_partitioner(count) if count else None


def clipped(x: Tensor, limit: float | None) -> Tensor:
    """`x` within plus and minus `limit`, if there is one."""
    return x if limit is None else clipping.clip_by_value(x, -limit, limit)


def columns(matrix: Operand, widths: Sequence[int]) -> Iterator[Tensor]:
    """Consecutive blocks of a matrix's columns, each built when it is asked for."""
    for index, width in enumerate(widths):
        yield slicing.slice_(matrix, [0, sum(widths[:index])], [-1, width])
