"""Least squares, by the quickest of three methods that is accurate for the matrices at hand."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ..host.twins import twinned
from ..math.elementwise import as_dtype
from ..registry import kernel
from ..xp import Array, Namespace
from .elimination import by_halves
from .matmul import adjoint
from .solvers import checked_matrices, right_sides, spectral

_MAX_MAGNITUDE = 1e50  # within this and its inverse, a Gram matrix can be squared
_MAX_GRAM_CONDITION = 1e10  # up to which one step of refinement makes up for the normal equations
_MAX_PIVOTED_ELEMENTS = 1 << 18  # of a matrix; a larger one would come from memory anew for each column
_MIN_PIVOTED_WIDTH = 16  # a narrower one takes as long


@kernel("MatrixSolveLs", host_inputs=("l2_regularizer",))
def least_squares(xp: Namespace, matrix: Array, rhs: Array, l2_regularizer: np.ndarray, *, fast: bool) -> Array:
    a = checked_matrices(matrix, square=False)
    b = right_sides(matrix, rhs)
    ridge = float(l2_regularizer) if fast else 0
    cutoff = float(np.finfo(a.dtype).eps) * min(a.shape[-2:])  # a direction below this share of the largest is noise
    if a.size and b.size and _are_moderate(a) and _are_moderate(b):
        is_small = a.shape[-2] * max(a.shape[-1] + b.shape[-1], _MIN_PIVOTED_WIDTH) <= _MAX_PIVOTED_ELEMENTS
        with suppress(np.linalg.LinAlgError):
            if not fast and is_small and a.dtype.kind == "f" and isinstance(a, np.ndarray):
                return as_dtype(_by_pivoting(xp, a, b, cutoff), rhs.dtype)
            return as_dtype(_by_normal_equations(xp, a, b, ridge, cutoff), rhs.dtype)
    return as_dtype(_by_svd(xp, a, b, ridge, cutoff), rhs.dtype)


def _are_moderate(matrices: Array) -> bool:
    largest = abs(matrices).max(axis=(-2, -1)).astype(np.float64)
    return bool(((largest < _MAX_MAGNITUDE) & ((largest > 1 / _MAX_MAGNITUDE) | (largest == 0))).all())


def _by_svd(xp: Namespace, a: Array, b: Array, ridge: float, cutoff: float) -> Array:
    u, s, vh = spectral(xp, lambda each: xp.linalg.svd(each, full_matrices=False), a)
    scales = xp.where(s > s[..., :1] * cutoff, s / (s * s + ridge), 0)
    return xp.matmul(adjoint(xp, vh), scales[..., None] * xp.matmul(adjoint(xp, u), b))


def _by_normal_equations(xp: Namespace, a: Array, b: Array, ridge: float, cutoff: float) -> Array:
    """In double precision, with one step of iterative refinement. An ill-conditioned matrix raises LinAlgError."""
    a, b = (as_dtype(each, np.promote_types(a.dtype, np.float64)) for each in (a, b))
    turned = adjoint(xp, a)
    is_tall = a.shape[-2] >= a.shape[-1]
    gram = xp.matmul(turned, a) if is_tall else xp.matmul(a, turned)
    identity = xp.eye(gram.shape[-1], dtype=gram.dtype)
    norms = xp.sqrt((gram * gram.conj()).real.sum(axis=(-2, -1), keepdims=True))
    floors = norms * max(cutoff**2, 1 / _MAX_GRAM_CONDITION)
    if (floors > ridge).any():
        xp.linalg.cholesky(gram + (ridge - floors) * identity)  # which succeeds if no eigenvalue is below the floor
    factor = xp.linalg.cholesky(gram + ridge * identity)

    def solved(rhs: Array) -> Array:
        return by_halves(xp, adjoint(xp, factor), by_halves(xp, factor, rhs, lower=True), lower=False)

    if is_tall:
        x = solved(xp.matmul(turned, b))
        return x + solved(xp.matmul(turned, b - xp.matmul(a, x)) - ridge * x)
    y = solved(b)
    x = xp.matmul(turned, y)
    return x + xp.matmul(turned, solved(b - xp.matmul(a, x) - ridge * y))


def _by_pivoting(xp: Namespace, a: Array, b: Array, cutoff: float) -> Array:
    """A complete orthogonal decomposition in double precision, on the host. A doubtful rank raises LinAlgError."""
    height, width = a.shape[-2:]
    systems = np.asarray(xp.concatenate([a, b], -1), np.float64).reshape(-1, height, width + b.shape[-1])
    reduced, columns, pivots = map(xp.asarray, orthogonalized(systems, width, cutoff))
    noise = float(np.finfo(np.float64).eps) * height  # that the rounding of a column's sums may leave of it
    if ((pivots > 0) & (pivots < pivots[:, :1] * noise**2)).any():
        raise np.linalg.LinAlgError
    ranks = (pivots > 0).sum(1)
    rank = int(ranks.max())
    r, rhs = reduced[:, :rank, :width], reduced[:, :rank, width:]
    if ranks.min() == width:
        x = by_halves(xp, r, rhs, lower=False)
    else:
        # The seminormal equations are stable for a solution of least norm. A row of zeros gets an unknown of its own.
        unknowns = xp.eye(rank, dtype=r.dtype)[int(ranks.min()) :] * (xp.arange(rank) >= ranks[:, None, None])
        turned = adjoint(xp, r)
        factor = xp.linalg.qr(xp.concatenate([turned, unknowns], -2), "r")
        halfway = by_halves(xp, adjoint(xp, factor), rhs, lower=True)
        x = xp.matmul(turned, by_halves(xp, factor, halfway, lower=False))
    return xp.take_along_axis(x, xp.argsort(columns)[..., None], -2).reshape(*a.shape[:-2], width, -1)


@twinned
def orthogonalized(systems: np.ndarray, width: int, cutoff: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Modified Gram-Schmidt with column pivoting, on a stack of `width` columns followed by right sides.

    Gives the reduced systems, the order of their columns, and the squared lengths of their pivots. A reduced system is
    upper trapezoidal, with ones on its diagonal. Its rows and pivots from its rank on are zeros.
    """
    count, height, _ = systems.shape
    rest = systems.copy()
    reduced = np.zeros((count, min(height, width), rest.shape[2]))
    columns = np.tile(np.arange(width, dtype=np.int64), (count, 1))
    pivots = np.zeros(reduced.shape[:2])
    is_live = np.ones(count, bool)
    each = np.arange(count)
    for k in range(reduced.shape[1]):
        # With the right sides there are always two columns, and so NumPy adds up the rows in order.
        squares = np.square(rest[..., k:]).sum(1, initial=0)[:, : width - k]
        if k == 0:
            floors = squares.max(1) * (cutoff * cutoff)
        is_live &= squares.max(1) > floors
        if not is_live.any():
            break
        pivots[:, k] = squares.max(1) * is_live
        best = k + squares.argmax(1) * is_live
        for array in (rest, reduced, columns):
            array[each, ..., k], array[each, ..., best] = array[each, ..., best], array[each, ..., k]
        products = (rest[..., k, None] * rest[..., k:]).sum(1, initial=0)[is_live]
        reduced[is_live, k, k:] = products / products[:, :1]
        rest[..., k + 1 :] -= rest[..., k, None] * reduced[:, k, None, k + 1 :]
    return reduced, columns, pivots
