"""The exponential, the logarithm and the square root of matrices."""

from __future__ import annotations

import math
import warnings

import numpy as np

from ..math.elementwise import as_dtype
from ..registry import kernel
from ..xp import Array, Namespace
from .solvers import checked_matrices

_TAYLOR_TERMS = 18  # enough for float64, at a norm of at most 1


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


def _by_schur(name: str, x: np.ndarray) -> np.ndarray:
    """A function of SciPy's. NumPy and CuPy lack the Schur decomposition, which defective matrices need."""
    try:
        import scipy.linalg
    except ImportError:
        raise NotImplementedError(f'tf.linalg.{name} needs SciPy: pip install "gpugraph[scipy]"') from None
    checked_matrices(x)  # type: ignore[arg-type]
    result = np.full(x.shape, complex(np.nan, np.nan) if x.dtype.kind == "c" else np.nan, x.dtype)
    for index in np.ndindex(x.shape[:-2]) if x.size else ():
        matrix = x[index].astype(np.promote_types(x.dtype, np.float64))
        if not np.isfinite(matrix).all() or (name == "logm" and not np.linalg.slogdet(matrix)[0]):
            continue
        if not matrix.imag.any():  # in complex arithmetic, negative eigenvalues would stray to both sides of the cut
            matrix = matrix.real
        with warnings.catch_warnings(action="ignore"):  # of matrices that are nearly singular
            value = getattr(scipy.linalg, name)(matrix)
        if x.dtype.kind == "c" or not np.iscomplexobj(np.real_if_close(value)):
            result[index] = value if x.dtype.kind == "c" else value.real
    return result


@kernel("MatrixLogarithm", host_only=True)
def logarithm(xp: Namespace, x: np.ndarray) -> np.ndarray:
    return _by_schur("logm", x)


@kernel("MatrixSquareRoot", host_only=True)
def square_root(xp: Namespace, x: np.ndarray) -> np.ndarray:
    return _by_schur("sqrtm", x)
