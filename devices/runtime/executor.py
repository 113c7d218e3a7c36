"""Cuts a placed Program into blocks, and runs them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from typing import TypeVar

from ..backends.base import Block, Values
from ..interpreter.atomicity import WriteWindow
from ..interpreter.blocks import Branch
from ..interpreter.interpreter import Interpreter
from ..interpreter.plan import Plan
from ..jit.cache import JitState
from ..jit.partitioning import Partitioner
from ..jit.segment import Segment
from ..jit.unrolling import unrolled_blocks
from ..kernels.xp import Array
from ..support import signals

Key = TypeVar("Key", bound=Hashable)


class Executor:
    """Runs one Program; without a JitState, in the interpreter. It takes no lock, so it also serves nested programs."""

    def __init__(self, plan: Plan, jit: JitState | None) -> None:
        program = plan.program
        instructions = program.instructions
        self._feeds = program.feeds
        self._fetches = program.fetches
        self._start: Values = [None] * len(program.dtypes)
        for value, array in program.constants.items():
            self._start[value] = array
        partitioner = jit and Partitioner(plan, jit)

        def by_device(span: range) -> list[Block]:
            return [
                plan.backends[device].entered(block, instructions[part[-1]])
                for device, part in _spans(span, lambda index: instructions[index].device)
                for block in (partitioner.blocks(part) if partitioner else [Interpreter(plan, part)])
            ]

        def by_guard(span: range) -> list[Block]:
            blocks: list[Block] = []
            for guard, part in _spans(span, lambda index: instructions[index].guard):
                blocks += [Branch(guard, by_device(part))] if guard else by_device(part)
            return blocks

        self._blocks = unrolled_blocks(partitioner, by_guard) if partitioner else by_guard(range(len(instructions)))
        # To hold signals would double the time of a small run. A lone segment asks for that only when it needs it.
        self.holds_signals = False
        if len(self._blocks) == 1 and isinstance(lone := self._blocks[0], Segment):
            self.holds_signals = True
            lone.protect = signals.holding(plan.window.logged)
        elif plan.window.undoable:
            self._blocks = [_Logged(plan.window, Branch((), self._blocks))]

    def run(self, feeds: Sequence[Array]) -> list[Array]:
        """The fetched values; None for one in a branch that was not taken."""
        values = self._start.copy()
        if feeds:
            for value, array in zip(self._feeds, feeds):  # noqa: B905 (strict costs a tenth of a small run)
                values[value] = array
        for block in self._blocks:
            block.run(values)
        return [values[value] for value in self._fetches] if self._fetches else []


class _Logged:
    """A block whose early writes are undone if a signal's handler ends it."""

    def __init__(self, window: WriteWindow, block: Block) -> None:
        self._window = window
        self._block = block

    def run(self, values: Values) -> None:
        self._window.logged(self._block.run, values)


def _spans(indices: range, key: Callable[[int], Key]) -> list[tuple[Key, range]]:
    """The runs of consecutive indices that have one key."""
    runs = ((shared, list(members)) for shared, members in groupby(indices, key))
    return [(shared, range(members[0], members[-1] + 1)) for shared, members in runs]
