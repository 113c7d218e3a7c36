"""Cells with one state and fewer gates than an LSTM."""

from __future__ import annotations

from typing import Any

from gpugraph.addons.rnn.base import SizedCell
from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import float32
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.networks.layers.arguments import as_initializer
from gpugraph.networks.layers.base import InputSpec
from gpugraph.networks.rnn.cells import LayerRNNCell, MatrixCell, depth_of
from gpugraph.networks.rnn.linear import Linear
from gpugraph.networks.types import Activation
from gpugraph.ops.array import joining
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.elementary import sigmoid, tanh
from gpugraph.ops.nn.activations import bias_add, relu
from gpugraph.variables.initializers import Constant, InitializerLike, Zeros
from gpugraph.variables.scope import Reuse, get_variable_scope, variable_scope


class GRUBlockCell(SizedCell, LayerRNNCell):
    """A `GRUCell` as a single op, whose variables have other names. `cell_size` is an older name for `num_units`."""

    _NAMES = "w_ru", "b_ru", "w_c", "b_c"

    def __init__(
        self, num_units: int | None = None, cell_size: int | None = None, reuse: Reuse = None, name: str = "gru_cell"
    ) -> None:
        super().__init__(_reuse=reuse, name=name)
        if (num_units is None) == (cell_size is None):
            raise ValueError("Give either num_units or cell_size.")
        self.input_spec = InputSpec(ndim=2)
        self._state_size = self._output_size = self._cell_size = cell_size if num_units is None else num_units

    def build(self, input_shape: ShapeLike) -> None:
        units = self.state_size
        rows = depth_of(input_shape) + units
        names = iter(self._NAMES)
        self._gate_kernel = self.add_variable(next(names), [rows, 2 * units])
        self._gate_bias = self.add_variable(next(names), [2 * units], initializer=Constant(1.0))
        self._candidate_kernel = self.add_variable(next(names), [rows, units])
        self._candidate_bias = self.add_variable(next(names), [units], initializer=Constant(0.0))
        self.built = True

    def call(self, inputs: Tensor, h_prev: Tensor) -> tuple[Tensor, Tensor]:
        if not h_prev.shape.is_compatible_with([None, self.state_size]):
            raise ValueError(f"The state has shape {h_prev.shape}, but the cell has {self.state_size} units.")
        weights = self._gate_kernel, self._candidate_kernel, self._gate_bias, self._candidate_bias
        *_, output = apply_op("GRUBlockCell", inputs, h_prev, *weights)
        return output, output


class GRUBlockCellV2(GRUBlockCell):
    """A `GRUBlockCell` with the variables of `GRUCell`."""

    _NAMES = "gates/kernel", "gates/bias", "candidate/kernel", "candidate/bias"


