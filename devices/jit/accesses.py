"""The loads and stores of a loop's body, made for many iterations at once.

Loads are made ahead, and change nothing until it is known which iterations took place. What a load would fail at is
left to the loop itself.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..codegen.recorder import Untraceable
from ..interpreter.plan import Plan
from ..ir.errors import INPUT_ERRORS, OpFailed
from ..ir.program import Instruction
from ..kernels import kernel_of
from ..kernels.control_flow.loops import Container, as_block
from ..kernels.host import HOST_XP
from .trip_counts import counter_steps

POP, PUSH, READ, WRITE = "StackPopV2", "StackPushV2", "TensorArrayReadV3", "TensorArrayWriteV3"
DERIVE = "TensorArrayGradV3"
ACCESSES = frozenset({POP, PUSH, READ, WRITE, DERIVE})
# What an index or a predicate may be computed with. These are elementwise, and cannot fail.
_ARITHMETIC = frozenset({"Add", "AddV2", "Sub", "Mul", "Neg", "Minimum", "Maximum", "Identity", "LogicalNot"})
_NOT_COUNTED = "a load that needs more than counting"


class Record(NamedTuple):
    """Which of a roll's blocks tell what one access did in each iteration."""

    access: Instruction
    taken: int | None  # whether it took place, if it is in a branch
    place: int | None = None  # the index that it stored at
    element: int | None = None  # that it stored


class Accesses:
    """Those of one body. Raises Untraceable unless every load can go before the stores of earlier iterations."""

    def __init__(self, body: Plan, input_count: int) -> None:
        program = self.program = body.program
        self.loads = [each for each in program.instructions if each.form.op in (POP, READ)]
        self.stores = [each for each in program.instructions if each.form.op in (PUSH, WRITE)]
        self.invariants = {program.feeds[position]: position for position in range(len(program.fetches), input_count)}
        self._check_containers()

        needed = {each.outputs[0] for each in program.instructions if each.form.op in (POP, READ, DERIVE)}
        needed.update(each.inputs[0] for each in self.stores)
        early = []
        for instruction in reversed(program.instructions):
            if instruction.outputs and instruction.outputs[0] in needed:
                needed.remove(instruction.outputs[0])
                needed.update(_needs(instruction))
                early.append(instruction)
        self.early = [(each, kernel_of(each).bind(HOST_XP, body.arguments(each))) for each in reversed(early)]
        steps = counter_steps(program).items()
        self.counters = {program.feeds[at]: (at, step) for at, step in steps if program.feeds[at] in needed}
        self.constants = {value: program.constants[value] for value in needed if value in program.constants}
        if not needed <= {*self.invariants, *self.counters, *self.constants}:
            raise Untraceable(_NOT_COUNTED)

    def _check_containers(self) -> None:
        owners = {each.outputs[0]: each.inputs[0] for each in self.program.instructions if each.form.op == DERIVE}
        accesses = [(owners.get(each.inputs[0], each.inputs[0]), each.form.op) for each in self.loads + self.stores]
        if any(owner not in self.invariants for owner, _ in accesses):
            raise Untraceable("a container that changes between iterations")
        counts = Counter(owner for owner, _ in accesses)
        if any(counts[owner] > 1 and op != WRITE for owner, op in accesses):
            raise Untraceable("an iteration that uses a container twice")


def _needs(instruction: Instruction) -> tuple[int, ...]:
    """The values that it takes to run an instruction ahead. A TensorArray can be peeked into whatever the branch."""
    op = instruction.form.op
    if op == POP:
        return instruction.uses
    if op in (READ, DERIVE):
        return instruction.inputs[:-1]  # without the flow
    if op in _ARITHMETIC:
        return instruction.inputs
    raise Untraceable(_NOT_COUNTED)


class _Irregular(Exception):
    """The next iteration is left to the loop itself."""


class Lookahead:
    """What the next `count` iterations will load. That is fewer than were asked for, if later ones are in doubt."""

    def __init__(self, accesses: Accesses, values: Sequence[np.ndarray], count: int) -> None:
        self.count = count
        self._accesses = accesses
        self._fixed = {value: values[position] for value, position in accesses.invariants.items()} | accesses.constants
        self._blocks: dict[int, np.ndarray] = {}
        self._indices: dict[int, np.ndarray] = {}  # by loaded value
        try:
            self._look(values)
        except _Irregular:
            self.count = 0

    @property
    def blocks(self) -> list[np.ndarray]:
        """For each load, an array with a row for each iteration."""
        return [self._blocks[each.outputs[0]][: self.count] for each in self._accesses.loads]

    def _look(self, values: Sequence[np.ndarray]) -> None:
        for value, (position, step) in self._accesses.counters.items():
            start = values[position]
            self._blocks[value] = np.add.outer(step * np.arange(self.count), start).astype(start.dtype)
        for instruction, function in self._accesses.early:
            op = instruction.form.op
            result = instruction.outputs[0]
            if op == DERIVE:
                self._fixed[result] = function(self._fixed[instruction.inputs[0]], None)[0]
            elif op in (POP, READ):
                self._indices[result] = self._column(instruction.inputs[1]) if op == READ else self._depths(instruction)
                self._blocks[result] = self._peek(instruction, self._indices[result])
            else:
                self._blocks[result] = function(*map(self._column, instruction.inputs))

    def _container(self, access: Instruction) -> Container:
        container: Container = self._fixed[access.inputs[0]].item()
        return container

    def _column(self, value: int) -> np.ndarray:
        """A scalar's value in each iteration."""
        if value in self._blocks and self._blocks[value].ndim == 1:
            return self._blocks[value][: self.count]
        if value in self._fixed and self._fixed[value].ndim == 0:
            return self._fixed[value].repeat(self.count)
        raise _Irregular

    def _depths(self, pop: Instruction) -> np.ndarray:
        """Where in its stack each iteration's element lies. One that takes another branch gets the next one's."""
        if not pop.guard:
            return np.arange(self.count)
        taken = np.logical_and.reduce([self._column(predicate) == outcome for predicate, outcome in pop.guard])
        depths: np.ndarray = taken.cumsum() - taken
        return depths

    def _peek(self, load: Instruction, indices: np.ndarray) -> np.ndarray:
        block = as_block(self._container(load).peek(indices.tolist()))
        if block is None or block.dtype != self._accesses.program.dtypes[load.outputs[0]]:
            raise _Irregular
        self.count = len(block)
        return block

    def commit(self, records: Sequence[Record], done: int, blocks: Sequence[np.ndarray]) -> None:
        """Change the containers as the first `done` iterations did."""
        for access, taken, place, element in records:
            rows = slice(None) if taken is None else blocks[taken]
            container = self._container(access)
            if element is None:
                container.drop(self._indices[access.outputs[0]][:done][rows].tolist())
                continue
            block = blocks[element][rows]
            if 2 * done < self.count:  # its rows would keep the unused ones alive
                block = block.copy()
            try:
                container.put(range(len(block)) if place is None else blocks[place][rows].tolist(), block)
            except INPUT_ERRORS as error:
                raise OpFailed(error, access.origin, access.device) from error
