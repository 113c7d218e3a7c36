"""The functions that datasets apply to their elements, each traced once into a graph of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from gpugraph.framework import errors
from gpugraph.framework.apply import apply_op, make_op
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.graph import Graph, GraphLocal, get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.op_def import OpDef
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.inputs.datasets import structure
from gpugraph.variables.registry import REGISTRY, registry


class FunctionGraph(Graph):
    """A function's body. A tensor of the outer graph becomes one more argument, and a variable stays itself."""

    building_function = True

    def __init__(self, outer: Graph) -> None:
        super().__init__()
        self.outer, self.seed = outer, outer.seed
        self.captures: dict[Tensor, Tensor] = {}
        self.variables: dict[Operation, Operation] = {}  # each stand-in, with the Session's variable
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
        if tensor.op._definition.is_variable:
            twin = super()._create_op(tensor.op._definition, (), dict(tensor.op.attrs), "captured_variable")
            self.variables[twin] = tensor.op
            return twin.outputs[0]
        outer = self.outer._captured(tensor)
        self.outer._check_member(outer)
        self.captures[outer] = apply_op("Placeholder", dtype=tensor.dtype, shape=tensor.shape, name="captured")
        return self.captures[outer]

    def _create_op(self, definition: OpDef, inputs: Sequence[Tensor], attrs: dict[str, Any], name: str) -> Operation:
        if definition.is_variable:
            raise ValueError(f"The variable '{name.rstrip('/')}' must be created outside the dataset's function.")
        op = super()._create_op(definition, [self._captured(tensor) for tensor in inputs], attrs, name)
        if op._control_context is None:  # in a function, a variable's reads and writes keep the order of the code
            for variable in self.variables.keys() & {tensor.op for tensor in op.inputs}:
                op._add_control_inputs(filter(None, [self._last_uses.get(variable)]))
                self._last_uses[variable] = op
        return op

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        obj = self._captured(obj) if isinstance(obj, Tensor) else obj
        return super().as_graph_element(obj, allow_tensor, allow_operation)

    def _as_operation(self, obj: Any) -> Operation:
        return super()._as_operation(self._captured(obj) if isinstance(obj, Tensor) else obj)

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        return self.outer.get_collection(name, scope) + super().get_collection(name, scope)

    def colocate_with(self, op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
        return nullcontext()  # the whole function runs on the host


@dataclass(frozen=True, eq=False)
class Function:
    """A subgraph that can be called. Its last inputs stand for `captured`."""

    name: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    output_spec: Any = None
    captured: Sequence[Tensor] = ()
    effects: Sequence[Operation] = ()  # they run in every call, needed or not
    table_initializers: Sequence[Operation] = ()
    variables: Sequence[tuple[Operation, Operation]] = ()


def trace(function: Callable[..., Any], spec: Any, role: str) -> Function:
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
    initializers = graph.get_collection_ref(GraphKeys.TABLE_INITIALIZERS)
    effects = [op for op in graph.get_operations() if _has_effect(op) and op not in initializers]
    return Function(
        f"{role.replace('.', '_')}_{getattr(function, '__name__', 'function').strip('<>')}",
        [*arguments, *graph.captures.values()],
        outputs,
        output_spec,
        list(graph.captures),
        effects,
        initializers,
        list(graph.variables.items()),
    )


def _has_effect(op: Operation) -> bool:
    definition = op._definition
    if definition.is_variable or "seed2" in op.attrs or (op._control_context and op._control_context.loop):
        return False
    return bool(definition.stateful or definition.writes or definition.by_name)


_FUNCTIONS = GraphLocal[dict[Operation, dict[str, Function]]](dict)


def make_op_with_functions(op_type: str, *inputs: Any, **attrs: Any) -> Operation:
    """As `make_op`, where attrs may be Functions."""
    functions = {key: value for key, value in attrs.items() if isinstance(value, Function)}
    attrs.update((key, FunctionName(each.name)) for key, each in functions.items())
    op = make_op(op_type, *inputs, **attrs)
    # Kept by node and not by name, so that no imported node can ever name a function.
    _FUNCTIONS.get(op.graph)[op] = functions
    return op


def function_of(op: Operation, attr: str) -> Function:
    """The function that one of a node's attrs names."""
    if (functions := _FUNCTIONS.get(op.graph).get(op)) is None:
        raise errors.NotFoundError(
            None,
            op,
            f"The input pipeline cannot run: its function '{op.attrs[attr].name}' did not travel with the exported "
            "graph. Feed the outputs of IteratorGetNext, replace them with `input_map`, or build the pipeline again.",
        )
    return functions[attr]
