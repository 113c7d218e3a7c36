"""Copying part of a graph, within it or into another, with some tensors replaced."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gpugraph.addons.graph_editor import select
from gpugraph.addons.graph_editor.subgraph import SubGraphView, ViewLike, make_view
from gpugraph.addons.graph_editor.util import (
    ControlOutputs,
    get_unique_graph,
    make_placeholder_from_tensor,
    scope_finalize,
)
from gpugraph.formats import protos
from gpugraph.framework import nest
from gpugraph.framework.graph import Graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import COLOCATION_PREFIX, Operation
from gpugraph.framework.tensor import Tensor

_USUAL_COLLECTIONS = {value for name, value in vars(GraphKeys).items() if name.isupper() and isinstance(value, str)}


@dataclass
class _Progress:
    """What the handlers are told. As in TensorFlow, a name that ends in an underscore is of the copy."""

    sgv: SubGraphView
    graph_: Graph
    scope: str
    scope_: str
    transformed_ops: dict[Operation, Operation] = field(default_factory=dict)
    transformed_ts: dict[Tensor, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.graph = self.sgv.graph
        self.ops = frozenset(self.sgv.ops)
        self.sgv_inputs_set = frozenset(self.sgv.inputs)
        self.collections = {key: self.graph.get_collection(key) for key in self.graph.get_all_collection_keys()}

    def new_name(self, name: str) -> str:
        """A name of the source scope, moved to that of the copy."""
        if not name.startswith(self.scope):
            raise ValueError(f"{name} does not lie in the source scope {self.scope}.")
        return self.scope_ + name.removeprefix(self.scope)


def replace_t_with_placeholder_handler(info: _Progress, t: Tensor) -> Tensor:
    """A new placeholder for an input."""
    with info.graph_.as_default():
        return make_placeholder_from_tensor(t, scope=info.scope_)


def keep_t_if_possible_handler(info: _Progress, t: Tensor) -> Tensor:
    """An input itself or, in another graph, a new placeholder."""
    return t if info.graph is info.graph_ else replace_t_with_placeholder_handler(info, t)


def assign_renamed_collections_handler(info: _Progress, elem: Operation | Tensor, elem_: Operation | Tensor) -> None:
    """Add a copy to the collections of its original. Those that are named within the source scope are renamed."""
    for key, members in info.collections.items():
        if any(member is elem for member in members):
            is_scoped = key not in _USUAL_COLLECTIONS and key.startswith(info.scope)
            info.graph_.add_to_collection(info.new_name(key) if is_scoped else key, elem_)


def transform_op_if_inside_handler(info: _Progress, op: Operation, keep_if_possible: bool = True) -> Operation | None:
    """An operation's copy. One outside the view stands for itself if the graph is the same, and is otherwise None."""
    if op in info.ops:
        return info.transformed_ops[op]
    return op if keep_if_possible and info.graph is info.graph_ else None


def copy_op_handler(
    info: _Progress,
    op: Operation,
    new_inputs: list[Tensor],
    copy_shape: bool = False,
    nodedef_fn: Callable[[protos.NodeDef], protos.NodeDef] | None = None,
) -> tuple[Operation, list[Tensor]]:
    """A copy of `op` that takes `new_inputs`, and its outputs. `copy_shape` keeps what `set_shape` added."""
    node = op.node_def
    node.name = info.graph_.unique_name(info.new_name(op.name))
    node = nodedef_fn(node) if nodedef_fn else node
    copied = Operation(node, info.graph_, new_inputs, original_op=op._original_op)
    copied._gradient = op._gradient
    copied._is_snapshot = op._is_snapshot and new_inputs[0].op._definition.is_variable
    if info.graph is not info.graph_ and "_class" in copied.attrs:
        leaders = [info.graph.get_operation_by_name(each.removeprefix(COLOCATION_PREFIX)) for each in op._colocation()]
        groups = [COLOCATION_PREFIX + info.new_name(each.name) for each in leaders if each in info.ops]
        copied._update_attr("_class", groups)
    for original, output in zip(op.outputs, copied.outputs, strict=True) if copy_shape else ():
        output.set_shape(original.shape)
    return copied, copied.outputs


class TransformerInfo:
    """Which copy belongs to which original."""

    def __init__(self, info: _Progress) -> None:
        self._graph = info.graph
        self._graph_ = info.graph_
        self._transformed_ops = info.transformed_ops
        self._transformed_ts = info.transformed_ts

    def transformed(self, original: Any, missing_fn: Callable[[Any], Any] | None = None) -> Any:
        """The copies of some nested operations and tensors, or of their names. `missing_fn` stands in for the rest."""
        return _looked_up({**self._transformed_ops, **self._transformed_ts}, original, missing_fn)

    def original(self, transformed: Any, missing_fn: Callable[[Any], Any] | None = None) -> Any:
        """The inverse of `transformed`."""
        pairs = (*self._transformed_ops.items(), *self._transformed_ts.items())
        return _looked_up({copied: source for source, copied in pairs}, transformed, missing_fn)

    def __str__(self) -> str:
        return "\n".join(f"{source.name} => {copied.name}" for source, copied in self._transformed_ops.items())


def _looked_up(table: Mapping[Any, Any], keys: Any, missing_fn: Callable[[Any], Any] | None) -> Any:
    table = {**table, **{key.name: value for key, value in table.items()}}
    return nest.map_structure(lambda key: table[key] if key in table else missing_fn and missing_fn(key), keys)


