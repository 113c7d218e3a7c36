"""Runs a function once for a whole chunk, where every one of its instructions has a rule for that.

A rule gives exactly the per-element results or raises. The caller then goes through the chunk element by element, so
errors are always the ordinary kernels' own.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gpugraph.devices import INPUT_ERRORS, Apply, Attr, HostCall, Instruction, Program, fallbacks, try_on_host
from gpugraph.devices.kernels import kernel_of
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.host.evaluation import as_outputs
from gpugraph.framework.errors import OpError
from gpugraph.inputs.datasets.chunks import Chunk, fitting_length, length

Arrays = Sequence[np.ndarray]
# From an instruction, its inputs, and which of them have an element along their first axis, to outputs that all have.
Rule = Callable[[Instruction, Arrays, Sequence[bool]], Arrays]

RULES: dict[str, Rule] = {}  # by op. A kernel with the trait `for_many` or `shape_only` needs none.

_FIRST_LENGTH = 2  # until the size of the results is known


class Vectorized:
    """A Program, run on many elements at once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._misses = 0
        self.chunk_length = _FIRST_LENGTH

    @classmethod
    def of(cls, program: Program) -> Vectorized | None:
        """None if some instruction has no rule."""
        for instruction in program.instructions:
            if instruction.guard or not (_only_measures(instruction) or _has_rule(instruction)):
                fallbacks.report(fallbacks.Cause.NOT_VECTORIZED, "no rule", instruction.origin)
                return None
        return cls(program)

    def __call__(self, chunk: Chunk, captured: Arrays) -> Chunk | None:
        """The results for all the elements, or None if they must go one at a time."""
        self._misses += 1
        if self._misses.bit_count() > 1:  # results of unequal shapes fail every time, so try ever more seldom
            return None
        program = self._program
        count = length(chunk)
        if len(chunk) + len(captured) != len(program.feeds):
            return None
        values = {**program.constants, **dict(zip(program.feeds, (*chunk, *captured), strict=True))}
        many = set(program.feeds[: len(chunk)])
        for instruction in program.instructions:
            inputs = [values[value] for value in instruction.inputs]
            flags = [value in many for value in instruction.inputs]
            try:
                if _only_measures(instruction) or not any(flags):
                    outputs = _run(instruction, _first(inputs, flags))
                else:
                    outputs = RULES.get(instruction.form.op, _for_many)(instruction, inputs, flags)
                    many.update(instruction.outputs)
            except (*INPUT_ERRORS, OpError) as error:
                fallbacks.report(fallbacks.Cause.NOT_VECTORIZED, str(error), instruction.origin)
                return None
            values.update(zip(instruction.outputs, outputs, strict=True))
        self._misses = 0
        self.chunk_length = fitting_length(max(values[value].nbytes for value in many) // count)
        return tuple(values[value] if value in many else _repeated(values[value], count) for value in program.fetches)


def vectorizes(*ops: str) -> Callable[[Rule], Rule]:
    """Register the decorated rule for some op types."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def _only_measures(instruction: Instruction) -> bool:
    kernel = kernel_of(instruction)
    return kernel.shape_only and not (kernel.opaque or kernel.needs or instruction.effects.stateful)


def _has_rule(instruction: Instruction) -> bool:
    return instruction.form.op in RULES or kernel_of(instruction).for_many is not None


def _run(instruction: Instruction, inputs: Arrays, op: str = "") -> Arrays:
    if isinstance(instruction.form, HostCall):
        # A mutable table may change before a later element is needed, even if all look up the same key.
        _require(not (inputs[0].size == 1 and getattr(inputs[0].item(), "is_mutable", False)))
        return as_outputs(kernel_of(instruction).bind(HOST_XP, instruction.form.attrs)(*inputs))
    if (outputs := try_on_host(op or instruction.form.op, inputs, _attrs(instruction))) is None:
        raise NotImplementedError("the kernel refuses these inputs")
    return outputs


def _attrs(instruction: Instruction) -> Mapping[str, Attr]:
    return instruction.form.attrs if isinstance(instruction.form, Apply | HostCall) else {}


def _require(condition: bool) -> None:
    if not condition:
        raise NotImplementedError("the rule does not cover these inputs")


def _require_only(position: int, flags: Sequence[bool]) -> None:
    _require(flags[position] and sum(flags) == 1)


def _first(inputs: Arrays, flags: Sequence[bool]) -> list[np.ndarray]:
    return [array[0, ...] if is_many else array for array, is_many in zip(inputs, flags, strict=True)]


def _repeated(array: np.ndarray, count: int) -> np.ndarray:
    return np.broadcast_to(array, (count, *array.shape))


def _elementwise(instruction: Instruction, inputs: Arrays, flags: Sequence[bool], op: str = "") -> Arrays:
    rank = max(array.ndim for array in _first(inputs, flags))
    aligned = [
        np.expand_dims(array, tuple(range(1, rank + 2 - array.ndim))) if is_many else array
        for array, is_many in zip(inputs, flags, strict=True)
    ]
    _run(instruction, _first(inputs, flags))  # some ops broadcast less than NumPy would
    outputs = _run(instruction, aligned, op)
    _require(outputs[0].ndim == rank + 1)  # not so for Equal of shapes that do not fit
    return outputs


@vectorizes("Select")
def _select(instruction: Instruction, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
    condition, x, _ = _first(inputs, flags)
    _require(condition.shape in ((), x.shape))
    return _elementwise(instruction, inputs, flags, "SelectV2")


@vectorizes("Reshape", "ExpandDims", "Squeeze", "EnsureShape")
def _reshaping(instruction: Instruction, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
    _require_only(0, flags)
    return [inputs[0].reshape(len(inputs[0]), *_run(instruction, _first(inputs, flags))[0].shape)]


def _moving(instruction: Instruction, inputs: Arrays, flags: Sequence[bool], moved: slice) -> Arrays:
    """Run the kernel on the positions of one element's scalars in the inputs `moved`, and gather by the result."""
    positions = range(len(inputs))[moved]
    _require(sum(flags[position] for position in positions) == sum(flags))
    count = len(inputs[flags.index(True)])
    numbered = _first(inputs, flags)
    flats = []
    start = 0
    for position in positions:
        one = numbered[position]
        flats.append((inputs[position] if flags[position] else _repeated(one, count)).reshape(count, one.size))
        numbered[position] = np.arange(start, start + one.size).reshape(one.shape)
        start += one.size
    scalars = flats[0] if len(flats) == 1 else np.concatenate(flats, axis=1)
    return [scalars.take(numbers, axis=1) for numbers in _run(instruction, numbered)]


def _along(position: int) -> Rule:
    """The rule for an op whose results begin with the axes of one input."""

    def rule(instruction: Instruction, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
        _require_only(position, flags)
        _require(_attrs(instruction).get("axis", -1) == -1)
        return _run(instruction, inputs)

    return rule


@vectorizes("GatherV2")
def _gather(instruction: Instruction, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
    if flags[0]:
        return _moving(instruction, inputs, flags, slice(0, 1))
    _require(inputs[2].tolist() == 0 and not _attrs(instruction).get("batch_dims"))
    return _along(1)(instruction, inputs, flags)


def _for_many(instruction: Instruction, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
    _require_only(0, flags)
    kernel = kernel_of(instruction)
    assert kernel.for_many
    return as_outputs(replace(kernel, function=kernel.for_many).bind(HOST_XP, _attrs(instruction))(*inputs))


_ELEMENTWISE = """
    Abs Acos Acosh Add AddV2 Asin Asinh AsString Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Cast Ceil Cos Cosh
    DecodeBase64 Div DivNoNan Elu EncodeBase64 Equal Exp Expm1 Floor FloorDiv FloorMod Greater GreaterEqual Identity
    Invert IsFinite IsInf IsNan LeakyRelu LeftShift Less LessEqual Log Log1p LogicalAnd LogicalNot LogicalOr Maximum
    Minimum Mod Mul Neg NotEqual RealDiv Reciprocal Relu Relu6 RightShift Rint Round Rsqrt SelectV2 Sigmoid Sign Sin
    Sinh Softplus Sqrt Square SquaredDifference StaticRegexFullMatch StaticRegexReplace StringJoin StringLength
    StringLower StringStrip StringToHashBucketFast StringToNumber StringUpper Sub Tan Tanh TruncateDiv TruncateMod
"""
vectorizes(*_ELEMENTWISE.split(), "Copy")(_elementwise)
vectorizes("StridedSlice", "Slice", "Transpose", "ReverseV2", "Tile", "Unpack", "SplitV", "MirrorPad")(
    partial(_moving, moved=slice(0, 1))
)
vectorizes("Split")(partial(_moving, moved=slice(1, 2)))
vectorizes("Pack")(partial(_moving, moved=slice(None)))
vectorizes("ConcatV2")(partial(_moving, moved=slice(0, -1)))
vectorizes("OneHot")(_along(0))
vectorizes("LookupTableFindV2")(_along(1))
