import gc

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends import discovery
from tests.host_cuda import installed
from tests.op_table.checks import tier

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]

MIB = 1 << 20
GROWTH = {"allow_growth": True}
SLACK = 16  # MiB that a real driver may take or keep for code
LIBRARY_SLACK = 128  # MiB for a cuBLAS handle as well, whose own workspace is 32 MiB or more on Hopper


@pytest.fixture(scope="module")
def warm_driver():
    """A real driver keeps memory after its first kernels and graphs, which no test should be charged for."""
    for mode in ("off", "always"):
        with tier(mode), tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(gpu_options=GROWTH)) as sess:
            v = tf.Variable(tf.ones([2, 2]))
            sess.run(v.initializer)
            sess.run(tf.assign_add(v, tf.gather(v @ v, [1, 0])))


@pytest.fixture
def gpu(warm_driver, no_open_sessions):
    return discovery.inventory().gpus[0]


@pytest.fixture
def held(gpu):
    """The MiB that have been taken from the GPU since the test began."""
    before = discovery.free_memory(gpu)
    return lambda: pytest.approx((before - discovery.free_memory(gpu)) / MIB, abs=SLACK)


@pytest.fixture
def session(gpu):
    import cupy

    total = cupy.cuda.Device(gpu.ordinal).mem_info[1]  # the cap is a share of this, which is below NVML's figure

    def open_session(mebibytes, **options):
        options["per_process_gpu_memory_fraction"] = (mebibytes * MIB + 1) / total
        return tf.Session(config=tf.ConfigProto(device_count={"GPU": 1}, gpu_options=options))

    return open_session


def big_variable(mebibytes):
    return tf.Variable(tf.zeros([mebibytes * MIB // 4]))


def test_memory_is_reserved_up_front_and_returned_on_close(session, held):
    v = big_variable(40)
    with session(128) as sess:
        assert held() == 128
        sess.run(v.initializer)
        assert held() == 128
    assert held() == 0
    with session(64):  # the next Session's options count
        assert held() == 64


def test_the_default_takes_nearly_all(gpu, held):
    free = discovery.free_memory(gpu) / MIB
    with tf.Session():
        assert held() == free - (225 if free < 2048 else max(300, free / 20))


@pytest.mark.parametrize(
    ("option", "forced", "grows"), [(True, "", True), (False, "true", True), (True, "false", False)]
)
def test_growth(session, held, monkeypatch, option, forced, grows):
    monkeypatch.setenv("TF_FORCE_GPU_ALLOW_GROWTH", forced)
    v = tf.Variable(tf.fill([10 * MIB], tf.placeholder_with_default(1.0, [])))
    with session(256, allow_growth=option) as sess:
        assert held() == (0 if grows else 256)
        sess.run(v.initializer)
        assert (40 <= held().expected < 128) if grows else held() == 256


@pytest.mark.parametrize("allow_growth", [False, True])
def test_the_cap_is_hard_and_the_session_survives_it(session, held, each_tier, shortages, allow_growth):
    v, size = tf.Variable(2.0), tf.placeholder(tf.int32, [])
    hungry = tf.multiply(tf.fill([size], v), v, name="hungry")
    with session(64, allow_growth=allow_growth) as sess:
        sess.run(v.initializer)
        with pytest.raises(tf.errors.ResourceExhaustedError) as raised:
            sess.run(hungry, {size: 25 * MIB})
        assert "allocating 104,857,600 bytes" in raised.value.message
        assert f"the cap is {sess.list_devices()[1].memory_limit_bytes:,} bytes" in raised.value.message
        assert sess.list_devices()[1].memory_limit_bytes == 64 * MIB
        assert f"node '{raised.value.op.name}'" in raised.value.message
        assert held().expected <= 64 + (0 if installed() else LIBRARY_SLACK)
        assert sess.run(hungry, {size: 3}).tolist() == [4, 4, 4]
    assert held() == 0  # although the error is still held


def test_open_sessions_share_the_first_ones_memory(session, held, caplog):
    first, second = session(128), session(64)
    assert "shares" in caplog.text
    assert held() == 128
    first.close()
    assert second.run(tf.square(tf.placeholder_with_default(3.0, []))) == 9
    assert held() == 128
    second.close()
    assert held() == 0


def test_a_session_that_is_dropped_returns_its_memory(session, held, each_tier):
    v = tf.Variable(1.0)
    sess = session(128)
    sess.run(v.initializer)
    sess.run(tf.assign_add(v, 1.0))
    gc.disable()
    try:
        del sess
        assert held() == 0
    finally:
        gc.enable()


def test_graphs_for_many_shapes_share_one_arena(session, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    x = tf.placeholder(tf.float32, [None, 1024])
    y = tf.reduce_sum(x * x, 1)
    with session(8) as sess:
        for rows in (*range(500, 520), 500, 3):  # 2 MiB each
            np.testing.assert_array_equal(sess.run(y, {x: np.full((rows, 1024), 2)}), np.full(rows, 4096))


def test_an_op_that_needs_the_arenas_memory_gets_it(session, monkeypatch, shortages):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    x, other = tf.placeholder(tf.float32, [MIB + MIB // 4]), tf.placeholder(tf.complex64, [MIB // 2])
    total, first = tf.reduce_mean(x) + 0.5, tf.negative(other[:1])  # complex64 is never compiled
    with session(8) as sess:
        for _ in range(2):
            assert sess.run(total, {x: np.ones(x.shape)}) == 1.5
            assert sess.run(first, {other: np.ones(other.shape)}) == -1
    assert shortages() == 1


def test_an_update_is_not_repeated_when_a_graphs_results_do_not_fit(session, monkeypatch, shortages):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    count, x = tf.Variable(0.0), tf.placeholder(tf.float32, [])
    large = tf.tile([tf.assign_add(count, x)], [MIB + MIB // 4])
    pairs = tf.bitcast(tf.reshape(large, [-1, 2]), tf.complex64)  # never compiled, so `large` must leave the arena
    first = tf.negative(pairs[0])
    with session(9) as sess:
        sess.run(count.initializer)
        assert [sess.run(first, {x: 1}), sess.run(count)] == [-1 - 1j, 1]
    assert shortages() == 1
