"""The values that a batch of examples has under each key. Protobuf's own parser defines how the bytes are read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter, itemgetter
from typing import TypeVar

import numpy as np

from gpugraph.devices import twinned
from gpugraph.devices.kernels.ragged import ragged_indices
from gpugraph.formats import protos

_KINDS = {"f": "float_list", "i": "int64_list", "O": "bytes_list"}
_KIND_NAMES = {"float_list": "float", "int64_list": "int64", "bytes_list": "string"}

Message = TypeVar("Message", "protos.Example", "protos.SequenceExample")
Arrays = list[np.ndarray]
Wanted = Sequence[tuple[str, np.dtype]]  # keys, each with the dtype of its values
# How many values each feature has, or MISSING; that number if it is the same for all, or else MISSING; all the values.
Values = tuple[np.ndarray, int, np.ndarray]
MISSING = -1


def parsed(message: type[Message], texts: Sequence[bytes]) -> list[Message]:
    """Messages of one type from their bytes."""
    from google.protobuf.message import DecodeError

    messages: list[Message] = []
    try:
        messages.extend(map(message.FromString, texts))
    except DecodeError:
        index = len(messages)
        raise ValueError(f"Could not parse {message.__name__} {index}, value: {texts[index][:100]!r}") from None
    return messages


def _error(key: str, names: Sequence[bytes], index: int, problem: str) -> ValueError:
    name = f"Name: {names[index].decode(errors='replace')}, " if names else ""
    return ValueError(f"{name}Key: {key}, Index: {index}.  {problem}")


def _packed_floats(feature: protos.Feature, count: int) -> bytes:
    feature.DiscardUnknownFields()
    return feature.SerializeToString()[-4 * count :] if count else b""


def _values_of(key: str, features: Sequence[protos.Feature], dtype: np.dtype, names: Sequence[bytes]) -> Values:
    kind = _KINDS[dtype.kind]
    lists = list(map(attrgetter(f"{kind}.value"), features))
    counts = list(map(len, lists))
    missing = []
    for index in [index for index, count in enumerate(counts) if not count] if 0 in counts else ():
        if (found := features[index].WhichOneof("kind")) is None:
            missing.append(index)
        elif found != kind:
            kinds = f"Data type: {_KIND_NAMES[found]} but expected type: {_KIND_NAMES[kind]}"
            raise _error(key, names, index, f"Data types don't match. {kinds}")
    if kind == "float_list":  # Python's own floats would lose denormals
        flat = np.frombuffer(bytearray().join(map(_packed_floats, features, counts)), "<f4")
    elif set(counts) == {1}:
        flat = np.fromiter(map(itemgetter(0), lists), dtype, len(counts))
    else:
        flat = np.fromiter(chain.from_iterable([values[:] for values in lists]), dtype, sum(counts))
    for index in missing:
        counts[index] = MISSING
    return np.array(counts, np.int64), counts[0] if len(set(counts)) == 1 else MISSING, flat


def map_values(maps: Sequence[Mapping[str, protos.Feature]], wanted: Wanted, names: Sequence[bytes]) -> list[Values]:
    """The values under each key of some maps of features. `names` are the examples', for messages."""
    return [_values_of(key, list(map(itemgetter(key), maps)), dtype, names) for key, dtype in wanted]


@twinned
def example_values(texts: np.ndarray, wanted: Wanted, names: Sequence[bytes]) -> list[Values]:
    """As `map_values`, for a vector of serialized Examples."""
    return map_values(list(map(attrgetter("features.feature"), parsed(protos.Example, texts.tolist()))), wanted, names)


@twinned
def feature_indices(counts: np.ndarray, total: int) -> tuple[np.ndarray, int]:
    """The row and column of each of the `total` values, and the length of the longest row."""
    return ragged_indices(np.maximum(counts, 0)), int(counts.max(initial=0))


class Column:
    """The features under one key: one for each example, or for each step of a sequence."""

    def __init__(self, key: str, values: Values, names: Sequence[bytes]) -> None:
        self._key = key
        self._counts, self._common_count, self._flat = values
        self._dtype = self._flat.dtype
        self._error = partial(_error, key, names)

    @classmethod
    def of(cls, key: str, features: Sequence[protos.Feature], dtype: np.dtype, names: Sequence[bytes]) -> Column:
        """From Feature messages."""
        return cls(key, _values_of(key, features, dtype, names), names)

    def fixed(self, shape: Sequence[int], default: np.ndarray | None) -> np.ndarray:
        """The values, with `default` for the features that are missing."""
        size = math.prod(shape)
        if self._common_count == size:
            return self._flat.reshape(len(self._counts), *shape)
        is_present = self._counts != MISSING
        missing = np.flatnonzero(~is_present).tolist()
        if missing and (default is None or not default.size):
            kind = _KIND_NAMES[_KINDS[self._dtype.kind]]
            raise self._error(
                missing[0],
                f"An example lacks the {kind} feature '{self._key}', which is required since it has no default_value.",
            )
        for index in np.flatnonzero(is_present & (self._counts != size))[:1]:
            problem = f"it has {self._counts[index]} values for the shape {shape}"
            raise self._error(index, f"Can't parse serialized Example: {problem}.")
        present = self._flat.reshape(len(self._counts) - len(missing), *shape)
        if default is None or not missing:
            return present
        values = np.full((len(self._counts), *shape), default.reshape(shape), self._dtype)
        values[is_present] = present
        return values

    def padded(self, shape: Sequence[int], padding: np.ndarray) -> np.ndarray:
        """The values as any number of blocks of `shape`, padded to the longest."""
        size = math.prod(shape)
        counts = np.maximum(self._counts, 0)
        for index in np.flatnonzero(counts % size if size else counts)[:1]:
            raise self._error(
                index, f"Can't parse serialized Example: {counts[index]} values are no multiple of {size}."
            )
        width = counts.max(initial=0)
        values = np.full((len(counts), width), padding.item(), self._dtype)
        values[np.arange(width) < counts[:, None]] = self._flat
        return values.reshape(len(counts), width // max(size, 1), *shape)

    def sparse(self) -> Arrays:
        """The parts of a SparseTensor with a row for each feature."""
        indices, width = feature_indices(self._counts, len(self._flat))
        return [indices, self._flat, np.array([len(self._counts), width], np.int64)]
