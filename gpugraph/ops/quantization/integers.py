"""Ops on quantized tensors. Each comes with the range of floats that its levels stand for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from gpugraph.devices.kernels.nn.windows import window_dimension
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import INDICES, QUANTIZED, int32, qint32, quint8
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import broadcast_shapes, merged_size, sizes_of_rank, unchanged_shape
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike, ShapeRule


class Quantized(NamedTuple):
    """Levels, and the floats that the lowest and the highest possible one stand for."""

    output: Tensor
    output_min: Tensor
    output_max: Tensor


def _floats(names: str) -> str:
    return ", ".join(f"{name}: float32" for name in names.split())


def _define(op_type: str, tensors: str, ends: str, output: str, attrs: Mapping[str, Any], shape: ShapeRule) -> None:
    """Define an op that gives levels and their range. `output` is the first output, then the other two's names."""
    levels, _, output_ends = output.partition(", ")
    define(
        op_type,
        f"{tensors}, {_floats(ends)}",
        f"{levels}, {_floats(output_ends or 'output_min output_max')}",
        attrs,
        shape=lambda op: [shape(op), [], []],
        grad=NOT_DIFFERENTIABLE,
    )


def _windowed(op: Operation, taps: Sequence[int | None]) -> list[int | None]:
    axes = zip(
        sizes_of_rank(op.inputs[0], 4), taps, op.attrs["strides"], op.attrs.get("dilations", [1] * 4), strict=True
    )
    return [
        None
        if size is None or width is None
        else window_dimension(size, width, stride, rate, op.attrs["padding"]).positions
        for size, width, stride, rate in axes
    ]


def _convolved_shape(op: Operation) -> ShapeLike:
    height, width, depth, channels = sizes_of_rank(op.inputs[1], 4)
    merged_size(sizes_of_rank(op.inputs[0], 4)[3], depth)
    return [*_windowed(op, [1, height, width, 1])[:3], channels]


def _product_shape(op: Operation) -> ShapeLike:
    rows, inner = sizes_of_rank(op.inputs[0], 2)[:: -1 if op.attrs["transpose_a"] else 1]
    other, columns = sizes_of_rank(op.inputs[1], 2)[:: -1 if op.attrs["transpose_b"] else 1]
    merged_size(inner, other)
    return [rows, columns]


def _joined_shape(op: Operation) -> ShapeLike:
    axis = constant_value(op.inputs[0])
    shapes = [each.shape for each in op.inputs[1 : op.attrs["N"] + 1]]
    rank = next((shape.rank for shape in shapes if shape.rank is not None), None)
    if rank is None or axis is None:
        return None if rank is None else [None] * rank
    columns = zip(*(shape.with_rank(rank).as_list() for shape in shapes), strict=True)
    return [
        reduce(merged_size, sizes) if index != axis % rank else None if None in sizes else sum(sizes)
        for index, sizes in enumerate(columns)
    ]


def _broadcast_shape(op: Operation) -> TensorShape:
    return broadcast_shapes(op.inputs[0].shape, op.inputs[1].shape)


def _reshaped_shape(op: Operation) -> ShapeLike:
    sizes = constant_value_as_shape(op.inputs[1])
    count = op.inputs[0].shape.num_elements()
    requested = constant_value(op.inputs[1])
    return sizes if count is None or requested is None else np.broadcast_to(0, count).reshape(requested).shape


_MODE = one_of({"MIN_COMBINED", "MIN_FIRST", "SCALED"}, "MIN_COMBINED")
_ROUND_MODE = one_of({"HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"}, "HALF_AWAY_FROM_ZERO")
_PADDING = one_of({"SAME", "VALID"})
_WIDE = one_of(QUANTIZED, qint32)
_PAIR = {"T1": QUANTIZED, "T2": QUANTIZED}
_CONVERTS = {"Tinput": QUANTIZED, "out_type": QUANTIZED}
_ACTIVATES = {"Tinput": QUANTIZED, "out_type": one_of(QUANTIZED, quint8)}

_define(
    "QuantizeV2",
    "input: float32",
    "min_range max_range",
    "output: T",
    {"T": QUANTIZED, "mode": _MODE, "round_mode": _ROUND_MODE},
    unchanged_shape,
)
define(
    "Dequantize",
    f"input: T, {_floats('min_range max_range')}",
    "output: float32",
    {"T": QUANTIZED, "mode": _MODE},
    shape=unchanged_shape,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "RequantizationRange",
    f"input: Tinput, {_floats('input_min input_max')}",
    _floats("output_min output_max"),
    {"Tinput": QUANTIZED},
    shape=lambda op: [[], []],
    grad=NOT_DIFFERENTIABLE,
)
_define(
    "Requantize",
    "input: Tinput",
    "input_min input_max requested_output_min requested_output_max",
    "output: out_type",
    _CONVERTS,
    unchanged_shape,
)
_define(
    "QuantizeDownAndShrinkRange", "input: Tinput", "input_min input_max", "output: out_type", _CONVERTS, unchanged_shape
)
for _op_type in ("QuantizedAdd", "QuantizedMul"):
    _define(
        _op_type,
        "x: T1, y: T2",
        "min_x max_x min_y max_y",
        "z: Toutput, min_z max_z",
        {**_PAIR, "Toutput": _WIDE},
        _broadcast_shape,
    )
