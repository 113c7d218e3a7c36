import re
import shutil
import sys
from xml.etree import ElementTree

import pytest

import gpugraph as tf
from gpugraph.summaries import drawing

AWKWARD = ["<b>bold<b>", 'say "hi"; n0 -> n1 \\N\\', "&amp; 模型"]


@pytest.fixture
def graph():
    x = tf.placeholder(tf.float32, [None, 4], name="x")
    with tf.name_scope("model"):
        with tf.name_scope("first"), tf.device("/gpu:0"):
            hidden = tf.negative(tf.square(x))
        with tf.device("/cpu:0"):
            y = tf.exp(hidden)
    tf.group(y, name="done")
    return tf.get_default_graph()


def parts(digraph):
    """The attributes of each box by its first line, and those of each edge by its boxes."""
    boxes, edges, titles = {}, {}, {}
    for source, target, listed in re.findall(r"^\t+(\w+)(?: -> (\w+))? \[(.*)\]$", digraph.source, re.MULTILINE):
        attrs = {key: value.strip('"') for key, value in re.findall(r'(\w+)=("(?:\\.|[^"])*"|\S+)', listed)}
        if target:
            edges[titles[source], titles[target]] = attrs
        elif source not in ("graph", "node", "edge"):
            titles[source] = attrs["label"].split("\\n")[0]
            boxes[titles[source]] = attrs
    return boxes, edges


def awkward_graph():
    return tf.GraphDef(node=[{"name": name, "op": "NoOp", "input": ["^absent"]} for name in AWKWARD])


def test_scopes_are_folded(graph):
    boxes, edges = parts(drawing.draw(graph))
    assert [boxes[name]["label"] for name in ("x", "model", "done")] == [
        r"x\nPlaceholder",
        r"model\n3 ops",
        r"done\nNoOp",
    ]
    assert edges == {("x", "model"): {"label": " ?\N{MULTIPLICATION SIGN}4"}, ("model", "done"): {"style": "dashed"}}


def test_scopes_open_by_depth_or_by_name(graph):
    assert list(parts(drawing.draw(graph, 2))[1]) == [("x", "first"), ("first", "Exp"), ("Exp", "done")]
    assert ("Square", "Neg") in parts(drawing.draw(graph, expand="model/first"))[1]
    assert drawing.draw(graph, 3).source == drawing.draw(graph, expand=["model/first/"]).source


def test_boxes_have_their_devices_colours(graph):
    boxes = parts(drawing.draw(graph, 2))[0]
    cpu, gpu = (boxes[f"/device:{kind}:0"]["fillcolor"] for kind in ("CPU", "GPU"))
    assert (boxes["Exp"]["fillcolor"], boxes["first"]["fillcolor"]) == (cpu, gpu)
    assert len({cpu, gpu, boxes["x"]["fillcolor"]}) == 3
    assert parts(drawing.draw(graph))[0]["model"]["fillcolor"] == f"{cpu}:{gpu}"


def test_names_are_escaped():
    boxes, edges = parts(drawing.draw(awkward_graph()))
    assert list(boxes) == ["&lt;b>bold&lt;b>", r"say \"hi\"; n0 -> n1 \\N\\", "&amp;amp; 模型"]
    assert not edges


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")
def test_names_stay_text_in_the_picture(tmp_path):
    shown = tf.show_graph(awkward_graph(), tmp_path / "new" / "graph.svg")
    texts = [each.text for each in ElementTree.parse(tmp_path / "new" / "graph.svg").iterfind(".//{*}text")]
    assert texts[::2] == AWKWARD
    assert "<svg" in shown._repr_mimebundle_()["image/svg+xml"]


def test_what_is_wrong_or_absent_is_named(graph, monkeypatch, tmp_path):
    with pytest.raises(ValueError, match="no name scope 'first'"):
        tf.show_graph(expand=["first"])
    with pytest.raises(ValueError, match="depth must be"):
        tf.show_graph(depth=0)
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        tf.show_graph(graph, "graph.png")
    with pytest.raises(TypeError, match="Graph"):
        tf.show_graph("graph.svg")
    with pytest.raises(ValueError, match="1001 boxes"):
        tf.show_graph(tf.GraphDef(node=[{"name": f"n{number}"} for number in range(1001)]))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="`dot`"):
        tf.show_graph()
    monkeypatch.setitem(sys.modules, "graphviz", None)
    with pytest.raises(ImportError, match="pip install graphviz"):
        tf.show_graph()
