import numpy as np
import pytest

import gpugraph as tf
from gpugraph.formats.csv_fields import split_fields
from tests.golden.datasets.cases import example

MAKERS = {
    "i": (tf.int64, lambda random, count: random.integers(-(2**63), 2**63, count).tolist()),
    "f": (tf.float32, lambda random, count: random.normal(size=count).astype("float32").tolist()),
    "s": (tf.string, lambda random, count: [random.bytes(random.integers(0, 3)) + b"\0" for _ in range(count)]),
}


def run(fetch, feeds=None):
    with tf.Session() as sess:
        return sess.run(fetch, feeds)


@pytest.mark.parametrize("seed", range(9))
def test_random_examples_are_parsed_back(seed):
    random, most = np.random.default_rng(seed), (2, 4, 90)[seed % 3]
    rows = [{key: make(random, random.integers(most)) for key, (_, make) in MAKERS.items()} for _ in range(6)]
    serialized = [example(tf, **row) for row in rows]
    for key, (dtype, _) in MAKERS.items():
        lists, blank = [row[key] for row in rows], b"" if dtype is tf.string else 0
        width = max(map(len, lists))
        padded = [values + [blank] * (width - len(values)) for values in lists]
        sparse = tf.parse_example(serialized, {key: tf.VarLenFeature(dtype)})[key]
        dense = tf.parse_example(serialized, {key: tf.FixedLenSequenceFeature([], dtype, True)})[key]
        assert [each.tolist() for each in run([tf.sparse.to_dense(sparse, blank), dense])] == [padded, padded]


def test_damaged_examples_give_values_or_a_clear_error():
    random, good = np.random.default_rng(0), example(tf, i=[1, 300], f=[0.5] * 30, s=[b"abc"])
    fed = tf.placeholder(tf.string, [])
    parsed = tf.parse_single_example(fed, {key: tf.VarLenFeature(dtype) for key, (dtype, _) in MAKERS.items()})
    outcomes = set()
    with tf.Session() as sess:
        for _ in range(300):
            damaged = bytearray(good[: None if random.integers(4) else random.integers(1, len(good))])
            damaged[random.integers(len(damaged))] = random.integers(256)
            try:
                assert all(
                    len(each.values) == len(each.indices)
                    for each in sess.run(parsed, {fed: damaged and bytes(damaged)}).values()
                )
                outcomes.add("parsed")
            except tf.errors.InvalidArgumentError:
                outcomes.add("refused")
    assert outcomes == {"parsed", "refused"}


def test_unknown_fields_do_not_shift_long_float_lists():
    message = tf.train.Example.FromString(example(tf, f=[0.5] * 30))
    message.features.feature["f"].float_list.MergeFromString(b"\x10\x01")
    parsed = tf.parse_single_example(message.SerializeToString(), {"f": tf.FixedLenFeature([30], tf.float32)})
    assert run(parsed)["f"].tolist() == [0.5] * 30


def test_an_error_names_the_example_and_the_key():
    parsed = tf.parse_example([example(tf, n=[1]), b""], {"n": tf.FixedLenFeature([], tf.int64)}, None, ["a", "b"])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Name: b, Key: n, Index: 1.*is required"):
        run(parsed)


def test_a_record_is_split_into_fields_that_join_to_it_again_or_is_refused():
    random, accepted = np.random.default_rng(0), 0
    for _ in range(2000):
        record = bytes(random.choice(list(b'a]""'), random.integers(1, 8)).tolist())
        assert b"]".join(split_fields(record, b"]", use_quotes=False)) == record
        try:
            fields = split_fields(record, b"]", use_quotes=True)
        except ValueError:
            assert b'"' in record
            continue
        accepted += b'"' in record
        rest = record + b"]"
        for field in fields:
            spelled = b'"%s"]' % field.replace(b'"', b'""') if rest.startswith(b'"') else field + b"]"
            assert rest.startswith(spelled)
            rest = rest[len(spelled) :]
        assert not rest
    assert accepted > 50


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float16", "float64", "complex64"])
@pytest.mark.parametrize("order", "<>")
def test_raw_bytes_are_decoded_back(dtype, order):
    values = np.random.default_rng(0).integers(0, 200, (3, 5)).astype(np.dtype(dtype).newbyteorder(order))
    decoded = run(tf.decode_raw([row.tobytes() for row in values], dtype, little_endian=order == "<"))
    assert decoded.dtype == dtype and decoded.tolist() == values.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"field_delim": ";;"}, "only 1 char"),
        ({"select_cols": [1, 1]}, "strictly increasing"),
        ({"select_cols": [0, 1]}, "do not match"),
        ({"record_defaults": [[1, 2]]}, "at most one value"),
        ({"record_defaults": [[True]]}, "dtype bool"),
    ],
)
def test_bad_csv_settings_are_refused_at_once(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tf.decode_csv("1", **{"record_defaults": [[0]], **arguments})
