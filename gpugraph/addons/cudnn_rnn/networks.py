"""A cuDNN network apart from its parameters, and the ops that it builds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.random.sampling import seed_attrs

CUDNN_RNN_UNIDIRECTION = "unidirectional"
CUDNN_RNN_BIDIRECTION = "bidirectional"
CUDNN_LSTM = "lstm"
CUDNN_GRU = "gru"
CUDNN_RNN_RELU = "rnn_relu"
CUDNN_RNN_TANH = "rnn_tanh"
CUDNN_INPUT_LINEAR_MODE = "linear_input"
CUDNN_INPUT_SKIP_MODE = "skip_input"
CUDNN_INPUT_AUTO_MODE = "auto_select"

_GATE_COUNTS = {CUDNN_LSTM: 4, CUDNN_GRU: 3, CUDNN_RNN_RELU: 1, CUDNN_RNN_TANH: 1}


@dataclass(frozen=True)
class Network:
    """Its *canonical* parameters are, for each layer and direction, each gate's matrices and biases."""

    mode: str
    layers: int
    units: int
    depth: int | None = None
    input_mode: str = CUDNN_INPUT_LINEAR_MODE
    direction: str = CUDNN_RNN_UNIDIRECTION
    dropout: float = 0.0
    seed: int | None = 0
    projected: int | None = None

    def __post_init__(self) -> None:
        if self.direction not in (CUDNN_RNN_UNIDIRECTION, CUDNN_RNN_BIDIRECTION):
            raise ValueError(f"direction must be 'unidirectional' or 'bidirectional', not {self.direction!r}.")
        if self.input_mode not in (CUDNN_INPUT_LINEAR_MODE, CUDNN_INPUT_SKIP_MODE, CUDNN_INPUT_AUTO_MODE):
            raise ValueError(f"input_mode must be 'linear_input', 'skip_input' or 'auto_select': {self.input_mode!r}.")
        may_skip = self.input_mode == CUDNN_INPUT_AUTO_MODE and self.depth == self.units
        if may_skip or self.input_mode == CUDNN_INPUT_SKIP_MODE:
            raise NotImplementedError("A first layer without input weights is not supported: use 'linear_input'.")

    @property
    def directions(self) -> int:
        return 2 if self.direction == CUDNN_RNN_BIDIRECTION else 1

    @property
    def gates(self) -> int:
        return _GATE_COUNTS[self.mode]

    @property
    def width(self) -> int:
        """Of one direction's output."""
        return self.projected or self.units

    @property
    def bias_count(self) -> int:
        return 2 * self.gates * self.layers * self.directions

    def depths(self) -> list[Any]:
        """Of the input of each layer and direction."""
        upper = [self.directions * self.width] * (self.layers - 1)
        return [depth for depth in (self.depth, *upper) for _ in range(self.directions)]

    def _attrs(self) -> dict[str, Any]:
        attrs = {"rnn_mode": self.mode, "input_mode": self.input_mode, "direction": self.direction}
        return {**attrs, "dropout": self.dropout, **seed_attrs(self.seed)}

    def size(self, dtype: DTypeLike) -> Tensor:
        """The number of parameters."""
        sizes = self.layers, self.units, self.depth
        return make_tensor("CudnnRNNParamsSize", *sizes, T=dtype, S=int32, num_proj=self.projected, **self._attrs())[0]

    def to_canonical(self, params: Operand) -> tuple[list[Tensor], list[Tensor]]:
        """The matrices and the biases in a vector of parameters."""
        inputs = self.layers, self.units, self.depth, params
        count = self.bias_count
        if self.projected:
            counts: dict[str, Any] = {
                "num_params_weights": count + self.layers * self.directions,
                "num_params_biases": count,
            }
            parts = apply_op("CudnnRNNParamsToCanonicalV2", *inputs, num_proj=self.projected, **counts, **self._attrs())
        else:
            parts = apply_op("CudnnRNNParamsToCanonical", *inputs, num_params=count, **self._attrs())
        return parts[:-count], parts[-count:]

    def from_canonical(self, weights: Sequence[Operand], biases: Sequence[Operand]) -> Tensor:
        """The vector of parameters."""
        inputs = self.layers, self.units, self.depth, list(weights), list(biases)
        if self.projected:
            return make_tensor("CudnnRNNCanonicalToParamsV2", *inputs, num_proj=self.projected, **self._attrs())
        return make_tensor("CudnnRNNCanonicalToParams", *inputs, **self._attrs())

    def run(
        self,
        inputs: Operand,
        h: Operand,
        c: Operand | None,
        params: Operand,
        is_training: bool,
        lengths: Operand | None,
        time_major: bool,
    ) -> list[Tensor]:
        """The outputs and the last `h` and `c`. Without `time_major`, the states too have the batch first."""
        inputs = convert_to_tensor(inputs, name="input")
        arguments = inputs, h, constant([], inputs.dtype) if c is None else c, params
        attrs = {**self._attrs(), "is_training": is_training}
        if lengths is None and time_major and not self.projected:
            return apply_op("CudnnRNN", *arguments, **attrs)[:3]
        if lengths is None:
            shape = shapes.shape(inputs)
            batch_size = shape[1 if time_major else 0]
            lengths = filling.fill([batch_size], shape[0 if time_major else 1])
        return apply_op("CudnnRNNV3", *arguments, lengths, time_major=time_major, num_proj=self.projected, **attrs)[:3]
