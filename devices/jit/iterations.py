"""Traces one iteration of a loop so that it stands for all: its body, and then the condition for the next.

Where a predicate depends on data, both branches are computed and a Merge selects. Checks count only in the one taken.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple, cast

import numpy as np

from ..codegen.expressions import C_TYPES
from ..codegen.recorder import Untraceable
from ..codegen.trace import LibraryCall, Statement, Trace
from ..codegen.traced_array import TracedArray
from ..codegen.traced_namespace import TracedNamespace
from ..codegen.views import Buffer, Role
from ..interpreter.plan import Plan, Run
from ..ir.program import Instruction, Program, Read, While
from ..kernels import kernel_of
from ..kernels.xp import Describe, Namespace
from ..passes.shape_folding import SMALL, host_inputs
from ..support.sizes import bound
from .accesses import ACCESSES, DERIVE, POP, PUSH, READ, WRITE, Accesses, Record
from .cache import JitState
from .invariants import hoisted
from .partitioning import Partitioner
from .traced_indexing import index_inputs, traced_slice
from .tracing import Tracer


class Obstacle(Untraceable):
    """An instruction that keeps its loop from being rolled."""

    def __init__(self, instruction: Instruction, reason: str = "") -> None:
        super().__init__(f"{instruction.form.op} '{instruction.origin.name}'{reason and ': '}{reason}")
        self.instruction = instruction


class RollableLoop:
    """What holds for a loop at any shapes. Raises Untraceable if it cannot be rolled.

    Its *operands* are the loop's inputs, the results of any `prelude`, and then an element for each load. With
    `hoists`, the prelude has the body's invariants, which then need not be traceable.
    """

    def __init__(self, plan: Plan, loop: Instruction, jit: JitState, hoists: bool = False) -> None:
        form = loop.form
        assert isinstance(form, While)
        self.prelude: Run | None = None
        if hoists:
            prelude, form = hoisted(form)
            self.prelude = plan.iteration(prelude, loop)
        programs = form.condition, form.body
        input_count = len(form.condition.feeds)
        self.condition, self.body = (Partitioner(plan.inner(each, loop), jit) for each in programs)
        instructions = self.condition.instructions + self.body.instructions
        self.instruction_count = len(instructions)
        self.traced_instruction_count = sum(each.form.op not in ACCESSES for each in instructions)
        self.is_random = any(kernel_of(each).state for each in instructions)
        # If so, the loop itself can take an iteration that has failed, and say why.
        self.can_redo = not (self.is_random or loop.effects.writes)
        for part in (self.condition, self.body):
            for instruction in part.instructions:
                if not self._can_trace(part, instruction):
                    raise Obstacle(instruction)
        self.accesses = Accesses(self.body.plan, input_count)
        if loop.effects.writes and any(each.form.op == WRITE for each in self.accesses.stores):
            raise Untraceable("variables would change after a failed store")
        wanted = {position for program in programs for position in _wanted_operands(program, input_count)}
        self._wanted = sorted(wanted.difference(range(len(loop.outputs))))

    def _can_trace(self, part: Partitioner, instruction: Instruction) -> bool:
        op = instruction.form.op
        if part is self.condition and (instruction.effects.writes or kernel_of(instruction).state or op in ACCESSES):
            return False  # the loop runs its condition again after each roll
        if op == "Assert":
            return self.can_redo
        return op == "Merge" or op in ACCESSES or part.is_traceable(instruction)

    def known(self, operands: Sequence[np.ndarray]) -> list[int]:
        """The positions of those for whose every value the loop is traced anew."""
        return [position for position in self._wanted if operands[position].size <= SMALL]


def _wanted_operands(program: Program, input_count: int) -> list[int]:
    """The positions of those that shapes and axes come from, and of the inputs that are predicates."""
    inputs = program.feeds[:input_count]
    wanted = {predicate for each in program.instructions for predicate in each.predicates if predicate in inputs}
    for instruction in reversed(program.instructions):
        if instruction.form.op in ACCESSES:
            continue
        if not (kernel_of(instruction).shape_only or wanted.isdisjoint(instruction.outputs)):
            wanted.update(instruction.inputs)
        wanted.update(set(host_inputs(instruction)).difference(index_inputs(instruction)))
    loaded = [each.outputs[0] for each in program.instructions if each.form.op in (POP, READ)]
    return [position for position, value in enumerate([*inputs, *loaded]) if value in wanted]


class Work(NamedTuple):
    """The arithmetic of some statements, roughly."""

    elements: int
    multiplications: int

    @classmethod
    def of(cls, statements: Sequence[Statement]) -> Work:
        calls = [each for each in statements if isinstance(each, LibraryCall)]
        products = [each.writes[0].size * each.reads[0].shape[-1] for each in calls if each.name == "matmul"]
        products += [each.reads[0].size * each.reads[1].size for each in calls if each.name == "convolution"]
        return cls(bound(sum(view.size for each in statements for view in each.writes)), bound(sum(products)))


class Iteration(NamedTuple):
    """How to repeat a traced iteration. Its outputs are the carried values, the `records`' blocks, and a flag."""

    inputs: list[int]  # positions among the operands
    carried: list[int]  # likewise
    records: list[Record]
    row_bytes: int  # that it loads and stores
    work: Work
    branch_work: Work  # which may be for nothing


