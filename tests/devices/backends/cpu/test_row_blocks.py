"""Narrow layers in blocks of rows, on whole numbers, for which every order of summing is exact."""

from functools import partial

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import row_blocks, toolchain
from tests.devices.backends.cpu.test_gemm import check, planned_traces
from tests.devices.traces import kinds

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")


@pytest.fixture
def traces(monkeypatch):
    """Small arrays go in blocks too."""
    monkeypatch.setattr(row_blocks, "_MIN_ROWS", 500)
    monkeypatch.setattr(row_blocks, "_MIN_SAVED_BYTES", 1)
    return planned_traces(monkeypatch)


def layers(x, w, count=2):
    for _ in range(count):
        x = tf.clip_by_value(tf.matmul(x, w), -2.0, 2.0)
    return x


@pytest.mark.parametrize(("rows", "width"), [(1025, 20), (1536, 7), (1601, 33)])
def test_a_training_step_is_one_pass_over_its_rows(traces, monkeypatch, rows, width):
    def build(x, start, bias):
        w = tf.Variable(start)
        y = layers(layers(x, w) + bias, w)
        w_grad, bias_grad, x_grad = tf.gradients(y, [w, bias, x], x)
        return w.assign(tf.sign(w_grad)), w_grad, bias_grad, x_grad, tf.reduce_max(y, 0), tf.reduce_sum(y, 1)

    check(monkeypatch, build, (rows, width), (width, width), (width,))
    assert kinds(traces[-1]).count("RowBlocks") == 1
    assert "Gemm" not in kinds(traces[-1])


@pytest.mark.parametrize(
    "mix",
    [
        lambda h: h - tf.reduce_max(h, 0),
        lambda h: h + h[::-1],
        lambda h: h + h[7],
        lambda h: h + tf.concat([h[1:], h[:1]], 0),
        lambda h: h + tf.reshape(tf.transpose(h), h.shape),
        lambda h: tf.matmul(h, tf.sign(tf.matmul(h, h, transpose_a=True))),
    ],
)
def test_rows_that_depend_on_others_wait_for_them(traces, monkeypatch, mix):
    check(monkeypatch, lambda x, w: layers(mix(layers(x, w)), w), (1200, 12), (12, 12))
    assert kinds(traces[-1]).count("RowBlocks") == 2


def test_a_variable_is_not_written_before_a_check_or_under_its_readers(traces, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    random = np.random.RandomState(0)
    start, w = random.randint(-2, 3, (1200, 4)).astype("float32"), random.randint(-2, 3, (4, 4)).astype("float32")
    index = tf.placeholder(tf.int32, [1])
    v = tf.Variable(start)
    h = layers(v[::-1], w)
    with tf.control_dependencies([picked := tf.gather(tf.reduce_max(h, 0), index)]):
        step = v.assign(layers(h, w))
    with tf.Session() as sess:
        sess.run(v.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError):
            sess.run([picked, step], {index: [4]})
        np.testing.assert_array_equal(sess.run(v), start)
        expected = start[::-1]
        for _ in range(4):
            expected = np.clip(expected @ w, -2, 2)
        np.testing.assert_array_equal(sess.run([picked, step], {index: [3]})[1], expected)
    assert any("RowBlocks" in kinds(trace) for trace in traces)


def random_step(random, x, w):
    """Row-wise ops and others, with slices, sums and writes. All values stay small and whole."""
    state = tf.Variable(x)
    values = [x, state.read_value()]
    ops = [
        lambda a, b: tf.matmul(a, w),
        lambda a, b: tf.matmul(a, w, transpose_b=True) * b,
        lambda a, b: tf.matmul(a[:, 1:4], w[:3]),
        lambda a, b: tf.concat([a[:, 2:], b[:, :2]], 1),
        lambda a, b: a[:, ::-1] + b[:, :1],
        lambda a, b: a - tf.reduce_max(b, 1, keepdims=True),
        lambda a, b: a * tf.sign(tf.reduce_sum(b, 0)),
        lambda a, b: a * tf.sign(tf.reduce_sum(b)),
        lambda a, b: tf.matmul(a, tf.sign(tf.matmul(a, b, transpose_a=True))),
        lambda a, b: tf.where(a > b, a[::-1], b),
    ]
    for _ in range(14):
        op = ops[random.choice([0, 0, 1, *range(len(ops))])]
        values.append(tf.clip_by_value(op(values[-1], values[random.randint(len(values))]), -2.0, 2.0))
    with tf.control_dependencies(values[1:2]):
        written = state.assign(values[random.randint(2, len(values))])
    return values[-1], written, tf.matmul(values[4], values[-2], transpose_a=True)


@pytest.mark.slow
def test_random_steps(traces, monkeypatch):
    for seed in range(12):
        random = np.random.RandomState(seed)
        rows, width = random.randint(500, 900), random.choice([6, 20])
        check(monkeypatch, partial(random_step, random), (rows, width), (width, width))
    assert sum("RowBlocks" in kinds(trace) for trace in traces) >= 10
