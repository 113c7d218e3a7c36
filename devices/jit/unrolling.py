"""Segments that span loops and branches.

Where shapes and a few small values decide the path, a trace has every iteration and just the branches taken.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..backends.base import Block, Values
from ..codegen.recorder import Untraceable
from ..codegen.traced_array import TracedArray
from ..interpreter.blocks import Branch
from ..interpreter.plan import Plan
from ..ir.program import Direction, Instruction, Program, Transfer, While
from ..kernels import kernel_of, kernel_on
from ..kernels.host import HOST_XP
from ..passes.shape_folding import host_inputs, is_count, shape_arithmetic
from ..support import fallbacks
from ..support.fallbacks import Cause
from .hotness import History
from .partitioning import Partitioner
from .segment import Segment
from .tracing import Tracer

MAX_INSTRUCTIONS = 20_000  # once unrolled, which bounds the pause to trace them
_MAX_HOST_ITERATIONS = 256  # of one loop. A longer one is as quick rolled or in leaps, and far quicker to build
_MAX_ALWAYS = 8  # shapes that the mode ALWAYS unrolls. It does not wait to see which come again.


def unrolled_blocks(owner: Partitioner, ordinary: Callable[[range], list[Block]]) -> list[Block]:
    """The blocks of a program. `ordinary` gives those that leave the loops and branches of a span as they are."""
    instructions = owner.instructions
    plan = owner.plan
    if not any(each.guard or _is_loop(each) for each in instructions):
        return ordinary(range(len(instructions)))
    devices = {instruction.device for _, instruction in plan.program.walk()}
    accelerators = [device for device in devices if plan.backends[device].is_accelerator]
    device = accelerators[0] if accelerators else min(devices)
    if len(accelerators) > 1 or not plan.backends[device].has_jit:
        return ordinary(range(len(instructions)))
    control_values = _control_values(plan.program)
    blocks: list[Block] = []
    done = 0
    for span in _SpanFinder(owner, device, control_values).spans():
        if _has_control_flow(instructions[span.start : span.stop]) and not _passes_objects(plan, span):
            segment = UnrolledSegment(owner, span, device, control_values, ordinary(span))
            blocks += ordinary(range(done, span.start))
            blocks.append(plan.backends[device].entered(segment, instructions[span[-1]]))
            done = span.stop
    return blocks + ordinary(range(done, len(instructions)))


def _is_loop(instruction: Instruction) -> bool:
    return isinstance(instruction.form, While) or kernel_of(instruction).has_own_loop


def _has_control_flow(instructions: Sequence[Instruction]) -> bool:
    guards = {each.guard for each in instructions}
    return len(guards) > 1 or any(map(_is_loop, instructions))


def _passes_objects(plan: Plan, span: range) -> bool:
    """Whether a string or a container enters or leaves a span."""
    instructions = plan.program.instructions[span.start : span.stop]
    made = {value for each in instructions for value in each.outputs}
    entering = {value for each in instructions for value in each.inputs} - made - plan.program.constants.keys()
    leaving = {value for value in made if plan.last_use[value] >= span.stop}
    return any(plan.program.dtypes[value].hasobject for value in entering | leaving)


def _control_values(program: Program) -> set[int]:
    """The predicates, and the integers from feeds or data that end the loops, such as the longest sequence's length."""
    wanted: set[int] = set()
    for instruction in reversed(program.instructions):
        inputs = instruction.inputs
        is_arithmetic = inputs and not (instruction.effects.stateful or kernel_of(instruction).opaque)
        if is_arithmetic and wanted.intersection(instruction.outputs) and all(is_count(program, v) for v in inputs):
            wanted.difference_update(instruction.outputs)
            wanted.update(inputs)
        elif isinstance(instruction.form, While):
            condition = instruction.form.condition
            tested = {value for each in condition.instructions for value in each.inputs}
            wanted.update(value for value, feed in zip(inputs, condition.feeds, strict=True) if feed in tested)
    predicates = {predicate for instruction in program.instructions for predicate in instruction.predicates}
    return {value for value in wanted if is_count(program, value)} | predicates


