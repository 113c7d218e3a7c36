"""The interpreter: one kernel call a step, for any shapes. It defines how a Program behaves."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..ir.errors import StepFailed
from ..ir.program import Step
from ..kernels import KERNELS
from ..kernels.host import workers
from ..support import deadline, denormals, signals
from . import profiling
from .plan import Plan, Values

_PASSES_OF_AN_UPDATE = 6  # over its gradient, about; from 2 for plain descent to 20 for Adam


class Interpreter:
    """Runs consecutive steps of one device."""

    def __init__(self, plan: Plan, span: range) -> None:
        self._plan, self._span = plan, span
        self._backend = plan.backends[plan.program.steps[span[0]].device]

    @cached_property
    def _calls(self) -> list[tuple[Any, ...]]:
        plan, calls = self._plan, []
        for index in self._span:
            step = plan.program.steps[index]
            finished = tuple(value for value in step.inputs + step.outputs if plan.last_use[value] == index)
            kernel, may_stop = self._backend.bind(step, plan.attrs(step)), index not in plan.window.span
            calls.append((kernel, step.inputs, step.outputs, finished, may_stop, step))
        return calls

    def run(self, values: Values) -> None:
        self._plan.clock.seconds += self._backend.costs.of(len(self._span))
        self.run_uncounted(values)

    def run_uncounted(self, values: Values) -> None:
        """As `run`, for a caller that knows the work and counts it."""
        workers.current.threads = self._plan.options.threads
        denormals.flushed(self._run, self._calls, values)

    def run_measured(self, values: Values) -> float:
        """As `run_uncounted`. Gives the nominal seconds, from the sizes of the arrays."""
        sizes: list[int] = []
        # A gather, say, touches little of a variable or a constant.
        stored = {step.outputs[0] for *_, step in self._calls if step.op == "Read"}

        def measured(kernel: Callable[..., Any], step: Step, *inputs: Any) -> Any:
            result = kernel(*inputs)
            if not (KERNELS[step.op].view or KERNELS[step.op].shape_only):
                pairs = zip(step.inputs, inputs, strict=True)
                read = [each for value, each in pairs if value not in stored and value not in constants]
                written = self._backend.as_outputs(result) if step.outputs else read * _PASSES_OF_AN_UPDATE
                sizes.extend(each.size for each in (*read, *written))
            return result

        constants, before = self._plan.program.constants, workers.current.multiplications
        workers.current.threads = self._plan.options.threads
        denormals.flushed(
            self._run, [(partial(measured, call[0], call[-1]), *call[1:]) for call in self._calls], values
        )
        multiplications = workers.current.multiplications - before
        return self._backend.costs.of(len(self._span), sum(sizes), multiplications)

    def _run(self, calls: list[tuple[Any, ...]], values: Values) -> None:
        array_type, is_timed, pending = self._backend.array_type, deadline.current.end is not None, signals.pending
        if profiling.ACTIVE:
            calls = [(profiling.watched_kernel(kernel, self._plan, rest[-1]), *rest) for kernel, *rest in calls]
        with np.errstate(all="ignore"):
            for kernel, inputs, outputs, finished, may_stop, step in calls:
                try:
                    result = kernel(*[values[value] for value in inputs])
                    if type(result) is array_type and outputs:
                        values[outputs[0]] = result
                    elif outputs:
                        # A loop hands on its values as they are, whichever device they lie on.
                        arrays = result if step.op == "While" else self._backend.as_outputs(result)
                        for value, array in zip(outputs, arrays, strict=True):
                            values[value] = array
                    if is_timed:
                        deadline.check()
                except StepFailed:  # from a nested program
                    raise
                except Exception as error:
                    raise StepFailed(error, step.origin, step.device) from error
                for value in finished:
                    values[value] = None
                if pending and may_stop:
                    signals.poll()
