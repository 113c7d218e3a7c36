import sys
import zlib
from functools import partial

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.kernels.strings import hashes, patterns
from gpugraph.inputs.parsing import conversions


@pytest.fixture(autouse=True)
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


@pytest.fixture
def without_re2(monkeypatch):
    monkeypatch.setitem(sys.modules, "re2", None)
    patterns._compiled.cache_clear()
    yield
    patterns._compiled.cache_clear()


@pytest.mark.parametrize("function", [hashes.fingerprint64, hashes.murmur64, partial(hashes.siphash, key=(3, -4))])
def test_a_batch_hashes_as_its_strings_do_alone(function):
    random = np.random.default_rng(0)
    sizes = random.permutation([*range(140), *range(140), *[0, 1, 2, 3, 4, 7, 8, 16, 64, 128] * 16, 1000])
    words = np.array([random.bytes(size) for size in sizes], object)
    assert function(words).tolist() == [function(np.array(word, object)).item() for word in words]


@pytest.mark.parametrize("pattern", ["b*", r"(\w)(y)?", "[[:punct:] ]+", "x$", ".", ""])
def test_common_patterns_do_not_need_re2(pattern, request):
    def replaced():
        return tf.regex_replace([" a  b,c ", "", "é,,x\n"], pattern, r"<\0>").eval().tolist()

    expected = replaced()
    request.getfixturevalue("without_re2")
    with tf.Graph().as_default(), tf.Session():
        assert replaced() == expected


@pytest.mark.parametrize("pattern", [r"\pL", "[[:^alpha:]]", r"\x{41}"])
def test_a_pattern_that_needs_re2_names_the_extra(pattern, without_re2):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"gpugraph\[re2\]"):
        tf.regex_replace("a1", pattern, "_").eval()


def test_a_pattern_that_only_python_has_works_with_re2_too():
    assert tf.regex_replace("ab ac", "a(?=c)", "_").eval() == b"ab _c"


def test_decompression_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(conversions, "MAX_DECODED_BYTES", 1500)
    with pytest.raises(tf.errors.InvalidArgumentError, match="limit of 1500 bytes"):
        tf.decode_compressed([zlib.compress(bytes(1000))] * 2, "ZLIB").eval()


def test_a_map_field_is_decoded_and_encoded():
    features = tf.train.Features(feature={key: tf.train.Feature(int64_list={"value": [1]}) for key in "ab"})
    sizes, values = tf.io.decode_proto([features.SerializeToString()], "tensorflow.Features", ["feature"], [tf.string])
    assert sizes.eval().tolist() == [[2]]
    (encoded,) = tf.io.encode_proto(sizes, values, ["feature"], "tensorflow.Features").eval()
    assert tf.train.Features.FromString(encoded) == features


def test_the_ngrams_of_an_empty_row_are_its_padding():
    rows = tf.strings.ngrams(tf.ragged.constant([["a"], []]), 2, pad_values=("<", ">"))
    assert tf.get_default_session().run(rows).to_list() == [[b"< a", b"a >"], [b"< >"]]


def test_sparse_tensors_of_unknown_rank_are_added(session):
    edges = tf.sparse_placeholder(tf.float32)
    total = tf.sparse_add(edges * tf.constant([[1.0], [2.0]]), edges)
    assert session.run(total.values, {edges: ([[0, 1], [1, 0]], [1.0, 1.0], [2, 2])}).tolist() == [2, 3]


def test_the_default_of_sparse_to_dense_is_a_scalar():
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be a scalar"):
        tf.sparse_to_dense([1], [3], 5, [0]).eval()
