"""Common subexpression elimination (CSE), by value numbering."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..ir.program import Apply, Instruction, Program

_MAX_COMPARED_ELEMENTS = 64


def eliminate_common_subexpressions(program: Program) -> Program:
    """Keep one of each set of equal small constants, and of pure instructions that compute the same thing."""
    program = program.with_programs(eliminate_common_subexpressions)
    first: dict[Hashable, tuple[int, ...]] = {}  # the values that first gave each expression
    same: dict[int, int] = {}
    for value, array in program.constants.items():
        if array.size <= _MAX_COMPARED_ELEMENTS and not array.dtype.hasobject:
            (same[value],) = first.setdefault((array.dtype, array.shape, array.tobytes()), (value,))
    instructions = []
    for instruction in program.instructions:
        instruction = instruction.renumbered(same)
        expression = _expression(instruction)
        outputs = first.setdefault(expression, instruction.outputs) if expression else instruction.outputs
        if outputs is instruction.outputs:
            instructions.append(instruction)
        else:
            same.update(zip(instruction.outputs, outputs, strict=True))
    fetches = tuple(same.get(value, value) for value in program.fetches)
    return replace(program, instructions=tuple(instructions), fetches=fetches)


def _expression(instruction: Instruction) -> Hashable | None:
    """All that decides an instruction's results and its device; None if it may not be merged."""
    form = instruction.form
    origin = instruction.origin
    if instruction.effects.stateful or not isinstance(form, Apply):
        return None
    if any(isinstance(attr, np.ndarray) for attr in form.attrs.values()):
        return None
    attrs = sorted(form.attrs.items())
    return form.op, instruction.inputs, instruction.guard, origin.device, origin.colocated_with, *attrs
