"""How host ops wait without outlasting their run or their Session."""

from __future__ import annotations

import threading
from typing import Any

from gpugraph.devices import deadline, signals
from gpugraph.framework import errors


class Lifetime:
    """One Session as its host ops see it. It is in the Session's resources, under this class.

    `shared` holds what goes by a `shared_name`, under (container, name). The Sessions of a server have the same one.
    """

    def __init__(self, shared: dict[tuple[str, str], Any] | None = None) -> None:
        self.shared = {} if shared is None else shared
        self.ending: tuple[type[errors.OpError], str] | None = None

    def close(self) -> None:
        """Cancel what waits."""
        self.ending = errors.CancelledError, "Session has been closed."

    def check(self) -> None:
        """Raise an error if the Session has ended."""
        if self.ending:
            raise self.ending[0](None, None, self.ending[1])

    def acquire(self, lock: threading.Lock) -> None:
        """Take a lock, unless a signal, the run's time limit or the Session's end comes first."""
        while not lock.acquire(timeout=signals.PAUSE_SECONDS):
            signals.poll()
            self.check()
            deadline.check()


def lifetime_of(resources: dict[Any, Any]) -> Lifetime:
    """The Lifetime among a Session's resources."""
    return resources.setdefault(Lifetime, Lifetime())
