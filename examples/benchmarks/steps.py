"""Times the training steps of workloads.py in gpugraph and in TensorFlow, turn about, on the CPU.

    python examples/benchmarks/steps.py [--tf1 PYTHON] [--tf2 PYTHON] [WORKLOAD ...]

PYTHON is an interpreter that has that TensorFlow. Each measurement has a process of its own. The exit status is 1 if
the losses disagree.
"""

import argparse
import json
import math
import os
import resource
import statistics
import subprocess
import sys
import time

import numpy as np
from workloads import WORKLOADS

# What each contender adds to the environment.
SETTINGS = {
    "gpugraph": {},
    "plain": {"GPUGRAPH_COMPILE": "off"},
    "no-cc": {"CC": "no-such-compiler"},
    "tf1": {},
    "tf2": {},
    "tf2-xla": {"TF_XLA_FLAGS": "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"},
}


def load(contender):
    if not contender.startswith("tf"):
        import gpugraph

        return gpugraph
    import tensorflow.compat.v1 as tf

    tf.disable_eager_execution()
    return tf


def median_microseconds(step, warm_seconds, timed_seconds=1.0):
    until = time.perf_counter() + warm_seconds
    while time.perf_counter() < until:
        step()
    times, until = [], time.perf_counter() + timed_seconds
    while time.perf_counter() < until or len(times) < 7:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def measure(contender, workload, warm_seconds):
    """Microseconds a step, the loss after three steps from fixed weights, and peak megabytes."""
    tf = load(contender)
    step, loss, feeds = WORKLOADS[workload](tf, np.random.RandomState(0))
    initialize = tf.global_variables_initializer()
    with tf.Session() as sess:
        sess.run(initialize)
        microseconds = median_microseconds(lambda: sess.run(step, feeds), warm_seconds)
        sess.run(initialize)  # the loss comes last, so that it checks the code that was timed
        for _ in range(3):
            sess.run(step, feeds)
        return microseconds, float(sess.run(loss, feeds)), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_apart(python, contender, workload, warm_seconds):
    settings = {"CUDA_VISIBLE_DEVICES": "", "TF_CPP_MIN_LOG_LEVEL": "3", **SETTINGS[contender]}
    command = [python, __file__, "--measure", contender, "--warm", str(warm_seconds), workload]
    done = subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{contender} failed on {workload}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def compare(pythons, workloads, rounds, warm_seconds):
    print(f"{'workload':<12}{'contender':<10}{'us/step':>12}{'/gpugraph':>11}{'peak MB':>9}{'loss':>12}")
    agree = True
    for workload in workloads:
        results = {contender: [] for contender in pythons}
        for _ in range(rounds):
            for contender, python in pythons.items():
                results[contender].append(measure_apart(python, contender, workload, warm_seconds))
        ours, our_loss, _ = min(results["gpugraph"])
        for contender, runs in results.items():
            microseconds, loss, megabytes = min(runs)
            same = math.isclose(loss, our_loss, rel_tol=1e-3)
            agree &= same
            figures = f"{microseconds:>12,.1f}{microseconds / ours:>11.2f}{megabytes:>9.0f}{loss:>12.6f}"
            print(f"{workload:<12}{contender:<10}{figures}{'' if same else '  DISAGREES'}", flush=True)
    return agree


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--tf1", metavar="PYTHON", help="an interpreter with TensorFlow 1.15")
    parser.add_argument("--tf2", metavar="PYTHON", help="an interpreter with TensorFlow 2; tried with and without XLA")
    parser.add_argument("--fallbacks", action="store_true", help="also time the plain tier, and having no C compiler")
    parser.add_argument("--rounds", type=int, default=2, help="the best round counts (default: 2)")
    parser.add_argument("--warm", type=float, default=4.0, metavar="SECONDS", help="untimed steps first (default: 4)")
    parser.add_argument("--measure", choices=SETTINGS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if set(args.workloads) - set(WORKLOADS):
        parser.error(f"the workloads are {', '.join(WORKLOADS)}")
    if args.measure:
        print(json.dumps(measure(args.measure, args.workloads[0], args.warm)))
        return 0
    fallback = sys.executable if args.fallbacks else None
    pythons = dict(zip(SETTINGS, (sys.executable, fallback, fallback, args.tf1, args.tf2, args.tf2)))
    pythons = {contender: python for contender, python in pythons.items() if python}
    return 0 if compare(pythons, args.workloads or WORKLOADS, args.rounds, args.warm) else 1


if __name__ == "__main__":
    sys.exit(main())
