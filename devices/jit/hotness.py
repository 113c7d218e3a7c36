"""When a segment has run enough at one shape to be traced.

The interpreter and compiled code round differently, so the moment is set by counted work alone.
Times are nominal seconds.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from ..support.caches import BoundedCache
from ..support.work import WorkClock

_MIN_SECONDS = 0.01  # before a Program's first trace, which also has to start the JIT
_MIN_LATER_SHARE = 0.1  # of that, before each later one
_TRACING_SECONDS_PER_INSTRUCTION = 0.0001
_START_SECONDS = 0.25  # that a program has taken before its first run
_BUILDING_SECONDS_PER_INSTRUCTION = 0.0003  # that it has also taken, to build the graph and to plan the run
_SMALL_SHARE = 0.15  # of the program's time, which pauses may take without being noticed
_PATIENCE = 5  # beyond that share, the interpreter first spends this many times the pause on the shape
_MAX_BYTES = 4 << 20
_ENTRY_BYTES = 400


@dataclass(slots=True)
class History:
    """The interpreter's runs of one segment at one set of shapes."""

    runs: int = 0
    seconds_per_run: float = 0.0
    instructions_per_run: int = 0

    @property
    def tracing_seconds(self) -> float:
        """The pause that tracing would take."""
        return _TRACING_SECONDS_PER_INSTRUCTION * self.instructions_per_run

    def add(self, more: History) -> None:
        """Count some more runs. The longest so far stands for all."""
        self.runs += more.runs
        self.seconds_per_run = max(self.seconds_per_run, more.seconds_per_run)
        self.instructions_per_run = max(self.instructions_per_run, more.instructions_per_run)


class Hotness:
    """Decides for the segments of one Program."""

    def __init__(self, clock: WorkClock, instruction_count: int) -> None:
        self._clock = clock
        self._start_seconds = _START_SECONDS + _BUILDING_SECONDS_PER_INSTRUCTION * instruction_count
        # By hashes, since a key may hold large arrays' bytes.
        self._histories: BoundedCache[int, History] = BoundedCache(_MAX_BYTES)
        self._paused_seconds = 0.0

    @property
    def nbytes(self) -> int:
        """About the memory that the histories take."""
        return self._histories.nbytes

    def history(self, key: Hashable) -> History:
        """The record for a segment and its shapes, which the caller keeps up to date."""
        if (history := self._histories.get(digest := hash(key))) is None:
            self._histories.put(digest, history := History(), _ENTRY_BYTES)
        return history

    def is_hot(self, history: History) -> bool:
        """Whether to trace now."""
        pause = history.tracing_seconds
        seconds = history.runs * history.seconds_per_run
        least = _MIN_SECONDS * (_MIN_LATER_SHARE if self._paused_seconds else 1)
        if seconds <= least + pause:
            return False
        is_unnoticed = self._paused_seconds + pause <= _SMALL_SHARE * (self._start_seconds + self._clock.seconds)
        return is_unnoticed or seconds >= _MIN_SECONDS + _PATIENCE * pause

    def note_trace(self, history: History) -> None:
        """Count a pause. Should its code be discarded, the shape must become hot anew."""
        self._paused_seconds += history.tracing_seconds
        history.runs = 0
