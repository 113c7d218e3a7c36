from pathlib import Path

import numpy as np
import pytest

import gpugraph as tf

GOLDEN = Path(__file__).parents[1] / "golden"


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def vocabulary(path, *words):
    path.write_text("\n".join(words) + "\n")
    return str(path)


def test_a_graph_with_the_first_table_ops_imports_runs_and_exports(tmp_path, graph):
    original = tf.GraphDef.FromString((GOLDEN / "old_tables.pb").read_bytes())
    tf.import_graph_def(original, name="")
    with tf.Session() as session:
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run("ids:0", {"words:0": ["ant"]})
        session.run("fill", {"path:0": vocabulary(tmp_path / "words", "ant", "bee")})
        assert session.run("ids:0", {"words:0": ["bee", "cat"]}).tolist() == [1, -1]
    assert list(graph.as_graph_def().node) == list(original.node)


def test_tables_of_one_file_are_one_table(tmp_path):
    path = vocabulary(tmp_path / "words", "ant", "bee")
    first, second = (tf.contrib.lookup.index_table_from_file(path) for _ in range(2))
    with tf.Session() as session:
        session.run(first.initializer)
        assert session.run(second.lookup(tf.constant(["bee"]))).tolist() == [1]


def test_a_table_that_is_made_in_a_loop_is_filled_outside_it(tmp_path):
    path = vocabulary(tmp_path / "words", "ant", "bee")
    ids = tf.map_fn(
        lambda word: tf.contrib.lookup.index_table_from_file(path).lookup(word), tf.constant(["bee", "x"]), tf.int64
    )
    with tf.Session() as session:
        session.run(tf.tables_initializer())
        assert session.run(ids).tolist() == [1, -1]


def test_a_dense_table_is_saved_and_restored(tmp_path):
    table = tf.lookup.experimental.DenseHashTable(tf.string, tf.float32, [0.0, 0.0], "", "$", 4)
    saver = tf.train.Saver()
    with tf.Session() as session:
        session.run(table.insert(list("abcde"), np.arange(10, dtype=np.float32).reshape(5, 2)))
        session.run(table.remove(["b"]))
        path = saver.save(session, str(tmp_path / "model"))
    with tf.Session() as session:
        saver.restore(session, path)
        assert session.run(table.size()) == 4
        assert session.run(table.lookup(["e", "b"])).tolist() == [[8, 9], [0, 0]]
