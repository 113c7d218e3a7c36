"""Reads the main database of an LMDB file, as 64-bit machines of either byte order write it."""

import mmap
import os
import struct
from collections.abc import Iterator

from gpugraph.formats.errors import DamagedFileError, StrPath

_MAGIC = 0xBEEFC0DE
_HEADER_BYTES = 16  # of a page
_NODE_BYTES = 8  # before a node's key
_BRANCH, _LEAF = 1, 2  # a page's flags
_ON_OTHER_PAGES = 1  # a node's flag
_NO_PAGE = 2**64 - 1


def read_lmdb(path: StrPath) -> Iterator[tuple[bytes, bytes]]:
    """Yields the keys and values, in the order of the keys. `path` is the data file, or its directory."""
    file_path = os.path.join(path, "data.mdb") if os.path.isdir(path) else path
    with open(file_path, "rb") as file:
        try:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                yield from _Tree(content).pairs()
        except (ValueError, OverflowError, struct.error) as error:
            raise DamagedFileError(file_path, f"not a valid LMDB database: {error}") from None


class _Tree:
    """The B+ tree that the later of the file's two meta pages points to."""

    def __init__(self, content: mmap.mmap) -> None:
        self._content = content
        self._order = "<" if content[_HEADER_BYTES : _HEADER_BYTES + 4] == struct.pack("<I", _MAGIC) else ">"
        magic, self._page_bytes = self._read("I20xI", _HEADER_BYTES)
        if magic != _MAGIC:
            raise ValueError("it does not start as one")
        metas = [self._read("112xQ8xQ", page * self._page_bytes + _HEADER_BYTES) for page in (0, 1)]
        self._root, _ = max(metas, key=lambda meta: meta[1])

    def _read(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(self._order + layout, self._content, offset)

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > len(self._content):
            raise ValueError("it ends within a record")
        return self._content[offset : offset + size]

    def pairs(self) -> Iterator[tuple[bytes, bytes]]:
        pending = [] if self._root == _NO_PAGE else [self._root]
        visited = set()
        while pending:
            page = pending.pop()
            start = page * self._page_bytes
            flags, end_of_offsets = self._read("10xHH", start)
            if page in visited or flags & 0x2F not in (_BRANCH, _LEAF):
                raise ValueError(f"page {page} is out of place")
            visited.add(page)
            offsets = self._read(f"{(end_of_offsets - _HEADER_BYTES) // 2}H", start + _HEADER_BYTES)
            if flags & _LEAF:
                yield from (self._pair(start + offset) for offset in offsets)
            else:
                nodes = (self._read("IH", start + offset) for offset in reversed(offsets))
                pending += [low | high << 32 for low, high in nodes]

    def _pair(self, node: int) -> tuple[bytes, bytes]:
        size, flags, key_size = self._read("IHH", node)
        value_at = node + _NODE_BYTES + key_size
        if flags == _ON_OTHER_PAGES:
            value_at = self._read("Q", value_at)[0] * self._page_bytes + _HEADER_BYTES
        elif flags:
            raise ValueError("named databases, and keys with several values, cannot be read")
        return self._bytes(node + _NODE_BYTES, key_size), self._bytes(value_at, size)
