"""The heads of `tf.estimator`: TensorFlow 2's interface over the same heads as `contrib.estimator`'s."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from gpugraph.addons.canned import classification, head, multi_head, regression
from gpugraph.addons.canned.head import Labels, Logits, LossFn, TrainOpFn, WeightColumn
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.feature_column.base import Features
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.losses.weighted import Reduction
from gpugraph.ops.array.core import group
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.training.global_step import get_global_step
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.types import Update
from gpugraph.variables.variable import Variable

_MEAN = "sum_over_batch_size"
_REDUCTIONS = {_MEAN: Reduction.SUM_OVER_BATCH_SIZE, "auto": Reduction.SUM_OVER_BATCH_SIZE, "sum": Reduction.SUM}


class Head(ABC):
    """What a model function needs to go from logits to its result."""

    @property
    @abstractmethod
    def name(self) -> str | None:
        """What the keys of the metrics and summaries end with, if anything."""

    @property
    @abstractmethod
    def logits_dimension(self) -> int:
        """The size of the logits' last axis."""

    @property
    @abstractmethod
    def loss_reduction(self) -> str:
        """How the examples' losses are combined."""

    @abstractmethod
    def loss(
        self,
        labels: Labels,
        logits: Logits,
        features: Features | None = None,
        mode: str | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> Tensor:
        """The scalar to minimize."""

    @abstractmethod
    def predictions(self, logits: Logits, keys: Sequence[Any] | None = None) -> dict[Any, Tensor]:
        """The predictions that have these keys; by default, all."""

    @abstractmethod
    def create_estimator_spec(
        self,
        features: Features,
        mode: str,
        logits: Logits,
        labels: Labels = None,
        optimizer: Optimizer | None = None,
        trainable_variables: Sequence[Variable] | None = None,
        train_op_fn: TrainOpFn | None = None,
        update_ops: Sequence[Update] | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> EstimatorSpec:
        """The model in a mode. Training needs an `optimizer` or a `train_op_fn`, and also runs `update_ops`."""


class _ReadyMade(Head):
    def __init__(self, older: head.Head, loss_reduction: str) -> None:
        self._older = older
        self._loss_reduction = loss_reduction

    @property
    def name(self) -> str | None:
        return self._older.name

    @property
    def logits_dimension(self) -> int:
        return self._older.logits_dimension

    @property
    def loss_reduction(self) -> str:
        return self._loss_reduction

    def loss(
        self,
        labels: Labels,
        logits: Logits,
        features: Features | None = None,
        mode: str | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> Tensor:
        loss = self._older.create_loss(features or {}, mode or ModeKeys.TRAIN, logits, labels).training_loss
        return add_n([loss, *regularization_losses]) if regularization_losses else loss

    def predictions(self, logits: Logits, keys: Sequence[Any] | None = None) -> dict[Any, Tensor]:
        predictions = self._older.create_estimator_spec({}, ModeKeys.PREDICT, logits).predictions
        if unknown := [key for key in keys or () if key not in predictions]:
            raise ValueError(f"The head has no predictions {unknown}. It has {list(predictions)}.")
        return {key: predictions[key] for key in keys or predictions}

    def create_estimator_spec(
        self,
        features: Features,
        mode: str,
        logits: Logits,
        labels: Labels = None,
        optimizer: Optimizer | None = None,
        trainable_variables: Sequence[Variable] | None = None,
        train_op_fn: TrainOpFn | None = None,
        update_ops: Sequence[Update] | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> EstimatorSpec:
        def step(loss: Tensor) -> Update:
            if train_op_fn is not None and optimizer is None:
                update = train_op_fn(loss)
            elif isinstance(optimizer, Optimizer) and train_op_fn is None:
                update = optimizer.minimize(loss, get_global_step(), trainable_variables)
            else:
                raise ValueError("Training needs exactly one of train_op_fn and optimizer, a tf.train.Optimizer.")
            return group(update, *update_ops) if update_ops else update

        return self._older.create_estimator_spec(features, mode, logits, labels, None, step, regularization_losses)


# These heads measure the area under the precision-recall curve as Keras does.
class _Binary(classification.BinaryHead):
    _PR_SUMMATION = "careful_interpolation"


class _MultiLabel(classification.MultiLabelHead):
    _PR_SUMMATION = "careful_interpolation"


def _older(loss_reduction: str) -> str:
    if loss_reduction not in _REDUCTIONS:
        raise ValueError(f"loss_reduction must be one of {list(_REDUCTIONS)}, not {loss_reduction!r}.")
    return _REDUCTIONS[loss_reduction]


class BinaryClassHead(_ReadyMade):
    """Two classes, from one logit. Each of `thresholds` adds an accuracy, a precision and a recall to the metrics."""

    def __init__(
        self,
        weight_column: WeightColumn = None,
        thresholds: Iterable[float] | None = None,
        label_vocabulary: Sequence[str] | None = None,
        loss_reduction: str = _MEAN,
        loss_fn: LossFn | None = None,
        name: str | None = None,
    ) -> None:
        arguments = weight_column, thresholds, label_vocabulary, _older(loss_reduction), loss_fn, name
        super().__init__(_Binary(*arguments), loss_reduction)


class MultiClassHead(_ReadyMade):
    """One of three or more classes, with softmax cross-entropy."""

    def __init__(
        self,
        n_classes: int,
        weight_column: WeightColumn = None,
        label_vocabulary: Sequence[str] | None = None,
        loss_reduction: str = _MEAN,
        loss_fn: LossFn | None = None,
        name: str | None = None,
    ) -> None:
        arguments = n_classes, weight_column, label_vocabulary, _older(loss_reduction), loss_fn, name
        super().__init__(classification.MultiClassHead(*arguments), loss_reduction)


class MultiLabelHead(_ReadyMade):
    """Any number of classes, with their mean sigmoid cross-entropy."""

    def __init__(
        self,
        n_classes: int,
        weight_column: WeightColumn = None,
        thresholds: Iterable[float] | None = None,
        label_vocabulary: Sequence[str] | None = None,
        loss_reduction: str = _MEAN,
        loss_fn: LossFn | None = None,
        classes_for_class_based_metrics: Iterable[int | str] | None = None,
        name: str | None = None,
    ) -> None:
        arguments = n_classes, weight_column, thresholds, label_vocabulary, _older(loss_reduction), loss_fn
        older = _MultiLabel(*arguments, classes_for_class_based_metrics, name)
        super().__init__(older, loss_reduction)


class RegressionHead(_ReadyMade):
    """The squared error or, with `loss_fn` and `inverse_link_fn`, a generalized linear model."""

    def __init__(
        self,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        loss_reduction: str = _MEAN,
        loss_fn: LossFn | None = None,
        inverse_link_fn: regression.InverseLink | None = None,
        name: str | None = None,
    ) -> None:
        arguments = weight_column, label_dimension, _older(loss_reduction), loss_fn, inverse_link_fn, name
        super().__init__(regression.RegressionHead(*arguments), loss_reduction)


class PoissonRegressionHead(RegressionHead):
    """Counts, predicted as `exp(logits)`. The full loss has the constant term of the likelihood."""

    def __init__(
        self,
        label_dimension: int = 1,
        weight_column: WeightColumn = None,
        loss_reduction: str = _MEAN,
        compute_full_loss: bool = True,
        name: str | None = None,
    ) -> None:
        arguments = weight_column, label_dimension, _older(loss_reduction), compute_full_loss, name
        _ReadyMade.__init__(self, regression.poisson_regression_head(*arguments), loss_reduction)


class LogisticRegressionHead(RegressionHead):
    """A number in [0, 1], predicted as `sigmoid(logits)`."""

    def __init__(
        self, weight_column: WeightColumn = None, loss_reduction: str = _MEAN, name: str | None = None
    ) -> None:
        older = regression.logistic_regression_head(weight_column, _older(loss_reduction), name)
        _ReadyMade.__init__(self, older, loss_reduction)


class MultiHead(_ReadyMade):
    """The weighted sum of the losses of some heads, which must have names. Labels are a dictionary by those names."""

    def __init__(self, heads: Sequence[Head], head_weights: Sequence[float] | None = None) -> None:
        parts = [each._older for each in heads if isinstance(each, _ReadyMade)]
        if len(parts) != len(heads) or len({each.loss_reduction for each in heads}) != 1:
            raise ValueError("A MultiHead takes some of tf.estimator's own heads, all with the same loss_reduction.")
        super().__init__(multi_head.MultiHead(parts, head_weights), heads[0].loss_reduction)
