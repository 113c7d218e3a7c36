"""`[image]` is how one element is given to an op that takes a batch. It needs no copy."""

from __future__ import annotations

import numpy as np

from ..ir.editor import ProgramEditor
from ..ir.program import Apply, Instruction, Program


def expand_single_packs(program: Program) -> Program:
    """Turn each Pack of one value of unknown size into an ExpandDims, which is a view."""

    def is_single(instruction: Instruction) -> bool:
        inputs = instruction.inputs
        return instruction.form.op == "Pack" and len(inputs) == 1 and program.sizes[inputs[0]] is None

    if not any(map(is_single, program.instructions)):
        return program
    editor = ProgramEditor(program)
    for instruction in program.instructions:
        if isinstance(instruction.form, Apply) and is_single(instruction):
            axis = editor.new_constant(np.array(instruction.form.attrs["axis"], np.int32))
            instruction = instruction._replace(form=Apply("ExpandDims"), inputs=(*instruction.inputs, axis))
        editor.instructions.append(instruction)
    return editor.finish()
