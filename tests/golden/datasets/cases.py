"""Pipelines and parsers, with what TensorFlow makes of them: values, errors, static shapes and node names.

Record with TensorFlow 1.15.5: `python -m tests.golden.datasets.cases`.
"""

import collections
import gzip
import json
import os
import sqlite3
import tempfile
from pathlib import Path

import numpy as np

from tests.conformance.suite import plain

RECORD = Path(__file__).with_name("results.json")
META_GRAPH = RECORD.with_name("pipelines.meta")
LMDB = RECORD.resolve().with_name("pairs.mdb.gz")
Pair = collections.namedtuple("Pair", "left right")
MAX_ELEMENTS = 40


def feature(tf, values):
    kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
    message = tf.train.Feature()
    getattr(message, kind).value.extend(values)
    return message


def example(tf, **features):
    features = {key: feature(tf, values) for key, values in features.items() if values}
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString(deterministic=True)


def sequence_example(tf):
    message = tf.train.SequenceExample()
    message.context.feature["id"].CopyFrom(feature(tf, [7]))
    message.context.feature["tags"].CopyFrom(feature(tf, [b"a", b"b"]))
    message.feature_lists.feature_list["xy"].feature.extend([feature(tf, [1.0, 2.0]), feature(tf, [3.0, 4.0])])
    message.feature_lists.feature_list["words"].feature.extend([feature(tf, [1]), feature(tf, [2, 3, 4])])
    return message.SerializeToString(deterministic=True)


def write_files(tf):
    Path("a.txt").write_bytes(b"a1\n\na3\r\na4")
    Path("b.txt").write_bytes(b"b1\nb2\n")
    Path("b.gz").write_bytes(gzip.compress(b"b1\nb2\n"))
    Path("fixed.bin").write_bytes(b"HH112233F")
    Path("table.csv").write_bytes(b'n,x,name\n1,2.5,"a,""b""\nc"\n2,,NA\nx,1,bad\n4,1e3,d\n')
    for kind in ("", "GZIP", "ZLIB"):
        with tf.io.TFRecordWriter("rows" + kind, kind) as writer:
            for n in range(5):
                writer.write(example(tf, n=[n], raw=[bytes([n, 0, 255, 1])], x=[n / 2] * 20, words=list(range(n))))


