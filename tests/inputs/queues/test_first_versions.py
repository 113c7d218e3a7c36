import json

import gpugraph as tf
from tests.golden.datasets import first_versions


def test_a_graph_of_2016_runs_and_is_exported_as_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original = tf.MetaGraphDef.FromString(first_versions.META_GRAPH.read_bytes())
    values, exported = first_versions.results(tf, original)
    assert values == json.loads(first_versions.RECORD.read_text())
    assert {each.name: each.op for each in exported.graph_def.node} == {
        each.name: each.op for each in original.graph_def.node
    }
    assert first_versions.results(tf, exported)[0] == values
