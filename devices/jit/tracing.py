"""Runs a segment's kernels on traced arrays."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np

from ..codegen.pipeline import simplify
from ..codegen.recorder import Recorder, Untraceable
from ..codegen.trace import Trace
from ..codegen.traced_array import TracedArray
from ..codegen.traced_namespace import TracedNamespace
from ..codegen.views import Buffer, Role, Shape, View
from ..interpreter.plan import Access, Plan
from ..ir.errors import FailedPrecondition
from ..ir.program import Instruction
from ..kernels import Need, kernel_of
from ..kernels.host import HOST_XP
from ..kernels.host.evaluation import as_outputs
from ..kernels.random.sampling import RandomState
from ..kernels.storage import Storage
from ..kernels.xp import Array, Namespace
from ..passes.shape_folding import SMALL
from .exactness import require_exact

if TYPE_CHECKING:
    from ..backends.base import Backend
    from ..kernels.nn.whole_convolution import Convolution


class Refused(Exception):
    """The instruction at `index` could not be traced, for the reason in `__cause__`."""

    def __init__(self, index: int) -> None:
        self.index = index


class Tracer:
    """One trace in the making. `values` holds NumPy arrays where a value is known, and traced ones elsewhere."""

    def __init__(self, plan: Plan, recorder: Recorder | None = None) -> None:
        self._recorder = recorder or Recorder()
        self._xp = cast(Namespace, TracedNamespace(self._recorder))  # its functions take traced arrays alone
        self._plan = plan
        self._reserves_ahead = plan.environment.access is not Access.EXCLUSIVE
        self._inputs: list[Buffer] = []
        self._state: dict[int, TracedArray] = {}
        self.values: dict[int, Any] = {}
        self.storages: set[Storage] = set()  # of the variables that the trace uses
        self.reservations: list[tuple[RandomState, int]] = []  # of blocks; each gives one more input of a launch

    def add_input(self, value: int, array: Array) -> None:
        """Declare the next input of each launch."""
        self.values[value] = self._new_input(array.dtype, array.shape)

    def add_known(self, value: int, array: np.ndarray) -> None:
        """Declare a value that is the same at each launch."""
        self.values[value] = array.copy()

    def _new_input(self, dtype: np.dtype, shape: Shape) -> TracedArray:
        self._inputs.append(Buffer(dtype, shape, Role.INPUT))
        return TracedArray(self._recorder, self._inputs[-1].whole())

    def follow(self, instruction: Instruction, is_shape_arithmetic: bool) -> None:
        """Take the next instruction."""
        (self.fold if is_shape_arithmetic else self.record)(instruction)

    def fold(self, instruction: Instruction) -> None:
        """Compute an instruction of shape arithmetic."""
        result = kernel_of(instruction).bind(HOST_XP, self._plan.arguments(instruction))(
            *map(self._value, instruction.inputs)
        )
        self.values.update(zip(instruction.outputs, as_outputs(result), strict=True))

    def record(self, instruction: Instruction) -> None:
        """Trace an instruction."""
        kernel = kernel_of(instruction)
        self._recorder.instruction = instruction
        on_host = kernel.host_positions(len(instruction.inputs))
        inputs = [
            np.asarray(self._value(value)) if position in on_host else self._operand(value)
            for position, value in enumerate(instruction.inputs)
        ]
        arguments = self._plan.arguments(instruction)
        if Need.VARIABLE in kernel.needs:
            arguments[Need.VARIABLE.value] = self._stand_in(arguments[Need.VARIABLE.value])
        if kernel.state:
            arguments["state"] = self._stand_in(arguments["state"])
        if Need.MULTIPLIES_VIEWS in kernel.needs:
            arguments[Need.MULTIPLIES_VIEWS.value] = self._plan.backends[instruction.device].multiplies_views
        if Need.CONVOLVER in kernel.needs:
            arguments[Need.CONVOLVER.value] = partial(self._convolve, self._plan.backends[instruction.device])
        if kernel.has_own_loop:
            arguments[Need.COUNT_LOOP.value] = lambda instructions, *work: self._count(instructions)
        recorded = len(self._recorder.statements)
        self._keep(instruction, kernel.bind(self._xp, arguments)(*inputs))
        if self._plan.options.exact:
            require_exact(self._recorder.statements[recorded:])

    def _count(self, instructions: int) -> None:
        raise Untraceable("a loop")

    def _convolve(self, backend: Backend, convolution: Convolution, *operands: TracedArray) -> TracedArray | None:
        if not backend.compiles_whole(convolution):
            return None
        recorder = self._recorder
        result = recorder.new(convolution.result_shape, convolution.dtype)
        reads = [recorder.dense(each.place, each.shape) for each in operands]
        recorder.call("convolution", [result], reads, attrs=convolution)
        return TracedArray(recorder, result)

    def finish(self, wanted: Iterable[int]) -> tuple[Trace, list[np.ndarray | View]]:
        """The trace that computes some values, and each of them: an array, or the whole of a buffer in some shape."""
        results = [self._result(self.values[value]) for value in wanted]
        buffers = dict.fromkeys(each.buffer for each in results if isinstance(each, View))
        outputs = [buffer for buffer in buffers if buffer.role is Role.TEMPORARY]
        for buffer in outputs:
            buffer.role = Role.OUTPUT
        return self._trace_of(outputs), results

    def _trace_of(self, outputs: list[Buffer]) -> Trace:
        return simplify(Trace(self._recorder.statements, self._inputs, outputs))

    def _value(self, value: int) -> Any:
        """None for a value of a branch that was not taken."""
        return self.values[value] if value in self.values else self._plan.program.constants.get(value)

    def _operand(self, value: int) -> Array:
        return self._xp.asarray(self._value(value))

    def _is_known_count(self, instruction: Instruction) -> bool:
        inputs = [self._value(value) for value in instruction.inputs]
        if instruction.effects.stateful or not inputs:
            return False
        is_known = all(isinstance(each, np.ndarray) and each.size <= SMALL for each in inputs)
        return is_known and all(self._plan.program.dtypes[value].kind in "ib" for value in instruction.outputs)

    def _keep(self, instruction: Instruction, result: Any) -> None:
        if instruction.outputs:
            results = result if isinstance(result, tuple | list) else [result]
            self.values.update(zip(instruction.outputs, results, strict=True))

    def _stand_in(self, state: Storage | RandomState) -> _TracedStorage | RandomState:
        if isinstance(state, Storage):
            self.storages.add(state)
            return _TracedStorage(state.name, None if state.array is None else self._in_place(state.array))
        stand_in = copy.copy(state)
        stand_in.words = cast(Array, self._in_place(state.words))
        if self._reserves_ahead:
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

    def _result(self, value: TracedArray | np.ndarray) -> np.ndarray | View:
        if not isinstance(value, TracedArray):
            return np.asarray(value)
        view = value.place
        is_own = view.is_whole and view.buffer.role in (Role.TEMPORARY, Role.STATE)
        return view if is_own else self._recorder.copy(view)


class _TracedStorage:
    """Stands in for a Storage."""

    def __init__(self, name: str, array: TracedArray | None) -> None:
        self.name = name
        self.array = array

    def read(self) -> TracedArray:
        if self.array is None:
            raise FailedPrecondition(self.name)
        return self.array

    def replace(self, array: TracedArray) -> NoReturn:
        raise Untraceable("a variable gets a new shape")
