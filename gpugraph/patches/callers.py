"""Tells the TF1 program from today's libraries, which may rely on the errors that the program must be spared."""

from __future__ import annotations

import functools
import sys
from types import FrameType, ModuleType


def is_program(frame: FrameType) -> bool:
    """Whether a frame's code is not installed, or is in an installed package that imports TensorFlow."""
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    if package == "gpugraph":
        return False
    file = frame.f_globals.get("__file__") or ""
    is_installed = "site-packages" in file or "dist-packages" in file
    return not is_installed or _imports_tensorflow(package, len(sys.modules))


@functools.lru_cache(maxsize=256)
def _imports_tensorflow(package: str, module_count: int) -> bool:
    """`module_count` makes the answer be found again after an import."""
    modules = (module for name, module in sys.modules.copy().items() if name.partition(".")[0] == package)
    values = (value for module in modules for value in list(getattr(module, "__dict__", {}).values()))
    # Only types are looked at first, since a library's lazy module is imported when it is touched.
    imported = (value for value in values if type(value) is ModuleType or type(value).__name__ == "InnerModule")
    return any(module.__name__.startswith("gpugraph.api") for module in imported)
