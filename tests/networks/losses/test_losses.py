"""Weighted and sampled losses: TensorFlow's records, and refusals."""

import numpy as np
import pytest

import gpugraph as tf
from tests.networks import records
from tests.networks.building import run, unknown


@pytest.mark.parametrize("name", records.layer_cases_of("losses"))
def test_case_is_as_in_tensorflow(name):
    records.check_layer_case(name)


@pytest.mark.parametrize("name", records.sequence_cases_of("losses"))
def test_sampled_case_is_as_in_tensorflow(name, monkeypatch):
    records.check_sequence_case(name, monkeypatch)


def test_sampled_softmax_is_as_in_tensorflow_under_the_jit(monkeypatch):
    records.check_sequence_case("sampled softmax", monkeypatch, jit="always")


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: tf.losses.mean_squared_error(unknown(4), unknown(4, 1)), ValueError, r"Shapes \(4, .* and \(4,\)"),
        (lambda: tf.losses.compute_weighted_loss(unknown(4, 4), unknown(4)), ValueError, "can not be broadcast"),
        (lambda: tf.losses.compute_weighted_loss(unknown(4), unknown(3)), ValueError, "can not be broadcast"),
        (lambda: tf.losses.compute_weighted_loss(1.0, reduction="mean"), ValueError, "Invalid Reduction"),
    ],
)
def test_bad_arguments_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize(
    ("shape", "fits"), [((), True), ((1, 1), True), ((3, 1), True), ((1,), False), ((3, 3), False)]
)
def test_weights_of_unknown_shape_are_checked_in_the_run(shape, fits):
    losses, weights = unknown(), unknown()
    loss = tf.losses.compute_weighted_loss(losses, weights)
    feed = {losses: [[1], [2], [3]], weights: np.full(shape, 2)}
    if fits:
        assert run(loss, feed) == 4
    else:
        with pytest.raises(tf.errors.InvalidArgumentError, match="can not be broadcast"):
            run(loss, feed)


@pytest.fixture
def session():
    with tf.Session() as session:
        yield session


def test_unigram_weights_may_come_from_a_file(session, tmp_path):
    (tmp_path / "words.csv").write_text('the,9\n"a,b",0\nend,2.5\n')
    samples = [
        tf.nn.fixed_unigram_candidate_sampler([[0]], 1, 20, False, 3, seed=1, **source)
        for source in ({"vocab_file": str(tmp_path / "words.csv")}, {"unigrams": [9, 0, 2.5]})
    ]
    from_file, from_list = session.run(samples)
    assert set(from_file.sampled_candidates) == {0, 2}
    np.testing.assert_equal(from_file, from_list)


@pytest.mark.parametrize(
    ("true_class", "unigrams", "message"),
    [
        (0, [1, 0, 0], "2 unique classes.* too small"),
        (0, [1, -1, 1], "not negative"),
        (3, [1, 1, 1], r"not in \[0, 3\)"),
    ],
)
def test_an_impossible_sample_is_refused(session, true_class, unigrams, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(tf.nn.fixed_unigram_candidate_sampler([[true_class]], 1, 2, True, 3, unigrams=unigrams))
