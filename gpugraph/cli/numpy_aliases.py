"""Names that NumPy had in TF1's day and has removed since."""

import math
from typing import Any

import numpy as np


def _asfarray(a: Any, dtype: Any = np.float64) -> np.ndarray:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def _in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> np.ndarray:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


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


def restore_numpy_aliases() -> None:
    """Adds to `numpy` those of the names that the installed version lacks."""
    for name, value in _REMOVED.items():
        vars(np).setdefault(name, value)