def pipelines(tf):
    D, E, F = tf.data.Dataset, tf.data.experimental, tf.FixedLenFeature
    R, S = D.range, D.from_tensor_slices
    fixed = {"n": F([], tf.int64), "raw": F([], tf.string), "x": F([4, 5], tf.float32), "no": F([2], tf.int64, [8, 9])}
    ragged = {"words": tf.VarLenFeature(tf.int64)}

    def bad():
        return S(["1", "2", "x", "4", "5", "6"]).map(tf.string_to_number)

    def ranges():
        return R(6).map(lambda n: tf.range(n * 7 % 5))

    def copies(n):
        return D.from_tensors(n).repeat(n)

    def parse(record):
        row = tf.parse_single_example(record, fixed)
        return tf.cast(tf.decode_raw(row.pop("raw"), tf.uint8), tf.float32) / 255, row

    def generate(count=3, text=b"t"):
        for n in range(count):
            yield n, {"text": text * n, "row": [0.5] * n}

    def misbehave():
        yield from (1, [1, 2], "a", 2.5)
        raise KeyError("k")

    def with_outer(make, use):
        outer = make()
        return R(4).map(lambda n: use(n, outer))

    def table():
        return tf.contrib.lookup.index_table_from_tensor(["b", "a"])

    def counter():
        return tf.Variable(1, dtype=tf.int64, use_resource=True)

    def shuffled_twice():
        source = R(6).shuffle(6, seed=3)
        return D.zip((source, source.map(lambda n: n + 10))).repeat(2)

    def sparse():
        return tf.SparseTensor([[0, 1], [2, 0], [2, 2]], [1.0, 2.0, 3.0], [3, 4])

    return {
        "tensors": lambda: D.from_tensors(({"b": 1, "a": [1.0, 2.0]}, "s")),
        "slices": lambda: S((np.arange(6).reshape(3, 2), {"a": ["x", "y", "z"]}, Pair([1, 2, 3], [True] * 3))),
        "slices_of_a_list": lambda: S([[1, 2], [3, 4]]),
        "slices_of_nothing": lambda: S(np.zeros((0, 2))).repeat(),
        "slices_of_a_scalar": lambda: S(1),
        "slices_unequal": lambda: S(([1], [1, 2])),
        "range": lambda: R(2).concatenate(R(3, 5)).concatenate(R(9, 2, -3)).concatenate(R(5, 1)),
        "range_step_0": lambda: R(1, 2, 0),
        "generator": lambda: D.from_generator(generate, (tf.int32, {"text": tf.string, "row": tf.float32})).repeat(2),
        "generator_args": lambda: D.from_generator(
            generate, (tf.int64, {"text": tf.string, "row": tf.float64}), ([], {"text": [], "row": [None]}), (2, "ab")
        ),
        "generator_errors": lambda: D.from_generator(misbehave, tf.int32, []),
        "map_structures": lambda: R(3).map(lambda n: [n, {"k": [n, n]}, 1.5]).map(lambda a, b, c: Pair(b["k"], c)),
        "map_named_tuple": lambda: S(Pair([1, 2], [3, 4])).map(lambda pair: pair.left * pair.right),
        "map_parallel": lambda: R(9).map(lambda n: tf.py_func(lambda x: x * x, [n], tf.int64), 3),
        "map_none": lambda: R(2).map(lambda n: None),
        "map_captures": lambda: with_outer(lambda: tf.constant([5, 6, 7, 8]), lambda n, c: (c[n] * c, c)),
        "map_cond": lambda: with_outer(lambda: tf.constant(True), lambda n, c: tf.cond(c, lambda: -n, lambda: n)),
        "map_cond_gives_outer": lambda: with_outer(
            lambda: tf.constant(9, tf.int64), lambda n, c: tf.cond(n > 1, lambda: c, lambda: n)
        ),
        "map_loop": lambda: with_outer(
            lambda: tf.constant(1, tf.int64), lambda n, c: tf.while_loop(lambda i: i < n * 3, lambda i: i * 2 + c, [c])
        ),
        "map_variable": lambda: with_outer(lambda: tf.Variable(5, dtype=tf.int64), lambda n, v: n + v),
        "map_writes_variable": lambda: with_outer(counter, lambda n, v: (v.assign_add(n), v * 10)),
        "map_table": lambda: with_outer(table, lambda n, t: t.lookup(tf.gather(["a", "b", "c", "a"], n))),
        "map_makes_table": lambda: S(["a", "c"]).map(lambda key: table().lookup(key)),
        "map_assert": lambda: R(3).map(lambda n: (tf.assert_less(n, np.int64(2)), n)[1]),
        "map_random": lambda: R(3).map(lambda n: (tf.random_uniform([]), tf.random_normal([2], seed=7))).repeat(2),
        "filter": lambda: R(20).filter(lambda n: tf.equal(n % 3, 1)),
        "filter_not_bool": lambda: R(2).filter(lambda n: n),
        "flat_map": lambda: R(4).flat_map(lambda n: R(n).map(lambda m: m + 10 * n)),
        "flat_map_not_dataset": lambda: R(2).flat_map(lambda n: n),
        "interleave": lambda: R(7).interleave(copies, 3, 2),
        "interleave_wide": lambda: R(1, 4).interleave(copies, 8, num_parallel_calls=2),
        "interleave_narrow": lambda: S([3, 0, 5, 1, 0, 0, 2]).interleave(lambda n: S(tf.range(n) + 10 * n), 2),
        "parallel_interleave": lambda: R(7).apply(E.parallel_interleave(copies, 3, 2)),
        "zip": lambda: D.zip({"a": R(9), "b": (R(5).batch(2), S(["x", "y", "z", "w"]))}),
        "enumerate": lambda: S(["a", "b"]).enumerate(5),
        "concatenate_shapes": lambda: D.from_tensors([1, 2]).concatenate(D.from_tensors([3])),
        "concatenate_types": lambda: R(2).concatenate(S([1.0])),
        "take_skip_shard": lambda: R(50).skip(3).shard(4, 1).take(7).take(-1).repeat(2),
        "skip_all": lambda: R(5).skip(-1),
        "shard_outside": lambda: R(5).shard(2, 2),
        "cache": lambda: R(4).map(lambda n: tf.random_uniform([])).cache().repeat(2),
        "cache_file": lambda: ranges().map(lambda v: (v, tf.random_uniform([]), "s")).cache("cached").repeat(2),
        "prefetch": lambda: R(7).prefetch(2).batch(2).prefetch(E.AUTOTUNE).take(3).prefetch(0),
        "shuffle": lambda: R(12).shuffle(100),
        "shuffle_small_buffer": lambda: R(30).shuffle(4, seed=7),
        "shuffle_then_repeat": lambda: R(10).shuffle(4, seed=7).repeat(3),
        "shuffle_repeat_once": lambda: R(10).shuffle(4, seed=7).repeat(1),
        "shuffle_batch_repeat": lambda: R(10).shuffle(6).batch(4).repeat(3),
        "repeat_then_shuffle": lambda: R(10).repeat(3).shuffle(6),
        "shuffle_same_each_time": lambda: R(10).shuffle(4, 7, False).repeat(2),
        "shuffle_and_repeat": lambda: R(10).apply(E.shuffle_and_repeat(4, 3, seed=7)),
        "shuffle_ragged": lambda: ranges().shuffle(3, seed=1),
        "shuffle_in_two_branches": shuffled_twice,
        "shuffle_buffer_0": lambda: R(3).shuffle(0),
        "batch": lambda: R(17).batch(2).batch(3, drop_remainder=True),
        "batch_ragged": lambda: ranges().batch(2),
        "batch_0": lambda: R(3).batch(0),
        "map_and_batch": lambda: R(7).apply(E.map_and_batch(lambda n: n * 2, 3, drop_remainder=True)),
        "padded_batch": lambda: ranges().map(lambda v: (v, tf.as_string(v), 1)).padded_batch(4, ([None], [5], [])),
        "padded_values": lambda: ranges().map(lambda v: {"v": [v]}).padded_batch(2, {"v": [2, -1]}, {"v": np.int64(9)}),
        "padded_too_small": lambda: ranges().padded_batch(2, [2]),
        "padded_wrong_rank": lambda: ranges().padded_batch(2, []),
        "unbatch": lambda: R(7).batch(3).map(lambda v: {"a": v, "b": (v[:, None] * [1, 2],)}).unbatch(),
        "window": lambda: R(9).window(3, 2, 2).flat_map(lambda window: window.batch(3)),
        "window_pairs": lambda: R(12).enumerate().window(2, 5, 1, True).flat_map(lambda a, b: D.zip((a, b)).batch(9)),
        "scan": lambda: R(5).apply(E.scan(np.int64(1), lambda total, n: (total + n, (n, total)))),
        "counter": lambda: E.Counter(3, 2).apply(E.take_while(lambda n: n < 12)),
        "take_while": lambda: R(30).apply(E.take_while(lambda n: tf.not_equal(n, 9))),
        "group_by_window": lambda: R(11).apply(E.group_by_window(lambda n: -n % 3, lambda _, w: w.batch(9), 2)),
        "buckets": lambda: ranges().apply(E.bucket_by_sequence_length(tf.size, [2, 4], [2, 2, 1])),
        "buckets_to_boundary": lambda: ranges().apply(
            E.bucket_by_sequence_length(tf.size, [3, 7], [2, 2, 1], pad_to_bucket_boundary=True)
        ),
        "errors_pass": lambda: bad().shuffle(2, seed=1),
        "errors_in_skip_and_take": lambda: bad().skip(3).concatenate(bad().take(4)).concatenate(bad().shard(2, 1)),
        "errors_in_zip": lambda: D.zip((R(9), bad(), R(9))),
        "errors_not_cached": lambda: bad().cache().repeat(2),
        "errors_in_batch": lambda: bad().prefetch(1).batch(4),
        "errors_ignored": lambda: bad().flat_map(D.from_tensors).apply(E.ignore_errors()),
        "sparse_slices": lambda: S(sparse()).batch(2),
        "sparse_unbatch": lambda: D.from_tensors(sparse()).unbatch().map(tf.sparse.to_dense),
        "lines": lambda: tf.data.TextLineDataset(["a.txt", "b.txt"]),
        "lines_gzip": lambda: tf.data.TextLineDataset("b.gz", "GZIP"),
        "lines_in_turn": lambda: tf.data.TextLineDataset(["a.txt", "b.txt"], num_parallel_reads=2),
        "list_files": lambda: D.list_files(["*.txt", "./rows*"], shuffle=False),
        "list_files_shuffled": lambda: D.list_files("*"),
        "list_no_files": lambda: D.list_files("none*"),
        "fixed_records": lambda: tf.data.FixedLengthRecordDataset("fixed.bin", 2, 2, 1),
        "csv": lambda: E.CsvDataset("table.csv", [tf.int32, [9.0], "?"], header=True, na_value="NA"),
        "csv_columns": lambda: E.CsvDataset(["table.csv"], [[0.0]], header=True, select_cols=[1]),
        "records": lambda: tf.data.TFRecordDataset("rows").map(parse).batch(3),
        "records_gzip": lambda: tf.data.TFRecordDataset(S(["rowsGZIP"]), "GZIP").take(2),
        "records_sparse": lambda: (
            tf.data.TFRecordDataset("rowsZLIB", "ZLIB").map(lambda r: tf.parse_single_example(r, ragged)).batch(3)
        ),
        "records_batched": lambda: tf.data.TFRecordDataset("rows").batch(3).apply(E.parse_example_dataset(ragged)),
    }


