import pytest

import gpugraph as tf


@pytest.fixture(autouse=True)
def fresh_default_graph():
    tf.reset_default_graph()


@pytest.fixture(autouse=True)
def cpu_only_unless_marked(request, monkeypatch):
    if not (request.node.get_closest_marker("gpu") or request.node.get_closest_marker("host_cuda")):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(params=["off", "always"])
def each_tier(request, monkeypatch):
    """Runs a test on the plain tier and on the compiled one."""
    monkeypatch.setenv("GPUGRAPH_COMPILE", request.param)
