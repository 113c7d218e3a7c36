"""Layers, losses and metrics against what TensorFlow 1.15.5 did with the same seeded programs."""

import json
import re

import numpy as np
import pytest

import gpugraph as tf
from tests.networks import layer_cases

RECORDS = json.loads(layer_cases.RECORD.read_text())
# These give TensorFlow's results, variables and collections through other nodes.
OTHER_NODES = re.compile(
    r"under scope|norm renorm|slim unit|group norm|optimize|train op|loss slim|batch accuracy|keras"
    r"|metric (?!mean|tensor|root|below|accuracy$)"
)


def test_every_case_is_recorded():
    assert list(RECORDS) == list(layer_cases.CASES)


@pytest.mark.parametrize("name", RECORDS)
def test_case(name):
    seen, recorded = layer_cases.observe(tf, name), dict(RECORDS[name])
    np.testing.assert_allclose(seen.pop("values"), recorded.pop("values"), rtol=2e-4, atol=1e-4)
    # TensorFlow checks weights of unknown shape with a set operation.
    if OTHER_NODES.match(name) or "DenseToDenseSetOperation" in recorded["nodes"]:
        del seen["nodes"], recorded["nodes"]
    assert seen == recorded
