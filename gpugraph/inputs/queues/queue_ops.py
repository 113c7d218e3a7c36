"""The op types of queues, and what they do to arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel, random_words
from gpugraph.devices.kernels.resources import resolved
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.op_def import Attr
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape, bracketed
from gpugraph.inputs.handles import define_handle, define_method, holding_signals
from gpugraph.inputs.queues.queue_state import Element, PriorityState, QueueState, ShuffleState
from gpugraph.ops.random.sampling import SEED_ATTRS
from gpugraph.session import deferral

DTypes = tuple[np.dtype, ...]
Sizes = tuple[int | None, ...]


class Queue:
    """A queue in a Session: its state, and the form of its elements."""

    def __init__(
        self,
        kind: str,
        name: str,
        *,
        component_types: DTypes,
        shapes: tuple[Sizes, ...],
        capacity: int,
        min_after_dequeue: int = 0,
        seed: int = 0,
        seed2: int = 0,
    ) -> None:
        if kind == "PriorityQueue":  # its attrs leave the priority out
            component_types = (np.dtype(np.int64), *component_types)
            shapes = ((), *shapes)
        self.kind = kind
        self.dtypes = component_types
        self.shapes = shapes
        pads = kind == "PaddingFIFOQueue"
        if (shapes or pads) and len(shapes) != len(self.dtypes):
            raise ValueError(f"The queue has {len(self.dtypes)} component types but {len(shapes)} shapes")
        if not all(shape is not None and (pads or None not in shape) for shape in shapes):
            raise ValueError(f"The shapes of a {kind} must be {'of known rank' if pads else 'fully defined'}")
        label = f"{kind} '{name}'"
        if kind == "RandomShuffleQueue":
            self.state: QueueState = ShuffleState(label, capacity, min_after_dequeue, random_words(seed, seed2))
        else:
            self.state = (PriorityState if kind == "PriorityQueue" else QueueState)(label, capacity)

    def check_dtypes(self, dtypes: DTypes) -> None:
        """Refuse an op that expects other components."""
        if dtypes != self.dtypes:
            expected, given = ([as_dtype(each).name for each in types] for types in (self.dtypes, dtypes))
            raise ValueError(f"{self.state.label} has components of the types {expected}, not {given}")

    def check_shapes(self, components: Sequence[np.ndarray], leading: tuple[int, ...]) -> None:
        """Refuse components that are not of the queue's shapes, after the `leading` sizes."""
        for index, (array, sizes) in enumerate(zip(components, self.shapes, strict=False)):
            expected = (*leading, *(sizes or ()))
            if array.shape != expected and not TensorShape(expected).is_compatible_with(array.shape):
                wanted = bracketed(TensorShape(expected))
                given = bracketed(TensorShape(array.shape))
                raise ValueError(f"Shape mismatch in tuple component {index}. Expected {wanted}, got {given}")

    def single(self, element: Element) -> list[np.ndarray]:
        """An element's components as arrays."""
        return [np.asarray(value, dtype) for value, dtype in zip(element, self.dtypes, strict=True)]

    def stacked(self, elements: list[Element]) -> list[np.ndarray]:
        """Each component of the elements as one array, padded where the queue leaves a size open."""
        columns = zip(*elements, strict=True) if elements else [()] * len(self.dtypes)
        return [_stacked(*each) for each in zip(columns, self.dtypes, self.shapes, strict=True)]


def _stacked(values: Sequence[np.ndarray], dtype: np.dtype, sizes: Sizes) -> np.ndarray:
    if values and None not in sizes:
        return np.array(values, dtype)
    largest = [max((value.shape[axis] for value in values), default=size or 0) for axis, size in enumerate(sizes)]
    batch = np.full((len(values), *largest), b"" if dtype.hasobject else 0, dtype)
    for row, value in zip(batch, values, strict=True):
        row[tuple(map(slice, value.shape))] = value
    return batch


def _queue_for(handle: np.ndarray, dtypes: DTypes) -> Queue:
    queue = resolved(handle, Queue)
    queue.check_dtypes(dtypes)
    return queue


@host_kernel("QueueEnqueueV2", waits=True, may_ask_for_gpu=True, needs=(Need.RESOURCES, Need.NODE))
@holding_signals
def _enqueue(
    xp: Namespace, handle: np.ndarray, *components: np.ndarray, resources: Resources, node: str, Tcomponents: DTypes
) -> None:
    queue = _queue_for(handle, Tcomponents)
    queue.check_shapes(components, ())
    if attempt := queue.state.put(iter([tuple([array[()] for array in components])]), 1, resources):
        deferral.complete(node, attempt)


