"""A view of some operations as one unit, with ordered inputs and outputs."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, Self, TypeAlias

from gpugraph.addons.graph_editor import select
from gpugraph.addons.graph_editor.util import Ops, Tensors, distinct, get_unique_graph, make_list_of_op, make_list_of_t
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor

# What `make_view` makes a view of.
ViewLike: TypeAlias = "SubGraphView | select.Selection"


class SubGraphView:
    """Some operations, with the tensors that enter and leave them. A passthrough tensor does both, and no more.

    The methods that remap give a new view. None of them changes the graph.
    """

    def __init__(self, inside_ops: Ops = (), passthrough_ts: Tensors = ()) -> None:
        self._ops = make_list_of_op(inside_ops)
        given = make_list_of_t(passthrough_ts)
        self._graph = get_unique_graph([*self._ops, *given], none_if_empty=True)
        inputs, outputs, inner = select.compute_boundary_ts(self._ops)
        touched = {*inputs, *outputs, *inner}
        self._passthrough_ts = [each for each in given if each not in touched]
        self._input_ts = inputs + self._passthrough_ts
        self._output_ts = outputs + self._passthrough_ts

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def ops(self) -> list[Operation]:
        return self._ops

    @property
    def inputs(self) -> list[Tensor]:
        return list(self._input_ts)

    @property
    def outputs(self) -> list[Tensor]:
        return list(self._output_ts)

    @property
    def passthroughs(self) -> list[Tensor]:
        return list(self._passthrough_ts)

    @property
    def connected_inputs(self) -> list[Tensor]:
        """The inputs that are not passthroughs."""
        return [each for each in self._input_ts if not self.is_passthrough(each)]

    @property
    def connected_outputs(self) -> list[Tensor]:
        """The outputs that are not passthroughs."""
        return [each for each in self._output_ts if not self.is_passthrough(each)]

    def __bool__(self) -> bool:
        return self._graph is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __str__(self) -> str:
        lines = ["SubGraphView:"]
        for title, elements in (("ops", self._ops), ("inputs", self._input_ts), ("outputs", self._output_ts)):
            lines.append(f"** {title}[{len(elements)}]:")
            lines += [f"  {each.name}{' *' * (each in self._passthrough_ts)}" for each in elements]
        return "\n".join(lines)

    def copy(self) -> Self:
        """Another view of the same."""
        other = copy.copy(self)
        vars(other).update({key: list(value) for key, value in vars(self).items() if isinstance(value, list)})
        return other

    def op(self, op_id: int) -> Operation:
        """One of `ops`."""
        return self._ops[op_id]

    def is_passthrough(self, t: Tensor) -> bool:
        """Whether `t` is among `passthroughs`."""
        return t in self._passthrough_ts

    def find_op_by_name(self, op_name: str) -> Operation:
        """The operation of this name."""
        for op in self._ops:
            if op.name == op_name:
                return op
        raise ValueError(f"The view has no op {op_name}.")

    def input_index(self, t: Tensor) -> int:
        """The place of `t` among the inputs."""
        if t not in self._input_ts:
            raise ValueError(f"{t.name} is not among the view's inputs.")
        return self._input_ts.index(t)

    def output_index(self, t: Tensor) -> int:
        """The place of `t` among the outputs."""
        if t not in self._output_ts:
            raise ValueError(f"{t.name} is not among the view's outputs.")
        return self._output_ts.index(t)

    def consumers(self) -> list[Operation]:
        """The operations outside that take an output."""
        inside = set(self._ops)
        return distinct(op for each in self._output_ts for op in each.consumers() if op not in inside)

    def remap(
        self, new_input_indices: Iterable[int] | None = None, new_output_indices: Iterable[int] | None = None
    ) -> Self:
        """A view with these of the inputs and outputs, in this order. An input cannot be repeated."""
        other = self.copy()
        if new_input_indices is not None:
            other._input_ts = [self._input_ts[index] for index in new_input_indices]
            if len(set(other._input_ts)) < len(other._input_ts):
                raise ValueError("An input cannot be repeated.")
        if new_output_indices is not None:
            other._output_ts = [self._output_ts[index] for index in new_output_indices]
        return other

    def remap_inputs(self, new_input_indices: Iterable[int]) -> Self:
        """`remap` of the inputs."""
        return self.remap(new_input_indices, None)

    def remap_outputs(self, new_output_indices: Iterable[int]) -> Self:
        """`remap` of the outputs."""
        return self.remap(None, new_output_indices)

    def remap_default(self, remove_input_map: bool = True, remove_output_map: bool = True) -> Self:
        """A view with the inputs and outputs that a new one of the same operations has."""
        other = self.copy()
        inputs, outputs, _ = select.compute_boundary_ts(self._ops)
        if remove_input_map:
            other._input_ts = inputs + self._passthrough_ts
        if remove_output_map:
            other._output_ts = outputs + self._passthrough_ts
        return other

    def remap_outputs_make_unique(self) -> Self:
        """A view that has each output once."""
        return self.remap_outputs(map(self.output_index, distinct(self._output_ts)))

    def remap_outputs_to_consumers(self) -> Self:
        """A view that has each output once for each of its consumers."""
        return self.remap_outputs(self.output_index(t) for t in distinct(self._output_ts) for _ in t.consumers())

    def remove_unused_ops(self, control_inputs: bool = True) -> Self:
        """A view without the operations that no output needs."""
        other = self.copy()
        needed = select.get_backward_walk_ops(
            self.connected_outputs, within_ops=self._ops, control_inputs=control_inputs
        )
        other._ops = list(filter(set(needed).__contains__, self._ops))
        return other


def make_view(*args: Any, graph: Graph | None = None, **kwargs: Any) -> SubGraphView:
    """The view that is the only argument, or else one of what `select_ops_and_ts` makes of the arguments."""
    if len(args) == 1 and isinstance(args[0], SubGraphView):
        view = args[0]
    elif len(args) == 1 and isinstance(args[0], Graph):
        view = SubGraphView(args[0])
    else:
        view = SubGraphView(*select.select_ops_and_ts(*args, graph=graph, **kwargs))
    if view and graph not in (None, view.graph):
        raise ValueError("The view is of another graph.")
    return view


def make_view_from_scope(scope: str, graph: Graph) -> SubGraphView:
    """A view of the operations in a name scope."""
    return SubGraphView(select.get_name_scope_ops(graph, scope))
