"""The host's ways with large arrays give what the plain ways do."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.kernels.host import HOST_XP, blocks
from tests.op_table.checks import tier

BUILDERS = {
    "igamma": tf.igamma,
    "igammac of one shape": lambda a, x: tf.igammac(a[:1], x),
    "betainc": lambda a, x: tf.betainc(a * x, 2.0, a / (a + x)),
    "polygamma": lambda a, x: tf.polygamma(tf.floor(a), x),
    "zeta": lambda a, x: tf.zeta(a + 1, x),
    "lgamma of a transpose": lambda a, x: tf.lgamma(tf.transpose(a - x)),
    "atan2": tf.atan2,
    "gamma": lambda a, x: tf.random_gamma([41], a, seed=1),
    "poisson": lambda a, x: tf.random_poisson(a * 4, [41], seed=1),
}


@pytest.mark.parametrize("name", BUILDERS)
def test_blocks_change_no_bit(name, monkeypatch):
    random = np.random.RandomState(0)
    a, x = (random.uniform(0, 5, shape).astype(np.float32) for shape in ((13, 1), (41,)))

    def computed():
        with tf.Graph().as_default(), tier("off"), tf.Session(config=tf.ConfigProto(device_count={"GPU": 0})) as sess:
            return sess.run(BUILDERS[name](tf.constant(a), tf.constant(x)))

    whole = computed()
    monkeypatch.setattr(blocks, "MIN_SPLIT", 8)
    monkeypatch.setattr(blocks, "MAX_BLOCK", 100)
    np.testing.assert_array_equal(computed(), whole, strict=True)


def test_the_root_of_complex64_is_rounded_once_and_keeps_the_side_of_the_cut():
    parts = np.float32([0, -0.0, 1, -4, 0.3, 1e-20, -3e38, 3e38, np.inf, -np.inf, np.nan])
    z = np.stack(np.meshgrid(parts, parts), axis=-1).view(np.complex64)
    with tier("off"), tf.Session(config=tf.ConfigProto(device_count={"GPU": 0})) as sess, np.errstate(all="ignore"):
        found, expected = sess.run(tf.sqrt(z)), np.sqrt(z.astype(np.complex128)).astype(np.complex64)
    found, expected = found.view(np.float32), expected.view(np.float32)
    np.testing.assert_allclose(found, expected, rtol=0, atol=np.finfo(np.float32).tiny)
    assert (np.signbit(found) == np.signbit(expected))[np.isfinite(expected)].all()


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "complex64", "object"])
def test_where_on_a_random_condition_is_numpys(dtype):
    random = np.random.RandomState(0)
    condition = random.rand(100, 100) < 0.5
    numbers = [1, -2] if dtype == "int32" else [np.nan, np.inf, -0.0, 1e-40, 1]
    a, b = (random.choice(numbers, shape).astype(dtype) for shape in ((100, 100), (100,)))
    for choices in (a, b), (a.T, 0), (-0.0, b), (1.5, 2), (b, np.float64(0.1)):
        found, expected = HOST_XP.where(condition, *choices), np.where(condition, *choices)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert repr(found.tolist()) == repr(expected.tolist())
