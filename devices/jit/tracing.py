"""Runs a segment's kernels on traced arrays."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ..codegen.summed_products import merge_summed_products
from ..codegen.trace import Map, Routine, Trace
from ..codegen.views import Buffer, Role, Shape, View
from ..interpreter.plan import Access, Plan
from ..interpreter.state import Storage
from ..ir.errors import FailedPrecondition
from ..ir.program import Step
from ..kernels import KERNELS
from ..kernels.host import arrays
from ..kernels.host.evaluation import as_outputs
from ..kernels.random.sampling import RandomState
from .recorder import Recorder, Untraceable
from .traced_array import TracedArray
from .traced_namespace import TracedNamespace


class Tracer:
    """One trace in the making. `values` holds NumPy arrays where a value is known, and traced ones elsewhere."""

    def __init__(self, plan: Plan) -> None:
        self._recorder = Recorder()
        self._xp = TracedNamespace(self._recorder)
        self._plan = plan
        self._inputs: list[Buffer] = []
        self._state: dict[int, TracedArray] = {}
        self.values: dict[int, Any] = {}
        self.storages: set[Storage] = set()  # of the variables that the trace uses
        self.reservations: list[tuple[RandomState, int]] = []  # of blocks; each gives one more input of a launch

    def add_input(self, value: int, array: Any) -> None:
        """Declare the next input of each launch."""
        self.values[value] = self._new_input(array.dtype, array.shape)

    def _new_input(self, dtype: np.dtype, shape: Shape) -> TracedArray:
        self._inputs.append(Buffer(dtype, shape, Role.INPUT))
        return TracedArray(self._recorder, self._inputs[-1].whole())

    def follow(self, step: Step, is_shape_step: bool) -> None:
        """Take the next step."""
        (self.fold if is_shape_step else self.record)(step)

    def fold(self, step: Step) -> None:
        """Compute a step of shape arithmetic."""
        result = KERNELS[step.op].bind(arrays, self._plan.attrs(step))(*map(self._value, step.inputs))
        self.values.update(zip(step.outputs, as_outputs(result), strict=True))

    def record(self, step: Step) -> None:
        """Trace a step."""
        kernel, attrs, self._recorder.step = KERNELS[step.op], self._plan.attrs(step), step
        on_host = kernel.host_positions(len(step.inputs))
        inputs = [
            np.asarray(self._value(value)) if position in on_host else self._xp.asarray(self._value(value))
            for position, value in enumerate(step.inputs)
        ]
        stand_ins = {name: self._stand_in(attrs[name]) for name in kernel.attr_names if name in ("variable", "state")}
        abilities = {"multiplies_views": self._plan.backends[step.device].multiplies_views}
        self._keep(step, kernel.bind(self._xp, {**attrs, **stand_ins, **abilities})(*inputs))

    def finish(self, wanted: Iterable[int]) -> tuple[Trace, list[np.ndarray | View]]:
        """The trace that computes some values, and each of them: an array, or the whole of a buffer in some shape."""
        results = [self._result(self.values[value]) for value in wanted]
        buffers = dict.fromkeys(each.buffer for each in results if isinstance(each, View))
        outputs = [buffer for buffer in buffers if buffer.role is Role.TEMPORARY]
        for buffer in outputs:
            buffer.role = Role.OUTPUT
        return Trace(merge_summed_products(_live(self._recorder.instructions)), self._inputs, outputs), results

    def _value(self, value: int) -> Any:
        """None for a value of a branch that was not taken."""
        return self.values[value] if value in self.values else self._plan.program.constants.get(value)

    def _keep(self, step: Step, result: Any) -> None:
        if step.outputs:
            self.values.update(zip(step.outputs, result if isinstance(result, tuple | list) else [result], strict=True))

    def _stand_in(self, state: Storage | RandomState) -> _TracedStorage | RandomState:
        if isinstance(state, Storage):
            self.storages.add(state)
            return _TracedStorage(state.name, None if state.array is None else self._in_place(state.array))
        stand_in = copy.copy(state)
        stand_in.words = self._in_place(state.words)
        if self._plan.access is not Access.EXCLUSIVE:
            vars(stand_in)["reserve"] = partial(self._reserved_before_launch, state)
        return stand_in

    def _reserved_before_launch(self, state: RandomState, blocks: int) -> TracedArray:
        """Runs that overlap must not advance a stream from within their launches."""
        self.reservations.append((state, blocks))
        return self._new_input(np.dtype(np.uint64), (1,))

    def _in_place(self, array: Any) -> TracedArray:
        if id(array) not in self._state:
            if not array.flags.c_contiguous:
                raise Untraceable("state that is not dense")
            buffer = Buffer(array.dtype, array.shape, Role.STATE, array)
            self._state[id(array)] = TracedArray(self._recorder, buffer.whole())
        return self._state[id(array)]

    def _result(self, value: Any) -> np.ndarray | View:
        if not isinstance(value, TracedArray):
            return np.asarray(value)
        view = value.place
        is_own = view.is_whole and view.buffer.role in (Role.TEMPORARY, Role.STATE)
        return view if is_own else self._recorder.copy(view)


class _TracedStorage:
    """Stands in for a Storage."""

    def __init__(self, name: str, array: TracedArray | None) -> None:
        self.name, self.array = name, array

    def read(self) -> TracedArray:
        if self.array is None:
            raise FailedPrecondition(self.name)
        return self.array

    def replace(self, array: TracedArray) -> NoReturn:
        raise Untraceable("a variable gets a new shape")


def _live(instructions: Sequence[Map | Routine]) -> list[Map | Routine]:
    """Without the instructions whose results nothing uses."""
    needed: set[Buffer] = set()
    kept = []
    for each in reversed(instructions):
        if not each.writes or any(
            view.buffer in needed or view.buffer.role is not Role.TEMPORARY for view in each.writes
        ):
            needed.update(view.buffer for view in each.reads)
            kept.append(each)
    return kept[::-1]
