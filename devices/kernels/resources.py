"""What a Session keeps besides its variables: tables, queues, readers, iterators and the like."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Sequence
from typing import Protocol, TypeVar

import numpy as np

from ..ir.errors import Cancelled
from ..ir.program import Program
from ..support import deadline, signals

Resource = TypeVar("Resource")


class FunctionCompiler(Protocol):
    """Makes a function from a HostCall's attrs ready to run, with new state for its nodes."""

    def __call__(
        self, program: Program, *, interpreted: bool = False, exact: bool = False
    ) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]: ...


class Resources:
    """Objects by class, container and name. It also tells the kernels that wait when their Session has ended."""

    compile_function: FunctionCompiler  # set by the Runtime

    def __init__(self, server: Resources | None = None) -> None:
        self._server = server
        self._objects: dict[tuple[type, str, str], object] = {}  # by class, container and name
        self._ending: tuple[type[Exception], str] | None = None

    @property
    def shared(self) -> Resources:
        """Where those go that have a `shared_name`. The Sessions of one server have the same."""
        return self._server or self

    def find(self, kind: type[Resource], name: str = "", container: str = "") -> Resource | None:
        """The resource, if it has been made."""
        found = self._objects.get((kind, container, name))
        return found if isinstance(found, kind) else None

    def find_or_make(
        self, kind: type[Resource], make: Callable[[], Resource], name: str = "", container: str = ""
    ) -> Resource:
        """The resource, which is made on first use. Of two threads that make one, the first wins."""
        while (found := self.find(kind, name, container)) is None:
            self._objects.setdefault((kind, container, name), make())
            self.check()  # one that is made while the Session closes would never be closed
        return found

    def drop(self, kind: type, name: str = "", container: str = "") -> None:
        """Forget one resource."""
        self._objects.pop((kind, container, name), None)

    def drop_containers(self, containers: Collection[str]) -> None:
        """Forget all that is in some containers."""
        for kind, container, name in list(self._objects):
            if container in containers:
                self.drop(kind, name, container)

    def end(self, error: type[Exception], reason: str) -> None:
        """Make the kernels that wait, now or later, fail."""
        self._ending = error, reason

    def check(self) -> None:
        """Raise an error if the Session has ended."""
        if self._ending:
            error, reason = self._ending
            raise error(reason)

    def acquire(self, lock: threading.Lock) -> None:
        """Take a lock, unless a signal, the run's time limit or the Session's end comes first."""
        while not lock.acquire(timeout=signals.PAUSE_SECONDS):
            signals.poll()
            self.check()
            deadline.poll()

    def close(self) -> None:
        """Cancel what waits, close each resource that has a `close` method, and forget them all."""
        self.end(Cancelled, "Session has been closed.")
        for resource in list(self._objects.values()):
            if close := getattr(resource, "close", None):
                close()
        self._objects.clear()


def resolved(handle: np.ndarray, kind: type[Resource]) -> Resource:
    """The object behind a handle, which is a scalar array that holds it."""
    found = None if handle.ndim else handle.item()
    if not isinstance(found, kind):
        expected, given = (each.__name__.lstrip("_") for each in (kind, type(found)))
        raise ValueError(f"Expected the handle of a {expected}, but got that of a {given}")
    return found
