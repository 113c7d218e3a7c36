"""How many CPU threads one op may use."""

from __future__ import annotations

import os

_default = 0


def default_threads() -> int:
    """The threads of a Session that asks for no number: every core that the process may use, unless set otherwise."""
    return _default or len(usable_cores())


def set_default_threads(count: int) -> None:
    """Give the Sessions that open from now on, and ask for no number, `count` threads; 0 is every core."""
    global _default
    _default = count


def usable_cores() -> set[int]:
    """The cores that this process may run on."""
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
