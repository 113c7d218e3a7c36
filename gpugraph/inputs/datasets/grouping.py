"""The transformations that gather a dataset's elements by a key."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpugraph.framework.conversion import constant, convert_to_tensor, required
from gpugraph.framework.dtypes import int64
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.inputs.datasets import structure
from gpugraph.inputs.datasets.dataset import Dataset, DatasetSpec, traced_dataset, traced_with_state
from gpugraph.inputs.datasets.experimental import Transformation
from gpugraph.inputs.datasets.functions import trace
from gpugraph.inputs.datasets.structure import TensorSpec
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_sum

_KEY = TensorSpec([], int64)


class Reducer(NamedTuple):
    """`init_func(key)` gives a state, `reduce_func(state, element)` the next, and `finalize_func(state)` the result."""

    init_func: Callable[..., Any]
    reduce_func: Callable[[Any, Any], Any]
    finalize_func: Callable[..., Any]


def group_by_reducer(key_func: Callable[..., Operand], reducer: Reducer) -> Transformation:
    """One element for each int64 key, in their order: what `reducer` makes of the elements with that key."""

    def transform(dataset: Dataset) -> Dataset:
        role = "group_by_reducer"
        key = trace(lambda *element: _scalar_int64(key_func(*element), "key_func"), dataset.element_spec, role)
        init = trace(reducer.init_func, _KEY, role)
        reduce, state = traced_with_state(
            reducer.reduce_func, init.output_spec, dataset.element_spec, role, lambda new: new
        )
        finalize = trace(reducer.finalize_func, state, role)
        functions = {"key_func": key, "init_func": init, "reduce_func": reduce, "finalize_func": finalize}
        captured = [each.captured for each in functions.values()]
        return dataset._then("ExperimentalGroupByReducerDataset", *captured, spec=finalize.output_spec, **functions)

    return transform


def reduce_dataset(dataset: Dataset, reducer: Reducer) -> Any:
    """What `reducer` makes of all the elements."""
    if not isinstance(dataset, Dataset):
        raise TypeError(f"Expected a Dataset, not {dataset!r}.")
    state = dataset.reduce(reducer.init_func(np.int64(0)), reducer.reduce_func)
    return reducer.finalize_func(*state) if type(state) is tuple else reducer.finalize_func(state)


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
        raise ValueError(f"`{source}` gives {tensor!r}, where an int64 scalar is needed.")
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
