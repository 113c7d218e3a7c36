"""Wherever its ops are, a graph gives what it gives in one process, and a step takes few messages."""

import random

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.cluster.stages import Work, assign_stages
from tests.cluster.support import PS, PS1, WORKER, WORKER1, recorded_calls


def weights(name, *shape, **options):
    value = np.random.default_rng(len(name) + sum(shape)).normal(size=shape).astype(np.float32)
    return tf.get_variable(name, initializer=value / 2, **options)


def dense(x):
    hidden = tf.tanh(x @ weights("a", 3, 2000) + weights("b", 2000, use_resource=True))
    return tf.reduce_mean(tf.square(hidden @ weights("c", 2000, 1) / 50))


def embedding(x):
    start = tf.constant_initializer(0.5)
    table = tf.get_variable("table", [20, 3], initializer=start, partitioner=tf.fixed_size_partitioner(3))
    return tf.reduce_sum(tf.square(tf.nn.embedding_lookup(table, tf.argmax(x, 1) * 7) - x))


def branches(x):
    w, count = weights("w", 3), tf.Variable(0, trainable=False)
    step = tf.assign_add(count, 1)

    def inner():
        return tf.cond(step > 2, lambda: tf.sin(x * w), lambda: x + w)

    return tf.reduce_sum(tf.square(tf.cond(tf.equal(step % 2, 1), inner, lambda: x * w * w)))


def recurrence(x):
    w, table = weights("w", 3, 3), weights("table", 4, 3)
    states = tf.scan(lambda state, row: tf.tanh(state @ w + tf.gather(table, tf.argmax(row))), x, tf.zeros([1, 3]))
    return tf.reduce_sum(tf.square(states))


def loop_that_writes(x):
    w, total = weights("w", 3), tf.Variable(0.0, trainable=False)

    def body(i):
        with tf.control_dependencies([tf.assign_add(total, tf.to_float(i))]):
            return i + 1

    def looped():
        return tf.to_float(tf.while_loop(lambda i: i < 3, body, [0]))

    count = tf.cond(tf.reduce_sum(x) > -100, looped, lambda: 0.0)
    with tf.control_dependencies([count]):
        return tf.reduce_sum(tf.square(x * w)) * total.read_value()


def scattered(seed):
    """Puts each op on any task."""
    choose = random.Random(seed).choice
    return lambda op: op.device or choose([PS, PS1, WORKER, WORKER1])


def check_training(cluster, model, device, session):
    x = np.random.default_rng(0).normal(size=(4, 3))
    results = []
    for placing in (None, device):
        with tf.Graph().as_default(), tf.device(placing):
            fed = tf.placeholder(tf.float32, [None, 3])
            loss = model(fed)
            train = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.create_global_step())
            with session() if placing else tf.Session() as sess:
                sess.run(tf.global_variables_initializer())
                results.append(
                    [sess.run([loss, train], {fed: x})[0] for _ in range(4)] + sess.run(tf.global_variables())
                )
    tf.Session.reset(cluster.target())
    for expected, found in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


MODELS = [dense, embedding, branches, recurrence, loop_that_writes]


@pytest.mark.parametrize("model", MODELS)
def test_training_on_parameter_servers_follows_one_process(cluster, model):
    check_training(cluster, model, tf.train.replica_device_setter(cluster=cluster.spec), cluster.session)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "mode"), [(0, "off"), (1, "off"), (2, "always")])
