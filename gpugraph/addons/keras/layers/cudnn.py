"""The recurrent layers with cuDNN's equations and shapes of weights. Here they run on any device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.addons.keras.layers import cells
from gpugraph.addons.keras.layers.base import add_named_weight, in_keras_style, own_arguments
from gpugraph.addons.keras.layers.recurrent import OwnCellRNN
from gpugraph.addons.keras.types import ConstraintArgument, InitializerArgument, RegularizerArgument
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.ops.array import joining
from gpugraph.ops.nn.activations import bias_add
from gpugraph.variables.variable import Variable


@in_keras_style(recurrent_activation="sigmoid", implementation=2, reset_after=True)
class _GRUCell(cells.GRUCell):
    def _add_bias(self, width: int) -> Variable:
        return add_named_weight(self, "bias", [2 * width])

    def _biases(self) -> Sequence[TensorLike | None]:
        return (None, None) if self.bias is None else joining.split(self.bias, 2)


@in_keras_style(recurrent_activation="sigmoid", implementation=2)
class _LSTMCell(cells.LSTMCell):
    def _add_bias(self, width: int) -> Variable:
        return super()._add_bias(2 * width)

    def _biased(self, total: Tensor) -> Tensor:
        if self.bias is None:
            return total
        input_bias, recurrent_bias = joining.split(self.bias, 2)
        return bias_add(total, input_bias + recurrent_bias)


class CuDNNGRU(OwnCellRNN):
    """`GRU` with sigmoid gates and `reset_after`, and its two biases in one vector."""

    _cell_class = _GRUCell

    def __init__(
        self,
        units: int,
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
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(own_arguments(locals()), **kwargs)


class CuDNNLSTM(OwnCellRNN):
    """`LSTM` with sigmoid gates, and two biases in one vector."""

    _cell_class = _LSTMCell

    def __init__(
        self,
        units: int,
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
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(own_arguments(locals()), **kwargs)
