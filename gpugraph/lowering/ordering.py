"""Sorts the nodes of a graph."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any


def topological(prerequisites: Mapping[Any, Sequence[Any]], rank: Callable[[Any], Any]) -> list[Any]:
    """Each node after its prerequisites; of those that are ready, the one of least rank first. Ranks are distinct."""
    waiting = {node: len(before) for node, before in prerequisites.items()}
    dependents = defaultdict(list)
    for node, before in prerequisites.items():
        for prerequisite in before:
            dependents[prerequisite].append(node)
    ready = [(rank(node), node) for node, count in waiting.items() if not count]
    heapq.heapify(ready)
    order = []
    while ready:
        node = heapq.heappop(ready)[-1]
        order.append(node)
        for dependent in dependents.pop(node, ()):
            waiting[dependent] -= 1
            if not waiting[dependent]:
                heapq.heappush(ready, (rank(dependent), dependent))
    if len(order) < len(waiting):
        stuck = next(node for node, count in waiting.items() if count)
        raise ValueError(f"The graph has a cycle that '{stuck.name}' depends on.")
    return order


def with_ancestors(nodes: Iterable[Any], prerequisites: Mapping[Any, Sequence[Any]]) -> set[Any]:
    """Some nodes, and all that must come before them."""
    found, pending = set(), list(nodes)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += prerequisites[node]
    return found
