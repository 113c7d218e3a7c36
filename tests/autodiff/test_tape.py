"""GradientTape, and the decorators that change a function's gradient."""

import numpy as np
import pytest

import gpugraph as tf


def run(fetches):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches)


def test_only_recorded_ops_of_watched_tensors_count():
    x, unwatched = tf.constant(3.0), tf.constant(5.0)
    before = x * 2
    with tf.GradientTape(persistent=True) as tape:
        early = x * 7
        tape.watch(x)
        with tape.stop_recording():
            skipped = x * 11
        square = x * x
        y = square * unwatched + before + early + skipped
    after = y * x
    assert run(tape.gradient(y, {"x": x, "square": square})) == {"x": 30, "square": 5}
    assert tape.gradient(y, [unwatched, before]) == [None, None]
    assert tape.gradient(after, x) is None
    assert run(tape.gradient(y, unwatched, unconnected_gradients="zero")) == 0
    assert run(tape.gradient([y, square], x, output_gradients=[2.0, None])) == 66


@pytest.mark.parametrize("use_resource", [False, True])
def test_trainable_variables_are_watched_as_they_are_read(use_resource):
    used, unused = (tf.Variable(2.0, use_resource=use_resource) for _ in range(2))
    frozen = tf.Variable(5.0, trainable=False, use_resource=use_resource)
    with tf.GradientTape() as tape, tf.GradientTape(watch_accessed_variables=False) as selective:
        selective.watch(frozen)
        y = used * used * frozen
    assert (tape.watched_variables(), selective.watched_variables()) == ((used,), (frozen,))
    gradient, *others = tape.gradient(y, [used, unused, frozen])
    assert (run(gradient), others) == (20, [None, None])
    skipped, gradient = selective.gradient(y, [used, frozen])
    assert (skipped, run(gradient)) == (None, 4)


def test_tapes_nest_and_pass_through_branches_and_loops():
    x = tf.constant(2.0)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape(persistent=True) as inner:
            inner.watch(x)
            y = tf.cond(x > 0, lambda: x**3, lambda: x)
            _, z = tf.while_loop(lambda i, _: i < 3, lambda i, power: (i + 1, power * x), [0, x])
        slope = inner.gradient(y, x)
    assert run([slope, outer.gradient(slope, x), inner.gradient(z, x)]) == [12, 12, 32]


def test_a_tape_that_is_not_persistent_is_spent_and_a_reset_one_forgets():
    x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * 2
        with pytest.raises(ValueError, match="already"), tape:
            pass
        tape.reset()
    assert tape.gradient(y, x) is None
    with pytest.raises(RuntimeError, match="persistent"):
        tape.gradient(y, x)
    with pytest.raises(ValueError, match="tensors and variables"):
        tape.watch(3)


def test_jacobians():
    values = np.array([[1.0, 2.0], [3.0, 4.0]], np.float32)
    x, other = tf.constant(values), tf.constant(1.0)
    weights = tf.Variable(np.arange(6, dtype=np.float32).reshape(2, 3), use_resource=True)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, other])
        y = tf.matmul(x * x, weights)
    full, for_weights, missing = tape.jacobian(y, [x, weights, other])
    batched = tape.batch_jacobian(y, x)
    assert missing is None
    assert [each.shape for each in (full, for_weights, batched)] == [(2, 3, 2, 2), (2, 3, 2, 3), (2, 3, 2)]
    expected = 2 * values[:, None, :] * np.arange(6).reshape(2, 3).T
    np.testing.assert_array_equal(run(batched), expected)
    np.testing.assert_array_equal(run(full), np.einsum("boi,bc->boci", expected, np.eye(2)))
    np.testing.assert_array_equal(run(for_weights), np.einsum("bi,op->boip", values**2, np.eye(3)))


def test_grad_pass_through_gives_the_straight_through_estimator():
    x = tf.constant([0.4, 1.6])
    y = tf.grad_pass_through(tf.round)(x)
    assert [each.tolist() for each in run([y, tf.gradients(y * [2.0, 3.0], x)[0]])] == [[0, 2], [2, 3]]


def test_recompute_grad_runs_the_function_again():
    x, scale = tf.constant(3.0), tf.Variable(2.0, use_resource=True)
    y = tf.recompute_grad(lambda x: tf.square(x) * scale)(x)
    assert run([y, *tf.gradients(y, [x, scale])]) == [18, 12, 9]
    assert [op.type for op in tf.get_default_graph().get_operations()].count("Square") == 2
