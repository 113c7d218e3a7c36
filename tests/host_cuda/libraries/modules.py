"""What the library stand-ins share."""

import functools
import importlib
import sys
from collections.abc import Callable
from types import ModuleType

import numpy as np
from ml_dtypes import bfloat16

from ..hooks import refusal
from ..machine import Machine
from ..memory import view
from ..streams import Stream, Work

# By cudaDataType.
DATA_TYPES = {0: np.float32, 1: np.float64, 2: np.float16, 4: np.complex64, 5: np.complex128, 14: bfloat16}
PREFIXES = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}


def replace_module(name: str, contents: dict[str, object], machine: Machine) -> None:
    """Makes `name` import as a module of these contents, whose other functions fail when called."""

    def missing(attribute: str) -> Callable:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return refusal(f"{name}.{attribute}", machine.ledger)

    module = sys.modules[name] = ModuleType(name)
    vars(module).update(contents, __getattr__=missing)
    package, _, leaf = name.rpartition(".")
    setattr(importlib.import_module(package), leaf, module)


def current_stream(machine: Machine, library: str) -> Stream:
    """CuPy's current stream, for a library that CuPy refuses to call during capture."""
    import cupy

    stream = machine.scheduler.local_stream(cupy.cuda.get_current_stream().ptr, library)
    if stream.capture:
        raise NotImplementedError(f"calling {library} API during stream capture is currently unsupported")
    return stream


def run_now(machine: Machine, stream: Stream, name: str, function: Callable[[], object]) -> None:
    """Runs a library routine after the stream's earlier work. As on a GPU, bad numbers raise no warning."""
    run = machine.unless_counting(np.errstate(all="ignore")(function))
    machine.scheduler.submit(stream, Work(name, run, counts={"library_calls": 1}))
    machine.scheduler.finish([stream])


def routine(machine: Machine, library: str, name: str, function: Callable) -> Callable:
    """`function` as a routine of cuBLAS or cuSOLVER, which takes a handle before its arguments."""

    def call(handle: int, *arguments: int) -> None:
        run_now(machine, current_stream(machine, library), name, lambda: function(*arguments))

    call.__name__ = name  # CuPy puts it in its messages
    return call


def typed_routines(machine: Machine, library: str, functions: dict[str, Callable]) -> dict[str, Callable]:
    """The s, d, c and z routines of functions whose first parameter is the dtype."""
    return {
        prefix + name: routine(machine, library, prefix + name, functools.partial(function, dtype))
        for name, function in functions.items()
        for prefix, dtype in PREFIXES.items()
    }


def matrix(address: int, dtype: type, rows: int, columns: int, leading: int) -> np.ndarray:
    """A column-major matrix."""
    return view(address, dtype, (rows, columns), (1, leading))


def pointers(address: int, count: int) -> list[int]:
    return view(address, np.uintp, (count,)).tolist()


def transposed(matrices: np.ndarray, operation: int) -> np.ndarray:
    """Applies a cublasOperation_t."""
    return matrices if operation == 0 else matrices.mT if operation == 1 else matrices.mT.conj()
