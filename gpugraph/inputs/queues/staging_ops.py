"""The ops of staging areas. They have no handle: each names its area by `shared_name`."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.framework import errors
from gpugraph.framework.dtypes import DType
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.inputs.handles import SHARING, byte_size, define_method, holding_signals
from gpugraph.inputs.queues.monitor import Monitor, Outputs
from gpugraph.session import deferral


class _Area(Monitor):
    """Its methods are steps: they give None while they must wait. A limit of 0 is none."""

    def __init__(self, capacity: int, memory_limit: int, dtypes: tuple[np.dtype, ...]) -> None:
        super().__init__()
        self.dtypes = dtypes
        self._capacity = capacity
        self._memory_limit = memory_limit
        self._bytes = 0

    def _admits(self, values: Sequence[np.ndarray], count: int) -> bool:
        """Count the values' bytes in, if there is room for them beside `count` elements."""
        size = sum(map(byte_size, values))
        if 0 < self._memory_limit < size:
            problem = f"Tensors of {size} bytes can never fit into a staging area of {self._memory_limit} bytes."
            raise errors.ResourceExhaustedError(None, None, problem)
        if 0 < self._capacity <= count or 0 < self._memory_limit < self._bytes + size:
            return False
        self._bytes += size
        return True

    def _released(self, values: Outputs) -> Outputs:
        self._bytes -= sum(map(byte_size, values))
        return values


class _Line(_Area):
    """First in, first out."""

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self._elements = deque[Outputs]()

    def put(self, *values: np.ndarray) -> Outputs | None:
        if not self._admits(values, len(self._elements)):
            return None
        self._elements.append(values)
        return ()

    def get(self) -> Outputs | None:
        return self._released(self._elements.popleft()) if self._elements else None

    def peek(self, index: np.ndarray) -> Outputs | None:
        if index.size != 1 or (position := index.item()) < 0:
            raise ValueError(f"The index must be one number that is not negative, but is {index}")
        return [each.copy() for each in self._elements[position]] if position < len(self._elements) else None

    def size(self) -> Outputs:
        return [np.array(len(self._elements), np.int32)]

    def clear(self) -> Outputs:
        self._elements.clear()
        self._bytes = 0
        return ()


class _Map(_Area):
    """Elements by key. Their components may come and go separately; an element is there once it has had them all."""

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self._complete: dict[int, dict[int, np.ndarray]] = {}
        self._incomplete: dict[int, dict[int, np.ndarray]] = {}

    def _positions(self, indices: np.ndarray) -> list[int]:
        positions = indices.reshape(-1).tolist()
        if positions != sorted(set(positions) & set(range(len(self.dtypes)))):
            raise ValueError(f"The indices must rise strictly and be below {len(self.dtypes)}, but are {positions}")
        return positions

    def put(self, key: np.ndarray, indices: np.ndarray, *values: np.ndarray) -> Outputs | None:
        positions = self._positions(indices)
        number = key.item()
        if [self.dtypes[each] for each in positions] != [each.dtype for each in values]:
            raise ValueError(f"The values are not of the dtypes of the components {positions}")
        earlier = self._incomplete.get(number, {})
        if twice := earlier.keys() & positions:
            raise ValueError(f"Component {min(twice)} of the key {number} has been put already")
        element = earlier | dict(zip(positions, values, strict=True))
        is_complete = len(element) == len(self.dtypes)
        if not self._admits(values, len(self._complete) if is_complete else 0):
            return None
        self._incomplete[number] = element
        if is_complete and self._complete.setdefault(number, self._incomplete.pop(number)) is not element:
            self._released(list(element.values()))  # as in TF, the first element under a key stays
        return ()

    def _components(self, number: int, indices: np.ndarray) -> Outputs | None:
        if (element := self._complete.get(number)) is None:
            return None
        positions = self._positions(indices)
        if gone := set(positions) - element.keys():
            raise ValueError(f"Tensor at index '{min(gone)}' for key '{number}' has already been removed.")
        return [element[each] for each in positions]

    def peek(self, key: np.ndarray, indices: np.ndarray) -> Outputs | None:
        values = self._components(key.item(), indices)
        return values and [each.copy() for each in values]

    def get(self, key: np.ndarray, indices: np.ndarray) -> Outputs | None:
        if (values := self._components(number := key.item(), indices)) is None:
            return None
        for position in indices.flat:
            del self._complete[number][position]
        if not self._complete[number]:
            del self._complete[number]
        return self._released(values)

    def get_any(self, indices: np.ndarray) -> Outputs | None:
        if not self._complete:
            return None
        key = np.array(self._first_key(), np.int64)
        return [key, *(self.get(key, indices) or ())]

    def _first_key(self) -> int:
        return next(iter(self._complete))

    def size(self) -> Outputs:
        return [np.array(len(self._complete), np.int32)]

    def incomplete_size(self) -> Outputs:
        return [np.array(len(self._incomplete), np.int32)]

    def clear(self) -> Outputs:
        self._complete.clear()
        self._incomplete.clear()
        self._bytes = 0
        return ()


