"""Twins that order, pick and combine elements."""

from __future__ import annotations

import math

import numpy as np

from .calls import TwinCode, are_floats, dense, twin

CODE = TwinCode("arrays.c")
_MAX_INSERTED = 32  # for more of the largest elements, a selection is quicker
_MIN_ELEMENTS = 1024  # with fewer, a few calls of NumPy are as quick
_INDICES = (np.int32, np.int64)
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


@twin
def inverse_permutation(order: np.ndarray) -> np.ndarray:
    """See kernels/array/shapes.py."""
    is_plain = order.ndim == 1 and order.dtype in _INDICES
    if not (is_plain and order.size >= _MIN_ELEMENTS and CODE.is_ready_for(order.size)):
        return NotImplemented
    inverse = np.full(order.size, -1, order.dtype)
    is_valid = CODE.call(f"inverse_permutation_{order.dtype}", inverse, dense(order), order.size)
    return inverse if is_valid else NotImplemented


@twin
def traced_beams(xp: object, ids: np.ndarray, parents: np.ndarray, lengths: np.ndarray, end: np.ndarray) -> np.ndarray:
    """See kernels/recurrent/beams.py."""
    inputs = ids, parents, lengths
    are_plain = all(isinstance(each, np.ndarray) and each.dtype == np.int32 for each in inputs)
    if not (are_plain and CODE.is_ready_for(ids.size + 500 * len(ids))):  # NumPy takes several calls for each step
        return NotImplemented
    found = np.full(ids.shape, end, np.int32)
    beams = np.empty(ids.shape[2], np.int32)
    is_valid = CODE.call("traced_beams", found, *map(dense, inputs), int(end), *ids.shape, beams)
    return found if is_valid else NotImplemented


@twin
def scanned(xp: object, x: np.ndarray, axis: int, is_product: bool, exclusive: bool, reverse: bool) -> np.ndarray:
    """See kernels/math/reductions.py."""
    if not (are_floats(x) and x.size >= _MIN_ELEMENTS and CODE.is_ready_for(x.size)):
        return NotImplemented
    result = np.empty(x.shape, x.dtype)
    sizes = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    CODE.call(f"scanned_{x.dtype}", result, dense(x), *sizes, is_product, exclusive, reverse)
    return result


@twin
def sorted_extremes(xp: object, kind: str, data: np.ndarray, ids: np.ndarray, count: int) -> np.ndarray:
    """See kernels/math/segments.py."""
    if not (are_floats(data) and data.shape[:1] == ids.shape and CODE.is_ready_for(data.size)):
        return NotImplemented
    result = np.zeros((count, *data.shape[1:]), data.dtype)
    sizes = ids.size, data.size // ids.size, kind == "Max"
    is_done = CODE.call(f"sorted_extremes_{data.dtype}", result, dense(ids, np.int64), dense(data), *sizes)
    return result if is_done else NotImplemented
