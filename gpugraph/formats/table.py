"""Sorted key-value tables in LevelDB's layout: the `.index` of a V2 checkpoint, and the whole of a V1 checkpoint.

A table is data blocks, an unused meta block, an index block that maps a key to each data block, and a footer.
"""

import bisect
import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

from gpugraph.formats import snappy
from gpugraph.formats.crc import masked_crc
from gpugraph.formats.errors import DamagedFileError, StrPath, describe_foreign
from gpugraph.formats.varint import decode_varint, encode_varint

MAX_KEY_BYTES = 1 << 14
"""The longest key. Keys share prefixes, so without a limit a small block could spell out gigabytes."""

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5  # the compression of a block, and its checksum
_UNCOMPRESSED, _SNAPPY = 0, 1
_RESTART_INTERVAL = 16


class Table:
    """Reads the table in an open file, a block at a time. Errors name `path`."""

    def __init__(self, file: BinaryIO, path: StrPath) -> None:
        self._file = file
        self._path = path
        self._blocks_end = file.seek(0, os.SEEK_END) - _FOOTER_BYTES
        file.seek(max(self._blocks_end, 0))
        footer = file.read(_FOOTER_BYTES)
        if self._blocks_end < 0 or not footer.endswith(_MAGIC):
            file.seek(0)
            reason = describe_foreign(file.read(256)) or "truncated, or not a checkpoint: it lacks a table's footer"
            raise DamagedFileError(path, reason)
        self._index = self._read_block(footer, skipped_numbers=2)
        if file.tell() != self._blocks_end:  # the footer has no checksum of its own
            raise DamagedFileError(path, "the footer does not point to the index block")

    def get(self, key: bytes) -> bytes | None:
        """Returns the value under `key`, if there is one."""
        block = bisect.bisect_left(self._index, key, key=lambda entry: entry[0])
        return dict(self._read_block(self._index[block][1])).get(key) if block < len(self._index) else None

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        """Yields every key and value, in order."""
        last_key = None
        for _, handle in self._index:
            for key, value in self._read_block(handle):
                if last_key is not None and key <= last_key:
                    raise DamagedFileError(self._path, "the keys are out of order")
                last_key = key
                yield key, value

    def _read_block(self, handle: bytes, skipped_numbers: int = 0) -> list[tuple[bytes, bytes]]:
        try:
            position = 0
            for _ in range(skipped_numbers + 1):
                offset, position = decode_varint(handle, position)
            size, _ = decode_varint(handle, position)
            if offset + size + _TRAILER_BYTES > self._blocks_end:
                raise ValueError(f"a block of {size} bytes at offset {offset} lies outside the file")
            self._file.seek(offset)
            stored = self._file.read(size + 1)
            if masked_crc(stored).to_bytes(4, "little") != self._file.read(4):
                raise ValueError(f"the checksum of the block at offset {offset} does not match")
            if stored[-1] not in (_UNCOMPRESSED, _SNAPPY):
                raise ValueError(f"the block at offset {offset} has unknown compression {stored[-1]}")
            return _decode_block(snappy.decompress(stored[:-1]) if stored[-1] == _SNAPPY else stored[:-1])
        except ValueError as error:
            raise DamagedFileError(self._path, str(error)) from None


def _decode_block(block: bytes) -> list[tuple[bytes, bytes]]:
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    if end < 0:
        raise ValueError("a block is shorter than its list of restart points")
    entries = []
    key = b""
    position = 0
    while position < end:
        shared, position = decode_varint(block, position)
        unshared, position = decode_varint(block, position)
        value_size, position = decode_varint(block, position)
        value_start = position + unshared
        if shared > len(key) or value_start + value_size > end:
            raise ValueError("an entry overruns its block")
        _check_key_size(shared + unshared)
        key = key[:shared] + block[position:value_start]
        position = value_start + value_size
        entries.append((key, block[value_start:position]))
    return entries


def _check_key_size(size: int) -> None:
    if size > MAX_KEY_BYTES:
        raise ValueError(f"a name of {size} bytes is past the limit of {MAX_KEY_BYTES}")


def encode_table(entries: dict[bytes, bytes], block_bytes: int = 1 << 18) -> bytes:
    """Returns the bytes of a table that holds `entries`: uncompressed, and laid out as TensorFlow does it."""
    _check_key_size(max(map(len, entries), default=0))
    table = bytearray()
    index = _Block(restart_interval=1)
    block = _Block(_RESTART_INTERVAL)
    keys = sorted(entries)
    for key, next_key in zip(keys, [*keys[1:], None], strict=False):
        block.add(key, entries[key])
        if next_key is None or block.size >= block_bytes:
            index.add(_separator(key, next_key), block.append_to(table))
            block = _Block(_RESTART_INTERVAL)
    handles = _Block(_RESTART_INTERVAL).append_to(table) + index.append_to(table)
    return bytes(table + handles.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC)


class _Block:
    """A block being built. A key omits what it shares with the one before, except at restart points."""

    def __init__(self, restart_interval: int) -> None:
        self._restart_interval = restart_interval
        self._restarts = [0]
        self._entries = bytearray()
        self._count = 0
        self._last_key = b""

    @property
    def size(self) -> int:
        return len(self._entries) + 4 * len(self._restarts) + 4

    def add(self, key: bytes, value: bytes) -> None:
        if self._count and self._count % self._restart_interval == 0:
            self._restarts.append(len(self._entries))
            self._last_key = b""
        shared = _shared_length(self._last_key, key)
        self._entries += b"".join(map(encode_varint, (shared, len(key) - shared, len(value)))) + key[shared:] + value
        self._count += 1
        self._last_key = key

    def append_to(self, table: bytearray) -> bytes:
        """Appends the finished block and returns its handle."""
        handle = encode_varint(len(table)) + encode_varint(self.size)
        count = len(self._restarts)
        stored = bytes(self._entries) + struct.pack(f"<{count + 1}IB", *self._restarts, count, _UNCOMPRESSED)
        table += stored + masked_crc(stored).to_bytes(4, "little")
        return handle


def _shared_length(first: bytes, second: bytes) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are keys, not paths)


def _separator(key: bytes, next_key: bytes | None) -> bytes:
    """Returns a short key that is at least `key` and less than `next_key`."""
    position = len(key) - len(key.lstrip(b"\xff")) if next_key is None else _shared_length(key, next_key)
    if position == len(key) or (next_key is not None and key[position] + 1 == next_key[position]):
        return key
    return key[:position] + bytes([key[position] + 1])
