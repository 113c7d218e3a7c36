"""Which runs of one Session overlap."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import gpugraph as tf
from gpugraph.devices.kernels import KERNELS

PATIENCE = 20  # seconds, for what must happen


@pytest.fixture
def gate(monkeypatch):
    """Makes each Cumsum stop, in the middle of its run, until the test meets it twice."""
    barrier, cumsum = threading.Barrier(2, timeout=PATIENCE), KERNELS["Cumsum"]

    def stopping(xp, x, axis):
        barrier.wait()
        barrier.wait()
        return x.copy()

    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    monkeypatch.setitem(KERNELS, "Cumsum", replace(cumsum, function=stopping))
    return barrier


@pytest.mark.parametrize("other", [lambda v: v * 2, lambda v: v + tf.random_uniform([1])], ids=["plain", "random"])
def test_runs_that_only_read_overlap(gate, other):
    v = tf.Variable([1.0])
    slow, quick = tf.cumsum(other(v)), other(v)
    with tf.Session() as sess, ThreadPoolExecutor(2) as pool:
        sess.run(v.initializer)
        stopped = pool.submit(sess.run, slow)
        gate.wait()
        assert pool.submit(sess.run, quick).result(PATIENCE) >= 1
        gate.wait()
        stopped.result()


def test_a_write_waits_for_a_run_that_reads(gate):
    v = tf.Variable([1.0])
    reading, write = tf.cumsum(v) + v, v.assign([5.0])
    with tf.Session() as sess, ThreadPoolExecutor(2) as pool:
        sess.run(v.initializer)
        reader = pool.submit(sess.run, reading)
        gate.wait()
        writer = pool.submit(sess.run, write)
        with pytest.raises(TimeoutError):
            writer.result(0.1)
        gate.wait()
        assert (reader.result(), writer.result()) == (2, 5)


def test_overlapping_runs_draw_different_numbers(every_tier):
    v = tf.Variable(0.0, dtype=tf.float64)
    draw = v + tf.random_uniform([50_000], seed=1, dtype=tf.float64)
    with tf.Session() as sess, ThreadPoolExecutor(4) as pool:
        sess.run(v.initializer)
        overlapping = sorted(pool.map(lambda _: sess.run(draw)[0], range(40)))
    with tf.Session() as sess:
        sess.run(v.initializer)
        assert overlapping == sorted(sess.run(draw)[0] for _ in range(40))
