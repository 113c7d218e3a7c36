"""A variable's memory."""

from __future__ import annotations

import weakref
from typing import Protocol

from ..ir.errors import FailedPrecondition
from .xp import Array


class Dependent(Protocol):
    """Compiled code that holds the address of a variable's array."""

    def discard(self) -> None: ...


class Storage:
    """One variable's array. Updates happen in place, so the array is seldom replaced."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.array: Array | None = None
        self.dependents: weakref.WeakSet[Dependent] = weakref.WeakSet()

    def read(self) -> Array:
        """The array itself, not a copy."""
        if self.array is None:
            raise FailedPrecondition(f"Attempting to use uninitialized value {self.name}")
        return self.array

    def replace(self, array: Array | None) -> None:
        """Take ownership of a new array, and discard the code that would keep the old one alive."""
        if self.dependents:
            for dependent in list(self.dependents):
                dependent.discard()
            self.dependents.clear()
        self.array = array
