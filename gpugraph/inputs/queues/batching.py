"""Batches that threads gather in a queue, example by example: `tf.train.batch` and its kin.

An example is a list or a dict of tensors or SparseTensors, and a batch has the same form. With `enqueue_many`, each
run of the tensors gives several examples, one a row. `dynamic_pad` pads sizes that differ. At the end of the input a
batch that is not full is dropped, unless `allow_smaller_final_batch` is set.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeAlias

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.inputs.queues.producers import summarize_fullness
from gpugraph.inputs.queues.queues import FIFOQueue, PaddingFIFOQueue, QueueBase, RandomShuffleQueue
from gpugraph.ops.array.core import no_op, with_dependencies
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.partitions import dynamic_partition
from gpugraph.ops.array.shapes import expand_dims, squeeze
from gpugraph.ops.control_flow.cond import smart_cond
from gpugraph.ops.math.casts import cast
from gpugraph.ops.sparse.structure import convert_to_tensor_or_sparse_tensor, sparse_retain
from gpugraph.training.monitored.queue_runner import QueueRunner, add_queue_runner

Component: TypeAlias = "Operand | SparseTensor"
Example: TypeAlias = "Sequence[Component] | Mapping[str, Component]"
Batch: TypeAlias = "Tensor | SparseTensor | list[Tensor | SparseTensor] | dict[str, Tensor | SparseTensor]"
Stores: TypeAlias = dict[int, tuple[Operation, SparseTensor]]


@dataclass
class _Batching:
    """How examples become batches. They are shuffled if `min_after_dequeue` is given."""

    batch_size: Operand
    capacity: int
    enqueue_many: bool
    shapes: Sequence[ShapeLike] | None
    allow_smaller_final_batch: bool
    shared_name: str | None
    num_threads: int = 1
    dynamic_pad: bool = False
    min_after_dequeue: int | None = None
    seed: int | None = None
    keep_input: Operand = True

    def build(self, examples: Sequence[Example], name: str | None, default_name: str) -> Batch:
        """A batch from the examples of one or more sources."""
        sources = _component_lists(examples)
        if self.min_after_dequeue is not None and self.capacity <= self.min_after_dequeue:
            raise ValueError(
                f"A queue of capacity {self.capacity} can never hold more than min_after_dequeue, "
                f"{self.min_after_dequeue}. Raise the capacity."
            )
        with name_scope(name, default_name, [each for source in sources for each in source]) as scope:
            symbolic = [[convert_to_tensor_or_sparse_tensor(each) for each in source] for source in sources]
            keep = convert_to_tensor(self.keep_input)
            if keep.shape.rank not in ((0, 1) if self.enqueue_many else (0,)):
                raise ValueError("`keep_input` must be a scalar or, with `enqueue_many`, a vector.")
            stores: Stores = {}
            dense = [[self._dense(each, at, keep, stores) for at, each in enumerate(source)] for source in symbolic]
            queue = self._queue(dense)
            enqueues = [self._enqueue(queue, source, keep) for source in dense]
            add_queue_runner(QueueRunner(queue, enqueues * self.num_threads))
            self._summarize(queue)
            dequeue = queue.dequeue_up_to if self.allow_smaller_final_batch else queue.dequeue_many
            batch = dequeue(self.batch_size, name=scope)
            batch = batch if isinstance(batch, list) else [batch]
            if stores:
                batch = self._with_sparse(batch, stores)
        if isinstance(examples[0], Mapping):
            return dict(zip(sorted(examples[0], key=str), batch, strict=True))
        return batch[0] if len(batch) == 1 else batch

    def _dense(self, component: Tensor | SparseTensor, position: int, keep: Tensor, stores: Stores) -> Tensor:
        """What the queue carries for a component. `stores` gets the op that first stored each sparse one."""
        if not isinstance(component, SparseTensor):
            return component
        op_type = "AddManySparseToTensorsMap" if self.enqueue_many else "AddSparseToTensorsMap"
        shared_name = stores[position][0].name if position in stores else None

        def stored(kept: SparseTensor) -> Tensor:
            numbers = apply_op(op_type, *kept._components(), shared_name=shared_name)
            stores.setdefault(position, (numbers.op, component))
            return numbers

        if keep.shape.rank:  # the rows that are dropped still get numbers, but no values
            numbers = stored(sparse_retain(component, gather(keep, component.indices[:, 0])))
        else:
            no_number = [-1] if self.enqueue_many else -1
            numbers = smart_cond(keep, partial(stored, component), partial(constant, no_number, dtypes.int64))
            if position not in stores:  # nothing is ever kept, but the dequeue must name a store
                stored(component)
        return expand_dims(numbers, [-1])

    def _with_sparse(self, batch: list[Tensor], stores: Stores) -> list[Tensor | SparseTensor]:
        """The batch with SparseTensors in place of their numbers."""
        parts = [[each] for each in batch]
        for position, (store, model) in stores.items():
            numbers = squeeze(batch[position], [1])
            with colocate_with(store):
                parts[position] = indices, _, shape = apply_op(
                    "TakeManySparseFromTensorsMap", numbers, dtype=model.dtype, shared_name=store.name
                )
            if (rank := model.dense_shape.shape.num_elements()) is not None:
                shape.set_shape([rank + (not self.enqueue_many)])
                indices.set_shape([None, *shape.shape])
        restored: list[Tensor | SparseTensor] = []
        for part in parts:
            # Fetching any part of a batch must take its SparseTensors out of their stores, or those would only grow.
            others = [each[0].op for each in parts if each is not part]
            tensors = [with_dependencies(others, each) for each in part]
            restored.append(tensors[0] if len(tensors) == 1 else SparseTensor(*tensors))
        return restored

    def _queue(self, sources: list[list[Tensor]]) -> QueueBase:
        types = [each.dtype.base_dtype for each in sources[0]]
        for source in sources:
            if (others := [each.dtype.base_dtype for each in source]) != types:
                raise TypeError(f"The entries of tensors_list differ in their dtypes: {types} vs. {others}.")
        shapes = self.shapes
        if shapes is None:
            skip = int(self.enqueue_many)
            by_source = ([each.shape.with_rank_at_least(skip)[skip:] for each in source] for source in sources)
            shapes = [reduce(TensorShape.merge_with, each) for each in zip(*by_source, strict=True)]
        if self.min_after_dequeue is None:
            kind = PaddingFIFOQueue if self.dynamic_pad else FIFOQueue
            return kind(self.capacity, types, shapes, shared_name=self.shared_name)
        return RandomShuffleQueue(
            self.capacity, self.min_after_dequeue, types, shapes, seed=self.seed, shared_name=self.shared_name
        )

    def _enqueue(self, queue: QueueBase, source: list[Tensor], keep: Tensor) -> Operation:
        enqueue = queue.enqueue_many if self.enqueue_many else queue.enqueue
        if not keep.shape.rank:
            return smart_cond(keep, partial(enqueue, source), no_op)
        is_kept = cast(keep, dtypes.int32)
        return enqueue([dynamic_partition(each, is_kept, 2)[1] for each in source])

    def _summarize(self, queue: QueueBase) -> None:
        if self.min_after_dequeue is None:
            summarize_fullness(f"fraction_of_{self.capacity}_full", queue.size(), self.capacity)
        else:
            reserve = self.min_after_dequeue
            room = self.capacity - reserve
            spare = apply_op("Maximum", 0, queue.size() - reserve)
            summarize_fullness(f"fraction_over_{reserve}_of_{room}_full", spare, room)


def _component_lists(examples: Sequence[Example]) -> list[list[Component]]:
    if not examples:
        raise ValueError("There is nothing to batch: tensors_list is empty.")
    keys = [sorted(each, key=str) if isinstance(each, Mapping) else None for each in examples]
    if any(each != keys[0] for each in keys):
        raise ValueError(f"The dicts in tensors_list differ in their keys: {keys}")
    sources = [
        [each[key] for key in sorted(each, key=str)] if isinstance(each, Mapping) else list(each) for each in examples
    ]
    if not all(sources):
        raise ValueError("There is nothing to batch: an example has no tensors.")
    return sources


def batch(
    tensors: Example,
    batch_size: Operand,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Batch:
    """Batches of `batch_size` examples, which `num_threads` threads compute."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batching = _Batching(*common, num_threads=num_threads, dynamic_pad=dynamic_pad)
    return batching.build([tensors], name, "batch")


