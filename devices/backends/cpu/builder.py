"""Builds C in a thread, beside the runs that will use it."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from ...support.signals import PAUSE_SECONDS

Waiting = Callable[[], AbstractContextManager[None]]  # surrounds each wait for a compiler

_MAX_PAUSE_SECONDS = 0.1  # of one run, as the cache may be on a slow disk
_YIELD_SECONDS = 0.0001
_SECONDS_BETWEEN_YIELDS = 0.01


class Background:
    """Calls `work` in a thread. Runs go on while that waits for a compiler.

    They pause while the thread has Python code to run. It gives up the GIL at each of hundreds of system calls, and a
    loop of short runs would take 5 ms or more to give it back each time.
    """

    _next_yield = 0.0  # one for all threads

    def __init__(self, work: Callable[[Waiting], None]) -> None:
        self._work = work
        self.has_ended = False
        self._process = os.getpid()
        self._idle = threading.Event()
        self._thread = threading.Thread(target=self._run, name="gpugraph compiler", daemon=True)
        with suppress(RuntimeError):  # out of threads, or Python is exiting: `finish` does the work
            self._thread.start()

    @property
    def is_left_behind(self) -> bool:
        """Whether this process was forked before the work ended, and so does not have the thread."""
        return not self.has_ended and os.getpid() != self._process

    def make_way(self) -> None:
        """Let the thread have the GIL, if it needs it."""
        if self.has_ended or not self._thread.is_alive():
            return
        if not self._idle.is_set():
            self._idle.wait(_MAX_PAUSE_SECONDS)
        elif (now := time.monotonic()) > Background._next_yield:
            Background._next_yield = now + _SECONDS_BETWEEN_YIELDS
            time.sleep(_YIELD_SECONDS)  # the thread also needs the GIL to start a compiler, and to see it end

    def finish(self) -> None:
        """Wait for the work, or do it if there is no thread."""
        while not self.has_ended and self._thread.is_alive():
            time.sleep(PAUSE_SECONDS / 25)  # Ctrl-C in `join` can leave a live thread marked as ended
        if not self.has_ended:
            self._work(nullcontext)

    def _run(self) -> None:
        try:
            self._work(self._waiting)
            self.has_ended = True
        finally:
            self._idle.set()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._idle.set()
        try:
            yield
        finally:
            self._idle.clear()
