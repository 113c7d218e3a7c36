"""Sorts the nodes of a graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from gpugraph.framework.topological import topological_order


def topological(prerequisites: Mapping[Any, Sequence[Any]], rank: Callable[[Any], Any]) -> list[Any]:
    """Each node after its prerequisites; of those that are ready, the one of least rank first. Ranks are distinct."""
    order = topological_order(prerequisites, rank)
    if len(order) < len(prerequisites):
        placed = set(order)
        stuck = next(node for node in prerequisites if node not in placed)
        raise ValueError(f"The graph has a cycle that '{stuck.name}' depends on.")
    return order


def with_ancestors(nodes: Iterable[Any], prerequisites: Mapping[Any, Sequence[Any]]) -> set[Any]:
    """Some nodes, and all that must come before them."""
    found = set()
    pending = list(nodes)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += prerequisites[node]
    return found
