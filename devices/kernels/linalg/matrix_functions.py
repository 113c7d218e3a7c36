"""The exponential, the logarithm and the square root of matrices."""

from __future__ import annotations

import importlib.util
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from ..host.blas import linalg, matmul, note_new_blas, single_threaded
from ..math.elementwise import as_dtype
from ..registry import kernel
from ..xp import Array, Namespace
from .solvers import checked_matrices

_Function = Callable[[np.ndarray], np.ndarray]

_TAYLOR_TERMS = 18  # enough for float64, at a norm of at most 1
# The rounding errors of float64 grow by an eigenvalue's condition. Past these limits, Schur's method does better.
_MAX_CONDITION = 10
_MAX_CONDITION_FOR_FLOAT32 = 1e4
_MIN_DISTANCE_TO_CUT = 1e-8  # from an eigenvalue to the numbers up to 0, as a share of the largest


@kernel("MatrixExponential")
def exponential(xp: Namespace, x: Array) -> Array:
    """Scaling and squaring, around a Taylor series."""
    a = checked_matrices(x)
    if not a.size:
        return x.copy()
    a = a.astype(np.promote_types(a.dtype, np.float64))
    norms = abs(a).sum(-2, keepdims=True).max(-1, keepdims=True)
    squarings = xp.ceil(xp.log(xp.where(xp.isfinite(norms), xp.maximum(norms, 1), 1)) / math.log(2))
    a = a * xp.power(0.5, squarings)
    result = identity = xp.eye(a.shape[-1], dtype=a.dtype)
    for term in range(_TAYLOR_TERMS, 0, -1):
        result = identity + xp.matmul(a, result) / term
    for step in range(int(squarings.max())):
        result = xp.where(squarings > step, xp.matmul(result, result), result)
    return as_dtype(result, x.dtype)


def _principal(name: str, function: _Function, x: np.ndarray) -> np.ndarray:
    """The function of matrices that SciPy has under some name, and that `function` is for numbers."""
    if importlib.util.find_spec("scipy") is None:  # whatever the values, so that a program does not fail late
        raise NotImplementedError(f'tf.linalg.{name} needs SciPy: pip install "gpugraph[scipy]"')
    checked_matrices(x)  # type: ignore[arg-type]
    if not x.size:
        return x.copy()
    matrices = x.reshape(-1, *x.shape[-2:]).astype(np.promote_types(x.dtype, np.float64))
    result = np.full(matrices.shape, complex(np.nan, np.nan) if x.dtype.kind == "c" else np.nan, x.dtype)
    is_left = np.isfinite(matrices).all(axis=(1, 2))
    is_regular = is_left.copy()
    is_regular[is_left] = linalg.slogdet(matrices[is_left])[0] != 0
    if name == "logm":
        is_left = is_regular.copy()
    max_condition = _MAX_CONDITION if x.dtype == matrices.dtype else _MAX_CONDITION_FOR_FLOAT32
    with suppress(np.linalg.LinAlgError):
        values, is_accurate = _by_eigenvectors(function, matrices[is_regular], max_condition)
        done = np.flatnonzero(is_regular)[is_accurate]
        result[done] = (values if x.dtype.kind == "c" else values.real)[is_accurate]
        is_left[done] = False
    if is_left.any():
        single_threaded(_fill, result, _by_schur(name), matrices, np.flatnonzero(is_left))
    return result.reshape(x.shape)


def _by_eigenvectors(function: _Function, a: np.ndarray, max_condition: float) -> tuple[np.ndarray, np.ndarray]:
    """A function of each matrix, and whether it is accurate: the eigenvalues are well conditioned and off the cut."""
    turned = a.conj().swapaxes(1, 2)
    if (a == turned).all():
        values, vectors = linalg.eigh(a)
        inverse = vectors.conj().swapaxes(1, 2)
    else:
        values, vectors = linalg.eig(a)
        inverse = linalg.inv(vectors)
    conditions = np.linalg.norm(inverse, axis=2)  # as the vectors have length 1
    distances = np.where(values.real > 0, abs(values), abs(values.imag))
    is_off_cut = distances > _MIN_DISTANCE_TO_CUT * abs(values).max(1, keepdims=True)
    result = matmul(vectors * function(values)[:, None], inverse)
    return result, (is_off_cut & (conditions <= max_condition)).all(1)


@cache
def _by_schur(name: str) -> _Function:
    """A function of SciPy's. NumPy and CuPy lack the Schur decomposition, which defective matrices need."""
    import scipy.linalg

    note_new_blas()
    return getattr(scipy.linalg, name)


def _fill(result: np.ndarray, function: _Function, matrices: np.ndarray, indices: np.ndarray) -> None:
    with warnings.catch_warnings(action="ignore"):  # of matrices that are nearly singular
        for index in indices:
            matrix = matrices[index]
            # In complex arithmetic, negative eigenvalues would stray to both sides of the cut.
            value = function(matrix if matrix.imag.any() else matrix.real)
            if result.dtype.kind == "c":
                result[index] = value
            elif not np.iscomplexobj(np.real_if_close(value)):
                result[index] = value.real


@kernel("MatrixLogarithm", host_only=True)
def logarithm(xp: Namespace, x: np.ndarray) -> np.ndarray:
    return _principal("logm", np.log, x)


@kernel("MatrixSquareRoot", host_only=True)
def square_root(xp: Namespace, x: np.ndarray) -> np.ndarray:
    return _principal("sqrtm", np.sqrt, x)
