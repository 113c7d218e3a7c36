"""Runs a dataset's function on the Session's Runtime. Unless it uses variables, it never waits for a training step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gpugraph.devices import Apply, Effects, OpFailed, Program, Resources, simplify
from gpugraph.devices.kernels import kernel_of
from gpugraph.framework import errors
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.graph_link import linked_operation
from gpugraph.framework.library import SEPARATOR
from gpugraph.framework.locations import located
from gpugraph.inputs.datasets.vectorizing import Vectorized

Function = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


class Caller:
    """One function in one pipeline. It holds the state of the function's random ops. `setup` runs once, first."""

    def __init__(self, function: Program, setup: Program | None, resources: Resources) -> None:
        self._resources = resources
        self._setup = setup
        self._program = program = simplify(function)
        self._executes = [resources.compile_function(program)]
        self.vectorized = None if setup else Vectorized.of(program)
        # Threads pay only where a kernel waits or leaves Python, and would change the order of seeded random numbers.
        applied = [each.form for _, each in program.walk() if isinstance(each.form, Apply)]
        is_seeded = any(each.attrs.get("seed") or each.attrs.get("seed2") for each in applied)
        waits = any(kernel_of(each).waits for each in program.instructions)
        self.suits_threads = waits and not (is_seeded or Effects.of(program).reads)

    def for_threads(self, count: int) -> list[Function]:
        """The function for each thread. With one JIT, timing would decide which elements came before its switch."""
        while len(self._executes) < count:
            self._executes.append(self._resources.compile_function(self._program))
        return [partial(self, thread=thread) for thread in range(count)]

    def __call__(self, arguments: Sequence[np.ndarray], thread: int = 0) -> list[np.ndarray]:
        """The outputs, from an element followed by the captured values. Raises `tf.errors`."""
        if len(arguments) != len(self._program.feeds):  # only in an imported graph
            problem = f"The dataset's function takes {len(self._program.feeds)} arguments, not {len(arguments)}."
            raise errors.InvalidArgumentError(None, None, problem)
        try:
            if setup := self._setup:
                self._resources.compile_function(setup)(arguments)
                self._setup = None
            return self._executes[thread](arguments)
        except OpFailed as failure:
            raise self._op_error(failure) from failure.cause.__cause__

    def _op_error(self, failure: OpFailed) -> errors.OpError:
        name = failure.origin.name
        message = str(failure.cause)
        if op := linked_operation(self._resources, name):
            function = f"of {name.split(SEPARATOR)[-2]}" if SEPARATOR in name else ""
            message = located(message, op._built_at, op.name, op.type, function)
        error = op_error_class(failure.cause)(None, None, message)
        vars(error)["record"] = getattr(failure.cause, "record", None)
        return error
