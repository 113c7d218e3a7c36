import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import gpugraph as tf


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.data(), array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
def test_subscripts_and_their_gradients_agree_with_numpy(data, shape):
    key = data.draw(basic_indices(shape, allow_newaxis=True))
    value = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    touched = np.zeros_like(value)
    touched[key] = 1

    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, shape)
        part = x[key]
        result, gradient = session.run([part, *tf.gradients(part, x)], {x: value})

    assert tuple(part.shape.as_list()) == value[key].shape
    np.testing.assert_array_equal(result, value[key], strict=True)
    np.testing.assert_array_equal(gradient, touched)


def test_a_strided_slice_of_a_variable_can_be_assigned():
    variable = tf.Variable([1, 2, 3])
    with tf.Session() as session:
        session.run(variable.initializer)

        assert session.run(tf.strided_slice(variable, [1], [3], var=variable).assign([8, 9])).tolist() == [1, 8, 9]


def test_known_sizes_survive_slicing_a_partly_known_shape():
    shape = tf.shape(tf.placeholder(tf.float32, [None, 4, 5]))

    assert tf.zeros(tf.concat([shape[:1], [shape[1] * shape[2]], shape[-1:]], 0)).shape.as_list() == [None, None, 5]