def made(name, content):
    """A file that only some cases need."""
    Path(name).write_bytes(content)
    return name


def lmdb_file():
    """It has branch pages, and a value on pages of its own."""
    return made("pairs.mdb", gzip.decompress(LMDB.read_bytes()))


def experimental_pipelines(tf):
    D, E, C = tf.data.Dataset, tf.data.experimental, tf.contrib.data
    R, S = D.range, D.from_tensor_slices
    features = {"n": tf.FixedLenFeature([], tf.int64), "words": tf.VarLenFeature(tf.int64)}
    mixed = {"no": tf.FixedLenFeature([], tf.int64, 3), "m": tf.SparseFeature("words", "words", tf.int64, 9)}
    total = E.Reducer(lambda key: key * 100, lambda state, n: state + n, lambda state: (state, -state))

    def having(dataset, **settings):
        options = tf.data.Options()
        for name, value in settings.items():
            group = (
                options.experimental_threading
                if "thread" in name or "intra" in name
                else options.experimental_optimization
            )
            setattr(group, name, value)
        return dataset.with_options(options)

    def epochs():
        return R(5).shuffle(5, 1).repeat(3)

    def two():
        return [R(9), R(10, 19)]

    def parity(n):
        return tf.cast(n % 2, tf.int32)

    def table():
        return made("typed.csv", b'a,b,c,d\n1,2.5,x,3000000000\n2,,"y,z",1\n3,1,?,\n')

    def database():
        with sqlite3.connect("rows.db") as connection:
            connection.executescript("DROP TABLE IF EXISTS t; CREATE TABLE t (n, x, s)")
            connection.executemany("INSERT INTO t VALUES (?, ?, ?)", [(1, 0.5, "a"), (None, None, None), (-3, 2, "c")])
        connection.close()
        return "rows.db"

    def raw(op_type, spec, **arguments):
        dataset = E.from_variant(getattr(tf.raw_ops, op_type)(**arguments), spec)
        return having(dataset, apply_default_optimizations=False)  # TensorFlow cannot rewrite the first versions

    def older(op_type, **arguments):
        source = E.to_variant(R(5).map(tf.range if "Padded" in op_type else tf.identity))
        arguments.update(input_dataset=source, batch_size=2, output_shapes=[None])
        return raw(op_type, tf.TensorSpec(None, tf.int64), **arguments)

    def stop_at_two(n):
        return tf.reshape(tf.py_func(lambda n: next(iter([n] if n != 2 else [])), [n], tf.int64), [])

    class Evens(D):
        output_types, output_shapes, output_classes = tf.int64, tf.TensorShape([]), tf.Tensor

        def _as_variant_tensor(self):
            return E.to_variant(R(0, 7, 2))

        def _inputs(self):
            return []

    layout = {"header_bytes": 2, "record_bytes": 2, "footer_bytes": 1, "buffer_size": 9}
    text = tf.TensorSpec([], tf.string)
    sparse = tf.SparseTensorValue([[0, 1], [2, 0], [2, 1]], [1, 2, 3], [3, 2])
    return {
        "options_no_fusion": lambda: having(epochs(), shuffle_and_repeat_fusion=False).batch(15),
        "options_no_defaults": lambda: having(epochs(), apply_default_optimizations=False, autotune=False),
        "options_hints": lambda: having(
            epochs(), private_threadpool_size=2, max_intra_op_parallelism=1, map_fusion=True
        ),
        "options_through_zip": lambda: D.zip((epochs(), having(R(20), shuffle_and_repeat_fusion=False))),
        "options_contradict": lambda: having(having(R(2), autotune=True), autotune=False),
        "stopped_map": lambda: R(5).map(stop_at_two),
        "stopped_scan": lambda: R(5).apply(E.scan(0, lambda state, n: (state, stop_at_two(n)))),
        "stopped_map_and_batch": lambda: R(4).apply(E.map_and_batch(stop_at_two, 1, num_parallel_calls=1)),
        "subclass": lambda: Evens().batch(3),
        "random": lambda: E.RandomDataset(3).skip(1020).take(8),
        "sample": lambda: E.sample_from_datasets(two(), seed=3),
        "sample_weights": lambda: E.sample_from_datasets(two(), [0.8, 0.2]),
        "sample_varying": lambda: E.sample_from_datasets(two(), S([[0.9, 0.1], [0.2, 0.8]]).repeat(), seed=5),
        "sample_wrong_weights": lambda: E.sample_from_datasets(two(), [1.0]),
        "choose": lambda: E.choose_from_datasets([R(2), R(10, 15)], R(2).repeat()),
        "choose_outside": lambda: E.choose_from_datasets(two(), R(4)),
        "resample": lambda: R(40).apply(E.rejection_resample(parity, [0.8, 0.2], seed=3)),
        "resample_known": lambda: R(40).apply(E.rejection_resample(parity, [0.8, 0.2], [0.5, 0.5], seed=3)),
        "resample_one_class": lambda: R(9).apply(E.rejection_resample(parity, [1.0, 0.0], [0.5, 0.5], seed=3)),
        "group_by_reducer": lambda: R(9).apply(E.group_by_reducer(lambda n: -n % 3, total)),
        "unique": lambda: S(["a", "b", "a", "c", "b"]).apply(E.unique()),
        "unique_floats": lambda: S([1.0]).apply(E.unique()),
        "dense_to_sparse": lambda: R(6).map(tf.range).apply(E.dense_to_sparse_batch(2, [4])),
        "dense_to_sparse_open": lambda: (
            R(3).map(lambda n: tf.fill([n, 2], n)).apply(E.dense_to_sparse_batch(2, [None, 3]))
        ),
        "sliding": lambda: R(12).apply(C.sliding_window_batch(3, window_shift=2, window_stride=2)),
        "sparse_tensor_slices": lambda: D.from_sparse_tensor_slices(tf.SparseTensor.from_value(sparse)),
        "stats_without_aggregator": lambda: R(3).apply(E.latency_stats("a")).apply(E.bytes_produced_stats("b")),
        "to_device": lambda: R(3).apply(E.prefetch_to_device("/cpu:0")),
        "element_shape": lambda: R(5).batch(2).apply(C.assert_element_shape(tf.TensorShape([2]))),
        "sql": lambda: E.SqlDataset("sqlite", database(), "SELECT * FROM t", (tf.int32, tf.float64, tf.string)),
        "lmdb": lambda: C.LMDBDataset(lmdb_file()).map(lambda key, value: (key, tf.strings.length(value))).shard(10, 1),
        "make_csv": lambda: E.make_csv_dataset(table(), 2, label_name="a", na_value="?", num_epochs=2, shuffle_seed=1),
        "make_csv_columns": lambda: E.make_csv_dataset(
            table(), 2, None, [[9.0], tf.string], None, ["c", 1], shuffle=False
        ).take(3),
        "make_csv_unknown_label": lambda: E.make_csv_dataset(table(), 2, label_name="e"),
        "make_features": lambda: E.make_batched_features_dataset("rows", 2, features, label_key="n").take(4),
        "parse_sparse_features": lambda: tf.data.TFRecordDataset("rows").batch(3).apply(E.parse_example_dataset(mixed)),
        "matching_files_dataset": lambda: raw("MatchingFilesDataset", text, patterns=["./b.*", "./a*"]),
        "first_batch": lambda: older("BatchDataset", output_types=[tf.int64]),
        "first_padded_batch": lambda: older(
            "PaddedBatchDataset", padded_shapes=[np.int64([-1])], padding_values=[np.int64(9)]
        ),
        "first_fixed_records": lambda: raw("FixedLengthRecordDataset", text, filenames="fixed.bin", **layout),
    }


