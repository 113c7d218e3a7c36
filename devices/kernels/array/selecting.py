"""Choosing elements by a condition."""

from __future__ import annotations

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace


@kernel("Select")
def select(xp: Namespace, condition: Array, chosen: Array, otherwise: Array) -> Array:
    if chosen.shape != otherwise.shape:
        raise ValueError(
            "Select chooses between tensors of one shape, "
            f"but 'then' is {shape_text(chosen.shape)} and 'else' is {shape_text(otherwise.shape)}"
        )
    if condition.shape not in ((), chosen.shape[:1], chosen.shape):
        raise ValueError(
            f"The condition must be a scalar, have an element per row, or have the shape of 'then': "
            f"{shape_text(condition.shape)} vs. {shape_text(chosen.shape)}"
        )
    return xp.where(condition.reshape(condition.shape + (1,) * (chosen.ndim - condition.ndim)), chosen, otherwise)


@kernel("SelectV2")
def select_v2(xp: Namespace, condition: Array, chosen: Array, otherwise: Array) -> Array:
    return xp.where(condition, chosen, otherwise)


@kernel("Where")
def where(xp: Namespace, condition: Array) -> Array:
    if not (isinstance(condition, np.ndarray) and condition.ndim and condition.size):
        return xp.argwhere(condition).astype(np.int64)
    # NumPy is several times quicker on a vector.
    rest = xp.flatnonzero(condition if condition.dtype == bool else condition != 0)
    indices = xp.empty((rest.size, condition.ndim), np.int64)
    for axis in range(condition.ndim - 1, 0, -1):
        outer = rest // condition.shape[axis]
        indices[:, axis] = rest - outer * condition.shape[axis]
        rest = outer
    indices[:, 0] = rest
    return indices
