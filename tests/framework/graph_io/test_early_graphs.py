"""Graphs as TensorFlow wrote them in 2016, and loops that come without their contexts."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.framework.apply import apply_op
from tests.op_table.rows import control_flow as rows


def test_an_early_handle_may_be_recorded_as_a_scalar():
    with tf.Graph().as_default() as graph:
        x = apply_op("PlaceholderV2", dtype=tf.float32, shape=[], name="x")
        stack = apply_op("Stack", elem_type=tf.float32)
        with tf.control_dependencies([apply_op("StackPush", stack, x)]):
            apply_op("StackPop", stack, elem_type=tf.float32, name="y")
    graph_def = graph.as_graph_def(add_shapes=True)
    graph_def.versions.producer = 15
    del graph_def.node[1].attr["_output_shapes"].list.shape[0].dim[:]
    x, y = tf.import_graph_def(graph_def, return_elements=["x:0", "y:0"])
    with tf.Session() as sess:
        assert (x.shape.rank, sess.run(y, {x: 3})) == (0, 3)
        with pytest.raises(tf.errors.InvalidArgumentError, match="You must feed"):
            sess.run(y)


@pytest.mark.parametrize("flag", [True, False])
def test_a_loop_is_imported_into_a_branch(flag):
    with tf.Graph().as_default() as other:
        name = tf.while_loop(lambda n: n < 4, lambda n: n + 1, [0]).name

    def imported():
        with tf.control_dependencies([tf.no_op()]):
            return tf.import_graph_def(other.as_graph_def(), return_elements=[name])[0]

    with tf.Session() as sess:
        assert sess.run(tf.cond(tf.constant(flag), imported, lambda: -1)) == (4 if flag else -1)


@pytest.mark.parametrize(
    "build", [rows.cond_in_loop, rows.loop_in_loop, lambda tf, x, y: rows.loop_in_cond_in_loop(tf, x * y)]
)
def test_a_loop_from_a_graph_def_has_the_gradient_that_it_had(build):
    def gradients(y, xs):
        with tf.Session() as sess:
            return sess.run(tf.gradients(y, xs))

    xs = [tf.constant(0.3), tf.constant(-0.7)]
    (y,) = build(tf, *xs)
    graph_def = tf.graph_util.extract_sub_graph(y.graph.as_graph_def(), [y.op.name])
    expected = gradients(y, xs)
    with tf.Graph().as_default():
        y, *xs = tf.import_graph_def(graph_def, return_elements=[each.name for each in (y, *xs)])
        assert gradients(y, xs) == pytest.approx(expected, rel=1e-6)


def as_in_2016(graph_def):
    """Give a graph the first versions of the stack and TensorArray ops, whose handles pass by reference."""
    without_flow = set()
    for node in list(graph_def.node):
        if node.op in ("TensorArrayV3", "TensorArrayGradV3"):
            without_flow.add(f"{node.name}:1")
        if node.op == "StackV2":
            del node.input[0]
        if node.op.startswith(("Stack", "TensorArray")):
            node.op = node.op[:-2]
            node.attr.pop("identical_element_shapes", None)
        elif node.op in ("Enter", "Switch") and node.attr["T"].type == tf.resource.as_datatype_enum:
            node.op = f"Ref{node.op}"
            node.attr["T"].type = tf.string.as_datatype_enum
    for node in graph_def.node:
        node.input[:] = ["no_flow" if text in without_flow else text for text in node.input]
    graph_def.versions.producer = 15
    return graph_def


def test_a_loop_of_2016_and_its_gradient():
    tf.constant(0.0, name="no_flow")
    x = tf.constant([0.5, -1.0, 2.0], name="x")
    y = tf.scan(lambda a, b: tf.cond(a > 0, lambda: tf.sin(a) * b, lambda: a * a + b), x)
    results = [y, *tf.gradients(y, x)]
    with tf.Session() as sess:
        value, gradient = sess.run(results)
    with tf.Session(graph=tf.Graph()) as sess:
        graph_def = as_in_2016(x.graph.as_graph_def())
        x, y, stored = tf.import_graph_def(graph_def, return_elements=[each.name for each in (x, *results)])
        np.testing.assert_allclose(
            sess.run([y, stored, *tf.gradients(y, x, name="again")]), [value, gradient, gradient], rtol=1e-6
        )
