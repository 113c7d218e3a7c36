"""A barrier gathers the components of elements under string keys, and gives out those that are complete."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.devices.kernels.resources import resolved
from gpugraph.framework import errors
from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import ANY, DType, as_dtype
from gpugraph.framework.op_def import Attr
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape
from gpugraph.framework.types import Operand, ShapeRule
from gpugraph.inputs.handles import define_handle, define_method, holding_signals
from gpugraph.inputs.queues.monitor import Monitor, Outputs
from gpugraph.inputs.queues.queues import DTypes, Shapes, as_list, shape_list
from gpugraph.ops.state.string_handles import resource_handle


class _Barrier(Monitor):
    """Its methods are steps. An element's index counts the insertions before that of its first component."""

    def __init__(self, name: str, *, component_types: tuple[np.dtype, ...], shapes: Any, capacity: int) -> None:
        super().__init__()
        if shapes and len(shapes) != len(component_types):
            raise ValueError(f"The barrier has {len(component_types)} component types but {len(shapes)} shapes")
        self._label = f"Barrier '{name}'"
        self._dtypes = component_types
        self._shapes = shapes
        self._incomplete: dict[bytes, tuple[int, dict[int, np.ndarray]]] = {}
        self._ready: list[tuple[int, int, bytes, dict[int, np.ndarray]]] = []  # a heap, by index and then by arrival
        self._arrivals = itertools.count()
        self._next_index = np.iinfo(np.int64).min
        self._is_closed = self._is_cancelled = False

    def insert(self, keys: np.ndarray, values: np.ndarray, *, component_index: int) -> Outputs:
        if not 0 <= component_index < len(self._dtypes) or values.dtype != self._dtypes[component_index]:
            raise ValueError(f"{self._label} has no component {component_index} of the type {values.dtype}")
        shape = self._shapes[component_index] if self._shapes else values.shape[1:]
        if keys.ndim != 1 or values.shape != (len(keys), *shape):
            raise ValueError(
                f"Shape mismatch: expected {list(shape)} for each of {keys.size} keys, got {list(values.shape)}"
            )
        if keys.size and not values.size:
            raise ValueError(f"{self._label} cannot hold tensors with no elements")
        has_new = any(key not in self._incomplete for key in keys)
        if self._is_cancelled or (self._is_closed and has_new):
            raise errors.CancelledError(None, None, f"{self._label} is closed, and takes no new keys.")
        for row, key in enumerate(keys):
            index, components = self._incomplete.setdefault(key, (self._next_index, {}))
            if component_index in components:
                raise ValueError(f"Component {component_index} of the key {key!r} was inserted already")
            components[component_index] = values[row, ...]
            if len(components) == len(self._dtypes):
                heapq.heappush(self._ready, (index, next(self._arrivals), key, self._incomplete.pop(key)[1]))
        self._next_index += has_new
        return ()

    def take(
        self, count: np.ndarray, *, component_types: tuple[np.dtype, ...], allow_small_batch: bool
    ) -> Outputs | None:
        if count.ndim or count < 0 or component_types != self._dtypes:
            raise ValueError(f"Expected the barrier's own types and a number of elements, not {count}")
        wanted = int(count)
        if self._is_closed:
            available = len(self._ready) + (0 if allow_small_batch else len(self._incomplete))
            wanted = min(wanted, available) if allow_small_batch else wanted
            if available < max(wanted, 1):
                problem = f"is closed and has insufficient elements (requested {count}, total size {available})"
                raise errors.OutOfRangeError(None, None, f"{self._label} {problem}")
        if len(self._ready) < wanted:
            return None
        taken = [heapq.heappop(self._ready) for _ in range(wanted)]
        shapes = self._shapes or [()] * len(self._dtypes)
        columns = [
            np.stack([each[3][at] for each in taken]) if taken else np.zeros((0, *shapes[at]), dtype)
            for at, dtype in enumerate(self._dtypes)
        ]
        return [
            np.array([each[0] for each in taken], np.int64),
            np.array([each[2] for each in taken], object),
            *columns,
        ]

    def shut(self, *, cancel_pending_enqueues: bool) -> Outputs:
        if self._is_cancelled or (self._is_closed and not cancel_pending_enqueues):
            raise errors.CancelledError(None, None, f"{self._label} is already closed.")
        self._is_closed = True
        self._is_cancelled = cancel_pending_enqueues
        if cancel_pending_enqueues:
            self._incomplete.clear()
        return ()

    def ready_size(self) -> Outputs:
        return [np.array(len(self._ready), np.int32)]

    def incomplete_size(self) -> Outputs:
        return [np.array(len(self._incomplete), np.int32)]


