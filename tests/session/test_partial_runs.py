import pytest

import gpugraph as tf
from gpugraph.session import conversions


def test_a_draw_inside_a_loop_is_never_made_twice():
    x, scale = tf.placeholder(tf.float32, [3]), tf.placeholder(tf.float32, [])
    y = tf.reduce_sum(tf.scan(lambda total, each: total + each * tf.random_uniform([]), x))
    (gradient,) = tf.gradients(y * scale, x)
    with tf.Session() as sess:
        handle = sess.partial_run_setup([y, gradient], [x, scale])
        sess.partial_run(handle, y, {x: [1, 2, 3]})
        with pytest.raises(tf.errors.UnimplementedError, match="RandomUniform"):
            sess.partial_run(handle, gradient, {scale: 2})


def test_a_librarys_objects_can_be_fetched_and_fed(monkeypatch):
    class Squared:
        def __init__(self, tensor):
            self.root = tensor

    monkeypatch.setattr(conversions, "_CONVERSIONS", {})
    conversions.register_session_run_conversion_functions(
        Squared,
        lambda each: ([each.root], lambda values: values[0] ** 2),
        lambda each, value: [(each.root, value**0.5)],
        lambda each: [each.root],
    )
    x = Squared(tf.placeholder(tf.float32))
    y = Squared(x.root + 1)
    with tf.Session() as sess:
        assert [sess.run([y], {x: 4.0}) for _ in range(2)] == [[9.0]] * 2
        assert sess.partial_run(sess.partial_run_setup([y], [x]), y, {x: 9.0}) == 16.0


def test_an_operation_runs_once_it_has_its_feeds():
    a, b, total = tf.placeholder(tf.int32), tf.placeholder(tf.int32), tf.Variable(0)
    first, second, add = a + 1, b + 1, total.assign_add(a * b).op
    with tf.Session() as sess:
        sess.run(total.initializer)
        handle = sess.partial_run_setup([first, second, add], [a, b])
        assert (sess.partial_run(handle, first, {a: 2}), sess.run(total)) == (3, 0)
        assert (sess.partial_run(handle, second, {b: 5}), sess.run(total)) == (6, 10)
