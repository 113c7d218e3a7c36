"""The loop that runs another one's iterations backwards, with the values that the other one saved on stacks."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.autodiff.sums import filled_like
from gpugraph.framework.apply import make_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, TensorShape
from gpugraph.framework.types import Gradient
from gpugraph.ops.control_flow.contexts import (
    CondContext,
    ControlContext,
    LoopVariable,
    WhileContext,
    inside,
    is_invariant,
    loop_of,
)
from gpugraph.ops.control_flow.primitives import SWITCHES

_MEASURES = frozenset({"Shape", "Size", "Rank"})


def _origin(tensor: Tensor) -> Tensor:
    """`tensor` as it was before it entered the branches around it."""
    while tensor.op.type in SWITCHES and isinstance(context := tensor.op._control_context, CondContext):
        if tensor.op.inputs[1] is not context.pred:
            break
        tensor = tensor.op.inputs[0]
    return tensor


class ReversedLoop(WhileContext):
    """Runs as often as `forward` did. A tensor of `forward` that is used here has the matching iteration's value.

    `mirror` gives, for each context of the forward pass, the one that holds its gradients.
    """

    def __init__(self, forward: WhileContext, mirror: Callable[[ControlContext | None], ControlContext | None]) -> None:
        graph = forward.graph
        super().__init__(graph, graph.unique_name("while_context"), mirror(forward.outer), forward.parallel_iterations)
        self._forward = forward
        self._mirror = mirror
        with inside(graph, forward.outer):
            self._pushes = forward.add_variable(constant(0, name="f_count"), SCALAR)
        with inside(graph, forward):
            self._pushed = make_tensor("Identity", self._pushes.current)
            forward.close(self._pushes, make_tensor("AddV2", self._pushed, 1))
        with inside(graph, self):
            self.pivot = self.condition_pivot = self.merge(self.enter(forward.exit(self._pushes), SCALAR))
            self.repeat_while(make_tensor("Greater", self.pivot, 0))
            self._pops = self.switch(self.pivot)
            self.pivot = make_tensor("Identity", self._pops.current)
            self.close(self._pops, make_tensor("Sub", self.pivot, 1))
        # Nested loops share their stacks across outer iterations: TF's optimizer loses track of a stack on a stack.
        self._stacks_home: ControlContext | None = forward.outer
        around = self.outer.loop if self.outer else None
        if isinstance(around, ReversedLoop):
            self._stacks_home = around._stacks_home
            self._pushes.initial.op._add_control_inputs([around._pushed.op])
            _before_next_iteration(self.exit(self._pops).op, around._pops)

    def total(self, gradient: Gradient, like: Tensor) -> Gradient:
        """The sum over all iterations of `gradient`, which is for `like`, a tensor from outside the loop."""
        if not isinstance(gradient, IndexedSlices):
            with inside(self.graph, self.outer):
                zeros = filled_like(like, 0, gradient.dtype)
            return self._accumulated(zeros, zeros.shape, lambda so_far: make_tensor("AddV2", so_far, gradient))
        with inside(self.graph, self.outer):
            if like.dtype.is_numpy_compatible:
                shape = make_tensor("Shape", like)
            else:
                shape = make_tensor("Shape", make_tensor("ReadVariableOp", like, dtype=gradient.dtype))
            no_values = make_tensor("Fill", make_tensor("ConcatV2", [[0], shape[1:]], 0), constant(0, gradient.dtype))
            no_indices = constant([], gradient.indices.dtype)
        return IndexedSlices(
            self._joined(no_values, gradient.values), self._joined(no_indices, gradient.indices), shape
        )

    def _joined(self, empty: Tensor, rows: Tensor) -> Tensor:
        shape = TensorShape([None]).concatenate(rows.shape[1:])
        return self._accumulated(empty, shape, lambda so_far: make_tensor("ConcatV2", [so_far, rows], 0))

    def _accumulated(self, initial: Tensor, shape: TensorShape, step: Callable[[Tensor], Tensor]) -> Tensor:
        with inside(self.graph, self):
            variable = self.add_variable(initial, shape)
            self.close(variable, step(variable.current))
        return self.exit(variable)

    def _relocates(self, op: Operation) -> bool:
        # Measuring a tensor in the forward loop saves keeping all its values.
        if op.type not in _MEASURES:
            return False
        measured = _origin(op.inputs[0])
        if loop_of(measured.op) is not self._forward or is_invariant(measured.op) or measured in self.captures:
            return False
        op._control_inputs = ()
        op._update_input(0, measured)
        measured.op._control_context.add_op(op)
        return True

    def _brought_in(self, tensor: Tensor) -> Tensor:
        if loop_of(tensor.op) is not self._forward:
            return super()._brought_in(tensor)
        origin = _origin(tensor)
        if origin is not tensor:
            return self.capture(origin)
        if is_invariant(tensor.op):
            return self.capture(tensor.op.inputs[0])
        if tensor.op.type == "Const":
            with inside(self.graph, self):
                return convert_to_tensor(tensor.op.attrs["value"], tensor.dtype)
        return self._recalled(tensor)

    def _recalled(self, tensor: Tensor) -> Tensor:
        source = tensor.op._control_context
        dtype = tensor.dtype.base_dtype
        with inside(self.graph, self._stacks_home):
            stack = make_tensor("StackV2", -1, elem_type=dtype, name="f_acc")
        with inside(self.graph, source):
            push = make_op("StackPushV2", stack, tensor, swap_memory=self._forward.swap_memory)
        with inside(self.graph, self._mirror(source)):
            value = make_tensor("StackPopV2", stack, elem_type=dtype)
        for op, start, counter in ((push, self._pushed, self._pushes), (value.op, self.pivot, self._pops)):
            op._add_control_inputs([start.op])
            _before_next_iteration(op, counter)
        value.set_shape(tensor.shape)
        return value


def _before_next_iteration(op: Operation, counter: LoopVariable) -> None:
    """Make a loop's counter wait for `op` before it moves on, since TF lets iterations overlap."""
    loop = counter.merge._control_context
    if op._control_context is not loop:  # a trigger fires even if the branch that holds `op` is skipped
        with inside(op.graph, loop), op.graph.control_dependencies([op]):
            op = make_op("ControlTrigger")
    counter.merge.inputs[1].op._add_control_inputs([op])
