"""Stand-ins for cupy_backends.cuda.api.runtime. Each method replaces the function of the same name."""

import ctypes
import functools
import time

from .cards import CUDA_VERSION, Card
from .counting import nothing
from .machine import Machine
from .status import Status
from .streams import RELAXED_CAPTURE, Event, Graph, Stream, Work

_NON_BLOCKING = 1
_DISABLE_TIMING = 2
_COPY_KINDS = {0: (False, False), 1: (False, True), 2: (True, False), 3: (True, True)}  # is each end on a device?


class _Api:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._ledger = machine.ledger
        self._devices = machine.devices
        self._memory = machine.memory
        self._handles = machine.handles
        self._scheduler = machine.scheduler


class DeviceApi(_Api):
    def driverGetVersion(self) -> int:
        return CUDA_VERSION

    runtimeGetVersion = driverGetVersion

    def _getCUDAMajorVersion(self) -> int:
        return CUDA_VERSION // 1000

    def getDeviceCount(self) -> int:
        return len(self._devices.visible)

    def getDevice(self) -> int:
        self._machine.leases.watch_this_thread()  # a pool asks for the device before it allocates
        return self._devices.number(self._devices.current)

    def setDevice(self, device: int) -> None:
        self._devices.current = self._devices[device]

    def _ensure_context(self) -> None:
        self.getDevice()

    def getDeviceProperties(self, device: int) -> dict:
        card = self._devices[device]
        return {
            "name": card.name.encode(),
            "totalGlobalMem": card.memory,
            "major": card.compute_capability[0],
            "minor": card.compute_capability[1],
            "pciDomainID": 0,
            "pciBusID": card.bus,
            "pciDeviceID": 0,
            "multiProcessorCount": 4,  # few, to keep small the grids that are sized by it
            "warpSize": 32,
            "maxThreadsPerBlock": 1024,
            "maxThreadsPerMultiProcessor": 2048,
            "maxThreadsDim": (1024, 1024, 64),
            "maxGridSize": (2**31 - 1, 65535, 65535),
            "sharedMemPerBlock": 48 << 10,
        }

    def deviceGetAttribute(self, attribute: int, device: int) -> int:
        from cupy_backends.cuda.api import runtime

        properties = self.getDeviceProperties(device)
        values = {
            "ComputeCapabilityMajor": properties["major"],
            "ComputeCapabilityMinor": properties["minor"],
            "PciDomainId": properties["pciDomainID"],
            "PciBusId": properties["pciBusID"],
            "PciDeviceId": properties["pciDeviceID"],
            "MultiProcessorCount": properties["multiProcessorCount"],
            "WarpSize": properties["warpSize"],
            "MaxThreadsPerBlock": properties["maxThreadsPerBlock"],
            "MaxThreadsPerMultiProcessor": properties["maxThreadsPerMultiProcessor"],
            "MaxSharedMemoryPerBlock": properties["sharedMemPerBlock"],
            **{f"MaxBlockDim{axis}": size for axis, size in zip("XYZ", properties["maxThreadsDim"], strict=True)},
            **{f"MaxGridDim{axis}": size for axis, size in zip("XYZ", properties["maxGridSize"], strict=True)},
            "MemoryPoolsSupported": 0,
            "PageableMemoryAccess": 0,
        }
        numbers = {"ComputeCapabilityMajor": 75, "ComputeCapabilityMinor": 76}  # CuPy exports no names for these
        for name, value in values.items():
            if attribute == (numbers.get(name) or getattr(runtime, f"cudaDevAttr{name}")):
                return value
        raise Status.INVALID_VALUE.error()  # which makes Device.attributes leave it out

    def deviceGetPCIBusId(self, device: int) -> str:
        return self._devices[device].bus_id

    def deviceGetByPCIBusId(self, bus_id: str) -> int:
        for number, card in enumerate(self._devices.visible):
            if card.has_bus_id(bus_id):
                return number
        raise Status.INVALID_DEVICE.error()

    def deviceCanAccessPeer(self, device: int, peer: int) -> int:
        return int(self._devices[device] is not self._devices[peer] and self._machine.peer_access)

    def deviceEnablePeerAccess(self, peer: int) -> None:
        if self._devices[peer] in self._devices.current.peers:
            raise Status.PEER_ACCESS_ALREADY_ENABLED.error()
        self._deviceEnsurePeerAccess(peer)

    def _deviceEnsurePeerAccess(self, peer: int) -> None:
        if not self.deviceCanAccessPeer(self.getDevice(), peer):
            raise Status.PEER_ACCESS_UNSUPPORTED.error()
        self._devices.current.peers.add(self._devices[peer])


