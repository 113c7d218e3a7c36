"""Adds the copies that keep in-place updates, and the caller's arrays, from showing through where they should not."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from ..ir.program import Origin, Program, Step
from ..kernels import KERNELS

_NOTHING: frozenset[int] = frozenset()


def borrowed_from(program: Program) -> dict[int, frozenset[int]]:
    """For each value that may share memory with feeds or variables: those feeds, and the outputs of those reads."""
    lenders = {feed: frozenset([feed]) for feed in program.feeds}
    for step in program.steps:
        if step.op == "Read":
            lenders[step.outputs[0]] = frozenset(step.outputs)
        elif shared := [lenders[value] for value in _viewed(step) if value in lenders]:
            lenders.update(dict.fromkeys(step.outputs, shared[0] if len(shared) == 1 else _NOTHING.union(*shared)))
    return lenders


def _viewed(step: Step) -> Sequence[int]:
    """The inputs that a step's results may share memory with."""
    return _kept(step) if step.op == "While" else step.inputs if KERNELS[step.op].view else ()


def _kept(step: Step) -> Sequence[int]:
    """The inputs that a step may hold on to."""
    if step.op != "While":
        return step.inputs if KERNELS[step.op].keeps else ()
    positions = set(range(len(step.outputs)))
    for part in step.attrs.values():
        lenders = borrowed_from(part)
        held = chain(part.fetches, *map(_kept, part.steps))
        escaping = _NOTHING.union(*(lenders.get(value, ()) for value in held))
        positions.update(position for position, feed in enumerate(part.feeds) if feed in escaping)
    return [value for position, value in enumerate(step.inputs) if position in positions]


def protect_reads(program: Program, repeated: bool = False) -> Program:
    """Copy what a Read gave wherever it is still needed after the variable's next write, or is kept by a kernel.

    After a program that is `repeated`, as in a loop, any variable may be written. So it may while a kernel waits.
    """
    lenders = borrowed_from(program)
    writes: dict[str, list[int]] = defaultdict(list)
    last_use: dict[int, int] = {}
    for index, step in enumerate(program.steps):
        for name in step.writes:
            writes[name].append(index)
        for value in step.uses[len(step.inputs) * KERNELS[step.op].shape_only :]:
            last_use.update(dict.fromkeys(lenders.get(value, ()), index))
    end = len(program.steps)
    for value in chain(program.fetches, *map(_kept, program.steps)):
        last_use.update(dict.fromkeys(lenders.get(value, ()), end))
    waiting = [step for step in program.steps if "wait" in KERNELS[step.op].attr_names]
    exposed = {read for step in waiting for value in _kept(step) for read in lenders.get(value, ())}

    editor = _Editor(program)
    for index, step in enumerate(program.steps):
        if step.op == "Read" and not step.attrs.get("for_update"):
            later = writes[step.attrs["variable"]] + [end] * (repeated or step.outputs[0] in exposed)
            following = bisect_right(later, index)
            if following < len(later) and last_use.get(step.outputs[0], -1) >= later[following]:
                storage = editor.value_like(step.outputs[0])
                editor.steps.append(step._replace(outputs=(storage,)))
                step = Step("Copy", (storage,), step.outputs, {}, step.origin, step.guard, device=step.device)
        editor.steps.append(step)
    return editor.finish()


def own_fetches(program: Program, host: str) -> Program:
    """Copy the fetched values that are not new arrays, so that each is the caller's own. `host` is the CPU's name."""
    editor = _Editor(program)
    editor.steps += program.steps
    producers = {value: step for step in program.steps for value in step.outputs}
    fetches: list[int] = []
    taken: set[int] = set()
    for value in program.fetches:
        step = producers.get(value)
        if step is None or KERNELS[step.op].view or value in taken:
            origin, guard = (step.origin, step.guard) if step else (Origin("", "Fetch"), ())
            source, value = value, editor.value_like(value)
            editor.steps.append(Step("Copy", (source,), (value,), {}, origin, guard, device=host))
        taken.add(value)
        fetches.append(value)
    return replace(editor.finish(), fetches=tuple(fetches))


class _Editor:
    """New steps and values for a program."""

    def __init__(self, program: Program) -> None:
        self.steps: list[Step] = []
        self._program, self._dtypes, self._sizes = program, list(program.dtypes), list(program.sizes)

    def value_like(self, value: int) -> int:
        self._dtypes.append(self._dtypes[value])
        self._sizes.append(self._sizes[value])
        return len(self._dtypes) - 1

    def finish(self) -> Program:
        return replace(self._program, steps=tuple(self.steps), dtypes=tuple(self._dtypes), sizes=tuple(self._sizes))
