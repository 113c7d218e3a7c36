"""Turns the StepStats of a traced run into Chrome's trace format, which https://ui.perfetto.dev opens."""

from __future__ import annotations

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gpugraph.formats import protos
from gpugraph.framework.graph import Graph
from gpugraph.session.run_metadata import MEMBER_MARK

_LABEL = re.compile(rf".*? = (?P<op>\w+)\((?P<inputs>.*)\)(?:{MEMBER_MARK}(?P<group>\S+))?", re.DOTALL)
_ALLOCATORS_PID = 0


class AllocationMaximum(NamedTuple):
    """An allocator's peak: when it came, its size, and the nodes whose outputs made it up."""

    timestamp: int
    num_bytes: int
    tensors: set[str]


class ChromeTrace(NamedTuple):
    """The events of a trace."""

    events: list[dict[str, Any]]

    def format_to_string(self, pretty: bool = False) -> str:
        """The trace as JSON."""
        return json.dumps({"traceEvents": self.events}, indent=2 if pretty else None)


class StepStatsAnalysis(NamedTuple):
    """A trace, and the peak of each allocator by name."""

    chrome_trace: ChromeTrace
    allocator_maximums: dict[str, AllocationMaximum]


class _Bar(NamedTuple):
    """An op or a fused group, in its place in the trace."""

    stats: protos.NodeExecStats
    op: str
    inputs: list[str]
    members: list[str]
    place: dict[str, int]


class Timeline:
    """The picture of one traced run. The StepStats hold all that it needs, so `graph` goes unused."""

    def __init__(self, step_stats: protos.StepStats, graph: Graph | None = None) -> None:
        if not isinstance(step_stats, protos.StepStats):
            raise TypeError(f"step_stats must be a StepStats, as run_metadata.step_stats is, not {type(step_stats)}")
        self._devices = step_stats.dev_stats

    def generate_chrome_trace_format(self, show_dataflow: bool = True, show_memory: bool = False) -> str:
        """JSON with a bar for each op or fused group, arrows for the values between them, and curves of memory."""
        return self.analyze_step_stats(show_dataflow, show_memory).chrome_trace.format_to_string(pretty=True)

    def analyze_step_stats(self, show_dataflow: bool = True, show_memory: bool = True) -> StepStatsAnalysis:
        """The trace and, with `show_memory`, the peaks."""
        events = []
        bars = list[_Bar]()
        for pid, device in enumerate(self._devices, _ALLOCATORS_PID + 1):
            events.append(_process(pid, f"{device.device} Compute"))
            bars += _bars(device.node_stats, pid)
        bars.sort(key=lambda bar: (bar.stats.all_start_micros, bar.stats.all_start_nanos))
        events += map(_bar_event, bars)
        if show_dataflow:
            events += _arrows(bars)
        curves, peaks = _memory(bars) if show_memory else ([], {})
        return StepStatsAnalysis(ChromeTrace(events + curves), peaks)


def _process(pid: int, name: str) -> dict[str, Any]:
    return {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}


def _bars(node_stats: Iterable[protos.NodeExecStats], pid: int) -> list[_Bar]:
    """One device's bars, each in the first lane that is free."""
    bars: list[_Bar] = []
    lane_ends: list[int] = []
    for stats in sorted(node_stats, key=lambda stats: stats.all_start_micros):
        label = _LABEL.fullmatch(stats.timeline_label)
        if label and label["group"] and bars:  # members come right after their group
            bars[-1].members.append(f"{stats.node_name} ({label['op']})")
            continue
        start = stats.all_start_micros
        lane = next((lane for lane, end in enumerate(lane_ends) if end <= start), len(lane_ends))
        lane_ends[lane : lane + 1] = [start + stats.all_end_rel_micros]
        op, inputs = (label["op"], label["inputs"]) if label else (stats.node_name, "")
        bars.append(_Bar(stats, op, inputs.split(", ") if inputs else [], [], {"pid": pid, "tid": lane, "ts": start}))
    return bars


def _bar_event(bar: _Bar) -> dict[str, Any]:
    args: dict[str, str | int | list[str]] = {"name": bar.stats.node_name, "op": bar.op}
    args.update({f"input{position}": name for position, name in enumerate(bar.inputs)})
    for output in bar.stats.output:
        tensor = output.tensor_description
        dtype = protos.DataType.Name(tensor.dtype).removeprefix("DT_").lower()
        args[f"output{output.slot}"] = f"{dtype} {[dim.size for dim in tensor.shape.dim]}"
    if bar.stats.memory:
        args["allocated_bytes"] = sum(memory.total_bytes for memory in bar.stats.memory)
    if bar.members:
        args["members"] = bar.members
    return {"ph": "X", "cat": "Op", "name": bar.op, **bar.place, "dur": bar.stats.all_end_rel_micros, "args": args}


def _arrows(bars: list[_Bar]) -> Iterator[dict[str, Any]]:
    latest: dict[str, _Bar] = {}  # in a loop, a name comes once a turn
    numbers = itertools.count()
    for bar in bars:
        for name in bar.inputs:
            if source := latest.get(name):
                arrow = {"cat": "DataFlow", "name": name, "id": next(numbers)}
                yield {"ph": "s", **arrow, **source.place}
                yield {"ph": "f", "bp": "e", **arrow, **bar.place}
        latest[bar.stats.node_name] = bar


def _memory(bars: list[_Bar]) -> tuple[list[dict[str, Any]], dict[str, AllocationMaximum]]:
    """A curve of the bytes that the run holds in each allocator, and its peak."""
    changes = defaultdict(list)
    for bar in bars:
        for memory in bar.stats.memory:
            for record in memory.allocation_records:
                changes[memory.allocator_name].append((record.alloc_micros, record.alloc_bytes, bar.stats.node_name))
    events = [_process(_ALLOCATORS_PID, "Allocators")]
    peaks = {}
    for allocator, records in changes.items():
        records.sort(key=lambda record: record[0])
        totals = list(itertools.accumulate(size for _, size, _ in records))
        curve = {"ph": "C", "cat": "Memory", "name": allocator, "pid": _ALLOCATORS_PID, "tid": 0}
        events += [{**curve, "ts": at[0], "args": {"bytes": total}} for at, total in zip(records, totals, strict=True)]
        peak = totals.index(max(totals))
        held = Counter[str]()
        for _, size, name in records[: peak + 1]:
            held[name] += size
        peaks[allocator] = AllocationMaximum(records[peak][0], totals[peak], set(+held))
    return events, peaks
