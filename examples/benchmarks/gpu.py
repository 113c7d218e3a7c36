"""Times training steps on a GPU, beside PyTorch (eager, and as CUDA graphs) and jax.jit.

    python examples/benchmarks/gpu.py [--torch PYTHON] [--jax PYTHON] [--tf32] [--cpu] [WORKLOAD ...]

By default it runs the small steps of workloads.py. Name resnet50, resnet50_nchw or bert_base for those of models.py.

PYTHON is the command of an interpreter that has that peer; by default, this one is used if it has, and "" leaves the
peer out. All contenders work in float32, or all in TF32, and compile before they are timed. Each step takes its feeds
from the host's ordinary memory and waits for the device. Each measurement has a process of its own. The exit status is
1 if a contender fails or the losses disagree.
"""

import importlib
import shlex
import subprocess
import sys

import models
import numpy as np
import peers
from harness import ALL_WORKLOADS, ModelTrainer, Trainer, compare, make_parser, report
from steps import installed


def trainer(contender, workload, args):
    is_model, on_gpu, graphed = workload in models.MODELS, not args.cpu, contender == "torch-graph"
    if contender == "gpugraph":
        kind = ModelTrainer if is_model else Trainer
        return kind(importlib.import_module("gpugraph"), workload, "/gpu:0" if on_gpu else "/cpu:0")
    model = models.MODELS[workload] if is_model else peers.MODELS[workload](np.random.RandomState(0))
    if contender == "jax":
        kind = importlib.import_module("models_jax").JaxTrainer if is_model else peers.Jax
        return kind(model, on_gpu, args.tf32)
    kind = importlib.import_module("models_torch").TorchTrainer if is_model else peers.Torch
    return kind(model, on_gpu, args.tf32, graphed)


def main():
    parser = make_parser(__doc__, [*ALL_WORKLOADS, *models.MODELS])
    for package in ("gpugraph", "torch", "jax"):
        default = shlex.quote(sys.executable) if package == "gpugraph" or installed(package) else ""
        parser.add_argument(
            f"--{package}", metavar="PYTHON", type=shlex.split, default=default, help=f"an interpreter with {package}"
        )
    parser.add_argument("--tf32", action="store_true", help="let every contender multiply in TF32")
    parser.add_argument("--cpu", action="store_true", help="try the script without a GPU")
    args = parser.parse_args()
    if args.measure:
        return report(trainer(args.measure, args.workloads[0], args), args.warm)
    if not args.gpugraph:
        parser.error("--gpugraph cannot be left out: the others are compared with it")
    probe = [*args.gpugraph, "-c", "import gpugraph, sys; sys.exit(not gpugraph.test.is_gpu_available())"]
    if not args.cpu and subprocess.run(probe).returncode:
        parser.error("there is no usable GPU: `gpugraph devices` says why, and --cpu tries the script without one")
    flags = ["--cpu"] * args.cpu + ["--tf32"] * args.tf32

    def contenders(workload):
        pythons = {"gpugraph": args.gpugraph}
        if workload in peers.MODELS or workload in models.MODELS:
            pythons |= {"torch": args.torch, "torch-graph": not args.cpu and args.torch, "jax": args.jax}
        settings = {"GPUGRAPH_TF32": str(args.tf32), "GPUGRAPH_COMPILE": "always"}
        return {name: ([*python, __file__, *flags], settings) for name, python in pythons.items() if python}

    return 0 if compare(args, contenders, 1e-2 if args.tf32 else 1e-3)[1] else 1


if __name__ == "__main__":
    sys.exit(main())
