"""Kernels on sets, which are the rows along the last axis of a dense or a sparse tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..array.shapes import size_vector
from ..registry import kernel, shape_text
from ..xp import Namespace
from .positions import check_parts, dense_positions, require_sorted, row_keys

_OPERATIONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "a-b": np.setdiff1d,
    "b-a": lambda a, b: np.setdiff1d(b, a),
    "intersection": np.intersect1d,
    "union": np.union1d,
}

# Weighted losses compare shapes through these, so they must not keep a step from being compiled or put on a GPU.
_set_kernel = partial(kernel, host_only=True, unrolls=True, may_ask_for_gpu=True)


class _Sets(NamedTuple):
    shape: tuple[int, ...]  # of the array of sets
    owners: np.ndarray  # for each member, the position of its set in that array, flattened
    members: np.ndarray


def _batch_shape(sizes: tuple[int, ...]) -> tuple[int, ...]:
    if len(sizes) < 2:
        raise ValueError(f"A tensor of sets needs at least 2 dimensions, but has shape {shape_text(sizes)}")
    return sizes[:-1]


def _dense(x: np.ndarray) -> _Sets:
    shape = _batch_shape(x.shape)
    return _Sets(shape, np.arange(math.prod(shape)).repeat(x.shape[-1]), x.reshape(-1))


def _sparse(xp: Namespace, indices: np.ndarray, values: np.ndarray, dense_shape: np.ndarray, validate: bool) -> _Sets:
    sizes = size_vector(dense_shape, "shape")
    shape = _batch_shape(sizes)
    check_parts(indices, len(sizes), values)
    if validate:
        require_sorted(xp, row_keys(xp, xp.asarray(indices)))
        if ((indices[:, -1] < 0) | (indices[:, -1] >= sizes[-1])).any():
            raise ValueError(f"An index is out of bounds for the shape {shape_text(sizes)}")
    return _Sets(shape, np.asarray(dense_positions(xp, xp.asarray(indices[:, :-1]), shape)), values)


def _combined(a: _Sets, b: _Sets, operation: str) -> tuple[np.ndarray, ...]:
    if operation.lower() not in _OPERATIONS:
        raise ValueError(f"set_operation must be one of {list(_OPERATIONS)}, not {operation!r}")
    if a.shape != b.shape:
        raise ValueError(
            f"The shapes of the sets must match but for the last axis: {shape_text(a.shape)} vs. {shape_text(b.shape)}"
        )
    # One number stands for each pair of a set and a member, so that a single operation serves all the sets.
    owners, owner_ranks = np.unique(np.concatenate([a.owners, b.owners]), return_inverse=True)
    members, member_ranks = np.unique(np.concatenate([a.members, b.members]), return_inverse=True)
    pairs = owner_ranks * len(members) + member_ranks
    rows, picked = np.divmod(_OPERATIONS[operation.lower()](*np.split(pairs, [len(a.members)])), len(members))
    columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
    indices = np.stack([*np.unravel_index(owners[rows], a.shape), columns], 1, dtype=np.int64)
    return indices, members[picked], np.array([*a.shape, columns.max(initial=-1) + 1], np.int64)


@_set_kernel("DenseToDenseSetOperation")
def dense_to_dense(xp: Namespace, a: np.ndarray, b: np.ndarray, *, set_operation: str) -> tuple[np.ndarray, ...]:
    return _combined(_dense(a), _dense(b), set_operation)


@_set_kernel("DenseToSparseSetOperation")
def dense_to_sparse(
    xp: Namespace, a: np.ndarray, *b: np.ndarray, set_operation: str, validate_indices: bool
) -> tuple[np.ndarray, ...]:
    return _combined(_dense(a), _sparse(xp, b[0], b[1], b[2], validate_indices), set_operation)


@_set_kernel("SparseToSparseSetOperation")
def sparse_to_sparse(
    xp: Namespace, *parts: np.ndarray, set_operation: str, validate_indices: bool
) -> tuple[np.ndarray, ...]:
    a, b = (_sparse(xp, indices, values, shape, validate_indices) for indices, values, shape in (parts[:3], parts[3:]))
    return _combined(a, b, set_operation)


@_set_kernel("SetSize")
def set_size(
    xp: Namespace, indices: np.ndarray, values: np.ndarray, shape: np.ndarray, *, validate_indices: bool
) -> np.ndarray:
    sets = _sparse(xp, indices, values, shape, validate_indices)
    distinct, _, _ = _combined(sets, sets, "union")
    sizes = np.zeros(sets.shape, np.int32)
    np.add.at(sizes, tuple(distinct[:, :-1].T), 1)
    return sizes
