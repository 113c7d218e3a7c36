"""Times the training steps of workloads.py on the CPU, in gpugraph and its peers, turn about.

    python examples/benchmarks/steps.py [--tf1 PYTHON] [--tf2 PYTHON] [--jax PYTHON] [WORKLOAD ...]

PYTHON is an interpreter that has that peer; by default, this one is used if it has. Each measurement has a process of
its own. The exit status is 1 if a contender fails or the losses disagree.
"""

import importlib.util
import sys
from pathlib import Path

import numpy as np
from chart import speedup_chart
from harness import Trainer, compare, make_parser, report
from peers import MODELS, Jax

CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "TF_CPP_MIN_LOG_LEVEL": "3"}
# What a contender adds to the environment. Like XLA and JAX, gpugraph compiles before its first step here.
SETTINGS = {
    "gpugraph": {"GPUGRAPH_COMPILE": "always"},
    "plain": {"GPUGRAPH_COMPILE": "off"},
    "no-cc": {"GPUGRAPH_COMPILE": "always", "CC": "no-such-compiler"},
    "tf2-xla": {"TF_XLA_FLAGS": "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"},
}


def trainer(contender, workload):
    if contender == "jax":
        return Jax(MODELS[workload](np.random.RandomState(0)), on_gpu=False, tf32=False)
    tf = importlib.import_module("tensorflow.compat.v1" if contender.startswith("tf") else "gpugraph")
    tf.disable_eager_execution()
    return Trainer(tf, workload)


def installed(package):
    return sys.executable if importlib.util.find_spec(package) else None


def main():
    parser = make_parser(__doc__)
    parser.add_argument("--tf1", metavar="PYTHON", help="an interpreter with TensorFlow 1.15")
    parser.add_argument("--tf2", metavar="PYTHON", default=installed("tensorflow"), help="with and without XLA")
    parser.add_argument("--jax", metavar="PYTHON", default=installed("jax"), help="jax.jit")
    parser.add_argument("--baseline", metavar="CHECKOUT", help="also time the gpugraph of another checkout")
    parser.add_argument("--fallbacks", action="store_true", help="also time the interpreter, and having no C compiler")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the ratios, as SVG")
    args = parser.parse_args()
    if args.measure:
        return report(trainer(args.measure, args.workloads[0]), args.warm)

    def contenders(workload):
        pythons = {
            "gpugraph": sys.executable,
            **dict.fromkeys(["plain", "no-cc"], args.fallbacks and sys.executable),
            "baseline": args.baseline and sys.executable,
            "tf1": args.tf1,
            **dict.fromkeys(["tf2", "tf2-xla"], args.tf2),
            "jax": workload in MODELS and args.jax,
        }
        settings = {**SETTINGS, "baseline": {**SETTINGS["gpugraph"], "PYTHONPATH": args.baseline}}
        return {
            name: ([python, __file__], {**CPU_ONLY, **settings.get(name, {})})
            for name, python in pythons.items()
            if python
        }

    times, succeeded = compare(args, contenders)
    if args.chart:
        args.chart.write_text(speedup_chart(times), encoding="utf-8")
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
