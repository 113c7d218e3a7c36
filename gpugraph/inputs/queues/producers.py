"""Queues that a QueueRunner fills with the rows of a tensor, epoch after epoch.

With `num_epochs` the count is a local variable, so `tf.local_variables_initializer()` must be run first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.inputs.file_patterns import matching_files
from gpugraph.inputs.queues.queues import FIFOQueue, QueueBase
from gpugraph.ops.array.core import identity
from gpugraph.ops.array.filling import range_
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.shapes import shape, size
from gpugraph.ops.control_flow.assertions import Assert
from gpugraph.ops.math.casts import cast
from gpugraph.ops.random.sampling import random_shuffle
from gpugraph.summaries.ops import scalar
from gpugraph.training.monitored.queue_runner import QueueRunner, add_queue_runner
from gpugraph.variables.variable import Variable

_LOCAL: dict[str, Any] = {"trainable": False, "collections": [GraphKeys.LOCAL_VARIABLES]}
_NO_STRINGS = "string_input_producer got no strings. If they come from a file pattern, check that it matches."


def match_filenames_once(pattern: Operand, name: str | None = None) -> Variable:
    """A local variable that holds the names of the files that match a pattern, or any of several."""
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        return Variable(matching_files(pattern), name=scope, validate_shape=False, **_LOCAL)


def limit_epochs(tensor: Tensor, num_epochs: int | None = None, name: str | None = None) -> Tensor:
    """`tensor` for `num_epochs` runs, and after them an OutOfRangeError."""
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be > 0 not {num_epochs}.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = Variable(constant(0, dtypes.int64), name="epochs", **_LOCAL)
        with control_dependencies([epochs.count_up_to(num_epochs)]):
            return identity(tensor, name=scope)


def summarize_fullness(name: str, count: Tensor, room: int) -> None:
    """Add a summary of the share of a queue's room that is in use."""
    scalar(name, cast(count, dtypes.float32) * (1.0 / room))


def input_producer(
    input_tensor: Operand,
    element_shape: ShapeLike = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Operation | None = None,
) -> QueueBase:
    """A queue of the rows of `input_tensor`, which with `shuffle` come in a new order in each epoch."""
    with name_scope(name, "input_producer", [input_tensor]):
        rows = convert_to_tensor(input_tensor, name="input_tensor")
        row_shape = rows.shape[1:].merge_with(element_shape)
        if not row_shape.is_fully_defined():
            raise ValueError("The shape of input_tensor's rows is not fully known. Pass `element_shape`.")
        rows = limit_epochs(random_shuffle(rows, seed) if shuffle else rows, num_epochs)
        queue = FIFOQueue(capacity, [rows.dtype], [row_shape], shared_name=shared_name, name=name)
        add_queue_runner(QueueRunner(queue, [queue.enqueue_many([rows])], cancel_op=cancel_op))
        if summary_name is not None:
            summarize_fullness(summary_name, queue.size(), capacity)
        return queue


def string_input_producer(
    string_tensor: Operand,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Operation | None = None,
) -> QueueBase:
    """A queue of strings, such as the file names for a reader."""
    if isinstance(string_tensor, list | tuple) and not string_tensor:
        raise ValueError(_NO_STRINGS)
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        strings = convert_to_tensor(string_tensor, dtypes.string)
        with control_dependencies([Assert(apply_op("Greater", size(strings), 0), [_NO_STRINGS])]):
            strings = identity(strings)
        summary = f"fraction_of_{capacity}_full"
        return input_producer(strings, [], num_epochs, shuffle, seed, capacity, shared_name, summary, scope, cancel_op)


def range_input_producer(
    limit: Operand,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> QueueBase:
    """A queue of the integers from 0 to `limit` - 1."""
    with name_scope(name, "input_producer", [limit]) as scope:
        summary = f"fraction_of_{capacity}_full"
        return input_producer(range_(limit), [], num_epochs, shuffle, seed, capacity, shared_name, summary, scope)


def slice_input_producer(
    tensor_list: Sequence[Operand],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """One row of each tensor, the same row of all, and another in each run."""
    with name_scope(name, "input_producer", tensor_list):
        tensors = [convert_to_tensor(each) for each in tensor_list]
        if not tensors:
            raise ValueError("slice_input_producer got no tensors to slice.")
        queue = range_input_producer(shape(tensors[0])[0], num_epochs, shuffle, seed, capacity, shared_name)
        index = queue.dequeue()
        return [gather(each, index) for each in tensors]