@host_kernel("QueueEnqueueManyV2", waits=True, may_ask_for_gpu=True, needs=(Need.RESOURCES, Need.NODE))
@holding_signals
def _enqueue_many(
    xp: Namespace, handle: np.ndarray, *components: np.ndarray, resources: Resources, node: str, Tcomponents: DTypes
) -> None:
    queue = _queue_for(handle, Tcomponents)
    leading = components[0].shape[:1]
    if not leading or any(array.shape[:1] != leading for array in components):
        shapes = [list(array.shape) for array in components]
        raise ValueError(f"enqueue_many needs a first axis of one size in every component, but the shapes are {shapes}")
    queue.check_shapes(components, leading)
    # Rows are copied as they get in: as views, the last few in a shuffling queue would keep whole batches alive.
    columns = [array if array.ndim == 1 else map(np.ndarray.copy, array) for array in components]
    if attempt := queue.state.put(zip(*columns, strict=True), leading[0], resources):
        deferral.complete(node, attempt)


@host_kernel("QueueDequeueV2", waits=True, may_ask_for_gpu=True, needs=(Need.RESOURCES,))
@holding_signals
def _dequeue(xp: Namespace, handle: np.ndarray, *, resources: Resources, component_types: DTypes) -> list[np.ndarray]:
    queue = _queue_for(handle, component_types)
    return queue.single(queue.state.take(1, resources)[0])


@holding_signals
def _dequeue_many(
    up_to: bool, xp: Namespace, handle: np.ndarray, n: np.ndarray, *, resources: Resources, component_types: DTypes
) -> list[np.ndarray]:
    queue = _queue_for(handle, component_types)
    if not queue.shapes:
        raise ValueError(f"This {queue.kind} was made without `shapes`, so it can only dequeue one element at a time.")
    if n.ndim or n < 0:
        raise ValueError(f"The number of elements to dequeue must be a scalar that is not negative, but is {n}")
    return queue.stacked(queue.state.take(int(n), resources, up_to) if n else [])


for _type, _up_to in (("QueueDequeueManyV2", False), ("QueueDequeueUpToV2", True)):
    host_kernel(_type, waits=True, may_ask_for_gpu=True, needs=(Need.RESOURCES,))(partial(_dequeue_many, _up_to))


@host_kernel("QueueCloseV2", may_ask_for_gpu=True)
@holding_signals
def _close(xp: Namespace, handle: np.ndarray, *, cancel_pending_enqueues: bool) -> None:
    resolved(handle, Queue).state.close(cancel_pending_enqueues)


@host_kernel("QueueSizeV2", may_ask_for_gpu=True)
def _size(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return np.array(resolved(handle, Queue).state.size(), np.int32)


@host_kernel("QueueIsClosedV2", may_ask_for_gpu=True)
def _is_closed(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return np.array(resolved(handle, Queue).state.is_closed)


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
        raise ValueError(f"Cannot dequeue a negative number of elements: n is {count}")
    return [TensorShape([count if op.type == "QueueDequeueManyV2" else None]).concatenate(each) for each in shapes]


_QUEUE = {"component_types": list[DType], "shapes": Attr(list[TensorShape], []), "capacity": -1}
define_handle("FIFOQueueV2", "handle", _QUEUE, partial(Queue, "FIFOQueue"))
define_handle("PaddingFIFOQueueV2", "handle", _QUEUE, partial(Queue, "PaddingFIFOQueue"))
define_handle(
    "PriorityQueueV2",
    "handle",
    {"component_types": Attr(list[DType], []), "shapes": list[TensorShape], "capacity": -1},
    partial(Queue, "PriorityQueue"),
)
define_handle(
    "RandomShuffleQueueV2",
    "handle",
    {**_QUEUE, "min_after_dequeue": 0, **SEED_ATTRS},
    partial(Queue, "RandomShuffleQueue"),
)

_HANDLE = "handle: resource"
_TIMEOUT = {"timeout_ms": Attr(int, -1, frozenset({-1}))}  # TF has no other value either
_ADDED = {"Tcomponents": list[DType], **_TIMEOUT}
_TAKEN = {"component_types": list[DType], **_TIMEOUT}
_OUTPUTS = "components: component_types"
for _type in ("QueueEnqueueV2", "QueueEnqueueManyV2"):
    define_method(_type, f"{_HANDLE}, components: Tcomponents", "", _ADDED, enqueues="handle")
define_method("QueueDequeueV2", _HANDLE, _OUTPUTS, _TAKEN, _dequeued_shapes, dequeues="handle")
for _type in ("QueueDequeueManyV2", "QueueDequeueUpToV2"):
    define_method(_type, f"{_HANDLE}, n: int32", _OUTPUTS, _TAKEN, _dequeued_shapes, dequeues="handle")
define_method("QueueCloseV2", _HANDLE, "", {"cancel_pending_enqueues": False})
define_method("QueueSizeV2", _HANDLE, "size: int32", None, lambda op: op.inputs[0].shape)
define_method("QueueIsClosedV2", _HANDLE, "is_closed: bool", None, scalar_shape)
