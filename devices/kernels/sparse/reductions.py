"""Sums, maxima and softmax over the elements that a sparse tensor has."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..array.shapes import axis_within, int_vector, size_vector
from ..math.elementwise import as_dtype, flushed, widened
from ..registry import kernel
from ..xp import Array, Namespace
from .positions import check_parts, dense_positions, distinct_rows, row_keys


class _Axes:
    """The axes that a reduction keeps."""

    def __init__(self, shape: np.ndarray, axes: np.ndarray, keep_dims: bool) -> None:
        self.sizes = size_vector(shape, "shape")
        reduced = {axis_within(axis, len(self.sizes)) for axis in int_vector(axes, "reduction_axes")}
        self.is_kept = np.array([axis not in reduced for axis in range(len(self.sizes))], np.int64)
        self.kept_sizes = tuple(1 if axis in reduced else size for axis, size in enumerate(self.sizes))
        self.result_axes = [axis for axis in range(len(self.sizes)) if keep_dims or axis not in reduced]
        self.result_sizes = tuple(self.kept_sizes[axis] for axis in self.result_axes)


def _sums(xp: Namespace, values: Array, groups: Array, count: int) -> Array:
    terms = widened(values)
    sums = xp.zeros(count, terms.dtype)
    xp.scatter_add(sums, groups, terms)
    return as_dtype(sums, values.dtype)


def _maxima(xp: Namespace, values: Array, groups: Array, count: int) -> Array:
    """The largest value of each group, or zero if it has none. NaN is passed over."""
    terms = widened(values)
    lowest = -math.inf if terms.dtype.kind == "f" else np.iinfo(terms.dtype).min
    maxima = xp.zeros(count, terms.dtype)
    xp.scatter_set(maxima, groups, xp.full_like(terms, lowest))
    xp.scatter_max(maxima, groups, xp.where(terms == terms, terms, lowest))
    return as_dtype(flushed(xp, maxima), values.dtype)


def _register(op: str, combine: Callable[[Namespace, Array, Array, int], Array]) -> None:
    @kernel(op, host_inputs=("shape", "axes"))
    def to_dense(
        xp: Namespace, indices: Array, values: Array, shape: np.ndarray, axes: np.ndarray, *, keep_dims: bool
    ) -> Array:
        layout = _Axes(shape, axes, keep_dims)
        check_parts(indices, len(layout.sizes), values)
        groups = dense_positions(xp, indices * xp.asarray(layout.is_kept), layout.kept_sizes)
        return combine(xp, values, groups, math.prod(layout.kept_sizes)).reshape(layout.result_sizes)

    @kernel(f"{op}Sparse", host_inputs=("shape", "axes"))
    def to_sparse(
        xp: Namespace, indices: Array, values: Array, shape: np.ndarray, axes: np.ndarray, *, keep_dims: bool
    ) -> tuple[Array, ...]:
        layout = _Axes(shape, axes, keep_dims)
        check_parts(indices, len(layout.sizes), values)
        rows, groups = distinct_rows(xp, indices * xp.asarray(layout.is_kept))
        columns = xp.asarray(np.array(layout.result_axes, np.int64))
        sizes = xp.asarray(np.array(layout.result_sizes, np.int64))
        return rows[:, columns], combine(xp, values, groups, len(rows)), sizes


_register("SparseReduceSum", _sums)
_register("SparseReduceMax", _maxima)


@kernel("SparseSoftmax", host_inputs=("shape",))
def sparse_softmax(xp: Namespace, indices: Array, values: Array, shape: np.ndarray) -> Array:
    rank = len(size_vector(shape, "sp_shape"))
    check_parts(indices, rank, values)
    if rank < 2:
        raise ValueError(f"The softmax of a sparse tensor needs at least 2 dimensions, but it has {rank}")
    # As in TF, the results come in row-major order, whatever that of the indices.
    order = xp.argsort(row_keys(xp, indices), kind="stable")
    logits = values[order]
    rows, groups = distinct_rows(xp, indices[order, :-1])
    powers = xp.exp(logits - _maxima(xp, logits, groups, len(rows))[groups])
    return powers / _sums(xp, powers, groups, len(rows))[groups]
