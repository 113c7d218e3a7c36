"""The ops that parse Example and SequenceExample messages. Protobuf's own parser reads the bytes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.formats import protos
from gpugraph.framework.dtypes import DType, float32, int64, string
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike, Size

FEATURE_DTYPES = Attr(list[DType], [], frozenset({float32, int64, string}))

_SHAPES = Attr(list[TensorShape], [])
_KINDS = {"f": "float_list", "i": "int64_list", "O": "bytes_list"}
_KIND_NAMES = {"float_list": "float", "int64_list": "int64", "bytes_list": "string"}
_LONG_LIST = 16  # from here on, floats are quicker taken from their bytes than one by one

Message = TypeVar("Message", "protos.Example", "protos.SequenceExample")
Arrays = list[np.ndarray]
DTypes = tuple[np.dtype, ...]
Sizes = tuple[int, ...]  # in a dense feature's, the first may be None


def _parsed(message: type[Message], texts: Sequence[bytes]) -> list[Message]:
    from google.protobuf.message import DecodeError

    messages: list[Message] = []
    try:
        messages.extend(map(message.FromString, texts))
    except DecodeError:
        index = len(messages)
        raise ValueError(f"Could not parse {message.__name__} {index}, value: {texts[index][:100]!r}") from None
    return messages


class _Column:
    """The Feature messages under one key: one for each example, or for each step of a sequence."""

    def __init__(
        self, key: str, features: Sequence[protos.Feature], dtype: np.dtype, names: Sequence[bytes] = ()
    ) -> None:
        self._key = key
        self._features = features
        self._dtype = dtype
        self._names = names
        self._kind = _KINDS[dtype.kind]
        self._values = list(map(attrgetter(f"{self._kind}.value"), features))
        self._counts = list(map(len, self._values))
        empty = [index for index, count in enumerate(self._counts) if not count] if 0 in self._counts else ()
        self._missing = list(filter(self._is_missing, empty))

    def fixed(self, shape: Sequence[int], default: np.ndarray | None) -> np.ndarray:
        """The values, with `default` for the features that are missing."""
        size = math.prod(shape)
        missing = set(self._missing)
        if missing and (default is None or not default.size):
            kind = _KIND_NAMES[self._kind]
            raise self._error(
                min(missing),
                f"An example lacks the {kind} feature '{self._key}', which is required since it has no default_value.",
            )
        for index, count in enumerate(self._counts if set(self._counts) != {size} else ()):
            if count != size and index not in missing:
                raise self._error(
                    index, f"Can't parse serialized Example: it has {count} values for the shape {shape}."
                )
        present = self._flat().reshape(len(self._counts) - len(missing), *shape)
        if default is None or not missing:
            return present
        values = np.full((len(self._counts), *shape), default.reshape(shape), self._dtype)
        values[np.delete(np.arange(len(values)), self._missing)] = present
        return values

    def padded(self, shape: Sequence[int], padding: np.ndarray) -> np.ndarray:
        """The values as any number of blocks of `shape`, padded to the longest."""
        size = math.prod(shape)
        counts = np.array(self._counts, np.int64)
        for index in np.flatnonzero(counts % size if size else counts)[:1]:
            raise self._error(
                index, f"Can't parse serialized Example: {counts[index]} values are no multiple of {size}."
            )
        width = counts.max(initial=0)
        values = np.full((len(counts), width), padding.item(), self._dtype)
        values[np.arange(width) < counts[:, None]] = self._flat()
        return values.reshape(len(counts), width // max(size, 1), *shape)

    def sparse(self) -> Arrays:
        """The parts of a SparseTensor with a row for each feature."""
        counts = np.array(self._counts, np.int64)
        rows = np.repeat(np.arange(len(counts), dtype=np.int64), counts)
        columns = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        return [np.stack([rows, columns], 1), self._flat(), np.array([len(counts), counts.max(initial=0)], np.int64)]

    def _is_missing(self, index: int) -> bool:
        kind = self._features[index].WhichOneof("kind")
        if kind not in (None, self._kind):
            kinds = f"Data type: {_KIND_NAMES[kind]} but expected type: {_KIND_NAMES[self._kind]}"
            raise self._error(index, f"Data types don't match. {kinds}")
        return kind is None

    def _flat(self) -> np.ndarray:
        total = sum(self._counts)
        if self._kind == "float_list" and total > _LONG_LIST * len(self._counts):
            return np.frombuffer(bytearray().join(map(_packed_floats, self._features, self._counts)), "<f4")
        if total == len(self._counts) and 0 not in self._counts:
            return np.fromiter(map(itemgetter(0), self._values), self._dtype, total)
        return np.fromiter(chain.from_iterable([values[:] for values in self._values]), self._dtype, total)

    def _error(self, index: int, problem: str) -> ValueError:
        name = f"Name: {self._names[index].decode(errors='replace')}, " if self._names else ""
        return ValueError(f"{name}Key: {self._key}, Index: {index}.  {problem}")


def _packed_floats(feature: protos.Feature, count: int) -> bytes:
    feature.DiscardUnknownFields()
    return feature.SerializeToString()[-4 * count :] if count else b""


def _read(
    feature_maps: Sequence[Mapping[str, protos.Feature]],
    sparse: Sequence[tuple[str, np.dtype]],
    dense: Sequence[tuple[str, Sizes, np.ndarray]],
    names: Sequence[bytes] = (),
) -> tuple[list[Arrays], Arrays]:
    """The parts of each sparse feature, and each dense one, for a batch of examples."""

    def column(key: str, dtype: np.dtype) -> _Column:
        return _Column(key, list(map(itemgetter(key), feature_maps)), dtype, names)

    def dense_values(key: str, shape: Sizes, default: np.ndarray) -> np.ndarray:
        sizes = list(shape)
        values = column(key, default.dtype)
        return values.padded(sizes[1:], default) if sizes[:1] == [None] else values.fixed(sizes, default)

    return [column(key, dtype).sparse() for key, dtype in sparse], [dense_values(*each) for each in dense]


def _outputs(sparse: list[Arrays], dense: Arrays) -> Arrays:
    """In the order of the ops' outputs."""
    return [*chain.from_iterable(zip(*sparse, strict=True)), *dense]


