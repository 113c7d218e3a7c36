"""If-conversion of the updates that wait for a test of finiteness, as those of loss scaling do.

For a branch, the host waits for the accelerator and the compiled step is cut in two. Such a test nearly always passes,
so it costs nothing to compute its branch in every run, and to predicate only the writes. The other side, and any
branch within the two, may only work on scalars.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..ir.editor import ProgramEditor
from ..ir.program import PURE, Apply, Guard, Instruction, Program, Read
from ..kernels import kernel_of
from .precision_classes import MOVES

_CONJUNCTIONS = frozenset({"All", "LogicalAnd", "Pack", "Identity", "Reshape", "Squeeze"})
# No value makes these fail.
_TOTAL = MOVES | {
    *("Identity", "Shape", "ShapeN", "Size", "Rank", "Fill", "ZerosLike", "OnesLike", "Cast", "FirstOccurrences"),
    *("Add", "AddV2", "AddN", "Sub", "Mul", "Neg", "Abs", "Sign", "Square", "SquaredDifference", "Sqrt", "Rsqrt"),
    *("Reciprocal", "DivNoNan", "Exp", "Log", "Log1p", "Cos", "Tanh", "Sigmoid", "Floor", "Ceil", "ClipByValue"),
    *("Maximum", "Minimum", "Select", "SelectV2", "Sum", "Mean", "Max", "Min", "L2Loss", "All", "Any"),
    *("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "IsFinite", "IsNan", "IsInf"),
    *("LogicalAnd", "LogicalOr", "LogicalNot"),
}
_TOTAL_ON_FLOATS = frozenset({"Div", "RealDiv", "Pow"})
_INDEXING = frozenset({"Gather", "GatherV2", "UnsortedSegmentSum", "ScatterNd"})
_SCATTERS = ("Scatter", "SparseApply", "MaskedScatter", "MaskedSparseApply")  # how such ops' names begin
_UPDATES = ("Apply", "AssignAdd", "AssignSub")


def predicate_updates(program: Program, accelerators: Container[str]) -> Program:
    """Predicate each such branch of a placed program that lies wholly on the accelerator that makes the test."""
    if not accelerators:
        return program
    program = program.with_programs(partial(predicate_updates, accelerators=accelerators))
    if not any(each.form.op == "IsFinite" for each in program.instructions):
        return program
    pruned = _without_pivots(program)
    branches = _Branches(pruned, accelerators)
    tests = branches.convertible()
    return _Converter(pruned, branches).converted(tests) if tests else program


def _without_pivots(program: Program) -> Program:
    """Drop the unused Identities and Merges with which `tf.cond` ends a branch that gives an op."""
    live = set(program.fetches)
    kept = []
    for instruction in reversed(program.instructions):
        if instruction.form.op not in ("Identity", "Merge") or instruction.outputs[0] in live:
            live.update(instruction.uses)
            kept.append(instruction)
    return replace(program, instructions=tuple(reversed(kept)))


def _predicated_op(instruction: Instruction) -> str | None:
    """The kernel that stands for one which writes or checks; None if there is none."""
    op = instruction.form.op
    kernel = kernel_of(instruction)
    if kernel.opaque or kernel.host_only:
        return None
    if op == "Assign":
        return "PredicatedAssign"
    if instruction.effects.writes and op.startswith(_UPDATES):
        return "PredicatedUpdate"
    if op in _INDEXING or (instruction.effects.writes and op.startswith(_SCATTERS)):
        return "PredicatedIndexingWithSizes" if kernel.host_inputs else "PredicatedIndexing"
    return None


class _Branches:
    """A program's tests of finiteness, and the instructions that depend on the outcome of each."""

    def __init__(self, program: Program, accelerators: Container[str]) -> None:
        self._program = program
        self._producers = {value: each for each in program.instructions for value in each.outputs}
        self._tests: set[int] = set()
        for each in program.instructions:
            truths = [value for value in each.inputs if program.dtypes[value].kind == "b"]
            joins_tests = each.form.op in _CONJUNCTIONS and truths and self._tests.issuperset(truths)
            if (joins_tests or each.form.op == "IsFinite") and each.device in accelerators:
                self._tests.update(each.outputs)

    def guard_of(self, value: int) -> Guard:
        return self._producers[value].guard if value in self._producers else ()

    def test_in(self, guard: Guard) -> tuple[int | None, int]:
        """A guard's outermost test, and the number of conditions that are outside it."""
        return next(((value, depth) for depth, (value, _) in enumerate(guard) if value in self._tests), (None, 0))

    def deciding(self, instruction: Instruction) -> Guard:
        """An instruction's guard; for a Merge, that of its first input."""
        return self.guard_of(instruction.inputs[0]) if instruction.form.op == "Merge" else instruction.guard

    def convertible(self) -> set[int]:
        members: dict[int | None, list[Instruction]] = defaultdict(list)
        escaping = {self.test_in(self.guard_of(value))[0] for value in self._program.fetches}
        for each in self._program.instructions:
            test, _ = self.test_in(self.deciding(each))
            members[test].append(each)
            escaping.update({self.test_in(self.guard_of(value))[0] for value in each.uses} - {test})
        return {
            test
            for test, group in members.items()
            if test is not None and test not in escaping and self._suits(test, group)
        }

    def _suits(self, test: int, members: Sequence[Instruction]) -> bool:
        guards = set(map(self.deciding, members))
        outside = {guard[: self.test_in(guard)[1]] for guard in guards}
        if len(outside) > 1 or not all(map(self._is_nested, guards)):
            return False
        usual = (*outside.pop(), (test, True))
        return any(each.effects.writes and each.guard == usual for each in members) and all(
            each.device == self._producers[test].device
            and self._can_always_run(each)
            and (each.guard == usual or self._is_scalar(each))
            for each in members
        )

    def _is_nested(self, guard: Guard) -> bool:
        """Whether each predicate is there whenever those outside it hold."""
        return all(set(self.guard_of(value)) <= set(guard[:depth]) for depth, (value, _) in enumerate(guard))

    def _can_always_run(self, instruction: Instruction) -> bool:
        op = instruction.form.op
        if op == "Merge":
            sides = list(map(self.guard_of, instruction.inputs))
            predicate, outcome = sides[0][-1]
            return sides == [(*instruction.guard, (predicate, each)) for each in (outcome, not outcome)]
        if op in _TOTAL_ON_FLOATS:
            return self._program.dtypes[instruction.outputs[0]].kind == "f"
        return isinstance(instruction.form, Read) or op in _TOTAL or _predicated_op(instruction) is not None

    def _is_scalar(self, instruction: Instruction) -> bool:
        """A variable's size is not known, but that of what is computed from it or written to it is."""
        values = instruction.inputs + instruction.outputs
        computed = (
            value for value in values if value not in self._producers or self._producers[value].form.op != "Read"
        )
        return all(self._program.sizes[value] == 1 for value in computed)


