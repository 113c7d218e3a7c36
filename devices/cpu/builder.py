"""Builds a launch in a thread, beside the runs that will use it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from ..specialize.instructions import Launch
from ..threads import blas_limited_to

Waiting = Callable[[], AbstractContextManager[None]]  # surrounds each wait for a compiler

_MAX_PAUSE_SECONDS = 0.1  # of one run, as the cache may be on a slow disk


class BackgroundBuild:
    """A Build. Runs go on while its thread waits for a compiler, and pause while it has Python code to run.

    The thread gives up the GIL at each of hundreds of system calls, and a loop of short runs would take 5 ms or more
    to give it back each time.
    """

    def __init__(self, make: Callable[[Waiting], Launch]) -> None:
        self._launch: Launch | None = None
        self._idle = threading.Event()
        self._thread = threading.Thread(target=self._work, args=[make], name="gpugraph compiler", daemon=True)
        self._thread.start()

    def __call__(self) -> Launch | None:
        if not self._idle.is_set() and self._thread.is_alive():  # a forked process has lost the thread
            self._idle.wait(_MAX_PAUSE_SECONDS)
        return self._launch

    def _work(self, make: Callable[[Waiting], Launch]) -> None:
        try:
            self._launch = make(self._waiting)
        finally:
            self._idle.set()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        # BLAS's threads spin as they wait for each other, and take many times longer if the compiler displaces one.
        with blas_limited_to(max(len(os.sched_getaffinity(0)) - 1, 1)):
            self._idle.set()
            try:
                yield
            finally:
                self._idle.clear()
