import inspect

import numpy as np
import pytest

from gpugraph.devices.backends.cpu import toolchain, twins
from gpugraph.devices.backends.cpu.twins.calls import TwinCode


@pytest.fixture(autouse=True)
def _ready(monkeypatch):
    if toolchain.find_compiler() is None:
        pytest.skip("needs a C compiler")
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    for name, module in inspect.getmembers(twins, lambda each: hasattr(each, "CODE")):
        monkeypatch.setattr(module, "CODE", TwinCode(f"{name}.c"))  # an earlier test may have had no compiler


@pytest.fixture
def random():
    return np.random.RandomState(0)
