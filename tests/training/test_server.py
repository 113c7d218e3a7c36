import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpugraph as tf


@pytest.fixture(autouse=True)
def no_sockets(monkeypatch):
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *arguments, **keywords: pytest.fail("The network was used."))


@pytest.fixture
def target():
    return tf.train.Server.create_local_server().target


def session_with(target, build, config=None):
    """A Session on a graph of its own, and what `build` made there."""
    with tf.Graph().as_default():
        return tf.Session(target, config=config), build()


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_are_shared_between_graphs_and_outlive_sessions(target, use_resource, each_tier):
    def build():
        weight = tf.Variable([1.0, 2.0], name="weight", use_resource=use_resource)
        return weight, weight.assign_add(weight * 2)

    first, (weight, triple) = session_with(target, build)
    second, (_, same_triple) = session_with(target, build)
    first.run(weight.initializer), first.run(triple), second.run(same_triple)
    assert first.run(triple).tolist() == [27, 54]
    first.close()
    assert second.run(same_triple).tolist() == [81, 162]
    elsewhere, (other, _) = session_with(tf.train.Server.create_local_server().target, build)
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value weight"):
        elsewhere.run(other)


def test_a_compiled_step_sees_another_sessions_restore(target, tmp_path, each_tier):
    weight = tf.Variable([1.0, 2.0])
    double, saver, first, second = (
        weight.assign_add(weight + 0),
        tf.train.Saver(),
        tf.Session(target),
        tf.Session(target),
    )
    first.run(weight.initializer)
    path = saver.save(second, tmp_path / "model")
    first.run(double), first.run(double), saver.restore(second, path)
    assert first.run(double).tolist() == [2, 4]


def test_random_streams_are_each_sessions_own(target):
    noise = tf.random_uniform([], seed=1)
    assert tf.Session(target).run(noise) == tf.Session(target).run(noise) == tf.Session().run(noise)


def test_named_queues_are_shared_and_a_close_ends_only_its_own_waits(target):
    def build():
        return tf.FIFOQueue(2, tf.int32, shared_name="jobs"), tf.FIFOQueue(2, tf.int32)

    (first, (jobs, private)), (second, (same_jobs, other)), (third, (more_jobs, _)) = (
        session_with(target, build, tf.ConfigProto(operation_timeout_in_ms=20_000)) for _ in range(3)
    )
    with ThreadPoolExecutor() as pool:
        served, cancelled = pool.submit(second.run, same_jobs.dequeue()), pool.submit(third.run, more_jobs.dequeue())
        first.run(private.enqueue(1))
        third.close()
        assert isinstance(cancelled.exception(), tf.errors.CancelledError | RuntimeError)
        first.run(jobs.enqueue(5))
        assert served.result() == 5
    assert second.run(other.size()) == 0


def test_reset_drops_one_container_and_aborts_the_sessions(target):
    def build(container):
        with tf.container(container):
            return tf.Variable(len(container), name="v"), tf.FIFOQueue(2, tf.int32, shared_name="q")

    def contents(container):
        sess, (variable, queue) = session_with(target, lambda: build(container))
        return sess.run(tf.is_variable_initialized(variable)) and sess.run(variable), sess.run(queue.size())

    for container in ("", "a", "bb"):
        sess, (variable, queue) = session_with(target, lambda: build(container))  # noqa: B023
        sess.run([variable.initializer, queue.enqueue(0)]), sess.run(variable)
    tf.Session.reset(target, ["a"])
    with pytest.raises(tf.errors.AbortedError, match="reset"):
        sess.run(variable)
    assert [contents(each) for each in ("", "a", "bb")] == [(0, 1), (False, 0), (2, 1)]
    tf.Session.reset(target)
    assert [contents(each) for each in ("", "bb")] == [(False, 0), (2, 1)]


def test_a_monitored_session_recovers_from_a_reset(target):
    train = tf.train.get_or_create_global_step().assign_add(1)
    with tf.train.MonitoredTrainingSession(target) as sess:
        assert [sess.run(train), sess.run(train), tf.Session.reset(target), sess.run(train)] == [1, 2, None, 1]


@pytest.mark.parametrize("other", [1, [1.0, 2.0]])
def test_another_kind_of_variable_under_one_name_is_refused(target, other):
    sess, variable = session_with(target, lambda: tf.Variable(1.0, name="v"))
    sess.run(variable.initializer)
    second, clash = session_with(target, lambda: tf.Variable(other, name="v"))
    with pytest.raises(tf.errors.InvalidArgumentError, match="'v' is float32 of shape"):
        second.run(clash.initializer)
    assert sess.run(variable) == 1


def test_a_worker_waits_for_its_chief(target):
    def work(is_chief, hooks):
        with tf.Graph().as_default():
            train = tf.train.get_or_create_global_step().assign_add(1)
            with tf.train.MonitoredTrainingSession(target, is_chief, hooks=hooks, max_wait_secs=20) as sess:
                return [sess.run(train) for _ in range(3)]

    with ThreadPoolExecutor() as pool:
        worker = pool.submit(work, False, [tf.train.GlobalStepWaiterHook(3)])
        assert work(True, []) + worker.result() == [1, 2, 3, 4, 5, 6]


def test_devices_go_by_the_name_of_the_clusters_one_task():
    server = tf.train.Server(tf.train.ClusterSpec({"worker": {3: "localhost:0"}}), job_name="worker", task_index=3)
    assert tf.train.Server(server.server_def).server_def == server.server_def
    with tf.device("/job:worker/task:3/cpu:0"):
        here = tf.Variable(1.0)
    with tf.device("/job:ps"):
        absent = tf.Variable(1.0)
    with tf.Session(server.target) as sess:
        sess.run(here.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError, match="/job:ps"):
            sess.run(absent.initializer)


def test_a_server_must_be_its_clusters_task():
    with pytest.raises(ValueError, match="job_name='ps'"):
        tf.train.Server({"worker": ["localhost:0"]}, job_name="ps")


@pytest.mark.gpu
@pytest.mark.host_cuda
def test_sessions_share_a_variable_on_a_gpu_that_a_queue_feeds(target):
    if not tf.test.is_gpu_available():
        pytest.skip("needs a GPU")

    def build():
        queue = tf.FIFOQueue(2, tf.float32, [[2]], shared_name="rows")
        row = queue.dequeue()
        with tf.device("/gpu:0"):
            weight = tf.Variable([1.0, 2.0], name="weight")
            return weight.initializer, queue.enqueue(weight * 2), weight.assign_add(row)

    (first, (initialize, enqueue, _)), (second, (_, _, add)) = session_with(target, build), session_with(target, build)
    first.run(initialize), first.run(enqueue), first.close()
    assert second.run(add).tolist() == [3, 6]
    tf.Session.reset(target)
