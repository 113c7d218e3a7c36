"""Arithmetic on a whole variable, in place."""

from __future__ import annotations

from ..errors import OutOfRange
from .registry import Array, Namespace, kernel, shape_text


def _check_same_shape(variable: Array, value: Array) -> None:
    if variable.shape != value.shape:
        raise ValueError(
            f"Parameters and update must be the same size: {shape_text(variable.shape)} vs. {shape_text(value.shape)}"
        )


@kernel("AssignAdd")
def assign_add(xp: Namespace, ref: Array, value: Array) -> None:
    _check_same_shape(ref, value)
    ref += value


@kernel("AssignSub")
def assign_sub(xp: Namespace, ref: Array, value: Array) -> None:
    _check_same_shape(ref, value)
    ref -= value


@kernel("CountUpTo")
def count_up_to(xp: Namespace, ref: Array, *, limit: int) -> Array:
    if ref.ndim:
        raise ValueError(f"input is not a scalar: {shape_text(ref.shape)}")
    if int(ref) >= limit:
        raise OutOfRange(f"Reached limit of {limit}")
    before = ref.copy()
    ref += 1
    return before