class UGRNNCell(SizedCell):
    """An RNN with a single update gate (Collins et al., 2017)."""

    def __init__(
        self,
        num_units: int,
        initializer: InitializerLike | None = None,
        forget_bias: float = 1.0,
        activation: Activation = tanh,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._state_size = self._output_size = self._num_units = num_units
        self._initializer = initializer
        self._forget_bias = forget_bias
        self._activation = activation
        self._linear: Linear | None = None

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        with variable_scope(get_variable_scope(), initializer=self._initializer):
            joined = joining.concat([inputs, state], 1)
            self._linear = self._linear or Linear(joined, 2 * self._num_units, True)
            gate, candidate = joining.split(self._linear(joined), 2, 1)
            candidate = self._activation(candidate)
            gate = sigmoid(gate + self._forget_bias)
            state = gate * state + (1.0 - gate) * candidate
        return state, state


class IntersectionRNNCell(SizedCell):
    """Gates both its state and its input, which becomes the output, for deep stacks (Collins et al., 2017).

    Inputs of another size than `num_units` are projected to it, if `num_in_proj` is set.
    """

    def __init__(
        self,
        num_units: int,
        num_in_proj: int | None = None,
        initializer: InitializerLike | None = None,
        forget_bias: float = 1.0,
        y_activation: Activation = relu,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._state_size = self._output_size = self._num_units = num_units
        self._num_in_proj = num_in_proj
        self._initializer = initializer
        self._forget_bias = forget_bias
        self._y_activation = y_activation
        self._projection: Linear | None = None
        self._gates: Linear | None = None

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        units = self._num_units
        with variable_scope(get_variable_scope(), initializer=self._initializer):
            if depth_of(inputs.shape) != units:
                if not self._num_in_proj:
                    raise ValueError(f"Inputs of shape {inputs.shape} need num_in_proj, since num_units is {units}.")
                with variable_scope("in_projection"):
                    self._projection = self._projection or Linear(inputs, units, True)
                    inputs = self._projection(inputs)
            joined = joining.concat([inputs, state], 1)
            self._gates = self._gates or Linear(joined, 4 * units, True)
            logits = self._gates(joined)
            keep_state, new_state, keep_input, new_output = (
                logits[:, at * units : (at + 1) * units] for at in range(4)
            )
            new_state = tanh(new_state)
            new_output = self._y_activation(new_output)
            keep_state = sigmoid(keep_state + self._forget_bias)
            keep_input = sigmoid(keep_input + self._forget_bias)
            state = keep_state * state + (1.0 - keep_state) * new_state
            return keep_input * inputs + (1.0 - keep_input) * new_output, state


class SRUCell(MatrixCell):
    """The simple recurrent unit (Lei and Zhang, 2017), whose gates depend only on the input."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | None = None,
        reuse: Reuse = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, kwargs.pop("dtype", None), **kwargs)

    def build(self, inputs_shape: ShapeLike) -> None:
        self._kernel = self.add_variable("kernel", [depth_of(inputs_shape), 4 * self._num_units])
        self._bias = self.add_variable("bias", [2 * self._num_units], initializer=Zeros(self.dtype or float32))
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        candidate, forget, reset, skipped = joining.split(matmul(inputs, self._kernel), 4, 1)
        forget, reset = joining.split(sigmoid(bias_add(joining.concat([forget, reset], 1), self._bias)), 2, 1)
        state = forget * state + (1.0 - forget) * candidate
        return reset * self._activation(state) + (1.0 - reset) * skipped, state


class _SmallCell(MatrixCell):
    def __init__(
        self,
        units: int,
        activation: Activation | str = "tanh",
        kernel_initializer: InitializerLike | str = "glorot_uniform",
        bias_initializer: InitializerLike | str = "ones",
        name: str | None = None,
        dtype: DTypeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, activation, None, name, dtype, **kwargs)
        self.units = units
        self._kernel_initializer = as_initializer(kernel_initializer)
        self._bias_initializer = as_initializer(bias_initializer)


class MinimalRNNCell(_SmallCell):
    """Encodes its input, and mixes that with its state by one gate (Chen, 2017)."""

    def build(self, inputs_shape: ShapeLike) -> None:
        rows = depth_of(inputs_shape) + 2 * self.units
        self.kernel = self.add_weight("kernel", [rows, self.units], initializer=self._kernel_initializer)
        self.bias = self.add_weight("bias", [self.units], initializer=self._bias_initializer)
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        input_kernel, gate_kernel = joining.split(self.kernel, [depth_of(inputs.shape), 2 * self.units], 0)
        encoded = self._activation(matmul(inputs, input_kernel))
        gate = sigmoid(bias_add(matmul(joining.concat([encoded, state], 1), gate_kernel), self.bias))
        state = gate * state + (1 - gate) * encoded
        return state, state


class CFNCell(_SmallCell):
    """The chaos-free network (Laurent and von Brecht, 2016), whose state decays to zero without input."""

    def build(self, inputs_shape: ShapeLike) -> None:
        kernel = self._kernel_initializer
        self.kernel = self.add_weight("kernel", [depth_of(inputs_shape), 3 * self.units], initializer=kernel)
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.units, 2 * self.units], initializer=kernel)
        self.bias = self.add_weight("bias", [2 * self.units], initializer=self._bias_initializer)
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        gate_kernel, input_kernel = joining.split(self.kernel, [2 * self.units, self.units], 1)
        logits = matmul(state, self.recurrent_kernel) + matmul(inputs, gate_kernel)
        keep, reject = joining.split(sigmoid(bias_add(logits, self.bias)), 2, 1)
        candidate = matmul(inputs, input_kernel)
        state = keep * self._activation(state) + (1 - reject) * self._activation(candidate)
        return state, state
