import pytest

import gpugraph as tf
from gpugraph.training.optimizers.moving_averages import assign_moving_average, weighted_moving_average


def test_each_debiased_average_has_its_own_companions():
    with tf.variable_scope("net"):
        mean = tf.get_variable("mean", [])
        assign_moving_average(mean, 1.0, 0.9)
        assign_moving_average(mean, 1.0, 0.9)
    companions = [f"net/net/mean/{name}" for name in ("biased", "local_step", "biased_1", "local_step_1")]
    assert [each.op.name for each in tf.global_variables()] == ["net/mean", *companions]


def test_variables_to_restore():
    w, step = tf.Variable(1.0, name="w"), tf.Variable(0, False, name="step")
    average = tf.train.ExponentialMovingAverage(0.9, name="avg")
    assert average.average(w) is None
    assert average.variables_to_restore() == {"w/avg": w, "step": step}
    average.apply()
    assert average.variables_to_restore() == {"w/avg": w, "step": step}
    assert average.average(w).op.name == average.average_name(w) == "w/avg"
    assert tf.moving_average_variables() == [w]


def test_integers_are_not_averaged():
    with pytest.raises(TypeError, match="count"):
        tf.train.ExponentialMovingAverage(0.9).apply([tf.Variable(0, name="count")])


def test_a_weighted_average_favours_heavy_values():
    value, weight = tf.placeholder(tf.float32, []), tf.placeholder(tf.float32, [])
    average = weighted_moving_average(value, 0.5, weight)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        assert [session.run(average, {value: x, weight: w}) for x, w in ((1, 2), (5, 3))] == [1, 4]
