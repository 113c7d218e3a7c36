"""Counts what a warm training step gives the simulated device, without running it.

By default this prints the table of docs/devices.md, for the steps of examples/benchmarks/workloads.py. With --models it
prints the one after it, for ResNet-50 and BERT-base at full size.
"""

import argparse
import contextlib
import math
from unittest import mock

import numpy as np

import gpugraph as tf
from tests.benchmarks import benchmark_module
from tests.host_cuda import install
from tests.op_table.checks import tier

MEMORY = 80 << 30
WORKLOAD_COLUMNS = {
    "Uploads": "uploads",
    "Graph launches": "graph_launches",
    "Kernels and GEMMs in the graph": "graph_nodes",
    "Other launches": "kernel_launches",
    "Device copies": "device_copies",
    "Downloads": "downloads",
    "Waits": "synchronizations",
}


@contextlib.contextmanager
def training(build, mode, config=None):
    """Opens a Session on a benchmark's step, and gives a function that takes one step."""
    with tier(mode), tf.Graph().as_default(), tf.device("/gpu:0"):
        step, _, feeds = build(tf, np.random.RandomState(0))
        with tf.Session(config=config) as sess:
            sess.run(tf.global_variables_initializer())
            yield lambda: sess.run(step, feeds[0] if isinstance(feeds, list) else feeds)


def count_warm_step(simulator, build, mode):
    """The Counts of the second step, and the bytes that the kernels of its graphs move."""
    from gpugraph.devices.backends.cuda.replay import GraphReplay

    with simulator.counting_only(), training(build, mode) as step:
        step()
        with mock.patch.object(GraphReplay, "__call__", autospec=True, side_effect=GraphReplay.__call__) as launch:
            with simulator.count() as counts:
                step()
            # The simulator sees only pointers, so sizes come from the launches' own operands.
            statements = [statement for call in launch.call_args_list for statement in call.args[0]._statements]
    return counts, sum(map(_bytes_moved, statements))


def _bytes_moved(statement):
    """Each operand's elements count once, and caches are ignored. GEMMs are counted apart."""
    if getattr(statement, "name", None) == "matmul":
        return 0
    total = 0
    for view in statement.loop.operands if hasattr(statement, "loop") else statement.reads + statement.writes:
        elements = math.prod(size for size, stride in zip(view.shape, view.strides, strict=True) if stride)
        total += min(elements, math.prod(view.buffer.shape)) * view.dtype.itemsize
    return total


def model_figures(simulator, build):
    """One column of the table of models."""
    compiled, kernel_bytes = count_warm_step(simulator, build, "always")
    interpreted, _ = count_warm_step(simulator, build, "off")
    return {
        "Graphs": compiled.graph_launches,
        "Kernels and GEMMs in them": compiled.graph_nodes,
        "Launches outside them": compiled.kernel_launches + compiled.gemms,
        "Device copies": compiled.device_copies,
        "GB copied": compiled.device_copied_bytes / 1e9,
        "GEMMs": compiled.graph_gemms + compiled.gemms,
        "TFLOP in GEMMs": compiled.gemm_flops / 1e12,
        "GB through GEMMs": compiled.gemm_bytes / 1e9,
        "GB through the graphs' other kernels": kernel_bytes / 1e9,
        "Peak GB": compiled.peak_bytes / 1e9,
        "Launches op by op, GEMMs aside": interpreted.kernel_launches,
        "Peak GB op by op": interpreted.peak_bytes / 1e9,
    }


def print_table(corner, headings, rows):
    print(f"| {corner} |", " | ".join(headings), "|\n|---|" + "---:|" * len(headings))
    for label, figures in rows:
        cells = (f"{each:,}" if isinstance(each, int) else f"{each:.2f}" for each in figures)
        print(f"| {label} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", action="store_true", help="count ResNet-50 and BERT-base")
    args = parser.parse_args()
    simulator = install(memory=MEMORY, check_with_nvrtc=False)
    if args.models:
        models = benchmark_module("models").FULL_MODELS
        columns = [model_figures(simulator, build) for build in models.values()]
        rows = [(label, [column[label] for column in columns]) for label in columns[0]]
        print_table("A step", [f"`{name}`" for name in models], rows)
    else:
        rows = []
        for name, build in benchmark_module("harness").ALL_WORKLOADS.items():
            counts, _ = count_warm_step(simulator, build, "always")
            rows.append((f"`{name}`", [getattr(counts, field) for field in WORKLOAD_COLUMNS.values()]))
        print_table("Workload", WORKLOAD_COLUMNS, rows)
    simulator.check()


if __name__ == "__main__":
    main()
