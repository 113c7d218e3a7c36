"""Tensors that have their values, as the body of a `py_function` gets them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.tensor import Tensor


def executing_eagerly() -> bool:
    """Whether ops run as they are made, which they do only in the body of a `py_function`."""
    return getattr(get_default_graph(), "runs_at_once", False)


class EagerTensor(Tensor):
    """An output of an op that has run. Python and NumPy treat it as its value."""

    __slots__ = ()
    _value: np.ndarray

    def numpy(self) -> Any:
        """A copy of the value: an array, or else a NumPy scalar or bytes."""
        return self._value.copy()[()]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:  # type: ignore[override]
        return np.array(self._value, dtype)

    def __bool__(self) -> bool:  # type: ignore[override]
        return bool(self._value)

    def __int__(self) -> int:
        return int(self._value.item())

    def __float__(self) -> float:
        return float(self._value.item())

    def __index__(self) -> int:
        return self._value.__index__()

    def __len__(self) -> int:
        return len(self._value)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def __format__(self, format_spec: str) -> str:
        return format(self.numpy(), format_spec)

    def __str__(self) -> str:
        return f"tf.Tensor({self.numpy()}, shape={self.shape}, dtype={self.dtype.name})"

    def __repr__(self) -> str:
        return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={self.numpy()!r}>"
