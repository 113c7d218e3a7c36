"""A queue's elements, and the runs that wait to add or take some."""

from __future__ import annotations

import heapq
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from gpugraph.devices import Resources, deadline
from gpugraph.framework import errors

Element = tuple[Any, ...]  # an array, or a scalar, for each component


class Attempt:
    """One call that adds `source`'s `count` elements, or that takes `count` elements."""

    def __init__(
        self,
        queue: QueueState,
        resources: Resources,
        count: int,
        source: Iterator[Element] | None = None,
        up_to: bool = False,
    ) -> None:
        self._queue = queue
        self._resources = resources
        self.count = count
        self.source = source
        self.up_to = up_to
        self.remaining = count
        self.taken: list[Element] = []
        self.error: errors.OpError | None = None
        self.pending = threading.Lock()  # held until the attempt is over
        self.pending.acquire()

    def wait(self) -> None:
        """Return when the call is served, or raise its error. If the wait is cut short, the call is cancelled."""
        waits_to_take = self.source is None and self.pending.locked()
        try:
            self._resources.acquire(self.pending)
            if waits_to_take:  # the run may have ended just before it was served, and others may share the queue
                self._resources.check()
                deadline.poll()
        except BaseException:
            self.cancel()
            raise
        if self.error:
            raise self.error

    def cancel(self) -> None:
        """Leave the line, and put back what was taken."""
        self._queue.withdraw(self)


class QueueState:
    """First in, first out. Calls are served in turn, each as a whole, and may be larger than the capacity.

    Whichever thread changes the queue also advances the calls that wait, so each of those is woken only once.
    Callers hold signals.
    """

    def __init__(self, label: str, capacity: int) -> None:
        self.label = label
        self.is_closed = False
        self._capacity = capacity if capacity >= 0 else 2**31 - 1
        self._elements: Any = deque()
        self._adding: deque[Attempt] = deque()
        self._taking: deque[Attempt] = deque()
        self._lock = threading.Lock()

    def size(self) -> int:
        """The number of elements."""
        return len(self._elements)

    def put(self, elements: Iterator[Element], count: int, resources: Resources) -> Attempt | None:
        """Add `count` elements as room comes free. Gives the call to wait for, unless it has been served at once."""
        attempt = Attempt(self, resources, count, elements)
        with self._lock:
            if self.is_closed:
                raise errors.CancelledError(None, None, f"{self.label} is closed.")
            self._adding.append(attempt)
            self._advance()
            return attempt if attempt.pending.locked() else None

    def take(self, count: int, resources: Resources, up_to: bool = False) -> list[Element]:
        """Wait for `count` elements; with `up_to`, a closed queue gives its last ones. A call that fails takes none."""
        attempt = Attempt(self, resources, count, up_to=up_to)
        with self._lock:
            self._taking.append(attempt)
            self._advance()
        attempt.wait()
        return attempt.taken

    def close(self, cancel_pending_enqueues: bool) -> None:
        """Refuse further elements. Those that wait for room still get in, unless they are cancelled."""
        with self._lock:
            if self.is_closed and not cancel_pending_enqueues:
                raise errors.CancelledError(None, None, f"{self.label} is already closed.")
            self.is_closed = True
            while cancel_pending_enqueues and self._adding:
                _finish(self._adding, errors.CancelledError(None, None, "Enqueue operation was cancelled"))
            self._advance()

    def withdraw(self, attempt: Attempt) -> None:
        """Cancel a call."""
        with self._lock:
            line = self._taking if attempt.source is None else self._adding
            if attempt in line:
                line.remove(attempt)
            self._put_back(attempt.taken)
            self._advance()

    def _advance(self) -> None:
        while (bool(self._adding) and self._add(self._adding[0])) | (
            bool(self._taking) and self._take(self._taking[0])
        ):
            pass

    def _add(self, attempt: Attempt) -> bool:
        """Advance the first enqueue, and say whether anything has changed."""
        count = min(attempt.remaining, max(self._capacity - len(self._elements), 0))
        self._store(islice(attempt.source or (), count))
        attempt.remaining -= count
        if not attempt.remaining:
            _finish(self._adding)
        return count > 0 or not attempt.remaining

    def _take(self, attempt: Attempt) -> bool:
        """Advance the first dequeue, and say whether anything has changed."""
        size = len(self._elements)
        has_ended = self.is_closed and not self._adding
        if has_ended and size < attempt.remaining:
            if not (attempt.up_to and (size or attempt.taken)):
                self._put_back(attempt.taken)
                problem = (
                    f"is closed and has insufficient elements (requested {attempt.count}, current size {self.size()})"
                )
                _finish(self._taking, errors.OutOfRangeError(None, None, f"{self.label} {problem}"))
                return True
            attempt.remaining = size
        count = min(attempt.remaining, size if has_ended else self._spare(attempt.remaining))
        if count:
            attempt.taken += self._removed(count)
            attempt.remaining -= count
        if not attempt.remaining:
            _finish(self._taking)
        return count > 0 or not attempt.remaining

    def _store(self, elements: Iterable[Element]) -> None:
        self._elements.extend(elements)

    def _spare(self, wanted: int) -> int:
        """How many elements an open queue can give."""
        return len(self._elements)

    def _removed(self, count: int) -> list[Element]:
        pop = self._elements.popleft
        return [pop() for _ in range(count)]

    def _put_back(self, taken: list[Element]) -> None:
        self._elements.extendleft(reversed(taken))
        taken.clear()


class ShuffleState(QueueState):
    """Gives its elements in random order, and keeps at least `min_after_dequeue` of them while it is open."""

    def __init__(self, label: str, capacity: int, min_after_dequeue: int, words: Iterator[int]) -> None:
        super().__init__(label, capacity)
        if not 0 <= min_after_dequeue < self._capacity:
            raise ValueError(f"min_after_dequeue {min_after_dequeue} must be >= 0 and must be < capacity {capacity}")
        self._elements = []
        self._reserve = min_after_dequeue
        self._words = words

    def _spare(self, wanted: int) -> int:
        return max(len(self._elements) - self._reserve, 0)

    def _removed(self, count: int) -> list[Element]:
        elements = self._elements
        removed = []
        for word in islice(self._words, count):
            index = word % len(elements)
            removed.append(elements[index])
            elements[index] = elements[-1]
            elements.pop()
        return removed

    def _put_back(self, taken: list[Element]) -> None:
        self._elements += taken
        taken.clear()


class _Ranked:
    """Compares by priority alone. In a binary heap, ties then come out in the order that they do in TF."""

    def __init__(self, element: Element) -> None:
        self.element = element

    def __lt__(self, other: _Ranked) -> bool:
        return self.element[0] < other.element[0]


class PriorityState(QueueState):
    """Gives the element whose first component is least. A batch waits until it can be taken whole, so it is sorted."""

    def __init__(self, label: str, capacity: int) -> None:
        super().__init__(label, capacity)
        self._elements = []

    def _store(self, elements: Iterable[Element]) -> None:
        for element in elements:
            heapq.heappush(self._elements, _Ranked(element))

    def _spare(self, wanted: int) -> int:
        return wanted if wanted <= len(self._elements) else 0

    def _removed(self, count: int) -> list[Element]:
        return [heapq.heappop(self._elements).element for _ in range(count)]

    def _put_back(self, taken: list[Element]) -> None:
        self._store(taken)
        taken.clear()


def _finish(line: deque[Attempt], error: errors.OpError | None = None) -> None:
    attempt = line.popleft()
    attempt.error = error
    attempt.pending.release()
