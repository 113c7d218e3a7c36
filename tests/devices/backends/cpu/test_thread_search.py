"""A short launch chooses its threads by their times, so no result may depend on how many it has."""

import ctypes

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import table, toolchain

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")

DRIVER = """
#include "table.h"
#include "thread_search.h"
void drive(ThreadSearch *search, i64 most, const i64 *nanoseconds, i64 *used, i64 count) {
  for (i64 at = 0; at < count; at++) note_launch(search, most, nanoseconds[used[at] = threads_to_use(search, most)]);
}
"""


@pytest.fixture
def search():
    """Gives the threads of the next 20,000 launches, from the microseconds that each number of threads would take."""
    drive = toolchain.load(DRIVER, toolchain.find_compiler(), toolchain.current_level()).drive
    drive.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64]
    state = np.zeros(table.THREAD_SEARCH_WORDS, np.int64)

    def launches(most, microseconds):
        times = np.array([0, *(1000 * microseconds(threads) for threads in range(1, most + 1))], np.int64)
        used = np.empty(20_000, np.int64)
        drive(state.ctypes.data, most, times.ctypes.data, used.ctypes.data, used.size)
        assert 1 <= used.min() <= used.max() <= most
        return used

    return launches


@pytest.mark.parametrize(("most", "bests"), [(2, [2, 1, 2]), (3, [1, 3]), (48, [6, 48, 1, 12])])
def test_it_follows_the_fastest_number_and_seldom_tries_another(search, most, bests):
    for best in bests:
        used = search(most, lambda threads, best=best: 100 + 50 * abs(np.log2(threads / best)))
        assert np.mean(used[10_000:] == best) > 0.99


def test_a_long_launch_never_gives_up_threads_and_can_regain_them(search):
    assert set(search(8, lambda threads: 2000 + threads)) == {8}
    assert np.median(search(8, lambda threads: 100 * threads)) == 1
    assert set(search(8, lambda threads: 16_000 / threads)[10_000:]) == {8}


def dense_layers(random, held):
    m, k, n = random.choice([1, 5, 16, 33, 70, 130, 300, 1100], 3, replace=False)
    x, w = held(m, k), held(k, n)
    return tf.tanh(tf.matmul(x, w) + held(n)), [x, w]


def narrow_layers(random, held):
    x, weights = held(random.randint(2000, 5000), 20), [held(20, 20) for _ in range(3)]
    for w in weights:
        x = tf.tanh(tf.matmul(x, w))
    return x, weights


def convolutions(random, held):
    side, size, stride, channels = (int(random.choice(each)) for each in ([9, 20], [1, 3, 5], [1, 2], [3, 32, 40]))
    x, dense, depthwise = held(5, side, side, channels), held(size, size, channels, 48), held(3, 3, 48, 1)
    y = tf.nn.depthwise_conv2d(tf.nn.conv2d(x, dense, stride, "SAME"), depthwise, [1] * 4, "SAME")
    return y - tf.reduce_mean(y, [0, 1, 2]), [x, dense, depthwise]


def lookups(random, held):
    rows = held(300, 64)
    picked = tf.gather(rows, random.randint(300, size=random.randint(2000, 4000)))
    return tf.nn.softmax(tf.cumsum(picked, 1)), [rows]


@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.slow) for each in range(1, 8))])
@pytest.mark.parametrize("model", [dense_layers, narrow_layers, convolutions, lookups])
def test_the_bits_are_the_same_on_any_number_of_threads(model, seed, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    random, feeds = np.random.RandomState(seed), {}

    def held(*shape):
        feeds[placeholder := tf.placeholder(tf.float32, shape)] = random.randn(*shape) / 8
        return placeholder

    y, sources = model(random, held)
    fetches = [y, *map(tf.convert_to_tensor, tf.gradients(y, sources, y))]
    results = set()
    for threads in (1, 2, 3, 16):
        with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads)) as sess:
            results.add(b"".join(each.tobytes() for each in sess.run(fetches, feeds)))
    assert len(results) == 1
