"""The plain tier: one kernel call a step, for any shapes. It defines how a Program behaves."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from . import deadline, profiling
from .cpu import denormals, workers
from .errors import StepFailed
from .plan import Plan, Values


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
            calls.append((self._backend.bind(step, plan.attrs(step)), step.inputs, step.outputs, finished, step))
        return calls

    def run(self, values: Values) -> None:
        workers.limit.threads = self._plan.options.threads
        denormals.flushed(self._run, values)

    def _run(self, values: Values) -> None:
        calls, array_type, is_timed = self._calls, self._backend.array_type, deadline.current.end is not None
        if profiling.ACTIVE:
            calls = [(profiling.watched_kernel(kernel, self._plan, rest[-1]), *rest) for kernel, *rest in calls]
        with np.errstate(all="ignore"):
            for kernel, inputs, outputs, finished, step in calls:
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
