"""The optimizers of `tf.keras`."""

import json
from pathlib import Path

import numpy as np
import pytest

import gpugraph as tf
from tests.golden import keras_optimizers

RECORDED = json.loads(Path(keras_optimizers.__file__).with_suffix(".json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", keras_optimizers.CASES)
def test_steps_names_and_configs_are_tensorflows(name):
    found, recorded = keras_optimizers.outcome(tf, name), RECORDED[name]
    assert (found["names"], found["config"]) == (recorded["names"], recorded["config"])
    np.testing.assert_allclose(found["values"], recorded["values"], rtol=1e-5, atol=1e-6)


def test_the_rate_can_be_set_between_steps_and_a_constraint_follows_each():
    variable = tf.Variable(1.0, constraint=lambda value: tf.maximum(value, 0.0), use_resource=True)
    optimizer = tf.keras.optimizers.SGD(0.25)
    step = optimizer.get_updates(variable * 1, [variable])
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(step)
        assert sess.run(variable) == 0.75
        optimizer.lr = 2
        sess.run(step)
        assert sess.run([variable, optimizer.iterations]) == [0, 2]
        with pytest.raises(ValueError, match="shapes"):
            optimizer.set_weights([np.zeros(2)])


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="momentun"):
        tf.keras.optimizers.SGD(momentun=0.9)
    with pytest.raises(ValueError, match="unused"):
        tf.keras.optimizers.SGD().get_gradients(tf.constant(1.0), [tf.Variable(1.0, name="unused")])
