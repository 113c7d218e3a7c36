"""Runs that are killed or interrupted. tests/conformance/monitored_cases.py has TensorFlow's results."""

import signal
import sys
import threading

import pytest

import gpugraph as tf
from tests.processes import python

TRAINING = """
import os, signal, sys
import gpugraph as tf

weights = tf.Variable([1.0, -2.0])
step = tf.train.get_or_create_global_step()
train = tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum((weights - 3) ** 2), step)
final = tf.train.FinalOpsHook(weights)
hooks = [tf.train.StopAtStepHook(last_step=10), final]
with tf.train.MonitoredTrainingSession(checkpoint_dir=sys.argv[1], hooks=hooks, save_checkpoint_steps=4) as sess:
    while not sess.should_stop():
        print(done := sess.run([train, step])[1], flush=True)
        if str(done) in sys.argv[2:]:
            os.kill(os.getpid(), signal.SIGKILL)
print(final.final_ops_values.tobytes().hex())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_from_its_last_checkpoint(tmp_path):
    whole = python("-c", TRAINING, "whole", cwd=tmp_path).stdout.split()
    killed = python("-c", TRAINING, "broken", 6, cwd=tmp_path)
    assert killed.returncode == -signal.SIGKILL and killed.stdout.split() == whole[:6]
    assert python("-c", TRAINING, "broken", cwd=tmp_path).stdout.split() == whole[4:]


@pytest.mark.parametrize("open_session", [tf.train.MonitoredSession, lambda: tf.train.Supervisor().managed_session()])
def test_ctrl_c_does_not_wait_for_a_blocked_input_thread(open_session):
    tf.train.batch([tf.FIFOQueue(1, tf.int32, [[]]).dequeue()], 2)  # nothing fills or closes the first queue
    with pytest.raises(KeyboardInterrupt), open_session():
        threads = [each for each in threading.enumerate() if each.name.startswith("QueueRunner")]
        raise KeyboardInterrupt
    for thread in threads:
        thread.join(20)
    assert threads and not any(thread.is_alive() for thread in threads)


def test_a_run_raises_the_error_of_the_input_thread(tmp_path):
    line = tf.TextLineReader().read(tf.train.string_input_producer([str(tmp_path / "absent.csv")])).value
    batch = tf.train.batch([line], 2)
    sess = tf.train.MonitoredSession()
    for call in (lambda: sess.run(batch), sess.close):
        with pytest.raises(tf.errors.NotFoundError, match=r"absent\.csv"):
            call()


def test_a_worker_with_no_master_is_told_at_once():
    tf.Variable(1.0, name="weight")
    with pytest.raises(tf.errors.DeadlineExceededError, match=r"is_chief=True.*weight"):
        tf.train.MonitoredTrainingSession(is_chief=False)


def test_the_supervisors_threads_save_and_summarize(tmp_path):
    step = tf.train.get_or_create_global_step()
    tf.summary.scalar("twice", step * 2)
    train = step.assign_add(1)
    supervisor = tf.train.Supervisor(logdir=tmp_path, save_model_secs=0.01, save_summaries_secs=0.01)

    def tags():
        events = tf.train.summary_iterator(next(tmp_path.glob("events*")))
        return {value.tag for event in events for value in event.summary.value if event.step}

    def train_until_saved(sess):
        sess.run(train)
        saved = tf.train.latest_checkpoint(tmp_path)
        if saved and not saved.endswith("-0") and tags() == {"twice", "global_step/sec"}:
            supervisor.request_stop()

    tf.train.basic_train_loop(supervisor, train_until_saved)
    with tf.train.Supervisor(logdir=tmp_path).managed_session(start_standard_services=False) as sess:
        assert sess.run(step) == int(tf.train.latest_checkpoint(tmp_path).rpartition("-")[2]) > 0
