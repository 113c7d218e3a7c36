import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpugraph as tf

both_kinds = pytest.mark.parametrize("resource", [False, True])


def started():
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def test_repr_and_collections():
    w = tf.Variable([1.0, 2.0], name="w")
    frozen = tf.Variable(0, trainable=False)
    local = tf.Variable(0, False, [tf.GraphKeys.LOCAL_VARIABLES])
    assert repr(w) == "<tf.Variable 'w:0' shape=(2,) dtype=float32_ref>"
    assert (tf.global_variables(), tf.trainable_variables(), tf.local_variables()) == ([w, frozen], [w], [local])


@both_kinds
def test_load_adds_no_op(resource):
    w = tf.Variable([1.0, 2.0], use_resource=resource)
    tf.get_default_graph().finalize()
    with tf.Session():
        w.load([3.0, 4.0])
        assert w.eval().tolist() == [3.0, 4.0]


@both_kinds
def test_a_variable_made_from_its_proto_trains(resource):
    with tf.Graph().as_default() as source:
        message = tf.Variable(3.0, name="w", use_resource=resource).to_proto()
    tf.import_graph_def(source.as_graph_def(), name="in")
    w = tf.Variable.from_proto(message, "in")
    assert w.to_proto("in") == message
    assert w.to_proto("other") is None
    train = tf.train.MomentumOptimizer(0.25, 0.9).minimize(w * w, var_list=[w])
    sess = started()
    sess.run(w.initializer)
    sess.run(train)
    assert sess.run(w) == 1.5


@both_kinds
def test_saver_round_trip(resource, tmp_path):
    w = tf.Variable([1.0, 2.0], name="w", use_resource=resource)
    path = tf.train.Saver().save(started(), str(tmp_path / "net"))
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(path + ".meta").restore(sess, path)
        [restored] = tf.global_variables()
        assert type(restored) is type(w)
        assert sess.run(restored).tolist() == [1.0, 2.0]


@both_kinds
def test_reading_too_early_names_the_variable(resource):
    w = tf.Variable(1.0, name="late", use_resource=resource)
    sess = tf.Session()
    for fetch in (w, w.assign_add(1.0), tf.assert_variables_initialized()):
        with pytest.raises(tf.errors.FailedPreconditionError, match="late"):
            sess.run(fetch)
    assert sess.run(tf.report_uninitialized_variables()).tolist() == [b"late"]
    sess.run(w.initializer)
    assert sess.run(tf.report_uninitialized_variables()).size == 0


@both_kinds
def test_reads_see_the_old_value_and_a_fetched_variable_the_new(resource):
    w = tf.Variable(1.0, use_resource=resource)
    bump = w.assign_add(1.0)
    assert started().run([w, bump, w * 10.0]) == [2.0, 2.0, 10.0]


@both_kinds
def test_initializing_again_uses_the_fresh_source(resource):
    a = tf.Variable(tf.random_uniform([]), use_resource=resource)
    b = tf.Variable(a * 2.0, use_resource=resource)
    c = tf.Variable(b.initialized_value() + a, use_resource=resource)
    init, sess = tf.global_variables_initializer(), tf.Session()
    for _ in range(3):
        sess.run(init)
        first, second, third = sess.run([a, b, c])
        np.testing.assert_allclose([second, third], [2 * first, 3 * first], rtol=1e-6)


@both_kinds
def test_a_copy_does_not_need_the_feed_of_an_initialized_source(resource):
    start = tf.placeholder(tf.float32, [])
    source = tf.Variable(start * 2.0, use_resource=resource)
    copy = tf.Variable(source + 1.0, use_resource=resource)
    sess = tf.Session()
    sess.run(source.initializer, {start: 2.0})
    sess.run(copy.initializer)
    assert sess.run(copy) == 5.0


def test_a_variable_initializes_alone_from_sources_with_no_value():
    last = tf.Variable(tf.Variable(tf.Variable(1.0) * 2.0) * 3.0)
    sess = tf.Session()
    sess.run(last.initializer)
    assert sess.run(last) == 6.0


def test_an_initial_value_may_branch_on_a_variable():
    sign = tf.Variable(-1.0)
    chosen = tf.Variable(tf.cond(sign > 0, lambda: tf.constant(1.0), lambda: sign * 5.0))
    assert started().run(chosen) == -5.0


def test_an_initial_value_may_loop_over_an_initialized_variable():
    factor = tf.Variable(2.0)
    power = tf.Variable(tf.while_loop(lambda x: x < 10.0, lambda x: x * factor, [1.0]))
    sess = tf.Session()
    sess.run(factor.initializer)
    sess.run(power.initializer)
    assert sess.run(power) == 16.0


def test_an_initial_value_deeper_than_the_recursion_limit():
    value = tf.Variable(1.0)
    for _ in range(2 * sys.getrecursionlimit()):
        value = -value
    deep = tf.Variable(value)
    assert started().run(deep) == 1.0


def test_updates_from_many_threads_all_count():
    total = tf.Variable(tf.zeros([5000]))
    bump, sess = total.assign_add(tf.ones([5000])).op, started()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(sess.run, [bump] * 400))
    assert set(sess.run(total)) == {400.0}


@pytest.mark.parametrize("op", ["update", "add", "sub", "mul", "div", "min", "max", "nd_update", "nd_add", "nd_sub"])
@pytest.mark.parametrize("bad", [3, -1])
def test_a_bad_index_changes_nothing(op, bad):
    w = tf.Variable([1.0, 5.0, 9.0])
    update = getattr(tf, f"scatter_{op}")(w, [[0], [2], [bad]] if "nd" in op else [0, 2, bad], [4.0, 4.0, 4.0])
    sess = started()
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"= {bad} "):
        sess.run(update)
    assert sess.run(w).tolist() == [1.0, 5.0, 9.0]


@both_kinds
def test_an_assignment_of_another_shape_changes_nothing(resource):
    w, value = tf.Variable([1.0, 2.0], use_resource=resource), tf.placeholder(tf.float32)
    sess = started()
    with pytest.raises(tf.errors.InvalidArgumentError):
        sess.run(w.assign_add(value), {value: [1.0]})
    assert sess.run(w).tolist() == [1.0, 2.0]


def test_bad_arguments():
    with pytest.raises(ValueError, match="initial_value must be specified"):
        tf.Variable()
    with pytest.raises(ValueError, match="must have a shape"):
        tf.Variable(tf.placeholder(tf.float32, [None]))
    with pytest.raises(ValueError, match="collections"):
        tf.Variable(1, collections="weights")
    with pytest.raises(ValueError, match="inside a loop or a cond"):
        tf.cond(tf.constant(True), lambda: tf.Variable(tf.ones([])), lambda: 0.0)
    with pytest.raises(TypeError, match="mutable"):
        tf.assign(tf.constant(1), 2)
