"""The graph that a Python function is traced into."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from gpugraph.framework.apply import make_op, make_tensor
from gpugraph.framework.graph import Graph
from gpugraph.framework.library import has_effect
from gpugraph.framework.op_def import OpDef
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import CollectionKey, OpLike
from gpugraph.ops.control_flow.contexts import WhileContext, inside, loop_of
from gpugraph.variables.registry import REGISTRY, registry


class FunctionGraph(Graph):
    """A function's body. A tensor or a variable of a graph around it becomes one more argument."""

    building_function = True

    def __init__(self, outer: Graph) -> None:
        super().__init__()
        self.outer = outer
        self._library = outer._library
        self.captures: dict[Tensor, Tensor] = {}  # the parameter that stands for each outer tensor
        REGISTRY.set(self, registry(outer))

    def effects(self) -> list[Operation]:
        """The ops that run in every call, needed or not. A loop is made to wait for its own, and stands for them."""
        effects = [op for op in self.get_operations() if has_effect(op)]
        ends = [_end_of_loops_around(op) for op in effects if loop_of(op) and not _only_carries_values(op)]
        return list(dict.fromkeys([op for op in effects if not loop_of(op)] + ends))

    def _outermost(self) -> Graph:
        return self.outer._outermost()

    def _captured(self, tensor: Tensor) -> Tensor:
        if tensor.graph is self:
            return tensor
        if tensor not in self.captures:
            if not any(tensor.graph is graph for graph in graphs_around(self)):
                self._check_member(tensor)
            with self.as_default(), self._context.changed(name_scope="", dependencies=(), control=None, devices=()):
                self.captures[tensor] = self._stand_in(tensor)
        return self.captures[tensor]

    def _stand_in(self, tensor: Tensor) -> Tensor:
        op = tensor.op
        if op._definition.is_variable:  # a node like the variable's, so that its readers know their shapes
            return super()._create_op(op._definition, (), dict(op.attrs), "captured_variable").outputs[0]
        return make_tensor("Placeholder", dtype=tensor.dtype, shape=tensor.shape, name="captured")

    def _create_op(self, definition: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str) -> Operation:
        if definition.is_variable:
            raise ValueError(f"The variable '{name.rstrip('/')}' must be created outside the function.")
        return super()._create_op(definition, [self._captured(tensor) for tensor in inputs], attrs, name)

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        obj = self._captured(obj) if isinstance(obj, Tensor) else obj
        return super().as_graph_element(obj, allow_tensor, allow_operation)

    def _as_operation(self, obj: OpLike) -> Operation:
        return super()._as_operation(self._captured(obj) if isinstance(obj, Tensor) else obj)

    def get_collection(self, name: CollectionKey, scope: str | None = None) -> list[Any]:
        return self.outer.get_collection(name, scope) + super().get_collection(name, scope)

    def colocate_with(self, op: OpLike | None, ignore_existing: bool = False) -> AbstractContextManager[None]:
        is_outside = getattr(op, "graph", self) is not self  # a function's nodes cannot name such a one
        return nullcontext() if is_outside else super().colocate_with(op, ignore_existing)


def graphs_around(graph: Graph) -> list[Graph]:
    """`graph` and those that it is a function of, innermost first."""
    graphs = [graph]
    while isinstance(graph, FunctionGraph):
        graph = graph.outer
        graphs.append(graph)
    return graphs


def _only_carries_values(op: Operation) -> bool:
    return op._definition.kernel == "Identity" or op.type.startswith(("TensorArray", "Stack"))


def _end_of_loops_around(op: Operation) -> Operation:
    """Make each iteration of the loops around `op` wait for it. Gives an Exit of the outermost."""
    while loop := loop_of(op):
        _await_in_each_iteration(loop, op)
        op = loop.variables[0].exits[0].op
    return op


def _await_in_each_iteration(loop: WhileContext, op: Operation) -> None:
    if op._control_context is not loop:  # a trigger fires even if the branch that holds `op` is skipped
        with op.graph.as_default(), inside(op.graph, loop), op.graph.control_dependencies([op]):
            op = make_op("ControlTrigger")
    loop.variables[0].merge.inputs[1].op._add_control_inputs([op])
