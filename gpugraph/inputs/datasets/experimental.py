"""The transformations of `tf.data.experimental` and `tf.contrib.data`, for `Dataset.apply`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gpugraph.framework.conversion import constant, convert_to_tensor, required
from gpugraph.framework.dtypes import bool as bool_
from gpugraph.framework.dtypes import int64
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.inputs.datasets import arguments, structure
from gpugraph.inputs.datasets.arguments import as_int64
from gpugraph.inputs.datasets.dataset import Dataset, DatasetSpec, traced_dataset, traced_predicate, traced_with_state
from gpugraph.inputs.datasets.definitions import AUTOTUNE
from gpugraph.inputs.datasets.functions import trace
from gpugraph.inputs.datasets.structure import Spec, TensorSpec
from gpugraph.inputs.parsing.examples import Feature, parse_example
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_sum

Transformation = Callable[[Dataset], Dataset]

_KEY = TensorSpec([], int64)


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Operand,
    num_parallel_batches: Operand | None = None,
    drop_remainder: Operand = False,
    num_parallel_calls: Operand | None = None,
) -> Transformation:
    """`map` and then `batch`."""
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("The `num_parallel_batches` and `num_parallel_calls` arguments are mutually exclusive.")

    def transform(dataset: Dataset) -> Dataset:
        f = trace(map_func, dataset.element_spec, "map_and_batch")
        calls = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
        size, calls = as_int64(batch_size=batch_size, num_parallel_calls=calls)
        drop = arguments.as_drop_remainder(drop_remainder)
        spec = arguments.batched(f.output_spec, size, drop)
        return dataset._then("MapAndBatchDataset", f.captured, size, calls, drop, f=f, spec=spec)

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
        hints = {"buffer_output_elements": buffer_output_elements, "prefetch_input_elements": prefetch_input_elements}
        sizes = as_int64(**{name: AUTOTUNE if value is None else value for name, value in hints.items()})
        return dataset._then("ParallelInterleaveDataset", f.captured, *lengths, is_sloppy, *sizes, f=f, spec=spec)

    return transform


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


def prefetch_to_device(device: str, buffer_size: Operand | None = None) -> Transformation:
    """`prefetch`. The elements wait on the host, and the step that uses one copies it to its device."""
    return lambda dataset: dataset.prefetch(buffer_size)


def parse_example_dataset(features: Mapping[str, Feature], num_parallel_calls: Operand = 1) -> Transformation:
    """`parse_example` for each batch of serialized Examples."""
    return lambda dataset: dataset.map(lambda serialized: parse_example(serialized, features), num_parallel_calls)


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
            raise TypeError("The scan function must return a pair comprising the new state and the output value.")
        return result[0]

    def transform(dataset: Dataset) -> Dataset:
        state, spec = structure.normalized(initial_state)
        f, spec = traced_with_state(scan_func, spec, dataset.element_spec, "scan", new_state)
        return dataset._then("ScanDataset", structure.to_tensors(spec, state), f.captured, f=f, spec=f.output_spec[1])

    return transform


def Counter(start: Operand = 0, step: Operand = 1, dtype: DTypeLike = int64) -> Dataset:
    """The endless numbers from `start` on, `step` apart."""
    with name_scope("counter"):
        first = convert_to_tensor(start, dtype, "start")
        stride = convert_to_tensor(step, dtype, "step")
        return Dataset.from_tensors(0).repeat().apply(scan(first, lambda state, _: (state + stride, state)))


def group_by_window(
    key_func: Callable[..., Operand],
    reduce_func: Callable[[Tensor, Dataset], Dataset],
    window_size: Operand | None = None,
    window_size_func: Callable[[Tensor], Operand] | None = None,
) -> Transformation:
    """Gathers elements by an int64 key, and hands each full window, as a dataset, to `reduce_func(key, window)`."""
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Must pass either window_size or window_size_func.")

    def key_of(*element: Any) -> Tensor:
        return _scalar_int64(key_func(*element), "key_func")

    def size_of(key: Tensor) -> Tensor:
        return _scalar_int64(
            window_size_func(key) if window_size_func else required(window_size, "window_size"), "window_size_func"
        )

    def transform(dataset: Dataset) -> Dataset:
        role = "group_by_window"
        window = DatasetSpec(dataset.element_spec)
        reduce, spec = traced_dataset(reduce_func, (_KEY, window), role)
        key = trace(key_of, dataset.element_spec, role)
        size = trace(size_of, _KEY, role)
        captured = key.captured, reduce.captured, size.captured
        functions = {"key_func": key, "reduce_func": reduce, "window_size_func": size}
        return dataset._then("GroupByWindowDataset", *captured, spec=spec, **functions)

    return transform


def _scalar_int64(value: Operand, source: str) -> Tensor:
    tensor = convert_to_tensor(value, preferred_dtype=int64)
    if not _KEY.is_compatible_with(tensor):
        raise ValueError(f"`{source}` must return a single tf.int64 scalar tensor, not {tensor!r}.")
    return tensor


def bucket_by_sequence_length(
    element_length_func: Callable[..., Operand],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: Operand = False,
) -> Transformation:
    """Padded batches of elements of like length. A bucket holds the lengths below its boundary."""
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("len(bucket_batch_sizes) must equal len(bucket_boundaries) + 1")
    with name_scope("bucket_by_seq_length"):
        batch_sizes = constant(bucket_batch_sizes, int64)

    def bucket_of(*element: Any) -> Tensor:
        return reduce_sum(cast(cast(element_length_func(*element), int64) >= constant(bucket_boundaries, int64), int64))

    def padded_to(shape: ShapeLike, bucket: Tensor) -> list[Tensor | int]:
        # The last bucket has no boundary, so padding to it fails, as in TF.
        open_size = constant(bucket_boundaries, int64)[bucket] - 1 if pad_to_bucket_boundary else -1
        return [open_size if size is None else size for size in as_shape(shape).as_list()]

    def batch(bucket: Tensor, window: Dataset) -> Dataset:
        if no_padding:
            return window.batch(batch_sizes[bucket], drop_remainder)
        spec = window.element_spec
        given = structure.flatten_like(spec, window.output_shapes if padded_shapes is None else padded_shapes)
        shapes = structure.pack(spec, [padded_to(shape, bucket) for shape in given])
        return window.padded_batch(batch_sizes[bucket], shapes, padding_values, drop_remainder)

    return group_by_window(bucket_of, batch, window_size_func=lambda bucket: batch_sizes[bucket])
