"""TensorFlow 1.x's programming model on NumPy or CuPy."""

import importlib as _importlib

from gpugraph import api as _api

globals().update({name: value for name, value in vars(_api).items() if name[0] != "_" or name == "__version__"})


def __getattr__(name: str) -> object:
    if name == "distribute":  # only on request: under mpiexec, its import ties this process to the job
        return _importlib.import_module("gpugraph.distribute")
    return getattr(_api, name)
