"""The JIT where there is no C compiler: a trace as NumPy calls into shared scratch memory."""

from __future__ import annotations

import os
import threading
import weakref
from bisect import insort
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...codegen.arena import Arena, plan_arena
from ...codegen.expressions import REDUCTIONS, identity_of
from ...codegen.trace import Map, Routine, Trace
from ...codegen.views import Buffer, View
from ...ir.errors import OpFailed
from ...ir.program import Origin
from ...kernels.host import arrays, workers
from ...support import denormals

BYTES_PER_INSTRUCTION = 1500
_ALIGNMENT = 64
_MAX_SPARE_BYTES = 256 << 20  # of idle blocks beside the largest, which runs that overlap have left


class _Scratch:
    """A block that replays work in, one at a time, and the calls of each as they are bound to it."""

    def __init__(self, size: int) -> None:
        self.memory = np.empty(size + size // 4, np.uint8)  # spare pages cost nothing until they are touched
        self.bindings: weakref.WeakKeyDictionary[Replay, _Binding] = weakref.WeakKeyDictionary()


_idle: list[_Scratch] = []  # smallest first
_lock = threading.RLock()  # a signal's handler may make a run of its own
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _borrow(size: int) -> _Scratch:
    with _lock:
        for index, scratch in enumerate(_idle):
            if scratch.memory.size >= size:
                return _idle.pop(index)
        del _idle[-1:]  # the new one takes its place
    return _Scratch(size)


def _give_back(scratch: _Scratch) -> None:
    with _lock:
        insort(_idle, scratch, key=lambda each: each.memory.size)
        while len(_idle) > 1 and sum(each.memory.size for each in _idle[:-1]) > _MAX_SPARE_BYTES:
            del _idle[-2]


def release_memory() -> None:
    """Free the scratch memory that no replay is using."""
    _idle.clear()


class Replay:
    """A Launch. It keeps no memory of its own between calls."""

    def __init__(self, trace: Trace, threads: int) -> None:
        self._trace, self._threads = trace, threads
        uses = [each.reads + each.writes for each in trace.instructions]
        self._arena = plan_arena(uses, _ALIGNMENT, trace.inputs, trace.outputs)

    def __call__(self, inputs: list[Any]) -> list[Any]:
        scratch = _borrow(self._arena.size)
        if (binding := scratch.bindings.get(self)) is None:
            binding = scratch.bindings[self] = _Binding(self._trace, self._arena, scratch.memory)
        workers.current.threads = self._threads
        outputs = denormals.flushed(binding.run, inputs)
        _give_back(scratch)
        return outputs


class _Binding:
    """A trace's calls on one block. Inputs are copied in and outputs out, so that every call's operands are fixed."""

    def __init__(self, trace: Trace, arena: Arena, memory: np.ndarray) -> None:
        self._arena, self._memory = arena, memory
        self._inputs = [self._dense(buffer) for buffer in trace.inputs]
        self._outputs = [self._dense(buffer) for buffer in trace.outputs]
        self._calls = [self._map(each) if isinstance(each, Map) else self._routine(each) for each in trace.instructions]

    def run(self, inputs: list[Any]) -> list[Any]:
        results = [np.empty_like(output) for output in self._outputs]  # first, so that a MemoryError changes nothing
        for place, array in zip(self._inputs, inputs, strict=True):
            place[...] = array
        try:
            with np.errstate(all="ignore"):
                for call in self._calls:
                    call()
        except MemoryError as error:  # too late to start again in the interpreter
            raise OpFailed(error, Origin("", "Replay")) from error
        for result, output in zip(results, self._outputs, strict=True):
            result[...] = output
        return results

    def _dense(self, buffer: Buffer) -> np.ndarray:
        if buffer.array is not None:
            return buffer.array
        return np.ndarray(buffer.shape, buffer.dtype, self._memory, self._arena.offsets[buffer])

    def _array(self, view: View) -> np.ndarray:
        return view.over(self._dense(view.buffer))

    def _map(self, instruction: Map) -> Callable[[], Any]:
        op, target = instruction.op, self._array(instruction.target)
        sources = [self._array(view) for view in instruction.sources]
        if op in REDUCTIONS:
            axes = tuple(axis for axis, stride in enumerate(target.strides) if not stride)
            result = target[tuple(slice(None if stride else 1) for stride in target.strides)]
            start = identity_of(op, target.dtype)
            return partial(getattr(np, REDUCTIONS[op]).reduce, *sources, axes, target.dtype, result, True, start)
        if op == "copy":
            return partial(np.copyto, target, sources[0], "unsafe")
        function = getattr(arrays, op)
        if isinstance(function, np.ufunc):
            return partial(function, *sources, out=target)
        return lambda: np.copyto(target, function(*sources))

    def _routine(self, routine: Routine) -> Callable[[], Any]:
        writes, reads = ([self._array(view) for view in views] for views in (routine.writes, routine.reads))
        match routine.name:
            case "matmul":
                return partial(arrays.matmul, *reads, *writes)
            case "take":
                return partial(np.take, *reads, 1, *writes, "clip")
            case "philox":
                return lambda: np.copyto(writes[0], arrays.philox(*reads))
            case "require":
                return partial(_require, routine, *reads)
            case _:
                return partial(getattr(arrays, routine.name), *writes, *reads)


def _require(routine: Routine, ok: np.ndarray, values: np.ndarray) -> None:
    """Run a `require` as the plain tier would."""
    assert routine.describe is not None
    try:
        arrays.require(ok, values, routine.describe)
    except ValueError as error:
        raise OpFailed(error, routine.instruction.origin, routine.instruction.device) from error
