"""The default graph's scopes and collections, as functions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from gpugraph.framework import defaults
from gpugraph.framework.graph import Graph, get_default_graph, graph_of
from gpugraph.framework.types import CollectionKey, DeviceRequest, OpLike


class name_scope:
    """Prefix the names made in the block, and make the graph of `values` the default. Yields the prefix."""

    # Every op passes through here, so this avoids the cost of nested generator-based managers.

    def __init__(self, name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None) -> None:
        if not (default_name is None or isinstance(default_name, str)):
            raise TypeError(f"`default_name` must be a string, not {type(default_name).__name__}. Is it `values`?")
        self.name = default_name if name is None else name
        self._values = values
        self._entered: list[tuple[Graph, str]] = []

    def __enter__(self) -> str:
        if self.name is None and self._values is not None:
            raise ValueError("A name scope needs a name or a default_name, and both are None.")
        graph = graph_of(self._values)
        scope = graph._scope_named(self.name)
        self._entered.append((graph, graph._context.name_scope))
        graph._context.name_scope = scope
        if self._values is not None:
            defaults.graphs.items.append(graph)
        return scope and scope + "/"

    def __exit__(self, *error: object) -> None:
        graph, outer_scope = self._entered.pop()
        graph._context.name_scope = outer_scope
        if self._values is not None:
            defaults.graphs.items.pop()


def control_dependencies(control_inputs: Iterable[OpLike] | None) -> AbstractContextManager[None]:
    """Make the block's operations wait for `control_inputs`; None drops the dependencies of outer blocks."""
    return get_default_graph().control_dependencies(control_inputs)


def device(device_name_or_function: DeviceRequest) -> AbstractContextManager[None]:
    """Ask for a device for the block's operations, by name, DeviceSpec or function; None drops outer requests."""
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: OpLike | None, ignore_existing: bool = False) -> AbstractContextManager[None]:
    """Keep the block's operations on the device of `op`."""
    return graph_of([op]).colocate_with(op, ignore_existing)


def container(container_name: str) -> AbstractContextManager[None]:
    """Put the block's stateful operations in a resource container."""
    return get_default_graph().container(container_name)


@contextmanager
def init_scope() -> Iterator[None]:
    """Build the block's operations outside any function, branch, loop or control dependency."""
    inner = get_default_graph()
    outer = inner._outermost()
    with ExitStack() as scopes:
        if outer is not inner:
            scopes.enter_context(outer.as_default())
            scopes.enter_context(
                outer._context.changed(name_scope=inner._context.name_scope, devices=inner._context.devices)
            )
        scopes.enter_context(control_dependencies(None))
        yield


def add_to_collection(name: CollectionKey, value: Any) -> None:
    """Append `value` to a collection of the default graph."""
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: str | Iterable[CollectionKey], value: Any) -> None:
    """Append `value` to several collections of the default graph."""
    get_default_graph().add_to_collections(names, value)


def get_collection(key: CollectionKey, scope: str | None = None) -> list[Any]:
    """A copy of a collection; with `scope`, of the items whose names begin with that regular expression."""
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: CollectionKey) -> list[Any]:
    """A collection of the default graph itself, to be changed in place."""
    return get_default_graph().get_collection_ref(key)


def op_scope(values: Iterable[Any] | None, name: str | None, default_name: str | None = None) -> name_scope:
    """`name_scope`, in the old order of arguments."""
    return name_scope(name, default_name, values)
