"""Assertions about shapes run while a segment is traced, and never again for those shapes."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.interpreter.interpreter import Interpreter


def weighted_loss(x, other):
    return tf.losses.mean_squared_error(x, 2 * x, other)


def cropped(x, other):
    return tf.reduce_sum(tf.image.crop_to_bounding_box(2 * other, 0, 0, 2, 2)) + tf.reduce_sum(x)


def check_shapes_cost_nothing(build, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    x, other = (tf.placeholder(tf.float32, [None] * 3) for _ in range(2))
    result = build(x, other)
    ones = np.ones((3, 2, 1), np.float32)
    interpreted = []
    run = Interpreter._run

    def watched(interpreter, calls, values):
        interpreted.extend(interpreter._plan.program.instructions[index].form.op for index in interpreter._span)
        run(interpreter, calls, values)

    with tf.Session() as session:
        first = session.run(result, {x: ones, other: ones})
        monkeypatch.setattr(Interpreter, "_run", watched)
        assert session.run(result, {x: ones, other: ones}) == first
        assert set(interpreted) <= {"Upload", "Download"}
        for _ in range(2):
            with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed"):
                session.run(result, {x: ones, other: np.ones((2, 1, 1))})


@pytest.mark.parametrize("build", [weighted_loss, cropped])
def test_a_warm_run_interprets_no_check_of_shapes(build, monkeypatch):
    check_shapes_cost_nothing(build, monkeypatch)
