"""Rare math and array ops, beyond what their rows in the op table show."""

import math

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.framework.apply import apply_op
from gpugraph.ops.array import updating


def run(fetches, feeds=None):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches, feeds)


def test_incomplete_functions_have_their_closed_forms_to_the_last_digits():
    x = np.array([1e-8, 0.3, 1.4, 1.6, 9.0, 300.0])
    lower, upper = run([tf.igamma(np.float64(0.5), x), tf.igammac(np.float64(0.5), x)])
    np.testing.assert_allclose(lower, [math.erf(each**0.5) for each in x], rtol=1e-12)
    np.testing.assert_allclose(upper, [math.erfc(each**0.5) for each in x], rtol=1e-12)
    p = np.array([1e-6, 0.2, 0.5, 0.9])
    np.testing.assert_allclose(run(tf.betainc(np.float64(0.5), 0.5, p)), 2 / np.pi * np.arcsin(p**0.5), rtol=1e-12)


def test_the_incomplete_gamma_function_converges_for_large_parameters():
    assert run(tf.igamma(np.float64(1e6), 1e6)) == pytest.approx(0.5 + 1 / (3 * math.sqrt(2e6 * math.pi)), rel=1e-7)


def test_tile_grad_sums_the_tiles():
    x = np.arange(12.0).reshape(4, 3)
    assert run(apply_op("TileGrad", x, [2, 3])).tolist() == [[24], [42]]


@pytest.mark.parametrize(
    ("rows", "value", "expected"),
    [(1, [5, 6], [[1, 1], [6, 7]]), ([-1, 1], [[1, 2]] * 2, [[1, 1], [3, 5]]), (None, [[1, 2]] * 2, [[2, 3]] * 2)],
)
def test_an_inplace_update_leaves_its_input_alone(rows, value, expected):
    x = tf.ones([2, 2], tf.int32)
    assert [each.tolist() for each in run([updating.inplace_add(x, rows, value), x])] == [expected, [[1, 1]] * 2]


def test_placeholder_v2_must_be_fed():
    x = apply_op("PlaceholderV2", dtype=tf.float32, shape=tf.TensorShape([]))
    with tf.control_dependencies([x]):
        doubled = x * 2
    assert run(doubled, {x: 2}) == 4
    with pytest.raises(tf.errors.InvalidArgumentError, match="must feed"):
        run(doubled)


def test_a_debugging_identity_passes_a_reference_on():
    variable = tf.Variable(1.0)
    assert run(tf.assign_add(apply_op("DebugGradientRefIdentity", variable), 2.0)) == 3


def test_repeat_takes_one_count_in_a_vector_and_an_input_of_unknown_rank():
    x = tf.placeholder_with_default([[1, 2], [3, 4]], None)
    rows, columns = run([tf.repeat(x, [2], axis=0), tf.repeat(x, [0, 2], axis=1)])
    assert (rows.tolist(), columns.tolist()) == ([[1, 2], [1, 2], [3, 4], [3, 4]], [[2, 2], [4, 4]])


def test_a_confusion_matrix_refuses_predictions_with_an_extra_axis():
    assert run(tf.confusion_matrix([0, 1], [[1], [1]])).tolist() == [[0, 1], [0, 1]]
    with pytest.raises(ValueError, match="squeeze"):
        tf.confusion_matrix([0, 1], [[1, 0], [1, 0]])


def test_unknown_keywords_are_refused():
    with pytest.raises(TypeError, match="sparse"):
        tf.meshgrid([1], sparse=True)
    with pytest.raises(ValueError, match="scope"):
        tf.group(scope="a")


def test_vectorized_map_calls_its_function_once_and_is_differentiable():
    x = tf.placeholder(tf.float32, [None, 2])
    calls = []

    def function(pair):
        calls.append(pair)
        return {"product": pair[0] * pair[1], "largest": tf.argmax(pair[0])}

    result = tf.vectorized_map(function, (x, x + 1))
    assert len(calls) == 1
    assert result["product"].shape.as_list() == [None, 2]
    values, gradient = run([result, tf.convert_to_tensor(tf.gradients(result["product"], x)[0])], {x: [[1, 2], [4, 3]]})
    assert values["product"].tolist() == [[2, 6], [20, 12]]
    assert values["largest"].tolist() == [1, 0]
    assert gradient.tolist() == [[3, 5], [9, 7]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_slope_of_a_gamma_sample_is_finite_where_the_density_underflows(dtype):
    # At a shape of 1 it is 1 / x + log(x) - digamma(1), but for terms in higher powers of 1 / x.
    slope = run(apply_op("RandomGammaGrad", np.array(1, dtype), np.array(1e4, dtype)))
    assert slope == pytest.approx(1e-4 + math.log(1e4) + np.euler_gamma, rel=1e-7)


@pytest.mark.parametrize("function", [tf.math.bessel_i0e, tf.math.bessel_i1e])
def test_the_bessel_functions_in_float32_are_within_a_unit_of_those_in_float64(function):
    x = np.concatenate([np.linspace(-60, 60, 2001), np.logspace(-30, 38, 999)], dtype=np.float32)
    single, double = run([function(x), function(x.astype(np.float64))])
    np.testing.assert_array_max_ulp(single, double.astype(np.float32))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "int64"])
def test_population_count(dtype):
    x = np.random.RandomState(0).randint(0, 256, 800, np.uint8).view(dtype)
    expected = np.unpackbits(x.view(np.uint8)).reshape(x.size, -1).sum(axis=1)
    np.testing.assert_array_equal(run(apply_op("PopulationCount", x)), expected)
