"""Finds the parts of a segment whose shapes stay the same while its own keep changing.

An optimizer's updates after a batch of any length are such a part, as are a decoder's layers around its growing cache.
Each is compiled once, long before any one set of the whole segment's shapes is hot.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from ..backends.base import Block, Values
from ..interpreter.interpreter import Interpreter, Observation
from .hotness import History

if TYPE_CHECKING:
    from .partitioning import Partitioner

_FIRST_WATCHED = 3  # of the sets of shapes. Many programs have two: for training and for evaluation
_LAST_WATCHED = 6
# Nominal. A launch of its own must pay for itself, and the cuts must gain more than the fusion that they prevent.
_MIN_PART_SECONDS = 5e-5
_MIN_SECONDS = 3e-4
_MIN_SHARE = 0.2
_CUT_SECONDS = 3e-5  # nominal, for one more launch and the fusion that it prevents


class Steadiness:
    """Compares the first runs of one segment at different shapes, which may overlap. Then it may run it in parts."""

    def __init__(self, owner: Partitioner, span: range, interpreter: Interpreter, known: Collection[int]) -> None:
        self._owner = owner
        self._span = span
        self._interpreter = interpreter
        self._known = known
        # In a parallel map, any part that pays for its launch is cut out, since Python's share limits the threads.
        self._is_eager = owner.plan.options.exact
        self._last_seen = _FIRST_WATCHED - 1  # of the runs that have ended
        self._shapes_seen = 0
        self._first: Sequence[Observation] = ()
        self._changing: set[int] = set()
        self._parts: list[Block] = []

    def take_run(self, values: Values, history: History) -> bool:
        """Make a run at shapes that are not compiled, in parts or to watch it. False leaves it to the caller."""
        if self._parts:
            for part in self._parts:
                part.run(values)
            # The parts count their own work. To compile the whole would save only the cuts.
            history.seconds_per_run = _CUT_SECONDS * len(self._parts)
            history.instructions_per_run = len(self._span)
            return True
        if history.runs or history.instructions_per_run:
            return False
        self._shapes_seen += 1
        if not _FIRST_WATCHED <= self._shapes_seen <= _LAST_WATCHED:
            return False
        observations = self._interpreter.run_observed(values, {*self._known, *self._owner.shape_values})
        if parts := self._watch(observations):
            self.cut(parts)
        return True

    def cut(self, parts: Sequence[range]) -> None:
        """From now on, run the segment in these parts."""
        self._parts = [self._owner.block(part) for part in parts]

    def _watch(self, observations: Sequence[Observation]) -> list[range]:
        """Take in a run. After the last, gives the parts to cut the segment into, if that is worthwhile."""
        self._first = self._first or observations
        pairs = enumerate(zip(self._first, observations, strict=True))
        self._changing.update(at for at, (first, now) in pairs if first.inputs != now.inputs)
        self._last_seen += 1
        if self._last_seen != _LAST_WATCHED:
            return []
        self._first = ()
        cuts = {0, len(observations)}
        steady_seconds = 0.0
        for is_changing, members in groupby(range(len(observations)), self._changing.__contains__):
            part = list(members)
            seconds = sum(observations[at].seconds for at in part)
            if not is_changing and seconds >= _MIN_PART_SECONDS:
                cuts.update((part[0], part[-1] + 1))
                steady_seconds += seconds
        least = 0 if self._is_eager else max(_MIN_SECONDS, _MIN_SHARE * sum(each.seconds for each in observations))
        if len(cuts) == 2 or steady_seconds < least:
            return []
        return [self._span[start:stop] for start, stop in pairwise(sorted(cuts))]
