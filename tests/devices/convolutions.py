"""One convolution of each kind that a backend can be offered."""

import numpy as np

import gpugraph as tf

_EXPLICIT = [[0, 0], [2, 0], [1, 3], [0, 0]]
# The shapes of the input and the filter, and the op.
CASES = {
    "plain": ([2, 6, 7, 3], [3, 2, 3, 4], lambda x, w: tf.nn.conv2d(x, w, 1, "VALID")),
    "pointwise": ([2, 5, 4, 8], [1, 1, 8, 4], lambda x, w: tf.nn.conv2d(x, w, 2, "SAME")),
    "uneven": ([2, 8, 7, 3], [3, 4, 3, 5], lambda x, w: tf.nn.conv2d(x, w, [2, 3], "SAME")),
    "explicit": ([1, 6, 7, 2], [3, 3, 2, 4], lambda x, w: tf.nn.conv2d(x, w, 2, _EXPLICIT)),
    "dilated": ([2, 9, 8, 3], [3, 2, 3, 4], lambda x, w: tf.nn.conv2d(x, w, 1, "SAME", dilations=[2, 3])),
    "nchw": ([2, 3, 8, 7], [3, 3, 3, 4], lambda x, w: tf.nn.conv2d(x, w, [2, 1], "SAME", data_format="NCHW")),
    "grouped": ([2, 5, 6, 6], [2, 3, 2, 9], lambda x, w: tf.nn.conv2d(x, w, 1, "SAME")),
    "depthwise": ([2, 7, 6, 3], [3, 3, 3, 2], lambda x, w: tf.nn.depthwise_conv2d_native(x, w, [1, 2, 2, 1], "SAME")),
    "3d": ([2, 4, 5, 6, 2], [2, 3, 2, 2, 3], lambda x, w: tf.nn.conv3d(x, w, [1, 1, 2, 2, 1], "SAME")),
}


def with_gradients(case, dtype=tf.float32):
    """A case's output and its two gradients, and seeded feeds for them."""
    *shapes, convolve = CASES[case]
    x, filters = (tf.placeholder(dtype, shape) for shape in shapes)
    output = convolve(x, filters)
    grad = tf.placeholder(dtype, output.shape)
    random = np.random.default_rng(0)
    feeds = {each: random.uniform(-1, 1, each.shape.as_list()) for each in (x, filters, grad)}
    return [output, *tf.gradients(output, [x, filters], grad)], feeds
