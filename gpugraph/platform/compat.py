"""`tf.compat`: conversions between bytes and text."""

from __future__ import annotations

import numbers
import os
from typing import Any, TypeVar

import numpy as np

_T = TypeVar("_T")
bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)


def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    """Encodes text, and passes bytes through."""
    if isinstance(bytes_or_text, bytes | bytearray):
        return bytes(bytes_or_text)
    return as_text(bytes_or_text).encode(encoding)


def as_text(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    """Decodes bytes, and passes text through."""
    if not isinstance(bytes_or_text, bytes_or_text_types):
        raise TypeError(f"Expected binary or unicode string, got {bytes_or_text!r}")
    return bytes_or_text.decode(encoding) if isinstance(bytes_or_text, bytes) else bytes_or_text


def as_str_any(value: Any) -> str:
    """`str(value)`, except that bytes are decoded."""
    return as_text(value) if isinstance(value, bytes) else str(value)


def path_to_str(path: os.PathLike[str] | _T) -> str | _T:
    """Turns a path object into text, and passes anything else through."""
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path
