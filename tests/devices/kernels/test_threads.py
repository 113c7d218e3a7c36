import os

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import gpugraph as tf
from tests.processes import python

COUNT_WORKERS = """
import os, numpy as np, gpugraph as tf
os.environ["GPUGRAPH_COMPILE"] = "always"
x, before = tf.placeholder(tf.float32), len(os.listdir("/proc/self/task"))
for threads in (1, 3):
    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads)) as sess:
        sess.run(x @ x, {x: np.ones((512, 512))})
    print(len(os.listdir("/proc/self/task")) - before)
"""

FORK_DURING_PRODUCT = """
import os, threading, numpy as np, gpugraph as tf
from threadpoolctl import threadpool_info, threadpool_limits
from gpugraph.devices.kernels.host import blas
threadpool_limits(4, "blas")
x, sess, inside = tf.placeholder(tf.float32), tf.Session(), threading.Event()
run = lambda: sess.run(x @ x, {x: np.ones((400, 400))})[0, 0]
run()
stay = lambda: inside.set() or threading.Event().wait()
threading.Thread(target=blas.single_threaded, args=[stay], daemon=True).start()
inside.wait()
if not os.fork():
    print(threadpool_info()[0]["num_threads"], run(), flush=True)
    os._exit(0)
os.wait()
"""


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def session(threads):
    return tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads))


@pytest.mark.parametrize(
    "shapes",
    [
        [(300, 200), (200, 290)],
        [(700, 300), (300, 900)],
        [(9, 70000), (70000, 30)],
        [(1, 3000), (3000, 3000)],
        [(5, 3, 90, 100), (3, 100, 110)],
        [(1, 300, 200), (1, 200, 290)],
    ],
)
def test_large_products_have_the_same_bits_on_any_number_of_threads(shapes, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    feeds = {tf.placeholder(tf.float32, each): np.random.RandomState(0).randn(*each) for each in shapes}
    results = []
    for threads in (1, 3):
        with threadpool_limits(threads, "blas"), session(threads) as sess:
            results.append(sess.run(tf.matmul(*feeds), feeds))
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], np.matmul(*feeds.values()), atol=1e-5 * shapes[0][-1] ** 0.5 * 4)


def test_blas_has_one_thread_for_a_product_and_its_own_otherwise(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    x, seen, matmul = tf.placeholder(tf.float32), [], np.matmul
    monkeypatch.setattr(np, "matmul", lambda *arrays: (seen.append(blas_threads()), matmul(*arrays))[1])
    with threadpool_limits(4, "blas"), session(2) as sess:
        sess.run(x @ x, {x: np.ones((100, 100))})
        assert (seen, blas_threads()) == ([{1}], {4})


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_a_child_forked_during_a_product_has_its_blas_threads_and_its_workers(tmp_path):
    assert python("-c", FORK_DURING_PRODUCT, cwd=tmp_path).stdout.split() == ["4", "400.0"]


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts Linux's threads")
def test_the_jit_starts_no_more_threads_than_asked_for(tmp_path):
    assert python("-c", COUNT_WORKERS, cwd=tmp_path).stdout.split() == ["0", "2"]
