import pytest

import gpugraph as tf


@pytest.mark.parametrize(
    "initializer",
    [
        tf.constant_initializer(3),
        tf.glorot_normal_initializer(seed=1),
        tf.random_uniform_initializer(2, 9, seed=1, dtype=tf.int32),
        tf.variance_scaling_initializer(2.0, "fan_out", "uniform", seed=1),
    ],
)
def test_config_gives_an_equal_initializer(initializer):
    again = type(initializer).from_config(initializer.get_config())
    a, b = tf.Session().run([initializer([2, 3]), again([2, 3])])
    assert a.dtype == b.dtype
    assert a.tolist() == b.tolist()


@pytest.mark.parametrize(
    ("build", "error"),
    [
        (lambda: tf.constant_initializer(tf.constant(1.0)), TypeError),
        (lambda: tf.constant_initializer([1, 2, 3])([2]), ValueError),
        (lambda: tf.constant_initializer([1], verify_shape=True)([2]), TypeError),
        (lambda: tf.random_normal_initializer(dtype=tf.int32), ValueError),
        (lambda: tf.variance_scaling_initializer(mode="FAN_IN"), ValueError),
        (lambda: tf.variance_scaling_initializer(0.0), ValueError),
        (lambda: tf.contrib.layers.variance_scaling_initializer(mode="fan_in"), TypeError),
        (lambda: tf.orthogonal_initializer()([3]), ValueError),
        (lambda: tf.initializers.identity()([1, 2, 3]), ValueError),
        (lambda: tf.contrib.layers.l2_regularizer(1), ValueError),
        (lambda: tf.contrib.layers.l1_regularizer(-0.1), ValueError),
        (lambda: tf.contrib.layers.apply_regularization(tf.abs), ValueError),
    ],
)
def test_bad_arguments(build, error):
    with pytest.raises(error):
        build()
