"""What runs when, and that nothing hangs. The time limits here only turn a hang into a failure."""

import gc
import itertools
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.inputs.datasets import threads
from tests.inputs.datasets.support import drain, elements_of, input_threads
from tests.processes import ROOT

Dataset = tf.data.Dataset
PATIENCE = 30
BRIEF = tf.RunOptions(timeout_in_ms=30)


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = input_threads()
    yield
    for thread in input_threads() - before:
        thread.join(PATIENCE)
        assert not thread.is_alive()


def next_of(dataset):
    return dataset.make_one_shot_iterator().get_next()


def gated():
    """A dataset whose generator waits for a gate, and the event that says that it waits."""
    waiting, gate = threading.Event(), threading.Event()

    def generate():
        waiting.set()
        assert gate.wait(PATIENCE)
        yield from range(3)

    return Dataset.from_generator(generate, tf.int64), waiting, gate


def never():
    return Dataset.range(5).repeat().prefetch(1).filter(lambda n: n < 0)


def test_without_prefetch_nothing_observable_runs_ahead():
    made, called = [], []

    def generate():
        for n in itertools.count():
            made.append(n)
            yield n

    numbers = Dataset.range(100).map(lambda n: tf.py_func(lambda x: called.append(x) or x, [n], tf.int64))
    element = next_of(Dataset.zip((numbers, Dataset.from_generator(generate, tf.int64).map(lambda n: n + 1))).batch(2))
    with tf.Session() as sess:
        sess.run(element), sess.run(element)
    assert made == called == [0, 1, 2, 3]


def test_prefetch_works_during_the_step_and_no_further_than_its_buffer():
    made, has_three = [], threading.Event()

    def generate():
        for n in itertools.count():
            made.append(n)
            if n == 2:
                has_three.set()
            yield n

    element = next_of(Dataset.from_generator(generate, tf.int64).prefetch(2))
    step = tf.py_func(lambda _: has_three.wait(PATIENCE), [element], tf.bool)
    with tf.Session() as sess:
        assert sess.run(step)
    assert made == [0, 1, 2]


def test_a_map_runs_while_a_step_holds_the_variables():
    gate, mapped = threading.Event(), threading.Event()

    def note(n, _):
        if n:
            mapped.set()
        return n

    def generate():
        yield 0
        assert gate.wait(PATIENCE)
        yield 1

    data = Dataset.from_generator(generate, tf.int64).map(
        lambda n: tf.py_func(note, [n, tf.random_uniform([])], tf.int64)
    )
    with tf.Session() as sess:
        sess.run(next_of(data.prefetch(1)))
        assert sess._visit([], lambda _: gate.set() or mapped.wait(PATIENCE))


def test_parallel_calls_run_at_once_and_keep_their_order():
    together = threading.Barrier(3, timeout=PATIENCE)

    def meet(n):
        together.wait()
        if n == 4:
            raise ValueError("four")
        return n

    results = elements_of(Dataset.range(9).map(lambda n: tf.py_func(meet, [n], tf.int64), 3))
    assert "four" in results.pop(4).message
    assert results == [0, 1, 2, 3, 5, 6, 7, 8]


def test_a_timeout_loses_no_element():
    data, _, gate = gated()
    element = next_of(data.batch(2))
    with tf.Session() as sess:
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(element, options=BRIEF)
        gate.set()
        assert [each.tolist() for each in drain(element, sess)] == [[0, 1], [2]]


def test_ctrl_c_loses_no_element(ctrl_c_raises):
    data, waiting, gate = gated()
    element, main = next_of(data), threading.get_ident()
    with tf.Session() as sess, ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyboardInterrupt):
            pool.submit(lambda: waiting.wait(PATIENCE) and signal.pthread_kill(main, signal.SIGINT))
            sess.run(element)
        gate.set()
        assert drain(element, sess) == [0, 1, 2]


def test_closing_cancels_a_run_that_waits_for_a_stuck_generator(monkeypatch):
    monkeypatch.setattr(threads, "_PATIENCE_SECONDS", 0.01)
    data, waiting, gate = gated()
    sess = tf.Session()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(sess.run, next_of(data.prefetch(1).batch(2)))
        assert waiting.wait(PATIENCE)
        sess.close()
        assert isinstance(run.exception(PATIENCE), tf.errors.CancelledError)
    gate.set()


@pytest.mark.parametrize(
    "build",
    [
        lambda: next_of(never()),
        lambda: next_of(never().map(lambda n: tf.py_func(abs, [n], tf.int64), 3).prefetch(1)),
        lambda: next_of(Dataset.range(3).interleave(lambda _: never(), 2)),
        lambda: next_of(Dataset.range(0).repeat(2**60)),
        lambda: Dataset.range(5).repeat().reduce(np.int64(0), tf.add),
    ],
)
def test_closing_ends_the_threads_of_a_pipeline_that_never_delivers(build, monkeypatch):
    monkeypatch.setattr(threads, "_PATIENCE_SECONDS", PATIENCE)
    before = input_threads()
    with tf.Session() as sess, pytest.raises(tf.errors.DeadlineExceededError):
        sess.run(build(), options=BRIEF)
    assert input_threads() <= before


def test_threads_end_when_a_session_is_dropped_even_after_an_error():
    element = next_of(Dataset.from_tensors("x").repeat().prefetch(1).map(tf.string_to_number))
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.Session().run(element)
    gc.collect()


def test_abandoned_passes_leave_no_threads_and_close_their_generators():
    closed = threading.Semaphore(0)

    def generate():
        try:
            yield from itertools.count()
        finally:
            closed.release()

    iterator = Dataset.from_generator(generate, tf.int64).prefetch(1).take(1).repeat(5).make_initializable_iterator()
    element = iterator.get_next()
    with tf.Session() as sess:
        sess.run(iterator.initializer), sess.run(element), sess.run(iterator.initializer)
        assert drain(element, sess) == [0] * 5
        assert all(closed.acquire(timeout=PATIENCE) for _ in range(6))


def test_a_stuck_generator_does_not_block_the_exit():
    program = """
import threading, gpugraph as tf
from gpugraph.inputs.datasets import threads
threads._PATIENCE_SECONDS = 0.01
def generate():
    yield 1
    threading.Event().wait()
sess = tf.Session()
print(sess.run(tf.data.Dataset.from_generator(generate, tf.int32).prefetch(2).make_one_shot_iterator().get_next()))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=os.environ, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"1", b"")


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(count):
        with tf.io.TFRecordWriter(tmp_path / "rows") as writer:
            for _ in range(count):
                writer.write(bytes(20_000))
        data = tf.data.TFRecordDataset(tmp_path / "rows").map(lambda raw: tf.decode_raw(raw, tf.uint8))
        tracemalloc.start()
        try:
            assert sum(elements_of(data.shuffle(50).batch(20).map(lambda rows: tf.shape(rows)[0]).prefetch(1))) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2000) < 1.5 * peak(200)


def test_a_parallel_map_keeps_one_stream_for_a_seeded_op_inside_a_loop():
    def drawn(x):
        count = tf.py_func(lambda x: np.int32(1), [x], tf.int32)
        return tf.while_loop(lambda i, _: i < count, lambda i, _: (i + 1, tf.random_uniform([], seed=1)), (0, 0.0))[1]

    alone, shared = (elements_of(Dataset.range(6).map(drawn, calls)) for calls in (1, 3))
    assert len(set(shared)) == 6
    assert shared == alone
