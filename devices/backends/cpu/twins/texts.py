"""Twins that measure strings, and read and write numbers."""

from __future__ import annotations

import numpy as np

from .calls import TwinCode, dense, twin

CODE = TwinCode("texts.c")
_MIN_ELEMENTS = 256  # with fewer, Python is done before the call has been set up
_WIDEST_INTEGER = len(f" {np.iinfo(np.int64).min}")


@twin
def parsed_numbers(texts: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """See kernels/strings/text.py."""
    if texts.size < _MIN_ELEMENTS or not CODE.is_ready_for(10 * texts.size):
        return NotImplemented
    is_float = dtype.kind == "f"
    wide = np.empty(texts.shape, np.float64 if is_float else np.int64)
    name = "read_floats" if is_float else "read_integers"
    if not CODE.call_with_gil(name, wide, np.ascontiguousarray(texts, object), texts.size):
        return NotImplemented
    numbers = wide.astype(dtype, copy=False)
    return numbers if is_float or (numbers == wide).all() else NotImplemented


@twin
def byte_lengths(texts: np.ndarray) -> np.ndarray:
    """See kernels/strings/text.py."""
    if texts.size < _MIN_ELEMENTS or not CODE.is_ready_for(texts.size):
        return NotImplemented
    lengths = np.empty(texts.shape, np.int32)
    CODE.call_with_gil("byte_lengths", lengths, np.ascontiguousarray(texts, object), texts.size)
    return lengths


@twin
def spaced_integers(numbers: np.ndarray) -> str:
    """See kernels/control_flow/debugging.py."""
    if numbers.size < _MIN_ELEMENTS or numbers.dtype == np.uint64 or not CODE.is_ready_for(numbers.size):
        return NotImplemented
    text = np.empty(_WIDEST_INTEGER * numbers.size, np.uint8)
    first_space = CODE.call("spaced_integers", text, text.size, dense(numbers, np.int64), numbers.size)
    return text[first_space + 1 :].tobytes().decode()
