"""The pytest plugin: installs the simulator when `-m` begins with host_cuda, and checks it after every test."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from .simulator import ADVERSE, install, installed


def pytest_addoption(parser):
    parser.addoption("--adverse", action="store_true", help="host_cuda: reverse the threads, flush float32 denormals")


def pytest_configure(config):
    if config.getoption("adverse"):
        os.environ[ADVERSE] = "1"
    # Before collection, since a test module may import CuPy.
    if re.match(r"host_cuda\b", config.getoption("markexpr")) and not installed():
        try:
            install(devices=2)
        except ModuleNotFoundError as error:
            raise pytest.UsageError(f"-m host_cuda needs the extra host-cuda: {error}") from error


@pytest.fixture(autouse=True)
def _no_host_cuda_failures():
    yield
    if simulator := installed():
        simulator.check()


@pytest.fixture
def simulator():
    """The Simulator. Its settings and the cards' memory sizes are put back after the test."""
    simulator = installed()
    if simulator is None:
        pytest.skip("runs on the simulated device: select it with -m host_cuda")
    sizes, check_with_nvrtc = [card.memory for card in simulator.cards], simulator.check_with_nvrtc
    yield simulator
    simulator.check_with_nvrtc = check_with_nvrtc
    for card, size in zip(simulator.cards, sizes, strict=True):
        card.memory = size


@pytest.fixture
def cp(simulator):
    """CuPy, on the simulated devices."""
    import cupy

    return cupy


@pytest.fixture
def run_on_host_cuda(simulator):
    """Runs `python -m tests.host_cuda ARGUMENTS` with extra environment variables; returns the CompletedProcess."""

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "tests.host_cuda", *map(str, arguments)]
        root = Path(__file__).parents[2]
        return subprocess.run(command, cwd=root, env=os.environ | environment, capture_output=True, text=True)

    return run
