"""Samplers of classes and the losses that use them are compiled whole, and draw what the interpreter draws."""

import numpy as np
import pytest

import gpugraph as tf
from tests.op_table.checks import tier

CLASSES = 50
SAMPLERS = {
    "uniform": tf.nn.uniform_candidate_sampler,
    "log_uniform": tf.nn.log_uniform_candidate_sampler,
    "unigram": lambda *args, seed: tf.nn.fixed_unigram_candidate_sampler(
        *args, unigrams=list(range(1, CLASSES + 1)), distortion=0.75, seed=seed
    ),
}


def runs(mode, fetches, feeds, fallbacks):
    with tier(mode), tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        fallbacks.clear()
        return [sess.run(fetches, feeds) for _ in range(3)]


def interpreted(fallbacks):
    return [each.origin.type for each in fallbacks if each.origin]


@pytest.mark.parametrize(("count", "unique"), [(9, True), (9, False), (CLASSES, True)])
@pytest.mark.slow
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_sampler(sampler, count, unique, fallbacks):
    labels = tf.placeholder(tf.int64, [None, 2])
    sample = SAMPLERS[sampler](labels, 2, count, unique, CLASSES, seed=1)
    expected, found = (runs(mode, sample, {labels: [[0, 7], [49, 3]]}, fallbacks) for mode in ("off", "always"))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_equal(ours[0], theirs[0])
        np.testing.assert_allclose(np.append(*ours[1:]), np.append(*theirs[1:]), rtol=1e-6)
    assert bool(interpreted(fallbacks)) == (count == CLASSES)  # no number of draws is sure to find the last class


@pytest.mark.parametrize("unique", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_sampled_softmax_with_accidental_hits(unique, fallbacks):
    random = np.random.RandomState(0)
    labels = tf.placeholder(tf.int64, [None, 2])
    weights, biases, inputs = (tf.Variable(random.randn(*shape).astype("f")) for shape in [(9, 4), (9,), (6, 4)])
    sample = tf.nn.uniform_candidate_sampler(labels, 2, 5, unique, 9, seed=1)
    loss = tf.nn.sampled_softmax_loss(weights, biases, labels, inputs, 5, 9, 2, sample)
    operations = {op.type: op for op in tf.get_default_graph().get_operations()}
    fetches = [loss, operations["SparseToDense"].outputs[0], operations["ComputeAccidentalHits"].outputs]
    feeds = {labels: random.randint(9, size=(6, 2))}
    expected = runs("off", fetches, feeds, fallbacks)
    for (losses, dense), (wanted, _, hits) in zip(runs("always", fetches[:2], feeds, fallbacks), expected, strict=True):
        examples, positions, penalties = hits
        listed = np.zeros((6, 5), np.float32)
        listed[examples, positions] = penalties
        assert examples.size
        np.testing.assert_equal(dense, listed)
        np.testing.assert_allclose(losses, wanted, rtol=1e-5)
    assert interpreted(fallbacks) == []


@pytest.mark.parametrize("samples", [1, 9])
def test_a_multinomial(samples, fallbacks):
    logits = tf.placeholder(tf.float32, [None, 100])
    feeds = {logits: np.random.RandomState(0).randn(7, 100)}
    drawn = tf.multinomial(logits, samples, seed=1)
    np.testing.assert_equal(*(runs(mode, drawn, feeds, fallbacks) for mode in ("off", "always")))
    assert interpreted(fallbacks) == []
