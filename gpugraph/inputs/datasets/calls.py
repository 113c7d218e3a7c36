"""Runs a dataset's function. It has a CPU runtime of its own, so it never waits for a training step."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gpugraph import lowering
from gpugraph.devices import Apply, CompileMode, FailedPrecondition, OpFailed, Options, Program, Runtime, simplify
from gpugraph.framework import errors
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.locations import located
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.inputs.datasets.functions import Function
from gpugraph.inputs.datasets.vectorizing import Vectorized


class Caller:
    """One function in one pipeline. It holds the state of the function's random ops."""

    def __init__(self, function: Function, session_runtime: Callable[[], Runtime | None]) -> None:
        self._function, self._session_runtime = function, session_runtime
        self._runtime = Runtime(Options(max_gpus=0, allow_soft_placement=True, threads=1))
        self._resources: dict[Any, Any] = {Runtime: session_runtime}
        self._needs_tables = bool(function.table_initializers)
        program = self._program(function.inputs, function.outputs, function.effects)
        self._execute = self._runtime.compile(program).run
        self._whole = program
        self.vectorized = None if self._needs_tables else Vectorized.of(program)
        # Threads pay only where a step waits or leaves Python, and would change the order of seeded random numbers.
        applied = [each.form for each in program.instructions if isinstance(each.form, Apply)]
        is_seeded = any(each.attrs.get("seed") or each.attrs.get("seed2") for each in applied)
        waits = any(each.form.op == "WaitingHostCall" for each in program.instructions)
        self.suits_threads = waits and not (is_seeded or function.variables)

    def prepare_for_threads(self) -> None:
        """Keep to the interpreter. Which elements came before the switch to compiled code would depend on timing."""
        if self._runtime.options.compile_mode is CompileMode.AUTO:
            self._execute = self._runtime.compile(self._whole, interpreted=True).run

    def __call__(self, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The outputs, from an element followed by the captured values. Raises `tf.errors`."""
        try:
            if self._needs_tables:
                initializers = self._function.table_initializers
                self._runtime.compile(self._program(self._function.inputs, (), initializers)).run(arguments)
                self._needs_tables = False
            return self._with_variables(arguments) if self._function.variables else self._execute(arguments)
        except OpFailed as failure:
            raise self._op_error(failure) from failure.cause.__cause__
        except FailedPrecondition as error:
            raise errors.FailedPreconditionError(None, None, str(error)) from None

    def _program(self, feeds: Sequence[Tensor], fetches: Sequence[Tensor], targets: Sequence[Operation]) -> Program:
        subgraph = lowering.prune(feeds, fetches, targets, self._runtime.is_initialized)
        return simplify(lowering.lower(subgraph, self._resources))

    def _with_variables(self, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Borrow the Session's variables for one call. Those on the host are not copied."""
        session = self._session_runtime()
        if session is None:
            raise FailedPrecondition("The Session that holds the function's variables is gone.")
        twins, originals = (
            [lowering.origin_of(op) for op in ops] for ops in zip(*self._function.variables, strict=True)
        )

        def call(arrays: Iterator[np.ndarray]) -> list[np.ndarray]:
            self._runtime.adopt(dict(zip(twins, arrays, strict=True)))
            results = self._execute(arguments)
            session.adopt(dict(zip(originals, self._runtime.visit([each.name for each in twins], list), strict=True)))
            return results

        return session.visit([each.name for each in originals], call, to_change=True)

    def _op_error(self, failure: OpFailed) -> errors.OpError:
        op = self._function.outputs[0].graph._ops[failure.origin.name]
        message = located(str(failure.cause), op._built_at, op.name, op.type, f"of {self._function.name}")
        error = op_error_class(failure.cause)(None, op, message)
        vars(error)["record"] = getattr(failure.cause, "record", None)
        return error
