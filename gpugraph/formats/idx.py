"""Reads IDX, the format of the MNIST files."""

import gzip
import io
import math
import os
import struct
import zlib

import numpy as np

from gpugraph.formats.errors import DamagedFileError, StrPath, describe_foreign

MAX_IDX_BYTES = 1 << 33
"""The largest array read. Infinite MNIST's 8.1 million images fit."""

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MAX_RANK = 32
_MAX_DEFLATE_RATIO = 1032
_CHUNK_BYTES = 1 << 20


def read_idx(path: StrPath) -> np.ndarray:
    """Returns the array in an IDX file, which may be gzipped whatever its name."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if not file.peek(2).startswith(b"\x1f\x8b"):
            return _read_array(path, file, size)
        try:
            with gzip.GzipFile(fileobj=file) as unzipped:
                return _read_array(path, unzipped, size * _MAX_DEFLATE_RATIO)
        except EOFError:
            raise DamagedFileError(path, "truncated: the gzip stream ends early") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise DamagedFileError(path, f"damaged gzip stream ({error})") from None


def _read_array(path: StrPath, stream: io.BufferedIOBase, capacity: int) -> np.ndarray:
    dtype, shape = _read_header(path, stream)
    size = math.prod(shape) * dtype.itemsize
    declared = f"the header declares shape {list(shape)}, {size} bytes"
    if math.prod(filter(None, shape)) * dtype.itemsize > MAX_IDX_BYTES:
        raise DamagedFileError(path, f"{declared}, past the limit of {MAX_IDX_BYTES}")
    if size > capacity:
        raise DamagedFileError(path, f"truncated: {declared}, more than the file holds")
    data = bytearray()  # grows with what is really there, which a gzipped file's size does not tell
    while chunk := stream.read(min(_CHUNK_BYTES, size - len(data))):
        data += chunk
    if len(data) < size:
        raise DamagedFileError(path, f"truncated: {declared}, but only {len(data)} follow")
    if stream.read(1):
        raise DamagedFileError(path, f"trailing bytes: {declared}, but more follow")
    return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _read_header(path: StrPath, stream: io.BufferedIOBase) -> tuple[np.dtype, tuple[int, ...]]:
    magic = stream.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _DTYPES or magic[3] > _MAX_RANK:
        reason = describe_foreign(magic + stream.read(256)) or f"not an IDX file: it starts with {magic!r}"
        raise DamagedFileError(path, reason)
    rank = magic[3]
    sizes = stream.read(4 * rank)
    if len(sizes) < 4 * rank:
        raise DamagedFileError(path, "truncated inside the header")
    return np.dtype(_DTYPES[magic[2]]), struct.unpack(f">{rank}I", sizes)