def _outputs_of_first(sparse: list[Arrays], dense: Arrays) -> Arrays:
    single = [[indices[:, 1:], values, shape[1:]] for indices, values, shape in sparse]
    return _outputs(single, [values[0, ...] for values in dense])


def _examples(texts: np.ndarray) -> list[Mapping[str, protos.Feature]]:
    return list(map(attrgetter("features.feature"), _parsed(protos.Example, texts.reshape(-1).tolist())))


def _require_rank(serialized: np.ndarray, rank: int) -> None:
    if serialized.ndim != rank:
        raise ValueError(
            f"Expected serialized to be a {'vector' if rank else 'scalar'}, got shape {list(serialized.shape)}"
        )


def _keys(values: Iterator[np.ndarray], count: int) -> list[str]:
    return [key.item().decode() for key in islice(values, count)]


def _parse_each(
    xp: Namespace,
    serialized: np.ndarray,
    *defaults: np.ndarray,
    sparse_keys: tuple[str, ...],
    dense_keys: tuple[str, ...],
    dense_shapes: tuple[Sizes, ...],
) -> Arrays:
    if sparse_keys or any(None in shape for shape in dense_shapes):
        raise NotImplementedError("the features' shapes are not fixed")
    _require_rank(serialized, 1)
    return _read(_examples(serialized), (), list(zip(dense_keys, dense_shapes, defaults, strict=True)))[1]


@host_kernel("ParseSingleExample", for_many=_parse_each)
def _parse_one(
    xp: Namespace,
    serialized: np.ndarray,
    *defaults: np.ndarray,
    sparse_keys: tuple[str, ...],
    sparse_types: DTypes,
    dense_keys: tuple[str, ...],
    dense_shapes: tuple[Sizes, ...],
) -> Arrays:
    _require_rank(serialized, 0)
    sparse = list(zip(sparse_keys, sparse_types, strict=True))
    dense = list(zip(dense_keys, dense_shapes, defaults, strict=True))
    return _outputs_of_first(*_read(_examples(serialized), sparse, dense))


@host_kernel("ParseExample")
def _parse_batch(
    xp: Namespace,
    serialized: np.ndarray,
    names: np.ndarray,
    *others: np.ndarray,
    Nsparse: int,
    Ndense: int,
    sparse_types: DTypes,
    dense_shapes: tuple[Sizes, ...],
) -> Arrays:
    _require_rank(serialized, 1)
    if names.size and names.shape != serialized.shape:
        raise ValueError(
            f"There are {names.size} names for {serialized.size} serialized examples. Give one for each, or none."
        )
    rest = iter(others)
    sparse = list(zip(_keys(rest, Nsparse), sparse_types, strict=True))
    dense = list(zip(_keys(rest, Ndense), dense_shapes, rest, strict=True))
    return _outputs(*_read(_examples(serialized), sparse, dense, names.tolist()))


