"""Streams, events, capture and graphs.

Work runs as late as CUDA allows: when something waits for it. So a missing wait gives a wrong answer every time,
where on a GPU it would give one now and then.
"""

import collections
import dataclasses
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

from .cards import Card, Devices
from .ledger import HostCudaError, Ledger
from .memory import Leases, Memory
from .status import Status

RELAXED_CAPTURE = 2
_QUEUE_DEPTH = 1024
T = TypeVar("T")


@dataclasses.dataclass
class Work:
    """One operation on a stream: what it does, the memory it touches, and what it adds to the counts."""

    name: str
    run: Callable[[], object]
    addresses: Sequence[int] = ()
    counts: dict = dataclasses.field(default_factory=dict)
    replay_counts: dict = dataclasses.field(default_factory=dict)  # as a node of a graph that is launched


@dataclasses.dataclass
class Capture:
    mode: int
    began: int
    thread: int = dataclasses.field(default_factory=threading.get_ident)
    nodes: list[Work] = dataclasses.field(default_factory=list)
    invalidated: bool = False


@dataclasses.dataclass(eq=False)
class Stream:
    card: Card
    non_blocking: bool = False
    priority: int = 0
    is_default: bool = False
    capture: Capture | None = None
    pending: collections.deque[Callable[[], object]] = dataclasses.field(default_factory=collections.deque)
    submitted: int = 0
    done: int = 0


@dataclasses.dataclass
class Event:
    card: Card
    timed: bool
    stream: Stream | None = None
    position: int = 0
    time: float = 0.0


class Graph:
    """Captured work. Like CUDA's graphs, it holds addresses and keeps no memory alive."""

    def __init__(self, capture: Capture, card: Card, leases: Leases) -> None:
        self.nodes = capture.nodes
        self.card = card
        self.addresses = sorted({address for node in self.nodes for address in node.addresses})
        self._leases = leases
        self._ended = leases.now()
        self._older_arrays = {
            lease for lease in leases.live() if lease.time < capture.began and lease.holds_any(self.addresses)
        }

    def lost_buffer(self) -> str | None:
        """What has happened in a memory pool, if anything, to make a replay unsafe."""
        live = self._leases.live()
        if not self._older_arrays.issubset(live):
            return "an array that it was captured with has been freed"
        if any(lease.time > self._ended and lease.holds_any(self.addresses) for lease in live):
            return "a pool has given one of its buffers to another array"
        return None