@pytest.mark.parametrize("model", MODELS)
def test_any_placement_follows_one_process(cluster, model, seed, mode, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", mode)
    monkeypatch.setenv("CC", "none")
    check_training(cluster, model, scattered(seed), cluster.outsider if seed % 2 else cluster.session)


@pytest.mark.gpu
@pytest.mark.host_cuda
def test_a_worker_on_a_gpu_follows_one_process(cluster):
    if not tf.test.is_gpu_available():
        pytest.skip("needs a GPU")
    device = tf.train.replica_device_setter(2, "/job:ps/cpu:0", "/job:worker/gpu:0")
    check_training(cluster, branches, device, lambda: cluster.session(allow_soft_placement=True))


def calls_of_a_step(sess, fetches, feeds=None):
    sess.run(tf.global_variables_initializer())
    sess.run(fetches, feeds)
    with recorded_calls() as calls:
        sess.run(fetches, feeds)
    return calls


def test_a_step_calls_each_server_once_to_read_and_once_to_update(cluster):
    with tf.device(tf.train.replica_device_setter(cluster=cluster.spec)):
        x = fed = tf.placeholder(tf.float32, [None, 8])
        for _ in range(6):
            x = tf.layers.dense(x, 8, tf.tanh)
        train = tf.train.AdamOptimizer().minimize(tf.reduce_sum(x), tf.train.create_global_step())
    calls = calls_of_a_step(cluster.session(), train, {fed: np.ones((2, 8))})
    # Adam's powers and the global step wait for the updates on both servers, which takes one of them a third call.
    assert sorted(sum(call[0] == address for call in calls) for address in cluster.spec["ps"]) in ([2, 2], [2, 3])
    assert 0 <= sum(out + back for *_, out, back in calls) - 2 * 6 * (64 + 8) * 4 < 100


@pytest.mark.parametrize("optimizer", [tf.train.GradientDescentOptimizer, tf.train.AdamOptimizer])
@pytest.mark.parametrize("use_resource", [False, True])
def test_an_embedding_sends_only_the_rows_that_it_uses(cluster, optimizer, use_resource):
    with tf.device(tf.train.replica_device_setter(1)):
        table = tf.get_variable("table", [10_000, 16], use_resource=use_resource)
        ids = tf.placeholder(tf.int32, [None])
        loss = tf.reduce_sum(tf.square(tf.gather(table, ids * 2)))
        train = optimizer(0.1).minimize(loss)
    calls = calls_of_a_step(cluster.session(), train, {ids: [1, 5, 7]})
    assert len(calls) == 2
    assert sum(out + back for *_, out, back in calls) < 3 * 3 * 16 * 4
    assert not any(each.results for each in cluster.sessions_on("ps").values())  # no copy of the table is kept either


def test_a_large_value_goes_straight_from_one_task_to_another(cluster):
    with tf.device(PS):
        source = tf.Variable(tf.ones([100_000]))
    with tf.device(WORKER1):
        total = tf.reduce_sum(source)
    sess = cluster.outsider()
    calls = calls_of_a_step(sess, total)
    assert [call[1:] for call in calls] == [("run", 0, 0), ("take", 0, 400_000), ("run", 0, 4)]
    assert sess.run(total) == 100_000
    assert [len(each.results) for each in cluster.sessions_on("ps").values()] == [1]  # the earlier runs' are freed


def test_a_failed_assertion_on_one_task_stops_an_update_on_another(cluster):
    with tf.device(PS):
        count = tf.Variable(0)
    allowed = tf.placeholder(tf.bool, [])
    with tf.device(WORKER1):
        check = tf.group(tf.Assert(allowed, ["not allowed"]))
    with tf.control_dependencies([check]):
        add = count.assign_add(1)
    sess = cluster.session()
    sess.run(count.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)not allowed.*/job:worker/replica:0/task:1"):
        sess.run(add, {allowed: False})
    assert sess.run(add, {allowed: True}) == 1


def test_updates_wait_for_their_tasks_last_call():
    read, early_update, compute, update = range(4)
    items = [Work("ps", []), Work("ps", [read], is_update=True), Work("worker", [read]), Work("ps", [compute], True)]
    stages = assign_stages(items)
    assert [stages[each] for each in (read, compute, early_update, update)] == [0, 1, 2, 2]


def test_stages_respect_every_dependency():
    rng = random.Random(0)
    for _ in range(200):
        items = [
            Work(rng.randrange(3), set(rng.sample(range(index), min(index, rng.randrange(3)))), rng.random() < 0.2)
            for index in range(20)
        ]
        stages = assign_stages(items)
        for stage, item in zip(stages, items, strict=True):
            assert stage >= 0
            assert all(stages[each] + (items[each].task != item.task) <= stage for each in item.follows)
