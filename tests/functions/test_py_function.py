import numpy as np
import pytest

import gpugraph as tf
from gpugraph.functions.eager_graph import EagerGraph


def run(fetches, feeds=None):
    with tf.Session() as sess:
        return sess.run(fetches, feeds)


def test_the_body_gets_values_and_runs_ops_at_once():
    def body(x, word):
        assert tf.executing_eagerly()
        assert (word.numpy(), x.shape.as_list(), len(x), [float(each) for each in x]) == (b"a", [2], 2, [1, 2])
        doubled = tf.while_loop(lambda y: tf.reduce_sum(y) < 10, lambda y: y * 2, [x])
        chosen = tf.cond(x[0] > 5, lambda: -doubled, lambda: tf.map_fn(lambda each: each + 1, doubled))
        tf.assert_positive(chosen)
        return tf.py_func(np.negative, [chosen], tf.float32), np.sum(x), word + "b" if x[1] > 1 else ""

    first, total, word = run(tf.py_function(body, [[1.0, 2.0], "a"], [tf.float32, tf.float32, tf.string]))
    assert (first.tolist(), total, word) == ([-5, -9], 3, b"ab")
    assert not tf.executing_eagerly()


def test_the_gradient_uses_the_one_call():
    calls = []

    def body(x, unused, n):
        calls.append(x.numpy())
        return x ** int(n)

    x, unused = tf.constant(2.0), tf.constant([1.0, 1.0])
    slope, zeros = run(tf.gradients(tf.py_function(body, [x, unused, 3], tf.float32), [x, unused]))
    assert (slope, zeros.tolist(), calls) == (12, [0, 0], [2])


def test_each_iteration_of_a_loop_has_its_own_gradient():
    x = tf.constant([1.0, 2.0, 3.0])
    y = tf.map_fn(lambda each: tf.py_function(tf.square, [each], tf.float32), x)
    assert run(tf.gradients(y, x))[0].tolist() == [2, 4, 6]


def test_in_a_dataset():
    words = tf.data.Dataset.from_tensor_slices(["a b", "c"])
    counts = words.map(lambda text: tf.py_function(lambda text: len(text.numpy().split()), [text], tf.int64))
    assert run(tf.data.make_one_shot_iterator(counts.batch(2)).get_next()).tolist() == [2, 1]


def test_seeded_draws_differ_by_call_and_repeat_by_session():
    tf.set_random_seed(1)
    draws = [tf.py_function(lambda: tf.random_uniform([]), [], tf.float32) for _ in range(2)]
    first = run(draws)
    assert first[0] != first[1]
    assert run(draws) == first


def test_what_the_body_cannot_do_is_named():
    outside = tf.constant(1.0)
    for message, body in {
        "which has no value": lambda: outside + 1,
        "cannot make a variable": lambda: tf.Variable(1.0),
        "returned 2 values": lambda: (1.0, 2.0),
        "assertion failed": lambda: tf.Assert(False, [1.0]),
    }.items():
        with pytest.raises(tf.errors.OpError, match=message):
            run(tf.py_function(body, [], tf.float32))


def test_plain_ops_need_no_plan(monkeypatch):
    planned = []
    plan_and_run = EagerGraph._run
    monkeypatch.setattr(EagerGraph, "_run", lambda graph, op: planned.append(op.type) or plan_and_run(graph, op))

    def body(x):
        return tf.matmul(x, x) + tf.random_uniform([]) * 0

    assert run(tf.py_function(body, [[[3.0]]], tf.float32)) == 9
    assert planned == ["RandomUniform"]
