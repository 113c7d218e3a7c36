"""Calls a function for several elements at once, with the results that one thread would give."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from gpugraph.devices import RandomState, reservations, signals
from gpugraph.devices.kernels.xp import Array
from gpugraph.inputs.datasets.chunks import Element, Outcome, Stream, element, length
from gpugraph.inputs.datasets.context import INPUT, Context
from gpugraph.inputs.datasets.definitions import Definition
from gpugraph.inputs.datasets.threads import Producer, check_stopped

_Inbox = SimpleQueue[Element | Exception | None]


class _Draws:
    """Gives each element the blocks of a random op's stream that follow those of the elements before it.

    The op's own state moves on only when a result is handed on, so it makes no difference how far the threads had got
    when a pass is abandoned.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken: dict[int, dict[RandomState, int]] = {}  # the number of blocks, by element; until it is handed on
        self._finished: set[int] = set()
        self._first = 0  # of the elements not yet handed on

    def during(self, position: int, work: Callable[[], Outcome]) -> Outcome:
        """Do the work for one element."""
        reservations.delegate = partial(self._reserve, position)
        try:
            return work()
        finally:
            reservations.delegate = None
            with self._changed:
                self._finished.add(position)
                self._changed.notify_all()

    def _reserve(self, position: int, state: RandomState, blocks: int) -> Array:
        with self._changed:
            while (before := self._taken_before(position, state)) is None:
                check_stopped()
                self._changed.wait(signals.PAUSE_SECONDS)
            self._taken.setdefault(position, {})[state] = blocks
            self._changed.notify_all()
            return state.ahead(before)

    def _taken_before(self, position: int, state: RandomState) -> int | None:
        """None while an earlier element may yet run the op."""
        total = 0
        for earlier in range(self._first, position):
            blocks = self._taken.get(earlier, {}).get(state)
            if blocks is None and earlier not in self._finished:
                return None
            total += blocks or 0
        return total

    def hand_on(self) -> None:
        """Count the first element's draws as made."""
        with self._changed:
            for state, blocks in self._taken.pop(self._first, {}).items():
                state.advance(blocks)
            self._finished.remove(self._first)
            self._first += 1


def in_threads(
    source: Definition,
    context: Context,
    function: Callable[[Element | Exception], Outcome],
    count: int,
    depth: int,
    orders_draws: bool,
) -> Stream:
    """Thread `i` takes the elements `i`, `i + count` and so on, and keeps up to `depth` results ready."""
    inboxes = [_Inbox() for _ in range(count)]
    draws = _Draws() if orders_draws else None

    def dealt(items: Stream) -> Stream:
        turns = itertools.cycle(inboxes)
        try:
            for item in items:
                for member in _members(item):
                    next(turns).put(member)
                yield item
        finally:
            for inbox in inboxes:
                inbox.put(None)

    def share(first: int) -> Stream:
        for position in itertools.count(first, count):
            if (member := inboxes[first].get()) is None:
                return
            yield draws.during(position, partial(function, member)) if draws else function(member)

    # An input stays with this producer until its result is due, so a restored pipeline computes the others again.
    inputs = Producer(dealt(source.open(context)), count * depth)
    context.hold(INPUT, inputs.pause)
    workers = [Producer(share(first), depth) for first in range(count)]
    try:
        turns = itertools.cycle(workers)
        while inputs.take(1) is not None and (item := next(turns).take()) is not None:
            if draws:
                draws.hand_on()
            yield item
    finally:
        for producer in (inputs, *workers):
            producer.stop()
        for inbox in inboxes:
            inbox.put(None)


def _members(item: Outcome) -> list[Element | Exception]:
    return [item] if isinstance(item, Exception) else [element(item, index) for index in range(length(item))]
