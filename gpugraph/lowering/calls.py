"""Lowers the nodes that use library functions: calls, If, While, and the host ops that keep a function."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from gpugraph.devices import Apply, Attr, Call, Effects, Guard, HostCall, Instruction, Program, While
from gpugraph.framework import dtypes
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.library import Function, callee_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.static_values import plain_attrs
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.control_flow.calls import BRANCH_ATTRS, IFS, WHILES

if TYPE_CHECKING:
    from gpugraph.lowering.lowering import Lowering


def is_reference(tensor: Tensor) -> bool:
    """Whether a tensor may stand for a variable itself."""
    return tensor.dtype._is_ref_dtype or tensor.dtype is dtypes.resource


def lower_call(lowering: Lowering, op: Operation, guard: Guard) -> None:
    """Add the instructions for a node whose definition `is_call`."""
    if op.type in IFS:
        _lower_if(lowering, op, guard)
    elif op.type in WHILES:
        _lower_while(lowering, op, guard)
    else:
        outputs = _add_call(lowering, op, callee_of(op), range(len(op.inputs)), guard)
        lowering.values.update(zip(op.outputs, outputs, strict=True))


def _lower_if(lowering: Lowering, op: Operation, guard: Guard) -> None:
    predicate = lowering.value_of(op.inputs[0], lowering.writes_seen[op], guard)
    branches = [
        _add_call(lowering, op, callee_of(op, attr), range(1, len(op.inputs)), (*guard, (predicate, outcome)))
        for outcome, attr in zip((False, True), BRANCH_ATTRS, strict=True)
    ]
    for tensor, *results in zip(op.outputs, *branches, strict=True):
        merged = lowering.values[tensor] = lowering.builder.value_for(tensor)
        lowering.builder.add(Instruction(Apply("Merge"), tuple(results), (merged,), lowering.origin_of(op), guard))


def _lower_while(lowering: Lowering, op: Operation, guard: Guard) -> None:
    positions = range(len(op.inputs))
    condition = callee_of(op, "cond")
    body = callee_of(op, "body")
    variables = _bound(lowering, op, body, positions)
    for position, (parameter, variable) in variables.items():
        if _source(body.outputs[position]).op is not parameter:
            raise lowering.site.refusal(op, "A loop cannot exchange one variable's handle for another.")
        lowering.aliases[op.outputs[position]] = variable
    form = While(
        _callee(lowering, op, condition, positions, condition.outputs),
        _callee(lowering, op, body, positions, _without(body.outputs, variables)),
    )
    carried = _without(op.outputs, variables)
    outputs = _add(lowering, op, form, _without(op.inputs, variables), carried, guard)
    lowering.values.update(zip(carried, outputs, strict=True))


def _add_call(lowering: Lowering, op: Operation, function: Function, positions: range, guard: Guard) -> tuple[int, ...]:
    """Call a function on the inputs at `positions`. Gives a value for each of the node's outputs."""
    variables = _bound(lowering, op, function, positions)
    arguments = [op.inputs[position] for position in positions if position not in variables]
    callee = _callee(lowering, op, function, positions, function.outputs)
    return _add(lowering, op, Call(callee), arguments, op.outputs, guard)


def _callee(
    lowering: Lowering, op: Operation, function: Function, positions: range, fetches: Sequence[Tensor]
) -> Program:
    site = lowering.site.inner(op, function, dict(_bound(lowering, op, function, positions).values()), on_host=False)
    callee = lowering.function(function, site, fetches, function.effects)
    for tensor, value in zip(fetches, callee.fetches, strict=True):
        if callee.dtypes[value] != dtypes.array_dtype(tensor.dtype):
            raise lowering.site.refusal(op, f"The function '{function.name}' cannot return a variable's handle.")
    return callee


def _add(
    lowering: Lowering,
    op: Operation,
    form: Call | While,
    arguments: Sequence[Tensor],
    results: Sequence[Tensor],
    guard: Guard,
) -> tuple[int, ...]:
    inputs = tuple(lowering.value_of(tensor, lowering.writes_seen[op], guard) for tensor in arguments)
    outputs = tuple(map(lowering.builder.value_for, results))
    instruction = Instruction(form, inputs, outputs, lowering.origin_of(op), guard)
    lowering.writes_seen[op] |= lowering.builder.add(instruction._replace(effects=Effects.of(*instruction.programs)))
    return outputs


def _without(tensors: Sequence[Tensor], positions: Collection[int]) -> list[Tensor]:
    return [tensor for position, tensor in enumerate(tensors) if position not in positions]


def _source(tensor: Tensor) -> Tensor:
    """The handle that `tensor` passes on."""
    while tensor.op._definition.kernel == "Identity" or tensor.op.type in WHILES:
        tensor = tensor.op.inputs[tensor.value_index]
    return tensor


def _bound(
    lowering: Lowering, op: Operation, function: Function, positions: range
) -> dict[int, tuple[Operation, Operation]]:
    """Of the inputs that are a function's last arguments, those that pass a variable: its parameter, and itself."""
    if len(positions) > len(function.inputs):
        raise lowering.site.refusal(op, f"The function '{function.name}' takes only {len(function.inputs)} arguments.")
    parameters = function.inputs[len(function.inputs) - len(positions) :]
    bound = {}
    for position, parameter in zip(positions, parameters, strict=True):
        argument = op.inputs[position]
        if argument.dtype.base_dtype is not parameter.dtype.base_dtype:
            problem = f"The function '{function.name}' takes {parameter.dtype.name}, not {argument.name}."
            raise lowering.site.refusal(op, problem)
        if is_reference(parameter) and (variable := lowering.variable_behind(argument)):
            bound[position] = parameter.op, variable
    return bound


def host_call(lowering: Lowering, op: Operation) -> tuple[HostCall, set[int]]:
    """The form, and the positions of the inputs that it does without: the variables that its functions capture.

    The attr for a function `f` is its Program, or why there is none. `f_setup` must run before its first call.
    """
    attrs: dict[str, Attr] = plain_attrs(op)
    library = op.graph._library
    dropped: set[int] = set()
    for name, value in op.attrs.items():
        if not isinstance(value, FunctionName):
            continue
        function = library.functions.get(value.name)
        if function is None:
            attrs[name] = f"its function '{value.name}' {library.unusable[value.name]}"
            continue
        type_attr, positions = _captures(op, name)
        bound = _bound(lowering, op, function, positions)
        site = lowering.site.inner(op, function, dict(bound.values()), on_host=True)
        setup = function.table_initializers()
        attrs[name] = lowering.function(
            function, site, function.outputs, [each for each in function.effects if each not in setup]
        )
        if setup:
            attrs[f"{name}_setup"] = lowering.function(function, site, (), setup)
        if bound:
            attrs[type_attr] = tuple(dtypes.array_dtype(op.inputs[at].dtype) for at in positions if at not in bound)
            dropped.update(bound)
    return HostCall(op.type, attrs), dropped


def _captures(op: Operation, function_attr: str) -> tuple[str, range]:
    """The attr with the dtypes of what one of a node's functions captures, and the positions of those inputs."""
    start = 0
    for arg in op._definition.inputs:
        stop = start + len(arg.dtypes(op.attrs))
        if arg.name in ("other_arguments", f"{function_attr}_other_arguments"):
            return arg.type_attr, range(start, stop)
        start = stop
    return "", range(0)