@host_kernel("ParseSingleSequenceExample")
def _parse_sequence(
    xp: Namespace,
    serialized: np.ndarray,
    may_be_missing: np.ndarray,
    *others: np.ndarray,
    Ncontext_sparse: int,
    Ncontext_dense: int,
    Nfeature_list_sparse: int,
    Nfeature_list_dense: int,
    context_sparse_types: DTypes,
    context_dense_shapes: tuple[Sizes, ...],
    feature_list_sparse_types: DTypes,
    feature_list_dense_types: DTypes,
    feature_list_dense_shapes: tuple[Sizes, ...],
) -> Arrays:
    _require_rank(serialized, 0)
    (example,) = _parsed(protos.SequenceExample, [serialized.item()])
    lists = example.feature_lists.feature_list
    debug_name = others[-1].item()
    names = [debug_name] if debug_name else []
    rest = iter(others[:-1])
    sparse_keys = _keys(rest, Ncontext_sparse)
    dense_keys = _keys(rest, Ncontext_dense)
    sparse_lists = _keys(rest, Nfeature_list_sparse)
    dense_lists = _keys(rest, Nfeature_list_dense)

    def column(key: str, dtype: np.dtype) -> _Column:
        return _Column(key, lists[key].feature, dtype, names * len(lists[key].feature))

    for key in dense_lists:
        if key not in lists and key.encode() not in may_be_missing.tolist():
            raise ValueError(
                f"The example lacks the required feature list '{key}'. Set allow_missing=True to read it as empty."
            )
    sparse = list(zip(sparse_keys, context_sparse_types, strict=True))
    dense = list(zip(dense_keys, context_dense_shapes, rest, strict=True))
    steps = zip(dense_lists, feature_list_dense_types, feature_list_dense_shapes, strict=True)
    return _outputs_of_first(*_read([example.context.feature], sparse, dense, names)) + _outputs(
        [column(*each).sparse() for each in zip(sparse_lists, feature_list_sparse_types, strict=True)],
        [column(key, dtype).fixed(list(shape), None) for key, dtype, shape in steps],
    )


class _Lists:
    """The feature lists under one key, for a batch of SequenceExamples."""

    def __init__(
        self, key: str, examples: Sequence[protos.SequenceExample], dtype: np.dtype, names: list[bytes]
    ) -> None:
        lists = [example.feature_lists.feature_list[key].feature for example in examples]
        self.lengths = np.array(list(map(len, lists)), np.int64)
        self._is_step = np.arange(self.lengths.max(initial=0)) < self.lengths[:, None]
        step_names = [name for name, steps in zip(names, lists, strict=False) for _ in steps]
        self._steps = _Column(key, list(chain.from_iterable(lists)), dtype, step_names)

    def dense(self, shape: Sizes) -> np.ndarray:
        """The values, padded with zeros or empty strings to the longest list."""
        steps = self._steps.fixed(list(shape), None)
        values = np.full(self._is_step.shape + shape, b"" if steps.dtype == object else 0, steps.dtype)
        values[self._is_step] = steps
        return values

    def sparse(self) -> Arrays:
        """The parts of a SparseTensor whose axes are the example, the step and the value."""
        indices, values, shape = self._steps.sparse()
        indices = np.column_stack([np.argwhere(self._is_step)[indices[:, 0]], indices[:, 1]])
        return [indices, values, np.array([*self._is_step.shape, shape[1]], np.int64)]


@host_kernel("ParseSequenceExample")
def _parse_sequences(
    xp: Namespace, serialized: np.ndarray, debug_names: np.ndarray, *defaults: np.ndarray, **attrs: Any
) -> Arrays:
    def described(group: str, *fields: str) -> list[Any]:
        return list(zip(*(attrs[f"{group}_{field}"] for field in ("keys", *fields)), strict=True))

    _require_rank(serialized, 1)
    if debug_names.size and debug_names.shape != serialized.shape:
        raise ValueError(f"There are {debug_names.size} names for {serialized.size} examples")
    names = debug_names.reshape(-1).tolist()
    examples = _parsed(protos.SequenceExample, serialized.tolist())
    for key in sorted(set(attrs["feature_list_dense_keys"]) - set(attrs["feature_list_dense_missing_assumed_empty"])):
        for index, example in enumerate(examples):
            if key not in example.feature_lists.feature_list:
                problem = f"Example {index} lacks the required feature list '{key}'."
                raise ValueError(f"{problem} Set allow_missing=True?")
    dense = list(zip(attrs["context_dense_keys"], attrs["context_dense_shapes"], defaults, strict=True))
    context = _read([each.context.feature for each in examples], described("context_sparse", "types"), dense, names)
    sparse = [_Lists(key, examples, dtype, names).sparse() for key, dtype in described("feature_list_sparse", "types")]
    lists = [
        (_Lists(key, examples, dtype, names), shape)
        for key, dtype, shape in described("feature_list_dense", "types", "shapes")
    ]
    steps = _outputs(sparse, [each.dense(shape) for each, shape in lists])
    return [*_outputs(*context), *steps, *(each.lengths for each, _ in lists)]


