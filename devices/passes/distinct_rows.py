"""Gives sparse updates arrays of a fixed size, however many of a batch's ids are distinct.

An optimizer sums a gradient's repeated rows with Unique and UnsortedSegmentSum, whose results' sizes depend on the
data. That would cut a compiled step in two, make a GPU wait, and need a trace for each count. Here the ids stay as they
are, a row's sum goes where its id first occurs, and the updates leave out the other rows by a mask.
"""

from __future__ import annotations

import enum
import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ..ir.editor import ProgramEditor
from ..ir.program import STATIC_SHAPES, Apply, Attr, Instruction, Program
from ..kernels import KERNELS

# On floats, none of these can fail on a row that is left out.
_ELEMENTWISE = frozenset(
    {
        *("Add", "AddN", "AddV2", "Sub", "Mul", "Div", "RealDiv", "DivNoNan", "Pow", "SquaredDifference"),
        *("Abs", "Neg", "Sign", "Square", "Sqrt", "Rsqrt", "Reciprocal", "Exp", "Log", "Log1p", "Tanh", "Sigmoid"),
        *("Maximum", "Minimum", "ClipByValue", "Cast", "Identity"),
    }
)


class _Kind(enum.Enum):
    """What a value that depends on a Unique is, and what it becomes."""

    IDS = enum.auto()  # the distinct ids; all the ids
    POSITIONS = enum.auto()  # of each id among the distinct ones; of its first occurrence
    SHAPE = enum.auto()  # of the ids
    COUNT = enum.auto()  # of the ids
    SUMS = enum.auto()  # a row for each distinct id; a row for each id, which is zero for a repeat
    ROWS = enum.auto()  # likewise, with any values for a repeat


_ROWS = (_Kind.SUMS, _Kind.ROWS)


def mask_repeated_rows(program: Program) -> Program:
    """Replace each Unique whose results only lead, row by row, to updates of variables."""
    program = program.with_programs(mask_repeated_rows)
    uniques = [index for index, each in enumerate(program.instructions) if each.form.op == "Unique"]
    if not uniques:
        return program
    users: dict[int, list[int]] = defaultdict(list)
    for index, instruction in enumerate(program.instructions):
        for value in instruction.uses:
            users[value].append(index)
    editor = ProgramEditor(program)
    instructions = list(program.instructions)
    all_ids: dict[int, int] = {}
    for index in uniques:
        if not (updates := _Dependents(program, users).updates_after(index)):
            continue
        unique = instructions[index]
        distinct, positions = unique.outputs
        all_ids[distinct] = unique.inputs[0]
        mask = editor.new_value(np.dtype(bool), program.sizes[positions])
        instructions[index] = unique._replace(form=Apply("FirstOccurrences", _attrs(unique)), outputs=(positions, mask))
        for at in updates:
            update = instructions[at]
            form = Apply(f"Masked{update.form.op}", _attrs(update))
            instructions[at] = update._replace(form=form, inputs=(*update.inputs, mask))
    if not all_ids:
        return program
    editor.instructions = [each.renumbered(all_ids) for each in instructions]
    return editor.finish()


def _attrs(instruction: Instruction) -> dict[str, Attr]:
    assert isinstance(instruction.form, Apply)
    return dict(instruction.form.attrs)


class _Dependents:
    """Follows the results of one Unique through a program."""

    def __init__(self, program: Program, users: Mapping[int, Sequence[int]]) -> None:
        self._program = program
        self._users = users
        self._kinds: dict[int, _Kind] = {}
        self._pending: list[int] = []  # a heap, so that an instruction comes after those that it depends on
        self._seen: set[int] = set()

    def updates_after(self, index: int) -> list[int]:
        """The indices of the updates; none if anything else could tell that the repeats have rows."""
        distinct, positions = self._program.instructions[index].outputs
        if self._program.dtypes[distinct].kind != "i":
            return []
        self._note(distinct, _Kind.IDS)
        self._note(positions, _Kind.POSITIONS)
        updates = []
        while self._pending:
            instruction = self._program.instructions[at := heapq.heappop(self._pending)]
            if not isinstance(instruction.form, Apply):
                return []
            kinds = [self._kinds.get(value) for value in instruction.inputs]
            if self._is_update(instruction, kinds):
                updates.append(at)
            elif kind := self._result(instruction, instruction.form, kinds):
                self._note(instruction.outputs[0], kind)
            elif (instruction.form.op, kinds) != ("UnsortedSegmentSum", [_Kind.SUMS, _Kind.IDS, None]):  # made dense
                return []
        return updates if self._kinds.keys().isdisjoint(self._program.fetches) else []

    def _note(self, value: int, kind: _Kind) -> None:
        self._kinds[value] = kind
        for user in set(self._users.get(value, ())) - self._seen:
            self._seen.add(user)
            heapq.heappush(self._pending, user)

    def _is_update(self, instruction: Instruction, kinds: Sequence[_Kind | None]) -> bool:
        if not instruction.effects.writes or KERNELS.find(f"Masked{instruction.form.op}") is None:
            return False
        if instruction.form.op.startswith("Scatter"):
            return kinds[1] is _Kind.IDS and self._fits_rows(instruction.inputs[2])
        dependent = [kind for kind in kinds if kind]  # the gradient and the indices; the rest must be scalars
        return len(dependent) == 2 and dependent[0] in _ROWS and dependent[1] is _Kind.IDS

    def _result(self, instruction: Instruction, form: Apply, kinds: Sequence[_Kind | None]) -> _Kind | None:
        inputs = instruction.inputs
        match form.op, kinds:
            case "Shape", [_Kind.IDS] if form.attrs.get(STATIC_SHAPES) in (None, ((None,),)):
                return _Kind.SHAPE
            case "StridedSlice", [_Kind.SHAPE, None, None, None] if form.attrs["shrink_axis_mask"] == 1:
                return _Kind.COUNT
            case "UnsortedSegmentSum", [None, _Kind.POSITIONS, _Kind.COUNT]:
                return _Kind.SUMS
            case "Gather" | "GatherV2", [None, _Kind.IDS] | [None, _Kind.IDS, None]:
                takes_rows = not form.attrs.get("batch_dims") and all(map(self._is_zero, inputs[2:]))
                return _Kind.ROWS if takes_rows else None
            case op, _ if op in _ELEMENTWISE and all(map(self._fits_rows, inputs)):
                return _Kind.ROWS if self._program.dtypes[instruction.outputs[0]].kind in "fV" else None
        return None

    def _fits_rows(self, value: int) -> bool:
        return self._kinds[value] in _ROWS if value in self._kinds else self._program.sizes[value] == 1

    def _is_zero(self, value: int) -> bool:
        return value in self._program.constants and not self._program.constants[value].any()
