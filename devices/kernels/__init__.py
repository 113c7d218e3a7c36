"""Kernels, each written once against an array namespace `xp`. The rarer families load when one is first asked for."""

from .registry import KERNELS, ContainerUse, Kernel, Need, import_kernels, kernel_of, kernel_on

import_kernels("core", "array", "control_flow", "linalg.matmul", "math", "nn", "random", "state", "transfers")

__all__ = ["KERNELS", "ContainerUse", "Kernel", "Need", "kernel_of", "kernel_on"]
