import numpy as np
import pytest

import gpugraph as tf

VALUE = tf.SparseTensorValue([[0, 1], [1, 0]], [3.0, 4.0], [2, 2])


@pytest.mark.parametrize("shape", [None, [None, 2], [2, 2]])
@pytest.mark.parametrize("value", [VALUE, tuple(VALUE)])
def test_a_sparse_placeholder_is_fed_and_fetched(shape, value):
    x = tf.sparse_placeholder(tf.float32, shape)
    doubled, dense = tf.Session().run([x * 2, tf.sparse_tensor_to_dense(x)], {x: value})

    assert isinstance(doubled, tf.SparseTensorValue)
    np.testing.assert_equal(tuple(doubled), (VALUE.indices, [6, 8], VALUE.dense_shape))
    assert dense.tolist() == [[0, 3], [4, 0]]


def test_parts_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="not compatible"):
        tf.SparseTensor([[0, 1]], [1, 2], [2, 2])

    x = tf.sparse_placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="a row for each value"):
        tf.Session().run(tf.sparse_reorder(x), {x: VALUE._replace(values=[1.0])})
