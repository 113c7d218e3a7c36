"""The ready-made Estimators of `contrib.learn`. Features that are one array go by the name ""."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gpugraph.addons.canned.classification import classifier_head
from gpugraph.addons.canned.learn_models import Deep, OptimizerLike, Wide, model_fn_of
from gpugraph.addons.canned.regression import RegressionHead
from gpugraph.addons.estimator.config import RunConfig
from gpugraph.addons.estimator.types import Data, InputFn, ModelFn
from gpugraph.addons.feature_column.base import FeatureColumn
from gpugraph.addons.feature_column.contrib_columns import RealValuedColumn
from gpugraph.addons.feature_column.contrib_models import infer_real_valued_columns
from gpugraph.addons.learn.estimator import Estimator
from gpugraph.formats.errors import FilePath
from gpugraph.framework.graph import Graph
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.losses.weighted import Reduction
from gpugraph.networks.types import Activation
from gpugraph.ops.array.core import placeholder
from gpugraph.ops.nn.activations import relu

FeatureEngineering = Callable[[Any, Any], tuple[Any, Any]] | None

_MEAN = Reduction.SUM_OVER_BATCH_SIZE


class _ReadyMade(Estimator):
    _DEFAULT_OUTPUT: str

    def __init__(
        self,
        model_fn: ModelFn,
        model_dir: FilePath | None,
        config: RunConfig | None,
        feature_engineering_fn: FeatureEngineering,
        enable_centered_bias: bool,
    ) -> None:
        if enable_centered_bias:
            raise NotImplementedError(
                "gpugraph has no centered bias. Leave enable_centered_bias off: the logits have a bias."
            )
        super().__init__(model_fn, model_dir, config, None, feature_engineering_fn)

    def predict(
        self,
        x: Data | None = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        outputs: Sequence[str] | None = None,
        as_iterable: bool = True,
        iterate_batches: bool = False,
    ) -> Any:
        """Each example's class or score or, if `outputs` names some predictions, a dictionary of those."""
        if outputs or iterate_batches:  # SKCompat asks for batches, and gives all predictions
            return super().predict(x, input_fn, batch_size, outputs, as_iterable, iterate_batches)
        return self._predicted(self._DEFAULT_OUTPUT, x, input_fn, batch_size, as_iterable)

    def _predicted(
        self, key: str, x: Data | None, input_fn: InputFn | None, batch_size: int | None, as_iterable: bool
    ) -> np.ndarray | Iterator[np.ndarray]:
        results = super().predict(x, input_fn, batch_size, [key], as_iterable)
        return (each[key] for each in results) if as_iterable else results[key]


class _Classifier(_ReadyMade):
    _DEFAULT_OUTPUT = "classes"

    def predict_classes(
        self,
        x: Data | None = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        as_iterable: bool = True,
    ) -> np.ndarray | Iterator[np.ndarray]:
        """Each example's likeliest class."""
        return self._predicted("classes", x, input_fn, batch_size, as_iterable)

    def predict_proba(
        self,
        x: Data | None = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        as_iterable: bool = True,
    ) -> np.ndarray | Iterator[np.ndarray]:
        """Each example's probabilities of the classes."""
        return self._predicted("probabilities", x, input_fn, batch_size, as_iterable)


class _Regressor(_ReadyMade):
    _DEFAULT_OUTPUT = "scores"

    def predict_scores(
        self,
        x: Data | None = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        as_iterable: bool = True,
    ) -> np.ndarray | Iterator[np.ndarray]:
        """Each example's predicted number or numbers."""
        return self._predicted("scores", x, input_fn, batch_size, as_iterable)


def _listed(columns: Iterable[FeatureColumn] | None) -> tuple[FeatureColumn, ...]:
    if listed := tuple(columns or ()):
        return listed
    raise ValueError("feature_columns is empty.")


