"""Convolution layers: plain, transposed and separable."""

from __future__ import annotations

from typing import Any, ClassVar

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.networks.layers.arguments import (
    ZEROS,
    as_activation,
    as_function,
    channel_order,
    known_size,
    one_word,
    op_format,
    per_spatial_axis,
)
from gpugraph.networks.layers.base import InputSpec
from gpugraph.networks.layers.core import WeightedLayer
from gpugraph.ops.array import shapes
from gpugraph.ops.array.blocks import with_space_to_batch
from gpugraph.ops.array.joining import stack
from gpugraph.ops.array.padding import pad
from gpugraph.ops.nn import activations, convolution, transposed_convolution, windows


class _Convolving(WeightedLayer):
    """The window, bias and activation of all convolution layers. Subclasses make the kernels and convolve."""

    rank: ClassVar[int]

    def __init__(self, arguments: dict[str, Any]) -> None:
        super().__init__(arguments)
        self.filters, self.use_bias = int(arguments["filters"]), arguments["use_bias"]
        self.activation = as_activation(arguments["activation"])
        self.kernel_size, self.strides, self.dilation_rate = (
            per_spatial_axis(arguments.get(key, 1), self.rank, key)
            for key in ("kernel_size", "strides", "dilation_rate")
        )
        if max(self.strides) > 1 and max(self.dilation_rate) > 1:
            raise ValueError("strides > 1 not supported in conjunction with dilation_rate > 1")
        self.padding = one_word(arguments["padding"], ("valid", "same", *["causal"] * (self.rank == 1)), "padding")
        self.data_format = channel_order(arguments["data_format"])
        self._format = op_format(self.data_format, self.rank)
        self._op_padding = "SAME" if self.padding == "same" else "VALID"
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def build(self, input_shape: Any) -> None:
        depth = known_size(TensorShape(input_shape), self._format.index("C"))
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={self._format.index("C"): depth})
        self._build_kernels(depth)
        self.bias = self._weight("bias", [self.filters]) if self.use_bias else None
        self.built = True

    def call(self, inputs: Any) -> Tensor:
        if self.padding == "causal":
            before = self.dilation_rate[0] * (self.kernel_size[0] - 1)
            inputs = pad(inputs, [[before * (letter == "W"), 0] for letter in self._format])
        outputs = self._affine(inputs)
        return self.activation(outputs) if self.activation else outputs

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        sizes = TensorShape(input_shape).with_rank(self.rank + 2).as_list()
        for index, axis in enumerate(windows.spatial_axes(self._format)):
            sizes[axis] = None if sizes[axis] is None else self._output_size(sizes[axis], index)
        sizes[self._format.index("C")] = self.filters
        return TensorShape(sizes)

    def _output_size(self, size: Any, index: int) -> Any:
        window = self.kernel_size[index], self.strides[index], self.dilation_rate[index]
        return windows.output_size(size, *window, "VALID" if self.padding == "valid" else "SAME")

    def _biased(self, outputs: Tensor) -> Tensor:
        if not self.use_bias:
            return outputs
        if self.data_format == "channels_first" and outputs.shape.rank == 3:
            return outputs + shapes.reshape(self.bias, (1, self.filters, 1))
        return activations.bias_add(outputs, self.bias, self._format)

    def _build_kernels(self, depth: int) -> None:
        raise NotImplementedError

    def _affine(self, inputs: Any) -> Tensor:
        raise NotImplementedError


class _Conv(_Convolving):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals())

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        self._rates = convert_to_tensor(self.dilation_rate, dtypes.int32, "dilation_rate")

    def _build_kernels(self, depth: int) -> None:
        self.kernel = self._weight("kernel", [*self.kernel_size, depth, self.filters])

    def _affine(self, inputs: Any) -> Tensor:
        def convolve(x: Tensor, rank: int, padding: str) -> Tensor:
            builder: Any = (convolution.conv1d, convolution.conv2d, convolution.conv3d)[rank - 1]
            return builder(x, self.kernel, self.strides, padding, data_format=self._format)

        window = self._rates, self._op_padding, convolve, self.kernel.shape
        return self._biased(with_space_to_batch(inputs, *window, data_format=self._format))


