"""CRFs against a search of all sequences. TensorFlow's records are in tests/networks/rnn."""

import itertools

import numpy as np

import gpugraph as tf


def test_viterbi_finds_the_best_of_all_sequences():
    random = np.random.RandomState(0)
    scores, transitions = random.randn(4, 3), random.randn(3, 3)

    def total(tags):
        return scores[range(4), tags].sum() + transitions[tags[:-1], tags[1:]].sum()

    best = max(map(list, itertools.product(range(3), repeat=4)), key=total)
    tags, score = tf.contrib.crf.viterbi_decode(scores, transitions)
    assert tags == best
    np.testing.assert_allclose(score, total(best))
