"""Keywords and function names that TensorFlow 1.15.5 spells in its own way."""

import gpugraph as tf


def test_functions_are_named_as_programs_call_them():
    functions = tf.nn.relu, tf.nn.relu6, tf.tanh, tf.is_nan, tf.to_int32
    assert [each.__name__ for each in functions] == ["relu", "relu6", "tanh", "is_nan", "to_int32"]


def test_a_scopes_setters_take_the_name_of_their_setting():
    with tf.variable_scope("a") as scope:
        scope.set_dtype(dtype=tf.float64)
        scope.set_initializer(initializer=tf.ones_initializer())
        assert tf.Session().run(tf.get_variable("v", []).initial_value).dtype == "float64"


def test_contribs_keywords(tmp_path):
    assert tf.contrib.slim.utils.smart_cond(False, fn1=lambda: 1, fn2=lambda: 2) == 2
    sess, variable = tf.Session(), tf.Variable(3, name="v")
    sess.run(variable.initializer)
    path = tf.train.Saver().save(sess, tmp_path / "model")
    assert tf.contrib.framework.load_checkpoint(filepattern=path).get_tensor("v") == 3


def test_a_sparse_spec_needs_no_shape():
    assert tf.SparseTensorSpec().shape.rank is None
