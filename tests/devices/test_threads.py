import os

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


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def session(threads):
    return tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads))


def test_blas_keeps_to_the_least_limit_of_the_open_sessions():
    with threadpool_limits(4, "blas"):
        many, one, three = session(8), session(1), session(3)
        for closing, expected in ((one, 1), (three, 3), (many, 4)):
            assert blas_threads() == {expected}
            closing.close()
        assert blas_threads() == {4}


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts Linux's threads")
def test_the_compiled_tier_starts_no_more_threads_than_asked_for(tmp_path):
    assert python("-c", COUNT_WORKERS, cwd=tmp_path).stdout.split() == ["0", "2"]
