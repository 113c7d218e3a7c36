"""Gaussian elimination on stacks of matrices: for Lu, triangles, and matrices that hold NaN or infinities.

NumPy has no LAPACK routine for the first two. LAPACK refuses some of the last, and spreads NaN over results that do not
depend on it.
"""

from __future__ import annotations

import numpy as np

from ..host.twins import twinned
from ..xp import Array, Namespace

_MAX_UNBLOCKED_ORDER = 64
_MAX_UNBLOCKED_ORDER_FOR_A_VECTOR = 256  # its products are too small to pay for their calls


def _diagonal(x: Array) -> Array:
    return x.diagonal(0, -2, -1)


def require_pivots(xp: Namespace, triangle: Array) -> None:
    """TF asks that the smallest pivot be positive. Its minimum passes over any NaN but the first."""
    sizes = abs(_diagonal(triangle))
    if (sizes == 0).any() or xp.isnan(sizes[..., :1]).any():
        raise np.linalg.LinAlgError


@twinned
def substituted(xp: Namespace, triangle: Array, rhs: Array, lower: bool, has_unit_diagonal: bool = False) -> Array:
    """Forward or back substitution, whatever the pivots."""
    result = rhs.copy()
    order = triangle.shape[-1]
    for k in range(order) if lower else reversed(range(order)):
        if not has_unit_diagonal:
            result[..., k, :] *= 1 / triangle[..., k, k, None]
        rest = slice(k + 1, None) if lower else slice(k)
        result[..., rest, :] -= triangle[..., rest, k, None] * result[..., k, None, :]
    return result


def triangular_solve(xp: Namespace, triangle: Array, rhs: Array, lower: bool) -> Array:
    """Forward or back substitution. It reads nothing of the other triangle."""
    require_pivots(xp, triangle)
    return by_halves(xp, triangle, rhs, lower)


def by_halves(xp: Namespace, triangle: Array, rhs: Array, lower: bool) -> Array:
    """Substitution with recursive blocking, which leaves most of the work to matmuls."""
    order = triangle.shape[-1]
    if order <= (_MAX_UNBLOCKED_ORDER_FOR_A_VECTOR if rhs.shape[-1] == 1 else _MAX_UNBLOCKED_ORDER):
        return substituted(xp, triangle, rhs, lower)
    step = 1 if lower else -1
    first, second = (slice(order // 2), slice(order // 2, None))[::step]
    known = by_halves(xp, triangle[..., first, first], rhs[..., first, :], lower)
    rest = rhs[..., second, :] - xp.matmul(triangle[..., second, first], known)
    return xp.concatenate([known, by_halves(xp, triangle[..., second, second], rest, lower)][::step], -2)


@twinned
def factored(xp: Namespace, matrix: Array) -> tuple[Array, Array, Array]:
    """LU with partial pivoting: both triangles in one matrix, the order of its rows, and that order's sign."""
    lu = matrix
    rows = xp.arange(matrix.shape[-1])
    order = xp.broadcast_to(rows, matrix.shape[:-1])
    sign = xp.ones(matrix.shape[:-2], matrix.dtype)
    for k in range(rows.size):
        sizes = abs(lu[..., k:, k])
        best = k + xp.where(xp.isnan(sizes[..., :1]), 0, xp.fmax(sizes, 0).argmax(-1)[..., None])
        swapped = xp.where(rows == k, best, xp.where(rows == best, k, rows))
        lu = xp.take_along_axis(lu, swapped[..., None], -2)
        order = xp.take_along_axis(order, swapped, -1)
        sign = xp.where(best[..., 0] == k, sign, -sign)
        pivot = lu[..., k, k, None]
        lu[..., k + 1 :, k] /= xp.where(pivot == 0, 1, pivot)
        lu[..., k + 1 :, k + 1 :] -= lu[..., k + 1 :, k, None] * lu[..., k, None, k + 1 :]
    return lu, order, sign


def solve(xp: Namespace, matrix: Array, rhs: Array) -> Array:
    lu, order, _ = factored(xp, matrix)
    firsts = xp.arange(0, order.size, order.shape[-1]).reshape(*order.shape[:-1], 1)
    swapped = xp.take(rhs.reshape(order.size, rhs.shape[-1]), firsts + order, axis=0)
    halfway = substituted(xp, lu, swapped, lower=True, has_unit_diagonal=True)
    return triangular_solve(xp, lu, halfway, lower=False)


def slogdet(xp: Namespace, matrix: Array) -> tuple[Array, Array]:
    """As in TF, a determinant that is not finite has the sign 0, and NaN counts as singular."""
    lu, _, sign = factored(xp, matrix)
    pivots = _diagonal(lu)
    size = xp.log(abs(pivots)).sum(-1)
    sign = xp.where(xp.isfinite(size), sign * (pivots / abs(pivots)).prod(-1), 0)
    return sign, xp.where(xp.isnan(size), -np.inf, size)


def cholesky(xp: Namespace, lower: Array) -> Array:
    result = lower.copy()
    for k in range(lower.shape[-1]):
        result[..., k:, k] -= (result[..., k:, :k] * result[..., k, None, :k].conj()).sum(-1)
        square = result[..., k, k, None].real
        if (square <= 0).any():
            raise np.linalg.LinAlgError
        root = xp.sqrt(square)
        result[..., k + 1 :, k] /= root
        result[..., k, k] = root[..., 0]
    return result
