"""Reversing and rotating axes."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .joining import along
from .shapes import axis_within, int_vector


def reversed_axes(axis: np.ndarray, rank: int) -> list[int]:
    """The axes that a ReverseV2 names, counted from the front."""
    axes = [axis_within(each, rank) for each in int_vector(axis, "axis")]
    if len(set(axes)) < len(axes):
        raise ValueError(f"An axis is specified more than once in {shape_text(axis)}")
    return axes


def _flipped(x: Array, axes: Collection[int]) -> Array:
    return x[(*(slice(None, None, -1 if axis in axes else 1) for axis in range(x.ndim)), ...)]


@kernel("ReverseV2", host_inputs=("axis",), view=True)
def reverse_v2(xp: Namespace, x: Array, axis: np.ndarray) -> Array:
    return _flipped(x, reversed_axes(axis, x.ndim))


@kernel("Reverse", host_inputs=("dims",), view=True)
def reverse(xp: Namespace, x: Array, dims: np.ndarray) -> Array:
    if dims.shape != (x.ndim,):
        raise ValueError(f"'dims' must have a value for each of {x.ndim} dimensions, not {shape_text(dims.shape)}")
    return _flipped(x, np.flatnonzero(dims).tolist())


@kernel("ReverseSequence")
def reverse_sequence(xp: Namespace, x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    axes = axis_within(batch_dim, x.ndim), axis_within(seq_dim, x.ndim)
    if axes[0] == axes[1]:
        raise ValueError(f"batch_dim == seq_dim == {seq_dim}")
    moved = xp.moveaxis(x, axes, (0, 1))
    batch, steps, *rest = moved.shape
    if lengths.shape != (batch,):
        raise ValueError(f"len(seq_lens) != input.dims({batch_dim}), ({shape_text(lengths.shape)} vs. {batch})")
    xp.require(
        (lengths >= 0) & (lengths <= steps),
        lengths,
        lambda at, length: f"seq_lens({at[0]}) = {length} is not in [0, input.dims({seq_dim}) = {steps}]",
    )
    step = xp.arange(steps)
    length = lengths.reshape(batch, 1)
    rows = xp.arange(batch).reshape(batch, 1) * steps + xp.where(step < length, length - 1 - step, step)
    taken = xp.take(moved.reshape((batch * steps, *rest)), rows.reshape(-1), axis=0)
    return xp.moveaxis(taken.reshape(moved.shape), (0, 1), axes)


@kernel("Roll", host_inputs=("shift", "axis"), view=True)
def roll(xp: Namespace, x: Array, shift: np.ndarray, axis: np.ndarray) -> Array:
    if shift.shape != axis.shape:
        raise ValueError("Roll takes one shift for each axis, but their counts differ")
    for places, each in zip(int_vector(shift, "shift"), int_vector(axis, "axis"), strict=True):
        each = axis_within(each, x.ndim)
        cut = -places % max(x.shape[each], 1)
        x = xp.concatenate([x[along(each, slice(cut, None))], x[along(each, slice(cut))]], each)
    return x