class _MaskedNamespace(TracedNamespace):
    taken: TracedArray | None = None  # whether the present branch is, if that is not known

    def require(self, ok: TracedArray, values: TracedArray, describe: Describe) -> None:
        super().require(ok if self.taken is None else ok | ~self.taken, values, describe)


class IterationTracer(Tracer):
    """Makes one trace."""

    def __init__(self, loop: RollableLoop, *more: Any) -> None:
        super().__init__(loop.body.plan, *more)
        self._loop = loop
        self._masked = _MaskedNamespace(self._recorder)
        self._xp = cast(Namespace, self._masked)
        self._reserves_ahead = False  # the number of iterations is not known
        self._present: dict[int, TracedArray | None] = {}  # by value, as `taken`
        self._loaded: dict[int, Any] = {}
        self._blocks: list[Buffer] = []
        self._records: list[Record] = []
        self._in_branches: list[Statement] = []

    def trace(self, operands: Sequence[np.ndarray]) -> tuple[Trace, Iteration]:
        """Raises Untraceable, or what a kernel does for such operands."""
        loop = self._loop
        known = loop.known(operands)
        positions = [at for at, each in enumerate(operands) if at not in known and each.dtype in C_TYPES]
        traced = {at: self._new_input(operands[at].dtype, operands[at].shape) for at in positions}
        given = [traced[at] if at in traced else each.copy() for at, each in enumerate(operands)]
        input_count = len(operands) - len(loop.accesses.loads)
        inputs, elements = given[:input_count], given[input_count:]
        self._loaded = {load.outputs[0]: each for load, each in zip(loop.accesses.loads, elements, strict=True)}

        shared = self._run(loop.condition, inputs)[1:] if len(loop.condition.plan.program.fetches) > 1 else []
        results = self._run(loop.body, inputs + shared)
        if any(new is None or new.shape != old.shape for new, old in zip(results, inputs, strict=False)):
            raise Untraceable("a carried value changes its shape")
        carried = [at for at, result in enumerate(results) if result is not inputs[at]]
        outputs = [self._output(results[at]) for at in carried]
        holds = self._run(loop.condition, results + inputs[len(results) :])[0]
        outputs += [*self._blocks, self._output(holds.reshape(()))]

        trace = self._trace_of(outputs)
        row_bytes = bound(sum(each.nbytes for each in (*elements, *self._blocks)))
        works = Work.of(trace.statements), Work.of(self._in_branches)
        return trace, Iteration(positions, carried, self._records, row_bytes, *works)

    def _output(self, value: Any) -> Buffer:
        """A buffer of its own, with the value's shape."""
        view = self._masked.asarray(value).place
        if not (view.is_whole and view.buffer.role is Role.TEMPORARY and view.shape == view.buffer.shape):
            view = self._recorder.copy(view)
        view.buffer.role = Role.OUTPUT
        return view.buffer

    def _block(self, value: Any) -> int | None:
        """The position of a new output that has a row for each iteration."""
        if value is None:
            return None
        self._blocks.append(self._output(value))
        return len(self._blocks) - 1

    def _run(self, part: Partitioner, feeds: Sequence[Any]) -> list[Any]:
        self._plan = part.plan
        self.values = dict(zip(part.plan.program.feeds, feeds, strict=True))
        self._present = {}
        statements = self._recorder.statements
        for index, instruction in enumerate(part.instructions):
            outcomes = [(self._value(predicate), outcome) for predicate, outcome in instruction.guard]
            if any(_rules_out(array, outcome) for array, outcome in outcomes):
                continue
            tests = [array if outcome else ~array for array, outcome in outcomes if isinstance(array, TracedArray)]
            taken = self._masked.taken = reduce(TracedArray.__and__, tests).reshape(()) if tests else None
            self._present.update(dict.fromkeys(instruction.outputs, taken))
            start = len(statements)
            try:
                self.follow(instruction, index in part.folded)
            except Untraceable as error:
                raise Obstacle(instruction, str(error)) from error
            if tests:
                self._in_branches += statements[start:]
        return list(map(self._stored, part.plan.program.fetches))

    def _stored(self, value: int) -> Any:
        """A value that may have to go to memory."""
        return self._value(value)

    def follow(self, instruction: Instruction, is_shape_arithmetic: bool) -> None:
        self._recorder.instruction = instruction
        op = instruction.form.op
        inputs = [self._value(value) for value in instruction.inputs]
        if op in ACCESSES:
            self._keep(instruction, self._access(instruction, list(map(self._stored, instruction.inputs))))
        elif op == "Merge":
            self._keep(instruction, self._select(instruction.inputs))
        elif op == "Assert":
            self._assert(inputs[0])
        elif any(isinstance(self._value(value), TracedArray) for value in index_inputs(instruction)):
            self._keep(instruction, traced_slice(self._xp, instruction, *inputs))
        elif self._masked.taken is not None and _has_effects(instruction):
            raise Untraceable("a branch on data that has effects")
        else:
            is_known = kernel_of(instruction).shape_only or not any(isinstance(each, TracedArray) for each in inputs)
            super().follow(instruction, (is_shape_arithmetic and is_known) or self._is_known_count(instruction))

    def _access(self, instruction: Instruction, inputs: list[Any]) -> Any:
        op = instruction.form.op
        if op == DERIVE:
            return inputs
        taken = self._block(self._masked.taken)
        if op in (POP, READ):
            self._records.append(Record(instruction, taken))
            return self._loaded[instruction.outputs[0]]
        if op == PUSH:
            self._records.append(Record(instruction, taken, None, self._block(inputs[1])))
        elif inputs[1].ndim:
            raise ValueError("The index is not a scalar")
        else:
            self._records.append(Record(instruction, taken, self._block(inputs[1]), self._block(inputs[2])))
        return inputs[-1]  # the element of a push, or the flow

    def _select(self, branches: Sequence[int]) -> Any:
        """The first of some values that is present."""
        result = None
        for value in reversed(branches):
            array, is_present = self._value(value), self._present.get(value)
            if array is None or array is result:
                continue
            if result is None or is_present is None:
                result = array
            elif array.shape == result.shape:
                result = self._masked.where(is_present, array, result)
            else:
                raise Untraceable("branches that give different shapes")
        return result

    def _assert(self, condition: Any) -> None:
        if condition.shape not in ((), (1,)):
            raise ValueError("The condition is not a scalar")
        holds = self._masked.asarray(condition)
        self._masked.require(holds, holds, lambda *_: "assertion failed")  # the loop itself then gives the data


def _rules_out(predicate: Any, outcome: bool) -> bool:
    return predicate is None or (not isinstance(predicate, TracedArray) and bool(predicate) is not outcome)


def _has_effects(instruction: Instruction) -> bool:
    is_harmless = isinstance(instruction.form, Read) or kernel_of(instruction).only_checks
    return instruction.effects.stateful and not is_harmless
