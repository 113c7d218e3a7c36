"""Lists of operations and tensors, and the placeholders that stand for tensors that were cut off."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.ops.array.core import placeholder

_T = TypeVar("_T")
Ops: TypeAlias = Graph | Operation | Iterable[Operation]
Tensors: TypeAlias = Graph | Tensor | Iterable[Tensor]


def distinct(items: Iterable[_T]) -> list[_T]:
    """The items without repeats, in the order in which they first occur."""
    return list(dict.fromkeys(items))


def listed(items: object) -> list[Any]:
    """A list of some elements of a graph, or of a single one."""
    return list(items) if isinstance(items, Iterable) and not isinstance(items, Tensor) else [items]


def get_unique_graph(
    tops: Graph | Operation | Tensor | Iterable[Operation | Tensor],
    check_types: type | tuple[type, ...] | None = None,
    none_if_empty: bool = False,
) -> Any:
    """The graph that all of some operations and tensors are in."""
    if isinstance(tops, Graph):
        return tops
    elements = listed(tops)
    if stray := [each for each in elements if not isinstance(each, check_types or (Operation, Tensor))]:
        raise TypeError(f"Expected operations or tensors of the right kind, not {stray[0]!r}.")
    graphs = distinct(each.graph for each in elements)
    if len(graphs) > 1 or not (graphs or none_if_empty):
        raise ValueError(f"Expected the elements of one graph, but they are of {len(graphs)}.")
    return graphs[0] if graphs else None


def _of_kind(
    kind: type[_T], items: Ops | Tensors, check_graph: bool, allow_graph: bool, ignore_others: bool
) -> list[_T]:
    if isinstance(items, Graph):
        if not allow_graph:
            raise TypeError("A Graph cannot stand for its elements here.")
        items = items.get_operations() if kind is Operation else get_tensors(items)
    elements = listed(items)
    if check_graph:
        get_unique_graph(elements, None if ignore_others else kind, none_if_empty=True)
    return [each for each in elements if isinstance(each, kind)]


def make_list_of_op(
    ops: Ops, check_graph: bool = True, allow_graph: bool = True, ignore_ts: bool = False
) -> list[Operation]:
    """A list of operations from one, from several, or from a graph."""
    return _of_kind(Operation, ops, check_graph, allow_graph, ignore_ts)


def make_list_of_t(
    ts: Tensors, check_graph: bool = True, allow_graph: bool = True, ignore_ops: bool = False
) -> list[Tensor]:
    """A list of tensors from one, from several, or from a graph."""
    return _of_kind(Tensor, ts, check_graph, allow_graph, ignore_ops)


def get_tensors(graph: Graph) -> list[Tensor]:
    """The outputs of all a graph's operations."""
    if not isinstance(graph, Graph):
        raise TypeError(f"Expected a Graph, not {graph!r}.")
    return [output for op in graph.get_operations() for output in op.outputs]


def get_generating_ops(ts: Tensors) -> list[Operation]:
    """The operation of each tensor."""
    return [each.op for each in make_list_of_t(ts, allow_graph=False)]


def get_consuming_ops(ts: Tensors) -> list[Operation]:
    """The operations that take any of the tensors."""
    return distinct(op for each in make_list_of_t(ts, allow_graph=False) for op in each.consumers())


class ControlOutputs:
    """For each operation of a graph, those that have it as a control input."""

    def __init__(self, graph: Graph) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"Expected a Graph, not {graph!r}.")
        self.graph = graph
        self.update()

    def update(self) -> ControlOutputs:
        """Take in the graph's changes."""
        self._waiting: dict[Operation, list[Operation]] = {}
        for op in self.graph.get_operations():
            for awaited in op.control_inputs:
                self._waiting.setdefault(awaited, []).append(op)
        return self

    def get_all(self) -> dict[Operation, list[Operation]]:
        """The control outputs of each operation that has some."""
        return self._waiting

    def get(self, op: Operation) -> list[Operation]:
        """The control outputs of one operation."""
        return self._waiting.get(op, [])


def scope_finalize(scope: str) -> str:
    """A scope's name with its closing slash."""
    return scope and scope.removesuffix("/") + "/"


def placeholder_name(t: Tensor | None = None, scope: str | None = None, prefix: str = "geph") -> str:
    """The name for a placeholder that stands for `t`. By default it lies in the same scope."""
    if t is None:
        return scope_finalize(scope or "") + prefix
    if not isinstance(t, Tensor):
        raise TypeError(f"Expected a Tensor, not {t!r}.")
    own_scope, _, leaf = t.op.name.rpartition("/")
    if not re.match(f"{re.escape(prefix)}__", leaf):
        leaf = f"{prefix}__{leaf}_{t.value_index}"
    return scope_finalize(own_scope if scope is None else scope) + leaf


def make_placeholder_from_tensor(t: Tensor, scope: str | None = None, prefix: str = "geph") -> Tensor:
    """A placeholder of the default graph, with the dtype and the shape of `t`."""
    return placeholder(t.dtype.base_dtype, t.shape, placeholder_name(t, scope, prefix))


def make_placeholder_from_dtype_and_shape(
    dtype: DTypeLike, shape: ShapeLike = None, scope: str | None = None, prefix: str = "geph"
) -> Tensor:
    """A placeholder of the default graph."""
    return placeholder(dtype, shape, placeholder_name(None, scope, prefix))
