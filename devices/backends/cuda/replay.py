"""A traced segment as one CUDA graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import cupy
import numpy as np
from cupy.cuda import runtime

from ...codegen.fusion import fuse
from ...codegen.trace import Loop, Routine, Trace
from ...codegen.views import Buffer, Role, View
from ...support.fallbacks import Cause
from . import routines
from .arena import Demand
from .checks import Check
from .codegen import Fused, kernels_for
from .gpu import translated
from .modules import code_bytes
from .strided import Strided

if TYPE_CHECKING:
    from .backend import GpuBackend

_SMALL_COPY_BYTES = 1 << 20
_COPIES_WORTH_A_KERNEL = 3
_LAUNCHES_WORTH_A_CAPTURE = 10
_BYTES_PER_TASK = 4000  # about, on the host, for a graph's node and what captures it again


class Replay:
    """A Launch. It is made, and called, with the GPU entered and the Session's lock held."""

    def __init__(self, trace: Trace, backend: GpuBackend) -> None:
        self._backend, self._traffic = backend, backend.traffic
        self._inputs, self._outputs, self._lends_outputs = trace.inputs, trace.outputs, trace.outputs_leave_at_once
        self._tasks: list[Fused | Routine] = []
        for unit in fuse(trace.instructions):
            self._tasks += kernels_for(unit) if isinstance(unit, Loop) else [_with_scratch(unit)]
        uses = [task.operands if isinstance(task, Fused) else task.reads + task.writes for task in self._tasks]
        self._buffers = {view.buffer for views in uses for view in views}
        self.demand = Demand(uses, trace)
        self._check_numbers: dict[int, int] = {}  # by the task's position
        self._checks: dict[int, Check] = {}
        # Loading code may make the driver wait, so none is left for the capture.
        with backend.gpu.capture_lock:
            self._kernels = backend.gpu.modules.load(
                (task.source for task in self._tasks if isinstance(task, Fused)), user=self
            )
        self.nbytes = _BYTES_PER_TASK * len(self._tasks) + code_bytes(self._kernels)
        for position, task in enumerate(self._tasks):
            if isinstance(task, Routine) and task.name != "matmul":
                routines.load()
                self._number_check(position, task)
        self._graph: Any = None
        self._arrays: dict[Buffer, Any] = {}
        self._memory: object = None  # what the graph has addresses in
        self._launches, self._has_given_up = 0, False
        with backend.arena.lock:
            self._capture()

    def _number_check(self, position: int, task: Routine) -> None:
        if task.describe:
            ok, values = task.reads
            number = self._check_numbers[position] = next(self._traffic.checks.numbers)
            self._checks[number] = Check(task.instruction, ok.shape, values.dtype, task.describe)

    def evict(self, is_to_blame: bool) -> None:
        """Let go of the memory. The next launch captures again, unless that would soon be undone once more."""
        self._graph, self._arrays, self._memory = None, {}, None
        self._has_given_up |= is_to_blame and self._launches < _LAUNCHES_WORTH_A_CAPTURE

    def _capture(self) -> None:
        if self._has_given_up:
            raise MemoryError("other work needs its memory")
        backend, failure = self._backend, self._traffic.checks.record.data.ptr
        stored = {
            buffer: buffer.array if buffer.role is Role.STATE else backend.constants.shared(buffer.array)
            for buffer in self._buffers
            if buffer.role in (Role.STATE, Role.CONSTANT)
        }
        places = backend.arena.place(self)
        pointers = {buffer: array.data for buffer, array in stored.items()}
        pointers.update({buffer: slab.pointer + offset for buffer, (slab, offset) in places.items()})

        def locate(view: View) -> Strided:
            start, size = pointers[view.buffer].ptr if view.buffer.nbytes else 0, view.dtype.itemsize
            strides = tuple(stride * size for stride in view.strides)
            return Strided(start + view.offset * size, view.dtype, view.shape, strides)

        def launch_all() -> None:
            for position, task in enumerate(self._tasks):
                if isinstance(task, Fused):
                    self._launch_fused(task, [failure, *(locate(view).address for view in task.operands)])
                else:
                    self._launch_routine(position, task, failure, list(map(locate, task.writes + task.reads)))

        with backend.gpu.capture_lock:
            graph = backend.gpu.capturer.capture(launch_all)
        ends = [*(each for each in self._inputs if each in places), *self._outputs]
        self._arrays = {each: cupy.ndarray(each.shape, each.dtype, pointers.get(each)) for each in ends}
        self._graph, self._memory, self._launches = graph, (stored, {slab for slab, _ in places.values()}), 0

    def _launch_fused(self, task: Fused, addresses: Sequence[int]) -> None:
        packed = np.array(addresses, np.uint64).tobytes() + task.numbers.tobytes()
        argument = np.frombuffer(packed, np.dtype([("words", np.uint64, (len(packed) // 8,))]))
        self._kernels[task.source](task.grid, task.block, (argument,))

    def _launch_routine(self, position: int, task: Routine, failure: int, views: Sequence[Strided]) -> None:
        backend = self._backend
        match task.name, views:
            case "matmul", [out, a, b]:
                backend.gpu.capturer.cublas.matmul(out, a, b, backend.options.tf32)
            case "take", [out, source, indices]:
                routines.take(out, source, indices)
            case "scatter_add" | "scatter_set", [target, scratch, rows, updates]:
                routines.scatter(failure, target, rows, updates, scratch.address, task.name == "scatter_add")
            case "philox", [out, blocks, seeds]:
                routines.philox(out, blocks, seeds)
            case "require", [ok, values]:
                routines.require(failure, self._check_numbers[position], ok, values)
            case _:
                raise AssertionError(f"there is no GPU routine for {task.name}")

    def __call__(self, inputs: list[Any]) -> list[Any]:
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

    def _start(self, inputs: list[Any]) -> list[Any]:
        """Launch the graph, and give the arrays for its results. If that fails, it has changed nothing."""
        arrays, traffic, stream = self._arrays, self._traffic, self._backend.gpu.stream
        traffic.is_busy, on_device = True, []
        for buffer, array in zip(self._inputs, inputs, strict=True):
            if (target := arrays.get(buffer)) is None:
                continue  # only its shape matters
            if isinstance(array, np.ndarray):
                traffic.write(target.data.ptr, array)
            else:
                on_device.append((target, array))
        _copy(on_device, stream)
        results = [arrays[buffer] for buffer in self._outputs]
        if not self._lends_outputs:
            results = [cupy.empty(each.shape, each.dtype) for each in results]
        traffic.checks.pending.update(self._checks)
        self._graph.launch(stream)
        self._launches += 1
        return results


def _with_scratch(routine: Routine) -> Routine:
    """The routine, with the scratch memory that it needs as one more view that it writes."""
    if routine.name not in ("scatter_add", "scatter_set"):
        return routine
    scratch = Buffer(np.dtype(np.uint64), (routines.scatter_scratch_words(routine.reads[0].size),))
    return routine._replace(writes=(*routine.writes, scratch.whole()))


def _copy(pairs: Iterable[tuple[Any, Any]], stream: Any) -> None:
    """Copy each (target, source). A loop's body has dozens, and to start a small copy takes longer than to make it."""
    small: list[tuple[int, int, int]] = []
    large: list[tuple[int, int, int]] = []
    for target, source in pairs:
        if not source.flags.c_contiguous:
            target[...] = source
        elif size := source.nbytes:
            (small if size <= _SMALL_COPY_BYTES else large).append((target.data.ptr, source.data.ptr, size))
    if len(small) >= _COPIES_WORTH_A_KERNEL:
        routines.copy_all(small)
        small = []
    for copy in small + large:
        runtime.memcpyAsync(*copy, runtime.memcpyDeviceToDevice, stream.ptr)
