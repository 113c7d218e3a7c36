"""A training step on a GPU behind an input pipeline."""

import numpy as np
import pytest

import gpugraph as tf

pytestmark = pytest.mark.host_cuda


def test_a_step_uploads_only_its_batch(simulator, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    data = tf.data.Dataset.range(400).map(lambda n: tf.cast(n, tf.float32) / 2).batch(100).prefetch(1)
    batch, total = data.make_one_shot_iterator().get_next(), tf.Variable(tf.zeros([100]))
    with tf.device("/gpu:0"):
        step = total.assign_add(batch * 2).op
    with tf.Session() as sess:
        sess.run(total.initializer), sess.run(step), sess.run(step)
        with simulator.count() as counts:
            sess.run(step), sess.run(step)
        assert (counts.uploads, counts.downloads) == (2, 0)
        with pytest.raises(tf.errors.OutOfRangeError):
            sess.run(step)
        np.testing.assert_array_equal(sess.run(total), np.arange(400).reshape(4, 100).sum(0))


def test_a_function_updates_a_variable_that_is_on_the_gpu():
    with tf.device("/gpu:0"):
        total = tf.Variable(1.0, use_resource=True)
    iterator = tf.data.Dataset.range(3).map(lambda _: total.assign_add(2.0)).batch(3).make_initializable_iterator()
    with tf.Session() as sess:
        sess.run([total.initializer, iterator.initializer])
        assert sess.run(iterator.get_next()).tolist() == [3, 5, 7]
        assert sess.run(total) == 7
