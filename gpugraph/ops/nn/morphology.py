"""Greyscale dilation and erosion."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.dtypes import (
    REALS,
)
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank, unchanged_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.array.reordering import reverse
from gpugraph.ops.math import arithmetic
from gpugraph.ops.nn import windows

_ATTRS = {"T": REALS, "strides": list[int], "rates": list[int], "padding": windows.PADDING}


def _dilated_shape(op: Operation) -> ShapeLike:
    strides, rates = op.attrs["strides"], op.attrs["rates"]
    if any(len(each) != 4 or each[0] != 1 or each[3] != 1 for each in (strides, rates)):
        raise ValueError(f"strides and rates must have the form [1, rows, columns, 1], not {strides} and {rates}")
    batch, *lengths, depth = sizes_of_rank(op.inputs[0], 4)
    *taps, filter_depth = sizes_of_rank(op.inputs[1], 3)
    if None in (*lengths, *taps):
        return [batch, None, None, merged_size(depth, filter_depth)]
    axes = zip(lengths, taps, strides[1:3], rates[1:3], strict=True)
    return [
        batch,
        *(windows.output_size(*axis, op.attrs["padding"]) for axis in axes),
        merged_size(depth, filter_depth),
    ]


def _dilation_grad(op: Operation, grad: Tensor) -> InputGradients:
    attrs = {name: op.attrs[name] for name in _ATTRS}
    return [make_tensor(f"Dilation2DBackprop{each}", *op.inputs, grad, **attrs) for each in ("Input", "Filter")]


_GRAD_INPUTS = "input: T, filter: T, out_backprop: T"
define("Dilation2D", "input: T, filter: T", "output: T", _ATTRS, shape=_dilated_shape, grad=_dilation_grad)
define("Dilation2DBackpropInput", _GRAD_INPUTS, "in_backprop: T", _ATTRS, shape=unchanged_shape)
define("Dilation2DBackpropFilter", _GRAD_INPUTS, "filter_backprop: T", _ATTRS, shape=lambda op: op.inputs[1].shape)


def dilation2d(
    input: Operand,
    filter: Operand | None = None,
    strides: Sequence[int] | None = None,
    rates: Sequence[int] | None = None,
    padding: str | None = None,
    name: str | None = None,
    filters: Operand | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """In each channel, the largest sum of a pixel and its tap of a `[height, width, channels]` filter."""
    filters = shapes.either_keyword("filters", filters, "filter", filter)
    rates = shapes.either_keyword("dilations", dilations, "rates", rates)
    return make_tensor("Dilation2D", input, filters, strides=strides, rates=rates, padding=padding, name=name)


def erosion2d(
    value: Operand,
    kernel: Operand,
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """The dual of `dilation2d`: the least difference of a pixel and its tap of the mirrored kernel."""
    with name_scope(name, "erosion2d", [value, kernel]) as scope:
        negated = arithmetic.negative(value)
        return arithmetic.negative(dilation2d(negated, reverse(kernel, [0, 1]), strides, rates, padding, scope))
