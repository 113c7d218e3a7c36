"""Reads a ConfigProto into the device layer's options."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from gpugraph.devices import Options, Runtime, switch_from_environment
from gpugraph.formats import protos
from gpugraph.framework import errors

process_settings: dict[str, Any] = {}  # the Options that `tf.config` has set, for Sessions without a ConfigProto
# What `enable_mixed_precision_graph_rewrite` has set, for all Sessions whose ConfigProto leaves it open.
process_rewrites: dict[str, bool] = {}


def options_from(config: protos.ConfigProto | None) -> Options:
    """The options that a ConfigProto, or None, asks for. docs/devices.md lists the fields that are only hints."""
    if config is None:
        options = Options(**process_settings)
        return replace(options, allow_growth=_allows_growth(options.allow_growth), mixed_precision=_mixes_precision())
    if not isinstance(config, protos.ConfigProto):
        raise TypeError(f"A Session's `config` takes a tf.ConfigProto, not a {type(config)}")
    cpu_count = config.device_count.get("CPU", 1)
    max_gpus = config.device_count.get("GPU", -1)
    gpu = config.gpu_options
    if cpu_count < 1:
        raise errors.NotFoundError(None, None, f"No CPU devices are available: device_count['CPU'] is {cpu_count}.")
    if gpu.experimental.virtual_devices:
        problem = "gpu_options.experimental.virtual_devices is not supported. To cap a GPU's memory, set"
        raise errors.UnimplementedError(None, None, f"{problem} per_process_gpu_memory_fraction.")
    return Options(
        cpu_count=cpu_count,
        max_gpus=None if max_gpus < 0 else max_gpus,
        visible_device_list=gpu.visible_device_list,
        memory_fraction=gpu.per_process_gpu_memory_fraction,
        allow_growth=_allows_growth(gpu.allow_growth),
        allow_soft_placement=config.allow_soft_placement,
        log_device_placement=config.log_device_placement,
        mixed_precision=_mixes_precision(config.graph_options.rewrite_options.auto_mixed_precision),
        threads=max(config.intra_op_parallelism_threads, 0),
    )


def _allows_growth(configured: bool) -> bool:
    return switch_from_environment("TF_FORCE_GPU_ALLOW_GROWTH", configured)


def _mixes_precision(toggle: int = 0) -> bool:
    """The ConfigProto decides if it can. The two variables are those of NVIDIA's containers."""
    if toggle:
        return toggle != protos.RewriterConfig.OFF
    both = switch_from_environment("TF_ENABLE_AUTO_MIXED_PRECISION")
    by_environment = switch_from_environment("TF_ENABLE_AUTO_MIXED_PRECISION_GRAPH_REWRITE", both)
    return process_rewrites.get("auto_mixed_precision", by_environment)


def open_runtime(config: protos.ConfigProto | None) -> Runtime:
    """The devices that a ConfigProto, or None, asks for."""
    options = options_from(config)
    try:
        return Runtime(options)
    except ValueError as error:
        raise errors.InvalidArgumentError(None, None, str(error)) from None
