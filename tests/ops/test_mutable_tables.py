import pytest

import gpugraph as tf


def test_items_are_inserted_replaced_and_removed():
    table = tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1)
    with tf.Session() as sess:
        assert sess.run(table.lookup("a")) == -1
        sess.run(table.insert(["a", "b", "c"], [1, 2, 3]))
        sess.run(table.insert("a", 7))
        sess.run(table.remove(["b", "absent"]))
        assert sess.run(table.lookup([["a", "b"], ["c", "d"]])).tolist() == [[7, -1], [3, -1]]
        assert sess.run(table.size()) == 2
        with pytest.raises(tf.errors.InvalidArgumentError, match="Expected shape"):
            sess.run(table.insert(["a", "b"], [1]))


def test_a_saver_restores_a_table_of_vectors(tmp_path):
    table = tf.contrib.lookup.MutableHashTable(tf.int64, tf.float32, [0.0, 0.0], name="seen")
    tf.contrib.lookup.MutableHashTable(tf.int64, tf.int64, 0, checkpoint=False)
    saver = tf.train.Saver()
    with tf.Session() as sess:
        sess.run(table.insert([4], [[1.0, 2.0]]))
        path = saver.save(sess, str(tmp_path / "model"))
        sess.run(table.insert([5], [[3.0, 4.0]]))
        saver.restore(sess, path)
        assert sess.run(table.lookup([4, 5])).tolist() == [[1, 2], [0, 0]]
    assert tf.train.list_variables(path) == [("seen-keys", [1]), ("seen-values", [1, 2])]
