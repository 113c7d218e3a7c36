"""Branches and loops in meta graphs, which record them so that an imported graph can be differentiated."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from gpugraph.formats import protos
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_io.collection_protos import prepend_name_scope, register_proto_function, strip_name_scope
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.control_flow.contexts import CondContext, ControlContext, WhileContext, enclosing, is_invariant
from gpugraph.ops.control_flow.primitives import SWITCHES


def _to_proto(context: Any, export_scope: str | None = None) -> Any:
    if export_scope and not context.name.startswith(export_scope.rstrip("/") + "/"):
        return None

    def named(item: Any) -> str:
        return strip_name_scope(item.name, export_scope)

    crossings = {tensor: inner for tensor, inner in context.captures.items() if inner.op._control_context is context}
    message: protos.CondContextDef | protos.WhileContextDef
    if isinstance(context, CondContext):
        crossings.update({context.pred: context.pred})
        members = [context.pred, context.pivot]
        message = protos.CondContextDef(pred_name=named(context.pred), pivot_name=named(context.pivot))
        message.branch = context.branch
    else:
        members = [tensor for variable in context.variables for tensor in variable.exits]
        message = protos.WhileContextDef(
            parallel_iterations=context.parallel_iterations,
            back_prop=context.back_prop,
            swap_memory=context.swap_memory,
            pivot_name=named(context.condition),
            pivot_for_pred_name=named(context.condition_pivot),
            pivot_for_body_name=named(context.pivot),
            loop_exit_names=map(named, members),
            loop_enter_names=[named(variable.merge.inputs[0]) for variable in context.variables],
            maximum_iterations_name="" if context.maximum_iterations is None else named(context.maximum_iterations),
        )
    message.context_name = named(context)
    members += [*crossings, *(tensor for op in context.ops for tensor in op.outputs)]
    message.values_def.values.extend(sorted(set(map(named, members))))
    message.values_def.external_values.update({named(tensor): named(inner) for tensor, inner in crossings.items()})
    for inner in context.nested:
        nested = _to_proto(inner, export_scope)
        if nested is not None:
            field = "cond_ctxt" if isinstance(inner, CondContext) else "while_ctxt"
            message.nested_contexts.add(**{field: nested})
    return message


def _from_proto(message: Any, import_scope: str | None = None) -> ControlContext:
    return _restored(message, partial(prepend_name_scope, import_scope=import_scope), None)


def _restored(message: Any, scoped: Callable[[str], str], outer: ControlContext | None) -> ControlContext:
    graph = get_default_graph()

    def tensor(name: str) -> Tensor:
        return graph.get_tensor_by_name(scoped(name))

    context: ControlContext
    name = scoped(message.context_name)
    if isinstance(message, protos.CondContextDef):
        context = CondContext(name, outer, tensor(message.pred_name), tensor(message.pivot_name), message.branch)
    else:
        limit = tensor(message.maximum_iterations_name) if message.maximum_iterations_name else None
        context = WhileContext(
            graph, name, outer, message.parallel_iterations, message.back_prop, message.swap_memory, limit
        )
        context.condition = tensor(message.pivot_name)
        context.condition_pivot = tensor(message.pivot_for_pred_name)
        context.pivot = tensor(message.pivot_for_body_name)
    for nested in message.nested_contexts:
        _restored(getattr(nested, nested.WhichOneof("ctxt")), scoped, context)
    external = message.values_def.external_values
    for outside, inner in external.items():
        if outside != inner and _is_crossing(context, tensor(inner)):
            context.captures[tensor(outside)] = tensor(inner)
    listed = {tensor(each).op for each in message.values_def.values if each not in external}
    listed.update(inner.op for inner in context.captures.values())
    for op in sorted(listed - set(_border_of(context)), key=lambda op: op._id):
        if op._control_context is None or context not in enclosing(op._control_context):
            context.adopt(op)
    return context


def _is_crossing(context: ControlContext, inner: Tensor) -> bool:
    if isinstance(context, CondContext):
        return inner.op.type in SWITCHES and inner.op.inputs[1] is context.pred
    return is_invariant(inner.op)


def _border_of(context: ControlContext) -> Iterator[Any]:
    """The ops that a message lists for a context although they run outside it."""
    if isinstance(context, CondContext):
        yield from (context.pred.op, context.pivot.op)
    elif isinstance(context, WhileContext):
        yield from (tensor.op for variable in context.variables for tensor in variable.exits)


register_proto_function(GraphKeys.COND_CONTEXT, "CondContextDef", _to_proto, _from_proto)
register_proto_function(GraphKeys.WHILE_CONTEXT, "WhileContextDef", _to_proto, _from_proto)
