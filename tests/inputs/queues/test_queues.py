"""What waits on a queue, and what ends the wait. tests/conformance/queue_cases.py has TensorFlow's results."""

import _thread
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.inputs import handles
from gpugraph.inputs.queues.queue_ops import Queue

BRIEFLY = tf.RunOptions(timeout_in_ms=20)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as executor:
        yield executor


@pytest.fixture
def sess(pool):
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=20_000)) as session:
        yield session


def wait_until_blocked(sess, queue):
    sess.run(queue.size())
    state = sess._runtime.resources.find(handles._Handle, queue.queue_ref.op.name).array.item().state
    end = time.monotonic() + 20
    while not (state._taking or state._adding):
        assert time.monotonic() < end
        time.sleep(0.001)


def test_a_timeout_ends_a_wait_and_loses_nothing(sess):
    queue = tf.FIFOQueue(2, tf.int32, [[]])
    sess.run(queue.enqueue_many([[1, 2]]))
    for blocked in (queue.enqueue(3), queue.dequeue_many(3)):
        with pytest.raises(tf.errors.DeadlineExceededError, match="fifo_queue"):
            sess.run(blocked, options=BRIEFLY)
    assert sess.run(queue.size()) == 2
    assert sess.run(queue.dequeue_many(2)).tolist() == [1, 2]


def test_ctrl_c_ends_a_wait_and_loses_nothing(sess, pool, ctrl_c_raises):
    queue, weight = tf.RandomShuffleQueue(5, 0, tf.int32, [[]]), tf.Variable(0)
    sess.run([queue.enqueue(7), weight.initializer])
    step = weight.assign_add(tf.reduce_sum(queue.dequeue_many(2)))
    pool.submit(lambda: (wait_until_blocked(sess, queue), _thread.interrupt_main()))
    with pytest.raises(KeyboardInterrupt):
        sess.run(step)
    pool.submit(sess.run, queue.enqueue(1))
    assert pool.submit(sess.run, step).result() == 8


@pytest.mark.parametrize("build", [lambda queue: queue.dequeue(), lambda queue: tf.TextLineReader().read(queue)])
def test_closing_the_session_ends_every_wait(sess, pool, build):
    queue = tf.FIFOQueue(1, tf.string)
    blocked = build(queue)
    runs = [pool.submit(sess.run, blocked) for _ in range(2)]
    wait_until_blocked(sess, queue)
    sess.close()
    errors = {type(run.exception(20)) for run in runs}
    assert tf.errors.CancelledError in errors and errors <= {tf.errors.CancelledError, RuntimeError}


def test_a_blocked_step_lets_other_runs_use_its_variables(sess, pool, each_tier):
    queue, weight = tf.FIFOQueue(1, tf.float32, [[]]), tf.Variable(1.0)
    sess.run(weight.initializer)
    step = pool.submit(sess.run, weight.assign_add(queue.dequeue() * 2))
    wait_until_blocked(sess, queue)
    assert sess.run(weight.assign(10.0)) == 10
    sess.run(queue.enqueue(weight))
    assert step.result() == 30


@pytest.mark.parametrize("cancel, expected", [(False, [1, 2, 3]), (True, [1])])
def test_closing_a_queue_with_a_pending_enqueue(sess, pool, cancel, expected):
    queue = tf.FIFOQueue(1, tf.int32, [[]])
    pending = pool.submit(sess.run, queue.enqueue_many([[1, 2, 3]]))
    wait_until_blocked(sess, queue)
    sess.run(queue.close(cancel_pending_enqueues=cancel))
    assert sess.run(queue.dequeue_up_to(5)).tolist() == expected
    assert isinstance(pending.exception(), tf.errors.CancelledError) == cancel


def test_calls_of_many_threads_do_not_interleave(sess, pool):
    queue, rows, count = tf.FIFOQueue(3, tf.int32, [[]]), tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int32, [])
    enqueue, dequeue, sizes = queue.enqueue_many([rows]), queue.dequeue_many(count), random.Random(0)
    puts = [pool.submit(sess.run, enqueue, {rows: np.arange(10) + 10 * each}) for each in range(30)]
    taken = []
    while len(taken) < 300:
        taken += sess.run(dequeue, {count: min(sizes.randint(1, 25), 300 - len(taken))}).tolist()
    assert not any(put.exception() for put in puts)
    assert sorted(np.reshape(taken, [30, 10]).tolist()) == np.arange(300).reshape(30, 10).tolist()


def test_elements_are_the_queues_own(sess):
    queue, fed = tf.FIFOQueue(5, tf.float32, [[2]]), tf.placeholder(tf.float32)
    array = np.ones([2, 2], np.float32)
    sess.run(queue.enqueue_many(fed), {fed: array}), sess.run(queue.enqueue(fed), {fed: array[0]})
    array[:] = 0
    assert sess.run(queue.dequeue_many(3)).all()


def test_unseeded_queues_shuffle_differently(sess):
    queues = [tf.RandomShuffleQueue(99, 0, tf.int32, [[]]) for _ in range(2)]
    sess.run([queue.enqueue_many([np.arange(40, dtype=np.int32)]) for queue in queues])
    first, second = (each.tolist() for each in sess.run([queue.dequeue_many(40) for queue in queues]))
    assert first != second and sorted(first) == sorted(second) == list(range(40))


def test_closing_the_session_ends_runners_that_have_no_coordinator(sess):
    batch = tf.train.batch([tf.train.range_input_producer(3, shuffle=False).dequeue()], 4, num_threads=1)
    threads = tf.train.start_queue_runners()
    assert sess.run(batch).tolist() == [0, 1, 2, 0]
    assert tf.train.start_queue_runners() == []
    sess.close()
    tf.train.Coordinator().join(threads)
    assert not any(runner.exceptions_raised for runner in tf.get_collection("queue_runners"))


def test_a_damaged_file_gives_its_good_records_and_then_its_error(sess, tmp_path):
    path = tmp_path / "rows.tfrecord"
    with tf.python_io.TFRecordWriter(path) as writer:
        writer.write(b"good"), writer.write(b"bad!")
    path.write_bytes(path.read_bytes().replace(b"bad!", b"BAD!"))
    queue = tf.FIFOQueue(1, tf.string)
    read = tf.TFRecordReader().read_up_to(queue, 5).values
    sess.run(queue.enqueue(str(path)))
    assert sess.run(read).tolist() == [b"good"]
    with pytest.raises(tf.errors.DataLossError, match=r"rows\.tfrecord.*offset 20"):
        sess.run(read)


def test_a_handle_of_the_wrong_kind_is_refused(sess):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"handle of a {Queue.__name__}"):
        sess.run(tf.IdentityReader().read(tf.IdentityReader().reader_ref))


def test_the_step_behind_a_queue_is_compiled(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    rows = tf.train.batch(tf.train.slice_input_producer([np.ones([8, 3], np.float32)]), 4)
    loss = tf.reduce_mean(tf.tanh(tf.matmul(rows, tf.Variable(tf.ones([3, 2])))))
    train, metadata = tf.train.GradientDescentOptimizer(0.1).minimize(loss), tf.RunMetadata()
    with tf.train.MonitoredSession() as sess:
        sess.run(train)
        sess.run(train, options=tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), run_metadata=metadata)
    labels = {each.node_name: each.timeline_label for each in metadata.step_stats.dev_stats[0].node_stats}
    assert " in " in labels["MatMul"] and " in " in labels["GradientDescent/update_Variable/ApplyGradientDescent"]
    assert not any(thread.name.startswith("QueueRunner") for thread in threading.enumerate())
