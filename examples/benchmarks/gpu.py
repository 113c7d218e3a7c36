"""Times the training steps of workloads.py on a GPU, beside PyTorch (eager, and as CUDA graphs) and jax.jit.

    python examples/benchmarks/gpu.py [--torch PYTHON] [--jax PYTHON] [--tf32] [--cpu] [WORKLOAD ...]

PYTHON is an interpreter that has that peer; by default, this one is used if it has. All contenders work in float32, or
all in TF32. Each step takes its feeds from the host's ordinary memory and waits for the device. Each measurement has a
process of its own. The exit status is 1 if a contender fails or the losses disagree.
"""

import importlib
import subprocess
import sys

import numpy as np
from harness import Trainer, compare, make_parser, report
from peers import MODELS, Jax, Torch
from steps import installed


def trainer(contender, workload, args):
    if contender == "gpugraph":
        return Trainer(importlib.import_module("gpugraph"), workload, "/cpu:0" if args.cpu else "/gpu:0")
    model = MODELS[workload](np.random.RandomState(0))
    if contender == "jax":
        return Jax(model, not args.cpu, args.tf32)
    return Torch(model, not args.cpu, args.tf32, graphed=contender == "torch-graph")


def main():
    parser = make_parser(__doc__)
    for peer in ("torch", "jax"):
        parser.add_argument(f"--{peer}", metavar="PYTHON", default=installed(peer), help=f"an interpreter with {peer}")
    parser.add_argument("--tf32", action="store_true", help="let every contender multiply in TF32")
    parser.add_argument("--cpu", action="store_true", help="try the script without a GPU")
    args = parser.parse_args()
    if args.measure:
        return report(trainer(args.measure, args.workloads[0], args), args.warm)
    probe = [sys.executable, "-c", "import gpugraph; exit(not gpugraph.test.is_gpu_available())"]
    if not args.cpu and subprocess.run(probe).returncode:
        parser.error("there is no usable GPU: `gpugraph devices` says why, and --cpu tries the script without one")
    flags = ["--cpu"] * args.cpu + ["--tf32"] * args.tf32

    def contenders(workload):
        peers = {"torch": args.torch, "torch-graph": not args.cpu and args.torch, "jax": args.jax}
        pythons = {"gpugraph": sys.executable, **(peers if workload in MODELS else {})}
        settings = {"GPUGRAPH_TF32": str(args.tf32)}
        return {name: ([python, __file__, *flags], settings) for name, python in pythons.items() if python}

    return 0 if compare(args, contenders, 1e-2 if args.tf32 else 1e-3)[1] else 1


if __name__ == "__main__":
    sys.exit(main())
