"""Device and pinned memory, cut from one range of the host's address space."""

import bisect
import ctypes
import dataclasses
import itertools
import mmap
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .cards import Card
from .ledger import Ledger
from .status import Status

_ADDRESS_SPACE = 1 << 44
_POISONED_BYTES = 4 << 20  # the rest of a large block stays untouched, so that a reservation costs nothing


@dataclasses.dataclass(eq=False)
class Block:
    """The result of one cudaMalloc, or of one cudaHostAlloc if it has no card."""

    start: int
    size: int
    card: Card | None
    freed: bool = False


class Memory:
    """Addresses are never reused, and a page that faults follows each block, so stale and stray pointers show."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._mmap = ctypes.CDLL(None).mmap
        self._mmap.restype = ctypes.c_ssize_t
        self._mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
        base = self._map(0, _ADDRESS_SPACE, accessible=False)
        self.addresses = range(base, base + _ADDRESS_SPACE)
        self._next = base + mmap.PAGESIZE
        self._blocks: list[Block] = []
        self._lock = threading.RLock()

    def _map(self, start: int, size: int, *, accessible: bool) -> int:
        no_reserve, fixed = 0x4000, 0x10
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve | (fixed if start else 0)
        address = self._mmap(start, size, mmap.PROT_READ | mmap.PROT_WRITE if accessible else 0, flags, -1, 0)
        if address == -1:
            self._ledger.fail(f"the host refused to map {size} bytes")
        return address

    def allocate(self, size: int, card: Card | None, *, poison: bool = True) -> int:
        """Fresh memory holds NaNs, so that reading it by mistake shows."""
        if not size:
            return 0
        with self._lock:
            if card and size > card.free_memory:
                raise Status.OUT_OF_MEMORY.error()
            start = self._next
            self._next += (-(-size // mmap.PAGESIZE) + 1) * mmap.PAGESIZE
            if self._next not in self.addresses:
                self._ledger.fail("the simulated address space is used up")
            self._map(start, size, accessible=True)
            self._blocks.append(Block(start, size, card))
            if card:
                card.allocated += size
        if poison:
            ctypes.memset(start, 0xFF, min(size, _POISONED_BYTES))
        return start

    def retire(self, address: int) -> Block:
        """Marks a block as freed. It stays mapped, for the work already queued, until `unmap`."""
        block = self.find(address, "free")
        if block is None or block.start != address:
            self._ledger.fail(f"free of {address:#x}, which was not allocated", Status.INVALID_VALUE.error())
        with self._lock:
            block.freed = True
            if block.card:
                block.card.allocated -= block.size
        return block

    def unmap(self, block: Block) -> None:
        self._map(block.start, block.size, accessible=False)

    def find(self, address: int, user: str, size: int = 0) -> Block | None:
        """The live block that holds `size` bytes at `address`, or None for the host's ordinary, pageable memory."""
        if address not in self.addresses:
            return None
        block = self._blocks[bisect.bisect_right(self._blocks, address, key=lambda block: block.start) - 1]
        if not block.start <= address <= block.start + block.size - size:
            self._ledger.fail(f"{user} goes out of bounds: {size} bytes at {address:#x}")
        if block.freed:
            self._ledger.fail(f"{user} touches freed memory at {address:#x}")
        return block

    def require_reachable(self, address: int, card: Card, user: str, size: int = 0) -> None:
        """Fails unless code running on `card` may touch this memory."""
        block = self.find(address, user, size)
        if block is None:
            self._ledger.fail(f"{user} was given {address:#x}, which is not device memory")
        if block.card not in (card, None) and block.card not in card.peers:
            self._ledger.fail(f"{user} runs on {card.name} but touches the memory of another device")


def view(address: int, dtype: DTypeLike, shape: Sequence[int], strides: Sequence[int] | None = None) -> np.ndarray:
    """The memory at `address` as an array. Strides are in elements, and default to C order."""
    dtype = np.dtype(dtype)
    if 0 in shape:
        return np.empty(shape, dtype)
    buffer = (ctypes.c_char * _ADDRESS_SPACE).from_address(address)
    return np.ndarray(shape, dtype, buffer, strides=strides and [stride * dtype.itemsize for stride in strides])


class Lease(NamedTuple):
    """A piece of a block that one of CuPy's pools has handed out."""

    time: int
    start: int
    size: int

    def holds_any(self, sorted_addresses: Sequence[int]) -> bool:
        first = bisect.bisect_left(sorted_addresses, self.start)
        return first < len(sorted_addresses) and sorted_addresses[first] < self.start + self.size


class Leases:
    """Follows CuPy's pools, whose reuse of memory CUDA never sees."""

    def __init__(self, ledger: Ledger) -> None:
        self.bytes_in_use = 0
        self._ledger = ledger
        self._live: dict[int, Lease] = {}
        self._clock = itertools.count()
        self._thread = threading.local()

    def now(self) -> int:
        return next(self._clock)

    def live(self) -> list[Lease]:
        return list(self._live.values())

    def end_within(self, block: Block) -> None:
        """Forgets the leases of a block that is freed. A pool that was dropped before its arrays reports no more."""
        for number, lease in list(self._live.items()):
            if block.start <= lease.start < block.start + block.size:
                self._end(number)

    def watch_this_thread(self) -> None:
        """CuPy keeps its memory hooks per thread."""
        if not hasattr(self._thread, "hook"):
            from cupy.cuda.memory_hook import MemoryHook

            self._thread.hook = hook = type("LeaseHook", (MemoryHook,), {"name": "host_cuda"})()
            hook.malloc_postprocess, hook.free_preprocess = self._begin, self._end
            hook.__enter__()

    def _begin(self, pmem_id: int, mem_ptr: int, mem_size: int, **_: int) -> None:
        if mem_ptr:
            self._end(pmem_id)  # an id comes back after a free that another thread made, unwatched
            self._live[pmem_id] = Lease(self.now(), mem_ptr, mem_size)
            self.bytes_in_use += mem_size
            self._ledger.note_memory(self.bytes_in_use)

    def _end(self, pmem_id: int, **_: int) -> None:
        if lease := self._live.pop(pmem_id, None):
            self.bytes_in_use -= lease.size
