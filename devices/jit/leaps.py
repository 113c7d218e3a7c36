"""Runs a counted loop several iterations at a time, so that one build serves every trip count.

A leap is a Program that repeats the body, with all its loads from stacks and TensorArrays first and all its stores
last. What lies between is one segment. In its trace the iterations share their packed weights, their products for a
weight's gradient become one deep matmul, and the values between them stay in the arena.
"""

from __future__ import annotations

import enum
from collections.abc import Callable

from ..backends.base import Values
from ..interpreter.plan import Plan, Run
from ..ir.editor import ProgramEditor
from ..ir.program import Direction, Instruction, Program, Transfer, While
from ..kernels import ContainerUse, kernel_of
from ..support.options import CompileMode
from .trip_counts import counted_loop
from .unrolling import MAX_INSTRUCTIONS as MAX_UNROLLED

_LENGTHS = (16, 4)  # in iterations
_MAX_INSTRUCTIONS = 4000  # in a leap, which bounds the pause to trace it
# A loop that has few trip counts is better unrolled whole, so it first gets the time for that.
_FEW_TRIP_COUNTS = 2
_MIN_WORK = 10_000  # instructions
_MUCH_WORK = 2_000_000


class _Phase(enum.IntEnum):
    COUNTING = 0
    LOADING = 1
    COMPUTING = 2
    STORING = 3


class Leaper:
    """Takes the leaps of one loop. The loop itself takes the iterations that are left.

    `is_wanted` tells from the loop's inputs whether there is no better way to run it.
    """

    def __init__(self, plan: Plan, loop: Instruction, is_wanted: Callable[[Values], bool]) -> None:
        assert isinstance(loop.form, While)
        self._plan = plan
        self._loop = loop
        self._is_wanted = is_wanted
        self._body = loop.form.body
        self._counted = counted_loop(plan, loop) if _can_repeat(loop, self._body) else None
        self._leaps: dict[int, Run | None] = {}
        self._trip_counts: set[int] = set()
        self._work = 0
        self._is_worthwhile = plan.options.compile_mode is CompileMode.ALWAYS

    def __call__(self, values: Values, poll: Callable[[], None]) -> None:
        """Move the carried values, which come first in `values`, on by some iterations. `poll` follows each leap."""
        if (counted := self._counted) is None or not self._is_wanted(values):
            return
        trips = counted.trips(values)
        if not (self._is_worthwhile or self._becomes_worthwhile(trips)):
            return
        carried = len(self._loop.outputs)
        for length in _LENGTHS:
            while trips >= length and (leap := self._leap(length)):
                shapes = _shapes(values[:carried])
                values[:carried] = leap(values)
                trips -= length
                poll()
                if shapes != _shapes(values[:carried]):  # then each leap would be traced anew
                    self._counted = None
                    return

    def _becomes_worthwhile(self, trips: int) -> bool:
        work = trips * len(self._body.instructions)
        self._work += work
        if len(self._trip_counts) <= _FEW_TRIP_COUNTS:
            self._trip_counts.add(trips)
        is_irregular = len(self._trip_counts) > _FEW_TRIP_COUNTS or work > MAX_UNROLLED
        self._is_worthwhile = self._work >= (_MIN_WORK if is_irregular else _MUCH_WORK)
        return self._is_worthwhile

    def _leap(self, length: int) -> Run | None:
        if length not in self._leaps:
            fits = length * len(self._body.instructions) <= _MAX_INSTRUCTIONS
            program = _in_phases(_repeated(self._body, length)) if fits else None
            self._leaps[length] = self._plan.iteration(program, self._loop) if program else None
        return self._leaps[length]


def _shapes(arrays: Values) -> list[tuple[int, ...] | None]:
    return [None if array is None else array.shape for array in arrays]  # a loop hands on absent values too


def _can_repeat(loop: Instruction, body: Program) -> bool:
    """Whether the body is straight code whose loads can go before the stores of earlier iterations."""
    if loop.effects.writes or loop.effects.mutates:
        return False
    carried = len(loop.outputs)
    owners = dict(zip(body.feeds[carried:], loop.inputs[carried:], strict=False))  # by handle: a value outside the loop
    uses: dict[int, ContainerUse] = {}
    for instruction in body.instructions:
        kernel = kernel_of(instruction)
        if instruction.guard or instruction.programs or kernel.is_host_call:
            return False
        if kernel.container is None:
            continue
        if kernel.container in (ContainerUse.MAKE, ContainerUse.OTHER) or instruction.inputs[0] not in owners:
            return False
        owner = owners[instruction.inputs[0]]
        if kernel.container is ContainerUse.DERIVE:
            owners[instruction.outputs[0]] = owner
        elif uses.setdefault(owner, kernel.container) is not kernel.container:
            return False
    return True


def _repeated(body: Program, times: int) -> Program:
    editor = ProgramEditor(body)
    carried = body.feeds[: len(body.fetches)]
    current = list(carried)
    for _ in range(times):
        renamed = dict(zip(carried, current, strict=True))
        for instruction in body.instructions:
            outputs = tuple(map(editor.value_like, instruction.outputs))
            editor.instructions.append(instruction.renumbered(renamed)._replace(outputs=outputs))
            renamed.update(zip(instruction.outputs, outputs, strict=True))
        current = [renamed.get(value, value) for value in body.fetches]
    return editor.finish(fetches=current)


def _in_phases(program: Program) -> Program | None:
    """The program with its instructions in the order of their phases; None if a load needs more than counting."""
    instructions = program.instructions
    needed_early: set[int] = set()
    is_early = [False] * len(instructions)
    for index, instruction in reversed(list(enumerate(instructions))):
        if _loads(instruction) or not needed_early.isdisjoint(instruction.outputs):
            is_early[index] = True
            needed_early.update(instruction.inputs)
    phase_of: dict[int, _Phase] = {}
    phases = []
    for instruction, early in zip(instructions, is_early, strict=True):
        only_counts = all(program.dtypes[value].kind in "ib" for value in instruction.outputs)
        if kernel_of(instruction).container is ContainerUse.STORE:
            phase = _Phase.STORING
        elif _loads(instruction):
            phase = _Phase.LOADING
        else:
            phase = _Phase.COUNTING if early and only_counts and not instruction.effects.stateful else _Phase.COMPUTING
        phase = max([phase, *(phase_of[value] for value in instruction.inputs if value in phase_of)])
        if early and phase > _Phase.LOADING:
            return None
        phase_of.update(dict.fromkeys(instruction.outputs, phase))
        phases.append(phase)
    editor = ProgramEditor(program)
    editor.instructions += [instructions[index] for index in sorted(range(len(phases)), key=phases.__getitem__)]
    return editor.finish()


def _loads(instruction: Instruction) -> bool:
    if isinstance(instruction.form, Transfer):
        return instruction.form.direction is Direction.UPLOAD
    return kernel_of(instruction).container in (ContainerUse.LOAD, ContainerUse.DERIVE)
