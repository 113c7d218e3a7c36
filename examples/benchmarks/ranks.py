"""Compares the examples per second of several one-thread MPI ranks with those of one, each with the workload's batch.

    python examples/benchmarks/ranks.py [--ranks N] [WORKLOAD]

It starts `mpiexec` itself, on this host, and uses the CPU.
"""

import argparse
import statistics
import subprocess
import sys
import time
from unittest import mock

import numpy as np
from workloads import WORKLOADS


def measure(workload, steps):
    """Prints the examples per second of all the ranks together."""
    import gpugraph as tf
    import gpugraph.distribute as hvd

    hvd.init()
    minimize = tf.train.Optimizer.minimize

    def minimize_together(optimizer, *args, **kwargs):
        return minimize(hvd.DistributedOptimizer(optimizer), *args, **kwargs)

    with mock.patch.object(tf.train.Optimizer, "minimize", minimize_together):
        step, _, feeds = WORKLOADS[workload](tf, np.random.RandomState(hvd.rank()))
    config = tf.ConfigProto(intra_op_parallelism_threads=1, device_count={"GPU": 0})
    with mock.patch.dict("os.environ", GPUGRAPH_COMPILE="always"), tf.Session(config=config) as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(hvd.broadcast_global_variables(0))
        times = []
        for _ in range(3 + steps):
            start = time.perf_counter()
            sess.run(step, feeds)
            times.append(time.perf_counter() - start)
    if hvd.rank() == 0:
        print(hvd.size() * len(next(iter(feeds.values()))) / statistics.median(times[3:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    with_batches = [name for name in WORKLOADS if name not in ("scalar", "elementwise")]
    parser.add_argument("workload", nargs="?", default="wide_adam", choices=with_batches)
    parser.add_argument("--ranks", type=int, default=2, help="default: 2")
    parser.add_argument("--steps", type=int, default=30, help="the median step counts (default: 30)")
    parser.add_argument("--rounds", type=int, default=2, help="the best round counts (default: 2)")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        measure(args.workload, args.steps)
        return
    rates = {1: 0.0, args.ranks: 0.0}
    for _ in range(args.rounds):
        for ranks in rates:
            command = [sys.executable, __file__, "--measure", "--steps", str(args.steps), args.workload]
            output = subprocess.check_output(["mpiexec", "-n", str(ranks), *command])
            rates[ranks] = max(rates[ranks], float(output))
    print(f"{'ranks':>5}{'examples/s':>12}{'/one':>7}")
    for ranks, rate in rates.items():
        print(f"{ranks:>5}{rate:>12,.0f}{rate / rates[1]:>7.2f}")


if __name__ == "__main__":
    main()
