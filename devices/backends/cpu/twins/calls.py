"""Registers twins, and passes arrays to their C."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from ....kernels.host.twins import TWINS
from ..fixed import FixedCode

_SECONDS_PER_ELEMENT = 2e-8  # in NumPy, nominal
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class TwinCode(FixedCode):
    """A file of twins. Its functions take pointers and 64-bit integers, and give such an integer or nothing."""

    def __init__(self, *files: str) -> None:
        super().__init__(*files)
        self._functions: dict[tuple[object, str], Callable[..., int]] = {}

    def is_ready_for(self, elements: int) -> bool:
        """Whether to use the C for work on so many elements."""
        return elements > 0 and self.is_ready(_SECONDS_PER_ELEMENT * elements)

    def call(self, name: str, *arguments: np.ndarray | bytes | int) -> int:
        """Call a function, and let other threads run meanwhile."""
        return self._call(ctypes.CFUNCTYPE, name, arguments)

    def call_with_gil(self, name: str, *arguments: np.ndarray | bytes | int) -> int:
        """Call a function that uses Python's objects, or is very short."""
        return self._call(ctypes.PYFUNCTYPE, name, arguments)

    def _call(self, prototype: Callable[..., Any], name: str, arguments: tuple[np.ndarray | bytes | int, ...]) -> int:
        if (function := self._functions.get((prototype, name))) is None:
            types = [ctypes.c_void_p if isinstance(each, np.ndarray | bytes) else ctypes.c_int64 for each in arguments]
            function = self._functions[prototype, name] = prototype(ctypes.c_int64, *types)((name, self.loaded[0]))
        return function(*[_address(each) if isinstance(each, np.ndarray) else each for each in arguments])


def _address(array: np.ndarray) -> int:
    """As `array.ctypes.data`, in a fifth of the time. In NumPy's ABI it is the first field after the object's head."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def twin(function: Callable[..., Any]) -> None:
    """Let the decorated function stand in for the twinned one of its name."""
    assert function.__name__ not in TWINS, f"two twins are called {function.__name__}"
    TWINS[function.__name__] = function


def are_floats(*arrays: np.ndarray) -> bool:
    """Whether some arrays are on the host, and have the same one of the C's two types."""
    dtype = arrays[0].dtype
    return dtype in _FLOATS and all(isinstance(each, np.ndarray) and each.dtype == dtype for each in arrays)


def dense(array: np.ndarray, dtype: type[np.generic] | None = None) -> np.ndarray:
    """The array as C reads it: aligned, and in row-major order."""
    return np.require(np.asarray(array, dtype), requirements=("C", "A"))
