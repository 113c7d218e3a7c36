"""Convolutions: plain, dilated, depthwise and separable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor, required
from gpugraph.framework.dtypes import FLOATS
from gpugraph.framework.op_def import Attr, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Ints, Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.array.shapes import either_keyword
from gpugraph.ops.nn import windows
from gpugraph.ops.nn.dilation import with_space_to_batch
from gpugraph.ops.nn.windows import per_axis, same_attrs


def _padding_by_axis(op: Operation) -> Sequence[str | tuple[int, int]]:
    """After checking the attrs that the whole family has: each axis's padding, as a word or a pair."""
    data_format = op.attrs["data_format"]
    padding = op.attrs["padding"]
    amounts = op.attrs.get("explicit_paddings", [])
    fixed = (0, data_format.index("C"))
    for name in ("strides", "dilations"):
        if any(windows.axis_attr(op, name)[axis] != 1 for axis in fixed):
            raise ValueError(f"{name} must be 1 along the batch and channel axes")
    if padding != "EXPLICIT":
        return [padding] * len(data_format)
    pairs = list(zip(amounts[::2], amounts[1::2], strict=False))
    if len(pairs) != 4 or min(map(min, pairs)) < 0 or any(pairs[axis] != (0, 0) for axis in fixed):
        raise ValueError(f"Explicit padding must be 4 pairs, none negative and zeros for batch and depth: {pairs}")
    return pairs


def _forward_shape(op: Operation) -> ShapeLike:
    paddings = _padding_by_axis(op)
    data_format = op.attrs["data_format"]
    result = list(sizes_of_rank(op.inputs[0], len(data_format)))
    *taps, depth, count = sizes_of_rank(op.inputs[1], len(data_format))
    for axis, size in zip(windows.spatial_axes(data_format), taps, strict=True):
        stride = op.attrs["strides"][axis]
        dilation = op.attrs["dilations"][axis]
        result[axis] = windows.output_size(result[axis], size, stride, dilation, paddings[axis])
    channels = data_format.index("C")
    if op.type == "DepthwiseConv2dNative":
        depth = merged_size(result[channels], depth)
        count = None if None in (depth, count) else depth * count
    elif result[channels] and depth:
        groups, remainder = divmod(result[channels], depth)
        if remainder:
            raise ValueError(f"Depth of input ({result[channels]}) is not a multiple of that of the filter ({depth})")
        if count and count % groups:
            raise ValueError(f"{count} output channels cannot be shared equally among {groups} groups")
    result[channels] = count
    return result


def _requested_shape(op: Operation, position: int) -> ShapeLike:
    return constant_value_as_shape(op.inputs[position]).with_rank(len(_padding_by_axis(op)))


def _define_family(forward: str, for_input: str, for_filter: str, rank: int, extra: dict[str, Any]) -> None:
    """A convolution and its two gradients. Each is linear in both operands, and has the other two as gradients."""
    attrs = {
        "T": FLOATS,
        "strides": list[int],
        "padding": windows.PADDING,
        "data_format": windows.format_attr(rank),
        "dilations": [1] * (rank + 2),
        **extra,
    }

    def forward_grad(op: Operation, grad: Tensor) -> InputGradients:
        x, filters = op.inputs
        sizes = iter(shapes.shape_n(op.inputs)) if forward == "Conv2D" else map(shapes.shape, op.inputs)
        return [same_attrs(op, for_input, next(sizes), filters, grad), same_attrs(op, for_filter, x, next(sizes), grad)]

    def input_grad(op: Operation, grad: Tensor) -> InputGradients:
        _, filters, y = op.inputs
        of_filters = same_attrs(op, for_filter, grad, shapes.shape(filters), y)
        return [None, of_filters, same_attrs(op, forward, grad, filters)]

    def filter_grad(op: Operation, grad: Tensor) -> InputGradients:
        x, _, y = op.inputs
        return [same_attrs(op, for_input, shapes.shape(x), grad, y), None, same_attrs(op, forward, x, grad)]

    define(forward, "input: T, filter: T", "output: T", attrs, shape=_forward_shape, grad=forward_grad)
    define(
        for_input,
        f"input_sizes: {'Tshape' if rank == 3 else 'int32'}, filter: T, out_backprop: T",
        "output: T",
        {**attrs, "Tshape": shapes.INDEX_TYPE} if rank == 3 else attrs,
        shape=lambda op: _requested_shape(op, 0),
        grad=input_grad,
    )
    define(
        for_filter,
        "input: T, filter_sizes: int32, out_backprop: T",
        "output: T",
        attrs,
        shape=lambda op: _requested_shape(op, 1),
        grad=filter_grad,
    )


