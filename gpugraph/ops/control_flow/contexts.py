"""The branch or loop being built. It sees each new op, and routes inputs from outside through Switch or Enter."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from gpugraph.framework.apply import apply_op, make_op, make_tensor
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.ops.control_flow.primitives import ENTERS, EXITS, MERGES, SWITCHES, keeping_ref


def inside(graph: Graph, context: ControlContext | _Unrouted | None) -> AbstractContextManager[None]:
    """Build the block's ops in `context`, or at the top level for None, free of open control dependencies."""
    return graph._context.changed(control=context, dependencies=())


def enclosing(context: ControlContext | None) -> Iterator[ControlContext]:
    """`context` and those around it, innermost first."""
    while context is not None:
        yield context
        context = context.outer


def loop_of(op: Operation) -> WhileContext | None:
    """The innermost loop that `op` was built in."""
    return op._control_context and op._control_context.loop


def captured_by(context: ControlContext | None, tensor: Tensor) -> Tensor:
    """`tensor` as the ops of `context` take it."""
    if context is not None:
        return context.capture(tensor)
    if tensor.op._control_context is not None:
        tensor.op._control_context.check_use_outside(tensor)
    return tensor


def is_invariant(op: Operation) -> bool:
    """Whether `op` brings a value into a loop for all of its iterations."""
    return op.type in ENTERS and op.attrs["is_constant"]


class _Unrouted:
    """Stands in for a context while the ops that cross its border are built."""

    def add_op(self, op: Operation) -> None:
        pass


def border_op(owner: ControlContext | None, op_type: str, *inputs: Tensor | list[Tensor], **attrs: Any) -> Operation:
    """Add an op that belongs to `owner` and takes its inputs as they are."""
    first = inputs[0][0] if isinstance(inputs[0], list) else inputs[0]
    with first.graph._context.changed(control=_Unrouted()):
        op = make_op(op_type, *inputs, **attrs)
    op._control_context = owner
    if owner is not None:
        owner.adopt(op)
    return op


class ControlContext:
    """What branches and loops share."""

    pivot: Tensor  # has a value just when the context runs; ops that nothing else confines wait for it

    def __init__(self, graph: Graph, name: str, outer: ControlContext | None) -> None:
        self.graph = graph
        self.name = name
        self.outer = outer
        self.loop: WhileContext | None = outer.loop if outer else None
        self.ops: list[Operation] = []
        self.nested: list[ControlContext] = []
        self.captures: dict[Tensor, Tensor] = {}
        if outer is not None:
            outer.nested.append(self)

    def adopt(self, op: Operation) -> None:
        """Make `op` a member as it stands."""
        op._control_context = self
        self.ops.append(op)
        self.graph.prevent_fetching(op)

    def add_op(self, op: Operation) -> None:
        """Take in a new op."""
        if any(context._relocates(op) for context in enclosing(self)):
            return
        for index, tensor in enumerate(op.inputs):
            inner = self.capture(tensor)
            if inner is not tensor:
                op._update_input(index, inner)
        foreign = [each for each in op._control_inputs if loop_of(each) is not self.loop]
        op._control_inputs = tuple(each for each in op._control_inputs if each not in foreign)
        self._confine(op, foreign)
        self.adopt(op)

    def capture(self, tensor: Tensor) -> Tensor:
        """`tensor` as this context's ops take it."""
        if self._holds(tensor):
            return tensor
        if tensor not in self.captures:
            self.captures[tensor] = self._brought_in(tensor)
        return self.captures[tensor]

    def check_use_outside(self, tensor: Tensor) -> None:
        """Raise if `tensor`, which was built here, cannot be used at the top level."""
        if self.loop is not None:
            raise ValueError(
                f"Cannot use '{tensor.op.name}' outside the while loop '{self.loop.name}' that it is in. "
                "Return it from the body as a loop variable, or write it to a TensorArray."
            )

    def _holds(self, tensor: Tensor) -> bool:
        source = tensor.op._control_context
        return source is self or (loop_of(tensor.op) is self.loop and self in enclosing(source))

    def _brought_in(self, tensor: Tensor) -> Tensor:
        outer = captured_by(self.outer, tensor)
        with inside(self.graph, self):
            return outer if self._holds(outer) else self._crossed(outer)

    def _relocates(self, op: Operation) -> bool:
        """Whether this context has found another place for a new op."""
        return False

    def _crossed(self, tensor: Tensor) -> Tensor:
        """A tensor of the outer context, passed over the border."""
        raise NotImplementedError

    def _confine(self, op: Operation, foreign: list[Operation]) -> None:
        """See that `op` runs only when this context does. It was asked to wait for `foreign`, ops of other loops."""
        raise NotImplementedError


class CondContext(ControlContext):
    """One branch of a `cond`."""

    def __init__(self, name: str, outer: ControlContext | None, pred: Tensor, pivot: Tensor, branch: int) -> None:
        super().__init__(pred.graph, name, outer)
        self.pred = pred
        self.pivot = pivot
        self.branch = branch
        self.captures.update({pred: pred, pivot: pivot})

    def _crossed(self, tensor: Tensor) -> Tensor:
        with self.graph.colocate_with(tensor, ignore_existing=True):
            return border_op(self, keeping_ref("Switch", tensor), tensor, self.pred, name="Switch").outputs[self.branch]

    def _confine(self, op: Operation, foreign: list[Operation]) -> None:
        is_confined = any(tensor is not self.pred for tensor in op.inputs) or any(
            self in enclosing(each._control_context) for each in op._control_inputs
        )
        if not is_confined:
            op._add_control_inputs([self.pivot.op])


