"""LSTMs for wide layers, for events at irregular times, and for images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.addons.rnn.base import SizedCell
from gpugraph.framework.dtypes import float32
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.networks.rnn.cells import LSTMStateTuple, depth_of, size_along
from gpugraph.networks.rnn.linear import Linear
from gpugraph.networks.types import Activation, ScopeLike
from gpugraph.ops.array import core, joining
from gpugraph.ops.array.selecting import where
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.math.arithmetic import floormod
from gpugraph.ops.math.elementary import exp, log, sigmoid, tanh
from gpugraph.ops.nn import convolution
from gpugraph.ops.nn.activations import bias_add
from gpugraph.ops.random.sampling import random_uniform
from gpugraph.variables.initializers import Constant, InitializerLike, RandomUniform
from gpugraph.variables.scope import Reuse, get_variable_scope, variable_scope
from gpugraph.variables.sharing import get_variable


class _LazilyLinear(SizedCell):
    def __init__(self, reuse: Reuse) -> None:
        super().__init__(_reuse=reuse)
        self._maps: dict[str, Linear] = {}

    def _mapped(self, name: str, inputs: Tensor | list[Tensor], width: int, has_bias: bool) -> Tensor:
        """The inputs through a linear map, whose variables are made in the open scope at its first use."""
        if name not in self._maps:
            self._maps[name] = Linear(inputs, width, has_bias)
        return self._maps[name](inputs)


class GLSTMCell(_LazilyLinear):
    """An LSTM whose inputs, outputs and gates are cut into groups that do not mix (Kuchaiev and Ginsburg, 2017)."""

    def __init__(
        self,
        num_units: int,
        initializer: InitializerLike | None = None,
        num_proj: int | None = None,
        number_of_groups: int = 1,
        forget_bias: float = 1.0,
        activation: Activation = tanh,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(reuse)
        self._num_units = num_units
        self._initializer = initializer
        self._num_proj = num_proj
        self._number_of_groups = number_of_groups
        self._forget_bias = forget_bias
        self._activation = activation
        self._output_size = num_proj or num_units
        self._state_size = LSTMStateTuple(num_units, self._output_size)
        self._share("num_units", num_units)
        self._share("num_proj", self._output_size)

    def call(self, inputs: Tensor, state: LSTMStateTuple) -> tuple[Tensor, LSTMStateTuple]:
        c, h = state
        batch_size = size_along(inputs, 0)
        widths = self._share("The inputs' depth", depth_of(inputs.shape)), self._share("num_proj", self.output_size)
        with variable_scope(get_variable_scope(), initializer=self._initializer):
            groups = []
            for group in range(self._number_of_groups):
                with variable_scope(f"group{group}"):
                    parts = [
                        slice_(x, [0, group * width], [batch_size, width], name=f"GLSTM_group{group}_input_generation")
                        for x, width in zip((inputs, h), widths, strict=True)
                    ]
                    width = 4 * self._share("num_units", self._num_units)
                    groups.append(joining.split(self._mapped(str(group), joining.concat(parts, 1), width, False), 4, 1))
            biases = [
                get_variable(f"bias_{gate}", [self._num_units], inputs.dtype, Constant(0.0, inputs.dtype))
                for gate in "ijfo"
            ]
            admit, candidate, forget, emit = (
                bias_add(joining.concat(parts, 1), bias) for *parts, bias in zip(*groups, biases, strict=True)
            )
        c = sigmoid(forget + self._forget_bias) * c + sigmoid(admit) * tanh(candidate)
        h = sigmoid(emit) * self._activation(c)
        if self._num_proj is not None:
            with variable_scope("projection"):
                h = self._mapped("projection", h, self._num_proj, False)
        return h, LSTMStateTuple(c, h)

    def _share(self, role: str, size: int) -> int:
        if size % self._number_of_groups:
            raise ValueError(f"{role}, {size}, must be divisible by number_of_groups, {self._number_of_groups}.")
        return size // self._number_of_groups


class PhasedLSTMCell(_LazilyLinear):
    """An LSTM whose units each change only in a part of their own period (Neil et al., 2016).

    Its input is a pair: the times, as [batch, 1], and the features.
    """

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        leak: float = 0.001,
        ratio_on: float = 0.1,
        trainable_ratio_on: bool = True,
        period_init_min: float = 1.0,
        period_init_max: float = 1000.0,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(reuse)
        self._output_size = self._num_units = num_units
        self._state_size = LSTMStateTuple(num_units, num_units)
        self._use_peepholes = use_peepholes
        self._leak = leak
        self._ratio_on = ratio_on
        self._trainable_ratio_on = trainable_ratio_on
        self._period_init_min = period_init_min
        self._period_init_max = period_init_max

    def call(self, inputs: tuple[Tensor, Tensor], state: LSTMStateTuple) -> tuple[Tensor, LSTMStateTuple]:
        time, x = inputs
        c, h = state
        units = self._num_units
        with variable_scope("mask_gates"):
            logits = self._mapped("gates", [x, h, c] if self._use_peepholes else [x, h], 2 * units, True)
            admit, forget = joining.split(sigmoid(logits), 2, 1)
        with variable_scope("new_input"):
            candidate = tanh(self._mapped("candidate", [x, h], units, True))
        new_c = c * forget + admit * candidate
        with variable_scope("output_gate"):
            emit = sigmoid(self._mapped("output", [x, h, new_c] if self._use_peepholes else [x, h], units, True))
        new_h = tanh(new_c) * emit
        openness = self._time_gate(time)
        c = openness * new_c + (1 - openness) * c
        h = openness * new_h + (1 - openness) * h
        return h, LSTMStateTuple(c, h)

    def _first_periods(self, shape: Operand, dtype: DTypeLike = float32, partition_info: object = None) -> Tensor:
        return exp(random_uniform(shape, log(self._period_init_min), log(self._period_init_max), dtype))

    def _time_gate(self, time: Tensor) -> Tensor:
        """It rises from 0 to 1 and falls again within `ratio_on` of the period, and leaks for the rest."""
        shape = [self._num_units]
        period = get_variable("period", shape, initializer=self._first_periods)
        phase = get_variable("phase", shape, initializer=RandomUniform(0.0, period.initial_value))
        ratio = get_variable(
            "ratio_on", shape, initializer=Constant(self._ratio_on), trainable=self._trainable_ratio_on
        )
        shifted = time - phase
        position = (core.stop_gradient(floormod(shifted, period) - shifted) + shifted) / period
        rising = 2 * position / ratio
        falling = 2 - rising
        leaking = self._leak * position
        later = where(position < ratio, falling, leaking)
        return where(position < 0.5 * ratio, rising, later)


class ConvLSTMCell(SizedCell):
    """An LSTM whose gates are convolutions over `conv_ndims` axes (Shi et al., 2015).

    `input_shape` is one example's, with the channels last. `skip_connection` joins the input to the output.
    As in TensorFlow, `initializers` has no effect: the kernel takes the variable scope's.
    """

    def __init__(
        self,
        conv_ndims: int,
        input_shape: Sequence[int],
        output_channels: int,
        kernel_shape: Sequence[int],
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: object = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        super().__init__(name=name)
        if conv_ndims not in (1, 2, 3) or len(input_shape) != conv_ndims + 1:
            raise ValueError(f"input_shape {input_shape} must be 1, 2 or 3 axes, as conv_ndims is, and the channels.")
        self._conv_ndims = conv_ndims
        self._input_shape = input_shape
        self._output_channels = output_channels
        self._kernel_shape = list(kernel_shape)
        self._use_bias = use_bias
        self._skip_connection = skip_connection
        self._forget_bias = forget_bias
        *space, channels = input_shape
        self._state_size = LSTMStateTuple(*[TensorShape([*space, output_channels])] * 2)
        self._output_size = TensorShape([*space, output_channels + channels * skip_connection])

    def call(self, inputs: Tensor, state: LSTMStateTuple, scope: ScopeLike | None = None) -> tuple[Tensor, Any]:
        c, h = state
        admit, candidate, forget, emit = joining.split(self._logits(inputs, h), 4, self._conv_ndims + 1)
        c = sigmoid(forget + self._forget_bias) * c + sigmoid(admit) * tanh(candidate)
        h = tanh(c) * sigmoid(emit)
        if self._skip_connection:
            h = joining.concat([h, inputs], -1)
        return h, LSTMStateTuple(c, h)

    def _logits(self, inputs: Tensor, h: TensorLike) -> Tensor:
        rank = self._conv_ndims + 2
        depth = sum(depth_of(each.shape.with_rank(rank)) for each in (inputs, h))
        width = 4 * self._output_channels
        kernel = get_variable("kernel", [*self._kernel_shape, depth, width], inputs.dtype)
        convolve: Any = {3: convolution.conv1d, 4: convolution.conv2d, 5: convolution.conv3d}[rank]
        logits = convolve(joining.concat([inputs, h], rank - 1), kernel, 1 if rank == 3 else [1] * rank, "SAME")
        if not self._use_bias:
            return logits
        return logits + get_variable("biases", [width], inputs.dtype, Constant(0.0, inputs.dtype))


class Conv1DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` over one axis."""

    def __init__(self, name: str = "conv_1d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(1, name=name, **kwargs)


class Conv2DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` over two axes."""

    def __init__(self, name: str = "conv_2d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(2, name=name, **kwargs)


class Conv3DLSTMCell(ConvLSTMCell):
    """A `ConvLSTMCell` over three axes."""

    def __init__(self, name: str = "conv_3d_lstm_cell", **kwargs: Any) -> None:
        super().__init__(3, name=name, **kwargs)
