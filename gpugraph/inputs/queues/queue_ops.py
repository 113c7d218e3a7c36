"""The op types of queues, and what they do to arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpugraph.devices import random_words
from gpugraph.framework.dtypes import DType, array_dtype
from gpugraph.framework.op_def import Attr
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape, bracketed
from gpugraph.inputs.handles import define_handle, define_method, resolved
from gpugraph.inputs.queues.queue_state import Element, QueueState, ShuffleState
from gpugraph.ops.random.sampling import SEED_ATTRS
from gpugraph.session import deferral
from gpugraph.session.lifetime import Lifetime


class Queue:
    """A queue in a Session: its state, and the form of its elements."""

    def __init__(self, op: Operation) -> None:
        attrs, self.kind = op.attrs, op.type.removesuffix("V2")
        self.dtypes: list[DType] = attrs["component_types"]
        self.shapes: list[TensorShape] = attrs["shapes"]
        self._array_dtypes = [array_dtype(dtype) for dtype in self.dtypes]
        self._sizes = [shape._sizes for shape in self.shapes]
        pads = self.kind == "PaddingFIFOQueue"
        if (self.shapes or pads) and len(self.shapes) != len(self.dtypes):
            raise ValueError(f"The queue has {len(self.dtypes)} component types but {len(self.shapes)} shapes")
        if not all(shape.rank is not None if pads else shape.is_fully_defined() for shape in self.shapes):
            raise ValueError(f"The shapes of a {self.kind} must be {'of known rank' if pads else 'fully defined'}")
        label = f"{self.kind} '{attrs['shared_name'] or op.name}'"
        if self.kind == "RandomShuffleQueue":
            words = random_words(attrs["seed"], attrs["seed2"])
            self.state: QueueState = ShuffleState(label, attrs["capacity"], attrs["min_after_dequeue"], words)
        else:
            self.state = QueueState(label, attrs["capacity"])

    def check_dtypes(self, dtypes: list[DType]) -> None:
        """Refuse an op that expects other components."""
        if dtypes != self.dtypes:
            expected, given = ([each.name for each in types] for types in (self.dtypes, dtypes))
            raise ValueError(f"{self.state.label} has components of the types {expected}, not {given}")

    def check_shapes(self, components: Sequence[np.ndarray], leading: tuple[int, ...]) -> None:
        """Refuse components that are not of the queue's shapes, after the `leading` sizes."""
        for index, (array, sizes) in enumerate(zip(components, self._sizes, strict=False)):
            expected = (*leading, *(sizes or ()))
            if array.shape != expected and not TensorShape(expected).is_compatible_with(array.shape):
                wanted, given = bracketed(TensorShape(expected)), bracketed(TensorShape(array.shape))
                raise ValueError(f"Shape mismatch in tuple component {index}. Expected {wanted}, got {given}")

    def single(self, element: Element) -> list[np.ndarray]:
        """An element's components as arrays."""
        return [np.asarray(item, dtype) for item, dtype in zip(element, self._array_dtypes, strict=True)]

    def stacked(self, elements: list[Element]) -> list[np.ndarray]:
        """Each component of the elements as one array, padded where the queue leaves a size open."""
        columns = zip(*elements, strict=True) if elements else [()] * len(self.dtypes)
        return [_stacked(*each) for each in zip(columns, self._array_dtypes, self._sizes, strict=True)]


def _stacked(items: Sequence[Any], dtype: np.dtype, sizes: Any) -> np.ndarray:
    if items and None not in sizes:
        return np.array(items, dtype)
    largest = [max((item.shape[axis] for item in items), default=size or 0) for axis, size in enumerate(sizes)]
    batch = np.full((len(items), *largest), b"" if dtype.hasobject else 0, dtype)
    for row, item in zip(batch, items, strict=True):
        row[tuple(map(slice, item.shape))] = item
    return batch


def _queue_for(handle: np.ndarray, dtypes: list[DType]) -> Queue:
    queue = resolved(handle, Queue)
    queue.check_dtypes(dtypes)
    return queue


def _enqueue(op: Operation, lifetime: Lifetime, handle: np.ndarray, *components: np.ndarray) -> None:
    queue = _queue_for(handle, op.attrs["Tcomponents"])
    queue.check_shapes(components, ())
    if attempt := queue.state.put(iter([tuple([array[()] for array in components])]), 1, lifetime):
        deferral.complete(op, attempt)


