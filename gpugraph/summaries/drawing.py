"""Draws a graph with Graphviz."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gpugraph.devices import DeviceSpec
from gpugraph.formats import protos
from gpugraph.formats.atomic import write_atomically
from gpugraph.formats.errors import StrPath
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_io.node_defs import CONTROL, parse_source
from gpugraph.summaries.events import as_graph_def

MAX_BOXES = 1000  # past this, `dot` can take many minutes, for a picture that nobody can read
MAX_OPEN_DEPTH = 50

_NO_DEVICE = "#f1f1f1"
_COLOURS = ("#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#fb9a99", "#ffff99", "#8dd3c7", "#fccde5", "#d9c5a0")
_FONT = {"fontname": "Helvetica,Arial,sans-serif", "fontsize": "11"}


def show_graph(
    graph: Graph | protos.GraphDef | None = None,
    path: StrPath | None = None,
    *,
    depth: int = 1,
    expand: Iterable[str] = (),
) -> Any:
    """Draw a Graph or a GraphDef, by default the default graph, with each node in the colour of the device it asks for.

    Name scopes are folded `depth` levels down, but for those named in `expand`. The result is a `graphviz.Digraph`,
    which a notebook shows as a picture. Given a `path`, the picture is also written there, as SVG.
    """
    if path is not None and not os.fsdecode(path).lower().endswith(".svg"):
        raise ValueError(
            f"The path must end in .svg, not {os.fsdecode(path)!r}. The result's render() has more formats."
        )
    drawing = draw(get_default_graph() if graph is None else graph, depth, expand)
    if shutil.which("dot") is None:
        raise RuntimeError(
            "show_graph needs Graphviz's program `dot` on the PATH. Install it with `apt install graphviz`, "
            "`brew install graphviz` or `conda install graphviz`."
        )
    if path is not None:
        write_atomically(path, drawing.pipe("svg"))
    return drawing


def draw(graph: Graph | protos.GraphDef, depth: int = 1, expand: Iterable[str] = ()) -> Any:
    """The `graphviz.Digraph` of a graph, which needs no `dot` until it is rendered."""
    try:
        import graphviz
    except ImportError:
        raise ImportError("show_graph needs the package graphviz: install it with `pip install graphviz`.") from None
    nodes = as_graph_def(graph, None).node
    boxes = _fold(nodes, depth, [expand] if isinstance(expand, str) else expand)
    if len(boxes) > MAX_BOXES:
        raise ValueError(
            f"The picture would have {len(boxes)} boxes, and the limit is {MAX_BOXES}. Lower `depth`, expand fewer "
            "scopes, or group the ops with tf.name_scope."
        )
    devices = sorted({_device(node) for node in nodes} - {""})
    colours = {"": _NO_DEVICE} | {device: _COLOURS[at % len(_COLOURS)] for at, device in enumerate(devices)}
    # Users' names go only into labels, never into identifiers.
    ids = {name: f"n{number}" for number, name in enumerate(boxes)}
    drawing = graphviz.Digraph(
        "graph",
        graph_attr={**_FONT, "rankdir": "BT", "ranksep": "0.35"},
        node_attr={**_FONT, "color": "#555555"},
        edge_attr={**_FONT, "fontsize": "9", "color": "#888888", "arrowsize": "0.7"},
    )
    _add_scope(drawing, "", {name: (ids[name], _style(name, held, colours)) for name, held in boxes.items()})
    for (source, target), style in _edges(boxes).items():
        drawing.edge(ids[source], ids[target], **style)
    if devices:
        with drawing.subgraph(name="cluster_devices", graph_attr={"label": "Devices", "color": "#cccccc"}) as legend:
            for number, device in enumerate(devices):
                legend.node(f"device{number}", _text(device), shape="box", style="filled", fillcolor=colours[device])
    return drawing


def _fold(nodes: Sequence[protos.NodeDef], depth: int, expand: Iterable[str]) -> dict[str, list[protos.NodeDef]]:
    """The nodes in each box, by the name of the box."""
    if not 1 <= depth <= MAX_OPEN_DEPTH:
        raise ValueError(f"depth must be from 1 to {MAX_OPEN_DEPTH}, not {depth}.")
    opened = set[str]()
    for scope in expand:
        parts = scope.strip("/").split("/")
        if not any(node.name.startswith("/".join([*parts, ""])) for node in nodes):
            raise ValueError(f"The graph has no name scope {scope!r} to expand.")
        opened.update("/".join(parts[:length]) for length in range(1, len(parts) + 1))
    boxes = defaultdict(list)
    for node in nodes:
        parts = node.name.split("/")
        length = depth
        while length < min(len(parts), MAX_OPEN_DEPTH) and "/".join(parts[:length]) in opened:
            length += 1
        boxes["/".join(parts[:length])].append(node)
    return boxes


def _add_scope(drawing: Any, prefix: str, boxes: Mapping[str, tuple[str, dict[str, str]]]) -> None:
    """Add the boxes whose names start with `prefix`, with a frame round each open scope."""
    scopes: dict[str, dict[str, tuple[str, dict[str, str]]]] = defaultdict(dict)
    for name, box in boxes.items():
        scope, slash, _ = name.removeprefix(prefix).partition("/")
        if slash:
            scopes[scope][name] = box
        else:
            drawing.node(box[0], **box[1])
    for scope, inside in scopes.items():
        frame = {"label": _text(scope), "style": "rounded", "color": "#aaaaaa"}
        first, _ = next(iter(inside.values()))
        with drawing.subgraph(name=f"cluster_{first}_{len(prefix)}", graph_attr=frame) as subgraph:
            _add_scope(subgraph, f"{prefix}{scope}/", inside)


def _style(name: str, nodes: Sequence[protos.NodeDef], colours: Mapping[str, str]) -> dict[str, str]:
    title = name.rpartition("/")[2]
    is_folded = [node.name for node in nodes] != [name]
    details = [node.op for node in nodes if node.name == name and not title.startswith(node.op)]
    if is_folded:
        details.append(f"{len(nodes)} op{'s' * (len(nodes) > 1)}")
    devices = sorted(set(map(_device, nodes)) - {""})
    return {
        "label": _text(title, *([", ".join(details)] if details else [])),
        "tooltip": _text(" on ".join([name, ", ".join(devices)]) if devices else name),
        "shape": "box" if is_folded else "ellipse",
        "style": "striped" if len(devices) > 1 else "filled,rounded",
        "fillcolor": ":".join(colours[device] for device in devices) or colours[""],
    }


def _edges(boxes: Mapping[str, Sequence[protos.NodeDef]]) -> dict[tuple[str, str], dict[str, str]]:
    """The style of the one edge between each two boxes: dashed if it only orders them, else with what it carries."""
    homes = {node.name: (box, node) for box, nodes in boxes.items() for node in nodes}
    carried: dict[tuple[str, str], dict[tuple[str, int], str]] = {}
    for box, node in homes.values():
        for name, index in map(parse_source, node.input):
            if name in homes and homes[name][0] != box:
                tensors = carried.setdefault((homes[name][0], box), {})
                if index != CONTROL:
                    tensors[name, index] = _shape(homes[name][1], index)
    return {
        ends: {"label": f" {len(tensors)} tensors" if len(tensors) > 1 else " ".join(["", *tensors.values()])}
        if tensors
        else {"style": "dashed"}
        for ends, tensors in carried.items()
    }


def _shape(node: protos.NodeDef, index: int) -> str:
    shapes = node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else ()
    dims = shapes[index].dim if index < len(shapes) else ()
    return "\N{MULTIPLICATION SIGN}".join("?" if dim.size < 0 else str(dim.size) for dim in dims)


def _device(node: protos.NodeDef) -> str:
    return DeviceSpec.from_string(node.device).to_string()


def _text(*lines: str) -> str:
    """A label that Graphviz shows as it stands. It would read backslashes, entities and `<...>` as markup."""
    printable = (
        "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in line) for line in lines
    )
    return "\\n".join(line.replace("\\", "\\\\").replace("&", "&amp;").replace("<", "&lt;") for line in printable)
