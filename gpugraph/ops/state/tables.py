"""The hash tables that a Session keeps."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from gpugraph.devices import FailedPrecondition

Entry: TypeAlias = "bool | int | float | bytes | list[Entry]"  # a key or a value, as `tolist` gives it


class Table:
    """A table that is filled once."""

    is_mutable = False  # if it is, a pipeline may not look keys up ahead of time

    def __init__(self, key_dtype: np.dtype, value_dtype: np.dtype, value_shape: tuple[int, ...]) -> None:
        self.dtypes = key_dtype, value_dtype
        self.value_shape = value_shape
        self._items: dict[Entry, Entry] | None = None

    def check(self, key_dtype: np.dtype, value_dtype: np.dtype) -> None:
        """Refuse keys or values of other dtypes than the table's."""
        if (key_dtype, value_dtype) != self.dtypes:
            raise ValueError("The table maps {} to {}, not {} to {}".format(*self.dtypes, key_dtype, value_dtype))

    def size(self) -> int:
        """The number of entries."""
        return len(self._items or ())

    def load(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Give the table all its entries."""
        if not keys.size:
            raise ValueError("A static table needs at least one entry, but its keys and values are empty")
        items: dict[Entry, Entry] = {}
        for key, value in self._pairs(keys, values):
            if items.setdefault(key, value) is not value and items[key] != value:
                raise FailedPrecondition(
                    f"The table's key {key!r} is given two different values: {items[key]!r} and {value!r}"
                )
        if self._items not in (None, items):
            raise FailedPrecondition("The table is already initialized, and this initializer holds different data.")
        self._items = items

    def find(self, keys: np.ndarray, default: np.ndarray) -> np.ndarray:
        """The value of each key, or `default`."""
        items, missing = self._filled(), default.tolist()
        found = [items.get(key, missing) for key in keys.reshape(-1).tolist()]
        return np.array(found, default.dtype).reshape(keys.shape + self.value_shape)

    def export(self) -> list[np.ndarray]:
        """The keys and the values, as `load` takes them."""
        items = self._filled()
        values = np.array(list(items.values()), self.dtypes[1]).reshape(len(items), *self.value_shape)
        return [np.array(list(items), self.dtypes[0]), values]

    def insert(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Set the value of each key."""
        raise NotImplementedError("A static table cannot be changed. Use a MutableHashTable.")

    def remove(self, keys: np.ndarray) -> None:
        """Take out those of the keys that are present."""
        raise NotImplementedError("A static table cannot be changed. Use a MutableHashTable.")

    def _filled(self) -> dict[Entry, Entry]:
        if self._items is None:
            raise FailedPrecondition("Table not initialized. Run tf.tables_initializer() first.")
        return self._items

    def _check_values(self, batch_shape: tuple[int, ...], values: np.ndarray) -> None:
        if values.shape != (wanted := batch_shape + self.value_shape):
            raise ValueError(f"Expected shape {list(wanted)} for value, got {list(values.shape)}")

    def _pairs(self, keys: np.ndarray, values: np.ndarray) -> Iterable[tuple[Entry, Entry]]:
        self._check_values(keys.shape, values)
        return zip(keys.reshape(-1).tolist(), values.reshape(keys.size, *self.value_shape).tolist(), strict=True)


class MutableTable(Table):
    """A table that starts empty and can be changed."""

    is_mutable = True

    def __init__(self, key_dtype: np.dtype, value_dtype: np.dtype, value_shape: tuple[int, ...]) -> None:
        if len(value_shape) > 1:
            raise ValueError(f"The default value must be a scalar or a vector, but has shape {list(value_shape)}")
        super().__init__(key_dtype, value_dtype, value_shape)
        self._items = {}

    def load(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Replace all the entries."""
        self._items = dict(self._pairs(keys, values))

    def insert(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Set the value of each key."""
        self._filled().update(self._pairs(keys, values))

    def remove(self, keys: np.ndarray) -> None:
        """Take out those of the keys that are present."""
        items = self._filled()
        for key in keys.reshape(-1).tolist():
            items.pop(key, None)
