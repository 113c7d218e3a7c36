"""Collectives on host arrays, through MPI. backends/cuda/nccl.py has the same three for arrays on GPUs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from mpi4py.MPI import Comm, Request

_FUSED_BELOW = 256 << 10  # bytes; to copy a larger array costs more than a message of its own
_SHARE_BYTES = 512 << 10  # that a rank gets from each other one at a time, so that it adds them in its cache
_MESSAGE_BYTES = 64 << 20  # MPI before version 4 counts in 32 bits, and a heartbeat may queue behind a message


class Mpi:
    """Each method gives new arrays. The ranks have agreed on the dtypes and shapes. `complete` waits for a request."""

    def __init__(self, communicator: Comm, complete: Callable[[Request], None], spans_hosts: bool) -> None:
        from mpi4py import MPI

        self._communicator = communicator
        self._complete = complete
        # Between hosts, each round waits for the network's latency twice.
        self._round_bytes = _MESSAGE_BYTES if spans_hosts else communicator.size * _SHARE_BYTES
        self._in_place = MPI.IN_PLACE
        self._byte = MPI.BYTE

    def allreduce(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The sums of arrays of one dtype. The small ones travel in one buffer, and the others from where they lie."""
        small = [at for at, array in enumerate(arrays) if array.nbytes < _FUSED_BELOW]
        sums = {}
        if small:
            fused = self._sum(np.concatenate([arrays[at] for at in small], axis=None))
            for at, end in zip(small, accumulate(arrays[at].size for at in small), strict=True):
                sums[at] = fused[end - arrays[at].size : end]
        return [(sums[at] if at in sums else self._sum(x.ravel())).reshape(x.shape) for at, x in enumerate(arrays)]

    def _sum(self, flat: np.ndarray) -> np.ndarray:
        """A reduce-scatter and then an allgather: each rank adds up one share, in a fixed order.

        MPI's own Allreduce is slower on one host, lacks float16, and need not give every rank the same bits.
        """
        rank = self._communicator.rank
        size = self._communicator.size
        itemsize = flat.itemsize
        if size == 1:
            return flat.copy()
        total = np.empty_like(flat)
        step = self._round_bytes // itemsize
        scratch = np.empty(min(step, flat.size + size), flat.dtype)
        for start in range(0, flat.size, step):
            source = flat[start : start + step]
            target = total[start : start + step]
            edges = [source.size * each // size for each in range(size + 1)]
            starts = [edge * itemsize for edge in edges[:-1]]
            counts = [(high - low) * itemsize for low, high in pairwise(edges)]
            mine = slice(edges[rank], edges[rank + 1])
            share = target[mine]
            parts = scratch[: (size - 1) * share.size].reshape(size - 1, share.size)
            sent = counts.copy()
            received = [share.nbytes] * size
            sent[rank] = received[rank] = 0  # its own part stays where it is
            outgoing = [source, sent, starts, self._byte]
            self._complete(self._communicator.Ialltoallv(outgoing, [parts, received, self._byte]))
            np.add(source[mine], parts[0], out=share)
            for part in parts[1:]:
                share += part
            self._complete(self._communicator.Iallgatherv(self._in_place, [target, counts, starts, self._byte]))
        return total

    def allgather(self, array: np.ndarray, rows: Sequence[int]) -> np.ndarray:
        """Every rank's array, joined along the first axis. `rows` are their lengths."""
        result = np.empty((sum(rows), *array.shape[1:]), array.dtype)
        counts = [count * math.prod(array.shape[1:]) * array.itemsize for count in rows]
        if result.nbytes <= _MESSAGE_BYTES:
            incoming = [_bytes(result), counts, self._byte]
            self._complete(self._communicator.Iallgatherv([_bytes(array), self._byte], incoming))
            return result
        # Offsets count in 32 bits too, so each rank's part goes by itself.
        for root, (start, stop) in enumerate(pairwise(accumulate(rows, initial=0))):
            if root == self._communicator.rank:
                result[start:stop] = array
            self._fill_from(root, result[start:stop])
        return result

    def broadcast(self, array: np.ndarray, root: int) -> np.ndarray:
        """The array of the rank `root`."""
        result = array.copy() if self._communicator.rank == root else np.empty(array.shape, array.dtype)
        self._fill_from(root, result)
        return result

    def _fill_from(self, root: int, dense: np.ndarray) -> None:
        for start in range(0, dense.nbytes, _MESSAGE_BYTES):
            part = _bytes(dense)[start : start + _MESSAGE_BYTES]
            self._complete(self._communicator.Ibcast([part, self._byte], root))


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.ravel().view(np.uint8)
