"""Reads a ConfigProto into the device layer's options."""

from __future__ import annotations

from typing import Any

from gpugraph.devices import Options
from gpugraph.formats import protos


def options_from(config: Any) -> Options:
    """The options that a ConfigProto, or None, asks for."""
    if config is None:
        return Options()
    if not isinstance(config, protos.ConfigProto):
        raise TypeError(f"config must be a tf.ConfigProto, but got {type(config)}")
    return Options(
        cpu_count=max(config.device_count.get("CPU", 1), 1),
        max_gpus=config.device_count.get("GPU"),
        visible_device_list=config.gpu_options.visible_device_list,
        memory_fraction=config.gpu_options.per_process_gpu_memory_fraction,
        allow_growth=config.gpu_options.allow_growth,
        allow_soft_placement=config.allow_soft_placement,
        log_device_placement=config.log_device_placement,
        threads=config.intra_op_parallelism_threads,
    )
