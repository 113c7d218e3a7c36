"""What a column is, and the two things that it works with: a cache of features and a keeper of variables."""

from __future__ import annotations

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from gpugraph.framework import dtypes, scopes
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.inputs.parsing.examples import Feature
from gpugraph.ops.array import shapes
from gpugraph.ops.control_flow.assertions import assert_positive
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.sparse.structure import convert_to_tensor_or_sparse_tensor, sparse_reshape
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.sharing import get_variable

# By name, or by column for what is already transformed. The values are anything that converts to a tensor.
Features: TypeAlias = Mapping[Any, Any]
Columns: TypeAlias = "FeatureColumn | Iterable[FeatureColumn]"
# An entry of a vocabulary.
Word: TypeAlias = "str | bytes | int | np.integer"
Kind = TypeVar("Kind")


class IdWeightPair(NamedTuple):
    """Each example's categories, and their weights if they have any."""

    id_tensor: SparseTensor
    weight_tensor: SparseTensor | None


class TensorSequenceLengthPair(NamedTuple):
    """Padded sequences, `[batch, time, ...]`, and their lengths."""

    dense_tensor: Tensor
    sequence_length: Tensor


class FeatureTransformationCache:
    """Gives raw features by name and transformed ones by column, and builds each only once."""

    def __init__(self, features: Features) -> None:
        if not isinstance(features, Mapping):
            raise ValueError(f"Feature columns need a dictionary of features, not {features!r}.")
        self._features = dict(features)
        self._built: dict[str | FeatureColumn, Any] = {}
        self._asking: list[FeatureColumn] = []  # those being transformed, innermost last

    def get(self, key: str | FeatureColumn, state_manager: StateManager | None = None) -> Any:
        """The feature called `key`, with a vector made a column, or what the column `key` transforms it to."""
        if not isinstance(key, str | FeatureColumn):
            raise TypeError(f"A feature is asked for by name or by column, not by {key!r}.")
        if key not in self._built:
            if key in self._features:
                self._built[key] = self._raw(key)
            elif isinstance(key, str):
                asker = f"{described(self._asking[-1])} needs it" if self._asking else "It is needed"
                present = sorted(name for name in self._features if isinstance(name, str))
                raise ValueError(f"The feature {key!r} is absent. {asker}, but there are only {present}.")
            else:
                self._built[key] = self._transformed(key, state_manager)
        return self._built[key]

    def _transformed(self, column: FeatureColumn, state_manager: StateManager | None) -> Any:
        self._asking.append(column)
        try:
            result = column.transform_feature(self, state_manager)
        finally:
            self._asking.pop()
        if result is None:
            raise ValueError(f"{described(column)} transformed its feature to None.")
        return result

    def _raw(self, key: str | FeatureColumn) -> Tensor | SparseTensor:
        x = convert_to_tensor_or_sparse_tensor(self._features[key])

        def as_column() -> Tensor | SparseTensor:
            if isinstance(x, SparseTensor):
                return sparse_reshape(x, [shapes.shape(x)[0], 1])
            return shapes.expand_dims(x, -1)

        message = f"The feature {key!r} is a scalar, but needs a first axis for the batch."
        if x.shape.rank == 0:
            raise ValueError(message)
        if x.shape.rank is not None:
            return as_column() if x.shape.rank == 1 else x
        with scopes.control_dependencies([assert_positive(shapes.rank(x), message=message)]):
            return cond(equal(1, shapes.rank(x)), as_column, lambda: x)


class StateManager:
    """Makes and keeps the variables of columns. A column's are made when it first asks for one, if not before."""

    def __init__(
        self,
        weight_collections: Iterable[str] | None = None,
        trainable: bool = True,
        make_variable: Callable[..., Any] | None = None,
    ) -> None:
        self.weight_collections = None if weight_collections is None else list(weight_collections)
        self.trainable = trainable
        self._make = make_variable or functools.partial(get_variable, collections=self.weight_collections)
        self._variables: dict[tuple[FeatureColumn, str], Any] = {}

    def create_variable(
        self,
        feature_column: FeatureColumn,
        name: str,
        shape: ShapeLike,
        dtype: DTypeLike | None = None,
        trainable: bool = True,
        use_resource: bool | None = None,
        initializer: InitializerLike | None = None,
    ) -> Any:
        """A new variable in the current variable scope, which `get_variable` will give for this column and name."""
        if (feature_column, name) in self._variables:
            raise ValueError(f"{described(feature_column)} already has a variable called {name!r}.")
        options = {"initializer": initializer, "trainable": trainable and self.trainable, "use_resource": use_resource}
        variable = self._variables[feature_column, name] = self._make(name, shape, dtype or dtypes.float32, **options)
        return variable

    def get_variable(self, feature_column: FeatureColumn, name: str) -> Any:
        """The column's variable called `name`."""
        if all(owner != feature_column for owner, _ in self._variables):
            feature_column.create_state(self)
        if (feature_column, name) not in self._variables:
            raise ValueError(f"{described(feature_column)} has no variable called {name!r}.")
        return self._variables[feature_column, name]


