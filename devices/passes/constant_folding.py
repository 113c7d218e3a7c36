"""Constant folding."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..ir.dtypes import is_plain_data
from ..ir.program import Apply, Instruction, Program
from ..kernels.host.evaluation import try_on_host

_MAX_FOLDED_ELEMENTS = 1 << 16  # a folded result stays in memory for as long as its plan


def fold_constants(program: Program) -> Program:
    """Compute now the small results that are the same in every run."""
    program = program.with_programs(fold_constants)
    constants = dict(program.constants)
    instructions = []
    for instruction in program.instructions:
        results = _folded(program, instruction, constants)
        if results is None:
            instructions.append(instruction)
        else:
            constants.update(zip(instruction.outputs, results, strict=True))
    return replace(program, constants=constants, instructions=tuple(instructions))


def _folded(program: Program, instruction: Instruction, constants: Mapping[int, np.ndarray]) -> list[np.ndarray] | None:
    form = instruction.form
    if instruction.effects.stateful or instruction.guard or not isinstance(form, Apply):
        return None
    if not all(map(constants.__contains__, instruction.inputs)):
        return None
    sizes = [program.sizes[value] for value in instruction.outputs]
    if any(size is None or size > _MAX_FOLDED_ELEMENTS for size in sizes):
        return None
    results = try_on_host(form.op, [constants[value] for value in instruction.inputs], form.attrs)
    return results if results is None or all(map(is_plain_data, results)) else None


def drop_unused_constants(program: Program) -> Program:
    """Let go of the constants that folding and CSE have left behind."""
    program = program.with_programs(drop_unused_constants)
    used = {value for instruction in program.instructions for value in instruction.uses}.union(program.fetches)
    return replace(program, constants={value: array for value, array in program.constants.items() if value in used})
