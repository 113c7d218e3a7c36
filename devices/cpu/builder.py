"""Builds a launch in a thread, beside the runs that will use it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ..specialize.instructions import Launch

Waiting = Callable[[], AbstractContextManager[None]]  # surrounds each wait for a compiler

_MAX_PAUSE_SECONDS = 0.1  # of one run, as the cache may be on a slow disk
_TURN_SECONDS, _SECONDS_BETWEEN_TURNS = 0.0001, 0.01


class BackgroundBuild:
    """A Build. Runs go on while its thread waits for a compiler, through a stopgap if `make_stopgap` gives one.

    They pause while the thread has Python code to run. It gives up the GIL at each of hundreds of system calls, and a
    loop of short runs would take 5 ms or more to give it back each time.
    """

    _next_turn = 0.0  # one for all builds

    def __init__(self, make: Callable[[Waiting], Launch], make_stopgap: Callable[[], Launch | None]) -> None:
        self._launch: Any = None  # the stopgap, and then the real one
        self._make_stopgap: Callable[[], Launch | None] | None = make_stopgap
        self._is_done = False
        self._idle = threading.Event()
        self._thread = threading.Thread(target=self._work, args=[make], name="gpugraph compiler", daemon=True)
        self._thread.start()

    def __call__(self) -> Launch | None:
        self._make_way()
        if self._is_done:
            return self._launch
        return self._launch and self._run_latest

    def _run_latest(self, inputs: list[Any]) -> list[Any]:
        if not self._is_done:
            self._make_way()
        return self._launch(inputs)

    def _make_way(self) -> None:
        if self._is_done or not self._thread.is_alive():  # a forked process has lost the thread
            return
        if not self._idle.is_set():
            self._idle.wait(_MAX_PAUSE_SECONDS)
        elif (now := time.monotonic()) > BackgroundBuild._next_turn:
            BackgroundBuild._next_turn = now + _SECONDS_BETWEEN_TURNS
            time.sleep(_TURN_SECONDS)  # the thread also needs the GIL to start a compiler, and to see it end

    def _work(self, make: Callable[[Waiting], Launch]) -> None:
        try:
            self._launch = make(self._waiting)
        finally:
            self._is_done, self._make_stopgap = True, None
            self._idle.set()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        if self._make_stopgap:  # only now, as a launch from the cache needs none
            self._launch, self._make_stopgap = self._make_stopgap(), None
        self._idle.set()
        try:
            yield
        finally:
            self._idle.clear()
