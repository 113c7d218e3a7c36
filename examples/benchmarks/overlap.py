"""Times a training step with its gradients exchanged after the backward pass, and in buckets during it.

    mpiexec -hosts a,b,c -n 3 python examples/benchmarks/overlap.py
    python -m tests.hosts --hosts 3 --megabits 1000 examples/benchmarks/overlap.py

The model is a stack of dense layers. Each rank has one CPU thread, and the variants take turns.
"""

import argparse
import os
import statistics
import time
from pathlib import Path
from unittest import mock

import numpy as np
from mpi4py import MPI

import gpugraph as tf
import gpugraph.distribute as hvd


def bytes_sent():
    """By this host, on all its interfaces but loopback."""
    counters = Path("/sys/class/net").glob("*/statistics/tx_bytes")
    return sum(int(path.read_text()) for path in counters if path.parts[-3] != "lo")


def build_steps(layers, width, batch):
    hidden = tf.constant(np.random.RandomState(hvd.rank()).randn(batch, width), tf.float32)
    for _ in range(layers):
        hidden = tf.layers.dense(hidden, width, tf.nn.relu)
    loss = tf.reduce_mean(tf.square(hidden - 1))
    optimizer = tf.train.GradientDescentOptimizer(0.01)
    steps = {"no exchange": optimizer.minimize(loss)}
    with mock.patch.dict(os.environ, HOROVOD_FUSION_THRESHOLD=str(1 << 62)):
        steps["one bucket, after"] = hvd.DistributedOptimizer(optimizer).minimize(loss)
    steps["buckets, overlapped"] = hvd.DistributedOptimizer(optimizer).minimize(loss)
    return steps


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"layers": 8, "width": 512, "batch": 512, "steps": 15}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    args = parser.parse_args()
    os.environ["GPUGRAPH_COMPILE"] = "always"
    hvd.init()
    steps = build_steps(args.layers, args.width, args.batch)
    seconds = {name: [] for name in steps}
    sent = {name: [] for name in steps}
    barrier = hvd.allreduce(0.0)
    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1, device_count={"GPU": 0})) as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(1 + args.steps):
            for name, step in steps.items():
                sess.run(barrier)
                sent_before = bytes_sent()
                started_at = time.perf_counter()
                sess.run(step)
                sess.run(barrier)
                seconds[name].append(time.perf_counter() - started_at)
                sent[name].append(bytes_sent() - sent_before)
    if hvd.rank() == 0:
        size = sum(4 * each.shape.num_elements() for each in tf.trainable_variables())
        print(f"{hvd.size()} ranks under {MPI.get_vendor()[0]}, {size / 1e6:.2f} MB of gradients; median of the steps")
        print(f"{'':20}{'ms':>8}{'MB sent by a host':>20}")
        for name in steps:
            milliseconds = 1e3 * statistics.median(seconds[name][1:])
            print(f"{name:20}{milliseconds:8.1f}{statistics.median(sent[name][1:]) / 1e6:20.2f}")


if __name__ == "__main__":
    main()
