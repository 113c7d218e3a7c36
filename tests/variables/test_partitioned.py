import numpy as np
import pytest

import gpugraph as tf

HALVES = tf.fixed_size_partitioner(2)


def trained(partitioner, restore=None, save=None):
    with tf.Graph().as_default(), tf.Session() as sess:
        table = tf.get_variable("table", [5, 2], initializer=tf.ones_initializer(), partitioner=partitioner)
        step = tf.train.AdamOptimizer(0.1).minimize(tf.nn.l2_loss(tf.identity(table) - np.arange(10.0).reshape(5, 2)))
        saver = tf.train.Saver()
        sess.run(tf.global_variables_initializer())
        if restore:
            saver.restore(sess, restore)
        sess.run(step)
        if save:
            saver.save(sess, save)
        return sess.run(tf.identity(table))


def test_training_resumes_under_another_partitioning(tmp_path):
    parts, whole = str(tmp_path / "parts"), str(tmp_path / "whole")
    trained(HALVES, save=parts)
    trained(None, save=whole)
    assert tf.train.list_variables(parts) == tf.train.list_variables(whole)
    expected = trained(None, restore=whole)
    np.testing.assert_allclose(trained(None, restore=parts), expected)
    np.testing.assert_allclose(trained(tf.fixed_size_partitioner(2, 1), restore=parts), expected)


def test_the_whole_is_shared_by_its_name():
    table = tf.get_variable("table", [4], partitioner=HALVES)
    with pytest.raises(ValueError, match="table already exists"):
        tf.get_variable("table", [4], partitioner=HALVES)
    with tf.variable_scope("", reuse=True):
        assert tf.get_variable("table") is table


def test_a_plain_variable_is_not_shared_as_parts():
    tf.get_variable("table", [4])
    with tf.variable_scope("", reuse=True), pytest.raises(ValueError, match="exists in one piece"):
        tf.get_variable("table", [4], partitioner=HALVES)
