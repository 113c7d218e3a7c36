"""Measures what a program pays beside its steps: starting, compiling, memory over time, and large graphs.

    python examples/benchmarks/overheads.py [--tf2 PYTHON] [startup] [compiling] [warming] [memory] [chain]

Each measurement has a process of its own.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from harness import Trainer, peak_megabytes

FIRST_RESULT = "import {} as tf; tf.disable_eager_execution(); tf.Session().run(tf.constant(3) * 4)"


def seconds_for(command, **settings):
    """The time of a whole process, which has an empty cache of compiled code."""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "GPUGRAPH_CACHE": cache, **settings}
        start = time.perf_counter()
        subprocess.run(command, env=environment, check=True, stderr=subprocess.DEVNULL)
        return time.perf_counter() - start


def apart(function, *arguments):
    return [sys.executable, __file__, "--call", function.__name__, *map(str, arguments)]


def startup(args):
    for python, module in ((sys.executable, "gpugraph"), (args.tf2, "tensorflow.compat.v1")):
        if python:
            seconds = statistics.median(seconds_for([python, "-c", FIRST_RESULT.format(module)]) for _ in range(7))
            print(f"start Python, import {module}, get a result and exit: {seconds:.2f} s")


def train(tf, workload, steps):
    trainer = Trainer(tf, workload)
    for _ in range(int(steps)):
        trainer.step()


def compiling(args):
    scripts = {"minibatch": (1000, 5000), "mnist_mlp": (20, 100, 500), "lstm": (20, 100, 200), "lenet": (3, 10, 30)}
    for workload, lengths in scripts.items():
        for steps in lengths:
            command = apart(train, workload, steps)
            runs = [[seconds_for(command, GPUGRAPH_COMPILE=mode) for mode in ("off", "auto")] for _ in range(5)]
            plain, automatic = np.median(runs, axis=0)
            print(f"{steps} steps of {workload}: {plain:.2f} s plain, {automatic / plain:.2f} times that by default")


def time_to_full_speed(tf, workload, seconds=25):
    trainer, ends = Trainer(tf, workload), [time.perf_counter()]
    while ends[-1] - ends[0] < seconds:
        for _ in range(4):
            trainer.step()
        ends.append(time.perf_counter())
    times = np.diff(ends)
    first = np.argmax(times <= 1.1 * np.median(times[-len(times) // 4 :]))
    print(f"{workload} is within a tenth of its final speed after {ends[first] - ends[0]:.1f} s")


def warming(args):
    for workload in ("minibatch", "mnist_mlp", "lenet", "lstm", "dynamic_lstm", "padded_lstm", "transformer"):
        seconds_for(apart(time_to_full_speed, workload), GPUGRAPH_COMPILE="auto")


def memory_over_steps(tf):
    trainer = Trainer(tf, "small_mlp")
    for step in range(1, 110_001):
        trainer.step()
        if step in (10_000, 110_000):
            print(f"peak after {step:,} steps: {peak_megabytes():.1f} MB")


def memory_over_batch_sizes(tf):
    x = tf.placeholder(tf.float32, [None, 100])
    step = tf.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(tf.layers.dense(x, 50, tf.tanh))))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for count, rows in enumerate(range(1200, 0, -1), 1):
            for _ in range(4):
                sess.run(step, {x: np.ones((rows, 100), "float32")})
            if count in (200, 1200):
                print(f"peak after {count:,} batch sizes, each compiled: {peak_megabytes():.1f} MB")


def memory(args):
    seconds_for(apart(memory_over_steps), GPUGRAPH_COMPILE="always")
    seconds_for(apart(memory_over_batch_sizes), GPUGRAPH_COMPILE="always")


def run_chain(tf, length):
    links, times = (lambda y: y * 1.0001, lambda y: y + 0.0001, tf.tanh, lambda y: y - 0.0001), [time.perf_counter()]
    x = y = tf.placeholder(tf.float32, [None, 4])
    for index in range(int(length)):
        y = links[index % len(links)](y)
    times.append(time.perf_counter())
    (slope,) = tf.gradients(y, x)
    times.append(time.perf_counter())
    tf.Session().run([y, slope], {x: np.full((8, 4), 0.01)})
    stages = "build {:.2f} s, differentiate {:.2f} s, plan and run {:.2f} s".format(
        *np.diff([*times, time.perf_counter()])
    )
    print(f"a chain of {int(length):,} ops: {stages}, peak {peak_megabytes():.0f} MB")


def chain(args):
    for length in (2_000, 20_000):
        seconds_for(apart(run_chain, length))


def main():
    parts = {each.__name__: each for each in (startup, compiling, warming, memory, chain)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--tf2", metavar="PYTHON", help="an interpreter with TensorFlow 2")
    parser.add_argument("--call", nargs="+", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.call:
        globals()[args.call[0]](importlib.import_module("gpugraph"), *args.call[1:])
        return
    if set(args.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    for name in args.parts or parts:
        parts[name](args)


if __name__ == "__main__":
    main()
