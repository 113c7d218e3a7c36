"""Has the CPU read and write denormal numbers as zero, as TensorFlow's threads and generated C do."""

from __future__ import annotations

import ctypes
import platform
import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import ParamSpec, TypeVar

import numpy as np

from . import fallbacks

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_FLUSH_TO_ZERO_AND_DENORMALS_ARE_ZERO = 0x8040  # in x86's MXCSR
_FLUSH_TO_ZERO = 1 << 24  # in Arm's FPCR, where it covers inputs too
# Which 32-bit word of C's fenv_t is the control register, and the bits to set there.
_CONTROLS = {
    ("linux", "x86_64"): (7, _FLUSH_TO_ZERO_AND_DENORMALS_ARE_ZERO),
    ("linux", "aarch64"): (0, _FLUSH_TO_ZERO),
    ("darwin", "x86_64"): (1, _FLUSH_TO_ZERO_AND_DENORMALS_ARE_ZERO),
    ("darwin", "arm64"): (2, _FLUSH_TO_ZERO),
}
_Environment = ctypes.c_uint32 * 8  # as large as any of those fenv_t


class _Thread(threading.local):
    restore: Callable[[], object] | None = None  # while the thread flushes: what gives it its own mode back


_thread = _Thread()


@cache
def _c_library() -> tuple[ctypes.PyDLL, int, int] | None:
    control = _CONTROLS.get((sys.platform, platform.machine()))
    if control is None:
        fallbacks.report(fallbacks.Cause.DENORMALS_KEPT, f"{sys.platform} on {platform.machine()}")
        return None
    for dtype in (np.float16, np.float32, np.float64):
        np.finfo(dtype)  # before 2.4, NumPy works these out on first use, and would find no denormals
    return ctypes.PyDLL(None), *control


def flushed(function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
    """Call `function` with denormals flushed in this thread. It is no context manager, which Ctrl-C could cut short."""
    if _thread.restore or (found := _c_library()) is None:
        return function(*args, **kwargs)
    library, word, bits = found
    own = _Environment()
    library.fegetenv(own)
    flushing = _Environment.from_buffer_copy(own)
    flushing[word] |= bits
    restore = partial(library.fesetenv, own)
    try:
        _thread.restore = restore
        library.fesetenv(flushing)
        return function(*args, **kwargs)
    finally:
        _thread.restore = None
        restore()


def kept(function: Callable[Parameters, Result], *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
    """Call the user's own code, from inside `flushed` or not, in the mode that the thread had before."""
    restore = _thread.restore
    if restore is None or (found := _c_library()) is None:
        return function(*args, **kwargs)
    library = found[0]
    flushing = _Environment()
    library.fegetenv(flushing)
    try:
        _thread.restore = None
        restore()
        return function(*args, **kwargs)
    finally:
        _thread.restore = restore
        library.fesetenv(flushing)
