"""Automatic mixed precision: an accelerator multiplies in float16, and stores what lies between products in float16.

All other arithmetic stays float32. An activation is rounded only where a compiled step may have to store it, and each
use widens it again, so the casts fuse into the loops on either side. Variables, feeds and fetches keep their dtypes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
from functools import partial

import numpy as np

from ..ir.editor import ProgramEditor
from ..ir.program import PURE, Apply, Guard, Instruction, Program
from ..kernels import kernel_of
from .precision_classes import MOVES, PRODUCTS

_HALF = np.dtype(np.float16)
_SINGLE = np.dtype(np.float32)

# These take float16 as it is, if all their floats come so.
_SELECTING = MOVES | {"Identity", "MaxPool", "MaxPoolV2", "MaxPool3D", "MaxPoolGrad", "MaxPoolGradV2"}
# These read their inputs more than once, or out of order, so those are stored.
_REREADING = _SELECTING | {
    *("FusedBatchNorm", "FusedBatchNormV3", "FusedBatchNormGrad"),
    *("AvgPool", "AvgPool3D", "AvgPoolGrad", "AvgPool3DGrad"),
}
_ACTIVATIONS = ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign", "Sigmoid", "Tanh")
# An activation stays one through these. Powers, exponentials and sums may leave float16's range, and are not here.
_IN_RANGE = _REREADING | {
    *("Add", "AddV2", "AddN", "BiasAdd", "Sub", "Neg", "Mul", "RealDiv", "Maximum", "Minimum", "Select", "SelectV2"),
    *("Erf", "Softmax", *_ACTIVATIONS, *(f"{name}Grad" for name in _ACTIVATIONS)),
}


def mix_precision(program: Program, accelerators: Container[str]) -> Program:
    """Rewrite the float32 products of a placed program's accelerators, and the paths from one to another."""
    if not accelerators:
        return program
    program = program.with_programs(partial(mix_precision, accelerators=accelerators))
    paths = _Paths(program, accelerators)
    if not any(map(paths.is_product, program.instructions)):
        return program
    return _Rewriter(program, accelerators).rewritten(paths)


class _Paths:
    """Finds the values that come from a product and lead to another, through ops that keep them in range."""

    def __init__(self, program: Program, accelerators: Container[str]) -> None:
        self._program = program
        self._accelerators = accelerators
        instructions = program.instructions
        self._broadcast_axes = {
            value for each in instructions if each.form.op == "BroadcastGradientArgs" for value in each.outputs
        }
        after_product: set[int] = set()
        for each in instructions:
            if self.is_product(each) or not after_product.isdisjoint(each.inputs):
                after_product.update(self._carried(each))
        before_product: set[int] = set()
        for each in reversed(instructions):
            # The scores that a softmax takes are often masked with numbers far beyond float16.
            leads_on = each.form.op != "Softmax" and not before_product.isdisjoint(self._carried(each))
            if leads_on or self.is_product(each):
                before_product.update(each.inputs)
        self._between = after_product & before_product

    def is_product(self, instruction: Instruction) -> bool:
        return instruction.form.op in PRODUCTS and self._is_eligible(instruction)

    def may_take_halves(self, instruction: Instruction) -> bool:
        """Whether it would give the same in float16, or is likely to."""
        if self._undoes_broadcast(instruction):
            return instruction.outputs[0] in self._between
        return instruction.form.op in _SELECTING and self._is_eligible(instruction)

    def stored(self) -> set[int]:
        """Those of the values that cannot simply stay in a register until their one use."""
        uses = Counter(self._program.fetches)
        reread: set[int] = set()
        for each in self._program.instructions:
            if not kernel_of(each).shape_only:
                uses.update(set(each.inputs))
            if each.form.op in _REREADING or self.is_product(each):
                reread.update(each.inputs)
        return {value for value in self._between if uses[value] > 1 or value in reread}

    def _is_eligible(self, instruction: Instruction) -> bool:
        return instruction.device in self._accelerators and self._program.dtypes[instruction.outputs[0]] == _SINGLE

    def _undoes_broadcast(self, instruction: Instruction) -> bool:
        """Whether it is a gradient's sum over the axes that were broadcast, of which there may be none."""
        op = instruction.form.op
        if not (op == "SumToShape" or (op == "Sum" and instruction.inputs[1] in self._broadcast_axes)):
            return False
        before, after = (self._program.sizes[value] for value in (instruction.inputs[0], instruction.outputs[0]))
        return before == after and self._is_eligible(instruction)

    def _carried(self, instruction: Instruction) -> Sequence[int]:
        """The outputs that a path goes on through. A batch normalisation's statistics are not among them."""
        op = instruction.form.op
        if ((op in _IN_RANGE or op in PRODUCTS) and self._is_eligible(instruction)) or self._undoes_broadcast(
            instruction
        ):
            return instruction.outputs if op in MOVES else instruction.outputs[:1]
        return ()


