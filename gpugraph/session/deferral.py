"""Ops that start in their turn, and are waited for only at the end of the run."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from gpugraph.devices import OpFailed, Origin, signals


class Pending(Protocol):
    """An op's work that is under way."""

    def wait(self) -> None:
        """Return when it is done, or raise its error."""

    def cancel(self) -> None:
        """Give up what is left of it, if anything."""


class _Current(threading.local):
    deferred: Mapping[str, Origin] = {}  # by name
    pending: list[tuple[Origin, Pending]]


_current = _Current()


def complete(node: str, work: Pending) -> None:
    """Wait for an op's work: now or, if this thread's run defers the op, at the run's end."""
    if node in _current.deferred:
        _current.pending.append((_current.deferred[node], work))
    else:
        work.wait()


def run_deferring(
    deferred: Mapping[str, Origin], run: Callable[[Sequence[np.ndarray]], list[np.ndarray]], feeds: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Make a run, and then wait for the work of its `deferred` ops. If it fails, that work is cancelled."""
    outer = _current.deferred, getattr(_current, "pending", [])
    pending: list[tuple[Origin, Pending]] = []
    try:
        _current.deferred = deferred
        _current.pending = pending
        results = run(feeds)
        if pending:
            signals.held(_wait, pending)
        return results
    except BaseException:
        signals.held(_cancel, pending)
        raise
    finally:
        _current.deferred, _current.pending = outer


def _wait(pending: list[tuple[Origin, Pending]]) -> None:
    for origin, work in pending:
        try:
            work.wait()
        except Exception as error:
            raise OpFailed(error, origin) from error


def _cancel(pending: list[tuple[Origin, Pending]]) -> None:
    for _, work in reversed(pending):  # or a later one would take the place of an earlier
        work.cancel()
