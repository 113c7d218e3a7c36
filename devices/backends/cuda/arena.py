"""The memory that all of a Session's graphs on a GPU work in. They run in turn, and leave nothing there."""

from __future__ import annotations

import gc
import threading
import weakref
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

from cupy.cuda import MemoryPointer

from ...codegen.arena import plan_arena
from ...codegen.trace import Trace
from ...codegen.views import Buffer
from .memory import Pool
from .pipeline import ALIGNMENT

_MAX_SLABS = 32
_MAX_SPARE_BYTES = 64 << 20  # that the arena may waste, however small, so as not to move


class Slab:
    """One allocation of an arena. The graphs that use it keep it alive."""

    def __init__(self, pointer: MemoryPointer, size: int) -> None:
        self.pointer = pointer
        self.size = size


Places = dict[Buffer, tuple[Slab, int]]


class Demand:
    """The buffers of one graph, and their lifetimes.

    `size` is what they take in one block, and `headroom` what a launch needs beside that, for copies of its outputs.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.size, self._offsets = trace.arena
        self.headroom = 0 if trace.outputs_leave_at_once else sum(each.nbytes for each in trace.outputs)

    def fit(self, slabs: Sequence[Slab]) -> _Fit:
        """Lay the buffers out in some slabs, and as far as need be in one more."""
        if not slabs:
            return _Fit([0], self._offsets, self.size)
        starts = list(accumulate((slab.size + ALIGNMENT for slab in slabs), initial=0))  # so that no two adjoin
        gaps = [(start, start + slab.size) for start, slab in zip(starts, slabs, strict=False)]
        if roomy := [(stop - start, start) for start, stop in gaps if stop - start >= self.size]:
            start = min(roomy)[1]
            return _Fit(starts, {buffer: start + offset for buffer, offset in self._offsets.items()}, 0)
        end, offsets = plan_arena(self._trace, ALIGNMENT, holds_ends=True, gaps=gaps, end=starts[-1]).arena
        return _Fit(starts, offsets, end - starts[-1])


class _Fit(NamedTuple):
    starts: list[int]  # of the slabs and the next one, in the space of the offsets
    offsets: Mapping[Buffer, int]
    lacking: int  # the size of that next one

    def places(self, slabs: Sequence[Slab]) -> Places:
        places = {}
        for buffer, offset in self.offsets.items():
            if buffer.nbytes:
                number = bisect_right(self.starts, offset) - 1
                places[buffer] = slabs[number], offset - self.starts[number]
        return places


class Tenant(Protocol):
    """A graph with places in an arena."""

    demand: Demand

    def evict(self, is_to_blame: bool) -> None:
        """Let go of the places. To blame is one whose size is a cause of the shortage."""


class GpuArena:
    """A graph holds addresses, so the arena grows by adding slabs, and moves only when too much would be wasted.

    Several slabs also fit a pool whose free memory is in pieces. A tenant holds `lock` while it uses its places.
    """

    def __init__(self, pool: Pool) -> None:
        self.lock = threading.Lock()
        self._pool = pool
        self._slabs: list[weakref.ref[Slab]] = []
        self._tenants: weakref.WeakSet[Tenant] = weakref.WeakSet()
        self._largest = 0  # of the demands that the slabs were made for

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return sum(slab.size for slab in self._live_slabs())

    def _live_slabs(self) -> list[Slab]:
        return [slab for each in self._slabs if (slab := each())]

    def place(self, tenant: Tenant) -> Places:
        """Where a graph's buffers that are not empty lie, until it is evicted. Raises MemoryError."""
        demand = tenant.demand
        if not self._could_hold(demand):
            gc.collect()  # dropped Sessions and plans may hold the memory
            if not self._could_hold(demand):
                raise self._pool.shortage(demand.size + demand.headroom)
        places = self._extended(demand)
        if places is None:
            places = self._moved(demand)
        if places is None:
            raise self._pool.shortage(demand.size)
        self._tenants.add(tenant)
        self._largest = max(self._largest, demand.size)
        return places

    def _could_hold(self, demand: Demand) -> bool:
        return demand.size + demand.headroom <= self._pool.available_bytes + self.nbytes

    def release(self) -> bool:
        """Evict the largest graphs, since the memory is needed for something else; unless one is being launched."""
        if not self.lock.acquire(blocking=False):
            return False
        try:
            tenants = list(self._tenants)
            largest = max((each.demand.size for each in tenants), default=0)
            for each in tenants:
                if 2 * each.demand.size >= largest:
                    # One that merely lies in a slab made for a larger graph will take less when it comes back.
                    each.evict(is_to_blame=2 * each.demand.size >= self._largest)
                    self._tenants.remove(each)
            if not self._tenants:
                self._largest = 0
            return bool(tenants)
        finally:
            self.lock.release()

    def _needed_with(self, demand: Demand) -> int:
        """The size of one slab that would do for every tenant, and for one more."""
        return max([demand.size, *(each.demand.size for each in self._tenants)])

    def _extended(self, demand: Demand) -> Places | None:
        """Places in the present slabs, and at most one more."""
        slabs = self._live_slabs()
        fit = demand.fit(slabs)
        if fit.lacking:
            needed = self._needed_with(demand)
            tolerated = max(needed // 8, min(self._pool.cap // 32, _MAX_SPARE_BYTES))
            is_wasteful = self.nbytes + fit.lacking - needed > tolerated or len(slabs) >= _MAX_SLABS
            if is_wasteful or not (slab := self._new_slab(fit.lacking)):
                return None
            slabs.append(slab)
        return self._adopted(fit, slabs)

    def _moved(self, demand: Demand) -> Places | None:
        """Places in new slabs, which replace the present ones."""
        needed = self._needed_with(demand)
        evicted = list(self._tenants)
        for each in evicted:
            each.evict(is_to_blame=False)
        self._tenants.clear()
        self._largest = 0
        if slab := self._new_slab(needed):
            self._largest = needed
            return self._adopted(demand.fit([slab]), [slab])
        if (places := self._gathered(demand)) is not None:
            for each in evicted:  # one that is no smaller would evict this one in turn
                each.evict(is_to_blame=each.demand.size >= demand.size)
        return places

    def _gathered(self, demand: Demand) -> Places | None:
        """Places in new slabs, each about as large as the pool can give."""
        slabs: list[Slab] = []
        fit = demand.fit(slabs)
        while lacking := fit.lacking:
            if lacking > self._pool.available_bytes or len(slabs) >= _MAX_SLABS:
                return None
            size = lacking
            while not (slab := self._new_slab(size)):
                size = size * 7 // 8 // ALIGNMENT * ALIGNMENT
                if size <= lacking // _MAX_SLABS:
                    return None
            slabs.append(slab)
            if size == lacking:
                break
            if (fit := demand.fit(slabs)).lacking >= lacking:  # some buffer is larger than any piece
                return None
        return self._adopted(fit, slabs)

    def _adopted(self, fit: _Fit, slabs: Sequence[Slab]) -> Places:
        self._slabs = list(map(weakref.ref, slabs))
        return fit.places(slabs)

    def _new_slab(self, size: int) -> Slab | None:
        if size > self._pool.available_bytes:  # a request that fails costs CuPy a garbage collection
            return None
        self._pool.trim()  # what the interpreter has cached would otherwise stay beside the arena
        pointer = self._pool.try_allocate(size)
        return None if pointer is None else Slab(pointer, size)
