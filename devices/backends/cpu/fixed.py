"""The files under c/ as the interpreter uses them.

It calls only functions that give exactly what its NumPy code gives, so those can take over whenever they are ready.
"""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING

from ...support import fallbacks
from ...support.options import CompileMode

if TYPE_CHECKING:
    from .builder import Background, Waiting

_SECONDS_WORTH_A_BUILD = 0.01


class FixedCode:
    """Some files, which are loaded or built in the background once NumPy has done enough of their work."""

    def __init__(self, *files: str) -> None:
        self.loaded: list[ctypes.PyDLL] = []  # one for each file, once they are ready
        self._files = files
        self._build: Background | None = None
        self._seconds = 0.0

    def is_ready(self, seconds: float) -> bool:
        """Whether to use the C for some work, which would take NumPy so many nominal seconds."""
        mode = CompileMode.from_environment()
        if mode is CompileMode.OFF:
            return False
        self._seconds += seconds
        if not self.loaded and (mode is CompileMode.ALWAYS or self._seconds >= _SECONDS_WORTH_A_BUILD):
            from .builder import Background

            self._build = self._build or Background(self._load)
            if mode is CompileMode.ALWAYS:
                self._build.finish()
            else:
                self._build.make_way()
        return bool(self.loaded)

    def _load(self, waiting: Waiting) -> None:
        from .library import current_library
        from .toolchain import BuildError, Unit

        if not (library := current_library()):
            fallbacks.report(fallbacks.Cause.NO_COMPILER)
            return
        units = [Unit(file) for file in self._files]
        try:
            library.load(units, waiting)
        except BuildError as error:
            fallbacks.report(fallbacks.Cause.BUILD_FAILED, str(error))
        else:
            self.loaded = [library.files[unit] for unit in units]
