"""Traces a segment once for many shapes. A shape, as a value, is then an array of objects: ints and Sizes."""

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
from ..codegen.views import Buffer, Role, View, divide_up
from ..interpreter.plan import Plan
from ..ir.program import Instruction
from ..kernels import kernel_of
from ..kernels.xp import Array
from ..support.sizes import COUNT_DTYPES, Integer, NotConstant, Size, Symbols, are_constant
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
    """`numbers` has the shape of each input, and the elements of each known value of the COUNT_DTYPES."""

    def __init__(self, plan: Plan, symbols: Symbols, numbers: Mapping[int, Sequence[Any]]) -> None:
        self._sized = SizedRecorder(symbols)
        super().__init__(plan, self._sized)
        self._symbols = symbols
        self._numbers = numbers
        self._fed: dict[int, Buffer] = {}

    @property
    def fed(self) -> list[int]:
        """The other known values. They are the inputs that follow those of an ordinary trace."""
        return list(self._fed)

    @property
    def parameters(self) -> list[np.ndarray]:
        """The Sizes that the trace computes with. They are its last inputs, as int64."""
        return list(self._sized.parameters.values())

    def add_input(self, value: int, array: Array) -> None:
        self.values[value] = self._new_input(array.dtype, tuple(self._numbers[value]))

    def add_known(self, value: int, array: np.ndarray) -> None:
        if value in self._numbers:
            self.values[value] = self._plain(value, np.array(self._numbers[value], object).reshape(array.shape))
        else:
            self._fed[value] = Buffer(array.dtype, array.shape, Role.INPUT)
            self.values[value] = TracedArray(self._recorder, self._fed[value].whole())

    def follow(self, instruction: Instruction, is_shape_arithmetic: bool) -> None:
        try:
            self._follow(instruction, is_shape_arithmetic)
        except (AttributeError, TypeError) as error:  # a Size has only a part of what an int has
            raise Untraceable(str(error)) from error
        self.values.update({value: self._plain(value, self.values[value]) for value in instruction.outputs})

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
            self.fold(instruction)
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

    def _plain(self, value: int, array: Any) -> Any:
        """In the value's own dtype, if it is an array of objects with no Size."""
        is_plain = isinstance(array, np.ndarray) and array.dtype.hasobject and are_constant(*array.flat)
        return array.astype(self._dtype(value)) if is_plain else array

    def _operand(self, value: int) -> Array:
        return self._xp.asarray(super()._operand(value), self._dtype(value) if self._has_sizes(value) else None)

    def finish(self, wanted: Iterable[int]) -> tuple[Trace, list[np.ndarray | View]]:
        self._symbols.stop_guarding()
        shapes = [view.shape for each in self._recorder.statements for view in each.reads + each.writes]
        sizes: set[Integer] = {size for shape in (*shapes, *(x.shape for x in self.values.values())) for size in shape}
        for size in sizes:  # the recorder has taken none for 0 or 1
            if isinstance(size, Size) and size < 2:
                raise NotConstant(f"the size {size} is less than 2")
            self._symbols.require_at_least(size, 2)
        trace, results = super().finish(wanted)
        inputs = [*trace.inputs, *self._fed.values(), *self._sized.parameters]
        return replace(trace, inputs=inputs, is_sized=True), results
