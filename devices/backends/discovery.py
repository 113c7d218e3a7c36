"""Which GPUs can be used, and if none, why not. Nothing is asked of the machine until a Session or a user asks."""

from __future__ import annotations

import functools
import logging
import os
import threading
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ..kernels.xp import Array
from ..support.options import Options
from .cuda import probing
from .cuda.probing import Driver, GpuInfo, Unusable

# The compute capabilities that NVRTC compiles for.
_OLDEST_FOR_CUDA_12 = (5, 0)
_OLDEST_FOR_CUDA_13 = (7, 5)
_lock = threading.Lock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@dataclass
class Inventory:
    """What was found. CUDA reads its environment once, so this holds for the rest of the process."""

    driver: Driver | None = None
    gpus: list[GpuInfo] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # for each GPU that is not used, or for all of them
    works: dict[GpuInfo, bool] = field(default_factory=dict)  # the GPUs that have been tried
    has_warned: bool = False
    process: int = field(default_factory=os.getpid)

    def reject(self, names: str, problem: Unusable, remedy: str = "") -> None:
        """Note why some GPUs cannot be used, and what to do. The first such note is also a warning."""
        self.reasons.append(f"{names} cannot be used: {problem}. {remedy or _what_to_install(self)}")
        if not self.has_warned:
            self.has_warned = True
            logging.getLogger("tensorflow").warning("%s Running without it.", self.reasons[-1])


def inventory() -> Inventory:
    """The machine's GPUs."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is not None and setting.strip() in ("", "-1"):
        return Inventory(reasons=[_hidden_by(setting)])
    with _lock:
        found = _take_inventory()
        if found.gpus and found.process != os.getpid():
            names = ", ".join(gpu.name for gpu in found.gpus)
            found.gpus = []
            found.has_warned = False
            found.reject(
                names,
                Unusable("this process was forked after its parent had started CUDA"),
                "Fork before the first Session or device query, or use multiprocessing's start method 'spawn'.",
            )
        return found


@functools.cache
def _take_inventory() -> Inventory:
    found = Inventory(probing.find_driver())
    names = ", ".join(found.driver.gpu_names) if found.driver else ""
    if not (found.driver or probing.may_have_cuda()):
        found.reasons.append("No NVIDIA driver was found.")
        return found
    try:
        found.gpus = probing.find_gpus()
    except Unusable as problem:
        if names:
            found.reject(names, problem)
        else:
            found.reasons.append(f"{problem}.")
        return found
    if not found.gpus:
        if setting := os.environ.get("CUDA_VISIBLE_DEVICES"):
            found.reasons.append(_hidden_by(setting))
        elif names:
            found.reject(names, Unusable("CUDA finds no device"))
        else:
            found.reasons.append("CUDA finds no device.")
    return found


def choose_gpus(options: Options) -> list[GpuInfo]:
    """The working GPUs that a Session with these options gets, as GPU:0, GPU:1 and so on."""
    if options.max_gpus == 0:
        return []
    found = inventory()
    if not found.gpus:
        return []
    if not 0 <= options.memory_fraction <= 1:
        raise ValueError(f"per_process_gpu_memory_fraction is {options.memory_fraction}; it must be from 0 to 1.")
    chosen: list[GpuInfo] = []
    for gpu in _listed(found.gpus, options.visible_device_list):
        if len(chosen) != options.max_gpus and _works(found, gpu):
            chosen.append(gpu)
    return chosen


def expected_cap(gpu: GpuInfo, options: Options) -> int:
    """The bytes of a chosen GPU that a Session opened now could use."""
    from .cuda.gpu import shared_gpu

    return shared_gpu(gpu).expected_cap(options.memory_fraction)


def free_memory(gpu: GpuInfo) -> int:
    """The bytes that are free on a chosen GPU now, as CUDA sees it."""
    from .cuda.gpu import shared_gpu

    return shared_gpu(gpu).free_memory()


def free_memory_by_nvml(gpu: GpuInfo) -> int:
    """The bytes that are free on a GPU now, as nvidia-smi shows it."""
    return probing.free_memory(gpu)


class GpuArray(Array, Protocol):
    """The GPU backend's kind of array."""

    def get(self) -> np.ndarray:
        """A copy on the host."""


def as_gpu_array(value: object, dtype: np.dtype) -> GpuArray:
    """An object with the CUDA array interface, as the GPU backend's kind of array."""
    try:
        from .cuda.foreign import as_cupy
    except ImportError as error:
        raise TypeError(f"it is on a GPU, and CuPy cannot be imported ({error})") from None
    return as_cupy(value, dtype)


def _listed(gpus: list[GpuInfo], visible_device_list: str) -> list[GpuInfo]:
    if not visible_device_list:
        return gpus
    entries = [entry.strip() for entry in visible_device_list.split(",")]
    for entry in entries:
        if not entry.isdecimal():
            raise ValueError(f"Could not parse entry in 'visible_device_list': '{entry}' in '{visible_device_list}'")
        if int(entry) >= len(gpus):
            raise ValueError(
                f"'visible_device_list' listed an invalid GPU id '{entry}' but visible device count is {len(gpus)}"
            )
    listed = [gpus[int(entry)] for entry in entries]
    if len(set(listed)) < len(listed):
        raise ValueError(f"visible_device_list contained a duplicate entry: {visible_device_list}")
    return listed


def _works(found: Inventory, gpu: GpuInfo) -> bool:
    with _lock:
        if gpu not in found.works:
            try:
                probing.try_gpu(gpu)
                found.works[gpu] = True
            except Unusable as problem:
                found.works[gpu] = False
                found.reject(f"{gpu.name} at {gpu.bus_id}", problem)
        return found.works[gpu]


def _hidden_by(setting: str) -> str:
    return f"CUDA_VISIBLE_DEVICES={setting!r} shows no GPU."


def _what_to_install(found: Inventory) -> str:
    """The oldest GPU decides as much as the driver: one for CUDA 13 still runs GPUs that its compiler refuses."""
    driver = found.driver
    capabilities = [*(driver.compute_capabilities if driver else ()), *(gpu.compute_capability for gpu in found.gpus)]
    supported = [each for each in capabilities if each >= _OLDEST_FOR_CUDA_12]
    if capabilities and not supported:
        return "CuPy needs a GPU of compute capability 5.0 or more."
    if driver and driver.cuda_major < 12:
        return f"Driver {driver.version} is too old: install one for CUDA 12 or later."
    has_old_gpu = any(each < _OLDEST_FOR_CUDA_13 for each in supported)
    major = 13 if driver and driver.cuda_major >= 13 and not has_old_gpu else 12
    advice = f"`pip install 'cupy-cuda{major}x[ctk]>=14.2,<15'` installs CuPy and the CUDA libraries for this machine."
    if has_old_gpu:
        advice = f"Below compute capability 7.5, only CUDA 12 works. {advice}"
    if major == 12:  # where both are installed, CuPy loads the libraries of CUDA 13
        advice += " First uninstall CuPy for CUDA 13 and its nvidia-* libraries, if any, or use a new environment."
    return advice


def describe(gpu: GpuInfo) -> str:
    """A GPU as TF's logs and device lists describe it."""
    major, minor = gpu.compute_capability
    place = f"pci bus id: {gpu.bus_id.lower()}"
    return f"device: {gpu.ordinal}, name: {gpu.name}, {place}, compute capability: {major}.{minor}"
