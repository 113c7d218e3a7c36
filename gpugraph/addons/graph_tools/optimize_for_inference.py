"""Simplifies a frozen GraphDef for serving."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from gpugraph.addons.graph_tools.command_line import dtype_numbers, listed, run_tool
from gpugraph.addons.graph_tools.strip_unused import strip_unused
from gpugraph.formats import protos
from gpugraph.formats.messages import read_message, write_message
from gpugraph.framework.dtypes import float32
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.graph_io.graph_util import constant_node, extract_sub_graph, remove_training_nodes
from gpugraph.framework.graph_io.node_defs import parse_source
from gpugraph.framework.graph_io.tensor_protos import make_ndarray

_OLD_BATCH_NORM = "BatchNormWithGlobalNormalization"
_BATCH_NORMS = (_OLD_BATCH_NORM, "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")
_DEFAULT_EPSILON = 1e-4


def optimize_for_inference(
    input_graph_def: protos.GraphDef,
    input_node_names: Sequence[str],
    output_node_names: Sequence[str],
    placeholder_type_enum: int | Sequence[int],
    toco_compatible: bool = False,
) -> protos.GraphDef:
    """The graph from the inputs to the outputs, without training's nodes and with its batch normalizations folded.

    Unless `toco_compatible`, a resize or a mirror padding is also fused with the convolution after it.
    """
    ensure_graph_is_valid(input_graph_def)
    graph_def = strip_unused(input_graph_def, input_node_names, output_node_names, placeholder_type_enum)
    graph_def = fold_batch_norms(remove_training_nodes(graph_def, output_node_names), output_node_names)
    return graph_def if toco_compatible else fuse_resize_and_conv(graph_def, output_node_names)


def ensure_graph_is_valid(graph_def: protos.GraphDef) -> None:
    """Raise ValueError if two nodes have one name, or if an input is missing."""
    counts = Counter(node.name for node in graph_def.node)
    for node in graph_def.node:
        if counts[node.name] > 1:
            raise ValueError(f"Several nodes are named '{node.name}'.")
        if absent := [text for text in node.input if node_name_from_input(text) not in counts]:
            raise ValueError(f"The node '{node.name}' takes '{absent[0]}', which is not in the graph.")


def node_name_from_input(node_name: str) -> str:
    """The node that "name", "name:1" or "^name" refers to."""
    return parse_source(node_name)[0]


def node_from_map(node_map: Mapping[str, protos.NodeDef], name: str) -> protos.NodeDef:
    """The node that an input refers to."""
    if node_name_from_input(name) not in node_map:
        raise ValueError(f"The graph has no node for '{name}'.")
    return node_map[node_name_from_input(name)]


def values_from_const(node_def: protos.NodeDef) -> np.ndarray:
    """The value of a Const node."""
    if node_def.op != "Const":
        raise ValueError(f"The node '{node_def.name}' is a {node_def.op}, not a Const.")
    return make_ndarray(node_def.attr["value"].tensor)


class _Editor:
    """A copy of a GraphDef, whose nodes are changed in place."""

    def __init__(self, graph_def: protos.GraphDef, kept: Sequence[str]) -> None:
        ensure_graph_is_valid(graph_def)
        self.graph_def = protos.GraphDef()
        self.graph_def.CopyFrom(graph_def)
        self.nodes = {node.name: node for node in self.graph_def.node}
        sources = [parse_source(text) for node in graph_def.node for text in node.input]
        self._uses = Counter([*(name for name, _ in sources), *kept])
        self.with_later_outputs_used = {name for name, index in sources if index > 0}
        self._ends = [*(name for name in self.nodes if not self._uses[name]), *kept]

    def only_input(self, node: protos.NodeDef, op_types: Sequence[str]) -> protos.NodeDef | None:
        """The node's first input, if that is of one of these types and serves nothing else."""
        source = node_from_map(self.nodes, node.input[0])
        is_plain = not any(text.startswith("^") for text in source.input)
        return source if source.op in op_types and self._uses[source.name] == 1 and is_plain else None

    def constants(self, inputs: Sequence[str]) -> list[np.ndarray] | None:
        sources = [node_from_map(self.nodes, text) for text in inputs]
        return list(map(values_from_const, sources)) if all(each.op == "Const" for each in sources) else None

    def add_constant(self, name: str, value: np.ndarray, replacing: str | None = None) -> str:
        """Gives its name, which is that of the node that it replaces if nothing else uses that."""
        if replacing is not None and self._uses[old := node_name_from_input(replacing)] == 1:
            self.nodes[old].attr["value"].CopyFrom(constant_node(old, value).attr["value"])
            return old
        while name in self.nodes:
            name += "_"
        self.graph_def.node.append(constant_node(name, value))
        self.nodes[name] = self.graph_def.node[-1]
        return name

    def finish(self) -> protos.GraphDef:
        """The graph, without the nodes that are no longer used."""
        return extract_sub_graph(self.graph_def, self._ends)


def fold_batch_norms(input_graph_def: protos.GraphDef, output_node_names: Sequence[str] = ()) -> protos.GraphDef:
    """Turn each constant batch normalization into a BiasAdd, by scaling the weights of the convolution before it."""
    editor = _Editor(input_graph_def, output_node_names)
    for node in list(editor.nodes.values()):
        if node.op in _BATCH_NORMS and node.name not in editor.with_later_outputs_used:
            _fold(editor, node)
    return editor.finish()


