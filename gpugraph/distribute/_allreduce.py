"""Sums and means over the ranks, of dense and sparse tensors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from gpugraph.distribute._compression import Compression, Compressor
from gpugraph.distribute._job import size
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.scopes import device
from gpugraph.framework.types import Gradient, Operand
from gpugraph.ops.io.collectives import allgather


def allreduce(
    tensor: Operand | None,
    average: bool = True,
    device_dense: str = "",
    device_sparse: str = "",
    compression: Compressor = Compression.none,
    name: str | None = None,
) -> Gradient | None:
    """The mean of a tensor over the ranks, or with `average=False` the sum. IndexedSlices stay sparse."""
    return allreduce_together([tensor], average, device_dense, device_sparse, compression, name)[0]


def allreduce_together(
    tensors: Sequence[Operand | None],
    average: bool,
    device_dense: str,
    device_sparse: str,
    compression: Compressor,
    name: str | None,
) -> list[Gradient | None]:
    """`allreduce` of each tensor, with one collective for all the dense ones of a dtype. None stays None."""
    results: list[Gradient | None] = [None] * len(tensors)
    by_dtype = defaultdict(list)
    for at, tensor in enumerate(tensors):
        if isinstance(tensor, IndexedSlices):
            with device(device_sparse):
                values = allgather(tensor.values, name)
                indices = allgather(tensor.indices, name)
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
