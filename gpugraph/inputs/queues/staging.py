"""Staging areas, which carry tensors from one run to a later one. The tensors wait on the host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import as_dtype
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, as_shape
from gpugraph.framework.types import Operand
from gpugraph.inputs.queues.queues import DTypes, Shapes, Values, as_list
from gpugraph.ops.array.core import identity, no_op

Indices = Sequence[int] | Sequence[str] | None


class BaseStagingArea:
    """What both kinds have. `capacity` counts elements and `memory_limit` bytes; a `put` waits for room."""

    def __init__(
        self,
        dtypes: DTypes,
        shapes: Shapes = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        if not isinstance(shared_name, str | None):
            raise ValueError(f"shared_name must be a string, not {shared_name!r}.")
        self.name = shared_name or get_default_graph().unique_name(type(self).__name__)
        self.dtypes = [as_dtype(each).base_dtype for each in as_list(dtypes)]
        self.shapes = [UNKNOWN] * len(self.dtypes) if shapes is None else [as_shape(each) for each in as_list(shapes)]
        self.names = names
        self.capacity = capacity
        self.memory_limit = memory_limit
        if len(self.shapes) != len(self.dtypes) or (names is not None and len(names) != len(self.dtypes)):
            raise ValueError("A staging area needs as many shapes and names, if it has any, as dtypes.")
        with name_scope(f"{self.name}_root"):
            self._root = no_op()

    def _op(self, op_type: str, *inputs: Operand, name: str, **attrs: Any) -> Any:
        settings = {"capacity": self.capacity, "memory_limit": self.memory_limit, "dtypes": self.dtypes}
        with colocate_with(self._root):
            return apply_op(op_type, *inputs, name=name, shared_name=self.name, **settings | attrs)

    def _components(self, values: Any, indices: Sequence[int] | None) -> tuple[list[Tensor], Sequence[int]]:
        """The tensors to put, and which components they are."""
        if isinstance(values, Mapping) != bool(self.names):
            raise ValueError("A staging area takes a dictionary if it has names, and only then.")
        if self.names:
            indices = self._positions(list(values))
            values = [values[self.names[index]] for index in indices]
        if indices is None or len(indices) != len(values := as_list(values)):
            raise ValueError(f"Each value needs an index, but the indices are {indices} for the values {values}.")
        tensors = []
        for value, index in zip(values, indices, strict=True):
            tensors.append(convert_to_tensor(value, self.dtypes[index], f"component_{index}"))
            tensors[-1].shape.assert_is_compatible_with(self.shapes[index])
        return tensors, indices

    def _positions(self, indices: Indices) -> list[int]:
        known: Sequence[Any] = range(len(self.dtypes))
        if indices is None:
            return list(known)
        if not isinstance(indices, list | tuple):
            raise TypeError(f"indices must be a list of numbers or of names, not {indices!r}.")
        known = (self.names or ()) if indices and isinstance(indices[0], str) else known
        if not indices or any(each not in known for each in indices):
            raise ValueError(f"Expected some of the components {list(known)}, not {indices}.")
        return sorted(map(known.index, indices))

    def _local(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """The tensors, on the device of the code that asks for them."""
        is_here = no_op().device == self._root.device
        return [each if is_here else identity(each) for each in tensors]

    def _element(self, tensors: Sequence[Tensor], positions: Sequence[int]) -> Any:
        tensors = self._local(tensors)
        for tensor, index in zip(tensors, positions, strict=True):
            tensor.set_shape(self.shapes[index])
        return dict(zip((self.names[index] for index in positions), tensors, strict=True)) if self.names else tensors


class StagingArea(BaseStagingArea):
    """Elements leave in the order in which they came. Each is a list of tensors, or a dict if there are `names`."""

    def put(self, values: Values, name: str | None = None) -> Operation:
        """An op that adds an element."""
        with name_scope(name, f"{self.name}_put", [self._root]) as scope:
            tensors, positions = self._components(values, self._positions(None))
            if len(positions) < len(self.dtypes):
                raise ValueError(f"An element needs all of {self.names}.")
            return self._op("Stage", tensors, name=scope)

    def get(self, name: str | None = None) -> Any:
        """Takes the oldest element out, and waits if there is none."""
        return self._element(self._op("Unstage", name=name or f"{self.name}_get"), self._positions(None))

    def peek(self, index: Operand, name: str | None = None) -> Any:
        """The element at `index`, which stays. It waits until there is one."""
        return self._element(self._op("StagePeek", index, name=name or f"{self.name}_peek"), self._positions(None))

    def size(self, name: str | None = None) -> Tensor:
        """The number of elements."""
        return self._op("StageSize", name=name or f"{self.name}_size")

    def clear(self, name: str | None = None) -> Operation:
        """An op that drops all elements."""
        return self._op("StageClear", name=name or f"{self.name}_clear")


class MapStagingArea(BaseStagingArea):
    """Elements under int64 keys. With `indices`, only some of an element's components are put or taken."""

    def __init__(
        self,
        dtypes: DTypes,
        shapes: Shapes = None,
        names: Sequence[str] | None = None,
        shared_name: str | None = None,
        ordered: bool = False,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        super().__init__(dtypes, shapes, names, shared_name, capacity, memory_limit)
        self._kind = "OrderedMap" if ordered else "Map"

    def put(
        self, key: Operand, vals: Values, indices: Sequence[int] | None = None, name: str | None = None
    ) -> Operation:
        """An op that adds components under `key`. The element can be taken once it has them all."""
        with name_scope(name, f"{self.name}_put", [self._root]) as scope:
            tensors, positions = self._components(vals, indices)
            return self._op(f"{self._kind}Stage", key, positions, tensors, name=scope)

    def _taken(self, action: str, keys: list[Operand], indices: Indices, name: str) -> tuple[list[Tensor], list[int]]:
        positions = self._positions(indices)
        dtypes = [self.dtypes[index] for index in positions]
        return self._op(f"{self._kind}{action}", *keys, positions, dtypes=dtypes, name=name), positions

    def peek(self, key: Operand, indices: Indices = None, name: str | None = None) -> Any:
        """The element under `key`, which stays. It waits until there is one."""
        return self._element(*self._taken("Peek", [key], indices, name or f"{self.name}_pop"))

    def get(self, key: Operand | None = None, indices: Indices = None, name: str | None = None) -> tuple[Operand, Any]:
        """A key and its element, taken out. Without `key`, the smallest if the area is `ordered`, and else any."""
        if key is not None:
            return key, self._element(*self._taken("Unstage", [key], indices, name or f"{self.name}_get"))
        (found, *tensors), positions = self._taken("UnstageNoKey", [], indices, name or f"{self.name}_get_nokey")
        return self._local([found])[0], self._element(tensors, positions)

    def size(self, name: str | None = None) -> Tensor:
        """The number of complete elements."""
        return self._op(f"{self._kind}Size", name=name or f"{self.name}_size")

    def incomplete_size(self, name: str | None = None) -> Tensor:
        """The number of elements that still lack a component."""
        return self._op(f"{self._kind}IncompleteSize", name=name or f"{self.name}_incomplete_size")

    def clear(self, name: str | None = None) -> Operation:
        """An op that drops all elements."""
        return self._op(f"{self._kind}Clear", name=name or f"{self.name}_clear")
