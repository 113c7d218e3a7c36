"""What flows through a pipeline.

A *chunk* is one or more consecutive elements of equal shapes: an array for each component, with the elements along
its first axis. Nobody writes to a chunk. A *stream* yields chunks, and in their midst the exceptions of the elements
that failed: as in TF, a pipeline goes on after an error.

Only stages that nothing can observe work on many elements at once. A generator, a `py_func` or a random op is run for
one element when that is needed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

Element = Sequence[np.ndarray]
Chunk = tuple[np.ndarray, ...]
Outcome = Chunk | Exception
Stream = Iterator[Outcome]

MAX_CHUNK_LENGTH = 1024
CHUNK_BYTES = 1 << 20  # small enough for the cache; an element that is larger goes alone


def length(chunk: Chunk) -> int:
    """The number of elements."""
    return len(chunk[0])


def rows(chunk: Chunk, start: int, stop: int | None, step: int | None = None) -> Chunk:
    """Some of the elements, uncopied."""
    return tuple([column[start:stop:step] for column in chunk])


def element(chunk: Chunk, index: int) -> list[np.ndarray]:
    """One element's components, uncopied."""
    return [column[index, ...] for column in chunk]


def single(components: Element) -> Chunk:
    """The chunk of one element."""
    return tuple([component[None] for component in components])


def shapes_of(chunk: Chunk) -> list[tuple[int, ...]]:
    """The shapes of each element's components."""
    return [column.shape[1:] for column in chunk]


def joined(parts: Sequence[Chunk]) -> Chunk:
    """Chunks of equal shapes as one."""
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def fitting_length(element_bytes: int) -> int:
    """How many elements of some size make a chunk."""
    return max(1, min(MAX_CHUNK_LENGTH, CHUNK_BYTES // max(element_bytes, 1)))


def pieces(chunk: Chunk) -> Iterator[Chunk]:
    """Any number of elements, in chunks of a fitting length."""
    step = fitting_length(sum(column[:1].nbytes for column in chunk))
    return (rows(chunk, start, start + step) for start in range(0, length(chunk), step))


def boxed(value: object) -> np.ndarray:
    """A Python object as the value of a scalar tensor."""
    box = np.empty((), object)
    box[()] = value
    return box


class Cursor:
    """Takes chosen numbers of elements from a stream."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._chunk: Chunk = ()
        self.at_hand = 0  # how many can be taken without running the stream

    def take(self, limit: int) -> Outcome | None:
        """The next error, or from one to `limit` elements; None at the end."""
        if not self.at_hand:
            item = next(self._stream, None)
            if item is None or isinstance(item, Exception) or length(item) <= limit:
                return item
            self._chunk = item
            self.at_hand = length(item)
        start = length(self._chunk) - self.at_hand
        self.at_hand = max(self.at_hand - limit, 0)
        return rows(self._chunk, start, start + limit)

    def elements(self) -> Iterator[list[np.ndarray] | Exception]:
        """The elements and errors, one at a time."""
        while (item := self.take(1)) is not None:
            yield item if isinstance(item, Exception) else element(item, 0)

    def rest(self) -> list[Chunk]:
        """What has come from the stream and is not taken yet."""
        return [rows(self._chunk, -self.at_hand, None)] if self.at_hand else []
