"""What the caches keep alive."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.support.caches import BoundedCache
from gpugraph.session import session


def storage_of(sess, variable):
    return weakref.ref(sess._runtime._state.variable(variable.op.name).array)


@pytest.fixture
def no_collector():
    """Large arrays do not make the cycle collector run, so they must be freed without it."""
    gc.disable()
    yield
    gc.enable()


def test_a_restore_leaves_no_old_value_alive(every_tier, tmp_path, no_collector):
    v = tf.Variable(tf.ones([100, 100]))
    x = tf.placeholder(tf.float32, [None, 100])
    y, saver, storages = tf.tanh(tf.matmul(x, v)), tf.train.Saver(), []
    with tf.Session() as sess:
        sess.run(v.initializer)
        path = saver.save(sess, str(tmp_path / "model"))
        for rows in range(1, 5):
            sess.run(y, {x: np.ones((rows, 100))})
            storages.append(storage_of(sess, v))
            saver.restore(sess, path)
        assert len({id(each()) for each in [*storages, storage_of(sess, v)] if each() is not None}) == 1


def test_a_variable_of_a_new_shape_frees_the_old_array(every_tier, no_collector):
    v = tf.Variable(tf.ones([100]), validate_shape=False)
    y, grow = tf.tanh(v) + 1, tf.assign(v, tf.ones([200]), validate_shape=False)
    with tf.Session() as sess:
        sess.run(v.initializer)
        sess.run(y)
        old = storage_of(sess, v)
        sess.run(grow)
        assert old() is None


def test_a_replay_keeps_no_temporaries_for_each_shape(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setenv("CC", "no-such-compiler")
    x = tf.placeholder(tf.float32, [None])
    y = tf.reduce_sum(tf.tanh(x[:, None] * x) * tf.exp(x[:, None] - x))  # its temporaries take 1 MB each
    with tf.Session() as sess:
        tracemalloc.start()
        try:
            for length in range(500, 540):
                sess.run(y, {x: np.zeros(length)})
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert held < 10 << 20


def test_a_session_drops_old_plans_by_their_bytes(monkeypatch):
    monkeypatch.setattr(session, "_MAX_SIGNATURE_BYTES", 1 << 20)
    x = tf.placeholder(tf.float32, [])
    with tf.Session() as sess:
        for start in range(20):
            sess.run(x + tf.range(start, start + 60_000.0), {x: 0})  # folded to a constant of 0.24 MB
        assert len(sess._signatures) <= 6


def test_a_bounded_cache_drops_what_was_least_recently_used():
    cache = BoundedCache(100)
    for key in "abc":
        cache.put(key, key, 40)
        cache.get("a")
    assert [cache.get(key) for key in "abc"] == ["a", None, "c"]
    assert cache.nbytes == 80
