"""Files and results from TensorFlow, and files from each release of ours, which every later one must open.

Each directory of golden/saving was written by `python examples/tf_exchange.py write LIBRARY DIRECTORY`.
"""

import json
import runpy
from pathlib import Path

import pytest

import gpugraph as tf
from tests.golden.saving import behaviour

ROOT = Path(__file__).parents[3]
GOLDEN = ROOT / "tests" / "golden"
EXCHANGE = runpy.run_path(str(ROOT / "examples" / "tf_exchange.py"))
WRITTEN = [
    *(GOLDEN / "saving" / "tensorflow-1.15.5" / model for model in EXCHANGE["MODELS"]),
    *sorted(GOLDEN.glob("saving/gpugraph-*/*")),
]


@pytest.mark.parametrize("name", behaviour.CASES)
def test_behaves_as_tensorflow(name, tmp_path):
    assert behaviour.result(tf, name, str(tmp_path)) == json.loads(Path(behaviour.RECORD).read_text())[name]


@pytest.mark.parametrize("directory", WRITTEN, ids=lambda directory: f"{directory.parent.name}-{directory.name}")
def test_training_resumes_with_the_same_losses(directory):
    EXCHANGE["check"](tf, str(directory), directory.name)


@pytest.mark.parametrize("model", EXCHANGE["MODELS"])
def test_what_we_write_now_gives_tensorflows_losses(model, tmp_path):
    EXCHANGE["write"](tf, str(tmp_path / model), model)
    expected = (GOLDEN / "saving" / "tensorflow-1.15.5" / model / "expected.json").read_text()
    (tmp_path / model / "expected.json").write_text(expected)
    EXCHANGE["check"](tf, str(tmp_path / model), model)


@pytest.mark.parametrize("model", ["references", "resources"])
def test_tensorflows_save_and_restore_nodes_run(model, tmp_path):
    original = str(GOLDEN / "saving" / "tensorflow-1.15.5" / model / "model-5")
    nodes = tf.train.import_meta_graph(original + ".meta").saver_def
    with tf.Session() as sess:
        sess.run(nodes.restore_op_name, {nodes.filename_tensor_name: original})
        sess.run(nodes.save_tensor_name, {nodes.filename_tensor_name: str(tmp_path / "model-5")})
    assert len(list(tmp_path.iterdir())) == 2
    for path in tmp_path.iterdir():
        assert path.read_bytes() == Path(original).with_name(path.name).read_bytes()


def test_our_updates_wait_for_the_reads_that_tensorflow_would_race_them_with():
    EXCHANGE["build"](tf, "references")
    graph_def = tf.get_default_graph().as_graph_def()

    def needed_by(name):
        return {node.name for node in tf.graph_util.extract_sub_graph(graph_def, [name]).node}

    for variable in tf.trainable_variables():
        readers = {op.name for op in variable.value().consumers()} & needed_by("train")
        update = "AssignSub" if variable.op.name == "embedding" else "ApplyAdam"
        assert readers and readers <= needed_by(f"train/update_{variable.op.name}/{update}")
