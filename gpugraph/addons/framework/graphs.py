"""Finding a graph's placeholders, and replacing part of a GraphDef with one node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from gpugraph.formats import protos
from gpugraph.framework.graph import Graph
from gpugraph.framework.tensor import Tensor


def get_placeholders(graph: Graph) -> list[Tensor]:
    """The graph's placeholders."""
    if not isinstance(graph, Graph):
        raise TypeError(f"Expected a Graph, not {graph!r}.")
    return [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]


def _node_of(reference: str) -> str:
    return reference.removeprefix("^").partition(":")[0]


def _ancestors(nodes: Mapping[str, protos.NodeDef], names: Sequence[str]) -> set[str]:
    found = set(names)
    pending = list(names)
    while pending:
        new = {_node_of(each) for each in nodes[pending.pop()].input} - found
        found |= new
        pending += new
    return found


def fuse_op(
    graph_def: protos.GraphDef,
    input_nodes: Sequence[str],
    output_nodes: Sequence[str],
    output_dtypes: Sequence[int],
    output_quantized: bool,
    op_name: str,
    op_type: str,
) -> protos.GraphDef:
    """A GraphDef in which one node of `op_type` stands for all between the inputs and the outputs.

    Each output node becomes an Identity of one of its outputs.
    """
    if not isinstance(graph_def, protos.GraphDef) or isinstance(input_nodes, str) or isinstance(output_nodes, str):
        raise TypeError("fuse_op takes a GraphDef and two lists of names.")
    nodes = {node.name: node for node in graph_def.node}
    if unknown := [name for name in (*input_nodes, *output_nodes) if name not in nodes]:
        raise ValueError(f"The graph has no node {unknown[0]}.")
    before = _ancestors(nodes, input_nodes)
    inside = _ancestors(nodes, output_nodes) - before
    for name in inside:
        if stray := {_node_of(each) for each in nodes[name].input} & (before - set(input_nodes)):
            raise TypeError(f"Node {name} uses the input {min(stray)}, which is not among input_nodes.")
    fused = protos.GraphDef(versions=graph_def.versions, library=graph_def.library)
    fused.node.extend(node for node in graph_def.node if node.name in before)
    joined = fused.node.add(name=op_name, op=op_type, input=input_nodes)
    joined.attr["_output_types"].list.type.extend(output_dtypes)
    joined.attr["_output_quantized"].b = output_quantized
    for index, (name, dtype) in enumerate(zip(output_nodes, output_dtypes, strict=True)):
        output = fused.node.add(name=name, op="Identity", input=[f"{op_name}:{index}" if index else op_name])
        output.attr["T"].type = dtype
    fused.node.extend(node for node in graph_def.node if node.name not in before and node.name not in inside)
    return fused