_define(
    "QuantizedBiasAdd",
    "input: T1, bias: T2",
    "min_input max_input min_bias max_bias",
    "output: out_type, min_out max_out",
    {**_PAIR, "out_type": QUANTIZED},
    unchanged_shape,
)
_define(
    "QuantizedMatMul",
    "a: T1, b: T2",
    "min_a max_a min_b max_b",
    "out: Toutput, min_out max_out",
    {**_PAIR, "Toutput": _WIDE, "transpose_a": False, "transpose_b": False, "Tactivation": one_of(QUANTIZED, quint8)},
    _product_shape,
)
_define(
    "QuantizedConv2D",
    "input: Tinput, filter: Tfilter",
    "min_input max_input min_filter max_filter",
    "output: out_type, min_output max_output",
    {
        "Tinput": QUANTIZED,
        "Tfilter": QUANTIZED,
        "out_type": _WIDE,
        "strides": list[int],
        "padding": _PADDING,
        "dilations": [1, 1, 1, 1],
    },
    _convolved_shape,
)
for _op_type, _ceiling in (("QuantizedRelu", ""), ("QuantizedRelu6", ""), ("QuantizedReluX", "max_value")):
    _define(
        _op_type,
        "features: Tinput",
        f"{_ceiling} min_features max_features",
        "activations: out_type, min_activations max_activations",
        _ACTIVATES,
        unchanged_shape,
    )
for _op_type in ("QuantizedAvgPool", "QuantizedMaxPool"):
    _define(
        _op_type,
        "input: T",
        "min_input max_input",
        "output: T, min_output max_output",
        {"T": QUANTIZED, "ksize": list[int], "strides": list[int], "padding": _PADDING},
        lambda op: _windowed(op, op.attrs["ksize"]),
    )
_define(
    "QuantizedReshape",
    "tensor: T, shape: Tshape",
    "input_min input_max",
    "output: T",
    {"T": QUANTIZED, "Tshape": one_of(INDICES, int32)},
    _reshaped_shape,
)
define(
    "QuantizedConcat",
    "concat_dim: int32, values: N*T, input_mins: N*float32, input_maxes: N*float32",
    f"output: T, {_floats('output_min output_max')}",
    {"T": QUANTIZED},
    shape=lambda op: [_joined_shape(op), [], []],
    grad=NOT_DIFFERENTIABLE,
)


def quantize(
    input: Operand,
    min_range: Operand,
    max_range: Operand,
    T: DTypeLike,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
) -> Quantized:
    """Floats as levels of the quantized type `T`, over a range that is widened to take in zero."""
    return Quantized(
        *apply_op("QuantizeV2", input, min_range, max_range, T=T, mode=mode, round_mode=round_mode, name=name)
    )


def quantize_v2(
    input: Operand,
    min_range: Operand,
    max_range: Operand,
    T: DTypeLike,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    round_mode: str = "HALF_AWAY_FROM_ZERO",
) -> Quantized:
    """`quantize`, in the old order of arguments."""
    return quantize(input, min_range, max_range, T, mode, round_mode, name)


def dequantize(
    input: Operand, min_range: Operand, max_range: Operand, mode: str = "MIN_COMBINED", name: str | None = None
) -> Tensor:
    """The floats that levels stand for."""
    return make_tensor("Dequantize", input, min_range, max_range, mode=mode, name=name)


def quantized_concat(
    concat_dim: Operand,
    values: Sequence[Operand],
    input_mins: Sequence[Operand],
    input_maxes: Sequence[Operand],
    name: str | None = None,
) -> Quantized:
    """Quantized tensors, brought to one range and joined."""
    return Quantized(*apply_op("QuantizedConcat", concat_dim, values, input_mins, input_maxes, name=name))


def quantized_conv2d(
    input: Operand,
    filter: Operand,
    min_input: Operand,
    max_input: Operand,
    min_filter: Operand,
    max_filter: Operand,
    strides: Sequence[int],
    padding: str,
    out_type: DTypeLike = qint32,
    dilations: Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
) -> Quantized:
    """`conv2d` of quantized tensors, summed exactly."""
    ends = min_input, max_input, min_filter, max_filter
    return Quantized(
        *apply_op(
            "QuantizedConv2D",
            input,
            filter,
            *ends,
            strides=strides,
            padding=padding,
            out_type=out_type,
            dilations=dilations,
            name=name,
        )
    )


def quantized_avg_pool(
    input: Operand,
    min_input: Operand,
    max_input: Operand,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Quantized:
    """`avg_pool` of a quantized tensor."""
    return Quantized(
        *apply_op(
            "QuantizedAvgPool", input, min_input, max_input, ksize=ksize, strides=strides, padding=padding, name=name
        )
    )


def quantized_max_pool(
    input: Operand,
    min_input: Operand,
    max_input: Operand,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Quantized:
    """`max_pool` of a quantized tensor."""
    return Quantized(
        *apply_op(
            "QuantizedMaxPool", input, min_input, max_input, ksize=ksize, strides=strides, padding=padding, name=name
        )
    )


def quantized_relu_x(
    features: Operand,
    max_value: Operand,
    min_features: Operand,
    max_features: Operand,
    out_type: DTypeLike = quint8,
    name: str | None = None,
) -> Quantized:
    """A quantized tensor, clipped to the levels for zero and `max_value`."""
    return Quantized(
        *apply_op("QuantizedReluX", features, max_value, min_features, max_features, out_type=out_type, name=name)
    )
