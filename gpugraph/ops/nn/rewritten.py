"""Ops that only early graphs have, and those that TensorFlow's graph tools write."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import (
    FLOATS,
    INDICES,
    int32,
)
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank, unchanged_shape
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, ShapeLike
from gpugraph.ops.nn import windows

_NORM_ATTRS = {"T": FLOATS, "variance_epsilon": float, "scale_after_normalization": bool}
_FUSED_ATTRS = {"T": FLOATS, "mode": one_of({"REFLECT", "SYMMETRIC"}), "strides": list[int], "padding": windows.PADDING}


def _normalized_shapes(images: Tensor, vectors: Sequence[Tensor]) -> list[list[int | None]]:
    *others, depth = sizes_of_rank(images, 4)
    for vector in vectors:
        depth = merged_size(depth, sizes_of_rank(vector, 1)[0])
    return [[*others, depth], *[[depth]] * 4]


def _normalization_grad(op: Operation, grad: Tensor) -> InputGradients:
    attrs = {name: op.attrs[name] for name in _NORM_ATTRS}
    return apply_op("BatchNormWithGlobalNormalizationGrad", *op.inputs[:3], op.inputs[4], grad, **attrs)


def _fused_shape(op: Operation) -> ShapeLike:
    images, *size, paddings, filters = op.inputs
    lengths = list(sizes_of_rank(images, 4))
    if size:
        lengths[1:3] = constant_value_as_shape(size[0]).with_rank(2).as_list()
    paddings.shape.assert_is_compatible_with([4, 2])
    amounts = constant_value(paddings)
    batch, height, width, depth = (
        None if amounts is None or length is None else length + int(amounts[axis].sum())
        for axis, length in enumerate(lengths)
    )
    *taps, filter_depth, count = sizes_of_rank(filters, 4)
    merged_size(depth, filter_depth)
    strides = op.attrs["strides"]
    if len(strides) != 4 or strides[0] != 1 or strides[3] != 1:
        raise ValueError(f"strides must have the form [1, rows, columns, 1], not {strides}")
    axes = zip((height, width), taps, strides[1:3], strict=True)
    return [batch, *(windows.output_size(*axis, 1, op.attrs["padding"]) for axis in axes), count]


define(
    "BatchNormWithGlobalNormalization",
    "t: T, m: T, v: T, beta: T, gamma: T",
    "result: T",
    _NORM_ATTRS,
    shape=lambda op: _normalized_shapes(op.inputs[0], op.inputs[1:])[0],
    grad=_normalization_grad,
)
define(
    "BatchNormWithGlobalNormalizationGrad",
    "t: T, m: T, v: T, gamma: T, backprop: T",
    "dx: T, dm: T, dv: T, db: T, dg: T",
    _NORM_ATTRS,
    shape=lambda op: _normalized_shapes(op.inputs[0], op.inputs[1:4]),
)
for _op_type, _shape in (
    ("Conv3DBackpropInput", lambda op: sizes_of_rank(op.inputs[0], 5)),
    ("Conv3DBackpropFilter", lambda op: sizes_of_rank(op.inputs[1], 5)),
):
    define(
        _op_type,
        "input: T, filter: T, out_backprop: T",
        "output: T",
        {"T": FLOATS, "strides": list[int], "padding": windows.PADDING, "dilations": [1] * 5},
        shape=_shape,
    )
define("FusedPadConv2D", "input: T, paddings: int32, filter: T", "output: T", _FUSED_ATTRS, shape=_fused_shape)
define(
    "FusedResizeAndPadConv2D",
    "input: T, size: int32, paddings: int32, filter: T",
    "output: T",
    {**_FUSED_ATTRS, "resize_align_corners": False},
    shape=_fused_shape,
)
for _op_type in ("DataFormatDimMap", "DataFormatVecPermute"):
    define(
        _op_type,
        "x: T",
        "y: T",
        {"T": one_of(INDICES, int32), "src_format": "NHWC", "dst_format": "NCHW"},
        shape=unchanged_shape,
    )
