import pytest

import gpugraph as tf


def test_an_operation_gives_its_type_and_its_origin():
    op = tf.add(1, 2).op
    assert (op.op_def.name, [arg.name for arg in op.op_def.input_arg]) == ("Add", ["x", "y"])
    file, _, _, text = op.traceback[-1]
    assert (file, text) == (__file__, "op = tf.add(1, 2).op")


def test_numeric_checks_name_the_first_bad_tensor():
    x = tf.placeholder(tf.float32)
    tf.exp(tf.log(x, name="culprit") + tf.Variable(1.0))
    checks = tf.add_check_numerics_ops()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(checks, {x: 1.0})
        with pytest.raises(tf.errors.InvalidArgumentError, match="culprit:0"):
            sess.run(checks, {x: -1.0})
