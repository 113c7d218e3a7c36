"""Turns operations into instructions: references become ordered reads and writes, and Switch and Merge become guards.

A loop becomes one While, whose condition and body are lowered as programs of their own. So is a function, anew for
each node that uses it, with the variables among its arguments bound by name.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from gpugraph.devices import STATIC_SHAPES, Apply, Attr, Effects, Guard, HostCall, Instruction, Origin, Program, While
from gpugraph.devices.kernels import KERNELS
from gpugraph.framework import dtypes
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.library import Function
from gpugraph.framework.op_def import OpDef
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes
from gpugraph.framework.static_values import plain_attrs
from gpugraph.framework.tensor import Tensor
from gpugraph.lowering.builder import EVERY_WRITE, ProgramBuilder, Writes
from gpugraph.lowering.calls import host_call, is_reference, lower_call
from gpugraph.lowering.critical_sections import with_sections_in_turn
from gpugraph.lowering.frames import Loop, Node, Region, back_edge, inputs_of, leaving, with_loops_collapsed
from gpugraph.lowering.origins import CallSite, origin_of
from gpugraph.lowering.pruning import Subgraph, prune
from gpugraph.lowering.schedule import schedule
from gpugraph.ops.control_flow.primitives import ENTERS, MERGES, NEXT_ITERATIONS, SWITCHES

_PASSED_ON = NEXT_ITERATIONS | {"LoopCond"}
_ON_TENSOR_LISTS = {"AddN": "TensorListAddN", "ZerosLike": "TensorListZerosLike"}


def lower(subgraph: Subgraph) -> Program:
    """The Program for a subgraph."""
    lowering = Lowering(subgraph, CallSite(), {})
    feeds = [lowering.feed([tensor]) for tensor in subgraph.feeds]
    return lowering.program(with_loops_collapsed(subgraph), feeds, subgraph.fetches)


class Lowering:
    """Builds one Program: a whole run's, a function's, or a loop's condition or body."""

    def __init__(self, subgraph: Subgraph, site: CallSite, nodes: dict[str, Origin]) -> None:
        self.subgraph = subgraph
        self.site = site
        self.nodes = nodes
        self.builder = ProgramBuilder()
        self.fed: dict[Tensor, int] = {}
        self.values: dict[Tensor, int] = {}
        self.aliases: dict[Tensor, Operation] = {}  # the tensors that stand for a variable, to be read by each consumer
        self.guards: dict[Tensor | Operation, Guard] = {}
        self.writes_seen: dict[Node, Writes] = {}  # the writes that each node is or depends on
        # Equal parts of instructions are shared, which spares the garbage collector much work on a large graph.
        self._forms: dict[Hashable, Apply] = {}
        self._effects: dict[Effects, Effects] = {}
        self._pure_forms: dict[tuple[OpDef, int], Apply] = {}  # by the id of the attrs, which many nodes share

    def feed(self, tensors: Sequence[Tensor], dtype: np.dtype | None = None) -> int:
        """A new input of the program, which is the value of all of `tensors`; with `dtype`, of their variable."""
        value = self.builder.value_for(tensors[0]) if dtype is None or dtype.hasobject else self.builder.value_of(dtype)
        self.fed.update(dict.fromkeys(tensors, value))
        return value

    def program(self, region: Region, feeds: Sequence[int], fetches: Sequence[Tensor]) -> Program:
        region = with_sections_in_turn(region)
        for node in schedule(region):
            seen = 0
            for prerequisite in region[node]:
                if more := self.writes_seen[prerequisite]:
                    seen = seen | more if seen else more
            self.writes_seen[node] = seen
            if isinstance(node, Loop):
                self._loop(node)
                continue
            self._note(node)
            guard = self._guard_for(node)
            if guard:
                self.guards.update(dict.fromkeys([node, *node.outputs], guard))
            self._lower(node, guard)
        return self.builder.finish(feeds, [self._fetch(tensor) for tensor in fetches], self.nodes)

    @classmethod
    def function(
        cls, function: Function, site: CallSite, fetches: Sequence[Tensor], targets: Sequence[Operation]
    ) -> Program:
        """A Program whose feeds are the function's parameters, apart from those that stand for variables."""
        subgraph = prune(function.inputs, fetches, targets, is_initialized=lambda name: False)
        lowering = cls(subgraph, site, {variable.name: origin_of(variable) for variable in site.variables.values()})
        lowering.aliases.update((parameter.outputs[0], variable) for parameter, variable in site.variables.items())
        feeds = [lowering.feed([tensor]) for tensor in function.inputs if tensor.op not in site.variables]
        return lowering.program(with_loops_collapsed(subgraph), feeds, fetches)

    def _note(self, op: Operation) -> None:
        origin = self.site.origin_of(op)
        self.nodes[origin.name] = origin

    def origin_of(self, op: Operation) -> Origin:
        """That of a node that has been reached."""
        return self.nodes[self.site.prefix + op.name]

    def _loop(self, loop: Loop) -> None:
        for op in (*loop.enters, *loop.merges, *loop.switches, *loop.exits):
            self._note(op)
        starts = [next(tensor.op for tensor in op.inputs if tensor is not back_edge(op)) for op in loop.merges]
        guard = tuple(dict.fromkeys(condition for op in starts for condition in self._guard_for(op)))
        seen = self.writes_seen[loop]
        inputs = [self.value_of(op.inputs[0], seen, guard) for op in starts]
        carried = {op.outputs[0]: [op.outputs[0]] for op in loop.merges}
        for op in loop.switches:
            carried[op.inputs[0]].append(op.outputs[1])
        given = list(carried.values())

        condition, body = parts = [Lowering(self.subgraph, self.site, self.nodes) for _ in range(2)]
        # A variable that the loop only reads is read once, before it.
        named = [variable for op in loop.operations() for variable in _variables_named_by(op)]
        changed = {self.site.variables.get(variable, variable).name for variable in named}
        stored: dict[Tensor, np.dtype] = {}  # for the handles among them
        for op in loop.enters:
            if not op.attrs["is_constant"]:
                continue
            source = op.inputs[0]
            entered = op.outputs[0]
            if (variable := self.variable_behind(source)) and variable.name in changed:
                condition.aliases[entered] = body.aliases[entered] = variable
            elif (array := self._known_under(guard, value := self.value_of(source, seen, guard))) is not None:
                for part in parts:
                    part.fed[entered] = part.builder.constant(array)
            else:
                inputs.append(value)
                given.append([entered])
                if entered.dtype is dtypes.resource:  # an outer loop may have read the variable already
                    stored[entered] = self.builder.dtype_of(value)

        results = [tensor for op in loop.merges if (tensor := back_edge(op)) is not None]
        computed = {op for node in loop.condition for op in (node.exits if isinstance(node, Loop) else [node])}
        used = [*results, *(tensor for node in loop.body for tensor in inputs_of(node, self.subgraph))]
        shared = [tensor for tensor in dict.fromkeys(used) if tensor.op in computed]
        test = loop.tests[0]
        condition_feeds = [condition.feed(tensors, stored.get(tensors[0])) for tensors in given]
        body_feeds = [body.feed(tensors, stored.get(tensors[0])) for tensors in given + [[each] for each in shared]]
        form = While(
            condition.program(loop.condition, condition_feeds, test.outputs + shared),
            body.program(loop.body, body_feeds, results),
        )
        finals = {tensor: self.builder.value_for(tensor) for tensor in carried}
        effects = Effects.of(form.condition, form.body)
        instruction = Instruction(form, tuple(inputs), tuple(finals.values()), self.origin_of(test), guard, effects)
        self.writes_seen[loop] |= self.builder.add(instruction)
        for op in loop.exits:
            self.values[op.outputs[0]] = finals[leaving(op).op.inputs[0]]
            self.writes_seen[op] = self.writes_seen[loop]
            if guard:
                self.guards.update(dict.fromkeys([op, *op.outputs], guard))

    def _known_under(self, guard: Guard, value: int) -> np.ndarray | None:
        """A constant's array, or a predicate's if it is part of `guard`: a loop's gradient tests its own branch."""
        outcome = dict(guard).get(value)
        return self.builder.known(value) if outcome is None else np.array(outcome)

    def _guard_for(self, op: Operation) -> Guard:
        if not self.guards or op.type == "ControlTrigger":
            return ()
        if op in self.subgraph.settled:
            return self._guard(self.subgraph.settled[op])[:-1]
        guards = [self._guard(tensor) for tensor in self.subgraph.inputs_of(op)]
        if op.type in MERGES:
            return tuple(condition for condition in guards[0] if all(condition in guard for guard in guards))
        guards += [self.guards.get(control, ()) for control in op._control_inputs]
        return tuple(dict.fromkeys(condition for guard in guards for condition in guard))

    def _guard(self, tensor: Tensor) -> Guard:
        return () if tensor in self.fed else self.guards.get(tensor, ())

    def _lower(self, op: Operation, guard: Guard) -> None:
        definition = op._definition
        if op.type == "Const":
            self.values[op.outputs[0]] = self.builder.constant(op.attrs["value"])
        elif op in self.subgraph.bypassed:
            self.values[op.outputs[0]] = self.value_of(self.subgraph.bypassed[op][0], self.writes_seen[op], guard)
        elif op in self.site.variables:
            pass
        elif definition.is_variable:
            if self.site.prefix:
                raise self.site.refusal(op, "A function cannot make a variable. Pass it in as an argument.")
            self.aliases[op.outputs[0]] = op
        elif op.type in ("NoOp", "ControlTrigger") or (_kernel_name(op) == "Placeholder" and op.outputs[0] in self.fed):
            pass
        elif definition.kernel == "Identity" or op.type in _PASSED_ON:
            self._forward(op.inputs[0], op.outputs[0], guard)
        elif op.type in SWITCHES:
            predicate = self.value_of(op.inputs[1], self.writes_seen[op], guard)
            known = self.builder.known(predicate) if op.inputs[1].op.type in ENTERS else None
            for outcome, output in zip((False, True), op.outputs, strict=True):
                is_certain = known is not None and known.tolist() is outcome  # throughout a loop
                self.guards[output] = guard if is_certain else (*guard, (predicate, outcome))
                self._forward(op.inputs[0], output, guard)
        elif op.type in MERGES:
            self._merge(op, guard)
        elif definition.is_call:
            lower_call(self, op, guard)
        elif form := self._pure_forms.get((definition, id(op.attrs))):
            self._compute(op, form, guard)
        else:
            self._apply(op, guard)

    def variable_behind(self, tensor: Tensor) -> Operation | None:
        """The variable that `tensor` is an alias of, if any."""
        return None if tensor in self.fed else self.aliases.get(tensor)

    def value_of(self, tensor: Tensor, after: Writes, guard: Guard) -> int:
        """The value that `tensor` has for a consumer that depends on the writes `after`."""
        if tensor in self.fed:
            return self.fed[tensor]
        if variable := self.aliases.get(tensor):
            size = 1 if variable.attrs["shape"].ndims == 0 else None  # such as a learning rate
            return self.builder.read(self.nodes[variable.name], _stored_dtype(variable), size, after, guard)
        return self.values[tensor]

    def _forward(self, source: Tensor, output: Tensor, guard: Guard) -> None:
        variable = self.variable_behind(source)
        if variable and output.op.type not in _PASSED_ON and (is_reference(output) or output.op._is_snapshot):
            self.aliases[output] = variable
            return
        value = self.values[output] = self.value_of(source, self.writes_seen[output.op], guard)
        if variable and self.subgraph.marks_late_reads and output.op._control_inputs:
            marked = self.values[output] = self.builder.value_of(_stored_dtype(variable))
            origin = self.origin_of(output.op)
            self.builder.add(Instruction(Apply("Identity"), (value,), (marked,), origin, guard, Effects(stateful=True)))

    def _if_live(self, tensor: Tensor, after: Writes) -> int:
        """As `value_of`, but without a value in the runs that do not take the tensor's branch."""
        guard = self._guard(tensor)
        value = self.value_of(tensor, after, guard)
        if not guard:
            return value
        guarded = self.builder.value_for(tensor)
        self.builder.add(Instruction(Apply("Identity"), (value,), (guarded,), self.origin_of(tensor.op), guard))
        return guarded

    def _merge(self, op: Operation, guard: Guard) -> None:
        output, index = op.outputs
        if (taken := self.subgraph.settled.get(op)) is not None:
            self.values[output] = self.value_of(taken, self.writes_seen[op], guard)
            self.values[index] = self.builder.constant(np.array(op.inputs.index(taken), np.int32))
            return
        branches = tuple(self._if_live(tensor, self.writes_seen[op]) for tensor in op.inputs)
        for kernel, tensor in (("Merge", output), ("MergeIndex", index)):
            if tensor is output or tensor._consumers or tensor in self.subgraph.fetches:
                self.values[tensor] = self.builder.value_for(tensor)
                self.builder.add(
                    Instruction(Apply(kernel), branches, (self.values[tensor],), self.origin_of(op), guard)
                )

    def _apply(self, op: Operation, guard: Guard) -> None:
        definition = op._definition
        origin = self.origin_of(op)
        kernel = KERNELS.get(definition.kernel or op.type)
        form: Apply | HostCall
        if kernel and kernel.is_host_call:
            form, dropped = host_call(self, op)
        else:
            attrs = plain_attrs(op)
            if definition.measure:
                attrs[STATIC_SHAPES] = tuple(map(sizes, op.inputs))
            form = self._shared_apply(_kernel_name(op), attrs)
            dropped = {definition.position(definition.by_name)} if definition.by_name else set()
        written = {definition.position(name): self._target(op, name) for name in definition.writes}
        inputs = tuple(
            self.builder.storage(self.nodes[written[position].name], _stored_dtype(written[position]), guard)
            if position in written
            else self.value_of(tensor, self.writes_seen[op], guard)
            for position, tensor in enumerate(op.inputs)
            if position not in dropped
        )
        outputs = []
        for tensor in op.outputs:
            if written and is_reference(tensor):
                self.aliases[tensor] = next(iter(written.values()))
            else:
                self.values[tensor] = self.builder.value_for(tensor)
                outputs.append(self.values[tensor])
        effects = Effects(
            stateful=bool(definition.stateful or isinstance(form, HostCall) or definition.by_name or written),
            reads=(self._target(op, definition.by_name).name,) if definition.by_name else (),
            writes=tuple(variable.name for variable in written.values()),
            mutates=definition.mutates,
        )
        effects = self._effects.setdefault(effects, effects)
        if isinstance(form, Apply) and effects == Effects() and not definition.measure:
            self._pure_forms[definition, id(op.attrs)] = form
        if write := self.builder.add(Instruction(form, inputs, tuple(outputs), origin, guard, effects)):
            self.writes_seen[op] |= write

    def _compute(self, op: Operation, form: Apply, guard: Guard) -> None:
        """As `_apply`, for an op that has no effects and whose form is known."""
        seen = self.writes_seen[op]
        inputs = tuple([self.value_of(tensor, seen, guard) for tensor in op.inputs])
        outputs = tuple(map(self.builder.value_for, op.outputs))
        self.values.update(zip(op.outputs, outputs, strict=True))
        self.builder.add(Instruction(form, inputs, outputs, self.origin_of(op), guard))

    def _shared_apply(self, op: str, attrs: dict[str, Attr]) -> Apply:
        if any(isinstance(attr, (np.ndarray, float)) for attr in attrs.values()):  # unhashable, or equal like 0 and -0
            return Apply(op, attrs)
        key = op, *attrs.items()
        return self._forms.get(key) or self._forms.setdefault(key, Apply(op, attrs))

    def _target(self, op: Operation, input_name: str) -> Operation:
        tensor = op.inputs[op._definition.position(input_name)]
        variable = self.variable_behind(tensor)
        if variable is None:
            problem = f"Input '{input_name}' must be a variable, but {tensor.name} is fed or is a plain value."
            raise self.site.refusal(op, problem)
        return variable

    def _fetch(self, tensor: Tensor) -> int:
        if tensor in self.fed:
            return self.fed[tensor]
        is_variable = tensor.op._definition.is_variable or tensor.op._is_snapshot
        return self._if_live(tensor, EVERY_WRITE if is_variable else self.writes_seen[tensor.op])


def _kernel_name(op: Operation) -> str:
    if op.type in _ON_TENSOR_LISTS and op.attrs["T"] is dtypes.variant:
        return _ON_TENSOR_LISTS[op.type]
    return op._definition.kernel or op.type


def _variables_named_by(op: Operation) -> list[Operation]:
    """The variables that `op` needs themselves, rather than their values."""
    definition = op._definition
    tensors = [op.inputs[definition.position(name)] for name in filter(None, (*definition.writes, definition.by_name))]
    if definition.is_call or any(isinstance(value, FunctionName) for value in op.attrs.values()):
        tensors += filter(is_reference, op.inputs)
    variables = []
    for tensor in tensors:
        source = tensor.op
        while source.inputs and source.type not in MERGES:
            source = source.inputs[0].op
        variables.append(source)
    return variables


def _stored_dtype(variable: Operation) -> np.dtype:
    return dtypes.array_dtype(variable.attrs["dtype"])
