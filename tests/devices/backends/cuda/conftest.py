"""Tests marked both `host_cuda` and `gpu` run on the simulated devices or on real ones, as `-m` selects."""

import gc
import logging

import pytest

import gpugraph as tf
from gpugraph.devices.backends import discovery
from gpugraph.devices.support.fallbacks import Cause


@pytest.fixture(autouse=True)
def _needs_a_gpu(request):
    if not tf.test.is_gpu_available():
        reason = " ".join(discovery.inventory().reasons)
        if request.config.getoption("markexpr").startswith("host_cuda"):
            pytest.fail(reason)
        pytest.skip(f"needs a GPU. {reason}")


@pytest.fixture(autouse=True)
def _no_fallback(request, caplog):
    """A step that quietly ran op by op would prove nothing about graphs."""
    yield
    if "fallback" not in request.node.name and "shortages" not in request.fixturenames:
        warnings = [each.getMessage() for each in caplog.get_records("call") if each.levelno >= logging.WARNING]
        assert not [text for text in warnings if "op by op" in text]


@pytest.fixture(autouse=True)
def _fresh_warnings(_needs_a_gpu, monkeypatch):
    from gpugraph.devices.backends.cuda.gpu import shared_gpu

    for gpu in discovery.inventory().gpus:
        monkeypatch.setattr(shared_gpu(gpu), "warned_of", set())


@pytest.fixture
def shortages(fallbacks):
    """Counts the steps that have been left to the interpreter for lack of memory, in a test that expects some."""
    return lambda: [each.cause for each in fallbacks].count(Cause.OUT_OF_MEMORY)


@pytest.fixture
def two_gpus():
    if len(discovery.inventory().gpus) < 2:
        pytest.skip("needs two GPUs")


@pytest.fixture
def no_open_sessions():
    gc.collect()
