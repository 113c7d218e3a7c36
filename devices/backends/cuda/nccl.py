"""Collectives on the arrays of GPUs, through NCCL. They go on a stream of their own, and the host does not wait."""

from __future__ import annotations

import functools
import logging
import socket
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

import cupy
import numpy as np

from ...collectives.world import World, fingerprint
from .probing import GpuInfo

_ADDABLE = ("int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64")


@functools.cache
def _library() -> ModuleType | None:
    with warnings.catch_warnings(action="ignore"):  # CuPy's advice to install NCCL, which is optional
        from cupy.cuda import nccl
    return nccl if nccl.available else None


def gpu_number(gpu: GpuInfo) -> int:
    """What names a GPU in a World's handshake; 0 without NCCL."""
    return fingerprint(f"{socket.gethostname()} {gpu.bus_id}") if _library() else 0


def can_add(dtype: np.dtype) -> bool:
    """Whether NCCL has sums of this dtype."""
    return dtype.name in _ADDABLE


@functools.cache
def links(gpus: tuple[int, ...]) -> bool:
    """Whether NCCL links these GPUs, one for each rank; if not, arrays go through the host. Logs the route once."""
    log = logging.getLogger("tensorflow")
    if all(gpus) and len(set(gpus)) == len(gpus):
        log.info("Collectives between %d GPUs go through NCCL.", len(gpus))
        return True
    if not _library():
        major = cupy.cuda.runtime.runtimeGetVersion() // 1000
        reason = f"NCCL is not installed; gpugraph's extra nccl{major} has it"
    elif all(gpus):
        reason = "some ranks share a GPU, which NCCL refuses"
    else:
        reason = "NCCL cannot add their dtype, or another rank lacks NCCL or has them on its CPU"
    level = logging.WARNING if len(gpus) > 1 else logging.INFO
    log.log(level, "Collectives on GPU tensors go through the host, which is slower, since %s.", reason)
    return False


@functools.cache
def connect(world: World, gpus: tuple[int, ...]) -> Nccl:
    """The link between these GPUs, one for each rank. All ranks ask at once, with their GPUs current."""
    return Nccl(world)


class InFlight:
    """A collective on NCCL's stream. It holds its arrays, whose memory the GPU's own stream would otherwise reuse."""

    def __init__(self, done: cupy.cuda.Event, results: list[cupy.ndarray], sources: list[cupy.ndarray]) -> None:
        self._done = done
        self._results = results
        # A run that fails never asks for the results.
        self._when_dropped = weakref.finalize(self, lambda *held: done.synchronize(), results, sources)

    def results(self) -> list[cupy.ndarray]:
        """The results, for work on the current stream."""
        cupy.cuda.get_current_stream().wait_event(self._done)
        self._when_dropped.detach()
        return self._results


class Nccl:
    """The methods of `Mpi`, for CuPy arrays. They are called through `start`."""

    def __init__(self, world: World) -> None:
        library = _library()
        assert library is not None, "`links` has found it"
        self._nccl = library
        self._rank = world.rank
        identifier = world.communicator.bcast(None if world.rank else self._nccl.get_unique_id())
        self._communicator = self._nccl.NcclCommunicator(world.size, identifier, world.rank)
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._sources: list[cupy.ndarray] = []

    def start(self, transfer: Callable[[], list[cupy.ndarray]]) -> InFlight:
        """Queue a transfer, which follows the current stream's work so far, and runs beside its later work."""
        results = transfer()
        sources, self._sources = self._sources, []
        return InFlight(self._stream.record(), results, sources)

    @contextmanager
    def _fused(self, *sources: cupy.ndarray) -> Iterator[int]:
        """Make one launch of the block's calls, once their sources have been computed. Gives the stream."""
        self._sources += sources
        self._stream.wait_event(cupy.cuda.get_current_stream().record())
        self._nccl.groupStart()
        try:
            yield self._stream.ptr
        finally:
            self._nccl.groupEnd()

    def allreduce(self, arrays: Sequence[cupy.ndarray]) -> list[cupy.ndarray]:
        """The sums of arrays of one dtype."""
        sources = [cupy.ascontiguousarray(array) for array in arrays]
        sums = [cupy.empty(array.shape, array.dtype) for array in arrays]
        kind = getattr(self._nccl, f"NCCL_{arrays[0].dtype.name.upper()}")
        add = self._nccl.NCCL_SUM
        with self._fused(*sources) as stream:
            for source, total in zip(sources, sums, strict=True):
                if total.size:
                    self._communicator.allReduce(source.data.ptr, total.data.ptr, total.size, kind, add, stream)
        return sums

    def allgather(self, array: cupy.ndarray, rows: Sequence[int]) -> cupy.ndarray:
        """Every rank's array, joined along the first axis. NCCL's own allgather takes equal lengths only."""
        source = cupy.ascontiguousarray(array)
        start = 0
        result = cupy.empty((sum(rows), *array.shape[1:]), array.dtype)
        with self._fused(source) as stream:
            for root, count in enumerate(rows):
                self._send(source, result[start : start + count], root, stream)
                start += count
        return result

    def broadcast(self, array: cupy.ndarray, root: int) -> cupy.ndarray:
        """The array of the rank `root`."""
        result = cupy.empty(array.shape, array.dtype)
        source = cupy.ascontiguousarray(array)
        with self._fused(source) as stream:
            self._send(source, result, root, stream)
        return result

    def _send(self, source: cupy.ndarray, target: cupy.ndarray, root: int, stream: int) -> None:
        if target.size:
            origin = (source if self._rank == root else target).data.ptr
            self._communicator.broadcast(origin, target.data.ptr, target.nbytes, self._nccl.NCCL_UINT8, root, stream)
