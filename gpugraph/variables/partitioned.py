"""A variable that is kept in parts, and the functions that choose how many. A checkpoint holds it as one tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import register_tensor_conversion_function
from gpugraph.framework.dtypes import as_dtype
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.ops.array import core, joining
from gpugraph.variables.slices import SaveSliceInfo
from gpugraph.variables.variable import Variable

# Takes a shape and a dtype, and gives the number of parts along each axis.
Partitioner = Callable[..., list[int]]


class PartitionedVariable:
    """Variables that are consecutive slices of one along an axis. Ops see them joined, and iterating gives them."""

    def __init__(
        self,
        name: str,
        shape: ShapeLike,
        dtype: DTypeLike,
        variable_list: Sequence[Variable],
        partitions: Sequence[int],
    ) -> None:
        if not (isinstance(variable_list, list | tuple) and isinstance(partitions, list | tuple)):
            raise TypeError("variable_list and partitions must be lists or tuples.")
        self.name = name
        self.shape = as_shape(shape)
        self.dtype = as_dtype(dtype).base_dtype
        if len(partitions) != self.shape.rank or min(partitions, default=1) < 1:
            raise ValueError(f"partitions must have a positive count for each axis of {self.shape}, not {partitions}.")
        if not variable_list or any(part._save_slice_info is None for part in variable_list):
            raise ValueError(f"{name} needs parts that each know their slice of the whole.")
        self._parts = sorted(variable_list, key=lambda part: part._save_slice_info.var_offset)
        self._partitions = list(partitions)
        self._axis = next((axis for axis, count in enumerate(partitions) if count > 1), 0)

    def _get_variable_list(self) -> list[Variable]:
        return self._parts

    def _get_partitions(self) -> list[int]:
        return self._partitions

    def __iter__(self) -> Iterator[Variable]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def get_shape(self) -> TensorShape:
        """The shape of the whole."""
        return self.shape

    def as_tensor(self) -> Tensor:
        """The parts' values, joined."""
        with self._parts[0].graph.as_default(), control_dependencies(None):
            with name_scope(f"{self.name}/ConcatPartitions/"):
                whole = self._parts[0] if len(self) == 1 else joining.concat(self._parts, self._axis)
            with name_scope(None):
                return core.identity(whole, name=self.name)

    def assign(
        self,
        value: Operand | PartitionedVariable,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> list[Tensor | Operation]:
        """For each part, the op that sets it to its slice of `value`."""
        return self._update("assign", value, use_locking, name, read_value)

    def assign_add(
        self,
        value: Operand | PartitionedVariable,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> list[Tensor | Operation]:
        """For each part, the op that adds its slice of `value`."""
        return self._update("assign_add", value, use_locking, name, read_value)

    def assign_sub(
        self,
        value: Operand | PartitionedVariable,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> list[Tensor | Operation]:
        """For each part, the op that subtracts its slice of `value`."""
        return self._update("assign_sub", value, use_locking, name, read_value)

    def _update(
        self, method: str, value: Operand | PartitionedVariable, use_locking: bool, name: str | None, read_value: bool
    ) -> list[Tensor | Operation]:
        if not isinstance(value, list | PartitionedVariable):
            value = joining.split(value, [part.shape.as_list()[self._axis] for part in self], self._axis)
        return [
            getattr(part, method)(piece, use_locking, name and f"{name}_{index}", read_value)
            for index, (part, piece) in enumerate(zip(self, value, strict=True))
        ]

    def __repr__(self) -> str:
        return f"<PartitionedVariable '{self.name}' shape={self.shape} parts={len(self)}>"


register_tensor_conversion_function(PartitionedVariable, lambda value, **_: value.as_tensor())


def parts_of(value: Any) -> list[Any]:
    """The items of a list or of a partitioned variable; anything else is its own one part."""
    return list(value) if isinstance(value, list | tuple | PartitionedVariable) else [value]


def planned_parts(name: str, shape: list[int], counts: Sequence[int]) -> list[SaveSliceInfo]:
    """The slice of each part. The first parts take what is left over."""
    cut = [axis for axis, count in enumerate(counts) if count != 1]
    if len(counts) != len(shape) or len(cut) > 1 or not all(1 <= counts[axis] <= shape[axis] for axis in cut):
        raise ValueError(
            f"Cannot cut {name} of shape {shape} into {list(counts)} parts: a partitioner gives a count for each axis, "
            "from 1 to its size, and only one of them may be above 1."
        )
    axis = cut[0] if cut else 0
    length, longer = divmod(shape[axis], counts[axis])
    plans = []
    for index in range(counts[axis]):
        plan = SaveSliceInfo(name, shape, [0] * len(shape), shape)
        plan.var_offset[axis] = index * length + min(index, longer)
        plan.var_shape[axis] = length + (index < longer)
        plans.append(plan)
    return plans


def _along(axis: int, count: Callable[[int, float], int], bytes_per_string: int = 0) -> Partitioner:
    """`count` takes the axis's size and the bytes of the whole."""

    def partitioner(shape: ShapeLike, dtype: DTypeLike = dtypes.float32) -> list[int]:
        sizes = as_shape(shape).as_list()
        dtype = as_dtype(dtype).base_dtype
        if axis >= len(sizes):
            raise ValueError(f"The shape {sizes} has no axis {axis} to partition.")
        counts = [1] * len(sizes)
        total = math.prod(sizes) * (bytes_per_string if dtype is dtypes.string else dtype.size)
        counts[axis] = max(1, min(count(sizes[axis], total), sizes[axis])) if math.prod(sizes) else 1
        return counts

    return partitioner


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    """Cuts `axis` into `num_shards` parts, or into single slices if it is shorter."""
    if num_shards < 1:
        raise ValueError(f"num_shards must be positive, not {num_shards}.")
    return _along(axis, lambda size, total: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int, axis: int = 0, bytes_per_string_element: int = 16, max_shards: int | None = None
) -> Partitioner:
    """Cuts `axis` into parts of at most `max_shard_bytes`, as far as `max_shards` and the axis allow."""
    if max_shard_bytes < 1 or bytes_per_string_element < 1 or (max_shards is not None and max_shards < 1):
        raise ValueError("max_shard_bytes, bytes_per_string_element and max_shards must be positive.")

    def count(size: int, total: float) -> int:
        return min(math.ceil(size / max(1, max_shard_bytes * size // total)), max_shards or size)

    return _along(axis, count, bytes_per_string_element)


def min_max_variable_partitioner(
    max_partitions: int = 1, axis: int = 0, min_slice_size: int = 256 << 10, bytes_per_string_element: int = 16
) -> Partitioner:
    """Cuts `axis` into a part for every `min_slice_size` bytes, but into `max_partitions` at most."""
    return _along(
        axis, lambda size, total: min(math.ceil(total / min_slice_size), max_partitions), bytes_per_string_element
    )
