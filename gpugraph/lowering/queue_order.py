"""Keeps a run's queue ops from waiting for each other. TensorFlow runs them side by side; a Program has one order."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from gpugraph.framework.operation import Operation
from gpugraph.lowering.frames import Loop, Node, Region, first_id
from gpugraph.lowering.ordering import with_ancestors
from gpugraph.lowering.pruning import Subgraph
from gpugraph.ops.control_flow.primitives import ENTERS, SWITCHES

_FORWARDING = ENTERS | SWITCHES | {"Identity", "RefIdentity", "FakeQueue"}
_ANY_QUEUE = None  # one that is chosen as the graph runs


def deferred_enqueues(subgraph: Subgraph) -> frozenset[Operation]:
    """The enqueues that wait for room at the end of the run, so that its other queue ops can go on."""
    ops = [op for op in subgraph.prerequisites if op._definition.enqueues or op._definition.dequeues]
    if len(ops) < 2:
        return frozenset()
    drained = _drained(ops)
    effects = [op for op in subgraph.prerequisites if op.type != "NoOp"]
    awaited = with_ancestors((each for op in effects for each in subgraph.prerequisites[op]), subgraph.prerequisites)
    return frozenset(op for op in filter(enqueues, ops) if op not in awaited or _may_meet(_filled([op]), drained))


def with_enqueues_first(region: Region) -> Region:
    """Makes each dequeue follow those enqueues on its queue that can do without it."""
    filling = {node: _filled(_operations(node)) for node in filter(enqueues, region)}
    if not filling:
        return region
    draining = {node: queues for node in region if (queues := _drained(_operations(node)))}
    ordered = dict(region)
    # In a ring of queues one dequeue must go first, and that is left to the oldest.
    for dequeue in sorted(draining, key=first_id, reverse=True):
        for enqueue, queues in filling.items():
            if _may_meet(queues, draining[dequeue]) and dequeue not in with_ancestors([enqueue], ordered):
                ordered[dequeue] = [*ordered[dequeue], enqueue]
    return ordered


def enqueues(node: Node) -> bool:
    """Whether an op, or one in a loop, adds to a queue."""
    return any(map(enqueues, node.operations())) if isinstance(node, Loop) else bool(node._definition.enqueues)


def _operations(node: Node) -> Iterable[Operation]:
    return node.operations() if isinstance(node, Loop) else [node]


def _filled(ops: Iterable[Operation]) -> set[Hashable]:
    return {_queue(op, op._definition.enqueues) for op in ops if op._definition.enqueues}


def _drained(ops: Iterable[Operation]) -> set[Hashable]:
    return {_queue(op, op._definition.dequeues) for op in ops if op._definition.dequeues}


def _queue(op: Operation, input_name: str) -> Hashable:
    if input_name in op.attrs:
        return op.attrs[input_name]
    source = op.inputs[op._definition.position(input_name)].op
    while source.type in _FORWARDING:
        source = source.inputs[0].op
    if "shared_name" not in source.attrs:
        return _ANY_QUEUE
    return source.attrs["shared_name"] or source


def _may_meet(filled: set[Hashable], drained: set[Hashable]) -> bool:
    return bool(filled and drained) and (_ANY_QUEUE in filled | drained or not filled.isdisjoint(drained))
