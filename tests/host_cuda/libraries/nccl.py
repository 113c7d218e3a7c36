"""Stands in for `cupy.cuda.nccl`, with mpi4py between the processes. Names and parameters are those of CuPy 14.2."""

import os
import sys
from collections.abc import Callable
from types import ModuleType

import numpy as np

from ..machine import Machine
from ..memory import view
from ..streams import Work

_DATA_TYPES = ("int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64")  # in its order
_SUM = 0


def install(machine: Machine, available: bool) -> None:
    import cupy

    groups: list[list[Callable[[], None]]] = []  # as in NCCL, a group's calls reach their streams when it ends

    class NcclCommunicator:
        def __init__(self, ndev: int, commId: bytes, rank: int) -> None:
            from mpi4py import MPI

            self._ranks, self._card = MPI.COMM_WORLD.Dup(), machine.devices.current
            identifiers, cards = zip(*self._ranks.allgather((commId, self._card.bus_id)), strict=True)
            if (ndev, rank, len(set(identifiers)), len(set(cards))) != (self._ranks.size, self._ranks.rank, 1, ndev):
                machine.ledger.fail("NCCL needs one identifier, and a card of its own for each rank")

        def allReduce(self, sendbuf: int, recvbuf: int, count: int, datatype: int, op: int, stream: int) -> None:
            if op != _SUM:
                machine.ledger.fail("only NCCL's sum is emulated")
            self._submit(sum, sendbuf, recvbuf, count, datatype, stream)

        def broadcast(self, sendbuff: int, recvbuff: int, count: int, datatype: int, root: int, stream: int) -> None:
            self._submit(lambda everyones: everyones[root], sendbuff, recvbuff, count, datatype, stream)

        def _submit(self, combine: Callable, source: int, target: int, count: int, datatype: int, stream: int) -> None:
            dtype = np.dtype(_DATA_TYPES[datatype])
            queue = machine.scheduler.local_stream(stream, "NCCL")
            for address in (source, target):
                machine.memory.require_reachable(address, self._card, "NCCL", count * dtype.itemsize)

            def run() -> None:
                view(target, dtype, (count,))[:] = combine(self._ranks.allgather(view(source, dtype, (count,))))

            def submit() -> None:
                machine.scheduler.submit(queue, Work("NCCL", run, (source, target), {"library_calls": 1}))
                # A GPU would go on by itself, while this rank's host waits for one that waits for this work.
                machine.scheduler.finish([queue])

            groups[-1].append(submit) if groups else submit()

    def groupEnd() -> None:
        for submit in groups.pop():
            submit()

    module = sys.modules["cupy.cuda.nccl"] = cupy.cuda.nccl = ModuleType("cupy.cuda.nccl")
    vars(module)["available"] = available
    if available:
        vars(module).update(
            {f"NCCL_{name.upper()}": number for number, name in enumerate(_DATA_TYPES)},
            NCCL_SUM=_SUM,
            NcclCommunicator=NcclCommunicator,
            get_unique_id=lambda: os.urandom(128),
            groupStart=lambda: groups.append([]),
            groupEnd=groupEnd,
        )
