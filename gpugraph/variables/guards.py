"""Makes an initial value that reads other variables safe to compute before they are initialized."""

from __future__ import annotations

from gpugraph.framework.op_def import OP_DEFS
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.variables.registry import registry


def guarded(initial_value: Tensor, variable_name: str) -> Tensor:
    """`initial_value`, with each variable that it reads replaced by that variable's `initialized_value()`.

    The ops between are copied, in TF's order and under TF's names. A value that comes from a loop is left as it is.
    """
    known = registry(initial_value.graph)
    order = _ancestors(initial_value.op, known.unguarded)
    if any(op.type == "NextIteration" for op in order):
        return initial_value
    copies: dict[Operation, Operation] = {}

    def replaced(tensor: Tensor) -> Tensor:
        original = known.unguarded.get(tensor, tensor)
        return copies[original.op].outputs[original.value_index] if original.op in copies else tensor

    for op in order:
        variable = known.by_op.get(_variable_read_by(op))
        if variable is not None:
            copies[op] = variable.initialized_value().op
        elif any(source in copies for source in _sources(op, known.unguarded)):
            copies[op] = _copy(op, [replaced(tensor) for tensor in op.inputs], f"{op.name}_{variable_name}")
            copies[op]._add_control_inputs(copies.get(each, each) for each in op._control_inputs)
    result = replaced(initial_value)
    if result is not initial_value:
        known.unguarded[result] = initial_value
    return result


def _variable_read_by(op: Operation) -> Operation:
    """The op that may be a variable whose value `op` gives."""
    return op.inputs[0].op if op.type == "ReadVariableOp" and not op._control_inputs else op


def _sources(op: Operation, unguarded: dict[Tensor, Tensor]) -> list[Operation]:
    """The ops whose copies would call for a copy of `op`."""
    definition = op._definition
    if definition.writes or definition.by_name or any(tensor.dtype.name == "resource" for tensor in op.inputs):
        return []  # it needs the variable itself
    pivots = op._control_inputs if op._control_context is not None else ()
    return [*(unguarded.get(tensor, tensor).op for tensor in op.inputs), *pivots]


def _ancestors(last: Operation, unguarded: dict[Tensor, Tensor]) -> list[Operation]:
    """`last` and the ops that it needs, each after its sources, first inputs first."""
    order = []
    seen = {last}
    path = [(last, iter(_sources(last, unguarded)))]
    while path:
        op, sources = path[-1]
        source = next((each for each in sources if each not in seen), None)
        if source is None:
            order.append(op)
            path.pop()
        else:
            seen.add(source)
            path.append((source, iter(_sources(source, unguarded))))
    return order


def _copy(op: Operation, inputs: list[Tensor], name: str) -> Operation:
    definition = OP_DEFS[op.type.removeprefix("Ref")] if op.type in ("RefSwitch", "RefIdentity") else op._definition
    with op.graph.name_scope(None):
        copy = op.graph._create_op(definition, inputs, dict(op.attrs), name)
    for output, original in zip(copy.outputs, op.outputs, strict=True):
        output.set_shape(original.shape)
    return copy
