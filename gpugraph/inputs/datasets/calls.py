"""Runs a dataset's function on the Session's Runtime. Unless it uses variables, it never waits for a training step."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpugraph.devices import (
    Apply,
    Effects,
    Instruction,
    OpFailed,
    Program,
    RandomState,
    Resources,
    While,
    denormals,
    simplify,
)
from gpugraph.devices.kernels import kernel_of
from gpugraph.framework import errors
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.graph_link import linked_operation
from gpugraph.framework.library import SEPARATOR
from gpugraph.framework.locations import located
from gpugraph.inputs.datasets.vectorizing import Vectorized

_READING = frozenset({"ReadFile", "DecodeJpeg", "DecodeAndCropJpeg", "DecodePng", "DecodeBmp", "DecodeGif"})


def _is_pure(instruction: Instruction) -> bool:
    """Whether all that anyone could notice of its running ahead is one draw from a random stream."""
    kernel = kernel_of(instruction)
    if isinstance(instruction.form, While):
        inner = (each for nested in (instruction.form.condition, instruction.form.body) for each in nested.instructions)
        return all(_is_pure(each) and not kernel_of(each).state for each in inner)
    if kernel.waits:
        return instruction.form.op in _READING
    return not (instruction.effects.writes or kernel.changes_state) and kernel.state in (None, RandomState)


class Caller:
    """One function in one pipeline. It holds the state of the function's random ops. `setup` runs once, first."""

    def __init__(self, function: Program, setup: Program | None, resources: Resources) -> None:
        self._resources = resources
        self._setup = setup
        self._program = program = simplify(function)
        waiting = [each for each in program.instructions if kernel_of(each).waits]
        # How many calls threads have made depends on timing, so the JIT's taking over must not change a bit.
        execute = resources.compile_function(program, exact=bool(waiting))
        # Such a function has several blocks, and each would set the mode for itself.
        self._execute = (lambda arguments: denormals.flushed(execute, arguments)) if waiting else execute
        self.vectorized = None if setup else Vectorized.of(program)
        applied = [each.form for _, each in program.walk() if isinstance(each.form, Apply)]
        self.is_seeded = any(each.attrs.get("seed") or each.attrs.get("seed2") for each in applied)
        self.is_pure = all(map(_is_pure, program.instructions))
        # Threads pay only where a kernel waits or leaves Python.
        self.suits_threads = bool(waiting) and not Effects.of(program).reads and (self.is_pure or not self.is_seeded)

    def __call__(self, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The outputs, from an element followed by the captured values. Raises `tf.errors`."""
        if len(arguments) != len(self._program.feeds):  # only in an imported graph
            problem = f"The dataset's function takes {len(self._program.feeds)} arguments, not {len(arguments)}."
            raise errors.InvalidArgumentError(None, None, problem)
        try:
            if setup := self._setup:
                self._resources.compile_function(setup)(arguments)
                self._setup = None
            return self._execute(arguments)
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