def _present(wide: Wide, deep: Deep) -> tuple[Wide | None, Deep | None]:
    if not (wide.columns or deep.columns):
        raise ValueError("There must be linear_feature_columns, dnn_feature_columns or both.")
    if deep.columns and not deep.hidden_units:
        raise ValueError("dnn_feature_columns need dnn_hidden_units.")
    return wide if wide.columns else None, deep if deep.columns else None


class LinearClassifier(_Classifier):
    """A linear model that picks one of `n_classes`."""

    def __init__(
        self,
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        n_classes: int = 2,
        weight_column_name: str | None = None,
        optimizer: OptimizerLike = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        _joint_weight: bool = False,
        config: RunConfig | None = None,
        feature_engineering_fn: FeatureEngineering = None,
        label_keys: Sequence[str] | None = None,
    ) -> None:
        head = classifier_head(n_classes, weight_column_name, label_keys, _MEAN)
        model_fn = model_fn_of(head, Wide(_listed(feature_columns), optimizer, _joint_weight), None, gradient_clip_norm)
        super().__init__(model_fn, model_dir, config, feature_engineering_fn, enable_centered_bias)


class LinearRegressor(_Regressor):
    """A linear model that predicts `label_dimension` numbers."""

    def __init__(
        self,
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        weight_column_name: str | None = None,
        optimizer: OptimizerLike = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        label_dimension: int = 1,
        _joint_weights: bool = False,
        config: RunConfig | None = None,
        feature_engineering_fn: FeatureEngineering = None,
    ) -> None:
        head = RegressionHead(weight_column_name, label_dimension, _MEAN)
        model_fn = model_fn_of(
            head, Wide(_listed(feature_columns), optimizer, _joint_weights), None, gradient_clip_norm
        )
        super().__init__(model_fn, model_dir, config, feature_engineering_fn, enable_centered_bias)


class DNNClassifier(_Classifier):
    """A fully connected network that picks one of `n_classes`."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        n_classes: int = 2,
        weight_column_name: str | None = None,
        optimizer: OptimizerLike = None,
        activation_fn: Activation | None = relu,
        dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        config: RunConfig | None = None,
        feature_engineering_fn: FeatureEngineering = None,
        embedding_lr_multipliers: Mapping[FeatureColumn, float] | None = None,
        input_layer_min_slice_size: int | None = None,
        label_keys: Sequence[str] | None = None,
    ) -> None:
        head = classifier_head(n_classes, weight_column_name, label_keys, _MEAN)
        options = activation_fn, dropout, embedding_lr_multipliers, input_layer_min_slice_size
        deep = Deep(tuple(hidden_units), _listed(feature_columns), optimizer, *options)
        model_fn = model_fn_of(head, None, deep, gradient_clip_norm)
        super().__init__(model_fn, model_dir, config, feature_engineering_fn, enable_centered_bias)


class DNNRegressor(_Regressor):
    """A fully connected network that predicts `label_dimension` numbers."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[FeatureColumn],
        model_dir: FilePath | None = None,
        weight_column_name: str | None = None,
        optimizer: OptimizerLike = None,
        activation_fn: Activation | None = relu,
        dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        config: RunConfig | None = None,
        feature_engineering_fn: FeatureEngineering = None,
        label_dimension: int = 1,
        embedding_lr_multipliers: Mapping[FeatureColumn, float] | None = None,
        input_layer_min_slice_size: int | None = None,
    ) -> None:
        head = RegressionHead(weight_column_name, label_dimension, _MEAN)
        options = activation_fn, dropout, embedding_lr_multipliers, input_layer_min_slice_size
        deep = Deep(tuple(hidden_units), _listed(feature_columns), optimizer, *options)
        model_fn = model_fn_of(head, None, deep, gradient_clip_norm)
        super().__init__(model_fn, model_dir, config, feature_engineering_fn, enable_centered_bias)


