import numpy as np
import pytest

import gpugraph as tf


def run(fetches, feeds=None):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches, feeds)


def power(x, count):
    return tf.while_loop(lambda i, a: i < count, lambda i, a: (i + 1, a * x), (0, 1.0))[1]


def test_no_gradient_flows_without_a_path_or_through_integers():
    x, unused = tf.constant([1.5]), tf.constant([1.0, 2.0])
    y = tf.cast(tf.cast(x, tf.int32), tf.float32)
    assert tf.gradients(y, [x, unused]) == [None, None]
    assert run(tf.gradients(y, unused, unconnected_gradients="zero"))[0].tolist() == [0, 0]


def test_grad_ys_and_stop_gradients():
    a = tf.constant(3.0)
    b = 2 * a
    assert run(tf.gradients(a + b, [a, b], grad_ys=10.0)) == [30, 10]
    assert run(tf.gradients(a + b, [a, b], stop_gradients=[b])) == [1, 1]


def test_a_chain_deeper_than_the_recursion_limit():
    x = y = tf.constant(1.0)
    for _ in range(1501):
        y = -y
    assert run(tf.gradients(y, x)) == [-1]


def test_an_op_with_no_rule_is_named():
    x = tf.constant(1.0)
    with x.graph.gradient_override_map({"Identity": "NeverRegistered"}):
        y = tf.identity(x, name="odd")
    with pytest.raises(LookupError, match="odd"):
        tf.gradients(y, x)


def test_a_registered_rule_overrides_an_ops_own():
    tf.RegisterGradient("Tripled")(lambda op, grad: 3 * grad)
    x = tf.constant(1.5)
    with x.graph.gradient_override_map({"Floor": "Tripled"}):
        y = tf.floor(x)
    assert run(tf.gradients(y, x)) == [3]
    with pytest.raises(KeyError):
        tf.RegisterGradient("Tripled")(lambda op, grad: grad)


def test_a_custom_gradient_covers_variables():
    weight, x = tf.Variable(2.0, use_resource=True), tf.constant(3.0)

    @tf.custom_gradient
    def scaled(a):
        return a * weight, lambda grad, variables: (grad * 5, [grad * 7 for _ in variables])

    assert run(tf.gradients(scaled(x), [x, weight])) == [5, 7]


@pytest.mark.parametrize("use_resource", [False, True])
def test_rows_gathered_in_a_loop_have_a_sparse_gradient(use_resource):
    table = tf.Variable(np.ones((4, 2), np.float32), use_resource=use_resource)
    step = lambda i, total: (i + 1, total + tf.reduce_sum(tf.gather(table, [i % 2])))  # noqa: E731
    (gradient,) = tf.gradients(tf.while_loop(lambda i, _: i < 3, step, (0, 0.0))[1], table)
    assert isinstance(gradient, tf.IndexedSlices)
    assert run(tf.convert_to_tensor(gradient))[:, 0].tolist() == [2, 1, 0, 0]


def squared_rows(table):
    return tf.reduce_sum(tf.gather(table, [2, 0, 2]) ** 2)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize(
    ("loss", "kind", "norm", "dense_norm"),  # recorded from TensorFlow 1.15.5
    [
        (lambda v: squared_rows(v) + tf.reduce_sum(v * v), tf.Tensor, 39.294, 39.294),
        (lambda v: squared_rows(v) + squared_rows(v), tf.IndexedSlices, 25.768, 51.381),
        (lambda v: squared_rows(tf.cast(v, tf.float64)), tf.IndexedSlices, 18.221, 25.690),
        (lambda v: squared_rows(-v), tf.IndexedSlices, 18.221, 25.690),
        (lambda v: squared_rows(tf.ensure_shape(v, [3, 2])), tf.IndexedSlices, 18.221, 25.690),
        (lambda v: squared_rows(tf.placeholder_with_default(v, None)), tf.IndexedSlices, 18.221, 25.690),
        (lambda v: squared_rows(tf.nn.bias_add(v, [1.0, 1.0])), tf.IndexedSlices, 22.539, 31.559),
        (lambda v: squared_rows(tf.add_n([v, v])), tf.IndexedSlices, 51.536, 102.762),
        (lambda v: squared_rows(tf.concat([v, v], 1)), tf.IndexedSlices, 25.768, 51.381),
        (lambda v: squared_rows(tf.concat([tf.ones([1, 2]), v], 0)), tf.IndexedSlices, 10.198, 14.422),
        (lambda v: squared_rows(tf.concat([v, tf.ones([1, 2])], -2)), tf.IndexedSlices, 18.221, 25.690),
    ],
)
def test_a_gradient_is_sparse_where_tensorflows_is(loss, kind, norm, dense_norm, use_resource):
    table = tf.Variable(np.arange(6, dtype=np.float32).reshape(3, 2), use_resource=use_resource)
    (gradient,) = tf.gradients(loss(table), table)
    assert isinstance(gradient, kind)
    norms = run([tf.global_norm([gradient]), tf.norm(tf.convert_to_tensor(gradient))])
    assert norms == pytest.approx([norm, dense_norm], abs=1e-3)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_variable_is_trained_through_a_loop(use_resource):
    x = tf.Variable(2.0, use_resource=use_resource)
    with tf.control_dependencies([tf.train.GradientDescentOptimizer(0.125).minimize(power(x, 3))]):
        trained = x.read_value()
    assert run(trained) == 2 - 12 / 8


def test_the_gradient_of_a_loop_is_not_differentiated_again():
    x = tf.constant(2.0)
    with pytest.raises(TypeError, match="cannot be differentiated again"):
        tf.gradients(tf.gradients(power(x, 3), x), x)


def test_an_imported_loop_is_differentiated():
    x = tf.placeholder(tf.float32, (), name="x")
    tf.identity(tf.cond(x > 0, lambda: power(x, 3), lambda: -x), name="y")
    meta_graph = tf.train.export_meta_graph()
    with tf.Graph().as_default() as graph:
        tf.train.import_meta_graph(meta_graph, import_scope="copy")
        x, y = map(graph.get_tensor_by_name, ("copy/x:0", "copy/y:0"))
        gradient = tf.gradients(y, x)
        assert [run(gradient, {x: value}) for value in (2, -2)] == [[12], [-1]]


def test_an_overwritten_loop_variable_may_change_its_shape():
    x = tf.constant([1.0, 2.0, 3.0])
    invariants = [tf.TensorShape([]), tf.TensorShape([None])]
    _, y = tf.while_loop(lambda i, _: i < 3, lambda i, _: (i + 1, x[:i] ** 2), [0, x], invariants)
    with tf.Session() as session:
        assert session.run(tf.gradients(y, x)[0]).tolist() == [2, 4, 0]


def test_an_optimizer_inside_a_branch_updates_gathered_rows():
    table = tf.Variable([1.0, 2.0, 3.0])
    taken = tf.placeholder(tf.bool, [])
    descend = tf.train.GradientDescentOptimizer(0.5).minimize
    step = tf.cond(taken, lambda: descend(tf.gather(table, [2]) ** 2), tf.no_op)
    with tf.Session() as session:
        session.run(table.initializer)
        for is_taken, expected in (False, [1, 2, 3]), (True, [1, 2, 0]):
            session.run(step, {taken: is_taken})
            assert session.run(table).tolist() == expected
