"""Joins the MPI job, and sees to it that one rank's failure ends all of it."""

from __future__ import annotations

import atexit
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gpugraph.devices import World
from gpugraph.distribute import _open_mpi

_LAUNCHERS_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")  # set by MPICH's mpiexec and by Open MPI's
_GRACE_SECONDS = 5.0
_DRAIN_SECONDS = 0.1
_TURN_SECONDS = 3.0  # that a rank leaves to a better placed one, to end the job

_world: World | None = None  # the latest, even if it has been left
_process = 0  # whose failure ends the job; a forked child is no rank


def init(comm: Any = None) -> None:
    """Join the ranks that `mpiexec` started, or those of an mpi4py communicator. Without `mpiexec` there is one."""
    global _world
    if World.current():
        return
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the latter if there is no MPI library
        raise ImportError(
            "gpugraph.distribute needs mpi4py and an MPI library: `pip install mpi4py`, and "
            f"`pip install mpich` if this machine has no MPI. ({error})"
        ) from error
    if not (comm is None or isinstance(comm, MPI.Intracomm)):
        raise TypeError(f"comm must be an mpi4py communicator or None, but got {comm!r}")
    if MPI.COMM_WORLD.size == 1 and _was_launched_with_others():
        raise RuntimeError(
            f"Several ranks were started, but each is alone in its job. Use the mpiexec of {MPI.get_vendor()[0]}, "
            "which is the MPI that mpi4py has loaded."
        )
    _world = World(MPI.COMM_WORLD if comm is None else comm, _end_job_without_host)
    if MPI.COMM_WORLD.size > 1:
        _watch_for_the_end()


def shutdown() -> None:
    """Leave the job, as the end of the program does. It waits for the other ranks; a collective of theirs fails."""
    if world := World.current():
        if world.is_in_collective:
            print(f"Rank {world.rank} ends in the middle of a collective.", file=sys.stderr)
            _end_job(1)
        world.leave()


def rank() -> int:
    """This process's number, from 0 to `size() - 1`."""
    return World.joined().rank


def size() -> int:
    """The number of ranks."""
    return World.joined().size


def local_rank() -> int:
    """This process's number among the ranks of its host."""
    return World.joined().local_rank


def local_size() -> int:
    """The number of ranks on this host."""
    return World.joined().local_size


def mpi_threads_supported() -> bool:
    """Whether the program may use mpi4py while collectives run."""
    World.joined()
    mpi = sys.modules["mpi4py.MPI"]
    return mpi.Query_thread() == mpi.THREAD_MULTIPLE


def end_job_on_exit(request: SystemExit) -> None:
    """Treat an exit with an error as a failure. Python tells exit handlers no status, so the runner calls this."""
    if request.code in (None, 0) or _process != os.getpid():
        return
    if not isinstance(request.code, int):
        print(request.code, file=sys.stderr)
        request.code = 1
    _end_job(request.code)


def _end_job(status: int) -> None:
    """Stop every rank, if there are others, since this one has failed."""
    if _process != os.getpid():
        return
    if _world and _world.ended_ranks:  # this failure only follows from that rank's, which needs time to report its own
        _call_later(_GRACE_SECONDS, _abort, status)
    else:
        _abort(status)


def _call_later(seconds: float, end: Callable[[int], None], status: int) -> None:
    timer = threading.Timer(seconds, end, [status])
    timer.daemon = True
    timer.start()


def _end_job_without_host(reason: str) -> None:
    """Stop every rank that can be reached. The ranks of the lost host find themselves alone, and do the same."""
    if _world and _world.local_rank:
        time.sleep(_TURN_SECONDS)  # one report from each host is enough
    with suppress(OSError, ValueError):
        sys.stderr.write(f"{reason} Ending the job.\n")
    _drain_output()
    _open_mpi.stop_launcher(_TURN_SECONDS)
    _call_later(_TURN_SECONDS, os._exit, 1)  # MPI_Abort waits for an mpiexec that may be out of reach
    _abort(1)


def _drain_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    time.sleep(_DRAIN_SECONDS)  # mpiexec drops the output that it has not read yet


def _abort(status: int) -> None:
    _drain_output()
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not mpi.Is_initialized():
        # The others wait for this rank in `init`, and MPICH's mpiexec overlooks its end unless a signal causes it.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    elif not mpi.Is_finalized():
        mpi.COMM_WORLD.Abort(status)


def _was_launched_with_others() -> bool:
    return any(os.environ.get(name, "1") != "1" for name in _LAUNCHERS_SIZES)


@functools.cache
def _watch_for_the_end() -> None:
    global _process
    report = sys.excepthook
    _process = os.getpid()

    def report_and_end_job(*error: Any) -> None:
        try:
            report(*error)
        finally:
            _end_job(1)

    sys.excepthook = report_and_end_job
    atexit.register(_leave_at_exit)


def _leave_at_exit() -> None:
    if _process == os.getpid() and World.current() and not sys.modules["mpi4py.MPI"].Is_finalized():
        shutdown()


if _was_launched_with_others():
    _watch_for_the_end()
