"""A traced segment as one CUDA graph."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import cupy
import numpy as np
from cupy.cuda import runtime

from ..specialize.arena import plan_arena
from ..specialize.fusion import fuse
from ..specialize.instructions import Loop, Routine, Trace
from ..specialize.views import Buffer, Role, View
from . import routines
from .checks import Check
from .codegen import Fused, kernels_for, module_source
from .strided import Strided

if TYPE_CHECKING:
    from .backend import GpuBackend

_ALIGNMENT = 256
_SMALL_COPY_BYTES = 1 << 20
_COPIES_WORTH_A_KERNEL = 3
_KERNELS: dict[str, Any] = {}  # by source


def _build(sources: Sequence[str]) -> None:
    """Load some kernels on the current device. New ones share a module, since starting NVRTC is most of its time."""
    if missing := [source for source in sources if source not in _KERNELS]:
        # Fused multiply-adds would make `y - y` nonzero for a product y, and the tiers disagree for no gain in speed.
        module = cupy.RawModule(code=module_source(missing), options=("--fmad=false",))
        _KERNELS.update({source: module.get_function(f"fused{number}") for number, source in enumerate(missing)})
    for source in sources:
        _KERNELS[source].compile()


class Arena:
    """The one block that all of a Session's graphs on a GPU work in. They run in turn, and leave nothing there."""

    def __init__(self) -> None:
        self.block: Any = None
        self._users: weakref.WeakSet[Replay] = weakref.WeakSet()

    def reserve(self, size: int, user: Replay) -> Any:
        """A pointer to at least `size` bytes, valid until `user` is told to forget it."""
        if self.block is None or self.block.mem.size < size:
            self.release()
            self.block = cupy.cuda.alloc(max(size, 1))
        self._users.add(user)
        return self.block

    def release(self) -> None:
        """Free the block. A graph holds addresses, so each is captured again before its next launch."""
        for user in self._users:
            user.forget_graph()
        self._users.clear()
        self.block = None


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
        ends = [*(each for each in self._inputs if each in self._buffers), *self._outputs]
        self._layout = plan_arena(uses, _ALIGNMENT, ends)
        self._check_numbers: dict[int, int] = {}  # by the task's position
        self._checks: dict[int, Check] = {}
        # Loading code may make the driver wait, so none is left for the capture.
        _build(list({task.source: None for task in self._tasks if isinstance(task, Fused)}))
        for position, task in enumerate(self._tasks):
            if isinstance(task, Routine) and task.name != "matmul":
                routines.load()
                self._number_check(position, task)
        self._graph: Any = None
        self._arrays: dict[Buffer, Any] = {}
        self._capture()

    def _number_check(self, position: int, task: Routine) -> None:
        if task.describe:
            ok, values = task.reads
            number = self._check_numbers[position] = next(self._traffic.checks.numbers)
            self._checks[number] = Check(task.step, ok.shape, values.dtype, task.describe)

    def forget_graph(self) -> None:
        """Let go of the arena."""
        self._graph, self._arrays = None, {}

    def _capture(self) -> None:
        backend, offsets = self._backend, self._layout.offsets
        addresses = {
            buffer: (buffer.array if buffer.role is Role.STATE else backend.constant(buffer.array)).data.ptr
            for buffer in self._buffers
            if buffer.role in (Role.STATE, Role.CONSTANT)
        }
        failure = self._traffic.checks.record.data.ptr
        with backend.gpu.capture_lock:
            capturer = backend.gpu.capturer
            block = backend.arena.reserve(self._layout.size, self)
            addresses.update({buffer: block.ptr + offset for buffer, offset in offsets.items()})

            def locate(view: View) -> Strided:
                size = view.dtype.itemsize
                strides = tuple(stride * size for stride in view.strides)
                return Strided(addresses[view.buffer] + view.offset * size, view.dtype, view.shape, strides)

            def launch_all() -> None:
                for position, task in enumerate(self._tasks):
                    if isinstance(task, Fused):
                        _launch_fused(task, [failure, *(locate(view).address for view in task.operands)])
                    else:
                        self._launch_routine(position, task, failure, list(map(locate, task.writes + task.reads)))

            graph = capturer.capture(launch_all)
        ends = [each for each in (*self._inputs, *self._outputs) if each in offsets]
        self._arrays = {each: cupy.ndarray(each.shape, each.dtype, block + offsets[each]) for each in ends}
        self._graph = graph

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
                raise NotImplementedError(f"there is no GPU routine for {task.name}")

    def __call__(self, inputs: list[Any]) -> list[Any]:
        if self._graph is None:
            self._capture()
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
        # Allocated first: a launch that runs out of memory is made again op by op, so it must have changed nothing.
        results = lent = [arrays[buffer] for buffer in self._outputs]
        if not self._lends_outputs:
            results = [cupy.empty(each.shape, each.dtype) for each in lent]
        traffic.checks.pending.update(self._checks)
        self._graph.launch(stream)
        if results is not lent:
            _copy(zip(results, lent, strict=True), stream)
        return results


def _with_scratch(routine: Routine) -> Routine:
    """The routine, with the scratch memory that it needs as one more view that it writes."""
    if routine.name not in ("scatter_add", "scatter_set"):
        return routine
    scratch = Buffer(np.dtype(np.uint64), (routines.scatter_scratch_words(routine.reads[0].size),))
    return routine._replace(writes=(*routine.writes, scratch.whole()))


def _launch_fused(task: Fused, addresses: Sequence[int]) -> None:
    packed = np.array(addresses, np.uint64).tobytes() + task.numbers.tobytes()
    argument = np.frombuffer(packed, np.dtype([("words", np.uint64, (len(packed) // 8,))]))
    _KERNELS[task.source](task.grid, task.block, (argument,))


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
