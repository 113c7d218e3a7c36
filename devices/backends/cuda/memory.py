"""A GPU's memory pool: the cap, and the reservation."""

from __future__ import annotations

import weakref
from typing import NamedTuple, Protocol

import cupy

from ...support.options import Options

_MIB = 1 << 20
_UNIT = 512  # a pool rounds each request up to this


class MemoryOptions(NamedTuple):
    """The options that all open Sessions of a process share."""

    fraction: float
    allow_growth: bool

    @classmethod
    def of(cls, options: Options) -> MemoryOptions:
        return cls(options.memory_fraction, options.allow_growth)

    def __str__(self) -> str:
        return f"per_process_gpu_memory_fraction={self.fraction:g} and allow_growth={self.allow_growth}"


def memory_cap(fraction: float) -> int:
    """The bytes that may be used on the current device. The default leaves room for libraries, as TF's does."""
    free, total = cupy.cuda.runtime.memGetInfo()
    spare = 225 * _MIB if free < 2048 * _MIB else max(300 * _MIB, free // 20)
    cap = int(total * fraction) if fraction else free - spare if free > spare else free
    return max(cap // _UNIT, 1) * _UNIT  # to CuPy, a limit of 0 is no limit


class Cache(Protocol):
    """Holds device memory only to save time."""

    def release(self) -> bool:
        """Let go of something that is not in use, and say whether there was any. Any thread may call this."""


class _Block:
    """The result of one cudaMalloc."""

    def __init__(self, size: int) -> None:
        self.memory = cupy.cuda.Memory(size)


class Pool:
    """All our memory on one GPU, from the first open Session to the last. The GPU and its stream must be current.

    CuPy keeps free blocks by stream, so memory used on any other would not come from the reservation.
    """

    def __init__(self, label: str, options: MemoryOptions) -> None:
        self._label = label
        self.options = options
        self._blocks: weakref.WeakSet[_Block] = weakref.WeakSet()
        self._caches: list[Cache] = []
        self.peak_bytes = 0
        self._pool = cupy.cuda.MemoryPool(self._new_block)
        self.cap = size = memory_cap(options.fraction)
        self._pool.set_limit(size=self.cap)
        while not options.allow_growth and size > _UNIT:
            try:
                self._pool.malloc(size)
            except MemoryError:
                size = size * 9 // 10 // _UNIT * _UNIT
            else:
                # A pool that runs out gives back the blocks that are wholly idle.
                self._pin = self._pool.malloc(_UNIT)
                break

    def _new_block(self, size: int) -> cupy.cuda.MemoryPointer:
        block = _Block(size)
        self._blocks.add(block)
        return cupy.cuda.MemoryPointer(
            cupy.cuda.UnownedMemory(block.memory.ptr, size, block, block.memory.device_id), 0
        )

    def close(self) -> None:
        """Give everything back to the driver, even if a closed Session's array lingers in a plan or a traceback."""
        for block in list(self._blocks):
            del block.memory
        self._pin = None
        self._pool.free_all_blocks()

    def add_cache(self, cache: Cache) -> None:
        """Have a cache released before an allocation fails. The latest to be added is asked first."""
        self._caches.append(cache)

    def remove_cache(self, cache: Cache) -> None:
        """Release a cache for the last time."""
        self._caches.remove(cache)
        while cache.release():
            pass

    @property
    def available_bytes(self) -> int:
        """What the cap leaves. It may be in pieces."""
        return self.cap - self._pool.used_bytes()

    def trim(self) -> None:
        """Give the driver the blocks that are wholly idle. A reservation stays."""
        self._pool.free_all_blocks()

    def try_allocate(self, size: int) -> cupy.cuda.MemoryPointer | None:
        """A pointer, or None if that would take a cache's memory or more."""
        try:
            pointer = self._pool.malloc(size)
        except MemoryError:
            return None
        self.peak_bytes = max(self.peak_bytes, self._pool.used_bytes())
        return pointer

    def allocate(self, size: int) -> cupy.cuda.MemoryPointer:
        """CuPy's allocator. Caches give way here, since a kernel that has failed halfway cannot be run again."""
        if (pointer := self.try_allocate(size)) is not None:
            return pointer
        for cache in self._caches[::-1] if size <= self.cap else ():
            while cache.release():
                if size <= self.available_bytes and (pointer := self.try_allocate(size)) is not None:
                    return pointer
        raise self.shortage(size)

    def shortage(self, size: int) -> MemoryError:
        """The error for a request that cannot be met."""
        return MemoryError(
            f"OOM when allocating {size:,} bytes on {self._label}: "
            f"{self._pool.used_bytes():,} bytes are in use, and the cap is {self.cap:,} bytes"
        )