def _takes_host_arrays(instruction: Instruction, device: str) -> bool:
    """Whether an instruction needs its inputs on the host, while a trace would be made for an accelerator."""
    if isinstance(instruction.form, Transfer):
        return instruction.form.direction is Direction.UPLOAD
    kernel = kernel_of(instruction)
    return instruction.device != device and not (kernel.unrolls or kernel.shape_only)


class _SpanFinder:
    """Finds the longest runs of instructions that could be traced. Each starts after the values that it must know."""

    def __init__(self, owner: Partitioner, device: str, control_values: set[int]) -> None:
        self._owner = owner
        self._device = device
        self._control_values = control_values
        self._dtypes = owner.plan.program.dtypes
        # The values that a trace would know, and with luck the counts that follow from them.
        self._known = {*owner.plan.program.constants, *owner.shape_values, *control_values}
        self._floats_elsewhere = {
            value
            for each in owner.instructions
            if _takes_host_arrays(each, device)
            for value in each.inputs
            if self._dtypes[value].kind == "f"
        }

    def spans(self) -> Iterator[range]:
        start = 0
        unknown: set[int] = set()  # the other values that the span so far computes
        in_branches: dict[int, int] = {}  # the index of the instruction that gives each value which may be absent
        for index, instruction in enumerate(self._owner.instructions):
            if not kernel_of(instruction).unrolls and not unknown.isdisjoint(host_inputs(instruction)):
                yield range(start, index)
                start = index
                unknown.clear()
            may_lack_input = any(in_branches.get(value, start) < start for value in instruction.uses)
            if instruction.guard:
                in_branches.update(dict.fromkeys(instruction.outputs, index))
            elif isinstance(instruction.form, Transfer):  # it hands on an absent value as absent
                pairs = zip(instruction.inputs, instruction.outputs, strict=True)
                in_branches.update({copy: index for source, copy in pairs if source in in_branches})
            self._note_known(instruction)
            unknown.update(value for value in instruction.outputs if value not in self._known)
            if may_lack_input or not self._fits(index, instruction) or self._gives_control_value(index, instruction):
                yield range(start, index)
                start = index + 1
                unknown.clear()
        yield range(start, len(self._owner.instructions))

    def _fits(self, index: int, instruction: Instruction) -> bool:
        if isinstance(instruction.form, While) and not self._floats_elsewhere.isdisjoint(instruction.outputs):
            return False  # a trace would leave them on its own device
        if kernel_of(instruction).unrolls:
            return all(self._may_unroll(each) for part in instruction.programs for _, each in part.walk())
        if kernel_of(instruction).has_own_loop:
            return instruction.device == self._device
        gives_counts = all(self._dtypes[value].kind in "ib" for value in instruction.outputs)
        may_fold = index in self._owner.folded or (gives_counts and not instruction.effects.stateful)
        return self._owner.is_traceable(instruction) and (instruction.device == self._device or may_fold)

    def _may_unroll(self, instruction: Instruction) -> bool:
        kernel = kernel_on(self._owner.plan.backends[instruction.device].kind, instruction)
        return kernel.unrolls or kernel.has_own_loop or not (kernel.opaque or kernel.host_only)

    def _note_known(self, instruction: Instruction) -> None:
        follows = not instruction.effects.stateful and self._known.issuperset(instruction.inputs)
        if follows or isinstance(instruction.form, While) or kernel_of(instruction).host_outputs:
            self._known.update(value for value in instruction.outputs if self._dtypes[value].kind in "ib")

    def _gives_control_value(self, index: int, instruction: Instruction) -> bool:
        if kernel_of(instruction).unrolls or index in self._owner.folded:
            return False
        return not self._control_values.isdisjoint(instruction.outputs)


