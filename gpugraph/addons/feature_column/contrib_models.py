"""The functions of `tf.contrib.layers` that parse features for columns, and build inputs and linear models of them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, MutableMapping
from typing import Any

from gpugraph.addons.feature_column import ranks
from gpugraph.addons.feature_column.base import (
    FeatureColumn,
    Features,
    FeatureTransformationCache,
    StateManager,
    checked,
    described,
    make_parse_example_spec,
)
from gpugraph.addons.feature_column.categorical import with_values
from gpugraph.addons.feature_column.contrib_columns import (
    ContribColumn,
    ContribDenseColumn,
    ContribIdColumn,
    CrossedColumn,
    RealValuedColumn,
)
from gpugraph.addons.feature_column.contrib_factories import real_valued_column
from gpugraph.addons.feature_column.dense_inputs import model_collections
from gpugraph.addons.feature_column.encodings import start_from_checkpoint
from gpugraph.framework import nest
from gpugraph.framework.dtypes import int64
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand
from gpugraph.inputs.parsing import examples
from gpugraph.inputs.parsing.examples import Feature, FixedLenFeature, FixedLenSequenceFeature
from gpugraph.networks.embeddings import safe_embedding_lookup_sparse
from gpugraph.networks.types import ScopeLike
from gpugraph.ops.array import core, joining, shapes
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.ops.math.casts import cast
from gpugraph.ops.nn.activations import bias_add
from gpugraph.ops.sparse.structure import convert_to_tensor_or_sparse_tensor, sparse_concat, sparse_placeholder
from gpugraph.variables.initializers import Zeros
from gpugraph.variables.partitioned import PartitionedVariable, parts_of
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable


class _Cache(FeatureTransformationCache):
    """It leaves the rank of a feature to the columns."""

    def _raw(self, key: str | FeatureColumn) -> Any:
        value = self._features[key]
        return convert_to_tensor_or_sparse_tensor(value) if isinstance(key, str) else value


def check_feature_columns(feature_columns: Iterable[ContribColumn]) -> None:
    """Refuse anything but distinct columns of `tf.contrib.layers`."""
    if isinstance(feature_columns, Mapping):
        raise ValueError("feature_columns must be a list of columns, not a dictionary.")
    seen = set()
    for column in feature_columns:
        if checked(column, ContribColumn, "tf.contrib.layers", " Use the functions of tf.feature_column.").key in seen:
            raise ValueError(f"{described(column)} is among the columns twice.")
        seen.add(column.key)


def _by_key(feature_columns: Iterable[ContribColumn]) -> list[Any]:
    columns = feature_columns if isinstance(feature_columns, Mapping) else list(feature_columns)
    check_feature_columns(columns)
    return sorted(columns, key=lambda column: column.key)


def _network_input(
    features: Features, columns: Iterable[ContribColumn], state: StateManager, rank: int
) -> dict[FeatureColumn, Tensor]:
    cache = _Cache(features)
    outputs: dict[FeatureColumn, Tensor] = {}
    for column in _by_key(columns):
        if not isinstance(column, ContribDenseColumn):
            raise ValueError(f"{described(column)} is sparse. Wrap it in an embedding_column or a one_hot_column.")
        with variable_scope(None, column.name):
            transformed = cache.get(column)
            if rank == 3:
                transformed = nest.map_structure(ranks.with_steps, transformed)
            outputs[column] = column.network_input(transformed, rank, state)
    return outputs


def input_from_feature_columns(
    columns_to_tensors: Features,
    feature_columns: Iterable[ContribColumn],
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
    cols_to_outs: MutableMapping[FeatureColumn, Tensor] | None = None,
) -> Tensor:
    """The values of dense columns side by side, `[batch, width]`, ordered by kind and then by name."""
    state = StateManager(model_collections(weight_collections), trainable)
    with variable_scope(scope, "input_from_feature_columns"):
        outputs = _network_input(columns_to_tensors, feature_columns, state, 2)
        if cols_to_outs is not None:
            cols_to_outs.update(outputs)
        return joining.concat(list(outputs.values()), 1)


def sequence_input_from_feature_columns(
    columns_to_tensors: Features,
    feature_columns: Iterable[ContribColumn],
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> Tensor:
    """`input_from_feature_columns` for each step of sequences, `[batch, time, width]`."""
    state = StateManager(model_collections(weight_collections), trainable)
    with variable_scope(scope, "sequence_input_from_feature_columns"):
        return joining.concat(list(_network_input(columns_to_tensors, feature_columns, state, 3).values()), 2)


def _zeros(name: str, shape: list[int], weight_collections: Iterable[str] | None, trainable: bool) -> Any:
    collections = model_collections(weight_collections)
    return get_variable(name, shape, initializer=Zeros(), trainable=trainable, collections=collections)


def weighted_sum_from_feature_columns(
    columns_to_tensors: Features,
    feature_columns: Iterable[ContribColumn],
    num_outputs: int,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> tuple[Tensor, dict[FeatureColumn, list[Variable]], Variable | PartitionedVariable]:
    """A linear model of the columns: its `[batch, num_outputs]` predictions, each column's variables, and the bias."""
    cache = _Cache(columns_to_tensors)
    terms = []
    variables: dict[FeatureColumn, list[Variable]] = {}
    with variable_scope(scope, "weighted_sum_from_feature_columns"):
        for column in _by_key(feature_columns):
            if isinstance(column, ContribIdColumn):
                pair = column.get_sparse_tensors(cache, None)
                with variable_scope(None, column.name):
                    weights = _zeros("weights", [column.num_buckets, num_outputs], weight_collections, trainable)
                    term = safe_embedding_lookup_sparse(weights, *pair, column.combiner, name=f"{column.name}_weights")
            elif isinstance(column, RealValuedColumn):
                x = cache.get(column)
                with variable_scope(None, column.name):
                    x = ranks.dense_of_rank(x, 2, column)
                    weights = _zeros("weight", [column.dimension, num_outputs], weight_collections, trainable)
                    term = matmul(x, weights, name="matmul")
            else:
                raise ValueError(f"{described(column)} is only for networks. Give a linear model its sparse column.")
            if isinstance(column, CrossedColumn):
                start_from_checkpoint(weights, column.ckpt_to_load_from, column.tensor_name_in_ckpt)
            terms.append(shapes.reshape(term, [-1, num_outputs]))
            variables[column] = parts_of(weights)
        unbiased = add_n(terms)
        bias = _zeros("bias_weight", [num_outputs], weight_collections, trainable)
        return bias_add(unbiased, bias), variables, bias


