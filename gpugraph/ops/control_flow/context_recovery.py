"""Finds the contexts of loops that came without them, as those of a GraphDef or of a function do, from their nodes."""

from __future__ import annotations

from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.control_flow.contexts import (
    CondContext,
    ControlContext,
    WhileContext,
    border_op,
    enclosing,
    inside,
    is_invariant,
    loop_of,
)
from gpugraph.ops.control_flow.primitives import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES


def recover_contexts(graph: Graph) -> None:
    """Give each such loop, and each branch in one, the context that building it would have made."""
    ops = graph.get_operations()  # each is after its inputs, but for the edges that close loops
    recovery = _Recovery({op for op in ops if op.type in ENTERS and loop_of(op) is loop_of(op.inputs[0].op)})
    for op in ops:
        recovery.place(op)
    for loop in recovery.loops.values():
        _complete(loop)


def _depth(context: ControlContext | None) -> int:
    return sum(1 for _ in enclosing(context))


class _Recovery:
    def __init__(self, enters: set[Operation]) -> None:
        self.loops: dict[str, WhileContext] = {}
        self._enters = enters
        self._branches: dict[tuple[Tensor, ControlContext | None, int], CondContext] = {}
        # Where the members of those loops run, and where their outputs have values.
        self._found: dict[Tensor | Operation, ControlContext] = {}

    def place(self, op: Operation) -> None:
        inputs = [tensor for tensor in op.inputs if tensor.op.type not in NEXT_ITERATIONS]
        sources = [self._found[each] for each in (*inputs, *op._control_inputs) if each in self._found]
        context = max(sources, key=_depth, default=op._control_context)
        if op in self._enters:
            context = self._loop(op, context)
        elif not sources:
            return
        elif op.type in EXITS:
            context = context and context.loop and context.loop.outer
        elif op.type in MERGES or op.type == "ControlTrigger":
            context = next(each for each in enclosing(context) if all(each in enclosing(s) for s in sources))
            context = context.loop if op.type == "ControlTrigger" else context
        if context is None or context.loop not in self.loops.values():
            return
        self._found.update(dict.fromkeys([op, *op.outputs], context))
        if op.type in SWITCHES and op.inputs[1].op.type != "LoopCond":
            context = self._enter_branches(op, context)
        context.adopt(op)

    def _loop(self, enter: Operation, outer: ControlContext | None) -> WhileContext:
        name = enter.attrs["frame_name"]
        if name not in self.loops:
            self.loops[name] = WhileContext(enter.graph, name, outer, enter.attrs["parallel_iterations"])
        return self.loops[name]

    def _enter_branches(self, switch: Operation, outer: ControlContext) -> ControlContext:
        """Gives the context of the Switch itself: the branch that it serves, if that is just one."""
        data, pred = switch.inputs
        source = pred
        while source.op.type == "Identity":
            source = source.op.inputs[0]
        used = []
        for side, tensor in enumerate(switch.outputs):
            key = source, outer, side
            if key not in self._branches:
                self._branches[key] = CondContext(switch.graph.unique_name("cond_text"), outer, pred, tensor, side)
            branch = self._found[tensor] = self._branches[key]
            if data is not pred:
                branch.pred = branch.captures[pred] = pred
            used += [branch] * bool(tensor._consumers)
        return used[0] if len(used) == 1 else outer


def _complete(loop: WhileContext) -> None:
    tests = [op for op in loop.ops if op.type == "LoopCond"]
    if len(tests) != 1:
        raise LookupError(f"No gradient is defined for the frame '{loop.name}', which is not one loop.")
    loop.condition = tests[0].outputs[0]
    loop.captures.update((op.inputs[0], op.outputs[0]) for op in loop.ops if is_invariant(op))
    first = loop.variables[0]
    loop.condition_pivot = first.merge.outputs[0]
    with inside(loop.graph, None):
        loop.pivot = border_op(loop, "Identity", first.current, name="pivot").outputs[0]
