"""Lets calls wait for a state to change, in a way that a run can leave for a later time or give up."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

import numpy as np

from gpugraph.devices import Resources

Outputs = Sequence[np.ndarray]
Step = Callable[[], Outputs | None]  # does the whole call and gives its outputs, or does nothing and gives None


class Call:
    """A step that has been asked for."""

    def __init__(self, monitor: Monitor, step: Step, resources: Resources) -> None:
        self._monitor = monitor
        self._step = step
        self._resources = resources
        self._outcome: Outputs | Exception = ()
        self._pending = threading.Lock()  # held until the call is over
        self._pending.acquire()

    def attempt(self) -> bool:
        """Try the step, and say whether the call is over."""
        try:
            if (outputs := self._step()) is None:
                return False
            self._outcome = outputs
        except Exception as error:
            self._outcome = error
        self._pending.release()
        return True

    def wait(self) -> None:
        """Return when the call is served, or raise its error. If the wait is cut short, the call is cancelled."""
        self.result()

    def result(self) -> Outputs:
        """As `wait`, with the outputs."""
        try:
            self._resources.acquire(self._pending)
        except BaseException:
            self.cancel()
            raise
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def cancel(self) -> None:
        """Leave the line."""
        self._monitor.withdraw(self)


class Monitor:
    """Runs steps one at a time. Whichever thread changes the state also serves the calls that wait, oldest first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: list[Call] = []

    def submit(self, step: Step, resources: Resources) -> Call:
        """Run a step now, or as soon as it can run. Callers hold signals."""
        call = Call(self, step, resources)
        with self._lock:
            self._waiting.append(call)
            while served := next((each for each in self._waiting if each.attempt()), None):
                self._waiting.remove(served)
        return call

    def withdraw(self, call: Call) -> None:
        """Forget a call, if it still waits."""
        with self._lock:
            if call in self._waiting:
                self._waiting.remove(call)
