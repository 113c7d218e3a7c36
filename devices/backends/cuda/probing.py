"""Asks NVML and CUDA what this machine has. CuPy and pynvml are imported only here and now, when asked."""

from __future__ import annotations

import ctypes
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import ModuleType

_DRIVER_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_NO_DEVICE = 100  # cudaErrorNoDevice


class Unusable(Exception):
    """Why CUDA, or one GPU, cannot be used."""


@dataclass(frozen=True)
class GpuInfo:
    """A GPU that CUDA shows."""

    ordinal: int  # CUDA's number for it, after CUDA_VISIBLE_DEVICES
    name: str
    bus_id: str
    compute_capability: tuple[int, int]
    total_memory: int
    free_memory: int | None  # when it was found; None where NVML does not tell
    nvml_index: int | None  # its number in nvidia-smi


@dataclass(frozen=True)
class Driver:
    """What NVML says of the driver."""

    version: str
    cuda_major: int  # the newest CUDA that it can run
    gpu_names: tuple[str, ...]
    compute_capabilities: tuple[tuple[int, int], ...] = ()  # of the GPUs that tell


@contextmanager
def _nvml() -> Iterator[ModuleType]:
    import pynvml

    pynvml.nvmlInit()
    try:
        yield pynvml
    finally:
        pynvml.nvmlShutdown()


def find_driver() -> Driver | None:
    """The NVIDIA driver, if NVML can reach one.

    NVML is optional, and does not fail with NVMLError alone: under WSL2, driver 555 gives names that are not UTF-8.
    """
    with suppress(Exception), _nvml() as nvml:
        names = ["An NVIDIA GPU"] * nvml.nvmlDeviceGetCount()
        capabilities = []
        for index in range(len(names)):
            with suppress(Exception):
                names[index] = nvml.nvmlDeviceGetName(nvml.nvmlDeviceGetHandleByIndex(index))
            with suppress(Exception):
                capabilities.append(nvml.nvmlDeviceGetCudaComputeCapability(nvml.nvmlDeviceGetHandleByIndex(index)))
        cuda_major = nvml.nvmlSystemGetCudaDriverVersion() // 1000
        return Driver(nvml.nvmlSystemGetDriverVersion(), cuda_major, tuple(names), tuple(capabilities))
    return None


def may_have_cuda() -> bool:
    """Whether CuPy, whose import takes a second, is worth asking on a machine without NVML."""
    if sys.modules.get("cupy"):
        return True
    try:
        ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError:
        return False
    return True


def find_gpus() -> list[GpuInfo]:
    """The GPUs in CUDA's order, which applies CUDA_VISIBLE_DEVICES. No context is created on any of them."""
    try:
        from cupy.cuda import runtime
    except Exception as error:  # a broken installation fails in many ways
        is_absent = isinstance(error, ModuleNotFoundError) and not importlib.util.find_spec("cupy")
        raise Unusable("CuPy is not installed" if is_absent else f"CuPy cannot be imported ({_brief(error)})") from None
    try:
        return [_info(runtime, ordinal) for ordinal in range(runtime.getDeviceCount())]
    except runtime.CUDARuntimeError as error:
        if error.status == _NO_DEVICE:
            return []
        raise Unusable(f"CUDA cannot start ({_brief(error)})") from None


def _info(runtime: ModuleType, ordinal: int) -> GpuInfo:
    properties = runtime.getDeviceProperties(ordinal)
    bus_id = runtime.deviceGetPCIBusId(ordinal)
    name = properties["name"].decode(errors="replace")
    total = properties["totalGlobalMem"]
    free = index = None
    with suppress(Exception), _nvml() as nvml:  # CUDA's own answers stand where NVML has none
        handle = nvml.nvmlDeviceGetHandleByPciBusId(bus_id)  # NVML's order is not CUDA's
        index = nvml.nvmlDeviceGetIndex(handle)
        if "MIG" not in name:  # for a slice of a GPU, the bus id leads to the whole GPU
            memory = nvml.nvmlDeviceGetMemoryInfo(handle)
            total = memory.total
            free = memory.free
            name = nvml.nvmlDeviceGetName(handle)
    return GpuInfo(ordinal, name, bus_id, (properties["major"], properties["minor"]), total, free, index)


def free_memory(gpu: GpuInfo) -> int:
    """NVML's count of a GPU's free bytes."""
    with _nvml() as nvml:
        return nvml.nvmlDeviceGetMemoryInfo(nvml.nvmlDeviceGetHandleByIndex(gpu.nvml_index)).free


def try_gpu(gpu: GpuInfo) -> None:
    """Raise Unusable unless the GPU runs a new kernel and a matmul. CuPy imports even without a toolkit."""
    import cupy

    from .current import switch_back, switch_to

    try:
        previous = switch_to(gpu.ordinal)
        pool = cupy.cuda.MemoryPool()
        try:
            with cupy.cuda.using_allocator(pool.malloc):
                result = (cupy.ones((2, 2), "float32") @ cupy.ones((2, 2), "float32")).tolist()
        finally:
            pool.free_all_blocks()
            switch_back(previous)
    except Exception as error:
        raise Unusable(f"CuPy cannot run a kernel on it ({_brief(error)})") from None
    if result != [[2, 2], [2, 2]]:
        raise Unusable("it computed a wrong matmul")


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
