"""Stand-ins for CuPy's compiler and for cupy_backends.cuda.api.driver: loading and launching kernels."""

import ctypes
import dataclasses
import enum
import functools
import math
import struct
import sys
from collections.abc import Sequence

from .cards import Card
from .counting import nothing
from .ledger import HostCudaError, Ledger
from .machine import Machine
from .nvrtc import compile_with_nvrtc
from .status import Status
from .streams import Work
from .toolchain import NATIVE, build_library
from .translate import Source

_MAX_SHAPE = (2**31 - 1, 65535, 65535, 1024, 1024, 64, 48 << 10)  # grid, block, dynamic shared memory


class _Addresses(enum.IntEnum):
    """Where a parameter may hold addresses; launcher.h has the same list."""

    NONE = 0
    FIRST_WORD = 1
    ANY_WORD = 2


class _Export(ctypes.Structure):
    """launcher.h's Kernel."""

    _fields_ = (("run_thread", ctypes.c_void_p), ("count", ctypes.c_int), ("parameters", ctypes.c_short * 2 * 256))


@dataclasses.dataclass
class Module:
    source: Source
    card: Card


class Kernel:
    """One function of a module. It is built and loaded when `export` is first read."""

    def __init__(self, module: Module, name: str, ledger: Ledger) -> None:
        self.module = module
        self.name = name
        self._ledger = ledger

    @functools.cached_property
    def export(self) -> _Export:
        try:
            library, symbol = self.module.source.build(self.name)
            return _Export.in_dll(ctypes.CDLL(library), symbol)
        except (HostCudaError, OSError) as error:
            self._ledger.fail(f"kernel {self.name} cannot be built for the host: {error}")

    @functools.cached_property
    def parameters(self) -> list[tuple[int, int]]:
        return [tuple(parameter) for parameter in self.export.parameters[: self.export.count]]


class KernelApi:
    """Methods in camel case replace the driver's functions of the same name."""

    def __init__(self, machine: Machine, check_with_nvrtc: bool) -> None:
        self.check_with_nvrtc = check_with_nvrtc
        self._machine = machine
        self._ledger = machine.ledger
        self._handles = machine.handles
        source = "".join((NATIVE / name).read_text() for name in ("launcher.cpp", "special_functions.cpp"))
        # Kernels link against nothing, and find libm and libgcc through this library. Fibers defeat shadow stacks.
        path = build_library(
            source, "-fcf-protection=none", "-Wl,-Bsymbolic-functions,--no-as-needed", "-lm", "-lgcc_s"
        )
        self._launch = ctypes.PyDLL(path, ctypes.RTLD_GLOBAL).host_cuda_launch
        self._launch.restype = ctypes.c_char_p

    def compile_module(
        self, text: str, options: tuple[str, ...] = (), *, name_expressions: Sequence[str] | None = None, **settings
    ) -> object:
        """Replaces cupy.cuda.compiler._compile_module_with_cache. g++ runs later, when a kernel is asked for."""
        from cupy.cuda import compiler, function

        if settings.get("backend", "nvrtc") != "nvrtc" or settings.get("jitify") or settings.get("to_ltoir"):
            self._ledger.fail("only plain NVRTC modules are emulated")
        source = Source(text, options, tuple(name_expressions or ()))
        if self.check_with_nvrtc and source.is_raw and not _belongs_to_cupy(text, sys._getframe(1).f_globals):
            try:
                compile_with_nvrtc(text, [flag for flag in options if flag[:2] != "-I"], source.name_expressions)
            except compiler.CompileException as error:
                self._ledger.fail(f"NVRTC rejects a kernel:\n{error}", error)
        module = function.Module()
        module.load(b"%d" % self._handles.add(Module(source, self._machine.devices.current)))
        module._set_mapping({expression: expression for expression in source.name_expressions})
        return module

    def moduleLoadData(self, image: bytes) -> int:
        if not image.isdigit():
            self._ledger.fail("loading a cubin or PTX is not emulated")
        return int(image)

    def moduleUnload(self, module: int) -> None:
        self._handles.remove(module, Module)

    def moduleGetFunction(self, module: int, name: str) -> int:
        kernel = Kernel(self._handles.get(module, Module), name, self._ledger)
        if not self._machine.counting.skips():
            _ = kernel.export  # a kernel that cannot be built fails here, as in CUDA
        return self._handles.add(kernel)

    def ctxGetCurrent(self) -> int:
        return id(self._machine.devices.current)

    def launchKernel(self, function: int, *configuration: int) -> None:
        *shape, stream, pointers, _ = configuration
        kernel = self._handles.get(function, Kernel)
        name = f"kernel {kernel.name}"
        queue = self._machine.scheduler.local_stream(stream, name)
        if kernel.module.card is not queue.card:
            self._ledger.fail(f"{name} was loaded for another device", Status.INVALID_HANDLE.error())
        if math.prod(shape[3:6]) > 1024 or any(size > limit for size, limit in zip(shape, _MAX_SHAPE, strict=True)):
            self._ledger.fail(f"{name}: grid, block or shared memory too large: {shape}", Status.INVALID_VALUE.error())
        counts = {"kernel_launches": 1, "kernel_names": [kernel.name]}
        if self._machine.counting.skips():
            self._machine.scheduler.submit(queue, Work(name, nothing, counts=counts))
            return
        packed, addresses = self._copy_arguments(kernel, pointers)
        for address in addresses:
            self._machine.memory.require_reachable(address, queue.card, name)
        packed_shape = struct.pack("7I", *shape)

        def run() -> None:
            if fault := self._launch(ctypes.byref(kernel.export), packed_shape, packed, self._machine.is_adverse):
                self._ledger.fail(f"{name}: {fault.decode()}")

        self._machine.scheduler.submit(queue, Work(name, run, addresses, counts))

    def _copy_arguments(self, kernel: Kernel, pointers: int) -> tuple[bytes, list[int]]:
        """The arguments as the launcher wants them, and the addresses among them."""
        packed, addresses = b"", []
        table = (ctypes.c_void_p * len(kernel.parameters)).from_address(pointers) if kernel.parameters else ()
        for pointer, (size, where) in zip(table, kernel.parameters, strict=True):
            value = ctypes.string_at(pointer, size).ljust(-(-size // 16) * 16, b"\0")
            packed += value
            words = memoryview(value).cast("Q")
            if where == _Addresses.FIRST_WORD and words[0]:
                addresses.append(words[0])
            elif where == _Addresses.ANY_WORD:
                addresses += [word for word in words if word in self._machine.memory.addresses]
        return packed, addresses


def _belongs_to_cupy(text: str, caller_globals: dict) -> bool:
    """Whether a raw module is CuPy's own. Its integer matmul is asked for by compiled code, which leaves no frame."""
    return caller_globals["__name__"].partition(".")[0] in ("cupy", "cupyx") or "_tensordot_core_int" in text
