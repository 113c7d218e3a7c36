"""Batches whose examples all come from one bucket, such as a range of lengths."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from gpugraph.framework import dtypes, errors
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.inputs.queues.producers import summarize_fullness
from gpugraph.inputs.queues.queues import FIFOQueue, PaddingFIFOQueue, QueueBase
from gpugraph.ops.array.core import group, no_op
from gpugraph.ops.control_flow.cond import smart_cond
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.training.monitored.queue_runner import QueueRunner, add_queue_runner

Example = Sequence[Any] | Mapping[str, Any]

_ENDINGS = errors.OutOfRangeError, errors.CancelledError


def _components(tensors: Example) -> list[Any]:
    return [tensors[key] for key in sorted(tensors)] if isinstance(tensors, Mapping) else list(tensors)


def _like(tensors: Example, values: list[Tensor]) -> Any:
    return dict(zip(sorted(tensors), values, strict=True)) if isinstance(tensors, Mapping) else values


def _for_each(count: int, given: Any, name: str) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(values) != count:
        raise ValueError(f"{name} must have one element for each of the {count} buckets, not {len(values)}.")
    return values


def bucket(
    tensors: Example,
    which_bucket: Operand,
    batch_size: Operand | Sequence[Operand],
    num_buckets: int,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: int | Sequence[int] | None = None,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Operand = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """A bucket's number and a batch from it, as `tf.train.batch` gives. `capacity` counts the batches that wait."""
    sizes = _for_each(num_buckets, batch_size, "batch_size")
    rooms = _for_each(num_buckets, capacity if bucket_capacities is None else bucket_capacities, "bucket_capacities")
    with name_scope(name, "bucket", _components(tensors)) as scope:
        example = list(map(convert_to_tensor, _components(tensors)))
        types = [each.dtype.base_dtype for each in example]
        forms = [each.shape for each in example] if shapes is None else list(map(TensorShape, shapes))
        kind = PaddingFIFOQueue if dynamic_pad else FIFOQueue
        queues: list[QueueBase] = [
            kind(room, types, forms, None, shared_name and f"{shared_name}_{index}", f"bucket_queue_{index}")
            for index, room in enumerate(rooms)
        ]
        known = {
            None if value is None else int(value)
            for value in (constant_value(convert_to_tensor(each)) for each in sizes)
        }
        rows = known.pop() if len(known) == 1 and not allow_smaller_final_batch else None
        batch_forms = [TensorShape([]), *(TensorShape([rows]).concatenate(form) for form in forms)]
        top = PaddingFIFOQueue(capacity, [dtypes.int32, *types], batch_forms, None, shared_name, "top_queue")
        chosen = QueueBase.from_list(cast(which_bucket, dtypes.int32), queues)
        enqueue = smart_cond(convert_to_tensor(keep_input), partial(chosen.enqueue, example), no_op)
        close, cancel = (group(*(queue.close(cancels) for queue in queues)) for cancels in (False, True))
        moves = []
        for index, (queue, size) in enumerate(zip(queues, sizes, strict=True)):
            batch = (queue.dequeue_up_to if allow_smaller_final_batch else queue.dequeue_many)(size)
            moves.append(top.enqueue([index, *(batch if isinstance(batch, list) else [batch])]))
        add_queue_runner(QueueRunner(queues[0], [enqueue] * num_threads, close, cancel, _ENDINGS))
        add_queue_runner(QueueRunner(top, moves, queue_closed_exception_types=_ENDINGS))
        summarize_fullness(f"bucket/{top.name}/fraction_of_{capacity}_full", top.size(), capacity)
        number, *batch = top.dequeue(name=scope)
    return number, batch[0] if len(batch) == 1 and not isinstance(tensors, Mapping) else _like(tensors, batch)


def bucket_by_sequence_length(
    input_length: Operand,
    tensors: Example,
    batch_size: Operand | Sequence[Operand],
    bucket_boundaries: Operand,
    num_threads: int = 1,
    capacity: int = 32,
    bucket_capacities: int | Sequence[int] | None = None,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    keep_input: Operand = True,
    shared_name: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """The lengths of a batch, and the batch. Each of the increasing `bucket_boundaries` starts a bucket."""
    if isinstance(bucket_boundaries, list | tuple):
        if not bucket_boundaries or not all(isinstance(each, int) for each in bucket_boundaries):
            raise TypeError(f"bucket_boundaries must be a list of integers that is not empty: {bucket_boundaries}")
        if any(low >= high for low, high in pairwise(bucket_boundaries)):
            raise ValueError(f"bucket_boundaries must increase: {bucket_boundaries}")
    with name_scope(name, "bucket_by_sequence_length", [input_length, *_components(tensors)]):
        length = convert_to_tensor(input_length, dtypes.int32, name="input_length")
        boundaries = convert_to_tensor(bucket_boundaries, dtypes.int32, name="bucket_boundaries")
        [count] = boundaries.shape.with_rank(1).as_list()
        if count is None:
            raise ValueError("The number of bucket_boundaries must be known.")
        _, (lengths, *batch) = bucket(
            [length, *_components(tensors)],
            reduce_sum(cast(boundaries <= length, dtypes.int32)),
            batch_size,
            count + 1,
            num_threads,
            capacity,
            bucket_capacities,
            None if shapes is None else [[], *shapes],
            dynamic_pad,
            allow_smaller_final_batch,
            keep_input,
            shared_name,
        )
    return lengths, batch[0] if len(batch) == 1 and not isinstance(tensors, Mapping) else _like(tensors, batch)
