"""Decides which task each instruction of a Program belongs to. The task then chooses among its own devices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from gpugraph.cluster.roster import Roster, Task
from gpugraph.devices import DeviceSpec, HostCall, Instruction, OpFailed, Origin, Program, While
from gpugraph.framework import dtypes
from gpugraph.framework.graph import Graph
from gpugraph.framework.library import operation_named
from gpugraph.framework.operation import Operation
from gpugraph.lowering import origin_of

# These need Python objects of the Session's own process.
_ON_CLIENT = frozenset(
    {"PyFunc", "PyFuncStateless", "EagerPyFunc", "GetSessionHandle", "GetSessionTensor", "DeleteSessionTensor"}
)
_CONSTANT_TABLES = ("HashTable", "HashTableV2")
_MAX_LISTED = 12


class Placement:
    """One Program's tasks. `client` stands for the Session's own process, which need not be in the roster.

    Where a request leaves a choice, what Sessions share goes to the first task that fits, so that all of them agree,
    as in TF. The rest stays on the Session's own task if that fits.
    """

    def __init__(self, program: Program, graph: Graph, roster: Roster, client: Task) -> None:
        self.graph = graph
        self.own = roster.own
        self._roster = roster
        self._client = client
        self._nodes = dict(program.nodes)
        self._tasks: dict[str, Task] = {}  # by node
        for node in program.nodes.values():
            self._allowed(node)
        for group in _HandleGroups(program, graph).groups():
            self._tasks.update(dict.fromkeys((each.origin.name for each in group), self._of_group(group)))

    def origin(self, name: str) -> Origin | None:
        """A node's, whether or not the Program needs it."""
        if name not in self._nodes and (op := self.graph._ops.get(name)):
            self._nodes[name] = origin_of(op)
        return self._nodes.get(name)

    def of_variable(self, name: str) -> Task:
        origin = self.origin(name)
        assert origin
        return self.of_node(origin)

    def of_instruction(self, instruction: Instruction) -> Task:
        """For any but a loop. As in TF, an update goes to its variable whatever it asks for."""
        variables = instruction.effects.reads + instruction.effects.writes
        if not variables:
            return self.of_node(instruction.origin)
        first, *others = sorted(set(map(self.of_variable, variables)))
        if others:
            raise refusal(instruction.origin, f"It updates variables on both {first} and {others[0]}.")
        return first

    def of_node(self, node: Origin) -> Task:
        if node.name not in self._tasks:
            self._tasks[node.name] = self._client if node.type in _ON_CLIENT else self._chosen(node)
        return self._tasks[node.name]

    def _chosen(self, node: Origin) -> Task:
        group = [node]
        for member in group:
            group += [each for each in map(self.origin, member.colocated_with) if each and each not in group]
        tasks = self._allowed(group[-1])
        for member in reversed(group[:-1]):  # a leader's request counts before its follower's
            allowed = self._allowed(member)
            if len(allowed) < len(self._roster.addresses):
                tasks = [task for task in tasks if task in allowed] or tasks
        return self.own if self.own in tasks and not any(map(self._is_shared, group)) else tasks[0]

    def _is_shared(self, node: Origin) -> bool:
        op = self.graph._ops.get(node.name)
        if op is None or op.type in _CONSTANT_TABLES:  # each Session fills such a table for itself
            return False
        if not (op._definition.is_variable or op.attrs.get("shared_name") or op.attrs.get("use_node_name_sharing")):
            return False
        request = DeviceSpec.from_string(node.device)
        return request.job is not None or request.device_type in (None, "CPU")  # the first task may have no GPU

    def _allowed(self, node: Origin) -> list[Task]:
        if tasks := self._roster.matching(node.device):
            return tasks
        names = [str(task) for task in self._roster.addresses]
        listed = ", ".join(names[:_MAX_LISTED] + ["..."] * (len(names) > _MAX_LISTED))
        hint = " Its device_filters hide the others." if self._roster.is_filtered else ""
        raise refusal(node, f"It is assigned to {node.device}, and the session has the tasks [ {listed} ].{hint}")

    def _of_group(self, group: list[Instruction]) -> Task:
        """A queue, a table or an iterator must be on the same task in every run, so its users go to it."""
        lasting = [each.origin for each in group if _opens_resource(each, self.graph)]
        task = self.of_node(lasting[0] if lasting else group[0].origin)
        for node in lasting:
            if (other := self.of_node(node)) != task:
                raise refusal(node, f"It is on {other}, and is used together with '{lasting[0].name}' on {task}.")
        return task


