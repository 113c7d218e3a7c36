"""`gpugraph devices`: the devices that a Session would use, and why any GPU is left out."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence

from gpugraph.cli.output import table
from gpugraph.devices import Options, discovery


def report() -> str:
    """The table of devices, the driver, and the reasons."""
    rows = [
        ["device", "name", "memory", "free", "capability", "PCI bus id", "nvidia-smi"],
        ["/device:CPU:0", f"{os.cpu_count()} cores", "", "", "", "", ""],
    ]
    for index, gpu in enumerate(discovery.choose_gpus(Options())):
        memory = ["?" if size is None else f"{size >> 20} MiB" for size in (gpu.total_memory, gpu.free_memory)]
        capability = "{}.{}".format(*gpu.compute_capability)
        number = gpu.nvml_index
        rows.append(
            [
                f"/device:GPU:{index}",
                gpu.name,
                *memory,
                capability,
                gpu.bus_id,
                "?" if number is None else str(number),
            ]
        )
    found = discovery.inventory()
    driver = [f"Driver {found.driver.version}, for CUDA up to {found.driver.cuda_major}."] if found.driver else []
    return "\n".join([table(rows), *driver, *found.reasons])


def main(argv: Sequence[str]) -> int:
    """Print the report."""
    argparse.ArgumentParser(prog="gpugraph devices", description=__doc__).parse_args(argv)
    print(report())
    return 0
