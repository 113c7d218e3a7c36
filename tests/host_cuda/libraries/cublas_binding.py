"""The work behind native/cublas.cpp, the library that cuda.pathfinder finds as "cublas"."""

import ctypes
import dataclasses
import functools

from ..cards import Card
from ..machine import Machine
from ..toolchain import NATIVE, build_library
from .gemm import Gemm, Refused, constants, header_directory

_Handler = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_int, ctypes.POINTER(ctypes.c_longlong))


@dataclasses.dataclass
class CublasHandle:
    card: Card
    stream: int = 0
    workspace: int = 0
    math_mode: int = 0
    may_sum_in_half: bool = True


class Binding:
    """Methods in camel case implement the C functions of the same name."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._handles = machine.handles
        self._handler = _Handler(self._dispatch)

    @functools.cached_property
    def library(self) -> ctypes.CDLL:
        library = ctypes.CDLL(str(build_library((NATIVE / "cublas.cpp").read_text(), f"-I{header_directory()}")))
        ctypes.c_void_p.in_dll(library, "host_cuda_handler").value = ctypes.cast(self._handler, ctypes.c_void_p).value
        return library

    def _dispatch(self, name: bytes, count: int, arguments: ctypes.Array) -> int:
        try:
            getattr(self, name.decode())(*arguments[:count])
        except Exception as error:  # no exception can pass through C
            self._machine.ledger.record(f"{name.decode()}: {error}")
            return error.status if isinstance(error, Refused) else constants()["CUBLAS_STATUS_EXECUTION_FAILED"]
        return 0

    def cublasCreate_v2(self, result: int) -> None:
        self._machine.scheduler.forbid_in_capture("cublasCreate")
        ctypes.c_void_p.from_address(result).value = self._handles.add(CublasHandle(self._machine.devices.current))

    def cublasDestroy_v2(self, handle: int) -> None:
        self._handles.remove(handle, CublasHandle)

    def cublasSetStream_v2(self, handle: int, stream: int) -> None:
        """As in cuBLAS, this discards the workspace."""
        state = self._handles.get(handle, CublasHandle)
        state.stream, state.workspace = stream, 0

    def cublasSetWorkspace_v2(self, handle: int, workspace: int, size: int) -> None:
        state = self._handles.get(handle, CublasHandle)
        if workspace % 256:
            raise Refused("INVALID_VALUE", "the workspace must be aligned to 256 bytes")
        if size:
            self._machine.memory.require_reachable(workspace, state.card, "the workspace", size)
        state.workspace = workspace if size else 0

    def cublasSetMathMode(self, handle: int, mode: int) -> None:
        flag = constants()["CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION"]
        self._handles.get(handle, CublasHandle).may_sum_in_half = not mode & flag
        mode &= ~flag
        if mode not in [constants()[f"CUBLAS_{name}_MATH"] for name in ("DEFAULT", "PEDANTIC", "TF32_TENSOR_OP")]:
            raise Refused("INVALID_VALUE", f"math mode {mode} is unknown or not emulated")
        self._handles.get(handle, CublasHandle).math_mode = mode

    def cublasGemmEx(self, handle: int, *arguments: int) -> None:
        self._submit(handle, Gemm.from_ex(*arguments))

    def cublasGemmStridedBatchedEx(self, handle: int, *arguments: int) -> None:
        self._submit(handle, Gemm.from_strided_batched_ex(*arguments))

    def _submit(self, handle: int, gemm: Gemm) -> None:
        machine, state = self._machine, self._handles.get(handle, CublasHandle)
        if state.card is not machine.devices.current:
            raise Refused("EXECUTION_FAILED", "the handle belongs to another device")
        stream = machine.scheduler.local_stream(state.stream, "a GEMM")
        tf32_mode = state.math_mode == constants()["CUBLAS_TF32_TENSOR_OP_MATH"]
        work = gemm.work(machine, stream, tf32_mode=tf32_mode, may_sum_in_half=state.may_sum_in_half)
        if state.workspace:
            machine.memory.find(state.workspace, "the workspace of a GEMM")
            work.addresses = [*work.addresses, state.workspace]
        elif stream.capture:  # cuBLAS would put allocations of its own into the graph, outside any cap
            machine.ledger.fail("a GEMM was captured without a workspace; set it after the stream")
        machine.scheduler.submit(stream, work)


def install(machine: Machine) -> None:
    from cuda import pathfinder

    binding, load_real = Binding(machine), pathfinder.load_nvidia_dynamic_lib

    def load(libname: str) -> pathfinder.LoadedDL:
        if libname != "cublas":
            return load_real(libname)
        return pathfinder.LoadedDL(binding.library._name, False, binding.library._handle, "host_cuda")

    pathfinder.load_nvidia_dynamic_lib = load
