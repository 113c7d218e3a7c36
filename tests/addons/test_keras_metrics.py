"""The metric classes of `tf.keras`."""

import json
from pathlib import Path

import pytest

import gpugraph as tf
from tests.golden import keras_metrics

RECORDED = json.loads(Path(keras_metrics.__file__).with_suffix(".json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", keras_metrics.CASES)
def test_results_names_and_configs_are_tensorflows(name):
    recorded = RECORDED[name]
    assert keras_metrics.outcome(tf, name) == recorded | {"result": pytest.approx(recorded["result"], rel=1e-5)}


def test_a_subclass_need_not_return_its_update():
    class Count(tf.keras.metrics.Metric):
        def __init__(self):
            super().__init__()
            self.seen = self.add_weight("seen", initializer="zeros")

        def update_state(self, amount):
            self.seen.assign_add(amount)

        def result(self):
            return self.seen

    metric = Count()
    counted = metric(2.0)
    assert not tf.global_variables()
    with tf.Session() as sess:
        metric.reset_states()
        assert [sess.run(counted), sess.run(counted)] == [2, 4]
        metric.reset_states()
        assert sess.run(counted) == 2


def test_an_estimator_takes_one(tmp_path):
    def model_fn(features, mode):
        metric = tf.keras.metrics.Mean()
        metric.update_state(features)
        return tf.estimator.EstimatorSpec(mode, loss=tf.constant(0.0), eval_metric_ops={"mean": metric})

    found = tf.estimator.Estimator(model_fn, str(tmp_path)).evaluate(lambda: tf.data.Dataset.range(4))
    assert found["mean"] == 1.5
