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


def test_the_first_fixed_length_reader_which_tensorflow_no_longer_runs(tmp_path):
    (tmp_path / "fixed").write_bytes(b"H1122")
    names = tf.QueueBase([tf.string], None, None, tf.raw_ops.FIFOQueue(component_types=[tf.string]))
    value = tf.ReaderBase(tf.raw_ops.FixedLengthRecordReader(record_bytes=2, header_bytes=1)).read(names).value
    with tf.Session() as sess:
        sess.run(names.enqueue(str(tmp_path / "fixed")))
        assert [sess.run(value), sess.run(value)] == [b"11", b"22"]
