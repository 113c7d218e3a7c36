"""Rematerialisation: a loop computes a value again, where that moves fewer bytes than to store it and load it.

A backward pass reads much that its forward pass worked out on the way: centred inputs, masks, the parts of a GELU.
Most of it follows from arrays that are in memory anyway. The results are the same, bit for bit.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from ..expressions import REDUCTIONS
from ..trace import Map
from ..views import Buffer, Role, View
from .groups import Group, Limits, Pattern, Unit, buffers_of, cuts_of

_MAX_DEPTH = 14  # of the Maps that lead to one value
_SHORT_RUN = 16  # elements; shorter stretches waste most of a vector or of a cache line
_SCATTERED_COST = 4

_Key = tuple[Buffer, Pattern]


class _Recipe(NamedTuple):
    """A way to a view's elements: a load if there is no `op`, or else an operation on the results of other recipes."""

    view: View
    loads: dict[_Key, int]  # all that it takes from memory, with the cost of each in bytes
    op: str | None = None
    parts: Sequence[_Recipe] = ()


def recompute(units: list[Unit], limits: Limits) -> list[Unit] | None:
    """The units with fewer loads and stores; None if nothing is worth computing again."""
    planner = _Planner(units, limits)
    revised = [planner.revised(unit, at) if isinstance(unit, Group) else unit for at, unit in enumerate(units)]
    return None if all(new is old for new, old in zip(revised, units, strict=True)) else _without_dead_maps(revised)


class _Planner:
    def __init__(self, units: Sequence[Unit], limits: Limits) -> None:
        self._limits = limits
        self._written_at: dict[Buffer, list[int]] = {}
        self._in_memory: set[Buffer] = set()  # the temporaries that are there whatever is decided
        self._definitions: dict[Buffer, Map] = {}
        for position, unit in enumerate(units):
            if isinstance(unit, Group):
                written = [each.target.buffer for each in unit.maps]
                self._in_memory.update(each.target.buffer for each in unit.maps if each.op in REDUCTIONS)
                self._definitions.update({each.target.buffer: each for each in unit.maps if self._is_cheap(each)})
            else:
                written = [view.buffer for view in unit.writes]
                self._in_memory.update(*buffers_of(unit))
            for buffer in written:
                self._written_at.setdefault(buffer, []).append(position)
        self._ranks = {buffer: rank for rank, buffer in enumerate(self._definitions)}

    def _is_cheap(self, definition: Map) -> bool:
        target = definition.target
        if not (_is_large(target, self._limits) and target.buffer.role is Role.TEMPORARY and target.is_whole):
            return False
        return definition.op not in self._limits.never_recomputed

    def revised(self, group: Group, position: int) -> Group:
        """A group that computes some of what this one loads, or else this one."""
        if self._definitions.keys().isdisjoint(group.loaded - group.written):
            return group
        views = {_key(view): view for each in group.maps for view in each.sources if view.buffer not in group.written}
        candidates = {key: view for key, view in views.items() if self._definition(view, position)}
        paid = views.keys() - candidates.keys()
        revised = group
        # The earliest values go first, since the later ones often follow from them.
        for key, view in sorted(candidates.items(), key=lambda pair: self._ranks[pair[1].buffer]):
            recipe = self._best(view, position, paid, {}, _MAX_DEPTH)
            attempt = _with_recipe(revised, recipe) if recipe.op else None
            if attempt and attempt.fits(self._limits) and _shortest_run(attempt) >= _shortest_run(revised):
                revised = attempt
                paid |= recipe.loads.keys()
            else:
                paid.add(key)
        return revised

    def _definition(self, view: View, position: int) -> Map | None:
        """The one Map that writes a view's buffer, if it would give the same again at a position."""
        definition = self._definitions.get(view.buffer)
        if definition is None or len(written_at := self._written_at[view.buffer]) > 1 or not view.is_permuted_whole:
            return None
        is_valid = all(self._is_unchanged(source.buffer, written_at[0], position) for source in definition.sources)
        return definition if is_valid else None

    def _is_unchanged(self, buffer: Buffer, first: int, last: int) -> bool:
        positions = self._written_at.get(buffer, [])
        if buffer.role is not Role.STATE and len(positions) == 1:  # it was written before it was read
            return True
        following = bisect_left(positions, first)
        return following == len(positions) or positions[following] > last

    def _best(self, view: View, position: int, paid: set[_Key], known: dict[_Key, _Recipe], depth: int) -> _Recipe:
        key = _key(view)
        if key in known:
            return known[key]
        best = _Recipe(view, {key: 0 if key in paid else self._load_cost(view)})
        definition = self._definition(view, position) if depth and key not in paid else None
        if definition and (sources := _seen_through(view, definition)):
            parts = [self._best(source, position, paid, known, depth - 1) for source in sources]
            loads = {key: cost for part in parts for key, cost in part.loads.items()}
            if sum(loads.values()) < best.loads[key]:
                best = _Recipe(view, loads, definition.op, parts)
        known[key] = best
        return best

    def _load_cost(self, view: View) -> int:
        if view.buffer.role is Role.INDEX:
            return 0
        size, stride = view.runs[-1] if view.runs else (1, 0)
        is_scattered = stride not in (0, 1) or (size < _SHORT_RUN and not (view.is_dense or view.repeats))
        needs_store = view.buffer.role is Role.TEMPORARY and view.buffer not in self._in_memory
        return view.distinct_size * view.dtype.itemsize * ((_SCATTERED_COST if is_scattered else 1) + needs_store)


