"""Grouping elements by value, and putting groups back together. The shapes of most results depend on the values."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .filling import blank
from .gathering import require_indices


def _check_vector(x: Array, op: str) -> None:
    if x.ndim != 1:
        raise ValueError(f"{op} expects a 1D vector, but got shape {shape_text(x.shape)}")


def _firsts(xp: Namespace, x: Array) -> Array:
    """For each element, the first position that holds its value. No NaN equals another."""
    if x.dtype in (np.int32, np.int64):
        return xp.first_occurrences(x)
    if x.dtype == object:
        seen: dict[bytes, int] = {}
        return xp.asarray(np.fromiter(map(seen.setdefault, x.tolist(), range(x.size)), np.int64, x.size))
    _, firsts, inverse = xp.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    return firsts[inverse]


@kernel("Unique")
def unique(xp: Namespace, x: Array, *, out_idx: np.dtype) -> tuple[Array, Array]:
    _check_vector(x, "unique")
    firsts = _firsts(xp, x)
    distinct = xp.flatnonzero(firsts == xp.arange(x.size))
    ranks = xp.empty(x.size, out_idx)
    ranks[distinct] = xp.arange(distinct.size, dtype=out_idx)
    return x[distinct], ranks[firsts]


@kernel("UniqueWithCounts")
def unique_with_counts(xp: Namespace, x: Array, *, out_idx: np.dtype) -> tuple[Array, ...]:
    values, ranks = unique(xp, x, out_idx=out_idx)
    return values, ranks, xp.bincount(ranks).astype(out_idx) if x.size else ranks.copy()


@kernel("FirstOccurrences")
def first_occurrences(xp: Namespace, ids: Array, *, out_idx: np.dtype) -> tuple[Array, Array]:
    """Where each id first occurs, and whether that is here. See passes/distinct_rows.py."""
    _check_vector(ids, "unique")
    firsts = xp.first_occurrences(ids)
    return firsts.astype(out_idx, copy=False), firsts == xp.arange(len(ids))


@kernel("ListDiff")
def list_diff(xp: Namespace, x: Array, y: Array, *, out_idx: np.dtype) -> tuple[Array, Array]:
    _check_vector(x, "setdiff1d")
    _check_vector(y, "setdiff1d")
    kept = xp.flatnonzero(~xp.isin(x, y))
    return x[kept], kept.astype(out_idx)


def _rows(data: Array, indices: Array) -> Array:
    """`data` with one row for each of `indices`."""
    if data.shape[: indices.ndim] != indices.shape:
        raise ValueError(
            f"data.shape must start with the shape of its indices, got {shape_text(data.shape)} "
            f"and {shape_text(indices.shape)}"
        )
    return data.reshape((indices.size, *data.shape[indices.ndim :]))


@kernel("DynamicPartition")
def dynamic_partition(xp: Namespace, data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    rows = _rows(data, partitions)
    require_indices(xp, partitions, num_partitions, "partitions")
    return [rows[partitions.reshape(-1) == part] for part in range(num_partitions)]


@kernel("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(xp: Namespace, *inputs: Array, N: int) -> Array:
    parts = [(indices.reshape(-1), _rows(data, indices)) for indices, data in zip(inputs[:N], inputs[N:], strict=True)]
    count = 1 + max((int(indices.max()) for indices, _ in parts if indices.size), default=-1)
    merged = blank(xp, (max(count, 0), *parts[0][1].shape[1:]), inputs[N].dtype)
    for indices, rows in parts:
        if rows.shape[1:] != merged.shape[1:]:
            raise ValueError(f"Slices of shapes {shape_text(merged.shape[1:])} and {shape_text(rows.shape[1:])} differ")
        require_indices(xp, indices, count)
        xp.scatter_set(merged, indices, rows)
    return merged


def _bounds(xp: Namespace, sequences: Array, values: Array, side: Literal["left", "right"], dtype: np.dtype) -> Array:
    if (sequences.ndim, values.ndim) != (2, 2) or sequences.shape[0] != values.shape[0]:
        raise ValueError(
            f"Leading dim_size of both matrices must match: {shape_text(sequences.shape)}, {shape_text(values.shape)}"
        )
    places = xp.empty(values.shape, dtype)
    for row in range(values.shape[0]):
        places[row] = xp.searchsorted(sequences[row], values[row], side)
    return places


@kernel("LowerBound")
def lower_bound(xp: Namespace, sequences: Array, values: Array, *, out_type: np.dtype) -> Array:
    return _bounds(xp, sequences, values, "left", out_type)


@kernel("UpperBound")
def upper_bound(xp: Namespace, sequences: Array, values: Array, *, out_type: np.dtype) -> Array:
    return _bounds(xp, sequences, values, "right", out_type)