class Conv1D(_Conv):
    """A convolution over sequences. With "causal" padding, no output depends on a later input."""

    rank = 1


class Conv2D(_Conv):
    """A convolution over images, with a bias and an activation."""

    rank = 2


class Conv3D(_Conv):
    """A convolution over volumes, with a bias and an activation."""

    rank = 3


class _ConvTranspose(_Convolving):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals())

    def _build_kernels(self, depth: int) -> None:
        self.kernel = self._weight("kernel", [*self.kernel_size, self.filters, depth])

    def _output_size(self, size: Any, index: int) -> Any:
        scaled = size * self.strides[index]
        return scaled if self.padding == "same" else scaled + max(self.kernel_size[index] - self.strides[index], 0)

    def _affine(self, inputs: Any) -> Tensor:
        given = shapes.shape(inputs)
        batch, *lengths = (given[axis] for axis in [0, *windows.spatial_axes(self._format)])
        sizes = [batch, *(self._output_size(length, index) for index, length in enumerate(lengths))]
        sizes.insert(self._format.index("C"), self.filters)
        wanted = stack(sizes)
        if self.rank == 2:
            wanted[0]  # TensorFlow adds this unused slice, which moves later ops' seeds
        builder = transposed_convolution.conv2d_transpose if self.rank == 2 else transposed_convolution.conv3d_transpose
        outputs = builder(inputs, self.kernel, wanted, self.strides, self._op_padding, self._format)
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return self._biased(outputs)


class Conv2DTranspose(_ConvTranspose):
    """The transpose of a convolution over images, which enlarges them by `strides`."""

    rank = 2


class Conv3DTranspose(_ConvTranspose):
    """The transpose of a convolution over volumes, which enlarges them by `strides`."""

    rank = 3


class _SeparableConv(_Convolving):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        depthwise_regularizer: Any = None,
        pointwise_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Any = None,
        pointwise_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals())
        self.depth_multiplier = depth_multiplier

    def _build_kernels(self, depth: int) -> None:
        spreading = [*self.kernel_size, depth, self.depth_multiplier]
        mixing = [*[1] * self.rank, depth * self.depth_multiplier, self.filters]
        self.depthwise_kernel = self._weight("depthwise_kernel", spreading, "depthwise")
        self.pointwise_kernel = self._weight("pointwise_kernel", mixing, "pointwise")

    def _separably(self, images: Any, kernels: list[Any], strides: Any, rates: Any) -> Tensor:
        data_format = op_format(self.data_format, 2)
        window: Any = {"strides": strides, "padding": self._op_padding, "rate": rates, "data_format": data_format}
        return self._biased(convolution.separable_conv2d(images, *kernels, **window))


class SeparableConv1D(_SeparableConv):
    """Convolves each channel of a sequence alone, and then mixes the channels."""

    rank = 1

    def _affine(self, inputs: Any) -> Tensor:
        axis = self._format.index("W")
        images = shapes.expand_dims(inputs, axis)
        kernels = [shapes.expand_dims(each, 0) for each in (self.depthwise_kernel, self.pointwise_kernel)]
        return shapes.squeeze(self._separably(images, kernels, self.strides * 2, (1, *self.dilation_rate)), [axis])


class SeparableConv2D(_SeparableConv):
    """Convolves each channel of an image alone, and then mixes the channels."""

    rank = 2

    def _affine(self, inputs: Any) -> Tensor:
        return self._separably(inputs, [self.depthwise_kernel, self.pointwise_kernel], self.strides, self.dilation_rate)


conv1d = as_function(Conv1D, "conv1d")
conv2d = as_function(Conv2D, "conv2d")
conv3d = as_function(Conv3D, "conv3d")
conv2d_transpose = as_function(Conv2DTranspose, "conv2d_transpose")
conv3d_transpose = as_function(Conv3DTranspose, "conv3d_transpose")
separable_conv1d = as_function(SeparableConv1D, "separable_conv1d")
separable_conv2d = as_function(SeparableConv2D, "separable_conv2d")
