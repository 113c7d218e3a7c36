"""The gradients of convolutions as ops in their own right, which programs use to enlarge images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.framework.conversion import convert_to_tensor, is_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array import blocks, joining, shapes
from gpugraph.ops.array.shapes import either_keyword
from gpugraph.ops.nn import windows
from gpugraph.ops.nn.convolution import as_image_window, convolution_op


def conv2d_backprop_input(
    input_sizes: Any,
    filter: Any = None,
    out_backprop: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """The gradient of `conv2d` with respect to its input."""
    inputs = input_sizes, either_keyword("filters", filters, "filter", filter), out_backprop
    window = {"strides": strides, "padding": padding, "data_format": data_format, "dilations": dilations}
    return convolution_op("Conv2DBackpropInput", *inputs, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **window)


def conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` with respect to its filter."""
    inputs = input, filter_sizes, out_backprop
    window = {"strides": strides, "padding": padding, "data_format": data_format, "dilations": dilations}
    return convolution_op("Conv2DBackpropFilter", *inputs, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **window)


def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of `conv2d`, with a filter of shape `[height, width, out_channels, in_channels]`."""
    inputs = either_keyword("filters", filters, "filter", filter), either_keyword("input", input, "value", value)
    window = {"strides": strides, "padding": padding, "data_format": data_format, "dilations": dilations}
    return convolution_op("Conv2DBackpropInput", output_shape, *inputs, name=name or "conv2d_transpose", **window)


def conv3d_transpose(
    value: Any,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str = "NDHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of `conv3d`, with a filter of shape `[depth, height, width, out_channels, in_channels]`."""
    inputs = either_keyword("filters", filters, "filter", filter), either_keyword("input", input, "value", value)
    window = {"strides": strides, "padding": padding, "data_format": data_format, "dilations": dilations}
    return convolution_op("Conv3DBackpropInputV2", output_shape, *inputs, name=name or "conv3d_transpose", **window)


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d`, with a filter of shape `[width, out_channels, in_channels]`."""
    data_format = windows.checked_format(data_format, 1)
    window, axis = as_image_window(strides, padding, data_format, dilations), data_format.index("W")
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        images, filters = shapes.expand_dims(input, axis), shapes.expand_dims(filters, 0)
        wanted = output_shape if is_tensor(output_shape) else list(output_shape)
        image_shape = joining.concat([wanted[:axis], [1], wanted[axis:]], 0)
        return shapes.squeeze(conv2d_transpose(images, filters, image_shape, name=scope, **window), [axis])


def _size(tensor: Tensor, axis: int) -> Any:
    known = tensor.shape[axis].value
    return shapes.shape(tensor)[axis] if known is None else known


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: int, padding: str, name: str | None = None
) -> Tensor:
    """The transpose of `atrous_conv2d`."""
    if rate < 1 or padding not in ("SAME", "VALID"):
        raise ValueError(f"Expected a rate of 1 or more and SAME or VALID padding, not {rate} and {padding!r}.")
    with name_scope(name, "atrous_conv2d_transpose", [value, filters, output_shape]):
        value, filters = convert_to_tensor(value, name="value"), convert_to_tensor(filters, name="filters")
        if rate == 1:
            return conv2d_transpose(value, filters, output_shape, 1, padding)
        convert_to_tensor(output_shape, name="output_shape").shape.assert_is_compatible_with([4])
        rates, lengths = [rate, rate], [output_shape[1], output_shape[2]]
        taps = [_size(filters, 0), _size(filters, 1)]
        margins = blocks.same_margins(taps, rates) if padding == "SAME" else [[0, 0]] * 2
        crops, paddings = blocks.whole_blocks(lengths, margins, rates)
        batched = blocks.space_to_batch_nd(value, rates, paddings)
        spatial = [(length + before + after) // rate for length, (before, after) in zip(lengths, crops, strict=True)]
        sizes = [rate * rate * output_shape[0], *spatial, output_shape[3]]
        return blocks.batch_to_space_nd(conv2d_backprop_input(sizes, filters, batched, 1, "VALID"), rates, crops)


def depthwise_conv2d_native_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
    dilations: Any = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` with respect to its input."""
    window = {"strides": strides, "padding": padding, "data_format": data_format, "dilations": dilations}
    return convolution_op("DepthwiseConv2dNativeBackpropInput", input_sizes, filter, out_backprop, name=name, **window)


def depthwise_conv2d_native_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
    dilations: Any = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` with respect to its filter."""
    window = {"strides": strides, "padding": padding, "data_format": data_format, "dilations": dilations}
    return convolution_op("DepthwiseConv2dNativeBackpropFilter", input, filter_sizes, out_backprop, name=name, **window)
