"""The scalars that steer the branches and loops whose parts are functions, and choices among references."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace

_STEERING: dict[str, Any] = {"opaque": True, "unrolls": True, "host_outputs": True, "is_internal": True}


def _scalar(value: np.ndarray, name: str) -> int:
    if value.ndim:
        raise ValueError(f"{name} must be a scalar, but has the shape {shape_text(value.shape)}.")
    return value.item()


@kernel("ToBool", host_inputs=("value",), **_STEERING)
def to_bool(xp: Namespace, value: np.ndarray) -> np.ndarray:
    return np.array(bool(value.size if value.ndim else value.item()))


@kernel("ChooseBranch", host_inputs=("index",), **_STEERING)
def choose_branch(xp: Namespace, index: np.ndarray, *, count: int) -> list[np.ndarray]:
    """Whether each branch is taken. The last one is the default."""
    chosen = _scalar(index, "branch_index")
    return [np.array(branch == (chosen if 0 <= chosen < count else count - 1)) for branch in range(count)]


@kernel("IsInRange", host_inputs=("index", "limit", "delta"), **_STEERING)
def is_in_range(xp: Namespace, index: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> np.ndarray:
    distance = _scalar(limit, "limit") - _scalar(index, "start")
    step = _scalar(delta, "delta")
    if distance and distance * step <= 0:
        raise ValueError(f"Steps of {step} do not lead from {index} to {limit}.")
    return np.array(distance != 0)


@kernel("NextInRange", host_inputs=("index", "limit", "delta"), **_STEERING)
def next_in_range(xp: Namespace, index: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> np.ndarray:
    """It stops at the limit, and so never overflows."""
    nearer = min if delta > 0 else max
    return np.array(nearer(index.item() + delta.item(), limit.item()), np.int32)


@kernel("FakeParam", opaque=True)
def fake_param(xp: Namespace, *, dtype: np.dtype, shape: tuple[int | None, ...] | None) -> Array | np.ndarray:
    sizes = tuple(size or 0 for size in shape or ())
    return np.full(sizes, b"", dtype) if dtype.hasobject else xp.zeros(sizes, dtype)


@kernel("RefSelect", host_inputs=("index",), view=True, opaque=True)
def ref_select(xp: Namespace, index: np.ndarray, *inputs: Array) -> Array:
    chosen = _scalar(index, "index")
    if not 0 <= chosen < len(inputs):
        raise ValueError(f"The index {chosen} is not that of one of the {len(inputs)} inputs.")
    return inputs[chosen]
