"""The threads that share the interpreter's large kernels. They never spin, so other jobs cost them little."""

from __future__ import annotations

import _thread
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue

import numpy as np

from ...support import denormals


class _Current(threading.local):
    threads = 1  # that the kernel which this thread runs may use
    multiplications = 0  # in its matmuls so far
    scattered = 0  # elements that it has added into rows so far


current = _Current()


class _Job:
    """Calls that any thread may take."""

    def __init__(self, calls: Sequence[Callable[[], object]]) -> None:
        self._calls = deque(calls)
        self.outcomes: SimpleQueue[Exception | None] = SimpleQueue()

    def work(self) -> None:
        while call := self._take():
            try:
                call()
            except Exception as error:  # the thread that waits raises it
                self.outcomes.put(error)
            else:
                self.outcomes.put(None)

    def _take(self) -> Callable[[], object] | None:
        try:
            return self._calls.popleft()
        except IndexError:
            return None


class _Pool:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Job] = SimpleQueue()
        self.size = 0

    def grow(self, size: int) -> None:
        while self.size < size:
            self.size += 1
            # Unknown to `threading`, as BLAS's are: programs wait for every thread that it lists.
            _thread.start_new_thread(partial(denormals.flushed, self._serve), ())

    def _serve(self) -> None:
        np.seterr(all="ignore")
        while True:
            self.jobs.get().work()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Pool.__init__, _pool))


def in_parallel(calls: Sequence[Callable[[], object]]) -> None:
    """Make some calls that release the GIL. This thread takes whichever no worker has started."""
    job = _Job(calls)
    helpers = min(current.threads, len(calls)) - 1
    _pool.grow(helpers)
    for _ in range(helpers):
        _pool.jobs.put(job)
    job.work()
    for error in [job.outcomes.get() for _ in calls]:
        if error:
            raise error
