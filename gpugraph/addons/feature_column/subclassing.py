"""Base classes for the columns that programs write against TensorFlow's older, underscored interface."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

from gpugraph.addons.feature_column.base import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    FeatureTransformationCache,
    StateManager,
)
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.parsing.examples import Feature


class OldFeatureColumn(FeatureColumn):
    """Subclasses define `name`, `_transform_feature` and `_parse_example_spec`."""

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        # Every column answers to the old interface, so each passes for the old class of its kind.
        return _NEWER[cls] in other.__mro__ if cls in _NEWER else NotImplemented

    @abstractmethod
    def _transform_feature(self, inputs: FeatureTransformationCache) -> Any: ...

    @property
    @abstractmethod
    def _parse_example_spec(self) -> dict[str, Feature]: ...

    @property
    def _is_v2_column(self) -> bool:
        return False

    @property
    def parse_example_spec(self) -> dict[str, Feature]:
        return self._parse_example_spec

    def transform_feature(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Any:
        return self._transform_feature(cache)


class OldDenseColumn(OldFeatureColumn, DenseColumn):
    """Subclasses also define `_variable_shape` and `_get_dense_tensor`."""

    @property
    @abstractmethod
    def _variable_shape(self) -> TensorShape: ...

    @abstractmethod
    def _get_dense_tensor(self, inputs: Any, weight_collections: Any = None, trainable: Any = None) -> Tensor: ...

    @property
    def variable_shape(self) -> TensorShape:
        return self._variable_shape

    def get_dense_tensor(self, cache: FeatureTransformationCache, state_manager: StateManager) -> Tensor:
        return self._get_dense_tensor(cache, state_manager.weight_collections, state_manager.trainable)


class OldCategoricalColumn(OldFeatureColumn, CategoricalColumn):
    """Subclasses also define `_num_buckets` and `_get_sparse_tensors`."""

    @property
    @abstractmethod
    def _num_buckets(self) -> int: ...

    @abstractmethod
    def _get_sparse_tensors(self, inputs: Any, weight_collections: Any = None, trainable: Any = None) -> Any: ...

    @property
    def num_buckets(self) -> int:
        return self._num_buckets

    def get_sparse_tensors(self, cache: FeatureTransformationCache, state_manager: StateManager | None) -> Any:
        state = state_manager or StateManager()
        return self._get_sparse_tensors(cache, state.weight_collections, state.trainable)


_NEWER: dict[type, type] = {
    OldFeatureColumn: FeatureColumn,
    OldDenseColumn: DenseColumn,
    OldCategoricalColumn: CategoricalColumn,
}
