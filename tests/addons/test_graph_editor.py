"""`contrib.graph_editor`. The names and orders are those that TensorFlow 1.15.5 gives for the same graph."""

from types import SimpleNamespace

import numpy as np
import pytest

import gpugraph as tf
from tests.networks.building import run

ge = tf.contrib.graph_editor


@pytest.fixture
def t():
    a = tf.constant(3.0, name="a")
    with tf.name_scope("s"):
        b = tf.constant(2.0, name="b")
        c = tf.add(a, b, name="c")
        d = tf.multiply(c, a, name="d")
        with tf.control_dependencies([b.op]):
            e = tf.negative(d, name="e")
    return SimpleNamespace(a=a, b=b, c=c, d=d, e=e, f=tf.add(e, c, name="f"), graph=a.graph)


def names(elements):
    return " ".join(each.name for each in elements)


def test_selections(t):
    assert [names(each) for each in ge.compute_boundary_ts([t.c.op, t.d.op, t.e.op])] == [
        *("a:0 s/b:0", "s/c:0 s/e:0", "s/c:0 s/d:0")
    ]
    assert names(ge.sgv_scope("s", t.graph).ops) == "s/b s/c s/d s/e"
    assert names(ge.get_ops_ios([t.d.op])) == "s/c a s/e"
    assert names(ge.filter_ts([t.d.op], True)) == "s/c:0 a:0 s/d:0"
    assert names(ge.select_ts("^s/[cd]", graph=t.graph)) == "s/c:0 s/d:0"
    assert ge.select_ops_and_ts("^s/c", "(?#ts)^a", graph=t.graph) == ([t.c.op], [t.a])
    with pytest.raises(ValueError, match="needs the keyword"):
        ge.select_ops("^s")


def test_walks(t):
    assert names(ge.get_backward_walk_ops([t.f])) == "f s/e s/c s/d a s/b"
    found = ge.get_backward_walk_ops([t.e.op], inclusive=False, stop_at_ts=[t.d], control_inputs=True)
    assert found == [t.b.op]
    assert names(ge.get_forward_walk_ops([t.a.op], inclusive=False, stop_at_ts=[t.d])) == "s/c s/d f"
    assert names(ge.get_forward_walk_ops(t.a, within_ops=[t.d.op, t.e.op])) == "s/d s/e"
    assert names(ge.get_walks_intersection_ops([t.b.op], [t.d.op])) == "s/b s/c s/d"
    assert names(ge.get_within_boundary_ops(t.graph, [t.f.op], [t.c.op, t.d.op], inclusive=False)) == "s/e f"


def test_views(t):
    view = ge.sgv(t.c.op, t.d.op, t.f)
    assert (view.inputs, view.outputs, view.passthroughs) == ([t.a, t.b, t.f], [t.c, t.d, t.f], [t.f])
    assert names(view.consumers()) == "f s/e"
    narrowed = view.remap([1], [0]).remove_unused_ops()
    assert (narrowed.inputs, narrowed.outputs, narrowed.ops) == ([t.b], [t.c], [t.c.op])
    assert len(view.ops) == 2


def test_a_copy_has_new_names_inputs_and_collections(t):
    tf.add_to_collection("s/mine", t.c)
    view, info = ge.copy(ge.sgv(t.c.op, t.d.op, t.e.op), dst_scope="t", src_scope="s")
    assert (names(view.ops), view.ops[-1].control_inputs) == ("t/c t/d t/e", [t.b.op])
    assert info.transformed([t.c, t.a]) == [*tf.get_collection("t/mine"), None]
    assert info.original(view.ops[0]) is t.c.op
    assert run(info.transformed(t.e), {"t/geph__a_0:0": 1, "t/geph__b_0:0": 6}) == -7


def test_a_loop_is_copied_into_another_graph():
    _, total = tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), (0, 1.0))
    other = tf.Graph()
    _, info = ge.copy(total.graph, other)
    with tf.Session(graph=other) as sess:
        assert sess.run(info.transformed(total)) == 8


def test_graph_replace(t):
    replaced = ge.graph_replace({"x": t.f, "y": t.b}, {t.d: t.a})
    assert (replaced["x"].name, replaced["y"]) == ("f_1:0", t.b)
    assert run([replaced["x"], t.f]) == [2, -10]
    with pytest.raises(ValueError, match="not computed from"):
        ge.graph_replace(t.b, {t.d: t.a})


def test_an_optimizers_step_is_unrolled():
    weight = tf.Variable(3.0)
    loss = weight * weight
    stepped = weight - 0.25 * tf.gradients(loss, weight)[0]
    unrolled = ge.graph_replace(loss, {weight.value(): stepped})
    assert run([unrolled, *tf.gradients(unrolled, weight)]) == [2.25, 1.5]


def test_tensors_are_swapped_and_rerouted(t):
    assert ge.swap_ts([t.a], [t.b]) == 3
    assert ge.reroute_ts([tf.constant(1.0)], [t.c], cannot_modify=[t.d.op]) == 1
    assert run(t.f) == -9
    with pytest.raises(ValueError, match="not compatible"):
        ge.reroute_ts([tf.constant(1)], [t.c])


def test_views_are_cut_out_and_joined(t):
    view, placeholders = ge.bypass(t.e.op)
    assert (names(placeholders), view.inputs, t.f.op.inputs[0]) == ("s/geph__d_0:0", placeholders, t.d)
    view, inputs, outputs = ge.detach(t.d.op)
    assert (list(t.d.op.inputs), t.f.op.inputs[0]) == (inputs, outputs[0])
    ge.connect([t.b, t.c], view)
    ge.connect(view, ge.sgv(t.f.op).remap_inputs([0]))
    assert run(t.f) == 15


def test_control_edges_are_added_and_removed(t):
    ge.add_control_inputs(t.e.op, t.a.op)
    with pytest.raises(ValueError, match="already a control input"):
        ge.add_control_inputs(t.e.op, t.a.op)
    ge.detach_control_outputs(t.b.op, ge.ControlOutputs(t.graph))
    assert t.e.op.control_inputs == [t.a.op]


def test_gradient_checkpointing():
    """The layers after a kept tensor are computed again, from a copy of it that stops the gradient."""
    weights = [tf.Variable(np.float32([[0.5, 1], [-1, each]])) for each in range(3)]
    kept = tf.tanh(tf.matmul(tf.ones([1, 2]), weights[0]))
    loss = tf.reduce_sum(tf.matmul(tf.tanh(tf.matmul(kept, weights[1])), weights[2]))
    later = ge.get_forward_walk_ops([kept], within_ops=ge.get_backward_walk_ops([loss.op]))
    view, info = ge.copy_with_input_replacements(ge.sgv(later), {})
    stopped = tf.stop_gradient(kept)
    ge.reroute_ts([stopped], [kept], can_modify=view.ops)
    slope, *rest = tf.gradients(info._transformed_ops[loss.op].outputs[0], [stopped, *weights[1:]])
    found, expected = run([[*tf.gradients(kept, weights[0], slope), *rest], tf.gradients(loss, weights)])
    np.testing.assert_allclose(found, expected, rtol=1e-6)
