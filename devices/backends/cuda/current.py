"""The thread's current CUDA device."""

from __future__ import annotations

from cupy.cuda import driver, runtime


def switch_to(ordinal: int) -> int | None:
    """Make a device current, and return the one to go back to, if any.

    Since CUDA 12, choosing a device creates its context, which takes hundreds of megabytes. So a thread that has not
    used any device is not sent back to device 0, which may be meant for another process.
    """
    previous = runtime.getDevice() if driver.ctxGetCurrent() else None
    if previous == ordinal:
        return None
    runtime.setDevice(ordinal)
    return previous


def switch_back(previous: int | None) -> None:
    """Undo `switch_to`."""
    if previous is not None:
        runtime.setDevice(previous)
