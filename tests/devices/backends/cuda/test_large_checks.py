"""Value checks of arrays that are too large for one block."""

import numpy as np
import pytest

import gpugraph as tf

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]

SIZE = 40_000


@pytest.mark.parametrize("bad", [[0], [SIZE - 1], [39_000, 257, 2_560, 20_000]])
def test_the_first_failure_of_the_first_check_is_reported(bad, each_tier):
    rows, later_rows = tf.placeholder(tf.int32, [SIZE]), tf.placeholder(tf.int32, [SIZE])
    total = tf.Variable(0.0)
    picked = tf.gather([1.0, 1.0], rows, name="first")
    step = total.assign_add(tf.reduce_sum(tf.gather(picked, later_rows)))
    good = np.ones(SIZE, np.int32)
    wrong = good.copy()
    wrong[bad] = np.add(bad, 2)
    with tf.Session() as sess:
        sess.run(total.initializer)
        assert sess.run(step, {rows: good, later_rows: good}) == SIZE
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"\[{min(bad)}\] = {min(bad) + 2}\b") as raised:
            sess.run(step, {rows: wrong, later_rows: -good})
        assert raised.value.op.name == "first"
        assert sess.run(step, {rows: good, later_rows: good}) == 2 * SIZE
