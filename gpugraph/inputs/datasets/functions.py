"""The functions that datasets apply to their elements, each traced once into a graph of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from gpugraph.framework.apply import apply_op, make_op
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.graph import Graph, get_default_graph, graph_of
from gpugraph.framework.library import Function
from gpugraph.framework.op_def import OpDef
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, OpLike
from gpugraph.functions.function_graph import FunctionGraph
from gpugraph.inputs.datasets import structure
from gpugraph.inputs.datasets.structure import Spec
from gpugraph.ops.control_flow.contexts import CondContext, ControlContext, enclosing
from gpugraph.ops.control_flow.primitives import EXITS, MERGES

_NODES_TO_OPEN_A_COND = 4  # the predicate's Switch, two pivots and `pred_id`


def _branch_of(context: ControlContext | None) -> CondContext | None:
    """The innermost branch at or around `context`."""
    return next((each for each in enclosing(context) if isinstance(each, CondContext)), None)


class _ElementGraph(FunctionGraph):
    """The body of a dataset's function."""

    def __init__(self, outer: Graph) -> None:
        super().__init__(outer)
        self.seed = outer.seed
        self._last_uses: dict[Operation, Operation] = {}

    def _create_op(self, definition: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str) -> Operation:
        op = super()._create_op(definition, inputs, attrs, name)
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

    def _next_op_seed(self) -> int:
        """Counts nodes as TF does here, where a `cond` is one If node and each branch a graph of its own."""
        branch = _branch_of(self._context.control)
        ops = self.get_operations()
        preds = {op._control_context.pred for op in ops if isinstance(op._control_context, CondContext)}
        count = sum(_branch_of(op._control_context) is branch for op in ops)
        for pred in preds:
            if _branch_of(pred.op._control_context) is branch:
                count -= _NODES_TO_OPEN_A_COND
                count += 1 if pred.shape.ndims == 0 else 2  # the If, after a Squeeze unless `pred` is a scalar
        return count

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
    graph = _ElementGraph(get_default_graph())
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
            raise TypeError(
                f"The function given to {role}() returned {result!r}, which cannot be a dataset's element. {error}"
            ) from None
        outputs = [graph._captured(tensor) for tensor in structure.to_tensors(output_spec, result)]
    name = f"{role.replace('.', '_')}_{getattr(function, '__name__', 'function').strip('<>')}"
    traced = Function(name, graph, [*arguments, *graph.captures.values()], outputs, graph.effects())
    return Traced(traced, output_spec, list(graph.captures))


def make_op_with_functions(op_type: str, *inputs: Operand, **attrs: Any) -> Operation:
    """As `make_op`, where an attr may be Traced. Its function then joins the graph's library."""
    library = graph_of(inputs)._library
    for key, value in attrs.items():
        if isinstance(value, Traced):
            attrs[key] = FunctionName(library.add(value.function))
    return make_op(op_type, *inputs, **attrs)
