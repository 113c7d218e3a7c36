"""What is kept on a GPU to save time has a bound, and keeps nothing else alive."""

import gc
import weakref

import numpy as np
import pytest

import gpugraph as tf

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]


@pytest.fixture
def session(no_open_sessions):
    return lambda: tf.Session(config=tf.ConfigProto(device_count={"GPU": 1}, gpu_options={"allow_growth": True}))


@pytest.fixture
def no_collections():
    gc.disable()
    yield
    gc.enable()


def test_a_graph_does_not_keep_a_variables_old_array(session, monkeypatch, no_collections):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    x = tf.placeholder(tf.float32, [None])
    v = tf.Variable(x, validate_shape=False, name="v")
    replace, total = tf.assign(v, x, validate_shape=False).op, tf.reduce_sum(tf.gather(v, [0, 1]) * 2)
    with session() as sess:
        arrays = []
        for size in (2, 3, 4):
            sess.run(replace, {x: np.full(size, size)})
            assert sess.run(total) == 4 * size
            arrays.append(weakref.ref(sess._runtime._state.variable("v").array))
        assert [each() is not None for each in arrays] == [False, False, True]


def test_constants_are_kept_within_a_bound_and_no_longer_than_their_originals(session, no_collections):
    from gpugraph.devices.backends.cuda.constants import Constants

    with session() as sess, (backend := sess._runtime.accelerators[0]).gpu.entered():
        constants = Constants(backend.transfers, max_bytes=8192)
        originals = [np.full(1024, number, "float32") for number in range(4)]
        in_use = constants.shared(originals[0])
        copies = [weakref.ref(constants.cached(each)) for each in originals]
        assert [each() is not None for each in copies] == [True, False, True, True]
        assert constants.cached(originals[0]) is in_use
        backend.transfers.synchronize()
        del originals[3]
        assert copies[3]() is None


def test_kernels_that_no_graph_uses_are_unloaded_beyond_a_bound(session, monkeypatch):
    from gpugraph.devices.backends.cuda import modules

    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setattr(modules, "_MAX_BYTES", 0)
    x, feed = tf.placeholder(tf.float32, [2]), np.float32([0.25, 0.5])
    with session() as lasting:
        kept, loaded = tf.exp(x), lasting._runtime.accelerators[0].gpu.modules
        lasting.run(kept, {x: feed})
        for name in ("sin", "cos", "tan", "sin"):
            with session() as sess:
                np.testing.assert_allclose(
                    sess.run(getattr(tf, name)(x), {x: feed}), getattr(np, name)(feed), rtol=1e-6
                )
            del sess
            gc.collect()
            assert len(set(loaded._by_source.values())) == 2
        np.testing.assert_allclose(lasting.run(kept, {x: feed}), np.exp(feed), rtol=1e-6)