class _Converter:
    def __init__(self, program: Program, branches: _Branches) -> None:
        self._program = program
        self._branches = branches
        self._editor = ProgramEditor(program)
        self._truths: dict[Guard, int] = {}
        self._storages = {
            each.outputs[0] for each in program.instructions if isinstance(each.form, Read) and each.form.for_update
        }

    def converted(self, tests: Container[int | None]) -> Program:
        for instruction in self._program.instructions:
            guard = self._branches.deciding(instruction)
            test, depth = self._branches.test_in(guard)
            if test in tests:
                instruction = self._predicated(instruction._replace(guard=guard[:depth]), guard[depth:])
            self._editor.instructions.append(instruction)
        return self._editor.finish()

    def _predicated(self, instruction: Instruction, conditions: Guard) -> Instruction:
        form = instruction.form
        if form.op == "Merge":
            predicate, outcome = conditions[-1]
            sides = instruction.inputs if outcome else instruction.inputs[::-1]
            return instruction._replace(form=Apply("PredicatedMerge"), inputs=(predicate, *sides))
        if not isinstance(form, Apply) or (op := _predicated_op(instruction)) is None:
            return instruction
        attrs = {**form.attrs, "op": form.op}
        if op == "PredicatedUpdate":
            attrs["variables"] = tuple(at for at, value in enumerate(instruction.inputs) if value in self._storages)
        holds = self._all_of(conditions, instruction)
        return instruction._replace(form=Apply(op, attrs), inputs=(holds, *instruction.inputs))

    def _all_of(self, conditions: Guard, beside: Instruction) -> int:
        """A value that says whether some conditions hold."""

        def computed(op: str, *inputs: int) -> int:
            result = self._editor.new_value(np.dtype(bool), 1)
            self._editor.instructions.append(
                beside._replace(form=Apply(op), inputs=inputs, outputs=(result,), effects=PURE)
            )
            return result

        for depth, (predicate, outcome) in enumerate(conditions):
            if (so_far := conditions[: depth + 1]) not in self._truths:
                truth = predicate if outcome else computed("LogicalNot", predicate)
                self._truths[so_far] = computed("LogicalAnd", self._truths[so_far[:-1]], truth) if depth else truth
        return self._truths[conditions]
