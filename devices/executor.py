"""Cuts a placed Program into blocks, and runs them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from .backend import Block
from .interpreter import Interpreter
from .options import CompileMode
from .plan import Plan, Values
from .program import Guard
from .specialize.segment import Specializer


class Executor:
    """Runs one Program. It takes no lock, so it also serves the programs nested in a step."""

    def __init__(self, plan: Plan) -> None:
        program = plan.program
        self._feeds, self._fetches = program.feeds, program.fetches
        self._start: Values = [None] * len(program.dtypes)
        for value, array in program.constants.items():
            self._start[value] = array
        specializer = None if plan.options.compile_mode is CompileMode.OFF else Specializer(plan)
        self._blocks: list[Block] = []
        for guard, span in _spans(range(len(program.steps)), lambda index: program.steps[index].guard):
            blocks = [
                plan.backends[device].entered(block, program.steps[part[-1]])
                for device, part in _spans(span, lambda index: program.steps[index].device)
                for block in (specializer.blocks(part) if specializer else [Interpreter(plan, part)])
            ]
            self._blocks += [Branch(guard, blocks)] if guard else blocks

    def run(self, feeds: Sequence[Any]) -> list[Any]:
        """The fetched values; None for one in a branch that was not taken."""
        values = self._start.copy()
        for value, array in zip(self._feeds, feeds):  # noqa: B905 (strict costs a tenth of a small run)
            values[value] = array
        for block in self._blocks:
            block.run(values)
        return [values[value] for value in self._fetches]


class Branch:
    """Blocks that run only if their guard holds."""

    def __init__(self, guard: Guard, blocks: Sequence[Block]) -> None:
        self._guard, self._blocks = guard, blocks

    def run(self, values: Values) -> None:
        if all(values[value] is not None and bool(values[value]) is outcome for value, outcome in self._guard):
            for block in self._blocks:
                block.run(values)


def _spans(indices: range, key: Any) -> list[tuple[Any, range]]:
    """The runs of consecutive indices that have one key."""
    runs = ((shared, list(members)) for shared, members in groupby(indices, key))
    return [(shared, range(members[0], members[-1] + 1)) for shared, members in runs]
