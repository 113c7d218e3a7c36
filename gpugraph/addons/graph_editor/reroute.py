"""Rewiring a graph in place: giving consumers other tensors, and cutting out or joining views."""

from __future__ import annotations

from collections.abc import Iterable

from gpugraph.addons.graph_editor.select import check_cios
from gpugraph.addons.graph_editor.subgraph import SubGraphView, ViewLike, make_view
from gpugraph.addons.graph_editor.util import (
    ControlOutputs,
    Ops,
    Tensors,
    get_consuming_ops,
    make_list_of_op,
    make_list_of_t,
    make_placeholder_from_tensor,
)
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor

Views = tuple[SubGraphView, SubGraphView]


def _substitutes(ts0: Tensors, ts1: Tensors, is_swap: bool) -> dict[Tensor, Tensor]:
    """The new tensor for the consumers of each old one."""
    first, second = make_list_of_t(ts0), make_list_of_t(ts1)
    if len(first) != len(second):
        raise ValueError(f"Tensors are rerouted in pairs, but there are {len(first)} and {len(second)}.")
    for a, b in zip(first, second, strict=True):
        if (
            a.graph is not b.graph
            or a.dtype.base_dtype != b.dtype.base_dtype
            or not a.shape.is_compatible_with(b.shape)
        ):
            raise ValueError(f"{a} and {b} are not compatible: they need one graph, one dtype and one shape.")
    return dict(zip(second, first, strict=True)) | (dict(zip(first, second, strict=True)) if is_swap else {})


def _rewire(substitutes: dict[Tensor, Tensor], can_modify: Ops | None, cannot_modify: Ops | None) -> int:
    consumers = dict.fromkeys(get_consuming_ops(list(substitutes)))
    chosen = consumers.keys() if can_modify is None else consumers.keys() & make_list_of_op(can_modify)
    chosen = chosen - set(make_list_of_op(cannot_modify or ()))
    changes = [
        (op, index, substitutes[old])
        for op in consumers
        if op in chosen
        for index, old in enumerate(op.inputs)
        if substitutes.get(old, old) is not old
    ]
    for op, index, new in changes:
        op._update_input(index, new)
    return len(changes)


def reroute_ts(ts0: Tensors, ts1: Tensors, can_modify: Ops | None = None, cannot_modify: Ops | None = None) -> int:
    """Give the consumers of each of `ts1` the one of `ts0` in its place. Returns the number of inputs changed."""
    return _rewire(_substitutes(ts0, ts1, False), can_modify, cannot_modify)


def swap_ts(ts0: Tensors, ts1: Tensors, can_modify: Ops | None = None, cannot_modify: Ops | None = None) -> int:
    """Exchange the consumers of each pair of tensors. Returns the number of inputs changed."""
    return _rewire(_substitutes(ts0, ts1, True), can_modify, cannot_modify)


def _move_inputs(sgv0: ViewLike, sgv1: ViewLike, is_swap: bool) -> Views:
    views = make_view(sgv0), make_view(sgv1)
    substitutes = _substitutes(views[0].inputs, views[1].inputs, is_swap)
    _rewire(substitutes, [op for view in views for op in view.ops + get_consuming_ops(view.passthroughs)], None)
    for view in views if is_swap else views[1:]:
        view._output_ts = [substitutes.get(t, t) if view.is_passthrough(t) else t for t in view.outputs]
        view._passthrough_ts = [substitutes.get(t, t) for t in view.passthroughs]
        view._input_ts = [substitutes[t] for t in view.inputs]
    return views


def _move_outputs(sgv0: ViewLike, sgv1: ViewLike, is_swap: bool) -> Views:
    views = make_view(sgv0), make_view(sgv1)
    _rewire(_substitutes(views[0].outputs, views[1].outputs, is_swap), None, views[0].ops + views[1].ops)
    return views


def reroute_inputs(sgv0: ViewLike, sgv1: ViewLike) -> Views:
    """Give the second view the inputs of the first."""
    return _move_inputs(sgv0, sgv1, False)


def swap_inputs(sgv0: ViewLike, sgv1: ViewLike) -> Views:
    """Exchange the inputs of two views."""
    return _move_inputs(sgv0, sgv1, True)


def reroute_outputs(sgv0: ViewLike, sgv1: ViewLike) -> Views:
    """Give the consumers of the second view the outputs of the first."""
    return _move_outputs(sgv0, sgv1, False)


def swap_outputs(sgv0: ViewLike, sgv1: ViewLike) -> Views:
    """Exchange the consumers of two views."""
    return _move_outputs(sgv0, sgv1, True)


