"""Finds the operations that a run needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse

from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.lowering.needless_sums import needless_sum
from gpugraph.lowering.ordering import with_ancestors

_GATE_NAME = re.compile(r"_grad(_\d+)?/tuple(_\d+)?/group_deps$")
_INITIALIZED_TESTS = ("IsVariableInitialized", "VarIsInitializedOp")


@dataclass
class Subgraph:
    """What one run computes."""

    feeds: Sequence[Tensor]
    fetches: Sequence[Tensor]
    targets: Sequence[Operation]
    # Each needed operation, with those that must come before it.
    prerequisites: dict[Operation, list[Operation]] = field(default_factory=dict)
    # The Merges of `initialized_value()` whose variable has a value, each with the input that reads it.
    settled: dict[Operation, Tensor] = field(default_factory=dict)
    # The Reshapes that end a needless sum, each with the gradient that it equals and the two operands that it follows.
    bypassed: dict[Operation, tuple[Tensor, ...]] = field(default_factory=dict)
    is_final: bool = True  # false if less would be needed once some variable has a value
    # Whether a read of a variable that waits for a control input is an instruction. In one order it need not be.
    marks_late_reads: bool = False

    def inputs_of(self, op: Operation) -> tuple[Tensor, ...]:
        """The tensors that an op takes in this run."""
        return self.bypassed.get(op, op.inputs)


def prune(
    feeds: Sequence[Tensor],
    fetches: Sequence[Tensor],
    targets: Iterable[Operation],
    is_initialized: Callable[[str], bool],
) -> Subgraph:
    """Everything that the fetches and targets depend on, up to the feeds."""
    subgraph = Subgraph(feeds, fetches, list(targets))
    fed = set(feeds)
    needed = subgraph.prerequisites
    pending = [tensor.op for tensor in fetches if tensor not in fed] + list(subgraph.targets)
    while pending:
        for op in _add_ancestors(subgraph, pending, fed, is_initialized):
            # If only the sum needs an operand, the passes find out how much of that must run.
            if not all(each in needed for each in needed[op]):
                del subgraph.bypassed[op]
                needed[op] = [tensor.op for tensor in op.inputs]
                pending += needed[op]
    _test_after_initializers(needed)
    return subgraph


def _add_ancestors(
    subgraph: Subgraph, pending: list[Operation], fed: set[Tensor], is_initialized: Callable[[str], bool]
) -> list[Operation]:
    """Move the `pending` ops into the subgraph, with what they depend on. Gives those that it has bypassed.

    Of the inputs of these, only the gradient is added.
    """
    needed = subgraph.prerequisites
    bypassed = []
    while pending:
        op = pending.pop()
        if op in needed:
            continue
        inputs = op.inputs
        if op.type == "Reshape" and (shortcut := needless_sum(op, fed)):
            inputs = subgraph.bypassed[op] = shortcut
            bypassed.append(op)
        elif op.type == "Merge" and (found := _read_if_initialized(op)):
            # The initial value is not needed then, and nor are the feeds that it would demand.
            if is_initialized(found[0]):
                subgraph.settled[op] = found[1]
                inputs = found[1:]
            else:
                subgraph.is_final = False
        before = needed[op] = [tensor.op for tensor in inputs if tensor not in fed]
        if op._control_inputs:
            before += filterfalse(_gates_gradients, op._control_inputs)
        if op not in subgraph.bypassed:
            pending += before
        elif inputs[0] not in fed:
            pending.append(inputs[0].op)
    return bypassed


def _gates_gradients(op: Operation) -> bool:
    """Whether `op` holds a node's gradients back until all are built, wanted or not.

    TF needs that to keep updates from racing with reads. Here a read sees the old value anyway.
    """
    return op.type == "NoOp" and _GATE_NAME.search(op.name) is not None


def _test_after_initializers(needed: dict[Operation, list[Operation]]) -> None:
    """Make a run of many initializers go in dependency order, so that none takes a stale value from another."""
    for op, before in needed.items():
        initializer = op.inputs[0].op._initializer if op.type in _INITIALIZED_TESTS else None
        if initializer in needed and (initializer._id < op._id or op not in with_ancestors([initializer], needed)):
            before.append(initializer)


def _read_if_initialized(merge: Operation) -> tuple[str, Tensor] | None:
    """If `merge` ends a branch on whether a variable has a value: the variable, and the input taken when it has."""
    for tensor in merge.inputs:
        branch = _source(tensor)
        if branch.op.type in ("Switch", "RefSwitch") and branch.value_index == 1:
            test = _source(branch.op.inputs[1]).op
            if test.type in _INITIALIZED_TESTS and test.inputs[0].op._definition.is_variable:
                return test.inputs[0].op.name, tensor
    return None


def _source(tensor: Tensor) -> Tensor:
    while tensor.op.type in ("Identity", "ReadVariableOp"):
        tensor = tensor.op.inputs[0]
    return tensor
