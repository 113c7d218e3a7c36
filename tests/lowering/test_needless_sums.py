"""The sums of TF's gradients that are left out before lowering, and those that must not be."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.lowering import lower, prune


def lowered_ops(fetches, *feeds):
    program = lower(prune(feeds, fetches, (), lambda name: True))
    return [instruction.form.op for _, instruction in program.walk()]


def run(fetches, feeds):
    with tf.Session() as session:
        return session.run(fetches, feeds)


@pytest.fixture
def x():
    return tf.placeholder(tf.float32, [None, 2])


def test_a_gradient_that_was_never_broadcast_is_not_summed(x):
    y = x * 3.0 + 1.0
    fetches = [y, *tf.gradients(y, x)]
    assert lowered_ops(fetches, x) == ["Mul", "AddV2", "Shape", "Fill", "Mul"]
    assert run(fetches, {x: [[1, 2]]})[1].tolist() == [[3, 3]]


def test_only_the_operand_that_was_stretched_is_summed(x):
    bias = tf.placeholder(tf.float32, [2])
    gradients = tf.gradients(bias + x, [x, bias])
    assert lowered_ops(gradients, x, bias).count("Sum") == 1
    for_x, for_bias = run(gradients, {x: np.ones((3, 2)), bias: [0, 0]})
    assert (for_x.tolist(), for_bias.tolist()) == ([[1, 1]] * 3, [3, 3])


def test_the_sum_can_be_fed(x):
    y = x + 1.0
    feeds = {x: [[1, 2]], "gradients/add_grad/Sum:0": [5, 6]}
    assert run([y, *tf.gradients(y, x)], feeds)[1].tolist() == [[5, 6]]


def test_an_operand_with_effects_runs_though_only_its_shape_is_needed(x):
    count = tf.Variable(0.0)
    gradients = tf.gradients(x + count.assign_add(1.0), x, tf.ones([1, 2]))
    with tf.Session() as session:
        session.run(count.initializer)
        session.run(gradients, {x: [[1, 2]]})
        assert session.run(count) == 1


def test_the_gradient_is_dead_if_an_operand_is(x):
    is_taken = tf.placeholder(tf.bool, [])
    inside = []
    result = tf.cond(is_taken, lambda: inside.append(tf.identity(x)) or inside[0], lambda: x)
    one = tf.constant(1.0)
    shape = tf.shape(inside[0])
    axes, _ = tf.raw_ops.BroadcastGradientArgs(s0=shape, s1=tf.raw_ops.Shape(input=one))
    same = tf.reshape(tf.reduce_sum(x, axes), shape)
    assert "Sum" not in lowered_ops([result, one, same], x, is_taken)
    assert run([result, one, same], {x: [[1, 2]], is_taken: True})[2].tolist() == [[1, 2]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not have value"):
        run([result, one, same], {x: [[1, 2]], is_taken: False})


def test_a_gradient_can_be_taken_inside_a_loop(x):
    def body(count, y):
        z = y * 2.0
        return count + 1, z + tf.gradients(z, y, x)[0]

    result = tf.while_loop(lambda count, y: count < 2, body, [0, x])[1]
    assert "Sum" not in lowered_ops([result], x)
    assert run(result, {x: [[1, 2]]}).tolist() == [[10, 20]]
