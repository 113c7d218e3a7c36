"""Slices, and the subscript operator."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpugraph.devices.kernels.array.slicing import MASKS, basic_index, slice_size
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant, first_tensor
from gpugraph.framework.dtypes import ANY, INDICES, int32, int64
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, sizes, sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import OPERATORS, Tensor, TensorLike
from gpugraph.framework.tensor_shape import Dimension, unknown_shape
from gpugraph.framework.types import Index, InputGradients, Operand, ShapeLike
from gpugraph.ops.array import filling, joining, selecting, shapes
from gpugraph.ops.state import assignments

STRIDED_ATTRS = {"T": ANY, "Index": INDICES, **dict.fromkeys(MASKS, 0)}
_UNKNOWN = object()  # stands for a bound that only a run can tell


def _slice_shape(op: Operation) -> ShapeLike:
    x, begin, size = op.inputs
    rank = merged_size(sizes_of_rank(begin, 1)[0], sizes_of_rank(size, 1)[0])
    if rank is None:
        return unknown_shape(x.shape.rank)
    starts, lengths = (shapes.static_elements(each) or [None] * rank for each in (begin, size))
    if None in starts or None in lengths:  # TF then takes no size from the input
        starts = [None] * rank
    return [
        (None if length == -1 else length) if None in (total, start, length) else slice_size(axis, total, start, length)
        for axis, (total, start, length) in enumerate(zip(sizes_of_rank(x, rank), starts, lengths, strict=True))
    ]


def _strided_slice_shape(op: Operation) -> ShapeLike:
    known = sizes(op.inputs[0])
    bounds = [shapes.static_elements(each) for each in op.inputs[1:]]
    if known is None or None in bounds:
        return None
    marked = [[_UNKNOWN if each is None else each for each in bound or ()] for bound in bounds]
    totals = iter(known)
    result = []
    for subscript in basic_index(known, marked, [op.attrs[mask] for mask in MASKS]):
        total = 1 if subscript is None else next(totals)
        if subscript is None:
            result.append(total)
        elif isinstance(subscript, slice):
            is_known = total is not None and _UNKNOWN not in (subscript.start, subscript.stop, subscript.step)
            result.append(len(range(total)[subscript]) if is_known else None)
    return result


def _masks(op: Operation) -> dict[str, Any]:
    return {mask: op.attrs[mask] for mask in MASKS}


def _slice_grad(op: Operation, grad: Tensor) -> InputGradients:
    x, begin, _ = op.inputs
    rank = shapes.rank(x)
    size = shapes.shape(op.outputs[0], out_type=begin.dtype)
    column = joining.stack([rank, 1])
    before = shapes.reshape(begin, column)
    after = shapes.reshape(shapes.shape(x, out_type=begin.dtype) - size - begin, column)
    return [make_tensor("Pad", grad, joining.concat([before, after], 1)), None, None]


def _strided_slice_grad(op: Operation, grad: Tensor) -> InputGradients:
    shape = shapes.shape(op.inputs[0], out_type=op.attrs["Index"])
    return [make_tensor("StridedSliceGrad", shape, *op.inputs[1:], grad, **_masks(op)), None, None, None]


define(
    "Slice",
    "input: T, begin: Index, size: Index",
    "output: T",
    {"T": ANY, "Index": INDICES},
    shape=_slice_shape,
    grad=_slice_grad,
)
define(
    "StridedSlice",
    "input: T, begin: Index, end: Index, strides: Index",
    "output: T",
    STRIDED_ATTRS,
    shape=_strided_slice_shape,
    grad=_strided_slice_grad,
    rearranges=True,
)
define(
    "StridedSliceGrad",
    "shape: Index, begin: Index, end: Index, strides: Index, dy: T",
    "output: T",
    STRIDED_ATTRS,
    shape=lambda op: constant_value_as_shape(op.inputs[0]),
    grad=lambda op, grad: [None] * 4 + [make_tensor("StridedSlice", grad, *op.inputs[1:4], **_masks(op))],
)


def slice_(input_: Operand, begin: Operand, size: Operand, name: str | None = None) -> Tensor:
    """The block of `size` elements from `begin` on; a size of -1 takes the rest of its axis."""
    return make_tensor("Slice", input_, begin, size, name=name)


def strided_slice(
    input_: Operand,
    begin: Operand,
    end: Operand,
    strides: Operand | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: TensorLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A subscript spelled out: bit i of each mask says what its part i is. With `var`, the result has `assign`."""
    bounds = (begin, end, filling.ones_like(begin) if strides is None else strides)
    bits = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    masks: dict[str, Any] = dict(zip(MASKS, bits, strict=True))
    result = make_tensor("StridedSlice", input_, *bounds, name=name, **masks)
    if var is not None:
        vars(result)["assign"] = lambda val, name=None: assignments.update(
            "StridedSliceAssign", var, *result.op.inputs[1:], val, name=name or f"{result.op.name}/_assign", **masks
        )
    return result


def _checked(index: Index) -> int | np.integer | Dimension | TensorLike:
    if isinstance(index, int | np.integer | Dimension):
        return index
    if isinstance(index, TensorLike) and index.dtype.base_dtype in INDICES and not index.shape.rank:
        return index
    if isinstance(index, np.ndarray) and index.dtype.kind in "iu" and not index.ndim:
        return index.item()
    raise TypeError(
        f"Cannot index a tensor with {index!r}. Use an integer, an int32 or int64 scalar tensor, a slice, "
        "`...` or tf.newaxis; for a list of indices, use tf.gather"
    )


def getitem(tensor: Tensor, key: Index, var: TensorLike | None = None) -> Tensor:
    """`tensor[key]`, as NumPy's basic indexing or with one boolean mask. `var` is as for `strided_slice`."""
    if isinstance(key, bool) or (isinstance(key, TensorLike | np.ndarray) and key.dtype == np.bool_):
        return selecting.boolean_mask(tensor, key)
    masks = dict.fromkeys(MASKS, 0)
    triples: list[list[Operand]] = []
    for position, subscript in enumerate(key if isinstance(key, list | tuple) else [key]):
        if isinstance(subscript, slice):
            parts = ((subscript.start, 0), (subscript.stop, 0), (subscript.step, 1))
            triples.append([default if part is None else _checked(part) for part, default in parts])
            masks["begin_mask"] |= (subscript.start is None) << position
            masks["end_mask"] |= (subscript.stop is None) << position
        elif subscript is None or subscript is ...:
            triples.append([0, 0, 1])
            masks["new_axis_mask" if subscript is None else "ellipsis_mask"] |= 1 << position
        else:
            index = _checked(subscript)
            triples.append([index, index + 1, 1])
            masks["shrink_axis_mask"] |= 1 << position
    with name_scope(None, "strided_slice", [tensor, first_tensor(triples)]) as scope:
        bounds = [joining.stack(each) for each in zip(*triples, strict=True)] or [constant([], int32)] * 3
        dtype = int64 if any(each.dtype is int64 for each in bounds) else int32
        begin, end, strides = (shapes.as_index(each, dtype) for each in bounds)
        return strided_slice(tensor, begin, end, strides, var=var, name=scope, **masks)


OPERATORS["getitem"] = getitem
