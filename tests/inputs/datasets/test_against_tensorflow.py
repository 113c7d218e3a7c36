import json

import pytest

import gpugraph as tf
from tests.conformance.suite import difference
from tests.golden.datasets import cases

RECORDED = json.loads(cases.RECORD.read_text())
CASES = cases.all_cases(tf)
OTHER_NODES = {
    "map_makes_table": "TF lifts the table out of the function",
    "to_device": "UnwrapDatasetVariant, where TF has a GeneratorDataset",
    **dict.fromkeys(["parse_sparse_feature", "parse_single_sparse_feature"], "assembled without sparse_merge"),
}


@pytest.mark.parametrize("name", CASES)
def test_gives_what_tensorflow_gave(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    got, expected = cases.result(tf, *CASES[name]), dict(RECORDED[name])
    if name in OTHER_NODES:
        assert got.pop("nodes") != expected.pop("nodes")
    assert difference(got, expected) is None
