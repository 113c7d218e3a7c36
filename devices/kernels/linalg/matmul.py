"""Kernels for matmuls."""

from __future__ import annotations

import math
from collections.abc import Container

from ...ir.dtypes import is_half
from ..math.elementwise import as_dtype, broadcast_shape, conjugated, widened
from ..registry import Need, kernel, shape_text
from ..xp import Array, Namespace


def adjoint(xp: Namespace, x: Array) -> Array:
    """The conjugate transpose of each matrix."""
    return conjugated(xp, x).swapaxes(-1, -2)


def _matmul(xp: Namespace, a: Array, b: Array, half_matmuls: Container[str]) -> Array:
    if is_half(a.dtype) and a.dtype.name in half_matmuls:
        return xp.matmul(a, b)
    return as_dtype(xp.matmul(widened(a), widened(b)), a.dtype)


@kernel("MatMul", needs=(Need.HALF_MATMULS,))
def matmul(
    xp: Namespace, a: Array, b: Array, *, transpose_a: bool, transpose_b: bool, half_matmuls: Container[str] = ()
) -> Array:
    if a.ndim != 2 or b.ndim != 2:
        index, wrong = (0, a) if a.ndim != 2 else (1, b)
        raise ValueError(f"MatMul multiplies matrices, but input {index} has shape {shape_text(wrong.shape)}")
    left = a.T if transpose_a else a
    right = b.T if transpose_b else b
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"Matrix size-incompatible: In[0]: {shape_text(a.shape)}, In[1]: {shape_text(b.shape)}")
    return _matmul(xp, left, right, half_matmuls)


@kernel("SparseMatMul")
def mixed_matmul(xp: Namespace, a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    return matmul(xp, widened(a), widened(b), transpose_a=transpose_a, transpose_b=transpose_b)


@kernel("BatchMatMul", "BatchMatMulV2", needs=(Need.HALF_MATMULS,))
def batch_matmul(
    xp: Namespace, x: Array, y: Array, *, adj_x: bool, adj_y: bool, half_matmuls: Container[str] = ()
) -> Array:
    for index, each in enumerate((x, y)):
        if each.ndim < 2:
            raise ValueError(f"In[{index}] ndims must be >= 2: {each.ndim}")
    left = adjoint(xp, x) if adj_x else x
    right = adjoint(xp, y) if adj_y else y
    inner = left.shape[-1]
    if inner != right.shape[-2]:
        raise ValueError(
            f"In[0] mismatch In[1] shape: {inner} vs. {right.shape[-2]}: {shape_text(x.shape)} {shape_text(y.shape)}"
        )
    if right.ndim == 2:  # one large matmul is much quicker than many small ones
        rows = left.reshape(math.prod(left.shape[:-1]), inner)
        return _matmul(xp, rows, right, half_matmuls).reshape(*left.shape[:-1], right.shape[1])
    broadcast_shape(x.shape[:-2], y.shape[:-2])
    return _matmul(xp, left, right, half_matmuls)
