"""NumPy stand-ins for the precompiled GPU libraries that CuPy calls."""

from ..hooks import refusal
from ..machine import Machine
from . import batched_solvers, cublas, cublas_binding, cudnn, cufft, cusolver, nccl, thrust
from .modules import replace_module


def install(machine: Machine, with_nccl: bool) -> None:
    """Puts the stand-ins in place. CuPy has been imported, but has not yet loaded these libraries."""
    import cupy

    cublas.install(machine)
    cublas_binding.install(machine)
    cudnn.install(machine)
    cufft.install(machine)
    cusolver.install(machine)
    batched_solvers.install(machine)
    thrust.install(machine)
    nccl.install(machine, with_nccl)
    for name in ("curand", "cusparse"):
        replace_module(f"cupy_backends.cuda.libs.{name}", {}, machine)
    for name in ("default_rng", "Generator", "XORWOW", "MRG32k3a", "Philox4x3210"):  # these hold GPU machine code
        setattr(cupy.random, name, refusal(f"cupy.random.{name}", machine.ledger))
