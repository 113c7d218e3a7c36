"""The convolution layers. Most are those of `tf.layers`, with Keras's defaults."""

from __future__ import annotations

import math
from typing import Any

from gpugraph.addons.keras.backend import nn
from gpugraph.addons.keras.backend.arrays import spatial_axes
from gpugraph.addons.keras.layers.base import add_named_weight, in_keras_style, keep_arguments, own_arguments
from gpugraph.addons.keras.types import ActivationArgument, ConstraintArgument, InitializerArgument, RegularizerArgument
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.layers import convolution
from gpugraph.networks.layers.arguments import known_size, per_spatial_axis
from gpugraph.networks.types import WindowSizes
from gpugraph.ops.array import shapes

_PLAIN = {"kernel_initializer": "glorot_uniform", "bias_initializer": "zeros"}
_SEPARABLE = {
    "depthwise_initializer": "glorot_uniform",
    "pointwise_initializer": "glorot_uniform",
    "bias_initializer": "zeros",
    "data_format": None,
}


@in_keras_style(**_PLAIN)
class Conv1D(convolution.Conv1D):
    """A convolution over sequences. With "causal" padding, no output depends on a later input."""


@in_keras_style(strides=(1, 1), dilation_rate=(1, 1), data_format=None, **_PLAIN)
class Conv2D(convolution.Conv2D):
    """A convolution over images, with a bias and an activation."""


@in_keras_style(strides=(1, 1, 1), dilation_rate=(1, 1, 1), data_format=None, **_PLAIN)
class Conv3D(convolution.Conv3D):
    """A convolution over volumes, with a bias and an activation."""


@in_keras_style(**_SEPARABLE)
class SeparableConv1D(convolution.SeparableConv1D):
    """Convolves each channel of a sequence alone, and then mixes the channels."""


@in_keras_style(strides=(1, 1), dilation_rate=(1, 1), **_SEPARABLE)
class SeparableConv2D(convolution.SeparableConv2D):
    """Convolves each channel of an image alone, and then mixes the channels."""


@in_keras_style()
class _Transposed(convolution._ConvTranspose):
    """Adds `output_padding`, which picks one of the sizes that the convolution would map to the input's."""

    def __init__(self, output_padding: WindowSizes | None, dilation_rate: WindowSizes = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dilation_rate = per_spatial_axis(dilation_rate, self.rank, "dilation_rate")
        self.output_padding = None
        if output_padding is not None:
            self.output_padding = per_spatial_axis(output_padding, self.rank, "output_padding", least=0)
            if any(extra >= stride for extra, stride in zip(self.output_padding, self.strides, strict=True)):
                raise ValueError(f"The output_padding {output_padding} must be less than the strides {self.strides}.")

    def _output_size(self, size: Any, index: int) -> Any:
        stride = self.strides[index]
        span = (self.kernel_size[index] - 1) * self.dilation_rate[index] + 1
        if self.output_padding is None:
            return size * stride if self.padding == "same" else size * stride + max(span - stride, 0)
        margins = span // 2 * 2 if self.padding == "same" else 0
        return (size - 1) * stride + span - margins + self.output_padding[index]


class Conv2DTranspose(_Transposed):
    """The transpose of a convolution over images, which enlarges them by `strides`."""

    rank = 2

    def __init__(
        self,
        filters: int,
        kernel_size: WindowSizes,
        strides: WindowSizes = (1, 1),
        padding: str = "valid",
        output_padding: WindowSizes | None = None,
        data_format: str | None = None,
        dilation_rate: WindowSizes = (1, 1),
        activation: ActivationArgument = None,
        use_bias: bool = True,
        kernel_initializer: InitializerArgument = "glorot_uniform",
        bias_initializer: InitializerArgument = "zeros",
        kernel_regularizer: RegularizerArgument = None,
        bias_regularizer: RegularizerArgument = None,
        activity_regularizer: RegularizerArgument = None,
        kernel_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**own_arguments(locals()), **kwargs)

    def _affine(self, inputs: Tensor) -> Tensor:
        if max(self.dilation_rate) == 1:
            return super()._affine(inputs)
        given = shapes.shape(inputs)
        axes = spatial_axes(2, self.data_format)
        sizes = [given[0], *(self._output_size(given[axis], index) for index, axis in enumerate(axes))]
        sizes.insert(self._format.index("C"), self.filters)
        given[0]  # TensorFlow adds an unused slice, which moves later ops' seeds
        window = self.strides, self.padding, self.data_format, self.dilation_rate
        outputs = nn.conv2d_transpose(inputs, self.kernel, sizes, *window)
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return self._biased(outputs)


class Conv3DTranspose(_Transposed):
    """The transpose of a convolution over volumes, which enlarges them by `strides`."""

    rank = 3

    def __init__(
        self,
        filters: int,
        kernel_size: WindowSizes,
        strides: WindowSizes = (1, 1, 1),
        padding: str = "valid",
        output_padding: WindowSizes | None = None,
        data_format: str | None = None,
        activation: ActivationArgument = None,
        use_bias: bool = True,
        kernel_initializer: InitializerArgument = "glorot_uniform",
        bias_initializer: InitializerArgument = "zeros",
        kernel_regularizer: RegularizerArgument = None,
        bias_regularizer: RegularizerArgument = None,
        activity_regularizer: RegularizerArgument = None,
        kernel_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        **kwargs: Any,
    ) -> None:
        if "dilation_rate" in kwargs:
            raise TypeError("Conv3DTranspose takes no dilation_rate.")
        super().__init__(**own_arguments(locals()), **kwargs)


class DepthwiseConv2D(Conv2D):
    """Convolves each channel of an image alone, with `depth_multiplier` filters."""

    def __init__(
        self,
        kernel_size: WindowSizes,
        strides: WindowSizes = (1, 1),
        padding: str = "valid",
        depth_multiplier: int = 1,
        data_format: str | None = None,
        activation: ActivationArgument = None,
        use_bias: bool = True,
        depthwise_initializer: InitializerArgument = "glorot_uniform",
        bias_initializer: InitializerArgument = "zeros",
        depthwise_regularizer: RegularizerArgument = None,
        bias_regularizer: RegularizerArgument = None,
        activity_regularizer: RegularizerArgument = None,
        depthwise_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        **kwargs: Any,
    ) -> None:
        arguments = own_arguments(locals())
        own = {name: arguments.pop(name) for name in list(arguments) if name.startswith("depth")}
        super().__init__(0, **arguments, **kwargs)  # the input's depth will decide the number of filters
        keep_arguments(self, **own)
        self.depth_multiplier = depth_multiplier

    def build(self, input_shape: ShapeLike) -> None:
        convolution._Convolving.build(self, input_shape)

    def _build_kernels(self, depth: int) -> None:
        self.filters = depth * self.depth_multiplier
        shape = [*self.kernel_size, depth, self.depth_multiplier]
        self.depthwise_kernel = add_named_weight(self, "depthwise_kernel", shape, "depthwise")

    def _affine(self, inputs: Tensor) -> Tensor:
        window = self.strides, self.padding, self.data_format, self.dilation_rate
        return self._biased(nn.depthwise_conv2d(inputs, self.depthwise_kernel, *window))

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        sizes = super().compute_output_shape(input_shape).as_list()
        axis = self._format.index("C")
        sizes[axis] = known_size(TensorShape(input_shape), axis) * self.depth_multiplier
        return TensorShape(sizes)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"dilation_rate": self.dilation_rate}


