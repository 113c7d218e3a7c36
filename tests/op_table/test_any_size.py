"""Each row with one of its dimensions changing from run to run, in code for any size and in the interpreter."""

import numpy as np
import pytest

import gpugraph as tf
from tests.op_table import checks
from tests.op_table.case import family
from tests.op_table.trial import Trial

GROWTHS = [1, 3, 2, 6, 4, 0, -1, 5]


def resized(array, old, new):
    for axis in np.flatnonzero(np.equal(array.shape, old)):
        array = array.take(np.arange(new) % old, axis)
    return array


def with_gradients(trial):
    ys = [y for y in trial.outputs if y.dtype.is_floating]
    try:
        is_wanted = ys and trial.differentiable and "gradient" not in trial.case.limits
        gradients = tf.gradients(ys, trial.differentiable, ys) if is_wanted else []
    except LookupError:
        gradients = []
    return trial.outputs + [tf.convert_to_tensor(each) for each in gradients if each is not None]


def outcomes(trial, fetches, size):
    """For each run, the arrays or the error's message."""
    found = []
    with tf.Session() as sess:
        sess.run(trial.initializers, trial.feeds)
        for growth in GROWTHS:
            feeds = {name: resized(array, size, size + growth) for name, array in trial.feeds.items()}
            try:
                for operation in trial.operations:
                    sess.run(operation, feeds)
                found.append([np.asarray(each) for each in sess.run(fetches, feeds)])
            except tf.errors.OpError as error:
                return [*found, [np.array(error.message)]]
    return found


def check(case):
    trial = Trial(tf, case, case.dtypes[0], known=False)
    fetches = with_gradients(trial)
    for size in sorted({size for array in trial.feeds.values() for size in array.shape if size > 1})[:3]:
        with checks.tier("off"):
            expected = outcomes(trial, fetches, size)
        if len(expected) < 4:  # the row's constants fit only its own shapes
            continue
        for run, pair in enumerate(zip(outcomes(trial, fetches, size), expected, strict=True)):
            with checks.noted(f"{case.name}: {size} grown by {GROWTHS[run]}"):
                for ours, theirs in zip(*pair, strict=True):
                    checks.assert_same_derivative(case, ours, theirs)


@pytest.mark.parametrize("family_name", checks.families(quick=("reductions",)))
def test_code_for_any_size_agrees_with_the_interpreter(family_name, sized_launches):
    for case in family(family_name).CASES:
        if case.inputs and not case.error and case.limits.keys().isdisjoint({"unknown", "compiled"}):
            with tf.Graph().as_default():
                check(case)
    assert sized_launches or family_name != "reductions"
