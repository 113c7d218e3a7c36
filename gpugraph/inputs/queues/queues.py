"""Queues of tensors, which carry values from one run to another."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype, int64, resource
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, Dimension, TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.joining import stack
from gpugraph.ops.random.sampling import seed_attrs

DTypes: TypeAlias = "DTypeLike | Sequence[DTypeLike]"
Shapes: TypeAlias = "TensorShape | Sequence[ShapeLike] | None"
Values: TypeAlias = "Operand | Mapping[str, Operand]"


class QueueBase:
    """A queue whose elements are tuples of tensors, or dicts if the components have `names`.

    An enqueue waits while the queue is full, and a dequeue while it is empty. Other runs go on meanwhile.
    """

    def __init__(
        self,
        dtypes: Sequence[DType],
        shapes: Sequence[ShapeLike] | None,
        names: Sequence[str] | None,
        queue_ref: Tensor,
    ) -> None:
        if shapes is not None and len(shapes) != len(dtypes):
            raise ValueError("A queue needs one entry of `shapes` for each of its dtypes")
        if names is not None and len(names) != len(dtypes):
            raise ValueError("A queue needs one entry of `names` for each of its dtypes")
        self.dtypes = dtypes
        self.names = names
        self.queue_ref = queue_ref
        self.shapes = [UNKNOWN] * len(dtypes) if shapes is None else [as_shape(shape) for shape in shapes]
        self._name = queue_ref.op.name.rpartition("/")[2]

    @staticmethod
    def from_list(index: Operand, queues: Sequence[QueueBase]) -> QueueBase:
        """The queue that is `queues[index]` in each run."""
        if not (isinstance(queues, list) and queues and all(isinstance(each, QueueBase) for each in queues)):
            raise TypeError("A list of queues expected")
        first = queues[0]
        if any((each.dtypes, each.names) != (first.dtypes, first.names) for each in queues):
            raise TypeError("The queues to choose from differ in their dtypes or names.")
        by_component = zip(*(each.shapes for each in queues), strict=True)
        shapes = [reduce(TensorShape.most_specific_compatible_shape, each) for each in by_component]
        return QueueBase(first.dtypes, shapes, first.names, gather(stack([each.queue_ref for each in queues]), index))

    @property
    def name(self) -> str:
        """The name of the queue's op."""
        return self.queue_ref.op.name

    def enqueue(self, vals: Values, name: str | None = None) -> Operation:
        """An op that adds one element. On a closed queue it is a CancelledError."""
        with name_scope(name, f"{self._name}_enqueue", [self.queue_ref]) as scope:
            components = self._components(vals)
            for component, shape in zip(components, self.shapes, strict=True):
                component.shape.assert_is_compatible_with(shape)
            return self._op("QueueEnqueue", components, name=scope)

    def enqueue_many(self, vals: Values, name: str | None = None) -> Operation:
        """An op that adds an element for each row of the components."""
        with name_scope(name, f"{self._name}_EnqueueMany", [self.queue_ref]) as scope:
            components = self._components(vals)
            count = Dimension(None)
            for component, shape in zip(components, self.shapes, strict=True):
                count = count.merge_with(component.shape.with_rank_at_least(1)[0])
                component.shape[1:].assert_is_compatible_with(shape)
            return self._op("QueueEnqueueMany", components, name=scope)

    def dequeue(self, name: str | None = None) -> Any:
        """One element. Once the queue is closed and empty, this is an OutOfRangeError."""
        return self._dequeued("Dequeue", name)

    def dequeue_many(self, n: Operand, name: str | None = None) -> Any:
        """`n` elements, stacked. If the queue is closed with fewer, this is an OutOfRangeError."""
        return self._dequeued("DequeueMany", name, n)

    def dequeue_up_to(self, n: Operand, name: str | None = None) -> Any:
        """As `dequeue_many`, but a closed queue also gives its last few elements."""
        return self._dequeued("DequeueUpTo", name, n)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """An op that ends the queue's input."""
        name = name or f"{self._name}_Close"
        return self._op("QueueClose", cancel_pending_enqueues=cancel_pending_enqueues, name=name)

    def is_closed(self, name: str | None = None) -> Tensor:
        """Whether the queue is closed."""
        return self._op("QueueIsClosed", name=name or f"{self._name}_Is_Closed")

    def size(self, name: str | None = None) -> Tensor:
        """How many elements the queue holds now."""
        return self._op("QueueSize", name=name or f"{self._name}_Size")

    def _op(self, op_type: str, *inputs: Operand, **attrs: Any) -> Any:
        """An op on this queue, in the version that fits its handle."""
        return apply_op(op_type + "V2" * (self.queue_ref.dtype is resource), self.queue_ref, *inputs, **attrs)

    def _components(self, vals: Any) -> list[Tensor]:
        if isinstance(vals, Mapping) != bool(self.names):
            raise ValueError("A queue with `names` takes a dictionary, and one without takes a list or a tensor")
        if self.names:
            if sorted(self.names) != sorted(vals):
                raise ValueError(f"The keys {sorted(vals)} do not match the names of the Queue, {sorted(self.names)}")
            vals = [vals[name] for name in self.names]
        vals = vals if isinstance(vals, list | tuple) else [vals]
        if len(vals) < len(self.dtypes):
            raise ValueError(f"The Queue has {len(self.dtypes)} components, but {len(vals)} values were given")
        # As in TF, values beyond the components are dropped: old programs pass them.
        pairs = enumerate(zip(vals, self.dtypes, strict=False))
        return [convert_to_tensor(value, dtype, f"component_{index}") for index, (value, dtype) in pairs]

    def _dequeued(self, action: str, name: str | None, *n: Operand) -> Any:
        name = name or f"{self._name}_{action}"
        outputs = self._op(f"Queue{action}", *n, component_types=self.dtypes, name=name)
        leading = [constant_value(outputs[0].op.inputs[1]) if action == "DequeueMany" else None] if n else []
        for output, shape in zip(outputs, self.shapes, strict=True):
            output.set_shape(TensorShape(leading).concatenate(shape))
        if self.names:
            return dict(zip(self.names, outputs, strict=True))
        return outputs[0] if len(outputs) == 1 else outputs

    def _create(self, op_type: str, dtypes: DTypes, shapes: Shapes, names: Sequence[str] | None, **attrs: Any) -> None:
        types = [as_dtype(each).base_dtype for each in as_list(dtypes)]
        listed = shape_list(shapes, pads=op_type == "PaddingFIFOQueueV2")
        queue_ref = apply_op(op_type, component_types=types, shapes=listed, **attrs)
        QueueBase.__init__(self, types, listed, None if names is None else as_list(names), queue_ref)


