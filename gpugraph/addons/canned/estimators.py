"""The ready-made Estimators. An optimizer may be a name, an Optimizer or a function that makes one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from gpugraph.addons.canned import models
from gpugraph.addons.canned.classification import classifier_head
from gpugraph.addons.canned.head import Head, WeightColumn
from gpugraph.addons.canned.models import Network, OptimizerLike
from gpugraph.addons.canned.regression import RegressionHead
from gpugraph.addons.estimator.config import RunConfig
from gpugraph.addons.estimator.estimator import Estimator, WarmStartSettings
from gpugraph.addons.feature_column.base import FeatureColumn
from gpugraph.formats.errors import FilePath
from gpugraph.networks.losses.weighted import Reduction
from gpugraph.networks.types import Activation
from gpugraph.ops.nn.activations import relu
from gpugraph.variables.partitioned import Partitioner

WarmStart = FilePath | WarmStartSettings | None


class LinearClassifier(Estimator):
    """A linear model that picks one of `n_classes`."""

    def __init__(
        self,
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        n_classes: int = 2,
        weight_column: WeightColumn = None,
        label_vocabulary: Sequence[str] | None = None,
        optimizer: OptimizerLike = "Ftrl",
        config: RunConfig | None = None,
        partitioner: Partitioner | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = Reduction.SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        head = classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        model_fn = models.linear_model_fn(head, feature_columns, optimizer, partitioner, sparse_combiner)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class LinearRegressor(Estimator):
    """A linear model that predicts `label_dimension` numbers."""

    def __init__(
        self,
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        optimizer: OptimizerLike = "Ftrl",
        config: RunConfig | None = None,
        partitioner: Partitioner | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = Reduction.SUM,
        sparse_combiner: str = "sum",
    ) -> None:
        head = RegressionHead(weight_column, label_dimension, loss_reduction)
        model_fn = models.linear_model_fn(head, feature_columns, optimizer, partitioner, sparse_combiner)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class LinearEstimator(Estimator):
    """A linear model under any head."""

    def __init__(
        self,
        head: Head,
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        optimizer: OptimizerLike = "Ftrl",
        config: RunConfig | None = None,
        partitioner: Partitioner | None = None,
        sparse_combiner: str = "sum",
    ) -> None:
        model_fn = models.linear_model_fn(head, feature_columns, optimizer, partitioner, sparse_combiner)
        super().__init__(model_fn, model_dir, config)


class DNNClassifier(Estimator):
    """A fully connected network that picks one of `n_classes`."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        n_classes: int = 2,
        weight_column: WeightColumn = None,
        label_vocabulary: Sequence[str] | None = None,
        optimizer: OptimizerLike = "Adagrad",
        activation_fn: Activation | None = relu,
        dropout: float | None = None,
        input_layer_partitioner: Partitioner | None = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
    ) -> None:
        head = classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        network = Network(hidden_units, feature_columns, activation_fn, dropout, input_layer_partitioner, batch_norm)
        model_fn = models.dnn_model_fn(head, network, optimizer)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class DNNRegressor(Estimator):
    """A fully connected network that predicts `label_dimension` numbers."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        optimizer: OptimizerLike = "Adagrad",
        activation_fn: Activation | None = relu,
        dropout: float | None = None,
        input_layer_partitioner: Partitioner | None = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
    ) -> None:
        head = RegressionHead(weight_column, label_dimension, loss_reduction)
        network = Network(hidden_units, feature_columns, activation_fn, dropout, input_layer_partitioner, batch_norm)
        model_fn = models.dnn_model_fn(head, network, optimizer)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class DNNEstimator(Estimator):
    """A fully connected network under any head."""

    def __init__(
        self,
        head: Head,
        hidden_units: Iterable[int],
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        optimizer: OptimizerLike = "Adagrad",
        activation_fn: Activation | None = relu,
        dropout: float | None = None,
        input_layer_partitioner: Partitioner | None = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        batch_norm: bool = False,
    ) -> None:
        network = Network(hidden_units, feature_columns, activation_fn, dropout, input_layer_partitioner, batch_norm)
        model_fn = models.dnn_model_fn(head, network, optimizer)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class DNNLinearCombinedClassifier(Estimator):
    """A wide and deep model that picks one of `n_classes`."""

    def __init__(
        self,
        model_dir: FilePath | None = None,
        linear_feature_columns: Iterable[FeatureColumn] | None = None,
        linear_optimizer: OptimizerLike = "Ftrl",
        dnn_feature_columns: Iterable[FeatureColumn] | None = None,
        dnn_optimizer: OptimizerLike = "Adagrad",
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Activation | None = relu,
        dnn_dropout: float | None = None,
        n_classes: int = 2,
        weight_column: WeightColumn = None,
        label_vocabulary: Sequence[str] | None = None,
        input_layer_partitioner: Partitioner | None = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        head = classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        layers = dnn_hidden_units, dnn_feature_columns, dnn_activation_fn, dnn_dropout
        wide = linear_feature_columns, linear_optimizer, linear_sparse_combiner
        deep = Network(*layers, input_layer_partitioner, batch_norm), dnn_optimizer
        model_fn = models.combined_model_fn(head, *wide, *deep)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class DNNLinearCombinedRegressor(Estimator):
    """A wide and deep model that predicts `label_dimension` numbers."""

    def __init__(
        self,
        model_dir: FilePath | None = None,
        linear_feature_columns: Iterable[FeatureColumn] | None = None,
        linear_optimizer: OptimizerLike = "Ftrl",
        dnn_feature_columns: Iterable[FeatureColumn] | None = None,
        dnn_optimizer: OptimizerLike = "Adagrad",
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Activation | None = relu,
        dnn_dropout: float | None = None,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        input_layer_partitioner: Partitioner | None = None,
        config: RunConfig | None = None,
        warm_start_from: WarmStart = None,
        loss_reduction: str = Reduction.SUM,
        batch_norm: bool = False,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        head = RegressionHead(weight_column, label_dimension, loss_reduction)
        layers = dnn_hidden_units, dnn_feature_columns, dnn_activation_fn, dnn_dropout
        wide = linear_feature_columns, linear_optimizer, linear_sparse_combiner
        deep = Network(*layers, input_layer_partitioner, batch_norm), dnn_optimizer
        model_fn = models.combined_model_fn(head, *wide, *deep)
        super().__init__(model_fn, model_dir, config, warm_start_from=warm_start_from)


class DNNLinearCombinedEstimator(Estimator):
    """A wide and deep model under any head."""

    def __init__(
        self,
        head: Head,
        model_dir: FilePath | None = None,
        linear_feature_columns: Iterable[FeatureColumn] | None = None,
        linear_optimizer: OptimizerLike = "Ftrl",
        dnn_feature_columns: Iterable[FeatureColumn] | None = None,
        dnn_optimizer: OptimizerLike = "Adagrad",
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Activation | None = relu,
        dnn_dropout: float | None = None,
        input_layer_partitioner: Partitioner | None = None,
        config: RunConfig | None = None,
        linear_sparse_combiner: str = "sum",
    ) -> None:
        layers = dnn_hidden_units, dnn_feature_columns, dnn_activation_fn, dnn_dropout
        wide = linear_feature_columns, linear_optimizer, linear_sparse_combiner
        deep = Network(*layers, input_layer_partitioner, batch_norm=False), dnn_optimizer
        model_fn = models.combined_model_fn(head, *wide, *deep)
        super().__init__(model_fn, model_dir, config)


class BaselineClassifier(Estimator):
    """A model with only a bias, that picks one of `n_classes`."""

    def __init__(
        self,
        model_dir: FilePath | None = None,
        n_classes: int = 2,
        weight_column: WeightColumn = None,
        label_vocabulary: Sequence[str] | None = None,
        optimizer: OptimizerLike = "Ftrl",
        config: RunConfig | None = None,
        loss_reduction: str = Reduction.SUM,
    ) -> None:
        head = classifier_head(n_classes, weight_column, label_vocabulary, loss_reduction)
        model_fn = models.baseline_model_fn(head, optimizer)
        super().__init__(model_fn, model_dir, config)


class BaselineRegressor(Estimator):
    """A model with only a bias, that predicts `label_dimension` numbers."""

    def __init__(
        self,
        model_dir: FilePath | None = None,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        optimizer: OptimizerLike = "Ftrl",
        config: RunConfig | None = None,
        loss_reduction: str = Reduction.SUM,
    ) -> None:
        head = RegressionHead(weight_column, label_dimension, loss_reduction)
        model_fn = models.baseline_model_fn(head, optimizer)
        super().__init__(model_fn, model_dir, config)


class BaselineEstimator(Estimator):
    """A model with only a bias, under any head."""

    def __init__(
        self,
        head: Head,
        model_dir: FilePath | None = None,
        optimizer: OptimizerLike = "Ftrl",
        config: RunConfig | None = None,
    ) -> None:
        model_fn = models.baseline_model_fn(head, optimizer)
        super().__init__(model_fn, model_dir, config)
