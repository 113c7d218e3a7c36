"""The ranks of an MPI job, and the check that they all come to the same collective before any data moves."""

from __future__ import annotations

import hashlib
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar

import numpy as np

from ..ir.errors import FailedPrecondition
from ..support import deadline, signals
from ..support.threads import set_default_threads, usable_cores
from .mpi import Mpi

if TYPE_CHECKING:
    from mpi4py.MPI import Comm, Request

Result = TypeVar("Result")

_LEAVING = "has ended"
_WITHOUT_THREADS = (
    "MPI was started with a thread level below 'multiple', so a lost host goes unnoticed, and gradients do not travel "
    "during the backward pass."
)
_SPIN_SECONDS = 0.002
_TESTS_PER_NAP = 16  # over TCP, each moves only one small segment
_SHORTEST_NAP_SECONDS = 0.0001
_LONGEST_NAP_SECONDS = 0.01


class Handshake(NamedTuple):
    """What each rank brings to a collective."""

    rows: tuple[int, ...]  # of its tensor, in an allgather
    gpus: tuple[int, ...]  # names its GPU, if NCCL can reach its tensors; otherwise 0


class World:
    """This process's place among the ranks. Making one is a collective of the mpi4py communicator.

    If another host goes silent, a thread calls `on_lost_host` with a sentence that names it.
    """

    _current: ClassVar[World | None] = None

    def __init__(self, communicator: Comm, on_lost_host: Callable[[str], None]) -> None:
        from mpi4py import MPI

        from .background import Background
        from .heartbeat import Heartbeat, host_timeout

        # Below THREAD_SERIALIZED, only the thread that started MPI may call it.
        self._is_allowed_thread = MPI.Is_thread_main if MPI.Query_thread() < MPI.THREAD_SERIALIZED else lambda: True
        self._check_thread()
        timeout = host_timeout()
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
        own_host = host.bcast((MPI.Get_processor_name(), self.rank))
        host.Free()
        has_threads = MPI.Query_thread() == MPI.THREAD_MULTIPLE
        hosts, timeouts, have_threads = zip(*communicator.allgather((own_host, timeout, has_threads)), strict=True)
        host_count = len(set(hosts))
        timeout = timeouts[0]  # Open MPI passes the environment to other hosts only if asked

        self.spans_hosts = host_count > 1
        self.link = Mpi(self.communicator, self._complete, self.spans_hosts)
        self.ended_ranks: list[int] = []  # those that left while this one still needed them
        self.is_out_of_step = False  # whether it broke off a collective, which the others cannot know
        self._lock = threading.Lock()
        self._background = Background() if has_threads else None
        is_watched = self.spans_hosts and timeout < math.inf and all(have_threads)
        self._heartbeat = Heartbeat(communicator, _host_names(hosts), timeout, on_lost_host) if is_watched else None
        if self.rank == 0:
            log = logging.getLogger("tensorflow")
            log.info("Joined %d ranks on %d hosts through %s.", self.size, host_count, MPI.get_vendor()[0])
            if self.spans_hosts and not all(have_threads):
                log.warning(_WITHOUT_THREADS)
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

    @property
    def is_in_collective(self) -> bool:
        """Whether a collective has been started or broken off, and not finished."""
        return self.is_out_of_step or bool(self._background and self._background.is_busy)

    def start(self, collective: Callable[[], Result]) -> Callable[[], Result]:
        """Carry out a collective in the background, if MPI allows. Gives the function that waits for its result."""
        if self._background:
            return partial(self._background.finish, self._background.start(collective))
        result = collective()
        return lambda: result

    def _complete(self, request: Request) -> None:
        """Wait for a request. MPI's own wait would hold a core, and see neither Ctrl-C nor the run's time limit."""
        self._request = request  # it holds the buffers, should the wait be cut
        # The background must leave the cores to the run.
        spin_seconds = 0 if self._background and self._background.is_this_thread else _SPIN_SECONDS
        start = time.monotonic()
        while not any(request.Test() for _ in range(_TESTS_PER_NAP)):
            if (waited := time.monotonic() - start) >= spin_seconds:
                signals.poll()
                deadline.check()
                time.sleep(min(max(waited / 100, _SHORTEST_NAP_SECONDS), _LONGEST_NAP_SECONDS))

    @contextmanager
    def handshake(self, purpose: str, rows: int = 0, gpu: int = 0) -> Iterator[Handshake]:
        """Wait for every rank, and make the block's transfers with them. All raise unless all have this purpose."""
        if self._background and not self._background.is_this_thread:
            self._background.drain()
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
            if self._heartbeat:
                self._heartbeat.close()
            if self._background:
                self._background.close()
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
        self._complete(self.communicator.Iallgather(mine, everyones))
        fingerprints, all_rows, gpus = map(tuple, everyones.T.tolist())
        purposes = self.communicator.allgather(purpose) if len(set(fingerprints)) > 1 else []
        self.is_out_of_step = False
        return Handshake(all_rows, gpus), purposes


def _host_names(hosts: Sequence[tuple[str, int]]) -> list[str]:
    """From each rank's host, as its name and its first rank. Hosts may share a name, as containers can."""
    counts = Counter(name for name, _ in set(hosts))
    return [name if counts[name] == 1 else f"{name} (of rank {first})" for name, first in hosts]


def fingerprint(text: str) -> int:
    """A positive 64-bit number that stands for a text in every process."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) + 1
