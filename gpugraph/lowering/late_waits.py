"""Frees a loop from waiting for its own results.

Taking gradients adds a counter, stacks and shapes to the forward loop. TensorFlow makes these wait for the control
dependencies that are open at the time, such as batch normalization's updates, which may need the loop's results. Its
executor lets the additions lag behind. Here a loop is one step, and the backward loop does that waiting anyway.
"""

from __future__ import annotations

from collections import defaultdict

from gpugraph.framework.operation import Operation
from gpugraph.lowering.pruning import Subgraph
from gpugraph.ops.control_flow.primitives import ENTERS, SWITCHES

Prerequisites = dict[Operation, list[Operation]]

_ADDED = ENTERS | SWITCHES | {"Const", "StackV2"}
_GATING = ENTERS | SWITCHES | {"Identity"}


def without_late_waits(subgraph: Subgraph, late: list[Operation], enters: list[Operation]) -> Prerequisites:
    """`late` are the Enter ops that depend on their own loop's results, and `enters` are all those of their loops."""
    prerequisites = subgraph.prerequisites
    readers = defaultdict(list)
    for op in prerequisites:
        for tensor in subgraph.inputs_of(op):
            readers[tensor.op].append(op)
    gates = {op: gate for op in enters if (gate := _gate_from(op, readers))}
    result = dict(prerequisites)
    awaited = set()
    pending = [op for op in late if op not in gates]
    while pending:
        if (op := pending.pop()).type in _ADDED and op in result:
            waits = {each for each in op._control_inputs if not _is_pivot(each)}
            result[op] = [each for each in result[op] if each not in waits]
            awaited |= waits
            pending += [tensor.op for tensor in op.inputs[:1]]
    dropped = {each for op, gate in gates.items() if op in late or op.inputs[0].op in awaited for each in gate}
    return {op: [each for each in before if each not in dropped] for op, before in result.items() if op not in dropped}


def _gate_from(enter: Operation, readers: dict[Operation, list[Operation]]) -> list[Operation]:
    """The ops that pass on what `enter` brings in, if they serve only as control inputs."""
    gate = [enter]
    for op in gate:
        if op.type not in _GATING:
            return []
        gate += readers[op]
    return gate


def _is_pivot(op: Operation) -> bool:
    return op.type == "Identity" and op.inputs[0].op.type in SWITCHES
