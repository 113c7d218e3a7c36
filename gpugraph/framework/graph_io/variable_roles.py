"""Finds each variable's snapshot and initializer in a GraphDef, which does not record them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from gpugraph.framework.dtypes import resource
from gpugraph.framework.graph_io.node_defs import Node
from gpugraph.framework.operation import Operation


def mark_roles(nodes: Mapping[str, Node], ops: Mapping[str, Operation]) -> None:
    """Mark the operations that were imported for `nodes`. Both are keyed by the names in the GraphDef."""
    consumers = defaultdict(list)
    for node in nodes.values():
        if node.inputs and (source := nodes.get(node.inputs[0][0])) and source.definition.is_variable:
            consumers[source.name].append(node)
    for variable, candidates in consumers.items():
        if snapshot := _snapshot(variable, candidates):
            ops[snapshot.name]._is_snapshot = True
        if initializer := _initializer(variable, candidates):
            ops[variable]._initializer = ops[initializer.name]


def _snapshot(variable: str, consumers: list[Node]) -> Node | None:
    reads = [node for node in consumers if node.definition.name in ("Identity", "ReadVariableOp")]
    named = [node for node in reads if node.name in (f"{variable}/read", f"{variable}/Read/ReadVariableOp")]
    # Where a tool or an earlier import has renamed nodes, it is still the first plain read. That of a resource
    # variable may have been pruned, and matters only to fetches, so no other read is taken for it.
    plain = [node for node in reads if node.attrs.get("T", resource) is not resource and not node.controls]
    return next(iter(named + plain), None)


def _initializer(variable: str, consumers: list[Node]) -> Node | None:
    assignments = [node for node in consumers if node.definition.name in ("Assign", "AssignVariableOp")]
    return min(assignments, key=lambda node: node.name != f"{variable}/Assign", default=None)