def _enqueue_many(op: Operation, lifetime: Lifetime, handle: np.ndarray, *components: np.ndarray) -> None:
    queue, leading = _queue_for(handle, op.attrs["Tcomponents"]), components[0].shape[:1]
    if not leading or any(array.shape[:1] != leading for array in components):
        shapes = [list(array.shape) for array in components]
        raise ValueError(f"All input tensors must have the same size in the 0th dimension, but the shapes are {shapes}")
    queue.check_shapes(components, leading)
    # Rows are copied as they get in: as views, the last few in a shuffling queue would keep whole batches alive.
    columns = [array if array.ndim == 1 else map(np.ndarray.copy, array) for array in components]
    if attempt := queue.state.put(zip(*columns, strict=True), leading[0], lifetime):
        deferral.complete(op, attempt)


def _dequeue(op: Operation, lifetime: Lifetime, handle: np.ndarray) -> list[np.ndarray]:
    queue = _queue_for(handle, op.attrs["component_types"])
    return queue.single(queue.state.take(1, lifetime)[0])


def _dequeue_many(op: Operation, lifetime: Lifetime, handle: np.ndarray, n: np.ndarray) -> list[np.ndarray]:
    queue = _queue_for(handle, op.attrs["component_types"])
    if not queue.shapes:
        raise ValueError(f"{queue.kind}'s DequeueMany and DequeueUpTo require the components to have specified shapes.")
    if n.ndim or n < 0:
        raise ValueError(f"The number of elements to dequeue must be a scalar that is not negative, but is {n}")
    return queue.stacked(queue.state.take(int(n), lifetime, up_to=op.type == "QueueDequeueUpToV2") if n else [])


def _dequeued_shapes(op: Operation) -> list[TensorShape]:
    """The shapes where the handle comes straight from its queue; builders also know them where it does not."""
    shapes = op.inputs[0].op.attrs.get("shapes", ())
    if len(shapes) != len(op.outputs):
        shapes = [UNKNOWN] * len(op.outputs)
    if op.type == "QueueDequeueV2":
        return list(shapes)
    sizes_of_rank(op.inputs[1], 0)
    count = constant_value(op.inputs[1])
    if count is not None and count < 0:
        raise ValueError(f"Input 'n' must be >= 0, but is {count}")
    return [TensorShape([count if op.type == "QueueDequeueManyV2" else None]).concatenate(each) for each in shapes]


_QUEUE = {"component_types": list[DType], "shapes": Attr(list[TensorShape], []), "capacity": -1}
define_handle("FIFOQueueV2", "handle", _QUEUE, Queue)
define_handle("PaddingFIFOQueueV2", "handle", _QUEUE, Queue)
define_handle("RandomShuffleQueueV2", "handle", {**_QUEUE, "min_after_dequeue": 0, **SEED_ATTRS}, Queue)

_HANDLE = "handle: resource"
_DEQUEUING = {"waits": True, "dequeues": "handle"}
_TIMEOUT = {"timeout_ms": Attr(int, -1, frozenset({-1}))}  # TF has no other value either
for _type, _function in (("QueueEnqueueV2", _enqueue), ("QueueEnqueueManyV2", _enqueue_many)):
    _attrs = {"Tcomponents": list[DType], **_TIMEOUT}
    define_method(
        _type, f"{_HANDLE}, components: Tcomponents", "", _attrs, _function, None, waits=True, enqueues="handle"
    )
_OUTPUTS, _attrs = "components: component_types", {"component_types": list[DType], **_TIMEOUT}
define_method("QueueDequeueV2", _HANDLE, _OUTPUTS, _attrs, _dequeue, _dequeued_shapes, **_DEQUEUING)
for _type in ("QueueDequeueManyV2", "QueueDequeueUpToV2"):
    define_method(_type, f"{_HANDLE}, n: int32", _OUTPUTS, _attrs, _dequeue_many, _dequeued_shapes, **_DEQUEUING)
define_method(
    "QueueCloseV2",
    _HANDLE,
    "",
    {"cancel_pending_enqueues": False},
    lambda op, _, handle: resolved(handle, Queue).state.close(op.attrs["cancel_pending_enqueues"]),
    None,
)
define_method(
    "QueueSizeV2",
    _HANDLE,
    "size: int32",
    None,
    lambda op, _, handle: np.array(resolved(handle, Queue).state.size(), np.int32),
    lambda op: op.inputs[0].shape,
)
define_method(
    "QueueIsClosedV2",
    _HANDLE,
    "is_closed: bool",
    None,
    lambda op, _, handle: np.array(resolved(handle, Queue).state.is_closed),
    scalar_shape,
)
