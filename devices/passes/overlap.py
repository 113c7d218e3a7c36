"""Overlaps collectives with computing: each starts once its inputs exist, and is waited for as late as can be."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..ir.editor import ProgramEditor
from ..ir.program import Apply, Instruction, Program, While
from ..kernels import kernel_of

START = "StartCollective"  # takes the inputs of the collective in its attr `op`, and gives a handle
FINISH = "FinishCollective"  # takes the handle, and gives the results


def overlap_collectives(program: Program) -> Program:
    """Split each collective but the last in two, and put the work that the next ones need between the halves.

    Collectives keep their order, which all ranks share. The last has nothing to overlap with, since an update that
    began before it could be seen half done.
    """
    program = program.with_programs(overlap_collectives)
    collectives = [index for index, each in enumerate(program.instructions) if kernel_of(each).is_collective]
    if len(collectives) < 2:
        return program
    editor = ProgramEditor(program)
    deferred: list[Instruction] = []
    for index, instruction in enumerate(program.instructions):
        if not kernel_of(instruction).is_collective:
            deferred.append(instruction)
            continue
        needed, deferred = _split(deferred, instruction)
        editor.instructions += needed
        if index == collectives[-1]:
            editor.instructions.append(instruction)
            continue
        assert isinstance(instruction.form, Apply)
        handle = editor.new_value(np.dtype(object), 1)
        start = Apply(START, {**instruction.form.attrs, "op": instruction.form.op})
        editor.instructions.append(instruction._replace(form=start, outputs=(handle,)))
        deferred.append(instruction._replace(form=Apply(FINISH), inputs=(handle,)))
    editor.instructions += deferred
    return editor.finish()


def _split(earlier: Sequence[Instruction], collective: Instruction) -> tuple[list[Instruction], list[Instruction]]:
    """The instructions that must stay ahead of a collective, and the others. Stateful ones keep their order."""
    needed: list[Instruction] = []
    others: list[Instruction] = []
    live = set(collective.uses)
    precedes_stateful = False
    for instruction in reversed(earlier):
        is_stateful = instruction.effects.stateful
        if (is_stateful and precedes_stateful) or not live.isdisjoint(instruction.outputs) or _is_seen(instruction):
            needed.append(instruction)
            live.update(instruction.uses)
            precedes_stateful |= is_stateful
        else:
            others.append(instruction)
    return needed[::-1], others[::-1]


def _is_seen(instruction: Instruction) -> bool:
    """Whether it could show if this came after a collective that has a control dependency on it."""
    if isinstance(instruction.form, While):
        inner = [each for part in instruction.programs for each in part.instructions]
        return any(kernel_of(each).is_collective or _is_seen(each) for each in inner)
    kernel = kernel_of(instruction)
    return bool(instruction.effects.writes) or kernel.is_host_call or kernel.only_checks
