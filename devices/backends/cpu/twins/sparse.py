"""Twins for sparse and ragged tensors. Those that merge lists of indices leave unsorted ones to NumPy."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .calls import TwinCode, are_floats, dense, twin

CODE = TwinCode("sparse.c")
_MIN_INDICES = 512  # with fewer, NumPy has checked them before the call has been set up


def _takes(*indices: np.ndarray) -> bool:
    """Whether some arrays are int64 on the host, and the C is ready for them."""
    are_plain = all(isinstance(each, np.ndarray) and each.dtype == np.int64 for each in indices)
    return are_plain and CODE.is_ready_for(sum(each.size for each in indices))


def _are_sorted(*indices: np.ndarray) -> bool:
    """As `_takes`, for matrices of one width whose rows must ascend strictly."""
    if not (_takes(*indices) and all(each.ndim == 2 and each.shape[1:] == indices[0].shape[1:] for each in indices)):
        return False
    return all(CODE.call("ascends", dense(each), *each.shape) for each in indices)


def _first_rows(array: np.ndarray, count: int) -> np.ndarray:
    """Shrink a new array in place."""
    array.resize((count, *array.shape[1:]), refcheck=False)
    return array


@twin
def checked_positions(xp: object, indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """See kernels/array/gathering.py."""
    if not (isinstance(indices, np.ndarray) and indices.size >= _MIN_INDICES and CODE.is_ready_for(indices.size)):
        return NotImplemented
    rank = indices.shape[-1]
    positions = np.empty(indices.size // rank, np.int64)
    sizes = np.array(shape, np.int64)
    are_within = CODE.call("flat_positions", positions, dense(indices, np.int64), positions.size, rank, sizes)
    return positions if are_within else NotImplemented


@twin
def rows_in_box(xp: object, indices: np.ndarray, start: np.ndarray, size: np.ndarray) -> object:
    """See kernels/sparse/structure.py."""
    if not _takes(indices) or (size < 0).any():
        return NotImplemented
    moved = np.empty(indices.shape, np.int64)
    kept = np.empty(len(indices), np.int64)
    box = dense(start, np.int64), dense(size, np.int64)
    count = CODE.call("rows_in_box", moved, kept, dense(indices), *indices.shape, *box)
    return _first_rows(moved, count), kept[:count]


@twin
def united_rows(xp: object, a: np.ndarray, b: np.ndarray) -> object:
    """See kernels/sparse/positions.py."""
    if not _are_sorted(a, b):
        return NotImplemented
    groups = np.empty(len(a) + len(b), np.int64)
    indices = np.empty((groups.size, a.shape[1]), np.int64)
    count = CODE.call("united_rows", indices, groups, dense(a), len(a), dense(b), *b.shape)
    return _first_rows(indices, count), groups


@twin
def values_at(xp: object, indices: np.ndarray, values: np.ndarray, wanted: Sequence[np.ndarray]) -> object:
    """See kernels/sparse/positions.py."""
    if values.dtype == object or values.shape != indices.shape[:1] or not _are_sorted(indices, *wanted):
        return NotImplemented
    indices, values = dense(indices), dense(values)
    results = tuple(np.zeros(len(each), values.dtype) for each in wanted)
    for found, each in zip(results, wanted, strict=True):
        CODE.call("values_at", found, dense(each), len(each), indices, values, *indices.shape, values.itemsize)
    return results


@twin
def sparse_sum(
    xp: object, a: np.ndarray, a_values: np.ndarray, b: np.ndarray, b_values: np.ndarray, threshold: np.ndarray
) -> object:
    """See kernels/sparse/arithmetic.py."""
    if not (are_floats(a_values, b_values, threshold) and _are_sorted(a, b)):
        return NotImplemented
    sums = np.empty(len(a) + len(b), a_values.dtype)
    indices = np.empty((sums.size, a.shape[1]), np.int64)
    terms: list[np.ndarray | int] = [dense(a), dense(a_values), len(a), dense(b), dense(b_values), *b.shape]
    count = CODE.call(f"sparse_sum_{sums.dtype}", indices, sums, *terms, dense(threshold))
    return _first_rows(indices, count), _first_rows(sums, count)


@twin
def ragged_indices(lengths: np.ndarray) -> np.ndarray:
    """See kernels/ragged.py."""
    count = int(lengths.sum(dtype=np.int64))
    if count < _MIN_INDICES or not CODE.is_ready_for(count) or lengths.min() < 0:
        return NotImplemented
    indices = np.empty((count, 2), np.int64)
    CODE.call("ragged_indices", indices, dense(lengths, np.int64), lengths.size)
    return indices


@twin
def joined_ranges(xp: object, starts: np.ndarray, deltas: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """See kernels/ragged.py."""
    is_plain = isinstance(starts, np.ndarray) and starts.dtype.name in ("int32", "int64", "float32", "float64")
    if not (is_plain and CODE.is_ready_for(int(splits[-1]))) or (splits[1:] < splits[:-1]).any():  # they overflowed
        return NotImplemented
    values = np.empty(splits[-1], starts.dtype)
    ranges = dense(starts), dense(deltas, starts.dtype.type), dense(splits, np.int64)
    CODE.call(f"joined_ranges_{values.dtype}", values, *ranges, len(starts))
    return values
