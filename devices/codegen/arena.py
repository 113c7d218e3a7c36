"""Gives the buffers of a segment their places in one block of memory, reusing each place as soon as it is free."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from .views import Buffer, Role, View


class Arena(NamedTuple):
    """A block's size, and the offset of each buffer in it, in bytes."""

    size: int
    offsets: dict[Buffer, int]


def plan_arena(
    uses: Sequence[Iterable[View]],
    alignment: int,
    inputs: Collection[Buffer] = (),
    outputs: Collection[Buffer] = (),
    gaps: Sequence[tuple[int, int]] = (),
    end: int = 0,
) -> Arena:
    """Place the temporaries among `uses`, the views of each instruction in turn.

    `inputs` are placed too, from the start to their last use, and `outputs` from their first use to the end.
    The block grows from `end`. Below that, only the `gaps` are free: (start, stop), in order.
    """
    ends = {*inputs, *outputs}
    touched = [
        dict.fromkeys(v.buffer for v in views if v.buffer.role is Role.TEMPORARY or v.buffer in ends) for views in uses
    ]
    last_use = {buffer: index for index, buffers in enumerate(touched) for buffer in buffers}
    last_use.update(dict.fromkeys(outputs, len(uses)))
    space = _Space(alignment, gaps, end)
    offsets = {buffer: space.take(buffer.nbytes) for buffer in inputs}
    for index, buffers in enumerate(touched):
        offsets.update({buffer: space.take(buffer.nbytes) for buffer in buffers if buffer not in offsets})
        for buffer in buffers:
            if last_use[buffer] == index:
                space.give_back(offsets[buffer], buffer.nbytes)
    return Arena(space.end, dict.fromkeys(outputs, 0) | offsets)  # an empty output is never written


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
