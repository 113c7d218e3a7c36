"""Checks fed values and converts them to arrays."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from gpugraph.devices import discovery, is_known_to_hold_bytes
from gpugraph.framework.arrays import as_bytes_array
from gpugraph.framework.composite import CompositeValue
from gpugraph.framework.conversion import is_tensor
from gpugraph.framework.dtypes import array_dtype
from gpugraph.framework.graph import Graph
from gpugraph.framework.locations import located
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import FeedDict
from gpugraph.session.conversions import conversion_for

_REAL_KINDS = "biuf"
_FEW = 64  # numbers, which Python goes through before NumPy has started


def flat_feeds(feed_dict: FeedDict) -> Iterator[tuple[Hashable, Any]]:
    """The pairs of a feed_dict, with tuples and composite tensors as keys taken apart."""
    for key, value in feed_dict.items():
        if isinstance(key, tuple):
            if not isinstance(value, tuple | list | np.ndarray) or len(key) != len(value):
                raise ValueError(f"The feed for the tuple {key!r} must be a sequence of {len(key)} values.")
            yield from flat_feeds(dict(zip(key, value, strict=True)))
        elif isinstance(key, CompositeValue):
            yield from zip(key._components(), key._fed(value), strict=False)
        elif (conversion := conversion_for(key)) and conversion.feed:
            yield from conversion.feed(key, value)
        else:
            yield key, value


def flat_keys(keys: Iterable[Hashable]) -> Iterator[Hashable]:
    """The keys of `flat_feeds`, before there are values."""
    for key in keys:
        if isinstance(key, CompositeValue):
            yield from key._components()
        elif (conversion := conversion_for(key)) and conversion.feed_for_partial_run:
            yield from conversion.feed_for_partial_run(key)
        else:
            yield key


@np.errstate(all="ignore")
def _cast(value: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return value.astype(dtype, copy=False)


def _has_nan(array: np.ndarray) -> bool:
    if array.size > _FEW:
        return bool(np.isnan(array).any())
    total = sum(array.ravel().tolist())  # or infinities of both signs, which only cost a closer look
    return total != total


def _as_numbers(value: Any, dtype: np.dtype) -> np.ndarray:
    try:
        return np.asarray(value, dtype)
    except ValueError:
        if not isinstance(value, list | tuple):
            raise
    # TF's NumPy took an array of one element for a number, if it stood among numbers.
    rows = [_as_numbers(row, dtype) for row in value]
    if any(row.ndim == 0 for row in rows):
        rows = [row.reshape(()) if row.size == 1 else row for row in rows]
    return np.array(rows, dtype)


class Feed:
    """One key of a feed_dict."""

    def __init__(self, graph: Graph, key: Hashable) -> None:
        try:
            self.tensor: Tensor = graph.as_graph_element(key, allow_operation=False)
        except (TypeError, ValueError, KeyError) as error:
            raise TypeError(f"A key of feed_dict stands for no tensor of this graph: {error.args[0]}") from None
        if not graph.is_feedable(self.tensor):
            raise ValueError(f"Tensor {self.tensor} may not be fed.")
        self._dtype = array_dtype(self.tensor.dtype)
        self._plain_dtype = None if self._dtype.kind == "O" else self._dtype  # arrays of it need no conversion
        self._cast_kinds = _REAL_KINDS if self._dtype.kind in _REAL_KINDS else ""  # of arrays that need only a cast
        self._accepted: tuple[int, ...] | None = None
        self.stays_on_gpu = False  # whether the run takes a CuPy array for it

    def convert(self, value: Any) -> np.ndarray | discovery.GpuArray:
        """`value` as an array of the tensor's dtype, uncopied where it is one already."""
        if type(value) is not np.ndarray:
            value = self._as_array(value)
        elif (dtype := value.dtype) is not self._plain_dtype:
            value = _cast(value, self._dtype) if dtype.kind in self._cast_kinds else self._as_array(value)
        if value.shape != self._accepted:
            if not self.tensor.shape.is_compatible_with(value.shape):
                problem = f"value of shape {value.shape} for Tensor '{self.tensor.name}'"
                raise ValueError(self._located(f"Cannot feed {problem}, which has shape '{self.tensor.shape}'"))
            self._accepted = value.shape
        return value

    def _as_array(self, value: Any) -> np.ndarray | discovery.GpuArray:
        try:
            if is_tensor(value):
                raise TypeError("A tf.Tensor has no value to feed. Feed numbers, strings, lists or arrays")
            if self._plain_dtype is None:
                strings = np.asarray(value, object)
                return strings if is_known_to_hold_bytes(strings) else as_bytes_array(strings)
            if hasattr(value, "__cuda_array_interface__"):
                on_gpu = discovery.as_gpu_array(value, self._dtype)
                return on_gpu if self.stays_on_gpu else on_gpu.get()
            with np.errstate(all="ignore"):
                array = _as_numbers(value, self._dtype)
            # NumPy turns None into NaN or False without a word.
            is_suspect = array.dtype.kind == "b" or (array.dtype.kind in "fc" and _has_nan(array))
            if is_suspect and (items := np.asarray(value)).dtype == object and any(x is None for x in items.flat):
                raise TypeError("None is not a number")
            return array
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            problem = (
                f"Cannot feed this {type(value).__name__} to the {self.tensor.dtype.name} Tensor '{self.tensor.name}'"
            )
            kind = ValueError if isinstance(error, ValueError | NotImplementedError) else TypeError
            raise kind(self._located(f"{problem}: {error}")) from None

    def _located(self, message: str) -> str:
        return located(message, self.tensor.op._built_at)