def experimental_fetches(tf):
    D, E = tf.data.Dataset, tf.data.experimental
    R = D.range

    def sizes():
        endless, unknown = R(3).repeat(), R(3).filter(lambda n: n > 0)
        finite = [R(9, 2, -3), endless.take(2), R(0).repeat(), R(7).shard(3, 1).cache(), R(7).window(3, 2, 2, True)]
        finite += [
            R(7).batch(2).repeat(2),
            R(7).batch(2, True).concatenate(R(7).skip(2).batch(2)),
            D.zip((endless, R(4))),
        ]
        others = [unknown.take(2), endless.skip(2), D.zip((endless, unknown)), endless.concatenate(unknown)]
        return [E.cardinality(each) for each in finite + others]

    def optionals():
        some, none = E.Optional.from_value((1, {"a": [2.0]})), E.Optional.none_from_structure(tf.TensorSpec([]))
        return some.has_value(), some.get_value(name="value"), none.has_value()

    def next_if_any(count):
        optional = E.get_next_as_optional(R(count).make_one_shot_iterator())
        return optional.get_value() if count else optional.has_value()

    def written():
        with tf.control_dependencies([E.TFRecordWriter("out", "GZIP").write(R(3).map(tf.as_string))]):
            return E.get_single_element(tf.data.TFRecordDataset("out", "GZIP").batch(9))

    return {
        "cardinality": sizes,
        "single_element": lambda: E.get_single_element(R(4).batch(9).map(lambda v: {"v": v})),
        "single_element_of_two": lambda: E.get_single_element(R(2)),
        "single_element_of_none": lambda: E.get_single_element(R(0)),
        "optionals": optionals,
        "next_as_optional": lambda: next_if_any(1),
        "next_as_optional_at_the_end": lambda: next_if_any(0),
        "record_writer": written,
        "unoptimized_shuffle": lambda: E.get_single_element(R(5).shuffle(5, 1).repeat(3).batch(15)),
    }


