"""What the Sessions of a process share on one GPU: its stream, its memory and its libraries' handles."""

from __future__ import annotations

import gc
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy

from ...ir.errors import DeviceFailure, FailedPrecondition
from ...support.fallbacks import Cause
from .convolutions import Convolutions
from .current import switch_back, switch_to
from .memory import MemoryOptions, Pool, memory_cap
from .modules import Modules
from .probing import GpuInfo

_OUT_OF_MEMORY = 2  # in both the runtime's and the driver's numbering
_lock = threading.RLock()  # re-entrant, as the garbage collector may close a Session at any point
_gpus: dict[int, Gpu] = {}


class Gpu:
    """One GPU. All work goes on one stream, which orders the reuse of memory."""

    def __init__(self, info: GpuInfo) -> None:
        self.info = info
        previous = switch_to(info.ordinal)
        try:
            self.stream = cupy.cuda.Stream(non_blocking=True)
            self.upload_stream = cupy.cuda.Stream(non_blocking=True)  # for EarlyUploads alone
        finally:
            switch_back(previous)
        self.capture_lock = threading.RLock()
        self.modules = Modules(self.stream)
        self.can_capture = True
        self.has_passed_check = False
        self.warned_of: set[Cause] = set()
        # These hold memory, so they go with the last user.
        self.pool: Any = None
        self.capturer: Any = None
        self._convolutions: Convolutions | None = None
        self._users = 0
        self.is_inherited = False  # through a fork, which CUDA does not survive

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Make the device, the stream and the pool this thread's for the block. CuPy keeps all three by thread."""
        if self.is_inherited:
            raise FailedPrecondition("A Session that uses a GPU cannot be used in a forked child process.")
        previous = switch_to(self.info.ordinal)
        try:
            with self.stream, cupy.cuda.using_allocator(self.pool and self.pool.allocate):
                yield
        finally:
            switch_back(previous)

    @property
    def convolutions(self) -> Convolutions:
        """cuDNN, which is loaded on first use. The GPU must be entered."""
        if self._convolutions is None:
            with _lock:
                self._convolutions = self._convolutions or Convolutions(self)
        return self._convolutions

    def expected_cap(self, fraction: float) -> int:
        """The cap that a new user would get."""
        with _lock, self.entered():
            return self.pool.cap if self.pool else memory_cap(fraction)

    def free_memory(self) -> int:
        """The bytes that no process holds."""
        with self.entered():
            return cupy.cuda.runtime.memGetInfo()[0]

    def acquire(self, options: MemoryOptions) -> None:
        """Add a user. The first one's options rule."""
        if (pool := self.pool) and options != pool.options:
            gc.collect()  # the others may be Sessions that were dropped without being closed
        with _lock:
            self._users += 1
            if self.pool is None:
                try:
                    with self.entered():
                        self.pool = Pool(f"{self.info.name} (CUDA device {self.info.ordinal})", options)
                except BaseException:
                    self._users -= 1
                    raise
            elif options != self.pool.options:
                logging.getLogger("tensorflow").warning(
                    "This Session asks for %s, but it shares %s with an open Session, so %s stay in force. "
                    "Close the other Sessions first to change them.",
                    *(options, self.info.name, self.pool.options),
                )

    def release(self) -> None:
        """Remove a user. The last one returns the memory."""
        with _lock:
            self._users -= 1
            if not self._users:
                with self.entered():
                    pool = self.pool
                    self.pool = None
                    pool.close()
                    self.drop_capturer()
                    if convolutions := self._convolutions:
                        self._convolutions = None
                        convolutions.close()

    def drop_capturer(self) -> None:
        """Give back what capture needs. No graph may be launched afterwards."""
        capturer = self.capturer
        self.capturer = None
        if capturer:
            capturer.close()

    def warn_of_fallback(self, cause: Cause, detail: str) -> None:
        """Say, once for each cause, that a step could not become a CUDA graph."""
        if cause in self.warned_of:
            return
        self.warned_of.add(cause)
        if cause is Cause.OUT_OF_MEMORY:
            reason = "its CUDA graph does not fit in memory"
            advice = "A smaller batch may fit."
        else:
            reason = "a CUDA graph could not be made"
            advice = "`gpugraph selftest` prints a report."
        logging.getLogger("tensorflow").warning(
            "A step on %s will run op by op, which is slower, since %s (%s). %s", self.info.name, reason, detail, advice
        )


def shared_gpu(info: GpuInfo) -> Gpu:
    """The process's one Gpu for a device."""
    with _lock:
        if info.ordinal not in _gpus:
            _gpus[info.ordinal] = Gpu(info)
        return _gpus[info.ordinal]


def _disown() -> None:
    for gpu in _gpus.values():
        gpu.is_inherited = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


def translated(error: Exception) -> Exception:
    """An error of CUDA or its libraries as one of the device layer's. Any other is returned as it is."""
    is_api_error = isinstance(error, cupy.cuda.runtime.CUDARuntimeError | cupy.cuda.driver.CUDADriverError)
    if is_api_error and vars(error)["status"] == _OUT_OF_MEMORY:
        return MemoryError(f"OOM in CUDA itself, outside the pool: {error}")
    if type(error).__module__.startswith(("cupy_backends.", "cupy.cuda.compiler")):
        return DeviceFailure(f"{type(error).__name__}: {error}")
    return error
