"""Turns operations into steps: references become ordered reads and writes, and Switch and Merge become guards."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpugraph.compiler.builder import ProgramBuilder
from gpugraph.compiler.ordering import schedule
from gpugraph.compiler.pruning import Subgraph
from gpugraph.devices import Guard, Origin, Program, Step, StepFailed
from gpugraph.framework import dtypes
from gpugraph.framework.operation import COLOCATION_PREFIX, Operation
from gpugraph.framework.static_values import plain_attrs
from gpugraph.framework.tensor import Tensor

_EVERY_WRITE = -1


def lower(subgraph: Subgraph, resources: dict[Any, Any]) -> Program:
    """The Program for a subgraph. `resources` is where the Session's host functions keep their state."""
    return _Lowering(subgraph, resources).program()


def origin_of(op: Operation) -> Origin:
    """What the device layer knows of a node."""
    leaders = tuple(group.removeprefix(COLOCATION_PREFIX) for group in op.attrs.get("_class", ()))
    return Origin(op.name, op.type, op.device, leaders)


class _Lowering:
    def __init__(self, subgraph: Subgraph, resources: dict[Any, Any]) -> None:
        self.subgraph, self.resources = subgraph, resources
        self.builder = ProgramBuilder()
        self.nodes: dict[str, Origin] = {}
        self.fed = {tensor: self.builder.value_for(tensor) for tensor in subgraph.feeds}
        self.values: dict[Tensor, int] = {}
        self.aliases: dict[Tensor, Operation] = {}  # the tensors that stand for a variable, to be read by each consumer
        self.guards: dict[Tensor | Operation, Guard] = {}
        self.writes_seen: dict[Operation, int] = {}  # the writes that each operation is or depends on

    def program(self) -> Program:
        for op in schedule(self.subgraph.prerequisites):
            self.nodes[op.name] = origin_of(op)
            seen = 0
            for prerequisite in self.subgraph.prerequisites[op]:
                if more := self.writes_seen[prerequisite]:
                    seen = seen | more if seen else more
            self.writes_seen[op] = seen
            guard = self._guard_for(op)
            if guard:
                self.guards.update(dict.fromkeys([op, *op.outputs], guard))
            self._lower(op, guard)
        fetches = [self._fetch(tensor) for tensor in self.subgraph.fetches]
        return self.builder.finish(list(self.fed.values()), fetches, self.nodes)

    def _guard_for(self, op: Operation) -> Guard:
        if not self.guards:
            return ()
        if op in self.subgraph.settled:
            return self._guard(self.subgraph.settled[op])[:-1]
        guards = [self._guard(tensor) for tensor in op.inputs]
        if op.type in ("Merge", "RefMerge"):
            return tuple(condition for condition in guards[0] if all(condition in guard for guard in guards))
        guards += [self.guards.get(control, ()) for control in op._control_inputs]
        return tuple(dict.fromkeys(condition for guard in guards for condition in guard))

    def _guard(self, tensor: Tensor) -> Guard:
        return () if tensor in self.fed else self.guards.get(tensor, ())

    def _lower(self, op: Operation, guard: Guard) -> None:
        definition = op._definition
        if op.type == "Const":
            self.values[op.outputs[0]] = self.builder.constant(op.attrs["value"])
        elif definition.is_variable:
            self.aliases[op.outputs[0]] = op
        elif op.type == "NoOp" or (op.type == "Placeholder" and op.outputs[0] in self.fed):
            pass
        elif definition.kernel == "Identity":
            self._forward(op.inputs[0], op.outputs[0], guard)
        elif op.type in ("Switch", "RefSwitch"):
            predicate = self._value(op.inputs[1], self.writes_seen[op], guard)
            for outcome, output in zip((False, True), op.outputs, strict=True):
                self.guards[output] = (*guard, (predicate, outcome))
                self._forward(op.inputs[0], output, guard)
        elif op.type in ("Merge", "RefMerge"):
            self._merge(op, guard)
        else:
            self._call(op, guard)

    def _variable(self, tensor: Tensor) -> Operation | None:
        return None if tensor in self.fed else self.aliases.get(tensor)

    def _value(self, tensor: Tensor, after: int, guard: Guard) -> int:
        """The value that `tensor` has for a consumer that depends on the writes `after`."""
        if tensor in self.fed:
            return self.fed[tensor]
        if variable := self.aliases.get(tensor):
            return self.builder.read(self.nodes[variable.name], _stored_dtype(variable), after, guard)
        return self.values[tensor]

    def _forward(self, source: Tensor, output: Tensor, guard: Guard) -> None:
        variable = self._variable(source)
        if variable and (_is_reference(output) or _is_snapshot(output.op)):
            self.aliases[output] = variable
        else:
            self.values[output] = self._value(source, self.writes_seen[output.op], guard)

    def _if_live(self, tensor: Tensor, after: int) -> int:
        """As `_value`, but without a value in the runs that do not take the tensor's branch."""
        guard = self._guard(tensor)
        value = self._value(tensor, after, guard)
        if not guard:
            return value
        guarded = self.builder.value_for(tensor)
        self.builder.add(Step("Identity", (value,), (guarded,), {}, self.nodes[tensor.op.name], guard))
        return guarded

    def _merge(self, op: Operation, guard: Guard) -> None:
        output, index = op.outputs
        if taken := self.subgraph.settled.get(op):
            self.values[output] = self._value(taken, self.writes_seen[op], guard)
            self.values[index] = self.builder.constant(np.array(op.inputs.index(taken), np.int32))
            return
        branches = tuple(self._if_live(tensor, self.writes_seen[op]) for tensor in op.inputs)
        for kernel, tensor in (("Merge", output), ("MergeIndex", index)):
            if tensor is output or tensor._consumers or tensor in self.subgraph.fetches:
                self.values[tensor] = self.builder.value_for(tensor)
                self.builder.add(Step(kernel, branches, (self.values[tensor],), {}, self.nodes[op.name], guard))

    def _call(self, op: Operation, guard: Guard) -> None:
        definition, origin = op._definition, self.nodes[op.name]
        if definition.host:
            kernel = "WaitingHostCall" if definition.waits else "HostCall"
            attrs = {"function": definition.host(op, self.resources)}
        else:
            kernel, attrs = definition.kernel or op.type, plain_attrs(op)
        written = {definition.position(name): self._target(op, name) for name in definition.writes}
        named = definition.position(definition.by_name) if definition.by_name else None
        if definition.by_name:
            attrs["variable"] = self._target(op, definition.by_name).name
        inputs = tuple(
            self.builder.storage(self.nodes[written[position].name], _stored_dtype(written[position]), guard)
            if position in written
            else self._value(tensor, self.writes_seen[op], guard)
            for position, tensor in enumerate(op.inputs)
            if position != named
        )
        outputs = []
        for tensor in op.outputs:
            if written and _is_reference(tensor):
                self.aliases[tensor] = next(iter(written.values()))
            else:
                self.values[tensor] = self.builder.value_for(tensor)
                outputs.append(self.values[tensor])
        names = tuple(variable.name for variable in written.values())
        stateful = bool(definition.stateful or definition.host or definition.by_name or written)
        if write := self.builder.add(Step(kernel, inputs, tuple(outputs), attrs, origin, guard, names, stateful)):
            self.writes_seen[op] |= write

    def _target(self, op: Operation, input_name: str) -> Operation:
        tensor = op.inputs[op._definition.position(input_name)]
        variable = self._variable(tensor)
        if variable is None:
            problem = f"Input '{input_name}' must be a variable, but {tensor.name} is fed or is a plain value."
            raise StepFailed(ValueError(problem), self.nodes[op.name])
        return variable

    def _fetch(self, tensor: Tensor) -> int:
        if tensor in self.fed:
            return self.fed[tensor]
        is_variable = tensor.op._definition.is_variable or _is_snapshot(tensor.op)
        return self._if_live(tensor, _EVERY_WRITE if is_variable else self.writes_seen[tensor.op])


def _is_reference(tensor: Tensor) -> bool:
    return tensor.dtype._is_ref_dtype or tensor.dtype is dtypes.resource


def _is_snapshot(op: Operation) -> bool:
    """Whether `op` is the node that stands for a variable wherever the variable is used as a tensor."""
    if op.type not in ("Identity", "ReadVariableOp") or not op.inputs[0].op._definition.is_variable:
        return False
    return op.name.removeprefix(op.inputs[0].op.name) in ("/read", "/Read/ReadVariableOp")


def _stored_dtype(variable: Operation) -> np.dtype:
    return dtypes.array_dtype(variable.attrs["dtype"])
