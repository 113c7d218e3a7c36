import numpy as np
import pytest

import gpugraph as tf
from gpugraph.framework.apply import apply_op
from gpugraph.functions import call_builders
from gpugraph.functions.defun import Defun, get_extra_args, get_extra_vars


def run(fetches, feeds=None, **options):
    with tf.Session(**options) as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches, feeds)


@Defun(tf.float32)
def cube(x):
    return x * x * x


def test_one_defun_serves_many_graphs():
    for _ in range(2):
        with tf.Graph().as_default() as graph:
            y = cube(cube(2.0))
            assert (run(y), y.shape.rank, len(graph.as_graph_def().library.function)) == (512, None, 1)


def test_calls_and_their_gradients_are_exported():
    x = tf.placeholder(tf.float32, name="x")
    halved = Defun(tf.float32, grad_func=Defun(tf.float32, tf.float32)(lambda x, grad: grad / 2))(lambda x: x)
    tf.identity(tf.gradients(halved(cube(x)), x)[0], name="slope")
    graph_def = tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        assert run("slope:0", {"x:0": 2}) == 6


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_are_made_outside_and_trained(use_resource):
    seen = []

    @Defun(tf.float32)
    def layer(x):
        y = x * tf.get_variable("w", initializer=3.0, use_resource=use_resource)
        seen.extend([get_extra_vars(), get_extra_args()])
        return y

    with tf.variable_scope("a"):
        y = layer(2.0) + layer(5.0)
    (w,) = tf.trainable_variables()
    assert (w.name, seen[0], len(seen[1])) == ("a/w:0", [w], 1)
    assert run([y, tf.gradients(y, w)[0]]) == [21, 7]


def test_a_template_shares_its_variables_with_a_defun():
    model = tf.make_template("f", lambda x: x * tf.get_variable("w", initializer=3.0), create_scope_now_=True)
    results = [Defun()(lambda x: model(x))(2.0), model(5.0)]
    assert (run(results), [each.name for each in tf.global_variables()]) == ([6, 15], ["f/w:0"])


def test_a_captured_handle_is_written_and_differentiated():
    v = tf.Variable(3.0, use_resource=True)

    @Defun()
    def increment():
        v.assign_add(1.0)

    with tf.control_dependencies([increment()]):
        y = Defun(tf.float32)(lambda x: x * v * v)(2.0)
    assert run([y, tf.gradients(y, v)[0]]) == [32, 16]


def test_a_loop_in_a_defun_is_differentiated():
    power = Defun(tf.float32)(lambda x: tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * x), [0, x])[1])
    x = tf.constant(2.0)
    assert run([power(x), tf.gradients(power(x), x)[0]]) == [16, 32]


def test_a_write_in_a_loop_runs_though_no_result_needs_it():
    total = tf.Variable(0, use_resource=True)

    def step(i):
        tf.cond(i > 1, lambda: total.assign_add(i), lambda: i)
        return i + 1

    def element(x):
        tf.while_loop(lambda j: j < 2, lambda j: j + 1 + 0 * tf.size([tf.while_loop(lambda i: i < 4, step, [0])]), [0])
        return x

    called = Defun(tf.int32)(element)(0)
    iterator = tf.data.make_initializable_iterator(tf.data.Dataset.range(3).map(element))
    with tf.Session() as sess:
        sess.run([total.initializer, iterator.initializer])
        sess.run(iterator.get_next())
        assert sess.run(total) == 10
        sess.run(called)
        assert sess.run(total) == 20


def test_capture_by_value_copies_constants_and_refuses_the_rest():
    scale = tf.constant(2.0) * 3
    scaled = Defun(tf.float32, capture_by_value=True)(lambda x: x * scale)
    assert (run(scaled(2.0)), scaled.captured_inputs) == (12, [])
    noise = tf.random_normal([])
    with pytest.raises(ValueError, match="cannot be captured by value"):
        Defun(capture_by_value=True)(lambda: noise + 1)()


@pytest.mark.parametrize(("index", "expected"), [(0, [8, 12]), (1, [-2, -1]), (-1, [-2, -1]), (5, [-2, -1])])
def test_case_takes_its_last_branch_by_default(index, expected):
    x = tf.constant(2.0)
    (y,) = apply_op("Case", index, [x], Tout=[tf.float32], branches=[cube, Defun(tf.float32)(lambda x: -x)])
    graph_def = tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default():
        x, y = tf.import_graph_def(graph_def, return_elements=[x.name, y.name])
        assert run([y, *tf.gradients(y, x)]) == expected


def test_a_while_sums_the_gradient_of_a_variable():
    v = tf.Variable(2.0, use_resource=True)
    goes_on = Defun(tf.int32, tf.float32)(lambda n, x: n > 0)
    count = tf.placeholder(tf.int32, [])
    y = call_builders.While([count, 1.0], goes_on, Defun(tf.int32, tf.float32)(lambda n, x: (n - 1, x * v)))[1]
    assert [run([y, *tf.gradients(y, v)], {count: n}) for n in (3, 0)] == [[8, 12], [1, 0]]


def test_a_branch_that_draws_numbers_has_no_gradient():
    x = tf.constant(1.0)
    noisy = Defun(tf.float32)(lambda x: x * tf.random_normal([]))
    with pytest.raises(LookupError, match="draws random numbers"):
        tf.gradients(call_builders.If(True, [x], noisy, cube), x)


@pytest.mark.parametrize("as_while", [False, True])
def test_for_counts(as_while):
    add = Defun(tf.int32, tf.int32)(lambda i, total: total + i)
    assert run(call_builders.For(1, 8, 3, [0], add, rewrite_with_while=as_while)) == [12]


def test_a_remote_call_goes_to_its_target():
    call = call_builders.remote_call("/cpu:1", [2.0], [tf.float32], cube)
    assert run(call, config=tf.ConfigProto(device_count={"CPU": 2})) == [8]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Cannot assign a device"):
        run(call)


def test_a_fake_parameter_is_empty():
    assert np.shape(run(apply_op("FakeParam", dtype=tf.float32, shape=[None, 2]))) == (0, 2)


def test_misuse_is_refused():
    @Defun(tf.float32)
    def endless(x):
        return endless(x)

    for message, misuse in {
        "call itself": lambda: endless(1.0),
        "Expected 1 arguments": lambda: cube(1.0, 2.0),
        r"takes \['float32'\]": lambda: cube(tf.constant(1)),
        "name of an op type": Defun(func_name="Add")(lambda: 1),
        "created outside": Defun()(lambda: tf.Variable(tf.zeros([]))),
        "Unknown keyword": Defun(inline=True)(lambda: 1),
    }.items():
        with pytest.raises(ValueError, match=message):
            misuse()


@pytest.mark.parametrize("kind", ["Defun", "Dataset.map"])
def test_init_scope_leaves_a_function(kind):
    def scaled(x):
        with tf.name_scope("inner"), tf.init_scope():
            factor = tf.Variable(tf.constant(3.0), name="factor", use_resource=True)
        return x * factor

    if kind == "Defun":
        starts, y = [], Defun(tf.float32)(scaled)(2.0)
    else:
        iterator = tf.data.Dataset.from_tensors(2.0).map(scaled).make_initializable_iterator()
        starts, y = [iterator.initializer], iterator.get_next()
    assert [each.name for each in tf.global_variables()] == ["inner/factor:0"]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(starts)
        assert sess.run(y) == 6
