"""The ops that parse Example and SequenceExample messages."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.formats import protos
from gpugraph.framework.dtypes import DType, float32, int64, string
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike, Size
from gpugraph.inputs.parsing.columns import Arrays, Column, Values, Wanted, example_values, map_values, parsed

FEATURE_DTYPES = Attr(list[DType], [], frozenset({float32, int64, string}))

_SHAPES = Attr(list[TensorShape], [])

DTypes = tuple[np.dtype, ...]
Sizes = tuple[int, ...]  # in a dense feature's, the first may be None


def _read(
    values_in: Callable[[Wanted, Sequence[bytes]], list[Values]],
    sparse: Wanted,
    dense: Sequence[tuple[str, Sizes, np.ndarray]],
    names: Sequence[bytes] = (),
) -> tuple[list[Arrays], Arrays]:
    """The parts of each sparse feature, and each dense one, for a batch of examples."""
    wanted = [*sparse, *((key, default.dtype) for key, _, default in dense)]
    columns = [Column(key, values, names) for (key, _), values in zip(wanted, values_in(wanted, names), strict=True)]
    return [column.sparse() for column in columns[: len(sparse)]], [
        column.padded(list(shape[1:]), default) if None in shape[:1] else column.fixed(list(shape), default)
        for column, (_, shape, default) in zip(columns[len(sparse) :], dense, strict=True)
    ]


def _outputs(sparse: list[Arrays], dense: Arrays) -> Arrays:
    """In the order of the ops' outputs."""
    return [*chain.from_iterable(zip(*sparse, strict=True)), *dense]


def _outputs_of_first(sparse: list[Arrays], dense: Arrays) -> Arrays:
    single = [[indices[:, 1:].copy(), values, shape[1:]] for indices, values, shape in sparse]
    return _outputs(single, [values[0, ...] for values in dense])


def _examples(texts: np.ndarray) -> Callable[[Wanted, Sequence[bytes]], list[Values]]:
    return partial(example_values, texts.reshape(-1))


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


@host_kernel("ParseSingleExample", for_many=_parse_each, view=False)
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


@host_kernel("ParseExample", view=False)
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
    (example,) = parsed(protos.SequenceExample, [serialized.item()])
    lists = example.feature_lists.feature_list
    debug_name = others[-1].item()
    names = [debug_name] if debug_name else []
    rest = iter(others[:-1])
    sparse_keys = _keys(rest, Ncontext_sparse)
    dense_keys = _keys(rest, Ncontext_dense)
    sparse_lists = _keys(rest, Nfeature_list_sparse)
    dense_lists = _keys(rest, Nfeature_list_dense)

    def column(key: str, dtype: np.dtype) -> Column:
        return Column.of(key, lists[key].feature, dtype, names * len(lists[key].feature))

    for key in dense_lists:
        if key not in lists and key.encode() not in may_be_missing.tolist():
            raise ValueError(
                f"The example lacks the required feature list '{key}'. Set allow_missing=True to read it as empty."
            )
    sparse = list(zip(sparse_keys, context_sparse_types, strict=True))
    dense = list(zip(dense_keys, context_dense_shapes, rest, strict=True))
    steps = zip(dense_lists, feature_list_dense_types, feature_list_dense_shapes, strict=True)
    return _outputs_of_first(*_read(partial(map_values, [example.context.feature]), sparse, dense, names)) + _outputs(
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
        self._steps = Column.of(key, list(chain.from_iterable(lists)), dtype, step_names)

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
    examples = parsed(protos.SequenceExample, serialized.tolist())
    for key in sorted(set(attrs["feature_list_dense_keys"]) - set(attrs["feature_list_dense_missing_assumed_empty"])):
        for index, example in enumerate(examples):
            if key not in example.feature_lists.feature_list:
                problem = f"Example {index} lacks the required feature list '{key}'."
                raise ValueError(f"{problem} Set allow_missing=True?")
    dense = list(zip(attrs["context_dense_keys"], attrs["context_dense_shapes"], defaults, strict=True))
    contexts = partial(map_values, [each.context.feature for each in examples])
    context = _read(contexts, described("context_sparse", "types"), dense, names)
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
