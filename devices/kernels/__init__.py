"""Kernels, each written once against an array namespace `xp`. Importing this package registers them all."""

import importlib
import pkgutil

from .registry import KERNELS, ContainerUse, Kernel, Need, kernel_of, kernel_on

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = ["KERNELS", "ContainerUse", "Kernel", "Need", "kernel_of", "kernel_on"]