def _shapes(
    leading: Sequence[Size], sparse_types: Sequence[DType], dense_shapes: Sequence[TensorShape]
) -> list[ShapeLike]:
    rank = len(leading) + 1
    count = len(sparse_types)
    dense = [TensorShape(leading).concatenate(shape) for shape in dense_shapes]
    return [*[[None, rank]] * count, *[[None]] * count, *[[rank]] * count, *dense]


def _example_shapes(op: Operation) -> list[ShapeLike]:
    leading = list(sizes_of_rank(op.inputs[0], int(op.type == "ParseExample")))
    return _shapes(leading, op.attrs["sparse_types"], op.attrs["dense_shapes"])


def _sequence_shapes(op: Operation) -> list[ShapeLike]:
    attrs = op.attrs
    batch = list(sizes_of_rank(op.inputs[0], int(op.type == "ParseSequenceExample")))
    context = _shapes(batch, attrs["context_sparse_types"], attrs["context_dense_shapes"])
    lists = _shapes([*batch, None], attrs["feature_list_sparse_types"], attrs["feature_list_dense_shapes"])
    lengths: list[ShapeLike] = [batch] * attrs["Nfeature_list_dense"] if batch else []
    return context + lists + lengths


def _declared_outputs(prefix: str, count: str, dense_types: str) -> str:
    return (
        f"{prefix}sparse_indices: {count}*int64, {prefix}sparse_values: {prefix}sparse_types, "
        f"{prefix}sparse_shapes: {count}*int64, {prefix}dense_values: {dense_types}"
    )


_EXAMPLE_ATTRS = {"sparse_types": FEATURE_DTYPES, "Tdense": FEATURE_DTYPES, "dense_shapes": _SHAPES}
_SEQUENCE_KEYS = ("context_sparse", "context_dense", "feature_list_sparse", "feature_list_dense")
_SEQUENCE_OUTPUTS = ", ".join(
    [
        _declared_outputs("context_", "Ncontext_sparse", "Tcontext_dense"),
        _declared_outputs("feature_list_", "Nfeature_list_sparse", "feature_list_dense_types"),
    ]
)
_SEQUENCE_ATTRS = {
    **{f"N{each}": 0 for each in _SEQUENCE_KEYS},
    **dict.fromkeys(("context_sparse_types", "Tcontext_dense"), FEATURE_DTYPES),
    **dict.fromkeys(("feature_list_sparse_types", "feature_list_dense_types"), FEATURE_DTYPES),
    **dict.fromkeys(("context_dense_shapes", "feature_list_dense_shapes"), _SHAPES),
}

define(
    "ParseSingleExample",
    "serialized: string, dense_defaults: Tdense",
    _declared_outputs("", "num_sparse", "Tdense"),
    {**_EXAMPLE_ATTRS, "sparse_keys": list[str], "dense_keys": list[str]},
    shape=_example_shapes,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "ParseExample",
    "serialized: string, names: string, sparse_keys: Nsparse*string, dense_keys: Ndense*string, dense_defaults: Tdense",
    _declared_outputs("", "Nsparse", "Tdense"),
    _EXAMPLE_ATTRS,
    shape=_example_shapes,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "ParseSingleSequenceExample",
    "serialized: string, feature_list_dense_missing_assumed_empty: string, "
    + "".join(f"{each}_keys: N{each}*string, " for each in _SEQUENCE_KEYS)
    + "context_dense_defaults: Tcontext_dense, debug_name: string",
    _SEQUENCE_OUTPUTS,
    _SEQUENCE_ATTRS,
    shape=_sequence_shapes,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "ParseSequenceExample",
    "serialized: string, debug_name: string, context_dense_defaults: Tcontext_dense",
    f"{_SEQUENCE_OUTPUTS}, feature_list_dense_lengths: Nfeature_list_dense*int64",
    {
        "feature_list_dense_missing_assumed_empty": list[str],
        **{f"{each}_keys": list[str] for each in _SEQUENCE_KEYS},
        **_SEQUENCE_ATTRS,
    },
    shape=_sequence_shapes,
    grad=NOT_DIFFERENTIABLE,
)