def fetches(tf):
    F, Sequence, Var = tf.FixedLenFeature, tf.FixedLenSequenceFeature, tf.VarLenFeature
    rows = [example(tf, i=[4, 1, -(2**40)], k=[5, 0, 2], f=[0.5, 1.5], s=[b"\0a\0"]), example(tf, f=[1.0] * 40), b""]
    features = {
        "all": {
            "i": F([3], tf.int64, [7, 8, 9]),
            "s": F([], tf.string, "?"),
            "f": Var(tf.float32),
            "z": Var(tf.string),
        },
        "padded": {"f": Sequence([2], tf.float32, True, -1.0), "s": Sequence([], tf.string, True)},
        "sparse_feature": {"m": tf.SparseFeature("k", "i", tf.int64, 9)},
        "missing": {"z": F([], tf.int64)},
        "wrong_count": {"i": F([2], tf.int64, [0, 0])},
        "wrong_stride": {"i": Sequence([2], tf.int64, True)},
        "wrong_type": {"i": Var(tf.float32)},
        "unknown_shape": {"i": F([None], tf.int64)},
        "int32": {"i": F([3], tf.int32)},
        "not_allow_missing": {"i": Sequence([], tf.int64)},
        "none": {},
    }
    context = {"id": F([], tf.int64), "tags": Var(tf.string), "no": F([1], tf.float32, [2.0])}
    lists = {"xy": Sequence([2], tf.float32), "words": Var(tf.int64), "no": Sequence([], tf.int64, True)}
    lines = ['1, 2 ,"a""b"', " 1,2e1, a ", "1,2", "1,,", '1,2,a"b', '1,2,"a"b', '1,2,"a', "1.5,2,", "0x1,1,", ",inf,NA"]
    lines += ["99999999999,1,", "", '"1","2",""', "1,2,a\n", '1,2,"a\nb"', "1_0,1,", "1,2,3,", '1,2,""""']

    def sequence(*features):
        return lambda: tf.parse_single_sequence_example(tf.constant(sequence_example(tf)), *features)

    cases = {
        "reduce": lambda: tf.data.Dataset.range(5).reduce(
            (np.int64(0), [1]), lambda s, n: (s[0] + n, tf.tile(s[1], [2]))
        ),
        "sequence": sequence(context, lists),
        "sequence_lists_only": sequence(None, lists),
        "sequence_missing": sequence(None, {"no": Sequence([], tf.int64)}),
        "sequence_wrong_count": sequence(None, {"words": Sequence([], tf.int64)}),
        "parse_no_examples": lambda: tf.parse_example(tf.constant([], tf.string), features["all"]),
        "parse_cut_example": lambda: tf.parse_single_example(tf.constant(rows[0][:-3]), features["all"]),
        "csv_options": lambda: tf.decode_csv(
            [['a;"b;1;c'], ["d;e;;f"]], ["", [np.float64(5)]], ";", False, None, "", [1, 2]
        ),
        "raw": lambda: [tf.decode_raw([[b"\1\2\0\4"], [b"abcd"]], t) for t in (tf.uint8, tf.int16, tf.float32)],
        "raw_big_endian": lambda: tf.decode_raw(b"\1\2\0\4", tf.int16, little_endian=False),
        "raw_empty": lambda: tf.decode_raw(["", ""], tf.int16),
        "raw_unequal": lambda: tf.decode_raw(["ab", "abc"], tf.uint8),
        "raw_odd": lambda: tf.decode_raw("abc", tf.int16),
        "matching_files": lambda: tf.matching_files(["b.*", "a.txt", "./none*"]),
        "matching_in_no_folder": lambda: tf.matching_files("none/*"),
    }
    for name, spec in features.items():
        cases["parse_single_" + name] = lambda spec=spec: tf.parse_single_example(tf.constant(rows[0]), spec)
        cases["parse_" + name] = lambda spec=spec: tf.parse_example(tf.constant(rows), spec)
    for line in lines:
        cases["csv " + line] = lambda line=line: tf.decode_csv(line, [[0], [], ["d"]], na_value="NA")
    return cases


