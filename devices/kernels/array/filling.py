"""Arrays made from a few values: fills, tilings, ranges and one-hot codes."""

from __future__ import annotations

import math

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Either, Namespace
from .shapes import axis_within, int_scalar, size_vector


def blank(xp: Namespace, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """A new array of zeros, or of empty strings."""
    return xp.full(shape, b"", dtype) if dtype.kind == "O" else xp.zeros(shape, dtype)


def scalar(x: Either, role: str) -> Either:
    """An input that must hold one element, without any axes."""
    if x.size != 1:
        raise ValueError(f"{role} must be a scalar, but has shape {shape_text(x.shape)}")
    return x.reshape(())


@kernel("Fill", host_inputs=("dims",), view=True)
def fill(xp: Namespace, dims: np.ndarray, value: Array) -> Array:
    return xp.broadcast_to(scalar(value, "value"), size_vector(dims, "dims"))


@kernel("ZerosLike", shape_only=True, view=True)
def zeros_like(xp: Namespace, x: Array, *, T: np.dtype) -> Array:
    return xp.broadcast_to(blank(xp, (), T), x.shape)


@kernel("OnesLike", shape_only=True, view=True)
def ones_like(xp: Namespace, x: Array, *, T: np.dtype) -> Array:
    return xp.broadcast_to(xp.ones((), T), x.shape)


@kernel("Tile", host_inputs=("multiples",), view=True)
def tile(xp: Namespace, x: Array, multiples: np.ndarray) -> Array:
    counts = size_vector(multiples, "multiples")
    if len(counts) != x.ndim:
        raise ValueError(f"multiples has {len(counts)} entries, but needs one for each of the input's {x.ndim} axes")
    pairs = list(zip(counts, x.shape, strict=True))
    sizes = tuple(count * size for count, size in pairs)
    if all(1 in pair for pair in pairs):
        return xp.broadcast_to(x, sizes)
    spaced = x.reshape(tuple(each for size in x.shape for each in (1, size)))
    return xp.broadcast_to(spaced, tuple(each for pair in pairs for each in pair)).reshape(sizes)


def range_length(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> int:
    """How many elements a Range has."""
    if delta == 0:
        raise ValueError("Requires delta != 0")
    if not (start <= limit if delta > 0 else start >= limit):
        relation = "<= limit when delta > 0" if delta > 0 else ">= limit when delta < 0"
        raise ValueError(f"Requires start {relation}: {start}/{limit}")
    if start.dtype.kind == "i":
        return len(range(int(start), int(limit), int(delta)))
    length = abs((limit - start) / delta)
    if not np.isfinite(length):
        raise ValueError(f"Requires a finite range: {start}/{limit}")
    return math.ceil(length)


@kernel("Range", host_inputs=("start", "limit", "delta"), host_outputs=True)
def range_(xp: Namespace, start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> np.ndarray:
    start = scalar(start, "start")
    limit = scalar(limit, "limit")
    delta = scalar(delta, "delta")
    steps = np.full(range_length(start, limit, delta), delta)
    steps[:1] = start
    return np.cumsum(steps, dtype=steps.dtype)  # TF adds step by step, and its rounding errors add up too


@kernel("LinSpace", host_inputs=("num",))
def linspace(xp: Namespace, start: Array, stop: Array, num: np.ndarray) -> Array:
    start = scalar(start, "start")
    stop = scalar(stop, "stop")
    count = int_scalar(num, "num")
    if count <= 0:
        raise ValueError(f"Requires num > 0: {count}")
    if count == 1:
        return start.reshape(1).copy()
    steps = xp.arange(1, count - 1).astype(start.dtype)
    return xp.concatenate([start.reshape(1), start + (stop - start) / (count - 1) * steps, stop.reshape(1)])


@kernel("OneHot", host_inputs=("depth",))
def one_hot(xp: Namespace, indices: Array, depth: np.ndarray, on: Array, off: Array, *, axis: int) -> Array:
    count = int_scalar(depth, "depth")
    axis = axis_within(axis, indices.ndim + 1)
    if count < 0:
        raise ValueError(f"A one-hot axis cannot have the negative depth {count}")
    before = indices.shape[:axis]
    after = indices.shape[axis:]
    classes = xp.arange(count, dtype=np.promote_types(indices.dtype, np.int32)).reshape((count,) + (1,) * len(after))
    return xp.where(indices.reshape((*before, 1, *after)) == classes, scalar(on, "on_value"), scalar(off, "off_value"))
