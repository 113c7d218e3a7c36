"""Ends a run's waits from another thread."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpugraph.devices import deadline


class Cancellation:
    """Once it is cancelled, the threads that heed it fail where they wait or loop, so never amid a step's updates."""

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self._callbacks: list[Callable[[BaseException], object]] = []
        self._lock = threading.Lock()

    def cancel(self, error: BaseException) -> None:
        """Only the first error counts."""
        with self._lock:
            if self.error:
                return
            self.error = error
            callbacks = list(self._callbacks)
        for callback in callbacks:
            callback(error)

    def __call__(self) -> None:
        """Raise the error, if there is one."""
        if self.error:
            raise self.error

    @contextmanager
    def calling(self, callback: Callable[[BaseException], object]) -> Iterator[None]:
        """Pass the error on to `callback` if it comes during the block. If it has come, the block is not entered."""
        with self._lock:
            self()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)

    @contextmanager
    def heeded(self, end: float | None) -> Iterator[None]:
        """Make the block's runs heed it, and a time limit that is on the clock of `time.monotonic`."""
        current = deadline.current
        outer = current.interrupt, current.end
        current.interrupt, current.end = self, end
        try:
            yield
        finally:
            current.interrupt, current.end = outer


def current_cancellation() -> Cancellation:
    """The one that this thread heeds, or else one that nobody will cancel."""
    heeded = deadline.current.interrupt
    return heeded if isinstance(heeded, Cancellation) else Cancellation()