def batch_join(
    tensors_list: Sequence[Example],
    batch_size: Operand,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Batch:
    """Batches from several sources of examples, each with a thread of its own."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batching = _Batching(*common, dynamic_pad=dynamic_pad)
    return batching.build(tensors_list, name, "batch_join")


def shuffle_batch(
    tensors: Example,
    batch_size: Operand,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Batch:
    """As `batch`, with each example drawn at random from more than `min_after_dequeue`."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batching = _Batching(*common, min_after_dequeue=min_after_dequeue, num_threads=num_threads, seed=seed)
    return batching.build([tensors], name, "shuffle_batch")


def shuffle_batch_join(
    tensors_list: Sequence[Example],
    batch_size: Operand,
    capacity: int,
    min_after_dequeue: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Batch:
    """As `batch_join`, with each example drawn at random from more than `min_after_dequeue`."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batching = _Batching(*common, min_after_dequeue=min_after_dequeue, seed=seed)
    return batching.build(tensors_list, name, "shuffle_batch_join")


def maybe_batch(
    tensors: Example,
    keep_input: Operand,
    batch_size: Operand,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Batch:
    """As `batch`, of the examples for which `keep_input` is true."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batching = _Batching(*common, keep_input=keep_input, num_threads=num_threads, dynamic_pad=dynamic_pad)
    return batching.build([tensors], name, "batch")


def maybe_batch_join(
    tensors_list: Sequence[Example],
    keep_input: Operand,
    batch_size: Operand,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Batch:
    """As `batch_join`, of the examples for which `keep_input` is true."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batching = _Batching(*common, keep_input=keep_input, dynamic_pad=dynamic_pad)
    return batching.build(tensors_list, name, "batch_join")


def maybe_shuffle_batch(
    tensors: Example,
    batch_size: Operand,
    capacity: int,
    min_after_dequeue: int,
    keep_input: Operand,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Batch:
    """As `shuffle_batch`, of the examples for which `keep_input` is true."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batching = _Batching(
        *common, min_after_dequeue=min_after_dequeue, keep_input=keep_input, num_threads=num_threads, seed=seed
    )
    return batching.build([tensors], name, "shuffle_batch")


def maybe_shuffle_batch_join(
    tensors_list: Sequence[Example],
    batch_size: Operand,
    capacity: int,
    min_after_dequeue: int,
    keep_input: Operand,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Batch:
    """As `shuffle_batch_join`, of the examples for which `keep_input` is true."""
    common = batch_size, capacity, enqueue_many, shapes, allow_smaller_final_batch, shared_name
    batching = _Batching(*common, min_after_dequeue=min_after_dequeue, keep_input=keep_input, seed=seed)
    return batching.build(tensors_list, name, "shuffle_batch_join")