def _define(
    action: str,
    inputs: str,
    outputs: str,
    step: Callable[..., Outputs | None],
    attrs: dict[str, object],
    shape: ShapeRule | None = None,
    **traits: str,
) -> None:
    passed = attrs.keys() - {"T", "timeout_ms", "wait_for_incomplete"}

    @host_kernel(f"Barrier{action}", waits=True, needs=(Need.RESOURCES,))
    @holding_signals
    def run(xp: Namespace, handle: np.ndarray, *values: np.ndarray, resources: Resources, **given: Any) -> object:
        barrier = resolved(resource_handle(handle, "barrier", resources), _Barrier)
        bound = partial(step, barrier, *values, **{name: given[name] for name in passed})
        return barrier.submit(bound, resources).result() or None

    define_method(f"Barrier{action}", f"handle: Ref(string), {inputs}", outputs, attrs, shape, **traits)


_TYPES = {"component_types": list[DType]}
_FORM = {**_TYPES, "shapes": Attr(list[TensorShape], []), "capacity": Attr(int, -1, frozenset({-1}))}
_TAKING = {
    **_TYPES,
    "allow_small_batch": False,
    "wait_for_incomplete": False,
    "timeout_ms": Attr(int, -1, frozenset({-1})),
}
define_handle("Barrier", "handle", _FORM, _Barrier, family="barrier")
_define(
    "InsertMany", "keys: string, values: T", "", _Barrier.insert, {"T": ANY, "component_index": int}, enqueues="handle"
)
_define(
    "TakeMany",
    "num_elements: int32",
    "indices: int64, keys: string, values: component_types",
    _Barrier.take,
    _TAKING,
    dequeues="handle",
)
_define("Close", "", "", _Barrier.shut, {"cancel_pending_enqueues": False})
_define("ReadySize", "", "size: int32", _Barrier.ready_size, {}, scalar_shape)
_define("IncompleteSize", "", "size: int32", _Barrier.incomplete_size, {}, scalar_shape)


class Barrier:
    """A map from string keys to tuples of tensors, whose components are inserted separately."""

    def __init__(
        self, types: DTypes, shapes: Shapes = None, shared_name: str | None = None, name: str | None = "barrier"
    ) -> None:
        self._types = [as_dtype(each) for each in as_list(types)]
        listed = shape_list(shapes, pads=False)
        if any(not each.num_elements() for each in listed or ()):
            raise ValueError(f"A barrier cannot hold components with no elements, but the shapes are {listed}.")
        self._shapes = listed or [UNKNOWN] * len(self._types)
        self.barrier_ref = apply_op(
            "Barrier", component_types=self._types, shapes=listed, shared_name=shared_name, name=name
        )

    @property
    def name(self) -> str:
        """The name of the barrier's op."""
        return self.barrier_ref.op.name

    def _op(self, op_type: str, name: str | None, *inputs: Operand, **attrs: Any) -> Any:
        name = name or f"{self.name.rpartition('/')[2]}_{op_type}"
        return apply_op(op_type, self.barrier_ref, *inputs, name=name, **attrs)

    def insert_many(self, component_index: int, keys: Operand, values: Operand, name: str | None = None) -> Operation:
        """An op that gives each key its row of `values` as one component."""
        return self._op("BarrierInsertMany", name, keys, values, component_index=component_index)

    def take_many(
        self,
        num_elements: Operand,
        allow_small_batch: bool = False,
        timeout: int | None = None,
        name: str | None = None,
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The indices, keys and components of the oldest complete elements. A closed barrier may give a small batch."""
        attrs = {"component_types": self._types, "allow_small_batch": allow_small_batch, "timeout_ms": timeout}
        outputs = self._op("BarrierTakeMany", name, num_elements, **attrs)
        count = None if allow_small_batch else constant_value(outputs[0].op.inputs[1])
        for output, shape in zip(outputs, [TensorShape([])] * 2 + self._shapes, strict=True):
            output.set_shape(TensorShape([count]).concatenate(shape))
        return outputs[0], outputs[1], list(outputs[2:])

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """An op after which no new key is taken. Incomplete elements can still be completed, unless cancelled."""
        return self._op("BarrierClose", name, cancel_pending_enqueues=cancel_pending_enqueues)

    def ready_size(self, name: str | None = None) -> Tensor:
        """The number of complete elements."""
        return self._op("BarrierReadySize", name)

    def incomplete_size(self, name: str | None = None) -> Tensor:
        """The number of elements that still lack a component."""
        return self._op("BarrierIncompleteSize", name)
