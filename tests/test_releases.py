"""What each release wrote still opens. training/saving/test_tensorflow_files.py has its checkpoints and models."""

import shutil

import pytest
from google.protobuf import text_format

import gpugraph as tf
from tests.golden.releases import write
from tests.processes import ROOT

RELEASES = sorted((ROOT / "tests/golden/releases").glob("[0-9]*"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def test_a_dataset_cache_is_read_and_not_made_again(release, tmp_path):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)
    found = [(square, text, halves.tolist()) for square, text, halves in write.elements(write.cached(tmp_path, 0))]
    assert found == [(0, b"0", []), (1, b"1", [0.5]), (4, b"2", [0.5, 0.5])]


def test_graph_files_run(release):
    binary = tf.GraphDef.FromString((release / "graph.pb").read_bytes())
    assert text_format.Parse((release / "graph.pbtxt").read_text(), tf.GraphDef()) == binary
    x, doubled = tf.import_graph_def(binary, return_elements=["x:0", "doubling/Exit:0"])
    assert tf.Session().run(doubled, {x: [1, 2]}).tolist() == [4, 8]


def test_the_model_behind_a_pipeline_runs(release):
    path = str(release / "pipeline.meta")
    with tf.Session(graph=tf.Graph()) as sess:
        tf.train.import_meta_graph(path, input_map={"IteratorGetNext:0": tf.constant(5, tf.int64)})
        assert sess.run("doubled:0") == 10
    with tf.Session(graph=tf.Graph()) as sess:
        tf.train.import_meta_graph(path)
        assert sess.run("doubled:0", {"IteratorGetNext:0": 4}) == 8
        if release.name == "0.1.0":  # it exported no functions
            with pytest.raises(tf.errors.NotFoundError, match="did not travel with the exported graph"):
                sess.run("doubled:0")
        else:
            assert sess.run("doubled:0") == 2


def test_an_event_file_is_read(release):
    events = list(tf.train.summary_iterator(str(release / "events")))
    total, values = events[-1].summary.value
    assert (events[-1].step, total.simple_value, values.histo.sum) == (7, 3, 3)
    assert any(event.graph_def for event in events)


def test_the_slots_of_a_partitioned_variable_are_restored(release):
    _, slots = write.partitioned_model()
    with tf.Session() as sess:
        tf.train.Saver().restore(sess, str(release / "partitioned"))
        assert [each.tolist() for each in sess.run(slots)] == [[1, 2], [3]]