def _is_large(view: View, limits: Limits) -> bool:
    return view.size * 4 >= limits.recomputed_bytes  # as floats, so that a mask goes with its values


def _key(view: View) -> _Key:
    return view.buffer, (view.offset, view.runs)


def _shortest_run(group: Group) -> int:
    return min({_SHORT_RUN, *group.cuts} - {1})


def _seen_through(view: View, definition: Map) -> list[View] | None:
    """A Map's sources, in the order in which a view goes through its target. None if no strides give that."""
    if view.is_whole:
        return list(definition.sources)
    cuts = sorted({cut for source in definition.sources for cut in cuts_of(source.runs)})
    pieces: list[tuple[int, int]] = []  # the view's runs, split until each lies within one run of every source
    for size, stride in view.runs:
        for cut in reversed([cut for cut in cuts if stride < cut < size * stride]):
            if cut % stride or size * stride % cut:
                return None
            pieces.append((size * stride // cut, cut))
            size = cut // stride
        pieces.append((size, stride))
    order = sorted(range(len(pieces)), key=lambda axis: -pieces[axis][1])
    sources = [source.reshaped(tuple(pieces[axis][0] for axis in order)) for source in definition.sources]
    return None if None in sources else [source.untransposed(order) for source in sources if source]


def _with_recipe(group: Group, recipe: _Recipe) -> Group:
    maps: list[Map] = []
    results: dict[_Key, View] = {}

    def computed(step: _Recipe) -> View:
        if step.op is None:
            return step.view
        if (key := _key(step.view)) not in results:
            sources = tuple(map(computed, step.parts))
            results[key] = Buffer(step.view.dtype, (group.size,)).whole()
            maps.append(Map(step.op, results[key], sources))
        return results[key]

    result = computed(recipe)
    wanted = _key(recipe.view)
    for each in group.maps:
        is_wanted = [view.buffer is wanted[0] and _key(view) == wanted for view in each.sources]
        sources = (result if found else view for view, found in zip(each.sources, is_wanted, strict=True))
        maps.append(each._replace(sources=tuple(sources)))
    return Group(maps, group.width)


def _without_dead_maps(units: Sequence[Unit]) -> list[Unit]:
    live: set[Buffer] = set()
    kept: list[Unit] = []
    for unit in reversed(units):
        if not isinstance(unit, Group):
            live.update(*buffers_of(unit))
            kept.append(unit)
            continue
        maps = []
        for each in reversed(unit.maps):
            if each.target.buffer in live or each.target.buffer.role is not Role.TEMPORARY or each.op in REDUCTIONS:
                live.update(view.buffer for view in each.sources)
                maps.append(each)
        if maps:
            kept.append(unit if len(maps) == len(unit.maps) else Group(maps[::-1], unit.width))
    return kept[::-1]
