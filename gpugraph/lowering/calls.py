"""Lowers the nodes that use library functions: calls, branches, loops, and the host ops that keep a function."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpugraph.autodiff.function_gradients import gradient_function
from gpugraph.devices import Apply, Attr, Call, Effects, Guard, HostCall, Instruction, OpFailed, Origin, Program, While
from gpugraph.framework import dtypes, errors
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.library import (
    IFS,
    WHILES,
    Function,
    callee_of,
    callees_of,
    check_call,
    check_signature,
    function_names,
)
from gpugraph.framework.operation import Operation
from gpugraph.framework.static_values import constant_value, plain_attrs
from gpugraph.framework.tensor import Tensor
from gpugraph.lowering.builder import ProgramBuilder

if TYPE_CHECKING:
    from gpugraph.lowering.lowering import Lowering

_EXECUTORS = ("", "DEFAULT", "SINGLE_THREADED_EXECUTOR")  # TF's, which give the same results
_BOOL = np.dtype(bool)
_INT32 = np.dtype(np.int32)


def is_reference(tensor: Tensor) -> bool:
    """Whether a tensor may stand for a variable itself."""
    return tensor.dtype._is_ref_dtype or tensor.dtype is dtypes.resource


def lower_call(lowering: Lowering, op: Operation, guard: Guard) -> None:
    """Add the instructions for a node whose definition `is_call`."""
    if absent := [name for name in function_names(op.attrs) if name not in op.graph._library.functions]:
        raise _not_found(lowering, op, f"The graph has no function '{absent[0]}'.")
    if op.attrs.get("executor_type", "") not in _EXECUTORS:
        raise _not_found(lowering, op, f"There is no executor '{op.attrs['executor_type']}'.")
    try:
        check_call(op)
    except ValueError as error:
        raise lowering.site.refusal(op, f"{error}.") from None
    if op.type in IFS:
        _lower_if(lowering, op, guard)
    elif op.type == "Case":
        _lower_case(lowering, op, guard)
    elif op.type in WHILES:
        _lower_while(lowering, op, guard)
    elif op.type == "For":
        _lower_for(lowering, op, guard)
    else:
        function = _gradient(lowering, op) if op.type == "SymbolicGradient" else callee_of(op)
        outputs = _add_call(lowering, op, function, range(op.type == "RemoteCall", len(op.inputs)), guard)
        for tensor, result in zip(op.outputs, outputs, strict=True):
            if isinstance(result, Operation):
                lowering.aliases[tensor] = result
            else:
                lowering.values[tensor] = result


def _not_found(lowering: Lowering, op: Operation, problem: str) -> OpFailed:
    return OpFailed(errors.NotFoundError(None, None, problem), lowering.origin_of(op))


def _gradient(lowering: Lowering, op: Operation) -> Function:
    variables = frozenset(position for position, tensor in enumerate(op.inputs) if lowering.variable_behind(tensor))
    forward = callee_of(op)
    try:
        function = gradient_function(forward, op.attrs["Tout"], variables)
        check_signature(function, op.inputs, op.attrs["Tout"])
    except (LookupError, TypeError, ValueError) as error:
        raise lowering.site.refusal(op, f"The function '{forward.name}' cannot be differentiated. {error}") from None
    return function


def _computed(
    builder: ProgramBuilder, kernel: str, inputs: Sequence[int], dtype: np.dtype, origin: Origin, guard: Guard = ()
) -> int:
    """Add the instruction for a scalar that steers a branch or a loop."""
    value = builder.value_of(dtype, size=1)
    builder.add(Instruction(Apply(kernel), tuple(inputs), (value,), origin, guard))
    return value


def _lower_if(lowering: Lowering, op: Operation, guard: Guard) -> None:
    condition = op.inputs[0]
    predicate = lowering.value_of(condition, lowering.writes_seen[op], guard)
    if condition.dtype.base_dtype is not dtypes.bool or condition.shape.rank != 0:
        predicate = _computed(lowering.builder, "ToBool", [predicate], _BOOL, lowering.origin_of(op), guard)
    branches = [(callee_of(op, "else_branch"), (predicate, False)), (callee_of(op, "then_branch"), (predicate, True))]
    _add_branches(lowering, op, branches, guard)


def _lower_case(lowering: Lowering, op: Operation, guard: Guard) -> None:
    index = lowering.value_of(op.inputs[0], lowering.writes_seen[op], guard)
    functions = callees_of(op)
    predicates = tuple(lowering.builder.value_of(_BOOL, size=1) for _ in functions)
    form = Apply("ChooseBranch", {"count": len(functions)})
    lowering.builder.add(Instruction(form, (index,), predicates, lowering.origin_of(op), guard))
    _add_branches(
        lowering, op, [(each, (holds, True)) for each, holds in zip(functions, predicates, strict=True)], guard
    )


def _add_branches(
    lowering: Lowering, op: Operation, branches: Sequence[tuple[Function, tuple[int, bool]]], guard: Guard
) -> None:
    """Call each function under its condition, of which exactly one holds."""
    positions = range(1, len(op.inputs))
    results = [_add_call(lowering, op, function, positions, (*guard, condition)) for function, condition in branches]
    for tensor, *alternatives in zip(op.outputs, *results, strict=True):
        values = tuple(each for each in alternatives if isinstance(each, int))
        if len(values) == len(alternatives):
            merged = lowering.values[tensor] = lowering.builder.value_for(tensor)
            lowering.builder.add(Instruction(Apply("Merge"), values, (merged,), lowering.origin_of(op), guard))
        elif len(set(alternatives)) == 1:
            lowering.aliases[tensor] = alternatives[0]
        else:
            raise lowering.site.refusal(op, "The branches cannot return the handles of different variables.")


def _lower_while(lowering: Lowering, op: Operation, guard: Guard) -> None:
    positions = range(len(op.inputs))
    body, variables = _loop_body(lowering, op, positions)
    function = callee_of(op, "cond")
    condition = _callee(lowering, op, function, positions, function.outputs)
    if function.outputs[0].dtype.base_dtype is not dtypes.bool or function.outputs[0].shape.rank:
        builder, feeds = _taking(condition)
        origin = lowering.origin_of(op)
        truth = _computed(builder, "ToBool", _call_in(builder, condition, feeds, origin), _BOOL, origin)
        condition = builder.finish(feeds, [truth], lowering.nodes)
    carried = _without(op.outputs, variables)
    inputs = _values(lowering, op, _without(op.inputs, variables), guard)
    outputs = tuple(map(lowering.builder.value_for, carried))
    _add(lowering, op, While(condition, body), inputs, outputs, guard)
    lowering.values.update(zip(carried, outputs, strict=True))


def _lower_for(lowering: Lowering, op: Operation, guard: Guard) -> None:
    """A While that carries the index before the values, and has the limit and the step as its invariants."""
    origin = lowering.origin_of(op)
    step, variables = _loop_body(lowering, op, range(3, len(op.inputs)))
    builder, feeds = _taking(step, _INT32, _INT32)
    holds = _computed(builder, "IsInRange", [feeds[0], *feeds[-2:]], _BOOL, origin)
    condition = builder.finish(feeds, [holds], lowering.nodes)
    builder, feeds = _taking(step, _INT32, _INT32)
    results = _call_in(builder, step, feeds[:-2], origin)
    index = _computed(builder, "NextInRange", [feeds[0], *feeds[-2:]], _INT32, origin)
    body = builder.finish(feeds, [index, *results], lowering.nodes)
    start, limit, delta, *values = _values(lowering, op, _without(op.inputs, variables), guard)
    carried = _without(op.outputs, [position - 3 for position in variables])
    outputs = tuple(map(lowering.builder.value_for, carried))
    last = lowering.builder.value_of(_INT32, size=1)
    _add(lowering, op, While(condition, body), (start, *values, limit, delta), (last, *outputs), guard)
    lowering.values.update(zip(carried, outputs, strict=True))


def _loop_body(lowering: Lowering, op: Operation, positions: range) -> tuple[Program, Collection[int]]:
    """The body of a loop that carries the inputs at `positions`, and those of them that are variables instead."""
    body = callee_of(op, "body")
    variables = _bound(lowering, op, body, positions)
    for position, (parameter, variable) in variables.items():
        if _source(body.outputs[position - positions.start]).op is not parameter:
            raise lowering.site.refusal(op, "A loop cannot exchange one variable's handle for another.")
        lowering.aliases[op.outputs[position - positions.start]] = variable
    results = _without(body.outputs, [position - positions.start for position in variables])
    return _callee(lowering, op, body, positions, results), variables


def _taking(program: Program, *more: np.dtype) -> tuple[ProgramBuilder, list[int]]:
    """A builder with feeds like those of `program`, and then some more."""
    builder = ProgramBuilder()
    feeds = [builder.value_of(program.dtypes[feed], program.sizes[feed]) for feed in program.feeds]
    return builder, feeds + [builder.value_of(dtype, size=1) for dtype in more]


def _call_in(builder: ProgramBuilder, callee: Program, inputs: Sequence[int], origin: Origin) -> tuple[int, ...]:
    outputs = tuple(builder.value_of(callee.dtypes[value], callee.sizes[value]) for value in callee.fetches)
    builder.add(Instruction(Call(callee), tuple(inputs), outputs, origin, (), Effects.of(callee)))
    return outputs


def _add_call(lowering: Lowering, op: Operation, function: Function, positions: range, guard: Guard) -> list[Any]:
    """Call a function on the inputs at `positions`. Gives for each output a value, or the variable passed on."""
    bound = _bound(lowering, op, function, positions)
    variables = dict(bound.values())
    passed_on = {
        position: variables[source]
        for position, tensor in enumerate(function.outputs)
        if tensor.dtype is dtypes.resource and (source := _source(tensor).op) in variables
    }
    arguments = [op.inputs[position] for position in positions if position not in bound]
    callee = _callee(lowering, op, function, positions, _without(function.outputs, passed_on))
    outputs = tuple(map(lowering.builder.value_for, _without(op.outputs, passed_on)))
    _add(lowering, op, Call(callee), _values(lowering, op, arguments, guard), outputs, guard)
    values = iter(outputs)
    return [passed_on.get(position) or next(values) for position in range(len(op.outputs))]


def _callee(
    lowering: Lowering, op: Operation, function: Function, positions: range, fetches: Sequence[Tensor]
) -> Program:
    site = lowering.site.inner(op, function, dict(_bound(lowering, op, function, positions).values()), on_host=False)
    if op.type == "RemoteCall" and (target := constant_value(op.inputs[0])) is not None:
        site = replace(site, device=np.asarray(target, object).item().decode())
    callee = lowering.function(function, site, fetches, function.effects)
    for tensor, value in zip(fetches, callee.fetches, strict=True):
        if callee.dtypes[value] != dtypes.array_dtype(tensor.dtype):
            raise lowering.site.refusal(op, f"The function '{function.name}' cannot return a variable's handle.")
    return callee


def _values(lowering: Lowering, op: Operation, tensors: Sequence[Tensor], guard: Guard) -> tuple[int, ...]:
    return tuple(lowering.value_of(tensor, lowering.writes_seen[op], guard) for tensor in tensors)


def _add(
    lowering: Lowering,
    op: Operation,
    form: Call | While,
    inputs: tuple[int, ...],
    outputs: tuple[int, ...],
    guard: Guard,
) -> None:
    instruction = Instruction(form, inputs, outputs, lowering.origin_of(op), guard)
    lowering.writes_seen[op] |= lowering.builder.add(instruction._replace(effects=Effects.of(*instruction.programs)))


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
    return HostCall(op._definition.kernel or op.type, attrs), dropped


def _captures(op: Operation, function_attr: str) -> tuple[str, range]:
    """The attr with the dtypes of what one of a node's functions captures, and the positions of those inputs."""
    start = 0
    for arg in op._definition.inputs:
        stop = start + len(arg.dtypes(op.attrs))
        if arg.name in ("other_arguments", f"{function_attr}_other_arguments"):
            return arg.type_attr, range(start, stop)
        start = stop
    return "", range(0)
