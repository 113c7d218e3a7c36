"""`tf.compat`: conversions between bytes and text, and the date up to which new ops may be used."""

from __future__ import annotations

import collections.abc
import contextlib
import numbers
import os
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

_T = TypeVar("_T")
_horizon = (2019, 8, 21)

collections_abc = collections.abc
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
        raise TypeError(f"{bytes_or_text!r} is neither bytes nor str")
    return bytes_or_text.decode(encoding) if isinstance(bytes_or_text, bytes) else bytes_or_text


def as_str_any(value: Any) -> str:
    """`str(value)`, except that bytes are decoded."""
    return as_text(value) if isinstance(value, bytes) else str(value)


def path_to_str(path: os.PathLike[str] | _T) -> str | _T:
    """Turns a path object into text, and passes anything else through."""
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path


def forward_compatible(year: int, month: int, day: int) -> bool:
    """Whether the date is before TensorFlow 1.15's horizon, so that a library may use what was added by then."""
    return (year, month, day) < _horizon


@contextlib.contextmanager
def forward_compatibility_horizon(year: int, month: int, day: int) -> Iterator[None]:
    """A block in which `forward_compatible` compares with another date. gpugraph's own builders do not ask it."""
    global _horizon
    before, _horizon = _horizon, (year, month, day)
    try:
        yield
    finally:
        _horizon = before
