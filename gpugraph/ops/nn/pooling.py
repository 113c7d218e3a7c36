"""Max and average pooling in one, two and three dimensions."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import FLOATS, REALS, float32
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import Sizes
from gpugraph.framework.types import VJP, Ints, Operand, ShapeLike
from gpugraph.ops.array import core, shapes
from gpugraph.ops.nn import windows
from gpugraph.ops.nn.dilation import with_space_to_batch
from gpugraph.ops.nn.windows import per_axis, same_attrs


def _input_shape(op: Operation) -> Sizes:
    return sizes_of_rank(op.inputs[0], len(op.attrs["data_format"]))


def _pooled_shape(op: Operation) -> ShapeLike:
    axes = zip(_input_shape(op), windows.axis_attr(op, "ksize"), windows.axis_attr(op, "strides"), strict=True)
    return [windows.output_size(size, taps, stride, 1, op.attrs["padding"]) for size, taps, stride in axes]


def _define_pooling(suffix: str, rank: int) -> None:
    maximum = f"MaxPool{suffix}"
    average = f"AvgPool{suffix}"
    window = {
        "ksize": list[int],
        "strides": list[int],
        "padding": windows.PADDING,
        "data_format": windows.format_attr(rank),
    }
    max_attrs = {**window, "T": one_of(REALS, float32)}
    average_attrs = {**window, "T": FLOATS}

    def transposed_by(op_type: str) -> VJP:
        """The rule of an op that is linear in its third input; the first two only say where the maxima are."""
        return lambda op, grad: [
            *map(windows.filled_zeros, op.inputs[:2]),
            same_attrs(op, op_type, *op.inputs[:2], grad),
        ]

    define(
        maximum,
        "input: T",
        "output: T",
        max_attrs,
        shape=_pooled_shape,
        grad=lambda op, grad: [same_attrs(op, f"{maximum}Grad", op.inputs[0], op.outputs[0], grad)],
    )
    original = "TInput" if rank == 3 else "T"
    define(
        f"{maximum}Grad",
        f"orig_input: {original}, orig_output: {original}, grad: T",
        "output: T",
        {**max_attrs, original: max_attrs["T"]},
        shape=_input_shape,
        grad=transposed_by(f"{maximum}GradGrad"),
    )
    define(
        f"{maximum}GradGrad",
        "orig_input: T, orig_output: T, grad: T",
        "output: T",
        max_attrs,
        shape=_pooled_shape,
        grad=transposed_by(f"{maximum}Grad"),
    )
    define(
        average,
        "input: T" if rank == 3 else "value: T",
        "output: T",
        average_attrs,
        shape=_pooled_shape,
        grad=lambda op, grad: [same_attrs(op, f"{average}Grad", shapes.shape(op.inputs[0]), grad)],
    )
    define(
        f"{average}Grad",
        "orig_input_shape: int32, grad: T",
        "output: T",
        average_attrs,
        shape=lambda op: constant_value_as_shape(op.inputs[0]).with_rank(rank + 2),
        grad=lambda op, grad: [core.stop_gradient(op.inputs[0]), same_attrs(op, average, grad)],
    )


_define_pooling("", 2)
_define_pooling("3D", 3)


def _pooled(
    kind: str,
    rank: int,
    x: Operand,
    ksize: Ints,
    strides: Ints | None,
    padding: str,
    data_format: str | None,
    name: str | None,
) -> Tensor:
    """`kind` is "Max" or "Avg"."""
    data_format = windows.checked_format(data_format, rank)
    if rank == 1:
        axis = data_format.index("W")
        ksize, strides = (windows.as_image_sizes(each, data_format, "ksize and strides") for each in (ksize, strides))
        with name_scope(name, "MaxPool1d" if kind == "Max" else "AvgPool1D", [x]) as scope:
            images = shapes.expand_dims(x, axis)
            image_format = windows.as_image_format(data_format)
            return shapes.squeeze(_pooled(kind, 2, images, ksize, strides, padding, image_format, scope), [axis])
    ksize = per_axis(ksize, data_format, "ksize")
    strides = per_axis(strides, data_format, "strides")
    op_type = f"{kind}Pool3D" if rank == 3 else f"{kind}Pool"
    return apply_op(op_type, x, ksize=ksize, strides=strides, padding=padding, data_format=data_format, name=name)


def max_pool(
    value: Operand,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
    input: Operand | None = None,
) -> Tensor:
    """The largest element in each window of a batch of images."""
    value = shapes.either_keyword("input", input, "value", value)
    return _pooled("Max", 2, value, ksize, strides, padding, data_format, name)


def avg_pool(
    value: Operand,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
    input: Operand | None = None,
) -> Tensor:
    """The mean of each window of a batch of images. Padding does not count."""
    value = shapes.either_keyword("input", input, "value", value)
    return _pooled("Avg", 2, value, ksize, strides, padding, data_format, name)


def max_pool1d(
    input: Operand, ksize: Ints, strides: Ints, padding: str, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """`max_pool` for sequences."""
    return _pooled("Max", 1, input, ksize, strides, padding, data_format, name)


def max_pool2d(
    input: Operand, ksize: Ints, strides: Ints, padding: str, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """`max_pool` under its newer name."""
    return _pooled("Max", 2, input, ksize, strides, padding, data_format, name or "MaxPool2d")


def max_pool3d(
    input: Operand, ksize: Ints, strides: Ints, padding: str, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    """`max_pool` for volumes."""
    return _pooled("Max", 3, input, ksize, strides, padding, data_format, name)


def max_pool_v2(
    input: Operand, ksize: Ints, strides: Ints, padding: str, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`max_pool` for sequences, images or volumes, by the rank of `input`."""
    return _pooled("Max", windows.spatial_rank_of(input), input, ksize, strides, padding, data_format, name)


def avg_pool1d(
    input: Operand, ksize: Ints, strides: Ints, padding: str, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """`avg_pool` for sequences."""
    return _pooled("Avg", 1, input, ksize, strides, padding, data_format, name)


def avg_pool3d(
    input: Operand, ksize: Ints, strides: Ints, padding: str, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    """`avg_pool` for volumes."""
    return _pooled("Avg", 3, input, ksize, strides, padding, data_format, name)


def avg_pool_v2(
    input: Operand, ksize: Ints, strides: Ints, padding: str, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`avg_pool` for sequences, images or volumes, by the rank of `input`."""
    return _pooled("Avg", windows.spatial_rank_of(input), input, ksize, strides, padding, data_format, name)


def pool(
    input: Operand,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """Pooling of the type "MAX" or "AVG" in one, two or three dimensions, strided or dilated."""
    rates = shapes.either_keyword("dilations", dilations, "dilation_rate", dilation_rate)
    if pooling_type not in ("MAX", "AVG") or len(window_shape) not in windows.FORMATS:
        raise ValueError(f"{len(window_shape)}-D {pooling_type} pooling is not supported.")
    if rates is None:
        rates = [1] * len(window_shape)
    if max(rates) > 1 and (padding == "SAME" or (strides is not None and max(strides) > 1)):
        raise ValueError("pooling with SAME padding or strides > 1 is not implemented for dilation_rate > 1")
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:

        def pooled(x: Tensor, rank: int, padding: str) -> Tensor:
            return _pooled(pooling_type.title(), rank, x, window_shape, strides, padding, data_format, scope)

        return with_space_to_batch(input, rates, padding, pooled, data_format=data_format)
