"""Segments that span loops and branches.

Where shapes and a few small values settle the way through them, a trace has every turn and just the branches taken.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..backends.base import Block, Branch
from ..interpreter.plan import Plan, Values
from ..ir.program import Program, Step
from ..kernels import KERNELS
from ..kernels.host import arrays
from ..passes.placement import all_steps
from ..passes.shape_folding import SMALL, is_count, shape_steps
from ..support import fallbacks
from ..support.fallbacks import Cause
from .hotness import History
from .recorder import Untraceable
from .segment import Segment, Specializer
from .traced_array import TracedArray
from .tracing import Tracer

_MAX_STEPS = 20_000  # once unrolled, which bounds the pause to trace them
_MAX_ALWAYS = 8  # shapes that the mode ALWAYS unrolls. It does not wait to see which come again.


def unrolled_blocks(owner: Specializer, ordinary: Callable[[range], list[Block]]) -> list[Block]:
    """The blocks of a program. `ordinary` gives those that leave the loops and branches of some steps as they are."""
    steps, plan = owner.steps, owner.plan
    if not any(map(_steers, steps)):
        return ordinary(range(len(steps)))
    devices = {step.device for _, step in all_steps(plan.program)}
    gpus = [device for device in devices if plan.backends[device].kind == "GPU"]
    device, limits = gpus[0] if gpus else min(devices), _limits(owner)
    blocks, done = [], 0
    for part in _stretches(owner, device, limits) if len(gpus) < 2 else ():
        made = {value for index in part for value in steps[index].outputs}
        crossing = {value for index in part for value in steps[index].inputs} - made - plan.program.constants.keys()
        crossing |= {value for value in made if plan.last_use[value] >= part.stop}
        is_divided = len({steps[index].guard for index in part}) > 1 or any(steps[i].op == "While" for i in part)
        if is_divided and not any(plan.program.dtypes[value].hasobject for value in crossing):
            segment = UnrolledSegment(owner, part, device, limits, ordinary(part))
            blocks += [*ordinary(range(done, part.start)), plan.backends[device].entered(segment, steps[part[-1]])]
            done = part.stop
    return blocks + ordinary(range(done, len(steps)))


def _steers(step: Step) -> bool:
    return step.op == "While" or bool(step.guard)


def _limits(owner: Specializer) -> set[int]:
    """The predicates, and the integers from feeds or data that end the loops, such as the longest sequence's length."""
    program, wanted = owner.plan.program, set[int]()
    for step in reversed(owner.steps):
        is_arithmetic = step.inputs and not (step.stateful or KERNELS[step.op].opaque)
        if is_arithmetic and wanted.intersection(step.outputs) and all(is_count(program, v) for v in step.inputs):
            wanted.difference_update(step.outputs)
            wanted.update(step.inputs)
        elif step.op == "While":
            condition = step.attrs["condition"]
            tested = {value for each in condition.steps for value in each.inputs}
            wanted.update(value for value, feed in zip(step.inputs, condition.feeds, strict=True) if feed in tested)
    predicates = {predicate for step in owner.steps for predicate, _ in step.guard}
    return {value for value in wanted if is_count(program, value)} | predicates


def _stretches(owner: Specializer, device: str, limits: set[int]) -> Iterator[range]:
    """The longest runs of steps that could be traced. Each starts after the values that it must know."""
    start, computed, dtypes = 0, set[int](), owner.plan.program.dtypes
    known = {*owner.plan.program.constants, *owner.shape_values, *limits}  # and, with luck, counts that follow
    in_branches: dict[int, int] = {}  # the step that gives each value which may be absent
    for index, step in enumerate(owner.steps):
        kernel = KERNELS[step.op]
        if kernel.unrolls:
            fits = all(_may_unroll(each) for part in _programs(step).values() for _, each in all_steps(part))
        else:
            is_bookkeeping = all(dtypes[value].kind in "ib" for value in step.outputs) and not step.stateful
            fits = owner.is_traceable(step) and (step.device == device or index in owner.folded or is_bookkeeping)
            if any(step.inputs[at] in computed for at in kernel.host_positions(len(step.inputs))):
                yield range(start, index)
                start, computed = index, set()
        fits &= all(in_branches.get(value, start) >= start for value in step.uses)
        in_branches.update(dict.fromkeys(step.outputs if step.guard else (), index))
        if step.op == "While" or kernel.host_outputs or (not step.stateful and known.issuperset(step.inputs)):
            known.update(value for value in step.outputs if dtypes[value].kind in "ib")
        computed.update(value for value in step.outputs if value not in known)
        settles_a_limit = not (kernel.unrolls or index in owner.folded or limits.isdisjoint(step.outputs))
        if not fits or settles_a_limit:
            yield range(start, index)
            start, computed = index + 1, set()
    yield range(start, len(owner.steps))


