"""Shuffling and other random draws, in the order that TF 1.15 gives for the same seeds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice

import numpy as np

from gpugraph.devices import philox
from gpugraph.inputs.datasets.chunks import (
    MAX_CHUNK_LENGTH,
    Chunk,
    Stream,
    fitting_length,
    length,
    rows,
    shapes_of,
)
from gpugraph.inputs.datasets.context import Context, Node, State
from gpugraph.inputs.datasets.definitions import (
    ELEMENT_ATTRS,
    Definition,
    Opener,
    dataset_op,
    require_positive,
)
from gpugraph.inputs.datasets.sequence_ops import repeated

_BLOCKS_AT_ONCE = 512
_Draw = Callable[[int], list[int]]
_SEEDED = "input_dataset: variant, buffer_size: int64, seed: int64, seed2: int64"


def _words(seeds: Sequence[int], start: int) -> Iterator[int]:
    """The endless 32-bit words of the Philox stream for two seeds, from the one at `start` on."""
    key = np.array(seeds, np.int64).view(np.uint64)
    first, skipped = divmod(start, 4)
    blocks = np.arange(first, first + _BLOCKS_AT_ONCE, dtype=np.uint64)
    while True:
        yield from philox(blocks, key).reshape(-1).tolist()[skipped:]
        blocks += _BLOCKS_AT_ONCE
        skipped = 0


def _drawing(seeds: Sequence[int], state: State) -> _Draw:
    """A function that gives the next few words, and counts them in `state`."""
    words = _words(seeds, state.setdefault("words", 0))

    def draw(count: int) -> list[int]:
        state["words"] += count
        return list(islice(words, count))

    return draw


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

    @property
    def chunk_length(self) -> int:
        """How many elements can be taken at once."""
        return fitting_length(sum(column[:1].nbytes for column in self._columns)) if self._singles is None else 1

    def peek(self, slots: list[int]) -> Chunk:
        """The elements in at most `chunk_length` slots."""
        if self._singles is not None:
            return self._singles[slots[0]]
        where = np.array(slots)
        return tuple([column.take(where, axis=0) for column in self._columns])

    def take(self, slots: list[int]) -> Chunk:
        """As `peek`, and the slots come free."""
        self._free += slots
        return self.peek(slots) if self._singles is None else self._singles.pop(slots[0])


def _copied(chunk: Chunk, index: int) -> Chunk:
    return tuple([column.copy() for column in rows(chunk, index, index + 1)])


class _Buffer:
    """A queue of elements. A draw takes one from a window at the front, and the front one takes that one's place."""

    def __init__(self, size: int, chunks: Sequence[Chunk]) -> None:
        self._size = size
        self._store = _Store(size)
        self._queue = list[int]()
        self._front = 0
        for chunk in chunks:
            self.put(chunk)

    def put(self, chunk: Chunk) -> None:
        self._queue += self._store.put(chunk)

    def drawn(self, draw: _Draw, is_complete: bool) -> Chunk | None:
        """The next elements, unless the window has yet to fill."""
        queue = self._queue
        start = self._front
        waiting = len(queue) - start
        count = waiting if is_complete else waiting - self._size + 1
        if count < 1:
            return None
        count = min(count, self._store.chunk_length)
        windows = range(waiting, 0, -1) if is_complete else [self._size] * count
        self._front += count
        for first, window, word in zip(range(start, self._front), windows, draw(count), strict=False):
            chosen = first + word % window
            queue[first], queue[chosen] = queue[chosen], queue[first]
        slots = queue[start : self._front]
        if self._front > self._size:
            del queue[: self._front]
            self._front = 0
        return self._store.take(slots)

    def saved(self, pauses: ExitStack) -> list[Chunk]:
        step = self._store.chunk_length
        return [self._store.peek(self._queue[at : at + step]) for at in range(self._front, len(self._queue), step)]


def _shuffled(source: Definition, context: Context, size: int, draw: _Draw) -> Stream:
    buffer = context.state["buffer"] = _Buffer(size, context.state.get("buffer", ()))
    upstream = source.open(context)
    while True:
        while chunk := buffer.drawn(draw, is_complete=False):
            yield chunk
        if (item := next(upstream, None)) is None:
            break
        if isinstance(item, Exception):
            yield item
        else:
            buffer.put(item)
    while chunk := buffer.drawn(draw, is_complete=True):
        yield chunk


@dataset_op("ShuffleDataset", _SEEDED, {**ELEMENT_ATTRS, "reshuffle_each_iteration": True})
def _shuffle(node: Node, source: Definition, buffer_size: int, *seeds: int) -> Definition:
    require_positive(buffer_size=buffer_size)

    def same(context: Context) -> Stream:
        return _shuffled(source, context, buffer_size, _drawing(context.seeds(node, seeds), context.state))

    def reseeded(context: Context) -> Stream:
        state = context.state
        if "seeds" not in state:
            state["seeds"] = _drawing(context.seeds(node, seeds), context.remembered(node))(2)
        return _shuffled(source, context, buffer_size, _drawing(state["seeds"], state))

    # Fused with a repeat that follows it, all passes read on in one stream.
    def continued(context: Context) -> Stream:
        return _shuffled(source, context, buffer_size, _drawing(context.seeds(node, seeds), context.remembered(node)))

    if not node.attrs.get("reshuffle_each_iteration", True):
        return Definition(same)
    return Definition(reseeded, before_repeat=Definition(continued))


@dataset_op("ShuffleAndRepeatDataset", f"{_SEEDED}, count: int64")
def _shuffle_and_repeat(
    node: Node, source: Definition, buffer_size: int, seed: int, seed2: int, count: int
) -> Definition | Opener:
    shuffled = _shuffle(node, source, buffer_size, seed, seed2)
    return repeated(node, shuffled.before_repeat or shuffled, count)


@dataset_op("RandomDataset", "seed: int64, seed2: int64", was_experimental=True)
def _random(node: Node, *seeds: int) -> Opener:
    def stream(context: Context) -> Stream:
        draw = _drawing(context.seeds(node, seeds), context.state)
        while True:
            yield (np.array(draw(MAX_CHUNK_LENGTH), np.int64),)

    return stream
