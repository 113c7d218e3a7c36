"""What programs ask about the machine's devices. Asking reserves no memory."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence

from gpugraph.devices import CpuBackend, Options, Runtime, discovery
from gpugraph.formats import protos
from gpugraph.framework import errors
from gpugraph.session.config import options_from


def attributes_of(runtime: Runtime) -> list[protos.DeviceAttributes]:
    """A DeviceAttributes for each of a Session's devices."""
    return [
        protos.DeviceAttributes(
            name=name, device_type=each.kind, memory_limit=each.memory_limit, physical_device_desc=each.description
        )
        for name, each in runtime.backends.items()
    ]


def list_local_devices(session_config: protos.ConfigProto | None = None) -> list[protos.DeviceAttributes]:
    """A DeviceAttributes for each device that a Session with this ConfigProto would have."""
    options = options_from(session_config)
    try:
        gpus = [(gpu, discovery.expected_cap(gpu, options)) for gpu in discovery.choose_gpus(options)]
    except ValueError as error:
        raise errors.InvalidArgumentError(None, None, str(error)) from None
    return _attributes(options.cpu_count, gpus)


def _attributes(cpu_count: int, gpus: Sequence[tuple[discovery.GpuInfo, int]]) -> list[protos.DeviceAttributes]:
    devices = [("CPU", index, CpuBackend.memory_limit, "") for index in range(cpu_count)]
    devices += [("GPU", index, cap, discovery.describe(gpu)) for index, (gpu, cap) in enumerate(gpus)]
    return [
        protos.DeviceAttributes(
            name=f"/device:{kind}:{index}", device_type=kind, memory_limit=cap, physical_device_desc=description
        )
        for kind, index, cap, description in devices
    ]


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Sequence[int] | None = None) -> bool:
    """Whether there is a usable GPU, of at least this (major, minor) compute capability. All of ours are CUDA's."""
    least = tuple(min_cuda_compute_capability or ())
    return any(gpu.compute_capability >= least for gpu in discovery.choose_gpus(Options()))


def gpu_device_name() -> str:
    """The first GPU's name, or "" if there is none."""
    return "/device:GPU:0" if is_gpu_available() else ""


def is_built_with_cuda() -> bool:
    """Whether CuPy is installed, with or without a GPU to run on."""
    return importlib.util.find_spec("cupy") is not None


def is_built_with_gpu_support() -> bool:
    """The same as `is_built_with_cuda`."""
    return is_built_with_cuda()


def is_built_with_rocm() -> bool:
    """False: AMD's GPUs are not supported."""
    return False
