"""Kernels for linear algebra, on LAPACK or cuSOLVER."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ..math.elementwise import as_dtype, widened
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from . import elimination
from .matmul import adjoint as adjoint_of

_SINGULAR = "Input matrix is not invertible."
_NOT_POSITIVE = "The Cholesky decomposition failed: the matrix is not positive definite."
_SMALL_ORDER = 16
_MANY_SIDES = 1 << 14


def checked_matrices(x: Array, square: bool = True) -> Array:
    """A stack of matrices, in a dtype that LAPACK has."""
    if x.ndim < 2:
        raise ValueError(f"The input has rank {x.ndim}, too low for a matrix or a batch of them")
    if square and x.shape[-1] != x.shape[-2]:
        raise ValueError(f"Input matrix must be square, but has shape {shape_text(x.shape)}")
    return widened(x)


def right_sides(matrix: Array, rhs: Array) -> Array:
    """The right sides of a stack of systems, in a dtype that LAPACK has."""
    if rhs.shape[:-1] != matrix.shape[:-1]:
        raise ValueError(
            "rhs needs the matrix's batch shape and number of rows, "
            f"but the matrix is {shape_text(matrix.shape)} and rhs is {shape_text(rhs.shape)}"
        )
    return widened(rhs)


def _are_finite(xp: Namespace, *arrays: Array) -> bool:
    return all(xp.isfinite(each).all() for each in arrays)


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    """Report a matrix that cannot be factored with `message`."""
    try:
        yield
    except np.linalg.LinAlgError:
        raise ValueError(message) from None


def spectral(xp: Namespace, decompose: Callable[[Array], Sequence[Array]], matrices: Array) -> list[Array]:
    """The factors of an iterative method, which are NaN for a matrix that is not finite: LAPACK may never converge."""
    is_finite = xp.isfinite(matrices).all(axis=(-2, -1))
    factors = decompose(xp.where(is_finite[..., None, None], matrices, 0))
    return [
        xp.where(is_finite.reshape(is_finite.shape + (1,) * (each.ndim - is_finite.ndim)), each, np.nan)
        for each in factors
    ]


@kernel("MatrixInverse")
def inverse(xp: Namespace, x: Array, *, adjoint: bool) -> Array:
    a = adjoint_of(xp, checked_matrices(x)) if adjoint else checked_matrices(x)
    with _refusing("Input is not invertible."):
        if _are_finite(xp, a):
            return as_dtype(xp.linalg.inv(a), x.dtype)
        return as_dtype(elimination.solve(xp, a, xp.broadcast_to(xp.eye(a.shape[-1], dtype=a.dtype), a.shape)), x.dtype)


@kernel("MatrixSolve")
def solve(xp: Namespace, matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    a = checked_matrices(matrix)
    b = right_sides(matrix, rhs)
    if not b.size:  # CuPy divides by its size
        return rhs.copy()
    a = adjoint_of(xp, a) if adjoint else a
    with _refusing(_SINGULAR):
        if isinstance(a, np.ndarray) and b.shape[-2] <= _SMALL_ORDER and b.shape[-1] >= _MANY_SIDES:
            # LAPACK would copy the right sides one by one. NumPy gives it doubles too.
            a, b = (as_dtype(each, np.promote_types(b.dtype, np.float64)) for each in (a, b))
            return as_dtype(elimination.solve(xp, a, b), rhs.dtype)
        return as_dtype(xp.linalg.solve(a, b) if _are_finite(xp, a, b) else elimination.solve(xp, a, b), rhs.dtype)


@kernel("MatrixTriangularSolve")
def triangular_solve(xp: Namespace, matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    a = checked_matrices(matrix)
    b = right_sides(matrix, rhs)
    a = adjoint_of(xp, a) if adjoint else a
    is_lower = lower != adjoint
    with _refusing(_SINGULAR):
        # On a GPU, substitution would take several launches for each column.
        if isinstance(a, np.ndarray) or not _are_finite(xp, a := (xp.tril if is_lower else xp.triu)(a), b):
            return as_dtype(elimination.triangular_solve(xp, a, b, is_lower), rhs.dtype)
        if not is_lower:
            return as_dtype(xp.linalg.solve(a, b), rhs.dtype)
        # Reversed, the triangle is an upper one. LU then swaps no rows, and is as exact as substitution.
        solution = xp.linalg.solve(a[..., ::-1, ::-1], b[..., ::-1, :])
        return as_dtype(solution[..., ::-1, :].copy(), rhs.dtype)


@kernel("Cholesky")
def cholesky(xp: Namespace, x: Array) -> Array:
    a = checked_matrices(x)
    with _refusing(_NOT_POSITIVE):
        if _are_finite(xp, a) or _are_finite(xp, a := xp.tril(a)):
            return as_dtype(xp.linalg.cholesky(a), x.dtype)  # which reads the lower triangle alone
        return as_dtype(elimination.cholesky(xp, a), x.dtype)


@kernel("CholeskyGrad")
def cholesky_gradient(xp: Namespace, factor: Array, grad: Array) -> Array:
    if factor.shape != grad.shape:
        raise ValueError(f"The shapes of l and grad differ: {shape_text(factor.shape)} vs. {shape_text(grad.shape)}")
    upper = adjoint_of(xp, xp.tril(checked_matrices(factor)))
    inner = xp.matmul(upper, xp.tril(widened(grad)))
    half = elimination.by_halves(xp, upper, xp.tril(inner) + xp.tril(inner, -1), lower=False)
    half = elimination.by_halves(xp, upper, adjoint_of(xp, half), lower=False)
    return as_dtype((half + adjoint_of(xp, half)) / 4, factor.dtype)


@kernel("Lu")
def lu(xp: Namespace, x: Array, *, output_idx_type: np.dtype) -> list[Array]:
    factors, order, _ = elimination.factored(xp, checked_matrices(x).copy())
    with _refusing("Input is not invertible."):
        elimination.require_pivots(xp, factors)
    return [as_dtype(factors, x.dtype), order.astype(output_idx_type)]


@kernel("MatrixDeterminant")
def determinant(xp: Namespace, x: Array) -> Array:
    a = checked_matrices(x)
    if _are_finite(xp, a):
        return as_dtype(xp.linalg.det(a), x.dtype)
    sign, size = elimination.slogdet(xp, a)
    return as_dtype(sign * xp.exp(size), x.dtype)


@kernel("LogMatrixDeterminant")
def log_determinant(xp: Namespace, x: Array) -> list[Array]:
    a = checked_matrices(x)
    results = xp.linalg.slogdet(a) if _are_finite(xp, a) else elimination.slogdet(xp, a)
    return [as_dtype(each, x.dtype) for each in results]


@kernel("SelfAdjointEigV2")
def eigen(xp: Namespace, x: Array, *, compute_v: bool) -> list[Array]:
    results = (
        xp.linalg.eigh(checked_matrices(x)) if compute_v else (xp.linalg.eigvalsh(checked_matrices(x)), xp.zeros(0))
    )
    return [as_dtype(each, x.dtype) for each in results]


@kernel("SelfAdjointEig")
def stacked_eigen(xp: Namespace, x: Array) -> Array:
    values, vectors = eigen(xp, x, compute_v=True)
    return xp.concatenate([values[..., None, :], vectors], -2)


@kernel("Qr")
def qr(xp: Namespace, x: Array, *, full_matrices: bool) -> list[Array]:
    factors = xp.linalg.qr(checked_matrices(x, square=False), "complete" if full_matrices else "reduced")
    return [as_dtype(each, x.dtype) for each in factors]


@kernel("Svd")
def svd(xp: Namespace, x: Array, *, compute_uv: bool, full_matrices: bool) -> list[Array]:
    a = checked_matrices(x, square=False)
    if compute_uv:
        u, s, vh = spectral(xp, lambda each: xp.linalg.svd(each, full_matrices), a)
        parts = [s, u, adjoint_of(xp, vh)]
    else:
        parts = [*spectral(xp, lambda each: [xp.linalg.svd(each, compute_uv=False)], a), xp.zeros(0), xp.zeros(0)]
    return [as_dtype(each, x.dtype) for each in parts]


@kernel("Cross")
def cross(xp: Namespace, a: Array, b: Array) -> Array:
    if a.shape != b.shape or a.shape[-1:] != (3,):
        raise ValueError(
            f"Both inputs must be of one shape that ends in 3: {shape_text(a.shape)} vs. {shape_text(b.shape)}"
        )
    return xp.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))], axis=-1)
