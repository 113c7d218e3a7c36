"""The ops that lie between some tensors, and the order in which a reverse sweep visits them.

It is Kahn's algorithm with a queue, consumers first. That order decides the gradient nodes' names and numbers.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from gpugraph.framework import dtypes
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.control_flow.context_recovery import recover_contexts
from gpugraph.ops.control_flow.contexts import LoopVariable, WhileContext, inside, loop_of
from gpugraph.ops.control_flow.primitives import EXITS

_DIFFERENTIABLE = dtypes.INEXACT | {dtypes.resource, dtypes.variant}


def is_differentiable(tensor: Tensor) -> bool:
    """Whether tensors of this dtype have gradients."""
    return tensor.dtype.base_dtype in _DIFFERENTIABLE


class BackEdge(NamedTuple):
    """The visit that ends a loop variable's cycle, once the gradient for its value in the body is whole."""

    variable: LoopVariable


class Leaving(NamedTuple):
    """The visit at which all the gradients for a loop's results have arrived."""

    loop: WhileContext


Visit = Operation | BackEdge | Leaving


def loop_left_by(op: Operation) -> WhileContext:
    """The loop that an Exit belongs to."""
    if loop_of(op.inputs[0].op) is loop_of(op):  # it was imported from a GraphDef
        recover_contexts(op.graph)
    loop = loop_of(op.inputs[0].op)
    if loop is None:
        raise LookupError(f"No gradient defined for operation '{op.name}': it is an Exit without a loop.")
    return loop


def _downstream(xs: Iterable[Tensor], within: Container[Operation] | None) -> set[Operation]:
    """The ops of `xs`, and those that depend on them through differentiable tensors."""
    pending = [x.op for x in xs]
    reached = set(pending)
    while pending:
        for tensor in filter(is_differentiable, pending.pop().outputs):
            for op in tensor._consumers:
                if op not in reached and (within is None or op in within):
                    reached.add(op)
                    pending.append(op)
    return reached


class Worklist:
    """Yields each op between `xs` and `ys` after all its consumers. With `within`, paths keep to those ops."""

    def __init__(self, ys: Sequence[Tensor], xs: Sequence[Tensor], within: Container[Operation] | None) -> None:
        self.loops: dict[WhileContext, list[Operation]] = {}  # with their Exit ops
        self.variables: dict[Operation, LoopVariable] = {}  # of those loops, by Merge and by Switch
        self._ends = dict.fromkeys(y.op for y in ys)
        self._ops = self._upstream(_downstream(xs, within))
        # Where paths begin, nothing is left to differentiate.
        self.starts = {
            x.op
            for x in xs
            if self._ops.isdisjoint(each.op for each in x.op.inputs) or (within is not None and x.op not in within)
        }
        self._waiting = Counter(visit for op in self._ops for visit in self._released_by(op))
        self._queue: deque[Visit] = deque()
        self._ready_exits: dict[WhileContext, list[Operation]] = {loop: [] for loop in self.loops}

    def __contains__(self, op: Operation) -> bool:
        return op in self._ops

    def receiver(self, consumer: Operation, tensor: Tensor) -> Tensor:
        """The tensor that collects what `consumer` passes back to its input.

        What a loop's condition computes matters only where the body uses it, so its gradient counts as the body's.
        """
        variable = self.variables.get(tensor.op)
        if variable is not None and tensor.op is variable.merge and consumer is not variable.switch:
            return variable.current
        return tensor

    def visits(self, has_gradient: Callable[[Tensor], bool]) -> Iterator[Visit]:
        """The visits in order. `has_gradient` tells whether the visits so far have given a tensor one."""
        queue = self._queue
        queue.extend(op for op in self._ends if op in self._ops and not self._waiting[op])
        for loop, exits in self.loops.items():
            self._waiting[Leaving(loop)] = sum(self._waiting[op] > 0 for op in exits)
            if not self._waiting[Leaving(loop)]:
                yield from self._leave(loop, has_gradient)
        idle = []  # TF closes the cycles that carry no gradient last
        while queue:
            visit = queue.popleft()
            if isinstance(visit, Operation):
                yield visit
                for released in self._released_by(visit):
                    if self._is_last_wait(released):
                        yield from self._admit(released, has_gradient)
            elif isinstance(visit, BackEdge) and not has_gradient(visit.variable.current):
                idle.append(visit)
            else:
                yield visit
        yield from idle

    def _upstream(self, reached: set[Operation]) -> set[Operation]:
        found: set[Operation] = set()
        entries = []  # TF passes a gradient out of a loop even where nothing wants it
        pending = deque(self._ends)
        while pending:
            op = pending.popleft()
            if op in reached and op not in found:
                found.add(op)
                pending.extend(tensor.op for tensor in op.inputs)
                if op.type in EXITS:
                    self._note(loop_left_by(op))
                elif op in self.variables:
                    pending.append(self.variables[op].switch)
                    entries.append(self.variables[op].merge.inputs[0].op)
        return found.union(entries, *self.loops.values())

    def _note(self, loop: WhileContext) -> None:
        if loop in self.loops:
            return
        self.loops[loop] = []
        for variable in loop.variables:
            self.variables[variable.merge] = self.variables[variable.switch] = variable
            with inside(loop.graph, loop.outer):
                self.loops[loop].append((variable.exits or [loop.exit(variable)])[0].op)

    def _released_by(self, op: Operation) -> Iterator[Visit]:
        """The visits that wait for that of `op`, once for each edge."""
        for tensor in op.inputs:
            if tensor.op not in self._ops:
                continue
            variable = self.variables.get(tensor.op)
            is_current = variable is not None and self.receiver(op, tensor) is variable.current
            yield BackEdge(self.variables[tensor.op]) if is_current else tensor.op
        if op in self.variables and op is self.variables[op].merge:
            yield BackEdge(self.variables[op])

    def _is_last_wait(self, visit: Visit) -> bool:
        self._waiting[visit] -= 1
        return not self._waiting[visit]

    def _admit(self, visit: Visit, has_gradient: Callable[[Tensor], bool]) -> Iterator[Visit]:
        if not isinstance(visit, Operation) or visit.type not in EXITS:
            self._queue.append(visit)
            return
        loop = loop_left_by(visit)
        self._ready_exits[loop].append(visit)
        if self._is_last_wait(Leaving(loop)):
            yield from self._leave(loop, has_gradient)

    def _leave(self, loop: WhileContext, has_gradient: Callable[[Tensor], bool]) -> Iterator[Visit]:
        """Queue a loop's Exit ops together, and those first that have a gradient of their own."""
        ready = self._ready_exits[loop]
        unused = [op for op in self.loops[loop] if op not in ready and op not in self._ends]
        self._queue.extend(sorted(unused + ready, key=lambda op: not has_gradient(op.outputs[0])))
        yield Leaving(loop)
