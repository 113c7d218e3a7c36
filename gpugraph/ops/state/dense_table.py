"""A mutable table with open addressing, whose keys may be vectors.

Its buckets are what a checkpoint holds, and TF goes on probing them. So each key lies where TF would put it.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Resources, host_kernel
from gpugraph.devices.kernels.strings.hashes import murmur64
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.state.lookup import LookupInterface, MutableHashTable
from gpugraph.ops.state.table_ops import TABLE_ATTRS, TABLE_NEEDS, opened
from gpugraph.ops.state.tables import Table

_GOLDEN = 0x9E3779B97F4A7800


def _hashes(keys: np.ndarray) -> np.ndarray:
    """One for each row."""
    columns = (murmur64(keys) if keys.dtype == object else keys.astype(np.uint64)).T
    if len(columns) == 1:
        return columns[0]
    total = np.zeros(len(keys), np.uint64)
    for column in columns:
        total = total ^ (column + _GOLDEN + (total << 10) + (total >> 4))
    return total


def _hashable(keys: np.ndarray) -> list[Hashable]:
    return keys[:, 0].tolist() if keys.shape[1] == 1 else list(map(tuple, keys.tolist()))


class _DenseTable(Table):
    is_mutable = True

    def __init__(self, marks: tuple[np.ndarray, ...], attrs: Mapping[str, Any]) -> None:
        """`marks` are the key of an empty bucket and, unless nothing can be removed, that of an emptied one."""
        super().__init__(attrs["key_dtype"], attrs["value_dtype"], attrs["value_shape"])
        self._key_shape = marks[0].shape
        self._max_load = attrs["max_load_factor"]
        count = attrs["initial_num_buckets"]
        if marks[0].ndim > 1 or len(self.value_shape) > 1 or marks[-1].shape != self._key_shape:
            raise ValueError("Keys and values must be scalars or vectors, and empty_key and deleted_key of one shape")
        if len(marks) == 2 and np.array_equal(*marks):
            raise ValueError("empty_key and deleted_key must differ")
        if not 0 < self._max_load < 1:
            raise ValueError(f"max_load_factor must be between 0 and 1, not {self._max_load}")
        self._marks = np.stack(marks).reshape(len(marks), -1)
        self._allocate(count)

    def _allocate(self, count: int) -> None:
        if count < 4 or count & (count - 1):
            raise ValueError(f"The number of buckets must be a power of 2 and at least 4, not {count}")
        self._keys = np.tile(self._marks[0], (count, 1))
        blank = b"" if self.dtypes[1].kind == "O" else 0
        self._values = np.full((count, math.prod(self.value_shape)), blank, self.dtypes[1])
        self._buckets: dict[Hashable, int] = {}  # by key, so that only a new key needs probing
        self._taken: set[int] = set()

    def _is_mark(self, keys: np.ndarray) -> np.ndarray:
        return (keys[:, None] == self._marks).all(2).any(1)

    def _rows(self, keys: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
        """The keys as a matrix, and the shape of the batch."""
        batch_rank = keys.ndim - len(self._key_shape)
        if batch_rank < 0 or keys.shape[batch_rank:] != self._key_shape:
            raise ValueError(f"Keys of shape {list(keys.shape)} must end in the key shape {list(self._key_shape)}")
        rows = keys.reshape(-1, self._marks.shape[1])
        if self._is_mark(rows).any():
            raise ValueError("Neither the empty_key nor the deleted_key can be used as a key")
        return rows, keys.shape[:batch_rank]

    def _place(self, keys: np.ndarray, values: np.ndarray) -> None:
        mask = len(self._keys) - 1
        places = []
        for key, bucket in zip(_hashable(keys), (_hashes(keys) & mask).tolist(), strict=True):
            if key not in self._buckets:
                probes = 0
                while bucket in self._taken:
                    probes += 1
                    bucket = (bucket + probes) & mask
                self._buckets[key] = bucket
                self._taken.add(bucket)
            places.append(self._buckets[key])
        self._keys[places] = keys
        self._values[places] = values

    def size(self) -> int:
        return len(self._buckets)

    def insert(self, keys: np.ndarray, values: np.ndarray) -> None:
        rows, batch_shape = self._rows(keys)
        self._check_values(batch_shape, values)
        count = len(self._keys)
        while self.size() + len(rows) > count * self._max_load:
            count *= 2
        if count > len(self._keys):
            kept = sorted(self._taken)
            old = self._keys[kept], self._values[kept]
            self._allocate(count)
            self._place(*old)
        self._place(rows, values.reshape(len(rows), self._values.shape[1]))

    def remove(self, keys: np.ndarray) -> None:
        freed = [self._buckets.pop(key) for key in _hashable(self._rows(keys)[0]) if key in self._buckets]
        self._taken.difference_update(freed)
        self._keys[freed] = self._marks[-1]

    def find(self, keys: np.ndarray, default: np.ndarray) -> np.ndarray:
        rows, batch_shape = self._rows(keys)
        places = np.array([self._buckets.get(key, -1) for key in _hashable(rows)], np.intp)
        found = np.where(places[:, None] < 0, default.reshape(-1), self._values[places])
        return found.reshape(batch_shape + self.value_shape)

    def export(self) -> list[np.ndarray]:
        return [self._keys.copy(), self._values.copy()]

    def load(self, keys: np.ndarray, values: np.ndarray) -> None:
        count = len(keys) if keys.ndim else 0
        if (keys.shape, values.shape) != ((count, self._keys.shape[1]), (count, self._values.shape[1])):
            raise ValueError(f"Buckets of shapes {list(keys.shape)} and {list(values.shape)} do not fit this table")
        self._allocate(count)
        self._keys[...] = keys
        self._values[...] = values
        taken = np.flatnonzero(~self._is_mark(keys)).tolist()
        self._buckets = dict(zip(_hashable(keys[taken]), taken, strict=True))
        self._taken = set(taken)


@host_kernel("MutableDenseHashTableV2", needs=TABLE_NEEDS)
def _open(xp: Namespace, *marks: np.ndarray, resources: Resources, node: str, **attrs: Any) -> np.ndarray:
    return np.array(opened(resources, partial(_DenseTable, marks, attrs), node, attrs), object)


define(
    "MutableDenseHashTableV2",
    "empty_key: key_dtype, deleted_key: key_dtype",
    "table_handle: resource",
    {**TABLE_ATTRS, "value_shape": TensorShape([]), "initial_num_buckets": 1 << 17, "max_load_factor": 0.8},
    shape=scalar_shape,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)


class DenseHashTable(MutableHashTable):
    """A mutable table whose keys are scalars or vectors, like `empty_key`. That and `deleted_key` cannot be keys.

    `export` gives all the buckets, among them the empty ones.
    """

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: Operand,
        empty_key: Operand,
        deleted_key: Operand,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
    ) -> None:
        LookupInterface.__init__(self, key_dtype, value_dtype)
        self.default_value = convert_to_tensor(default_value, self.value_dtype, "default_value")
        handle = make_tensor(
            "MutableDenseHashTableV2",
            convert_to_tensor(empty_key, self.key_dtype, "empty_key"),
            convert_to_tensor(deleted_key, self.key_dtype, "deleted_key"),
            value_dtype=self.value_dtype,
            value_shape=self.default_value.shape,
            initial_num_buckets=initial_num_buckets,
            use_node_name_sharing=checkpoint,
            name=name,
        )
        self._adopt(handle, name, checkpoint)

    def insert_or_assign(self, keys: Operand, values: Operand, name: str | None = None) -> Operation:
        """The same as `insert`."""
        return self.insert(keys, values, name)

    def erase(self, keys: Operand, name: str | None = None) -> Operation:
        """The same as `remove`."""
        return self.remove(keys, name)
