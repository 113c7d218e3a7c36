"""Padding with a constant or with mirrored elements."""

from __future__ import annotations

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .filling import blank, scalar
from .joining import along


def margins(paddings: np.ndarray, rank: int) -> list[list[int]]:
    """How many elements go before and after each of `rank` axes."""
    if paddings.shape != (rank, 2):
        raise ValueError(f"paddings must have shape [{rank},2], but has shape {shape_text(paddings.shape)}")
    if (paddings < 0).any():
        raise ValueError(f"Paddings must be non-negative: {paddings.tolist()}")
    return paddings.tolist()


@kernel("Pad", "PadV2", host_inputs=("paddings",))
def pad(xp: Namespace, x: Array, paddings: np.ndarray, value: Array | None = None) -> Array:
    axes = list(zip(x.shape, margins(paddings, x.ndim), strict=True))
    shape = tuple(before + size + after for size, (before, after) in axes)
    if value is None:
        result = blank(xp, shape, x.dtype) if x.dtype.kind == "O" else xp.full_like(x, 0, shape=shape)
    else:
        result = xp.broadcast_to(scalar(value, "constant_values"), shape).copy()
    result[(*(slice(before, before + size) for size, (before, _) in axes), ...)] = x
    return result


def _mirrored(size: int, before: int, after: int, mode: str) -> tuple[slice, slice]:
    """The elements of an axis whose mirror images go before and after it."""
    edge = int(mode == "REFLECT")  # the elements at the border that are not repeated
    if max(before, after) > max(size - edge, 0):
        bound = "less than" if edge else "no greater than"
        raise ValueError(f"paddings must be {bound} the dimension size: {before}, {after} against {size}")
    return slice(edge, edge + before), slice(size - edge - after, size - edge)


@kernel("MirrorPad", host_inputs=("paddings",), view=True)
def mirror_pad(xp: Namespace, x: Array, paddings: np.ndarray, *, mode: str) -> Array:
    for axis, (before, after) in enumerate(margins(paddings, x.ndim)):
        if before or after:
            first, last = (
                xp.flip(x[along(axis, part)], axis) for part in _mirrored(x.shape[axis], before, after, mode)
            )
            x = xp.concatenate([first, x, last], axis)
    return x


@kernel("MirrorPadGrad", host_inputs=("paddings",), view=True)
def mirror_pad_grad(xp: Namespace, grad: Array, paddings: np.ndarray, *, mode: str) -> Array:
    for axis, (before, after) in enumerate(margins(paddings, grad.ndim)):
        if before or after:
            end = grad.shape[axis] - after
            first, last = _mirrored(end - before, before, after, mode)
            inner = grad[along(axis, slice(before, end))].copy()
            inner[along(axis, first)] += xp.flip(grad[along(axis, slice(before))], axis)
            inner[along(axis, last)] += xp.flip(grad[along(axis, slice(end, None))], axis)
            grad = inner
    return grad
