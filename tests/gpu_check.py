"""The pytest plugin of .ci/gpu: it insists on a GPU, and lets a new process go on from where another ended."""

import faulthandler
import os
import sys
from pathlib import Path

import pytest

import gpugraph as tf
from gpugraph.devices.backends import discovery


def pytest_addoption(parser):
    parser.addoption("--progress", type=Path, help="a file that lists the tests started, which are not run again")
    parser.addoption("--hang-seconds", type=float, help="end the process, with tracebacks, if a test takes longer")
    parser.addoption("--every", type=int, default=1, metavar="N", help="run only every Nth test")


def pytest_configure(config):
    config.pluginmanager.register(GpuCheck(config))


class GpuCheck:
    def __init__(self, config):
        self._config, self._options = config, config.option
        self._stderr = os.dup(sys.__stderr__.fileno())  # before pytest captures it
        self._is_gpu_broken = False

    def pytest_sessionstart(self):
        # Otherwise every test would be skipped, and pytest would succeed.
        if not tf.test.is_gpu_available():
            pytest.exit(" ".join(["There is no usable GPU.", *discovery.inventory().reasons]), returncode=1)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        progress = self._options.progress
        started = set(progress.read_text().splitlines()) if progress and progress.exists() else set()
        items[:] = [item for item in items[:: self._options.every] if item.nodeid not in started]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self._note(item.nodeid)
        if self._options.hang_seconds:
            faulthandler.dump_traceback_later(self._options.hang_seconds, exit=True, file=self._stderr)
        try:
            return (yield)
        finally:
            faulthandler.cancel_dump_traceback_later()
            if self._is_gpu_broken:
                item.session.shouldfail = "the GPU is unusable in this process"

    def pytest_runtest_logreport(self, report):
        if report.failed:
            # At once, since a later crash would lose pytest's own summary.
            message = report.longrepr.reprcrash.message if hasattr(report.longrepr, "reprcrash") else report.longrepr
            self._config.get_terminal_writer().line(f"\n{report.nodeid}: {message}")
            self._is_gpu_broken = not is_gpu_usable()

    def pytest_sessionfinish(self):
        if not self._is_gpu_broken:
            self._note("finished")

    def _note(self, line):
        if self._options.progress:
            with self._options.progress.open("a") as file:
                print(line, file=file)


def is_gpu_usable():
    """After an illegal access, every CUDA call in the process fails, and so would every test."""
    from cupy.cuda import runtime

    try:
        runtime.deviceSynchronize()
    except runtime.CUDARuntimeError:
        return False
    return True
