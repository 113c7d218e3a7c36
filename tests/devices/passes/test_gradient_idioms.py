"""What is left of TF's gradient nodes once a run is simplified."""

from collections import Counter

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices import simplify
from gpugraph.lowering.lowering import lower
from gpugraph.lowering.pruning import prune

NEEDLESS = {"BroadcastGradientArgs", "DynamicStitch", "ConcatOffset", "ShapeN"}


def ops_for(fetches, *feeds, targets=()):
    program = simplify(lower(prune(feeds, fetches, targets, lambda name: True)))
    return Counter(instruction.form.op for _, instruction in program.walk())


def run(fetches, feeds):
    with tf.Session() as session:
        return session.run(fetches, feeds)


def test_a_bias_is_summed_and_a_batch_that_cannot_be_stretched_is_not():
    x, bias, grad = (tf.placeholder(tf.float32, shape) for shape in ([None, 3], [3], [None, 3]))
    assert ops_for(tf.gradients(x + bias, [x, bias], grad), x, bias, grad) == {"SumToShape": 1}


def test_an_unknown_size_may_still_be_stretched():
    x, y = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.float32, [None, 2])
    for_x, for_y = run(tf.gradients(x * y, [x, y]), {x: [[1, 2]], y: [[3, 4], [5, 6]]})
    assert (for_x.tolist(), for_y.tolist()) == ([[8, 10]], [[1, 2], [1, 2]])


def test_a_mean_divides_before_it_spreads():
    x, grad = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.float32, [None])
    gradients = tf.gradients(tf.reduce_mean(x, 1), x, grad)
    program = simplify(lower(prune([x, grad], gradients, (), lambda name: True)))
    names = [instruction.form.op for instruction in program.instructions]
    assert names[-2:] == ["RealDiv", "BroadcastTo"]
    assert NEEDLESS.isdisjoint(names)
    assert run(gradients, {x: np.ones((2, 4)), grad: [4, 8]})[0].tolist() == [[1] * 4, [2] * 4]


def test_a_gate_does_not_bring_in_a_gradient_that_nothing_needs():
    x, weights = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.float32, [2, 2])
    gradients = tf.gradients(tf.nn.l2_loss(tf.matmul(x, weights)), weights, gate_gradients=True)
    assert ops_for(gradients, x, weights)["MatMul"] == 2


def test_a_loop_saves_neither_known_shapes_nor_the_values_of_unwanted_gradients():
    x, bias, mask = (
        tf.placeholder(dtype, shape) for dtype, shape in [("float", [None, 2]), ("float", [2]), ("bool", [])]
    )

    def body(count, state):
        doubled = tf.concat([state * 2.0, x], 1)[:, :2]
        return count + 1, tf.where(mask, tf.tanh(doubled + bias), state)

    gradients = tf.gradients(tf.while_loop(lambda count, _: count < 2, body, [0, x])[1], bias)
    ops = ops_for(gradients, x, bias, mask)
    assert NEEDLESS.isdisjoint(ops)
    assert ops["StackV2"] == ops["StackPushV2"] == ops["StackPopV2"] == 2  # the tanh, and the shape that is sliced
    first = np.tanh(2 * 0.1)
    expected = (1 - np.tanh(2 * first) ** 2) * (1 + 2 * (1 - first**2))
    np.testing.assert_allclose(run(gradients, {x: [[0.1, 0.1]], bias: [0, 0], mask: True})[0], expected, rtol=1e-5)


def test_an_op_that_is_only_waited_for_can_still_fail():
    x, index = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int32, [])
    with tf.control_dependencies([tf.gather(x, index)]):
        gradients = tf.gradients(x * x, x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not in"):
        run(gradients, {x: [1], index: 1})


@pytest.mark.parametrize("use_resource", [False, True])
def test_sparse_adam_needs_no_unique_and_moves_as_the_dense_one(use_resource):
    ids = tf.placeholder(tf.int32, [None])
    sparse, dense = (tf.Variable([[1.0], [2.0], [3.0]], use_resource=use_resource) for _ in range(2))
    rows = tf.gather(sparse, ids), tf.matmul(tf.one_hot(ids, 3), dense)
    steps = [tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(tf.square(each))) for each in rows]
    assert {"Unique", "ScatterAdd"}.isdisjoint(ops_for([], ids, targets=steps[:1]))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for batch in ([0, 2, 0], [1], [2, 2]):
            session.run(steps, {ids: batch})
        np.testing.assert_allclose(*session.run([sparse, dense]), rtol=1e-6)