def refusal(node: Origin, reason: str) -> OpFailed:
    """The error for a node that no task can run."""
    return OpFailed(ValueError(f"Cannot assign a device to '{node.name}': {reason}"), node)


def _opens_resource(instruction: Instruction, graph: Graph) -> bool:
    op = operation_named(graph, instruction.origin.name)
    is_source = isinstance(instruction.form, HostCall) and not instruction.inputs
    return is_source and op is not None and all(each.dtype is not dtypes.variant for each in op.outputs)


def _handles_of(op: Operation) -> list[bool]:
    """For each output, whether it means anything only in the process that made it."""
    return [
        each.dtype.base_dtype in (dtypes.resource, dtypes.variant)
        or (each.dtype._is_ref_dtype and each.dtype.base_dtype is dtypes.string and not op.inputs)
        for each in op.outputs
    ]


class _HandleGroups:
    """The instructions that pass handles or variants to each other: union-find on the names of their nodes."""

    def __init__(self, program: Program, graph: Graph) -> None:
        self._graph = graph
        self._members: dict[str, Instruction] = {}
        self._parents: dict[str, str] = {}
        self._visit(program, {})

    def groups(self) -> list[list[Instruction]]:
        groups = defaultdict(list)
        for name, instruction in self._members.items():
            groups[self._root(name)].append(instruction)
        return list(groups.values())

    def _root(self, name: str) -> str:
        while (parent := self._parents.setdefault(name, name)) != name:
            self._parents[name] = self._parents[parent]
            name = parent
        return name

    def _join(self, name: str, other: str) -> None:
        self._parents[self._root(name)] = self._root(other)

    def _visit(self, program: Program, given: Mapping[int, str]) -> list[str | None]:
        """`given` has the node that made each handle among the feeds. Gives the same for the fetches."""
        makers = dict(given)
        for instruction in program.instructions:
            inputs = [makers.get(value) for value in instruction.inputs]
            if isinstance(instruction.form, While):
                results = self._visit_loop(instruction.form, inputs)
            elif instruction.effects.reads or instruction.effects.writes:
                continue
            else:
                results = self._visit_call(program, instruction, inputs)
            makers.update((value, maker) for value, maker in zip(instruction.outputs, results, strict=False) if maker)
        return [makers.get(value) for value in program.fetches]

    def _visit_loop(self, loop: While, inputs: list[str | None]) -> list[str | None]:
        def visit(part: Program, makers: list[str | None]) -> list[str | None]:
            return self._visit(part, {feed: maker for feed, maker in zip(part.feeds, makers, strict=True) if maker})

        finals = visit(loop.body, inputs + visit(loop.condition, inputs)[1:])
        for first, final in zip(inputs, finals, strict=False):
            if first and final:
                self._join(first, final)
        return [first or final for first, final in zip(inputs, finals, strict=False)]

    def _visit_call(self, program: Program, instruction: Instruction, inputs: list[str | None]) -> list[str | None]:
        name = instruction.origin.name
        are_handles = [program.dtypes[value].hasobject for value in instruction.outputs]
        if any(are_handles):
            op = operation_named(self._graph, name)
            declared = _handles_of(op) if op and not op._definition.is_variable else []
            if len(declared) != len(are_handles):  # it stands for only a part of its node, as a Merge's does
                declared = [any(declared)] * len(are_handles)
            are_handles = [first and second for first, second in zip(are_handles, declared, strict=True)]
        if any(inputs) or any(are_handles):
            self._members.setdefault(name, instruction)
        for maker in filter(None, inputs):
            self._join(name, maker)
        return [name if is_handle else None for is_handle in are_handles]
