"""Segments that hold loops. Where shapes and a few integers settle how often each turns, a trace has all the turns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..backend import Block, Branch
from ..cpu import arrays
from ..kernels import KERNELS
from ..placement import all_steps
from ..plan import Plan
from ..program import Program, Step
from ..shape_arithmetic import SMALL, is_count, shape_steps
from .recorder import Untraceable
from .segment import Segment, Specializer
from .tracing import Tracer

_AFTER_BRANCHES = ("Merge", "MergeIndex")  # their inputs may have no value, and so no shape
_MAX_STEPS = 20_000  # once unrolled, which bounds the pause to trace them
_MAX_ALWAYS = 8  # shapes that the mode ALWAYS unrolls. It does not wait to see which come again.


def with_loops_unrolled(owner: Specializer, span: range, ordinary: Callable[[range], list[Block]]) -> list[Block]:
    """Blocks for the steps under one guard. `ordinary` gives the blocks that leave the loops as they are."""
    steps, program = owner.steps, owner.plan.program
    loops = [steps[index] for index in span if steps[index].op == "While"]
    inner = (step for loop in loops for _, step in all_steps(loop.attrs["body"]))
    gpus = {step.device for step in inner if owner.plan.backends[step.device].kind == "GPU"}
    if not loops or len(gpus) > 1:
        return ordinary(span)
    device, limits = gpus.pop() if gpus else loops[0].device, _limits(owner, loops)
    blocks, done = [], span.start
    for part in _stretches(owner, span, device, limits):
        made = {value for index in part for value in steps[index].outputs}
        crossing = {value for index in part for value in steps[index].inputs} - made - program.constants.keys()
        crossing |= {value for value in made if owner.plan.last_use[value] >= part.stop}
        if any(steps[index].op == "While" for index in part) and not any(program.dtypes[v].hasobject for v in crossing):
            segment = UnrolledSegment(owner, part, device, limits, ordinary(part))
            blocks += [
                *ordinary(range(done, part.start)),
                owner.plan.backends[device].entered(segment, steps[part[-1]]),
            ]
            done = part.stop
    return blocks + ordinary(range(done, span.stop))


def _limits(owner: Specializer, loops: Sequence[Step]) -> set[int]:
    """The integers from feeds or data that the loops' conditions follow from, such as the longest sequence's length."""
    program, wanted = owner.plan.program, set[int]()
    for loop in loops:
        condition = loop.attrs["condition"]
        tested = {value for step in condition.steps for value in step.inputs}
        wanted.update(value for value, feed in zip(loop.inputs, condition.feeds, strict=True) if feed in tested)
    for step in reversed(owner.steps):
        is_arithmetic = step.inputs and not (step.stateful or KERNELS[step.op].opaque)
        if is_arithmetic and wanted.intersection(step.outputs) and all(is_count(program, v) for v in step.inputs):
            wanted = wanted.difference(step.outputs).union(step.inputs)
    return {value for value in wanted - owner.shape_values if is_count(program, value)}


def _stretches(owner: Specializer, span: range, device: str, limits: set[int]) -> Iterator[range]:
    """The longest runs of steps that could be traced. Each starts after the values that it must know."""
    start, computed, dtypes = span.start, set[int](), owner.plan.program.dtypes
    known = {*owner.plan.program.constants, *owner.shape_values, *limits}  # and, with luck, counts that follow
    for index in span:
        step = owner.steps[index]
        kernel = KERNELS[step.op]
        if step.op in _AFTER_BRANCHES:
            fits = False
        elif kernel.unrolls:
            fits = all(_may_unroll(each) for part in _programs(step).values() for _, each in all_steps(part))
        else:
            is_bookkeeping = all(dtypes[value].kind in "ib" for value in step.outputs) and not step.stateful
            fits = owner.is_traceable(step) and (step.device == device or index in owner.folded or is_bookkeeping)
            if any(step.inputs[at] in computed for at in kernel.host_positions(len(step.inputs))):
                yield range(start, index)
                start, computed = index, set()
        counts = [value for value in step.outputs if dtypes[value].kind in "ib"]
        if step.op == "While" or kernel.host_outputs or (not step.stateful and known.issuperset(step.inputs)):
            known.update(counts)
        computed.update(value for value in step.outputs if value not in known)
        if not fits or not (kernel.unrolls or limits.isdisjoint(step.outputs)):
            yield range(start, index)
            start, computed = index + 1, set()
    yield range(start, span.stop)


def _programs(step: Step) -> dict[str, Program]:
    return {name: each for name, each in step.attrs.items() if isinstance(each, Program)}


def _may_unroll(step: Step) -> bool:
    return KERNELS[step.op].unrolls or not (KERNELS[step.op].opaque or KERNELS[step.op].host_only)


class UnrolledSegment(Segment):
    """Until it is hot, and if it cannot be traced, its loops turn in Python around their own compiled bodies."""

    def __init__(self, owner: Specializer, span: range, device: str, limits: set[int], ordinary: list[Block]) -> None:
        super().__init__(owner, span, device, limits)
        self._plain = Branch((), ordinary)

    def _is_hot(self, key: Any, runs: int, seconds: float, steps: int) -> bool:
        if self._always:
            return key in self._compiled or len(self._compiled) < _MAX_ALWAYS
        return steps <= _MAX_STEPS and super()._is_hot(key, runs, seconds, steps)

    def _split(self, index: int) -> None:
        self._parts = [self._plain]

    def _new_tracer(self) -> Tracer:
        return _UnrollingTracer(self._owner.plan, self._device)


class _UnrollingTracer(Tracer):
    """Also works out counters and predicates, and fills real stacks and TensorArrays with traced arrays."""

    def __init__(self, plan: Plan, device: str) -> None:
        super().__init__(plan)
        self._device, self._steps_left = device, _MAX_STEPS
        self._is_on_cpu = plan.backends[device].kind == "CPU"

    def record(self, step: Step) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise Untraceable("too many turns")
        kernel, is_here = KERNELS[step.op], step.device == self._device
        if kernel.unrolls:
            self._recorder.step = step
            loops = {name: self._turn(each) for name, each in _programs(step).items()}
            function = kernel.bind(
                self._xp if is_here else arrays, self._plan.attrs(step._replace(attrs={**step.attrs, **loops}))
            )
            self._keep(step, function(*map(self._value, step.inputs)))
        elif not is_here or (self._is_on_cpu and self._is_known_count(step)):
            if step.stateful or "variable" in step.attrs:
                raise Untraceable("state on another device")
            self.fold(step)
        else:
            super().record(step)

    def _is_known_count(self, step: Step) -> bool:
        inputs, dtypes = [self._value(value) for value in step.inputs], self._plan.program.dtypes
        is_known = all(isinstance(each, np.ndarray) and each.size <= SMALL for each in inputs)
        return is_known and bool(inputs) and not step.stateful and all(dtypes[v].kind in "ib" for v in step.outputs)

    def _turn(self, program: Program) -> Callable[[Sequence[Any]], list[Any]]:
        plan = self._plan.inner(program)
        folded = shape_steps(plan.program)

        def turn(feeds: Sequence[Any]) -> list[Any]:
            outer = self._plan, self.values
            self._plan, self.values = plan, dict(zip(plan.program.feeds, feeds, strict=True))
            for index, step in enumerate(plan.program.steps):
                if all(self._value(v) is not None and bool(self._value(v)) is outcome for v, outcome in step.guard):
                    (self.fold if index in folded else self.record)(step)
            fetched = [self._value(value) for value in plan.program.fetches]
            self._plan, self.values = outer
            return fetched

        return turn
