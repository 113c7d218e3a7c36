"""Ends Open MPI's launcher, which after MPI_Abort would wait for a lost host's daemon until TCP gives up."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

_MPIEXEC = "prterun"  # what mpiexec runs, since version 5
_DAEMON = "prted"  # its agent on each other host


def stop_launcher(turn_seconds: float) -> None:
    """Make the mpiexec of this rank end with a failure, if it is Open MPI's.

    A rank on another host can only end its ssh session, and mpiexec then blames that host. So it first leaves some
    seconds to the ranks beside mpiexec.
    """
    if "OMPI_COMM_WORLD_SIZE" not in os.environ:
        return
    with suppress(OSError):  # there is no /proc, or the launcher has ended
        # The daemon is forked from the command that ssh waits for. If it ended first, mpiexec could report success.
        if commands := _ancestors(_DAEMON)[1:]:
            time.sleep(turn_seconds)
            for command in set(commands).intersection(_ancestors(_DAEMON)):
                os.kill(command, signal.SIGKILL)
            time.sleep(turn_seconds)
        else:
            for mpiexec in _ancestors(_MPIEXEC)[:1]:
                os.kill(mpiexec, signal.SIGKILL)  # on SIGTERM it waits for its daemons too


def _ancestors(name: str) -> list[int]:
    """The ids of this process's ancestors that run a program, the nearest first."""
    found = []
    pid = os.getppid()
    while pid > 1:
        head, _, tail = Path(f"/proc/{pid}/stat").read_text().rpartition(")")
        if head.partition("(")[2] == name:
            found.append(pid)
        pid = int(tail.split()[1])
    return found