class DNNLinearCombinedClassifier(_Classifier):
    """A wide and deep model that picks one of `n_classes`."""

    def __init__(
        self,
        model_dir: FilePath | None = None,
        n_classes: int = 2,
        weight_column_name: str | None = None,
        linear_feature_columns: Iterable[FeatureColumn] | None = None,
        linear_optimizer: OptimizerLike = None,
        _joint_linear_weights: bool = False,
        dnn_feature_columns: Iterable[FeatureColumn] | None = None,
        dnn_optimizer: OptimizerLike = None,
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Activation | None = relu,
        dnn_dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        config: RunConfig | None = None,
        feature_engineering_fn: FeatureEngineering = None,
        embedding_lr_multipliers: Mapping[FeatureColumn, float] | None = None,
        input_layer_min_slice_size: int | None = None,
        label_keys: Sequence[str] | None = None,
        fix_global_step_increment_bug: bool = False,
    ) -> None:
        head = classifier_head(n_classes, weight_column_name, label_keys, _MEAN)
        options = dnn_activation_fn, dnn_dropout, embedding_lr_multipliers, input_layer_min_slice_size
        wide = Wide(tuple(linear_feature_columns or ()), linear_optimizer, _joint_linear_weights)
        deep = Deep(tuple(dnn_hidden_units or ()), tuple(dnn_feature_columns or ()), dnn_optimizer, *options)
        model_fn = model_fn_of(head, *_present(wide, deep), gradient_clip_norm, bool(fix_global_step_increment_bug))
        super().__init__(model_fn, model_dir, config, feature_engineering_fn, enable_centered_bias)


class DNNLinearCombinedRegressor(_Regressor):
    """A wide and deep model that predicts `label_dimension` numbers."""

    def __init__(
        self,
        model_dir: FilePath | None = None,
        weight_column_name: str | None = None,
        linear_feature_columns: Iterable[FeatureColumn] | None = None,
        linear_optimizer: OptimizerLike = None,
        _joint_linear_weights: bool = False,
        dnn_feature_columns: Iterable[FeatureColumn] | None = None,
        dnn_optimizer: OptimizerLike = None,
        dnn_hidden_units: Iterable[int] | None = None,
        dnn_activation_fn: Activation | None = relu,
        dnn_dropout: float | None = None,
        gradient_clip_norm: float | None = None,
        enable_centered_bias: bool = False,
        label_dimension: int = 1,
        config: RunConfig | None = None,
        feature_engineering_fn: FeatureEngineering = None,
        embedding_lr_multipliers: Mapping[FeatureColumn, float] | None = None,
        input_layer_min_slice_size: int | None = None,
        fix_global_step_increment_bug: bool = False,
    ) -> None:
        head = RegressionHead(weight_column_name, label_dimension, _MEAN)
        options = dnn_activation_fn, dnn_dropout, embedding_lr_multipliers, input_layer_min_slice_size
        wide = Wide(tuple(linear_feature_columns or ()), linear_optimizer, _joint_linear_weights)
        deep = Deep(tuple(dnn_hidden_units or ()), tuple(dnn_feature_columns or ()), dnn_optimizer, *options)
        model_fn = model_fn_of(head, *_present(wide, deep), gradient_clip_norm, bool(fix_global_step_increment_bug))
        super().__init__(model_fn, model_dir, config, feature_engineering_fn, enable_centered_bias)


def infer_real_valued_columns_from_input_fn(input_fn: InputFn) -> list[RealValuedColumn]:
    """A `real_valued_column` for each of the features that a function gives, with its labels."""
    with Graph().as_default():
        features, _ = input_fn()
        return infer_real_valued_columns(features)


def infer_real_valued_columns_from_input(x: Data) -> list[RealValuedColumn]:
    """A `real_valued_column` for an array, or for each of a dictionary of arrays."""

    def input_fn() -> tuple[dict[str, Tensor], None]:
        arrays = {key: np.asarray(each) for key, each in (x.items() if isinstance(x, Mapping) else [("", x)])}
        return {key: placeholder(array.dtype, array.shape) for key, array in arrays.items()}, None

    return infer_real_valued_columns_from_input_fn(input_fn)
