"""The records from TensorFlow are those of today's cases."""

from tests.networks import layer_cases, records, sequence_cases


def test_every_case_is_recorded():
    assert list(records.LAYER_RECORDS) == list(layer_cases.CASES)
    assert list(records.SEQUENCE_RECORDS) == list(sequence_cases.CASES)
