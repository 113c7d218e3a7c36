"""Checks against what TensorFlow 1.15.5 did with the same seeded programs, and the package that each one tests."""

import json
import re

import numpy as np

import gpugraph as tf
from tests.networks import layer_cases, sequence_cases

LAYER_RECORDS = json.loads(layer_cases.RECORD.read_text())
SEQUENCE_RECORDS = json.loads(sequence_cases.RECORD.read_text())
# These give TensorFlow's results, variables and collections through other nodes.
OTHER_NODES = re.compile(r"train op( clipped)?$|keras")
# A case belongs to the first package whose pattern matches its name, so each belongs to exactly one.
LAYER_PACKAGES = {
    "slim": "slim|(group|layer|instance) norm|optimize|train op|loss slim",
    "losses": "loss",
    "metrics": "metric|batch accuracy",
    "layers": "",
}
SEQUENCE_PACKAGES = {
    "seq2seq": "sequence losses|legacy|decoder|attention",
    "embeddings": "lookup|sparse lookups",
    "losses": "nce|sampled softmax",
    "rnn": "",
}


def _cases_of(package, names, patterns):
    found = [name for name in names if package == next(each for each in patterns if re.match(patterns[each], name))]
    assert found, package
    return found


def layer_cases_of(package):
    return _cases_of(package, layer_cases.CASES, LAYER_PACKAGES)


def sequence_cases_of(package):
    return _cases_of(package, sequence_cases.CASES, SEQUENCE_PACKAGES)


def check_layer_case(name):
    seen, recorded = layer_cases.observe(tf, name), dict(LAYER_RECORDS[name])
    np.testing.assert_allclose(seen.pop("values"), recorded.pop("values"), rtol=2e-4, atol=1e-4)
    if OTHER_NODES.match(name):
        del seen["nodes"], recorded["nodes"]
    assert seen == recorded


def check_sequence_case(name, monkeypatch, jit="off"):
    monkeypatch.setenv("GPUGRAPH_COMPILE", jit)
    seen, recorded = sequence_cases.observe(tf, name), dict(SEQUENCE_RECORDS[name])
    np.testing.assert_allclose(seen.pop("values"), recorded.pop("values"), rtol=1e-4, atol=1e-5)
    assert seen == recorded
