"""Reverse-mode differentiation: a sweep that applies each op's vector-Jacobian product (VJP), consumers first.

A loop counts as one node, whose VJP is a sweep over its body.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from gpugraph.autodiff.reversed_loop import ReversedLoop
from gpugraph.autodiff.rules import is_users_vjp, vjp_for
from gpugraph.autodiff.sums import dense, filled_like, summed
from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.graph import Graph
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.topological import topological_order
from gpugraph.framework.types import Gradient, InputGradients
from gpugraph.ops.array.core import gated_tuple
from gpugraph.ops.control_flow.composites import rebuilt, symbolic, tensors_in
from gpugraph.ops.control_flow.cond import merged_results
from gpugraph.ops.control_flow.contexts import (
    Branches,
    CondContext,
    ControlContext,
    LoopVariable,
    WhileContext,
    enclosing,
    inside,
    is_invariant,
)
from gpugraph.ops.control_flow.primitives import ENTERS, EXITS, MERGES, SWITCHES

Node = Operation | WhileContext

_DIFFERENTIABLE = dtypes.INEXACT | {dtypes.resource}


def is_differentiable(tensor: Tensor) -> bool:
    """Whether tensors of this dtype have gradients."""
    return tensor.dtype.base_dtype in _DIFFERENTIABLE


def _blocks(op: Operation) -> bool:
    if op.type in EXITS and (loop := op.inputs[0].op._control_context) is not None:
        return not loop.back_prop
    return vjp_for(op) is NOT_DIFFERENTIABLE


def _between(xs: Iterable[Tensor], ys: Iterable[Tensor], stops: set[Operation]) -> tuple[set[Operation], set[Tensor]]:
    """The ops that a gradient passes on its way from `ys` to `xs`, and the tensors that need one."""
    upstream: set[Operation] = set()
    pending = list(ys)
    while pending:
        tensor = pending.pop()
        op = tensor.op
        if op not in upstream and is_differentiable(tensor) and op not in stops and not _blocks(op):
            upstream.add(op)
            pending += op.inputs
    ops: set[Operation] = set()
    tensors: set[Tensor] = set()
    pending = list(xs)
    while pending:
        tensor = pending.pop()
        if is_differentiable(tensor) and tensor not in tensors:
            tensors.add(tensor)
            for op in tensor._consumers:
                if op in upstream and op not in ops:
                    ops.add(op)
                    pending += op.outputs
    return ops, tensors


class Backprop:
    """One call of `gradients`. The gradients of a branch or a loop are built in a new one, its mirror."""

    def __init__(
        self, graph: Graph, ys: list[Tensor], xs: list[Tensor], stops: set[Operation], colocate: bool, gate: bool
    ) -> None:
        self._graph = graph
        self._colocate = colocate
        self._gate = gate
        self._ops, self._wanted = _between(xs, ys, stops)
        self._terms: dict[Tensor, list[Gradient]] = {}
        self._home = graph._context.control
        self._open = {None, *enclosing(self._home)}  # the contexts that the caller is in
        self._mirrors: dict[ControlContext | None, ControlContext | None] = dict.fromkeys(self._open, self._home)
        self._branches: dict[Tensor, Branches] = {}
        self._invariants: dict[WhileContext, list[Operation]] = defaultdict(list)
        for op in sorted(filter(is_invariant, self._ops), key=lambda op: op._id):
            self._invariants[op._control_context].append(op)

    def mirror(self, context: ControlContext | None) -> ControlContext | None:
        """The context for the gradients of the ops in `context`."""
        if context in self._mirrors:
            return self._mirrors[context]
        if not isinstance(context, CondContext):
            name = context and context.name
            raise ValueError(
                f"Cannot compute the gradient of, or for, a tensor in the while loop '{name}' from outside."
            )
        return self._mirrored_branches(context)[context.branch]

    def sweep(self, seeds: Sequence[tuple[Tensor, Gradient]]) -> None:
        """Pass gradients back from `seeds`, which pairs tensors with their gradients."""
        for tensor, gradient in seeds:
            self._add(tensor, gradient)
        for node in self._consumers_first(tensor for tensor, _ in seeds):
            with name_scope(f"{node.name}_grad"):
                if isinstance(node, WhileContext):
                    self._through_loop(node)
                else:
                    self._through_op(node)

    def total(self, tensor: Tensor) -> Gradient | None:
        """The gradient that has reached `tensor`, or None."""
        terms = self._terms.get(tensor)
        if not terms:
            return None
        context = self.mirror(tensor.op._control_context)
        if context is None and len(terms) == 1:
            return terms[0]
        with self._graph._context.changed(control=context), self._placed_with(tensor.op):
            gradient = summed(terms)
            if context is not None:
                gradient = rebuilt(gradient, map(context.capture, tensors_in(gradient)))
        terms[:] = [gradient]
        return gradient

    def _add(self, tensor: Tensor, gradient: Gradient | None) -> None:
        if gradient is not None and tensor in self._wanted:
            self._terms.setdefault(tensor, []).append(gradient)

    def _placed_with(self, op: Operation) -> AbstractContextManager[None]:
        return self._graph.colocate_with(op) if self._colocate else nullcontext()

    # The order

    def _producers(self, tensors: Iterable[Tensor]) -> Iterator[Node]:
        for tensor in tensors:
            op = tensor.op
            if op not in self._ops or tensor not in self._wanted:
                continue
            if op.type in EXITS:
                yield _loop_left_by(op)
            elif op._control_context in self._open or not _starts_an_iteration(op):
                yield op

    def _inputs(self, node: Node) -> Sequence[Tensor]:
        if isinstance(node, Operation):
            return node.inputs
        return [each.initial for each in self._carried(node)] + [op.inputs[0] for op in self._invariants[node]]

    def _carried(self, loop: WhileContext) -> list[LoopVariable]:
        return [variable for variable in loop.variables if variable.merge in self._ops]

    def _consumers_first(self, ends: Iterable[Tensor]) -> list[Node]:
        """Reverse topological order. The order decides the gradient nodes' names."""
        last = list(dict.fromkeys(self._producers(ends)))
        sources: dict[Node, list[Node]] = {}
        pending = list(last)
        while pending:
            node = pending.pop()
            if node not in sources:
                sources[node] = list(self._producers(self._inputs(node)))
                pending += sources[node]
        edges = ((node, source) for node in sources for source in sources[node])
        return topological_order([*last, *sources], edges)

    # Single ops

    def _through_op(self, op: Operation) -> None:
        gradients = [self.total(tensor) for tensor in op.outputs]
        if all(gradient is None for gradient in gradients):
            return
        context = self.mirror(op._control_context)
        if context is None and not self._colocate:
            results = self._input_gradients(op, gradients)
        else:
            with self._graph._context.changed(control=context), self._placed_with(op):
                results = self._input_gradients(op, gradients)
        for tensor, gradient in zip(op.inputs, results, strict=True):
            self._add(tensor, gradient)

    def _input_gradients(self, op: Operation, gradients: list[Gradient | None]) -> list[Gradient | None]:
        if op.type in SWITCHES:
            return [self._through_switch(op, gradients), None]
        if op.type in MERGES:
            return self._through_merge(op, next(each for each in gradients if each is not None))  # the index has none
        if op.type in ENTERS:
            return gradients
        results = _applied_vjp(op, gradients)
        results = [
            _checked(op, tensor, result) if tensor in self._wanted else None
            for tensor, result in zip(op.inputs, results, strict=True)
        ]
        if self._gate and sum(result is not None for result in results) > 1:
            with self._graph.colocate_with(None, ignore_existing=True):
                return gated_tuple(results)
        return results

    # Branches

    def _mirrored_branches(self, context: CondContext) -> Branches:
        if context.pred not in self._branches:
            with inside(self._graph, self.mirror(context.outer)):
                self._branches[context.pred] = Branches.on(context.pred)
        return self._branches[context.pred]

    def _through_switch(self, op: Operation, gradients: list[Gradient | None]) -> Gradient:
        data, pred = op.inputs
        context = op._control_context
        given = next(each for each in gradients if each is not None)
        if pred.op.type == "LoopCond":
            return given
        if isinstance(context, CondContext) and pred is context.pred:
            if context in self._open:
                return given
            branches = self._mirrored_branches(context)
        else:
            branches = Branches.on(pred)
        by_branch: list[Gradient] = []
        for branch, gradient in zip(branches, gradients, strict=True):
            with inside(self._graph, branch):
                by_branch.append(filled_like(data, 0, given.dtype) if gradient is None else gradient)
        with inside(self._graph, branches.if_true.outer):
            return merged_results(branches, by_branch[0], by_branch[1])

    def _through_merge(self, op: Operation, gradient: Gradient) -> list[Gradient | None]:
        if _starts_an_iteration(op):
            raise ValueError(
                f"Cannot compute gradient inside while loop with respect to op '{op.inputs[0].op.inputs[0].op.name}'. "
                "The gradient cannot pass through the initial value of a loop variable."
            )
        if all(tensor.op._control_context is not op._control_context for tensor in op.inputs):
            return [gradient] * len(op.inputs)  # each branch's mirror takes it in
        chosen = [make_tensor("Equal", op.outputs[1], index) for index in range(len(op.inputs))]
        return [
            rebuilt(gradient, (apply_op("Switch", each, pred)[1] for each in tensors_in(gradient))) for pred in chosen
        ]

    # Loops

    def _through_loop(self, loop: WhileContext) -> None:
        carried = self._carried(loop)
        finals = [[each for each in map(self.total, variable.exits) if each is not None] for variable in carried]
        if not any(finals):
            return
        if any(op.type == "StackPopV2" for op in loop.ops):
            raise TypeError("Second-order gradient for while loops not supported.")
        backward = self._mirrors[loop] = ReversedLoop(loop, self.mirror)
        reversals = []
        with inside(self._graph, backward.outer):
            for variable, terms in zip(carried, finals, strict=True):
                final = dense(summed(terms)) if terms else filled_like((variable.exits or [loop.exit(variable)])[0], 0)
                reversals.append(backward.add_variable(final, variable.current.shape))
        with inside(self._graph, backward):
            pairs = list(zip(carried, reversals, strict=True))
            self.sweep([(variable.next, reversal.current) for variable, reversal in pairs])
            for variable, reversal in pairs:
                earlier = self.total(variable.merge.outputs[0])
                backward.close(reversal, filled_like(variable.current, 0) if earlier is None else dense(earlier))
                self._add(variable.initial, backward.exit(reversal))
            for op in self._invariants[loop]:
                gradient = self.total(op.outputs[0])
                if gradient is not None:
                    self._add(op.inputs[0], backward.total(gradient, op.inputs[0]))


