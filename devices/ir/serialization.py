"""A Program as bytes: a JSON document, and then the memory of its arrays. Nothing in it is ever evaluated.

The format is for sending a Program between processes of one version. It is not a file format.
"""

from __future__ import annotations

import json
import math
import re
import struct
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from .program import Apply, Call, Direction, Effects, HostCall, Instruction, Origin, Program, Read, Transfer, While
from .verify import InvalidProgram, verify

_MAGIC = b"gpugraph IR 1\n"
_LENGTH = struct.Struct("<Q")
_RECORDS = {each.__name__: each for each in (Program, Apply, HostCall, Read, While, Call, Transfer)}
_TUPLES = {each.__name__: each for each in (Instruction, Origin, Effects)}
_DTYPE_NAME = re.compile(r"[<>|]([biufc]\d\d?|O)")


def to_bytes(program: Program) -> bytes:
    """Raises TypeError if the program holds anything but plain data."""
    writer = _Writer()
    document = json.dumps(writer.encoded(program), separators=(",", ":")).encode()
    return b"".join([_MAGIC, _LENGTH.pack(len(document)), document, *writer.blocks])


def from_bytes(data: bytes) -> Program:
    """The verified Program that `to_bytes` was given. Raises ValueError for any other data."""
    if not data.startswith(_MAGIC):
        raise ValueError("The data is not a Program of this version of gpugraph.")
    try:
        start = len(_MAGIC) + _LENGTH.size
        end = start + _LENGTH.unpack_from(data, len(_MAGIC))[0]
        program = _Reader(memoryview(data)[end:]).decoded(json.loads(data[start:end]))
        verify(program)
    except (InvalidProgram, ValueError, TypeError, LookupError, AttributeError, RecursionError, struct.error) as error:
        raise ValueError(f"The Program is damaged: {error}") from None
    return program


class _Writer:
    """Anything but a JSON scalar becomes a list that starts with the name of its type."""

    def __init__(self) -> None:
        self.blocks: list[bytes] = []

    def encoded(self, item: Any) -> Any:
        kind = type(item).__name__
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, bytes):
            self.blocks.append(item)
            return ["bytes", len(item)]
        if isinstance(item, np.dtype):
            return ["dtype", _name_of(item)]
        if isinstance(item, np.ndarray):
            content = tuple(item.flat) if item.dtype.hasobject else item.tobytes()
            return ["array", *map(self.encoded, (item.dtype, item.shape, content))]
        if isinstance(item, Direction):
            return ["Direction", item.value]
        if isinstance(item, tuple):
            return [kind if kind in _TUPLES else "tuple", *map(self.encoded, item)]
        if isinstance(item, Mapping):
            return ["mapping", *map(self.encoded, item.items())]
        if _RECORDS.get(kind) is type(item):
            return [kind, *(self.encoded(getattr(item, field.name)) for field in fields(item))]
        raise TypeError(f"A Program cannot hold a {kind}.")


class _Reader:
    def __init__(self, blocks: memoryview) -> None:
        self._blocks = blocks

    def decoded(self, item: Any) -> Any:
        if isinstance(item, dict):
            raise ValueError("it has a JSON object")
        if not isinstance(item, list):
            return item
        kind = item[0]
        parts = [self.decoded(part) for part in item[1:]]
        match kind:
            case "bytes":
                return self._next_block(*parts)
            case "dtype":
                return _dtype(*parts)
            case "array":
                return _array(*parts)
            case "Direction":
                return Direction(*parts)
            case "tuple":
                return tuple(parts)
            case "mapping":
                return dict(parts)
        return (_RECORDS.get(kind) or _TUPLES[kind])(*parts)

    def _next_block(self, length: int) -> bytes:
        if not 0 <= length <= len(self._blocks):
            raise ValueError("it ends early")
        block = bytes(self._blocks[:length])
        self._blocks = self._blocks[length:]
        return block


def _name_of(dtype: np.dtype) -> str:
    if dtype.names:
        return f"{dtype.names[0]}:{dtype[0].str}"
    return dtype.name if dtype.kind == "V" else dtype.str


def _dtype(name: str) -> np.dtype:
    if name == "bfloat16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    field, _, inner = name.partition(":")
    if field.isidentifier() and _DTYPE_NAME.fullmatch(inner):
        return np.dtype([(field, inner)])
    if not _DTYPE_NAME.fullmatch(name):  # NumPy would take far more, such as structures
        raise ValueError(f"it has the dtype {name!r}")
    return np.dtype(name)


def _array(dtype: np.dtype, shape: tuple[int, ...], content: bytes | tuple[bytes, ...]) -> np.ndarray:
    if isinstance(content, bytes):
        return np.frombuffer(content, dtype).reshape(shape)
    if len(content) != math.prod(shape):
        raise ValueError("an array of strings does not fit its shape")
    return np.array(content, object).reshape(shape)
