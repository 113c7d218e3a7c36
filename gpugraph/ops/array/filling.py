"""Tensors made from a few values: fills, tilings, ranges and one-hot codes."""

from __future__ import annotations

import math
import operator
from functools import reduce
from typing import Any

import numpy as np

from gpugraph.devices.kernels.array.filling import range_length
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor, first_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import (
    ANY,
    INDICES,
    DType,
    as_dtype,
    float32,
    float64,
    int32,
    int64,
    string,
    uint8,
    variant,
)
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import normalized_axis, sizes, sizes_of_rank, unchanged_shape
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape, unknown_shape
from gpugraph.framework.types import DTypeLike, Gradient, InputGradients, Operand, ShapeLike
from gpugraph.ops.array import shapes

_SMALLEST_FILL = 1000  # with fewer elements, zeros and ones are constants
_RANGE_TYPES = (int32, int64, float32, float64)  # in the order of promotion


def _fill_shape(op: Operation) -> TensorShape:
    dims, value = op.inputs
    sizes_of_rank(value, 0)
    if any(size is not None and size < 0 for size in shapes.static_elements(dims) or ()):
        raise ValueError("Fill dimensions must be >= 0")
    return constant_value_as_shape(dims)


def _tile_shape(op: Operation) -> ShapeLike:
    x = op.inputs[0]
    counts = shapes.static_elements(op.inputs[1])
    if counts is None:
        return unknown_shape(x.shape.rank)
    return [
        0 if 0 in pair else None if None in pair else math.prod(pair)
        for pair in zip(sizes_of_rank(x, len(counts)), counts, strict=True)
    ]


def _range_shape(op: Operation) -> ShapeLike:
    for each in op.inputs:
        sizes_of_rank(each, 0)
    values = [constant_value(each) for each in op.inputs]
    return [None if any(value is None for value in values) else range_length(*values)]


def _linspace_shape(op: Operation) -> ShapeLike:
    for each in op.inputs:
        sizes_of_rank(each, 0)
    count = shapes.static_int(op.inputs[2], "num")
    if count is not None and count <= 0:
        raise ValueError(f"Requires num > 0: {count}")
    return [count]


def _one_hot_shape(op: Operation) -> ShapeLike:
    known = sizes(op.inputs[0])
    if known is None:
        return None
    axis = normalized_axis(op.attrs["axis"], len(known) + 1)
    return (*known[:axis], shapes.static_int(op.inputs[1], "depth"), *known[axis:])


def _fill_grad(op: Operation, grad: Tensor) -> InputGradients:
    return [None, make_tensor("Sum", grad, shapes.all_axes(grad))]


def _tile_grad(op: Operation, grad: Gradient) -> InputGradients:
    x, multiples = op.inputs
    shape = shapes.shape(x, out_type=multiples.dtype)
    # With each axis split into (copy, element), the copies are the even axes.
    split = shapes.reshape(shapes.transpose(convert_to_tensor([multiples, shape], name="stack")), [-1])
    copies = range_(0, shapes.size(split), 2)
    if isinstance(grad, IndexedSlices):  # the copies of each row are summed first
        count = shapes.as_index(shape[0], grad.indices.dtype)
        grad = make_tensor("UnsortedSegmentSum", grad.values, make_tensor("FloorMod", grad.indices, count), count)
        split = make_tensor("ConcatV2", [[1], split[1:]], 0, name="concat")
    total = make_tensor("Sum", shapes.reshape(grad, split), copies)
    total.set_shape(x.shape)
    return [total, None]


define(
    "Fill",
    "dims: index_type, value: T",
    "output: T",
    {"T": ANY, "index_type": shapes.INDEX_TYPE},
    shape=_fill_shape,
    grad=_fill_grad,
)
define("ZerosLike", "x: T", "y: T", {"T": ANY}, shape=unchanged_shape, grad=NOT_DIFFERENTIABLE)
define("OnesLike", "x: T", "y: T", {"T": ANY - {string}}, shape=unchanged_shape, grad=NOT_DIFFERENTIABLE)
define(
    "Tile",
    "input: T, multiples: Tmultiples",
    "output: T",
    {"T": ANY, "Tmultiples": shapes.INDEX_TYPE},
    shape=_tile_shape,
    grad=_tile_grad,
    sparse_grad=True,
)
define(
    "Range",
    "start: Tidx, limit: Tidx, delta: Tidx",
    "output: Tidx",
    {"Tidx": one_of(_RANGE_TYPES, int32)},
    shape=_range_shape,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "LinSpace",
    "start: T, stop: T, num: Tidx",
    "output: T",
    {"T": {float32, float64}, "Tidx": shapes.INDEX_TYPE},
    shape=_linspace_shape,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "OneHot",
    "indices: TI, depth: int32, on_value: T, off_value: T",
    "output: T",
    {"axis": -1, "T": ANY, "TI": one_of(INDICES | {uint8}, int64)},
    shape=_one_hot_shape,
    grad=NOT_DIFFERENTIABLE,
)


def fill(dims: Operand, value: Operand, name: str | None = None) -> Tensor:
    """A tensor of the shape `dims` in which every element is `value`."""
    return make_tensor("Fill", dims, value, name=name)


def _fill_value(number: int, dtype: DType) -> int | bytes:
    return b"" if dtype is string and not number else bool(number) if dtype.is_bool else number