def _fold(editor: _Editor, norm: protos.NodeDef) -> None:
    if norm.op != _OLD_BATCH_NORM and ("is_training" not in norm.attr or norm.attr["is_training"].b):
        return
    bias_add = editor.only_input(norm, ["BiasAdd"])
    conv = editor.only_input(bias_add or norm, _CONVOLUTIONS)
    if conv is None or _layout(conv) != _layout(norm):
        return
    values = editor.constants([conv.input[1], *norm.input[1:5], *(bias_add.input[1:] if bias_add else ())])
    if values is None:
        return
    if norm.op == _OLD_BATCH_NORM:
        weights, mean, variance, beta, gamma, *bias = values
        gamma = gamma if norm.attr["scale_after_normalization"].b else np.ones_like(gamma)
        epsilon = norm.attr["variance_epsilon"].f
    else:
        weights, gamma, beta, mean, variance, *bias = values
        epsilon = norm.attr["epsilon"].f if "epsilon" in norm.attr else _DEFAULT_EPSILON
    scale = gamma / np.sqrt(variance.astype(np.float64) + epsilon)
    offset = beta + (sum(bias) - mean) * scale
    scaled = weights * (scale if conv.op == "Conv2D" else scale.reshape(weights.shape[2:]))
    conv.input[1] = editor.add_constant(f"{conv.name}_weights", scaled.astype(weights.dtype), replacing=conv.input[1])
    inputs = [conv.name, editor.add_constant(f"{conv.name}_bn_offset", offset.astype(weights.dtype)), *norm.input[5:]]
    attrs = {"T": conv.attr["T"], "data_format": protos.AttrValue(s=_layout(conv))}
    norm.CopyFrom(protos.NodeDef(name=norm.name, op="BiasAdd", input=inputs, device=norm.device, attr=attrs))


def _layout(node: protos.NodeDef) -> bytes:
    return node.attr["data_format"].s if "data_format" in node.attr else b"NHWC"


def fuse_resize_and_conv(input_graph_def: protos.GraphDef, output_node_names: Sequence[str]) -> protos.GraphDef:
    """Make one node of each convolution and the bilinear resize, the mirror padding or both that come before it."""
    editor = _Editor(input_graph_def, output_node_names)
    for node in list(editor.nodes.values()):
        if node.op == "Conv2D" and _is_plain(node):
            _fuse(editor, node)
    return editor.finish()


def _is_plain(conv: protos.NodeDef) -> bool:
    is_dilated = "dilations" in conv.attr and set(conv.attr["dilations"].list.i) != {1}
    return _layout(conv) == b"NHWC" and not is_dilated and conv.attr["padding"].s != b"EXPLICIT"


def _fuse(editor: _Editor, conv: protos.NodeDef) -> None:
    pad = editor.only_input(conv, ["MirrorPad"])
    if pad is not None and "Tpaddings" in pad.attr and pad.attr["Tpaddings"].type != protos.DT_INT32:
        return
    resize = editor.only_input(pad or conv, ["ResizeBilinear"])
    if resize is not None and (resize.attr["T"] != conv.attr["T"] or _is_set(resize, "half_pixel_centers")):
        resize = None
    first = resize or pad
    if first is None:
        return
    attrs = {name: conv.attr[name] for name in ("T", "strides", "padding")}
    attrs["mode"] = pad.attr["mode"] if pad else protos.AttrValue(s=b"REFLECT")
    paddings = pad.input[1] if pad else editor.add_constant(f"{conv.name}_no_paddings", np.zeros((4, 2), np.int32))
    if resize is not None:
        attrs["resize_align_corners"] = protos.AttrValue(b=_is_set(resize, "align_corners"))
    inputs = [*first.input[: 2 if resize else 1], paddings, *conv.input[1:]]
    op_type = "FusedResizeAndPadConv2D" if resize else "FusedPadConv2D"
    conv.CopyFrom(protos.NodeDef(name=conv.name, op=op_type, input=inputs, device=conv.device, attr=attrs))


def _is_set(node: protos.NodeDef, attr: str) -> bool:
    return attr in node.attr and node.attr[attr].b


def _optimize_file(
    input: str,
    output: str,
    input_names: str,
    output_names: str,
    frozen_graph: bool,
    placeholder_type_enum: str,
    toco_compatible: bool,
) -> None:
    """Simplify a frozen graph for serving. With --frozen_graph=false, the files are text."""
    with translated_file_errors():
        graph_def = read_message(input, protos.GraphDef, as_text=not frozen_graph)
        names = listed(input_names), listed(output_names)
        optimized = optimize_for_inference(graph_def, *names, dtype_numbers(placeholder_type_enum), toco_compatible)
        write_message(output, optimized, as_text=not frozen_graph)


def main(argv: Sequence[str] | None = None) -> int:
    """The command line."""
    texts = dict.fromkeys(("input", "output", "input_names", "output_names"), "")
    others = {"frozen_graph": True, "placeholder_type_enum": str(float32.as_datatype_enum), "toco_compatible": False}
    return run_tool(_optimize_file, argv, **texts, **others)


if __name__ == "__main__":
    sys.exit(main())
