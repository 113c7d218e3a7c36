"""Topological sorting, by Kahn's algorithm."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def topological_order(
    nodes: Iterable[T], edges: Iterable[tuple[T, T]], rank: Callable[[T], int | tuple[int, ...]] | None = None
) -> list[T]:
    """The nodes, with the first of each edge before the second. Those in or after a cycle are left out.

    Of the nodes that are ready, the one of least `rank` comes next; ranks must be distinct. With no `rank`, they come
    in the order in which they became ready, which follows that of `nodes` and `edges`.
    """
    in_degrees = dict.fromkeys(nodes, 0)
    successors = defaultdict(list)
    for before, after in edges:
        successors[before].append(after)
        in_degrees[after] += 1
    arrivals = itertools.count()
    priority = rank or (lambda node: next(arrivals))
    ready = [(priority(node), node) for node, in_degree in in_degrees.items() if not in_degree]
    heapq.heapify(ready)
    order = []
    while ready:
        _, node = heapq.heappop(ready)
        order.append(node)
        for successor in successors.pop(node, ()):
            in_degrees[successor] -= 1
            if not in_degrees[successor]:
                heapq.heappush(ready, (priority(successor), successor))
    return order
