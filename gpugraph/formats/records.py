"""TFRecord files, which also hold TensorBoard's events: each record is a length, the data, and a checksum of each."""

import io
import os
import struct
import zlib
from collections.abc import Iterator
from typing import Self

import numpy as np

from gpugraph.devices import twinned
from gpugraph.formats.compression import compression_of, inflated, window_bits
from gpugraph.formats.crc import masked_crc, masked_crcs
from gpugraph.formats.errors import DamagedFileError, StrPath, TruncatedRecordError, describe_foreign

MAX_RECORD_BYTES = (1 << 31) - 1
"""The largest record read or written, which is also the largest protocol buffer."""

_HEADER = struct.Struct("<QI")
_LENGTH = struct.Struct("<Q")
_BUFFER_BYTES = 1 << 19
_FRAME_BYTES = _HEADER.size + 4


def framed(record: bytes) -> bytes:
    """A record as a file holds it."""
    if len(record) > MAX_RECORD_BYTES:
        raise ValueError(f"A record of {len(record)} bytes is past the limit of {MAX_RECORD_BYTES}")
    length = len(record).to_bytes(8, "little")
    return b"".join([length, _checksum(length), record, _checksum(record)])


class RecordWriter:
    """Writes records to a new file. `compression` is "", "GZIP" or "ZLIB", at one of zlib's levels."""

    def __init__(self, path: StrPath, compression: str = "", level: int = zlib.Z_DEFAULT_COMPRESSION) -> None:
        self._deflater = zlib.compressobj(level, wbits=window_bits(compression)) if compression else None
        self._file = open(path, "wb")  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        # Scripts often leave the writer open, and a compressed file is unreadable without its end.
        if hasattr(self, "_file"):
            self.close()

    def write(self, record: bytes) -> None:
        """Appends a record."""
        if self._file.closed:
            raise ValueError(f"The writer of {self._file.name} is closed")
        self._file.write(self._deflater.compress(framed(record)) if self._deflater else framed(record))

    def flush(self) -> None:
        """Makes the records written so far visible to readers."""
        if self._deflater:
            self._file.write(self._deflater.flush(zlib.Z_SYNC_FLUSH))
        self._file.flush()

    def close(self) -> None:
        """Completes the file. Closing again does nothing."""
        if not self._file.closed:
            with self._file:
                if self._deflater:
                    self._file.write(self._deflater.flush())


def read_records(path: StrPath, compression: str = "") -> Iterator[bytes]:
    """Yields the records of a file, up to any damage. A file that ends early raises TruncatedRecordError.

    Offsets in errors count uncompressed bytes.
    """
    for run in read_record_runs(path, compression):
        yield from run


def read_record_runs(path: StrPath, compression: str = "") -> Iterator[list[bytes]]:
    """As `read_records`, in lists: each has a record, and those that came into the buffer with its end."""
    offset = 0
    with io.BufferedReader(io.FileIO(os.fspath(path)), _BUFFER_BYTES) as file:
        head = file.peek(256)[:256]
        stream = inflated(file, compression)
        try:
            while header := stream.read(_HEADER.size):
                length = _length_in(header)
                record = stream.read(length)
                buffered = stream.peek(4)
                checksum = stream.read(4)
                if len(record) < length or len(checksum) < 4:
                    raise EOFError
                if _checksum(record) != checksum:
                    raise ValueError("the checksum of its data does not match")
                following, size = intact_records(buffered, 4)
                stream.read(size)
                yield [record, *following]
                offset += length + _FRAME_BYTES + size
        except EOFError:
            raise TruncatedRecordError(path, f"truncated record at offset {offset}") from None
        except (ValueError, zlib.error) as error:
            cause = (offset == 0 and _describe_mistake(head, compression)) or error
            raise DamagedFileError(path, f"corrupted record at offset {offset}: {cause}") from None


@twinned
def intact_records(data: bytes, start: int) -> tuple[list[bytes], int]:
    """The records from `start` on, up to one that is cut off or damaged; and the bytes that they take in a file."""
    records = []
    length_at = _LENGTH.unpack_from
    last = len(data) - _FRAME_BYTES
    at = start
    while at <= last and (end := at + length_at(data, at)[0]) <= last:  # this loop sets a pipeline's pace
        records.append(data[at + 12 : end + 12])
        at = end + _FRAME_BYTES
    if not records:
        return [], 0
    lengths = np.fromiter(map(len, records), "<i8", len(records))
    edges = np.concatenate([[start], lengths + _FRAME_BYTES]).cumsum()
    words = np.ndarray(len(data) - 3, "<u4", data, strides=1)  # one at every byte
    is_intact = masked_crcs(lengths.view("V8").tolist()) == words[edges[:-1] + _LENGTH.size]
    is_intact &= masked_crcs(records) == words[edges[1:] - 4]
    count = len(records) if is_intact.all() else int(is_intact.argmin())
    return records[:count], int(edges[count]) - start


def _length_in(header: bytes) -> int:
    if len(header) < _HEADER.size:
        raise EOFError
    length, length_checksum = _HEADER.unpack(header)
    if masked_crc(header[:8]) != length_checksum:
        raise ValueError("the checksum of its length does not match")
    if length > MAX_RECORD_BYTES:
        raise ValueError(f"its {length} bytes are past the limit of {MAX_RECORD_BYTES}")
    return length


def _checksum(data: bytes) -> bytes:
    return masked_crc(data).to_bytes(4, "little")


def _describe_mistake(head: bytes, compression: str) -> str | None:
    if _checksum(head[:8]) == head[8:12]:
        actual = ""
    elif not (actual := compression_of(head)):
        return describe_foreign(head)
    return None if actual == compression else f"the file's compression type is {actual!r}, not {compression!r}"
