"""The diagonals and bands of matrices."""

from __future__ import annotations

import math

import numpy as np

from ..array.shapes import int_scalar
from ..registry import kernel, shape_text
from ..xp import Array, Namespace


def _flat_matrices(x: Array) -> tuple[Array, slice]:
    """Each matrix of `x` as one row, and where in such a row the diagonal lies."""
    if x.ndim < 2:
        raise ValueError(f"The input has shape {shape_text(x.shape)}, too few axes for a matrix")
    *batch, rows, columns = x.shape
    return x.reshape((*batch, rows * columns)), slice(0, min(rows, columns) * (columns + 1), columns + 1)


@kernel("MatrixDiagPart", view=True)
def matrix_diag_part(xp: Namespace, x: Array) -> Array:
    flat, on_diagonal = _flat_matrices(x)
    return flat[..., on_diagonal]


@kernel("MatrixSetDiag")
def matrix_set_diag(xp: Namespace, x: Array, diagonal: Array) -> Array:
    flat, on_diagonal = _flat_matrices(x)
    if diagonal.shape != (*x.shape[:-2], min(x.shape[-2:])):
        raise ValueError(f"A diagonal of shape {shape_text(diagonal.shape)} does not fit {shape_text(x.shape)}")
    result = flat.copy()
    result[..., on_diagonal] = diagonal
    return result.reshape(x.shape)


@kernel("MatrixDiag")
def matrix_diag(xp: Namespace, diagonal: Array) -> Array:
    if not diagonal.ndim:
        raise ValueError("A scalar cannot be a diagonal: give a vector, or a batch of them")
    steps = xp.arange(diagonal.shape[-1])
    return xp.where(steps[:, None] == steps, diagonal[..., None], xp.zeros((), diagonal.dtype))


@kernel("Diag")
def diag(xp: Namespace, diagonal: Array) -> Array:
    return matrix_diag(xp, diagonal.reshape(-1) if diagonal.ndim else diagonal).reshape(diagonal.shape * 2)


@kernel("DiagPart", view=True)
def diag_part(xp: Namespace, x: Array) -> Array:
    half = x.shape[: x.ndim // 2]
    if not half or x.shape != half * 2:
        raise ValueError(f"Invalid shape {shape_text(x.shape)}: its two halves must match")
    return matrix_diag_part(xp, x.reshape((math.prod(half),) * 2)).reshape(half)


@kernel("MatrixBandPart", host_inputs=("num_lower", "num_upper"))
def matrix_band_part(xp: Namespace, x: Array, num_lower: np.ndarray, num_upper: np.ndarray) -> Array:
    if x.ndim < 2:
        raise ValueError(f"The input has shape {shape_text(x.shape)}, too few axes for a matrix")
    rows, columns = x.shape[-2:]
    lower = int_scalar(num_lower, "num_lower")
    upper = int_scalar(num_upper, "num_upper")
    if lower > rows or upper > columns:
        raise ValueError(f"num_lower and num_upper must be at most ({rows}, {columns}), got: ({lower}, {upper})")
    above = xp.arange(columns) - xp.arange(rows)[:, None]
    in_band = (above >= -(rows if lower < 0 else lower)) & (above <= (columns if upper < 0 else upper))
    return xp.where(in_band, x, xp.zeros((), x.dtype))
