"""The JIT against the interpreter, on graphs whose results are exact."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.codegen.fusion import recomputation
from tests.devices.jit.random_graphs import RandomGraph


def results(seed, batches=None):
    """All that the steps fetch, uncopied, and then the variables."""
    with tf.Graph().as_default(), tf.Session() as sess:
        graph, fetched = RandomGraph(seed), []
        sess.run(tf.global_variables_initializer())
        for feeds in graph.feed_dicts(batches):
            copies = {x: np.copy(value) for x, value in feeds.items()}
            fetched += sess.run(graph.fetches, feeds)
            for x, value in feeds.items():
                np.testing.assert_array_equal(value, copies[x], "a feed was written")
        return fetched + sess.run(tf.global_variables())


def seeds(tier, quick, count):
    return [pytest.param(tier, seed, marks=[pytest.mark.slow] * (seed >= quick)) for seed in range(count)]


ON_A_GPU = [pytest.param("gpu", seed, marks=[pytest.mark.host_cuda, pytest.mark.gpu]) for seed in range(12)]


@pytest.mark.parametrize(("tier", "seed"), seeds("replay", 60, 400) + seeds("c", 4, 40) + ON_A_GPU)
def test_the_jit_gives_the_interpreters_results(tier, seed, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    if tier == "gpu" and not tf.test.is_gpu_available():
        pytest.skip("needs a GPU")
    expected = results(seed)
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setattr(recomputation, "_is_large", lambda view, limits: True)  # these arrays are all small
    if tier == "replay":
        monkeypatch.setenv("CC", "no-such-compiler")
    assert_alike(results(seed), expected)


@pytest.mark.parametrize(("tier", "seed"), seeds("sized", 12, 200))
def test_so_does_code_for_any_size(tier, seed, monkeypatch, sized_launches):
    batches = [5, 9, 3, 20, 7, 2, 1, 33, 17, 0, 16, 130, 4]
    monkeypatch.setattr(recomputation, "_is_large", lambda view, limits: True)
    found = results(seed, batches)
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    assert_alike(found, results(seed, batches))


def assert_alike(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        # Gradients through many products outgrow the whole numbers that a float holds exactly.
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6 * largest if largest > 2**16 else 0, strict=True)
