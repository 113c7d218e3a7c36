"""Stands in for cupyx.cusolver, which is linked against cuSOLVER and so is replaced at the level of arrays."""

from collections.abc import Callable, Sequence

import numpy as np

from ..machine import Machine
from ..memory import view
from . import lapack
from .modules import current_stream, replace_module, run_now


def install(machine: Machine) -> None:
    import cupy

    def on_host(array: cupy.ndarray) -> np.ndarray:
        return view(array.data.ptr, array.dtype, array.shape, [stride // array.itemsize for stride in array.strides])

    def decompose(name: str, matrices: cupy.ndarray, function: Callable[[np.ndarray], Sequence[np.ndarray]]):
        """The results of `function` as device arrays: a tuple of them, or the only one."""
        dtype, _ = cupy.linalg._util.linalg_common_type(matrices, reject_float16=False)
        results: list[np.ndarray] = []
        stream = current_stream(machine, "cuSOLVER")
        run_now(machine, stream, name, lambda: results.extend(function(on_host(matrices).astype(dtype))))
        arrays = tuple(cupy.empty(result.shape, result.dtype) for result in results)
        for array, result in zip(arrays, results, strict=True):
            on_host(array)[...] = result
        return arrays if len(arrays) > 1 else arrays[0]

    def syevj(matrices, UPLO="L", with_eigen_vector=True):
        wanted = 2 if with_eigen_vector else 1
        return decompose("syevj", matrices, lambda a: lapack.eigh(lapack.hermitian(a, lower=UPLO == "L"))[:wanted])

    def gesvdj(matrices, full_matrices, compute_uv, overwrite_a):
        def svd(a):
            u, s, vh = lapack.svd(a, full_matrices=full_matrices)
            return (u, s, vh.mT.conj()) if compute_uv else (s,)

        return decompose("gesvd", matrices, svd)

    def qr(matrices, mode):
        return decompose("geqrf", matrices, lambda a: [np.linalg.qr(a, "r")] if mode == "r" else np.linalg.qr(a, mode))

    contents = {
        "check_availability": lambda name: True,
        "syevj": syevj,
        "_gesvdj_batched": gesvdj,
        "_gesvd_batched": lambda matrices, dtype, *options: gesvdj(matrices, *options),
        "_geqrf_orgqr_batched": qr,
    }
    replace_module("cupyx.cusolver", contents, machine)
