"""One order where TensorFlow races, and costs that do not grow with the rest of the graph."""

import sys
import threading

import numpy as np
import pytest

import gpugraph as tf

pytestmark = pytest.mark.usefixtures("each_tier")


def started():
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def test_a_loss_linear_in_the_weights_is_from_before_the_step():
    w = tf.Variable([1.0, 2.0])
    step = tf.train.GradientDescentOptimizer(1.0).minimize(tf.reduce_sum(3 * w))
    loss, after, _ = started().run([tf.reduce_sum(3 * w), w, step])
    assert (loss, after.tolist()) == (9, [-2, -1])


def test_an_average_beside_the_step_sees_the_old_weights():
    w = tf.Variable(8.0)
    step = tf.train.GradientDescentOptimizer(1.0).minimize(4 * w)
    averages = tf.train.ExponentialMovingAverage(0.5)
    both = tf.group(step, averages.apply([w]))
    sess = started()
    sess.run(both)
    assert sess.run([w, averages.average(w)]) == [4, 8]


def test_unordered_writes_run_in_creation_order():
    v = tf.Variable(0)
    first, second, third = v.assign(5), v.assign_add(1), v.assign(v + 100)
    assert started().run([third, second, first, v]) == [100, 6, 5, 100]


def test_two_variables_swap():
    a, b = tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0])
    swap = tf.group(a.assign(b), b.assign(a))
    sess = started()
    sess.run(swap)
    assert np.array(sess.run([a, b])).tolist() == [[3, 4], [1, 2]]


def test_depending_on_one_write_does_not_reveal_an_earlier_one():
    a, b = tf.Variable(1), tf.Variable(1)
    write_a, write_b = a.assign(10), b.assign(20)
    with tf.control_dependencies([write_b]):
        total = a + b
    assert started().run([total, write_a])[0] == 21


def test_identity_and_its_views_capture_a_value():
    v = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
    before = tf.transpose(tf.identity(v))
    with tf.control_dependencies([before]):
        write = v.assign_add(tf.ones([2, 2]))
    with tf.control_dependencies([write]):
        change = tf.transpose(v) - before
    assert started().run(change).tolist() == [[1, 1], [1, 1]]


def test_a_variable_is_assigned_its_own_transpose():
    v = tf.Variable(np.arange(9.0).reshape(3, 3))
    assert started().run(v.assign(tf.transpose(v))).tolist() == np.arange(9).reshape(3, 3).T.tolist()


def test_a_view_read_before_a_callback_is_not_changed_by_the_write_after_it():
    v = tf.Variable(np.arange(4.0).reshape(2, 2))
    flipped = tf.transpose(v)
    pause = tf.py_func(lambda x: np.float64(0), [flipped], tf.float64)
    assert started().run(v.assign(flipped + pause)).tolist() == [[0, 2], [1, 3]]


def test_initializing_again_follows_dependencies():
    source = tf.Variable(1.0)
    copy = tf.Variable(source.initialized_value() * 2)
    sess = started()
    sess.run(source.assign(50.0))
    sess.run(tf.global_variables_initializer())
    assert sess.run([source, copy]) == [1, 2]


def test_initializing_a_copy_needs_no_feed_once_its_source_has_a_value():
    fed = tf.placeholder(tf.float32, [], name="fed")
    source = tf.Variable(fed)
    copy = tf.Variable(source.initialized_value() + 1)
    sess = tf.Session()
    with pytest.raises(tf.errors.InvalidArgumentError, match="fed"):
        sess.run(copy.initializer)
    sess.run(source.initializer, {fed: 3})
    sess.run(copy.initializer)
    assert sess.run(copy) == 4


def test_updates_from_many_threads_are_atomic():
    v = tf.Variable(tf.zeros([100_000]))
    bump, spread = v.assign_add(tf.ones([100_000])).op, tf.reduce_max(v) - tf.reduce_min(v)
    sess, spreads = started(), []

    def work():
        for _ in range(150):
            sess.run(bump)
            spreads.append(sess.run(spread))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert set(sess.run(v)) == {600}
    assert spreads == [0] * 600


def test_a_callback_may_use_its_own_session():
    v = tf.Variable(1.0)
    bump = v.assign_add(1.0)
    nested = tf.py_func(lambda: sess.run(bump), [], tf.float32)
    sess = started()
    assert sess.run(v * 0 + nested) == 2


def test_a_deep_initial_value_that_uses_another_variable():
    value = tf.Variable(1.0) + 0
    for _ in range(sys.getrecursionlimit() * 2):
        value = -value
    deep = tf.Variable(value)
    assert started().run(deep) == 1


def test_planning_visits_only_the_fetched_subgraph():
    def calls_to_plan_a_new_write():
        write, count = v.assign(1.0), 0

        def count_call(frame, event, argument):
            nonlocal count
            count += 1

        sys.setprofile(count_call)
        sess.run(write)
        sys.setprofile(None)
        return count

    v = tf.Variable(0.0)
    sess = started()
    calls_to_plan_a_new_write()
    early = calls_to_plan_a_new_write()
    for _ in range(300):
        v.assign(2.0)
    assert calls_to_plan_a_new_write() < early * 1.1
