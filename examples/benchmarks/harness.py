"""What the benchmarks of training steps share: timing a step, and comparing contenders in processes of their own."""

import argparse
import itertools
import json
import math
import os
import resource
import statistics
import subprocess
import sys
import time

import numpy as np
from models import MODELS, starting_value
from workloads import VARIANTS, WORKLOADS

ALL_WORKLOADS = {**WORKLOADS, **VARIANTS}  # this file also runs on TensorFlow 1.15's Python 3.7


class Trainer:
    """A workload under TensorFlow or gpugraph. The trainers of peers.py have the same methods."""

    def __init__(self, tf, workload, device=None):
        with tf.device(device):
            step, loss, feeds = ALL_WORKLOADS[workload](tf, np.random.RandomState(0))
        self.batches = feeds if isinstance(feeds, list) else [feeds]
        self.sess, self.initialize, self.loss_tensor = tf.Session(), tf.global_variables_initializer(), loss
        self.step = lambda: self.sess.run(step, next(self.turns))
        self.reset()

    def reset(self):
        self.turns = itertools.cycle(self.batches)
        self.sess.run(self.initialize)

    def loss(self):
        return float(self.sess.run(self.loss_tensor, self.batches[0]))


class ModelTrainer:
    """One of models.py under TensorFlow or gpugraph. As in its peers, `reset` also turns dropout off."""

    def __init__(self, tf, name, device=None):
        with tf.device(device):
            self.train_op, self.loss_tensor, self.feeds = MODELS[name](tf, np.random.RandomState(0))
        self.sess, self.initialize = tf.Session(), tf.global_variables_initializer()
        self.starting_values = {
            each.initial_value: starting_value(each.op.name, each.shape.as_list()) for each in tf.trainable_variables()
        }
        self.sess.run(self.initialize, self.starting_values)

    def step(self):
        self.sess.run(self.train_op, self.feeds)

    def reset(self):
        self.sess.run(self.initialize, self.starting_values)
        self.feeds.update({each: np.float32(0) for each in self.feeds if each.op.name == "dropout_rate"})

    def loss(self):
        return float(self.sess.run(self.loss_tensor, self.feeds))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def median_microseconds(step, warm_seconds, timed_seconds=1.0, together=1):
    """The median time of a step, over groups of steps that are timed `together`."""
    until = time.perf_counter() + warm_seconds
    while time.perf_counter() < until:
        step()
    times, until = [], time.perf_counter() + timed_seconds
    while time.perf_counter() < until or len(times) < 7:
        start = time.perf_counter()
        for _ in range(together):
            step()
        times.append(time.perf_counter() - start)
    return statistics.median(times) / together * 1e6


def report(trainer, warm_seconds):
    """Prints microseconds a step, the loss after three steps from fixed weights, and peak megabytes."""
    batch_count = len(getattr(trainer, "batches", [None]))
    for _ in range(batch_count):
        trainer.step()  # compiling is not part of the warm-up
    microseconds = median_microseconds(trainer.step, warm_seconds, together=batch_count)
    trainer.reset()  # the loss comes last, so that it checks the code that was timed
    for _ in range(3):
        trainer.step()
    print(json.dumps([microseconds, trainer.loss(), peak_megabytes()]))


def make_parser(description, workloads=ALL_WORKLOADS):
    def known(workload):
        if workload not in workloads:
            raise argparse.ArgumentTypeError(f"the workloads are {', '.join(workloads)}")
        return workload

    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", type=known, help=", ".join(workloads))
    parser.add_argument("--rounds", type=int, default=2, help="the best round counts (default: 2)")
    parser.add_argument("--warm", type=float, default=4.0, metavar="SECONDS", help="untimed steps first (default: 4)")
    parser.add_argument("--limit", type=float, metavar="SECONDS", help="fail a measurement that takes longer")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    return parser


def measure(command, settings, limit, label):
    """What `report` prints in a process of its own, or NaNs if that fails."""
    try:
        done = subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        print(f"{label} was stopped after {limit:g} s", file=sys.stderr)
        return [math.nan] * 3
    if done.returncode:
        print(f"{label} failed:\n{done.stderr[-2000:]}", file=sys.stderr)
        return [math.nan] * 3
    if label.startswith("gpugraph") and done.stderr:  # a fallback would change what the time means
        print(f"{label} warned:\n{done.stderr[-2000:]}", file=sys.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def compare(args, contenders, tolerance=1e-3):
    """Measures turn about, and prints a table. `contenders(workload)` maps names to commands and their settings.

    gpugraph must come first. Gives the microseconds by workload and contender, and whether all ran and agreed with it.
    """
    print(f"{'workload':<14}{'contender':<13}{'us/step':>12}{'/gpugraph':>11}{'peak MB':>9}{'loss':>12}", flush=True)
    times, succeeded = {}, True
    for workload in args.workloads or ALL_WORKLOADS:
        results = {name: [] for name in contenders(workload)}
        for rounds_done in range(1, args.rounds + 1):
            for name, (command, settings) in contenders(workload).items():
                command = [*command, "--measure", name, "--warm", str(args.warm), workload]
                results[name].append(measure(command, settings, args.limit, f"{name} on {workload}"))
                if rounds_done == args.rounds:  # at once, so that a run that is cut short loses no finished row
                    succeeded &= print_row(workload, name, results, tolerance)
        times[workload] = {name: min(runs)[0] for name, runs in results.items()}
    return times, succeeded


def print_row(workload, name, results, tolerance):
    """Prints a contender's best round, and gives whether all of its rounds agree with gpugraph's loss."""
    ours, our_loss, _ = min(results["gpugraph"])
    microseconds, loss, megabytes = min(results[name])
    agrees = all(math.isclose(each[1], our_loss, rel_tol=tolerance) for each in results[name])
    figures = f"{microseconds:>12,.1f}{microseconds / ours:>11.2f}{megabytes:>9.0f}{loss:>12.6f}"
    print(f"{workload:<14}{name:<13}{figures}{'' if agrees else '  DISAGREES'}", flush=True)
    return agrees
