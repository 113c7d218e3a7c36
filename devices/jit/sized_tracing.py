"""Traces a segment or an iteration once for many shapes. A shape, as a value, is an array of ints and Sizes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..codegen.recorder import Untraceable
from ..codegen.sized_recorder import SizedRecorder
from ..codegen.trace import Trace
from ..codegen.traced_array import TracedArray
from ..codegen.views import Buffer, Role, Shape, View, divide_up
from ..interpreter.plan import Plan
from ..ir.program import Instruction
from ..kernels import kernel_of
from ..kernels.xp import Array
from ..support.sizes import COUNT_DTYPES, Integer, NotConstant, Size, Symbols, are_constant
from .iterations import Iteration, IterationTracer, RollableLoop
from .tracing import Tracer

# The kernels of these only move elements, so they take arrays of objects as they are.
_MOVES = frozenset(
    {
        *("Identity", "Reshape", "ExpandDims", "Squeeze", "Slice", "StridedSlice", "GatherV2", "Fill"),
        *("Pack", "Unpack", "Concat", "ConcatV2", "ConcatOffset"),
        *("KeptShape", "BroadcastArgs", "BroadcastGradientArgs"),
    }
)
_ARITHMETIC: dict[str, np.ufunc] = {  # on objects, these use Python's operators
    **{"Add": np.add, "AddV2": np.add, "Sub": np.subtract, "Neg": np.negative, "Mul": np.multiply},
    **{"FloorDiv": np.floor_divide, "FloorMod": np.remainder, "Maximum": np.maximum, "Minimum": np.minimum},
    **{"Equal": np.equal, "NotEqual": np.not_equal, "Less": np.less, "LessEqual": np.less_equal},
    **{"Greater": np.greater, "GreaterEqual": np.greater_equal},
}
_REDUCTIONS: dict[str, np.ufunc] = {"Prod": np.multiply, "Sum": np.add}


class SizedTracer(Tracer):
    """Does arithmetic on shapes with Sizes, as far as they allow. The rest is left to the launch."""

    def __init__(self, plan: Plan, symbols: Symbols) -> None:
        self._sized = SizedRecorder(symbols)
        super().__init__(plan, self._sized)
        self._symbols = symbols

    @property
    def parameters(self) -> list[np.ndarray]:
        """The Sizes that the trace computes with. They are its last inputs, as int64."""
        return list(self._sized.parameters.values())

    def follow(self, instruction: Instruction, is_shape_arithmetic: bool) -> None:
        try:
            self._follow(instruction, is_shape_arithmetic)
        except (AttributeError, TypeError) as error:  # a Size has only a part of what an int has
            raise Untraceable(str(error)) from error
        self.values.update({value: self._plain(value) for value in instruction.outputs})

    def _follow(self, instruction: Instruction, is_shape_arithmetic: bool) -> None:
        op = instruction.form.op
        kernel = kernel_of(instruction)
        inputs = [self._value(value) for value in instruction.inputs]
        is_known = not any(isinstance(each, TracedArray) for each in inputs)
        has_sizes = any(map(self._has_sizes, instruction.inputs))
        if op in ("Shape", "ShapeN", "Size"):
            self._keep(instruction, [np.array(math.prod(x.shape) if op == "Size" else x.shape, object) for x in inputs])
        elif op == "Range" and has_sizes and is_known:
            self._keep(instruction, self._range(instruction, *(each.item() for each in inputs)))
        elif not (is_shape_arithmetic and (is_known or kernel.shape_only)):
            self.record(instruction)
        elif not has_sizes or op in _MOVES or kernel.shape_only or kernel.only_checks:
            try:
                self.fold(instruction)
            except NotConstant:  # as when a Size is the length of the result
                self.record(instruction)
        elif (result := self._computed(instruction, inputs)) is not None:
            self._keep(instruction, np.array(result, object))
        else:
            self.record(instruction)

    def _computed(self, instruction: Instruction, inputs: Sequence[np.ndarray]) -> object:
        """The result of arithmetic on Sizes, or None if that must be left to the launch."""
        op = instruction.form.op
        if op in _ARITHMETIC:
            return _ARITHMETIC[op](*(each.astype(object) for each in inputs))
        if op in _REDUCTIONS:
            axes = tuple(map(int, inputs[1].flat))
            return _REDUCTIONS[op].reduce(inputs[0], axes, keepdims=self._plan.arguments(instruction)["keep_dims"])
        return inputs[0] if op == "Cast" and self._dtype(instruction.outputs[0]) in COUNT_DTYPES else None

    def _range(self, instruction: Instruction, start: int, limit: int, delta: int) -> Array:
        if delta <= 0 or limit < start:
            raise Untraceable("a range that does not rise")
        steps = self._xp.arange(divide_up(limit - start, delta), dtype=self._dtype(instruction.outputs[0]))
        return steps * delta + start

    def _dtype(self, value: int) -> np.dtype:
        return self._plan.program.dtypes[value]

    def _has_sizes(self, value: int) -> bool:
        array = self._value(value)
        return isinstance(array, np.ndarray) and array.dtype.hasobject and not self._dtype(value).hasobject

    def _plain(self, value: int) -> Any:
        """In the value's own dtype, if it is an array of objects with no Size."""
        array = self.values[value]
        return array.astype(self._dtype(value)) if self._has_sizes(value) and are_constant(*array.flat) else array

    def _operand(self, value: int) -> Array:
        return self._xp.asarray(super()._operand(value), self._dtype(value) if self._has_sizes(value) else None)

    def _trace_of(self, outputs: list[Buffer]) -> Trace:
        self._symbols.stop_guarding()
        arrays = [view for each in self._recorder.statements for view in each.reads + each.writes]
        arrays += [each for each in self.values.values() if each is not None]
        sizes: set[Integer] = {size for each in arrays for size in each.shape}
        for size in sizes:  # the recorder has taken none for 0 or 1
            if isinstance(size, Size) and size < 2:
                raise NotConstant(f"the size {size} is less than 2")
            self._symbols.require_at_least(size, 2)
        self._inputs += self._sized.parameters
        return replace(super()._trace_of(outputs), is_sized=True)


