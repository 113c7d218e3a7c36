"""GPUGRAPH_DEBUG=timings."""

import gc
import re

import numpy as np
import pytest

from gpugraph.devices.backends.cpu import native, toolchain
from gpugraph.devices.support.options import CompileMode, Options
from tests.devices.traces import traced


@pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")
def test_each_statement_is_shown_with_its_time(monkeypatch, capsys):
    monkeypatch.setenv("GPUGRAPH_DEBUG", "timings")
    trace = traced(lambda xp, x: [xp.matmul(x + 1, x)], (64, 64))
    launch = native.build(trace, Options(threads=1, compile_mode=CompileMode.ALWAYS)).finish()
    launch([np.ones((64, 64), np.float32)])
    del launch
    gc.collect()
    shown = re.findall(r"([\d.]+) us .*(loop|gemm)", capsys.readouterr().err)
    assert [kind for time, kind in shown if float(time) > 0] == ["loop", "gemm"]
