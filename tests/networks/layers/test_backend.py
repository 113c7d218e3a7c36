"""The queries of `tf.keras.backend`, against TensorFlow 1.15.5's answers."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.keras import backend as K


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: tf.placeholder(tf.int32), (False, None, None, "int32")),
        (lambda: tf.placeholder(tf.float16, [None, 2]), (False, (None, 2), 2, "float16")),
        (lambda: tf.Variable([[1.0, 2.0]]), (False, (1, 2), 2, "float32")),
        (lambda: tf.constant(1), (False, (), 0, "int32")),
        (lambda: tf.sparse_placeholder(tf.float32, [2, 3]), (True, (2, 3), 2, "float32")),
    ],
)
def test_static_facts(make, expected):
    x = make()
    assert (K.is_sparse(x), K.int_shape(x), K.ndim(x), K.dtype(x)) == expected


def test_sizes():
    assert K.int_shape(np.ones((2, 3))) == (2, 3)
    assert K.count_params(tf.Variable(tf.ones([2, 3]))) == 6
    with pytest.raises(ValueError, match="fully known"):
        K.count_params(tf.placeholder(tf.int32))


def test_to_dense_changes_only_a_sparse_tensor():
    dense = K.to_dense(tf.SparseTensor([[1]], [7], [3]))
    assert K.to_dense(dense) is dense
    with tf.Session() as sess:
        assert sess.run(dense).tolist() == [0, 7, 0]


def test_defaults_are_those_of_layers():
    assert K.dtype(tf.layers.Dense(1).add_weight("w", [1])) == K.floatx()
    assert np.float32(1) - np.float32(K.epsilon()) < 1
