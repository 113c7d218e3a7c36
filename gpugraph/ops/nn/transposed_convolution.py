"""The gradients of convolutions as ops in their own right, which programs use to enlarge images."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from typing import Any

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Ints, Length, Operand
from gpugraph.ops.array import blocks, joining, shapes
from gpugraph.ops.array.shapes import either_keyword
from gpugraph.ops.nn import windows
from gpugraph.ops.nn.convolution import as_image_window, convolution_op


def conv2d_backprop_input(
    input_sizes: Operand,
    filter: Operand | None = None,
    out_backprop: Operand | None = None,
    strides: Ints | None = None,
    padding: str | Sequence[Sequence[int]] | None = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Ints = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
    filters: Operand | None = None,
) -> Tensor:
    """The gradient of `conv2d` with respect to its input."""
    inputs = input_sizes, either_keyword("filters", filters, "filter", filter), out_backprop
    return convolution_op(
        "Conv2DBackpropInput",
        *inputs,
        use_cudnn_on_gpu=use_cudnn_on_gpu,
        name=name,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )


def conv2d_backprop_filter(
    input: Operand,
    filter_sizes: Operand,
    out_backprop: Operand,
    strides: Ints,
    padding: str | Sequence[Sequence[int]],
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Ints = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` with respect to its filter."""
    inputs = input, filter_sizes, out_backprop
    return convolution_op(
        "Conv2DBackpropFilter",
        *inputs,
        use_cudnn_on_gpu=use_cudnn_on_gpu,
        name=name,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )


def conv2d_transpose(
    value: Operand | None = None,
    filter: Operand | None = None,
    output_shape: Operand | None = None,
    strides: Ints | None = None,
    padding: str | Sequence[Sequence[int]] = "SAME",
    data_format: str = "NHWC",
    name: str | None = None,
    input: Operand | None = None,
    filters: Operand | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """The transpose of `conv2d`, with a filter of shape `[height, width, out_channels, in_channels]`."""
    inputs = either_keyword("filters", filters, "filter", filter), either_keyword("input", input, "value", value)
    return convolution_op(
        "Conv2DBackpropInput",
        output_shape,
        *inputs,
        name=name or "conv2d_transpose",
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )


def conv3d_transpose(
    value: Operand,
    filter: Operand | None = None,
    output_shape: Operand | None = None,
    strides: Ints | None = None,
    padding: str = "SAME",
    data_format: str = "NDHWC",
    name: str | None = None,
    input: Operand | None = None,
    filters: Operand | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """The transpose of `conv3d`, with a filter of shape `[depth, height, width, out_channels, in_channels]`."""
    inputs = either_keyword("filters", filters, "filter", filter), either_keyword("input", input, "value", value)
    return convolution_op(
        "Conv3DBackpropInputV2",
        output_shape,
        *inputs,
        name=name or "conv3d_transpose",
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )


def conv1d_transpose(
    input: Operand,
    filters: Operand,
    output_shape: Tensor | Sequence[Length],
    strides: Ints,
    padding: str = "SAME",
    data_format: str = "NWC",
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d`, with a filter of shape `[width, out_channels, in_channels]`."""
    data_format = windows.checked_format(data_format, 1)
    window = as_image_window(strides, padding, data_format, dilations)
    axis = data_format.index("W")
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        images = shapes.expand_dims(input, axis)
        filters = shapes.expand_dims(filters, 0)
        wanted = output_shape if isinstance(output_shape, TensorLike) else list(output_shape)
        image_shape = joining.concat([wanted[:axis], [1], wanted[axis:]], 0)
        return shapes.squeeze(conv2d_transpose(images, filters, image_shape, name=scope, **window), [axis])


def conv_transpose(
    input: Operand,
    filters: Operand,
    output_shape: Tensor | Sequence[Length],
    strides: Ints,
    padding: str = "SAME",
    data_format: str | None = None,
    dilations: Ints | None = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of `convolution`, in one, two or three dimensions by the length of `output_shape`."""
    if not isinstance(output_shape, TensorLike | Sized):
        raise ValueError(f"output_shape must be a tensor or a sequence, not {output_shape!r}.")
    length = output_shape.shape[0].value if isinstance(output_shape, TensorLike) else len(output_shape)
    if length not in (3, 4, 5):
        raise ValueError(f"output_shape must be known to have 3, 4 or 5 elements, but has {length}.")
    builder: Any = (conv1d_transpose, conv2d_transpose, conv3d_transpose)[length - 3]
    with name_scope(name, "conv_transpose", [input, filters, output_shape]) as scope:
        return builder(input, filters, output_shape, strides, padding, data_format, dilations=dilations, name=scope)


def conv3d_backprop_filter(
    input: Operand,
    filter_sizes: Operand,
    out_backprop: Operand,
    strides: Ints,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Ints = [1, 1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv3d` with respect to its filter."""
    return convolution_op(
        "Conv3DBackpropFilterV2",
        input,
        filter_sizes,
        out_backprop,
        name=name,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )


def _size(tensor: Tensor, axis: int) -> Length:
    known = tensor.shape[axis].value
    return shapes.shape(tensor)[axis] if known is None else known


def atrous_conv2d_transpose(
    value: Operand,
    filters: Operand,
    output_shape: Tensor | Sequence[Length],
    rate: int,
    padding: str,
    name: str | None = None,
) -> Tensor:
    """The transpose of `atrous_conv2d`."""
    if rate < 1 or padding not in ("SAME", "VALID"):
        raise ValueError(f"Expected a rate of 1 or more and SAME or VALID padding, not {rate} and {padding!r}.")
    with name_scope(name, "atrous_conv2d_transpose", [value, filters, output_shape]):
        value = convert_to_tensor(value, name="value")
        filters = convert_to_tensor(filters, name="filters")
        if rate == 1:
            return conv2d_transpose(value, filters, output_shape, 1, padding)
        convert_to_tensor(output_shape, name="output_shape").shape.assert_is_compatible_with([4])
        rates = [rate, rate]
        totals = [(_size(filters, axis) - 1) * rate if padding == "SAME" else 0 for axis in (0, 1)]
        margins = [(total // 2, total - total // 2) for total in totals]
        lengths = [output_shape[axis] + before + after for axis, (before, after) in enumerate(margins, 1)]
        extras = [(rate - length % rate) % rate for length in lengths]
        batched = blocks.space_to_batch_nd(value, rates, [[0, extra] for extra in extras])
        sizes = [rate * rate * output_shape[0]]
        sizes += [(length + extra) // rate for length, extra in zip(lengths, extras, strict=True)]
        spread = conv2d_backprop_input([*sizes, output_shape[3]], filters, batched, 1, "VALID")
        crops = [[before, after + extra] for (before, after), extra in zip(margins, extras, strict=True)]
        return blocks.batch_to_space_nd(spread, rates, crops)


def depthwise_conv2d_native_backprop_input(
    input_sizes: Operand,
    filter: Operand,
    out_backprop: Operand,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
    dilations: Ints = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` with respect to its input."""
    return convolution_op(
        "DepthwiseConv2dNativeBackpropInput",
        input_sizes,
        filter,
        out_backprop,
        name=name,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )


def depthwise_conv2d_native_backprop_filter(
    input: Operand,
    filter_sizes: Operand,
    out_backprop: Operand,
    strides: Sequence[int],
    padding: str,
    data_format: str = "NHWC",
    dilations: Ints = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` with respect to its filter."""
    return convolution_op(
        "DepthwiseConv2dNativeBackpropFilter",
        input,
        filter_sizes,
        out_backprop,
        name=name,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )
