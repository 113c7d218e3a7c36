"""Lets a device that is given an iterator's array see the one that will follow it."""

from __future__ import annotations

import weakref
from typing import Protocol

import numpy as np

MIN_BYTES = 256 << 10  # a smaller array is uploaded in about the time that it takes to arrange for that early


class Source(Protocol):
    """One component of an iterator's elements. Looking changes nothing, and nobody writes to its arrays."""

    @property
    def works_ahead(self) -> bool:
        """Whether its next array is being made, or has been, without anyone asking."""

    def peek(self) -> np.ndarray | None:
        """The next array, if that is at hand."""


_sources: dict[int, tuple[weakref.ref[np.ndarray], Source]] = {}  # by the ids of live arrays


def announce(array: np.ndarray, source: Source) -> None:
    """Say where an array has come from."""
    key = id(array)
    _sources[key] = weakref.ref(array, lambda _: _sources.pop(key, None)), source


def source_of(array: np.ndarray) -> Source | None:
    """What `announce` said of this very array."""
    entry = _sources.get(id(array))
    return entry[1] if entry else None
