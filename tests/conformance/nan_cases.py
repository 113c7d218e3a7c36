"""What maxima and minima make of NaN. Each input is short enough for scalar code, or long enough for vector code."""

import numpy as np

from tests.conformance.support import started

NAN, INF = np.nan, np.inf
TRIPLES = [[NAN, 1, 2], [1, NAN, 0], [1, 2, NAN], [NAN, NAN, NAN], [-INF, -INF, -INF], [NAN, -INF, NAN], [3, 3, -1]]


def evaluated(tf, build, *arrays):
    """The results of `build`, and the gradients of the first. The inputs are fed, so that nothing is folded."""
    inputs = [tf.placeholder(tf.float32, np.shape(array)) for array in arrays]
    results = tf.nest.flatten(build(*inputs))
    gradients = [tf.convert_to_tensor(each) for each in tf.gradients(results[0], inputs) if each is not None]
    with tf.Session() as sess:
        return [each.ravel() for each in sess.run(results + gradients, dict(zip(inputs, arrays)))]


def rows_with_nan(width):
    rows = np.tile(np.arange(width) % 7 - 2.0, (5, 1))
    rows[0, 0] = rows[1, -1] = rows[2, width // 2] = rows[3] = NAN
    return rows


def case_reductions(tf, tmp):
    def build(x):
        across = tf.transpose(x)
        return tf.reduce_max(x, 1), tf.reduce_min(x, 1), tf.reduce_max(across, 0), tf.reduce_min(x), tf.reduce_max(x[3])

    return [evaluated(tf, build, rows_with_nan(width)) for width in (1, 3, 40)]


def case_long_reductions(tf, tmp):
    def build(x):
        x = tf.stop_gradient(x)
        return tf.reduce_max(x, 1), tf.reduce_min(x, 1), tf.reduce_max(x), tf.reduce_min(x[3])

    return evaluated(tf, build, rows_with_nan(30000))


def case_positions(tf, tmp):
    return evaluated(tf, lambda x: [tf.nn.top_k(x, 1), tf.argmax(x, 1), tf.argmin(x, 1)], TRIPLES)


def case_pairs_and_clipping(tf, tmp):
    def build(x, y):
        return tf.maximum(x, y), tf.minimum(x, y), tf.nn.relu(x), tf.nn.relu6(x), tf.clip_by_value(x, y, 2.0)

    return evaluated(tf, build, [NAN, 1, NAN, -INF, 9], [1, NAN, NAN, NAN, 0])


def case_max_pool(tf, tmp):
    image = np.reshape(TRIPLES, (1, 7, 3, 1))
    windows = [([1, 3], [1, 3], "VALID"), ([2, 2], [1, 1], "VALID"), ([3, 3], [1, 2], "SAME"), ([7, 3], [1, 1], "SAME")]
    return [evaluated(tf, lambda x, window=window: tf.nn.max_pool2d(x, *window), image) for window in windows]


def case_max_pool_with_argmax(tf, tmp):
    window = [1, 1, 3, 1]
    image = np.reshape(TRIPLES, (1, 7, 3, 1))
    return evaluated(tf, lambda x: tf.nn.max_pool_with_argmax(x, window, window, "VALID"), image)


def case_max_pool_3d(tf, tmp):
    volume = np.reshape(TRIPLES, (1, 1, 7, 3, 1))
    windows = [([1, 1, 3], [1, 1, 3], "VALID"), ([1, 2, 2], [1, 1, 1], "SAME")]
    return [evaluated(tf, lambda x, window=window: tf.nn.max_pool3d(x, *window), volume) for window in windows]


def case_segments(tf, tmp):
    items, ids = [*np.ravel(TRIPLES), NAN], [*np.arange(21) // 3, 8]
    builders = [
        lambda x: tf.segment_max(x, ids),
        lambda x: tf.segment_min(x, ids),
        lambda x: tf.unsorted_segment_max(x, ids[::-1], 9),
        lambda x: tf.unsorted_segment_min(x, ids, 9),
    ]
    return [evaluated(tf, build, items) for build in builders]


def case_scatters(tf, tmp):
    updates = tf.placeholder(tf.float32, [4])
    results = [each(tf.Variable([NAN, 1, 1]), [0, 1, 2, 2], updates) for each in (tf.scatter_max, tf.scatter_min)]
    with started(tf) as sess:
        return sess.run(results, {updates: [1, NAN, NAN, 3]})


def case_dead_branch_is_dropped_by_max_then_relu(tf, tmp):
    def build(x, weights):
        return tf.nn.relu(tf.reduce_max(tf.stack([tf.matmul(x * k, weights) for k in (1.0, 2.0, 3.0)]), 0))

    return evaluated(tf, build, np.ones((2, 2)), [[NAN, 0.5], [NAN, 0.5]])
