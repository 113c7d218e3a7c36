"""Checking, ordering and matching the indices of sparse tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ..array.gathering import flat_positions
from ..host.twins import twinned
from ..registry import shape_text
from ..xp import Array, Namespace

_MAX_KEY = np.iinfo(np.int64).max


def check_parts(indices: Array | np.ndarray, rank: int, values: Array | np.ndarray | None = None) -> None:
    """Refuse parts that do not make a sparse tensor of some rank."""
    if indices.shape[1:] != (rank,) or (values is not None and values.shape != indices.shape[:1]):
        raise ValueError(
            f"Indices of shape {shape_text(indices.shape)} must have a row for each value, "
            f"and a column for each of the {rank} dimensions"
        )


def dense_positions(xp: Namespace, indices: Array, sizes: tuple[int, ...], values: Array | None = None) -> Array:
    """Where each element lies in the flattened dense tensor, once the parts are known to fit together."""
    check_parts(indices, len(sizes), values)
    if math.prod(sizes) > _MAX_KEY:
        raise ValueError(f"The dense shape {shape_text(sizes)} has more elements than 64 bits can count")
    return flat_positions(xp, indices, sizes)


def indices_at(xp: Namespace, positions: Array, sizes: tuple[int, ...]) -> Array:
    """The reverse of `dense_positions`."""
    strides = np.array([max(math.prod(sizes[axis + 1 :]), 1) for axis in range(len(sizes))], np.int64)
    return positions[:, None] // xp.asarray(strides) % xp.asarray(np.maximum(sizes, 1))


def require_sorted(xp: Namespace, keys: Array) -> None:
    """Fail the run unless the positions or keys of some indices ascend strictly."""
    steps = keys[1:] - keys[:-1]
    faults = "is repeated", "is out of order. Use tf.sparse_reorder to sort the indices."
    xp.require(steps > 0, steps, lambda at, step: f"indices[{at[0] + 1}] {faults[step < 0]}")


def row_keys(xp: Namespace, indices: Array) -> Array:
    """A number for each row of `indices` that compares as the rows do, however large the dense shape is."""
    keys = xp.zeros(len(indices), np.int64)
    if not indices.size:
        return keys
    span = 1
    columns = xp.ascontiguousarray(indices.T)  # NumPy is slow along short rows
    for column, low, high in zip(columns, columns.min(1).tolist(), columns.max(1).tolist(), strict=True):
        extent = high - low + 1
        if span * extent > _MAX_KEY:  # ranks keep the order, and are small
            keys, column = (xp.unique(each, return_inverse=True)[1] for each in (keys, column))
            span = extent = len(keys)
            low = 0
        keys = keys * extent + (column - low)
        span *= extent
    return keys


def distinct_rows(xp: Namespace, indices: Array) -> tuple[Array, Array]:
    """The distinct rows of `indices` in row-major order, and which of them each row is."""
    _, first, which = xp.unique(row_keys(xp, indices), return_index=True, return_inverse=True)
    return xp.take(indices, first, axis=0), which


@twinned
def united_rows(xp: Namespace, a: Array, b: Array) -> tuple[Array, Array]:
    """The `distinct_rows` of one list of indices followed by another."""
    return distinct_rows(xp, xp.concatenate([a, b]))


@twinned
def values_at(xp: Namespace, indices: Array, values: Array, wanted: Sequence[Array]) -> tuple[Array, ...]:
    """The elements of a sparse tensor at each list of `wanted` indices, or zero where it has none."""
    check_parts(indices, wanted[0].shape[-1], values)
    which = xp.first_occurrences(row_keys(xp, xp.concatenate([indices, *wanted])))
    by_row = xp.zeros(len(which), values.dtype)
    xp.scatter_set(by_row, which[: len(indices)], values)
    edges = accumulate(map(len, wanted), initial=len(indices))
    return tuple(by_row[which[start:end]] for start, end in pairwise(edges))
