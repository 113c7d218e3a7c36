"""The functions that datasets apply to their elements, each traced once into a graph of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from gpugraph.framework.apply import apply_op, make_op
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.graph import Graph, get_default_graph, graph_of
from gpugraph.framework.library import Function, has_effect
from gpugraph.framework.op_def import OpDef
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import CollectionKey, Operand, OpLike
from gpugraph.inputs.datasets import structure
from gpugraph.inputs.datasets.structure import Spec
from gpugraph.ops.control_flow.primitives import EXITS, MERGES
from gpugraph.variables.registry import REGISTRY, registry


class FunctionGraph(Graph):
    """A function's body. A tensor or a variable of the outer graph becomes one more argument."""

    building_function = True

    def __init__(self, outer: Graph) -> None:
        super().__init__()
        self.outer = outer
        self.seed = outer.seed
        self._library = outer._library
        self.captures: dict[Tensor, Tensor] = {}
        self._stand_ins: dict[Tensor, Tensor] = {}
        self._last_uses: dict[Operation, Operation] = {}
        REGISTRY.set(self, registry(outer))

    def _captured(self, tensor: Tensor) -> Tensor:
        if tensor.graph is self:
            return tensor
        if tensor not in self._stand_ins:
            with self.as_default(), self._context.changed(name_scope="", dependencies=(), control=None):
                self._stand_ins[tensor] = self._stand_in(tensor)
        return self._stand_ins[tensor]

    def _stand_in(self, tensor: Tensor) -> Tensor:
        outer = self.outer._captured(tensor)
        self.outer._check_member(outer)
        if outer in self.captures:
            return self.captures[outer]
        if tensor.op._definition.is_variable:  # a node like the variable's, so that its readers know their shapes
            stand_in = (
                super()._create_op(tensor.op._definition, (), dict(tensor.op.attrs), "captured_variable").outputs[0]
            )
        else:
            stand_in = apply_op("Placeholder", dtype=tensor.dtype, shape=tensor.shape, name="captured")
        self.captures[outer] = stand_in
        return stand_in

    def _create_op(self, definition: OpDef, inputs: Sequence[Tensor], attrs: dict[str, Any], name: str) -> Operation:
        if definition.is_variable:
            raise ValueError(f"The variable '{name.rstrip('/')}' must be created outside the dataset's function.")
        op = super()._create_op(definition, [self._captured(tensor) for tensor in inputs], attrs, name)
        # In a function, a variable's reads and writes keep the order of the code.
        for variable in dict.fromkeys(tensor.op for tensor in op.inputs if tensor.op._definition.is_variable):
            if variable in self._last_uses:
                op._add_control_inputs(self._ends_of(self._last_uses[variable]))
            self._last_uses[variable] = op
        return op

    def _ends_of(self, use: Operation) -> Sequence[Operation]:
        """What to wait for, to follow a use of a variable. One that enters a branch or a loop lasts to its end."""
        if use._control_context is None:
            return [use]
        later = self.get_operations()[use._id :]
        ends = [op for op in later if op.type in EXITS | MERGES and op._control_context is None]
        return ends or use._control_inputs  # this is the other branch of the same `cond`

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        obj = self._captured(obj) if isinstance(obj, Tensor) else obj
        return super().as_graph_element(obj, allow_tensor, allow_operation)

    def _as_operation(self, obj: OpLike) -> Operation:
        return super()._as_operation(self._captured(obj) if isinstance(obj, Tensor) else obj)

    def get_collection(self, name: CollectionKey, scope: str | None = None) -> list[Any]:
        return self.outer.get_collection(name, scope) + super().get_collection(name, scope)

    def colocate_with(self, op: OpLike | None, ignore_existing: bool = False) -> AbstractContextManager[None]:
        return nullcontext()  # the whole function runs on the host


@dataclass(frozen=True)
class Traced:
    """A function that is in no library yet. Its last inputs stand for `captured`."""

    function: Function
    output_spec: Any = None
    captured: Sequence[Tensor] = ()


def trace(function: Callable[..., Any], spec: Spec, role: str) -> Traced:
    """Call `function` on a symbolic element. A plain tuple is spread over its parameters."""
    if not callable(function):
        raise TypeError(f"{role}() needs a function, not {function!r}.")
    graph = FunctionGraph(get_default_graph())
    with graph.as_default():
        carriers = [structure.packed_type(leaf) for leaf in structure.flatten(spec)]
        arguments = [
            apply_op("Placeholder", dtype=dtype, shape=shape, name=f"args_{index}")
            for index, (dtype, shape) in enumerate(carriers)
        ]
        given = structure.from_tensors(spec, arguments)
        result = function(*given) if type(given) is tuple else function(given)
        try:
            result, output_spec = structure.normalized(tuple(result) if isinstance(result, list) else result)
        except (TypeError, ValueError) as error:
            raise TypeError(f"Unsupported return value from function passed to {role}(): {result!r}. {error}") from None
        outputs = [graph._captured(tensor) for tensor in structure.to_tensors(output_spec, result)]
    effects = [op for op in graph.get_operations() if has_effect(op) and not _is_in_loop(op)]
    name = f"{role.replace('.', '_')}_{getattr(function, '__name__', 'function').strip('<>')}"
    traced = Function(name, graph, [*arguments, *graph.captures.values()], outputs, effects)
    return Traced(traced, output_spec, list(graph.captures))


def _is_in_loop(op: Operation) -> bool:
    return bool(op._control_context and op._control_context.loop)


def make_op_with_functions(op_type: str, *inputs: Operand, **attrs: Any) -> Operation:
    """As `make_op`, where an attr may be Traced. Its function then joins the graph's library."""
    library = graph_of(inputs)._library
    for key, value in attrs.items():
        if isinstance(value, Traced):
            attrs[key] = FunctionName(library.add(value.function))
    return make_op(op_type, *inputs, **attrs)
