"""Tasks that start late, die, fall silent or come back, and connections that break."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.cluster.cancellation import Cancellation
from tests.cluster.support import PATIENCE, PS, PS1, Relay, wait_until


def counter(device=PS, shape=()):
    with tf.device(device):
        return tf.Variable(tf.zeros(shape, tf.int32), name="count")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_CLUSTER_TIMEOUT", "4")


@pytest.fixture
def relayed(make_cluster):
    """A cluster whose worker reaches the server through a Relay."""
    cluster = make_cluster(ps=1, worker=1, start=False)
    cluster.start("ps")
    with closing(Relay(cluster.spec["ps"][0])) as relay:
        cluster.spec["ps"] = [relay.address]
        cluster.start("worker")
        yield cluster, relay


def test_an_update_whose_reply_is_lost_is_applied_once(relayed):
    cluster, relay = relayed
    count = counter(shape=[1000])
    add = count.assign_add(tf.ones([1000], tf.int32))
    sess = cluster.session()
    sess.run(count.initializer)
    for step in range(1, 5):
        relay.loses_next_reply = step > 1
        assert set(sess.run(add)) == {step}
    assert relay.losses == 3


def test_a_cancelled_run_that_does_not_wait_makes_all_its_updates():
    counts = [counter("") for _ in range(3)]
    cancellation = Cancellation()
    cancellation.cancel(tf.errors.UnavailableError(None, None, "gone"))
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=10**6)) as sess:
        sess.run(tf.global_variables_initializer())
        with cancellation.heeded(None):
            assert sess.run([each.assign_add(1) for each in counts]) == [1, 1, 1]
            with pytest.raises(tf.errors.UnavailableError):
                sess.run(tf.FIFOQueue(1, tf.int32).dequeue())


def test_concurrent_updates_are_all_applied(cluster):
    count = counter()
    add = count.assign_add(1)
    sessions = [cluster.session(task=task) for task in range(2)]
    sessions[0].run(count.initializer)
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(lambda step: sessions[step % 2].run(add), range(120))) == list(range(1, 121))


@pytest.mark.slow
def test_a_task_says_which_it_waits_for(make_cluster, caplog):
    cluster = make_cluster(ps=1, worker=1, start=False)
    cluster.start("worker")
    count = counter()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(cluster.session().run, count.initializer)
        wait_until(lambda: f"Waiting for /job:ps/replica:0/task:0 at {cluster.spec['ps'][0]}" in caplog.text)
        cluster.start("ps")
        waiting.result(PATIENCE)


def test_a_time_limit_ends_the_wait_for_a_task(make_cluster):
    cluster = make_cluster(ps=1, start=False)
    with pytest.raises(tf.errors.DeadlineExceededError):
        cluster.session("ps", operation_timeout_in_ms=10).run(counter().initializer)


@pytest.mark.slow
def test_a_dead_server_is_unavailable_and_a_new_one_aborts(impatient, cluster):
    count = counter()
    sess = cluster.session()
    sess.run(count.initializer)
    cluster.stop("ps")
    with pytest.raises(tf.errors.UnavailableError, match="/job:ps/replica:0/task:0 at 127"):
        sess.run(count)
    cluster.start("ps")
    with pytest.raises(tf.errors.AbortedError, match="restarted"):
        sess.run(count)


@pytest.mark.slow
def test_both_ends_give_up_on_silence(impatient, relayed):
    cluster, relay = relayed
    with tf.device(PS):
        take = tf.FIFOQueue(1, tf.int32).dequeue()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(cluster.session().run, take)
        wait_until(lambda: cluster.is_waiting_on("ps"))
        relay.is_silent = True
        assert isinstance(waiting.exception(PATIENCE), tf.errors.UnavailableError)
    wait_until(lambda: not cluster.sessions_on("ps"))


def test_a_dead_clients_dequeue_takes_nothing(relayed):
    cluster, relay = relayed
    with tf.device(PS):
        queue = tf.FIFOQueue(1, tf.int32, shared_name="work")
    sess, other = cluster.session(), tf.Session(cluster.servers["ps", 0].target)
    with ThreadPoolExecutor() as pool, other:
        pool.submit(sess.run, queue.dequeue())
        wait_until(lambda: cluster.is_waiting_on("ps"))
        relay.close()
        wait_until(lambda: not cluster.is_waiting_on("ps"))
        other.run(queue.enqueue(1))
        assert other.run(queue.size()) == 1
        sess.close()


def regression(cluster, task, synchronous, num_tokens=-1):
    """One replica's graph."""
    worker = f"/job:worker/task:{task}"
    with tf.device(tf.train.replica_device_setter(cluster=cluster.spec, worker_device=worker)):
        step = tf.train.create_global_step()
        w, b = tf.Variable([0.0, 0.0], name="w"), tf.Variable(0.0, name="b")
        x = tf.placeholder(tf.float32, [None, 2])
        loss = tf.reduce_mean(tf.square(tf.reduce_sum(x * w, 1) + b - x[:, 0] * 3))
        optimizer, hooks = tf.train.GradientDescentOptimizer(0.1), []
        if synchronous:
            optimizer = tf.train.SyncReplicasOptimizer(optimizer, 2)
            hooks = [optimizer.make_session_run_hook(task == 0, num_tokens)]
        return x, loss, optimizer.minimize(loss, step), hooks


