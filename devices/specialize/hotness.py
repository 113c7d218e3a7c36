"""When a segment has run enough at one shape to be worth the pause to trace it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

_MIN_RUNS = 3
_MIN_SECONDS = 0.02
_TRACING_SECONDS_PER_STEP = 0.0002
_SMALL_SHARE = 0.05  # of the program's time, which pauses may take without being noticed
_PATIENCE = 5  # beyond that share, the plain tier first spends this many times the pause on the shape

_started = time.monotonic()
_paused_seconds = 0.0


def is_hot(runs: int, seconds: float, steps: int) -> bool:
    """Whether to trace a shape, given the plain tier's runs of it, their time, and the steps of one."""
    pause = _TRACING_SECONDS_PER_STEP * steps
    if runs < _MIN_RUNS or seconds < _MIN_SECONDS + pause:
        return False
    is_unnoticed = _paused_seconds + pause <= _SMALL_SHARE * (time.monotonic() - _started)
    return is_unnoticed or seconds >= _MIN_SECONDS + _PATIENCE * pause


@contextmanager
def pausing() -> Iterator[None]:
    """Count a block's time among the program's pauses."""
    global _paused_seconds
    start = time.monotonic()
    try:
        yield
    finally:
        _paused_seconds += time.monotonic() - start
