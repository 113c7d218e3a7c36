"""Ordinary cells that compute as the cuDNN layers do, with the variables that those layers' checkpoints hold."""

from __future__ import annotations

from gpugraph.framework.dtypes import float32
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.rnn.cells import GRUCell, depth_of
from gpugraph.networks.rnn.lstm_variants import LSTMBlockCell
from gpugraph.ops.array import joining
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.elementary import sigmoid
from gpugraph.ops.nn.activations import bias_add
from gpugraph.variables.initializers import Constant, InitializerLike, Zeros
from gpugraph.variables.scope import Reuse


class CudnnCompatibleLSTMCell(LSTMBlockCell):
    """An LSTM without a forget bias."""

    def __init__(self, num_units: int, reuse: Reuse = None) -> None:
        super().__init__(num_units, forget_bias=0.0, reuse=reuse, name="cudnn_compatible_lstm_cell")


class CudnnCompatibleGRUCell(GRUCell):
    """A GRU whose reset gate acts after the state's product with the candidate's weights, and not before it."""

    def __init__(self, num_units: int, reuse: Reuse = None, kernel_initializer: InitializerLike | None = None) -> None:
        super().__init__(num_units, reuse=reuse, kernel_initializer=kernel_initializer)

    def build(self, inputs_shape: ShapeLike) -> None:
        units = self._num_units
        dtype = self.dtype or float32
        kernel = self._kernel_initializer
        self._gate_kernel, self._gate_bias = self._add_gates(inputs_shape, 2, "gates/", kernel, Constant(1.0, dtype))
        rows = {"input": depth_of(inputs_shape), "hidden": units}
        self._kernels: dict[str, TensorLike] = {
            source: self.add_variable(f"candidate/{source}_projection/kernel", [count, units], initializer=kernel)
            for source, count in rows.items()
        }
        self._biases: dict[str, TensorLike] = {
            source: self.add_variable(f"candidate/{source}_projection/bias", [units], initializer=Zeros(dtype))
            for source in rows
        }
        self.built = True

    def call(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        def projected(source: str, x: Tensor) -> Tensor:
            return bias_add(matmul(x, self._kernels[source]), self._biases[source])

        logits = bias_add(matmul(joining.concat([inputs, state], 1), self._gate_kernel), self._gate_bias)
        reset, update = joining.split(sigmoid(logits), 2, 1)
        candidate = self._activation(projected("input", inputs) + reset * projected("hidden", state))
        output = (1 - update) * candidate + update * state
        return output, output
