"""Descriptions of features, and the builders that parse serialized examples by them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from gpugraph.framework.apply import apply_op
from gpugraph.framework.attrs import checked_attr
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype, int64, string
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.inputs.parsing.example_ops import FEATURE_DTYPES
from gpugraph.ops.array import shapes
from gpugraph.ops.sparse import structure


class FixedLenFeature(NamedTuple):
    """A feature with the values for one shape. Without `default_value`, every example must have it."""

    shape: ShapeLike
    dtype: DTypeLike
    default_value: Operand | None = None


class FixedLenSequenceFeature(NamedTuple):
    """A feature with any number of blocks of one shape. A batch is padded with `default_value`, or else zeros."""

    shape: ShapeLike
    dtype: DTypeLike
    allow_missing: bool = False
    default_value: Operand | None = None


class VarLenFeature(NamedTuple):
    """A feature with any number of values, which is parsed into a SparseTensor."""

    dtype: DTypeLike


class SparseFeature(NamedTuple):
    """A SparseTensor of shape `size`, whose indices and values are features of their own."""

    index_key: str | Sequence[str]
    value_key: str
    dtype: DTypeLike
    size: int | Sequence[int]
    already_sorted: bool = False


DenseFeature = FixedLenFeature | FixedLenSequenceFeature
Feature = DenseFeature | VarLenFeature | SparseFeature
Parsed = dict[str, Tensor | SparseTensor]


class _Layout:
    """Some features, as the ops take them: the sparse ones and the dense ones, each in the order of their keys."""

    def __init__(self, features: Mapping[str, Feature] | None, *allowed: type[Feature]) -> None:
        self._features = dict(sorted((features or {}).items()))
        self.sparse: dict[str, DType] = {}
        self.dense: dict[str, DenseFeature] = {}
        for key, feature in self._features.items():
            if not isinstance(feature, allowed):
                raise ValueError(f"The feature {key} must be a {' or '.join(k.__name__ for k in allowed)}: {feature!r}")
            (dtype,) = checked_attr(key, FEATURE_DTYPES, [feature.dtype])
            if isinstance(feature, VarLenFeature):
                self._add_sparse(key, dtype)
            elif isinstance(feature, SparseFeature):
                for index_key in sorted(_listed(feature.index_key)):
                    self._add_sparse(index_key, int64)
                self._add_sparse(feature.value_key, dtype)
            elif not as_shape(feature.shape).is_fully_defined():
                raise ValueError(
                    f"The shape of the feature {key} must be known. Consider using FixedLenSequenceFeature."
                )
            else:
                self.dense[key] = feature

    def _add_sparse(self, key: str, dtype: DType) -> None:
        if self.sparse.setdefault(key, dtype) is not dtype:
            raise ValueError(f"Conflicting type {self.sparse[key].name} vs {dtype.name} for feature {key}.")

    def defaults(self, reshaped: bool = True) -> list[Tensor]:
        return [_default(key, feature, reshaped) for key, feature in self.dense.items()]

    def attrs(self) -> dict[str, Any]:
        """The attrs of the ops that parse an Example."""
        padded = {FixedLenFeature: [], FixedLenSequenceFeature: [None]}
        dense_shapes = [TensorShape(padded[type(f)]).concatenate(as_shape(f.shape)) for f in self.dense.values()]
        return {"sparse_types": list(self.sparse.values()), "dense_shapes": dense_shapes}

    def results(self, outputs: Iterator[Tensor]) -> Parsed:
        """The features, from the next few outputs of an op."""
        parts = [list(islice(outputs, len(self.sparse))) for _ in range(3)]
        parsed: dict[str, Any] = dict(zip(self.sparse, map(SparseTensor, *parts), strict=True))
        parsed.update(zip(self.dense, outputs, strict=False))
        return self.assembled(parsed)

    def assembled(self, parsed: Mapping[str, Any]) -> Parsed:
        """The features, with each SparseFeature put together from its parts."""
        return {
            key: _assembled(feature, parsed) if isinstance(feature, SparseFeature) else parsed[key]
            for key, feature in self._features.items()
        }


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _default(key: str, feature: DenseFeature, reshaped: bool) -> Tensor:
    value = feature.default_value
    dtype = as_dtype(feature.dtype)
    is_padding = isinstance(feature, FixedLenSequenceFeature)
    if isinstance(feature, FixedLenSequenceFeature) and not feature.allow_missing:
        raise ValueError("Outside a SequenceExample, a FixedLenSequenceFeature needs allow_missing=True.")
    if value is None:
        return constant(("" if dtype is string else 0) if is_padding else [], dtype)
    if isinstance(value, Tensor):
        return convert_to_tensor(value, dtype)
    name = ("padding_" if is_padding else "key_") + re.sub(r"[^A-Za-z0-9_.\-/]", "_", key)
    default = convert_to_tensor(value, dtype, name)
    if not reshaped:
        return default
    return shapes.reshape(default, [] if is_padding else as_shape(feature.shape).as_list())


def _assembled(feature: SparseFeature, parsed: Mapping[str, SparseTensor]) -> SparseTensor:
    ids = [parsed[key] for key in _listed(feature.index_key)]
    sizes = _listed(feature.size)
    return structure.sparse_merge(ids, parsed[feature.value_key], sizes, already_sorted=feature.already_sorted)


def example_layout(features: Mapping[str, Feature]) -> _Layout:
    """The layout of an Example's features."""
    if not features:
        raise ValueError(f"Missing: features was {features!r}.")
    return _Layout(features, FixedLenFeature, FixedLenSequenceFeature, VarLenFeature, SparseFeature)


