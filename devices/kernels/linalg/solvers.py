"""Kernels for linear algebra, on LAPACK or cuSOLVER."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..math.elementwise import as_dtype, widened
from ..registry import Array, Namespace, kernel, shape_text
from .matmul import adjoint as adjoint_of

_NOT_POSITIVE = "Cholesky decomposition was not successful. The input might not be valid."


def _matrices(x: Array, square: bool = True) -> Array:
    if x.ndim < 2:
        raise ValueError(f"Input tensor 0 must have rank >= 2, got {x.ndim}")
    if square and x.shape[-1] != x.shape[-2]:
        raise ValueError(f"Input matrix must be square, but has shape {shape_text(x.shape)}")
    return widened(x)


def _right_sides(matrix: Array, rhs: Array) -> Array:
    if rhs.shape[:-1] != matrix.shape[:-1]:
        raise ValueError(
            f"Input matrix and rhs are incompatible: {shape_text(matrix.shape)} vs. {shape_text(rhs.shape)}"
        )
    return widened(rhs)


def _checked(xp: Namespace, message: str, solver: Callable[..., Array], matrix: Array, *rest: Array) -> Array:
    """The solver's result, or `message` for a matrix that it cannot factor."""
    xp.require(matrix == matrix, matrix.real, lambda position, value: message)
    try:
        return solver(matrix, *rest)
    except np.linalg.LinAlgError:
        raise ValueError(message) from None


@kernel("MatrixInverse")
def inverse(xp: Namespace, x: Array, *, adjoint: bool) -> Array:
    result = as_dtype(_checked(xp, "Input is not invertible.", xp.linalg.inv, _matrices(x)), x.dtype)
    return adjoint_of(xp, result) if adjoint else result


@kernel("MatrixSolve")
def solve(xp: Namespace, matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    a, b = _matrices(matrix), _right_sides(matrix, rhs)
    solution = _checked(xp, "Input matrix is not invertible.", xp.linalg.solve, adjoint_of(xp, a) if adjoint else a, b)
    return as_dtype(solution, rhs.dtype)


@kernel("MatrixTriangularSolve")
def triangular_solve(xp: Namespace, matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    return solve(xp, (xp.tril if lower else xp.triu)(_matrices(matrix)), rhs, adjoint=adjoint)


@kernel("MatrixSolveLs", host_inputs=("l2_regularizer",))
def least_squares(xp: Namespace, matrix: Array, rhs: Array, l2_regularizer: np.ndarray, *, fast: bool) -> Array:
    a, b = _matrices(matrix, square=False), _right_sides(matrix, rhs)
    u, s, vh = xp.linalg.svd(a, full_matrices=False)
    is_kept = s > s[..., :1] * float(np.finfo(a.dtype).eps) * min(a.shape[-2:])
    scales = xp.where(is_kept, s / (s * s + (float(l2_regularizer) if fast else 0)), 0)
    return as_dtype(xp.matmul(adjoint_of(xp, vh), scales[..., None] * xp.matmul(adjoint_of(xp, u), b)), rhs.dtype)


@kernel("Cholesky")
def cholesky(xp: Namespace, x: Array) -> Array:
    lower = xp.tril(_matrices(x))
    return as_dtype(
        _checked(xp, _NOT_POSITIVE, xp.linalg.cholesky, lower + adjoint_of(xp, xp.tril(lower, -1))), x.dtype
    )


@kernel("MatrixDeterminant")
def determinant(xp: Namespace, x: Array) -> Array:
    return as_dtype(xp.linalg.det(_matrices(x)), x.dtype)


@kernel("LogMatrixDeterminant")
def log_determinant(xp: Namespace, x: Array) -> list[Array]:
    return [as_dtype(each, x.dtype) for each in xp.linalg.slogdet(_matrices(x))]


@kernel("SelfAdjointEigV2")
def eigen(xp: Namespace, x: Array, *, compute_v: bool) -> list[Array]:
    results = xp.linalg.eigh(_matrices(x)) if compute_v else (xp.linalg.eigvalsh(_matrices(x)), xp.zeros(0))
    return [as_dtype(each, x.dtype) for each in results]


@kernel("Qr")
def qr(xp: Namespace, x: Array, *, full_matrices: bool) -> list[Array]:
    factors = xp.linalg.qr(_matrices(x, square=False), "complete" if full_matrices else "reduced")
    return [as_dtype(each, x.dtype) for each in factors]


@kernel("Svd")
def svd(xp: Namespace, x: Array, *, compute_uv: bool, full_matrices: bool) -> list[Array]:
    result = xp.linalg.svd(_matrices(x, square=False), full_matrices, compute_uv)
    parts = (result[1], result[0], adjoint_of(xp, result[2])) if compute_uv else (result, xp.zeros(0), xp.zeros(0))
    return [as_dtype(each, x.dtype) for each in parts]


@kernel("Cross")
def cross(xp: Namespace, a: Array, b: Array) -> Array:
    if a.shape != b.shape or a.shape[-1:] != (3,):
        raise ValueError(
            f"Both inputs must be of one shape that ends in 3: {shape_text(a.shape)} vs. {shape_text(b.shape)}"
        )
    return xp.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))], axis=-1)
