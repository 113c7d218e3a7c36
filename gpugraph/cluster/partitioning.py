"""Cuts a Program into parts, each for one task, and orders them in stages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpugraph.cluster.dependencies import Dependencies, Prerequisites
from gpugraph.cluster.extraction import extract
from gpugraph.cluster.placement import Placement
from gpugraph.cluster.roster import Task
from gpugraph.cluster.stages import Work, assign_stages
from gpugraph.devices import Apply, Guard, HostCall, Instruction, Program, ProgramEditor, Read, While
from gpugraph.devices.kernels import kernel_of

_GATHERS = ("Gather", "GatherV2", "GatherNd")


@dataclass(frozen=True, eq=False)
class Part:
    """What one task does in one stage. `inputs` and `outputs` are the whole Program's numbers for its own."""

    task: Task
    program: Program
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    sends: tuple[bool, ...]  # by output: whether the Session's process needs it
    keeps: tuple[bool, ...]  # by output: whether a task will ask for it later


@dataclass(frozen=True, eq=False)
class Loop:
    """A loop with work on several tasks, which the Session's process drives."""

    condition: Schedule
    body: Schedule
    inputs: tuple[int | None, ...]  # None for a variable's value that only its own task needs, and reads for itself
    outputs: tuple[int, ...]
    guard: Guard


@dataclass(frozen=True, eq=False)
class Schedule:
    """A Program in stages. The members of a stage do not depend on each other."""

    stages: tuple[tuple[Part | Loop, ...], ...]
    constants: Mapping[int, np.ndarray]  # those that no part has for itself
    feeds: tuple[int, ...]
    fetches: tuple[int, ...]
    used: frozenset[int]  # the values that are fetched, or passed to a part or a loop

    def parts(self) -> list[Part]:
        """Also those in loops."""
        found = []
        for member in (member for stage in self.stages for member in stage):
            found += [member] if isinstance(member, Part) else member.condition.parts() + member.body.parts()
        return found


class _Unit(NamedTuple):
    """An instruction, after those that fetch its inputs for it alone."""

    instructions: list[Instruction]
    runner: Task | Loop

    @property
    def uses(self) -> list[int]:
        if isinstance(self.runner, Task):
            return [value for each in self.instructions for value in each.uses]
        return [value for value in (*self.runner.inputs, *self.instructions[-1].predicates) if value is not None]


def partition(program: Program, placement: Placement, prerequisites: Prerequisites, client: Task) -> Schedule:
    """The schedule for a simplified Program. `client` is the task whose parts run in the Session's own process."""
    return _Partitioner(program, placement, prerequisites, client).schedule()


