"""Shuffling, in the order that TF 1.15 gives for the same seeds."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

import numpy as np

from gpugraph.devices import philox
from gpugraph.inputs.datasets.chunks import Chunk, Stream, fitting_length, length, rows, shapes_of
from gpugraph.inputs.datasets.definitions import (
    ELEMENT_ATTRS,
    Context,
    Definition,
    Node,
    Opener,
    dataset_op,
    require_positive,
)
from gpugraph.inputs.datasets.sequence_ops import repeated

_BLOCKS_AT_ONCE = 512
_SEEDED = "input_dataset: variant, buffer_size: int64, seed: int64, seed2: int64"


def _words(seeds: Sequence[int]) -> Iterator[int]:
    """The endless 32-bit words of the Philox stream for two seeds."""
    key = np.array(seeds, np.int64).view(np.uint64)
    blocks = np.arange(_BLOCKS_AT_ONCE, dtype=np.uint64)
    while True:
        yield from philox(blocks, key).reshape(-1).tolist()
        blocks += _BLOCKS_AT_ONCE


class _Store:
    """Elements in numbered slots. While all have the same shapes, many are moved at once."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: Chunk = ()
        self._singles: dict[int, Chunk] | None = None
        self._free: list[int] = []
        self._slot_count = 0

    def put(self, chunk: Chunk) -> list[int]:
        """Keep copies of some elements, and return their slots."""
        count = length(chunk)
        used = self._slot_count
        self._slot_count += max(count - len(self._free), 0)
        self._free += range(used, self._slot_count)
        slots = self._free[-count:]
        del self._free[-count:]
        if self._singles is None and self._columns and shapes_of(chunk) != shapes_of(self._columns):
            self._singles = {slot: _copied(self._columns, slot) for slot in range(used)}
            self._columns = ()
        if self._singles is not None:
            self._singles.update((slot, _copied(chunk, index)) for index, slot in enumerate(slots))
            return slots
        if not self._columns or self._slot_count > length(self._columns):
            size = max(self._slot_count, min(2 * self._slot_count, self._capacity + 2 * count))
            grown = tuple(np.empty((size, *column.shape[1:]), column.dtype) for column in chunk)
            for new, old in zip(grown, self._columns, strict=False):
                new[:used] = old[:used]
            self._columns = grown
        where = np.array(slots)
        for stored, column in zip(self._columns, chunk, strict=True):
            stored[where] = column
        return slots

    def take(self, slots: list[int]) -> Iterator[Chunk]:
        """Give up the elements in some slots."""
        if self._singles is not None:
            yield from map(self._singles.pop, slots)
        elif slots:
            step = fitting_length(sum(column[:1].nbytes for column in self._columns))
            for start in range(0, len(slots), step):
                where = np.array(slots[start : start + step])
                yield tuple([column.take(where, axis=0) for column in self._columns])
        self._free += slots


def _copied(chunk: Chunk, index: int) -> Chunk:
    return tuple([column.copy() for column in rows(chunk, index, index + 1)])


def _shuffled(source: Stream, size: int, words: Iterator[int]) -> Stream:
    store = _Store(size)
    queue = list[int]()
    front = 0

    def draw(windows: Sequence[int]) -> list[int]:
        """For each window at the queue's front, one of its slots; the front one takes that one's place."""
        nonlocal front
        start = front
        front = front + len(windows)
        for first, window, word in zip(range(start, front), windows, words, strict=False):
            chosen = first + word % window
            queue[first], queue[chosen] = queue[chosen], queue[first]
        drawn = queue[start:front]
        if front > size:
            del queue[:front]
            front = 0
        return drawn

    for item in source:
        if isinstance(item, Exception):
            yield item
        else:
            queue += store.put(item)
            yield from store.take(draw([size] * max(len(queue) - front - size + 1, 0)))
    yield from store.take(draw(range(len(queue) - front, 0, -1)))


@dataset_op("ShuffleDataset", _SEEDED, {**ELEMENT_ATTRS, "reshuffle_each_iteration": True})
def _shuffle(node: Node, source: Definition, buffer_size: int, *seeds: int) -> Definition:
    require_positive(buffer_size=buffer_size)
    if not any(seeds):
        seeds = tuple(np.frombuffer(os.urandom(16), np.int64).tolist())
    if not node.attrs.get("reshuffle_each_iteration", True):
        return Definition(lambda context: _shuffled(source.open(context), buffer_size, _words(seeds)))

    def reseeded(context: Context) -> Stream:
        words = context.random_words.setdefault(node.name, _words(seeds))
        return _shuffled(source.open(context), buffer_size, _words([next(words), next(words)]))

    # TF fuses a shuffle with a repeat that follows it, and then all passes read on in one stream.
    def continued(context: Context) -> Stream:
        return _shuffled(source.open(context), buffer_size, context.random_words.setdefault(node.name, _words(seeds)))

    return Definition(reseeded, before_repeat=Definition(continued))


@dataset_op("ShuffleAndRepeatDataset", f"{_SEEDED}, count: int64")
def _shuffle_and_repeat(
    node: Node, source: Definition, buffer_size: int, seed: int, seed2: int, count: int
) -> Definition | Opener:
    shuffled = _shuffle(node, source, buffer_size, seed, seed2)
    return repeated(node, shuffled.before_repeat or shuffled, count)
