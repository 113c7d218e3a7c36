"""What a Session remembers between runs: its variables, and the state of nodes such as random ops."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import Any

from .errors import FailedPrecondition


class Storage:
    """One variable's array. Updates happen in place, so the array is replaced only when its shape changes."""

    def __init__(self, name: str, state: State) -> None:
        self.name, self._state = name, state
        self.array: Any = None

    def read(self) -> Any:
        """The array itself, not a copy."""
        if self.array is None:
            raise FailedPrecondition(f"Attempting to use uninitialized value {self.name}")
        return self.array

    def replace(self, array: Any) -> None:
        """Take ownership of a new array."""
        if self.array is not None:
            self._state.generation += 1
        self.array = array


class State:
    """The state of one Session."""

    def __init__(self) -> None:
        # Held by a run that touches this state, which makes each update atomic.
        self.lock = threading.RLock()
        self.generation = 0  # rises when a variable's array is replaced; compiled code holds on to the old one
        self._variables: dict[str, Storage] = {}
        self._nodes: dict[str, Any] = {}

    def variable(self, name: str) -> Storage:
        """The storage for a variable, empty at first."""
        return self._variables.setdefault(name, Storage(name, self))

    def of_node(self, name: str, make: Callable[[Any], Any], xp: Any) -> Any:
        """A node's own state, made on first use."""
        with self.lock:
            if name not in self._nodes:
                self._nodes[name] = make(xp)
            return self._nodes[name]

    def unlocked(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Let other runs go on during a call. The calling run holds the lock."""
        try:  # not a context manager, whose own calls Ctrl-C could land in
            self.lock.release()
            return function(*arguments)
        finally:
            self.lock.acquire()

    def clear(self) -> None:
        """Drop every array."""
        with self.lock:
            for storage in self._variables.values():
                storage.replace(None)
            self._nodes.clear()

    def drop(self, variables: Iterable[str]) -> None:
        """Drop some variables' arrays."""
        with self.lock:
            for name in variables:
                self.variable(name).replace(None)


class StateView(State):
    """A Session's state whose variables are those of `shared`, where `key_of` gives their names."""

    def __init__(self, shared: State, key_of: Callable[[str], str]) -> None:
        self.lock, self._shared, self._key_of = shared.lock, shared, key_of
        self._variables, self._nodes = {}, {}

    @property
    def generation(self) -> int:  # type: ignore[override]
        return self._shared.generation

    def variable(self, name: str) -> Storage:
        return self._shared.variable(self._key_of(name))
