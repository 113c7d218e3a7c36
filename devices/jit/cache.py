"""The compiled forms of one Program's segments, within a bound in bytes."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from ..codegen.trace import Build, Launch
from ..kernels.random.sampling import RandomState
from ..kernels.xp import Array
from ..support import deadline, signals
from ..support.work import WorkClock
from .hotness import History, Hotness

ENTRY_BYTES = 4096  # beside an entry's launch, constants and key
_MAX_BYTES = 128 << 20
_IDLE_FACTOR = 20  # so that at most a twentieth of the time goes to tracing again what was evicted


@dataclass(eq=False, slots=True, weakref_slot=True)
class Compiled:
    """A segment at one set of shapes. Each output value is a launch's result, a variable, or a constant."""

    history: History
    nbytes: int
    build: Build | None = None  # until its launch is ready
    launch_seconds: float = 0.0  # nominal
    launch: Launch | None = None  # with no build either, the shapes stay with the interpreter
    is_atomic: bool = False  # there is a launch, and no signal's handler can run during it
    last_used: float = 0.0
    from_results: list[tuple[int, int, tuple[int, ...] | None]] = field(default_factory=list)  # value, position, shape
    from_state: list[tuple[int, Array]] = field(default_factory=list)
    from_constants: list[tuple[int, np.ndarray]] = field(default_factory=list)
    reservations: list[tuple[RandomState, int]] = field(
        default_factory=list
    )  # random streams, and the blocks for one run
    home: tuple[CompiledCache, dict[Hashable, Compiled], Hashable] | None = None

    def finish(self, policy: signals.Policy | None) -> None:
        """Wait for the launch, if that is still being built. The wait counts toward no time limit."""
        if build := self.build:
            with deadline.suspended():
                self.launch = signals.let_through(policy, build.finish)
            self.build = None
            self.is_atomic = getattr(self.launch, "is_atomic", False)

    def discard(self) -> None:
        """Leave the cache."""
        if home := self.home:
            home[0].remove(self)


class CompiledCache:
    """Once it is full, new shapes stay with the interpreter until old ones have long been idle.

    To evict for each new shape would trace every step of a program that cycles through more than fit.
    """

    def __init__(self, clock: WorkClock) -> None:
        self.nbytes = 0
        self._clock = clock
        self._entries: dict[Compiled, None] = {}
        self._next_sweep = 0.0
        self._lock = threading.RLock()

    def has_room(self) -> bool:
        """Whether one more entry may be added, of any size."""
        if self.nbytes >= _MAX_BYTES and self._clock.seconds >= self._next_sweep:
            with self._lock:
                tracing_seconds = sum(entry.history.tracing_seconds for entry in self._entries)
                self._next_sweep = self._clock.seconds + tracing_seconds
                for entry in list(self._entries):
                    if self._clock.seconds - entry.last_used > _IDLE_FACTOR * tracing_seconds:
                        self.remove(entry)
        return self.nbytes < _MAX_BYTES

    def add(self, entry: Compiled, table: dict[Hashable, Compiled], key: Hashable) -> None:
        """Put an entry in a segment's own table, where runs look it up."""
        with self._lock:
            if key in table:  # another thread has traced it too
                self.remove(table[key])
            entry.home = (self, table, key)
            entry.last_used = self._clock.seconds
            self._entries[entry] = None
            table[key] = entry
            self.nbytes += entry.nbytes

    def remove(self, entry: Compiled) -> None:
        """Take an entry out of its table."""
        with self._lock:
            if entry.home:
                (_, table, key) = entry.home
                entry.home = None
                del table[key], self._entries[entry]
                self.nbytes -= entry.nbytes


class JitState:
    """What the JIT keeps for one Program, loops included."""

    def __init__(self, clock: WorkClock, instruction_count: int) -> None:
        self.hotness = Hotness(clock, instruction_count)
        self.cache = CompiledCache(clock)

    @property
    def nbytes(self) -> int:
        """About the memory that it takes."""
        return self.hotness.nbytes + self.cache.nbytes
