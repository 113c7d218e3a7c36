"""The interface before TensorFlow 1.4, in which the program makes the vector of parameters and passes it in."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.addons.cudnn_rnn.networks import Network
from gpugraph.framework.dtypes import float32
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand


class _Model:
    rnn_mode: str

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_size: int,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dtype: DTypeLike = float32,
        dropout: float = 0.0,
        seed: int | None = 0,
        num_proj: int | None = None,
    ) -> None:
        sizes = num_layers, num_units, input_size
        self._network = Network(self.rnn_mode, *sizes, input_mode, direction, dropout, seed, num_proj)
        self._dtype = dtype
        self.num_layers, self.num_units, self.input_size = sizes
        self.input_mode = input_mode
        self.direction = direction
        self.num_proj = num_proj

    def params_size(self) -> Tensor:
        """The number of parameters."""
        return self._network.size(self._dtype)

    def params_to_canonical(self, params: Operand) -> tuple[list[Tensor], list[Tensor]]:
        """Each gate's matrices and biases."""
        return self._network.to_canonical(params)

    def canonical_to_params(self, weights: Sequence[Operand], biases: Sequence[Operand]) -> Tensor:
        """The inverse of `params_to_canonical`."""
        return self._network.from_canonical(weights, biases)


class CudnnLSTM(_Model):
    """Layers of LSTMs. A call gives the outputs and the last `h` and `c`."""

    rnn_mode = "lstm"

    def __call__(
        self,
        input_data: Operand,
        input_h: Operand,
        input_c: Operand,
        params: Operand,
        sequence_lengths: Operand | None = None,
        time_major: bool = True,
        is_training: bool = True,
    ) -> tuple[Tensor, ...]:
        return tuple(self._network.run(input_data, input_h, input_c, params, is_training, sequence_lengths, time_major))


class _ModelWithoutMemory(_Model):
    def __call__(
        self,
        input_data: Operand,
        input_h: Operand,
        params: Operand,
        sequence_lengths: Operand | None = None,
        time_major: bool = True,
        is_training: bool = True,
    ) -> tuple[Tensor, ...]:
        results = self._network.run(input_data, input_h, None, params, is_training, sequence_lengths, time_major)
        return tuple(results[:2])


class CudnnGRU(_ModelWithoutMemory):
    """Layers of GRUs. A call gives the outputs and the last state."""

    rnn_mode = "gru"


class CudnnRNNTanh(_ModelWithoutMemory):
    """Layers of plain cells with tanh. A call gives the outputs and the last state."""

    rnn_mode = "rnn_tanh"


class CudnnRNNRelu(_ModelWithoutMemory):
    """Layers of plain cells with relu. A call gives the outputs and the last state."""

    rnn_mode = "rnn_relu"
