"""A job whose result does not depend on where it is interrupted, nor on who runs each part.

`python -m tests.addons.estimator.job TF1_PYTHON` hands it back and forth between gpugraph and TensorFlow 1.15.5.
"""

import subprocess
import sys
import tempfile

import numpy as np

from tests.addons.estimator import cases


def estimator(tf, directory):
    def model_fn(features, labels, mode):
        words = tf.feature_column.embedding_column(tf.feature_column.categorical_column_with_hash_bucket("word", 7), 2)
        x = tf.feature_column.input_layer(features, [words, tf.feature_column.numeric_column("x", 2)])
        loss = tf.losses.mean_squared_error(labels, tf.layers.dense(x, 1))
        step = tf.train.AdamOptimizer(0.01).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    return cases.estimator(tf, str(directory), model_fn, save_checkpoints_steps=1, keep_checkpoint_max=2)


def train(tf, directory, last_step, hooks=None):
    def input_fn():
        return {"x": tf.constant(cases.X), "word": tf.constant(list("abcdefghijkl"))}, tf.constant(cases.Y)

    return estimator(tf, directory).train(input_fn, hooks, max_steps=last_step)


def hand_back_and_forth(tf1_python):
    import gpugraph as tf

    def in_tensorflow(directory, last_step):
        code = "import sys, tensorflow as tf, tests.addons.estimator.job as job; job.train(tf, sys.argv[1], {})"
        subprocess.run([tf1_python, "-c", code.format(last_step), directory], check=True, stderr=subprocess.DEVNULL)

    with tempfile.TemporaryDirectory() as whole, tempfile.TemporaryDirectory() as shared:
        in_tensorflow(whole, 9)
        train(tf, shared, 3)
        in_tensorflow(shared, 6)
        got, expected = cases.variables(train(tf, shared, 9)), cases.variables(estimator(tf, whole))
        assert cases.files(shared) == cases.files(whole)
    assert got.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(got[name], value, rtol=1e-4, atol=1e-7, err_msg=name)
    print("A job that changes sides twice ends as TensorFlow's own does.")


if __name__ == "__main__":
    hand_back_and_forth(sys.argv[1])
