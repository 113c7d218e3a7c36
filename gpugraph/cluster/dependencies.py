"""Finds what each instruction must follow. A Program has one order, but tasks need keep only a little of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from gpugraph.devices import Instruction, Read, While
from gpugraph.devices.kernels import kernel_of
from gpugraph.framework.graph import Graph
from gpugraph.framework.library import SEPARATOR, operation_named
from gpugraph.framework.operation import Operation
from gpugraph.ops.control_flow.primitives import ENTERS, NEXT_ITERATIONS

Prerequisites = Mapping[Operation, Sequence[Operation]]

_LOOP_EDGES = ENTERS | NEXT_ITERATIONS


class Dependencies:
    """Takes groups of instructions in the Program's order, and numbers them from 0.

    A group follows those that give it values, that its node depends on in the graph, and that use its variables first.
    Other effects, such as a queue's, keep their order within a task.
    """

    def __init__(self, graph: Graph, prerequisites: Prerequisites) -> None:
        self._graph = graph
        self._prerequisites = prerequisites
        self._count = 0
        self._producers: dict[int, int] = {}  # by value
        self._of_op: dict[Operation, list[int]] = defaultdict(list)
        self._nearest: dict[Operation, frozenset[int]] = {}
        self._writers: dict[str, int] = {}  # the last one, by variable
        self._readers: dict[str, list[int]] = defaultdict(list)  # since then
        self._last_effect: dict[Hashable, int] = {}  # by task
        self._last_enqueue: dict[Hashable, int] = {}  # by task
        self._last_in_call: dict[Operation, int] = {}

    def add(self, instructions: Sequence[Instruction], task: Hashable) -> set[int]:
        """The groups that the next one must follow. All but its last instruction only fetch that one's inputs."""
        index = self._count
        self._count += 1
        found: set[int | None] = set()
        for instruction in instructions:
            found.update(map(self._producers.get, instruction.uses))
            self._producers.update(dict.fromkeys(instruction.outputs, index))
            found.update(self._by_variables(instruction, index))
        main = instructions[-1]
        if not isinstance(main.form, Read):  # which has its variable's node, and no place of its own in the graph
            found.update(self._by_graph(main, index), self._by_effects(main, task, index))
        return {each for each in found if each is not None and each != index}

    def _by_variables(self, instruction: Instruction, index: int) -> list[int | None]:
        effects = instruction.effects
        found = [self._writers.get(name) for name in effects.reads + effects.writes]
        for name in effects.reads:
            self._readers[name].append(index)
        for name in effects.writes:
            found += self._readers.pop(name, ())
            self._writers[name] = index
        return found

    def _by_effects(self, instruction: Instruction, task: Hashable, index: int) -> list[int | None]:
        effects = instruction.effects
        if isinstance(instruction.form, While):
            # Its node is only its test, so the graph does not tell all that it waits for.
            found: list[int | None] = [*self._last_effect.values(), *self._writers.values()]
            self._last_effect[task] = index
            return found
        if not effects.stateful or effects.reads or effects.writes or kernel_of(instruction).state:
            return []
        found = [self._last_effect.get(task)]
        self._last_effect[task] = index
        op = operation_named(self._graph, instruction.origin.name)
        if op and op._definition.dequeues:  # it may be waiting for another thread's answer to an enqueue
            found += self._last_enqueue.values()
        if op and op._definition.enqueues:
            self._last_enqueue[task] = index
        return found

    def _by_graph(self, instruction: Instruction, index: int) -> list[int | None]:
        name, is_in_call, _ = instruction.origin.name.partition(SEPARATOR)
        op = self._graph._ops.get(name)
        if op is None or op not in self._prerequisites or op._definition.is_variable:
            return []
        found: list[int | None] = [each for before in self._prerequisites[op] for each in self._nearest_to(before)]
        if is_in_call and instruction.effects.stateful:
            found.append(self._last_in_call.get(op))
            self._last_in_call[op] = index
        self._of_op[op].append(index)
        return found

    def _nearest_to(self, start: Operation) -> frozenset[int]:
        """An op's own groups or, if it has none, those of its nearest ancestors that have some."""
        pending = [start]
        while pending:
            op = pending[-1]
            if op in self._nearest:
                pending.pop()
            elif op in self._of_op or op.type in _LOOP_EDGES:
                self._nearest[op] = frozenset(self._of_op.get(op, ()))
            elif unknown := [each for each in self._prerequisites[op] if each not in self._nearest]:
                pending += unknown
            else:
                parts = {self._nearest[each] for each in self._prerequisites[op]}
                self._nearest[op] = parts.pop() if len(parts) == 1 else frozenset().union(*parts)
        return self._nearest[start]
