"""`tf.test.Benchmark`."""

from __future__ import annotations

import re
import statistics
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gpugraph.formats import protos
from gpugraph.framework.defaults import get_default_session
from gpugraph.framework.types import FeedDict
from gpugraph.platform import logs
from gpugraph.session.session import Session
from gpugraph.session.timeline import Timeline


class Benchmark:
    """A class whose methods named `benchmark...` are run by `tf.test.main` under `--benchmarks=PATTERN`."""

    @classmethod
    def is_abstract(cls) -> bool:
        """Whether `tf.test.main` passes over the class."""
        return cls is Benchmark

    def evaluate(self, tensors: Any) -> Any:
        """Runs `tensors` in the default Session, or in a new one."""
        if session := get_default_session():
            return session.run(tensors)
        with Session() as session:
            return session.run(tensors)

    def run_op_benchmark(
        self,
        sess: Session,
        op_or_tensor: Any,
        feed_dict: FeedDict | None = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        store_trace: bool = False,
        store_memory_usage: bool = True,
        name: str | None = None,
        extras: Mapping[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """Reports and returns the median time of `min_iters` runs. `mbs` is the megabytes that one run handles."""
        times = []
        for _ in range(burn_iters + min_iters):
            started_at = time.perf_counter()
            sess.run(op_or_tensor, feed_dict)
            times.append(time.perf_counter() - started_at)
        seconds = statistics.median(times[burn_iters:])
        extras = dict(extras or {})
        trace = {}
        if store_trace or store_memory_usage:
            metadata = protos.RunMetadata()
            sess.run(op_or_tensor, feed_dict, protos.RunOptions(trace_level=protos.RunOptions.FULL_TRACE), metadata)
            timeline = Timeline(metadata.step_stats)
            if store_trace:
                trace["full_trace_chrome_format"] = timeline.generate_chrome_trace_format()
            if store_memory_usage:
                peaks = timeline.analyze_step_stats(show_memory=True).allocator_maximums
                extras |= {f"allocator_maximum_num_bytes_{key}": peak.num_bytes for key, peak in peaks.items()}
        values: dict[str, Any] = {"iters": min_iters, "wall_time": seconds, "name": name, "throughput": mbs / seconds}
        self.report_benchmark(**values, extras=extras)
        return values | {"extras": extras | trace}

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: Mapping[str, Any] | None = None,
        name: str | None = None,
        metrics: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Prints a result, under `name` or that of the running benchmark."""
        callers = (frame.f_code.co_name for frame, _ in traceback.walk_stack(None))
        name = name or next((each for each in callers if each.startswith("benchmark")), "benchmark")
        figures = {"iters": iters, "wall_time": wall_time, "cpu_time": cpu_time, "throughput": throughput}
        figures |= {**(extras or {}), **{each["name"]: each["value"] for each in metrics or ()}}
        listed = ", ".join(f"{key}={value}" for key, value in figures.items() if value is not None)
        print(f"{type(self).__name__}.{name}: {listed}")


def benchmark_config() -> protos.ConfigProto:
    """A ConfigProto that asks TensorFlow's optimizer to keep the ops whose results are not used."""
    config = protos.ConfigProto()
    config.graph_options.rewrite_options.dependency_optimization = protos.RewriterConfig.OFF
    return config


def run_benchmarks(pattern: str) -> None:
    """Runs the benchmarks whose `module.Class.method` has a match for the pattern; `all` runs every one."""
    for kind in dict.fromkeys(_subclasses(Benchmark)):
        names = [name for name in dir(kind) if name.startswith("benchmark") and not kind.is_abstract()]
        for name in names:
            if pattern == "all" or re.search(pattern, f"{kind.__module__}.{kind.__name__}.{name}"):
                logs.info("Running %s.%s", kind.__name__, name)
                getattr(kind(), name)()


def _subclasses(kind: type[Benchmark]) -> Iterator[type[Benchmark]]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
