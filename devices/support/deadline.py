"""The time limit of the run that a thread is in, and what else may end its waits and loops."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Current(threading.local):
    end: float | None = None
    interrupt: Callable[[], None] | None = None  # raises an error once another thread has cancelled the run


current = _Current()


@contextmanager
def limited_to(seconds: float) -> Iterator[None]:
    """Give the block's runs a time limit."""
    outer = current.end
    current.end = time.monotonic() + seconds
    try:
        yield
    finally:
        current.end = outer


@contextmanager
def suspended() -> Iterator[None]:
    """Leave the block's time out of the limit. Compiling must not make one run of many time out."""
    started_at = time.monotonic()
    end = current.end
    current.end = None
    try:
        yield
    finally:
        current.end = end and end + time.monotonic() - started_at


def remaining() -> float | None:
    """The seconds left, or None if there is no limit."""
    return None if current.end is None else max(current.end - time.monotonic(), 0.0)


def check() -> None:
    """Raise TimeoutError if the time is up."""
    if remaining() == 0:
        raise TimeoutError("Timed out waiting for the run to finish")


def poll() -> None:
    """As `check`, for a wait or a loop, which also ends if the run is cancelled. Other work then still finishes."""
    if current.interrupt:
        current.interrupt()
    check()
