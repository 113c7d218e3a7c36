"""Optimizers, schedules and Savers against TensorFlow's nodes and values."""

import re

import numpy as np
import pytest

import gpugraph as tf
from tests.training import optimizer_cases

RECORDS = optimizer_cases.read()
# These reach TensorFlow's variables and values through other nodes.
OTHER_NODES = re.compile(r"Shampoo|GGT|DropStale|(Elastic|Model)Average|AGN|(Add|Power)Sign.*sparse")


def comparable(name, nodes):
    if name.startswith("piecewise"):  # here nothing waits for the assertion that sorted boundaries do not overlap
        return [re.sub(r", \^\S+AssertGuard/Merge", "", line) for line in nodes]
    if any("/Unique" in line for line in nodes):  # TensorFlow counts the distinct rows of a constant while it builds
        return [line.partition(" -> ")[0] for line in nodes]
    return nodes


def marked(name):
    return pytest.param(name, marks=[pytest.mark.slow] * ("resource" in name or "Shampoo," in name))


@pytest.mark.parametrize("name", [marked(name) for name in RECORDS])
def test_as_in_tensorflow(name):
    seen, recorded = optimizer_cases.observe(tf, name), RECORDS[name]
    assert sorted(seen["values"]) == sorted(recorded["values"])
    tolerance = 2e-3 if re.match("Shampoo|GGT", name) else 2e-5  # roots of float32 matrices
    for key, values in recorded["values"].items():
        np.testing.assert_allclose(seen["values"][key], values, rtol=tolerance, atol=tolerance, err_msg=key)
    if not OTHER_NODES.match(name):
        assert comparable(name, seen["nodes"]) == comparable(name, recorded["nodes"])
