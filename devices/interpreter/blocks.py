"""Blocks that are made of other blocks."""

from __future__ import annotations

from collections.abc import Sequence

from ..backends.base import Block, Values
from ..ir.program import Guard


class Branch:
    """Blocks that run only if their guard holds."""

    def __init__(self, guard: Guard, blocks: Sequence[Block]) -> None:
        self._guard = guard
        self._blocks = blocks

    def run(self, values: Values) -> None:
        if all(values[value] is not None and bool(values[value]) is outcome for value, outcome in self._guard):
            for block in self._blocks:
                block.run(values)
