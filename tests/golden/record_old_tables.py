"""Writes old_tables.pb, a graph with the first versions of the table ops. Run it with TensorFlow 1.15.5."""

from pathlib import Path

import tensorflow as tf

if __name__ == "__main__":
    ops = tf.raw_ops
    table = ops.HashTable(key_dtype=tf.string, value_dtype=tf.int64, name="table")
    path = tf.placeholder(tf.string, [], "path")
    ops.InitializeTableFromTextFile(table_handle=table, filename=path, key_index=-2, value_index=-1, name="fill")
    words = tf.placeholder(tf.string, [None], "words")
    ops.LookupTableFind(table_handle=table, keys=words, default_value=tf.constant(-1, tf.int64), name="ids")
    Path(__file__).with_name("old_tables.pb").write_bytes(tf.get_default_graph().as_graph_def().SerializeToString())
