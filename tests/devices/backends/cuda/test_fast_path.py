"""What a warm step does on a GPU, and what happens when part of that fails."""

import weakref

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends import discovery
from gpugraph.devices.jit import unrolling
from gpugraph.devices.support.fallbacks import Cause

pytestmark = pytest.mark.host_cuda
on_real_gpus_too = pytest.mark.gpu


@pytest.fixture
def sess(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    with tf.Session() as session:
        yield session


def warm_counts(simulator, sess, fetches, feeds=None):
    sess.run(tf.global_variables_initializer())
    sess.run(fetches, feeds)
    with simulator.count() as counts:
        sess.run(fetches, feeds)
    return counts


def test_each_value_crosses_once(simulator, each_tier):
    x, large = tf.placeholder(tf.float32, [100]), tf.constant(np.arange(100, dtype="float32"))
    y, z = x * large, x + large
    with tf.device("/cpu:0"):
        on_host = [y + 1, y + 2]
    with tf.Session() as sess:
        counts = warm_counts(simulator, sess, [y, z, on_host], {x: np.ones(100)})
    assert (counts.uploads, counts.downloads, counts.pageable_downloads, counts.synchronizations) == (1, 2, 0, 1)


def test_a_feed_is_uploaded_once_for_two_segments(simulator, each_tier):
    x = tf.placeholder(tf.float32, [100])
    y = tf.py_func(np.cumsum, [x * x], tf.float32) + x
    with tf.Session() as sess:
        assert warm_counts(simulator, sess, y, {x: np.ones(100)}).uploads == 2  # and the callback's result


def test_shapes_are_worked_out_on_the_host(simulator, each_tier):
    x, rows = tf.placeholder(tf.float32, [None, None]), tf.placeholder(tf.int32, [])
    y = tf.reshape(x * x, [rows * 2, tf.shape(x)[0] * tf.shape(x)[1] // (rows * 2)])
    with tf.Session() as sess:
        counts = warm_counts(simulator, sess, y, {x: np.ones((4, 3)), rows: 1})
    assert (counts.uploads, counts.downloads, counts.synchronizations) == (1, 1, 1)


def test_counters_and_fed_predicates_stay_on_the_host(simulator, each_tier):
    x, w, flag = tf.placeholder(tf.float32, [None, 3]), tf.Variable(tf.ones([3])), tf.placeholder(tf.bool, [])
    states = tf.scan(lambda state, row: tf.cond(flag, lambda: tf.tanh(state * w + row), lambda: row), x)
    with tf.Session() as sess:
        counts = warm_counts(simulator, sess, [states, tf.gradients(states, w)], {x: np.ones((9, 3)), flag: True})
    assert (counts.downloads, counts.synchronizations) == (2, 1)


@on_real_gpus_too
def test_the_host_may_compare_fed_floats_between_branches(sess):
    x, y, total = tf.placeholder(tf.float32, [3]), tf.placeholder(tf.float32, [3]), tf.Variable(2.0)
    sess.run(total.initializer)
    for each in (x, y):
        with tf.control_dependencies([tf.assert_negative(each)]):
            total = total * 2
    assert sess.run(total, {x: [-1] * 3, y: [-1] * 3}) == 8
    with pytest.raises(tf.errors.InvalidArgumentError, match="assert_negative_1"):
        sess.run(total, {x: [-1] * 3, y: [1] * 3})


def test_towers_are_one_graph_each(simulator, sess):
    first, second, gradients, feeds = tf.Variable(tf.ones([3, 3])), tf.Variable(tf.ones([3, 3])), [], {}
    for device in ("/gpu:0", "/gpu:1"):
        with tf.device(device):
            x = tf.placeholder(tf.float32, [None, 3])
            gradients.append(tf.gradients(tf.tanh(x @ first) @ second, [first, second]))
            feeds[x] = np.ones((2, 3))
    step = [tf.assign_sub(v, tf.add_n(list(parts))).op for v, *parts in zip((first, second), *gradients, strict=True)]
    counts = warm_counts(simulator, sess, step, feeds)
    assert (counts.graph_launches, counts.peer_copies, counts.uploads, counts.downloads) == (3, 4, 2, 0)


def test_the_automatic_mode_reaches_one_launch(simulator):
    x, v = tf.placeholder(tf.float32, [3]), tf.Variable([0.0] * 3)
    step = tf.assign_add(v, tf.tanh(x)).op
    with tf.Session() as sess:
        sess.run(v.initializer)
        for _ in range(2000):
            with simulator.count() as counts:
                sess.run(step, {x: [1, 2, 3]})
            if counts.graph_launches:
                break
        assert warm_counts(simulator, sess, step, {x: [1, 2, 3]}).kernel_launches == 0


@on_real_gpus_too
@pytest.mark.parametrize("index", [3, -1, 2**40])
def test_a_bad_index_is_reported_and_changes_nothing(each_tier, index):
    table, count, rows = tf.Variable(np.ones((3, 2), "float32")), tf.Variable(0), tf.placeholder(tf.int64, [None])
    loss = tf.reduce_sum(tf.gather(table, rows, name="lookup"))
    step, seen = tf.train.AdagradOptimizer(0.1).minimize(loss, global_step=count), []
    with tf.control_dependencies([loss]):
        effect = tf.py_func(lambda: seen.append(1), [], [])
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run([loss, step], {rows: [0, 1, 1]})
        before = sess.run(tf.global_variables())
        for fetches in ([loss, step], [loss, effect]):
            with pytest.raises(tf.errors.InvalidArgumentError) as raised:
                sess.run(fetches, {rows: [0, index, 5]})
            assert raised.value.message.startswith(f"indices[1] = {index} is not in [0, 3)\n  node 'lookup'")
        np.testing.assert_equal(sess.run(tf.global_variables()), before)
        assert not seen
        sess.run([loss, step], {rows: [2, 1, 1]})
        assert sess.run(count) == 2


def test_checks_cost_no_extra_wait(simulator, each_tier):
    x, rows = tf.placeholder(tf.float32, [4]), tf.placeholder(tf.int32, [4])
    with tf.Session() as sess:
        counts = warm_counts(simulator, sess, tf.gather(tf.gather(x, rows), rows), {x: range(4), rows: range(4)})
    assert counts.synchronizations == 1


@on_real_gpus_too
def test_seeded_random_numbers_are_the_cpus_and_move_on_at_each_replay(sess):
    draws = []
    for device in ("/cpu:0", "/gpu:0"):
        with tf.device(device):
            draws.append([tf.random_uniform([1000], seed=3), tf.random_uniform([9], 0, 1000, tf.int64, seed=4)])
    runs = [sess.run(draws) for _ in range(3)]
    for on_cpu, on_gpu in runs:
        np.testing.assert_equal(on_gpu, on_cpu)
    assert (runs[1][1][0] != runs[2][1][0]).any()


@on_real_gpus_too
def test_cupy_arrays_can_be_fed(each_tier):
    import cupy

    x, size = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.int32, [])
    with tf.Session() as sess, cupy.cuda.Device(0), cupy.cuda.Stream(non_blocking=True):
        for scale in (1, 2):
            value = (cupy.arange(6, dtype="float64") * scale).reshape(2, 3).T  # queued on the caller's stream
            total, zeros = sess.run([tf.reduce_sum(x, 0), tf.zeros([size])], {x: value, size: cupy.asarray(2)})
            assert (total.tolist(), zeros.shape) == ([3 * scale, 12 * scale], (2,))
        assert type(sess.run(x, {x: value})) is np.ndarray


class Foreign:
    """Like a PyTorch tensor on a GPU, it has the CUDA array interface and none of NumPy's methods."""

    def __init__(self, array):
        self._array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


@pytest.mark.parametrize("device", [0, 1])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_other_libraries_gpu_arrays_can_be_fed(cp, simulator, each_tier, device, dtype):
    x = tf.placeholder(tf.float32, [None, 2])
    with cp.cuda.Device(device):
        value, empty = Foreign(cp.arange(6, dtype=dtype).reshape(2, 3).T), Foreign(cp.empty((0, 2), dtype))
    total = tf.reduce_sum(x, 0)
    with tf.Session() as sess:
        assert [sess.run(total, {x: each}).tolist() for each in (value, empty)] == [[3, 12], [0, 0]]
        assert warm_counts(simulator, sess, total, {x: value}).uploads == 0


def test_an_upload_keeps_its_source_until_the_next_wait_within_a_bound(sess, monkeypatch):
    from gpugraph.devices.backends.cuda import transfers

    monkeypatch.setattr(transfers, "_MAX_SOURCE_BYTES", 10_000)
    backend, sources = sess._runtime.accelerators[0], []
    with backend.gpu.entered():
        for _ in range(8):
            sources.append(weakref.ref(array := np.ones(1000, "float32")))
            backend.transfers.upload(array)
            del array
        assert [each() is not None for each in sources] == [False] * 6 + [True] * 2
        backend.transfers.download(())
    assert all(each() is None for each in sources)


def test_a_fed_cupy_array_does_not_visit_the_host(cp, simulator, sess):
    x = tf.placeholder(tf.float32, [1000])
    total = tf.reduce_sum(x)
    for device in (0, 1):
        with cp.cuda.Device(device):
            feeds = {x: cp.ones(1000, "float32")}
        counts = warm_counts(simulator, sess, total, feeds)
        assert (counts.uploads, counts.downloaded_bytes, sess.run(total, feeds)) == (0, 4, 1000)


@pytest.mark.parametrize(("setting", "compute"), [("", "CUBLAS_COMPUTE_32F"), ("1", "CUBLAS_COMPUTE_32F_FAST_TF32")])
@pytest.mark.parametrize("mode", ["off", "always"])
def test_tf32_is_used_only_on_request(simulator, monkeypatch, mode, setting, compute):
    monkeypatch.setenv("GPUGRAPH_COMPILE", mode)
    monkeypatch.setenv("GPUGRAPH_TF32", setting)
    x = tf.placeholder(tf.float32, [2, 2])
    with tf.Session() as sess:
        sess.run(x * x, {x: np.eye(2)})  # gets the first-use check out of the way
        with simulator.count() as counts:
            sess.run(x @ x, {x: np.eye(2)})
    assert counts.compute_types == [compute]


@pytest.mark.parametrize("fault", ["wrong product", "capture fails", "no cuBLAS"])
def test_fallback_warns_once_and_runs_op_by_op(cp, simulator, monkeypatch, caplog, fallbacks, no_open_sessions, fault):
    from cuda import pathfinder

    from gpugraph.devices.backends.cuda import cublas, gpu

    def broken(self, out, a, b, tf32):
        if fault == "capture fails":
            raise cp.cuda.runtime.CUDARuntimeError(901)

    def absent(name):
        raise pathfinder.DynamicLibNotFoundError(name)

    if fault == "no cuBLAS":
        monkeypatch.setattr(pathfinder, "load_nvidia_dynamic_lib", absent)
    shared = gpu.shared_gpu(discovery.inventory().gpus[0])
    monkeypatch.setattr(shared, "has_passed_check", False)
    monkeypatch.setattr(shared, "can_capture", True)
    monkeypatch.setattr(cublas.Cublas, "matmul", broken)
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    x = tf.placeholder(tf.float32, [2, 2])
    with tf.Session() as sess:
        for y in (x @ x, x * x):
            assert sess.run(y, {x: 2 * np.eye(2)}).tolist() == [[4, 0], [0, 4]]
            assert warm_counts(simulator, sess, y, {x: np.eye(2)}).graph_launches == 0
    assert caplog.text.count("will run op by op") == 1
    assert [each.cause for each in fallbacks].count(Cause.BUILD_FAILED) == 2


@pytest.mark.parametrize("is_first_graph", [True, False])
def test_a_bug_in_the_backend_is_an_error_and_no_slow_step(no_open_sessions, sess, monkeypatch, is_first_graph):
    from gpugraph.devices.backends.cuda import codegen

    x = tf.placeholder(tf.float32, [2])
    monkeypatch.setattr(sess._runtime.accelerators[0].gpu, "has_passed_check", not is_first_graph)
    monkeypatch.setattr(codegen, "_launches", lambda loop: {}["a bug"])
    for _ in range(2):
        with pytest.raises((tf.errors.OpError, KeyError), match="a bug"):
            sess.run(x * x, {x: [1, 2]})


@pytest.mark.parametrize("is_unrolled", [True, False])
def test_a_recurrent_network_is_one_graph_or_one_a_turn_each_way(simulator, sess, monkeypatch, is_unrolled):
    if not is_unrolled:
        monkeypatch.setattr(unrolling, "MAX_INSTRUCTIONS", 0)
    x, turns = tf.placeholder(tf.float32, [None, None, 3]), 6
    _, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicLSTMCell(4), x, dtype=tf.float32)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(state.h))
    short, long = (warm_counts(simulator, sess, step, {x: np.ones((2, size, 3))}) for size in (2, 2 + turns))
    assert long.graph_launches == (1 if is_unrolled else short.graph_launches + 2 * turns)
    assert long.kernel_launches + long.device_copies - short.kernel_launches - short.device_copies <= 6 * turns
    assert (long.uploads, long.synchronizations) == (1, 1)


@on_real_gpus_too
def test_many_values_of_odd_sizes_pass_between_graphs(sess):
    x = tf.placeholder(tf.uint8, [None])
    sizes = [*range(1, 40), 9001]
    parts = [x[:size] + 1 for size in sizes]
    with tf.control_dependencies([tf.py_func(lambda _: None, [tf.reduce_max(tf.concat(parts, 0))], [])]):
        doubled = [part * 2 for part in parts]
    values = np.arange(9001, dtype="int32").astype("uint8")
    np.testing.assert_equal(sess.run(doubled, {x: values}), [(values[:size] + 1) * 2 for size in sizes])
