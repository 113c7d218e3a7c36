"""Slices, which are views, and writing into them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, BasicIndex, Namespace
from .filling import blank
from .shapes import int_vector, size_vector

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def slice_size(axis: int, total: int, begin: int, size: int) -> int:
    """The size of a Slice along one axis; -1 stands for the rest."""
    if not 0 <= begin <= total:
        raise ValueError(f"Expected begin[{axis}] in [0, {total}], but got {begin}")
    if not -1 <= size <= total - begin:
        raise ValueError(f"Expected size[{axis}] in [0, {total - begin}], but got {size}")
    return total - begin if size == -1 else size


@kernel("Slice", host_inputs=("begin", "size"), view=True)
def slice_(xp: Namespace, x: Array, begin: np.ndarray, size: np.ndarray) -> Array:
    starts = int_vector(begin, "begin")
    sizes = int_vector(size, "size")
    if not len(starts) == len(sizes) == x.ndim:
        raise ValueError(
            f"begin and size need one entry for each of the input's {x.ndim} axes, "
            f"but their shapes are {shape_text(begin.shape)} and {shape_text(size.shape)}."
        )
    stops = [start + slice_size(axis, x.shape[axis], start, sizes[axis]) for axis, start in enumerate(starts)]
    return x[(*map(slice, starts, stops), ...)]


def basic_index(shape: Sequence[int | None], bounds: Sequence[Sequence[Any]], masks: Sequence[int]) -> list[Any]:
    """The NumPy index that a StridedSlice's begin, end and strides stand for: a part per axis, and None for new axes.

    Static shapes use this too, so sizes may be None and bounds may be stand-ins for unknown values.
    """
    if len(set(map(len, bounds))) > 1:
        raise ValueError("The slice's begin, end and strides differ in length")
    index: list[Any] = []
    for position, (start, stop, step) in enumerate(zip(*bounds, strict=True)):
        from_start, to_end, is_ellipsis, is_new, shrinks = (mask >> position & 1 for mask in masks)
        if is_ellipsis or is_new:
            index.append(... if is_ellipsis else None)
        elif step == 0:
            raise ValueError(f"strides[{position}] must be non-zero")
        else:
            index.append(start if shrinks else slice(None if from_start else start, None if to_end else stop, step))
    if index.count(...) > 1:
        raise ValueError("A slice has room for one ellipsis only")
    used = len(index) - index.count(None) - index.count(...)
    if used > len(shape):
        raise ValueError(f"Too many indices: {used} for an input with {len(shape)} axes")
    gap = index.index(...) if ... in index else len(index)
    index[gap : gap + 1] = [slice(None)] * (len(shape) - used)
    for axis, part in enumerate(part for part in index if part is not None):
        size = shape[axis]
        if isinstance(part, int) and size is not None and not -size <= part < size:
            raise ValueError(f"slice index {part} of dimension {axis} out of bounds.")
    return index


def strided_index(shape: tuple[int, ...], bounds: Sequence[Array | np.ndarray], *masks: int) -> tuple[BasicIndex, ...]:
    """The index for the inputs begin, end and strides, and the attrs in MASKS."""
    return (
        *basic_index(shape, [int_vector(np.asarray(each), "Each of begin, end and strides") for each in bounds], masks),
        ...,
    )


@kernel("StridedSlice", host_inputs=("bounds",), view=True)
def strided_slice(
    xp: Namespace,
    x: Array,
    *bounds: np.ndarray,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Array:
    return x[strided_index(x.shape, bounds, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)]


@kernel("StridedSliceGrad", host_inputs=(0, 1, 2, 3))
def strided_slice_grad(
    xp: Namespace,
    shape: np.ndarray,
    *inputs: Array,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Array:
    result = blank(xp, size_vector(shape, "shape"), inputs[3].dtype)
    index = strided_index(
        result.shape, inputs[:3], begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    )
    write_slice(result, index, inputs[3])
    return result


def write_slice(target: Array, index: tuple[BasicIndex, ...], value: Array) -> None:
    """`target[index] = value`, with no broadcasting."""
    if target[index].shape != value.shape:
        raise ValueError(
            f"A value of shape {shape_text(value.shape)} does not fit a slice of shape "
            f"{shape_text(target[index].shape)}."
        )
    target[index] = value
