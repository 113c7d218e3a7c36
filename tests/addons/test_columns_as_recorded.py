"""Feature columns, heads and ready-made Estimators against what TensorFlow 1.15.5 did with the same programs."""

import json
import lzma

import pytest

import gpugraph as tf
from tests.addons import column_cases

RECORDS = json.loads(lzma.decompress(column_cases.RECORD.read_bytes()))
QUICK_ESTIMATORS = {"baseline classifier"}


def assert_matches(seen, recorded, where=""):
    if isinstance(recorded, dict):
        assert sorted(seen) == sorted(recorded), where
        for key, each in recorded.items():
            assert_matches(seen[key], each, f"{where}/{key}")
    elif isinstance(recorded, list):
        assert len(seen) == len(recorded), where
        for ours, theirs in zip(seen, recorded, strict=True):
            assert_matches(ours, theirs, where)
    else:
        assert seen == (pytest.approx(recorded, rel=1e-4, abs=1e-5) if isinstance(recorded, float) else recorded), where


@pytest.mark.parametrize("name", column_cases.COLUMN_CASES)
def test_columns(name, tmp_path):
    seen, recorded = column_cases.observe_columns(tf, name, str(tmp_path)), dict(RECORDS[name])
    nodes, recorded_nodes = seen.pop("nodes"), recorded.pop("nodes")
    if name.startswith("contrib"):  # their nodes are TF's in type and order, which seeds depend on, but not all in name
        nodes, recorded_nodes = ([op_type for _, op_type in each] for each in (nodes, recorded_nodes))
    assert nodes == recorded_nodes
    assert_matches(seen, recorded)


@pytest.mark.parametrize("name", column_cases.HEAD_CASES)
def test_heads(name, tmp_path):
    assert_matches(column_cases.observe_head(tf, name, str(tmp_path)), RECORDS[name])


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in QUICK_ESTIMATORS else pytest.mark.slow)
        for name in column_cases.ESTIMATOR_CASES
    ],
)
def test_estimators(name, tmp_path):
    assert_matches(column_cases.observe_estimator(tf, name, str(tmp_path)), RECORDS[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", column_cases.LEARN_CASES)
def test_estimators_of_contrib_learn(name, tmp_path):
    assert_matches(column_cases.observe_learn(tf, name, str(tmp_path)), RECORDS[name])