class SizedSegmentTracer(SizedTracer):
    """The known values that are not among the `counts` become inputs, which follow those of an ordinary trace."""

    def __init__(
        self, plan: Plan, symbols: Symbols, shapes: Mapping[int, Shape], counts: Mapping[int, np.ndarray]
    ) -> None:
        super().__init__(plan, symbols)
        self._shapes = shapes
        self._counts = counts
        self._fed: list[Buffer] = []

    def add_input(self, value: int, array: Array) -> None:
        self.values[value] = self._new_input(array.dtype, self._shapes[value])

    def add_known(self, value: int, array: np.ndarray) -> None:
        if value in self._counts:
            self.values[value] = self._counts[value]
        else:
            self._fed.append(Buffer(array.dtype, self._shapes[value], Role.INPUT))
            self.values[value] = TracedArray(self._recorder, self._fed[-1].whole())

    def finish(self, wanted: Iterable[int]) -> tuple[Trace, list[np.ndarray | View]]:
        self._symbols.stop_guarding()
        self._inputs += self._fed
        return super().finish(wanted)


class SizedIterationTracer(IterationTracer, SizedTracer):
    """An operand that is not known may be a View, which gives just a dtype and a shape."""

    def __init__(self, loop: RollableLoop, symbols: Symbols) -> None:
        super().__init__(loop, symbols)

    def trace(self, operands: Sequence[Any]) -> tuple[Trace, Iteration]:
        try:
            return super().trace(operands)
        except (AttributeError, TypeError) as error:
            raise Untraceable(str(error)) from error

    def _stored(self, value: int) -> Any:
        return self._operand(value) if self._has_sizes(value) else self._value(value)
