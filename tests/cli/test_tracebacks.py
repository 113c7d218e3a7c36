import traceback

import pytest

import gpugraph as tf

MISTAKES = {
    "shapes": lambda: tf.matmul(tf.ones([1, 2]), tf.ones([3, 3])),
    "run": lambda: tf.Session().run(tf.Variable(1)),
    "absent file": lambda: tf.gfile.GFile("absent").read(),
    "damaged file": lambda: tf.train.NewCheckpointReader(__file__),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_traceback_leads_with_the_users_own_line(name):
    with pytest.raises((ValueError, tf.errors.OpError)) as caught:
        MISTAKES[name]()
    assert __file__ in traceback.format_exception(caught.value)[1]
