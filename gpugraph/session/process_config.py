"""`tf.config`: the settings of the Sessions that are given no ConfigProto."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpugraph.devices import Options, discovery
from gpugraph.session.config import options_from, process_settings


class PhysicalDevice(NamedTuple):
    """A CPU or a GPU of this machine."""

    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    """A device that ops can be placed on."""

    name: str
    device_type: str


def _of_type(devices: Sequence[PhysicalDevice], device_type: str | None) -> list[PhysicalDevice]:
    return [each for each in devices if device_type in (None, each.device_type)]


def _gpu_index(device: PhysicalDevice) -> int:
    gpus = list_physical_devices("GPU")
    if device not in gpus:
        raise ValueError(f"{device!r} is not one of this machine's GPUs, which are {gpus}.")
    return gpus.index(device)


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The CPU and the GPUs that CUDA_VISIBLE_DEVICES leaves, or those of one type."""
    counts = {"CPU": 1, "GPU": len(discovery.choose_gpus(Options()))}
    devices = [PhysicalDevice(f"/physical_device:{kind}:{n}", kind) for kind in counts for n in range(counts[kind])]
    return _of_type(devices, device_type)


def get_visible_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The physical devices that Sessions use."""
    options = options_from(None)
    gpus = list_physical_devices("GPU")
    if options.visible_device_list:
        gpus = [gpus[int(index)] for index in options.visible_device_list.split(",")]
    return _of_type(list_physical_devices("CPU") + gpus[: options.max_gpus], device_type)


def set_visible_devices(devices: PhysicalDevice | Sequence[PhysicalDevice], device_type: str | None = None) -> None:
    """Let Sessions use only these GPUs. The CPU is always visible."""
    chosen = [devices] if isinstance(devices, PhysicalDevice) else list(devices)
    if device_type in (None, "GPU"):
        indices = [_gpu_index(each) for each in chosen if each.device_type != "CPU"]
        process_settings.update(visible_device_list=",".join(map(str, indices)), max_gpus=len(indices))


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The visible devices, under the names that place ops on them."""
    return [
        LogicalDevice(f"/job:localhost/replica:0/task:0/device:{kind}:{index}", kind)
        for kind in ("CPU", "GPU")
        if device_type in (None, kind)
        for index in range(len(get_visible_devices(kind)))
    ]


def get_memory_growth(device: PhysicalDevice) -> bool:
    """Whether memory is taken as it is needed, rather than reserved."""
    _gpu_index(device)
    return options_from(None).allow_growth


def set_memory_growth(device: PhysicalDevice, enable: bool) -> None:
    """Take memory as it is needed. As in TF, this cannot differ between GPUs, so it holds for all."""
    _gpu_index(device)
    process_settings.update(allow_growth=bool(enable))


def get_soft_device_placement() -> bool:
    """Whether an op moves to another device if it cannot run where it asks to."""
    return options_from(None).allow_soft_placement


def set_soft_device_placement(enabled: bool) -> None:
    """Let an op move to another device if it cannot run where it asks to."""
    process_settings.update(allow_soft_placement=bool(enabled))


def get_log_device_placement() -> bool:
    """Whether each node's device is logged."""
    return options_from(None).log_device_placement


def set_log_device_placement(enabled: bool) -> None:
    """Log each node's device."""
    process_settings.update(log_device_placement=bool(enabled))


def get_intra_op_parallelism_threads() -> int:
    """The threads that one op may use; 0 stands for all cores."""
    return options_from(None).threads


def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """Limit the threads that one op may use."""
    process_settings.update(threads=max(num_threads, 0))


def get_inter_op_parallelism_threads() -> int:
    """The ops of a run that go on at once, which is 1."""
    return 1


def set_inter_op_parallelism_threads(num_threads: int) -> None:
    """Limit the ops of a run that go on at once. One always does, which meets any limit."""
