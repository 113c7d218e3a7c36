"""Greedy loop fusion: merges Maps into FusedLoops, so that each element passes through memory as seldom as possible.

Statements are visited from last to first. Each may sink into a later group, as far as the first statement that must
stay after it. Nothing ever moves earlier. A temporary that stays within one loop is contracted to a scalar, and value
numbering merges a loop's equal scalars.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from .expressions import REDUCTIONS
from .trace import FusedLoop, Map, Scalar, Statement, Store, Trace
from .views import Buffer, Role, Runs, View

# Beyond these, a loop spills registers and compiles slowly.
_MAX_MAPS = 64
_MAX_STREAMS = 16
_TINY = 16  # elements: loops this small merge even if unrelated, since starting them is all that they cost
_ROUNDS = 3  # a later round joins groups that grew from separate results, such as an update and a moving average
_LITERALS = (0, 1, -1, 2, 0.5)  # other numbers stay data, so that a new rate or batch size needs no new code


class _Access(NamedTuple):
    view: View
    pattern: tuple[int, Runs]  # equal patterns meet each element in the same iteration of a loop
    how: str  # "load", "store" or "reduce"


class _Group:
    """Maps that will be one FusedLoop."""

    def __init__(self, single: Map) -> None:
        self.maps = [single]
        self.size = single.target.size
        self.cuts = {1, self.size}  # the products of the loop's trailing axes
        self.accesses: dict[Buffer, list[_Access]] = {}
        self.streams: set[Buffer] = set()  # read from memory, one element in each iteration
        self.reduced: Runs | None = None
        self.position = 0
        uses = [(view, "load") for view in single.sources]
        for view, how in (*uses, (single.target, "reduce" if single.op in REDUCTIONS else "store")):
            runs = view.runs
            trailing = 1
            for size, _ in reversed(runs):
                trailing *= size
                self.cuts.add(trailing)
            self.accesses.setdefault(view.buffer, []).append(_Access(view, (view.offset, runs), how))
            if how == "reduce":
                self.reduced = runs
            elif how == "load" and any(stride for _, stride in runs):
                self.streams.add(view.buffer)
        self.loaded = {view.buffer for view in single.sources}
        self.written = {single.target.buffer}

    def can_take(self, earlier: _Group) -> bool:
        """Whether `earlier` can run at the start of each iteration of this loop."""
        return (
            self.size == earlier.size
            and len(self.maps) + len(earlier.maps) <= _MAX_MAPS
            and len(self.streams - earlier.written | earlier.streams) <= _MAX_STREAMS
            and (self.reduced is None or earlier.reduced in (None, self.reduced))
            and all(outer % inner == 0 for inner, outer in pairwise(sorted(self.cuts | earlier.cuts)))
            and not any(
                _clash(first, second)
                for buffer, accesses in earlier.accesses.items()
                if buffer in self.written or buffer in earlier.written
                for first in accesses
                for second in self.accesses.get(buffer, ())
            )
        )

    def take(self, earlier: _Group) -> None:
        self.maps = earlier.maps + self.maps
        self.cuts |= earlier.cuts
        self.streams = self.streams - earlier.written | earlier.streams
        self.loaded |= earlier.loaded
        self.written |= earlier.written
        self.reduced = self.reduced or earlier.reduced
        for buffer, accesses in earlier.accesses.items():
            self.accesses.setdefault(buffer, []).extend(accesses)


def _clash(first: _Access, second: _Access) -> bool:
    if first.how == second.how == "load":
        return False
    if "reduce" in (first.how, second.how):
        return True
    return first.pattern != second.pattern and first.view.may_overlap(second.view)


def fuse(trace: Trace) -> Trace:
    """The same computation, with the Maps in as few FusedLoops as is worthwhile."""
    units: list[_Group | Statement] = [_Group(each) if isinstance(each, Map) else each for each in trace.statements]
    for _ in range(_ROUNDS):
        count = len(units)
        units = _sink(units)
        if len(units) == count:
            break
    users = Counter(buffer for unit in units for buffer in set.union(*_buffers(unit)))
    return trace.with_statements(_as_loop(unit, users) if isinstance(unit, _Group) else unit for unit in units)


def _buffers(unit: _Group | Statement) -> tuple[set[Buffer], set[Buffer]]:
    """The buffers that a unit reads, and those that it writes."""
    if isinstance(unit, _Group):
        return unit.loaded, unit.written
    return {view.buffer for view in unit.reads}, {view.buffer for view in unit.writes}


def _sink(units: Sequence[_Group | Statement]) -> list[_Group | Statement]:
    end = len(units)
    next_read: dict[Buffer, int] = {}
    next_write: dict[Buffer, int] = {}
    next_tiny: dict[int, int] = {}
    kept: dict[int, _Group | Statement] = {}
    for position in reversed(range(end)):
        unit = units[position]
        reads, writes = _buffers(unit)
        if isinstance(unit, _Group):
            limit = min(
                [next_write.get(each, end) for each in reads | writes] + [next_read.get(each, end) for each in writes]
            )
            siblings = sorted({next_read.get(each, end) for each in unit.streams})
            for host in _groups_at([limit, *siblings, next_tiny.get(unit.size, end)], kept):
                if host.position <= limit and host.can_take(unit):
                    host.take(unit)
                    position = host.position
                    break
            else:
                unit.position = position
                if unit.size <= _TINY:
                    next_tiny[unit.size] = position
        kept.setdefault(position, unit)
        for following, buffers in ((next_read, reads), (next_write, writes)):
            for buffer in buffers:
                following[buffer] = min(position, following.get(buffer, end))
    return list(reversed(kept.values()))


def _groups_at(positions: Sequence[int], kept: dict[int, _Group | Statement]) -> Iterator[_Group]:
    return (unit for unit in map(kept.get, dict.fromkeys(positions)) if isinstance(unit, _Group))


def _as_loop(group: _Group, users: Counter[Buffer]) -> FusedLoop:
    shape = tuple(outer // inner for inner, outer in pairwise(sorted(group.cuts)))[::-1]
    operands: dict[View, int] = {}
    scalars: dict[Scalar, int] = {}
    held: dict[View, int] = {}  # the scalar that each view holds by now
    stored: dict[View, str] = {}

    def number(scalar: Scalar) -> int:
        return scalars.setdefault(scalar, len(scalars))

    def in_loop(view: View) -> View:
        reshaped = view.reshaped(shape)
        assert reshaped is not None, "the group's cuts include those of each view"
        return reshaped

    def load(view: View) -> int:
        if view in held:
            return held[view]
        if view.buffer.role is Role.CONSTANT and not any(view.strides):
            value = view.buffer.array.flat[view.offset].item()
            if value in _LITERALS and str(value) != "-0.0":
                return number(Scalar("literal", view.dtype, number=value))
        return number(Scalar("load", view.dtype, (operands.setdefault(view, len(operands)),)))

    for op, target, sources in group.maps:
        args = tuple(load(in_loop(source)) for source in sources)
        target = in_loop(target)
        is_unchanged = op in REDUCTIONS or (op == "copy" and sources[0].dtype == target.dtype)
        held[target] = args[0] if is_unchanged else number(Scalar(op, target.dtype, args))
        stored[target] = op if op in REDUCTIONS else "store"
    stores = tuple(
        Store(how, operands.setdefault(view, len(operands)), held[view])
        for view, how in stored.items()
        if view.buffer.role is not Role.TEMPORARY or users[view.buffer] > 1
    )
    return FusedLoop(shape, tuple(operands), tuple(scalars), stores)