def parse_example(
    serialized: Operand, features: Mapping[str, Feature], name: str | None = None, example_names: Operand | None = None
) -> Parsed:
    """A tensor or a SparseTensor for each of `features`, from a vector of serialized Examples."""
    layout = example_layout(features)
    with name_scope(name, "ParseExample", [serialized, example_names]):
        names = [] if example_names is None else example_names
        inputs = serialized, names, list(layout.sparse), list(layout.dense), layout.defaults()
        return layout.results(iter(apply_op("ParseExample", *inputs, name=name, **layout.attrs())))


def parse_single_example(
    serialized: Operand, features: Mapping[str, Feature], name: str | None = None, example_names: Operand | None = None
) -> Parsed:
    """As `parse_example`, for one serialized Example. `example_names` only labels errors in TF, and is not used."""
    layout = example_layout(features)
    attrs = {"sparse_keys": list(layout.sparse), "dense_keys": list(layout.dense), "num_sparse": len(layout.sparse)}
    with name_scope(name, "ParseSingleExample", [serialized]):
        serialized = convert_to_tensor(serialized, name="serialized")
        outputs = apply_op("ParseSingleExample", serialized, layout.defaults(), name=name, **attrs, **layout.attrs())
        return layout.results(iter(outputs))


def _sequence_layouts(
    context_features: Mapping[str, Feature] | None, sequence_features: Mapping[str, Feature] | None
) -> tuple[_Layout, _Layout]:
    if not (context_features or sequence_features):
        raise ValueError("Missing features.")
    context = _Layout(context_features, FixedLenFeature, VarLenFeature)
    lists = _Layout(sequence_features, FixedLenSequenceFeature, VarLenFeature)
    if any(feature.default_value is not None for feature in lists.dense.values()):
        raise ValueError("A feature list cannot have a default_value: with allow_missing, a missing one is empty.")
    return context, lists


def _sequence_attrs(context: _Layout, lists: _Layout) -> dict[str, Any]:
    return {
        **{f"context_{key}": value for key, value in context.attrs().items()},
        "feature_list_sparse_types": list(lists.sparse.values()),
        "feature_list_dense_types": [feature.dtype for feature in lists.dense.values()],
        "feature_list_dense_shapes": [feature.shape for feature in lists.dense.values()],
    }


def _optional_keys(lists: _Layout) -> list[str]:
    return [
        key for key, each in lists.dense.items() if isinstance(each, FixedLenSequenceFeature) and each.allow_missing
    ]


def parse_single_sequence_example(
    serialized: Operand,
    context_features: Mapping[str, Feature] | None = None,
    sequence_features: Mapping[str, Feature] | None = None,
    example_name: Operand | None = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed]:
    """The context and the feature lists of a serialized SequenceExample. Each list's first axis is its steps."""
    context, lists = _sequence_layouts(context_features, sequence_features)
    keys = list(context.sparse), list(context.dense), list(lists.sparse), list(lists.dense)
    with name_scope(name, "ParseSingleSequenceExample", [serialized]):
        inputs = (
            serialized,
            _optional_keys(lists),
            *keys,
            context.defaults(),
            "" if example_name is None else example_name,
        )
        outputs = iter(apply_op("ParseSingleSequenceExample", *inputs, **_sequence_attrs(context, lists), name=name))
        return context.results(outputs), lists.results(outputs)


def parse_sequence_example(
    serialized: Operand,
    context_features: Mapping[str, Feature] | None = None,
    sequence_features: Mapping[str, Feature] | None = None,
    example_names: Operand | None = None,
    name: str | None = None,
) -> tuple[Parsed, Parsed, dict[str, Tensor]]:
    """The contexts and the feature lists of a vector of SequenceExamples, and the lengths of the dense lists.

    Those are padded to the longest, with zeros or empty strings.
    """
    context, lists = _sequence_layouts(context_features, sequence_features)
    attrs = _sequence_attrs(context, lists) | {"feature_list_dense_missing_assumed_empty": _optional_keys(lists)}
    for prefix, layout in (("context", context), ("feature_list", lists)):
        for kind, keys in (("sparse", list(layout.sparse)), ("dense", list(layout.dense))):
            attrs |= {f"{prefix}_{kind}_keys": keys, f"N{prefix}_{kind}": len(keys)}
    with name_scope(name, "ParseSequenceExample", [serialized]):
        inputs = serialized, [] if example_names is None else example_names, context.defaults(reshaped=False)
        outputs = iter(apply_op("ParseSequenceExample", *inputs, **attrs, name=name))
        return context.results(outputs), lists.results(outputs), dict(zip(lists.dense, outputs, strict=True))
