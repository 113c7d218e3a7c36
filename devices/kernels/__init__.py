"""Kernels, each written once against an array namespace `xp`. Importing this package registers them all."""

import importlib
import pkgutil

from .registry import KERNELS, Kernel

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["KERNELS", "Kernel"]
