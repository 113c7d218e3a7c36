"""Twins that order, pick and combine elements."""

from __future__ import annotations

import math

import numpy as np

from .calls import TwinCode, are_floats, dense, twin

CODE = TwinCode("arrays.c")
_MAX_INSERTED = 32  # for more of the largest elements, a selection is quicker
_COMBINATIONS = (np.maximum, np.minimum, np.multiply)  # in the order of the C's enum


@twin
def shuffled_order(words: np.ndarray) -> np.ndarray:
    """See kernels/random/sampling.py."""
    if not CODE.is_ready_for(words.size):
        return NotImplemented
    order = np.arange(words.size + 1, dtype=np.int64)
    CODE.call("shuffled_order", order, dense(words, np.uint32), order.size)
    return order


@twin
def edit_distances(first: np.ndarray, first_edges: np.ndarray, second: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """See kernels/sparse/edit_distance.py."""
    if not CODE.is_ready_for(first.size * 200):  # NumPy takes several calls for each
        return NotImplemented
    distances = np.empty(edges.size - 1, np.int64)
    sequences = [dense(each, np.int64) for each in (first, first_edges, second, edges)]
    CODE.call("edit_distances", distances, distances.size, *sequences, np.empty(np.diff(edges).max() + 1, np.int64))
    return distances


@twin
def combine_rows(ufunc: np.ufunc, target: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> object:
    """See kernels/host/arrays.py."""
    if ufunc not in _COMBINATIONS or np.ndim(updates) != target.ndim:
        return NotImplemented
    fits = are_floats(target, updates) and updates.shape == (rows.size, *target.shape[1:]) and target.flags.carray
    if not (fits and CODE.is_ready_for(updates.size) and 0 <= rows.min() <= rows.max() < len(target)):
        return NotImplemented
    sizes = rows.size, math.prod(target.shape[1:]), _COMBINATIONS.index(ufunc)
    is_done = CODE.call(f"combine_rows_{target.dtype}", target, dense(rows, np.int64), dense(updates), *sizes)
    return None if is_done else NotImplemented


@twin
def top_columns(matrix: np.ndarray, k: int) -> np.ndarray:
    """See kernels/array/sorting.py."""
    if not (k <= _MAX_INSERTED and are_floats(matrix) and CODE.is_ready_for(matrix.size)):
        return NotImplemented
    best = np.empty((len(matrix), k), np.int64)
    CODE.call(f"top_columns_{matrix.dtype}", best, dense(matrix), *matrix.shape, k)
    return best
