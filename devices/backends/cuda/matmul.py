"""The interpreter's matmuls on tensor cores. CuPy's own cannot be asked for TF32, and it widens stacks of float16."""

from __future__ import annotations

import functools
import math

import cupy
import numpy as np

from ...ir.dtypes import is_half
from .cublas import Cublas
from .gpu import Gpu
from .strided import Strided


def half_matmuls(compute_capability: tuple[int, int]) -> tuple[str, ...]:
    """The 16-bit floats that a GPU multiplies as they are."""
    return ("float16", "bfloat16") if compute_capability >= (8, 0) else ("float16",)


def matmul(gpu: Gpu, a: cupy.ndarray, b: cupy.ndarray, tf32: bool) -> cupy.ndarray:
    """`a @ b`, in the precision that a compiled step has."""
    uses_tensor_cores = a.dtype == b.dtype and (is_half(a.dtype) or (tf32 and a.dtype == np.float32))
    if not uses_tensor_cores or min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-2]:
        return cupy.matmul(a, b)
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*stack, a.shape[-2], b.shape[-1])
    if not (a.size and b.size):
        return cupy.zeros(shape, a.dtype)
    result = cupy.empty(shape, a.dtype)
    stacks = [_as_matrices(each, stack) for each in (result, a, b)]  # these keep any copies alive
    out, left, right = map(Strided.of, stacks)
    _handle(gpu).matmul(out, left, right, tf32)
    return result


@functools.cache
def _handle(gpu: Gpu) -> Cublas:
    """Like CuPy's, it lasts as long as the process, and works in cuBLAS's own memory."""
    return Cublas(gpu.stream)


def _as_matrices(x: cupy.ndarray, stack: tuple[int, ...]) -> cupy.ndarray:
    """`x`, broadcast to a stack with one axis. Each matrix is dense, by rows or by columns."""
    if not x.flags.c_contiguous and x.swapaxes(-1, -2).flags.c_contiguous:
        return _as_matrices(x.swapaxes(-1, -2), stack).swapaxes(1, 2)
    rows, columns = x.shape[-2:]
    is_shared = x.size == rows * columns
    dense = cupy.ascontiguousarray(x if is_shared else cupy.broadcast_to(x, (*stack, rows, columns)))
    strides = tuple(each * x.itemsize for each in (0 if is_shared else rows * columns, columns, 1))
    return cupy.ndarray((math.prod(stack), rows, columns), x.dtype, dense.data, strides)
