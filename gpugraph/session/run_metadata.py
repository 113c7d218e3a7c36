"""Fills a RunMetadata with what RunOptions ask for."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gpugraph.devices import profiling
from gpugraph.formats import protos
from gpugraph.formats.tensors import data_type, shape_to_proto
from gpugraph.framework import errors

MEMBER_MARK = " in "  # ends a fused node's label, before its group's name


class Tracing(NamedTuple):
    """What a traced run asks of the tasks of a cluster, and where their traces go."""

    level: int
    traces: list[protos.StepStats]


class _Current(threading.local):
    tracing: Tracing | None = None


current = _Current()


@contextmanager
def filled(run_metadata: protos.RunMetadata, options: protos.RunOptions | None) -> Iterator[None]:
    """Replace the contents of `run_metadata` with those of the run in the block, if it succeeds."""
    if not isinstance(run_metadata, protos.RunMetadata):
        raise TypeError(f"run_metadata must be a tf.RunMetadata, but got {type(run_metadata)}")
    if options is not None and options.output_partition_graphs:
        problem = (
            "output_partition_graphs is not supported: gpugraph does not cut a graph into a graph for each device."
        )
        raise errors.UnimplementedError(None, None, f"{problem} trace_level and log_device_placement show the devices.")
    if options is None or options.trace_level == options.NO_TRACE:
        yield
        run_metadata.Clear()
        return
    outer = current.tracing
    tracing = current.tracing = Tracing(options.trace_level, [])
    try:
        with profiling.recorded(op_by_op=options.trace_level == options.SOFTWARE_TRACE) as recording:
            yield
    finally:
        current.tracing = outer
    if recording.entries >= profiling.MAX_ENTRIES:
        logging.getLogger("tensorflow").warning("The trace holds only the run's first %d ops.", recording.entries)
    run_metadata.Clear()
    devices: dict[str, protos.DeviceStepStats] = {}

    def stats_of(device: str) -> protos.DeviceStepStats:
        if device not in devices:
            devices[device] = run_metadata.step_stats.dev_stats.add(device=device)
        return devices[device]

    for event in sorted(recording.events, key=lambda event: event.start):
        _add_event(stats_of(event.device), event)
    for stats in (each for trace in tracing.traces for each in trace.dev_stats):
        stats_of(stats.device).MergeFrom(stats)


def _add_event(device: protos.DeviceStepStats, event: profiling.Event) -> None:
    # A node's `all_` times are the span that it ran in. Its `op_` times are its own share, so they can be summed.
    micros = event.end // 1000 - event.start // 1000
    nanos = event.end - event.start
    span = {
        "all_start_micros": event.start // 1000,
        "all_start_nanos": event.start,
        "all_end_rel_micros": micros,
        "all_end_rel_nanos": nanos,
        "thread_id": threading.get_native_id() & 0xFFFFFFFF,
    }
    label = f"{event.name} = {event.type}({', '.join(event.inputs)})"
    stats = device.node_stats.add(node_name=event.name, timeline_label=label, **span)
    if event.type != "While":  # a loop's time is that of the nodes inside it
        stats.op_end_rel_micros = micros
        stats.op_end_rel_nanos = nanos
    _add_memory(stats, event)
    for name, op_type in event.members.items():
        device.node_stats.add(node_name=name, timeline_label=f"{name} = {op_type}(){MEMBER_MARK}{event.name}", **span)


def _add_memory(stats: protos.NodeExecStats, event: profiling.Event) -> None:
    def allocator(output: profiling.Output) -> str:
        return event.device.rpartition("device:")[2].replace(":", "_") if output.is_on_gpu else "cpu"

    used: dict[str, protos.AllocatorMemoryUsed] = {}
    for output in event.outputs:
        name = allocator(output)
        requested = math.prod(output.shape) * output.dtype.itemsize
        allocation = {"requested_bytes": requested, "allocated_bytes": output.allocated, "allocator_name": name}
        description = {"dtype": data_type(output.dtype), "shape": shape_to_proto(output.shape)}
        stats.output.add(slot=output.slot, tensor_description={**description, "allocation_description": allocation})
        if output.allocated:
            if name not in used:
                used[name] = stats.memory.add(allocator_name=name)
            memory = used[name]
            memory.total_bytes = memory.peak_bytes = memory.live_bytes = memory.total_bytes + output.allocated
            memory.allocation_records.add(alloc_micros=event.start // 1000, alloc_bytes=output.allocated)
    for nanos, output in event.frees:
        used[allocator(output)].allocation_records.add(alloc_micros=nanos // 1000, alloc_bytes=-output.allocated)
