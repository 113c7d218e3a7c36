"""Stopping a group of threads together."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import TracebackType
from typing import Any

from gpugraph.framework import errors

# What `sys.exc_info()` gives.
ExcInfo = tuple[type[BaseException] | None, BaseException | None, TracebackType | None]
# The errors after which a new Session may succeed: a task of the cluster has died, restarted or been reset.
TASK_LOST = (errors.AbortedError, errors.UnavailableError)
_log = logging.getLogger("tensorflow")


class Coordinator:
    """Lets any thread ask all the others to stop, and carries the first error to the thread that calls `join`.

    An error of `clean_stop_exception_types`, by default OutOfRangeError, stops the threads and is not raised again.
    """

    def __init__(self, clean_stop_exception_types: Iterable[type[BaseException]] | None = None) -> None:
        given = clean_stop_exception_types
        self._clean_stops = (errors.OutOfRangeError,) if given is None else tuple(given)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._error: BaseException | None = None
        self._threads: list[threading.Thread] = []
        self._joined = False

    @property
    def joined(self) -> bool:
        """Whether `join` has ended."""
        return self._joined

    def request_stop(self, ex: BaseException | ExcInfo | None = None) -> None:
        """Ask the threads to stop. `ex` is the reason: an exception, or what `sys.exc_info()` gives."""
        error = ex[1] if isinstance(ex, tuple) and len(ex) == 3 else ex
        if isinstance(error, self._clean_stops):
            error = None
        if not (error is None or isinstance(error, BaseException)):
            error = ValueError(f"ex must be an exception or the tuple that sys.exc_info() gives, not {ex!r}")
        with self._lock:
            if self._joined and error is not None:
                raise error  # nobody is left to report it
            if not self._stop.is_set():
                if error is not None:
                    _log.info("Error reported to Coordinator: %s, %s", type(error), error)
                self._error = error
                self._stop.set()

    def clear_stop(self) -> None:
        """Forget the request to stop, and its error."""
        with self._lock:
            self._joined = False
            self._error = None
            self._stop.clear()

    def should_stop(self) -> bool:
        """Whether a stop has been asked for."""
        return self._stop.is_set()

    @contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """Turn an exception in the block into a request to stop."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Wait until a stop is asked for. False if `timeout` seconds pass first."""
        return self._stop.wait(timeout)

    def register_thread(self, thread: threading.Thread) -> None:
        """Have `join` wait for a thread."""
        with self._lock:
            self._threads.append(thread)

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for `threads` and the registered ones to end, then raise the error that stopped them, if any.

        Threads that outlast a request to stop by `stop_grace_period_secs` are a RuntimeError, unless they are ignored.
        """
        with self._lock:
            awaited = list(dict.fromkeys([*self._threads, *(threads or ())]))
        for thread in awaited:
            while thread.is_alive() and not self.should_stop():
                thread.join(0.05)
        end = time.monotonic() + stop_grace_period_secs
        for thread in awaited:
            if thread.is_alive():
                thread.join(min(max(end - time.monotonic(), 0), threading.TIMEOUT_MAX))
        with self._lock:
            self._joined = True
            self._threads = []
        self.raise_requested_exception()
        alive = " ".join(thread.name for thread in awaited if thread.is_alive())
        if alive:
            problem = f"These threads were still running when the Coordinator's grace period ended: {alive}"
            if not ignore_live_threads:
                raise RuntimeError(problem)
            _log.info(problem)

    def raise_requested_exception(self) -> None:
        """Raise the error that was given to `request_stop`, if any."""
        error = self._error
        if error is not None:
            raise error


class LooperThread(threading.Thread):
    """Calls `target`, or a subclass's `run_loop`, every `timer_interval_secs` (None: without pause) until a stop."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any] | None = None,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"`coord` is {coord!r}, not a tf.train.Coordinator.")
        if target is None and (args or kwargs):
            raise ValueError("There is no `target` to call with `args` and `kwargs`.")
        super().__init__(daemon=True)
        self._coord = coord
        self._interval = timer_interval_secs or 0
        self._call = target, args or (), kwargs or {}
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Make a LooperThread and start it."""
        looper = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        looper.start()
        return looper

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._interval
                self.run_loop()
            self.stop_loop()

    def isAlive(self) -> bool:
        """The name that `is_alive` also had before Python 3.9."""
        return self.is_alive()

    def start_loop(self) -> None:
        """Called once, before the first iteration."""

    def stop_loop(self) -> None:
        """Called once, after the last iteration."""

    def run_loop(self) -> None:
        """One iteration."""
        target, args, kwargs = self._call
        if target is not None:
            target(*args, **kwargs)
