"""`tf.metrics`: TensorFlow's records, and refusals."""

import numpy as np
import pytest

import gpugraph as tf
from tests.networks import records
from tests.networks.building import unknown


@pytest.mark.parametrize("name", records.layer_cases_of("metrics"))
def test_case_is_as_in_tensorflow(name):
    records.check_layer_case(name)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: tf.metrics.accuracy(unknown(4), unknown(4, 3)), ValueError, r"squeeze dim\[1\]"),
        (lambda: tf.metrics.auc([1], [0.5], curve="DET"), ValueError, "ROC or PR"),
    ],
)
def test_bad_arguments_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_auc_refuses_logits_and_keeps_its_counts():
    scores = unknown(2)
    _, update = tf.metrics.auc([0, 1], scores)
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"predictions must be in \[0, 1\]"):
            sess.run(update, {scores: [-1, 3]})
        assert not np.any(sess.run(tf.local_variables()))