def joint_weighted_sum_from_feature_columns(
    columns_to_tensors: Features,
    feature_columns: Iterable[ContribColumn],
    num_outputs: int,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> tuple[Tensor, list[Variable], Variable | PartitionedVariable]:
    """`weighted_sum_from_feature_columns` with one table for all columns, which must be unweighted sums of ids."""
    cache = _Cache(columns_to_tensors)
    columns = _by_key(feature_columns)
    with variable_scope(scope, "joint_weighted_sum_from_feature_columns"):
        own_ids = []
        for column in columns:
            pair = column.get_sparse_tensors(cache, None) if isinstance(column, ContribIdColumn) else None
            if pair is None or pair.weight_tensor is not None or column.combiner != "sum":
                raise NotImplementedError(f"A joint sum takes only unweighted sums of ids, unlike {described(column)}.")
            own_ids.append(pair.id_tensor)
        *starts, count = itertools.accumulate((column.num_buckets for column in columns), initial=0)
        shifted = [with_values(x, cast(x.values, int64) + start) for x, start in zip(own_ids, starts, strict=True)]
        ids = sparse_concat(1, shifted)
        with variable_scope(None, "linear_weights"):
            weights = _zeros("weights", [count, num_outputs], weight_collections, trainable)
            unbiased = safe_embedding_lookup_sparse(weights, ids, None, "sum", name="_weights")
        bias = _zeros("bias_weight", [num_outputs], weight_collections, trainable)
        return bias_add(unbiased, bias), parts_of(weights), bias


def transform_features(features: Features, feature_columns: Iterable[ContribColumn]) -> dict[FeatureColumn, Any]:
    """What each column makes of the features before any variable is used, such as its ids."""
    cache = _Cache(features)
    return {column: cache.get(column) for column in _by_key(feature_columns)}


def create_feature_spec_for_parsing(
    feature_columns: Iterable[FeatureColumn] | Mapping[str, FeatureColumn],
) -> dict[str, Feature]:
    """The `features` argument with which `parse_example` gives what the columns need."""
    return make_parse_example_spec(
        feature_columns.values() if isinstance(feature_columns, Mapping) else feature_columns
    )


def parse_feature_columns_from_examples(
    serialized: Operand,
    feature_columns: Iterable[ContribColumn],
    name: str | None = None,
    example_names: Operand | None = None,
) -> Features:
    """The parsed features by name, and the transformed ones by column."""
    columns = _by_key(feature_columns)
    parsed = examples.parse_example(serialized, make_parse_example_spec(columns), name, example_names)
    return {**parsed, **transform_features(parsed, columns)}


def parse_feature_columns_from_sequence_examples(
    serialized: Operand,
    context_feature_columns: Iterable[ContribColumn] | None,
    sequence_feature_columns: Iterable[ContribColumn] | None,
    name: str | None = None,
    example_name: Operand | None = None,
) -> tuple[examples.Parsed, examples.Parsed]:
    """The context's features and the sequences' of one SequenceExample, each by name."""
    lists = make_parse_example_spec(sequence_feature_columns or ())
    for key, feature in lists.items():
        if isinstance(feature, FixedLenFeature):
            lists[key] = FixedLenSequenceFeature(feature.shape, feature.dtype, feature.default_value is not None)
    context = make_parse_example_spec(context_feature_columns or ())
    return examples.parse_single_sequence_example(shapes.reshape(serialized, []), context, lists, example_name, name)


def make_place_holder_tensors_for_base_features(
    feature_columns: Iterable[FeatureColumn],
) -> dict[str, Tensor | SparseTensor]:
    """A placeholder for each raw feature that the columns need."""
    placeholders: dict[str, Tensor | SparseTensor] = {}
    for key, feature in create_feature_spec_for_parsing(feature_columns).items():
        if isinstance(feature, FixedLenFeature):
            placeholders[key] = core.placeholder(
                feature.dtype, TensorShape([None]).concatenate(feature.shape), f"Placeholder_{key}"
            )
        else:
            placeholders[key] = sparse_placeholder(feature.dtype, name=f"Placeholder_{key}")
    return placeholders


def infer_real_valued_columns(features: Mapping[str, Tensor] | Tensor) -> list[RealValuedColumn]:
    """A `real_valued_column` for each tensor, with all axes but the first. A lone tensor's is called ""."""
    columns = []
    for key, x in features.items() if isinstance(features, Mapping) else [("", features)]:
        if isinstance(x, SparseTensor):
            raise ValueError(f"The feature {key!r} is sparse, so its column cannot be inferred.")
        columns.append(real_valued_column(key, math.prod(x.shape.as_list()[1:]), dtype=x.dtype))
    return columns
