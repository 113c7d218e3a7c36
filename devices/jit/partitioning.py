"""Cuts a Plan's instructions into segments, with the interpreter between them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property

from ..backends.base import Block
from ..codegen.expressions import C_TYPES
from ..interpreter.interpreter import Interpreter
from ..interpreter.plan import Plan
from ..ir.program import Instruction, Read
from ..kernels import kernel_of, kernel_on
from ..passes.copy_insertion import alias_bases
from ..passes.shape_folding import host_inputs, shape_arithmetic
from ..support import fallbacks
from ..support.fallbacks import Cause
from .cache import JitState
from .segment import Segment


class Partitioner:
    """Makes the blocks of one Plan, and holds the analyses that its segments share."""

    def __init__(self, plan: Plan, jit: JitState) -> None:
        self.plan = plan
        self.jit = jit
        self.instructions = plan.program.instructions
        self.folded = shape_arithmetic(plan.program)
        self.shape_values = {value for index in self.folded for value in self.instructions[index].outputs}
        self.reads = {each.outputs[0]: each for each in self.instructions if isinstance(each.form, Read)}
        self.size_cuts = 0  # made around instructions that cannot be traced with Sizes
        self._refused: dict[Hashable, str] = {}

    @cached_property
    def alias_bases(self) -> dict[int, frozenset[int]]:
        return alias_bases(self.plan.program)

    def refuse(self, index: int, reason: str) -> None:
        """Keep an instruction that could not be traced, and others like it, out of the segments made from now on."""
        self._refused[self._signature(self.instructions[index])] = reason

    def blocks(self, span: range) -> Iterator[Block]:
        """The blocks for instructions of one device, under one guard."""
        start = span.start
        is_segment = False
        computed: set[int] = set()
        for index in span:
            instruction = self.instructions[index]
            is_folded_check = index in self.folded and kernel_of(instruction).only_checks
            obstacle = None if is_folded_check else self._obstacle(instruction)
            if obstacle and not (kernel_of(instruction).unrolls or kernel_of(instruction).has_own_loop):
                fallbacks.report(*obstacle, instruction.origin)
            is_traceable = not obstacle
            # Tracing needs the value of a shape or an axis, so one that is computed from data starts a new segment.
            needs_value = not computed.isdisjoint(host_inputs(instruction))
            if index > start and (is_traceable != is_segment or needs_value):
                yield self.block(range(start, index), is_segment)
                start = index
                computed.clear()
            is_segment = is_traceable
            if is_traceable and index not in self.folded:
                computed.update(instruction.outputs)
        yield self.block(range(start, span.stop), is_segment)

    def is_traceable(self, instruction: Instruction) -> bool:
        """Whether there is hope of tracing an instruction."""
        return not self._obstacle(instruction)

    def block(self, span: range, is_traceable: bool = True) -> Block:
        """The one block for some instructions that `blocks` would not cut."""
        computing = (index not in self.folded and not kernel_of(self.instructions[index]).view for index in span)
        if is_traceable and any(computing):
            return Segment(self, span, self.instructions[span.start].device)
        return Interpreter(self.plan, span)

    def _signature(self, instruction: Instruction) -> tuple[Hashable, ...]:
        dtypes = self.plan.program.dtypes
        return instruction.form.op, *[dtypes[value] for value in instruction.inputs + instruction.outputs]

    def _obstacle(self, instruction: Instruction) -> tuple[Cause, str] | None:
        backend = self.plan.backends[instruction.device]
        kernel = kernel_on(backend.kind, instruction)
        if kernel.host_only and not kernel.compiles:
            return Cause.HOST_OP, ""
        if kernel.keeps or kernel_of(instruction).opaque:
            return Cause.DYNAMIC_OP, ""
        if kernel.opaque or not backend.has_jit:
            return Cause.BACKEND, backend.kind
        for value in instruction.inputs + instruction.outputs:
            dtype = self.plan.program.dtypes[value]
            if dtype not in C_TYPES:
                return Cause.DTYPE, "string" if dtype.hasobject else dtype.name
        reason = self._refused and self._refused.get(self._signature(instruction))
        return (Cause.UNTRACEABLE, reason) if reason else None
