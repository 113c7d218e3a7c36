"""Prints the table of docs/devices.md: what a warm step of each benchmark workload gives the simulated device."""

import os
import runpy

import numpy as np

import gpugraph as tf
from tests.host_cuda import install
from tests.processes import ROOT

COLUMNS = {
    "Uploads": "uploads",
    "Graph launches": "graph_launches",
    "Kernels and GEMMs in the graph": "graph_nodes",
    "Other launches": "kernel_launches",
    "Device copies": "device_copies",
    "Downloads": "downloads",
    "Waits": "synchronizations",
}


def main():
    simulator = install(memory=16 << 30, check_with_nvrtc=False)
    os.environ["GPUGRAPH_COMPILE"] = "always"
    benchmark = runpy.run_path(str(ROOT / "examples" / "benchmarks" / "workloads.py"))
    print("| Workload |", " | ".join(COLUMNS), "|\n|---|" + "---:|" * len(COLUMNS))
    for name, build in (benchmark["WORKLOADS"] | benchmark["VARIANTS"]).items():
        with tf.Graph().as_default(), tf.device("/gpu:0"), tf.Session() as sess:
            step, _, feeds = build(tf, np.random.RandomState(0))
            sess.run(tf.global_variables_initializer())
            for _ in range(2):
                with simulator.count() as counts:
                    sess.run(step, feeds[0] if isinstance(feeds, list) else feeds)
        print(f"| `{name}` |", " | ".join(str(getattr(counts, field)) for field in COLUMNS.values()), "|")
    simulator.check()


if __name__ == "__main__":
    main()
