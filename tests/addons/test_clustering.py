import pytest

import gpugraph as tf


def test_batches_move_a_centre_to_the_mean_of_all_its_rows():
    rows = tf.placeholder(tf.float32, [None, 1])
    model = tf.contrib.factorization.KMeans(rows, 2, [[0.0], [100.0]], use_mini_batch=True)
    *_, init_op, step = model.training_graph()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(init_op, {rows: [[0.0]]})
        for batch in ([[1.0], [2.0], [90.0]], [[9.0]]):
            sess.run(step, {rows: batch})
        assert sess.run("clusters:0").tolist() == [[3.0], [95.0]]


def test_other_ways_to_start_are_refused():
    with pytest.raises(NotImplementedError, match="kmeans_plus_plus"):
        tf.contrib.factorization.KMeans([[1.0]], 1, "kmeans_plus_plus")
