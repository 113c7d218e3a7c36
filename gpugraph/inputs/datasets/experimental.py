"""The transformations of `tf.data.experimental` and `tf.contrib.data`, for `Dataset.apply`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import bool as bool_
from gpugraph.framework.dtypes import int32, int64, string
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.inputs.datasets import arguments, structure
from gpugraph.inputs.datasets.arguments import as_int64
from gpugraph.inputs.datasets.dataset import (
    Dataset,
    VariantDataset,
    traced_dataset,
    traced_predicate,
    traced_with_state,
)
from gpugraph.inputs.datasets.definitions import AUTOTUNE
from gpugraph.inputs.datasets.functions import trace
from gpugraph.inputs.datasets.structure import SparseTensorSpec, Spec, TensorSpec
from gpugraph.inputs.parsing.examples import Feature, SparseFeature, example_layout
from gpugraph.ops.array.shapes import ensure_shape

Transformation = Callable[[Dataset], Dataset]


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Operand,
    num_parallel_batches: Operand | None = None,
    drop_remainder: Operand = False,
    num_parallel_calls: Operand | None = None,
) -> Transformation:
    """`map` and then `batch`."""
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("Give num_parallel_batches or num_parallel_calls, not both.")

    def transform(dataset: Dataset) -> Dataset:
        f = trace(map_func, dataset.element_spec, "map_and_batch")
        calls = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
        size, calls = as_int64(batch_size=batch_size, num_parallel_calls=calls)
        drop = arguments.as_drop_remainder(drop_remainder)
        spec = arguments.batched(f.output_spec, size, drop)
        return dataset._then(
            "MapAndBatchDataset", f.captured, size, calls, drop, f=f, spec=spec, preserve_cardinality=True
        )

    return transform


def shuffle_and_repeat(
    buffer_size: Operand, count: Operand | None = None, seed: int | TensorLike | None = None
) -> Transformation:
    """`shuffle` and then `repeat`."""

    def transform(dataset: Dataset) -> Dataset:
        size, passes = as_int64(buffer_size=buffer_size, count=-1 if count is None else count)
        return dataset._then("ShuffleAndRepeatDataset", size, *arguments.seeds(seed), passes)

    return transform


def parallel_interleave(
    map_func: Callable[..., Dataset],
    cycle_length: Operand,
    block_length: Operand = 1,
    sloppy: Operand = False,
    buffer_output_elements: Operand | None = None,
    prefetch_input_elements: Operand | None = None,
) -> Transformation:
    """`interleave`, always in its regular order. The last three arguments are hints."""

    def transform(dataset: Dataset) -> Dataset:
        f, spec = traced_dataset(map_func, dataset.element_spec, "parallel_interleave")
        lengths = as_int64(cycle_length=cycle_length, block_length=block_length)
        is_sloppy = convert_to_tensor(sloppy, bool_, "sloppy")
        sizes = as_int64(
            buffer_output_elements=_or_twice(buffer_output_elements, block_length),
            prefetch_input_elements=_or_twice(prefetch_input_elements, cycle_length),
        )
        return dataset._then("ParallelInterleaveDataset", f.captured, *lengths, is_sloppy, *sizes, f=f, spec=spec)

    return transform


def _or_twice(given: Operand | None, length: Any) -> Operand:
    if given is not None:
        return given
    return 2 * length if isinstance(length, TensorLike) else max(2 * length, 1)


def sloppy_interleave(
    map_func: Callable[..., Dataset], cycle_length: Operand, block_length: Operand = 1
) -> Transformation:
    """`parallel_interleave`, with the leave to take another order, which is not used."""
    return parallel_interleave(map_func, cycle_length, block_length, sloppy=True)


def batch_and_drop_remainder(batch_size: Operand) -> Transformation:
    """`batch`, without a last batch that is smaller."""
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Operand, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    """`padded_batch`, without a last batch that is smaller."""
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, drop_remainder=True)


def unbatch() -> Transformation:
    """`Dataset.unbatch`."""
    return Dataset.unbatch


def enumerate_dataset(start: Operand = 0) -> Transformation:
    """`Dataset.enumerate`."""
    return lambda dataset: dataset.enumerate(start)


def ignore_errors() -> Transformation:
    """Drops the elements that fail, and the rest of a damaged file."""
    return lambda dataset: dataset._then("IgnoreErrorsDataset")


def copy_to_device(target_device: str, source_device: str = "/cpu:0") -> Transformation:
    """The same elements. They wait on the host, and the step that uses one copies it to its device."""

    def transform(dataset: Dataset) -> Dataset:
        constant(source_device)  # as many nodes as in TF, whose later seeds depend on their count
        variant = apply_op("UnwrapDatasetVariant", apply_op("WrapDatasetVariant", dataset._variant_tensor))
        copied = VariantDataset(variant, dataset.element_spec)
        copied._sources = [dataset]
        return copied

    return transform


def prefetch_to_device(device: str, buffer_size: Operand | None = None) -> Transformation:
    """`copy_to_device` and then `prefetch`."""
    return lambda dataset: dataset.apply(copy_to_device(device)).prefetch(buffer_size)


def parse_example_dataset(features: Mapping[str, Feature], num_parallel_calls: Operand = 1) -> Transformation:
    """`parse_example` for each batch of serialized Examples."""
    layout = example_layout(features)

    def transform(dataset: Dataset) -> Dataset:
        given = dataset.element_spec
        if type(given) is not TensorSpec or not given.is_compatible_with(TensorSpec([None], string)):
            raise TypeError(f"parse_example_dataset needs a dataset of vectors of strings, not {dataset!r}.")
        attrs: dict[str, Any] = layout.attrs() | {"sparse_keys": list(layout.sparse), "dense_keys": list(layout.dense)}
        spec = {key: SparseTensorSpec(given.shape.concatenate([None]), dtype) for key, dtype in layout.sparse.items()}
        dense = zip(layout.dense.items(), attrs["dense_shapes"], strict=True)
        whole = spec | {key: TensorSpec(given.shape.concatenate(shape), each.dtype) for (key, each), shape in dense}
        parsed = dataset._then("ParseExampleDataset", num_parallel_calls, layout.defaults(), spec=whole, **attrs)
        has_assembled = any(isinstance(each, SparseFeature) for each in features.values())
        return parsed.map(layout.assembled, num_parallel_calls) if has_assembled else parsed

    return transform


def dense_to_sparse_batch(batch_size: Operand, row_shape: ShapeLike | Tensor) -> Transformation:
    """Batches as SparseTensors, whose rows may be smaller than `row_shape`. A size of None is the batch's largest."""

    def transform(dataset: Dataset) -> Dataset:
        if type(given := dataset.element_spec) is not TensorSpec:
            raise TypeError(f"dense_to_sparse_batch needs elements that are one dense tensor each, not {given}.")
        sizes = arguments.as_sizes(row_shape)
        spec = SparseTensorSpec(TensorShape([None]).concatenate(constant_value_as_shape(sizes)), given.dtype)
        return dataset._then("DenseToSparseBatchDataset", batch_size, sizes, spec=spec)

    return transform


