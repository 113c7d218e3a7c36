"""The classes that TF makes its datasets with. Libraries call them for the options that the methods lack."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import TensorLike
from gpugraph.framework.types import Operand
from gpugraph.inputs.datasets.dataset import Dataset, DatasetV2, VariantDataset
from gpugraph.inputs.datasets.functions import trace

Function = Callable[..., Any]


class _Constructed(VariantDataset):
    """Takes the place of what a method has made."""

    def __init__(self, made: Dataset) -> None:
        super().__init__(made._variant_tensor, made.element_spec)
        self._sources = made._inputs()


class TensorDataset(_Constructed):
    """`Dataset.from_tensors`."""

    def __init__(self, element: Any) -> None:
        super().__init__(Dataset.from_tensors(element))


class TensorSliceDataset(_Constructed):
    """`Dataset.from_tensor_slices`."""

    def __init__(self, element: Any) -> None:
        super().__init__(Dataset.from_tensor_slices(element))


class SparseTensorSliceDataset(_Constructed):
    """`Dataset.from_sparse_tensor_slices`."""

    def __init__(self, sparse_tensor: SparseTensor) -> None:
        super().__init__(Dataset.from_sparse_tensor_slices(sparse_tensor))


class RangeDataset(_Constructed):
    """`Dataset.range`."""

    def __init__(self, *args: Operand) -> None:
        super().__init__(Dataset.range(*args))


class ZipDataset(_Constructed):
    """`Dataset.zip`."""

    def __init__(self, datasets: Any) -> None:
        super().__init__(Dataset.zip(datasets))


class MapDataset(_Constructed):
    """`Dataset.map`. With `preserve_cardinality`, an OutOfRangeError in `map_func` is an error and not the end."""

    def __init__(
        self,
        input_dataset: DatasetV2,
        map_func: Function,
        use_inter_op_parallelism: bool = True,
        preserve_cardinality: bool = False,
        use_legacy_function: bool = False,
    ) -> None:
        f = trace(map_func, input_dataset.element_spec, "Dataset.map")
        attrs = {"use_inter_op_parallelism": use_inter_op_parallelism, "preserve_cardinality": preserve_cardinality}
        super().__init__(input_dataset._then("MapDataset", f.captured, f=f, spec=f.output_spec, **attrs))


class ParallelMapDataset(_Constructed):
    """As MapDataset, with `num_parallel_calls`."""

    def __init__(
        self,
        input_dataset: DatasetV2,
        map_func: Function,
        num_parallel_calls: Operand,
        use_inter_op_parallelism: bool = True,
        preserve_cardinality: bool = False,
        use_legacy_function: bool = False,
    ) -> None:
        f = trace(map_func, input_dataset.element_spec, "Dataset.map")
        calls = convert_to_tensor(num_parallel_calls, int32, "num_parallel_calls")
        attrs = {"use_inter_op_parallelism": use_inter_op_parallelism, "preserve_cardinality": preserve_cardinality}
        super().__init__(input_dataset._then("ParallelMapDataset", f.captured, calls, f=f, spec=f.output_spec, **attrs))


class FilterDataset(_Constructed):
    """`Dataset.filter`."""

    def __init__(self, input_dataset: DatasetV2, predicate: Function, use_legacy_function: bool = False) -> None:
        super().__init__(DatasetV2.filter(input_dataset, predicate))


class PrefetchDataset(_Constructed):
    """`Dataset.prefetch`. `slack_period` is a hint, which is only recorded."""

    def __init__(self, input_dataset: DatasetV2, buffer_size: Operand | None, slack_period: int | None = None) -> None:
        super().__init__(DatasetV2.prefetch(input_dataset, buffer_size))
        self._variant_tensor.op._update_attr("slack_period", slack_period or 0)


class ConcatenateDataset(_Constructed):
    """`Dataset.concatenate`."""

    def __init__(self, input_dataset: DatasetV2, dataset_to_concatenate: DatasetV2) -> None:
        super().__init__(DatasetV2.concatenate(input_dataset, dataset_to_concatenate))


class RepeatDataset(_Constructed):
    """`Dataset.repeat`."""

    def __init__(self, input_dataset: DatasetV2, count: Operand | None) -> None:
        super().__init__(DatasetV2.repeat(input_dataset, count))


class CacheDataset(_Constructed):
    """`Dataset.cache`."""

    def __init__(self, input_dataset: DatasetV2, filename: Operand) -> None:
        super().__init__(DatasetV2.cache(input_dataset, filename))


class ShuffleDataset(_Constructed):
    """`Dataset.shuffle`."""

    def __init__(
        self,
        input_dataset: DatasetV2,
        buffer_size: Operand,
        seed: int | TensorLike | None = None,
        reshuffle_each_iteration: bool | None = None,
    ) -> None:
        super().__init__(DatasetV2.shuffle(input_dataset, buffer_size, seed, reshuffle_each_iteration))


class TakeDataset(_Constructed):
    """`Dataset.take`."""

    def __init__(self, input_dataset: DatasetV2, count: Operand) -> None:
        super().__init__(DatasetV2.take(input_dataset, count))


class SkipDataset(_Constructed):
    """`Dataset.skip`."""

    def __init__(self, input_dataset: DatasetV2, count: Operand) -> None:
        super().__init__(DatasetV2.skip(input_dataset, count))


class ShardDataset(_Constructed):
    """`Dataset.shard`."""

    def __init__(self, input_dataset: DatasetV2, num_shards: Operand, index: Operand) -> None:
        super().__init__(DatasetV2.shard(input_dataset, num_shards, index))


class BatchDataset(_Constructed):
    """`Dataset.batch`."""

    def __init__(self, input_dataset: DatasetV2, batch_size: Operand, drop_remainder: Operand) -> None:
        super().__init__(DatasetV2.batch(input_dataset, batch_size, drop_remainder))


class PaddedBatchDataset(_Constructed):
    """`Dataset.padded_batch`."""

    def __init__(
        self,
        input_dataset: DatasetV2,
        batch_size: Operand,
        padded_shapes: Any,
        padding_values: Any,
        drop_remainder: Operand,
    ) -> None:
        super().__init__(
            DatasetV2.padded_batch(input_dataset, batch_size, padded_shapes, padding_values, drop_remainder)
        )


class FlatMapDataset(_Constructed):
    """`Dataset.flat_map`."""

    def __init__(self, input_dataset: DatasetV2, map_func: Function) -> None:
        super().__init__(DatasetV2.flat_map(input_dataset, map_func))


class InterleaveDataset(_Constructed):
    """`Dataset.interleave`."""

    def __init__(
        self, input_dataset: DatasetV2, map_func: Function, cycle_length: Operand, block_length: Operand
    ) -> None:
        super().__init__(DatasetV2.interleave(input_dataset, map_func, cycle_length, block_length))


class ParallelInterleaveDataset(_Constructed):
    """`Dataset.interleave`."""

    def __init__(
        self,
        input_dataset: DatasetV2,
        map_func: Function,
        cycle_length: Operand,
        block_length: Operand,
        num_parallel_calls: Operand,
    ) -> None:
        super().__init__(DatasetV2.interleave(input_dataset, map_func, cycle_length, block_length, num_parallel_calls))


class WindowDataset(_Constructed):
    """`Dataset.window`."""

    def __init__(
        self, input_dataset: DatasetV2, size: Operand, shift: Operand, stride: Operand, drop_remainder: Operand
    ) -> None:
        super().__init__(DatasetV2.window(input_dataset, size, shift, stride, drop_remainder))
