"""Inputs and runs for the tests of layers, losses, metrics and cells."""

import numpy as np

import gpugraph as tf

IMAGES = np.random.RandomState(0).randn(2, 6, 5, 4).astype("float32")


def run(fetches, feed=None):
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return sess.run(fetches, feed)


def unknown(*shape):
    return tf.placeholder(tf.float32, shape or None)


def check_channels_first(build, x, formats):
    """`build` gives the same values in both `formats`, of which the first has the channels last."""
    outputs = []
    for data_format, given in zip(formats, (x, np.moveaxis(x, -1, 1)), strict=True):
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            outputs.append(build(tf.constant(given), data_format=data_format))
    last, first = run(outputs)
    assert outputs[1].shape == first.shape
    np.testing.assert_allclose(np.moveaxis(first, 1, -1), last, atol=1e-5)
