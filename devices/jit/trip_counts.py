"""Recognises counted loops, whose number of iterations follows from their inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..interpreter.plan import Plan, Run
from ..ir.program import Instruction, Program, While
from ..passes.shape_folding import is_count

# For `counter OP bound`: the direction in which the counter nears the bound, and whether it may reach it.
_COMPARISONS = {"Less": (1, False), "LessEqual": (1, True), "Greater": (-1, False), "GreaterEqual": (-1, True)}
_SIGNS = {"Add": 1, "AddV2": 1, "Sub": -1}


class _Test(NamedTuple):
    counter: int  # its position among the loop's inputs
    step: int
    is_inclusive: bool


@dataclass
class CountedLoop:
    """A loop that goes on while each of some counters is short of a bound that the loop does not change."""

    plan: Plan
    loop: Instruction
    tests: Sequence[_Test]
    bounds: Program  # from the loop's inputs to each test's bound

    @cached_property
    def _find_bounds(self) -> Run:
        return self.plan.iteration(self.bounds, self.loop)

    def trips(self, inputs: Sequence[np.ndarray]) -> int:
        """How many iterations are sure to follow."""
        counts = []
        for (counter, step, is_inclusive), bound in zip(self.tests, self._find_bounds(inputs), strict=True):
            if inputs[counter].ndim or bound.ndim:  # a condition must be a scalar, and will say so
                return 0
            distance = (int(bound) - int(inputs[counter])) * (1 if step > 0 else -1) + is_inclusive
            counts.append(max(-(-distance // abs(step)), 0))
        return min(counts)


def counted_loop(plan: Plan, loop: Instruction) -> CountedLoop | None:
    """The counters and bounds of a loop; None if anything else has a say in its end."""
    form = loop.form
    assert isinstance(form, While)
    condition = form.condition
    if len(condition.fetches) > 1 or any(each.effects.stateful or each.guard for each in condition.instructions):
        return None
    carried = len(form.body.fetches)
    changing = set(condition.feeds[:carried])
    tested: dict[int, Instruction] = {}
    invariant = []
    for instruction in condition.instructions:
        if changing.isdisjoint(instruction.inputs):
            invariant.append(instruction)
        else:
            changing.update(instruction.outputs)
            tested.update(dict.fromkeys(instruction.outputs, instruction))
    steps = counter_steps(form.body)
    counters = {feed: at for at, feed in enumerate(condition.feeds) if at in steps}
    tests = []
    bounds = []
    pending = [condition.fetches[0]]
    while pending:
        if (test := tested.get(pending.pop())) is None:
            return None
        if test.form.op == "LogicalAnd":
            pending += test.inputs
            continue
        if test.form.op not in _COMPARISONS:
            return None
        direction, is_inclusive = _COMPARISONS[test.form.op]
        counter, bound = test.inputs
        if bound in counters:
            counter, bound, direction = bound, counter, -direction
        if counter not in counters or bound in changing or steps[counters[counter]] * direction <= 0:
            return None
        tests.append(_Test(counters[counter], steps[counters[counter]], is_inclusive))
        bounds.append(bound)
    return CountedLoop(plan, loop, tests, replace(condition, instructions=tuple(invariant), fetches=tuple(bounds)))


def counter_steps(body: Program) -> dict[int, int]:
    """By position, the carried integers to which each iteration adds a constant, with that constant."""
    producers = {value: each for each in body.instructions for value in each.outputs}
    steps = {}
    for position, (feed, fetch) in enumerate(zip(body.feeds, body.fetches, strict=False)):
        update = producers.get(fetch)
        if update and update.form.op in _SIGNS and not update.guard and is_count(body, feed):
            first, second = update.inputs
            if update.form.op != "Sub" and second == feed:
                first, second = second, first
            if first == feed and second in body.constants and body.constants[second].ndim == 0:
                steps[position] = _SIGNS[update.form.op] * int(body.constants[second])
    return steps
