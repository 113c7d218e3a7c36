"""Layers, models and functions of `tf.keras`, against what TensorFlow 1.15.5 did with the same seeded programs."""

import json
import random
import re

import numpy as np
import pytest

import gpugraph as tf
from tests.addons.keras import cases

RECORDS = json.loads(cases.RECORD.read_text())
QUICK = {"dense", "batch norm fused", "rnn simple", "model functional", "model subclassed", "values losses"}
# As many nodes as in TensorFlow, and so the same seeds for what follows, but some with other names or places.
OTHER_NAMES = re.compile("transposed dil|masked mean|time distributed m|rnn (lstm masked|gru 2$|both ways$|of an|conv)")
# TensorFlow adds nodes to evaluate the constants of a plain op in a Model.
OTHER_NODES = re.compile("values|model functional")


@pytest.fixture(autouse=True)
def _global_generators():
    states = random.getstate(), np.random.get_state()
    yield
    random.setstate(states[0])
    np.random.set_state(states[1])


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in cases.CASES]
)
def test_case(name, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    seen, recorded = cases.observe(tf, name), dict(RECORDS[name])
    np.testing.assert_allclose(seen.pop("values"), recorded.pop("values"), rtol=2e-4, atol=2e-4)
    if OTHER_NAMES.match(name) or OTHER_NODES.match(name):
        del seen["node names"], recorded["node names"]
    if OTHER_NODES.match(name):
        del seen["node count"], recorded["node count"]
    assert seen == recorded


def test_preprocessing_summaries_and_wiring():
    seen, recorded = cases.facts(tf), dict(RECORDS["facts"])
    ours, theirs = seen.pop("config")["config"], recorded.pop("config")["config"]
    assert seen == recorded
    assert ours["input_layers"] == theirs["input_layers"]
    assert ours["output_layers"] == theirs["output_layers"]
    for mine, other in zip(ours["layers"], theirs["layers"], strict=True):
        assert (mine["name"], mine["inbound_nodes"]) == (other["name"], other["inbound_nodes"])


def test_a_config_from_tensorflow_is_rebuilt():
    model = tf.keras.models.model_from_json(json.dumps(RECORDS["facts"]["config"]))
    x = np.float32([[1, 1, 0]])
    total, left = model.predict([x, -x])
    np.testing.assert_allclose(left, np.tanh(x @ model.get_layer("dense").get_weights()[0]), rtol=1e-5)
    np.testing.assert_allclose(total, -left / np.sqrt(1.001) + 2 * np.maximum(left, 0), rtol=1e-5)
