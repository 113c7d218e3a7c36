"""Peephole rewrites of the idioms in TF's gradients, which work out at run time much that the graph knows already."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..ir.editor import ProgramEditor
from ..ir.program import STATIC_SHAPES, Apply, Attr, Instruction, Program, While
from .dead_code import drop_dead_code, nodes_in_use, simple_stacks

# What is known of a vector of sizes. None is an unknown size, or an unknown length.
Sizes: TypeAlias = tuple[int | None, ...] | None

_SIGNS_OF_WORK = frozenset({"BroadcastGradientArgs", "DynamicStitch", "Tile", "ConcatOffset", "StackPopV2"})


def simplify_gradients(program: Program) -> Program:
    """Replace each idiom with the least that computes the same, and drop what that leaves unused."""
    if not any(each.form.op in _SIGNS_OF_WORK for _, each in program.walk()):
        return program
    stacks = simple_stacks(program)
    pops_by_push = {stack.push: stack.pop for stack in stacks}
    popped: dict[str, Sizes] = {}

    def rewritten(nested: Program) -> Program:
        return _Rewriter(nested, pops_by_push, popped).run(rewritten)

    return drop_dead_code(rewritten(program), nodes_in_use(program), stacks)


def is_never_stretched(own: Sizes, other: Sizes) -> bool:
    """Whether an operand is sure to have the shape of its result."""
    if own is None or other is None:
        return other == ()
    pairs = zip(reversed(own), reversed(other), strict=False)
    return len(own) >= len(other) and all(theirs == 1 or mine not in (None, 1) for mine, theirs in pairs)


class _Rewriter:
    """One pass over one program. Each rule takes an instruction, and gives the value to use for its result, or None.

    `popped` tells, by node, what is known of the sizes that an earlier loop has pushed.
    """

    def __init__(self, program: Program, pops_by_push: Mapping[str, str], popped: dict[str, Sizes]) -> None:
        self._program = program
        self._pops_by_push = pops_by_push
        self._popped = popped
        self._editor = ProgramEditor(program)
        self._producers: dict[int, Instruction] = {}
        self._use_counts = Counter(value for instruction in program.instructions for value in instruction.inputs)
        self._rules: dict[str, Callable[[Instruction], int | None]] = {
            "Reshape": self._unbroadcast,
            "DynamicStitch": self._kept_shape,
            "Tile": self._spread,
            "FloorDiv": self._divided_by_one,
            "RealDiv": self._divided_before_spreading,
            "Slice": self._piece_of_concatenation,
            "Select": self._zeros_without_stack,
        }

    def run(self, rewrite_nested: Callable[[Program], Program]) -> Program:
        same: dict[int, int] = {}
        for instruction in self._program.instructions:
            instruction = instruction.renumbered(same).with_programs(rewrite_nested)
            if isinstance(instruction.form, While):
                instruction = instruction._replace(
                    inputs=tuple(self._filled(each, instruction) for each in instruction.inputs)
                )
            rule = self._rules.get(instruction.form.op)
            if rule is not None and (result := rule(instruction)) is not None:
                same[instruction.outputs[0]] = result
                self._use_counts[result] += self._use_counts[instruction.outputs[0]]
                continue
            self._add(instruction)
            if instruction.form.op == "StackPushV2" and instruction.origin.name in self._pops_by_push:
                self._popped[self._pops_by_push[instruction.origin.name]] = self._sizes(instruction.inputs[1])
        return self._editor.finish(fetches=[same.get(value, value) for value in self._program.fetches])

    # Rules

    def _unbroadcast(self, reshape: Instruction) -> int | None:
        """Reshape(Sum(g, BroadcastGradientArgs(s, t)), s) is SumToShape(g, s), or just g if s cannot be stretched."""
        summed, shape = reshape.inputs
        total = self._made_by(summed, "Sum")
        arguments = total and self._made_by(total.inputs[1], "BroadcastGradientArgs")
        if total is None or arguments is None:
            return None
        side = arguments.outputs.index(total.inputs[1])
        other = arguments.inputs[1 - side]
        if arguments.inputs[side] != shape:
            return None
        own = self._sizes(shape)
        if shape == other or is_never_stretched(own, self._sizes(other)):
            return total.inputs[0]
        if own is not None and None not in own:
            shape = self._vector(own)
        return self._new(reshape, "SumToShape", [total.inputs[0], shape])

    def _kept_shape(self, stitch: Instruction) -> int | None:
        """DynamicStitch([range, axes], [s, ones]) is KeptShape(s)."""
        if len(stitch.inputs) != 4:
            return None
        every_axis, axes, _, ones = map(self._editor.constants.get, stitch.inputs)
        sizes = self._sizes(stitch.inputs[2])
        if sizes is None or every_axis is None or axes is None or ones is None or ones.shape != axes.shape:
            return None
        reduced = tuple(axes.reshape(-1).tolist())
        positions = list(range(len(sizes)))
        if every_axis.tolist() != positions or not set(reduced) <= set(positions) or (ones != 1).any():
            return None
        return self._new(stitch, "KeptShape", [stitch.inputs[2]], {"axes": reduced})

    def _spread(self, tile: Instruction) -> int | None:
        """With k = KeptShape(s), Tile(Reshape(g, k), s // Maximum(k, 1)) is a broadcast to s."""
        reshape = self._made_by(tile.inputs[0], "Reshape")
        repeats = self._made_by(tile.inputs[1], "FloorDiv")
        kept = reshape and self._made_by(reshape.inputs[1], "KeptShape")
        divisor = repeats and self._made_by(repeats.inputs[1], "Maximum")
        if repeats is None or kept is None or divisor is None or not self._is_one(divisor.inputs[1]):
            return None
        if (repeats.inputs[0], divisor.inputs[0]) != (kept.inputs[0], kept.outputs[0]):
            return None
        return self._new(tile, "BroadcastTo", [tile.inputs[0], kept.inputs[0]])

    def _divided_by_one(self, division: Instruction) -> int | None:
        dividend, divisor = division.inputs
        return dividend if self._is_one(divisor) else None

    def _divided_before_spreading(self, division: Instruction) -> int | None:
        """The gradient of a mean divides copies of a few numbers by their count."""
        spread, count = division.inputs
        source = self._made_by(spread, "Tile", "BroadcastTo")
        if source is None or self._use_counts[spread] != 1 or not self._is_scalar(count):
            return None
        few, layout = source.inputs
        quotient = self._new(division, "RealDiv", [few, count], _attrs(division), like=few)
        return self._new(division, source.form.op, [quotient, layout], _attrs(source))

    def _piece_of_concatenation(self, piece: Instruction) -> int | None:
        """A Slice at a ConcatOffset needs only the sizes along the joined axis."""
        whole, begin, size = piece.inputs
        offsets = self._made_by(begin, "ConcatOffset")
        if offsets is None or offsets.inputs[0] not in self._editor.constants:
            return None
        axis = self._editor.constants[offsets.inputs[0]].item()
        shapes = offsets.inputs[1 : offsets.outputs.index(begin) + 2]
        lengths = []
        for sizes in map(self._sizes, shapes):
            if sizes is None or not 0 <= axis < len(sizes) or (length := sizes[axis]) is None:
                return None
            lengths.append(length)
            rank = len(sizes)
        if shapes[-1] != size:
            return None
        starts = [sum(lengths[:-1]) if each == axis else 0 for each in range(rank)]
        extents = [lengths[-1] if each == axis else -1 for each in range(rank)]
        return self._new(piece, "Slice", [whole, self._vector(starts), self._vector(extents)], _attrs(piece))

    def _zeros_without_stack(self, select: Instruction) -> int | None:
        """Zeros for one side of a Select can take their shape from the other side, and not from a saved value."""
        for side in (1, 2):
            zeros = self._made_by(select.inputs[side], "ZerosLike")
            if zeros is not None and self._made_by(zeros.inputs[0], "StackPopV2"):
                inputs = list(select.inputs)
                inputs[side] = self._new(select, "ZerosLike", [inputs[3 - side]], _attrs(zeros))
                return self._new(select, "Select", inputs, _attrs(select))
        return None

    def _filled(self, value: int, loop: Instruction) -> int:
        """The zeros that a loop's gradients start from, as a Fill of a constant: it takes no memory and no launch."""
        array = self._editor.constants.get(value)
        dtype = self._program.dtypes[value] if value < len(self._program.dtypes) else None
        if dtype is None or dtype.kind != "f":
            return value
        if array is not None and array.size > 1 and not any(array.strides):
            shape, element = self._vector(array.shape), array.flat[0]
        elif zeros := self._made_by(value, "ZerosLike"):
            shape, element = self._editor.new_value(np.dtype(np.int32)), 0
            self._add(zeros._replace(form=Apply("Shape", {"out_type": np.dtype(np.int32)}), outputs=(shape,)))
        else:
            return value
        inputs = shape, self._editor.new_constant(np.array(element, dtype))
        filled = self._editor.value_like(value)
        self._add(Instruction(Apply("Fill"), inputs, (filled,), loop.origin, loop.guard))
        return filled

    # What is known of values

    def _made_by(self, value: int, *ops: str) -> Instruction | None:
        producer = self._producers.get(value)
        return producer if producer is not None and producer.form.op in ops else None

    def _sizes(self, value: int) -> Sizes:
        array = self._editor.constants.get(value)
        if array is not None:
            return tuple(array.tolist()) if array.ndim == 1 and array.dtype.kind == "i" else None
        if measure := self._made_by(value, "Shape", "ShapeN"):
            shapes = _attrs(measure).get(STATIC_SHAPES)
            return shapes and shapes[measure.outputs.index(value)]
        pop = self._made_by(value, "StackPopV2")
        return None if pop is None else self._popped.get(pop.origin.name)

    def _is_one(self, value: int) -> bool:
        array = self._editor.constants.get(value)
        return array is not None and array.dtype.kind == "i" and array.tolist() == 1

    def _is_scalar(self, value: int, depth: int = 4) -> bool:
        """Whether `value` is a constant scalar, or a count that is made as a mean's is."""
        if value in self._editor.constants:
            return self._editor.constants[value].ndim == 0
        if product := self._made_by(value, "Prod"):
            shape, axes = product.inputs
            return self._sizes(shape) is not None and self._sizes(axes) == (0,) and not _attrs(product)["keep_dims"]
        step = self._made_by(value, "Cast", "FloorDiv", "Maximum")
        return step is not None and depth > 0 and all(self._is_scalar(each, depth - 1) for each in step.inputs)

    # New values

    def _add(self, instruction: Instruction) -> None:
        self._editor.instructions.append(instruction)
        for value in instruction.outputs:
            self._producers[value] = instruction

    def _new(
        self,
        old: Instruction,
        op: str,
        inputs: Sequence[int],
        attrs: Mapping[str, Attr] | None = None,
        like: int | None = None,
    ) -> int:
        """The result of a new instruction in the place of `old`. It is of the type of `like`, or of the old result."""
        value = self._editor.value_like(old.outputs[0] if like is None else like)
        self._add(old._replace(form=Apply(op, dict(attrs or {})), inputs=tuple(inputs), outputs=(value,)))
        return value

    def _vector(self, sizes: Sequence[int | None]) -> int:
        return self._editor.new_constant(np.array(sizes, np.int32))


def _attrs(instruction: Instruction) -> Mapping[str, Any]:
    assert isinstance(instruction.form, Apply)
    return instruction.form.attrs
