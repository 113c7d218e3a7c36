"""Dtypes, shapes and constants. The expectations are what TensorFlow 1.15.5 gives."""

import copy

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.framework import nest


@pytest.mark.parametrize(
    ("spelling", "dtype"),
    [
        ("float", tf.float32),
        (float, tf.float32),
        ("double", tf.float64),
        (np.int64, tf.int64),
        (bool, tf.bool),
        (3, tf.int32),
        (np.dtype("S3"), tf.string),
        (object, tf.string),
    ],
)
def test_dtype_spellings(spelling, dtype):
    assert tf.as_dtype(spelling) is dtype is copy.deepcopy(dtype)
    assert dtype == spelling


@pytest.mark.parametrize("spelling", [None, "int", "foo", dict, 1.0])
def test_things_that_are_no_dtype(spelling):
    assert tf.float32 != spelling
    with pytest.raises(TypeError, match="Cannot convert"):
        tf.as_dtype(spelling)


def test_reprs():
    x, unknown = tf.placeholder("float", [None, 3], name="x"), tf.placeholder(tf.int32, name="u")
    assert [
        repr(x),
        str(x),
        repr(x.op),
        repr(x.shape),
        repr(unknown),
        str(unknown),
        str(x.dtype),
        str(x.shape[1:]),
    ] == [
        "<tf.Tensor 'x:0' shape=(?, 3) dtype=float32>",
        'Tensor("x:0", shape=(?, 3), dtype=float32)',
        "<tf.Operation 'x' type=Placeholder>",
        "TensorShape([Dimension(None), Dimension(3)])",
        "<tf.Tensor 'u:0' shape=<unknown> dtype=int32>",
        'Tensor("u:0", dtype=int32)',
        "<dtype: 'float32'>",
        "(3,)",
    ]


def test_unknown_dimensions_spread():
    known, unknown = tf.Dimension(6), tf.Dimension(None)
    assert [(2 * known // 4).value, (known + unknown).value, unknown == unknown, unknown < 3] == [3, None, None, None]
    assert np.prod(tf.TensorShape([2, 3])) == 6
    assert tf.TensorShape([None, 2]).merge_with([5, None]) == [5, 2]
    assert tf.TensorShape([None]) != tf.TensorShape([None])
    assert tf.TensorShape(None)[1:3].as_list() == [None, None]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1, tf.int32),
        (2**40, tf.int64),
        ([1, 2.0], tf.float32),
        (np.float64(1), tf.float64),
        ([np.float64(1)], tf.float32),
        ([], tf.float32),
        (1j, tf.complex128),
        (["a", b"b"], tf.string),
        (True, tf.bool),
    ],
)
def test_inferred_dtypes(value, dtype):
    assert tf.constant(value).dtype is dtype


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((None,), ValueError),
        (([1, None],), TypeError),
        (([[1], [1, 2]],), ValueError),
        ((1.5, tf.int32), TypeError),
        ((1, tf.bool), TypeError),
        (("a", tf.float32), TypeError),
        ((1, tf.string), TypeError),
        (([1, "a"],), TypeError),
        ((2**70,), TypeError),
        (({},), TypeError),
        (([1, 2, 3], None, [2]), ValueError),
    ],
)
def test_refused_constants(arguments, error):
    with pytest.raises(error):
        tf.constant(*arguments)


def test_a_constant_is_a_copy_and_repeats_its_last_item():
    source = np.array([1, 2])
    constants = [tf.constant(source), tf.constant([1, 2], shape=[2, 2])]
    source[0] = 9
    assert [value.tolist() for value in tf.Session().run(constants)] == [[1, 2], [[1, 2], [2, 2]]]


def test_static_values_may_be_partial():
    x = tf.placeholder(tf.float32, [None, 3, 4])
    shape = tf.stack([tf.shape(x)[0], 12])
    assert tf.get_static_value(tf.shape(x)[1]) is None  # as in TF
    assert tf.get_static_value(shape) is None
    assert tf.get_static_value(shape, partial=True).tolist() == [None, 12]
    assert tf.reshape(x, shape).shape.as_list() == [None, 12]
    assert tf.get_static_value(tf.placeholder_with_default(1, [])) is None


def test_a_cast_hides_a_shape_that_is_known_in_part():
    shape = tf.shape(tf.placeholder(tf.float32, [None, 3]))
    assert tf.fill(tf.cast(shape, tf.int64), 0).shape.as_list() == [None, None]


def test_shape_rules_see_constants_that_enter_a_loop():
    size = tf.size(tf.ones([2, 3]))
    tf.while_loop(lambda _: False, lambda _: tf.fill([size, 2], 0.0, "filled"), [tf.ones([6, 2])])
    assert tf.get_default_graph().get_tensor_by_name("while/filled:0").shape.as_list() == [6, 2]


@pytest.mark.parametrize(("invariant", "rows"), [(None, 2), ([tf.TensorShape([None, 3])], None)])
def test_indexed_slices_keep_their_row_count_in_a_loop_unless_told(invariant, rows):
    slices = tf.IndexedSlices(tf.ones([2, 3]), tf.constant([0, 1]), tf.constant([5, 3]))
    result = tf.while_loop(lambda _: False, lambda each: [each], [slices], invariant)
    assert (result.values.shape.as_list(), result.indices.shape.as_list()) == ([rows, 3], [rows])


def test_composites_are_leaves_unless_expanded():
    sparse, slices = tf.SparseTensor([[0]], [1.0], [2]), tf.IndexedSlices(tf.ones([1, 2]), tf.constant([0]))
    structure = {"a": sparse, "b": [slices, 3]}
    assert nest.flatten(structure) == [sparse, slices, 3]
    parts = [sparse.indices, sparse.values, sparse.dense_shape, slices.values, slices.indices, 3]
    assert nest.flatten(structure, expand_composites=True) == parts
    copy = nest.map_structure(tf.identity, structure, expand_composites=True)
    assert (copy["a"].values.op.inputs[0], copy["b"][0].dense_shape) == (sparse.values, None)
    with pytest.raises(ValueError, match="same nested structure"):
        nest.assert_same_structure(sparse, sparse.values, expand_composites=True)


def test_dicts_flatten_by_key_and_keep_their_order():
    structure = {"b": (1, [2]), "a": 3}
    assert nest.flatten(structure) == [3, 1, 2]
    assert list(nest.map_structure(lambda n: -n, structure).items()) == [("b", (-1, [-2])), ("a", -3)]
    with pytest.raises(ValueError, match="same nested structure"):
        nest.assert_same_structure(structure, {"b": 1, "a": 3})


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        (lambda n: [n], [None]),
        (lambda n: [n, 2 * n], [None, None]),
        (lambda n: tf.concat([[n, n], [3]], 0), [None, None, 3]),
        (lambda n: tf.concat([n, [3]], 0), None),
        (lambda n: tf.stack([n, n, n])[::2], [None, None]),
        (lambda n: tf.concat([[n, n], [3]], 0)[1:], [None, 3]),
    ],
)
def test_a_shape_made_of_sizes_of_unknown_rank_has_a_rank(sizes, expected):
    size = tf.placeholder(tf.int32)
    shape = tf.reshape(tf.placeholder(tf.float32), sizes(size)).shape
    assert (shape.as_list() if shape else None) == expected
