"""When a shape is traced: by counted work, never by the clock."""

import hashlib
import shlex
import shutil

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import library, native, toolchain
from gpugraph.devices.jit.hotness import History, Hotness
from gpugraph.devices.support.work import WorkClock


def history(runs, seconds):
    return History(runs, seconds / runs, instructions_per_run=2000)  # tracing it takes 0.2 s


def test_a_short_program_waits_longer_than_a_long_one():
    hotness = Hotness(clock := WorkClock(seconds=0.5), 100)
    assert not hotness.is_hot(history(30, 0.5))
    assert hotness.is_hot(history(75, 1.5))
    clock.seconds = 30
    assert hotness.is_hot(history(30, 0.5))


def test_the_time_to_build_a_large_graph_counts():
    assert Hotness(WorkClock(seconds=0.5), 4000).is_hot(history(30, 0.5))


def test_a_shape_is_not_traced_before_it_has_taken_as_long_as_that_will():
    hotness = Hotness(WorkClock(seconds=3600), 2000)
    assert not hotness.is_hot(History())
    assert not hotness.is_hot(history(10, 0.1))


def test_earlier_pauses_count():
    hotness = Hotness(WorkClock(seconds=10), 2000)
    for _ in range(8):
        assert hotness.is_hot(history(30, 0.5))
        hotness.note_trace(history(30, 0.5))
    assert not hotness.is_hot(history(30, 0.5))


def test_a_large_step_is_traced_at_its_second_run(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    monkeypatch.setenv("CC", "no-such-compiler")
    traces, build = [], native.build
    monkeypatch.setattr(native, "build", lambda *args: traces.append(args[0]) or build(*args))
    x = tf.placeholder(tf.float32)
    product, feeds = tf.matmul(x, x), {x: np.ones((900, 900), np.float32)}
    with tf.Session() as sess:
        sess.run(product, feeds)
        assert not traces
        sess.run(product, feeds)
        assert len(traces) == 1


@pytest.mark.parametrize(
    ("build", "is_large"),
    [
        (lambda v, w: v.assign_add(w).op, True),
        (lambda v, w: tf.reduce_sum(v), True),
        (lambda v, w: tf.nn.in_top_k(v[None], [3], 2), True),
        (lambda v, w: v[3:9], False),
        (lambda v, w: tf.gather(v, [3, 5]), False),
        (lambda v, w: tf.scatter_add(v, [3, 5], [1.0, 2.0]).op, False),
    ],
)
def test_work_on_variables_alone_counts_unless_it_picks_a_few_rows(monkeypatch, build, is_large):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    monkeypatch.setenv("CC", "no-such-compiler")
    step = build(*(tf.Variable(tf.zeros([1 << 21])) for _ in range(2)))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        traces, compile_ = [], native.build
        monkeypatch.setattr(native, "build", lambda *args: traces.append(args[0]) or compile_(*args))
        for _ in range(25):
            sess.run(step)
    assert bool(traces) == is_large


def train(monkeypatch, steps=1500):
    """A digest of the weights, and the number of native steps."""
    launches, call = [], native.NativeLaunch.__call__
    with tf.Graph().as_default(), monkeypatch.context() as patch:
        patch.setenv("GPUGRAPH_COMPILE", "auto")
        patch.setattr(native.NativeLaunch, "__call__", lambda *args: launches.append(args[0]) or call(*args))
        patch.setattr(library, "LIBRARIES", {})  # as in a new process
        x = tf.constant(np.random.RandomState(0).randn(64, 64), tf.float32)
        w = tf.Variable(x / 10)
        loss = tf.reduce_mean(tf.square(tf.nn.softmax(tf.tanh(x * w)) - tf.exp(-x * x)))
        step = tf.train.AdamOptimizer().minimize(loss)
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            for _ in range(steps):
                sess.run(step)
            assert 0 < len(launches) < steps
            return hashlib.sha256(sess.run(w)).hexdigest(), len(launches)


@pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")
def test_a_slow_compiler_and_a_warm_cache_give_the_same_bits(monkeypatch, tmp_path):
    slow = tmp_path / "cc"
    slow.write_text(f'#!/bin/sh\nsleep 0.3\nexec {shlex.quote(shutil.which("cc"))} "$@"\n')
    slow.chmod(0o755)
    monkeypatch.setenv("CC", str(slow))
    monkeypatch.setenv("GPUGRAPH_CACHE", str(tmp_path / "cache"))
    assert train(monkeypatch) == train(monkeypatch)


@pytest.mark.slow
def test_a_wheel_gives_the_bits_of_a_checkout_with_or_without_a_compiler(prebuilt_directory, monkeypatch, tmp_path):
    monkeypatch.setenv("GPUGRAPH_CACHE", str(tmp_path / "checkout"))
    expected = train(monkeypatch)
    monkeypatch.setattr(toolchain, "PREBUILT", prebuilt_directory)
    monkeypatch.setenv("GPUGRAPH_CACHE", str(tmp_path / "wheel"))
    assert train(monkeypatch) == expected
    monkeypatch.setenv("CC", "no-such-compiler")
    assert train(monkeypatch) == expected
