"""Writing, cutting down and freezing a GraphDef."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.errors import StrPath
from gpugraph.formats.messages import write_message
from gpugraph.framework.attrs import attr_to_proto
from gpugraph.framework.dtypes import as_dtype, int32, string
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.graph import Graph
from gpugraph.framework.graph_io.function_defs import needed_library
from gpugraph.framework.graph_io.node_defs import parse_source
from gpugraph.framework.operation import COLOCATION_PREFIX, Operation
from gpugraph.framework.tensor_shape import TensorShape

if TYPE_CHECKING:
    from google.protobuf.message import Message

_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
# What an op that takes a variable becomes when it takes the variable's value. These hand the variable on:
_FORWARDERS = {
    **{op: op for op in ("Identity", "Switch", "Enter")},
    **{f"Ref{op}": op for op in ("Identity", "Switch", "Enter")},
}
# ... and these read a resource variable, with the attr that names the value's dtype:
_READERS = {
    "ReadVariableOp": ("Identity", "T"),
    "ResourceGather": ("GatherV2", "Tparams"),
    "ResourceGatherNd": ("GatherNd", "Tparams"),
    "VariableShape": ("Shape", "T"),
}
_PINNED = frozenset(
    {"Variable", "VariableV2", "TruncatedNormal"}
    | {"Assign", "AssignAdd", "AssignSub", "ScatterAdd", "ScatterSub", "ScatterUpdate"}
)
_ON_HOST_BY_DTYPE = {
    "Const": ("dtype", (int32, string)),
    "Cast": ("SrcT", (int32,)),
    **dict.fromkeys(("DynamicStitch", "ParallelDynamicStitch"), ("T", (int32,))),
}


@translated_file_errors()
def write_graph(graph_or_graph_def: Graph | Message, logdir: StrPath, name: str, as_text: bool = True) -> str:
    """Write a Graph or a GraphDef to the file `name` in `logdir`, and return its path."""
    message = graph_or_graph_def.as_graph_def() if isinstance(graph_or_graph_def, Graph) else graph_or_graph_def
    path = os.path.join(logdir, name)
    write_message(path, message, as_text=as_text)
    return path


def extract_sub_graph(graph_def: protos.GraphDef, dest_nodes: Iterable[str]) -> protos.GraphDef:
    """The part of a GraphDef that the named nodes depend on or are colocated with."""
    if not isinstance(graph_def, protos.GraphDef):
        raise TypeError("extract_sub_graph takes a GraphDef. For a Graph, pass graph.as_graph_def().")
    if isinstance(dest_nodes, str):
        raise TypeError("dest_nodes must be a list.")
    nodes = {node.name: node for node in graph_def.node}
    pending = list(dest_nodes)
    if absent := [name for name in pending if name not in nodes]:
        raise AssertionError(f"{absent[0]} is not in graph")
    kept: set[str] = set()
    while pending:
        name = pending.pop()
        if name in nodes and name not in kept:
            kept.add(name)
            pending += [parse_source(text)[0] for text in nodes[name].input] + _leaders(nodes[name])
    return _with_nodes(graph_def, (node for node in graph_def.node if node.name in kept))


def convert_variables_to_constants(
    sess: Any,
    input_graph_def: protos.GraphDef,
    output_node_names: Iterable[str],
    variable_names_whitelist: Iterable[str] | None = None,
    variable_names_blacklist: Iterable[str] | None = None,
) -> protos.GraphDef:
    """The part of a GraphDef that the outputs need, with its variables as constants that hold their values in `sess`.

    Only the variables in the whitelist, if there is one, and not in the blacklist are converted.
    """
    graph_def = extract_sub_graph(input_graph_def, output_node_names)
    variables = {node.name: node for node in graph_def.node if node.op in _VARIABLES}
    chosen = variables.keys() if variable_names_whitelist is None else variables.keys() & set(variable_names_whitelist)
    names = sorted(chosen - set(variable_names_blacklist or ()))
    _read_values_directly(graph_def, {name: variables[name].attr["dtype"].type for name in names})

    def freeze(values: Iterable[np.ndarray]) -> None:
        for name, value in zip(names, values, strict=True):
            variables[name].CopyFrom(constant_node(name, np.asarray(value)))

    sess._visit([sess.graph.get_operation_by_name(name) for name in names], freeze)
    return graph_def


def remove_training_nodes(
    input_graph: protos.GraphDef, protected_nodes: Iterable[str] | None = None
) -> protos.GraphDef:
    """A GraphDef without its CheckNumerics nodes and the Identity nodes that order nothing, protected ones aside."""
    nodes = {node.name: node for node in input_graph.node}
    kept = set(protected_nodes or ())
    checks = {node.name for node in input_graph.node if node.op == "CheckNumerics"} - kept
    for node in input_graph.node:
        controls = [text[1:] for text in node.input if text.startswith("^")]
        kept.update(name for name in (*controls, *_leaders(node)) if name in nodes and nodes[name].op == "Identity")
        if node.op == "Identity" and not checks.issuperset(controls):
            kept.add(node.name)
    bypassed = {
        node.name: node.input[0]
        for node in input_graph.node
        if node.op in ("Identity", "CheckNumerics") and node.name not in kept
    }
    graph_def = _with_nodes(input_graph, (node for node in input_graph.node if node.name not in bypassed))
    for field in ("library", "versions"):
        if not getattr(graph_def, field).ByteSize():
            graph_def.ClearField(field)
    for node in graph_def.node:
        # A control dependency on a removed check goes with it.
        inputs = [text for text in node.input if not (text.startswith("^") and text[1:] in bypassed)]
        node.input[:] = [_past(bypassed, text) for text in inputs]
    return graph_def


def must_run_on_cpu(node: Operation | protos.NodeDef, pin_variables_on_cpu: bool = False) -> bool:
    """Whether TF's early device functions kept a node on the CPU. gpugraph's own placement does not ask."""
    node_def = node.node_def if isinstance(node, Operation) else node
    if pin_variables_on_cpu and node_def.op in _PINNED:
        return True
    attr, host_types = _ON_HOST_BY_DTYPE.get(node_def.op, ("", ()))
    return attr in node_def.attr and as_dtype(node_def.attr[attr].type) in host_types


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    """The static shape of the tensor that an input such as "name" or "name:1" refers to."""
    name, index = parse_source(input_name)
    return graph.get_tensor_by_name(f"{name}:{index}").shape


def _past(bypassed: dict[str, str], text: str) -> str:
    """The input that a chain of bypassed nodes leads back to. The chain is shortened for the next call."""
    chain: set[str] = set()
    while (name := parse_source(text)[0]) in bypassed and name not in chain:
        chain.add(name)
        text = bypassed[name]
    bypassed.update(dict.fromkeys(chain, text))
    return text


def _leaders(node: protos.NodeDef) -> list[str]:
    groups = node.attr["_class"].list.s if "_class" in node.attr else ()
    return [group.decode().removeprefix(COLOCATION_PREFIX) for group in groups]


def _with_nodes(graph_def: protos.GraphDef, nodes: Iterable[protos.NodeDef]) -> protos.GraphDef:
    kept = list(nodes)  # a function that none of them uses may hold a whole training set
    return protos.GraphDef(node=kept, library=needed_library(graph_def.library, kept), versions=graph_def.versions)


def constant_node(name: str, value: np.ndarray) -> protos.NodeDef:
    """A Const node."""
    attrs = {"dtype": attr_to_proto(as_dtype(value.dtype)), "value": attr_to_proto(value)}
    return protos.NodeDef(name=name, op="Const", attr=attrs)


def _read_values_directly(graph_def: protos.GraphDef, dtypes: Mapping[str, int]) -> None:
    """Rewrite the nodes that take the variables in `dtypes` by reference or by handle, to take values."""
    takers: dict[str, list[protos.NodeDef]] = {}
    for node in graph_def.node:
        if node.input and not node.input[0].startswith("^"):
            producer, _ = parse_source(node.input[0])
            takers.setdefault(producer, []).append(node)
    pending = list(dtypes.items())
    while pending:
        name, dtype = pending.pop()
        for node in takers.pop(name, ()):
            if node.op in _FORWARDERS:
                if node.attr["T"].type == protos.DT_RESOURCE:
                    node.attr.pop("_output_shapes", None)  # a handle's
                node.op = _FORWARDERS[node.op]
                node.attr["T"].type = dtype
                pending.append((node.name, dtype))
            elif node.op in _READERS:
                node.op, type_attr = _READERS[node.op]
                for attr in ("dtype", "validate_indices"):
                    node.attr.pop(attr, None)
                node.attr[type_attr].type = dtype
                if node.op == "GatherV2":
                    axis = constant_node(f"{node.name}/axis", np.array(node.attr["batch_dims"].i, np.int32))
                    node.attr["batch_dims"].i += 0  # reading it made it exist, and now it has a kind
                    node.attr["Taxis"].type = int32.as_datatype_enum
                    axis.input.append(f"^{parse_source(node.input[1])[0]}")  # which puts it in the same loop
                    node.input.insert(2, axis.name)
                    graph_def.node.append(axis)
