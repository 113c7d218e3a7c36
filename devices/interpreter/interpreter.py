"""The interpreter: one kernel call for each instruction, at any shapes. It defines how a Program behaves."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..backends.base import Values
from ..ir.errors import OpFailed
from ..ir.program import Instruction, Read, While
from ..kernels import Kernel, kernel_of
from ..kernels.host import workers
from ..support import deadline, denormals, signals
from . import profiling
from .plan import Plan

_PASSES_OF_AN_UPDATE = 6  # over its gradient, about; from 2 for plain descent to 20 for Adam
_ACCESSES_PER_SCATTERED = 6  # an update, its position and its sum are each written and read


class _Call(NamedTuple):
    kernel: Callable[..., Any]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    dead: tuple[int, ...]  # the values that are no longer live after it
    may_stop: bool  # whether a signal's handler may run after it
    instruction: Instruction


class Observation(NamedTuple):
    """One instruction in one run."""

    inputs: Hashable  # their shapes
    seconds: float  # nominal


class Interpreter:
    """Runs consecutive instructions of one device."""

    def __init__(self, plan: Plan, span: range) -> None:
        self._plan = plan
        self._span = span
        self._backend = plan.backends[plan.program.instructions[span[0]].device]
        self._seconds = self._backend.costs.of(len(span))

    @cached_property
    def _calls(self) -> list[_Call]:
        plan = self._plan
        calls = []
        for index in self._span:
            instruction = plan.program.instructions[index]
            inputs = instruction.inputs
            outputs = instruction.outputs
            dead = tuple([value for value in inputs + outputs if plan.last_use[value] == index])
            calls.append(
                _Call(plan.bind(instruction), inputs, outputs, dead, index not in plan.window.span, instruction)
            )
        return calls

    def run(self, values: Values) -> None:
        self._plan.clock.seconds += self._seconds
        self.run_uncounted(values)

    def run_uncounted(self, values: Values) -> None:
        """As `run`, for a caller that knows the work and counts it."""
        workers.current.threads = self._plan.options.threads
        denormals.flushed(self._run, self._calls, values)

    def run_measured(self, values: Values) -> float:
        """As `run_uncounted`. Gives the nominal seconds, from the sizes of the arrays."""
        return self._backend.costs.of(0) + sum(each.seconds for each in self.run_observed(values))

    def run_observed(self, values: Values, known: Container[int] = ()) -> list[Observation]:
        """As `run_uncounted`. Tells what each instruction met, with the elements of any input that is `known`."""
        observations: list[Observation] = []
        costs = self._backend.costs
        reads = {call.outputs[0]: form for call in self._calls if isinstance(form := call.instruction.form, Read)}
        stored = {*reads, *self._plan.program.constants}
        updated = {value for value, form in reads.items() if form.for_update}

        def observed(call: _Call, *inputs: Any) -> Any:
            work = workers.current
            multiplications_before, scattered_before = work.multiplications, work.scattered
            result = call.kernel(*inputs)
            pairs = list(zip(call.inputs, inputs, strict=True))
            # A sparse product scatters far more than its operands' sizes show.
            elements = _ACCESSES_PER_SCATTERED * (work.scattered - scattered_before)
            kernel = kernel_of(call.instruction)
            if not kernel.shape_only and (not kernel.view or _has_reduced(result, _operands(kernel, inputs))):
                # A gather, or an update by indices, touches little of its table.
                has_indices = any(array.dtype.kind in "iu" for array in _operands(kernel, inputs))
                tables = stored if kernel.picks else updated if has_indices else ()
                read = [array for value, array in pairs if value not in tables]
                written = self._backend.as_outputs(result) if call.outputs else read * _PASSES_OF_AN_UPDATE
                elements += kernel.passes * sum(array.size for array in (*read, *written))
            seconds = costs.of(1, elements, work.multiplications - multiplications_before) - costs.of(0)
            met = tuple(array.tobytes() if value in known else array.shape for value, array in pairs)
            observations.append(Observation(met, seconds))
            return result

        workers.current.threads = self._plan.options.threads
        denormals.flushed(self._run, [_Call(partial(observed, call), *call[1:]) for call in self._calls], values)
        return observations

    def _run(self, calls: list[_Call], values: Values) -> None:
        array_type = self._backend.array_type
        is_timed = deadline.current.end is not None
        pending_signals = signals.pending
        if profiling.ACTIVE:
            calls = [self._profiled(call) for call in calls]
        with np.errstate(all="ignore"):
            for kernel, inputs, outputs, dead, may_stop, instruction in calls:
                try:
                    result = kernel(*[values[value] for value in inputs])
                    if type(result) is array_type and outputs:
                        values[outputs[0]] = result
                    elif outputs:
                        # A loop hands on its values as they are, whichever device they lie on.
                        arrays = result if isinstance(instruction.form, While) else self._backend.as_outputs(result)
                        for value, array in zip(outputs, arrays, strict=True):
                            values[value] = array
                    if is_timed:
                        deadline.check()
                except OpFailed:  # from a nested program
                    raise
                except Exception as error:
                    raise OpFailed(error, instruction.origin, instruction.device) from error
                for value in dead:
                    values[value] = None
                if pending_signals and may_stop:
                    signals.poll()

    def _profiled(self, call: _Call) -> _Call:
        return call._replace(kernel=profiling.watched_kernel(call.kernel, self._plan, call.instruction))


def _operands(kernel: Kernel, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The inputs that are not sizes or axes."""
    sizes = kernel.host_positions(len(inputs))
    return [array for at, array in enumerate(inputs) if at not in sizes]


def _has_reduced(result: object, operands: Sequence[object]) -> bool:
    """Whether a kernel that may give a view, as a sum over no axes does, has combined elements on the host."""
    arrays = [each for each in operands if isinstance(each, np.ndarray)]
    is_smaller = isinstance(result, np.ndarray | np.generic) and result.size < sum(each.size for each in arrays)
    return is_smaller and not any(np.may_share_memory(result, each) for each in arrays)
