"""Copies to, from and between GPUs, and the waits that go with them. The GPU must be entered."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import cached_property

import cupy
import numpy as np
from cupy.cuda import runtime

from ...support import deadline
from .checks import Checks
from .early_uploads import EarlyUploads
from .gpu import Gpu

_STAGING_BYTES = 1 << 20
_MAX_SOURCE_BYTES = 256 << 20  # of host arrays kept for their uploads; a long loop must not pile them up
_ARRAY_OVERHEAD_BYTES = 256
_ALIGNMENT = 16
_POLL_SECONDS = 1e-4


class Transfers:
    """One Session's transfers on one GPU. Its runs hold the Session's lock, so one thread uses this at a time."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.checks = Checks()
        self.early_uploads = EarlyUploads(gpu)
        self.is_busy = False  # whether work has been queued since the last wait
        self._sources: list[np.ndarray] = []  # of the uploads since then
        self._source_bytes = 0

    @cached_property
    def _staging(self) -> np.ndarray:
        """Pinned memory. Copies into it do not block, so any number of small fetches cost one wait."""
        memory = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(_STAGING_BYTES), 0)
        return np.frombuffer(memory, np.uint8, _STAGING_BYTES)

    def write(self, address: int, array: np.ndarray) -> None:
        """Copy a host array, in C order, to device memory. It must not change before the next wait.

        CUDA does not promise to have read pageable memory when the call returns, so the array is kept until then.
        """
        if not array.size:
            return
        if self.early_uploads.deliver(address, array):
            self.is_busy = True
            return
        if self._source_bytes > _MAX_SOURCE_BYTES:
            self.synchronize()
        array = np.ascontiguousarray(array)
        self._sources.append(array)
        self._source_bytes += array.nbytes + _ARRAY_OVERHEAD_BYTES
        self.is_busy = True
        runtime.memcpyAsync(address, array.ctypes.data, array.nbytes, runtime.memcpyHostToDevice, self.gpu.stream.ptr)

    def synchronize(self) -> None:
        """Wait for the queued work, but leave its checks unread."""
        self.gpu.stream.synchronize()
        self._sources.clear()
        self._source_bytes = 0

    def upload(self, array: np.ndarray) -> cupy.ndarray:
        """A new device array."""
        if array.dtype.hasobject:
            raise TypeError("Strings cannot be put on a GPU.")
        result = cupy.empty(array.shape, array.dtype)
        self.write(result.data.ptr, array)
        return result

    def download(self, values: Sequence[cupy.ndarray | None]) -> list[np.ndarray | None]:
        """New host arrays, after one wait for all the queued work. Raises the failure of any check in that work."""
        if not self.is_busy and all(value is None for value in values):
            return list(values)
        self.early_uploads.send()
        self._wait_within_deadline()
        has_checks = bool(self.checks.pending)
        sources = [self.checks.record, *values] if has_checks else values
        stream = self.gpu.stream
        used = 0  # of the staging memory
        targets: list[np.ndarray | None] = []
        for source in sources:
            if not isinstance(source, cupy.ndarray):
                targets.append(source)
                continue
            if used + source.nbytes <= _STAGING_BYTES:
                target = np.ndarray(source.shape, source.dtype, self._staging, used)
                used += source.nbytes + -source.nbytes % _ALIGNMENT
            else:
                target = np.empty(source.shape, source.dtype)
            if source.size:
                source = source if source.flags.c_contiguous else source.copy()
                runtime.memcpyAsync(
                    target.ctypes.data, source.data.ptr, source.nbytes, runtime.memcpyDeviceToHost, stream.ptr
                )
            targets.append(target)
        self.synchronize()
        self.is_busy = False
        if has_checks:
            self.checks.raise_failure(np.asarray(targets.pop(0)))
        return [each if each is None or each.base is None else each.copy() for each in targets]

    def confirm_checks(self) -> None:
        """Wait for the pending checks, if there are any."""
        if self.checks.pending:
            self.download(())
            self.is_busy = True

    def _wait_within_deadline(self) -> None:
        while deadline.remaining() is not None and not self.gpu.stream.done:
            if not deadline.remaining():
                self.checks.forget()  # queued work cannot be called back, but nobody is told what it finds
                self.is_busy = False
                deadline.check()
            time.sleep(_POLL_SECONDS)

    def copy_from(self, source: Transfers, values: Sequence[cupy.ndarray | None]) -> list[cupy.ndarray | None]:
        """Copies of another GPU's arrays. The two streams wait for each other; the host does not wait."""
        theirs = source.gpu
        ours = self.gpu
        with theirs.entered():
            source.confirm_checks()  # our kernels cannot see that device's record
            values = [each if each is None or each.flags.c_contiguous else each.copy() for each in values]
            ready = theirs.stream.record()
        ours.stream.wait_event(ready)
        copies = [None if value is None else self.copy_from_peer(value) for value in values]
        theirs.stream.wait_event(ours.stream.record())  # before it overwrites or reuses that memory
        return copies

    def copy_from_peer(self, array: cupy.ndarray) -> cupy.ndarray:
        """A copy of a contiguous array on another device. It goes through the host only if the GPUs have no link."""
        copy = cupy.empty(array.shape, array.dtype)
        here = self.gpu.info.ordinal
        stream = self.gpu.stream.ptr
        if array.size:
            runtime.memcpyPeerAsync(copy.data.ptr, here, array.data.ptr, array.device.id, array.nbytes, stream)
        return copy

    def close(self) -> None:
        """Let go of the device memory and the pinned memory."""
        self.checks.close()
        self.early_uploads.clear()
        self._sources.clear()
        vars(self).pop("_staging", None)