def as_list(value: Any) -> list[Any]:
    """A list of the values, or of the one value."""
    return list(value) if isinstance(value, list | tuple) else [value]


def shape_list(shapes: Shapes, pads: bool) -> list[TensorShape] | None:
    """The components' shapes, given one shape or a list of them."""
    if shapes is None and pads:
        raise ValueError("A queue that pads needs a list of shapes.")
    if shapes is None:
        return None
    if not isinstance(shapes, TensorShape | list | tuple):
        raise TypeError(f"`shapes` takes one TensorShape, or a sequence of them, not {shapes!r}")
    is_single = isinstance(shapes, TensorShape) or all(each is None or isinstance(each, int) for each in shapes)
    listed = [as_shape(each) for each in ([shapes] if is_single else shapes)]
    if not all(each.rank is not None if pads else each.is_fully_defined() for each in listed):
        raise ValueError(f"All shapes must {'have a defined rank' if pads else 'be fully defined'}: {listed}")
    return listed


class FIFOQueue(QueueBase):
    """A queue that keeps its elements in order. A `capacity` of -1 is no limit."""

    def __init__(
        self,
        capacity: int,
        dtypes: DTypes,
        shapes: Shapes = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        name: str | None = "fifo_queue",
    ) -> None:
        self._create("FIFOQueueV2", dtypes, shapes, names, capacity=capacity, shared_name=shared_name, name=name)


class PaddingFIFOQueue(QueueBase):
    """A FIFOQueue whose shapes may leave sizes open. A batch is padded there, with zeros or empty strings."""

    def __init__(
        self,
        capacity: int,
        dtypes: DTypes,
        shapes: Shapes,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        name: str | None = "padding_fifo_queue",
    ) -> None:
        self._create("PaddingFIFOQueueV2", dtypes, shapes, names, capacity=capacity, shared_name=shared_name, name=name)


class RandomShuffleQueue(QueueBase):
    """A queue that gives its elements in random order, and keeps `min_after_dequeue` of them until it is closed."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: DTypes,
        shapes: Shapes = None,
        names: Sequence[str] | None = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str | None = "random_shuffle_queue",
    ) -> None:
        attrs = {"capacity": capacity, "min_after_dequeue": min_after_dequeue, **seed_attrs(seed)}
        if seed is None and shared_name and attrs["seed"] is not None:
            # As in TF, every graph that names this queue gives it the same seeds, wherever it stands in the graph.
            digest = hashlib.md5(f"{attrs['seed']}{shared_name}".encode(), usedforsecurity=False).digest()
            attrs["seed2"] = int.from_bytes(digest[:4]) & 0x7FFFFFFF
        self._create("RandomShuffleQueueV2", dtypes, shapes, names, shared_name=shared_name, name=name, **attrs)


class PriorityQueue(QueueBase):
    """A queue that gives the element of least priority first. That is an int64 scalar before the other components."""

    def __init__(
        self,
        capacity: int,
        types: DTypes,
        shapes: Shapes = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        name: str | None = "priority_queue",
    ) -> None:
        dtypes = [as_dtype(each).base_dtype for each in as_list(types)]
        listed = shape_list(shapes, pads=False) or []
        attrs = {"component_types": dtypes, "shapes": listed, "capacity": capacity, "shared_name": shared_name}
        queue_ref = apply_op("PriorityQueueV2", name=name, **attrs)
        super().__init__([int64, *dtypes], [(), *listed] if listed else None, names, queue_ref)
