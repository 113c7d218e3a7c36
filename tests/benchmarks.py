"""Imports the files of examples/benchmarks, which import one another by their bare names."""

import importlib
import sys
from unittest import mock

from tests.processes import ROOT

DIRECTORY = ROOT / "examples" / "benchmarks"


def benchmark_module(name):
    with mock.patch.object(sys, "path", [str(DIRECTORY), *sys.path]):
        return importlib.import_module(name)
