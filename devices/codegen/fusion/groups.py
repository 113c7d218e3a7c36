"""Groups of Maps that will be one loop, and the rules for joining two."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import NamedTuple, TypeAlias

from ..expressions import COSTLY, REDUCTIONS
from ..trace import Map, Statement
from ..views import Buffer, Runs, View

Pattern = tuple[int, Runs]  # equal patterns meet each element of a buffer in the same iteration of a loop


class Limits(NamedTuple):
    """What a backend's loops can do. The defaults are a CPU's."""

    # Beyond these, a loop spills registers and compiles slowly.
    maps: int = 64
    streams: int = 16
    row_width: int = 0  # of the widest row that a loop can hold, and so both total and use the total of
    recomputed_bytes: int = 512 << 10  # a smaller array stays in the cache, where a load is cheaper
    never_recomputed: frozenset[str] = COSTLY  # even exp takes longer than a load from memory


class _Access(NamedTuple):
    view: View
    pattern: Pattern
    how: str  # "load", "store" or "reduce"


class Group:
    """Maps of one size that will be one FusedLoop.

    A group with a `width` goes through rows of that many elements, and its Maps can use the totals of a row.
    """

    def __init__(self, maps: Sequence[Map], width: int = 0) -> None:
        self.maps = list(maps)
        self.width = width
        self.size = maps[0].target.size
        self.cuts = {1, self.size, width or 1}  # the products of the loop's trailing axes
        self.accesses: dict[Buffer, list[_Access]] = {}
        self.streams: set[Buffer] = set()  # read from memory, one element in each iteration
        self.reductions: set[Runs] = set()
        self.loaded: set[Buffer] = set()
        self.written: set[Buffer] = set()
        for op, target, sources in maps:
            for view in sources:
                self._note(view, "load")
            self._note(target, "reduce" if op in REDUCTIONS else "store")

    def _note(self, view: View, how: str) -> None:
        runs = view.runs
        self.cuts.update(cuts_of(runs))
        self.accesses.setdefault(view.buffer, []).append(_Access(view, (view.offset, runs), how))
        (self.loaded if how == "load" else self.written).add(view.buffer)
        if how == "reduce":
            self.reductions.add(runs)
        elif how == "load" and view.buffer not in self.written and any(stride for _, stride in runs):
            self.streams.add(view.buffer)

    def fits(self, limits: Limits) -> bool:
        """Whether one loop can have all these Maps."""
        is_small = len(self.maps) <= limits.maps and len(self.streams) <= limits.streams
        return is_small and _is_loop(self.size, self.cuts, self.reductions, self.width)

    def absorb(self, earlier: Group, limits: Limits) -> Group | None:
        """This loop with `earlier` at the start of each iteration, if that can be done. It uses up both groups."""
        if self.size != earlier.size or self.width != earlier.width or not self._can_take(earlier, limits, self.width):
            return None
        self._take(earlier)
        return self

    def absorb_by_rows(self, earlier: Group, limits: Limits) -> Group | None:
        """The same, for two groups of which one totals rows. The other may have a single element for each row."""
        size = max(self.size, earlier.size)
        widths = (each.width or each._totalled_width() for each in (earlier, self) if each.size == size)
        width = next(filter(None, widths), 0)
        if not 0 < width <= limits.row_width:
            return None
        first, second = earlier._in_rows(size, width), self._in_rows(size, width)
        if not (first and second and second._can_take(first, limits, width)):
            return None
        second.width = width
        second.cuts.add(width)
        second._take(first)
        return second

    def _totalled_width(self) -> int:
        widths = [runs[-1][0] for runs in self.reductions if totals_rows(runs, runs[-1][0])]
        return widths[0] if widths else 0

    def _in_rows(self, size: int, width: int) -> Group | None:
        if self.size == size:
            return self if self.width in (0, width) else None
        if self.size * width != size or self.reductions:
            return None

        def repeated(view: View) -> View:
            return view._replace(shape=(*view.shape, width), strides=(*view.strides, 0))

        return Group([Map(op, repeated(target), tuple(map(repeated, sources))) for op, target, sources in self.maps])

    def _can_take(self, earlier: Group, limits: Limits, width: int) -> bool:
        return (
            len(self.maps) + len(earlier.maps) <= limits.maps
            and len(self.streams - earlier.written | earlier.streams) <= limits.streams
            and _is_loop(self.size, self.cuts | earlier.cuts, self.reductions | earlier.reductions, width)
            and not any(
                _clash(first, second, width)
                for buffer, accesses in earlier.accesses.items()
                if buffer in self.written or buffer in earlier.written
                for first in accesses
                for second in self.accesses.get(buffer, ())
            )
        )

    def _take(self, earlier: Group) -> None:
        self.maps = earlier.maps + self.maps
        self.cuts |= earlier.cuts
        self.streams = self.streams - earlier.written | earlier.streams
        self.loaded |= earlier.loaded
        self.written |= earlier.written
        self.reductions |= earlier.reductions
        for buffer, accesses in earlier.accesses.items():
            self.accesses.setdefault(buffer, []).extend(accesses)


Unit: TypeAlias = Group | Statement


def buffers_of(unit: Unit) -> tuple[set[Buffer], set[Buffer]]:
    """The buffers that a unit reads, and those that it writes."""
    if isinstance(unit, Group):
        return unit.loaded, unit.written
    return {view.buffer for view in unit.reads}, {view.buffer for view in unit.writes}


def cuts_of(runs: Runs) -> Iterable[int]:
    """The products of the trailing runs' sizes."""
    return accumulate((size for size, _ in reversed(runs)), mul)


def totals_rows(target: Runs, width: int) -> bool:
    """Whether a reduction's target has one total for each row of some width."""
    return target[-1] == (width, 0) and all(stride for _, stride in target[:-1])


def _is_loop(size: int, cuts: set[int], reductions: set[Runs], width: int) -> bool:
    if any(outer % inner for inner, outer in pairwise(sorted({*cuts, width or 1}))):
        return False
    if not width:
        return len(reductions) <= 1
    columns = ((size // width, 0), (width, 1))
    is_row_whole = not any(1 < cut < width for cut in cuts)
    return is_row_whole and all(runs == columns or totals_rows(runs, width) for runs in reductions)


def _clash(first: _Access, second: _Access, width: int) -> bool:
    if first.how == second.how == "load":
        return False
    if "reduce" in (first.how, second.how):
        uses_total = second.how == "load" and first.pattern == second.pattern
        return not (uses_total and totals_rows(first.pattern[1], width))
    return first.pattern != second.pattern and first.view.may_overlap(second.view)
