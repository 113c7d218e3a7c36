"""The readers-writer lock on a Session's state."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar, TypeVarTuple

from . import signals

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class ReadersWriterLock:
    """Any number of readers, or one writer. A writer that waits keeps new readers out. A holder may take it again.

    The methods take functions, as Ctrl-C could land in a context manager's own calls. It cannot land before the first
    call of a `finally`, if that is to C, so each release is such a call.
    """

    def __init__(self) -> None:
        self.writers: set[int] = set()  # the threads that have had it alone, since anyone last emptied this
        self._gate = threading.RLock()  # a writer holds it, and a reader passes through it
        self._readers: set[int] = set()
        self._departures: SimpleQueue[None] | None = None  # while a writer waits for readers

    def shared(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Call `function` while no other thread writes."""
        thread = threading.get_ident()
        if thread in self._readers:
            return function(*arguments)
        try:
            self._enter_as_reader(thread, signals.poll)
            return function(*arguments)
        finally:
            self._readers.discard(thread)
            if departures := self._departures:
                departures.put(None)

    def exclusive(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Call `function` while no other thread reads or writes."""
        thread = threading.get_ident()
        if thread in self._readers:
            return self.released(lambda: self.exclusive(function, *arguments))
        try:
            if not self._gate.acquire(False):
                self._wait_at_gate(signals.poll)
            if self._readers:
                self._wait_for_readers(signals.poll)
            self.writers.add(thread)
            return function(*arguments)
        finally:
            try:  # noqa: SIM105
                self._gate.release()
            except RuntimeError:  # the wait was interrupted
                pass

    def released(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Let other threads go on during a call, however this thread holds the lock, if at all."""
        thread = threading.get_ident()
        if thread in self._readers:
            try:
                self._readers.discard(thread)
                if departures := self._departures:
                    departures.put(None)
                return function(*arguments)
            finally:
                self._enter_as_reader(thread, _keep_waiting)
        try:
            self._gate.release()
        except RuntimeError:
            is_writer = False
        else:
            is_writer = True
        try:
            return function(*arguments)
        finally:
            if is_writer:
                self._gate.acquire()
                self._wait_for_readers(_keep_waiting)
                self.writers.add(thread)

    def _enter_as_reader(self, thread: int, poll: Callable[[], None]) -> None:
        try:
            if not self._gate.acquire(False):
                self._wait_at_gate(poll)
            self._readers.add(thread)
        finally:
            try:  # noqa: SIM105
                self._gate.release()
            except RuntimeError:  # the wait was interrupted
                pass

    def _wait_at_gate(self, poll: Callable[[], None]) -> None:
        while not self._gate.acquire(timeout=signals.PAUSE_SECONDS):
            poll()

    def _wait_for_readers(self, poll: Callable[[], None]) -> None:
        try:
            while self._readers:
                self._departures = departures = SimpleQueue[None]()
                with suppress(Empty):
                    if self._readers:
                        departures.get(timeout=signals.PAUSE_SECONDS)
                poll()
        finally:
            self._departures = None


def _keep_waiting() -> None:
    pass
