"""TensorFlow 1.x's programming model on NumPy or CuPy."""

import importlib as _importlib
import typing as _typing

from gpugraph import api as _api

__path__ = [*__path__, *_api.__path__]  # so that `gpugraph.nn` is found; see api/_namespaces.py

if _typing.TYPE_CHECKING:
    from gpugraph import distribute as distribute
    from gpugraph.api import *
else:
    # A star import would also load every submodule and message.
    globals().update(
        {name: value for name, value in vars(_api).items() if name[0] != "_" or name.endswith("version__")}
    )

    def __getattr__(name: str) -> object:
        if name == "distribute":  # only on request: under mpiexec, its import ties this process to the job
            return _importlib.import_module("gpugraph.distribute")
        return globals().setdefault(name, getattr(_api, name))

    def __dir__() -> list[str]:
        return [*dir(_api), "distribute"]
