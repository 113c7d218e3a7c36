"""Loop fusion: merges Maps into FusedLoops, so that each element passes through memory as seldom as possible."""

from __future__ import annotations

from collections import Counter

from ..trace import Map, Trace
from .groups import Group, Limits, Unit, buffers_of
from .loops import as_loop
from .recomputation import recompute
from .sinking import sink

__all__ = ["Limits", "fuse"]

_CPU_LIMITS = Limits()


def fuse(trace: Trace, limits: Limits = _CPU_LIMITS) -> Trace:
    """The same computation, with the Maps in as few FusedLoops as is worthwhile."""
    units: list[Unit] = [Group([each]) if isinstance(each, Map) else each for each in trace.statements]
    units = sink(units, limits)
    if (cheaper := recompute(units, limits)) is not None:
        units = sink(cheaper, limits)
    users = Counter(buffer for unit in units for buffer in set.union(*buffers_of(unit)))
    return trace.with_statements(as_loop(unit, users) if isinstance(unit, Group) else unit for unit in units)