def _filled(shape: Any, number: int, dtype: DTypeLike, scope: str) -> Tensor:
    dtype = as_dtype(dtype).base_dtype
    if isinstance(shape, list | tuple) and first_tensor(shape) is not None:
        # TF leaves these unused nodes behind, and the number of nodes decides random seeds.
        operator.lt(reduce(operator.mul, shape), _SMALLEST_FILL)
        shape = convert_to_tensor(shape, int32)
    elif not isinstance(shape, TensorLike):
        static = TensorShape(shape)
        if not static.is_fully_defined():
            raise ValueError(
                f"Cannot convert the shape {static} to a tensor, since it has unknown sizes. Use tf.shape."
            )
        if np.iterable(shape) and math.prod(static.as_list()) < _SMALLEST_FILL:
            return constant(_fill_value(number, dtype), dtype, static.as_list(), scope)
        shape = convert_to_tensor(static)
    if not shape.shape.rank:
        shape = shapes.reshape(shape, [-1])
    return fill(shape, constant(_fill_value(number, dtype), dtype), scope)


def zeros(shape: Operand, dtype: DTypeLike = float32, name: str | None = None) -> Tensor:
    """A tensor of zeros."""
    with name_scope(name, "zeros", [shape]) as scope:
        return _filled(shape, 0, dtype, scope)


def ones(shape: Operand, dtype: DTypeLike = float32, name: str | None = None) -> Tensor:
    """A tensor of ones."""
    with name_scope(name, "ones", [shape]) as scope:
        return _filled(shape, 1, dtype, scope)


def _shape_of(tensor: Tensor, optimize: bool) -> Tensor:
    return shapes.shape(tensor) if optimize else make_tensor("Shape", tensor)


@dispatching
def zeros_like(
    tensor: Operand, dtype: DTypeLike | None = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Zeros in the shape of `tensor`; with `optimize`, in its static shape if that is known."""
    with name_scope(name, "zeros_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        if optimize and tensor.shape.is_fully_defined() and tensor.dtype is not variant:
            return zeros(tensor.shape, dtype or tensor.dtype, scope)
        if dtype is None or tensor.dtype.base_dtype == dtype:
            return make_tensor("ZerosLike", tensor, name=scope)
        return zeros(_shape_of(tensor, optimize), dtype, scope)


@dispatching
def ones_like(
    tensor: Operand, dtype: DTypeLike | None = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Ones in the shape of `tensor`; with `optimize`, in its static shape if that is known."""
    with name_scope(name, "ones_like", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name="tensor")
        result = ones(_shape_of(tensor, optimize), dtype or tensor.dtype, scope)
        result.set_shape(tensor.shape)
        return result


@dispatching
def tile(input: Operand, multiples: Operand, name: str | None = None) -> Tensor:
    """`input` repeated `multiples[i]` times along each axis i."""
    return make_tensor("Tile", input, multiples, name=name)


def range_(
    start: Operand,
    limit: Operand | None = None,
    delta: Operand = 1,
    dtype: DTypeLike | None = None,
    name: str | None = "range",
) -> Tensor:
    """The numbers from `start` up to but without `limit`, `delta` apart. A single bound is the limit."""
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        given = {"start": start, "limit": limit, "delta": delta}
        bounds = [convert_to_tensor(value, dtype, role) for role, value in given.items()]
        dtypes = {each.dtype.base_dtype for each in bounds}
        if dtypes <= set(_RANGE_TYPES):
            bounds = [shapes.as_index(each, max(dtypes, key=_RANGE_TYPES.index)) for each in bounds]
        return make_tensor("Range", *bounds, name=scope)


def linspace(start: Operand, stop: Operand, num: Operand, name: str | None = None) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`."""
    return make_tensor("LinSpace", start, stop, num, name=name)


@dispatching
def one_hot(
    indices: Operand,
    depth: Operand,
    on_value: Operand | None = None,
    off_value: Operand | None = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A new axis of `depth` elements, `on_value` at each index and `off_value` elsewhere. A bad index is all off."""
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        values = {"on_value": on_value, "off_value": off_value}
        given = {role: convert_to_tensor(value).dtype.base_dtype for role, value in values.items() if value is not None}
        dtype = as_dtype(dtype or next(iter(given.values()), float32)).base_dtype
        for default, role in ((1, "on_value"), (0, "off_value")):
            if role not in given:
                values[role] = constant(_fill_value(default, dtype), dtype, name=role)
            elif given[role] is not dtype:
                raise TypeError(f"dtype {given[role]} of {role} does not match the dtype of the result, {dtype}")
        return make_tensor("OneHot", indices, depth, *values.values(), axis=axis, name=scope)


def meshgrid(*args: Operand, **kwargs: str | None) -> list[Tensor]:
    """Each vector of coordinates, spread over the grid of them all. The keywords are `name` and `indexing`.

    The default indexing, "xy", swaps the grid's first two axes; "ij" does not.
    """
    indexing, name = kwargs.pop("indexing", "xy"), kwargs.pop("name", None)
    if kwargs:
        raise TypeError(f"meshgrid() got an invalid keyword argument {next(iter(kwargs))!r}")
    if indexing not in ("xy", "ij"):
        raise ValueError("Unknown indexing for meshgrid: use 'xy' or 'ij'")
    with name_scope(name, "meshgrid", args):
        layouts = [[-1 if axis == index else 1 for axis in range(len(args))] for index in range(len(args))]
        lines = [
            shapes.reshape(convert_to_tensor(x, name="stack"), layout) for x, layout in zip(args, layouts, strict=True)
        ]
        shape = [shapes.size(x) for x in args]
        dtype = convert_to_tensor(args[0]).dtype
        if indexing == "xy" and len(args) > 1:
            lines[:2] = shapes.reshape(lines[0], layouts[1]), shapes.reshape(lines[1], layouts[0])
            shape[:2] = shape[1::-1]
        grid = ones(shape, dtype)
        return [line * grid for line in lines]
