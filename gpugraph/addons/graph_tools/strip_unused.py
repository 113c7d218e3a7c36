"""Cuts a GraphDef down to what lies between some inputs and some outputs."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from gpugraph.addons.graph_tools.command_line import dtype_numbers, listed, run_tool
from gpugraph.formats import protos
from gpugraph.formats.messages import read_message, write_message
from gpugraph.framework.dtypes import float32
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.graph_io.graph_util import extract_sub_graph


def strip_unused(
    input_graph_def: protos.GraphDef,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: int | Sequence[int],
) -> protos.GraphDef:
    """What the outputs need once the inputs are placeholders, of one DataType's number or of one each."""
    if tensors := [name for name in input_node_names if ":" in name]:
        raise ValueError(f"'{tensors[0]}' is the name of a tensor. Give that of its node.")
    graph_def = protos.GraphDef()
    graph_def.CopyFrom(input_graph_def)
    nodes = {node.name: node for node in graph_def.node}
    if absent := [name for name in input_node_names if name not in nodes]:
        raise KeyError(f"The graph has no input node {', '.join(absent)}")
    numbers = placeholder_type_enum
    for index, name in enumerate(input_node_names):
        node = nodes[name]
        kept = {key: node.attr[key] for key in ("_output_shapes", "shape") if key in node.attr}
        placeholder = protos.NodeDef(name=name, op="Placeholder", attr=kept)
        placeholder.attr["dtype"].type = numbers[index] if isinstance(numbers, Sequence) else numbers
        node.CopyFrom(placeholder)
    return extract_sub_graph(graph_def, output_node_names)


def strip_unused_from_files(
    input_graph: str,
    input_binary: bool,
    output_graph: str,
    output_binary: bool,
    input_node_names: str,
    output_node_names: str,
    placeholder_type_enum: int | Sequence[int] | str,
) -> None:
    """Cut down the GraphDef in one file, and write it to another. Lists of names have commas."""
    if not output_node_names:
        raise ValueError("output_node_names must name at least one node.")
    numbers = dtype_numbers(placeholder_type_enum) if isinstance(placeholder_type_enum, str) else placeholder_type_enum
    with translated_file_errors():
        graph_def = read_message(input_graph, protos.GraphDef, as_text=not input_binary)
        stripped = strip_unused(graph_def, listed(input_node_names), listed(output_node_names), numbers)
        write_message(output_graph, stripped, as_text=not output_binary)
    print(f"Wrote {len(stripped.node)} nodes to {output_graph}.")


def main(argv: Sequence[str] | None = None) -> int:
    """The command line, with a flag for each parameter of `strip_unused_from_files`."""
    texts = dict.fromkeys(("input_graph", "output_graph", "input_node_names", "output_node_names"), "")
    others = {"input_binary": False, "output_binary": True, "placeholder_type_enum": str(float32.as_datatype_enum)}
    return run_tool(strip_unused_from_files, argv, **texts, **others)


if __name__ == "__main__":
    sys.exit(main())
