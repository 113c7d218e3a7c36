"""Cells in which each unit sees only its own last value, through a vector of recurrent weights (Li et al., 2018)."""

from __future__ import annotations

from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import float32, int32
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.networks.rnn.cells import LSTMStateTuple, MatrixCell, depth_of
from gpugraph.networks.types import Activation
from gpugraph.ops.array import filling, joining
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.arithmetic import add, multiply
from gpugraph.ops.math.elementary import sigmoid
from gpugraph.ops.nn.activations import bias_add
from gpugraph.variables.initializers import Constant, InitializerLike, RandomUniform, Zeros
from gpugraph.variables.scope import Reuse

Weights = tuple[TensorLike, TensorLike, TensorLike]  # for the input, for the state, and the bias


class _IndependentCell(MatrixCell):
    _kernel_initializer: InitializerLike | None = None
    _bias_initializer: InitializerLike | None = None

    def _add_weights(
        self, inputs_shape: ShapeLike, count: int, prefix: str = "", bias: InitializerLike | None = None
    ) -> Weights:
        width = count * self._num_units
        name = "kernel" if prefix == "candidate/" else "kernel_w"  # as in TensorFlow's checkpoints
        dtype = self.dtype or float32
        return (
            self.add_variable(prefix + name, [depth_of(inputs_shape), width], initializer=self._kernel_initializer),
            self.add_variable(f"{prefix}kernel_u", [1, width], initializer=RandomUniform(-1, 1, dtype=dtype)),
            self.add_variable(f"{prefix}bias", [width], initializer=self._bias_initializer or bias or Zeros(dtype)),
        )


class IndRNNCell(_IndependentCell):
    """The output, which is also the state, is `activation(inputs @ w + state * u + bias)`."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | None = None,
        reuse: Reuse = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype)

    def build(self, inputs_shape: ShapeLike) -> None:
        self._kernel_w, self._kernel_u, self._bias = self._add_weights(inputs_shape, 1)
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output = self._activation(bias_add(matmul(inputs, self._kernel_w) + state * self._kernel_u, self._bias))
        return output, output


class IndyGRUCell(_IndependentCell):
    """A GRU of independent units. `kernel_initializer` is for the input's weights."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | None = None,
        reuse: Reuse = None,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype)
        self._kernel_initializer = kernel_initializer
        self._bias_initializer = bias_initializer

    def build(self, inputs_shape: ShapeLike) -> None:
        self._gates = self._add_weights(inputs_shape, 2, "gates/", Constant(1.0, self.dtype or float32))
        self._candidate = self._add_weights(inputs_shape, 1, "candidate/")
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        w, u, bias = self._gates
        reset, update = joining.split(
            sigmoid(bias_add(matmul(inputs, w) + filling.tile(state, [1, 2]) * u, bias)), 2, 1
        )
        remembered = reset * state
        w, u, bias = self._candidate
        candidate = self._activation(bias_add(matmul(inputs, w) + remembered * u, bias))
        output = update * state + (1 - update) * candidate
        return output, output


class IndyLSTMCell(_IndependentCell):
    """An LSTM of independent units (Gonnet and Deselaers, 2019). `kernel_initializer` is for the input's weights."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        activation: Activation | None = None,
        reuse: Reuse = None,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | None = None,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype)
        self._forget_bias = forget_bias
        self._kernel_initializer = kernel_initializer
        self._bias_initializer = bias_initializer

    @property
    def state_size(self) -> LSTMStateTuple:
        return LSTMStateTuple(self._num_units, self._num_units)

    def build(self, inputs_shape: ShapeLike) -> None:
        self._kernel_w, self._kernel_u, self._bias = self._add_weights(inputs_shape, 4)
        self.built = True

    def call(self, inputs: Tensor, state: LSTMStateTuple) -> tuple[Tensor, LSTMStateTuple]:
        axis = constant(1, int32)
        c, h = state
        logits = bias_add(matmul(inputs, self._kernel_w) + filling.tile(h, [1, 4]) * self._kernel_u, self._bias)
        admit, candidate, forget, emit = joining.split(logits, 4, axis)
        kept = multiply(c, sigmoid(add(forget, constant(self._forget_bias, forget.dtype))))
        c = add(kept, multiply(sigmoid(admit), self._activation(candidate)))
        h = multiply(self._activation(c), sigmoid(emit))
        return h, LSTMStateTuple(c, h)
