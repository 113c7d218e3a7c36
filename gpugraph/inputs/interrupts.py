"""Keeps Ctrl-C from leaving shared state half changed."""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds 20 us of enum lookups to a block
import threading
from typing import Any


class UninterruptedLock:
    """A lock for short blocks. A Ctrl-C that comes during one takes effect at its end."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._handler: Any = None  # only the main thread handles signals, and only it touches these two
        self._pending: tuple[Any, ...] = ()

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(signal.SIGINT)):
            self._handler = signal.signal(signal.SIGINT, self._postpone)
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()
        if self._handler and threading.current_thread() is threading.main_thread():
            handler, self._handler = self._handler, None
            signal.signal(signal.SIGINT, handler)
            pending, self._pending = self._pending, ()
            if pending:
                handler(*pending)

    def _postpone(self, *arguments: Any) -> None:
        self._pending = arguments