_define_family(
    "Conv2D",
    "Conv2DBackpropInput",
    "Conv2DBackpropFilter",
    2,
    {
        "use_cudnn_on_gpu": True,
        "padding": one_of({"SAME", "VALID", "EXPLICIT"}),
        "explicit_paddings": Attr(list[int], []),
    },
)
_define_family("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2", 3, {})
_define_family(
    "DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter", 2, {}
)


def convolution_op(
    op_type: str,
    *inputs: Operand | None,
    strides: Ints | None,
    padding: str | Sequence[Sequence[int]] | None,
    data_format: str | None,
    dilations: Ints | None,
    **attrs: Any,
) -> Tensor:
    """Add an op of these families, with its sizes in any form that `per_axis` takes; padding may be a list of pairs."""
    data_format = windows.checked_format(data_format, 3 if "3D" in op_type else 2)
    if isinstance(padding, list | tuple):
        if not op_type.startswith("Conv2D") or not all(isinstance(each, list | tuple) for each in padding):
            raise ValueError(f"padding must be SAME, VALID or, for conv2d, a list of pairs, not {padding!r}")
        padding, attrs["explicit_paddings"] = "EXPLICIT", [amount for pair in padding for amount in pair]
    strides = per_axis(strides, data_format, "strides")
    dilations = per_axis(dilations, data_format, "dilations")
    return apply_op(
        op_type, *inputs, strides=strides, padding=padding, data_format=data_format, dilations=dilations, **attrs
    )


def conv2d(
    input: Operand,
    filter: Operand | None = None,
    strides: Ints | None = None,
    padding: str | Sequence[Sequence[int]] | None = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Ints = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
    filters: Operand | None = None,
) -> Tensor:
    """Images convolved with a filter of shape `[height, width, in_channels, out_channels]`.

    `padding` is "SAME", "VALID", or a pair of amounts for each of the four axes. Images with a multiple of
    `in_channels` are convolved in that many groups, each with its share of the output channels.
    """
    filters = either_keyword("filters", filters, "filter", filter)
    return convolution_op(
        "Conv2D",
        input,
        filters,
        use_cudnn_on_gpu=use_cudnn_on_gpu,
        name=name,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )


