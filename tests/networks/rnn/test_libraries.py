"""contrib's cells, decoders and CRFs against TensorFlow's records: nodes, variables, results and gradients."""

import json

import numpy as np
import pytest

import gpugraph as tf
from tests.networks import sequence_cases
from tests.networks.rnn import library_cases

RECORDS = json.loads(library_cases.RECORD.read_text())
QUICK = {"fused with all", "block GRU", "raw", "beams by length", "likelihood of known steps", "own mechanism"}
OTHER_NODES = {"Turing machine"}


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in library_cases.CASES]
)
def test_case_is_as_in_tensorflow(name, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    seen, recorded = sequence_cases.observe(tf, name, library_cases.CASES), dict(RECORDS[name])
    np.testing.assert_allclose(seen.pop("values"), recorded.pop("values"), rtol=1e-4, atol=1e-5)
    if name in OTHER_NODES:
        for key in "nodes", "results":
            del seen[key], recorded[key]
    assert seen == recorded


@pytest.mark.parametrize("name", library_cases.GRAPHS)
def test_cudnn_layer_has_tensorflows_nodes_and_checkpoint_keys(name):
    assert library_cases.observe_graph(tf, name) == RECORDS[f"graph of {name}"]
