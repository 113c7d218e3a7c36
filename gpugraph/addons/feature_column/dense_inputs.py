"""The dense input of a network, joined from columns in the order of their names."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, MutableMapping, Sequence
from typing import Any

from gpugraph.addons.feature_column.base import (
    Columns,
    DenseColumn,
    FeatureColumn,
    Features,
    FeatureTransformationCache,
    SequenceDenseColumn,
    StateManager,
    checked,
    described,
    in_order,
)
from gpugraph.framework import scopes
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array import core, joining, shapes
from gpugraph.ops.control_flow.assertions import assert_equal
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.template import make_template
from gpugraph.variables.variable import Variable

_ADVICE = " Wrap a categorical column in an embedding_column or an indicator_column."


def dense_columns(feature_columns: Columns, kind: type, user: str) -> list[Any]:
    """The columns in order, which must all be of a dense `kind`."""
    return [checked(column, kind, user, _ADVICE) for column in in_order(feature_columns)]


def model_collections(weight_collections: Iterable[str] | None) -> list[str]:
    """The collections of a model's variables, with the caller's."""
    return list(dict.fromkeys([*(weight_collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]))


def variables_in_scope() -> list[Variable]:
    """The global variables below the current variable scope."""
    prefix = f"{get_variable_scope().name}/"
    return [each for each in scopes.get_collection(GraphKeys.GLOBAL_VARIABLES) if each.name.startswith(prefix)]


def width_of(column: DenseColumn | SequenceDenseColumn) -> int:
    """The number of floats that a column gives for an example or a step."""
    return math.prod(column.variable_shape.as_list())


def as_rows(column: DenseColumn, values: Tensor) -> Tensor:
    """A column's values as `[batch, width]`."""
    found = values.shape[1:].num_elements()
    if found not in (None, width_of(column)):
        raise ValueError(
            f"{described(column)} needs {width_of(column)} values an example, but its feature has {found}."
        )
    return shapes.reshape(values, [shapes.shape(values)[0], width_of(column)])


def as_steps(column: SequenceDenseColumn, values: Tensor) -> Tensor:
    """A column's values as `[batch, time, width]`."""
    sizes = shapes.shape(values)
    return shapes.reshape(values, [sizes[0], sizes[1], width_of(column)])


def check_batch_sizes(columns: Sequence[FeatureColumn], tensors: Sequence[Tensor]) -> None:
    """Refuse columns whose batches are known to differ in size."""
    pairs = zip(columns, tensors, strict=True)
    sizes = {column.name: size for column, x in pairs if (size := x.shape[0].value) is not None}
    if len(set(sizes.values())) > 1:
        raise ValueError(f"All columns must have the same batch size, but they have {sizes}.")


def common_length(lengths: Sequence[Tensor]) -> Tensor:
    """The lengths of the sequences, with a check that all columns agree on them."""
    with scopes.name_scope(None, "assert_all_equal", lengths):
        if len(lengths) == 1:
            return lengths[0]
        with scopes.control_dependencies([assert_equal(lengths[0], other) for other in lengths[1:]]):
            return core.identity(lengths[0])


def input_layer(
    features: Features,
    feature_columns: Columns,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
    cols_to_vars: MutableMapping[FeatureColumn, list[Variable]] | None = None,
    cols_to_output_tensors: MutableMapping[FeatureColumn, Tensor] | None = None,
) -> Tensor:
    """The values of dense columns side by side, `[batch, width]`, in the order of their names.

    `cols_to_vars` and `cols_to_output_tensors` are filled with each column's variables and part of the result.
    """
    with variable_scope(None, "input_layer"):
        return _joined(features, feature_columns, weight_collections, trainable, cols_to_vars, cols_to_output_tensors)


def _joined(
    features: Features,
    feature_columns: Columns,
    weight_collections: Iterable[str] | None,
    trainable: bool,
    cols_to_vars: MutableMapping[FeatureColumn, list[Variable]] | None,
    cols_to_output_tensors: MutableMapping[FeatureColumn, Tensor] | None = None,
) -> Tensor:
    columns = dense_columns(feature_columns, DenseColumn, "input_layer")
    cache = FeatureTransformationCache(features)
    state = StateManager(model_collections(weight_collections), trainable)
    outputs = []
    for column in columns:
        with variable_scope(None, column._var_scope_name):
            outputs.append(as_rows(column, column.get_dense_tensor(cache, state)))
            if cols_to_vars is not None:
                cols_to_vars[column] = variables_in_scope()
    if cols_to_output_tensors is not None:
        cols_to_output_tensors.update(zip(columns, outputs, strict=True))
    check_batch_sizes(columns, outputs)
    return joining.concat(outputs, 1)


class InputLayer:
    """`input_layer` as an object, whose calls share their variables."""

    def __init__(
        self,
        feature_columns: Columns,
        weight_collections: Iterable[str] | None = None,
        trainable: bool = True,
        cols_to_vars: MutableMapping[FeatureColumn, list[Variable]] | None = None,
        name: str = "feature_column_input_layer",
        create_scope_now: bool = True,
    ) -> None:
        options = {"weight_collections": weight_collections, "trainable": trainable, "cols_to_vars": cols_to_vars}
        join = functools.partial(_joined, feature_columns=feature_columns, **options)  # type: ignore[arg-type]
        self.name = name
        self._template = make_template(name, join, create_scope_now)

    def __call__(self, features: Features) -> Tensor:
        return self._template(features)

    @property
    def variables(self) -> list[Variable]:
        return self._template.variables

    @property
    def trainable_variables(self) -> list[Variable]:
        return self._template.trainable_variables

    weights = variables
    trainable_weights = trainable_variables


def sequence_input_layer(
    features: Features,
    feature_columns: Columns,
    weight_collections: Iterable[str] | None = None,
    trainable: bool = True,
) -> tuple[Tensor, Tensor]:
    """The values of sequence columns side by side, `[batch, time, width]`, and the length of each sequence."""
    columns = dense_columns(feature_columns, SequenceDenseColumn, "sequence_input_layer")
    cache = FeatureTransformationCache(features)
    state = StateManager(weight_collections and [*weight_collections, GraphKeys.GLOBAL_VARIABLES], trainable)
    outputs, lengths = [], []
    with variable_scope(None, "sequence_input_layer"):
        for column in columns:
            with variable_scope(None, column._var_scope_name):
                values, length = column.get_sequence_dense_tensor(cache, state)
                outputs.append(as_steps(column, values))
                lengths.append(length)
        check_batch_sizes(columns, outputs)
        length = common_length(lengths)
        return joining.concat(outputs, -1), length


def transform_features(
    features: Features, feature_columns: Iterable[FeatureColumn], state_manager: StateManager | None = None
) -> dict[FeatureColumn, Any]:
    """What each column makes of the features before any variable is used, such as its ids."""
    cache = FeatureTransformationCache(features)
    transformed = {}
    with scopes.name_scope(None, "transform_features"):
        for column in in_order(feature_columns):
            with scopes.name_scope(None, column.name):
                transformed[column] = cache.get(column, state_manager)
    return transformed
