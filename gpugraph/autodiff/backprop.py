"""Reverse-mode differentiation: a sweep that applies each op's vector-Jacobian product (VJP), consumers first.

It adds the nodes that TF does, also those of gradients that nothing needs. A run leaves these out.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from gpugraph.autodiff import branches
from gpugraph.autodiff.reversed_loop import ReversedLoop
from gpugraph.autodiff.rules import is_users_vjp, vjp_for
from gpugraph.autodiff.sums import AggregationMethod, dense, summed, zeros_for
from gpugraph.autodiff.worklist import BackEdge, Leaving, Worklist, is_differentiable, loop_left_by
from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.graph import Graph
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient, InputGradients, OpLike
from gpugraph.ops.array import filling
from gpugraph.ops.array.core import gated_tuple
from gpugraph.ops.control_flow.composites import symbolic
from gpugraph.ops.control_flow.contexts import (
    LoopVariable,
    WhileContext,
    border_op,
    enclosing,
    inside,
    is_invariant,
    loop_of,
)
from gpugraph.ops.control_flow.primitives import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES

_ROUTING = SWITCHES | MERGES | ENTERS | EXITS | NEXT_ITERATIONS


class Options(NamedTuple):
    """How a sweep builds its nodes, and where it ends."""

    colocate: bool = False
    gate: bool = False
    aggregation: int = AggregationMethod.DEFAULT
    stops: Sequence[OpLike] = ()
    within: Container[Operation] | None = None  # the only ops that a gradient may pass


class Backprop:
    """One call of `gradients`. The gradients of a loop's ops are built in a new loop, which runs backwards."""

    def __init__(self, graph: Graph, worklist: Worklist, options: Options, callers_scope: str) -> None:
        self._graph = graph
        self._worklist = worklist
        self._options = options
        self._callers_scope = callers_scope  # the name scope in which TF closes the cycles that carry no gradient
        self._stops = worklist.starts.union(map(graph._as_operation, options.stops))
        self._terms: dict[Tensor, list[Gradient]] = {}
        self._home = graph._context.control
        self._open = {None, *enclosing(self._home)}  # the contexts that the caller is in
        self._reversed: dict[WhileContext | None, ReversedLoop] = {}
        self._reversals: dict[LoopVariable, LoopVariable] = {}  # the variable that carries each one's gradient

    def seed(self, tensor: Tensor, gradient: Gradient) -> None:
        """Give one of the tensors that are differentiated its gradient."""
        self._check_reachable(tensor)
        if is_differentiable(tensor) or tensor.op in self._stops:  # integers have a gradient for themselves alone
            self._terms.setdefault(tensor, []).append(gradient)

    def sweep(self) -> None:
        """Pass the seeds' gradients back."""
        for loop in self._worklist.loops:
            self._reverse(loop)
        for visit in self._worklist.visits(self._terms.__contains__):
            if isinstance(visit, Leaving):
                self._fill_unused_results(visit.loop)
            elif isinstance(visit, BackEdge):
                self._close(visit.variable)
            elif any(tensor in self._terms for tensor in visit.outputs):
                with self._beside(visit), self.placed_with(visit):
                    self._through(visit)

    def total(self, tensor: Tensor) -> Gradient | None:
        """The gradient that has reached a tensor outside the loops, or None."""
        if tensor in self._terms:
            self._check_reachable(tensor)
        return self._sum(tensor)

    def placed_with(self, op: Operation) -> AbstractContextManager[None]:
        """The scope for the nodes that differentiate `op`."""
        return self._graph.colocate_with(op) if self._options.colocate else nullcontext()

    def _check_reachable(self, tensor: Tensor) -> None:
        loop = loop_of(tensor.op)
        if loop is not None and loop not in self._open:
            raise ValueError(
                f"Cannot compute the gradient of, or for, a tensor in the while loop '{loop.name}' from outside."
            )

    def _beside(self, op: Operation) -> AbstractContextManager[None]:
        backward = self._reversed.get(loop_of(op))
        return nullcontext() if backward is None else inside(self._graph, backward)

    def _add(self, tensor: Tensor, gradient: Gradient | None) -> None:
        if gradient is not None and is_differentiable(tensor):
            self._terms.setdefault(tensor, []).append(gradient)

    def _sum(self, tensor: Tensor) -> Gradient | None:
        terms = self._terms.get(tensor)
        if terms is not None and len(terms) > 1:
            terms[:] = [summed(terms, tensor.op, self._options.aggregation)]
        return terms[0] if terms else None

    # Single ops

    def _through(self, op: Operation) -> None:
        is_loop_switch = op.type in SWITCHES and op in self._worklist.variables  # its second output has its own visit
        gradients = [self._sum(tensor) for tensor in (op.outputs[:1] if is_loop_switch else op.outputs)]
        if op in self._stops:
            return
        rule = self._routing_rule(op, gradients) if op.type in _ROUTING else self._op_rule(op, gradients)
        if rule is None:
            return
        with name_scope(f"{op.name}_grad"):
            results = rule()
            gradients = [_checked(op, tensor, result) for tensor, result in zip(op.inputs, results, strict=True)]
            if self._options.gate and sum(each is not None for each in gradients) > 1:
                with self._graph.colocate_with(None, ignore_existing=True):
                    gradients = gated_tuple(gradients)
        for tensor, gradient in zip(op.inputs, gradients, strict=True):
            if tensor.op in self._worklist:
                self._add(self._worklist.receiver(op, tensor), gradient)

    def _op_rule(self, op: Operation, gradients: list[Gradient | None]) -> Callable[[], InputGradients] | None:
        """What builds the gradients for an op's inputs. The zeros for its unused outputs are added now."""
        vjp = vjp_for(op)
        if vjp is None:
            raise LookupError(f"No gradient defined for '{op.name}', an op of type {op._gradient or op.type}.")
        if vjp is NOT_DIFFERENTIABLE:
            return None
        filled = [
            self._unused_output(tensor) if gradient is None and tensor.dtype.base_dtype in dtypes.INEXACT else gradient
            for tensor, gradient in zip(op.outputs, gradients, strict=True)
        ]

        def rule() -> InputGradients:
            is_users = is_users_vjp(op)
            if is_users or op.type == "IdentityN":
                given = filled
            elif op._definition.sparse_grad:
                given = gradients
            else:
                given = [None if each is None else dense(each) for each in filled]
            if is_users or op._definition.is_call:  # the program's own code may build nodes, at lines of its own
                with self._graph._context.changed(built_at=None):
                    results = vjp(op, *given)
            else:
                results = vjp(op, *given)
            results = results if isinstance(results, list | tuple) else [results]
            if len(results) != len(op.inputs):
                raise ValueError(
                    f"The gradient function of '{op.name}' gave {len(results)} gradients for {len(op.inputs)} inputs. "
                    "Num gradients must match num inputs."
                )
            return results

        return rule

    def _unused_output(self, tensor: Tensor) -> Tensor:
        backward = self._reversed.get(loop_of(tensor.op))
        return make_tensor("ZerosLike", tensor, name="zeros_like") if backward is None else backward.zeros_for(tensor)

    def _routing_rule(self, op: Operation, gradients: list[Gradient | None]) -> Callable[[], InputGradients]:
        """As `_op_rule`, for the ops that branches and loops are made of."""
        given = next(each for each in gradients if each is not None)
        backward = self._reversed.get(loop_of(op))
        if op.type in EXITS:
            return lambda: [self._through_exit(op, given)]
        if op in self._worklist.variables:
            return lambda: self._through_variable(op, dense(given))
        if op.type in ENTERS and backward is not None:
            return lambda: [_through_enter(op, given, backward)]
        if op.type in MERGES:
            _check_not_in_open_loop(op)
            return lambda: branches.through_merge(op, given, backward)
        if op.type not in SWITCHES:
            return lambda: [given]
        if op.inputs[1].op.type == "LoopCond":
            return lambda: [given, None]
        sides = [
            branches.zeros_if_skipped(op, side, given, backward) if gradient is None else gradient
            for side, gradient in enumerate(gradients)
        ]
        return lambda: [branches.through_switch(op, sides), None]

    # Loops

    def _reverse(self, loop: WhileContext) -> ReversedLoop:
        if loop not in self._reversed:
            outer_loop = loop.outer.loop if loop.outer else None
            around = self._reverse(outer_loop) if outer_loop and outer_loop in self._worklist.loops else None
            is_below_caller = self._home is None or self._home in enclosing(loop.outer)
            outer = around or (loop.outer if is_below_caller else self._home)
            stacks_home = next((context for context in enclosing(loop.outer) if context in self._open), None)
            self._reversed[loop] = ReversedLoop(loop, outer, around, stacks_home)
        return self._reversed[loop]

    def _fill_unused_results(self, loop: WhileContext) -> None:
        results = [op.outputs[0] for op in self._worklist.loops[loop]]
        if not any(tensor in self._terms for tensor in results):
            return
        for tensor in results:
            if tensor not in self._terms and is_differentiable(tensor):
                with self._beside(tensor.op):
                    self._add(tensor, self._unused_result(tensor))

    def _unused_result(self, tensor: Tensor) -> Tensor:
        if tensor.dtype.is_numpy_compatible and tensor.shape.is_fully_defined():
            return filling.zeros(tensor.shape.as_list(), tensor.dtype)
        around = self._reversed.get(loop_of(tensor.op))
        return zeros_for(tensor) if around is None else around.zeros_for(tensor)

    def _through_exit(self, op: Operation, gradient: Gradient) -> Tensor | None:
        loop = loop_left_by(op)
        if not loop.back_prop:
            return None
        if any(each.type == "StackPopV2" for each in loop.ops):
            raise TypeError("The gradient of a while loop cannot be differentiated again.")
        return self._reversed[loop].start(dense(gradient), op.inputs[0].shape)

    def _through_variable(self, op: Operation, gradient: Tensor) -> InputGradients:
        """Backwards, a loop variable's Switch is a Merge, and its Merge a Switch."""
        variable = self._worklist.variables[op]
        backward = self._reversed[loop_of(op)]
        if op is variable.switch:
            return [backward.merge(gradient, "b_switch"), None]
        reversal = self._reversals[variable] = backward.switch(gradient)
        return reversal.switch.outputs

    def _close(self, variable: LoopVariable) -> None:
        if variable not in self._reversals:
            return
        backward = self._reversed[loop_of(variable.merge)]
        reversal = self._reversals[variable]
        with inside(self._graph, backward), self.placed_with(variable.switch):
            gradient = self._sum(variable.current)
            if gradient is not None:
                with name_scope(f"{variable.switch.name}_grad"):
                    backward.close(reversal, dense(gradient))
            else:
                with name_scope(self._callers_scope):
                    backward.close(reversal, backward.zeros_for_unused(variable, reversal))


def _through_enter(op: Operation, gradient: Gradient, backward: ReversedLoop) -> Gradient:
    if is_invariant(op):
        return backward.total(gradient, op.inputs[0])
    return border_op(backward.outer, "Exit", dense(gradient)).outputs[0]


def _check_not_in_open_loop(merge: Operation) -> None:
    first = merge.inputs[0].op
    if first.type in ENTERS and not is_invariant(first):
        raise ValueError(
            f"A gradient taken inside a while loop cannot reach '{first.inputs[0].op.name}', "
            "which enters only as a loop variable's initial value."
        )


def _checked(op: Operation, tensor: Tensor, gradient: Gradient | None) -> Gradient | None:
    """What a VJP gave for an input, with its static shape."""
    if gradient is None:
        return None
    gradient = symbolic(gradient)
    if tensor.dtype.base_dtype not in dtypes.INEXACT:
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
                f"The gradient function of '{op.name}' gave the shape {gradient.shape} for an input of shape "
                f"{tensor.shape}."
            ) from None
    return gradient
