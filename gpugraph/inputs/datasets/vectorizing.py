"""Runs a function once for a whole chunk, where every one of its steps has a rule for that.

A rule gives exactly the per-element results or raises. The caller then goes through the chunk element by element, so
errors are always the ordinary kernels' own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpugraph.devices import INPUT_ERRORS, Program, Step, fallbacks, try_on_host
from gpugraph.framework.errors import OpError
from gpugraph.inputs.datasets.chunks import Chunk, fitting_length, length

Arrays = Sequence[np.ndarray]
# From a step, its inputs, and which of them have an element along their first axis, to outputs that all have.
Rule = Callable[[Step, Arrays, Sequence[bool]], Arrays]

_ELEMENTWISE = """
    Abs Acos Acosh Add AddV2 Asin Asinh AsString Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Cast Ceil Cos Cosh
    DecodeBase64 Div DivNoNan Elu EncodeBase64 Equal Exp Expm1 Floor FloorDiv FloorMod Greater GreaterEqual Identity
    Invert IsFinite IsInf IsNan LeakyRelu LeftShift Less LessEqual Log Log1p LogicalAnd LogicalNot LogicalOr Maximum
    Minimum Mod Mul Neg NotEqual RealDiv Reciprocal Relu Relu6 RightShift Rint Round Rsqrt SelectV2 Sigmoid Sign Sin
    Sinh Softplus Sqrt Square SquaredDifference StaticRegexFullMatch StaticRegexReplace StringJoin StringLength
    StringLower StringStrip StringToHashBucketFast StringToNumber StringUpper Sub Tan Tanh TruncateDiv TruncateMod
