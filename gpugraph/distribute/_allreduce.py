"""Sums and means over the ranks, of dense and sparse tensors."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gpugraph.distribute._compression import Compression, Compressor
from gpugraph.distribute._job import size
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.scopes import device
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Gradient, Operand
from gpugraph.ops.io.collectives import allgather

Average = "Average"
Sum = "Sum"

_BUCKET_VARIABLE = "HOROVOD_FUSION_THRESHOLD"
# Each bucket costs a handshake and a cut in the compiled step. Only the last one cannot overlap with computing.
_BUCKET_COUNT = 8
_SMALLEST_BUCKET_BYTES = 1 << 20


class Reduction(NamedTuple):
    """How tensors are combined over the ranks."""

    averages: bool = True
    device_dense: str = ""
    device_sparse: str = ""
    compression: Compressor = Compression.none
    sparse_as_dense: bool = False
    predivide_factor: float = 1.0  # the part of a mean's division that comes before the sum

    @classmethod
    def of(
        cls,
        op: str,
        device_dense: str,
        device_sparse: str,
        compression: Compressor,
        sparse_as_dense: bool = False,
        gradient_predivide_factor: float = 1.0,
    ) -> Reduction:
        """From Horovod's arguments, which are checked."""
        if op not in (Average, Sum):
            raise ValueError(f"op must be hvd.Average or hvd.Sum, but got {op!r}")
        if not gradient_predivide_factor > 0 or (op == Sum and gradient_predivide_factor != 1):
            raise ValueError(
                f"gradient_predivide_factor must be positive, and 1 for a sum, but got {gradient_predivide_factor!r}"
            )
        return cls(op == Average, device_dense, device_sparse, compression, sparse_as_dense, gradient_predivide_factor)


class _Part(NamedTuple):
    """A dense tensor on its way."""

    position: int
    compressed: Tensor
    context: Any
    nbytes: int  # by the static shape; 0 if that is unknown


def allreduce(
    tensor: Operand | None,
    average: bool = True,
    device_dense: str = "",
    device_sparse: str = "",
    compression: Compressor = Compression.none,
    name: str | None = None,
    op: str | None = None,
) -> Gradient | None:
    """The mean of a tensor over the ranks; with `average=False` or `op=Sum` the sum. IndexedSlices stay sparse."""
    if op == Average and not average:
        raise ValueError("op asks for the mean, and average for the sum. Give only one of them.")
    reduction = Reduction.of(op or (Average if average else Sum), device_dense, device_sparse, compression)
    return _allreduce_together([tensor], reduction, name)[0]


def over_ranks(grads: Sequence[Gradient | None], reduction: Reduction) -> list[Gradient | None]:
    """An optimizer's gradients, combined over the ranks. One rank's are left as they are."""
    return list(grads) if size() == 1 else _allreduce_together(grads, reduction, None)


def _allreduce_together(
    tensors: Sequence[Operand | None], reduction: Reduction, name: str | None
) -> list[Gradient | None]:
    """`allreduce` of each tensor, with one collective for each bucket of dense ones. None stays None."""
    results: list[Gradient | None] = [None] * len(tensors)
    dense: dict[int, Tensor] = {}
    sparse: dict[int, IndexedSlices] = {}
    for at, tensor in enumerate(tensors):
        if isinstance(tensor, IndexedSlices) and not reduction.sparse_as_dense:
            sparse[at] = tensor
        elif tensor is not None:
            dense[at] = convert_to_tensor(tensor)
    with device(reduction.device_dense):
        # The backward pass computes gradients in the order that it built them in.
        parts = [_part(at, dense[at], reduction) for at in sorted(dense, key=lambda at: dense[at].op._id)]
        for bucket in _buckets(parts):
            for part, total in zip(bucket, _sums([part.compressed for part in bucket], name), strict=True):
                total = reduction.compression.decompress(total, part.context)
                results[part.position] = total / _divisor(reduction) if reduction.averages else total
    with device(reduction.device_sparse):
        for at, slices in sparse.items():
            values = allgather(slices.values, name)
            indices = allgather(slices.indices, name)
            results[at] = IndexedSlices(values / size() if reduction.averages else values, indices, slices.dense_shape)
    return results


def _part(position: int, tensor: Tensor, reduction: Reduction) -> _Part:
    if reduction.predivide_factor != 1:
        tensor = tensor / reduction.predivide_factor
    compressed, context = reduction.compression.compress(tensor)
    return _Part(position, compressed, context, (compressed.shape.num_elements() or 0) * compressed.dtype.size)


def _divisor(reduction: Reduction) -> float:
    return size() if reduction.predivide_factor == 1 else size() / reduction.predivide_factor


def _sums(tensors: Sequence[Tensor], name: str | None) -> list[Tensor]:
    if len(tensors) == 1:
        return [apply_op("HorovodAllreduce", *tensors, name=name)]
    return apply_op("HorovodGroupedAllreduce", tensors, name=name)


def _buckets(parts: Sequence[_Part]) -> Iterator[list[_Part]]:
    """Runs of parts of one dtype, each closed once it is large enough. They depend on the graph, not on a run."""
    enough = _bucket_bytes(sum(part.nbytes for part in parts))
    buckets = defaultdict(list)
    filled: dict[object, int] = defaultdict(int)
    for part in parts:
        dtype = part.compressed.dtype.base_dtype
        buckets[dtype].append(part)
        filled[dtype] += part.nbytes
        if filled[dtype] >= enough:
            del filled[dtype]
            yield buckets.pop(dtype)
    yield from buckets.values()


def _bucket_bytes(total: int) -> int:
    setting = os.environ.get(_BUCKET_VARIABLE)
    if not setting:
        return max(total // _BUCKET_COUNT, _SMALLEST_BUCKET_BYTES)
    if not setting.isdecimal():
        raise ValueError(f"{_BUCKET_VARIABLE} is {setting!r}; it must be a number of bytes.")
    return int(setting)
