"""What Sessions can do in a cluster."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.cluster import wire
from tests.cluster.support import PATIENCE, PS, PS1, WORKER1, free_addresses, recorded_calls, wait_until


def counter(device, name="count"):
    with tf.device(device):
        return tf.Variable(0, name=name)


@pytest.mark.parametrize("device", [PS1, "/job:ps", ""])
def test_two_graphs_share_a_variable(cluster, device):
    count = counter(device)
    cluster.session().run(count.initializer)
    with tf.Graph().as_default():
        add = counter(device).assign_add(2)
        assert [cluster.session(task=1).run(add), cluster.outsider("ps", 1).run(add)] == [2, 4]


def test_the_sessions_own_task_costs_no_message(cluster):
    with tf.device("/job:worker"), recorded_calls() as calls:
        doubled = tf.py_func(lambda x: x * 2, [tf.range(3)], tf.int32)
        item = tf.data.Dataset.from_generator(lambda: [5], tf.int32).make_one_shot_iterator().get_next()
        assert cluster.session(task=1).run(doubled + item).tolist() == [5, 7, 9]
    assert not calls


def test_a_python_function_runs_in_its_own_process(cluster):
    with tf.device(PS):
        result = tf.py_func(lambda x: x + 1, [tf.random_uniform([], 3, 4, tf.int32)], tf.int32) * 2
    assert cluster.outsider().run(result) == 8


@pytest.mark.parametrize(
    "value",
    [
        np.array([[b"a", b""], [b"\0\xff", b"long" * 100]], object),
        np.zeros((0, 3), object),
        np.zeros((2, 0), np.float32),
        np.array(True),
        np.arange(600, dtype=np.complex128).reshape(20, 30).T,
        np.arange(3).astype(tf.bfloat16.as_numpy_dtype),
    ],
    ids=lambda value: f"{value.dtype}{value.shape}",
)
def test_values_travel_in_many_chunks(cluster, value, monkeypatch):
    monkeypatch.setattr(wire, "_DATA_BYTES", 100)
    monkeypatch.setattr(wire, "_STRING_BLOCK_BYTES", 2)
    fed = tf.placeholder(tf.as_dtype(value.dtype))
    with tf.device(PS):
        same = tf.reshape(fed, tf.shape(fed))
    first, second = cluster.session().run([[same], [fed]], {fed: value})
    np.testing.assert_array_equal(first[0], value)
    assert not np.shares_memory(second[0], value)


def test_pipelines_and_tables_run_on_another_task(cluster):
    with tf.device(PS):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), 0)
        iterator = tf.data.Dataset.from_tensor_slices(["b", "c"]).map(table.lookup).make_initializable_iterator()
    item = iterator.get_next() + table.lookup(tf.constant("a"))
    sess = cluster.session()
    sess.run([tf.tables_initializer(), iterator.initializer])
    assert [sess.run(item), sess.run(item)] == [3, 1]
    with pytest.raises(tf.errors.OutOfRangeError):
        sess.run(item)


def test_a_list_of_constants_is_made_on_its_task(cluster):
    with tf.device(PS):
        empty = tf.raw_ops.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.int32)
        pushed = tf.raw_ops.TensorListPushBack(input_handle=empty, tensor=tf.random_uniform([], 0, 1, tf.int32))
    assert cluster.session().run(tf.raw_ops.TensorListLength(input_handle=pushed)) == 1


def shared_queue():
    with tf.device(PS):
        return tf.FIFOQueue(1, tf.int32, shapes=[()], shared_name="work")


def test_a_shared_queue_wakes_another_worker_which_then_reads_a_new_value(cluster):
    count, queue = counter(PS1), shared_queue()
    with tf.control_dependencies([queue.dequeue()]):
        later = count.read_value() + 0
    first, second = cluster.session(), cluster.session(task=1)
    first.run(count.initializer)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(first.run, [count + 0, later])
        wait_until(lambda: cluster.is_waiting_on("ps"))
        second.run(count.assign(7))
        second.run(queue.enqueue(0))
        assert waiting.result(PATIENCE)[1] == 7  # the other read may come before or after


def test_a_wait_that_is_given_up_takes_nothing(cluster):
    queue = shared_queue()
    take = queue.dequeue()
    sess = cluster.session()
    with pytest.raises(tf.errors.DeadlineExceededError):
        sess.run(take, options=tf.RunOptions(timeout_in_ms=50))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(sess.run, take)
        wait_until(lambda: cluster.is_waiting_on("ps"))
        sess.close()
        assert isinstance(waiting.exception(PATIENCE), tf.errors.CancelledError)
    other = cluster.session(task=1)
    other.run(queue.enqueue(3))
    assert other.run(take) == 3


def test_a_failure_on_one_task_ends_a_wait_on_another(cluster):
    local = tf.FIFOQueue(1, tf.int32).dequeue()
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value count"):
        cluster.session().run([shared_queue().dequeue(), local, counter(PS1) + 1])
    wait_until(lambda: not cluster.is_waiting_on("ps"))
    (kept,) = cluster.sessions_on("ps").values()
    wait_until(lambda: kept.streams)  # or the task would soon free a Session that is only idle


def test_reset_drops_a_container_on_the_tasks_that_the_filters_allow(cluster):
    with tf.container("a"):
        dropped, hidden = counter(PS, "dropped"), counter(PS1, "hidden")
    other = counter(PS, "other")
    old = cluster.session(task=1)
    old.run(tf.global_variables_initializer())
    old.run(other)
    tf.Session.reset(cluster.target(), ["a"], tf.ConfigProto(device_filters=[PS]))
    with pytest.raises(tf.errors.AbortedError):
        old.run(other)
    assert cluster.session().run(list(map(tf.is_variable_initialized, [dropped, hidden, other]))) == [False, True, True]


def test_device_filters_hide_tasks(cluster):
    cluster.stop("worker", 1)
    sess = cluster.outsider(device_filters=["/job:ps"])
    tasks = ["worker/replica:0/task:0", "ps/replica:0/task:0", "ps/replica:0/task:1"]
    assert [each.name for each in sess.list_devices()] == [f"/job:{task}/device:CPU:0" for task in tasks]
    with pytest.raises(tf.errors.InvalidArgumentError, match="device_filters"):
        sess.run(counter(WORKER1).initializer)


def test_a_session_may_bring_its_own_cluster_and_then_has_its_own_variables(cluster):
    renamed = tf.train.ClusterSpec({"a": cluster.spec["worker"][:1], "b": cluster.spec["ps"][1:]}).as_cluster_def()
    count = counter("/job:b")
    sess = cluster.outsider(cluster_def=renamed)
    sess.run(count.initializer)
    assert sess.run(count) == 0
    assert not cluster.outsider(cluster_def=renamed).run(tf.is_variable_initialized(count))


def test_traces_and_the_log_name_the_tasks(cluster, capsys):
    count = counter(PS1)
    sess, metadata = cluster.session(log_device_placement=True), tf.RunMetadata()
    sess.run(count.initializer)
    assert "count: (VariableV2): /job:ps/replica:0/task:1/device:CPU:0" in capsys.readouterr().out
    sess.run(count * 2, options=tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), run_metadata=metadata)
    devices = {each.device for each in metadata.step_stats.dev_stats}
    assert devices == {"/job:ps/replica:0/task:1/device:CPU:0", "/job:worker/replica:0/task:0/device:CPU:0"}


def test_a_sharded_checkpoint_has_a_file_for_each_server(cluster, tmp_path):
    with tf.device(tf.train.replica_device_setter(cluster=cluster.spec)):
        table = tf.get_variable("table", [6, 2], partitioner=tf.fixed_size_partitioner(2))
        derived = tf.Variable(next(iter(table)).initialized_value() * 2)
    saver, sess = tf.train.Saver(sharded=True), cluster.session()
    sess.run(tf.global_variables_initializer())
    expected = sess.run([table.as_tensor(), derived])
    np.testing.assert_array_equal(expected[1], expected[0][:3] * 2)
    prefix = saver.save(sess, str(tmp_path / "model"))
    assert len(list(tmp_path.glob("model.data-*-of-00002"))) == 2
    np.testing.assert_array_equal(tf.train.load_variable(prefix, "table"), expected[0])
    tf.Session.reset(cluster.target())
    sess = cluster.outsider()
    saver.restore(sess, prefix)
    np.testing.assert_equal(sess.run([table.as_tensor(), derived]), expected)


def test_a_closed_or_dropped_session_leaves_nothing_on_its_tasks(cluster):
    count = counter(PS)
    with tf.Session(cluster.target()) as sess:
        sess.run(count.initializer)
        assert cluster.sessions_on("ps")
    assert not cluster.sessions_on("ps")
    tf.Session(cluster.target()).run(count)
    gc.collect()
    wait_until(lambda: not cluster.sessions_on("ps"))


def test_a_server_says_what_is_wrong_with_its_task(cluster):
    with pytest.raises(ValueError, match="task_index"):
        tf.train.Server(cluster.spec, "ps")
    with pytest.raises(tf.errors.InvalidArgumentError, match="task_index=5"):
        tf.train.Server(cluster.spec, "ps", 5)
    with pytest.raises(tf.errors.InvalidArgumentError, match="HOST:PORT"):
        tf.train.Server({"ps": ["localhost"]})
    with pytest.raises(tf.errors.UnknownError, match="port is in use"):
        tf.train.Server(cluster.spec, "ps", 0)


def test_tasks_with_different_specs_are_told_so(cluster):
    cluster.spec = {"ps": cluster.spec["ps"][::-1], "chief": free_addresses(1)}
    cluster.start("chief")
    with pytest.raises(tf.errors.FailedPreconditionError, match="same ClusterSpec"):
        cluster.session("chief").run(counter(PS).initializer)
