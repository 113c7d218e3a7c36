"""Puts a request or a reply, with its arrays, into the chunks of a gRPC stream, and takes it out again."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from google.protobuf.message import DecodeError

from gpugraph.cluster.settings import MAX_CALL_BYTES, MAX_RANK
from gpugraph.devices import is_plain_data
from gpugraph.formats import protos
from gpugraph.formats.tensors import data_type, numpy_dtype
from gpugraph.formats.varint import decode_varint, encode_varint
from gpugraph.framework import errors

_DATA_BYTES = 1 << 20  # in a chunk: it stays in the cache between its copies, and the next is made while it travels
_DATA_TAG = bytes([4 << 3 | 2])  # how protobuf opens the field `data`
_STRING_BLOCK_BYTES = 1 << 28  # a protobuf holds less than 2 GB


class Malformed(ValueError):
    """What came on a stream breaks the protocol, or a limit."""


class Outgoing:
    """A request or a reply. Iterating gives its serialized chunks, as often as it must be sent."""

    def __init__(self, head: protos.TaskChunk, arrays: Sequence[np.ndarray] = ()) -> None:
        self._head = head
        self._buffers: list[memoryview] = []
        for array in arrays:
            described = head.arrays.add(dtype=data_type(array.dtype), shape=array.shape)
            if array.dtype.hasobject:
                blocks = _string_blocks(array)
                described.string_blocks.extend(map(len, blocks))
                self._buffers += map(memoryview, blocks)
            else:
                self._buffers.append(_memory_of(np.ascontiguousarray(array)))
        try:
            _check_sizes(head.arrays)
        except Malformed as error:
            raise errors.ResourceExhaustedError(None, None, f"The arrays cannot be sent: {error}.") from None

    def __iter__(self) -> Iterator[bytes]:
        head = self._head.SerializeToString()
        pieces: list[memoryview] = []
        room = _DATA_BYTES
        for buffer in self._buffers:
            while len(buffer) > room:
                yield _chunk(head, [*pieces, buffer[:room]])
                head, pieces, buffer, room = b"", [], buffer[room:], _DATA_BYTES
            pieces.append(buffer)
            room -= len(buffer)
        yield _chunk(head, pieces)


def _chunk(head: bytes, pieces: Sequence[memoryview]) -> bytes:
    """A serialized TaskChunk. Its `data` is spliced in, since by way of a Message it would be copied four times."""
    return b"".join([_DATA_TAG, encode_varint(sum(map(len, pieces))), *pieces, head])


def receive(stream: Iterator[bytes]) -> tuple[protos.TaskChunk, list[np.ndarray]] | None:
    """The next request or reply, with new arrays; None at the end of the stream. Raises Malformed."""
    first = next(stream, None)
    if first is None:
        return None
    head, data = _parsed(first)
    _check_sizes(head.arrays)
    reader = _Reader(data, stream)
    arrays = [reader.array(each) for each in head.arrays]
    if reader.rest:
        raise Malformed("it has more data than its arrays take")
    return head, arrays


def _parsed(chunk: bytes) -> tuple[protos.TaskChunk, memoryview]:
    """A TaskChunk and its `data`, which is not copied if it comes first."""
    try:
        size, start = decode_varint(chunk, 1) if chunk.startswith(_DATA_TAG) else (0, 0)
        if start + size <= len(chunk):
            rest = protos.TaskChunk.FromString(chunk[start + size :])
            return rest, memoryview(chunk)[start : start + size] if start else memoryview(rest.data)
    except (DecodeError, ValueError):
        pass
    raise Malformed("it is not a TaskChunk")


def _check_sizes(arrays: Sequence[protos.TaskArray]) -> None:
    total = 0
    for each in arrays:
        shape = each.shape[: MAX_RANK + 1]
        if len(shape) > MAX_RANK:
            raise Malformed(f"an array has more than {MAX_RANK} axes")
        try:
            dtype = numpy_dtype(each.dtype)
        except TypeError as error:
            raise Malformed(str(error)) from None
        blocks = each.string_blocks[:] if dtype.hasobject else []
        if min(shape + blocks, default=0) < 0:
            raise Malformed("an array has a negative size")
        # NumPy refuses huge sizes even beside a zero.
        total += math.prod(filter(None, shape)) * dtype.itemsize + sum(blocks)
    if total > MAX_CALL_BYTES:
        raise Malformed(f"its arrays are past the limit of {MAX_CALL_BYTES >> 30} GB for one message")


class _Reader:
    """Fills arrays from the data of a stream's chunks."""

    def __init__(self, data: memoryview, stream: Iterator[bytes]) -> None:
        self.rest = data
        self._stream = stream

    def array(self, described: protos.TaskArray) -> np.ndarray:
        dtype = numpy_dtype(described.dtype)
        shape = described.shape[:]
        if not dtype.hasobject:
            return self._filled(shape, dtype)
        try:
            blocks = [self._filled([size], np.dtype(np.uint8)).tobytes() for size in described.string_blocks]
            strings = list(chain.from_iterable(protos.BytesList.FromString(block).value for block in blocks))
        except DecodeError:
            raise Malformed("its strings are damaged") from None
        if len(strings) != math.prod(shape):
            raise Malformed(f"it has {len(strings)} strings for the shape {shape}")
        return np.array(strings, object).reshape(shape)

    def _filled(self, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
        array = np.empty(shape, dtype)
        unfilled = _memory_of(array)
        while unfilled:
            if not self.rest:
                self.rest = self._more()
            count = min(len(unfilled), len(self.rest))
            unfilled[:count] = self.rest[:count]
            unfilled, self.rest = unfilled[count:], self.rest[count:]
        return array

    def _more(self) -> memoryview:
        chunk, data = _parsed(next(self._stream, b""))
        if chunk.WhichOneof("head") or not data:
            raise Malformed("it has less data than its arrays take")
        return data


def _memory_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _string_blocks(array: np.ndarray) -> list[bytes]:
    if not is_plain_data(array):
        problem = "A handle or a variant, such as a queue or a dataset, cannot leave the task that it was made on."
        raise errors.InvalidArgumentError(None, None, problem)
    strings = array.reshape(-1)
    ends = np.cumsum(np.fromiter(map(len, strings), np.int64, strings.size))
    starts = np.flatnonzero(np.diff(ends // _STRING_BLOCK_BYTES)) + 1
    return [protos.BytesList(value=block.tolist()).SerializeToString() for block in np.split(strings, starts)]
