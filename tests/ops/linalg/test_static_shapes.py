import numpy as np
import pytest

import gpugraph as tf

MATRIX = np.random.default_rng(0).normal(size=(4, 2))


def test_eye_knows_its_rank_from_the_batch_alone():
    assert tf.eye(tf.placeholder(tf.int32), batch_shape=[2, 3]).shape.as_list() == [2, 3, None, None]


def test_the_spectral_norm_needs_no_static_rank():
    x = tf.placeholder(tf.float64)
    with tf.Session() as session:
        norms = session.run(tf.norm(x, 2, (-1, 0), keepdims=True), {x: MATRIX[:, None]})
    np.testing.assert_allclose(norms, [[[np.linalg.norm(MATRIX, 2)]]], strict=True)


@pytest.mark.parametrize("matrix", [MATRIX, MATRIX.T], ids=["tall", "wide"])
def test_the_gradient_of_svd_needs_no_static_sizes(matrix):
    def gradient(x):
        s, u, v = tf.svd(x)
        return tf.gradients([s, u**4, v**4], x)[0]

    x = tf.placeholder(tf.float64, [None, None])
    with tf.Session() as session:
        np.testing.assert_allclose(*session.run([gradient(x), gradient(tf.constant(matrix))], {x: matrix}))
