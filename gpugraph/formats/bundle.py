"""Reads V2 checkpoints: `prefix.index` is a table of entries that point into the `prefix.data-*` shards."""

from __future__ import annotations

import collections
import io
import os
from collections.abc import Iterator

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.crc import extend_crc, mask_crc
from gpugraph.formats.errors import DamagedFileError, StrPath, describe_foreign
from gpugraph.formats.messages import parse_binary
from gpugraph.formats.reader import CheckpointReader, StoredTensor
from gpugraph.formats.slices import WHOLE_AXIS, Box, Extents, Piece, proto_to_extents, slice_key
from gpugraph.formats.table import Table
from gpugraph.formats.tensors import array_shape, cut_strings, decode_lengths, numpy_dtype

VERSION = 1
HEADER_KEY = b""
# Small enough that the copy and the checksum of a chunk share one trip through the CPU's cache.
_CHUNK_BYTES = 1 << 19


def index_path(prefix: StrPath) -> str:
    """Returns the path of a bundle's index."""
    return f"{os.fspath(prefix)}.index"


def shard_path(prefix: StrPath, shard: int, shard_count: int) -> str:
    """Returns the path of one of a bundle's data files."""
    return f"{os.fspath(prefix)}.data-{shard:05}-of-{shard_count:05}"


def read_header(table: Table, path: str) -> protos.BundleHeaderProto:
    """Returns the header of the index at `path`, having checked that this is a bundle we can read."""
    header = parse_binary(path, table.get(HEADER_KEY) or b"", protos.BundleHeaderProto)
    if header.num_shards < 1:
        raise DamagedFileError(path, "not the index of a V2 checkpoint: it has no header")
    if header.endianness != header.LITTLE:
        raise DamagedFileError(path, "it was written on a big-endian machine, which is not supported")
    if header.version.min_consumer > VERSION or VERSION in header.version.bad_consumers:
        raise DamagedFileError(path, f"it needs a newer reader than version {VERSION} of the format")
    return header


def lengths_crc(lengths: list[int]) -> int:
    """Returns the checksum of the lengths in a string tensor, which covers them as fixed-width integers."""
    return extend_crc(0, b"".join(length.to_bytes(4 if length < 1 << 32 else 8, "little") for length in lengths))


class BundleReader(CheckpointReader):
    """Reads a V2 checkpoint and verifies its checksums. Listing the tensors needs only the index."""

    def __init__(self, prefix: StrPath) -> None:
        super().__init__(index_path(prefix))
        self._prefix = prefix
        with open(self._path, "rb") as file:
            self._index_status = os.fstat(file.fileno())
            table = Table(file, self._path)
            self._shard_count = read_header(table, self._path).num_shards
            self._entries = {
                key: parse_binary(self._path, value, protos.BundleEntryProto)
                for key, value in table.items()
                if key != HEADER_KEY
            }
        for key, entry in self._entries.items():
            if key.startswith(b"\0"):  # a slice
                continue
            try:
                name = key.decode()
                shape = array_shape(entry.shape)
            except ValueError as error:
                raise DamagedFileError(self._path, f"tensor {key!r}: {error}") from None
            self.tensors[name] = StoredTensor(entry.dtype, shape)
            self._slices[name] = list(map(proto_to_extents, entry.slices)) or [(WHOLE_AXIS,) * len(shape)]

    def read(self, name: str, extents: Extents | None = None) -> np.ndarray:
        """Returns a new array with a tensor, or with the part of it that `extents` select."""
        try:
            return super().read(name, extents)
        except (DamagedFileError, FileNotFoundError):
            status = os.stat(self._path)
            if os.path.samestat(status, self._index_status) and status.st_mtime_ns == self._index_status.st_mtime_ns:
                raise
            raise DamagedFileError(
                self._path, "the checkpoint was overwritten while being read; read it again"
            ) from None

    def pieces(self) -> Iterator[Piece]:
        """Yields every tensor, partitioned as it was saved."""
        for name, (_, shape) in self.tensors.items():
            if self._entries[name.encode()].slices:
                yield from (Piece(name, self.read(name, extents), shape, extents) for extents in self._slices[name])
            else:
                yield Piece(name, self.read(name))

    def _locate(self, name: str, extents: Extents) -> tuple[protos.BundleEntryProto, str]:
        entry = self._entries[name.encode()]
        if entry.slices:
            key = slice_key(name, extents)
            if key not in self._entries:
                raise ValueError(f"slice {list(extents)} has no entry")
            entry = self._entries[key]
        if not 0 <= entry.shard_id < self._shard_count:
            raise ValueError(f"it is in shard {entry.shard_id} of {self._shard_count}")
        return entry, shard_path(self._prefix, entry.shard_id, self._shard_count)

    def _check_sizes(self, name: str, slices: list[tuple[Extents, Box]]) -> None:
        number = self.tensors[name].dtype
        dtype = numpy_dtype(number)
        claimed: collections.Counter[str] = collections.Counter()
        for extents, box in slices:
            entry, path = self._locate(name, extents)
            size_fits = entry.size > box.size if dtype.hasobject else entry.size == box.size * dtype.itemsize
            if not size_fits or entry.offset < 0 or (entry.dtype, array_shape(entry.shape)) != (number, box.shape):
                raise ValueError(f"{entry.size} bytes at offset {entry.offset} cannot be {dtype} {list(box.shape)}")
            claimed[path] += entry.size  # slices that share bytes must not multiply what is allocated
            end = max(entry.offset + entry.size, claimed[path])
            if end > (size := os.path.getsize(path)):
                with open(path, "rb") as file:
                    reason = describe_foreign(file.read(256))
                raise DamagedFileError(path, reason or f"truncated: tensor {name!r} needs {end} bytes, it has {size}")

    def _read_slice(self, name: str, extents: Extents, box: Box) -> np.ndarray:
        entry, path = self._locate(name, extents)
        dtype = numpy_dtype(entry.dtype)
        with open(path, "rb") as file:
            file.seek(entry.offset)
            try:
                if dtype.hasobject:
                    array, crc = _decode_strings(file.read(entry.size), box.size)
                else:
                    array, crc = _read_numbers(file, box.size, dtype)
                if mask_crc(crc) != entry.crc32c:
                    raise ValueError("its checksum does not match; the file is damaged, or belongs to another index")
            except ValueError as error:
                raise DamagedFileError(path, f"tensor {name!r}: {error}") from None
        return array.reshape(box.shape)


def _read_numbers(file: io.BufferedReader, count: int, dtype: np.dtype) -> tuple[np.ndarray, int]:
    array = np.empty(count, dtype)
    crc = 0
    for chunk in chunks(array):
        if file.readinto(chunk.data) < chunk.size:
            raise ValueError("the file ends inside it")
        crc = extend_crc(crc, chunk)
    return array, crc


def _decode_strings(content: bytes, count: int) -> tuple[np.ndarray, int]:
    """Decodes the lengths, their four-byte checksum, and the strings."""
    lengths, position = decode_lengths(content, count)
    array = cut_strings(content, position + 4, lengths)
    return array, extend_crc(lengths_crc(lengths), np.frombuffer(content, np.uint8, offset=position))


def chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Yields views of the bytes of a contiguous array."""
    content = array.reshape(-1).view(np.uint8)
    return (content[start : start + _CHUNK_BYTES] for start in range(0, content.size, _CHUNK_BYTES))
