"""What each graph remembers about its variables."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gpugraph.framework.graph import Graph, GraphLocal, get_default_graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor

if TYPE_CHECKING:
    from gpugraph.variables.partitioned import PartitionedVariable
    from gpugraph.variables.scope import VariableScope
    from gpugraph.variables.variable import Variable


class OpenScopes(threading.local):
    """One thread's variable scopes."""

    def __init__(self) -> None:
        self.current: VariableScope | None = None  # None until the root scope is asked for
        self.creators: tuple[Callable[..., Any], ...] = ()  # outermost first
        self.opened: set[str] = set()  # the names that a default name must avoid
        self.inside: dict[str, set[str]] = {}  # for each scope name, those ever opened at any depth below it


class Registry:
    """The variables of one graph."""

    resource_by_default = False  # for every graph

    def __init__(self) -> None:
        self.by_op: dict[Operation, Variable] = {}
        self.shared: dict[str, Variable] = {}  # those that `get_variable` made, by name
        self.partitioned: dict[str, PartitionedVariable] = {}  # those that it made in parts, by the name of the whole
        self.unguarded: dict[Tensor, Tensor] = {}  # from a guarded copy of an initial value to the original
        self.scopes = OpenScopes()


REGISTRY = GraphLocal(Registry)


def registry(graph: Graph | None = None) -> Registry:
    """The registry of `graph`, or else of the default graph."""
    return REGISTRY.get(graph or get_default_graph())


@contextmanager
def variable_creator_scope(variable_creator: Callable[..., Any]) -> Iterator[None]:
    """Make the block's variables through `variable_creator(next_creator, **kwargs)`, with tf.Variable's arguments."""
    scopes = registry().scopes
    outer = scopes.creators
    scopes.creators = (*outer, variable_creator)
    try:
        yield
    finally:
        scopes.creators = outer


def enable_resource_variables() -> None:
    """Make new variables resource variables, unless they ask otherwise."""
    Registry.resource_by_default = True


def disable_resource_variables() -> None:
    """Make new variables reference variables, unless they ask otherwise. This is the default."""
    Registry.resource_by_default = False


def resource_variables_enabled() -> bool:
    """Whether new variables are resource variables, unless they ask otherwise."""
    return Registry.resource_by_default