class Handles:
    """The objects behind opaque handles, whose values need 64 bits so that a truncated one is caught."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._objects: dict[int, object] = {}
        self._numbers = itertools.count(1 << 40, 16)

    def add(self, item: object) -> int:
        handle = next(self._numbers)
        self._objects[handle] = item
        return handle

    def get(self, handle: int, kind: type[T]) -> T:
        item = self._objects.get(handle)
        if not isinstance(item, kind):
            self._ledger.fail(f"{handle:#x} is not a live {kind.__name__}", Status.INVALID_HANDLE.error())
        return item

    def remove(self, handle: int, kind: type[T]) -> T:
        item = self.get(handle, kind)
        del self._objects[handle]
        return item


class Scheduler:
    """Orders and runs the work of all streams."""

    def __init__(self, ledger: Ledger, devices: Devices, memory: Memory, leases: Leases, handles: Handles) -> None:
        self.eager = False
        self._ledger = ledger
        self._devices = devices
        self._memory = memory
        self._leases = leases
        self._handles = handles
        self._defaults = {card: Stream(card, is_default=True) for card in devices.cards}
        self._streams = list(self._defaults.values())
        self._lock = threading.RLock()
        self._running = False
        self._cleanups: list[tuple[Sequence[Stream], Callable[[], object]]] = []

    def create(self, non_blocking: bool, priority: int) -> int:
        stream = Stream(self._devices.current, non_blocking, priority)
        self._streams.append(stream)
        return self._handles.add(stream)

    def destroy(self, handle: int) -> None:
        stream = self._handles.remove(handle, Stream)
        stream.capture = None
        self.finish([stream], then=lambda: self._streams.remove(stream))

    def stream(self, handle: int) -> Stream:
        """0 and 1 both name the current device's legacy default stream."""
        return self._defaults[self._devices.current] if handle in (0, 1) else self._handles.get(handle, Stream)

    def streams(self, card: Card | None = None) -> list[Stream]:
        return [stream for stream in list(self._streams) if card in (stream.card, None)]

    def local_stream(self, handle: int, user: str) -> Stream:
        """The stream for work that must run on the current device."""
        stream = self.stream(handle)
        if stream.card is not self._devices.current:
            self._ledger.fail(f"{user} was put on another device's stream", Status.INVALID_HANDLE.error())
        return stream

    def submit(self, stream: Stream, work: Work) -> None:
        if stream.capture:
            if stream.capture.invalidated:
                raise Status.CAPTURE_INVALIDATED.error()
            stream.capture.nodes.append(work)
            return
        self.order_implicitly(stream, work.name)
        self._ledger.add(**work.counts)
        self._enqueue(stream, work.run)
        if self.eager or len(stream.pending) > _QUEUE_DEPTH:
            self.finish([stream])

    def order_implicitly(self, stream: Stream, user: str) -> None:
        """The default stream and the blocking streams of its device wait for one another."""
        if stream.non_blocking:
            return
        for other in self.streams(stream.card):
            if other.is_default != stream.is_default and not other.non_blocking:
                if other.capture:
                    self.spoil(other, f"{user} on the default stream", Status.CAPTURE_IMPLICIT)
                self.wait_for(stream, other, other.submitted)

    def wait_for(self, stream: Stream, other: Stream, position: int) -> None:
        """Puts off the later work of `stream` until `other` has done `position` operations."""
        if other is not stream and other.done < position:
            self._enqueue(stream, lambda: self._advance(other, position))

    def _enqueue(self, stream: Stream, operation: Callable[[], object]) -> None:
        with self._lock:
            stream.pending.append(operation)
            stream.submitted += 1

    def finish(self, streams: Sequence[Stream], position: int | None = None, then: Callable | None = None) -> None:
        """Runs the streams' work, all of it or up to `position`, and calls `then` once it is done."""
        with self._lock:
            if then:
                self._cleanups.append((streams, then))
            if self._running:  # a destructor, called by the garbage collector in the middle of an operation
                return
            self._running = True
            try:
                for stream in streams:
                    self._advance(stream, stream.submitted if position is None else position)
                while self._cleanups:
                    awaited, cleanup = self._cleanups.pop()
                    for stream in awaited:
                        self._advance(stream, stream.submitted)
                    cleanup()
            finally:
                self._running = False

    def _advance(self, stream: Stream, position: int) -> None:
        while stream.done < position:
            try:
                stream.pending[0]()
            except HostCudaError:
                raise
            except Exception as error:
                self._ledger.fail(f"queued work raised {error!r}")
            finally:
                stream.pending.popleft()
                stream.done += 1

    def spoil(self, stream: Stream, action: str, status: Status = Status.CAPTURE_UNSUPPORTED) -> NoReturn:
        """Refuses an action that is illegal while `stream` is capturing, and invalidates the capture."""
        if stream.capture:
            stream.capture.invalidated = True
        self._ledger.fail(f"{action} during capture", status.error())

    def forbid_in_capture(self, action: str, *, unless_relaxed: bool = False) -> None:
        """Refuses an action if the calling thread is capturing."""
        for stream in self.streams():
            capture = stream.capture
            if capture and capture.thread == threading.get_ident():
                if unless_relaxed and capture.mode == RELAXED_CAPTURE:
                    continue
                self.spoil(stream, action)

    def begin_capture(self, stream: Stream, mode: int) -> None:
        if stream.capture or stream.is_default:
            self._ledger.fail("this stream cannot begin a capture", Status.ILLEGAL_STATE.error())
        stream.capture = Capture(mode, self._leases.now())

    def end_capture(self, stream: Stream) -> Graph:
        capture, stream.capture = stream.capture, None
        if capture is None:
            raise Status.ILLEGAL_STATE.error()
        if capture.invalidated:
            raise Status.CAPTURE_INVALIDATED.error()
        self._ledger.add(captures=1)
        return Graph(capture, stream.card, self._leases)

    def replay(self, graph: Graph, stream: Stream) -> None:
        if stream.capture:
            self.spoil(stream, "a graph launch")
        if stream.card is not graph.card:
            self._ledger.fail("a graph was put on another device's stream", Status.INVALID_VALUE.error())
        for address in graph.addresses:
            self._memory.find(address, "graph replay")
        if reason := graph.lost_buffer():
            self._ledger.fail(f"graph replay after {reason}")
        for node in graph.nodes:
            if node.replay_counts:
                self._ledger.add(**node.replay_counts)
        counts = {"graph_launches": 1, "graph_nodes": len(graph.nodes)}
        self.submit(stream, Work("a graph", lambda: [node.run() for node in graph.nodes], counts=counts))
