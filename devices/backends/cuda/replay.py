"""A traced segment as one CUDA graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import cupy
import numpy as np
from cupy.cuda import runtime

from ...codegen.pipeline import run_passes
from ...codegen.trace import LibraryCall, Trace
from ...codegen.views import Buffer, Role, View
from ...support import debug
from ...support.fallbacks import Cause
from . import library_calls
from .arena import Demand
from .checks import Check
from .codegen import KernelLaunch, module_source
from .convolution_calls import bind_convolutions
from .cudnn_plans import Plan
from .gpu import translated
from .modules import code_bytes
from .pipeline import GRAPH_PASSES
from .strided import Strided

if TYPE_CHECKING:
    from .backend import GpuBackend

_SMALL_COPY_BYTES = 1 << 20
_COPIES_WORTH_A_KERNEL = 3
_LAUNCHES_WORTH_A_CAPTURE = 10
_BYTES_PER_STATEMENT = 4000  # about, on the host, for a graph's node and what captures it again


class GraphReplay:
    """A Launch. It is made, and called, with the GPU entered and the Session's lock held."""

    def __init__(self, trace: Trace, backend: GpuBackend) -> None:
        trace = run_passes(trace, (partial(bind_convolutions, plan_of=backend.plan_of), *GRAPH_PASSES))
        self._backend = backend
        self._transfers = backend.transfers
        self._inputs = trace.inputs
        self._outputs = trace.outputs
        self._lends_outputs = trace.outputs_leave_at_once
        self._statements = trace.statements
        self._buffers = {view.buffer for each in trace.statements for view in each.reads + each.writes}
        self.demand = Demand(trace)
        self._check_numbers: dict[int, int] = {}  # by the statement's position
        self._checks: dict[int, Check] = {}
        sources = list(dict.fromkeys(each.source for each in trace.statements if isinstance(each, KernelLaunch)))
        if sources and debug.is_on(debug.Topic.SOURCE):
            debug.show("CUDA source", module_source(sources).rstrip())
        # Loading code may make the driver wait, so none is left for the capture.
        with backend.gpu.capture_lock:
            self._kernels = backend.gpu.modules.load(sources, user=self)
        self.nbytes = _BYTES_PER_STATEMENT * len(trace.statements) + code_bytes(self._kernels)
        for position, statement in enumerate(trace.statements):
            if isinstance(statement, LibraryCall) and statement.name not in ("matmul", "convolution"):
                library_calls.load()
                self._number_check(position, statement)
        self._graph: cupy.cuda.Graph = None
        self._arrays: dict[Buffer, cupy.ndarray] = {}
        self._memory: object = None  # what the graph has addresses in
        self._launches = 0
        self._has_given_up = False
        with backend.arena.lock:
            self._capture()

    def _number_check(self, position: int, call: LibraryCall) -> None:
        if call.describe:
            ok, values = call.reads
            number = self._check_numbers[position] = next(self._transfers.checks.numbers)
            self._checks[number] = Check(call.instruction, ok.shape, values.dtype, call.describe)

    def evict(self, is_to_blame: bool) -> None:
        """Let go of the memory. The next launch captures again, unless that would soon be undone once more."""
        self._graph = None
        self._arrays = {}
        self._memory = None
        self._has_given_up |= is_to_blame and self._launches < _LAUNCHES_WORTH_A_CAPTURE

    def _capture(self) -> None:
        if self._has_given_up:
            raise MemoryError("other work needs its memory")
        backend = self._backend
        failure = self._transfers.checks.record.data.ptr
        stored = {
            buffer: buffer.array if buffer.role is Role.STATE else backend.constants.shared(buffer.array)
            for buffer in self._buffers
            if buffer.role in (Role.STATE, Role.CONSTANT)
        }
        places = backend.arena.place(self)
        pointers = {buffer: array.data for buffer, array in stored.items()}
        pointers.update({buffer: slab.pointer + offset for buffer, (slab, offset) in places.items()})

        def locate(view: View) -> Strided:
            start = pointers[view.buffer].ptr if view.buffer.nbytes else 0
            size = view.dtype.itemsize
            strides = tuple(stride * size for stride in view.strides)
            return Strided(start + view.offset * size, view.dtype, view.shape, strides)

        def launch_all() -> None:
            for position, each in enumerate(self._statements):
                if isinstance(each, KernelLaunch):
                    argument = each.argument(failure, lambda view: locate(view).address)
                    self._kernels[each.source]((each.blocks,), each.kernel.threads, (argument,))
                else:
                    assert isinstance(each, LibraryCall)
                    self._launch_call(position, each, failure, list(map(locate, each.writes + each.reads)))

        with backend.gpu.capture_lock:
            graph = backend.gpu.capturer.capture(launch_all)
        ends = [*(each for each in self._inputs if each in places), *self._outputs]
        self._arrays = {each: cupy.ndarray(each.shape, each.dtype, pointers.get(each)) for each in ends}
        self._graph = graph
        self._memory = (stored, {slab for slab, _ in places.values()})
        self._launches = 0

    def _launch_call(self, position: int, call: LibraryCall, failure: int, views: Sequence[Strided]) -> None:
        backend = self._backend
        match call.name, views:
            case "matmul", [out, a, b]:
                backend.gpu.capturer.cublas.matmul(out, a, b, backend.options.tf32)
            case "convolution", _:
                assert isinstance(call.attrs, Plan)
                backend.gpu.convolutions.launch(call.attrs, [view.address for view in views])
            case "take", [out, source, indices]:
                library_calls.take(out, source, indices)
            case "scatter_add" | "scatter_set", [target, scratch, rows, updates]:
                library_calls.scatter(failure, target, rows, updates, scratch.address, call.name == "scatter_add")
            case "scatter_distinct", [target, rows, updates]:
                library_calls.scatter_distinct(failure, target, rows, updates)
            case "cumsum", [out, scratch, source]:
                library_calls.cumsum(out, source, scratch.address)
            case "first_occurrences", [out, slots, ids]:
                library_calls.first_occurrences(out, slots, ids)
            case "philox", [out, blocks, seeds]:
                library_calls.philox(out, blocks, seeds)
            case "require", [ok, values]:
                library_calls.require(failure, self._check_numbers[position], ok, values)
            case _:
                raise AssertionError(f"there is no GPU library call for {call.name}")

    def __call__(self, inputs: list[cupy.ndarray]) -> list[cupy.ndarray]:
        with self._backend.arena.lock:
            try:
                if self._graph is None:
                    self._capture()
                results = self._start(inputs)
            except Exception as error:
                if not isinstance(translated(error), MemoryError):
                    raise
                detail = str(translated(error))
                self._backend.gpu.warn_of_fallback(Cause.OUT_OF_MEMORY, detail)
                raise MemoryError(detail) from None
            if not self._lends_outputs:
                lent = [self._arrays[buffer] for buffer in self._outputs]
                _copy(zip(results, lent, strict=True), self._backend.gpu.stream)
            return results

    def _start(self, inputs: list[cupy.ndarray]) -> list[cupy.ndarray]:
        """Launch the graph, and give the arrays for its results. If that fails, it has changed nothing."""
        arrays = self._arrays
        transfers = self._transfers
        stream = self._backend.gpu.stream
        transfers.is_busy = True
        on_device = []
        for buffer, array in zip(self._inputs, inputs, strict=True):
            if (target := arrays.get(buffer)) is None:
                continue  # only its shape matters
            if isinstance(array, np.ndarray):
                transfers.write(target.data.ptr, array)
            else:
                on_device.append((target, array))
        _copy(on_device, stream)
        results = [arrays[buffer] for buffer in self._outputs]
        if not self._lends_outputs:
            results = [cupy.empty(each.shape, each.dtype) for each in results]
        transfers.checks.pending.update(self._checks)
        self._graph.launch(stream)
        self._launches += 1
        return results


def _copy(pairs: Iterable[tuple[cupy.ndarray, cupy.ndarray]], stream: cupy.cuda.Stream) -> None:
    """Copy each (target, source). A loop's body has dozens, and to start a small copy takes longer than to make it."""
    small: list[tuple[int, int, int]] = []
    large: list[tuple[int, int, int]] = []
    for target, source in pairs:
        if not source.flags.c_contiguous:
            target[...] = source
        elif size := source.nbytes:
            (small if size <= _SMALL_COPY_BYTES else large).append((target.data.ptr, source.data.ptr, size))
    if len(small) >= _COPIES_WORTH_A_KERNEL:
        library_calls.copy_all(small)
        small = []
    for copy in small + large:
        runtime.memcpyAsync(*copy, runtime.memcpyDeviceToDevice, stream.ptr)
