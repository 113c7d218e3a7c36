"""Computes bfloat16 in float32, so that few kernels need know the type.

In a compiled step the casts fuse into the loops beside them, and what passes through memory stays 16 bits wide.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..ir.dtypes import is_bfloat16
from ..ir.editor import ProgramEditor
from ..ir.program import Apply, Instruction, Program
from ..kernels import kernel_of
from .precision_classes import MOVES, PRODUCTS

_FLOAT32 = np.dtype(np.float32)
_NEED_BITS = {"Cast", "Bitcast", "RandomUniform", "StatelessRandomUniform"}
_TAKE_BFLOAT16 = _NEED_BITS | MOVES | PRODUCTS


def widen_bfloat16(program: Program) -> Program:
    """Put casts around each kernel that computes with bfloat16. Its results are rounded once."""
    program = program.with_programs(widen_bfloat16)
    if not any(dtype.kind == "V" for dtype in program.dtypes):
        return program
    editor = ProgramEditor(program)
    narrow = {value for value, dtype in enumerate(program.dtypes) if is_bfloat16(dtype)}
    for instruction in program.instructions:
        form = instruction.form
        values = narrow.intersection(instruction.inputs + instruction.outputs)
        if not values or not isinstance(form, Apply) or _takes_any_dtype(instruction):
            editor.instructions.append(instruction)
            continue
        wide = {value: editor.new_value(_FLOAT32, program.sizes[value]) for value in sorted(values)}
        attrs = {name: _FLOAT32 if is_bfloat16(value) else value for name, value in form.attrs.items()}
        for value in wide:
            if value in instruction.inputs:
                editor.instructions.append(_cast(instruction, value, wide[value], _FLOAT32))
        outputs = tuple(wide.get(value, value) for value in instruction.outputs)
        editor.instructions.append(
            instruction.renumbered(wide)._replace(form=replace(form, attrs=attrs), outputs=outputs)
        )
        for value in wide:
            if value in instruction.outputs:
                editor.instructions.append(_cast(instruction, wide[value], value, program.dtypes[value]))
    return editor.finish()


def _takes_any_dtype(instruction: Instruction) -> bool:
    """Whether the kernel only passes arrays on, takes bfloat16 as it is, or works on a variable's own array."""
    kernel = kernel_of(instruction)
    passes_on = kernel.forwards or kernel.shape_only or kernel.takes_absent or kernel.keeps or kernel.container
    uses_variable = instruction.effects.reads or instruction.effects.writes
    return bool(passes_on or uses_variable) or instruction.form.op in _TAKE_BFLOAT16


def _cast(served: Instruction, source: int, result: int, dtype: np.dtype) -> Instruction:
    # These fill empty segments with the largest float32, which must not round to infinity.
    truncates = served.form.op in ("UnsortedSegmentMin", "UnsortedSegmentMax")
    return Instruction(
        Apply("Cast", {"DstT": dtype, "Truncate": truncates}), (source,), (result,), served.origin, served.guard
    )
