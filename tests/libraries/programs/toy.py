"""What the programs share. They also run in TensorFlow 1.15.5, so all are written for Python 3.7."""

import json
import random

import numpy as np
import tensorflow as tf

random.seed(0)
np.random.seed(0)
tf.set_random_seed(0)

_RANDOM = np.random.RandomState(1)
LABELS = _RANDOM.randint(3, size=32)
ONE_HOT = np.eye(3, dtype="float32")[LABELS]
ROWS = (_RANDOM.randn(32, 4) + LABELS[:, None]).astype("float32")
IMAGES = (_RANDOM.randn(32, 8, 8, 1) + LABELS[:, None, None, None]).astype("float32")
WORDS = _RANDOM.randint(1, 5, size=(32, 6)) + 3 * LABELS[:, None]


def _svd_with_fixed_signs(a, full_matrices, svd=np.linalg.svd):
    u, s, v = svd(a, full_matrices)
    signs = np.sign(u[0])
    return u * signs, s, v * signs[:, None]


def fix_orthogonal_weights():
    """Some libraries make initial weights with NumPy's SVD, whose signs differ between its versions."""
    np.linalg.svd = _svd_with_fixed_signs


def cross_entropy(logits):
    return tf.losses.sparse_softmax_cross_entropy(LABELS, logits)


def train(loss, step=None, feeds=None):
    """The loss before each of five steps, which are Adam's unless `step` is given."""
    if step is None:
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            step = tf.train.AdamOptimizer(0.01).minimize(loss)
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer(), tf.tables_initializer()])
        losses = []
        for _ in range(5):
            losses.append(sess.run(loss, feeds))  # apart from the step, with which it would race in TensorFlow
            sess.run(step, feeds)
        return losses


def report(*numbers):
    """Leave the results where the runner looks for them."""
    with open("results.json", "w") as file:
        json.dump([float(each) for part in numbers for each in np.ravel(part)], file)
