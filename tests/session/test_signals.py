"""A signal's handler sees all of a run's writes or none, and does not wait for a run that may never end."""

import itertools
import signal
import threading

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.ir.errors import OpFailed
from tests.interrupts import interrupted, signalled

pytestmark = pytest.mark.usefixtures("ctrl_c_raises")

BETWEEN = {
    "nothing": lambda x: x,
    "an op that is not compiled": lambda x: tf.cumprod([x])[0],
    "a branch": lambda x: tf.cond(x > 0, lambda: x, lambda: tf.cumprod([x])[0]),
    "a loop": lambda x: tf.while_loop(lambda y: y < x, lambda y: y + 1, [x - 2]),
    "a py_func": lambda x: tf.reshape(tf.py_func(np.copy, [x], x.dtype), []),
}


@pytest.fixture
def on_sigterm():
    """Sets the handler."""
    previous = signal.getsignal(signal.SIGTERM)
    yield lambda handler: signal.signal(signal.SIGTERM, lambda *_: handler())
    signal.signal(signal.SIGTERM, previous)


def two_counters(between):
    """A warm Session, a step that adds one to both counters, and the counters."""
    first, second = tf.Variable(0.0), tf.Variable(0.0)
    step = second.assign(between(first.assign_add(1.0) * 1.0))
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    sess.run(step)
    sess.run([first, second])
    return sess, lambda: sess.run(step), lambda: sess.run([first, second])


@pytest.mark.parametrize("between", BETWEEN)
def test_ctrl_c_leaves_whole_steps(between, every_tier):
    _, step, counters = two_counters(BETWEEN[between])
    for at_call in itertools.takewhile(lambda at_call: interrupted(step, at_call), itertools.count()):
        first, second = counters()
        assert first == second, f"torn at call {at_call}"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("between", BETWEEN)
def test_a_handler_that_returns_sees_whole_steps_and_costs_none(between, every_tier, on_sigterm):
    _, step, counters = two_counters(BETWEEN[between])
    seen = []
    on_sigterm(lambda: seen.append(counters()))
    sent = sum(1 for _ in itertools.takewhile(lambda at: signalled(step, at, signal.SIGTERM), itertools.count()))
    assert len(seen) == sent > 0
    assert all(first == second for first, second in seen)
    assert counters() == [sent + 2, sent + 2]


def test_a_table_and_a_variable_change_together(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    table, count = tf.contrib.lookup.MutableHashTable(tf.int64, tf.int64, -1), tf.Variable(np.int64(0))
    with tf.control_dependencies([table.insert(count + 0, count + 0)]):
        step = count.assign_add(1)
    sizes = [table.size(), count]
    with tf.Session() as sess:
        sess.run(count.initializer)
        sess.run(step)
        for _ in itertools.takewhile(lambda at: interrupted(lambda: sess.run(step), at), itertools.count()):
            assert len(set(sess.run(sizes))) == 1


def test_a_restore_sets_all_variables_or_none(tmp_path, on_sigterm):
    variables = [tf.Variable(0.0) for _ in range(3)]
    saver, seen = tf.train.Saver(), set()
    with tf.Session() as sess:
        sess.run([each.assign(1.0) for each in variables])
        path = saver.save(sess, str(tmp_path / "model"), write_meta_graph=False)
        on_sigterm(lambda: seen.add(tuple(sess.run(variables))))
        start = tf.global_variables_initializer()
        for at_call in itertools.count(0, 3):
            sess.run(start)
            if not signalled(lambda: saver.restore(sess, path), at_call, signal.SIGTERM):
                break
    assert seen == {(0, 0, 0), (1, 1, 1)}


def endless_loop(x):
    return tf.while_loop(lambda y: y > 0, lambda y: y + 1, [x])


def endless_wait(x):
    with tf.control_dependencies([x]):
        return tf.FIFOQueue(1, tf.float32, [[]]).dequeue()


def endless_py_func(x):
    return tf.reshape(tf.py_func(lambda _: threading.Event().wait(60), [x], x.dtype), [])


@pytest.mark.parametrize("endless", [endless_loop, endless_wait, endless_py_func])
@pytest.mark.parametrize("follows_a_write", [False, True])
def test_ctrl_c_ends_what_would_never_end(endless, follows_a_write, each_tier):
    first, second = tf.Variable(1.0), tf.Variable(1.0)
    step = second.assign(endless(first.assign_add(1.0) if follows_a_write else first))
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=60_000)) as sess:
        sess.run(tf.global_variables_initializer())
        ctrl_c = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
        with pytest.raises(KeyboardInterrupt) as raised:
            ctrl_c.start()
            sess.run(step)
        timeouts = TimeoutError, OpFailed, tf.errors.OpError
        assert not isinstance(raised.value.__context__, timeouts), "it came only after the time limit"
        assert sess.run([first, second]) == [1, 1]


def test_a_handlers_own_exception_is_not_taken_for_an_ops(on_sigterm):
    def handler():
        raise ValueError("preempted")

    on_sigterm(handler)
    threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGTERM]).start()
    with tf.Session() as sess, pytest.raises(ValueError, match=r"^preempted$"):
        sess.run(endless_wait(tf.constant(0.0)))
