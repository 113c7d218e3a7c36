"""Names that NumPy had in TF1's day and has removed since."""

import ctypes
import functools
import gc
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np


def _asfarray(a: Any, dtype: Any = np.float64) -> np.ndarray:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def _in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def _with_newshape(reshape: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(reshape)
    def wrapper(a: Any, *args: Any, **kwargs: Any) -> Any:
        shape = (kwargs.pop("newshape"),) if "newshape" in kwargs else ()
        return reshape(a, *shape, *args, **kwargs)

    return wrapper


def _with_binary_mode(fromstring: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(fromstring)
    def wrapper(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> Any:
        return fromstring(string, dtype, count, sep=sep) if sep else np.frombuffer(string, dtype, count).copy()

    return wrapper


def _with_ragged_rows(make_array: Callable[..., Any]) -> Callable[..., Any]:
    """Rows of unequal lengths used to give an array of objects. Libraries written since rely on the error."""

    @functools.wraps(make_array)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return make_array(*args, **kwargs)
        except ValueError as error:
            has_dtype = (args[1] if len(args) > 1 else kwargs.get("dtype")) is not None
            if has_dtype or "inhomogeneous" not in str(error) or _is_library(sys._getframe(1).f_globals):
                raise
        return make_array(*args[:1], **kwargs | {"dtype": object})

    return wrapper


def _is_library(module: dict[str, Any]) -> bool:
    is_installed = any(folder in (module.get("__file__") or "") for folder in ("site-packages", "dist-packages"))
    return is_installed or module.get("__name__", "").partition(".")[0] == "gpugraph"


def _add_method(builtin_type: type, name: str, method: Callable[..., Any]) -> None:
    """A built-in type refuses `setattr`, so this writes to the dict behind its `__dict__`."""
    (attributes,) = gc.get_referents(vars(builtin_type))
    attributes.setdefault(name, method)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(builtin_type))


_REMOVED: dict[str, Any] = {
    "float": float,
    "int": int,
    "complex": complex,
    "object": object,
    "str": str,
    "unicode": str,
    "bool8": np.bool_,
    "int0": np.intp,
    "float_": np.float64,
    "complex_": np.complex128,
    "string_": np.bytes_,
    "unicode_": np.str_,
    **dict.fromkeys(["Inf", "Infinity", "infty", "PINF"], math.inf),
    **dict.fromkeys(["NaN", "NAN"], math.nan),
    "NINF": -math.inf,
    "PZERO": 0.0,
    "NZERO": -0.0,
    "math": math,
    "alltrue": np.all,
    "sometrue": np.any,
    "product": np.prod,
    "cumproduct": np.cumprod,
    "round_": np.round,
    "row_stack": np.vstack,
    "trapz": np.trapezoid,
    "mat": np.asmatrix,
    "alen": len,
    "asscalar": lambda a: a.item(),
    "asfarray": _asfarray,
    "in1d": _in1d,
    "VisibleDeprecationWarning": np.exceptions.VisibleDeprecationWarning,
}


@functools.cache  # once in a process
def restore_numpy_aliases() -> None:
    """Adds to `numpy` the names it lacks, `reshape(newshape=)`, binary `fromstring`, `tostring` and ragged arrays."""
    for name, value in _REMOVED.items():
        vars(np).setdefault(name, value)
    vars(np).update(reshape=_with_newshape(np.reshape), fromstring=_with_binary_mode(np.fromstring))
    vars(np).update(array=_with_ragged_rows(np.array), asarray=_with_ragged_rows(np.asarray))
    for array_type in (np.ndarray, np.generic):
        _add_method(array_type, "tostring", lambda array, order="C": array.tobytes(order))
