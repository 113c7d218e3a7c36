"""The benchmark's training steps, wholly on one GPU with soft placement off."""

import runpy

import numpy as np
import pytest

import gpugraph as tf
from tests.host_cuda import installed
from tests.op_table.checks import tier
from tests.processes import ROOT

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]

BENCHMARK = runpy.run_path(str(ROOT / "examples" / "benchmarks" / "workloads.py"))
WORKLOADS = BENCHMARK["WORKLOADS"] | BENCHMARK["VARIANTS"]
SIMULATED_ROWS = 8  # of the heaviest batches, since one core plays every thread


def train(name, device, mode):
    """The losses of three steps, and on the simulator the feeds and counts of the last."""
    with tier(mode), tf.Graph().as_default(), tf.device(device):
        step, loss, feeds = WORKLOADS[name](tf, np.random.RandomState(0))
        rows = SIMULATED_ROWS if name in ("lenet", "transformer") and installed() else None
        feeds = feeds[0] if isinstance(feeds, list) else feeds
        feeds = {key: value[:rows] for key, value in (feeds or {}).items()}
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            losses = [sess.run([loss, step], feeds)[0] for _ in range(2)]
            if not installed():
                return [*losses, sess.run([loss, step], feeds)[0]], feeds, None
            with installed().count() as counts:
                return [*losses, sess.run([loss, step], feeds)[0]], feeds, counts


@pytest.mark.parametrize("name", [name for name in WORKLOADS if name != "padded_lstm"])
def test_a_warm_step_is_its_feeds_one_graph_and_its_fetch(name):
    losses, feeds, counts = train(name, "/gpu:0", "always")
    np.testing.assert_allclose(losses, train(name, "/cpu:0", "off")[0], rtol=1e-4)
    if counts:
        assert (counts.uploads, counts.uploaded_bytes) == (len(feeds), sum(each.nbytes for each in feeds.values()))
        assert (counts.graph_launches, counts.synchronizations) == (1, 1)
        assert counts.downloaded_bytes in (4, 4 + 32)  # the loss, and the record of failed checks if there are checks
        others = ("kernel_launches", "gemms", "device_copies", "memsets", "pageable_downloads", "allocations")
        assert {other: getattr(counts, other) for other in others} == dict.fromkeys(others, 0)


def test_the_longest_length_is_found_on_the_host_and_the_loops_are_one_graph():
    losses, _, counts = train("padded_lstm", "/gpu:0", "always")
    np.testing.assert_allclose(losses, train("padded_lstm", "/cpu:0", "off")[0], rtol=1e-4)
    if counts:
        assert (counts.graph_launches, counts.kernel_launches, counts.synchronizations) == (1, 0, 1)


@pytest.mark.parametrize("name", ["minibatch", "mnist_mlp", "lenet"])
def test_op_by_op(name):
    losses, feeds, counts = train(name, "/gpu:0", "off")
    np.testing.assert_allclose(losses, train(name, "/cpu:0", "off")[0], rtol=1e-4)
    if counts:
        assert (counts.uploads, counts.graph_launches) == (
            len(feeds) + 1,
            0,
        )  # the mean's gradient needs the batch size
