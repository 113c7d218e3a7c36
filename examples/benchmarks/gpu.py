"""Times the training steps of workloads.py on a GPU, beside PyTorch (eager, and as CUDA graphs) and jax.jit.

    python examples/benchmarks/gpu.py [--torch PYTHON] [--jax PYTHON] [--tf32] [--cpu] [WORKLOAD ...]

PYTHON is an interpreter that has that peer; by default, this one is used if it has. All contenders work in float32, or
all in TF32. Each step takes its feeds from the host's ordinary memory and waits for the device. Each measurement has a
process of its own. The exit status is 1 if a contender fails or the losses disagree.
"""

import argparse
import importlib.util
import json
import math
import os
import subprocess
import sys

import numpy as np
from gpu_peers import MODELS, Jax, Torch
from steps import median_microseconds
from workloads import WORKLOADS

CONTENDERS = ("gpugraph", "torch", "torch-graph", "jax")


class Gpugraph:
    def __init__(self, workload, on_gpu, tf32):
        os.environ["GPUGRAPH_TF32"] = str(tf32)
        import gpugraph as tf

        with tf.device("/gpu:0" if on_gpu else "/cpu:0"):
            step, loss, feeds = WORKLOADS[workload](tf, np.random.RandomState(0))
        initialize, sess = tf.global_variables_initializer(), tf.Session()
        self.step = lambda: sess.run(step, feeds)
        self.reset = lambda: sess.run(initialize)
        self.loss = lambda: float(sess.run(loss, feeds))
        self.reset()


def measure(contender, workload, args):
    """Microseconds a step, and the loss after three steps from fixed weights."""
    if contender == "gpugraph":
        trainer = Gpugraph(workload, not args.cpu, args.tf32)
    elif contender == "jax":
        trainer = Jax(MODELS[workload](np.random.RandomState(0)), not args.cpu, args.tf32)
    else:
        trainer = Torch(MODELS[workload](np.random.RandomState(0)), not args.cpu, args.tf32, contender == "torch-graph")
    trainer.step()  # compiling is not part of the warm-up
    microseconds = median_microseconds(trainer.step, args.warm)
    trainer.reset()  # the loss comes last, so that it checks the code that was timed
    for _ in range(3):
        trainer.step()
    return microseconds, trainer.loss()


def measure_apart(python, contender, workload, args):
    flags = [flag for flag, is_set in (("--cpu", args.cpu), ("--tf32", args.tf32)) if is_set]
    command = [python, __file__, "--measure", contender, "--warm", str(args.warm), *flags, workload]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


def compare(pythons, args):
    print(f"{'workload':<12}{'contender':<13}{'us/step':>12}{'/gpugraph':>11}{'loss':>12}")
    succeeded = True
    for workload in args.workloads or WORKLOADS:
        for contender, python in pythons.items():
            if contender != "gpugraph" and workload not in MODELS:
                continue
            result = measure_apart(python, contender, workload, args)
            if contender == "gpugraph":
                ours, our_loss = result or (math.nan, math.nan)
            microseconds, loss = result or (math.nan, math.nan)
            same = math.isclose(loss, our_loss, rel_tol=1e-2 if args.tf32 else 1e-3)
            succeeded &= same
            verdict = "" if same else "  DISAGREES" if result else "  FAILED"
            figures = f"{microseconds:>12,.1f}{microseconds / ours:>11.2f}{loss:>12.6f}"
            print(f"{workload:<12}{contender:<13}{figures}{verdict}", flush=True)
    return succeeded


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    for peer in ("torch", "jax"):
        default = sys.executable if importlib.util.find_spec(peer) else None
        parser.add_argument(f"--{peer}", metavar="PYTHON", default=default, help=f"an interpreter with {peer}")
    parser.add_argument("--tf32", action="store_true", help="let every contender multiply in TF32")
    parser.add_argument("--cpu", action="store_true", help="try the script without a GPU")
    parser.add_argument("--warm", type=float, default=4.0, metavar="SECONDS", help="untimed steps first (default: 4)")
    parser.add_argument("--measure", choices=CONTENDERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if set(args.workloads) - set(WORKLOADS):
        parser.error(f"the workloads are {', '.join(WORKLOADS)}")
    if args.measure:
        print(json.dumps(measure(args.measure, args.workloads[0], args)))
        return 0
    if (
        not args.cpu
        and subprocess.run(
            [sys.executable, "-c", "import gpugraph; exit(not gpugraph.test.is_gpu_available())"]
        ).returncode
    ):
        parser.error("there is no usable GPU: `gpugraph devices` says why, and --cpu tries the script without one")
    pythons = dict(
        zip(CONTENDERS, (sys.executable, args.torch, None if args.cpu else args.torch, args.jax), strict=True)
    )
    return 0 if compare({contender: python for contender, python in pythons.items() if python}, args) else 1


if __name__ == "__main__":
    sys.exit(main())