class FeatureColumn(ABC):
    """A recipe for one input of a model. Columns are immutable, and equal ones share their work.

    The methods with a leading underscore are the same interface under TensorFlow's older names, which programs call.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """What orders the column among others, and names its scope."""

    @property
    def parents(self) -> list[FeatureColumn | str]:
        """The columns and raw features that this column is computed from."""
        return []

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        """How `parse_example` is to parse the raw features."""
        return make_parse_example_spec(parent for parent in self.parents if isinstance(parent, FeatureColumn))

    @abstractmethod
    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None, /) -> Any:
        """What the cache is to keep for this column."""

    def create_state(self, state_manager: StateManager) -> None:  # noqa: B027 (most columns have none)
        """Make the column's variables."""

    @property
    def _is_v2_column(self) -> bool:
        """Whether all its variables can be made before it is used, as a Keras layer needs."""
        return all(isinstance(parent, str) or parent._is_v2_column for parent in self.parents)

    @property
    def _var_scope_name(self) -> str:
        return self.name

    @property
    def _parse_example_spec(self) -> dict[str, Feature]:
        return self.parse_example_spec

    def _transform_feature(self, inputs: FeatureTransformationCache) -> Any:
        return self.transform_feature(inputs, None)

    def _replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]


class DenseColumn(FeatureColumn):
    """A column that gives the same number of floats for each example."""

    @property
    @abstractmethod
    def variable_shape(self) -> TensorShape:
        """The shape of one example's values."""

    def get_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager, /) -> Tensor:
        """The values, `[batch, *variable_shape]`."""
        return cache.get(self, state_manager)

    @property
    def _variable_shape(self) -> TensorShape:
        return self.variable_shape

    def _get_dense_tensor(
        self,
        inputs: FeatureTransformationCache,
        weight_collections: Iterable[str] | None = None,
        trainable: bool | None = None,
    ) -> Tensor:
        return self.get_dense_tensor(inputs, StateManager(weight_collections, trainable is not False))


class CategoricalColumn(FeatureColumn):
    """A column that gives any number of category ids for each example."""

    IdWeightPair = IdWeightPair

    @property
    @abstractmethod
    def num_buckets(self) -> int:
        """The number of categories."""

    def get_sparse_tensors(self, cache: FeatureTransformationCache, state_manager: StateManager | None, /) -> Any:
        """An IdWeightPair."""
        return IdWeightPair(cache.get(self, state_manager), None)

    @property
    def _num_buckets(self) -> int:
        return self.num_buckets

    def _get_sparse_tensors(
        self,
        inputs: FeatureTransformationCache,
        weight_collections: Iterable[str] | None = None,
        trainable: bool | None = None,
    ) -> Any:
        return self.get_sparse_tensors(inputs, StateManager(weight_collections, trainable is not False))


class SequenceDenseColumn(FeatureColumn):
    """A column that gives the same number of floats for each step of a sequence."""

    TensorSequenceLengthPair = TensorSequenceLengthPair

    @property
    @abstractmethod
    def variable_shape(self) -> TensorShape:
        """The shape of one step's values."""

    @abstractmethod
    def get_sequence_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager, /) -> Any:
        """A TensorSequenceLengthPair."""

    def _get_sequence_dense_tensor(
        self,
        inputs: FeatureTransformationCache,
        weight_collections: Iterable[str] | None = None,
        trainable: bool | None = None,
    ) -> Any:
        return self.get_sequence_dense_tensor(inputs, StateManager(weight_collections, trainable is not False))


def described(column: object) -> str:
    """A column as an error names it."""
    return f"{type(column).__name__} {column.name!r}" if isinstance(column, FeatureColumn) else repr(column)


def checked(column: Kind, kind: type, user: str, advice: str = "") -> Kind:
    """`column`, which `user` needs to be of a `kind`."""
    if not isinstance(column, kind):
        raise ValueError(f"{user} takes a {kind.__name__}, which {described(column)} is not.{advice}")
    return column


def in_order(feature_columns: Columns) -> list[Any]:
    """One or more columns, sorted by name."""
    if isinstance(feature_columns, Mapping):
        raise ValueError("feature_columns must be a list of columns, not a dictionary.")
    listed = [feature_columns] if isinstance(feature_columns, FeatureColumn) else list(feature_columns or ())
    if not listed:
        raise ValueError("feature_columns is empty.")
    by_name: dict[str, FeatureColumn] = {}
    for column in listed:
        if checked(column, FeatureColumn, "feature_columns").name in by_name:
            raise ValueError(f"Two columns are both called {column.name!r}: {by_name[column.name]} and {column}.")
        by_name[column.name] = column
    return [by_name[name] for name in sorted(by_name)]


def make_parse_example_spec(feature_columns: Iterable[FeatureColumn]) -> dict[str, Feature]:
    """The `features` argument with which `parse_example` gives what the columns need."""
    spec: dict[str, Feature] = {}
    for column in feature_columns:
        for key, feature in checked(column, FeatureColumn, "A parsing spec").parse_example_spec.items():
            if spec.setdefault(key, feature) != feature:
                raise ValueError(f"{described(column)} parses {key!r} as {feature}, and another as {spec[key]}.")
    return spec
