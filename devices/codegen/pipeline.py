"""The passes that every trace goes through. Each backend has a list of its own, which follows these."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..support import debug
from .dead_code import eliminate_dead_code
from .printing import format_trace
from .repeated_copies import merge_repeated_copies
from .summed_matmuls import merge_summed_matmuls
from .trace import Trace

Pass = Callable[[Trace], Trace]

SIMPLIFYING_PASSES: tuple[Pass, ...] = (
    eliminate_dead_code,
    merge_summed_matmuls,
    merge_repeated_copies,
)


def simplify(trace: Trace) -> Trace:
    """A newly recorded trace, as a backend takes it."""
    if debug.is_on(debug.Topic.TRACE):
        debug.show("trace after recording", format_trace(trace))
    return run_passes(trace, SIMPLIFYING_PASSES)


def run_passes(trace: Trace, passes: Iterable[Pass]) -> Trace:
    """Apply some passes in order."""
    is_shown = debug.is_on(debug.Topic.TRACE)
    for rewrite in passes:
        before = trace
        trace = rewrite(before)
        if is_shown and format_trace(trace) != format_trace(before):
            debug.show(f"trace after {getattr(rewrite, 'func', rewrite).__name__}", format_trace(trace))
    return trace
