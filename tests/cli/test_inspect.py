import os
from pathlib import Path

import numpy as np
import pytest

import gpugraph as tf
from gpugraph import cli
from gpugraph.cli import inspect
from gpugraph.formats.reader import StoredTensor

GOLDEN = Path(__file__).parents[1] / "golden"

LISTING = """\
name   shape       dtype    values   size
step   []          int64    1        8 B
w      [784, 500]  float32  392,000  1.5 MiB
words  [2]         string   2        ?
Tensors: 3. Values: 392,003. Size: 1.5 MiB.
"""


@pytest.fixture
def prefix(tmp_path):
    tf.Variable(tf.zeros([784, 500]), name="w")
    tf.Variable(np.int64(7), name="step")
    tf.Variable(["a", "b"], name="words")
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return tf.train.Saver().save(sess, tmp_path / "model", 7)


@pytest.mark.parametrize("name", ["", "model-7", "model-7.index", "model-7.meta", "model-7.data-00000-of-00001"])
def test_any_way_to_name_a_checkpoint_lists_it(prefix, tmp_path, name, capsys):
    assert cli.main(["inspect", str(tmp_path / name)]) == 0
    assert capsys.readouterr().out == f"{prefix}\n{LISTING}"


@pytest.mark.parametrize(
    ("path", "word"), [("saving/tensorflow-1.15.5/references/served", "Adam"), ("formats/v2/dtypes", "层/权重")]
)
def test_tensorflows_files(path, word, capsys):
    assert cli.main(["inspect", str(GOLDEN / path)]) == 0
    assert word in capsys.readouterr().out


def test_types_that_numpy_lacks_and_names_that_would_steer_a_terminal():
    rows = inspect.report({"a": StoredTensor(14, (3,)), "b\x1b": StoredTensor(21, ())}).splitlines()[1:3]
    assert [row.split() for row in rows] == [
        ["a", "[3]", "bfloat16", "3", "6", "B"],
        [r"b\x1b", "[]", "variant", "1", "?"],
    ]


def test_a_reader_that_leaves_early_causes_no_traceback(prefix, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        monkeypatch.setattr("sys.stdout", pipe)
        assert cli.main(["inspect", prefix]) == 1


def test_an_absent_or_damaged_checkpoint_is_explained(prefix, tmp_path, capsys):
    assert cli.main(["inspect", str(tmp_path / "model")]) == 2
    assert "model-7" in capsys.readouterr().err
    Path(f"{prefix}.index").write_bytes(b"damaged")
    assert cli.main(["inspect", prefix]) == 2
    assert "model-7.index" in capsys.readouterr().err
