"""Twins that factor matrices and solve with them."""

from __future__ import annotations

import math

import numpy as np

from .calls import TwinCode, are_floats, dense, twin

CODE = TwinCode("linalg.c")
_ROW_ELEMENTS = 500  # that would take as long as NumPy's calls for one step of an elimination
_SIMD = 16  # elements of such a step that count as one
_LANES = 16  # as in the C


def _named(function: str, array: np.ndarray) -> str:
    return f"{function}_float{8 * array.itemsize}"


@twin
def substituted(
    xp: object, triangle: np.ndarray, rhs: np.ndarray, lower: bool, has_unit_diagonal: bool = False
) -> np.ndarray:
    """See kernels/linalg/elimination.py."""
    order, width = rhs.shape[-2:]
    if not (are_floats(triangle, rhs) and rhs.size and CODE.is_ready_for((rhs.size // _SIMD + _ROW_ELEMENTS) * order)):
        return NotImplemented
    result = rhs.copy()
    x = result.reshape(-1, order, width)
    a = (triangle if triangle.flags.aligned else triangle.copy()).reshape(-1, order, order)
    if not lower:  # from its last row and column back, it is a lower one
        x, a = x[:, ::-1], a[:, ::-1, ::-1]
    steps = [stride // a.itemsize for stride in a.strides]
    CODE.call(_named("substitute", x), x, width if lower else -width, a, *steps, *x.shape, has_unit_diagonal)
    return result


@twin
def tridiagonal_solution(
    xp: object, diagonals: np.ndarray, rhs: np.ndarray, partial_pivoting: bool
) -> np.ndarray | None:
    """See kernels/linalg/tridiagonal.py."""
    order, width = rhs.shape[-2:]
    if not (are_floats(diagonals, rhs) and CODE.is_ready_for(rhs.size + _ROW_ELEMENTS * order)):
        return NotImplemented
    x = rhs.copy()
    kept = np.empty((order, 3), x.dtype)
    sizes = math.prod(x.shape[:-2]), order, width
    is_regular = CODE.call(_named("solve_tridiagonal", x), x, dense(diagonals), kept, *sizes, partial_pivoting)
    return x if is_regular else None


@twin
def orthogonalized(systems: np.ndarray, width: int, cutoff: float) -> tuple[np.ndarray, ...]:
    """See kernels/linalg/least_squares.py."""
    count, height, length = systems.shape
    steps = min(height, width)
    if not CODE.is_ready_for((systems.size // _SIMD + _ROW_ELEMENTS) * steps):
        return NotImplemented
    columns = np.tile(np.arange(width, dtype=np.int64), (count, 1))
    results = np.zeros((count, steps, length)), columns, np.zeros((count, steps))
    scratch = np.empty((height + 3, length + _LANES))
    CODE.call("orthogonalize", dense(systems), *results, scratch, np.array(cutoff), count, height, width, length)
    return results


@twin
def factored(xp: object, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """See kernels/linalg/elimination.py."""
    if not (are_floats(matrix) and CODE.is_ready_for(matrix.size * matrix.shape[-1])):
        return NotImplemented
    lu = matrix.copy()
    order = np.broadcast_to(np.arange(lu.shape[-1], dtype=np.int64), lu.shape[:-1]).copy()
    sign = np.ones(lu.shape[:-2], lu.dtype)
    CODE.call(_named("factor", lu), lu, order, sign, sign.size, lu.shape[-1])
    return lu, order, sign