class MemoryApi(_Api):
    def memGetInfo(self) -> tuple[int, int]:
        card = self._devices.current
        return card.free_memory, card.memory

    def malloc(self, size: int) -> int:
        self._scheduler.forbid_in_capture("cudaMalloc", unless_relaxed=True)
        address = self._memory.allocate(size, self._devices.current, poison=not self._machine.counting.is_on)
        self._ledger.add(allocations=1)
        return address

    def hostAlloc(self, size: int, flags: int) -> int:
        self._scheduler.forbid_in_capture("cudaHostAlloc", unless_relaxed=True)
        return self._memory.allocate(size, None)

    def free(self, address: int) -> None:
        """As in CUDA, freeing waits for the work that may still use the memory."""
        if address:
            block = self._memory.retire(address)
            self._machine.leases.end_within(block)
            self._ledger.add(frees=int(block.card is not None))
            self._scheduler.finish(self._scheduler.streams(), then=lambda: self._memory.unmap(block))

    freeHost = free

    def pointerGetMemoryType(self, address: int) -> int:
        block = self._memory.find(address, "a pointer query")
        unregistered, host, device = range(3)
        return unregistered if block is None else device if block.card else host

    def pointerGetAttributes(self, address: int) -> object:
        from cupy_backends.cuda.api.runtime import PointerAttributes

        block = self._memory.find(address, "a pointer query")
        kind = self.pointerGetMemoryType(address)
        if block is None:
            return PointerAttributes(-2, 0, address, kind)
        device = self._devices.number(block.card or self._devices.current)
        return PointerAttributes(device, address, 0 if block.card else address, kind)

    def memsetAsync(self, address: int, value: int, size: int, stream: int) -> None:
        queue = self._scheduler.stream(stream)
        if size:
            self._memory.require_reachable(address, queue.card, "memset", size)
            run = self._machine.unless_counting(lambda: ctypes.memset(address, value, size))
            self._scheduler.submit(queue, Work("memset", run, [address], {"memsets": 1}))

    def memset(self, address: int, value: int, size: int) -> None:
        self._scheduler.forbid_in_capture("a synchronous memset")
        self.memsetAsync(address, value, size, 0)

    def memcpyAsync(self, target: int, source: int, size: int, kind: int, stream: int) -> None:
        if not size:
            return
        queue = self._scheduler.stream(stream)
        blocks = [self._memory.find(address, "a copy", size) for address in (source, target)]
        source_card, target_card = (block and block.card for block in blocks)
        on_device = (source_card is not None, target_card is not None)
        if _COPY_KINDS.get(kind, on_device) != on_device or not (source and target):
            self._ledger.fail(f"the pointers do not fit a copy of kind {kind}", Status.INVALID_VALUE.error())
        if any(on_device) and queue.card not in (source_card, target_card):
            self._ledger.fail("a copy was put on another device's stream")
        pageable_source, pageable_target = (block is None for block in blocks)
        if queue.capture and (pageable_source or pageable_target):
            self._scheduler.spoil(queue, "a copy with pageable host memory")
        if self._machine.counting.skips():
            run = nothing if target_card else functools.partial(ctypes.memset, target, 0, size)
        else:
            # CUDA has finished with pageable memory by the time the call returns.
            data = ctypes.string_at(source, size) if pageable_source else source
            run = functools.partial(ctypes.memmove, target, data, size)
        counts = _copy_counts(source_card, target_card, size, pageable_target)
        self._scheduler.submit(queue, Work("a copy", run, [source, target], counts, counts))
        if pageable_target:
            self._scheduler.finish([queue])

    def memcpy(self, target: int, source: int, size: int, kind: int) -> None:
        self._scheduler.forbid_in_capture("a synchronous copy")
        self.memcpyAsync(target, source, size, kind, 0)
        self._ledger.add(synchronizations=1)
        self._scheduler.finish([self._scheduler.stream(0)])

    def _require_peers(self, *ends: tuple[int, int]) -> None:
        for address, device in ends:
            block = self._memory.find(address, "a peer copy")
            if block is None or block.card is not self._devices[device]:
                self._ledger.fail(f"{address:#x} is not on device {device}", Status.INVALID_VALUE.error())

    def memcpyPeerAsync(
        self, target: int, to_device: int, source: int, from_device: int, size: int, stream: int
    ) -> None:
        if size:
            self._require_peers((target, to_device), (source, from_device))
            self.memcpyAsync(target, source, size, 3, stream)

    def memcpyPeer(self, target: int, to_device: int, source: int, from_device: int, size: int) -> None:
        """This copy is ordered with all the work of both devices."""
        self._scheduler.forbid_in_capture("a synchronous copy")
        self._scheduler.finish(self._scheduler.streams())
        if size:
            self._require_peers((target, to_device), (source, from_device))
            self.memcpy(target, source, size, 3)


