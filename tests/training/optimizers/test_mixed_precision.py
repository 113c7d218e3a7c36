"""The switches for mixed precision and for loss scaling."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.session.config import options_from

BOTH = "TF_ENABLE_AUTO_MIXED_PRECISION"
REWRITE = f"{BOTH}_GRAPH_REWRITE"
SCALING = f"{BOTH}_LOSS_SCALING"
experimental = tf.train.experimental


def is_mixed(toggle=None):
    config = toggle and tf.ConfigProto(graph_options={"rewrite_options": {"auto_mixed_precision": toggle}})
    return options_from(config).mixed_precision


def test_the_function_switches_later_sessions_unless_their_config_refuses():
    sgd = tf.train.GradientDescentOptimizer(1)
    assert [is_mixed(), is_mixed("DEFAULT"), is_mixed("ON")] == [False, False, True]
    try:
        wrapped = experimental.enable_mixed_precision_graph_rewrite(sgd)
        assert [is_mixed(), is_mixed("DEFAULT"), is_mixed("OFF")] == [True, True, False]
    finally:
        experimental.disable_mixed_precision_graph_rewrite()
    assert isinstance(wrapped, experimental.MixedPrecisionLossScaleOptimizer)
    for wrong, problem in ((wrapped, "scales its loss already"), (3, "must be a tf.train.Optimizer")):
        with pytest.raises(ValueError, match=problem):
            experimental.enable_mixed_precision_graph_rewrite(wrong)
    assert not is_mixed()


@pytest.mark.parametrize(
    ("environment", "rewrites", "scales"),
    [
        ({}, False, False),
        ({BOTH: "1"}, True, True),
        ({REWRITE: "1"}, True, False),
        ({SCALING: "1"}, False, True),
        ({BOTH: "1", REWRITE: "0"}, False, True),
        ({BOTH: "1", SCALING: "0"}, True, False),
    ],
)
def test_the_environment(monkeypatch, environment, rewrites, scales):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    tf.train.GradientDescentOptimizer(1).minimize(tf.Variable(1.0) ** 2)
    assert (is_mixed(), len(tf.global_variables()) > 1) == (rewrites, scales)


def test_any_optimizer_scales_and_skips_under_the_environment_and_keeps_its_slots_names(monkeypatch):
    monkeypatch.setenv(SCALING, "1")
    x = tf.placeholder(tf.float32, [])
    w = tf.Variable(1.0, name="w")
    loss = tf.cast(tf.cast(w, tf.float16), tf.float32) * x  # so the gradient passes through float16
    with tf.name_scope("tower"):
        pairs = tf.train.GradientDescentOptimizer(1).compute_gradients(loss)
    step = tf.train.AdamOptimizer(0.25, epsilon=0).apply_gradients(pairs, tf.train.create_global_step())
    variables = {each.op.name: each for each in tf.global_variables()}
    assert variables.keys() == {
        *("w", "w/Adam", "w/Adam_1", "beta1_power", "beta2_power", "global_step", "current_loss_scale", "good_steps")
    }
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        assert sess.run([pairs[0][0], step], {x: 2.0**-30})[0] == 2.0**-30
        sess.run(step, {x: 4})
        state = sess.run(variables)
    np.testing.assert_allclose(
        [state[name] for name in ("w", "global_step", "current_loss_scale")], [0.75, 1, 2**14], 1e-4
    )


def test_a_loss_that_is_scaled_already_is_not_scaled_again(monkeypatch):
    monkeypatch.setenv(BOTH, "1")
    experimental.MixedPrecisionLossScaleOptimizer(tf.train.GradientDescentOptimizer(1), 8).minimize(
        tf.Variable(1.0) ** 2
    )
    assert len(tf.global_variables()) == 1
