"""The collective ops, with their gradients."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from gpugraph.distribute._compression import Compression
from gpugraph.distribute._job import rank, size
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import BOOL, NUMBERS
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import device
from gpugraph.framework.tensor import Tensor
from gpugraph.ops import shapes
from gpugraph.ops.filling import zeros_like
from gpugraph.ops.reductions import reduce_sum


def _input_shapes(op: Operation) -> Any:
    return [tensor.shape for tensor in op.inputs]


def _gathered_shape(op: Operation) -> Any:
    shape = op.inputs[0].shape.with_rank_at_least(1)
    return shape if shape.ndims is None else [None, *shape.as_list()[1:]]


# Each gradient is that of the sum of all the ranks' losses.
def _allreduce_grad(op: Operation, *grads: Tensor) -> list[Tensor]:
    return apply_op("HorovodGroupedAllreduce", grads)


def _allgather_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    length = shapes.shape(op.inputs[0])[:1]
    with device("/cpu:0"):
        start = reduce_sum(allgather(length)[: rank()])
    return [apply_op("HorovodAllreduce", grad)[start : start + length[0]]]


def _broadcast_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    total = apply_op("HorovodAllreduce", grad)
    if rank() == op.attrs["root_rank"]:
        return [total]
    with op.graph.control_dependencies([total]):  # the root waits for this rank's part
        return [zeros_like(total)]


def _define(op_type: str, inputs: str, outputs: str, attrs: dict[str, Any], shape: Any, grad: Any) -> None:
    define(op_type, inputs, outputs, attrs, shape=shape, grad=grad, stateful=True)


def _same_shape(op: Operation) -> Any:
    return op.inputs[0].shape


_define("HorovodAllreduce", "tensor: T", "sum: T", {"T": NUMBERS}, _same_shape, _allreduce_grad)
_define("HorovodGroupedAllreduce", "tensors: N*T", "sum: N*T", {"T": NUMBERS}, _input_shapes, _allreduce_grad)
_define("HorovodAllgather", "tensor: T", "output: T", {"T": NUMBERS | BOOL}, _gathered_shape, _allgather_grad)
_define(
    "HorovodBroadcast", "tensor: T", "output: T", {"T": NUMBERS | BOOL, "root_rank": int}, _same_shape, _broadcast_grad
)


def allreduce(
    tensor: Any,
    average: bool = True,
    device_dense: str = "",
    device_sparse: str = "",
    compression: Any = Compression.none,
    name: str | None = None,
) -> Any:
    """The mean of a tensor over the ranks, or with `average=False` the sum. IndexedSlices stay sparse."""
    return allreduce_together([tensor], average, device_dense, device_sparse, compression, name)[0]


def allreduce_together(
    tensors: Sequence[Any], average: bool, device_dense: str, device_sparse: str, compression: Any, name: str | None
) -> list[Any]:
    """`allreduce` of each tensor, with one collective for all the dense ones of a dtype. None stays None."""
    results = list(tensors)
    by_dtype = defaultdict(list)
    for at, tensor in enumerate(tensors):
        if isinstance(tensor, IndexedSlices):
            with device(device_sparse):
                values, indices = allgather(tensor.values, name), allgather(tensor.indices, name)
                results[at] = IndexedSlices(values / size() if average else values, indices, tensor.dense_shape)
        elif tensor is not None:
            with device(device_dense):
                compressed, context = compression.compress(convert_to_tensor(tensor))
            by_dtype[compressed.dtype.base_dtype].append((at, compressed, context))
    for members in by_dtype.values():
        positions, parts, contexts = zip(*members, strict=True)
        with device(device_dense):
            if len(parts) == 1:
                sums = [apply_op("HorovodAllreduce", *parts, name=name)]
            else:
                sums = apply_op("HorovodGroupedAllreduce", parts, name=name)
            for at, total, context in zip(positions, sums, contexts, strict=True):
                total = compression.decompress(total, context)
                results[at] = total / size() if average else total
    return results


def allgather(tensor: Any, name: str | None = None) -> Tensor:
    """Every rank's tensor, joined along the first axis, in which alone their shapes may differ."""
    return apply_op("HorovodAllgather", tensor, name=name)


def broadcast(tensor: Any, root_rank: int, name: str | None = None) -> Tensor:
    """The value that the rank `root_rank` has for a tensor. Its shape is the same on all ranks."""
    return apply_op("HorovodBroadcast", tensor, root_rank=root_rank, name=name)
