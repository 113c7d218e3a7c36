"""Times the models of real_models.py on the CPU under default settings, from an empty cache, beside TensorFlow.

    python examples/benchmarks/real_steps.py --tf1 PYTHON --tf2 PYTHON [--torch PYTHON] [MODEL ...]

Each measurement has a process of its own, which builds the graph and takes steps until the time is up. The contenders
take turns, and each figure is the median of the rounds. The exit status is 1 if the starting losses disagree.
Those of loop_models.py run only if they are named.
"""

import argparse
import importlib
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from harness import peak_megabytes
from loop_models import LOOP_MODELS
from real_models import REAL_MODELS, Builder

MODELS = {**REAL_MODELS, **LOOP_MODELS}
IN_TORCH = ("resnet50_train", "resnet50_infer", "bert_train", "gru_lengths")
CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "TF_CPP_MIN_LOG_LEVEL": "3"}
SETTINGS = {"no-cc": {"CC": "no-such-compiler"}, "floor": {"GPUGRAPH_COMPILE": "off"}}


def open_model(tf, model, size):
    """A function that takes a step, and the loss at the start."""
    step, loss, feeds = MODELS[model](Builder(tf, size))
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    without_dropout = {key: value for key, value in feeds[0].items() if "dropout_rate" not in repr(key)}
    turns = itertools.cycle(feeds)
    return lambda: sess.run(step, next(turns)), float(sess.run(loss, without_dropout))


def measure(contender, model, size, seconds):
    """The median step of the last quarter, the steps that are done in time, the peak memory and the starting loss."""
    if contender == "torch":
        build = importlib.import_module("real_models_torch").TORCH_MODELS[model]
        start = time.perf_counter()
        step, loss = build(), math.nan
    else:
        tf = importlib.import_module("tensorflow.compat.v1" if contender.startswith("tf") else "gpugraph")
        tf.disable_eager_execution()
        start = time.perf_counter()
        step, loss = open_model(tf, model, size)
    marks = [time.perf_counter() - start]
    while marks[-1] < seconds or len(marks) < 5:
        step()
        marks.append(time.perf_counter() - start)
    times = np.diff(marks)
    late = times[np.array(marks[1:]) >= marks[0] + 0.75 * (marks[-1] - marks[0])]
    steps = np.interp(seconds, marks, np.arange(len(marks)))
    return {"ms": 1e3 * np.median(late), "steps": steps, "mb": peak_megabytes(), "loss": loss}


def floor(model, size):
    """The time of a step's bare products, at the rate of NumPy's largest."""
    import gpugraph as tf
    from gpugraph.devices.kernels.host import workers

    step, _ = open_model(tf, model, size)
    before, start, count = workers.current.multiplications, time.perf_counter(), 0
    while not count or time.perf_counter() < start + 1:  # the lengths of some vary
        step()
        count += 1
    multiplications = (workers.current.multiplications - before) / count
    square, times = np.ones((1536, 1536), "float32"), []
    for _ in range(8):
        start = time.perf_counter()
        square @ square
        times.append(time.perf_counter() - start)
    return {"ms": 1e3 * min(times) * multiplications / len(square) ** 3}


def in_process(python, contender, model, args):
    command = [python, __file__, model, "--measure", contender, f"--size={args.size}", f"--seconds={args.seconds}"]
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, **CPU_ONLY, **SETTINGS.get(contender, {}), "GPUGRAPH_CACHE": cache}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{contender} failed on {model}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def compare(model, pythons, args):
    """Prints a model's rows, and gives whether the losses agree."""
    rounds = [
        {name: in_process(python, name, model, args) for name, python in pythons.items()} for _ in range(args.rounds)
    ]
    medians = {
        name: {figure: statistics.median(each[name][figure] for each in rounds) for figure in figures}
        for name, figures in rounds[0].items()
    }
    ours = medians["gpugraph"]
    for name, its in medians.items():
        figures = f"{its['ms']:>11.3f}{its['ms'] / ours['ms']:>11.2f}{its['steps']:>11.1f}{its['mb']:>9.0f}"
        print(f"{model:<21}{name:<10}{figures}{its['loss']:>12.6f}", flush=True)
    if args.floor:
        print(f"{model:<21}{'floor':<10}{in_process(sys.executable, 'floor', model, args)['ms']:>11.3f}", flush=True)
    return all(
        math.isclose(its["loss"], ours["loss"], rel_tol=1e-3) for name, its in medians.items() if name != "torch"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--tf1", metavar="PYTHON", help="an interpreter with TensorFlow 1.15")
    parser.add_argument("--tf2", metavar="PYTHON", help="one with TensorFlow 2")
    parser.add_argument("--torch", metavar="PYTHON", help="one with PyTorch")
    parser.add_argument("--no-cc", metavar="PYTHON", help="one with gpugraph's wheel, to run without a C compiler")
    parser.add_argument("--floor", action="store_true", help="also print the time of the bare products")
    parser.add_argument("--size", type=float, default=1, help="scales batches and lengths (default: 1)")
    parser.add_argument("--seconds", type=float, default=12, help="from the start of building (default: 12)")
    parser.add_argument("--rounds", type=int, default=3, help="(default: 3)")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not set(args.models) <= set(MODELS):
        parser.error(f"the models are {', '.join(MODELS)}")
    if args.measure == "floor":
        return print(json.dumps(floor(args.models[0], args.size)))
    if args.measure:
        return print(json.dumps(measure(args.measure, args.models[0], args.size, args.seconds)))

    print(f"{'model':<21}{'contender':<10}{'warm ms':>11}{'/gpugraph':>11}{'steps':>11}{'peak MB':>9}{'loss':>12}")
    agree = []
    for model in args.models or REAL_MODELS:
        torch = model in IN_TORCH and args.size == 1 and args.torch
        pythons = {"gpugraph": sys.executable, "no-cc": args.no_cc, "tf1": args.tf1, "tf2": args.tf2, "torch": torch}
        agree.append(compare(model, {name: python for name, python in pythons.items() if python}, args))
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
