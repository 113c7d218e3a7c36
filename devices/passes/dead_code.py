"""Dead code elimination, for what a rewrite has left without a use, and for the stacks that nothing needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..ir.program import Apply, Instruction, Program, While


class Stack(NamedTuple):
    """A stack that one instruction pushes on and a later one pops, as a loop's gradient has them. By node name."""

    maker: str
    push: str
    pop: str


def simple_stacks(program: Program) -> list[Stack]:
    """The stacks that are used in no other way."""
    users: dict[str, list[Instruction]] = defaultdict(list)
    escaping: set[str] = set()

    def visit(nested: Program, makers: dict[int, str]) -> None:
        for instruction in nested.instructions:
            if instruction.form.op == "StackV2":
                makers[instruction.outputs[0]] = instruction.origin.name
            elif isinstance(instruction.form, While):
                carried = instruction.inputs[: len(instruction.outputs)]
                escaping.update(makers[value] for value in carried if value in makers)
                for part in instruction.programs:
                    pairs = zip(part.feeds, instruction.inputs, strict=False)
                    visit(part, {feed: makers[value] for feed, value in pairs if value in makers})
            else:
                for value in filter(makers.__contains__, instruction.inputs):
                    users[makers[value]].append(instruction)
        escaping.update(makers[value] for value in nested.fetches if value in makers)

    visit(program, {})
    return [
        Stack(maker, used[0].origin.name, used[1].origin.name)
        for maker, used in users.items()
        if maker not in escaping and [each.form.op for each in used] == ["StackPushV2", "StackPopV2"]
    ]


def nodes_in_use(program: Program) -> set[str]:
    """The nodes whose results some instruction takes. Any other may be there for the error that it could raise."""
    names: set[str] = set()
    for nested in {program, *(part for _, each in program.walk() for part in each.programs)}:
        used = {value for instruction in nested.instructions for value in instruction.inputs}
        names.update(each.origin.name for each in nested.instructions if not used.isdisjoint(each.outputs))
    return names


def drop_dead_code(program: Program, droppable: Container[str], stacks: list[Stack]) -> Program:
    """Drop the unused pure instructions of the `droppable` nodes, and the `stacks` whose popped values are unused."""
    return _Sweep(droppable, {stack.pop: stack for stack in stacks}).swept(program)


class _Sweep:
    """Liveness analysis, from the last instruction to the first: it meets a pop before the push and the stack."""

    def __init__(self, droppable: Container[str], stacks_by_pop: Mapping[str, Stack]) -> None:
        self._droppable = droppable
        self._stacks_by_pop = stacks_by_pop
        self._dead: set[str] = set()

    def swept(self, program: Program) -> Program:
        live = set(program.fetches)
        kept = []
        for instruction in reversed(program.instructions):
            if isinstance(instruction.form, While):
                instruction = self._swept_loop(instruction, instruction.form)
            elif live.isdisjoint(instruction.outputs) and self._may_go(instruction):
                continue
            live.update(instruction.uses)
            kept.append(instruction)
        return replace(program, instructions=tuple(reversed(kept)))

    def _may_go(self, instruction: Instruction) -> bool:
        name = instruction.origin.name
        if name in self._stacks_by_pop and instruction.form.op == "StackPopV2":
            self._dead.update(self._stacks_by_pop[name])
        is_pure = isinstance(instruction.form, Apply) and not instruction.effects.stateful
        return name in self._dead or (is_pure and name in self._droppable)

    def _swept_loop(self, instruction: Instruction, loop: While) -> Instruction:
        """The loop, without the handles that it no longer uses."""
        body = self.swept(loop.body)
        condition = self.swept(loop.condition)
        unused = {
            position
            for position in _unused_feeds(condition) & _unused_feeds(body)
            if position >= len(instruction.outputs) and body.dtypes[body.feeds[position]].hasobject
        }

        def without_unused(values: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(value for position, value in enumerate(values) if position not in unused)

        parts = (replace(part, feeds=without_unused(part.feeds)) for part in (condition, body))
        return instruction._replace(form=While(*parts), inputs=without_unused(instruction.inputs))


def _unused_feeds(program: Program) -> set[int]:
    used = {value for instruction in program.instructions for value in instruction.uses}.union(program.fetches)
    return {position for position, value in enumerate(program.feeds) if value not in used}
