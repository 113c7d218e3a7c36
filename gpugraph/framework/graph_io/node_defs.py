"""Reads the nodes of a GraphDef, which may come from anywhere, and checks them against the op definitions."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gpugraph.formats import protos
from gpugraph.framework import errors
from gpugraph.framework.attrs import ATTR_FIELDS, attr_from_proto, checked_attr
from gpugraph.framework.dtypes import as_dtype, int32
from gpugraph.framework.graph import GRAPH_DEF_VERSION
from gpugraph.framework.graph_io.function_defs import call_definitions
from gpugraph.framework.library import NO_SHAPE_INFERENCE
from gpugraph.framework.op_def import OP_DEFS, Attr, OpDef
from gpugraph.framework.tensor_shape import UNKNOWN
from gpugraph.framework.topological import topological_order

MAX_LIST_LENGTH = 1 << 20
"""The most tensors in one list input or output of an imported node."""

CONTROL = -1  # in place of an output's index
Source = tuple[str, int]

_LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21

# The attrs that TF 2 added to TF 1's ops: those that only hint or check, and those that change nothing at one value.
_HINTS = frozenset(
    {"allowed_devices", "debug_name", "metadata", "sparse_gradient", "validate_shape"}
    | {"grad_a", "grad_b", "grad_x", "grad_y"}
)
_NEUTRAL_VALUES = {
    **dict.fromkeys(("Tk", "Tsegmentids", "index_type", "shape_type"), int32),
    **dict.fromkeys(("allow_missing_files", "multiply_linear_by_lr"), False),
    "bad_indices_policy": "",
    "explicit_paddings": [],
    "exponential_avg_factor": 1.0,
}
_INTERNAL_ATTRS = {"_class": Attr(list[str]), "_gradient_op_type": Attr(str), NO_SHAPE_INFERENCE: Attr(bool)}


class MalformedGraphError(ValueError):
    """A graph contradicts itself."""


@dataclass
class Node:
    """A NodeDef whose attrs are complete and checked."""

    name: str
    definition: OpDef
    device: str
    attrs: dict[str, Any]
    inputs: list[Source]
    controls: list[Source]
    output_shapes: list[protos.TensorShapeProto] | None


def parse_source(text: str) -> Source:
    """The node and the output that "name", "name:1" or "^name" refers to."""
    if text.startswith("^"):
        return text[1:], CONTROL
    name, colon, index = text.rpartition(":")
    return (name, int(index)) if colon and index.isdecimal() else (text, 0)


def read_nodes(
    graph_def: protos.GraphDef, producer_op_list: protos.OpList | None = None, calls: Mapping[str, OpDef] | None = None
) -> dict[str, Node]:
    """A GraphDef's nodes by name. `producer_op_list` has the op definitions of the TF that wrote it.

    `calls` has the op types that are functions; by default, those of the GraphDef's own library.
    """
    calls = call_definitions(graph_def.library) if calls is None else calls
    versions = graph_def.versions
    if versions.producer < 0:
        raise ValueError(f"The graph says that version {versions.producer} of the GraphDef format wrote it.")
    if versions.min_consumer > GRAPH_DEF_VERSION or GRAPH_DEF_VERSION in versions.bad_consumers:
        raise ValueError(f"The graph cannot be read by version {GRAPH_DEF_VERSION} of the GraphDef format.")
    producer_ops = {op.name: op for op in producer_op_list.op} if producer_op_list else {}
    _check_op_types(graph_def, producer_ops, calls)
    nodes: dict[str, Node] = {}
    for node_def in graph_def.node:
        if not node_def.name or node_def.name.endswith("/"):
            raise MalformedGraphError(f"The node name '{node_def.name}' is not valid: it is empty, or ends in '/'")
        if node_def.name in nodes:
            raise MalformedGraphError(f"Node '{node_def.name}' is not unique")
        try:
            definition = calls.get(node_def.op) or OP_DEFS[node_def.op]
            node = nodes[node_def.name] = _read_node(node_def, definition, producer_ops.get(node_def.op))
        except (TypeError, ValueError) as error:
            kind = MalformedGraphError if isinstance(error, MalformedGraphError) else ValueError
            raise kind(f"Node '{node_def.name}' ({node_def.op}): {error}") from None
        is_old = versions.producer <= _LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS
        if is_old and node_def.op == "Placeholder" and node.attrs["shape"].rank == 0:
            node.attrs["shape"] = UNKNOWN
    return nodes


def _check_op_types(graph_def: protos.GraphDef, producer_ops: Collection[str], calls: Collection[str]) -> None:
    unknown: dict[str, str] = {}
    for node in graph_def.node:
        if node.op not in calls and node.op not in OP_DEFS:
            unknown.setdefault(node.op, node.name)
    if unknown:
        listed = ", ".join(f"'{op_type}' (node '{unknown[op_type]}')" for op_type in sorted(unknown))
        if producer_ops and unknown.keys().isdisjoint(producer_ops) and not graph_def.library.function:
            raise MalformedGraphError(f"Op type not registered {listed}, and not in the graph's own list of ops")
        raise errors.NotFoundError(None, None, f"Op type not registered {listed}. Nothing was imported.")


def _read_node(node_def: protos.NodeDef, definition: OpDef, producer_op: protos.OpDef | None) -> Node:
    attrs = dict(definition.defaults)
    for name, value in node_def.attr.items():
        if declaration := definition.attrs.get(name) or _INTERNAL_ATTRS.get(name):
            attrs[name] = _read_attr(name, declaration, value)
        elif not _changes_nothing(name, value):
            _check_unknown_attr(name, value, producer_op)
    if missing := definition.attrs.keys() - attrs.keys():
        raise MalformedGraphError(f"NodeDef missing attr {', '.join(map(repr, sorted(missing)))}")
    for arg in (*definition.inputs, *definition.outputs):
        if arg.length_attr and not 0 <= attrs[arg.length_attr] <= MAX_LIST_LENGTH:
            raise MalformedGraphError(f"attr '{arg.length_attr}' must be from 0 to {MAX_LIST_LENGTH}")
    if node_def.op == "Const" and as_dtype(attrs["value"].dtype) is not attrs["dtype"]:
        raise MalformedGraphError(f"its value is {attrs['value'].dtype}, but its dtype is {attrs['dtype'].name}")
    sources = [parse_source(text) for text in node_def.input]
    inputs = [source for source in sources if source[1] != CONTROL]
    if sources[: len(inputs)] != inputs:
        raise MalformedGraphError("A node's control inputs must come after all its data inputs")
    expected = sum(len(arg.dtypes(attrs)) for arg in definition.inputs)
    if len(inputs) != expected:
        raise MalformedGraphError(f"it has {len(inputs)} inputs, but takes {expected}")
    shapes = list(node_def.attr["_output_shapes"].list.shape) if "_output_shapes" in node_def.attr else None
    return Node(node_def.name, definition, node_def.device, attrs, inputs, sources[len(inputs) :], shapes)


def _read_attr(name: str, declaration: Attr, value: protos.AttrValue) -> Any:
    holder = value.list if declaration.is_list else value
    fields = [field.name for field, _ in holder.ListFields()]
    is_empty_list = declaration.is_list and not fields and value.WhichOneof("value") in ("list", None)
    if is_empty_list:
        return []
    if fields != [ATTR_FIELDS[declaration.element_kind]]:
        raise MalformedGraphError(f"attr '{name}' holds the wrong kind of value")
    try:
        plain = attr_from_proto(value)
    except ValueError as error:
        raise MalformedGraphError(f"attr '{name}': {error}") from None
    return checked_attr(name, declaration, plain)


def _check_unknown_attr(name: str, value: protos.AttrValue, producer_op: protos.OpDef | None) -> None:
    """Pass an attr that has the default of the TF that wrote it, which is how the op behaved before the attr came."""
    declared = {attr.name: attr for attr in producer_op.attr} if producer_op else {}
    if name not in declared or declared[name].default_value != value:
        kind = MalformedGraphError if producer_op and name not in declared else ValueError
        raise kind(f"NodeDef mentions attr '{name}', which the op does not have here.")


def _changes_nothing(name: str, value: protos.AttrValue) -> bool:
    if name in _NEUTRAL_VALUES:
        return not value.HasField("tensor") and attr_from_proto(value) == _NEUTRAL_VALUES[name]
    return name.startswith("_") or name in _HINTS


def is_back_edge(nodes: Mapping[str, Node], node: Node, source: Source) -> bool:
    """Whether an input carries a loop's value to its next iteration."""
    return (
        node.definition.name in ("Merge", "RefMerge")
        and source[1] != CONTROL
        and source[0] in nodes
        and nodes[source[0]].definition.name in ("NextIteration", "RefNextIteration")
    )


def in_dependency_order(nodes: Mapping[str, Node], mapped: Collection[Source]) -> list[Node]:
    """Each node after its inputs, back edges and `mapped` inputs aside, and otherwise in the order given."""
    prerequisites: dict[str, list[str]] = {name: [] for name in nodes}
    for node in nodes.values():
        for source in (*node.inputs, *node.controls):
            if source in mapped or is_back_edge(nodes, node, source):
                continue
            if source[0] not in nodes:
                raise MalformedGraphError(f"Node '{node.name}': Unknown input node '{source[0]}'")
            prerequisites[node.name].append(source[0])
    order = topological_order(prerequisites)
    if stuck := nodes.keys() - order:
        first = next(name for name in nodes if name in stuck)
        raise MalformedGraphError(f"{len(stuck)} nodes are in or after a cycle, among them '{first}'")
    return [nodes[name] for name in order]
