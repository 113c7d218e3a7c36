"""The ranks of an MPI job, and the check that they all come to the same collective before any data moves."""

from __future__ import annotations

import hashlib
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from ..ir.errors import FailedPrecondition
from ..support import deadline, signals
from ..support.threads import set_default_threads, usable_cores

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

_LEAVING = "has ended"
_SPIN_SECONDS = 0.002
_LONGEST_NAP_SECONDS = 0.01


class Handshake(NamedTuple):
    """What each rank brings to a collective."""

    rows: tuple[int, ...]  # of its tensor, in an allgather
    gpus: tuple[int, ...]  # names its GPU, if NCCL can reach its tensors; otherwise 0


class World:
    """This process's place among the ranks. Making one is a collective of the mpi4py communicator."""

    _current: ClassVar[World | None] = None

    def __init__(self, communicator: Comm) -> None:
        from mpi4py import MPI

        # Below THREAD_SERIALIZED, only the thread that started MPI may call it.
        self._is_allowed_thread = MPI.Is_thread_main if MPI.Query_thread() < MPI.THREAD_SERIALIZED else lambda: True
        self._check_thread()
        self.communicator = communicator.Dup()  # so that the program's own messages never meet ours
        self.rank: int = communicator.rank
        self.size: int = communicator.size
        host = communicator.Split_type(MPI.COMM_TYPE_SHARED)
        self.local_rank: int = host.rank
        self.local_size: int = host.size
        if host.size > 1:
            cores = usable_cores()
            users = Counter(core for theirs in host.allgather(cores) for core in theirs)
            set_default_threads(max(int(round(sum(1 / users[core] for core in cores), 6)), 1))
        host.Free()
        self.ended_ranks: list[int] = []  # those that left while this one still needed them
        self.is_out_of_step = False  # whether it broke off a collective, which the others cannot know
        self._lock = threading.Lock()
        World._current = self

    @classmethod
    def current(cls) -> World | None:
        """The World that has been joined and not left."""
        return cls._current

    @classmethod
    def joined(cls) -> World:
        """As `current`, where there must be one."""
        if cls._current is None:
            raise ValueError("The job has not been joined; call hvd.init() first.")
        return cls._current

    @contextmanager
    def handshake(self, purpose: str, rows: int = 0, gpu: int = 0) -> Iterator[Handshake]:
        """Wait for every rank, and make the block's transfers with them. All raise unless all have this purpose."""
        while not self._lock.acquire(timeout=signals.PAUSE_SECONDS):  # another thread is in a collective
            signals.poll()
            deadline.check()
        try:
            if self.is_out_of_step or self.ended_ranks:
                raise FailedPrecondition("An earlier collective failed, so the ranks are no longer in step.")
            handshake, purposes = self._exchange_purposes(purpose, rows, gpu)
            self.ended_ranks = [rank for rank, theirs in enumerate(purposes) if theirs == _LEAVING]
            if self.ended_ranks:
                raise RuntimeError(f"Rank {self.ended_ranks[0]} {_LEAVING}, while rank {self.rank} {purpose}.")
            if purposes:
                other = next(rank for rank, theirs in enumerate(purposes) if theirs != purposes[0])
                raise ValueError(
                    f"Every rank must run the same collectives in the same order, but rank 0 {purposes[0]} and "
                    f"rank {other} {purposes[other]}."
                )
            self.is_out_of_step = True
            yield handshake
            self.is_out_of_step = False
        finally:
            self._lock.release()

    def leave(self) -> None:
        """Wait until every other rank leaves too, or comes to a collective, which then fails."""
        with self._lock:
            if not (self.is_out_of_step or self.ended_ranks):
                self._exchange_purposes(_LEAVING, 0, 0)
            set_default_threads(0)
            World._current = None

    def _check_thread(self) -> None:
        if not self._is_allowed_thread():
            raise FailedPrecondition(
                "MPI was started with a thread level below 'serialized', so only its main thread may run collectives. "
                "Run them there, or raise mpi4py.rc.thread_level."
            )

    def _exchange_purposes(self, purpose: str, rows: int, gpu: int) -> tuple[Handshake, list[str]]:
        """The handshake, and each rank's purpose if they differ."""
        self._check_thread()
        mine = np.array([fingerprint(purpose), rows, gpu], np.int64)
        everyones = np.empty((self.size, 3), np.int64)
        self.is_out_of_step = True
        self._request = self.communicator.Iallgather(mine, everyones)  # it holds the buffers, should the wait be cut
        start = time.monotonic()
        # A blocking call would hold a core, and see neither Ctrl-C nor the run's time limit.
        while not self._request.Test():
            if (waited := time.monotonic() - start) > _SPIN_SECONDS:
                signals.poll()
                deadline.check()
                time.sleep(min(waited / 100, _LONGEST_NAP_SECONDS))
        fingerprints, all_rows, gpus = map(tuple, everyones.T.tolist())
        purposes = self.communicator.allgather(purpose) if len(set(fingerprints)) > 1 else []
        self.is_out_of_step = False
        return Handshake(all_rows, gpus), purposes


def fingerprint(text: str) -> int:
    """A positive 64-bit number that stands for a text in every process."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) + 1
