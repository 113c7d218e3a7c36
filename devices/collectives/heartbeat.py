"""Notices a host that has gone silent. MPI would wait for it for as long as TCP does, or for ever."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from mpi4py import MPI

TIMEOUT_VARIABLE = "GPUGRAPH_HOST_TIMEOUT"
_DEFAULT_TIMEOUT_SECONDS = 60.0
_BEATS_PER_TIMEOUT = 12
_POLL_SECONDS = 0.1  # MPI needs several calls to open a connection and to deliver a message
_CLOSING_POLL_SECONDS = 0.002
_LONGEST_TICK_SECONDS = 1.0  # a longer gap between polls is this process's own, and counts against nobody
_ALIVE = b"\0"
_GOODBYE = b"\1"


def host_timeout() -> float:
    """The seconds of silence after which a host is lost."""
    setting = os.environ.get(TIMEOUT_VARIABLE) or _DEFAULT_TIMEOUT_SECONDS
    with suppress(ValueError):
        if float(setting) >= 1:
            return float(setting)
    raise ValueError(f"{TIMEOUT_VARIABLE} is {setting!r}; it must be a number of seconds from 1 up, or inf.")


class _Peer:
    """A rank on another host."""

    def __init__(self, communicator: MPI.Comm, rank: int, host: str) -> None:
        self.host = host
        self.heard_at = 0.0
        self.has_left = False
        self._communicator = communicator
        self._rank = rank
        self._inbox = bytearray(1)
        self._sending = MPI.Request()
        self.receiving = communicator.Irecv(self._inbox, rank)

    def beat(self) -> None:
        if self._sending.Test():  # beats must not pile up for a host that takes none
            self._sending = self._communicator.Isend(_ALIVE, self._rank)

    def say_goodbye(self) -> list[MPI.Request]:
        return [self._sending, self._communicator.Isend(_GOODBYE, self._rank)]

    def note_arrival(self, now: float) -> None:
        self.heard_at = now
        self.has_left = self._inbox == _GOODBYE
        if not self.has_left:
            self.receiving = self._communicator.Irecv(self._inbox, self._rank)


class Heartbeat:
    """A thread that sends a byte now and then to each rank on another host, whatever the program is doing.

    `hosts` names each rank's host. When all of a host's ranks have been silent for `timeout` seconds, the thread calls
    `on_loss` with a sentence that says so. Making one is a collective.
    """

    def __init__(
        self, communicator: MPI.Comm, hosts: Sequence[str], timeout: float, on_loss: Callable[[str], None]
    ) -> None:
        communicator = communicator.Dup()
        self._host = hosts[communicator.rank]
        self._peers = [_Peer(communicator, rank, host) for rank, host in enumerate(hosts) if host != self._host]
        self._timeout = timeout
        self._on_loss = on_loss
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="heartbeat", daemon=True)
        self._thread.start()
        # No thread may be in a call when MPI_Finalize begins: MPICH would never release that call's lock.
        self._finalize = MPI.Finalize
        MPI.Finalize = self._close_and_finalize
        # MPI_Finalize deletes this attribute early on, which is the next best time if it is called by another name.
        self._key = MPI.Comm.Create_keyval(delete_fn=lambda *_: self._stop())
        MPI.COMM_SELF.Set_attr(self._key, True)

    def close(self) -> None:
        """Wait until the other hosts' ranks close theirs, so that no message is left on its way."""
        if not self._closing.is_set():
            MPI.Finalize = self._finalize
            MPI.COMM_SELF.Delete_attr(self._key)

    def _close_and_finalize(self) -> None:
        self.close()
        self._finalize()

    def _stop(self) -> None:
        self._closing.set()
        self._thread.join()

    def _watch(self) -> None:
        now = 0.0
        beaten_at = -math.inf
        goodbyes: list[MPI.Request] = []
        while True:
            started_at = time.monotonic()
            with suppress(MPI.Exception):  # a broken connection is a silent one
                if self._closing.is_set():
                    goodbyes = goodbyes or [request for peer in self._peers for request in peer.say_goodbye()]
                    if MPI.Request.Testall(goodbyes) and all(peer.has_left for peer in self._peers):
                        return
                elif now - beaten_at >= self._timeout / _BEATS_PER_TIMEOUT:
                    beaten_at = now
                    self._beat()
                for index in MPI.Request.Testsome([peer.receiving for peer in self._peers]) or ():
                    self._peers[index].note_arrival(now)
            if lost := self._silent_hosts(now - self._timeout):
                self._on_loss(self._describe(lost, now))
                return
            if goodbyes:
                time.sleep(_CLOSING_POLL_SECONDS)
            else:
                self._closing.wait(_POLL_SECONDS)
            now += min(time.monotonic() - started_at, _LONGEST_TICK_SECONDS)

    def _beat(self) -> None:
        for peer in self._peers:
            with suppress(MPI.Exception):  # the others must still hear from this rank
                peer.beat()

    def _silent_hosts(self, since: float) -> list[str]:
        expected = [peer for peer in self._peers if not peer.has_left]
        return sorted({peer.host for peer in expected} - {peer.host for peer in expected if peer.heard_at > since})

    def _describe(self, lost: Sequence[str], now: float) -> str:
        limit = f"{self._timeout:g} s ({TIMEOUT_VARIABLE})"
        others = {peer.host for peer in self._peers}
        # If all the others fell silent at about the same time, the fault is at this end.
        if len(others) > 1 and others.issubset(self._silent_hosts(now - self._timeout / 2)):
            return f"Lost the host {self._host}: it has heard from no other host, and the limit is {limit}."
        return f"Lost the host {' and '.join(lost)}: {self._host} has had no answer for {limit}."