@in_keras_style()
class _LocallyConnected(convolution._Conv):
    def __init__(
        self,
        filters: int,
        kernel_size: WindowSizes,
        strides: WindowSizes = 1,
        padding: str = "valid",
        data_format: str | None = None,
        activation: ActivationArgument = None,
        use_bias: bool = True,
        kernel_initializer: InitializerArgument = "glorot_uniform",
        bias_initializer: InitializerArgument = "zeros",
        kernel_regularizer: RegularizerArgument = None,
        bias_regularizer: RegularizerArgument = None,
        activity_regularizer: RegularizerArgument = None,
        kernel_constraint: ConstraintArgument = None,
        bias_constraint: ConstraintArgument = None,
        implementation: int = 1,
        **kwargs: Any,
    ) -> None:
        arguments = own_arguments(locals())
        self.implementation = arguments.pop("implementation")
        if implementation != 1 or padding.lower() != "valid":
            raise ValueError("A locally connected layer has only implementation=1, and with it only 'valid' padding.")
        super().__init__(**arguments, **kwargs)

    def build(self, input_shape: ShapeLike) -> None:
        depth = known_size(TensorShape(input_shape), self._format.index("C"))
        output_shape = self.compute_output_shape(input_shape)
        self._places = [known_size(output_shape, axis) for axis in spatial_axes(self.rank, self.data_format)]
        shape = [math.prod(self._places), math.prod(self.kernel_size) * depth, self.filters]
        self.kernel = add_named_weight(self, "kernel", shape)
        self.bias = add_named_weight(self, "bias", [*self._places, self.filters]) if self.use_bias else None
        self.built = True

    def _affine(self, inputs: Tensor) -> Tensor:
        outputs = nn.local_conv2d(inputs, self.kernel, self.kernel_size, self.strides, self._places, self.data_format)
        return outputs if self.bias is None else nn.bias_add(outputs, self.bias, self.data_format)


class LocallyConnected1D(_LocallyConnected):
    """`Conv1D` with other weights at each place."""

    rank = 1


@in_keras_style(strides=(1, 1))
class LocallyConnected2D(_LocallyConnected):
    """`Conv2D` with other weights at each place."""

    rank = 2