def _starts_an_iteration(op: Operation) -> bool:
    """Whether `op` gives a loop's body a variable or an invariant."""
    if op.type in MERGES:
        op = op.inputs[0].op
        return op.type in ENTERS and not is_invariant(op)
    return op.type in ENTERS


def _loop_left_by(op: Operation) -> WhileContext:
    loop = op.inputs[0].op._control_context
    if not isinstance(loop, WhileContext):
        raise LookupError(
            f"No gradient defined for operation '{op.name}': its loop was imported from a GraphDef. "
            "Import the graph with import_meta_graph, which restores its loops."
        )
    return loop


def _applied_vjp(op: Operation, gradients: list[Gradient | None]) -> InputGradients:
    vjp = vjp_for(op)
    if vjp is None:
        raise LookupError(f"No gradient defined for operation '{op.name}' (op type: {op._gradient or op.type})")
    is_users = is_users_vjp(op)
    if is_users or not op._definition.sparse_grad:
        gradients = [
            filled_like(tensor, 0) if gradient is None and tensor.dtype.base_dtype in dtypes.INEXACT else gradient
            for tensor, gradient in zip(
                op.outputs, gradients if is_users else map(_dense_or_none, gradients), strict=True
            )
        ]
    results = vjp(op, *gradients)
    results = results if isinstance(results, list | tuple) else [results]
    if len(results) != len(op.inputs):
        raise ValueError(
            f"Num gradients {len(results)} generated for op '{op.name}' do not match num inputs {len(op.inputs)}"
        )
    return results


def _dense_or_none(gradient: Gradient | None) -> Tensor | None:
    return None if gradient is None else dense(gradient)


def _checked(op: Operation, tensor: Tensor, result: Gradient | Callable[[], Gradient | None] | None) -> Gradient | None:
    """What a VJP gave for an input that needs a gradient, built and with its static shape."""
    gradient = result() if callable(result) else result
    if gradient is None:
        return None
    gradient = symbolic(gradient)
    if tensor.dtype is dtypes.resource:
        return gradient
    if gradient.dtype.base_dtype is not tensor.dtype.base_dtype:
        raise ValueError(
            f"Gradient type {gradient.dtype.name} generated for op '{op.name}' does not match "
            f"input type {tensor.dtype.name}"
        )
    if not isinstance(gradient, IndexedSlices):
        try:
            gradient.set_shape(tensor.shape)
        except ValueError:
            raise ValueError(
                f"Incompatible shapes between op input and calculated input gradient. Forward operation: {op.name}. "
                f"Original input shape: {tensor.shape}. Calculated input gradient shape: {gradient.shape}"
            ) from None
    return gradient
