"""Every tier flushes denormals, as TensorFlow does, and the program's own arithmetic keeps them."""

import numpy as np
import pytest

import gpugraph as tf

TINY = np.float32(1e-40)


def keeps_denormals():
    return bool(TINY * np.float32(2) > 0)


@pytest.mark.parametrize("is_folded", [False, True])
def test_a_far_points_weight_is_zero(every_tier, is_folded):
    distance = tf.constant(95.0, shape=[64])
    weight = tf.exp(-distance)
    fetches = [tf.div_no_nan(1.0, weight), tf.cast(weight > 0, tf.float32), tf.log(weight)]
    with tf.Session() as sess:
        results = sess.run(fetches, {} if is_folded else {distance: np.full(64, 95.0)})
    assert [each[0] for each in results] == [0, 0, -np.inf]
    assert keeps_denormals()


def test_every_thread_of_a_large_product_flushes(every_tier):
    x = tf.placeholder(tf.float32, [600, 600])
    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=3)) as sess:
        assert not sess.run(x @ x, {x: np.full(x.shape, 1e-21)}).any()


def test_the_programs_own_code_keeps_them(every_tier):
    x = tf.placeholder(tf.float32)
    inside = tf.py_func(keeps_denormals, [], tf.bool)
    with tf.control_dependencies([inside]):
        after = x * 2
    with tf.Session() as sess:
        assert sess.run([inside, after], {x: TINY}) == [True, 0]
        with pytest.raises(tf.errors.InvalidArgumentError):
            sess.run(tf.reshape(x, [2]), {x: 1})
    assert keeps_denormals()
