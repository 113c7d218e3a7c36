"""Joining arrays along an axis, and cutting them apart."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ...support.sizes import size_array
from ..registry import kernel, shape_text
from ..xp import Array, BasicIndex, Namespace
from .shapes import axis_within, int_vector


def along(axis: int, index: int | slice) -> tuple[BasicIndex, ...]:
    """The index that applies `index` to one axis, and always gives an array."""
    return (*[slice(None)] * axis, index, ...)


@kernel("Pack")
def pack(xp: Namespace, *values: Array, axis: int) -> Array:
    for position, value in enumerate(values):
        if value.shape != values[0].shape:
            raise ValueError(
                f"Cannot stack tensors that differ in shape: input 0 is {shape_text(values[0].shape)}, "
                f"and input {position} is {shape_text(value.shape)}"
            )
    return xp.stack(values, axis_within(axis, values[0].ndim + 1))


@kernel("Unpack", view=True)
def unpack(xp: Namespace, x: Array, *, num: int, axis: int) -> list[Array]:
    axis = axis_within(axis, x.ndim)
    if x.shape[axis] != num:
        raise ValueError(f"Input shape axis {axis} must equal {num}, got shape {shape_text(x.shape)}")
    return [x[along(axis, index)] for index in range(num)]


def _joined_axis(axis: np.ndarray, shapes: Sequence[tuple[int, ...]]) -> int:
    first = shapes[0]
    joined = axis_within(axis, len(first))
    for position, shape in enumerate(shapes):
        if len(shape) != len(first) or shape[:joined] + shape[joined + 1 :] != first[:joined] + first[joined + 1 :]:
            fault = "Ranks of all input tensors" if len(shape) != len(first) else "Dimensions of inputs"
            raise ValueError(
                f"ConcatOp : {fault} should match: shape[0] = {shape_text(first)} "
                f"vs. shape[{position}] = {shape_text(shape)}"
            )
    return joined


@kernel("Concat", host_inputs=("axis",))
def concat(xp: Namespace, axis: np.ndarray, *values: Array) -> Array:
    return xp.concatenate(values, _joined_axis(axis, [value.shape for value in values]))


@kernel("ConcatV2", host_inputs=(-1,))
def concat_v2(xp: Namespace, *inputs: Array) -> Array:
    return concat(xp, np.asarray(inputs[-1]), *inputs[:-1])


@kernel("ConcatOffset", host_inputs=("axis", "shapes"), host_outputs=True)
def concat_offset(xp: Namespace, axis: np.ndarray, *shapes: np.ndarray) -> list[np.ndarray]:
    vectors = [int_vector(shape, "shape") for shape in shapes]
    joined = _joined_axis(axis, vectors)
    starts = accumulate((sizes[joined] for sizes in vectors[:-1]), initial=0)
    return [size_array([start * (at == joined) for at in range(shapes[0].size)], np.int32) for start in starts]


def _pieces(x: Array, axis: int, sizes: Sequence[int]) -> list[Array]:
    return [x[along(axis, slice(start, stop))] for start, stop in pairwise(accumulate(sizes, initial=0))]


@kernel("Split", host_inputs=("split_dim",), view=True)
def split(xp: Namespace, split_dim: np.ndarray, x: Array, *, num_split: int) -> list[Array]:
    axis = axis_within(split_dim, x.ndim)
    if x.shape[axis] % num_split:
        raise ValueError(f"Axis {axis} has size {x.shape[axis]}, which {num_split} parts cannot evenly divide")
    return _pieces(x, axis, [x.shape[axis] // num_split] * num_split)


def split_sizes(size_splits: np.ndarray, count: int, total: int | None) -> list[int | None]:
    """The sizes of the `count` pieces of an axis of size `total`; one of them may be given as -1."""
    sizes = int_vector(size_splits, "size_splits")
    if len(sizes) != count or sizes.count(-1) > 1 or any(size < -1 for size in sizes):
        raise ValueError(f"size_splits must be {count} sizes, of which only one may be -1, not {shape_text(sizes)}")
    rest = None if total is None else total - sum(size for size in sizes if size > 0)
    if rest and (rest < 0 or -1 not in sizes):
        raise ValueError(f"The sizes {shape_text(sizes)} do not add up to {total}, the length of the axis to split")
    return [rest if size == -1 else size for size in sizes]


@kernel("SplitV", host_inputs=("size_splits", "split_dim"), view=True)
def split_v(xp: Namespace, x: Array, size_splits: np.ndarray, split_dim: np.ndarray, *, num_split: int) -> list[Array]:
    axis = axis_within(split_dim, x.ndim)
    return _pieces(x, axis, split_sizes(size_splits, num_split, x.shape[axis]))  # type: ignore[arg-type]
