from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import toolchain
from gpugraph.devices.jit import hotness
from tests.golden.datasets import cases
from tests.inputs.datasets.support import drain, elements_of

Dataset = tf.data.Dataset


def test_a_one_shot_iterator_starts_again_in_each_session():
    iterator = Dataset.range(3).make_one_shot_iterator()
    element = iterator.get_next()
    for _ in range(2):
        with tf.Session() as sess:
            assert sess.run([element, element * 10]) == [0, 0]
            assert drain(element, sess) == [1, 2]
            assert drain(element, sess) == []
    with pytest.raises(ValueError, match="it has no initializer"):
        _ = iterator.initializer


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.placeholder(tf.int64, []),
        lambda: tf.Variable(1, dtype=tf.int64),
        lambda: tf.contrib.lookup.index_table_from_tensor(["a"]).size(),
    ],
)
def test_a_one_shot_iterator_refuses_state(make):
    outer = make()
    with pytest.raises(ValueError, match="make_initializable_iterator"):
        Dataset.range(3).map(lambda n: n + outer).make_one_shot_iterator()


def test_an_initializer_takes_the_feeds_as_they_were():
    rows, size = tf.placeholder(tf.int64, [None]), tf.placeholder(tf.int64, [])
    iterator = Dataset.from_tensor_slices(rows).map(lambda n: n * size).batch(size).make_initializable_iterator()
    batch, fed = iterator.get_next(), np.arange(4)
    with tf.Session() as sess:
        with pytest.raises(tf.errors.FailedPreconditionError, match="has not been initialized"):
            sess.run(batch)
        sess.run(iterator.initializer, {rows: fed, size: 3})
        fed[:] = -1
        assert sess.run(batch).tolist() == [0, 3, 6]
        sess.run(iterator.initializer, {rows: [5], size: 2})
        assert [each.tolist() for each in drain(batch, sess)] == [[10]]


def test_a_fetched_element_is_the_callers_own():
    element = Dataset.from_tensors([1, 2]).cache().repeat().make_one_shot_iterator().get_next()
    with tf.Session() as sess:
        for _ in range(3):
            value = sess.run(element)
            assert value.tolist() == [1, 2]
            value[:] = 0


def test_a_reinitializable_iterator():
    iterator = tf.data.Iterator.from_structure(tf.int64, [None])
    element = iterator.get_next()
    with tf.Session() as sess:
        for size in (2, 3):
            sess.run(iterator.make_initializer(Dataset.range(6).batch(size)))
            assert sess.run(element).tolist() == list(range(size))
    with pytest.raises(TypeError, match="Expected output types"):
        iterator.make_initializer(Dataset.from_tensors([1.0]))
    with pytest.raises(TypeError, match="iterator's output shapes are"):
        iterator.make_initializer(Dataset.range(2))


def test_a_feedable_iterator():
    handle = tf.placeholder(tf.string, [])
    element = tf.data.Iterator.from_string_handle(handle, tf.int64, []).get_next()
    sources = [Dataset.range(3), Dataset.range(10, 13), Dataset.from_tensors(1.0)]
    with tf.Session() as sess:
        low, high, other = sess.run([tf.data.make_one_shot_iterator(each).string_handle() for each in sources])
        assert [sess.run(element, {handle: each}) for each in (low, high, low, high)] == [0, 10, 1, 11]
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"Expected elements of int64.*has float32"):
            sess.run(element, {handle: other})
        with pytest.raises(tf.errors.InvalidArgumentError, match="not the string_handle"):
            sess.run(element, {handle: "train"})


def test_get_next_in_a_branch_and_in_a_loop():
    iterator, wanted = Dataset.range(9).make_one_shot_iterator(), tf.placeholder(tf.bool, [])
    maybe = tf.cond(wanted, iterator.get_next, lambda: tf.constant(-1, tf.int64))
    _, total = tf.while_loop(lambda i, _: i < 3, lambda i, total: (i + 1, total + iterator.get_next()), (0, maybe))
    with tf.Session() as sess:
        assert [sess.run(maybe, {wanted: each}) for each in (True, False, True)] == [0, -1, 1]
        assert sess.run(total, {wanted: True}) == 2 + 3 + 4 + 5


