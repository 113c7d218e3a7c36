import pytest

import gpugraph as tf
from gpugraph.framework.apply import apply_op
from tests.op_table.case import raw

lookup = tf.contrib.lookup


@pytest.fixture
def saved(tmp_path):
    def save(contents):
        path = tmp_path / "vocabulary.txt"
        path.write_bytes(contents)
        return str(path)

    return save


def initialized(fetches):
    with tf.Session() as session:
        session.run(tf.tables_initializer())
        return session.run(fetches)


@pytest.mark.parametrize("contents", [b"a\nb c\n", b"a\nb c", b"\xef\xbb\xbfa\r\nb c\r\n\r\n"])
def test_a_vocabulary_file_maps_both_ways(saved, contents):
    ids = lookup.index_table_from_file(saved(contents)).lookup(tf.constant(["b c", "a", "z"]))
    words = lookup.index_to_string_table_from_file(saved(contents)).lookup(ids)

    assert [each.tolist() for each in initialized([ids, words])] == [[1, 0, -1], [b"b c", b"a", b"UNK"]]


def test_columns_and_vocab_size_choose_the_items(saved):
    initializer = lookup.TextFileInitializer(saved(b"0.5,7\n1.5,8\n2.5,9\n"), tf.int64, 1, tf.float32, 0, 2, ",")
    keys, values = initialized(lookup.HashTable(initializer, 0).export())

    assert (keys.tolist(), values.tolist()) == ([7, 8], [0.5, 1.5])


@pytest.mark.parametrize(
    ("contents", "arguments", "message"),
    [
        (b"a\n\nb\n", {}, "line 2: it is empty"),
        (b"a\tb\nc\n", {"key_column_index": 1}, "line 2: it has no column 1"),
        (b"1\nx\n", {"key_dtype": tf.int64}, "line 2: .*not a number of the wanted type: x"),
        (b"a\n", {"vocab_size": 2}, "expected 2 but got 1"),
        ("a\n".encode("utf-16"), {}, "UTF-16"),
    ],
)
def test_a_bad_file_is_explained(saved, contents, arguments, message):
    table = lookup.index_table_from_file(saved(contents), **arguments)

    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        initialized(table.size())


def test_each_session_has_its_own_items():
    table = lookup.index_table_from_tensor(["a"])
    assert initialized(table.size()) == 1

    with pytest.raises(tf.errors.FailedPreconditionError, match="not initialized"):
        tf.Session().run(table.lookup(tf.constant("a")))


def test_a_table_is_filled_again_only_with_the_same_items():
    table = lookup.index_table_from_tensor(["a"])
    other = apply_op("InitializeTableV2", table.resource_handle, ["b"], tf.constant([0], tf.int64))
    with tf.Session() as session:
        session.run(table.init)
        session.run(table.init)

        with pytest.raises(tf.errors.FailedPreconditionError, match="different data"):
            session.run(other)


def test_the_initializer_op_of_older_graphs_fills_a_table():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["unused"], [0]), -1)
    with tf.Session() as sess:
        sess.run(raw(tf, "InitializeTableV2", table.resource_handle, tf.constant(["a", "b"]), tf.constant([1, 2])))
        assert sess.run(table.lookup(tf.constant(["b", "c"]))).tolist() == [2, -1]
