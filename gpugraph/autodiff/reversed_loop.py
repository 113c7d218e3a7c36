"""The loop that runs another one's iterations backwards, with the values that the other one saved on stacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from gpugraph.autodiff.sums import gradient_dtype, measured
from gpugraph.framework.apply import apply_op, make_op, make_tensor
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import DType, int32, variant
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, UNKNOWN, TensorShape, with_any_length
from gpugraph.framework.types import Gradient
from gpugraph.ops.array import filling, joining
from gpugraph.ops.control_flow.contexts import (
    CondContext,
    ControlContext,
    LoopVariable,
    WhileContext,
    captured_by,
    enclosing,
    inside,
    is_invariant,
    loop_of,
)
from gpugraph.ops.control_flow.primitives import SWITCHES

_MEASURES = frozenset({"Shape", "Size", "Rank"})
_FORWARDING = SWITCHES | {"Identity", "RefIdentity"}


def _invariant_behind(tensor: Tensor) -> Operation | None:
    """The Enter op of a loop invariant, if `tensor` is one that has only been passed on."""
    op = tensor.op
    while op.type in _FORWARDING:
        op = op.inputs[0].op
    return op if is_invariant(op) else None


class _Counter:
    """A loop's count of iterations. TF lets iterations overlap, so the next one must wait for this one's stack ops."""

    def __init__(self, loop: WhileContext, variable: LoopVariable, following: Tensor, trigger_name: str) -> None:
        loop.close(variable, following)
        self.following = following
        self._loop = loop
        self._advance = variable.merge.inputs[1].op
        self._trigger_name = trigger_name
        self._trigger: Operation | None = None

    def wait_for(self, op: Operation) -> None:
        """Wait for an op that runs in every iteration."""
        self._advance._add_control_inputs([op])

    def wait_unless_skipped(self, op: Operation) -> None:
        """Wait for an op that may lie in a branch. A trigger fires even if that is not taken."""
        if self._trigger is not None:
            self._trigger._add_control_inputs([op])
            return
        with inside(op.graph, self._loop), op.graph.control_dependencies([op]):
            self._trigger = make_op("ControlTrigger", name=self._trigger_name)
        self.wait_for(self._trigger)


class ReversedLoop(WhileContext):
    """Runs as often as `forward` did. A tensor of `forward` that is used here has the matching iteration's value.

    It is built in `outer`. `around` reverses the loop that `forward` is in, if that is differentiated too. Nested
    loops share their stacks, in `stacks_home`, across outer iterations: TF's optimizer cannot follow a stack on one.
    """

    def __init__(
        self,
        forward: WhileContext,
        outer: ControlContext | None,
        around: ReversedLoop | None,
        stacks_home: ControlContext | None,
    ) -> None:
        graph = forward.graph
        super().__init__(graph, graph.unique_name("while_context"), outer, forward.parallel_iterations)
        self._forward = forward
        self._around = around
        self._stacks_home = stacks_home
        count = self._count_up(around)
        self._count_down(around.capture(count) if around else count, around)

    def _count_up(self, around: ReversedLoop | None) -> Tensor:
        forward = self._forward
        with inside(self.graph, around._forward if around else forward.outer):  # past any branch between two loops
            zero = constant(0, name="f_count")
            if around is not None:
                zero.op._add_control_inputs([around._pushes.following.op])
            (entered,) = forward._enter_op("Enter", zero, is_constant=False, name="f_count").outputs
            entered._shape = SCALAR
            variable = forward.switch(forward.merge(entered))
        with inside(self.graph, forward):
            self._pushes: _Counter = _Counter(forward, variable, make_tensor("Add", variable.current, 1), "f_sync")
            return forward.exit(variable, "f_count")

    def _count_down(self, count: Tensor, around: ReversedLoop | None) -> None:
        with inside(self.graph, self.outer):
            one = constant(1, name="b_count")
        with inside(self.graph, self):
            self.pivot = self.condition_pivot = self.merge(self.enter(count, SCALAR, "b_count"))
            self.repeat_while(make_tensor("GreaterEqual", self.pivot, one), "b_count")
            variable = self.switch(self.pivot)
            self.pivot = make_tensor("Sub", variable.current, one)
            self._pops: _Counter = _Counter(self, variable, self.pivot, "b_sync")
            done = self.exit(variable, "b_count")
        if around is not None:
            around._pops.wait_unless_skipped(done.op)

    def start(self, gradient: Tensor, shape: TensorShape) -> Tensor:
        """Bring in the gradient for a variable's last value. `shape` holds for all of the variable's values."""
        (entered,) = self._enter_op("Enter", gradient, is_constant=False, name="b_exit").outputs
        entered._shape = shape
        return entered

    def zeros_for(self, tensor: Tensor, dtype: DType | None = None) -> Tensor:
        """A gradient of zeros for a tensor of the forward loop."""
        if tensor.dtype is variant:  # a TensorList, whose zeros depend on its elements
            return make_tensor("ZerosLike", tensor)
        dtype = dtype or gradient_dtype(tensor)
        if tensor.dtype.base_dtype is dtype and tensor.shape.is_fully_defined():
            return constant(0, dtype, tensor.shape.as_list())
        return filling.zeros(self.capture(measured(tensor)), dtype)

    def zeros_if_skipped(self, branch: CondContext, tensor: Tensor, side: int, dtype: DType) -> Tensor:
        """Zeros for a tensor that enters a branch, which have a value in the iterations that went to `side`."""
        is_known = tensor.dtype.base_dtype is dtype and tensor.shape.is_fully_defined()
        if is_known or tensor.dtype is variant:
            return apply_op("Switch", self.zeros_for(tensor, dtype), self.recalled(branch.pred))[side]
        with inside(self.graph, branch.outer):
            shape = measured(apply_op("Switch", tensor, branch.pred)[side])
        stack = self._pushed(shape, may_be_skipped=True)
        return filling.zeros(self._popped(stack, shape, (branch.pred, side)), dtype)

    def zeros_for_unused(self, variable: LoopVariable, reversal: LoopVariable) -> Tensor:
        """The gradient for a variable that the body overwrites without reading it."""
        current = variable.current
        dtype = reversal.current.dtype
        if current.dtype is variant:
            return self.zeros_for(current)
        if current.shape.is_fully_defined():
            return constant(0, dtype, current.shape.as_list())
        if current.shape._sizes != variable.initial.shape._sizes:  # `shape_invariants` say that its shape varies
            return filling.zeros(measured(current), dtype)
        with inside(self.graph, self.outer):
            return filling.zeros(measured(reversal.initial), dtype)

    # Invariants

    def total(self, gradient: Gradient, like: Tensor) -> Gradient:
        """The sum over all iterations of `gradient`, which is for `like`, a tensor from outside the loop."""
        if isinstance(gradient, IndexedSlices):
            return self._all_rows(gradient, like)
        if like.dtype is variant:
            with inside(self.graph, self.outer):
                zeros = make_tensor("ZerosLike", like)
            return self._accumulated([(zeros, zeros.shape, lambda so_far: make_tensor("AddN", [so_far, gradient]))])[0]
        with inside(self.graph, self.outer):
            if gradient.shape.is_fully_defined():
                zeros = constant(0, gradient.dtype, gradient.shape.as_list(), "b_acc")
            else:
                zeros = filling.zeros(captured_by(self.outer, measured(like)), gradient.dtype)
        return self._accumulated([(zeros, zeros.shape, lambda so_far: make_tensor("Add", so_far, gradient))])[0]

    def _all_rows(self, gradient: IndexedSlices, like: Tensor) -> IndexedSlices:
        def extended(rows: Tensor, so_far: Tensor) -> Tensor:
            return joining.concat([so_far, rows], 0)

        values, indices, shape = gradient.values, gradient.indices, gradient.dense_shape
        with inside(self.graph, self.outer):  # as in TF, the rows start with zeros for row 0
            if values.shape.is_fully_defined():
                zeros = constant(0, values.dtype, [1, *values.shape[1:].as_list()], "b_acc")
            else:
                zeros = filling.zeros(joining.concat([[1], measured(like)[1:]], 0), values.dtype)
            variables = [
                (constant([0], indices.dtype), TensorShape([None]), partial(extended, indices)),
                (zeros, with_any_length(values.shape), partial(extended, values)),
            ]
            if shape is not None:
                is_known = like.dtype.base_dtype is values.dtype.base_dtype and like.shape.is_fully_defined()
                whole = constant(like.shape.as_list(), int32) if is_known else measured(like)
                whole = whole if shape.dtype is int32 else make_tensor("Cast", whole, DstT=shape.dtype)
                variables.append((whole, UNKNOWN, partial(make_tensor, "Maximum", shape)))
        indices, values, *rest = self._accumulated(variables)
        return IndexedSlices(values, indices, *rest)

    def _accumulated(self, parts: Sequence[tuple[Tensor, TensorShape, Callable[[Tensor], Tensor]]]) -> list[Tensor]:
        """The last values of new variables, each given by its first value, its shape and its step."""
        with inside(self.graph, self):
            entered = [self.enter(initial, shape, "b_acc") for initial, shape, _ in parts]
            merged = [self.merge(each, "b_acc") for each in entered]
            variables = [self.switch(each) for each in merged]
            following = [step(variable.current) for variable, (*_, step) in zip(variables, parts, strict=True)]
            for variable, tensor in zip(variables, following, strict=True):
                self.close(variable, tensor)
            return [self.exit(variable, "b_acc") for variable in variables]

    # The forward loop's values

    def _relocates(self, op: Operation) -> bool:
        # Measuring a tensor in the forward loop saves keeping all its values.
        if op.type not in _MEASURES or loop_of(op.inputs[0].op) is not self._forward:
            return False
        op._control_inputs = ()
        op.inputs[0].op._control_context.add_op(op)
        return True

    def _brought_in(self, tensor: Tensor) -> Tensor:
        if loop_of(tensor.op) is not self._forward:
            return super()._brought_in(tensor)
        loop = self
        while (enter := _invariant_behind(tensor)) is not None:
            tensor = enter.inputs[0]
            if loop._around is None or loop_of(tensor.op) is not loop._around._forward:
                return self.capture(tensor)
            loop = loop._around
        if tensor.op.type == "Const":
            with inside(self.graph, self):
                return constant(tensor.op.attrs["value"], tensor.dtype)
        return self.capture(loop._by_stack(tensor))  # as in TF, a new stack even if an outer loop has one for it

    def recalled(self, tensor: Tensor) -> Tensor:
        """A tensor of the forward loop, by way of a stack. It has a value in the iterations where it had one then."""
        if loop_of(tensor.op) is not self._forward:
            return self.capture(tensor)
        known = self.captures.get(tensor)
        if known is None or (known.op.type != "StackPopV2" and self._may_be_skipped(tensor)):
            known = self.captures[tensor] = self._by_stack(tensor)
        return known

    def _may_be_skipped(self, tensor: Tensor) -> bool:
        """Whether `tensor` lies in a branch of the forward loop."""
        return loop_of(tensor.op) is self._forward and tensor.op._control_context is not self._forward

    def _by_stack(self, tensor: Tensor) -> Tensor:
        stack = self._pushed(tensor, self._may_be_skipped(tensor))
        between = takewhile(lambda context: context is not self._stacks_home, enclosing(tensor.op._control_context))
        branch = next((context for context in between if isinstance(context, CondContext)), None)
        return self._popped(stack, tensor, None if branch is None else (branch.pred, branch.branch))

    def _pushed(self, tensor: Tensor, may_be_skipped: bool) -> Tensor:
        with inside(self.graph, self._stacks_home):
            stack = make_tensor("StackV2", constant(-1), elem_type=tensor.dtype.base_dtype, name="f_acc")
        handle = self._forward.capture(stack)
        with inside(self.graph, tensor.op._control_context):
            push = make_op("StackPushV2", handle, tensor, swap_memory=self._forward.swap_memory)
        push._add_control_inputs([self._pushes.following.op])
        (self._pushes.wait_unless_skipped if may_be_skipped else self._pushes.wait_for)(push)
        return stack

    def _popped(self, stack: Tensor, tensor: Tensor, guard: tuple[Tensor, int] | None) -> Tensor:
        """`guard` is a predicate of the forward graph, and the value that it had whenever `tensor` was pushed."""
        with inside(self.graph, self):
            if guard is not None:
                pred, side = guard
                if self._may_be_skipped(pred) and _invariant_behind(pred) is not None:
                    pred = self.recalled(pred)  # though it never changes, an outer branch may skip it
                stack = apply_op("Switch", stack, pred)[side]
            value = make_tensor("StackPopV2", stack, elem_type=tensor.dtype.base_dtype)
        value.set_shape(tensor.shape)
        self._pops.wait_unless_skipped(value.op)
        return value