class Branches(NamedTuple):
    """The contexts of a `cond`, indexed by the predicate's value."""

    if_false: CondContext
    if_true: CondContext

    @classmethod
    def on(cls, pred: Tensor) -> Branches:
        """Open two branches in the current context."""
        graph = pred.graph
        if_false, if_true = apply_op("Switch", pred, pred)
        true_pivot = make_tensor("Identity", if_true, name="switch_t")
        false_pivot = make_tensor("Identity", if_false, name="switch_f")
        pred = make_tensor("Identity", pred, name="pred_id")
        for tensor in (if_false, if_true, true_pivot, false_pivot, pred):
            graph.prevent_feeding(tensor)
            graph.prevent_fetching(tensor.op)
        outer = graph._context.control
        true_context = CondContext(graph.unique_name("cond_text"), outer, pred, true_pivot, 1)
        return cls(CondContext(graph.unique_name("cond_text"), outer, pred, false_pivot, 0), true_context)

    def merged(self, if_false: Tensor, if_true: Tensor) -> Tensor:
        """The value from whichever branch runs."""
        inputs = [self.if_false.capture(if_false), self.if_true.capture(if_true)]
        return border_op(self.if_true.outer, keeping_ref("Merge", *inputs), inputs, name="Merge").outputs[0]


class LoopVariable(NamedTuple):
    """The ops that carry one value round a loop."""

    merge: Operation
    switch: Operation

    @property
    def initial(self) -> Tensor:
        """The value that enters the loop."""
        return self.merge.inputs[0].op.inputs[0]

    @property
    def current(self) -> Tensor:
        """The value at the start of the body."""
        return self.switch.outputs[1]

    @property
    def next(self) -> Tensor:
        """The value at the end of the body."""
        return self.merge.inputs[1].op.inputs[0]

    @property
    def exits(self) -> list[Tensor]:
        """The value after the loop; none if it was pruned from an imported graph."""
        return [op.outputs[0] for op in self.switch.outputs[0]._consumers if op.type in EXITS]


class WhileContext(ControlContext):
    """A loop. Its parts are added in stages, since TF numbers each kind of node for all variables together."""

    condition: Tensor  # the output of LoopCond
    condition_pivot: Tensor

    def __init__(
        self,
        graph: Graph,
        name: str,
        outer: ControlContext | None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        maximum_iterations: Tensor | None = None,
    ) -> None:
        super().__init__(graph, name, outer)
        self.loop = self
        self.parallel_iterations = parallel_iterations
        self.back_prop = back_prop
        self.swap_memory = swap_memory
        self.maximum_iterations = maximum_iterations

    @property
    def variables(self) -> list[LoopVariable]:
        """The values that go round the loop."""
        switches = [op for op in self.condition._consumers if op.type in SWITCHES]
        return [LoopVariable(op.inputs[0].op, op) for op in switches if op.inputs[0].op.type in MERGES]

    def enter(self, initial: Tensor, shape: TensorShape, name: str | None = None) -> Tensor:
        """Bring in a variable's first value; `shape` must hold for all its values."""
        initial = captured_by(self.outer, initial)
        op = self._enter_op("Enter", initial, is_constant=False, name=name)
        outer_loop = self.outer.loop if self.outer else None  # it has waited already for the ops outside it
        op._control_inputs = tuple(each for each in op._control_inputs if loop_of(each) is outer_loop)
        if self.outer is not None and is_invariant(initial.op):
            op._add_control_inputs([self.outer.pivot.op])
        op.outputs[0]._shape = shape
        return op.outputs[0]

    def merge(self, entered: Tensor, name: str | None = None) -> Tensor:
        """A variable's value as the condition sees it. `close` supplies the later values."""
        return border_op(self, "Merge", [entered, entered], name=name).outputs[0]

    def repeat_while(self, pred: Tensor, name: str | None = None) -> None:
        """Set the condition."""
        with self.graph._context.changed(control=self):
            self.condition = make_tensor("LoopCond", pred, name=name)

    def switch(self, merged: Tensor) -> LoopVariable:
        """Send a variable into the body or out of the loop."""
        return LoopVariable(merged.op, border_op(self, "Switch", merged, self.condition))

    def close(self, variable: LoopVariable, following: Tensor) -> None:
        """Give a variable its value for the next iteration."""
        with self.graph._context.changed(control=self):
            variable.merge._update_input(1, make_tensor("NextIteration", following))

    def exit(self, variable: LoopVariable, name: str | None = None) -> Tensor:
        """A variable's last value."""
        return border_op(self.outer, "Exit", variable.switch.outputs[0], name=name).outputs[0]

    def adopt(self, op: Operation) -> None:
        super().adopt(op)
        for tensor in op.outputs:
            self.graph.prevent_feeding(tensor)

    def _enter_op(self, op_type: str, tensor: Tensor, is_constant: bool, name: str | None = None) -> Operation:
        attrs = {"frame_name": self.name, "is_constant": is_constant, "parallel_iterations": self.parallel_iterations}
        return border_op(self, op_type, tensor, name=name, **attrs)

    def _crossed(self, tensor: Tensor) -> Tensor:
        return self._enter_op(keeping_ref("Enter", tensor), tensor, is_constant=True).outputs[0]

    def _confine(self, op: Operation, foreign: list[Operation]) -> None:
        if not op._control_inputs and all(is_invariant(tensor.op) for tensor in op.inputs):
            op._add_control_inputs([self.pivot.op])
        # A control edge cannot enter a loop, so a value stands in for it. As in TF, an op with no value is not awaited.
        with inside(self.graph, self):
            op._add_control_inputs(make_tensor("Identity", each.outputs[0]).op for each in foreign if each.outputs)
