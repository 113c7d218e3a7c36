"""Embedding lookups: TensorFlow's records, and refusals."""

import pytest

import gpugraph as tf
from tests.networks import records
from tests.networks.building import unknown


@pytest.mark.parametrize("name", records.sequence_cases_of("embeddings"))
def test_case_is_as_in_tensorflow(name, monkeypatch):
    records.check_sequence_case(name, monkeypatch)


MISTAKES = {
    "partition strategy": (ValueError, lambda: tf.nn.embedding_lookup([unknown(2, 2)] * 2, [0], "hash")),
    "combiner": (ValueError, lambda: tf.nn.embedding_lookup_sparse(unknown(2, 2), None, None, combiner="max")),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    error, build = MISTAKES[message]
    with pytest.raises(error, match=message):
        build()
