"""Stands in for CuPy's own cuBLAS module, which refuses to run during capture."""

import dataclasses
import functools

import numpy as np

from ..counting import nothing
from ..machine import Machine
from ..streams import Work
from . import lapack
from .gemm import Gemm, Operand, Refused, constants
from .modules import DATA_TYPES, PREFIXES, current_stream, pointers, replace_module, typed_routines


def install(machine: Machine) -> None:
    def submit(*gemms: Gemm) -> None:
        """Several count as the one call they came from."""
        stream = current_stream(machine, "cuBLAS")
        for number, gemm in enumerate(gemms):
            try:
                work = _with_compute_type(gemm).work(machine, stream)
            except Refused as error:
                machine.ledger.fail(str(error))
            machine.scheduler.submit(stream, dataclasses.replace(work, counts=work.counts | {"gemms": int(not number)}))

    def gemm_batched(data_type, handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, batch) -> None:
        stream = current_stream(machine, "cuBLAS")
        if machine.counting.skips():  # the tables of pointers were never computed
            counts = {"gemms": 1, "gemm_flops": 2 * batch * m * n * k}
            machine.scheduler.submit(stream, Work("a GEMM", nothing, counts=counts))
            return
        machine.scheduler.finish([stream])  # kernels compute the tables of pointers
        a, b, c = (
            [Operand(address, data_type, leading) for address in pointers(table, batch)]
            for table, leading in ((a, lda), (b, ldb), (c, ldc))
        )
        submit(*(Gemm(op_a, op_b, m, n, k, alpha, a[i], b[i], beta, c[i], data_type) for i in range(batch)))

    data_types = {dtype: number for number, dtype in DATA_TYPES.items()}
    routines = {
        "getrfBatched": lapack.getrf_batched,
        "getrsBatched": lapack.getrs_batched,
        "getriBatched": lapack.getri_batched,
        "trsm": lapack.trsm,
        "trsmBatched": lapack.trsm_batched,
    }
    contents = {
        **constants(),
        **typed_routines(machine, "cuBLAS", routines),
        **{f"{key}gemmBatched": functools.partial(gemm_batched, data_types[dtype]) for key, dtype in PREFIXES.items()},
        "create": lambda: 1,
        "destroy": lambda handle: None,
        "gemmEx": lambda handle, *arguments: submit(Gemm.from_ex(*arguments)),
        "gemmStridedBatchedEx": lambda handle, *arguments: submit(Gemm.from_strided_batched_ex(*arguments)),
    }
    replace_module("cupy_backends.cuda.libs.cublas", contents, machine)


def _with_compute_type(gemm: Gemm) -> Gemm:
    """CuPy's module, unlike the C symbols, also takes a cudaDataType as the compute type."""
    if gemm.compute_type not in DATA_TYPES:
        return gemm
    bits = np.finfo(DATA_TYPES[gemm.compute_type]).bits
    return dataclasses.replace(gemm, compute_type=constants()[f"CUBLAS_COMPUTE_{bits}F"])
