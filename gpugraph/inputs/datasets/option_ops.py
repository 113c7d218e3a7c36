"""The dataset ops that leave the elements as they are: those behind `Options`, and those that gather statistics."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.devices.kernels.resources import resolved
from gpugraph.formats import protos
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.inputs.datasets.chunks import Chunk, Stream, boxed
from gpugraph.inputs.datasets.context import Context, Node
from gpugraph.inputs.datasets.definitions import ELEMENT_ATTRS, Definition, Opener, dataset_in, dataset_op
from gpugraph.inputs.handles import byte_size, define_handle, define_method

_INPUT = "input_dataset: variant"


def _with_settings(source: Definition, **settings: Any) -> Definition:
    return Definition(lambda context: source.stream(replace(context, **settings)), source.ahead)


@dataset_op(
    "OptimizeDataset",
    f"{_INPUT}, optimizations: string",
    {**ELEMENT_ATTRS, "optimization_configs": Attr(list[str], [])},
    vectors=("optimizations",),
)
def _optimized(node: Node, source: Definition, optimizations: list[bytes]) -> Definition:
    """Of TF's rewrites, these two show. The others promise speed, or allow another order."""
    if b"latency_all_edges" in optimizations:
        source = _timed_throughout(source)
    return _with_settings(source, fuses=b"shuffle_and_repeat_fusion" in optimizations)


# A dataset's functions each use one thread for their ops, and the pipeline's threads are its own.
@dataset_op("ModelDataset", _INPUT, {**ELEMENT_ATTRS, "algorithm": 0, "cpu_budget": 0})
@dataset_op("MaxIntraOpParallelismDataset", f"{_INPUT}, max_intra_op_parallelism: int64", was_experimental=True)
@dataset_op("PrivateThreadPoolDataset", f"{_INPUT}, num_threads: int64", was_experimental=True)
@dataset_op("NonSerializableDataset", _INPUT, was_experimental=True)
def _unchanged(node: Node, source: Definition, threads: int = 0) -> Definition:
    if threads < 0:
        raise ValueError(f"A number of threads cannot be negative, but is {threads}.")
    return source


for _type in ("WrapDatasetVariant", "UnwrapDatasetVariant"):
    define(_type, "input_handle: variant", "output_handle: variant", shape=scalar_shape, grad=NOT_DIFFERENTIABLE)


@host_kernel("WrapDatasetVariant", "UnwrapDatasetVariant", may_ask_for_gpu=True)
def _same_dataset(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return boxed(resolved(handle, Definition))


class StatsAggregator:
    """A histogram for each tag."""

    def __init__(self, name: str) -> None:
        self._lock = threading.Lock()
        self._counts = defaultdict[str, dict[float, int]](dict)  # whole numbers of bytes or microseconds recur

    def add(self, tag: str, value: float) -> None:
        with self._lock:
            counts = self._counts[tag]
            counts[value] = counts.get(value, 0) + 1

    def summary(self) -> bytes:
        summary = protos.Summary()
        with self._lock:
            for tag, counts in sorted(self._counts.items()):
                summary.value.add(tag=tag, histo=_histogram(*np.array(sorted(counts.items()), np.float64).T))
        return summary.SerializeToString()


def _histogram(values: np.ndarray, counts: np.ndarray) -> protos.HistogramProto:
    limits, buckets = np.unique(1.1 ** np.floor(np.log(np.maximum(values, 0.5)) / np.log(1.1) + 1), return_inverse=True)
    moments = {"num": counts.sum(), "sum": values @ counts, "sum_squares": values**2 @ counts}
    return protos.HistogramProto(
        min=values[0], max=values[-1], bucket_limit=limits, bucket=np.bincount(buckets, counts), **moments
    )


for _prefix in ("", "Experimental"):
    define_handle(f"{_prefix}StatsAggregatorHandle", "handle", {}, StatsAggregator)
    define_method(f"{_prefix}StatsAggregatorSummary", "iterator: resource", "summary: string", None, scalar_shape)


@host_kernel("StatsAggregatorSummary", "ExperimentalStatsAggregatorSummary")
def _summary(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return boxed(resolved(handle, StatsAggregator).summary())


@dataset_op(
    "SetStatsAggregatorDataset",
    f"{_INPUT}, stats_aggregator: resource, tag: string, counter_prefix: string",
    was_experimental=True,
)
def _aggregated(node: Node, source: Definition, aggregator: StatsAggregator, prefix: bytes, _: bytes) -> Definition:
    start = f"{prefix.decode()}::" if prefix else ""
    return _with_settings(source, record=lambda tag, value: aggregator.add(start + tag, value))


def _measured(source: Definition, tag: str, measure: Callable[[Chunk, float], float]) -> Opener:
    """Records `measure(element, seconds that it took)` for each element."""

    def stream(context: Context) -> Stream:
        cursor = source.cursor(context)
        while True:
            started_at = time.perf_counter()
            if (item := cursor.take(1)) is None:
                return
            if context.record and not isinstance(item, Exception):
                context.record(tag, measure(item, time.perf_counter() - started_at))
            yield item

    return stream


def _microseconds(element: Chunk, seconds: float) -> float:
    return round(seconds * 1e6)


@dataset_op("LatencyStatsDataset", f"{_INPUT}, tag: string", was_experimental=True)
def _latency(node: Node, source: Definition, tag: bytes) -> Opener:
    return _measured(source, tag.decode(), _microseconds)


@dataset_op("BytesProducedStatsDataset", f"{_INPUT}, tag: string", was_experimental=True)
def _bytes_produced(node: Node, source: Definition, tag: bytes) -> Opener:
    return _measured(source, tag.decode(), lambda element, seconds: sum(map(byte_size, element)))


def _timed_throughout(source: Definition) -> Definition:
    """The same pipeline, with the latency of each stage recorded."""
    if (recipe := source.recipe) is None:
        return source
    values = [boxed(_timed_throughout(inner)) if (inner := dataset_in(each)) else each for each in recipe.values]
    remade = recipe._replace(values=values).made()
    tag = f"record_latency::{recipe.node.name.rpartition('/')[2]}"
    fused = remade.before_repeat and Definition(_measured(remade.before_repeat, tag, _microseconds))
    return Definition(_measured(remade, tag, _microseconds), before_repeat=fused)
