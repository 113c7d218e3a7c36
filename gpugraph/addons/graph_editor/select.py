"""Selecting operations and tensors: by name, by a predicate, and by walking along the edges."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeAlias

from gpugraph.addons.graph_editor.util import (
    ControlOutputs,
    Ops,
    distinct,
    get_consuming_ops,
    get_generating_ops,
    listed,
    make_list_of_op,
    make_list_of_t,
)
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor

Regex: TypeAlias = str | re.Pattern[str]
Seeds: TypeAlias = Operation | Tensor | Iterable[Operation] | Iterable[Tensor]
# Operations and tensors, given as they are or by a pattern of their names.
Selection: TypeAlias = Regex | Graph | Operation | Tensor | Iterable[Operation | Tensor]
OpFilter: TypeAlias = Callable[[Operation], bool]


def can_be_regex(obj: object) -> bool:
    """Whether `obj` is a string or a compiled pattern."""
    return isinstance(obj, str | re.Pattern)


def make_regex(obj: Regex) -> re.Pattern[str]:
    """A compiled pattern."""
    if not can_be_regex(obj):
        raise ValueError(f"Expected a string or a regex, not {obj!r}.")
    return re.compile(obj)


def filter_ts(ops: Ops, positive_filter: Callable[[Tensor], bool] | Literal[True]) -> list[Tensor]:
    """The inputs and outputs of some operations that pass a test. True passes them all."""
    chosen = make_list_of_op(ops)
    tensors = distinct([*(t for op in chosen for t in op.inputs), *(t for op in chosen for t in op.outputs)])
    return tensors if positive_filter is True else [each for each in tensors if positive_filter(each)]


def filter_ts_from_regex(ops: Ops, regex: Regex) -> list[Tensor]:
    """The inputs and outputs of some operations whose names have a match."""
    pattern = make_regex(regex)
    return filter_ts(ops, lambda tensor: bool(pattern.search(tensor.name)))


def filter_ops(ops: Ops, positive_filter: OpFilter | Literal[True]) -> list[Operation]:
    """The operations that pass a test. True passes them all."""
    return [op for op in make_list_of_op(ops) if positive_filter is True or positive_filter(op)]


def filter_ops_from_regex(ops: Ops, regex: Regex) -> list[Operation]:
    """The operations whose names have a match."""
    pattern = make_regex(regex)
    return filter_ops(ops, lambda op: bool(pattern.search(op.name)))


def get_name_scope_ops(ops: Ops, scope: str) -> list[Operation]:
    """The operations in a name scope, which may be a pattern."""
    return filter_ops_from_regex(ops, f"^{scope.removesuffix('/')}(/.*)?$")


def check_cios(
    control_inputs: bool = False,
    control_outputs: ControlOutputs | None = None,
    control_ios: ControlOutputs | None = None,
) -> tuple[bool, ControlOutputs | None]:
    """Which control edges to follow, where `control_ios` stands for both directions."""
    if control_ios is not None and control_outputs is not None:
        raise ValueError("Give either control_ios or control_outputs, not both.")
    outputs = control_outputs if control_ios is None else control_ios
    if not (outputs is None or isinstance(outputs, ControlOutputs)):
        raise TypeError(f"Expected a ControlOutputs, not {outputs!r}.")
    return control_inputs or control_ios is not None, outputs and outputs.update()


def _before(op: Operation, control_inputs: bool, stops: Iterable[Tensor] = ()) -> list[Operation]:
    return [each.op for each in op.inputs if each not in stops] + (op.control_inputs if control_inputs else [])


def _after(op: Operation, control_outputs: ControlOutputs | None, stops: Iterable[Tensor] = ()) -> list[Operation]:
    consumers = [consumer for each in op.outputs if each not in stops for consumer in each.consumers()]
    return consumers + (control_outputs.get(op) if control_outputs else [])


def get_ops_ios(
    ops: Ops,
    control_inputs: bool = False,
    control_outputs: ControlOutputs | None = None,
    control_ios: ControlOutputs | None = None,
) -> list[Operation]:
    """The operations that are one edge away from any of `ops`."""
    inputs, outputs = check_cios(control_inputs, control_outputs, control_ios)
    return distinct(other for op in make_list_of_op(ops) for other in _before(op, inputs) + _after(op, outputs))


def compute_boundary_ts(ops: Ops) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
    """The tensors that come into some operations, those that are not only used among them, and those that are used."""
    inside = dict.fromkeys(make_list_of_op(ops))
    taken = distinct(each for op in inside for each in op.inputs)
    outputs = [
        each
        for op in inside
        for each in op.outputs
        if not each.consumers() or any(consumer not in inside for consumer in each.consumers())
    ]
    return [each for each in taken if each.op not in inside], outputs, [each for each in taken if each.op in inside]


def _walk(seeds: Iterable[Operation], neighbours: Callable[[Operation], Iterable[Operation]]) -> list[Operation]:
    """Breadth first, with the seeds."""
    found = distinct(seeds)
    seen = set(found)
    for op in found:
        new = [each for each in distinct(neighbours(op)) if each not in seen]
        seen.update(new)
        found += new
    return found


def get_within_boundary_ops(
    ops: Ops,
    seed_ops: Ops,
    boundary_ops: Ops = (),
    inclusive: bool = True,
    control_inputs: bool = False,
    control_outputs: ControlOutputs | None = None,
    control_ios: ControlOutputs | None = None,
) -> list[Operation]:
    """Those of `ops` that edges of either direction join to the seeds without passing through the boundary."""
    inputs, outputs = check_cios(control_inputs, control_outputs, control_ios)
    seeds = make_list_of_op(seed_ops, allow_graph=False)
    boundary = set(make_list_of_op(boundary_ops))
    if boundary.intersection(seeds):
        raise ValueError("No seed may be part of the boundary.")
    found = set(_walk(seeds, lambda op: [] if op in boundary else _before(op, inputs) + _after(op, outputs)))
    return [op for op in make_list_of_op(ops) if op in found and (inclusive or op not in boundary)]


def _directed_walk(
    seed_ops: Seeds,
    of_tensors: Callable[[list[Tensor]], list[Operation]],
    neighbours: Callable[[Operation], list[Operation]],
    inclusive: bool,
    within_ops: Ops | None,
    within_ops_fn: OpFilter | None,
) -> list[Operation]:
    given = listed(seed_ops)
    seeds = of_tensors(given) if given and isinstance(given[0], Tensor) else make_list_of_op(given)
    within = set(make_list_of_op(within_ops or (), allow_graph=False))
    starts = dict.fromkeys(op for op in seeds if not within or op in within)

    def is_allowed(op: Operation) -> bool:
        return (not within or op in within) and (within_ops_fn is None or within_ops_fn(op))

    found = _walk(starts, lambda op: filter(is_allowed, neighbours(op)))
    return found if inclusive else found[len(starts) :]


def get_forward_walk_ops(
    seed_ops: Seeds,
    inclusive: bool = True,
    within_ops: Ops | None = None,
    within_ops_fn: OpFilter | None = None,
    stop_at_ts: Iterable[Tensor] = (),
    control_outputs: ControlOutputs | None = None,
) -> list[Operation]:
    """The operations that are computed from the seeds. A tensor as a seed stands for its consumers."""
    _, outputs = check_cios(False, control_outputs)
    stops = set(make_list_of_t(stop_at_ts))
    return _directed_walk(
        seed_ops, get_consuming_ops, lambda op: _after(op, outputs, stops), inclusive, within_ops, within_ops_fn
    )


def get_backward_walk_ops(
    seed_ops: Seeds,
    inclusive: bool = True,
    within_ops: Ops | None = None,
    within_ops_fn: OpFilter | None = None,
    stop_at_ts: Iterable[Tensor] = (),
    control_inputs: bool = False,
) -> list[Operation]:
    """The operations that the seeds are computed from. A tensor as a seed stands for its operation."""
    stops = set(make_list_of_t(stop_at_ts))
    return _directed_walk(
        seed_ops,
        get_generating_ops,
        lambda op: _before(op, control_inputs, stops),
        inclusive,
        within_ops,
        within_ops_fn,
    )


def _of_both_walks(
    name: str, combine: Callable[[list[Operation], list[Operation]], list[Operation]], doc: str
) -> Callable[..., list[Operation]]:
    def walks(
        forward_seed_ops: Seeds,
        backward_seed_ops: Seeds,
        forward_inclusive: bool = True,
        backward_inclusive: bool = True,
        within_ops: Ops | None = None,
        within_ops_fn: OpFilter | None = None,
        control_inputs: bool = False,
        control_outputs: ControlOutputs | None = None,
        control_ios: ControlOutputs | None = None,
    ) -> list[Operation]:
        inputs, outputs = check_cios(control_inputs, control_outputs, control_ios)
        return combine(
            get_forward_walk_ops(forward_seed_ops, forward_inclusive, within_ops, within_ops_fn, (), outputs),
            get_backward_walk_ops(backward_seed_ops, backward_inclusive, within_ops, within_ops_fn, (), inputs),
        )

    walks.__name__ = walks.__qualname__ = name
    walks.__doc__ = doc
    return walks


get_walks_intersection_ops = _of_both_walks(
    "get_walks_intersection_ops",
    lambda forward, backward: list(filter(set(backward).__contains__, forward)),
    "The operations on the paths from the forward seeds to the backward ones.",
)
get_walks_union_ops = _of_both_walks(
    "get_walks_union_ops",
    lambda forward, backward: distinct(forward + backward),
    "The operations after the forward seeds, and those before the backward ones.",
)

_TENSORS_ONLY = "(?#ts)"
_OPS_ONLY = "(?#ops)"


def _selected(
    kind: type, args: Iterable[Any], graph: Graph | None, positive_filter: Callable[[Any], bool] | None, is_shared: bool
) -> list[Any]:
    """With `is_shared`, the arguments select both kinds, and a pattern is for tensors only if it is marked so."""
    found: list[Any] = []
    for arg in args:
        if not can_be_regex(arg):
            found += make_list_of_op(arg, ignore_ts=True) if kind is Operation else make_list_of_t(arg, ignore_ops=True)
        elif graph is None:
            raise ValueError("A pattern needs the keyword `graph`, to say where to look.")
        elif kind is Operation:
            if not make_regex(arg).pattern.startswith(_TENSORS_ONLY):
                found += filter_ops_from_regex(graph, arg)
        elif make_regex(arg).pattern.startswith(_TENSORS_ONLY) or not (is_shared or _OPS_ONLY in str(arg)):
            found += filter_ts_from_regex(graph, arg)
    return distinct(found if positive_filter is None else filter(positive_filter, found))


def select_ops(
    *args: Selection, graph: Graph | None = None, positive_filter: OpFilter | None = None
) -> list[Operation]:
    """The operations among the arguments, and those of `graph` whose names match the patterns among them."""
    return _selected(Operation, args, graph, positive_filter, False)


def select_ts(
    *args: Selection, graph: Graph | None = None, positive_filter: Callable[[Tensor], bool] | None = None
) -> list[Tensor]:
    """The tensors among the arguments, and those of `graph` whose names match the patterns among them."""
    return _selected(Tensor, args, graph, positive_filter, False)


def select_ops_and_ts(
    *args: Selection, graph: Graph | None = None, positive_filter: Callable[[Any], bool] | None = None
) -> tuple[list[Operation], list[Tensor]]:
    """Both selections. A pattern selects tensors if it starts with "(?#ts)", and operations otherwise."""
    return _selected(Operation, args, graph, positive_filter, True), _selected(
        Tensor, args, graph, positive_filter, True
    )
