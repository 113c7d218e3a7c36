"""Branches, loops and calls whose parts are Defuns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.formats import protos
from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.functions.defun import DefinedFunction, Defun, get_extra_args


def If(
    cond: Operand,
    inputs: Sequence[Operand],
    then_branch: DefinedFunction,
    else_branch: DefinedFunction,
    name: str | None = None,
) -> list[Tensor]:
    """The results of one function on `inputs`. A scalar `cond` holds unless zero, and any other unless empty."""
    branches = {"then_branch": then_branch, "else_branch": else_branch}
    return apply_op("If", cond, inputs, Tout=then_branch.output_types, name=name, **branches)


def While(
    input_: Sequence[Operand],
    cond: DefinedFunction,
    body: DefinedFunction,
    name: str | None = None,
    hostmem: Sequence[int] | None = None,
) -> list[Tensor]:
    """Repeat `input_ = body(*input_)` while `cond(*input_)` holds. `hostmem` is a hint that is not needed here."""
    if cond.captured_inputs:
        raise ValueError("The condition of a While cannot use tensors from outside. Pass them among the inputs.")
    count = len(input_)
    captured = body.captured_inputs
    if captured:
        cond = _with_extras(cond, captured, passes_on=False)
        body = _with_extras(body, captured, passes_on=True)
    return apply_op("While", [*input_, *captured], cond=cond, body=body, name=name)[:count]


def For(
    start: Operand,
    limit: Operand,
    delta: Operand,
    inputs: Sequence[Operand],
    body: DefinedFunction,
    name: str | None = None,
    hostmem: Sequence[int] | None = None,
    rewrite_with_while: bool | None = None,
) -> list[Tensor]:
    """Repeat `inputs = body(i, *inputs)` for each `i` in `range(start, limit, delta)`; on request, as a While op."""
    if rewrite_with_while:
        return While([start, limit, delta, *inputs], *_as_while(body), name=name)[3:]
    captured = body.captured_inputs
    if captured:
        body = _with_extras(body, captured, passes_on=True)
    return apply_op("For", start, limit, delta, [*inputs, *captured], body=body, name=name)[: len(inputs)]


def _results(function: DefinedFunction, arguments: Sequence[Tensor]) -> list[Tensor]:
    result = function(*arguments)
    return [] if isinstance(result, Operation) else list(result) if isinstance(result, tuple) else [result]


def _with_extras(function: DefinedFunction, captured: Sequence[Tensor], passes_on: bool) -> Any:
    """`function` as a part of a loop that also carries what its body has captured."""
    own = function.declared_input_types
    name = f"{function.name}_Wrapper"
    if passes_on:  # the call captures those very tensors, in their order
        return Defun(*own, func_name=name)(lambda *values: _results(function, values) + get_extra_args())
    extra = [tensor.dtype for tensor in captured]
    return Defun(*own, *extra, func_name=name)(lambda *values: _results(function, values[: len(own)]))


def _as_while(body: DefinedFunction) -> tuple[Any, Any]:
    """The condition and the body of a While that carries a For's index, limit and step before its values."""
    types = [dtypes.int32] * 2 + list(body.declared_input_types)

    def goes_on(index: Tensor, limit: Tensor, delta: Tensor, *values: Tensor) -> Tensor:
        return ((delta > 0) & (index < limit)) | ((delta < 0) & (index > limit))

    def step(index: Tensor, limit: Tensor, delta: Tensor, *values: Tensor) -> list[Tensor]:
        return [index + delta, limit, delta, *_results(body, [index, *values])]

    return Defun(*types, func_name=f"{body.name}_Cond")(goes_on), Defun(*types, func_name=f"{body.name}_Body")(step)


def symbolic_gradient(
    input: Sequence[Operand], Tout: Sequence[DTypeLike], f: DefinedFunction, name: str | None = None
) -> list[Tensor]:
    """The gradients for the inputs of `f`, from those inputs followed by the gradients for its results."""
    return apply_op("SymbolicGradient", input, Tout=Tout, f=f, name=name)


def Gradient(inputs: Sequence[Operand], f: DefinedFunction, name: str | None = None) -> list[Tensor]:
    """`symbolic_gradient`, with the dtypes taken from `f`."""
    return symbolic_gradient(inputs, [*f.declared_input_types, *(each.dtype for each in f.captured_inputs)], f, name)


def partitioned_call(
    args: Sequence[Operand],
    f: DefinedFunction,
    tout: Sequence[DTypeLike] | None = None,
    executing_eagerly: bool | None = None,
    config: protos.ConfigProto | bytes | None = None,
    executor_type: str | None = None,
) -> list[Tensor] | Operation:
    """Call `f`, whose ops may lie on several devices. `args` must end with its `captured_inputs`."""
    if executing_eagerly:
        raise NotImplementedError("partitioned_call adds a node to a graph. It cannot run eagerly.")
    op = make_op(
        "StatefulPartitionedCall" if f.stateful_ops else "PartitionedCall",
        [convert_to_tensor(each) for each in args],
        Tout=f.output_types if tout is None else tout,
        f=f,
        config_proto=config.SerializeToString() if isinstance(config, protos.ConfigProto) else config,
        executor_type=executor_type,
        name="PartitionedCall",
    )
    return list(op.outputs) or op


def remote_call(
    target: Operand, args: Sequence[Operand], Tout: Sequence[DTypeLike], f: DefinedFunction, name: str | None = None
) -> list[Tensor]:
    """Call `f` on the device that `target` names, if that is known before the run, and else on the call's own."""
    return apply_op("RemoteCall", target, args, Tout=Tout, f=f, name=name)
