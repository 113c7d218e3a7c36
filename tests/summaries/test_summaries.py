import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpugraph as tf

ROOT = Path(__file__).parents[2]


def points(directory):
    events = [event for path in sorted(directory.glob("events.*")) for event in tf.train.summary_iterator(path)]
    return [(event.step, value.tag) for event in events for value in event.summary.value]


def summary(tag):
    return tf.Summary(value=[tf.Summary.Value(tag=tag, simple_value=1)])


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: tf.summary.scalar("s", [1.0, 2.0]), r"not the same shape: \[\] != \[2\] \(tag 's'\)"),
        (lambda: tf.summary.histogram("h", [1.0, np.nan]), "Nan in summary histogram for: h"),
        (lambda: tf.summary.histogram("h", [1.0, -np.inf]), "Infinity in summary histogram for: h"),
        (lambda: tf.summary.image("i", np.zeros((1, 2, 2, 2))), "1, 3 or 4 channels"),
        (lambda: tf.summary.merge([tf.summary.scalar("s", 1)] * 2), "Duplicate tag s"),
        (lambda: tf.summary.merge([b"junk"]), "Could not parse"),
    ],
)
def test_bad_values(build, words):
    op = build()
    with pytest.raises(tf.errors.InvalidArgumentError, match=words):
        tf.Session().run(op)


def test_histogram_leaves_its_variable_alone():
    variable, sess = tf.Variable([3.0, 1.0, 2.0]), tf.Session()
    sess.run(variable.initializer)
    assert tf.Summary.FromString(sess.run(tf.summary.histogram("h", variable))).value[0].histo.sum_squares == 14
    assert sess.run(variable).tolist() == [3, 1, 2]


def test_program_that_dies_loses_no_event(tmp_path):
    program = (
        "import os, sys, gpugraph as tf; writer = tf.summary.FileWriter(sys.argv[1]);"
        "writer.add_summary(tf.Summary(value=[{'tag': 'a'}]), 7); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True, cwd=ROOT)
    assert points(tmp_path) == [(7, "a")]


def test_writers_of_one_second_and_a_closed_one_lose_nothing(tmp_path):
    writers = [tf.summary.FileWriter(tmp_path), tf.summary.FileWriter(tmp_path)]
    for step in range(4):
        writers[step % 2].add_summary(summary("a"), step)
        writers[step % 2].close()
    assert sorted(points(tmp_path)) == [(step, "a") for step in range(4)]


def test_threads_share_a_cached_writer(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        pool.map(lambda step: tf.summary.FileWriterCache.get(tmp_path).add_summary(summary("a"), step), range(100))
    tf.summary.FileWriterCache.clear()
    assert (len(os.listdir(tmp_path)), sorted(points(tmp_path))) == (1, [(step, "a") for step in range(100)])


def test_mistakes_and_a_damaged_file(tmp_path):
    with tf.summary.FileWriter(tmp_path) as writer:
        with pytest.raises(TypeError, match=r"Session\.run"):
            writer.add_summary(tf.summary.scalar("s", 1))
        with pytest.raises(TypeError, match="Graph"):
            writer.add_graph(tf.Session())
    (path,) = tmp_path.iterdir()
    os.truncate(path, 20)
    with pytest.raises(tf.errors.DataLossError, match="tfevents"):
        points(tmp_path)


def test_example_goes_on_where_it_stopped(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path), "--steps", "125"])
    for _ in range(2):
        with tf.Graph().as_default():
            runpy.run_path(str(ROOT / "examples" / "save_and_restore.py"), run_name="__main__")
    assert [step for step, tag in points(tmp_path) if tag == "errors"] == list(range(1, 251))
    assert {path.stem for path in tmp_path.glob("*.index")} == {"line-150", "line-200", "line-250"}
    assert tf.train.load_variable(tmp_path, "model/bias") == pytest.approx(3, abs=0.1)
