"""An LSTM over sequences of images, with convolutions in the place of its products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.addons.keras.backend import nn
from gpugraph.addons.keras.backend.arrays import spatial_axes
from gpugraph.addons.keras.layers import cells
from gpugraph.addons.keras.layers.base import as_shapes, own_arguments
from gpugraph.addons.keras.layers.recurrent import OwnCellRNN
from gpugraph.addons.keras.types import (
    ActivationArgument,
    ConstraintArgument,
    InitializerArgument,
    RegularizerArgument,
    Shapes,
    StaticShapes,
)
from gpugraph.framework import nest
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.layers.arguments import channel_order, known_size, one_word, per_spatial_axis
from gpugraph.networks.types import Condition, WindowSizes
from gpugraph.ops.array import filling, joining
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn import windows


class ConvLSTM2DCell(cells.LSTMCell):
    """One step of `ConvLSTM2D`."""

    def __init__(
        self,
        filters: int,
        kernel_size: WindowSizes,
        strides: WindowSizes = (1, 1),
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: WindowSizes = (1, 1),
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
        kernel_constraint: ConstraintArgument = None,
        recurrent_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        arguments = own_arguments(locals())
        for name in ("filters", "kernel_size", "strides", "padding", "data_format", "dilation_rate"):
            del arguments[name]
        super().__init__(filters, **arguments, **kwargs)
        self.filters = filters
        self.kernel_size = per_spatial_axis(kernel_size, 2, "kernel_size")
        self.strides = per_spatial_axis(strides, 2, "strides")
        self.padding = one_word(padding, ("valid", "same"), "padding")
        self.data_format = channel_order(data_format)
        self.dilation_rate = per_spatial_axis(dilation_rate, 2, "dilation_rate")
        self._channel_axis = 1 if self.data_format == "channels_first" else 3

    def learn_sizes(self, step_shape: TensorShape) -> None:
        """Set the sizes of the states, which follow from those of the images."""
        sizes = step_shape.with_rank(4).as_list()
        sizes[self._channel_axis] = self.filters
        window = zip(spatial_axes(2, self.data_format), self.kernel_size, self.strides, self.dilation_rate, strict=True)
        for axis, taps, stride, rate in window:
            sizes[axis] = windows.output_size(sizes[axis], taps, stride, rate, self.padding.upper())
        self.output_size = TensorShape(sizes[1:])
        self.state_size = [self.output_size, self.output_size]

    def build(self, input_shape: ShapeLike) -> None:
        self.learn_sizes(TensorShape(input_shape))
        self._build_weights(self.kernel_size, known_size(TensorShape(input_shape), self._channel_axis))

    def convolved(self, images: Tensor, kernel: Tensor) -> Tensor:
        """One gate's convolution of the inputs."""
        return nn.conv2d(images, kernel, self.strides, self.padding, self.data_format, self.dilation_rate)

    def call(self, inputs: Tensor, states: Sequence[Tensor], training: Condition | None = None) -> cells.Step:
        state, memory = states[:2]
        input_masks, state_masks = self._dropout_masks(inputs, state, training)
        fed = list(map(self.convolved, self._per_gate(inputs, input_masks), joining.split(self.kernel, 4, 3)))
        if self.bias is not None:
            biases = joining.split(self.bias, 4)
            fed = [nn.bias_add(x, bias, self.data_format) for x, bias in zip(fed, biases, strict=True)]
        pairs = zip(self._per_gate(state, state_masks), joining.split(self.recurrent_kernel, 4, 3), strict=True)
        kept = [nn.conv2d(x, kernel, padding="same", data_format=self.data_format) for x, kernel in pairs]
        return self._gated(lambda gate: fed[gate] + kept[gate], memory)


class ConvLSTM2D(OwnCellRNN):
    """An LSTM over sequences of images, whose states are images too."""

    _cell_class = ConvLSTM2DCell

    def __init__(
        self,
        filters: int,
        kernel_size: WindowSizes,
        strides: WindowSizes = (1, 1),
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: WindowSizes = (1, 1),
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
        return_sequences: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(own_arguments(locals()), **kwargs)

    def get_initial_state(self, inputs: Any) -> list[Tensor]:
        """Zeros in the shape of one step's output, whose sizes may be known only in a run."""
        blank = reduce_sum(filling.zeros_like(inputs), int(not self.time_major))
        kernel = filling.zeros([*self.cell.kernel.shape.as_list()[:-1], self.cell.filters], inputs.dtype)
        return [self.cell.convolved(blank, kernel)] * 2

    def _iteration_limit(self, inputs: Tensor) -> int | None:
        """TensorFlow counts this layer's iterations, with nodes that move later ops' seeds."""
        return inputs.shape[int(not self.time_major)].value

    def compute_output_shape(self, input_shape: Shapes) -> StaticShapes:
        self.cell.learn_sizes(self._step_shape(nest.flatten(as_shapes(input_shape))[0]))
        return super().compute_output_shape(input_shape)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"return_state": self.return_state}