def _copy_counts(source: Card | None, target: Card | None, size: int, pageable_target: bool) -> dict[str, int]:
    if source and target:
        return {"device_copies": 1, "device_copied_bytes": size} if source is target else {"peer_copies": 1}
    if source:
        return {"downloads": 1, "downloaded_bytes": size, "pageable_downloads": int(pageable_target)}
    return {"uploads": 1, "uploaded_bytes": size} if target else {}


class StreamApi(_Api):
    def streamCreateWithPriority(self, flags: int = 0, priority: int = 0) -> int:
        return self._scheduler.create(bool(flags & _NON_BLOCKING), priority)

    streamCreate = streamCreateWithFlags = streamCreateWithPriority

    def streamDestroy(self, stream: int) -> None:
        self._scheduler.destroy(stream)

    def streamGetFlags(self, stream: int) -> int:
        return _NON_BLOCKING if self._scheduler.stream(stream).non_blocking else 0

    def streamGetPriority(self, stream: int) -> int:
        return self._scheduler.stream(stream).priority

    def _finish(self, streams: list[Stream], action: str) -> None:
        for stream in streams:
            if stream.capture:
                self._scheduler.spoil(stream, action)
            if stream.is_default:
                self._scheduler.order_implicitly(stream, action)
        self._scheduler.finish(streams)

    def streamQuery(self, stream: int) -> int:
        self._finish([self._scheduler.stream(stream)], "a query of the stream")
        return 0

    def streamSynchronize(self, stream: int) -> None:
        self._ledger.add(synchronizations=1)
        self._finish([self._scheduler.stream(stream)], "a synchronisation")

    def deviceSynchronize(self) -> None:
        self._ledger.add(synchronizations=1)
        self._finish(self._scheduler.streams(self._devices.current), "a synchronisation")

    def eventCreateWithFlags(self, flags: int = 0) -> int:
        return self._handles.add(Event(self._devices.current, timed=not flags & _DISABLE_TIMING))

    eventCreate = eventCreateWithFlags

    def eventDestroy(self, event: int) -> None:
        self._handles.remove(event, Event)

    def eventRecord(self, event: int, stream: int) -> None:
        marker, queue = self._handles.get(event, Event), self._scheduler.stream(stream)
        if marker.card is not queue.card:
            self._ledger.fail("an event was recorded on another device's stream", Status.INVALID_HANDLE.error())
        if queue.capture:
            self._ledger.fail("events inside a capture are not emulated")
        self._scheduler.submit(queue, Work("an event", lambda: setattr(marker, "time", time.perf_counter())))
        marker.stream, marker.position = queue, queue.submitted

    def eventQuery(self, event: int) -> int:
        marker = self._handles.get(event, Event)
        if marker.stream:
            self._scheduler.finish([marker.stream], marker.position)
        return 0

    def eventSynchronize(self, event: int) -> None:
        self._ledger.add(synchronizations=1)
        self.eventQuery(event)

    def eventElapsedTime(self, start: int, end: int) -> float:
        first, last = self._handles.get(start, Event), self._handles.get(end, Event)
        if not all(marker.timed and marker.stream for marker in (first, last)):
            raise Status.INVALID_HANDLE.error()
        self.eventQuery(start)
        self.eventQuery(end)
        return (last.time - first.time) * 1000

    def streamWaitEvent(self, stream: int, event: int, flags: int = 0) -> None:
        marker, queue = self._handles.get(event, Event), self._scheduler.stream(stream)
        if marker.stream:
            if queue.capture:
                self._scheduler.spoil(queue, "a wait for uncaptured work", Status.CAPTURE_ISOLATION)
            self._scheduler.wait_for(queue, marker.stream, marker.position)

    def streamBeginCapture(self, stream: int, mode: int = RELAXED_CAPTURE) -> None:
        self._scheduler.begin_capture(self._scheduler.stream(stream), mode)

    def streamIsCapturing(self, stream: int) -> bool:
        capture = self._scheduler.stream(stream).capture
        if capture and capture.invalidated:
            raise Status.CAPTURE_INVALIDATED.error()
        return capture is not None

    def streamEndCapture(self, stream: int) -> int:
        return self._handles.add(self._scheduler.end_capture(self._scheduler.stream(stream)))

    def graphInstantiate(self, graph: int) -> int:
        return self._handles.add(self._handles.get(graph, Graph))

    def graphUpload(self, graph: int, stream: int) -> None:
        self._handles.get(graph, Graph)

    def graphLaunch(self, graph: int, stream: int) -> None:
        self._scheduler.replay(self._handles.get(graph, Graph), self._scheduler.stream(stream))

    def graphDestroy(self, graph: int) -> None:
        self._handles.remove(graph, Graph)

    graphExecDestroy = graphDestroy