def described(tf, structure):
    return [[each.dtype.name, str(each.shape)] for each in tf.nest.flatten(structure)]


def run_pipeline(tf, build):
    iterator = tf.data.make_initializable_iterator(build())
    element = iterator.get_next()
    found = {"nodes": [op.name for op in tf.get_default_graph().get_operations()], "static": described(tf, element)}
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.tables_initializer()])
        sess.run(iterator.initializer)
        found["values"] = values = []
        while len(values) < MAX_ELEMENTS and values[-1:] != ["OutOfRangeError"]:
            try:
                values.append(plain(sess.run(element)))
            except tf.errors.OpError as error:
                values.append(type(error).__name__)
    return found


def run_fetch(tf, build):
    tensors = build()
    nodes = [op.name for op in tf.get_default_graph().get_operations()]
    with tf.Session() as sess:
        return {"nodes": nodes, "static": described(tf, tensors), "values": plain(sess.run(tensors))}


def draws_around_branches(tf):
    """Maps whose random ops take their seeds from the graph's, in a `cond` or after one."""

    def draw():
        return tf.random_uniform([])

    def captures(n):
        outer = draw()
        return tf.cond(n > 0, lambda: tf.cond(n > 1, lambda: outer + draw(), draw) + draw(), lambda: outer * draw())

    def augmented(seed):
        image = tf.image.random_flip_left_right(tf.reshape(tf.range(16.0), [4, 4, 1]), seed=seed)
        return tf.image.random_brightness(tf.random_crop(image, [2, 2, 1], seed=seed), 0.5, seed=seed)

    def pipeline(step):
        return lambda: tf.data.Dataset.range(4).map(lambda n: (step(n), draw()))

    steps = {
        "two_results": lambda n: tf.cond(n > 1, lambda: (n + 1, n), lambda: (n, n)),
        "unknown_rank": lambda n: tf.cond(tf.py_func(lambda k: k > 1, [n], tf.bool), draw, lambda: draw() + 1),
        "nested": captures,
        "case": lambda n: tf.case([(n < 1, draw), (n < 2, lambda: draw() * 2)], default=lambda: 0.0),
        "assertion": lambda n: tf.tuple([n], control_inputs=[tf.assert_greater(n, -n - 1)])[0],
        "augmented": lambda n: augmented(None),
        "augmented_with_seed": lambda n: augmented(5),
    }
    return {"draw_" + name: pipeline(step) for name, step in steps.items()}


