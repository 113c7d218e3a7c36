"""Padding with a constant or with mirrored elements."""

from __future__ import annotations

import numpy as np

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import ANY
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import unknown_shape
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes

_ATTRS = {"T": ANY, "Tpaddings": shapes.INDEX_TYPE}
_MIRRORS = ("REFLECT", "SYMMETRIC")


def _padded_shape(op: Operation) -> ShapeLike:
    x, paddings = op.inputs[:2]
    rank, width = sizes_of_rank(paddings, 2)
    merged_size(width, 2)
    margins = constant_value(paddings, partial=True)
    if margins is None:
        return unknown_shape(merged_size(rank, x.shape.rank))
    if any(margin is not None and margin < 0 for margin in margins.flat):
        raise ValueError("Paddings must be non-negative")
    sign = -1 if op.type == "MirrorPadGrad" else 1
    return [
        None if None in (size, *pair) else size + sign * sum(pair)
        for size, pair in zip(sizes_of_rank(x, len(margins)), margins.tolist(), strict=True)
    ]


def _pad_grad(op: Operation, grad: Tensor) -> InputGradients:
    x, paddings = op.inputs[:2]
    column = convert_to_tensor([shapes.rank(x), 1], name="stack")
    before = shapes.reshape(make_tensor("Slice", paddings, [0, 0], column), [-1])
    inner = make_tensor("Slice", grad, before, shapes.shape(x, out_type=paddings.dtype))
    return [inner, None, None][: len(op.inputs)]


def _define_mirror(op_type: str, adjoint: str) -> None:
    define(
        op_type,
        "input: T, paddings: Tpaddings",
        "output: T",
        {**_ATTRS, "mode": one_of(_MIRRORS)},
        shape=_padded_shape,
        grad=lambda op, grad: [apply_op(adjoint, grad, op.inputs[1], mode=op.attrs["mode"]), None],
    )


define("Pad", "input: T, paddings: Tpaddings", "output: T", _ATTRS, shape=_padded_shape, grad=_pad_grad)
define(
    "PadV2",
    "input: T, paddings: Tpaddings, constant_values: T",
    "output: T",
    _ATTRS,
    shape=_padded_shape,
    grad=_pad_grad,
)
_define_mirror("MirrorPad", "MirrorPadGrad")
_define_mirror("MirrorPadGrad", "MirrorPad")


def pad(
    tensor: Operand, paddings: Operand, mode: str = "CONSTANT", name: str | None = None, constant_values: Operand = 0
) -> Tensor:
    """`tensor` with `paddings[i]` elements before and after axis i: a constant, or mirrored (REFLECT, SYMMETRIC)."""
    mode = mode.upper()
    if mode in _MIRRORS:
        return make_tensor("MirrorPad", tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"Unknown padding mode: {mode}")
    if np.isscalar(constant_values) and constant_values == 0:
        return make_tensor("Pad", tensor, paddings, name=name)
    return make_tensor("PadV2", tensor, paddings, constant_values, name=name)
