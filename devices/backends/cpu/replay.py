"""The JIT where there is no C compiler: a trace as NumPy calls into shared scratch memory."""

from __future__ import annotations

import os
import threading
import weakref
from bisect import insort
from collections.abc import Callable
from functools import partial

import numpy as np

from ...codegen.expressions import REDUCTIONS, identity_of
from ...codegen.pipeline import run_passes
from ...codegen.trace import LibraryCall, Map, Statement, Trace
from ...codegen.views import Buffer, View
from ...ir.errors import OpFailed
from ...ir.program import Origin
from ...kernels.host import HOST_XP, arrays, workers
from ...kernels.nn.convolution import by_im2col
from ...kernels.nn.whole_convolution import Convolution
from ...support import denormals
from .pipeline import REPLAY_PASSES

BYTES_PER_STATEMENT = 1500
_MAX_SPARE_BYTES = 256 << 20  # of idle blocks beside the largest, which runs that overlap have left


class _Scratch:
    """A block that replays work in, one at a time, and the calls of each as they are bound to it."""

    def __init__(self, size: int) -> None:
        self.memory = np.empty(size + size // 4, np.uint8)  # spare pages cost nothing until they are touched
        self.bindings: weakref.WeakKeyDictionary[NumpyReplay, _Binding] = weakref.WeakKeyDictionary()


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


class NumpyReplay:
    """A Launch. It keeps no memory of its own between calls."""

    def __init__(self, trace: Trace, threads: int) -> None:
        self._trace = run_passes(trace, REPLAY_PASSES)
        self._threads = threads

    def __call__(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        scratch = _borrow(self._trace.arena.size)
        if (binding := scratch.bindings.get(self)) is None:
            binding = scratch.bindings[self] = _Binding(self._trace, scratch.memory)
        workers.current.threads = self._threads
        outputs = denormals.flushed(binding.run, inputs)
        _give_back(scratch)
        return outputs


class _Binding:
    """A trace's calls on one block. Inputs are copied in and outputs out, so that every call's operands are fixed."""

    def __init__(self, trace: Trace, memory: np.ndarray) -> None:
        self._offsets = trace.arena.offsets
        self._memory = memory
        self._inputs = {at: self._dense(buffer) for at, buffer in enumerate(trace.inputs) if buffer in self._offsets}
        self._outputs = [self._dense(buffer) for buffer in trace.outputs]
        self._calls = [self._call(each) for each in trace.statements]

    def run(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        results = [np.empty_like(output) for output in self._outputs]  # first, so that a MemoryError changes nothing
        for position, place in self._inputs.items():
            place[...] = inputs[position]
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
        return np.ndarray(buffer.shape, buffer.dtype, self._memory, self._offsets[buffer])

    def _array(self, view: View) -> np.ndarray:
        return view.over(self._dense(view.buffer))

    def _call(self, statement: Statement) -> Callable[[], object]:
        if isinstance(statement, LibraryCall):
            return self._library_call(statement)
        assert isinstance(statement, Map)
        op = statement.op
        target = self._array(statement.target)
        sources = [self._array(view) for view in statement.sources]
        if op in REDUCTIONS:
            axes = tuple(axis for axis, stride in enumerate(target.strides) if not stride)
            result = target[tuple(slice(None if stride else 1) for stride in target.strides)]
            start = identity_of(op, target.dtype)
            return partial(getattr(np, REDUCTIONS[op]).reduce, *sources, axes, target.dtype, result, True, start)
        if op == "copy":
            return partial(np.copyto, target, sources[0], "unsafe")
        function = getattr(arrays, op, None) or getattr(np, op)
        if isinstance(function, np.ufunc):
            return partial(function, *sources, out=target)
        return lambda: np.copyto(target, function(*sources))

    def _library_call(self, call: LibraryCall) -> Callable[[], object]:
        writes = [self._array(view) for view in call.writes]
        reads = [self._array(view) for view in call.reads]
        match call.name:
            case "matmul":
                return partial(arrays.matmul, *reads, *writes)
            case "take":
                return partial(np.take, *reads, 1, *writes, "clip")
            case "philox":
                return lambda: np.copyto(writes[0], arrays.philox(*reads))
            case "convolution":
                return partial(_convolve, call, *writes, *reads)
            case "cumsum":
                return partial(np.cumsum, *reads, 1, writes[0].dtype, *writes)
            case "first_occurrences":
                return lambda: np.copyto(writes[0], arrays.first_occurrences(*reads))
            case "philox_range":
                return lambda: np.copyto(writes[0], arrays.philox_range(reads[0], len(writes[0]), reads[1]))
            case "require":
                return partial(_require, call, *reads)
            case _:
                return partial(getattr(arrays, call.name), *writes, *reads)


def _convolve(call: LibraryCall, result: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    assert isinstance(call.attrs, Convolution)
    result[...] = by_im2col(HOST_XP, call.attrs, HOST_XP.asarray(first), HOST_XP.asarray(second))


def _require(call: LibraryCall, ok: np.ndarray, values: np.ndarray) -> None:
    """Run a `require` as the interpreter would."""
    assert call.describe is not None
    try:
        arrays.require(ok, values, call.describe)
    except ValueError as error:
        raise OpFailed(error, call.instruction.origin, call.instruction.device) from error
