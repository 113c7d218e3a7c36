"""A ragged tensor's value, as it is fed and fetched."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np


class RaggedTensorValue:
    """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`. The values are an array, or another of these."""

    def __init__(self, values: np.ndarray | RaggedTensorValue, row_splits: np.ndarray) -> None:
        if not (
            isinstance(row_splits, np.ndarray) and row_splits.dtype in (np.int32, np.int64) and row_splits.ndim == 1
        ):
            raise TypeError("row_splits must be a NumPy vector of int32 or int64.")
        if not isinstance(values, np.ndarray | RaggedTensorValue):
            raise TypeError("A RaggedTensorValue keeps its `values` in an ndarray, or in another RaggedTensorValue.")
        if isinstance(values, RaggedTensorValue) and values.row_splits.dtype != row_splits.dtype:
            raise ValueError("The row_splits differ in dtype from those of the nested `values`.")
        self._values = values
        self._row_splits = row_splits

    @property
    def values(self) -> np.ndarray | RaggedTensorValue:
        return self._values

    @property
    def row_splits(self) -> np.ndarray:
        return self._row_splits

    @property
    def dtype(self) -> np.dtype:
        return self.flat_values.dtype

    @property
    def flat_values(self) -> np.ndarray:
        """The innermost values."""
        return self.values.flat_values if isinstance(self.values, RaggedTensorValue) else self.values

    @property
    def nested_row_splits(self) -> tuple[np.ndarray, ...]:
        """The splits of each ragged dimension, from the outermost in."""
        return self.row_splits, *getattr(self.values, "nested_row_splits", ())

    @property
    def ragged_rank(self) -> int:
        return len(self.nested_row_splits)

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The sizes, with None for each ragged dimension."""
        return len(self.row_splits) - 1, None, *self.values.shape[1:]

    def to_list(self) -> list[Any]:
        """The value as nested lists."""
        items = self.values.to_list() if isinstance(self.values, RaggedTensorValue) else self.values.tolist()
        return [items[start:end] for start, end in pairwise(self.row_splits.tolist())]

    def __str__(self) -> str:
        return f"<tf.RaggedTensorValue {self.to_list()}>"

    def __repr__(self) -> str:
        return f"tf.RaggedTensorValue(values={self.values!r}, row_splits={self.row_splits!r})"