def sliding_window_batch(
    window_size: Operand, stride: Operand | None = None, window_shift: Operand | None = None, window_stride: Operand = 1
) -> Transformation:
    """Stacks of `window_size` elements that are `window_stride` apart, one every `window_shift`, or `stride`."""
    if stride is not None and window_shift is not None:
        raise ValueError("`stride` is the older name of `window_shift`: give only one of them.")
    shift = next(each for each in (stride, window_shift, 1) if each is not None)

    def transform(dataset: Dataset) -> Dataset:
        size, step = (convert_to_tensor(each, int64, "window_stride") for each in (window_size, window_stride))
        spec = structure.batched(dataset.element_spec, None)
        return dataset._then("SlidingWindowDataset", size, *as_int64(window_shift=shift), step, spec=spec)

    return transform


def assert_element_shape(expected_shapes: Any) -> Transformation:
    """Checks the shape of each component, which is then known statically."""

    def transform(dataset: Dataset) -> Dataset:
        spec = dataset.element_spec
        shapes = structure.flatten_like(spec, expected_shapes)
        return dataset.map(lambda *element: structure.pack(spec, map(ensure_shape, structure.flatten(element), shapes)))

    return transform


def unique() -> Transformation:
    """Drops the elements that have come before. They must be single tensors of int32, int64 or string."""

    def transform(dataset: Dataset) -> Dataset:
        spec = dataset.element_spec
        if type(spec) is not TensorSpec or spec.dtype not in (int32, int64, string):
            raise TypeError(f"unique() needs elements that are one tensor of int32, int64 or string, not {spec}.")
        return dataset._then("UniqueDataset")

    return transform


def latency_stats(tag: Operand) -> Transformation:
    """Records the microseconds that each element takes, if the options name a StatsAggregator."""
    return lambda dataset: dataset._then("LatencyStatsDataset", convert_to_tensor(tag, string))


def bytes_produced_stats(tag: Operand) -> Transformation:
    """Records the size of each element, if the options name a StatsAggregator."""
    return lambda dataset: dataset._then("BytesProducedStatsDataset", convert_to_tensor(tag, string))


def take_while(predicate: Callable[..., Operand]) -> Transformation:
    """Ends the dataset at the first element for which `predicate` is false."""

    def transform(dataset: Dataset) -> Dataset:
        f = traced_predicate(predicate, dataset.element_spec, "take_while")
        return dataset._then("TakeWhileDataset", f.captured, predicate=f)

    return transform


def scan(initial_state: Any, scan_func: Callable[[Any, Any], Any]) -> Transformation:
    """A `map` with a state: `scan_func(state, element)` returns the next state and the output."""

    def new_state(result: Spec) -> Spec:
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError("scan_func has to return two things: (next state, output).")
        return result[0]

    def transform(dataset: Dataset) -> Dataset:
        state, spec = structure.normalized(initial_state)
        f, spec = traced_with_state(scan_func, spec, dataset.element_spec, "scan", new_state)
        inputs = structure.to_tensors(spec, state), f.captured
        return dataset._then("ScanDataset", *inputs, f=f, spec=f.output_spec[1], preserve_cardinality=True)

    return transform


def Counter(start: Operand = 0, step: Operand = 1, dtype: DTypeLike = int64) -> Dataset:
    """The endless numbers from `start` on, `step` apart."""
    with name_scope("counter"):
        first = convert_to_tensor(start, dtype, "start")
        stride = convert_to_tensor(step, dtype, "step")
        return Dataset.from_tensors(0).repeat().apply(scan(first, lambda state, _: (state + stride, state)))