BATCHES = np.random.default_rng(0).normal(size=(5, 2, 4, 2))  # by step and replica


def test_synchronous_training_follows_one_process_on_the_joint_batch(cluster):
    def replica(task):
        with tf.Graph().as_default():
            x, loss, train, hooks = regression(cluster, task, synchronous=True, num_tokens=0)
            with tf.train.MonitoredTrainingSession(cluster.target(task=task), task == 0, hooks=hooks) as sess:
                return [sess.run([loss, train], {x: batch[task]})[0] for batch in BATCHES]

    with ThreadPoolExecutor() as pool:
        losses = np.mean(list(pool.map(replica, range(2))), axis=0)
    tf.Session.reset(cluster.target())
    x, loss, train, _ = regression(cluster, 0, synchronous=False)
    with tf.train.MonitoredTrainingSession(cluster.target()) as sess:
        expected = [sess.run([loss, train], {x: batch.reshape(-1, 2)})[0] for batch in BATCHES]
    np.testing.assert_allclose(losses, expected, rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("synchronous", [False, True])
@pytest.mark.parametrize("lost", [0, 1])
def test_monitored_training_goes_back_to_its_checkpoint(impatient, cluster, tmp_path, caplog, synchronous, lost):
    """The tokens are on the first server, so their queue must stay open if only the second is lost."""
    seen = [[], []]

    def replica(task):
        with tf.Graph().as_default():
            x, _, train, hooks = regression(cluster, task, synchronous)
            step = tf.train.get_global_step()
            options = {"hooks": hooks, "save_checkpoint_steps": 10**6, "save_summaries_steps": None}
            with tf.train.MonitoredTrainingSession(cluster.target(task=task), task == 0, tmp_path, **options) as sess:
                while len(seen[0]) < 20:
                    seen[task].append(sess.run([step, train], {x: BATCHES[0, task]})[0])
                    if task == 0 and len(seen[0]) == 10:
                        cluster.stop("ps", lost)
                        cluster.start("ps", lost)

    with ThreadPoolExecutor() as pool:
        for each in [pool.submit(replica, task) for task in range(2)]:
            each.result(PATIENCE)
    assert len(seen[0]) == 20
    assert "made, after this error" in caplog.text
    assert 0 < tf.train.load_variable(tmp_path, "global_step") < len(seen[0]) + len(seen[1]) - 5  # some were lost


def test_a_supervisor_waits_for_its_chief(cluster):
    def work(task):
        with tf.Graph().as_default():
            add = counter(PS1).assign_add(1)
            with tf.train.Supervisor(is_chief=task == 0).managed_session(cluster.target(task=task)) as sess:
                return sess.run(add)

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(work, [1, 0])) == [1, 2]