class Transformer:
    """Copies a view. Each decision is made by a handler among its attributes, which can be replaced."""

    def __init__(self) -> None:
        self.transform_op_handler: Callable[..., tuple[Operation, list[Tensor]]] = copy_op_handler
        self.transform_control_input_handler: Callable[..., Operation | None] = transform_op_if_inside_handler
        self.transform_original_op_handler: Callable[..., Operation | None] = transform_op_if_inside_handler
        self.assign_collections_handler: Callable[..., None] = assign_renamed_collections_handler
        self.transform_external_input_handler: Callable[..., Tensor] = replace_t_with_placeholder_handler
        self.transform_external_hidden_input_handler: Callable[..., Tensor] = keep_t_if_possible_handler

    def __call__(
        self, sgv: ViewLike, dst_graph: Graph, dst_scope: str, src_scope: str = "", reuse_dst_scope: bool = False
    ) -> tuple[SubGraphView, TransformerInfo]:
        """A view of the copy, in whose names `dst_scope` stands for `src_scope`; and which copy is whose."""
        if not isinstance(dst_graph, Graph):
            raise TypeError(f"Expected a Graph, not {dst_graph!r}.")
        if dst_scope and not reuse_dst_scope:
            dst_scope = dst_graph.unique_name(dst_scope.removesuffix("/"))
        view = make_view(sgv)
        info = _Progress(view, dst_graph, scope_finalize(src_scope), scope_finalize(dst_scope))
        self._copy_ops(info)
        for op, copied in info.transformed_ops.items():
            awaited = (self.transform_control_input_handler(info, each) for each in op.control_inputs)
            copied._add_control_inputs(each for each in awaited if each is not None)
            if op._original_op is not None:
                copied._original_op = self.transform_original_op_handler(info, op._original_op)
        result = SubGraphView(list(info.transformed_ops.values()))
        result._output_ts = [info.transformed_ts[each] for each in view.outputs if each in info.transformed_ts]
        return result, TransformerInfo(info)

    def _copy_ops(self, info: _Progress) -> None:
        external: dict[Tensor, Tensor] = {}
        back_edges = []

        def new_input(op: Operation, index: int, tensor: Tensor) -> Tensor:
            if tensor in info.transformed_ts:
                return info.transformed_ts[tensor]
            if tensor.op in info.ops:  # a loop's, or one that was rerouted: its copy is still to come
                back_edges.append((op, index, tensor))
                return keep_t_if_possible_handler(info, tensor)
            if tensor not in external:
                is_listed = tensor in info.sgv_inputs_set
                handler = (
                    self.transform_external_input_handler if is_listed else self.transform_external_hidden_input_handler
                )
                external[tensor] = handler(info, tensor)
            return external[tensor]

        for op in sorted(info.ops, key=lambda each: each._id):
            inputs = [new_input(op, index, each) for index, each in enumerate(op.inputs)]
            copied, outputs = self.transform_op_handler(info, op, inputs)
            if copied is op:
                raise ValueError(f"The handler must make a new operation for {op.name}.")
            info.transformed_ops[op] = copied
            info.transformed_ts.update(zip(op.outputs, outputs, strict=True))
            for source, each in zip((op, *op.outputs), (copied, *outputs), strict=True):
                self.assign_collections_handler(info, source, each)
        for op, index, tensor in back_edges:
            info.transformed_ops[op]._update_input(index, info.transformed_ts[tensor])


def copy(
    sgv: ViewLike,
    dst_graph: Graph | None = None,
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> tuple[SubGraphView, TransformerInfo]:
    """Copy a view, by default within its graph. The copy's inputs are new placeholders."""
    view = make_view(sgv)
    return Transformer()(view, dst_graph or view.graph, dst_scope, src_scope, reuse_dst_scope)


def _replaced(replacements: Mapping[Tensor, Tensor], info: _Progress, t: Tensor) -> Tensor:
    return replacements[t] if t in replacements else keep_t_if_possible_handler(info, t)


def copy_with_input_replacements(
    sgv: ViewLike,
    replacement_ts: Mapping[Tensor, Tensor],
    dst_graph: Graph | None = None,
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> tuple[SubGraphView, TransformerInfo]:
    """Copy a view. The copy takes the same inputs, but for those that `replacement_ts` has others for."""
    view = make_view(sgv)
    copier = Transformer()
    copier.transform_external_input_handler = partial(_replaced, replacement_ts)
    return copier(view, dst_graph or view.graph, dst_scope, src_scope, reuse_dst_scope)


def graph_replace(
    target_ts: Any,
    replacement_ts: Mapping[Tensor, Tensor],
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> Any:
    """Some nested tensors as they would be if other tensors were replaced. What lies between is copied."""
    targets = nest.flatten(target_ts)
    control_ios = ControlOutputs(get_unique_graph(targets, Tensor))
    between = select.get_walks_intersection_ops(list(replacement_ts), targets, control_ios=control_ios)
    if not between:
        raise ValueError("The targets are not computed from any of the replaced tensors.")
    # A replaced tensor may be computed from another, and is still to be an input of the copy.
    between = [op for op in between if not (op.outputs and all(each in replacement_ts for each in op.outputs))]
    _, info = copy_with_input_replacements(between, replacement_ts, None, dst_scope, src_scope, reuse_dst_scope)
    return info.transformed(target_ts, lambda target: replacement_ts.get(target, target))