class _OrderedMap(_Map):
    def _first_key(self) -> int:
        return min(self._complete)


def _define(
    op_type: str, inputs: str, outputs: str, kind: type[_Area], step: Callable[..., Outputs | None], **traits: str
) -> None:
    @host_kernel(op_type, waits=True, may_ask_for_gpu=True, needs=(Need.RESOURCES, Need.NODE))
    @holding_signals
    def run(xp: Namespace, *values: np.ndarray, resources: Resources, node: str, **attrs: Any) -> object:
        settings = attrs["capacity"], attrs["memory_limit"], attrs["dtypes"]
        area = resources.shared.find_or_make(
            kind, lambda: kind(*settings), attrs["shared_name"] or node, attrs["container"]
        )
        if not outputs:
            area.dtypes = attrs["dtypes"]  # an op that takes some components, and may come first, declares only theirs
        call = area.submit(lambda: step(area, *values), resources)
        if not outputs:
            deferral.complete(node, call)
            return None
        results = call.result()
        if (
            outputs.endswith("dtypes")
            and tuple(each.dtype for each in results[-len(attrs["dtypes"]) :]) != attrs["dtypes"]
        ):
            raise ValueError("The staging area holds other dtypes than this op expects")
        return results

    given = {"fake_dtypes": list[DType]} if "fake_dtypes" in inputs else {}
    declared = {"capacity": 0, "memory_limit": 0, "dtypes": list[DType], **given, **SHARING}
    define_method(op_type, inputs, outputs, declared, scalar_shape if outputs.startswith("size") else None, **traits)


_VALUES = "values: dtypes"
_PART = "key: int64, indices: int32"
_define("Stage", _VALUES, "", _Line, _Line.put, enqueues="shared_name")
_define("Unstage", "", _VALUES, _Line, _Line.get, dequeues="shared_name")
_define("StagePeek", "index: int32", _VALUES, _Line, _Line.peek, dequeues="shared_name")
_define("StageSize", "", "size: int32", _Line, _Line.size)
_define("StageClear", "", "", _Line, _Line.clear)
for _name, _kind in (("Map", _Map), ("OrderedMap", _OrderedMap)):
    _define(f"{_name}Stage", f"{_PART}, values: fake_dtypes", "", _kind, _Map.put, enqueues="shared_name")
    _define(f"{_name}Unstage", _PART, _VALUES, _kind, _Map.get, dequeues="shared_name")
    _define(
        f"{_name}UnstageNoKey", "indices: int32", f"key: int64, {_VALUES}", _kind, _Map.get_any, dequeues="shared_name"
    )
    _define(f"{_name}Peek", _PART, _VALUES, _kind, _Map.peek, dequeues="shared_name")
    _define(f"{_name}Size", "", "size: int32", _kind, _Map.size)
    _define(f"{_name}IncompleteSize", "", "size: int32", _kind, _Map.incomplete_size)
    _define(f"{_name}Clear", "", "", _kind, _Map.clear)
