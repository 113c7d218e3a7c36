"""Greedy fusion of groups.

Units are visited from last to first. Each group may sink into a later one, as far as the first unit that must stay
after it. Nothing ever moves earlier.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..later_uses import LaterUses
from .groups import Group, Limits, Unit, buffers_of

_TINY = 16  # elements: loops this small merge even if unrelated, since starting them is all that they cost
_ROUNDS = 3  # a later round joins groups that grew from separate results, such as an update and a moving average

_Absorb = Callable[[Group, Group, Limits], Group | None]


def sink(units: list[Unit], limits: Limits) -> list[Unit]:
    """The units, with their groups merged: first element by element, and then row by row."""
    for absorb in (Group.absorb, Group.absorb_by_rows) if limits.row_width else (Group.absorb,):
        for _ in range(_ROUNDS):
            count = len(units)
            units = _sink_once(units, absorb, limits)
            if len(units) == count:
                break
    return units


def _sink_once(units: Sequence[Unit], absorb: _Absorb, limits: Limits) -> list[Unit]:
    end = len(units)
    later = LaterUses(end)
    next_tiny: dict[int, int] = {}
    kept: dict[int, Unit] = {}
    for position in reversed(range(end)):
        unit = units[position]
        reads, writes = buffers_of(unit)
        if isinstance(unit, Group):
            limit = later.limit(reads, writes)
            siblings = sorted({later.next_read.get(each, end) for each in unit.streams})
            for target in dict.fromkeys([limit, *siblings, next_tiny.get(unit.size, end)]):
                host = kept.get(target)
                if target <= limit and isinstance(host, Group) and (joined := absorb(host, unit, limits)):
                    kept[position := target] = joined
                    break
            else:
                if unit.size <= _TINY:
                    next_tiny[unit.size] = position
        kept.setdefault(position, unit)
        later.note(position, reads, writes)
    return list(reversed(kept.values()))
