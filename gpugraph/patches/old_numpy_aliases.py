"""What NumPy had in TF1's day and has removed since."""

from __future__ import annotations

import ctypes
import functools
import gc
import math
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def _asfarray(a: ArrayLike, dtype: DTypeLike = np.float64) -> np.ndarray:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def _in1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def _with_newshape(reshape: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    @functools.wraps(reshape)
    def wrapper(a: ArrayLike, *args: Any, **kwargs: Any) -> np.ndarray:
        shape = (kwargs.pop("newshape"),) if "newshape" in kwargs else ()
        return reshape(a, *shape, *args, **kwargs)

    return wrapper


def _with_binary_mode(fromstring: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    @functools.wraps(fromstring)
    def wrapper(string: bytes, dtype: DTypeLike = float, count: int = -1, sep: str = "") -> np.ndarray:
        return fromstring(string, dtype, count, sep=sep) if sep else np.frombuffer(string, dtype, count).copy()

    return wrapper


def _with_ragged_rows(make_array: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Rows of unequal lengths used to give an array of objects. Libraries written since rely on the error."""

    @functools.wraps(make_array)
    def wrapper(*args: Any, **kwargs: Any) -> np.ndarray:
        try:
            return make_array(*args, **kwargs)
        except ValueError as error:
            has_dtype = (args[1] if len(args) > 1 else kwargs.get("dtype")) is not None
            if has_dtype or "inhomogeneous" not in str(error) or _is_library(sys._getframe(1).f_globals):
                raise
        return make_array(*args[:1], **kwargs | {"dtype": object})

    return wrapper


def _is_library(module: dict[str, Any]) -> bool:
    is_installed = any(directory in (module.get("__file__") or "") for directory in ("site-packages", "dist-packages"))
    return is_installed or module.get("__name__", "").partition(".")[0] == "gpugraph"


def _add_method(builtin_type: type, name: str, method: Callable[..., bytes]) -> None:
    """A built-in type refuses `setattr`, so this writes to the dict behind its `__dict__`."""
    (attributes,) = gc.get_referents(vars(builtin_type))
    attributes.setdefault(name, method)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(builtin_type))


_REMOVED: dict[str, object] = {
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


def restore_names() -> None:
    """Adds to `numpy` the old names that it lacks."""
    for name, value in _REMOVED.items():
        vars(np).setdefault(name, value)


def restore_arguments() -> None:
    """Lets `np.reshape` take `newshape`, and `np.fromstring` binary data."""
    vars(np).update(reshape=_with_newshape(np.reshape), fromstring=_with_binary_mode(np.fromstring))


def restore_methods() -> None:
    """Gives arrays and scalars `tostring`."""
    for array_type in (np.ndarray, np.generic):
        _add_method(array_type, "tostring", lambda array, order="C": array.tobytes(order))


def allow_ragged_arrays() -> None:
    """Lets `np.array` and `np.asarray` take rows of unequal lengths from a program, though not from a library."""
    vars(np).update(array=_with_ragged_rows(np.array), asarray=_with_ragged_rows(np.asarray))
