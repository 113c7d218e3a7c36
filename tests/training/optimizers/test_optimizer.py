import tracemalloc

import numpy as np
import pytest

import gpugraph as tf


def started():
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


class SignSum(tf.train.Optimizer):
    """Descends along the sum of the gradients' signs, and counts its steps."""

    def __init__(self):
        super().__init__(False, "SignSum")

    def _create_slots(self, var_list):
        self.steps = self._create_non_slot_variable(0, "steps", var_list[0])
        for var in var_list:
            self._zeros_slot(var, "sum", self._name)

    def _apply_dense(self, grad, var):
        return var.assign_sub(self.get_slot(var, "sum").assign_add(tf.sign(grad)))

    def _apply_sparse(self, grad, var):
        return tf.scatter_sub(var, grad.indices, tf.sign(grad.values))

    def _finish(self, update_ops, name_scope):
        return tf.group(self.steps.assign_add(1), *update_ops, name=name_scope)


def test_a_subclass_gets_slots_and_summed_rows():
    w, table = tf.Variable(10.0, name="w"), tf.Variable([5.0, 5.0], name="table")
    optimizer = SignSum()
    train = optimizer.minimize(w * w + tf.reduce_sum(tf.gather(table, [1, 1])))
    sess = started()
    sess.run(train)
    sess.run(train)
    assert sess.run([w, table[0], table[1], optimizer.steps]) == [7.0, 5.0, 3.0, 2]
    assert [each.op.name for each in optimizer.variables()] == ["steps", "table/SignSum", "w/SignSum"]
    assert tf.get_collection(tf.GraphKeys.TRAIN_OP) == [train]


def test_a_subclass_of_adam_gets_summed_rows():
    class Probe(tf.train.AdamOptimizer):
        def _apply_sparse(self, grad, var):
            return tf.scatter_update(var, grad.indices, grad.values)

    table = tf.Variable([5.0, 5.0])
    train = Probe().minimize(tf.gather(table, [1, 1]))
    sess = started()
    sess.run(train)
    assert sess.run(table).tolist() == [5.0, 2.0]


@pytest.mark.parametrize("gate", [0, 1, 2])
@pytest.mark.parametrize("resource", [False, True])
def test_every_gradient_uses_the_values_from_before_the_step(gate, resource):
    a, b, unused = (tf.Variable(value, use_resource=resource) for value in (2.0, 3.0, 4.0))
    train = tf.train.GradientDescentOptimizer(1.0).minimize(a * b, gate_gradients=gate)
    sess = started()
    sess.run(train)
    assert sess.run([a, b, unused]) == [-1.0, 1.0, 4.0]


@pytest.mark.parametrize("name", ["Adam", "Adagrad", "RMSProp", "Ftrl"])
def test_slots_take_a_shape_known_only_at_run_time(name):
    start = tf.placeholder(tf.float32, [None])
    variables = [tf.Variable(start, validate_shape=False), tf.Variable([1.0, 2.0])]
    loss = sum(tf.reduce_sum(each * each) for each in variables)
    train, sess = getattr(tf.train, f"{name}Optimizer")(0.1).minimize(loss), tf.Session()
    sess.run(tf.global_variables_initializer(), {start: [1.0, 2.0]})
    sess.run(train)
    unknown, known = sess.run(variables)
    assert known[0] != 1.0
    np.testing.assert_allclose(unknown, known, rtol=1e-6)


@pytest.mark.parametrize("name", ["GradientDescent", "Adagrad", "RMSProp", "Adadelta", "Ftrl"])
@pytest.mark.parametrize("resource", [False, True])
def test_a_sparse_step_does_not_copy_the_table(name, resource):
    table = tf.Variable(tf.ones([100_000, 8]), use_resource=resource)
    ids = tf.placeholder(tf.int32, [None])
    train = getattr(tf.train, f"{name}Optimizer")(0.1).minimize(tf.square(tf.gather(table, ids)))
    sess = started()
    sess.run(train, {ids: [1, 7, 1]})
    tracemalloc.start()
    sess.run(train, {ids: [2, 7, 2]})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert np.flatnonzero(sess.run(table)[:, 0] != 1).tolist() == [1, 2, 7]


def test_the_learning_rate_may_be_a_function_a_feed_or_a_variable():
    w, fed = tf.Variable(0.0, dtype=tf.float64), tf.placeholder(tf.float32)
    rates = [lambda: 1.0, fed, tf.Variable(4.0, trainable=False)]
    steps = [tf.train.GradientDescentOptimizer(rate).minimize(lambda: -w) for rate in rates]
    sess = started()
    sess.run(steps, {fed: 2.0})
    assert sess.run(w) == 7.0


def test_bad_arguments():
    optimizer = tf.train.GradientDescentOptimizer(0.1)
    with pytest.raises(ValueError, match="No variables to optimize"):
        optimizer.minimize(tf.constant(1.0))
    w = tf.Variable([1.0], name="w", constraint=tf.abs)
    with pytest.raises(ValueError, match="Invalid type"):
        optimizer.minimize(tf.constant(1))
    with pytest.raises(ValueError, match=r"No gradients.*w:0"):
        optimizer.apply_gradients([(None, w)])
    with pytest.raises(ValueError, match="gate_gradients"):
        optimizer.minimize(w * w, gate_gradients=7)
    with pytest.raises(NotImplementedError, match="Trying to update"):
        optimizer.apply_gradients([(w, w * w)])
    with pytest.raises(RuntimeError, match="constraint"):
        optimizer.minimize(tf.gather(w, [0]))


def test_global_step():
    assert tf.train.get_global_step() is None
    step = tf.train.get_or_create_global_step()
    assert repr(step) == "<tf.Variable 'global_step:0' shape=() dtype=int64_ref>"
    assert tf.train.get_or_create_global_step() is step
    assert tf.train.global_step(started(), step) == 0
    with pytest.raises(ValueError, match="already exists"):
        tf.train.create_global_step()
    with pytest.raises(TypeError, match="integer"):
        tf.train.assert_global_step(tf.Variable(0.0))
