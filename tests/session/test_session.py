import collections
import pickle
import sys

import numpy as np
import pytest

import gpugraph as tf


def next_line():
    return f"{__file__}:{sys._getframe(1).f_lineno + 1}"


@pytest.mark.usefixtures("each_tier")
def test_a_failed_run_names_the_node_and_the_line_and_leaves_the_session_usable():
    a, b = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    where = next_line()
    difference = tf.subtract(a, b, name="gap")
    sess = tf.Session()
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        sess.run(difference * 2, {a: np.ones((32, 10)), b: np.ones(32)})
    assert caught.value.message == (
        f"Incompatible shapes: [32,10] vs. [32]\n  node 'gap' (Sub) on /device:CPU:0, built at {where}"
    )
    assert (caught.value.op, caught.value.node_def.name) == (difference.op, "gap")
    assert pickle.loads(pickle.dumps(caught.value)).error_code == tf.errors.INVALID_ARGUMENT
    assert sess.run(difference * 2, {a: 3, b: 1}) == 4


@pytest.mark.usefixtures("each_tier")
def test_a_bad_index_stops_the_step_before_it_writes():
    table, rows = tf.Variable([1.0, 2.0]), tf.placeholder(tf.int32, [2])
    count = tf.Variable(0)
    step = tf.train.GradientDescentOptimizer(1.0).minimize(tf.gather(table, rows, name="pick") ** 2, count)
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)indices\[1\] = -7 .*'pick'"):
        sess.run(step, {rows: [0, -7]})
    assert (sess.run(table).tolist(), sess.run(count)) == ([1, 2], 0)


@pytest.mark.usefixtures("each_tier")
def test_an_uninitialized_variable_is_named_with_its_line():
    where = next_line()
    v = tf.Variable(1.0, name="late")
    sess = tf.Session()
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value late") as caught:
        sess.run(v + 1)
    assert where in caught.value.message
    sess.run(v.initializer)
    assert sess.run(v + 1) == 2


@pytest.mark.parametrize("dtype", [tf.float32, tf.int32, tf.bool, tf.string])
@pytest.mark.parametrize("value", [None, [None], np.array([None])])
def test_none_cannot_be_fed(dtype, value):
    where = next_line()
    x = tf.placeholder(dtype, name="pixels")
    with pytest.raises(TypeError, match="pixels") as caught:
        tf.Session().run(x, {x: value})
    assert where in str(caught.value)


def test_nan_can_be_fed():
    x = tf.placeholder(tf.float32)
    assert np.isnan(tf.Session().run(x, {x: [float("nan")]})).all()


def test_a_tensor_from_another_graph_is_named_with_its_line():
    with tf.Graph().as_default():
        where = next_line()
        stranger = tf.constant(1.0, name="stranger")
    local = tf.constant(1.0)
    for action in (lambda: local + stranger, lambda: tf.Session().run(stranger)):
        with pytest.raises(ValueError, match="stranger") as caught:
            action()
        assert where in str(caught.value)


@pytest.mark.usefixtures("each_tier")
def test_every_fetched_array_is_the_callers_own():
    x = tf.placeholder(tf.float32, [4])
    twice = [x * 2, x * 2]
    fetches = [x, tf.identity(x), *twice, tf.reshape(twice[0], [2, 2]), tf.shape(x), tf.zeros([4]), tf.range(4)]
    fed, sess = np.ones(4, np.float32), tf.Session()
    expected = [array.tolist() for array in sess.run(fetches, {x: fed})]
    for index, array in enumerate(results := sess.run(fetches, {x: fed})):
        assert not any(np.shares_memory(array, other) for other in [fed, *results[:index]])
        array[...] = 99
    assert [array.tolist() for array in sess.run(fetches, {x: fed})] == expected


@pytest.mark.usefixtures("each_tier")
def test_feeds_in_any_memory_layout():
    x = tf.placeholder(tf.float32, [3, 2])
    doubled, sess = x * 2, tf.Session()
    dense = np.arange(6, dtype=np.float32).reshape(3, 2)
    unaligned = np.frombuffer(b"\0" + dense.tobytes(), np.float32, offset=1).reshape(3, 2)
    for value in (
        np.asfortranarray(dense),
        dense[::-1],
        np.broadcast_to(dense[0], (3, 2)),
        dense.astype(">f4"),
        unaligned,
    ):
        np.testing.assert_array_equal(sess.run(doubled, {x: value}), 2 * value)


def test_strings_keep_every_byte():
    x = tf.placeholder(tf.string)
    assert tf.Session().run(x, {x: [b"a\0\0", "é"]}).tolist() == [b"a\0\0", "é".encode()]
    assert tf.Session().run(tf.constant(b"\0\0")) == b"\0\0"


def test_tuples_as_feed_keys_and_ordered_dicts_as_fetches():
    a, b = tf.placeholder(tf.int32), tf.placeholder(tf.int32)
    got = tf.Session().run(collections.OrderedDict(z=a - b, a=[a]), {(a, (b,)): (5, [2])})
    assert list(got.items()) == [("z", 3), ("a", [5])]


def test_a_tensor_cannot_be_fed_twice():
    x = tf.placeholder(tf.int32, name="x")
    with pytest.raises(ValueError, match="more than once"):
        tf.Session().run(x, {x: 1, "x:0": 2})


def test_make_callable():
    x = tf.placeholder(tf.int32)
    assert tf.Session().make_callable([x + 1], [x])(2) == [3]


def test_a_fetched_array_is_in_c_order_however_it_was_computed():
    x = tf.placeholder(tf.float32, [2, 3, 6, 6])
    convolved = tf.nn.conv2d(x, tf.ones([3, 3, 3, 4]), [1, 1, 1, 1], "SAME", data_format="NCHW")
    fetched = tf.Session().run([convolved, tf.transpose(x) + 1], {x: np.ones(x.shape)})
    assert all(each.flags.c_contiguous for each in fetched)
