"""Convolution layers: ordinary, transposed and separable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.networks.layers.arguments import (
    ZEROS,
    as_activation,
    as_function,
    as_initializer,
    channel_order,
    function_or_none,
    known_size,
    one_word,
    op_format,
    per_spatial_axis,
)
from gpugraph.networks.layers.base import InputSpec, Layer
from gpugraph.networks.types import Activation, ScopeLike, WindowSizes
from gpugraph.ops.array import shapes
from gpugraph.ops.array.joining import stack
from gpugraph.ops.array.padding import pad
from gpugraph.ops.nn import activations, convolution, transposed_convolution, windows
from gpugraph.ops.nn.dilation import with_space_to_batch
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.variable import Constraint

_Length = TypeVar("_Length", int, Tensor)
_BUILDERS: dict[int, Callable[..., Tensor]] = {1: convolution.conv1d, 2: convolution.conv2d, 3: convolution.conv3d}


class _Convolving(Layer):
    """The window, bias and activation of all convolution layers. Subclasses make the kernels and convolve."""

    rank: ClassVar[int]

    def __init__(
        self,
        filters: int,
        kernel_size: WindowSizes,
        strides: WindowSizes,
        padding: str,
        data_format: str,
        dilation_rate: WindowSizes,
        /,
        *,
        activation: Activation | str | None,
        use_bias: bool,
        bias_initializer: InitializerLike | None,
        bias_regularizer: Regularizer | None,
        bias_constraint: Constraint | None,
        activity_regularizer: Regularizer | None,
        trainable: bool,
        name: ScopeLike | None,
        **kwargs: Any,
    ) -> None:
        activity_regularizer = function_or_none(activity_regularizer, "activity_regularizer")
        super().__init__(trainable, name, activity_regularizer=activity_regularizer, **kwargs)
        self.filters = int(filters)
        self.activation = as_activation(activation)
        self.use_bias = use_bias
        self.bias_initializer = as_initializer(bias_initializer)
        self.bias_regularizer = function_or_none(bias_regularizer, "bias_regularizer")
        self.bias_constraint = function_or_none(bias_constraint, "bias_constraint")
        self.kernel_size = per_spatial_axis(kernel_size, self.rank, "kernel_size")
        self.strides = per_spatial_axis(strides, self.rank, "strides")
        self.dilation_rate = per_spatial_axis(dilation_rate, self.rank, "dilation_rate")
        if max(self.strides) > 1 and max(self.dilation_rate) > 1:
            raise ValueError("Strides above 1 cannot be used in conjunction with dilation")
        paddings = ("valid", "same", "causal") if self.rank == 1 else ("valid", "same")
        self.padding = one_word(padding, paddings, "padding")
        self.data_format = channel_order(data_format)
        self._format = op_format(self.data_format, self.rank)
        self._op_padding = "SAME" if self.padding == "same" else "VALID"
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def build(self, input_shape: ShapeLike) -> None:
        depth = known_size(TensorShape(input_shape), self._format.index("C"))
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={self._format.index("C"): depth})
        self._build_kernels(depth)
        self.bias = None
        if self.use_bias:
            self.bias = self.add_weight(
                "bias",
                [self.filters],
                initializer=self.bias_initializer,
                regularizer=self.bias_regularizer,
                constraint=self.bias_constraint,
            )
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        if self.padding == "causal":
            before = self.dilation_rate[0] * (self.kernel_size[0] - 1)
            inputs = pad(inputs, [[before if letter == "W" else 0, 0] for letter in self._format])
        outputs = self._affine(inputs)
        return self.activation(outputs) if self.activation else outputs

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        sizes = TensorShape(input_shape).with_rank(self.rank + 2).as_list()
        for index, axis in enumerate(windows.spatial_axes(self._format)):
            sizes[axis] = None if sizes[axis] is None else self._output_size(sizes[axis], index)
        sizes[self._format.index("C")] = self.filters
        return TensorShape(sizes)

    def _output_size(self, size: int, index: int) -> int | None:
        padding = "VALID" if self.padding == "valid" else "SAME"
        return windows.output_size(
            size, self.kernel_size[index], self.strides[index], self.dilation_rate[index], padding
        )

    def _biased(self, outputs: Tensor) -> Tensor:
        if self.bias is None:
            return outputs
        if self.data_format == "channels_first" and outputs.shape.rank == 3:
            return outputs + shapes.reshape(self.bias, (1, self.filters, 1))
        return activations.bias_add(outputs, self.bias, self._format)

    def _build_kernels(self, depth: int) -> None:
        raise NotImplementedError

    def _affine(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError


class _Conv(_Convolving):
    def __init__(
        self,
        filters: int,
        kernel_size: WindowSizes,
        strides: WindowSizes = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: WindowSizes = 1,
        activation: Activation | str | None = None,
        use_bias: bool = True,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | None = ZEROS,
        kernel_regularizer: Regularizer | None = None,
        bias_regularizer: Regularizer | None = None,
        activity_regularizer: Regularizer | None = None,
        kernel_constraint: Constraint | None = None,
        bias_constraint: Constraint | None = None,
        trainable: bool = True,
        name: ScopeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            filters,
            kernel_size,
            strides,
            padding,
            data_format,
            dilation_rate,
            activation=activation,
            use_bias=use_bias,
            bias_initializer=bias_initializer,
            bias_regularizer=bias_regularizer,
            bias_constraint=bias_constraint,
            activity_regularizer=activity_regularizer,
            trainable=trainable,
            name=name,
            **kwargs,
        )
        self.kernel_initializer = as_initializer(kernel_initializer)
        self.kernel_regularizer = function_or_none(kernel_regularizer, "kernel_regularizer")
        self.kernel_constraint = function_or_none(kernel_constraint, "kernel_constraint")

    def build(self, input_shape: ShapeLike) -> None:
        super().build(input_shape)
        self._rates = convert_to_tensor(self.dilation_rate, dtypes.int32, "dilation_rate")

    def _build_kernels(self, depth: int) -> None:
        self.kernel = self.add_weight(
            "kernel",
            [*self.kernel_size, depth, self.filters],
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )

    def _affine(self, inputs: Tensor) -> Tensor:
        def convolve(x: Tensor, rank: int, padding: str) -> Tensor:
            return _BUILDERS[rank](x, self.kernel, self.strides, padding, data_format=self._format)

        outputs = with_space_to_batch(
            inputs, self._rates, self._op_padding, convolve, self.kernel.shape, data_format=self._format
        )
        return self._biased(outputs)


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
        kernel_size: WindowSizes,
        strides: WindowSizes = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        activation: Activation | str | None = None,
        use_bias: bool = True,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | None = ZEROS,
        kernel_regularizer: Regularizer | None = None,
        bias_regularizer: Regularizer | None = None,
        activity_regularizer: Regularizer | None = None,
        kernel_constraint: Constraint | None = None,
        bias_constraint: Constraint | None = None,
        trainable: bool = True,
        name: ScopeLike | None = None,
        **kwargs: Any,
    ) -> None:
        dilation_rate = 1
        super().__init__(
            filters,
            kernel_size,
            strides,
            padding,
            data_format,
            dilation_rate,
            activation=activation,
            use_bias=use_bias,
            bias_initializer=bias_initializer,
            bias_regularizer=bias_regularizer,
            bias_constraint=bias_constraint,
            activity_regularizer=activity_regularizer,
            trainable=trainable,
            name=name,
            **kwargs,
        )
        self.kernel_initializer = as_initializer(kernel_initializer)
        self.kernel_regularizer = function_or_none(kernel_regularizer, "kernel_regularizer")
        self.kernel_constraint = function_or_none(kernel_constraint, "kernel_constraint")

    def _build_kernels(self, depth: int) -> None:
        self.kernel = self.add_weight(
            "kernel",
            [*self.kernel_size, self.filters, depth],
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )

    def _output_size(self, size: _Length, index: int) -> _Length:
        scaled = size * self.strides[index]
        return scaled if self.padding == "same" else scaled + max(self.kernel_size[index] - self.strides[index], 0)

    def _affine(self, inputs: Tensor) -> Tensor:
        given = shapes.shape(inputs)
        batch, *lengths = (given[axis] for axis in [0, *windows.spatial_axes(self._format)])
        sizes: list[Tensor | int] = [batch, *(self._output_size(length, index) for index, length in enumerate(lengths))]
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
        kernel_size: WindowSizes,
        strides: WindowSizes = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: WindowSizes = 1,
        depth_multiplier: int = 1,
        activation: Activation | str | None = None,
        use_bias: bool = True,
        depthwise_initializer: InitializerLike | None = None,
        pointwise_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | None = ZEROS,
        depthwise_regularizer: Regularizer | None = None,
        pointwise_regularizer: Regularizer | None = None,
        bias_regularizer: Regularizer | None = None,
        activity_regularizer: Regularizer | None = None,
        depthwise_constraint: Constraint | None = None,
        pointwise_constraint: Constraint | None = None,
        bias_constraint: Constraint | None = None,
        trainable: bool = True,
        name: ScopeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            filters,
            kernel_size,
            strides,
            padding,
            data_format,
            dilation_rate,
            activation=activation,
            use_bias=use_bias,
            bias_initializer=bias_initializer,
            bias_regularizer=bias_regularizer,
            bias_constraint=bias_constraint,
            activity_regularizer=activity_regularizer,
            trainable=trainable,
            name=name,
            **kwargs,
        )
        self.depth_multiplier = depth_multiplier
        self.depthwise_initializer = as_initializer(depthwise_initializer)
        self.depthwise_regularizer = function_or_none(depthwise_regularizer, "depthwise_regularizer")
        self.depthwise_constraint = function_or_none(depthwise_constraint, "depthwise_constraint")
        self.pointwise_initializer = as_initializer(pointwise_initializer)
        self.pointwise_regularizer = function_or_none(pointwise_regularizer, "pointwise_regularizer")
        self.pointwise_constraint = function_or_none(pointwise_constraint, "pointwise_constraint")

    def _build_kernels(self, depth: int) -> None:
        self.depthwise_kernel = self.add_weight(
            "depthwise_kernel",
            [*self.kernel_size, depth, self.depth_multiplier],
            initializer=self.depthwise_initializer,
            regularizer=self.depthwise_regularizer,
            constraint=self.depthwise_constraint,
        )
        self.pointwise_kernel = self.add_weight(
            "pointwise_kernel",
            [*[1] * self.rank, depth * self.depth_multiplier, self.filters],
            initializer=self.pointwise_initializer,
            regularizer=self.pointwise_regularizer,
            constraint=self.pointwise_constraint,
        )

    def _separably(
        self, images: Tensor, kernels: Sequence[Operand], strides: Sequence[int], rates: Sequence[int]
    ) -> Tensor:
        depthwise, pointwise = kernels
        data_format = op_format(self.data_format, 2)
        outputs = convolution.separable_conv2d(
            images, depthwise, pointwise, strides, self._op_padding, rate=rates, data_format=data_format
        )
        return self._biased(outputs)


class SeparableConv1D(_SeparableConv):
    """Convolves each channel of a sequence alone, and then mixes the channels."""

    rank = 1

    def _affine(self, inputs: Tensor) -> Tensor:
        axis = self._format.index("W")
        images = shapes.expand_dims(inputs, axis)
        kernels = [shapes.expand_dims(each, 0) for each in (self.depthwise_kernel, self.pointwise_kernel)]
        return shapes.squeeze(self._separably(images, kernels, self.strides * 2, (1, *self.dilation_rate)), [axis])


class SeparableConv2D(_SeparableConv):
    """Convolves each channel of an image alone, and then mixes the channels."""

    rank = 2

    def _affine(self, inputs: Tensor) -> Tensor:
        return self._separably(inputs, [self.depthwise_kernel, self.pointwise_kernel], self.strides, self.dilation_rate)


conv1d = as_function(Conv1D, "conv1d")
conv2d = as_function(Conv2D, "conv2d")
conv3d = as_function(Conv3D, "conv3d")
conv2d_transpose = as_function(Conv2DTranspose, "conv2d_transpose")
conv3d_transpose = as_function(Conv3DTranspose, "conv3d_transpose")
separable_conv1d = as_function(SeparableConv1D, "separable_conv1d")
separable_conv2d = as_function(SeparableConv2D, "separable_conv2d")
