"""Gives a trace's buffers their places in one block of memory: a linear scan of their live ranges, with best fit."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from ..support.sizes import bound
from .trace import ArenaPlan, Trace
from .views import Role


def plan_arena(
    trace: Trace, alignment: int, holds_ends: bool = False, gaps: Sequence[tuple[int, int]] = (), end: int = 0
) -> Trace:
    """The trace with a place for each temporary.

    With `holds_ends`, the inputs that it reads are placed too, from the start, and its outputs, to the end.
    The block grows from `end`. Below that, only the `gaps` are free: (start, stop), in order.
    """
    roles = (Role.TEMPORARY, Role.INPUT, Role.OUTPUT) if holds_ends else (Role.TEMPORARY,)
    touched = [
        dict.fromkeys(view.buffer for view in each.reads + each.writes if view.buffer.role in roles)
        for each in trace.statements
    ]
    outputs = trace.outputs if holds_ends else ()
    last_use = {buffer: index for index, buffers in enumerate(touched) for buffer in buffers}
    last_use.update(dict.fromkeys(outputs, len(touched)))
    space = _Space(alignment, gaps, end)
    offsets = {buffer: space.take(bound(buffer.nbytes)) for buffer in trace.inputs if buffer in last_use}
    for index, buffers in enumerate(touched):
        offsets.update({buffer: space.take(bound(buffer.nbytes)) for buffer in buffers if buffer not in offsets})
        for buffer in buffers:
            if last_use[buffer] == index:
                space.give_back(offsets[buffer], bound(buffer.nbytes))
    for buffer in outputs:
        offsets.setdefault(buffer, 0)  # an empty output is never written
    return replace(trace, arena=ArenaPlan(space.end, offsets))


class _Space:
    """A best-fit allocator over a block that grows as needed."""

    def __init__(self, alignment: int, gaps: Sequence[tuple[int, int]], end: int) -> None:
        self._alignment = alignment
        self._gaps = list(gaps)
        self.end = end

    def take(self, size: int) -> int:
        size += -size % self._alignment
        fitting = [(stop - start, index) for index, (start, stop) in enumerate(self._gaps) if stop - start >= size]
        if not fitting:
            start = self._gaps.pop()[0] if self._gaps and self._gaps[-1][1] == self.end else self.end
            self.end = start + size
            return start
        index = min(fitting)[1]
        start, stop = self._gaps[index]
        self._gaps[index : index + 1] = [(start + size, stop)] if start + size < stop else []
        return start

    def give_back(self, start: int, size: int) -> None:
        stop = start + size + -size % self._alignment
        index = bisect_left(self._gaps, (start, stop))
        if index < len(self._gaps) and self._gaps[index][0] == stop:
            stop = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        self._gaps.insert(index, (start, stop))
