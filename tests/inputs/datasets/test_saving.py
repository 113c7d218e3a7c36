"""A restored iterator gives exactly what the saved one went on to give."""

import itertools

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.inputs.datasets import source_ops
from tests.conformance.suite import plain
from tests.golden.datasets import cases
from tests.inputs.datasets.support import drain

Dataset, experimental = tf.data.Dataset, tf.data.experimental
R = Dataset.range
RECORDED = cases.pipelines(tf) | cases.experimental_pipelines(tf)
QUICK = """
    shuffle_then_repeat shuffle_ragged interleave window_pairs group_by_window errors_in_batch lines_in_turn map_table
"""
SLOW = """
    tensors range zip take_skip_shard prefetch shuffle_batch_repeat shuffle_same_each_time shuffle_in_two_branches batch
    padded_batch unbatch scan take_while buckets errors_pass errors_in_zip errors_not_cached errors_ignored flat_map
    sparse_slices csv records_sparse list_files_shuffled map_variable map_captures random sample choose unique sliding
    group_by_reducer sql lmdb make_csv make_features options_no_fusion dense_to_sparse
"""


def saver_of(iterator):
    return tf.train.Saver([experimental.make_saveable_from_iterator(iterator)], max_to_keep=None)


def comparable(results):
    return [type(each).__name__ if isinstance(each, Exception) else plain(each) for each in results]


def check_resumes(build, directory, one_shot=False):
    """Saves before each element. Then a new graph is restored at some of those places, and never initialized."""

    def built():
        iterator = build().make_one_shot_iterator() if one_shot else build().make_initializable_iterator()
        return iterator, iterator.get_next(), saver_of(iterator)

    results = []
    with tf.Graph().as_default(), tf.Session() as sess:
        iterator, element, saver = built()
        sess.run([tf.global_variables_initializer(), tf.tables_initializer()])
        sess.run([] if one_shot else iterator.initializer)
        for step in itertools.count():
            saver.save(sess, f"{directory}/at", step, write_meta_graph=False, write_state=False)
            try:
                results.append(sess.run(element))
            except tf.errors.OutOfRangeError:
                break
            except tf.errors.OpError as error:
                results.append(error)
    assert results
    with tf.Graph().as_default(), tf.Session() as sess:
        _, element, saver = built()
        sess.run([tf.global_variables_initializer(), tf.tables_initializer()])
        for step in [*range(0, len(results), len(results) // 4 + 1), len(results)]:
            saver.restore(sess, f"{directory}/at-{step}")
            saver.restore(sess, saver.save(sess, f"{directory}/again", write_meta_graph=False, write_state=False))
            assert comparable(drain(element, sess)) == comparable(results[step:]), step


@pytest.mark.parametrize(
    "name", [*QUICK.split(), *(pytest.param(each, marks=pytest.mark.slow) for each in SLOW.split())]
)
def test_each_stage_resumes(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source_ops, "MAX_CHUNK_LENGTH", 4)
    cases.write_files(tf)
    (tmp_path / "saved").mkdir()
    check_resumes(RECORDED[name], "saved")


@pytest.mark.parametrize("one_shot", [False, True])
def test_unseeded_shuffles_resume_even_those_not_begun(one_shot, tmp_path):
    def build():
        inner = R(3).shuffle(3).interleave(lambda n: R(4 * n, 4 * n + 4).shuffle(3).prefetch(2), 2)
        return inner.shuffle(4).cache().concatenate(R(6).shuffle(6)).repeat(2).batch(3).prefetch(2)

    check_resumes(build, tmp_path, one_shot)


def test_a_map_on_threads_resumes(tmp_path):
    def build():
        return R(12).map(lambda n: tf.py_func(lambda x: x * x, [n], tf.int64, stateful=False), 3).prefetch(2)

    check_resumes(build, tmp_path)


def test_what_was_fed_to_the_initializer_is_restored(tmp_path):
    fed = tf.placeholder(tf.int32, [None])
    iterator = tf.data.Iterator.from_structure(tf.int32)
    start, element, saver = (
        iterator.make_initializer(Dataset.from_tensor_slices(fed)),
        iterator.get_next(),
        saver_of(iterator),
    )
    with tf.Session() as sess:
        sess.run(start, {fed: [4, 5, 6]}), sess.run(element)
        path = saver.save(sess, tmp_path / "model")
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(f"{path}.meta").restore(sess, path)
        assert drain(element.name, sess) == [5, 6]


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: Dataset.from_generator(lambda: [1], tf.int32), "Python generator"),
        (lambda: R(3).map(lambda n: tf.py_func(abs, [n], tf.int64)), "stateful py_func"),
        (lambda: R(3).flat_map(lambda n: R(2).map(lambda _: tf.random_uniform([]))), "random numbers"),
        (lambda: R(3).cache("cache"), "still being written"),
        (lambda: R(3).map(R).shuffle(3).flat_map(lambda inner: inner), "dataset that is no window"),
    ],
)
def test_what_cannot_be_saved_is_refused_and_goes_on(build, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    iterator = build().repeat(2).make_one_shot_iterator()
    element = iterator.get_next()
    with tf.Session() as sess:
        sess.run(element)
        with pytest.raises(tf.errors.FailedPreconditionError, match=f"cannot be saved.*{reason}"):
            saver_of(iterator).save(sess, "./model")
        sess.run(element)


def test_a_state_that_tensorflow_saved_is_refused():
    saver = saver_of(R(3).make_initializable_iterator())
    with tf.Session() as sess, pytest.raises(tf.errors.OpError, match=r"iterator.* that TensorFlow saved"):
        saver.restore(sess, cases.RECORD.with_name("iterator"))


def test_another_pipelines_state_or_a_damaged_one_is_refused():
    iterator = R(9).shuffle(4).make_one_shot_iterator()
    state = experimental.make_saveable_from_iterator(iterator).specs[0].tensor
    with tf.Session() as sess:
        sess.run(iterator.get_next())
        content = np.asarray(sess.run(state), object).item()
    for given, error, words in (
        (content, tf.errors.FailedPreconditionError, "another pipeline"),
        (content[:-5], tf.errors.DataLossError, "damaged"),
        (b"other", tf.errors.DataLossError, "TensorFlow saved"),
    ):
        with tf.Graph().as_default(), tf.Session() as sess:
            saveable = experimental.make_saveable_from_iterator(R(9).make_one_shot_iterator())
            fed = tf.placeholder(tf.variant)
            with pytest.raises(error, match=words):
                sess.run(saveable.restore([fed], None), {fed: given})
