"""Records work as CUDA graphs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import cupy
import numpy as np

from .cublas import Cublas

_MIB = 1 << 20


class Capturer:
    """A GPU's stream for capture, with a cuBLAS handle on it. Nothing ever runs on this stream.

    Graphs are launched on the GPU's own stream, one after another, so they can share the workspace.
    """

    def __init__(self, compute_capability: tuple[int, int], cap: int) -> None:
        recommended = 32 * _MIB if compute_capability >= (9, 0) else 4 * _MIB
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self.cublas = Cublas(self._stream, cupy.empty(min(recommended, cap // 16), np.uint8))

    def capture(self, launch_all: Callable[[], None]) -> cupy.cuda.Graph:
        """The graph of what `launch_all` launches. It must not allocate, copy from the host or wait."""
        with self._stream:
            self._stream.begin_capture()
            try:
                launch_all()
            except BaseException:
                with suppress(Exception):
                    self._stream.end_capture()
                raise
            return self._stream.end_capture()

    def close(self) -> None:
        """Give back what cuBLAS holds."""
        self.cublas.close()
