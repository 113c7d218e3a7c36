"""Columns as Keras layers, which make all their variables before they build anything else."""

from __future__ import annotations

from collections.abc import MutableMapping, Sequence
from typing import TYPE_CHECKING, Any

from gpugraph.addons.feature_column import dense_inputs, linear
from gpugraph.addons.feature_column.base import (
    Columns,
    DenseColumn,
    FeatureColumn,
    Features,
    FeatureTransformationCache,
    SequenceDenseColumn,
    StateManager,
    described,
)
from gpugraph.framework.dtypes import DType, float32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike, Size
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.ops.array.joining import concat
from gpugraph.ops.nn.activations import bias_add
from gpugraph.variables.initializers import InitializerLike, Zeros
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable

if TYPE_CHECKING:
    from gpugraph.variables.partitioned import PartitionedVariable


class _ColumnLayer(BaseLayer):
    """Unlike other Keras layers, it makes its variables in the current variable scope, whose partitioner applies."""

    def __init__(self, columns: list[Any], trainable: bool, name: str | None, **kwargs: Any) -> None:
        super().__init__(trainable, name, **{"dtype": float32, **kwargs})
        for column in columns:
            if not column._is_v2_column:
                raise ValueError(f"{described(column)} cannot be in a Keras layer. Use input_layer or linear_model.")
        self._feature_columns = columns
        self._state_manager = StateManager(trainable=trainable, make_variable=self.add_weight)

    def build(self, input_shape: Any) -> None:
        with variable_scope(self.name, auxiliary_name_scope=False):
            for column in self._feature_columns:
                with variable_scope(column.name, auxiliary_name_scope=False):
                    self._build_column(column)

    def _build_column(self, column: FeatureColumn) -> None:
        column.create_state(self._state_manager)

    def _variable(
        self,
        name: str,
        shape: ShapeLike,
        dtype: DType,
        initializer: InitializerLike | None,
        regularizer: Regularizer | None,
        **options: Any,
    ) -> Variable | PartitionedVariable:
        options["use_resource"] = options["use_resource"] is not False
        return get_variable(name, shape, dtype, initializer, regularizer, **options)

    def _width(self) -> int:
        return sum(map(dense_inputs.width_of, self._feature_columns))


class DenseFeatures(_ColumnLayer):
    """`input_layer` as a layer, which is called with a dictionary of features."""

    def __init__(
        self, feature_columns: Columns, trainable: bool = True, name: str | None = None, **kwargs: Any
    ) -> None:
        columns = dense_inputs.dense_columns(feature_columns, DenseColumn, "DenseFeatures")
        super().__init__(columns, trainable, name, **kwargs)

    def call(
        self, features: Features, cols_to_output_tensors: MutableMapping[FeatureColumn, Tensor] | None = None
    ) -> Tensor:
        cache = FeatureTransformationCache(features)
        outputs = []
        for column in self._feature_columns:
            with name_scope(column.name):
                outputs.append(dense_inputs.as_rows(column, column.get_dense_tensor(cache, self._state_manager)))
        if cols_to_output_tensors is not None:
            cols_to_output_tensors.update(zip(self._feature_columns, outputs, strict=True))
        dense_inputs.check_batch_sizes(self._feature_columns, outputs)
        return concat(outputs, -1)

    def compute_output_shape(self, input_shape: TensorShape | Sequence[Size]) -> TensorShape:
        return TensorShape([input_shape[0], self._width()])


class SequenceFeatures(_ColumnLayer):
    """`sequence_input_layer` as a layer, which is called with a dictionary of features."""

    def __init__(
        self, feature_columns: Columns, trainable: bool = True, name: str | None = None, **kwargs: Any
    ) -> None:
        columns = dense_inputs.dense_columns(feature_columns, SequenceDenseColumn, "SequenceFeatures")
        super().__init__(columns, trainable, name, **kwargs)

    def call(self, features: Features) -> tuple[Tensor, Tensor]:
        cache = FeatureTransformationCache(features)
        outputs, lengths = [], []
        for column in self._feature_columns:
            with name_scope(column.name):
                values, length = column.get_sequence_dense_tensor(cache, self._state_manager)
                outputs.append(dense_inputs.as_steps(column, values))
                lengths.append(length)
        dense_inputs.check_batch_sizes(self._feature_columns, outputs)
        length = dense_inputs.common_length(lengths)
        return concat(outputs, -1), length

    def compute_output_shape(self, input_shape: TensorShape | Sequence[Size]) -> TensorShape:
        return TensorShape([input_shape[0], input_shape[1], self._width()])


class LinearModel(_ColumnLayer):
    """`linear_model` as a layer, which is called with a dictionary of features."""

    def __init__(
        self,
        feature_columns: Columns,
        units: int = 1,
        sparse_combiner: str = "sum",
        trainable: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(linear.linear_columns(feature_columns), trainable, name, **kwargs)
        self._units = units
        self._sparse_combiner = sparse_combiner

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        with variable_scope(self.name, auxiliary_name_scope=False):
            self.bias = self.add_weight("bias_weights", [self._units], initializer=Zeros())

    def _build_column(self, column: Any) -> None:
        super()._build_column(column)
        shape = linear.weight_count(column), self._units
        self._state_manager.create_variable(column, "weights", shape, initializer=Zeros())

    def call(self, features: Features) -> Tensor:
        cache = FeatureTransformationCache(features)
        state = self._state_manager
        terms = []
        with (
            name_scope(self.name),
            name_scope(self.name),
        ):  # TF's is a model around a layer, which opens its scope again
            for column in self._feature_columns:
                with name_scope(column.name):
                    weights = state.get_variable(column, "weights")
                    terms.append(linear.weighted_sum(column, weights, self._sparse_combiner, cache, state))
            return bias_add(linear.total(self._feature_columns, terms), self.bias, name="weighted_sum")
