"""The LAPACK-style routines of cuBLAS and cuSOLVER, on raw addresses. Parameters follow theirs, less the handle.

As on a GPU, a singular or indefinite matrix is reported through `info` and raises nothing.
"""

import numpy as np

from ..memory import view
from .modules import DATA_TYPES, matrix, pointers, transposed

LOWER = 0  # cublasFillMode_t


def _report(info, value=0):
    view(info, np.int32, (1,))[0] = value


def _substitute(triangle, right, *, lower, unit=False):
    """Solves in place, reading one triangle only."""
    size = len(triangle)
    for i in range(size) if lower else reversed(range(size)):
        known = slice(0, i) if lower else slice(i + 1, size)
        right[i] -= triangle[i, known] @ right[known]
        if not unit:
            right[i] /= triangle[i, i]


def hermitian(matrices, *, lower):
    """The Hermitian matrices of which one triangle is given."""
    half = np.tril(matrices, -1) if lower else np.triu(matrices, 1)
    return np.where(np.eye(matrices.shape[-1], dtype=bool), matrices.real, half + half.mT.conj())


def getrf(dtype, m, n, a, lda, workspace, pivots, info):
    lu, swaps = matrix(a, dtype, m, n, lda), view(pivots, np.int32, (min(m, n),))
    for i in range(min(m, n)):
        best = i + np.argmax(abs(lu[i:, i].real) + abs(lu[i:, i].imag))
        swaps[i] = best + 1
        lu[[i, best]] = lu[[best, i]]
        if lu[i, i]:
            lu[i + 1 :, i] /= lu[i, i]
            lu[i + 1 :, i + 1 :] -= np.outer(lu[i + 1 :, i], lu[i, i + 1 :])
    zeros = np.flatnonzero(lu.diagonal() == 0)
    _report(info, zeros[0] + 1 if zeros.size else 0)


def getrs(dtype, operation, n, columns, a, lda, pivots, b, ldb, info):
    lu, right = transposed(matrix(a, dtype, n, n, lda), operation), matrix(b, dtype, n, columns, ldb)
    order = np.arange(n)
    for i, best in enumerate(view(pivots, np.int32, (n,)) - 1):
        order[[i, best]] = order[[best, i]]
    if not operation:
        right[:] = right[order]
    _substitute(lu, right, lower=True, unit=not operation)
    _substitute(lu, right, lower=False, unit=bool(operation))
    if operation:
        right[order] = right.copy()
    _report(info)


def getrf_batched(dtype, n, a, lda, pivots, info, batch):
    for i, address in enumerate(pointers(a, batch)):
        getrf(dtype, n, n, address, lda, 0, pivots + 4 * n * i, info + 4 * i)


def getrs_batched(dtype, operation, n, columns, a, lda, pivots, b, ldb, info, batch):
    for i, (lu, right) in enumerate(zip(pointers(a, batch), pointers(b, batch), strict=True)):
        getrs(dtype, operation, n, columns, lu, lda, pivots + 4 * n * i, right, ldb, info)


def getri_batched(dtype, n, a, lda, pivots, c, ldc, info, batch):
    for i, (lu, inverse) in enumerate(zip(pointers(a, batch), pointers(c, batch), strict=True)):
        matrix(inverse, dtype, n, n, ldc)[...] = np.eye(n)
        getrs(dtype, 0, n, n, lu, lda, pivots + 4 * n * i, inverse, ldc, info + 4 * i)


def trsm(dtype, on_right, fill, operation, unit, m, n, alpha, a, lda, b, ldb):
    size = n if on_right else m
    triangle, right = transposed(matrix(a, dtype, size, size, lda), operation), matrix(b, dtype, m, n, ldb)
    lower = (fill == LOWER) != bool(operation)
    right *= view(alpha, dtype, (1,))[0]
    if on_right:
        triangle, right, lower = triangle.T, right.T, not lower
    _substitute(triangle, right, lower=lower, unit=unit)


def trsm_batched(dtype, on_right, fill, operation, unit, m, n, alpha, a, lda, b, ldb, batch):
    for triangle, right in zip(pointers(a, batch), pointers(b, batch), strict=True):
        trsm(dtype, on_right, fill, operation, unit, m, n, alpha, triangle, lda, right, ldb)


def potrf(dtype, fill, n, a, lda, workspace, workspace_size, info):
    factor = matrix(a, dtype, n, n, lda)
    if fill != LOWER:
        factor = factor.T
    _report(info)
    for i in range(n):
        column = factor[i:, i] - factor[i:, :i] @ factor[i, :i].conj()
        if not column[0].real > 0:
            factor[i:, i] = np.nan
            _report(info, i + 1)
            return
        factor[i:, i] = column / np.sqrt(column[0].real)


def potrf_batched(dtype, fill, n, a, lda, info, batch):
    for i, address in enumerate(pointers(a, batch)):
        potrf(dtype, fill, n, address, lda, 0, 0, info + 4 * i)


def geqrf(dtype, m, n, a, lda, tau, workspace, workspace_size, info):
    target = matrix(a, dtype, m, n, lda)
    target.T[...], view(tau, dtype, (min(m, n),))[...] = np.linalg.qr(target, mode="raw")
    _report(info)


def orgqr(dtype, m, n, k, a, lda, tau, workspace, workspace_size, info):
    target, q = matrix(a, dtype, m, n, lda), np.eye(m, n, dtype=dtype)
    for i, scale in reversed(list(enumerate(view(tau, dtype, (k,))))):
        reflector = np.concatenate([[1], target[i + 1 :, i]])
        q[i:] -= scale * np.outer(reflector, reflector.conj() @ q[i:])
    target[...] = q
    _report(info)


def gesvd(dtype, job_u, job_vt, m, n, a, lda, s, u, ldu, vt, ldvt, workspace, workspace_size, real_workspace, info):
    source = matrix(a, dtype, m, n, lda)
    left, values, right = svd(source, full_matrices=chr(job_u) == "A")
    view(s, values.dtype, values.shape)[...] = values
    for job, vectors, place in ((job_u, left, (u, ldu)), (job_vt, right, (vt, ldvt))):
        if chr(job) != "N":
            address, leading = (a, lda) if chr(job) == "O" else place
            matrix(address, dtype, *vectors.shape, leading)[...] = vectors
    _report(info, not np.isfinite(values).all())


def syevd(parameters, job, fill, n, type_a, a, lda, type_w, w, *compute_type_workspaces_and_info):
    source = matrix(a, DATA_TYPES[type_a], n, n, lda)
    values, source[...] = eigh(hermitian(source, lower=fill == LOWER))
    view(w, DATA_TYPES[type_w], (n,))[...] = values
    _report(compute_type_workspaces_and_info[-1], not np.isfinite(values).all())


def _nan_where_not_finite(decompose):
    """NumPy raises on such matrices, where a GPU returns NaNs."""

    def wrapped(matrices, **options):
        bad = ~np.isfinite(matrices).all(axis=(-2, -1))
        results = decompose(np.where(bad[..., None, None], 0, matrices), **options)
        for result in results:
            result[bad] = np.nan
        return results

    return wrapped


svd = _nan_where_not_finite(np.linalg.svd)
eigh = _nan_where_not_finite(np.linalg.eigh)
