"""The one order in which a run's operations take effect."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence

from gpugraph.framework.operation import Operation


def schedule(prerequisites: Mapping[Operation, Sequence[Operation]]) -> list[Operation]:
    """A topological order in which writes to variables wait for all else that can run, and go in creation order."""
    waiting = {op: len(before) for op, before in prerequisites.items()}
    dependents = defaultdict(list)
    for op, before in prerequisites.items():
        for prerequisite in before:
            dependents[prerequisite].append(op)
    ready = [_ranked(op) for op, count in waiting.items() if not count]
    heapq.heapify(ready)
    order = []
    while ready:
        op = heapq.heappop(ready)[-1]
        order.append(op)
        for dependent in dependents.pop(op, ()):
            waiting[dependent] -= 1
            if not waiting[dependent]:
                heapq.heappush(ready, _ranked(dependent))
    if len(order) < len(waiting):
        stuck = next(op for op, count in waiting.items() if count)
        raise ValueError(f"The graph has a cycle that '{stuck.name}' depends on.")
    return order


def _ranked(op: Operation) -> tuple[bool, int, Operation]:
    return bool(op._definition.writes), op._id, op
