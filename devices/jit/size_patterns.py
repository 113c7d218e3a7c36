"""Guesses how the shapes that a segment has met follow from a few symbols. Each run checks the guess."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement

from ..support.sizes import Binding, Integer, Symbols

Numbers = tuple[int, ...]  # of one run: the shapes of its inputs and its known counts, end to end

_MAX_DOUBLED = 128


class Pattern:
    """Each number is a constant, or a multiple of one symbol or of a product of two, plus a constant."""

    def __init__(self, runs: Sequence[Numbers]) -> None:
        self.symbols = Symbols()
        self.numbers: list[Integer] = list(runs[0])
        self._sources: list[tuple[int, int]] = []  # by symbol: the position of a multiple of it, and the factor
        columns = {at: column for at, column in enumerate(zip(*runs, strict=True)) if len(set(column)) > 1}
        example = max(range(len(runs)), key=lambda run: sorted(column[run] for column in columns.values()))
        found: list[tuple[Integer, Numbers]] = []
        # What varies least is a symbol. Of a length and a counter that rise together, it is the length.
        for at, column in sorted(columns.items(), key=lambda pair: (max(pair[1]) - min(pair[1]), -max(pair[1]))):
            pairs = combinations_with_replacement(found, 2)
            products = [(a * b, tuple(map(math.prod, zip(xs, ys, strict=True)))) for (a, xs), (b, ys) in pairs]
            fits = (_fitted(size, values, column) for size, values in (*found, *products))
            if (number := next((each for each in fits if each is not None), None)) is None:
                factor = math.gcd(*column)
                values = tuple(each // factor for each in column)
                found.append((self.symbols.new(min(1, *values), _with_room(max(values)), values[example]), values))
                self._sources.append((at, factor))
                number = factor * found[-1][0]
            self.numbers[at] = number

    def bind(self, numbers: Numbers) -> Binding | None:
        """The Sizes for a run, if it follows the pattern."""
        values = [numbers[at] // factor for at, factor in self._sources]
        binding = self.symbols.bind(values) if self.symbols.covers(values) else None
        return binding if binding and binding.of(self.numbers) == numbers else None


def _fitted(size: Integer, values: Numbers, column: Numbers) -> Integer | None:
    """The line through the points (value, number), at `size`; None if there is no such line."""
    (x0, y0), (x1, y1) = min(points := list(zip(values, column, strict=True))), max(points)
    slope = (y1 - y0) // (x1 - x0) if x1 > x0 else 0
    return slope * (size - x0) + y0 if all(y == slope * (x - x0) + y0 for x, y in points) else None


def _with_room(largest: int) -> int:
    """A symbol's upper end. Temporaries are laid out for it, so it is not far above a large one."""
    return max(2, largest + max(min(largest, _MAX_DOUBLED), largest // 4))
