"""Loops that the JIT unrolls, and those that it must leave to turn in Python."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import native
from gpugraph.devices.codegen.trace import Build
from gpugraph.devices.interpreter.interpreter import Interpreter
from gpugraph.devices.jit import hotness, unrolling


@pytest.fixture
def turning_loops(monkeypatch):
    """The loops that ran step by step."""
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setenv("CC", "no-such-compiler")
    seen, run = [], Interpreter._run

    def watched(self, calls, values):
        seen.extend(call for call in calls if call.instruction.form.op == "While")
        run(self, calls, values)

    monkeypatch.setattr(Interpreter, "_run", watched)
    return seen


def recurrent_training(batches):
    random = np.random.RandomState(0)
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        x, lengths = tf.placeholder(tf.float32, [None, None, 3]), tf.placeholder(tf.int32, [None])
        cells = [
            tf.nn.rnn_cell.DropoutWrapper(kind(8), 0.8) for kind in (tf.nn.rnn_cell.LSTMCell, tf.nn.rnn_cell.GRUCell)
        ]
        outputs, _ = tf.nn.bidirectional_dynamic_rnn(*cells, x, lengths, dtype=tf.float32)
        loss = tf.reduce_mean(tf.square(tf.add(*outputs) - 1))
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            return [sess.run([loss, step], {x: random.randn(2, 5, 3), lengths: each})[0] for each in batches]


def test_a_recurrent_step_is_unrolled_for_each_longest_length(turning_loops, monkeypatch):
    batches = [[5, 2], [1, 3], [4, 5], [3, 3], [0, 0]]
    unrolled = recurrent_training(batches)
    assert not turning_loops
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    np.testing.assert_allclose(unrolled, recurrent_training(batches), rtol=1e-5)


def doubling():
    x, limit = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.int32, [])
    count = tf.Variable(0)

    def body(turn, value):
        with tf.control_dependencies([count.assign_add(1)]):
            return turn + 1, tf.cond(tf.equal(turn % 2, 0), lambda: value * 2, lambda: value + 1)

    result, sess = tf.while_loop(lambda turn, _: turn < limit, body, [0, x]), tf.Session()
    sess.run(count.initializer)

    def run(turns):
        done, value = sess.run(result, {x: [1, 0], limit: turns})
        return done, value.tolist(), sess.run(count)

    return run


def test_a_fed_limit_is_part_of_the_guard(turning_loops):
    run = doubling()
    assert [run(turns) for turns in (3, 0, 1, 3)] == [(3, [6, 2], 3), (0, [1, 0], 3), (1, [2, 0], 4), (3, [6, 2], 7)]
    assert not turning_loops


@pytest.mark.parametrize(("limit", "value"), [("_MAX_ALWAYS", 1), ("MAX_INSTRUCTIONS", 20)])
def test_past_its_limits_a_loop_turns_in_python(turning_loops, monkeypatch, limit, value):
    monkeypatch.setattr(unrolling, limit, value)
    run = doubling()
    assert run(1) == (1, [2, 0], 1)
    assert not turning_loops
    assert run(5) == (5, [14, 6], 6)
    assert turning_loops


def test_a_loop_that_looks_at_data_is_not_unrolled(turning_loops):
    x = tf.placeholder(tf.float32, [])
    result, sess = tf.while_loop(lambda value: value < 10, lambda value: value * 3, [x]), tf.Session()
    assert [sess.run(result, {x: start}) for start in (1, 4, 11)] == [27, 12, 11]
    assert len(turning_loops) == 3


def test_the_automatic_mode_unrolls_a_loop_once_it_is_hot(turning_loops, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    monkeypatch.setattr(hotness, "_MIN_SECONDS", 0)
    run, waits = doubling(), []
    for turns in (2, 20):
        turning_loops.clear()
        for _ in range(1000):
            run(turns)
        waits.append(len(turning_loops))
    assert all(3 < wait < 1000 for wait in waits)


def test_a_fed_flag_does_not_cut_a_step_in_pieces(monkeypatch):
    x, is_training = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.bool)
    hidden = tf.layers.batch_normalization(x, training=is_training)
    loss = tf.reduce_mean(tf.exp(tf.layers.dropout(hidden, seed=1, training=is_training)))
    step = [tf.train.GradientDescentOptimizer(0.1).minimize(loss), tf.get_collection(tf.GraphKeys.UPDATE_OPS)]
    traces, losses = [], []
    monkeypatch.setattr(
        native, "build", lambda trace, _: traces.append(trace) or Build(native.NumpyReplay(trace, 1), 0)
    )
    for mode in ("off", "always"):
        monkeypatch.setenv("GPUGRAPH_COMPILE", mode)
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            traces.clear()
            feeds = [{x: np.arange(12).reshape(4, 3) / 9, is_training: flag} for flag in (True, False, True, False)]
            losses.append([sess.run([loss, step], each)[0] for each in feeds])
    np.testing.assert_allclose(*losses, rtol=1e-5)
    assert len(traces) == 2


def test_an_assertion_that_fails_while_a_loop_is_traced_shows_its_data(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")

    def body(i, x):
        with tf.control_dependencies([tf.Assert(i < 2, [x])]):
            return i + 1, x * 2

    start = tf.placeholder(tf.float32, [2])
    _, end = tf.while_loop(lambda i, x: i < 4, body, [0, start])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[4 12\]"):
        tf.Session().run(end, {start: [1, 3]})