class _Rewriter:
    def __init__(self, program: Program, accelerators: Container[str]) -> None:
        self._program = program
        self._accelerators = accelerators
        self._editor = ProgramEditor(program)
        # For each value that now exists only in float16: that form, and the instruction that gave the value.
        self._halves: dict[int, tuple[int, Instruction]] = {}
        self._operands: dict[tuple[int, str, Guard], int] = {}  # float16 copies that only products see

    def rewritten(self, paths: _Paths) -> Program:
        stored = paths.stored()
        for instruction in self._program.instructions:
            floats = [value for value in instruction.inputs if self._program.dtypes[value] == _SINGLE]
            has_only_halves = floats and all(value in self._halves for value in floats)
            if paths.is_product(instruction) or (has_only_halves and paths.may_take_halves(instruction)):
                self._add_in_half(instruction, floats)
            else:
                self._add_in_single(instruction, stored)
        fetches = self._program.fetches
        wide = {value: self._widened(value, self._halves[value][1]) for value in fetches if value in self._halves}
        return self._editor.finish(fetches=[wide.get(value, value) for value in fetches])

    def _add_in_half(self, instruction: Instruction, floats: Sequence[int]) -> None:
        inputs = {value: self._narrowed(value, instruction) for value in floats}
        outputs = tuple(self._editor.new_value(_HALF, self._program.sizes[value]) for value in instruction.outputs)
        self._editor.instructions.append(instruction.renumbered(inputs)._replace(outputs=outputs))
        for value, half in zip(instruction.outputs, outputs, strict=True):
            self._halves[value] = half, instruction

    def _add_in_single(self, instruction: Instruction, stored: Container[int]) -> None:
        kernel = kernel_of(instruction)
        inputs = {}
        for value in dict.fromkeys(filter(self._halves.__contains__, instruction.inputs)):
            half, producer = self._halves[value]
            if kernel.shape_only and kernel.host_outputs:
                inputs[value] = half
            elif kernel.takes_absent:
                inputs[value] = self._widened(value, producer)
            elif instruction.device in self._accelerators:
                inputs[value] = self._widened(value, instruction)
            else:
                inputs[value] = self._widened(value, instruction._replace(device=producer.device))
        self._editor.instructions.append(instruction.renumbered(inputs))
        for value in filter(stored.__contains__, instruction.outputs):
            self._halves[value] = self._cast(value, _HALF, value, instruction), instruction

    def _narrowed(self, value: int, user: Instruction) -> int:
        if value in self._halves:
            return self._halves[value][0]
        for depth in range(len(user.guard) + 1):
            if (key := (value, user.device, user.guard[:depth])) in self._operands:
                return self._operands[key]
        if value in self._program.constants:
            with np.errstate(over="ignore", under="ignore"):
                self._operands[key] = self._editor.new_constant(self._program.constants[value].astype(_HALF))
        else:
            self._operands[key] = self._cast(value, _HALF, value, user)
        return self._operands[key]

    def _widened(self, value: int, beside: Instruction) -> int:
        return self._cast(self._halves[value][0], _SINGLE, value, beside)

    def _cast(self, source: int, dtype: np.dtype, original: int, beside: Instruction) -> int:
        result = self._editor.new_value(dtype, self._program.sizes[original])
        form = Apply("Cast", {"DstT": dtype})
        self._editor.instructions.append(beside._replace(form=form, inputs=(source,), outputs=(result,), effects=PURE))
        return result
