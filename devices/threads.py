"""How many CPU threads one op may use. BLAS has one setting for the whole process, so the least limit rules."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.RLock()  # re-entrant, as the garbage collector may close a Session at any point
_limits: list[int] = []
_libraries: list[tuple[Any, int]] = []  # each BLAS, with the count that it had before any limit
_default = 0


def default_threads() -> int:
    """The threads of a Session that asks for no number; 0 is every core that the process may use."""
    return _default


def set_default_threads(count: int) -> None:
    """Give the Sessions that open from now on, and ask for no number, `count` threads."""
    global _default
    _default = count


@contextmanager
def blas_limited_to(count: int) -> Iterator[None]:
    """Keep BLAS to at most `count` threads. Blocks may end in any order."""
    from threadpoolctl import ThreadpoolController

    with _lock:
        if not _limits:
            found = ThreadpoolController().select(user_api="blas").lib_controllers
            _libraries[:] = [(library, library.num_threads) for library in found]
        _limits.append(count)
        _apply()
    try:
        yield
    finally:
        with _lock:
            _limits.remove(count)
            _apply()


def _apply() -> None:
    for library, original in _libraries:
        library.set_num_threads(min([original, *_limits]))
