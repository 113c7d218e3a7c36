"""The threads that run pipelines. A Session's run only ever waits for one, so it can always stop waiting."""

from __future__ import annotations

import atexit
import threading
import time
import weakref
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack

from gpugraph.devices import deadline, signals
from gpugraph.inputs.datasets.chunks import Outcome, Stream, length, rows

_PATIENCE_SECONDS = 1.0  # for a thread to end. One that is stuck in a user's function ends when that returns.


class Stopped(BaseException):
    """The pipeline has been told to stop. No stage mistakes this for an element's error."""


class _Current(threading.local):
    producer: Producer | None = None


_current = _Current()
_roots: weakref.WeakSet[Producer] = weakref.WeakSet()


def check_stopped() -> None:
    """Raise Stopped if nobody wants this thread's results any more."""
    if (producer := _current.producer) is not None and producer.is_stopped:
        raise Stopped


class Producer:
    """Runs a stream on a thread of its own, `ahead` elements in advance, or with 0 only on demand."""

    def __init__(self, stream: Stream, ahead: int, *, is_root: bool = False) -> None:
        self.is_stopped = False
        self._ahead = ahead
        # Ctrl-C can land in Condition's Python code. With an RLock, entered directly, the locking is all in C.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._ready: deque[Outcome] = deque()
        self._ready_count = 0
        self._begun: Outcome = ()  # it does not count as ready, so the next is made while this one is used up
        self._is_wanted = self._has_ended = False
        self._is_busy = False  # inside the stream
        self._pauses = 0
        self._failure: BaseException | None = None
        self._children: list[Producer] = []
        self._thread = threading.Thread(target=self._produce, args=(stream,), name="gpugraph-input", daemon=True)
        self._thread.start()
        if is_root or (parent := _current.producer) is None:
            _roots.add(self)
        else:
            parent._adopt(self)

    def take(self, limit: int | None = None) -> Outcome | None:
        """The next error or chunk, of at most `limit` elements; None at the end. Waits within the run's time limit."""
        with self._lock:
            while True:
                if self.is_stopped:
                    raise Stopped
                if self._begun or self._ready:
                    return self._next(limit)
                if self._failure is not None:
                    raise self._failure
                if self._has_ended:
                    return None
                if not self._is_wanted:
                    self._changed.notify_all()
                    self._is_wanted = True
                self._wait()

    @property
    def works_ahead(self) -> bool:
        """Whether its next outcome comes without anyone asking for it."""
        return bool(self._ahead) and not self.is_stopped and bool(self._begun or self._ready or not self._has_ended)

    def peek(self) -> Outcome | None:
        """The outcome that `take` would begin with, if it has been made."""
        with self._lock:
            return self._begun or (self._ready[0] if self._ready else None)

    def pause(self, pauses: ExitStack) -> list[Outcome]:
        """Keep the thread between two chunks until `pauses` is closed. Gives what it has made and nobody has taken."""
        with self._lock:
            self._pauses += 1
            pauses.callback(self._resume)
            while self._is_busy and not self.is_stopped:
                self._wait()
            if self._failure is not None and not self.is_stopped:
                raise self._failure
            return [*([self._begun] if self._begun else []), *self._ready]

    def _resume(self) -> None:
        with self._lock:
            self._pauses -= 1
            self._changed.notify_all()

    def _wait(self) -> None:
        deadline.poll()
        self._changed.wait(min(deadline.remaining() or signals.PAUSE_SECONDS, signals.PAUSE_SECONDS))

    def __iter__(self) -> Iterator[Outcome]:
        try:
            yield from iter(self.take, None)
        finally:
            self.stop()

    def stop(self) -> None:
        """Tell this thread to end, and those that it started."""
        with self._lock:
            self.is_stopped = True
            self._ready.clear()
            self._begun = ()
            self._changed.notify_all()
        for child in self._children:
            child.stop()

    def close(self) -> None:
        """Stop, and wait a little for the threads to end."""
        self.stop()
        end = time.monotonic() + _PATIENCE_SECONDS
        for thread in self._threads():
            if thread is not threading.current_thread():
                thread.join(max(end - time.monotonic(), 0))

    def _threads(self) -> Iterator[threading.Thread]:
        yield self._thread
        for child in self._children:
            yield from child._threads()

    def _adopt(self, child: Producer) -> None:
        self._children = [*(each for each in self._children if any(t.is_alive() for t in each._threads())), child]
        if self.is_stopped:
            child.stop()

    def _next(self, limit: int | None) -> Outcome:
        if not self._begun:
            self._changed.notify_all()
            # No call comes between these changes, so Ctrl-C cannot.
            self._ready_count -= _weight(self._ready[0])
            self._begun = self._ready[0]
            del self._ready[0]
        item = self._begun
        if isinstance(item, Exception) or limit is None or length(item) <= limit:
            self._begun = ()
            return item
        self._begun = rows(item, limit, None)
        return rows(item, 0, limit)

    def _produce(self, stream: Stream) -> None:
        _current.producer = self
        failure = None
        try:
            while self._has_room() and (item := next(stream, None)) is not None:
                with self._lock:
                    self._ready.append(item)
                    self._ready_count += _weight(item)
                    self._is_wanted = self._is_busy = False
                    self._changed.notify_all()
            if isinstance(stream, Generator):
                stream.close()
        except BaseException as error:
            failure = error
        with self._lock:
            self._has_ended = True
            self._is_busy = False
            self._failure = failure
            self._changed.notify_all()
        _current.producer = None

    def _has_room(self) -> bool:
        with self._lock:
            while not self.is_stopped and (self._pauses or not (self._is_wanted or self._ready_count < self._ahead)):
                self._changed.wait()
            self._is_busy = True
            return not self.is_stopped


def _weight(item: Outcome) -> int:
    return 1 if isinstance(item, Exception) else length(item)


@atexit.register
def _close_all() -> None:
    # Daemon threads never hold up the exit, but they should not be inside native code while it is unloaded.
    producers = list(_roots)
    for producer in producers:
        producer.stop()
    for producer in producers:
        producer.close()
