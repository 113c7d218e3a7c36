"""Input functions for arrays and data frames that are in memory. Threads feed their rows to a queue."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpugraph.framework import dtypes, errors
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.inputs.queues.queues import FIFOQueue, QueueBase, RandomShuffleQueue
from gpugraph.ops.array.core import placeholder
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast
from gpugraph.summaries.ops import scalar
from gpugraph.training.monitored.queue_runner import QueueRunner, add_queue_runner

if TYPE_CHECKING:
    from gpugraph.addons.estimator.types import Arrays, Batch


def numpy_input_fn(
    x: np.ndarray | Mapping[str, np.ndarray],
    y: np.ndarray | Mapping[str, np.ndarray] | None = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
) -> Callable[[], Batch | tuple[Batch, Batch]]:
    """An input function that gives batches of `x`, or of `x` and `y`. Each is an array or a dict of arrays.

    Each thread makes `num_epochs` passes, without end if that is None. As in TensorFlow, no seed fixes the shuffling.
    """
    _check_shuffle(shuffle)

    def input_fn() -> Batch | tuple[Batch, Batch]:
        features = _columns("x", x)
        labels = {} if y is None else _columns("y", y)
        if isinstance(x, Mapping) and isinstance(y, Mapping) and (shared := x.keys() & y.keys()):
            raise ValueError(f"x and y need different keys, but both have {sorted(shared)}.")
        columns = features | labels
        lengths = {label: len(array) for label, array in columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"All arrays must have the same number of rows, but these are theirs: {lengths}")
        arrays = list(columns.values())
        tensors = iter(_batches(arrays, batch_size, num_epochs, bool(shuffle), queue_capacity, num_threads))
        return _like(x, tensors) if y is None else (_like(x, tensors), _like(y, tensors))

    return input_fn


def pandas_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int | None = 1000,
    num_threads: int = 1,
    target_column: str = "target",
) -> Callable[[], Batch | tuple[Batch, Batch]]:
    """As `numpy_input_fn`, for a DataFrame of features and a Series or a DataFrame of labels with the same index."""
    _check_shuffle(shuffle)
    if not hasattr(x, "columns"):
        raise TypeError(f"x must be a pandas DataFrame, not a {type(x).__name__}.")
    if y is not None and target_column in x:
        raise ValueError(f"x has a column {target_column!r}, which is the name for y. Give another target_column.")
    if y is not None and not np.array_equal(x.index, y.index):
        raise ValueError("x and y must have the same index, so that their rows correspond.")
    features = {key: np.array(x[key]) for key in x.columns}
    labels: Arrays | None = None
    if y is not None:
        labels = {key: np.array(y[key]) for key in y.columns} if hasattr(y, "columns") else np.array(y)
    capacity = len(x) * (4 if shuffle else 1) if queue_capacity is None else queue_capacity
    return numpy_input_fn(features, labels, batch_size, num_epochs, shuffle, capacity, num_threads)


def _check_shuffle(shuffle: bool | None) -> None:
    if not isinstance(shuffle, bool):
        raise ValueError(f"Say shuffle=True (for training) or shuffle=False (to keep the order), not {shuffle!r}.")


def _columns(name: str, data: Arrays) -> dict[str, np.ndarray]:
    """The arrays, in the order of their keys, under labels for errors."""
    if isinstance(data, np.ndarray):
        return {name: data}
    if not isinstance(data, Mapping):
        raise TypeError(f"{name} must be an array or a dict of arrays, not a {type(data).__name__}.")
    if not data:
        raise ValueError(f"{name} is an empty dict.")
    return {f"{name}[{key!r}]": np.asarray(data[key]) for key in sorted(data)}


def _like(data: Arrays, tensors: Iterator[Tensor]) -> Batch:
    return {key: next(tensors) for key in sorted(data)} if isinstance(data, Mapping) else next(tensors)


class _Feeder(QueueRunner):
    """Feeds each enqueue op from an iterator of its own."""

    def __init__(self, queue: QueueBase, jobs: Mapping[Operation, Iterator[dict[Tensor, np.ndarray]]]) -> None:
        super().__init__(queue, list(jobs))
        self._feeds = list(jobs.values())

    def _enqueue(self, sess: Any, index: int) -> None:
        feeds = next(self._feeds[index], None)
        if feeds is None:
            raise errors.OutOfRangeError(None, None, "The last epoch has ended.")
        sess.run(self.enqueue_ops[index], feeds)


def _batches(
    arrays: Sequence[np.ndarray], size: int, epochs: int | None, shuffle: bool, capacity: int, threads: int
) -> list[Tensor]:
    count = len(arrays[0])
    if min(count, size, capacity, threads) < 1:
        raise ValueError(
            f"The input has {count} rows, batch_size={size}, queue_capacity={capacity} and num_threads={threads}. "
            "Each must be at least 1."
        )
    arrays = [np.arange(count, dtype=np.int64), *arrays]  # TensorFlow's queue holds the rows' numbers too
    types = [dtypes.as_dtype(array.dtype) for array in arrays]
    shapes = [array.shape[1:] for array in arrays]
    kept = capacity // 4 if shuffle else 0
    with name_scope("enqueue_input"):
        queue = RandomShuffleQueue(capacity, kept, types, shapes) if shuffle else FIFOQueue(capacity, types, shapes)
        jobs = {}
        for _ in range(threads):
            fed = {placeholder(dtype): array for dtype, array in zip(types, arrays, strict=True)}
            start = random.SystemRandom().randrange(count) if shuffle else 0
            jobs[queue.enqueue_many(list(fed))] = _feeds(fed, count, start, size, epochs)
        add_queue_runner(_Feeder(queue, jobs))
        room = capacity - kept
        fullness = cast(maximum(0, queue.size() - kept), dtypes.float32) * (1 / room)
        scalar(f"queue/{queue.name}fraction_over_{kept}_of_{room}_full", fullness)
    return queue.dequeue_many(size)[1:] if epochs is None else queue.dequeue_up_to(size)[1:]


def _feeds(
    arrays: Mapping[Tensor, np.ndarray], count: int, start: int, size: int, epochs: int | None
) -> Iterator[dict[Tensor, np.ndarray]]:
    """Consecutive rows, from `start` on and round again."""
    for first in itertools.count(0, size) if epochs is None else range(0, count * epochs, size):
        length = size if epochs is None else min(size, count * epochs - first)
        rows = (start + first + np.arange(length)) % count
        yield {tensor: array[rows] for tensor, array in arrays.items()}
