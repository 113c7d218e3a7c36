"""How host kernels find what cannot be in a Program: Python functions, and the places where nodes were built."""

from __future__ import annotations

import weakref
from typing import Generic, TypeVar

from gpugraph.devices import Resources
from gpugraph.framework.graph import Graph, GraphLocal
from gpugraph.framework.library import operation_named
from gpugraph.framework.operation import Operation

T = TypeVar("T")


class _GraphLink:
    def __init__(self, graph: Graph) -> None:
        # Weak, since a Python function may hold the Session, whose finalizer holds the resources.
        self.graph = weakref.ref(graph)


def link_graph(resources: Resources, graph: Graph) -> None:
    """Tell a Session's resources which graph its Programs come from."""
    resources.find_or_make(_GraphLink, lambda: _GraphLink(graph)).graph = weakref.ref(graph)


def linked_operation(resources: Resources, node: str) -> Operation | None:
    """The operation behind a node of one of the Session's Programs; None once the Session is closed."""
    link = resources.find(_GraphLink)
    graph = link.graph() if link else None
    return operation_named(graph, node) if graph else None


class Attachments(Generic[T]):
    """Python objects that belong to nodes. They go by the Operation itself, so no imported node can ever name one."""

    def __init__(self) -> None:
        self._by_graph = GraphLocal[dict[Operation, T]](dict)

    def attach(self, op: Operation, value: T) -> None:
        self._by_graph.get(op.graph)[op] = value

    def count(self, graph: Graph) -> int:
        return len(self._by_graph.get(graph))

    def find(self, resources: Resources, node: str) -> T | None:
        """What a node has, if anything. Raises an error if the Session has ended."""
        op = linked_operation(resources, node)
        resources.check()
        return self._by_graph.get(op.graph).get(op) if op else None
