"""The compiled tier where there is no C compiler: a trace as NumPy calls into buffers that are allocated once."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..errors import StepFailed
from ..specialize.arena import plan_arena
from ..specialize.expressions import REDUCTIONS
from ..specialize.instructions import Map, Routine, Trace
from ..specialize.views import Buffer, View
from . import arrays, denormals, workers

_ALIGNMENT = 64


class Replay:
    """A Launch. Inputs are copied in and outputs out, so that every call's operands are fixed."""

    def __init__(self, trace: Trace, threads: int) -> None:
        self._threads = threads
        uses = [each.reads + each.writes for each in trace.instructions]
        self._arena = plan_arena(uses, _ALIGNMENT, pinned=[*trace.inputs, *trace.outputs])
        self._memory = np.empty(self._arena.size, np.uint8)
        self._inputs = [self._dense(buffer) for buffer in trace.inputs]
        self._outputs = [self._dense(buffer) for buffer in trace.outputs]
        self._calls = [self._map(each) if isinstance(each, Map) else self._routine(each) for each in trace.instructions]
        self._lock = threading.Lock()

    def __call__(self, inputs: list[Any]) -> list[Any]:
        workers.limit.threads = self._threads
        return denormals.flushed(self._run, inputs)

    def _run(self, inputs: list[Any]) -> list[Any]:
        with self._lock, np.errstate(all="ignore"):
            for place, array in zip(self._inputs, inputs, strict=True):
                place[...] = array
            for call in self._calls:
                call()
            return [output.copy() for output in self._outputs]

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
            return partial(getattr(np, REDUCTIONS[op]).reduce, *sources, axes, target.dtype, result, True)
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
        raise StepFailed(error, routine.step.origin, routine.step.device) from error
