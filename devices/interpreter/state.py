"""What a Session remembers between runs: its variables, its resources, and the state of nodes such as random ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..kernels.resources import Resources
from ..kernels.storage import Storage
from ..support.locking import ReadersWriterLock


class State:
    """The state of one Session."""

    def __init__(self) -> None:
        self.lock = ReadersWriterLock()
        self.resources = Resources()
        self._variables: dict[str, Storage] = {}
        self._nodes: dict[str, Any] = {}

    def variable(self, name: str) -> Storage:
        """The storage for a variable, empty at first."""
        return self._variables.get(name) or self._variables.setdefault(name, Storage(name))

    def of_node(self, name: str, make: Callable[[Any], Any], xp: Any) -> Any:
        """A node's own state, made on first use."""
        return self._nodes[name] if name in self._nodes else self._nodes.setdefault(name, make(xp))

    def clear(self) -> None:
        """Close the resources, and drop every array."""
        self.resources.close()
        self.lock.exclusive(self._empty, self._variables.values())
        self._nodes.clear()

    def drop(self, variables: Iterable[str]) -> None:
        """Drop some variables' arrays."""
        self.lock.exclusive(self._empty, map(self.variable, variables))

    @staticmethod
    def _empty(storages: Iterable[Storage]) -> None:
        for storage in list(storages):
            storage.replace(None)


class StateView(State):
    """A Session's state whose variables are those of `shared`, where `key_of` gives their names."""

    def __init__(self, shared: State, key_of: Callable[[str], str]) -> None:
        super().__init__()
        self.lock = shared.lock
        self.resources = Resources(shared.resources)
        self._shared = shared
        self._key_of = key_of

    def variable(self, name: str) -> Storage:
        return self._shared.variable(self._key_of(name))


class FunctionState(State):
    """The state of one use of a function: the Session's variables and resources, and its own for its nodes.

    Unless it uses variables it has its own lock too, and so never waits for the Session's runs.
    """

    def __init__(self, session: State, *, uses_variables: bool) -> None:
        super().__init__()
        self.resources = session.resources
        self._session = session
        if uses_variables:
            self.lock = session.lock

    def variable(self, name: str) -> Storage:
        return self._session.variable(name)
