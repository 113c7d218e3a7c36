"""Dead code elimination on a trace, by one backward pass of liveness over whole buffers."""

from __future__ import annotations

from .trace import Trace
from .views import Buffer, Role


def eliminate_dead_code(trace: Trace) -> Trace:
    """Without the statements that only write temporaries which nothing reads. A check writes nothing, and stays."""
    live: set[Buffer] = set()
    kept = []
    for statement in reversed(trace.statements):
        written = [view.buffer for view in statement.writes]
        if not written or any(buffer in live or buffer.role is not Role.TEMPORARY for buffer in written):
            live.update(view.buffer for view in statement.reads)
            kept.append(statement)
    return trace.with_statements(reversed(kept))