def test_threads_share_an_iterator_without_loss():
    element = Dataset.range(600).shuffle(50).prefetch(3).make_one_shot_iterator().get_next()
    with tf.Session() as sess, ThreadPoolExecutor(4) as pool:
        shares = list(pool.map(lambda _: drain(element, sess), range(4)))
    assert Counter(each for share in shares for each in share) == Counter(range(600))


def test_a_false_static_shape_is_found_out():
    def mislabel(n):
        row = tf.range(n)
        row.set_shape([1])
        return row

    first, second = elements_of(Dataset.range(1, 3).map(mislabel))
    assert first == [0]
    assert "Expected an element of shapes (1,), but got [(2,)]" in second.message


def test_a_function_sees_a_resource_variable_now_and_another_as_it_was():
    live, frozen = tf.Variable(1, use_resource=True), tf.Variable(1, name="frozen")
    iterator = Dataset.range(3).map(lambda _: (live + 0, frozen + 0)).make_initializable_iterator()
    element = iterator.get_next()
    with tf.Session() as sess:
        sess.run(frozen.initializer), sess.run(iterator.initializer)
        with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value Variable"):
            sess.run(element)
        sess.run(live.initializer)
        assert sess.run(element) == (1, 1)
        sess.run([live.assign(2), frozen.assign(2)])
        assert sess.run(element) == (2, 1)


def test_a_function_finds_shared_variables_and_makes_none():
    with tf.variable_scope("outer"):
        tf.get_variable("scale", initializer=tf.constant(3, tf.int64))
    with tf.variable_scope("outer", reuse=True):
        iterator = (
            Dataset.range(3).map(lambda n: n * tf.get_variable("scale", dtype=tf.int64)).make_initializable_iterator()
        )
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer()), sess.run(iterator.initializer)
        assert drain(iterator.get_next(), sess) == [0, 3, 6]
    with pytest.raises(ValueError, match="'fresh' must be created outside"):
        Dataset.range(3).map(lambda n: tf.Variable(1, name="fresh"))


def test_an_error_names_the_node_in_the_function_and_keeps_the_users_exception():
    def fail(n):
        raise KeyError("mine")

    (error,) = elements_of(Dataset.range(1).map(lambda n: tf.py_func(fail, [n], tf.int64, name="culprit")))
    assert isinstance(error, tf.errors.UnknownError)
    assert f"node 'culprit' (PyFunc) of Dataset_map_lambda, built at {__file__}" in error.message
    assert isinstance(error.__cause__, KeyError)


def test_unseeded_passes_differ():
    first, second = elements_of(Dataset.range(50).shuffle(50).batch(50).repeat(2))
    assert sorted(first) == sorted(second) == list(range(50))
    assert first.tolist() != second.tolist()


def regression():
    x = np.random.default_rng(0).normal(size=(64, 3)).astype("float32")
    data = Dataset.from_tensor_slices(x).map(lambda row: (row, row[0] - 2 * row[2])).shuffle(64, seed=1).repeat()
    rows, targets = data.batch(16).prefetch(1).make_one_shot_iterator().get_next()
    w = tf.Variable(tf.zeros([3]), name="w")
    prediction = tf.reduce_sum(rows * w, 1, name="prediction")
    return w, tf.train.GradientDescentOptimizer(0.2).minimize(tf.reduce_mean(tf.square(prediction - targets)))


@pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")
def test_the_step_behind_an_iterator_is_compiled_once(monkeypatch):
    from gpugraph.devices.backends.cpu import native
    from gpugraph.devices.interpreter.interpreter import Interpreter

    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    monkeypatch.setattr(hotness, "_MIN_SECONDS", 0)
    monkeypatch.setattr(hotness, "_TRACING_SECONDS_PER_INSTRUCTION", 0)
    w, step = regression()
    with tf.Session() as sess:
        sess.run(w.initializer)
        plain, launches, run, launch = [], [], Interpreter._run, native.NativeLaunch.__call__
        monkeypatch.setattr(Interpreter, "_run", lambda self, *args: plain.append(self) or run(self, *args))
        monkeypatch.setattr(native.NativeLaunch, "__call__", lambda *args: launches.append(args[0]) or launch(*args))
        while not launches:
            sess.run(step)
            assert len(plain) < 1_000_000
        for _ in range(60):
            plain.clear(), launches.clear()
            sess.run(step)
        steps = [each._plan.program.instructions[index] for each in plain for index in each._span]
        assert {step.origin.type for step in steps} == {"OneShotIterator", "IteratorGetNext"}
        assert len(launches) == 1
        np.testing.assert_allclose(sess.run(w), [1, 0, -2], atol=1e-3)


def test_a_graph_with_an_iterator_is_saved_and_its_model_imported(tmp_path):
    w, step = regression()
    with tf.Session() as sess:
        sess.run(w.initializer), sess.run(step)
        weights = sess.run(w)
        prefix = tf.train.Saver().save(sess, str(tmp_path / "model"))
    tf.summary.FileWriter(str(tmp_path), sess.graph).close()
    (events,) = tmp_path.glob("events*")
    assert any(b"Dataset_map_lambda" in event.graph_def for event in tf.train.summary_iterator(str(events)))

    with tf.Session(graph=tf.Graph()) as sess:
        tf.train.import_meta_graph(prefix + ".meta").restore(sess, prefix)
        np.testing.assert_array_equal(sess.run("prediction:0", {"IteratorGetNext:0": np.eye(3)}), weights)
        assert np.isfinite(sess.run("prediction:0")).all()
    with tf.Session(graph=tf.Graph()) as sess:
        tf.train.import_meta_graph(prefix + ".meta", input_map={"IteratorGetNext:0": tf.eye(3)}).restore(sess, prefix)
        np.testing.assert_array_equal(sess.run("prediction:0"), weights)


def test_tensorflows_own_graph_is_imported():
    with tf.Session() as sess:
        tf.train.import_meta_graph(str(cases.META_GRAPH))
        assert sess.run("doubled:0", {"IteratorGetNext:0": [4]}) == [8]
        assert [each.tolist() for each in drain("doubled:0", sess)] == [[0], [2], [4]]
        sess.run("mapped/MakeIterator")
        assert {sess.run("mapped/IteratorGetNext:0") for _ in range(3)} == {1, 2, 3}
        sess.run("plain/MakeIterator")
        assert [each.tolist() for each in drain("plain/IteratorGetNext:0", sess)] == [[0, 1], [2]]


@pytest.mark.parametrize("source", ["generator", "py_func", "slices"])
def test_an_element_shares_no_memory_with_the_program(source):
    buffer = np.zeros(3)

    def refill():
        buffer[:] += 1
        return buffer

    dataset = {
        "generator": lambda: tf.data.Dataset.from_generator(lambda: (refill() for _ in range(4)), tf.float64),
        "py_func": lambda: tf.data.Dataset.range(4).map(lambda _: tf.py_func(refill, [], tf.float64)),
        "slices": lambda: tf.data.Dataset.from_tensor_slices([[1.0] * 3, [2.0] * 3]).cache().repeat(),
    }[source]()
    iterator = dataset.make_one_shot_iterator()
    pair = [iterator.get_next(), iterator.get_next()]
    with tf.Session() as sess:
        first, second = sess.run(pair)
        assert (first[0], second[0]) == (1, 2)
        first[:] = second[:] = -1
        assert [each[0] for each in sess.run(pair)] == ([1, 2] if source == "slices" else [3, 4])
