"""Ctrl-C, at each function call of a run in turn. The input that is left must be whole."""

import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpugraph as tf
from tests.interrupts import interrupted

pytestmark = pytest.mark.usefixtures("ctrl_c_raises")


@pytest.fixture(autouse=True)
def same_calls_in_every_run(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    monkeypatch.delenv("GPUGRAPH_DEBUG")  # the verifier's calls would be most of them


def rests_after_each_interrupt(prepare, take, drain):
    """What `drain` gives after `take` is interrupted, for every moment at which it can be."""
    rests = []
    for at_call in itertools.count():
        with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=20_000)) as sess:
            sess.run(prepare)
            if not interrupted(lambda: sess.run(take), at_call):
                assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
                return rests
            rests.append(drain(sess))


@pytest.mark.parametrize("kind", [tf.FIFOQueue, lambda size, *form: tf.RandomShuffleQueue(size, 0, *form)])
def test_a_queue_keeps_all_but_the_batch_that_was_taken(kind):
    queue = kind(9, tf.int32, [[]])
    fill, batch, rest = queue.enqueue_many([[1, 2, 3, 4, 5]]), queue.dequeue_many(2), queue.dequeue_many(queue.size())
    rests = rests_after_each_interrupt(fill, batch, lambda sess: len(set(sess.run(rest))))
    assert set(rests) == {5, 3}


def test_other_threads_can_still_use_the_variables():
    queue, total = tf.FIFOQueue(1, tf.int32, [[]]), tf.Variable(0)
    prepare, step = [queue.enqueue(5), total.initializer], total.assign_add(queue.dequeue())
    with ThreadPoolExecutor(1) as pool:
        totals = rests_after_each_interrupt(prepare, step, lambda sess: pool.submit(sess.run, total).result(20))
    assert set(totals) == {0, 5}


def test_a_reader_goes_on_in_its_file(tmp_path):
    (tmp_path / "text").write_text("a\nb\nc\nd\n")
    names, reader = tf.FIFOQueue(1, tf.string), tf.TextLineReader()
    with tf.control_dependencies([names.enqueue(str(tmp_path / "text"))]), tf.control_dependencies([names.close()]):
        first = reader.read(names)
    second, rest = reader.read(names), reader.read_up_to(names, 9).values
    rests = rests_after_each_interrupt(first, second, lambda sess: b"".join(sess.run(rest)))
    assert set(rests) == {b"bcd", b"cd"}


@pytest.mark.parametrize("kind", [tf.TextLineReader, tf.WholeFileReader])
def test_a_reader_loses_no_file_that_it_has_not_given(kind, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(name)
    names, reader = tf.FIFOQueue(2, tf.string, [[]]), kind()
    fill, read = names.enqueue_many([[str(tmp_path / name) for name in "ab"]]), reader.read(names).value
    produced = reader.num_records_produced()
    rests = rests_after_each_interrupt(fill, read, lambda sess: (sess.run(produced), sess.run(read)))
    assert set(rests) == {(0, b"a"), (1, b"b")}


def test_an_enqueue_that_waits_for_the_end_of_its_run_is_not_left_behind():
    queue = tf.FIFOQueue(1, tf.int32, [[]])
    fill, step, size = queue.enqueue(1), [queue.dequeue(), queue.enqueue(2)], queue.size()
    rest = queue.dequeue_many(size)
    rests = rests_after_each_interrupt(fill, step, lambda sess: (*sess.run(rest), sess.run(size)))
    assert set(rests) == {(1, 0), (2, 0)}


def test_a_dataset_starts_one_thread():
    iterator = tf.data.Dataset.range(3).repeat().make_initializable_iterator()
    element, before = iterator.get_next(), set(threading.enumerate())
    rests = rests_after_each_interrupt(iterator.initializer, element, lambda sess: sess.run(element))
    assert {0} <= set(rests) <= {0, 1}  # how many calls follow the wait depends on the thread
    for thread in set(threading.enumerate()) - before:
        thread.join(20)
        assert not thread.is_alive()
