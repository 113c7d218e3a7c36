import threading

import numpy as np
import pytest

import gpugraph as tf
from tests.op_table.case import raw


@pytest.mark.parametrize(("reduction", "expected"), [("MEAN", [2, 3]), ("SUM", [4, 6])])
def test_stale_gradients_are_dropped(reduction, expected):
    accumulator = tf.ConditionalAccumulator(tf.float32, [2], reduction_type=reduction)
    with tf.Session() as session:
        session.run(accumulator.set_global_step(3))
        for grad, step in ([1, 2], 3), ([9, 9], 2), ([3, 4], 5):
            session.run(accumulator.apply_grad(grad, step))
        assert session.run(accumulator.num_accumulated()) == 2
        assert session.run(accumulator.take_grad(1)).tolist() == expected
        session.run(accumulator.apply_grad([1, 1], 3))  # the take has made step 3 stale
        assert session.run(accumulator.num_accumulated()) == 0


def test_a_take_waits_for_other_runs():
    handle = raw(tf, "ConditionalAccumulator", dtype=tf.float32, shape=[])
    adds = [raw(tf, "AccumulatorApplyGradient", handle, 0, value) for value in (1.0, 2.0)]
    take = raw(tf, "AccumulatorTakeGradient", handle, 2, dtype=tf.float32)
    with tf.Session() as session:
        thread = threading.Thread(target=lambda: [session.run(add) for add in adds])
        thread.start()
        assert session.run(take) == 1.5
        thread.join()


def test_each_row_is_averaged_over_the_gradients_that_have_it():
    accumulator = tf.SparseConditionalAccumulator(tf.float32, [3, None])
    with tf.Session() as session:
        session.run(accumulator.set_global_step(0))
        session.run(accumulator.apply_grad([0, 2], [[1.0], [2.0]]))
        session.run(accumulator.apply_grad([2], [[4.0]]))
        for indices, values in ([3], [[1.0]]), ([0], [[1.0, 2.0]]):
            with pytest.raises(tf.errors.InvalidArgumentError, match="Shape mismatch"):
                session.run(accumulator.apply_grad(indices, values))
        assert session.run(accumulator.num_accumulated()) == 2
        assert [each.tolist() for each in session.run(accumulator.take_grad(2))] == [[0, 2], [[1], [3]], [3, 1]]


def test_synchronized_replicas_apply_the_mean_once():
    step = tf.train.create_global_step()
    dense, table = tf.Variable(0.0), tf.Variable([[0.0], [0.0]])
    grad = tf.placeholder(tf.float32, [])
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1.0), 2, 1)
    train_op = optimizer.minimize(grad * (dense + tf.reduce_sum(tf.gather(table, [1]))), step)
    with tf.train.MonitoredTrainingSession(hooks=[optimizer.make_session_run_hook(True, 1)]) as session:
        for value in (1.0, 3.0):  # the first takes the spare token, and the second waits for the update
            session.run(train_op, {grad: value})
        assert session.run([step, dense]) == [1, -2]
        np.testing.assert_array_equal(session.run(table), [[0], [-2]])
