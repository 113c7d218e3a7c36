"""A cache with a bound in bytes."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_lock = threading.RLock()  # one for all caches, so that a fork can wait for it
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def own_bytes(constants: Iterable[np.ndarray]) -> int:
    """The memory of some constants, less those of the graph, which are read-only and live on in any case."""
    return sum(array.nbytes for array in constants if array.flags.writeable)


class BoundedCache(Generic[Key, Value]):
    """Drops what was least recently used. The newest entry always stays. Thread-safe."""

    def __init__(self, max_bytes: int) -> None:
        self.nbytes = 0
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Key, tuple[Value, int]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: Key) -> Value | None:
        """The value, if it is there."""
        with _lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Key, value: Value, nbytes: int) -> None:
        """Add or replace an entry."""
        with _lock:
            self.nbytes += nbytes - self._entries.pop(key, (value, 0))[1]
            self._entries[key] = value, nbytes
            while self.nbytes > self._max_bytes and len(self._entries) > 1:
                self.nbytes -= self._entries.popitem(last=False)[1][1]

    def discard(self, key: Key) -> None:
        """Drop an entry, if it is there."""
        with _lock:
            if entry := self._entries.pop(key, None):
                self.nbytes -= entry[1]

    def clear(self) -> None:
        """Drop every entry."""
        with _lock:
            self._entries.clear()
            self.nbytes = 0
