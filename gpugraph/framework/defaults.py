"""Each thread's stacks of default graphs and default sessions."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from gpugraph.framework.types import FeedDict

if TYPE_CHECKING:
    from gpugraph.framework.graph import Graph

T = TypeVar("T")


class SessionLike(Protocol):
    """What tensors, operations and variables need of a Session, or of a wrapper around one, to be evaluated."""

    @property
    def graph(self) -> Graph | None: ...
    def run(self, fetches: Any, feed_dict: FeedDict | None = None, /) -> Any: ...


class DefaultStack(threading.local, Generic[T]):
    """The objects that one thread has made its default, innermost last."""

    def __init__(self) -> None:
        self.items: list[T] = []

    @contextmanager
    def pushed(self, item: T) -> Iterator[T]:
        """Make `item` the default for the block."""
        items = self.items
        items.append(item)
        try:
            yield item
        finally:
            # Not always the last: an InteractiveSession stays on the stack until it is closed.
            del items[len(items) - 1 - items[::-1].index(item)]


graphs: DefaultStack[Graph] = DefaultStack()
sessions: DefaultStack[Any] = DefaultStack()


def get_default_session() -> Any:
    """This thread's innermost default Session, or None."""
    return sessions.items[-1] if sessions.items else None


def session_for(graph: Graph, session: SessionLike | None, action: str) -> SessionLike:
    """The given or else the default Session, which must run `graph`."""
    session = session or get_default_session()
    if session is None:
        raise ValueError(
            f"Cannot {action}: there is no default session. Pass `session=sess`, or enter `sess.as_default()`."
        )
    if session.graph is not graph:
        raise ValueError(f"Cannot {action}: the session runs a different graph.")
    return session
