"""Topological sorting."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def topological_order(
    prerequisites: Mapping[T, Iterable[T]], rank: Callable[[T], int | tuple[int, ...]] | None = None
) -> list[T]:
    """The nodes, each after its prerequisites. Those in or after a cycle are left out.

    Of the nodes that are ready, the one of least `rank` comes next; with no `rank`, the one that is listed first.
    This is Kahn's algorithm, but only for the nodes that are not ready when their turn comes, which are few.
    """
    nodes = list(prerequisites) if rank is None else sorted(prerequisites, key=rank)
    placed: dict[T, None] = {}
    missing_counts: dict[int, int] = {}  # by position in `nodes`
    waiting: dict[T, list[int]] = defaultdict(list)  # the positions of those that wait for each node
    for position, node in enumerate(nodes):
        for before in prerequisites[node]:
            if before not in placed:
                missing_counts[position] = missing_counts.get(position, 0) + 1
                waiting[before].append(position)
        ready = [] if position in missing_counts else [position]
        while ready:
            first = nodes[heapq.heappop(ready)]
            placed[first] = None
            for later in waiting.pop(first, ()):
                missing_counts[later] -= 1
                if not missing_counts[later]:
                    heapq.heappush(ready, later)
    return list(placed)