"""
# For the ops that only move items about, the inputs that hold the items.
_MOVED = {
    **dict.fromkeys(("StridedSlice", "Slice", "Transpose", "ReverseV2", "Tile", "Unpack", "SplitV"), slice(0, 1)),
    **{"MirrorPad": slice(0, 1), "Split": slice(1, 2), "Pack": slice(None), "ConcatV2": slice(0, -1)},
}
_SHAPE_OPS = ("Shape", "Size", "Rank")
_LOOKUP = "LookupTableFindV2"
_FIRST_LENGTH = 2  # until the size of the results is known


class Vectorized:
    """A Program, run on many elements at once."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._misses = 0
        self.chunk_length = _FIRST_LENGTH

    @classmethod
    def of(cls, program: Program) -> Vectorized | None:
        """None if some step has no rule."""
        for step in program.steps:
            if step.guard or not (step.op in _SHAPE_OPS or _rule(step)):
                fallbacks.report(fallbacks.Cause.NOT_VECTORIZED, "no rule", step.origin)
                return None
        return cls(program)

    def __call__(self, chunk: Chunk, captured: Arrays) -> Chunk | None:
        """The results for all the elements, or None if they must go one at a time."""
        self._misses += 1
        if self._misses.bit_count() > 1:  # results of unequal shapes fail every time, so try ever more seldom
            return None
        program, count = self._program, length(chunk)
        values = {**program.constants, **dict(zip(program.feeds, (*chunk, *captured), strict=True))}
        many = set(program.feeds[: len(chunk)])
        for step in program.steps:
            inputs, flags = [values[value] for value in step.inputs], [value in many for value in step.inputs]
            try:
                if step.op in _SHAPE_OPS or not any(flags):
                    outputs = _run(step, _first(inputs, flags))
                else:
                    outputs = _rule(step)(step, inputs, flags)
                    many.update(step.outputs)
            except (*INPUT_ERRORS, OpError) as error:
                fallbacks.report(fallbacks.Cause.NOT_VECTORIZED, str(error), step.origin)
                return None
            values.update(zip(step.outputs, outputs, strict=True))
        self._misses = 0
        self.chunk_length = fitting_length(max(values[value].nbytes for value in many) // count)
        return tuple(values[value] if value in many else _repeated(values[value], count) for value in program.fetches)


def _rule(step: Step) -> Any:
    if step.origin.type == _LOOKUP:
        return _along(1)
    if "function" in step.attrs:
        return _host_rule if hasattr(step.attrs["function"], "for_many") else None
    return _RULES.get(step.op)


def _run(step: Step, inputs: Arrays, op: str = "") -> Arrays:
    if step.origin.type == _LOOKUP:  # a mutable table may change before a later element is needed
        _require(not inputs[0].item().is_mutable)
    if "function" in step.attrs:
        return _listed(step.attrs["function"](*inputs))
    if (outputs := try_on_host(op or step.op, inputs, step.attrs)) is None:
        raise NotImplementedError("the kernel refuses these inputs")
    return outputs


def _listed(outputs: Any) -> Arrays:
    return [outputs] if isinstance(outputs, np.ndarray) else outputs


def _require(condition: bool) -> None:
    if not condition:
        raise NotImplementedError("the rule does not cover these inputs")


def _require_only(position: int, flags: Sequence[bool]) -> None:
    _require(flags[position] and sum(flags) == 1)


def _first(inputs: Arrays, flags: Sequence[bool]) -> list[np.ndarray]:
    return [array[0, ...] if is_many else array for array, is_many in zip(inputs, flags, strict=True)]


def _repeated(array: np.ndarray, count: int) -> np.ndarray:
    return np.broadcast_to(array, (count, *array.shape))


def _elementwise(step: Step, inputs: Arrays, flags: Sequence[bool], op: str = "") -> Arrays:
    rank = max(array.ndim for array in _first(inputs, flags))
    aligned = [
        np.expand_dims(array, tuple(range(1, rank + 2 - array.ndim))) if is_many else array
        for array, is_many in zip(inputs, flags, strict=True)
    ]
    _run(step, _first(inputs, flags))  # some ops broadcast less than NumPy would
    outputs = _run(step, aligned, op)
    _require(outputs[0].ndim == rank + 1)  # not so for Equal of shapes that do not fit
    return outputs


def _select(step: Step, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
    condition, x, _ = _first(inputs, flags)
    _require(condition.shape in ((), x.shape))
    return _elementwise(step, inputs, flags, "SelectV2")


def _reshaping(step: Step, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
    _require_only(0, flags)
    return [inputs[0].reshape(len(inputs[0]), *_run(step, _first(inputs, flags))[0].shape)]


def _moving(step: Step, inputs: Arrays, flags: Sequence[bool], moved: slice | None = None) -> Arrays:
    """Run the kernel on the numbers of one element's items, and fetch those items from every element."""
    positions = range(len(inputs))[moved or _MOVED[step.op]]
    _require(sum(flags[position] for position in positions) == sum(flags))
    count, numbered, flats, start = len(inputs[flags.index(True)]), _first(inputs, flags), [], 0
    for position in positions:
        one = numbered[position]
        flats.append((inputs[position] if flags[position] else _repeated(one, count)).reshape(count, one.size))
        numbered[position] = np.arange(start, start + one.size).reshape(one.shape)
        start += one.size
    items = flats[0] if len(flats) == 1 else np.concatenate(flats, axis=1)
    return [items.take(numbers, axis=1) for numbers in _run(step, numbered)]


def _along(position: int) -> Rule:
    """The rule for an op whose results begin with the axes of one input."""

    def rule(step: Step, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
        _require_only(position, flags)
        _require(step.attrs.get("axis", -1) == -1)
        return _run(step, inputs)

    return rule


def _gather(step: Step, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
    if flags[0]:
        return _moving(step, inputs, flags, slice(0, 1))
    _require(inputs[2].tolist() == 0 and not step.attrs.get("batch_dims"))
    return _along(1)(step, inputs, flags)


def _host_rule(step: Step, inputs: Arrays, flags: Sequence[bool]) -> Arrays:
    """A host function offers `for_many`, which takes one more axis on its first input."""
    _require_only(0, flags)
    return _listed(step.attrs["function"].for_many(*inputs))


_RULES: dict[str, Rule] = {
    **dict.fromkeys(_ELEMENTWISE.split(), _elementwise),
    **dict.fromkeys(("Reshape", "ExpandDims", "Squeeze", "EnsureShape"), _reshaping),
    **dict.fromkeys(_MOVED, _moving),
    **{"Select": _select, "OneHot": _along(0), "GatherV2": _gather, "Copy": _elementwise},
}