class _Partitioner:
    """For one Program. For a loop's, `invariants` has the feeds that a Read gave, and that it would give again."""

    def __init__(
        self,
        program: Program,
        placement: Placement,
        prerequisites: Prerequisites,
        client: Task,
        invariants: Mapping[int, Instruction] | None = None,
    ) -> None:
        self._program = program
        self._placement = placement
        self._prerequisites = prerequisites
        self._client = client
        self._is_nested = invariants is not None
        self._editor = ProgramEditor(program)
        self._producers: dict[int, _Unit] = {}
        self._reads = dict(invariants or {})  # by value
        self._stale: set[int] = set()  # those of them whose variable has been written since
        self._fresh: dict[str, list[int]] = defaultdict(list)  # the others, by variable

    def schedule(self) -> Schedule:
        units = self._without_dead_reads([self._unit(each) for each in self._program.instructions])
        dependencies = Dependencies(self._placement.graph, self._prerequisites)
        stages = assign_stages([self._work(unit, dependencies) for unit in units])
        calls: dict[tuple[int, Hashable], list[_Unit]] = defaultdict(list)
        for stage, unit in zip(stages, units, strict=True):
            calls[stage, unit.runner].append(unit)
        inputs = {key: self._inputs_of(members) for key, members in calls.items()}
        users: dict[int, set[Hashable]] = defaultdict(set)
        for (_, runner), values in inputs.items():
            for value in values:
                users[value].add(runner)
        for value in self._program.fetches:
            users[value].add(None if self._is_nested else self._client)
        whole = self._editor.finish()
        by_stage: dict[int, list[Part | Loop]] = defaultdict(list)
        for (stage, runner), members in calls.items():
            member = runner if isinstance(runner, Loop) else self._part(whole, members, inputs[stage, runner], users)
            by_stage[stage].append(member)
        return Schedule(
            tuple(tuple(by_stage[stage]) for stage in sorted(by_stage)),
            {value: array for value, array in whole.constants.items() if value in users},
            whole.feeds,
            whole.fetches,
            frozenset(users),
        )

    def _unit(self, instruction: Instruction) -> _Unit:
        form = instruction.form
        task = self._task_of(instruction)
        if task is None:
            assert isinstance(form, While)
            unit = _Unit([instruction], self._loop(instruction, form))
        else:
            unit = _Unit(self._with_own_inputs(instruction, task), task)
        self._producers.update(dict.fromkeys(instruction.outputs, unit))
        if isinstance(form, Read):
            self._reads[instruction.outputs[0]] = instruction
            self._fresh[form.variable].append(instruction.outputs[0])
        for name in instruction.effects.writes:
            self._stale.update(self._fresh.pop(name, ()))
        return unit

    def _task_of(self, instruction: Instruction) -> Task | None:
        """None for a loop with work on several tasks."""
        if isinstance(instruction.form, While):
            inside = (each for part in instruction.programs for _, each in part.walk() if not each.programs)
            tasks = set(map(self._placement.of_instruction, inside)) or {self._placement.own}
            return tasks.pop() if len(tasks) == 1 else None
        # What takes only a variable's shape, or some of its rows, goes to the variable.
        read = self._reads.get(instruction.inputs[0]) if instruction.inputs else None
        is_late_read = instruction.form.op == "Identity" and instruction.effects.stateful
        if read and (is_late_read or instruction.form.op in _GATHERS or kernel_of(instruction).shape_only):
            return self._placement.of_instruction(read)
        return self._placement.of_instruction(instruction)

    def _with_own_inputs(self, instruction: Instruction, task: Task) -> list[Instruction]:
        """An instruction, after those that get it the inputs which must not come from another part."""
        before: list[Instruction] = []
        replacements = {}

        def add(template: Instruction, like: int) -> int:
            before.append(template._replace(outputs=(self._editor.value_like(like),)))
            return before[-1].outputs[0]

        kernel = kernel_of(instruction)
        for value in dict.fromkeys(instruction.inputs):
            producer = self._producers.get(value)
            if read := self._read_again(value, instruction, task):  # or each stage would copy the whole variable
                replacements[value] = add(read, value)
                if kernel.keeps and self._is_nested:  # a later iteration may write to it
                    copy = Instruction(Apply("Copy"), (replacements[value],), (), instruction.origin, instruction.guard)
                    replacements[value] = add(copy, value)
            elif kernel.takes_absent and producer and not instruction.programs:
                # A part is fed a stand-in for an absent value, so a Merge needs the guard once more.
                guard = producer.instructions[-1].guard
                replacements[value] = add(
                    Instruction(Apply("Identity"), (value,), (), instruction.origin, guard), value
                )
        return [*before, instruction.renumbered(replacements)._replace(guard=instruction.guard)]

    def _read_again(self, value: int, user: Instruction, task: Task) -> Instruction | None:
        """A Read that gives `value` just before its user, if that is on the variable's task."""
        read = self._reads.get(value)
        if read is None or self._placement.of_instruction(read) != task:
            return None
        form = read.form
        assert isinstance(form, Read)
        if value in self._stale and not form.for_update:  # the array of an update only serves for its shape later
            return None
        for_update = form.for_update and form.variable in user.effects.writes
        return read._replace(form=Read(form.variable, for_update), guard=user.guard)

    def _loop(self, instruction: Instruction, form: While) -> Loop:
        invariants = {
            position: read
            for position, value in enumerate(instruction.inputs)
            if position >= len(instruction.outputs) and value not in self._stale
            if (read := self._reads.get(value)) and read.effects.reads[0] not in instruction.effects.writes
        }

        def scheduled(part: Program) -> Schedule:
            reads = {part.feeds[position]: read for position, read in invariants.items()}
            return _Partitioner(part, self._placement, self._prerequisites, self._client, reads).schedule()

        condition, body = scheduled(form.condition), scheduled(form.body)
        unused = {at for at in invariants if not any(each.feeds[at] in each.used for each in (condition, body))}
        inputs = tuple(None if position in unused else value for position, value in enumerate(instruction.inputs))
        return Loop(condition, body, inputs, instruction.outputs, instruction.guard)

    def _without_dead_reads(self, units: list[_Unit]) -> list[_Unit]:
        """A Read that never had a user is there for the error that it could raise."""
        once_used = {value for each in self._program.instructions for value in each.uses}
        dead = once_used.difference(self._program.fetches, *(unit.uses for unit in units))
        mains = (unit.instructions[-1] for unit in units)
        return [
            unit
            for unit, main in zip(units, mains, strict=True)
            if not (isinstance(main.form, Read) and main.outputs[0] in dead)
        ]

    def _work(self, unit: _Unit, dependencies: Dependencies) -> Work:
        main = unit.instructions[-1]
        instructions = unit.instructions
        if isinstance(unit.runner, Loop):  # it reads for itself the variables that it is not given
            own = [value for value, kept in zip(main.inputs, unit.runner.inputs, strict=True) if kept is None]
            instructions = [*(self._reads[value]._replace(outputs=(), guard=()) for value in own), main]
        may_drift = not (main.programs or (isinstance(main.form, HostCall) and main.inputs))
        return Work(unit.runner, dependencies.add(instructions, unit.runner), bool(main.effects.writes), may_drift)

    def _inputs_of(self, members: Sequence[_Unit]) -> list[int]:
        """The values that must be passed to some units. A part has its own copy of a constant."""
        used = dict.fromkeys(value for unit in members for value in unit.uses)
        made = {value for unit in members for each in unit.instructions for value in each.outputs}
        known = self._program.constants if isinstance(members[0].runner, Task) else ()
        return [value for value in used if value not in made and value not in known]

    def _part(
        self, whole: Program, members: Sequence[_Unit], inputs: Sequence[int], users: Mapping[int, set[Hashable]]
    ) -> Part:
        task = members[0].runner
        assert isinstance(task, Task)
        instructions = [each for unit in members for each in unit.instructions]
        outputs = [value for each in instructions for value in each.outputs if value in users]
        return Part(
            task,
            extract(whole, instructions, inputs, outputs, task, self._placement),
            tuple(inputs),
            tuple(outputs),
            sends=tuple(self._client in users[value] for value in outputs),
            keeps=tuple(users[value] != {self._client} for value in outputs),
        )
