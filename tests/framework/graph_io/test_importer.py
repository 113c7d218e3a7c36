import numpy as np
import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

import gpugraph as tf

ONE = """node { name: "one" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1 } } } }"""
FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'


def parsed(text):
    return text_format.Parse(text, tf.GraphDef())


def looping_graph():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [1], name="x")
        shapes = [tf.TensorShape([]), tf.TensorShape([None])]
        _, grown = tf.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, tf.concat([v, v * 2], 0)), [0, x], shapes)
        tf.add(tf.cast(tf.shape(grown)[0], tf.float32), tf.reduce_sum(grown), name="y")
    return graph.as_graph_def()


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.randoms(use_true_random=True))
def test_loop_in_any_node_order_twice_over(random):
    nodes = list(looping_graph().node)
    random.shuffle(nodes)
    with tf.Session(graph=tf.Graph()) as sess:
        y = tf.constant(1.0)
        for _ in range(2):
            (y,) = tf.import_graph_def(tf.GraphDef(node=nodes), {"x": tf.reshape(y, [1])}, ["y:0"], name="")
        assert sess.run(y) == 4 + 9 * (4 + 9)


def test_round_trip_is_exact():
    graph_def = looping_graph()
    tf.import_graph_def(graph_def, name="")
    assert tf.get_default_graph().as_graph_def() == graph_def


def test_long_chain_in_reverse():
    with tf.Graph().as_default() as graph:
        last = tf.placeholder(tf.float32, [3])
        for _ in range(2000):
            last = tf.identity(last)
    graph_def = graph.as_graph_def()
    (found,) = tf.import_graph_def(tf.GraphDef(node=graph_def.node[::-1]), return_elements=[last.name])
    assert found.shape == [3]


def test_shapes_colocation_and_open_scopes():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, name="x")
        x.set_shape([2])
        with tf.colocate_with(x), tf.device("/job:a"):
            tf.negative(x, name="y")
    first = tf.no_op()
    with tf.device("/cpu:0"), tf.control_dependencies([first]):
        x, y = tf.import_graph_def(graph.as_graph_def(add_shapes=True), return_elements=["x", "y:0"])
    assert (y.shape, y.op.colocation_groups(), y.device) == ([2], [b"loc:@import/x"], "/job:a/device:CPU:0")
    assert x.control_inputs == [first]


def test_unknown_ops_are_listed_together():
    with pytest.raises(tf.errors.NotFoundError, match=r"'Bar' \(node 'b'\), 'Foo' \(node 'a'\)"):
        tf.import_graph_def(parsed(ONE + 'node { name: "a" op: "Foo" } node { name: "b" op: "Bar" }'))
    assert tf.get_default_graph().version == 0


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (f'name: "one" op: "Neg" input: "one" {FLOAT}', "not unique"),
        (f'name: "a b" op: "Neg" input: "one" {FLOAT}', "node name 'import/a b' is not valid"),
        (f'name: "n" op: "Neg" input: "absent" {FLOAT}', "Unknown input node 'absent'"),
        (f'name: "n" op: "Neg" input: "one:1" {FLOAT}', "output 1 of 'one'"),
        (f'name: "n" op: "Neg" input: "n" {FLOAT}', "cycle"),
        (f'name: "n" op: "Neg" {FLOAT}', "0 inputs, but takes 1"),
        (f'name: "n" op: "Neg" input: "^one" input: "one" {FLOAT}', "must come after"),
        ('name: "n" op: "Neg" input: "one"', "missing attr 'T'"),
        ('name: "n" op: "Neg" input: "one" attr { key: "T" value { type: DT_INT32 } }', "expected int32"),
        ('name: "n" op: "Neg" input: "one" attr { key: "T" value { type: DT_STRING } }', "not in list of allowed"),
        (f'name: "n" op: "Neg" input: "one" {FLOAT} attr {{ key: "twice" value {{ b: true }} }}', "attr 'twice'"),
        (f'name: "n" op: "Assign" input: "one" input: "one" {FLOAT}', "expected float32_ref"),
        (f'name: "n" op: "MatMul" input: "one" input: "one" {FLOAT}', "rank 2"),
        (f'name: "n" op: "Unpack" input: "one" {FLOAT} attr {{ key: "num" value {{ i: {1 << 60} }} }}', "from 0 to"),
    ],
)
def test_malformed_graph_leaves_no_trace(node, words):
    with pytest.raises(ValueError, match=words):
        tf.import_graph_def(parsed(f"{ONE} node {{ {node} }}"))
    assert tf.import_graph_def(parsed(ONE), return_elements=["one"])[0].name == "import/one"
    assert tf.get_default_graph().version == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"input_map": {"absent:0": 1.0}}, "not found in graph_def"),
        ({"input_map": {"one:0": 1}}, "was passed int32"),
        ({"return_elements": ["absent"]}, "return node 'absent'"),
        ({"return_elements": ["one:3"]}, "Invalid return output 3"),
    ],
)
def test_mistaken_names(arguments, words):
    with pytest.raises(ValueError, match=words):
        tf.import_graph_def(parsed(f'{ONE} node {{ name: "n" op: "Neg" input: "one" {FLOAT} }}'), **arguments)
    assert tf.get_default_graph().version == 0


def test_attr_of_a_newer_tensorflow_is_dropped_only_if_it_changes_nothing():
    def importing(policy):
        attr = f'attr {{ key: "bad_indices_policy" value {{ s: "{policy}" }} }}'
        return tf.import_graph_def(
            parsed(f'{ONE} node {{ name: "n" op: "Neg" input: "one" {FLOAT} {attr} }}'), {}, ["n"]
        )

    assert set(importing("")[0].node_def.attr) == {"T"}
    with pytest.raises(ValueError, match="bad_indices_policy"):
        importing("IGNORE")


@pytest.mark.parametrize("use_resource", [False, True])
def test_freezing_gathers_branches_and_loops(use_resource, tmp_path):
    table = tf.Variable(np.arange(6.0).reshape(3, 2), use_resource=use_resource)
    index = tf.placeholder(tf.int32, (), name="index")
    _, total = tf.while_loop(
        lambda i, t: i < 3, lambda i, t: (i + 1, t + tf.gather(table, i)), [0, tf.gather(table, index)]
    )
    tf.identity(tf.cond(index > 0, lambda: total * table, lambda: total + table), name="y")
    with tf.Session() as sess:
        sess.run(table.initializer)
        expected = [sess.run("y:0", {index: each}) for each in (0, 1)]
        frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph.as_graph_def(add_shapes=True), ["y"])
    with tf.Session(graph=tf.Graph()) as sess, open(tf.train.write_graph(frozen, tmp_path / "new", "g.pbtxt")) as file:
        tf.import_graph_def(parsed(file.read()), name="")
        np.testing.assert_equal([sess.run("y:0", {"index:0": each}) for each in (0, 1)], expected)
