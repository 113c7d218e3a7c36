"""Kernels on sets, which are the rows along the last axis of a dense or a sparse tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..array.shapes import size_vector
from ..ragged import ragged_indices
from ..registry import kernel, shape_text
from ..xp import Namespace
from .positions import check_parts, dense_positions, require_sorted, row_keys

# Whether a member is kept, from whether each side has it.
_OPERATIONS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "a-b": np.greater,
    "b-a": np.less,
    "intersection": np.logical_and,
    "union": np.logical_or,
}
_MAX_KEYS_PER_MEMBER = 16  # with more, a sort is quicker than a table of all keys

# Weighted losses compare shapes through these, so they must not keep a step from being compiled or put on a GPU.
_set_kernel = partial(kernel, host_only=True, unrolls=True, may_ask_for_gpu=True)


class _Sets(NamedTuple):
    shape: tuple[int, ...]  # of the array of sets
    owners: np.ndarray  # the position of each member's set in that array, flattened; it broadcasts against `members`
    members: np.ndarray


def _batch_shape(sizes: tuple[int, ...]) -> tuple[int, ...]:
    if len(sizes) < 2:
        raise ValueError(f"A tensor of sets needs at least 2 dimensions, but has shape {shape_text(sizes)}")
    return sizes[:-1]


def _dense(x: np.ndarray) -> _Sets:
    shape = _batch_shape(x.shape)
    count = math.prod(shape)
    return _Sets(shape, np.arange(count)[:, None], x.reshape(count, x.shape[-1]))


def _sparse(xp: Namespace, indices: np.ndarray, values: np.ndarray, dense_shape: np.ndarray, validate: bool) -> _Sets:
    sizes = size_vector(dense_shape, "shape")
    shape = _batch_shape(sizes)
    check_parts(indices, len(sizes), values)
    if validate:
        require_sorted(xp, row_keys(xp, xp.asarray(indices)))
        if ((indices[:, -1] < 0) | (indices[:, -1] >= sizes[-1])).any():
            raise ValueError(f"An index is out of bounds for the shape {shape_text(sizes)}")
    return _Sets(shape, np.asarray(dense_positions(xp, xp.asarray(indices[:, :-1]), shape)), values)


def _numbered(a: np.ndarray, b: np.ndarray, max_count: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Numbers from 0 that are in the order of the elements of two arrays, and the element for each number."""
    if a.dtype.kind in "iu" and (filled := [each for each in (a, b) if each.size]):
        low = min(int(each.min()) for each in filled)
        high = max(int(each.max()) for each in filled)
        if high - low < max_count:
            elements = (np.arange(high - low + 1) + low).astype(a.dtype)
            return [np.subtract(each, low, dtype=np.int64) if low else each for each in (a, b)], elements
    elements, numbers = np.unique(np.concatenate([a, b], axis=None), return_inverse=True)
    return [numbers[: a.size].reshape(a.shape), numbers[a.size :].reshape(b.shape)], elements


def _kept_keys(a: np.ndarray, b: np.ndarray, span: int, keeps: Callable[..., np.ndarray]) -> np.ndarray:
    """The result of an operation on two sets of keys in [0, span), in order."""
    if span <= _MAX_KEYS_PER_MEMBER * (a.size + b.size):
        in_a, in_b = np.zeros((2, span), bool)
        in_a[a] = in_b[b] = True
        return np.flatnonzero(keeps(in_a, in_b))
    tagged = np.concatenate([2 * a, 2 * b + 1])
    tagged.sort()
    keys = tagged >> 1
    is_of_b = (tagged & 1).astype(bool)
    edges = np.flatnonzero(np.diff(keys, prepend=-1, append=span))
    firsts, lasts = edges[:-1], edges[1:] - 1
    return keys[firsts[keeps(~is_of_b[firsts], is_of_b[lasts])]]


def _combined(a: _Sets, b: _Sets, operation: str) -> tuple[np.ndarray, ...]:
    if operation.lower() not in _OPERATIONS:
        raise ValueError(f"set_operation must be one of {list(_OPERATIONS)}, not {operation!r}")
    if a.shape != b.shape:
        raise ValueError(
            f"The shapes of the sets must match but for the last axis: {shape_text(a.shape)} vs. {shape_text(b.shape)}"
        )
    size = a.members.size + b.members.size
    owner_numbers, owners = _numbered(a.owners, b.owners, size)
    member_numbers, members = _numbered(a.members, b.members, size)
    # One key stands for each pair of a set and a member, so that a single operation serves all the sets.
    a_keys, b_keys = (
        (owner * len(members) + member).reshape(-1) for owner, member in zip(owner_numbers, member_numbers, strict=True)
    )
    keys = _kept_keys(a_keys, b_keys, len(owners) * len(members), _OPERATIONS[operation.lower()])
    rows = keys // len(members)
    lengths = np.bincount(rows)
    indices = np.stack([*np.unravel_index(owners[rows], a.shape), ragged_indices(lengths)[:, 1]], 1, dtype=np.int64)
    return indices, members[keys - rows * len(members)], np.array([*a.shape, lengths.max(initial=0)], np.int64)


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
    empty = _Sets(sets.shape, sets.owners[:0], sets.members[:0])
    distinct, _, _ = _combined(sets, empty, "union")
    owners = np.asarray(dense_positions(xp, xp.asarray(distinct[:, :-1]), sets.shape))
    return np.bincount(owners, minlength=math.prod(sets.shape)).astype(np.int32).reshape(sets.shape)