def conv3d(
    input: Operand,
    filter: Operand | None = None,
    strides: Ints | None = None,
    padding: str | Sequence[Sequence[int]] | None = None,
    data_format: str | None = "NDHWC",
    dilations: Ints = [1, 1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
    filters: Operand | None = None,
) -> Tensor:
    """Volumes convolved with a filter of shape `[depth, height, width, in_channels, out_channels]`."""
    return convolution_op(
        "Conv3D",
        input,
        either_keyword("filters", filters, "filter", filter),
        name=name,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )


def as_image_window(
    strides: Ints | None, padding: str | None, data_format: str, dilations: Ints | None
) -> dict[str, Any]:
    """The window of a convolution over sequences, for the same over images of one row."""
    return {
        "strides": windows.as_image_sizes(strides, data_format, "stride"),
        "padding": padding,
        "data_format": windows.as_image_format(data_format),
        "dilations": windows.as_image_sizes(dilations, data_format, "dilations"),
    }


def conv1d(
    value: Operand | None = None,
    filters: Operand | None = None,
    stride: Ints | None = None,
    padding: str | None = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: Operand | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """Sequences convolved with a filter of shape `[width, in_channels, out_channels]`."""
    value = either_keyword("input", input, "value", value)
    data_format = windows.checked_format(data_format, 1)
    window = as_image_window(stride, padding, data_format, dilations)
    axis = data_format.index("W")
    with name_scope(name, "conv1d", [value, filters]) as scope:
        images = shapes.expand_dims(required(value, "input"), axis)
        filters = shapes.expand_dims(required(filters, "filters"), 0)
        return shapes.squeeze(conv2d(images, filters, use_cudnn_on_gpu=use_cudnn_on_gpu, name=scope, **window), [axis])


def convolution(
    input: Operand,
    filter: Operand,
    padding: str,
    strides: Ints | None = None,
    dilation_rate: Ints | None = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: Operand | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """A convolution in one, two or three dimensions, strided or dilated."""
    filters = either_keyword("filters", filters, "filter", filter)
    rates = either_keyword("dilations", dilations, "dilation_rate", dilation_rate)
    with name_scope(name, "convolution", [input, filters]) as scope:
        input = convert_to_tensor(input, name="input")
        filters = convert_to_tensor(filters, name="filter")
        rank = windows.spatial_rank_of(input, filters)
        data_format = windows.checked_format(data_format, rank)
        strides = per_axis(strides, data_format, "strides")
        rates = per_axis(rates, data_format, "dilations")
        rates = [rates[axis] for axis in windows.spatial_axes(data_format)]

        def convolve(x: Tensor, rank: int, padding: str) -> Tensor:
            builder: Any = (conv1d, conv2d, conv3d)[rank - 1]
            return builder(x, filters, strides, padding, data_format=data_format, name=scope)

        if set(rates) == {1}:
            return convolve(input, rank, padding)
        if set(strides) != {1}:
            raise ValueError("Strides above 1 cannot be used in conjunction with dilation")
        is_measured = padding == "SAME" and not filters.shape.is_fully_defined()
        filter_shape = shapes.shape(filters) if is_measured else filters.shape
        return with_space_to_batch(input, rates, padding, convolve, filter_shape, data_format=data_format)


def atrous_conv2d(value: Operand, filters: Operand, rate: Ints, padding: str, name: str | None = None) -> Tensor:
    """`conv2d` with the filter's taps `rate` pixels apart."""
    return convolution(value, filters, padding, dilation_rate=rate, name=name)


def depthwise_conv2d_native(
    input: Operand,
    filter: Operand,
    strides: Sequence[int],
    padding: str,
    data_format: str | None = "NHWC",
    dilations: Ints = [1, 1, 1, 1],  # noqa: B006
    name: str | None = None,
) -> Tensor:
    """`depthwise_conv2d` as a single op."""
    return convolution_op(
        "DepthwiseConv2dNative",
        input,
        filter,
        name=name,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
    )


def _depthwise(
    x: Operand,
    filters: Tensor,
    strides: Sequence[int],
    padding: str,
    rates: Sequence[int],
    data_format: str | None,
    name: str,
) -> Tensor:
    def convolve(x: Tensor, rank: int, padding: str) -> Tensor:
        return depthwise_conv2d_native(x, filters, strides, padding, data_format, name=name)

    rates = [1, 1] if rates is None else rates
    return with_space_to_batch(x, rates, padding, convolve, shapes.shape(filters), data_format=data_format)


def depthwise_conv2d(
    input: Operand,
    filter: Operand,
    strides: Sequence[int],
    padding: str,
    rate: Ints | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """Each channel convolved with filters of its own: `filter` is `[height, width, in_channels, multiplier]`."""
    rate = either_keyword("dilations", dilations, "rate", rate)
    with name_scope(name, "depthwise", [input, filter]) as scope:
        input = convert_to_tensor(input, name="tensor_in")
        filter = convert_to_tensor(filter, name="filter_in")
        return _depthwise(input, filter, strides, padding, rate, data_format, scope)


def separable_conv2d(
    input: Operand,
    depthwise_filter: Operand,
    pointwise_filter: Operand,
    strides: Sequence[int],
    padding: str,
    rate: Ints | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Ints | None = None,
) -> Tensor:
    """`depthwise_conv2d`, and then a 1 by 1 convolution that mixes the channels."""
    rate = either_keyword("dilations", dilations, "rate", rate)
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        input = convert_to_tensor(input, name="tensor_in")
        depthwise_filter = convert_to_tensor(depthwise_filter, name="depthwise_filter")
        pointwise_filter = convert_to_tensor(pointwise_filter, name="pointwise_filter")
        pointwise_filter.shape.assert_is_compatible_with([1, 1, None, None])
        spread = _depthwise(input, depthwise_filter, strides, padding, rate, data_format, "depthwise")
        return conv2d(spread, pointwise_filter, 1, "VALID", data_format=data_format, name=scope)
