"""A linear model of columns: a row of weights for each number and each category."""

from __future__ import annotations

from collections.abc import Iterable, MutableMapping, Sequence
from typing import Any

from gpugraph.addons.feature_column.base import (
    CategoricalColumn,
    Columns,
    DenseColumn,
    FeatureColumn,
    Features,
    FeatureTransformationCache,
    StateManager,
    described,
    in_order,
)
from gpugraph.addons.feature_column.dense_inputs import (
    as_rows,
    check_batch_sizes,
    model_collections,
    variables_in_scope,
    width_of,
)
from gpugraph.framework import scopes
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.embeddings import safe_embedding_lookup_sparse
from gpugraph.networks.layers.engine import as_tensors
from gpugraph.ops.array import shapes
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.ops.nn.activations import bias_add
from gpugraph.ops.sparse.structure import sparse_reshape
from gpugraph.variables.initializers import Zeros
from gpugraph.variables.partitioned import parts_of
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable

# Each column's variables, and the bias under "bias".
ColumnVariables = MutableMapping[FeatureColumn | str, list[Variable]]


def linear_columns(feature_columns: Columns) -> list[DenseColumn | CategoricalColumn]:
    """The columns in order, which must all be dense or categorical."""
    columns = in_order(feature_columns)
    for column in columns:
        if not isinstance(column, DenseColumn | CategoricalColumn):
            raise ValueError(f"A linear model takes dense and categorical columns, and {described(column)} is neither.")
    return columns


def weight_count(column: DenseColumn | CategoricalColumn) -> int:
    """The number of a column's weights for each unit."""
    return column.num_buckets if isinstance(column, CategoricalColumn) else width_of(column)


def weighted_sum(
    column: DenseColumn | CategoricalColumn,
    weights: Any,
    combiner: str,
    cache: FeatureTransformationCache,
    state: StateManager,
) -> Tensor:
    """A column's term of the model, `[batch, units]`."""
    if not isinstance(column, CategoricalColumn):
        return matmul(as_rows(column, column.get_dense_tensor(cache, state)), weights, name="weighted_sum")
    ids, factors = column.get_sparse_tensors(cache, state)
    ids = _as_matrix(ids)
    factors = None if factors is None else _as_matrix(factors)
    return safe_embedding_lookup_sparse(weights, ids, factors, combiner, name="weighted_sum")


def _as_matrix(x: SparseTensor) -> SparseTensor:
    return sparse_reshape(x, [shapes.shape(x)[0], -1])


def total(columns: Sequence[FeatureColumn], terms: Sequence[Tensor]) -> Tensor:
    """The sum of the columns' terms."""
    check_batch_sizes(columns, terms)
    return add_n(terms, "weighted_sum_no_bias")


def linear_model(
    features: Features,
    feature_columns: Columns,
    units: int = 1,
    sparse_combiner: str = "sum",
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    cols_to_vars: ColumnVariables | None = None,
) -> Tensor:
    """A bias plus the weighted sum of the columns, `[batch, units]`. All weights start at zero.

    `sparse_combiner` combines the weights of an example's ids. `cols_to_vars` is filled with each column's variables,
    and with the bias under "bias".
    """
    name = _unused_name("linear_model")
    options = sparse_combiner, weight_collections, trainable, cols_to_vars
    return named_linear_model(name, features, feature_columns, units, *options)


def named_linear_model(
    name: str,
    features: Features,
    feature_columns: Columns,
    units: int,
    sparse_combiner: str,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    cols_to_vars: ColumnVariables | None = None,
) -> Tensor:
    """`linear_model` in the variable scope `name`."""
    columns = linear_columns(feature_columns)
    # TF makes these unique outside the model's scope, so a second model's weights are "linear_model_1/x_1/weights".
    names = [_unused_name(column._var_scope_name) for column in columns]
    cache = FeatureTransformationCache(as_tensors(features))
    state = StateManager(model_collections(weight_collections), trainable)
    made: ColumnVariables = {} if cols_to_vars is None else cols_to_vars

    def zeros(name: str, shape: list[int]) -> Any:
        options: dict[str, Any] = {"trainable": trainable, "collections": state.weight_collections}
        return get_variable(name, shape, initializer=Zeros(), use_resource=True, **options)

    terms = []
    with scopes.name_scope(name), variable_scope(name):
        for column, column_name in zip(columns, names, strict=True):
            with variable_scope(None, column_name):
                weights = zeros("weights", [weight_count(column), units])
                terms.append(weighted_sum(column, weights, sparse_combiner, cache, state))
                made[column] = variables_in_scope()
        unbiased = total(columns, terms)
        bias = zeros("bias_weights", [units])
        made["bias"] = parts_of(bias)
        return bias_add(unbiased, bias, name="weighted_sum")


def _unused_name(name: str) -> str:
    with variable_scope(None, name) as scope:
        return scope.name.rpartition("/")[2]
