"""Stands in for CuPy's cuSOLVER module."""

from ..machine import Machine
from . import lapack
from .modules import current_stream, replace_module, routine, typed_routines

_ROUTINES = {
    "getrf": lapack.getrf,
    "getrs": lapack.getrs,
    "potrf": lapack.potrf,
    "potrfBatched": lapack.potrf_batched,
    "geqrf": lapack.geqrf,
    "orgqr": lapack.orgqr,
    "ungqr": lapack.orgqr,
    "gesvd": lapack.gesvd,
}


def install(machine: Machine) -> None:
    def buffer_size(*arguments: int) -> int:
        current_stream(machine, "cuSOLVER")
        return 1

    routines = typed_routines(machine, "cuSOLVER", _ROUTINES)
    contents = {
        **routines,
        **{f"{name}_bufferSize": buffer_size for name in routines},
        "xsyevd": routine(machine, "cuSOLVER", "xsyevd", lapack.syevd),
        "xsyevd_bufferSize": lambda *arguments: (buffer_size(), 1),
        "CUSOLVER_EIG_MODE_NOVECTOR": 0,
        "CUSOLVER_EIG_MODE_VECTOR": 1,
        **dict.fromkeys(("create", "createParams"), lambda: 1),
        **dict.fromkeys(("destroy", "destroyParams"), lambda handle: None),
    }
    replace_module("cupy_backends.cuda.libs.cusolver", contents, machine)
