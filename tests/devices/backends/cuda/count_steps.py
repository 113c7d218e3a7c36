"""Counts what a warm training step gives the simulated device, without running it.

By default this prints the table of docs/devices.md, for the steps of examples/benchmarks/workloads.py. With --models it
prints the one after it, for the given models of models.py or real_models.py; by default, ResNet-50 and BERT-base.
"""

import argparse
import contextlib
import math
from collections import Counter
from unittest import mock

import numpy as np

import gpugraph as tf
from gpugraph.devices.codegen.views import Role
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


def all_models():
    """By name, a function from `tf` and a random state to a step, its loss and its feeds."""
    real = benchmark_module("real_models")

    def adapted(build):
        def on_default_devices(tf, rng):
            with tf.device(None):  # some have ops that run only on the host
                return build(real.Builder(tf, 1))

        return on_default_devices

    return benchmark_module("models").MODELS | {name: adapted(build) for name, build in real.REAL_MODELS.items()}


@contextlib.contextmanager
def training(build, mode, config=None):
    """Opens a Session on a benchmark's step, and gives a function that takes one step."""
    with tier(mode), tf.Graph().as_default(), tf.device("/gpu:0"):
        step, _, feeds = build(tf, np.random.RandomState(0))
        with tf.Session(config=config) as sess:
            sess.run(tf.global_variables_initializer())
            yield lambda: sess.run(step, feeds[0] if isinstance(feeds, list) else feeds)


def watch_warm_step(simulator, build, mode, config=None):
    """The Counts of the second step, and the statements of the graphs that it launches."""
    from gpugraph.devices.backends.cuda.replay import GraphReplay

    with simulator.counting_only(), training(build, mode, config) as step:
        step()
        with mock.patch.object(GraphReplay, "__call__", autospec=True, side_effect=GraphReplay.__call__) as launch:
            with simulator.count() as counts:
                step()
            return counts, [statement for call in launch.call_args_list for statement in call.args[0]._statements]


def count_warm_step(simulator, build, mode, config=None):
    """The Counts of the second step, and the bytes that the kernels of its graphs move."""
    counts, statements = watch_warm_step(simulator, build, mode, config)
    # The simulator sees only pointers, so sizes come from the launches' own operands.
    return counts, sum(map(bytes_moved, statements))


def bytes_moved(statement):
    """Each element counts once if it is read, and once if it is written. GEMMs and convolutions are counted apart."""
    name = getattr(statement, "name", None)
    if name in ("matmul", "convolution"):
        return 0
    if name == "take":  # only the rows that it picks are read
        return 2 * _bytes_of(statement.writes[0]) + _bytes_of(statement.reads[1])
    if name in ("scatter_add", "scatter_set"):
        return 3 * _bytes_of(statement.reads[1]) + _bytes_of(statement.reads[0])
    parts = [job.loop for job in statement.jobs] if name is None else [statement]
    return sum(_bytes_of(view) for part in parts for views in (part.reads, part.writes) for view in set(views))


def _bytes_of(view):
    if view.buffer.role is Role.INDEX:
        return 0
    return min(view.distinct_size, math.prod(view.buffer.shape)) * view.dtype.itemsize


def model_figures(simulator, build, config=None):
    """One column of the table of models."""
    compiled, kernel_bytes = count_warm_step(simulator, build, "always", config)
    interpreted, _ = count_warm_step(simulator, build, "off", config)
    return {
        "Graphs": compiled.graph_launches,
        "Kernels and library calls in them": compiled.graph_nodes,
        "Launches outside them": compiled.kernel_launches + compiled.gemms + compiled.convolutions,
        "Uploads and downloads": compiled.uploads + compiled.downloads,
        "Device copies": compiled.device_copies,
        "Waits": compiled.synchronizations,
        "GEMMs and convolutions in graphs": compiled.graph_gemms + compiled.graph_convolutions,
        "TFLOP in those": (compiled.gemm_flops + compiled.convolution_flops) / 1e12,
        "GB through those": (compiled.gemm_bytes + compiled.convolution_bytes) / 1e9,
        "GB through the graphs' other kernels": kernel_bytes / 1e9,
        "Peak GB": compiled.peak_bytes / 1e9,
        "Peak GB op by op": interpreted.peak_bytes / 1e9,
    }


def print_table(corner, headings, rows):
    print(f"| {corner} |", " | ".join(headings), "|\n|---|" + "---:|" * len(headings))
    for label, figures in rows:
        cells = (f"{each:,}" if isinstance(each, int) else f"{each:.2f}" for each in figures)
        print(f"| {label} |", " | ".join(cells), "|", flush=True)


def print_kernels(statements):
    """The kinds of statement, with the launches and the bytes of each, the costliest first."""
    launches, moved = Counter(), Counter()
    for each in statements:
        if hasattr(each, "jobs"):
            loop = each.jobs[0].loop
            operations = " ".join(scalar.op for scalar in loop.scalars if scalar.op not in ("load", "literal"))
            kind = f"{len(loop.reads)} loads; {operations}; {' '.join(store.how for store in loop.stores)}"
        else:
            kind = each.name
        launches[kind] += 1
        moved[kind] += bytes_moved(each)
    for kind, size in moved.most_common():
        print(f"{size / 1e9:7.3f} GB in {launches[kind]:3}: {kind}")
    print(f"{moved.total() / 1e9:7.3f} GB in {launches.total():3}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", metavar="MODEL", choices=list(all_models()))
    parser.add_argument("--kernels", action="store_true", help="list what moves the models' bytes")
    parser.add_argument("--mixed", action="store_true", help="with mixed precision")
    args = parser.parse_args()
    simulator = install(memory=MEMORY, check_with_nvrtc=False)
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.auto_mixed_precision = int(args.mixed)
    if args.models is None:
        rows = []
        for name, build in benchmark_module("harness").ALL_WORKLOADS.items():
            counts, _ = count_warm_step(simulator, build, "always", config)
            rows.append((f"`{name}`", [getattr(counts, field) for field in WORKLOAD_COLUMNS.values()]))
        print_table("Workload", WORKLOAD_COLUMNS, rows)
    else:
        models = {name: all_models()[name] for name in args.models or benchmark_module("models").FULL_MODELS}
        if args.kernels:
            for build in models.values():
                print_kernels(watch_warm_step(simulator, build, "always", config)[1])
        else:
            columns = [model_figures(simulator, build, config) for build in models.values()]
            rows = [(label, [column[label] for column in columns]) for label in columns[0]]
            print_table("A step", [f"`{name}`" for name in models], rows)
    simulator.check()


if __name__ == "__main__":
    main()
