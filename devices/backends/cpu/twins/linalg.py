"""Twins that factor matrices and solve with them."""

from __future__ import annotations

import math

import numpy as np

from .calls import TwinCode, are_floats, dense, twin

CODE = TwinCode("linalg.c")


@twin
def substituted(
    xp: object, triangle: np.ndarray, rhs: np.ndarray, lower: bool, has_unit_diagonal: bool = False
) -> np.ndarray:
    """See kernels/linalg/elimination.py."""
    if not (are_floats(triangle, rhs) and rhs.size and CODE.is_ready_for(triangle.size + rhs.size)):
        return NotImplemented
    result = rhs.copy()
    sizes = math.prod(rhs.shape[:-2]), *rhs.shape[-2:]
    CODE.call(f"substitute_{rhs.dtype}", result, dense(triangle), *sizes, lower, has_unit_diagonal)
    return result


@twin
def factored(xp: object, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """See kernels/linalg/elimination.py."""
    if not (are_floats(matrix) and CODE.is_ready_for(matrix.size * matrix.shape[-1])):
        return NotImplemented
    lu = matrix.copy()
    order = np.broadcast_to(np.arange(lu.shape[-1], dtype=np.int64), lu.shape[:-1]).copy()
    sign = np.ones(lu.shape[:-2], lu.dtype)
    CODE.call(f"factor_{lu.dtype}", lu, order, sign, sign.size, lu.shape[-1])
    return lu, order, sign
