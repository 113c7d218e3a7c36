"""TensorFlow 1.x's programming model on NumPy or CuPy."""

from gpugraph import api as _api
from gpugraph import distribute

globals().update({name: value for name, value in vars(_api).items() if name[0] != "_" or name == "__version__"})


def __getattr__(name: str) -> object:
    return getattr(_api, name)