class UnrolledSegment(Segment):
    """Until it is hot, and if it cannot be traced, Python drives its loops and branches between smaller segments."""

    def __init__(self, owner: Partitioner, span: range, device: str, known: set[int], ordinary: list[Block]) -> None:
        super().__init__(owner, span, device, known)
        self._ordinary = Branch((), ordinary)
        self._any_size.forms.is_possible = False  # sizes decide its trip counts

    def _interpret(self, values: Values, history: History) -> None:
        clock = self._clock
        seconds_before = clock.seconds
        instructions_before = clock.nested_instructions
        self._ordinary.run(values)
        history.runs += 1
        history.seconds_per_run += (clock.seconds - seconds_before - history.seconds_per_run) / history.runs
        history.instructions_per_run = len(self._span) + clock.nested_instructions - instructions_before
        if history.runs == 1 and history.instructions_per_run > MAX_INSTRUCTIONS:
            self._report(Cause.LONG_LOOP)

    def _is_hot(self, history: History) -> bool:
        if self._always:
            return len(self._compiled) < _MAX_ALWAYS
        return history.instructions_per_run <= MAX_INSTRUCTIONS and super()._is_hot(history)

    def _split(self, index: int, error: Untraceable) -> list[Block]:
        fallbacks.report(error.cause, f"while unrolling: {error}", self._owner.instructions[index].origin)
        return [self._ordinary]

    def _new_tracer(self) -> Tracer:
        return _UnrollingTracer(self._owner.plan, self._device)


class _TooLong(Untraceable):
    cause = Cause.LONG_LOOP


class _UnrollingTracer(Tracer):
    """Also works out counters and predicates, and fills real stacks and TensorArrays with traced arrays."""

    def __init__(self, plan: Plan, device: str) -> None:
        super().__init__(plan)
        self._device = device
        self._instructions_left = MAX_INSTRUCTIONS
        self._is_on_host = not plan.backends[device].is_accelerator

    def follow(self, instruction: Instruction, is_shape_arithmetic: bool) -> None:
        outcomes = ((self._value(predicate), outcome) for predicate, outcome in instruction.guard)
        if all(array is not None and bool(array) is outcome for array, outcome in outcomes):
            super().follow(instruction, is_shape_arithmetic)

    def _count(self, instructions: int) -> None:
        self._instructions_left -= instructions
        if self._instructions_left < 0:
            raise _TooLong(f"more than {MAX_INSTRUCTIONS} instructions")

    def record(self, instruction: Instruction) -> None:
        self._count(1)
        if kernel_of(instruction).unrolls:
            self._run_now(instruction)
        elif instruction.device != self._device or (self._is_on_host and self._is_known_count(instruction)):
            self._fold_on_host(instruction)
        else:
            super().record(instruction)

    def _run_now(self, instruction: Instruction) -> None:
        self._recorder.instruction = instruction
        arguments = self._plan.arguments(instruction)
        if isinstance(instruction.form, While):
            arguments["condition"] = self._iteration(instruction.form.condition, instruction)
            arguments["body"] = self._iteration(instruction.form.body, instruction)
        function = kernel_of(instruction).bind(self._xp if instruction.device == self._device else HOST_XP, arguments)
        self._keep(instruction, function(*map(self._value, instruction.inputs)))

    def _fold_on_host(self, instruction: Instruction) -> None:
        if instruction.effects.stateful:
            raise Untraceable("state on another device")
        has_unknown = any(isinstance(self._value(value), TracedArray) for value in instruction.inputs)
        if has_unknown and not kernel_of(instruction).shape_only:
            raise Untraceable("the host computes with a value that is not known")
        self.fold(instruction)

    def _iteration(self, program: Program, loop: Instruction) -> Callable[[Sequence[Any]], list[Any]]:
        plan = self._plan.inner(program, loop)
        folded = shape_arithmetic(program)
        iterations = itertools.count()

        def iteration(feeds: Sequence[Any]) -> list[Any]:
            if next(iterations) > _MAX_HOST_ITERATIONS and self._is_on_host:
                raise _TooLong(f"more than {_MAX_HOST_ITERATIONS} iterations")
            outer = self._plan, self.values
            self._plan = plan
            self.values = dict(zip(program.feeds, feeds, strict=True))
            for index, instruction in enumerate(program.instructions):
                self.follow(instruction, index in folded)
            fetched = [self._value(value) for value in program.fetches]
            self._plan, self.values = outer
            return fetched

        return iteration
