"""Reading gzip and zlib files as streams."""

from __future__ import annotations

import io
import zlib
from typing import Any, BinaryIO

DAMAGE = (EOFError, zlib.error)
"""What reading a damaged stream raises."""

_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": 16 + zlib.MAX_WBITS}
_CHUNK_BYTES = 1 << 16


def inflated(file: io.BufferedReader[Any], compression: str) -> io.BufferedReader[Any]:
    """The content of a file whose `compression` is "", "GZIP" or "ZLIB"."""
    return io.BufferedReader(_Inflater(file, window_bits(compression)), _CHUNK_BYTES) if compression else file


def compression_of(head: bytes) -> str:
    """The compression that a file's first bytes suggest. It serves to explain errors."""
    if head.startswith(b"\x1f\x8b"):
        return "GZIP"
    return "ZLIB" if head.startswith((b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")) else ""


def window_bits(compression: str) -> int:
    """What zlib calls a compression type."""
    if compression not in _WINDOW_BITS:
        raise ValueError(f"Unknown compression type {compression!r}: use '', 'GZIP' or 'ZLIB'")
    return _WINDOW_BITS[compression]


class _Inflater(io.RawIOBase):
    """The content of a file of gzip or zlib streams, one after another. Raises EOFError if the last is cut off."""

    def __init__(self, file: BinaryIO, window_bits: int) -> None:
        self._file = file
        self._window_bits = window_bits
        self._stream: zlib._Decompress | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._stream is None or self._stream.eof:
                compressed = (self._stream and self._stream.unused_data) or self._file.read(_CHUNK_BYTES)
                if not compressed:
                    return 0
                self._stream = zlib.decompressobj(self._window_bits)
            else:
                compressed = self._stream.unconsumed_tail or self._file.read(_CHUNK_BYTES)
            if data := self._stream.decompress(compressed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not compressed and not self._stream.eof:
                raise EOFError("the file ends early")
