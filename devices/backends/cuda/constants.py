"""A Session's device copies of host arrays that never change."""

from __future__ import annotations

import weakref
from collections.abc import Hashable

import cupy
import numpy as np

from ...support.caches import BoundedCache
from .transfers import Transfers


class Constants:
    """One copy of each, while a graph uses it or it is among the recent ones, and never beyond its original's life."""

    def __init__(self, transfers: Transfers, max_bytes: int) -> None:
        self._transfers = transfers
        self._copies: dict[Hashable, tuple[weakref.ref[cupy.ndarray], weakref.ref[np.ndarray]]] = {}
        self._recent: BoundedCache[Hashable, cupy.ndarray] = BoundedCache(max_bytes)

    def shared(self, array: np.ndarray) -> cupy.ndarray:
        """The copy, which the caller must keep alive."""
        key = _key(array)
        if (entry := self._copies.get(key)) and (copy := entry[0]()) is not None:
            return copy
        distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        copy = cupy.broadcast_to(self._transfers.upload(distinct), array.shape)
        copies = self._copies
        recent = self._recent

        def forget(_: object) -> None:
            copies.pop(key, None)
            recent.discard(key)

        copies[key] = weakref.ref(copy), weakref.ref(owner, forget)
        return copy

    def cached(self, array: np.ndarray) -> cupy.ndarray:
        """The copy, which stays for later runs."""
        key = _key(array)
        if (copy := self._recent.get(key)) is None:
            copy = self.shared(array)
            self._recent.put(key, copy, copy.data.mem.size)
        return copy

    def release(self) -> bool:
        """Let go of the copies that nothing else uses, and say whether any were kept."""
        had_any = bool(self._recent)
        self._recent.clear()
        return had_any


def _key(array: np.ndarray) -> Hashable:
    return array.ctypes.data, array.dtype, array.shape, array.strides
