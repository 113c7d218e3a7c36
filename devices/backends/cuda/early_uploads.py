"""Uploads an input pipeline's next batch while the GPU runs the present step. The GPU must be entered.

A step's thread would only wait once it has queued its work. Instead it copies the batch that `prefetch` has made into
pinned memory, and sends that on a stream of its own. It takes nothing from the iterator.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Hashable

import cupy
import numpy as np
from cupy.cuda import runtime

from ...support import deadline, lookahead
from .gpu import Gpu

_MAX_BYTES = 1 << 30  # of pinned memory, and as much again on the device
_CAP_SHARE = 16
_MAX_MISSES = 3  # in a row, as when two GPUs take turns at one iterator
_MAX_SHORTAGES = 3  # of memory, after which a Session does without
_POLL_SECONDS = 1e-4


def _identity(array: np.ndarray) -> Hashable:
    """Equal for two live arrays only if they are the same elements."""
    return array.ctypes.data, array.dtype, array.shape, array.strides


class _Buffer:
    """Room for one array, in pinned memory and on the device."""

    def __init__(self, device: cupy.cuda.MemoryPointer, size: int) -> None:
        self.size = size
        self._device = device
        self._pinned = np.frombuffer(cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(size), 0), np.uint8, size)
        self._is_filled = cupy.cuda.Event(disable_timing=True)
        self._is_free = cupy.cuda.Event(disable_timing=True)
        self._is_free.record()  # work that is queued already may use this memory
        self.array: np.ndarray | None = None  # that it holds; alive, so that no other gets its address

    def fill(self, array: np.ndarray, stream: cupy.cuda.Stream) -> None:
        """Start to upload an array. That waits for the last `empty_into`, and not for the step that follows it."""
        if not self._is_filled.done:  # the last upload still reads the pinned memory
            self._is_filled.synchronize()
        np.ndarray(array.shape, array.dtype, self._pinned)[...] = array
        stream.wait_event(self._is_free)
        runtime.memcpyAsync(
            self._device.ptr, self._pinned.ctypes.data, array.nbytes, runtime.memcpyHostToDevice, stream.ptr
        )
        self._is_filled.record(stream)
        self.array = array

    def empty_into(self, address: int, nbytes: int, stream: cupy.cuda.Stream) -> None:
        """Copy the array on, once it has arrived."""
        stream.wait_event(self._is_filled)
        runtime.memcpyAsync(address, self._device.ptr, nbytes, runtime.memcpyDeviceToDevice, stream.ptr)
        self._is_free.record(stream)


class EarlyUploads:
    """One Session's buffers on one GPU: one for each large component of each iterator. They are a cache of the pool."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._lock = threading.Lock()  # against `release`
        self._buffers: dict[lookahead.Source, _Buffer] = {}
        self._misses: dict[lookahead.Source, int] = {}
        self._due: list[lookahead.Source] = []  # those that have been uploaded from since the last wait
        self._shortages = 0

    def deliver(self, address: int, array: np.ndarray) -> bool:
        """If a host array has been sent early, copy it to an address on the device. If not, prepare for the next."""
        if (source := lookahead.source_of(array)) is None:
            return False
        with self._lock:
            is_here = False
            if (buffer := self._buffers.get(source)) and buffer.array is not None:
                is_here = _identity(buffer.array) == _identity(array)
                self._misses[source] = 0 if is_here else self._misses.get(source, 0) + 1
                buffer.array = None
                if is_here:
                    buffer.empty_into(address, array.nbytes, self._gpu.stream)
            if source.works_ahead and source not in self._due and self._has_buffer(source, array.nbytes):
                self._due.append(source)
            return is_here

    def _has_buffer(self, source: lookahead.Source, size: int) -> bool:
        """Make one of at least this size if there is none, and if that is worthwhile and evicts nothing."""
        is_worthwhile = self._misses.get(source, 0) < _MAX_MISSES and self._shortages < _MAX_SHORTAGES
        if source in self._buffers:
            if is_worthwhile and size <= self._buffers[source].size:
                return True
            self._gpu.upload_stream.synchronize()
            del self._buffers[source]
        pool = self._gpu.pool
        room = min(_MAX_BYTES, pool.cap // _CAP_SHARE) - sum(each.size for each in self._buffers.values())
        if not is_worthwhile or size > min(room, pool.available_bytes) or (device := pool.try_allocate(size)) is None:
            return False
        try:
            self._buffers[source] = _Buffer(device, size)
        except runtime.CUDARuntimeError:  # the host may pin no more
            self._shortages += 1
        return source in self._buffers

    def send(self) -> None:
        """Before a wait for the GPU: upload each array that is due, if it comes while the GPU is still at work."""
        due = self._due
        self._due = []
        while due := [source for source in due if not self._is_settled(source)]:
            if self._gpu.stream.done or deadline.remaining() == 0:
                return
            time.sleep(_POLL_SECONDS)

    def _is_settled(self, source: lookahead.Source) -> bool:
        """Send its next array if that is at hand and fits. False if it is still to come."""
        if (array := source.peek()) is None:
            return not source.works_ahead
        with self._lock:
            if (buffer := self._buffers.get(source)) and lookahead.MIN_BYTES <= array.nbytes <= buffer.size:
                buffer.fill(array, self._gpu.upload_stream)
        return True

    def clear(self) -> None:
        """Give back the memory and forget the iterators, until the next upload."""
        with self._lock:
            self._misses.clear()
            self._due.clear()
            self._drop_buffers()

    def release(self) -> bool:
        """As `clear`, since something else needs the memory; unless an upload is being arranged."""
        if not (self._buffers and self._lock.acquire(blocking=False)):
            return False
        try:
            self._shortages += 1
            self._drop_buffers()
            return True
        finally:
            self._lock.release()

    def _drop_buffers(self) -> None:
        if self._buffers:
            self._gpu.upload_stream.synchronize()  # the pool knows nothing of this stream
            self._buffers.clear()
