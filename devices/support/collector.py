"""Keeps Python's cyclic garbage collector from scanning a graph again and again while the graph grows."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: set[object] = set()  # one token for each block that has switched the collector off


@contextmanager
def paused() -> Iterator[None]:
    """Put off collections until the block ends. It is for work that makes many objects and little cyclic garbage.

    Of blocks that overlap, in one thread or several, the first ends the pause. A collector that was off stays off.
    """
    if not gc.isenabled():
        yield
        return
    token = object()
    try:
        _pauses.add(token)
        gc.disable()
        yield
    finally:
        gc.enable()
        _pauses.discard(token)
        _catch_up()


def _catch_up() -> None:
    """Make the collections of the middle generation that were put off. All but the first find it empty.

    Python counts them to decide on a full one, which alone frees the graphs that a program has dropped.
    """
    young, middle, old = gc.get_threshold()
    missed = gc.get_count()[0] / (young * middle) if young and middle else 0
    for _ in range(min(round(missed), old + 1)):
        gc.collect(1)


def _resume_in_child() -> None:
    """A forked process lacks the other threads, which would have ended their pauses."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
