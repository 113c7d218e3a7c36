"""When a shape is traced and when its code takes over: by counted work, never by the clock."""

import hashlib
import shlex
import shutil

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import library, native, replay, toolchain
from gpugraph.devices.jit.hotness import History, Hotness
from gpugraph.devices.support.work import WorkClock

needs_compiler = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")


def history(runs, seconds):
    return History(runs, seconds / runs, instructions_per_run=2000)  # tracing it takes 0.2 s


def test_a_short_program_waits_longer_than_a_long_one():
    hotness = Hotness(clock := WorkClock(seconds=1))
    assert not hotness.is_hot(history(30, 0.5))
    assert hotness.is_hot(history(75, 1.5))
    clock.seconds = 30
    assert hotness.is_hot(history(30, 0.5))


def test_a_shape_that_has_hardly_run_is_never_traced():
    hotness = Hotness(WorkClock(seconds=3600))
    assert not hotness.is_hot(history(2, 100))
    assert not hotness.is_hot(history(10, 0.1))


def test_earlier_pauses_count():
    hotness = Hotness(WorkClock(seconds=30))
    for _ in range(8):
        hotness.note_trace(history(30, 0.5))
    assert not hotness.is_hot(history(30, 0.5))


def test_a_part_that_two_builds_share_is_waited_for_once():
    hotness = Hotness(WorkClock(seconds=1))
    assert hotness.takeover_time({"gemm": 2, "loop": 1}) == 4
    assert hotness.takeover_time({"gemm": 2, "other loop": 1}) == 5


def train(monkeypatch, steps):
    """A digest of the weights, and the tier of each step."""
    tiers = []
    with tf.Graph().as_default(), monkeypatch.context() as patch:
        for kind in (native.NativeLaunch, replay.NumpyReplay):
            patch.setattr(
                kind, "__call__", lambda *args, call=kind.__call__: tiers.append(type(args[0])) or call(*args)
            )
        x = tf.constant(np.random.RandomState(0).randn(64, 64), tf.float32)
        w = tf.Variable(x / 10)
        step = tf.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(tf.tanh(x * w) - tf.exp(-x * x))))
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            for _ in range(steps):
                sess.run(step)
            return hashlib.sha256(sess.run(w)).hexdigest(), [None] * (steps - len(tiers)) + tiers


@needs_compiler
def test_the_tiers_change_at_the_same_steps_with_a_slow_compiler_and_a_warm_cache(monkeypatch, tmp_path):
    slow = tmp_path / "cc"
    slow.write_text(f'#!/bin/sh\nsleep 0.3\nexec {shlex.quote(shutil.which("cc"))} "$@"\n')
    slow.chmod(0o755)
    monkeypatch.setenv("CC", str(slow))
    monkeypatch.setenv("GPUGRAPH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    cold = train(monkeypatch, 4000)
    assert list(dict.fromkeys(cold[1])) == [None, replay.NumpyReplay, native.NativeLaunch]
    assert train(monkeypatch, 4000) == cold
    library.LIBRARIES.clear()  # as in a new process, which finds the code on disk
    assert train(monkeypatch, 4000) == cold
