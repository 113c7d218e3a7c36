"""Each thread's stacks of default graphs and default sessions."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class DefaultStack(threading.local):
    """The objects that one thread has made its default, innermost last."""

    def __init__(self) -> None:
        self.items: list[Any] = []

    @contextmanager
    def pushed(self, item: Any) -> Iterator[Any]:
        """Make `item` the default for the block."""
        items = self.items
        items.append(item)
        try:
            yield item
        finally:
            # Not always the last: an InteractiveSession stays on the stack until it is closed.
            del items[len(items) - 1 - items[::-1].index(item)]


graphs = DefaultStack()
sessions = DefaultStack()


def get_default_session() -> Any:
    """This thread's innermost default Session, or None."""
    return sessions.items[-1] if sessions.items else None


def session_for(graph: Any, session: Any, action: str) -> Any:
    """The given or else the default Session, which must run `graph`."""
    session = session or get_default_session()
    if session is None:
        raise ValueError(
            f"Cannot {action}: No default session is registered. Use `with sess.as_default():` or pass `session=sess`."
        )
    if session.graph is not graph:
        raise ValueError(f"Cannot {action}: its graph is different from the session's graph.")
    return session
