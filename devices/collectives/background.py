"""The thread that carries out collectives while a run computes."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from ..support import deadline, signals

Result = TypeVar("Result")


class Background:
    """Makes calls in the order given. Those that are queued behind a failure fail with it, and are not made.

    A ThreadPoolExecutor would keep the process from ending while a call waits for a rank that never comes.
    """

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future, Future | None] | None] = SimpleQueue()
        self._latest: Future | None = None
        self._thread = threading.Thread(target=self._serve, name="collectives", daemon=True)
        self._thread.start()

    @property
    def is_this_thread(self) -> bool:
        return threading.current_thread() is self._thread

    @property
    def is_busy(self) -> bool:
        return self._latest is not None and not self._latest.done()

    def start(self, function: Callable[[], Result]) -> Future[Result]:
        """Queue a call."""
        future: Future[Result] = Future()
        previous, self._latest = self._latest, future
        self._calls.put((function, future, previous))
        return future

    def finish(self, future: Future[Result]) -> Result:
        """Wait for a call. Once its failure has been raised here, later calls are made again."""
        while not wait([future], signals.PAUSE_SECONDS).done:
            signals.poll()
            deadline.check()
        if future.exception():
            self._latest = None
        return future.result()

    def drain(self) -> None:
        """Wait for all calls."""
        if self._latest:
            self.finish(self._latest)
            self._latest = None

    def close(self) -> None:
        """Let the thread end."""
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            _make(*call)
            del call  # its arrays must not wait for the next one


def _make(function: Callable[[], Result], future: Future[Result], previous: Future | None) -> None:
    try:
        if previous:
            previous.result()
        future.set_result(function())
    except Exception as error:
        future.set_exception(error)