def all_cases(tf):
    cases = {name: (run_pipeline, build) for name, build in {**pipelines(tf), **experimental_pipelines(tf)}.items()}
    cases.update({name: (run_pipeline, build) for name, build in draws_around_branches(tf).items()})
    cases.update({name: (run_fetch, build) for name, build in {**fetches(tf), **experimental_fetches(tf)}.items()})
    return cases


def result(tf, run, build):
    """One case's outcome. Run it in an empty folder."""
    write_files(tf)
    with tf.Graph().as_default():
        tf.set_random_seed(42)
        try:
            return run(tf, build)
        except (TypeError, ValueError, tf.errors.OpError) as error:
            return {"error": type(error).__name__}


def export_pipelines(tf):
    with tf.Graph().as_default():
        data = tf.data.Dataset.range(3)
        tf.multiply(data.batch(1).make_one_shot_iterator().get_next(), 2, name="doubled")
        with tf.name_scope("plain"):
            data.batch(2).prefetch(1).make_initializable_iterator().get_next()
        with tf.name_scope("mapped"):
            data.map(lambda n: n + 1, 2).shuffle(2).repeat().make_initializable_iterator().get_next()
        tf.train.export_meta_graph(str(META_GRAPH))


if __name__ == "__main__":
    import tensorflow

    assert tensorflow.__version__ == "1.15.5" and not hasattr(tensorflow, "GPUGRAPH_VERSION")
    export_pipelines(tensorflow)
    record, recorded = RECORD.resolve(), []
    for case_name, case in all_cases(tensorflow).items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            recorded.append(f"{json.dumps(case_name)}: {json.dumps(result(tensorflow, *case))}")
    record.write_text("{\n" + ",\n".join(recorded) + "\n}\n")
