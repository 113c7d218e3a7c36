"""Groups a run's work into stages, so that each task is called as seldom as the dependencies allow.

Work may follow other work of its own task in the same stage, and that of another task only in a later one.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple


class Work(NamedTuple):
    """Something to schedule. It is numbered by its place in a list, and follows only earlier items."""

    task: Hashable
    follows: Collection[int]
    is_update: bool = False  # it goes as late as it can, so that a task's updates land together
    may_drift: bool = True  # false if others may be waiting for its effect


def assign_stages(items: Sequence[Work]) -> list[int]:
    """Each item's stage. There are as many as the longest path needs.

    It is list scheduling with greedy interval stabbing: a task is called only in a stage where some of its work can
    wait no longer, and then does all that is ready.
    """
    return _Scheduler(items).stages()


class _Scheduler:
    def __init__(self, items: Sequence[Work]) -> None:
        self._items = items
        self._followers: list[list[int]] = [[] for _ in items]
        earliest: list[int] = []
        for index, item in enumerate(items):
            earliest.append(max((earliest[each] + self._gap(each, index) for each in item.follows), default=0))
            for each in item.follows:
                self._followers[each].append(index)
        self._last = max(earliest, default=0)
        self._calls: dict[Hashable, list[int]] = defaultdict(list)  # the stages in which each task is called

    def stages(self) -> list[int]:
        latest = [0] * len(self._items)
        for index in reversed(range(len(latest))):
            latest[index] = self._limit(index, latest)
        stages = self._called_when_due(latest)
        self._drift(stages)
        return stages

    def _gap(self, first: int, second: int) -> int:
        return self._items[first].task != self._items[second].task

    def _limit(self, index: int, stages: Sequence[int]) -> int:
        """The latest stage that an item's followers allow it."""
        return min((stages[each] - self._gap(index, each) for each in self._followers[index]), default=self._last)

    def _called_when_due(self, latest: Sequence[int]) -> list[int]:
        items = self._items
        due: dict[int, list[int]] = defaultdict(list)
        ready: dict[Hashable, list[int]] = defaultdict(list)
        missing = [len(item.follows) for item in items]
        for index, item in enumerate(items):
            due[latest[index]].append(index)
            if not item.follows:
                ready[item.task].append(index)
        stages = [-1] * len(items)
        for stage in range(self._last + 1):
            for_others = []  # what other tasks learn only once the stage is over
            for task in dict.fromkeys(items[index].task for index in due[stage] if stages[index] < 0):
                self._calls[task].append(stage)
                while ready[task]:
                    index = ready[task].pop()
                    stages[index] = stage
                    for follower in self._followers[index]:
                        if self._gap(index, follower):
                            for_others.append(follower)
                        else:
                            self._meet_one(follower, missing, ready)
            for follower in for_others:
                self._meet_one(follower, missing, ready)
        return stages

    def _meet_one(self, index: int, missing: list[int], ready: dict[Hashable, list[int]]) -> None:
        missing[index] -= 1
        if not missing[index]:
            ready[self._items[index].task].append(index)

    def _drift(self, stages: list[int]) -> None:
        """Move updates, what only serves them, and what has no inputs, to the last call of their task that will do."""
        drifts = [False] * len(stages)
        for index, item in reversed(list(enumerate(self._items))):
            followers = self._followers[index]
            stays_home = bool(followers) and not any(self._gap(index, each) for each in followers)
            serves = stays_home and (not item.follows or all(drifts[each] for each in followers))
            if item.may_drift and (item.is_update or serves):
                drifts[index] = True
                calls = self._calls[item.task]
                stages[index] = calls[bisect_right(calls, self._limit(index, stages)) - 1]
