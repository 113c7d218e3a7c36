"""Critical sections, and the other ops that depend on more than their inputs."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.framework.apply import apply_op


def incrementing(section, counter):
    def increment():
        # The Session lets other threads run during a py_func.
        return counter.assign(tf.py_func(lambda value: (time.sleep(0.001), value + 1)[1], [counter + 0], tf.int32))

    return section.execute(increment)


def test_sections_run_one_at_a_time():
    counter = tf.Variable(0, use_resource=True)
    section = tf.CriticalSection()
    steps = [incrementing(section, counter) for _ in range(2)]
    with tf.Session() as sess, ThreadPoolExecutor(4) as pool:
        sess.run(counter.initializer)
        assert sorted(np.ravel(list(pool.map(lambda _: sess.run(steps), range(8))))) == list(range(1, 17))


def test_a_section_in_a_loop():
    counter = tf.Variable(0, use_resource=True)
    section = tf.CriticalSection()
    loop = tf.while_loop(lambda n: n < 3, lambda n: section.execute(lambda: counter.assign_add(1) + 0 * n), [0])
    with tf.Session() as sess:
        sess.run(counter.initializer)
        assert sess.run(loop) == 3


def test_a_failed_run_gives_up_the_mutex():
    x = tf.placeholder(tf.float32)
    checked = tf.CriticalSection().execute(lambda: tf.check_numerics(x, "x"))
    with tf.Session() as sess:
        with pytest.raises(tf.errors.InvalidArgumentError):
            sess.run(checked, {x: np.nan})
        assert sess.run(checked, {x: 1}, tf.RunOptions(timeout_in_ms=5000)) == 1


def test_what_would_never_end_or_race_is_refused():
    counter = tf.Variable(0, use_resource=True)
    section = tf.CriticalSection()
    with pytest.raises(ValueError, match="within itself"):
        section.execute(lambda: section.execute(tf.no_op))
    section.execute(lambda: counter + 1)
    with pytest.raises(ValueError, match="exclusive_resource_access"):
        tf.CriticalSection().execute(lambda: counter + 1, exclusive_resource_access=False)


def test_abort_fails_the_run_and_not_the_process():
    with tf.Session() as sess, pytest.raises(tf.errors.AbortedError, match="enough"):
        sess.run(apply_op("Abort", error_msg="enough"))


def test_timestamp_is_the_time_of_the_run():
    now = tf.timestamp()
    with tf.Session() as sess:
        sess.run(now)
        before = time.time()
        assert before <= sess.run(now) <= time.time()
