"""Makes a sparse addition dense where the whole variable has just been rewritten anyway, as Adam's moments are.

TF sums a gradient's repeated rows with Unique, whose results' sizes depend on the data. That would cut a compiled
step in two and make a GPU wait. Summing them into an array of the variable's shape gives the same numbers.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..ir.editor import ProgramEditor
from ..ir.program import PURE, Apply, Attr, Instruction, Program
from .dead_code import drop_dead_code, nodes_in_use

_MAX_FACTORS_DEEP = 3


def densify_updates(program: Program) -> Program:
    """Turn a ScatterAdd of products of rows that were summed by Unique into an AssignAdd, if it follows an Assign."""
    if not any(each.form.op == "Unique" for each in program.instructions):
        return program
    return drop_dead_code(_Densifier(program).run(), nodes_in_use(program), [])


class _Densifier:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._editor = ProgramEditor(program)
        self._producers = {value: each for each in program.instructions for value in each.outputs}
        self._dense: dict[tuple[object, ...], int] = {}  # by the summed rows' value and their guard

    def run(self) -> Program:
        assigns: dict[tuple[object, ...], Instruction] = {}
        for instruction in self._program.instructions:
            key = instruction.effects.writes, instruction.guard
            if instruction.form.op == "Assign":
                assigns[key] = instruction
            elif instruction.form.op == "ScatterAdd" and key in assigns:
                instruction = self._made_dense(instruction, assigns[key].inputs[0])
            self._editor.instructions.append(instruction)
        return self._editor.finish()

    def _made_dense(self, scatter: Instruction, whole: int) -> Instruction:
        storage, rows, updates = scatter.inputs
        unique = self._producers.get(rows)
        if unique is None or unique.form.op != "Unique" or rows != unique.outputs[0]:
            return scatter
        if not self._is_product_of_sums(updates, unique, _MAX_FACTORS_DEEP):
            return scatter
        dense = self._rebuilt(updates, unique, scatter, whole)
        return scatter._replace(form=Apply("AssignAdd"), inputs=(storage, dense))

    def _is_product_of_sums(self, value: int, unique: Instruction, depth: int) -> bool:
        """Whether `value` multiplies summed rows and finite constants, and so would be zero in any other row."""
        producer = self._producers.get(value)
        if producer is None or not depth:
            return False
        if producer.form.op == "UnsortedSegmentSum":
            return producer.inputs[1] == unique.outputs[1]
        varying = [each for each in producer.inputs if not self._is_finite_scalar(each)]
        is_product = producer.form.op == "Mul" and bool(varying)
        return is_product and all(self._is_product_of_sums(each, unique, depth - 1) for each in varying)

    def _is_finite_scalar(self, value: int) -> bool:
        array = self._program.constants.get(value)
        return array is not None and array.ndim == 0 and array.dtype.kind == "f" and bool(np.isfinite(array))

    def _rebuilt(self, value: int, unique: Instruction, scatter: Instruction, whole: int) -> int:
        """`value`, with a row for each one of the array `whole`."""

        def new(op: str, inputs: Sequence[int], dtype: np.dtype, **attrs: Attr) -> int:
            result = self._editor.new_value(dtype)
            self._editor.instructions.append(
                scatter._replace(form=Apply(op, attrs), inputs=tuple(inputs), outputs=(result,), effects=PURE)
            )
            return result

        if value in self._program.constants:
            return value
        producer = self._producers[value]
        dtypes = self._program.dtypes
        if producer.form.op == "Mul":
            return new("Mul", [self._rebuilt(each, unique, scatter, whole) for each in producer.inputs], dtypes[value])
        key = value, scatter.guard
        if key not in self._dense:
            (indices,) = unique.inputs
            shape = new("Shape", [whole], dtypes[indices], out_type=dtypes[indices])
            self._dense[key] = new("ScatterNd", [indices, producer.inputs[0], shape], dtypes[value])
        return self._dense[key]