def reroute_ios(sgv0: ViewLike, sgv1: ViewLike) -> Views:
    """`reroute_outputs` and `reroute_inputs`."""
    return reroute_inputs(*reroute_outputs(sgv0, sgv1))


def swap_ios(sgv0: ViewLike, sgv1: ViewLike) -> Views:
    """Exchange the places of two views."""
    return swap_inputs(*swap_outputs(sgv0, sgv1))


def _control_ops(op: Operation, cops: Ops, are_present: bool) -> list[Operation]:
    if not isinstance(op, Operation):
        raise TypeError(f"Expected an Operation, not {op!r}.")
    chosen = make_list_of_op(cops, allow_graph=False)
    for each in chosen:
        if (each in op.control_inputs) != are_present:
            raise ValueError(f"{each.name} is {'not' if are_present else 'already'} a control input of {op.name}.")
    return chosen


def add_control_inputs(op: Operation, cops: Ops) -> None:
    """Make `op` wait for `cops`."""
    op._add_control_inputs(_control_ops(op, cops, False))


def remove_control_inputs(op: Operation, cops: Ops) -> None:
    """Make `op` no longer wait for `cops`."""
    removed = _control_ops(op, cops, True)
    kept = [each for each in op.control_inputs if each not in removed]
    op._remove_all_control_inputs()
    op._add_control_inputs(kept)


def detach_control_inputs(sgv: ViewLike) -> None:
    """Remove the control edges that enter a view."""
    inside = dict.fromkeys(make_view(sgv).ops)
    for op in inside:
        remove_control_inputs(op, [each for each in op.control_inputs if each not in inside])


def detach_control_outputs(sgv: ViewLike, control_outputs: ControlOutputs) -> None:
    """Remove the control edges that leave a view."""
    check_cios(False, control_outputs)
    inside = dict.fromkeys(make_view(sgv).ops)
    for op in inside:
        for waiting in control_outputs.get(op):
            if waiting not in inside:
                remove_control_inputs(waiting, op)


def _placeholders(tensors: Iterable[Tensor]) -> list[Tensor]:
    made = []
    for tensor in tensors:
        with tensor.graph.as_default():
            made.append(make_placeholder_from_tensor(tensor))
    return made


def detach_inputs(sgv: ViewLike, control_inputs: bool = False) -> tuple[SubGraphView, list[Tensor]]:
    """Give a view new placeholders as its inputs. Returns the view and those."""
    view = make_view(sgv)
    placeholders = _placeholders(view.inputs)
    reroute_inputs(placeholders, view)
    if control_inputs:
        detach_control_inputs(view)
    return view, placeholders


def detach_outputs(sgv: ViewLike, control_outputs: ControlOutputs | None = None) -> tuple[SubGraphView, list[Tensor]]:
    """Give a view's consumers new placeholders. Returns a view of the outputs that were in use, and those."""
    view = make_view(sgv).remap_outputs_make_unique()
    view = view.remap_outputs(index for index, each in enumerate(view.outputs) if each.consumers())
    placeholders = _placeholders(view.outputs)
    reroute_outputs(placeholders, view)
    if control_outputs is not None:
        detach_control_outputs(view, control_outputs)
    return view, placeholders


def detach(
    sgv: ViewLike,
    control_inputs: bool = False,
    control_outputs: ControlOutputs | None = None,
    control_ios: ControlOutputs | None = None,
) -> tuple[SubGraphView, list[Tensor], list[Tensor]]:
    """Cut a view out. Returns it, and the placeholders for its inputs and for its outputs."""
    control_inputs, control_outputs = check_cios(control_inputs, control_outputs, control_ios)
    view, inputs = detach_inputs(sgv, control_inputs)
    return view, inputs, detach_outputs(view, control_outputs)[1]


def connect(sgv0: ViewLike, sgv1: ViewLike, disconnect_first: bool = False) -> Views:
    """Make the outputs of the first view the inputs of the second."""
    first, second = make_view(sgv0), make_view(sgv1)
    if disconnect_first:
        detach_outputs(first)
    reroute_inputs(SubGraphView(passthrough_ts=first.outputs), second)
    return first, second


def bypass(sgv: ViewLike) -> tuple[SubGraphView, list[Tensor]]:
    """Give a view's consumers its inputs. Returns the view, and the placeholders that it now takes."""
    view = make_view(sgv)
    inputs = view.inputs
    _substitutes(inputs, view.outputs, False)
    _, placeholders = detach_inputs(view)
    reroute_ts(inputs, view.outputs, cannot_modify=view.ops)
    return view, placeholders
