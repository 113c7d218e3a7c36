"""cuBLAS's GEMM through ctypes. CuPy refuses its own during capture, though cuBLAS allows it."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_int, c_longlong, c_size_t, c_void_p

import cupy
import numpy as np

from ...ir.errors import DeviceFailure
from .strided import Strided

# From cublas_api.h and library_types.h, against which a test checks both tables.
CONSTANTS = {
    "CUBLAS_STATUS_ALLOC_FAILED": 3,
    "CUBLAS_OP_N": 0,
    "CUBLAS_OP_T": 1,
    "CUBLAS_GEMM_DEFAULT": -1,
    "CUBLAS_COMPUTE_32F": 68,
    "CUBLAS_COMPUTE_64F": 70,
    "CUBLAS_COMPUTE_32F_FAST_TF32": 77,
    "CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION": 16,
    "CUDA_R_32F": 0,
    "CUDA_R_64F": 1,
    "CUDA_R_16F": 2,
    "CUDA_R_16BF": 14,
}
_DATA_TYPES = {"float32": "CUDA_R_32F", "float64": "CUDA_R_64F", "float16": "CUDA_R_16F", "bfloat16": "CUDA_R_16BF"}
_HEAD: list[type] = [c_void_p, c_int, c_int, c_int, c_int, c_int, c_void_p]  # handle, two operations, m, n, k, alpha
_MATRIX: list[type] = [c_void_p, c_int, c_int]  # address, type, leading dimension
_STACK = [*_MATRIX, c_longlong]
SIGNATURES: dict[str, list[type]] = {
    "cublasCreate_v2": [POINTER(c_void_p)],
    "cublasDestroy_v2": [c_void_p],
    "cublasSetStream_v2": [c_void_p, c_void_p],
    "cublasSetMathMode": [c_void_p, c_int],
    "cublasSetWorkspace_v2": [c_void_p, c_void_p, c_size_t],
    "cublasGemmEx": [*_HEAD, *_MATRIX, *_MATRIX, c_void_p, *_MATRIX, c_int, c_int],
    "cublasGemmStridedBatchedEx": [*_HEAD, *_STACK, *_STACK, c_void_p, *_STACK, c_int, c_int, c_int],
}


class Cublas:
    """A handle on the current device, tied to one stream. To be captured, it needs a workspace."""

    def __init__(self, stream: cupy.cuda.Stream, workspace: cupy.ndarray | None = None) -> None:
        from cuda import pathfinder

        try:
            self._library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
        except (RuntimeError, OSError) as error:  # pathfinder's errors are RuntimeErrors
            raise DeviceFailure(f"cuBLAS cannot be loaded: {error}") from error
        for name, parameters in SIGNATURES.items():
            getattr(self._library, name).argtypes = parameters
        self._handle = c_void_p()
        self._workspace = workspace
        self._call("cublasCreate_v2", ctypes.byref(self._handle))
        self._call("cublasSetStream_v2", self._handle, stream.ptr)  # first, since it discards the workspace
        if workspace is not None:
            self._call("cublasSetWorkspace_v2", self._handle, workspace.data.ptr, workspace.nbytes)
        # Or the partial sums of a deep product of 16-bit floats might be added in 16 bits.
        self._call("cublasSetMathMode", self._handle, CONSTANTS["CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION"])

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, name)(*arguments):
            kind = MemoryError if status == CONSTANTS["CUBLAS_STATUS_ALLOC_FAILED"] else DeviceFailure
            raise kind(f"{name} failed with status {status}")

    def matmul(self, out: Strided, a: Strided, b: Strided, tf32: bool) -> None:
        """`out = a @ b` for stacks of matrices, each by rows or by columns; `out` is by rows."""
        count, m, n = out.shape
        k = a.shape[2]
        is_double = out.dtype == np.float64
        # cuBLAS goes by columns, so it is asked for the transpose: B'A'.
        (first_op, first), (second_op, second), (_, result) = map(_operand, (b, a, out))
        if max(count, m, n, k, first[2], second[2]) >= 1 << 31:
            raise NotImplementedError("cuBLAS takes sizes below 2^31")
        scalar = ctypes.c_double if is_double else ctypes.c_float
        head = (self._handle, first_op, second_op, n, m, k, ctypes.byref(scalar(1)))
        zero = ctypes.byref(scalar(0))
        compute = "64F" if is_double else "32F_FAST_TF32" if tf32 and a.dtype == np.float32 else "32F"
        tail = (CONSTANTS[f"CUBLAS_COMPUTE_{compute}"], CONSTANTS["CUBLAS_GEMM_DEFAULT"])
        if count == 1:
            self._call("cublasGemmEx", *head, *first[:3], *second[:3], zero, *result[:3], *tail)
        else:
            self._call("cublasGemmStridedBatchedEx", *head, *first, *second, zero, *result, count, *tail)

    def close(self) -> None:
        """Destroy the handle."""
        self._call("cublasDestroy_v2", self._handle)


def _operand(stack: Strided) -> tuple[int, tuple[int, int, int, int]]:
    """The operation that gives a stack's transposes, and its address, type, leading dimension and stride."""
    batch_stride, row_stride, column_stride = (stride // stack.dtype.itemsize for stride in stack.strides)
    by_rows = column_stride == 1 and row_stride >= stack.shape[2]
    data_type = CONSTANTS[_DATA_TYPES[stack.dtype.name]]
    operation = CONSTANTS["CUBLAS_OP_N" if by_rows else "CUBLAS_OP_T"]
    return operation, (stack.address, data_type, row_stride if by_rows else column_stride, batch_stride)