def _programs(step: Step) -> dict[str, Program]:
    return {name: each for name, each in step.attrs.items() if isinstance(each, Program)}


def _may_unroll(step: Step) -> bool:
    return KERNELS[step.op].unrolls or not (KERNELS[step.op].opaque or KERNELS[step.op].host_only)


class UnrolledSegment(Segment):
    """Until it is hot, and if it cannot be traced, Python steers its loops and branches between smaller segments."""

    def __init__(self, owner: Specializer, span: range, device: str, limits: set[int], ordinary: list[Block]) -> None:
        super().__init__(owner, span, device, limits)
        self._ordinary = Branch((), ordinary)

    def _interpret(self, values: Values, history: History) -> None:
        clock = self._clock
        seconds_before, steps_before = clock.seconds, clock.nested_steps
        self._ordinary.run(values)
        history.runs += 1
        history.seconds_per_run += (clock.seconds - seconds_before - history.seconds_per_run) / history.runs
        history.steps_per_run = len(self._span) + clock.nested_steps - steps_before
        if history.runs == 1 and history.steps_per_run > _MAX_STEPS:
            self._report(Cause.LONG_LOOP)

    def _is_hot(self, history: History) -> bool:
        if self._always:
            return len(self._compiled) < _MAX_ALWAYS
        return history.steps_per_run <= _MAX_STEPS and super()._is_hot(history)

    def _split(self, index: int, error: Untraceable) -> list[Block]:
        fallbacks.report(error.cause, f"while unrolling: {error}", self._owner.steps[index].origin)
        return [self._ordinary]

    def _new_tracer(self) -> Tracer:
        return _UnrollingTracer(self._owner.plan, self._device)


class _TooLong(Untraceable):
    cause = Cause.LONG_LOOP


class _UnrollingTracer(Tracer):
    """Also works out counters and predicates, and fills real stacks and TensorArrays with traced arrays."""

    def __init__(self, plan: Plan, device: str) -> None:
        super().__init__(plan)
        self._device, self._steps_left = device, _MAX_STEPS
        self._is_on_cpu = plan.backends[device].kind == "CPU"

    def follow(self, step: Step, is_shape_step: bool) -> None:
        if all(self._value(value) is not None and bool(self._value(value)) is outcome for value, outcome in step.guard):
            super().follow(step, is_shape_step)

    def record(self, step: Step) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise _TooLong(f"more than {_MAX_STEPS} steps")
        kernel, is_here = KERNELS[step.op], step.device == self._device
        if kernel.unrolls:
            self._recorder.step = step
            loops = {name: self._iteration(each, step) for name, each in _programs(step).items()}
            function = kernel.bind(
                self._xp if is_here else arrays, self._plan.attrs(step._replace(attrs={**step.attrs, **loops}))
            )
            self._keep(step, function(*map(self._value, step.inputs)))
        elif not is_here or (self._is_on_cpu and self._is_known_count(step)):
            if step.stateful or "variable" in step.attrs:
                raise Untraceable("state on another device")
            if not kernel.shape_only and any(isinstance(self._value(value), TracedArray) for value in step.inputs):
                raise Untraceable("the host computes with a value that is not known")
            self.fold(step)
        else:
            super().record(step)

    def _is_known_count(self, step: Step) -> bool:
        inputs, dtypes = [self._value(value) for value in step.inputs], self._plan.program.dtypes
        is_known = all(isinstance(each, np.ndarray) and each.size <= SMALL for each in inputs)
        return is_known and bool(inputs) and not step.stateful and all(dtypes[v].kind in "ib" for v in step.outputs)

    def _iteration(self, program: Program, loop: Step) -> Callable[[Sequence[Any]], list[Any]]:
        plan = self._plan.inner(program, loop)
        folded = shape_steps(plan.program)

        def iteration(feeds: Sequence[Any]) -> list[Any]:
            outer = self._plan, self.values
            self._plan, self.values = plan, dict(zip(plan.program.feeds, feeds, strict=True))
            for index, step in enumerate(plan.program.steps):
                self.follow(step, index in folded)
            fetched = [self._value(value) for value in plan.program.fetches]
            self._plan, self.values = outer
            return fetched

        return iteration
