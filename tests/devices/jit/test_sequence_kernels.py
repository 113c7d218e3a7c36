"""Kernels for whole sequences, which the JIT unrolls as it does loops."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.interpreter.interpreter import Interpreter
from gpugraph.devices.jit import unrolling


@pytest.fixture
def interpreted(monkeypatch):
    """The ops that the interpreter has run."""
    monkeypatch.setenv("CC", "no-such-compiler")
    seen, run = [], Interpreter._run

    def watched(self, calls, values):
        seen.extend(call.instruction.form.op for call in calls)
        run(self, calls, values)

    monkeypatch.setattr(Interpreter, "_run", watched)
    return seen


def losses(batches, steps=4):
    x_value = np.random.RandomState(0).randn(steps, 2, 3)
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        x, lengths = tf.placeholder(tf.float32, [None, None, 3]), tf.placeholder(tf.int32, [None])
        outputs, state = tf.contrib.rnn.LSTMBlockFusedCell(5, use_peephole=True)(x, None, tf.float32, lengths)
        loss = tf.reduce_mean(tf.square(outputs - 1)) + tf.reduce_mean(state.c)
        step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            return [sess.run([loss, step], {x: x_value, lengths: each})[0] for each in batches]


def test_a_fused_lstm_is_compiled_for_each_longest_length(interpreted, monkeypatch):
    batches = [[4, 2], [1, 3], [3, 4], [1, 1]]
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    compiled = losses(batches)
    assert not {"BlockLSTM", "BlockLSTMGrad"} & set(interpreted)
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    np.testing.assert_allclose(compiled, losses(batches), rtol=1e-5)


def test_a_long_one_is_interpreted_between_compiled_segments(interpreted, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setattr(unrolling, "MAX_INSTRUCTIONS", 300)
    losses([[20, 7]], steps=20)
    assert {"BlockLSTM", "BlockLSTMGrad"} <= set(interpreted)
    assert "ApplyGradientDescent" not in interpreted


def test_its_steps_count_towards_the_pause_for_tracing(interpreted, monkeypatch):
    monkeypatch.delenv("GPUGRAPH_COMPILE", raising=False)
    losses([[100, 100]] * 8, steps=100)
    assert interpreted.count("BlockLSTM") == 8
