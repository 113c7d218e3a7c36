"""Base classes for the columns that programs write against TensorFlow's older, underscored interface.

Libraries derive a column from both the old class and the new, in either order, so neither can derive from the other.
Each is a virtual subclass of the other instead.
"""

from __future__ import annotations

from abc import ABC, ABCMeta, abstractmethod
from collections.abc import Iterable
from typing import Any

from gpugraph.addons.feature_column.base import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    FeatureTransformationCache,
    IdWeightPair,
    StateManager,
)
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.parsing.examples import Feature


class OldFeatureColumn(ABC):
    """Subclasses define `name`, `_transform_feature` and `_parse_example_spec`."""

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        return _NEWER.get(cls) in other.__mro__[1:] or NotImplemented

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def _transform_feature(self, inputs: FeatureTransformationCache) -> Any: ...

    @property
    @abstractmethod
    def _parse_example_spec(self) -> dict[str, Feature]: ...

    @property
    def _is_v2_column(self) -> bool:
        return False

    @property
    def _var_scope_name(self) -> str:
        return self.name

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        return self._parse_example_spec

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Any:
        return self._transform_feature(cache)


class OldDenseColumn(OldFeatureColumn):
    """Subclasses also define `_variable_shape` and `_get_dense_tensor`."""

    @property
    @abstractmethod
    def _variable_shape(self) -> TensorShape: ...

    @abstractmethod
    def _get_dense_tensor(
        self,
        inputs: FeatureTransformationCache,
        weight_collections: Iterable[str] | None = None,
        trainable: bool | None = None,
    ) -> Tensor: ...

    @property
    def variable_shape(self) -> TensorShape:
        return self._variable_shape

    def get_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager) -> Tensor:
        return self._get_dense_tensor(cache, state_manager.weight_collections, state_manager.trainable)


class OldCategoricalColumn(OldFeatureColumn):
    """Subclasses also define `_num_buckets` and `_get_sparse_tensors`."""

    IdWeightPair = IdWeightPair

    @property
    @abstractmethod
    def _num_buckets(self) -> int: ...

    @abstractmethod
    def _get_sparse_tensors(
        self,
        inputs: FeatureTransformationCache,
        weight_collections: Iterable[str] | None = None,
        trainable: bool | None = None,
    ) -> Any: ...

    @property
    def num_buckets(self) -> int:
        return self._num_buckets

    def get_sparse_tensors(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Any:
        state = state_manager or StateManager()
        return self._get_sparse_tensors(cache, state.weight_collections, state.trainable)


_NEWER: dict[type, type] = {}


def _pair(old: type, new: ABCMeta) -> None:
    new.register(old)
    _NEWER[old] = new  # only now, since `register` refuses a cycle


_pair(OldFeatureColumn, FeatureColumn)
_pair(OldDenseColumn, DenseColumn)
_pair(OldCategoricalColumn, CategoricalColumn)
