"""Horovod's ops, which work between the ranks of an MPI job."""

from __future__ import annotations

from gpugraph.devices import World
from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import BOOL, NUMBERS
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import device
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import VJP, Operand, ShapeLike, ShapeRule
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.math.reductions import reduce_sum


def _input_shapes(op: Operation) -> list[TensorShape]:
    return [tensor.shape for tensor in op.inputs]


def _gathered_shape(op: Operation) -> ShapeLike:
    shape = op.inputs[0].shape.with_rank_at_least(1)
    return shape if shape.ndims is None else [None, *shape.as_list()[1:]]


# Each gradient is that of the sum of all the ranks' losses.
def _allreduce_grad(op: Operation, *grads: Tensor) -> list[Tensor]:
    return apply_op("HorovodGroupedAllreduce", grads)


def _allgather_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    length = shapes.shape(op.inputs[0])[:1]
    with device("/cpu:0"):
        start = reduce_sum(allgather(length)[: World.joined().rank])
    return [apply_op("HorovodAllreduce", grad)[start : start + length[0]]]


def _broadcast_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    total = apply_op("HorovodAllreduce", grad)
    if World.joined().rank == op.attrs["root_rank"]:
        return [total]
    with op.graph.control_dependencies([total]):  # the root waits for this rank's part
        return [zeros_like(total)]


def _define(op_type: str, inputs: str, outputs: str, attrs: dict[str, object], shape: ShapeRule, grad: VJP) -> None:
    define(op_type, inputs, outputs, attrs, shape=shape, grad=grad, stateful=True)


def _same_shape(op: Operation) -> TensorShape:
    return op.inputs[0].shape


_define("HorovodAllreduce", "tensor: T", "sum: T", {"T": NUMBERS}, _same_shape, _allreduce_grad)
_define("HorovodGroupedAllreduce", "tensors: N*T", "sum: N*T", {"T": NUMBERS}, _input_shapes, _allreduce_grad)
_define("HorovodAllgather", "tensor: T", "output: T", {"T": NUMBERS | BOOL}, _gathered_shape, _allgather_grad)
_define(
    "HorovodBroadcast", "tensor: T", "output: T", {"T": NUMBERS | BOOL, "root_rank": int}, _same_shape, _broadcast_grad
)


def allgather(tensor: Operand, name: str | None = None) -> Tensor:
    """Every rank's tensor, joined along the first axis, in which alone their shapes may differ."""
    return apply_op("HorovodAllgather", tensor, name=name)


def broadcast(tensor: Operand, root_rank: int, name: str | None = None) -> Tensor:
    """The value that the rank `root_rank` has for a tensor. Its shape is the same on all ranks."""
    return apply_op("HorovodBroadcast", tensor, root_rank=root_rank, name=name)
