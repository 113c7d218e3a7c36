"""A head is the top of a model: from logits and labels, it builds the EstimatorSpec of any mode."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from gpugraph.addons.canned.keys import MetricKeys
from gpugraph.addons.estimator.export_outputs import ExportOutput
from gpugraph.addons.estimator.specs import EstimatorSpec, ModeKeys
from gpugraph.addons.estimator.types import call_with_declared
from gpugraph.addons.feature_column.base import Features, FeatureTransformationCache
from gpugraph.addons.feature_column.numeric import NumericColumn, numeric_column
from gpugraph.framework import scopes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.losses.weighted import Reduction, compute_weighted_loss
from gpugraph.networks.metrics.means import Metric, mean
from gpugraph.ops.array import core, filling, joining, shapes
from gpugraph.ops.control_flow.assertions import Assert
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.ops.math.casts import to_float
from gpugraph.ops.math.comparisons import equal, logical_and
from gpugraph.ops.math.reductions import reduce_all, reduce_sum
from gpugraph.ops.sparse.structure import convert_to_tensor_or_sparse_tensor
from gpugraph.platform.inspection import fn_args
from gpugraph.summaries.ops import scalar
from gpugraph.training.global_step import get_global_step
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.types import Update

WeightColumn = str | NumericColumn | None
# Takes `labels`, `logits` and, if it likes, `features`. Gives the unweighted loss of each example.
LossFn = Callable[..., Tensor]
TrainOpFn = Callable[[Tensor], Update]
Predictions = dict[str, Tensor]
# What a head takes. A head that is made of several takes each part's under its name.
Logits: TypeAlias = "Operand | Mapping[str, Operand]"
Labels: TypeAlias = "Operand | SparseTensor | Mapping[str, Labels] | None"


class LossSpec(NamedTuple):
    """The scalar to minimize, and what it was reduced from."""

    training_loss: Tensor
    unreduced_loss: Any
    weights: Any
    processed_labels: Any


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

    @abstractmethod
    def create_loss(self, features: Features, mode: str, logits: Any, labels: Labels) -> LossSpec:
        """The loss of a batch."""

    @abstractmethod
    def create_estimator_spec(
        self,
        features: Features,
        mode: str,
        logits: Any,
        labels: Labels = None,
        optimizer: Optimizer | None = None,
        train_op_fn: TrainOpFn | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> EstimatorSpec:
        """The model in a mode. Training needs either an `optimizer` or a function from the loss to the train op."""


class SingleHead(Head):
    """A head for one objective. Subclasses say how to predict, read labels, and score."""

    def __init__(
        self, dimension: int, weight_column: WeightColumn, loss_reduction: str, loss_fn: LossFn | None, name: str | None
    ) -> None:
        reductions = [each for each in Reduction.all() if each != Reduction.NONE]
        if loss_reduction not in reductions:
            raise ValueError(f"loss_reduction must be one of {reductions}, not {loss_reduction!r}.")
        if loss_fn and set(fn_args(loss_fn)) - {"features"} != {"labels", "logits"}:
            raise ValueError(f"loss_fn must take labels, logits and optionally features, not {fn_args(loss_fn)}.")
        self._dimension = dimension
        self._weight_column = as_weight_column(weight_column)
        self._loss_reduction = loss_reduction
        self._loss_fn = loss_fn
        self._name = name

    @property
    def name(self) -> str | None:
        return self._name

    @property
    def logits_dimension(self) -> int:
        return self._dimension

    @abstractmethod
    def _predictions(self, logits: Tensor) -> Predictions: ...

    @abstractmethod
    def _signatures(self, predictions: Predictions) -> dict[str, ExportOutput]: ...

    @abstractmethod
    def _labels(self, labels: Tensor | SparseTensor, logits: Tensor) -> Tensor:
        """The labels, checked, as the loss needs them."""

    @abstractmethod
    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        """The unweighted losses, with the logits' rank."""

    @abstractmethod
    def _metrics(self, predictions: Predictions, labels: Tensor, weights: Tensor | None) -> dict[str, Metric]: ...

    @property
    def _losses_per_example(self) -> int:
        return 1

    def create_loss(self, features: Features, mode: str, logits: Operand, labels: Any) -> LossSpec:
        if labels is None:
            raise ValueError("There are no labels. To train or evaluate, input_fn must give both features and labels.")
        logits = convert_to_tensor(logits)
        labels = self._labels(convert_to_tensor_or_sparse_tensor(labels), logits)
        if self._loss_fn:
            given = call_with_declared(self._loss_fn, labels=labels, logits=logits, features=features)
            losses = for_each_example(convert_to_tensor(given), logits, self._losses_per_example, "loss_fn's result")
        else:
            losses = self._losses(labels, logits)
        weights = self._weights(features, logits)
        return LossSpec(compute_weighted_loss(losses, weights, reduction=self._loss_reduction), losses, weights, labels)

    def _weights(self, features: Features, logits: Tensor) -> Tensor | float:
        if self._weight_column is None:
            return 1.0
        with scopes.name_scope("weights"):
            weights = FeatureTransformationCache(features).get(self._weight_column)
            is_for_each_loss = weights.shape.rank == logits.shape.rank and weights.shape[-1:] != [1]
            width = self._losses_per_example if is_for_each_loss else 1
            return for_each_example(weights, logits, width, f"the weight column {self._weight_column.key!r}")

    def create_estimator_spec(
        self,
        features: Features,
        mode: str,
        logits: Operand,
        labels: Labels = None,
        optimizer: Optimizer | None = None,
        train_op_fn: TrainOpFn | None = None,
        regularization_losses: Sequence[Tensor] | None = None,
    ) -> EstimatorSpec:
        with scopes.name_scope(self._name, "head"):
            logits = checked_logits(logits, self._dimension)
            predictions = self._predictions(logits)
            if mode == ModeKeys.PREDICT:
                return EstimatorSpec(mode, predictions, export_outputs=self._signatures(predictions))
            loss = self.create_loss(features, mode, logits, labels)
            penalty = add_n(regularization_losses) if regularization_losses else None
            total = loss.training_loss if penalty is None else add_n([loss.training_loss, penalty])
            if mode == ModeKeys.EVAL:
                return EstimatorSpec(mode, predictions, total, None, self._all_metrics(predictions, loss, penalty))
            step = train_op(total, optimizer, train_op_fn)
            shown = {MetricKeys.LOSS: total}
            if self._loss_reduction == Reduction.SUM:  # other reductions are means already
                total_weight = reduce_sum(loss.weights * filling.ones_like(loss.unreduced_loss))
                shown[MetricKeys.LOSS_MEAN] = loss.training_loss / total_weight
            if penalty is not None:
                shown[MetricKeys.LOSS_REGULARIZATION] = penalty
        with scopes.name_scope(""):
            for key, value in shown.items():
                scalar(self._suffixed(key), value)
        return EstimatorSpec(mode, predictions, total, step)

    def _all_metrics(self, predictions: Predictions, loss: LossSpec, penalty: Tensor | None) -> dict[str, Metric]:
        weights = loss.weights if isinstance(loss.weights, Tensor) else None
        with scopes.name_scope(None, "metrics"):
            metrics = {MetricKeys.LOSS_MEAN: mean(loss.unreduced_loss, weights, name=MetricKeys.LOSS_MEAN)}
            metrics |= self._metrics(predictions, loss.processed_labels, weights)
            if penalty is not None:
                metrics[MetricKeys.LOSS_REGULARIZATION] = mean(penalty, name=MetricKeys.LOSS_REGULARIZATION)
        return {self._suffixed(key): metric for key, metric in metrics.items()}

    def _suffixed(self, key: str) -> str:
        return key if self._name is None else f"{key}/{self._name}"


def as_weight_column(weight_column: WeightColumn) -> NumericColumn | None:
    """The column of the examples' weights, which may be given by its key."""
    if isinstance(weight_column, str):
        return numeric_column(weight_column)
    if not isinstance(weight_column, NumericColumn | None):
        raise TypeError(f"weight_column must be the key of a feature or a numeric_column, not {weight_column!r}.")
    return weight_column


def train_op(loss: Tensor, optimizer: Optimizer | None, train_op_fn: TrainOpFn | None) -> Update:
    """A step that minimizes the loss, and also runs the graph's update ops."""
    if optimizer is not None and train_op_fn is None:
        step: Update = optimizer.minimize(loss, get_global_step())
    elif train_op_fn is not None and optimizer is None:
        step = train_op_fn(loss)
    else:
        raise ValueError("Training needs exactly one of optimizer and train_op_fn.")
    updates = scopes.get_collection(GraphKeys.UPDATE_OPS)
    return core.group(step, *updates) if updates else step


def after_check(x: Tensor, condition: Tensor, *message: Operand) -> Tensor:
    """`x`, in a run that fails unless all of `condition` holds."""
    with scopes.control_dependencies([Assert(reduce_all(condition), message)]):
        return core.identity(x)


def checked_logits(logits: Operand, dimension: int) -> Tensor:
    """The logits as floats, `[batch, ..., dimension]`."""
    x = to_float(logits)
    message = f"The logits must have the shape [batch, ..., {dimension}], but have"
    if x.shape.rank is not None and (x.shape.rank < 2 or x.shape[-1].value not in (None, dimension)):
        raise ValueError(f"{message} {x.shape}.")
    if x.shape.rank is not None and x.shape[-1].value is not None:
        return x
    sizes = shapes.shape(x)
    return after_check(x, logical_and(shapes.rank(x) >= 2, equal(sizes[-1], dimension)), message, sizes)


def for_each_example(x: Tensor | SparseTensor, logits: Tensor, width: int, what: str) -> Tensor:
    """`x` in the logits' shape, but with `width` as the last size. If that is 1, `x` may lack the axis."""
    if isinstance(x, SparseTensor):
        raise ValueError(f"A head cannot take a SparseTensor for {what}. Convert it with tf.sparse.to_dense.")
    if logits.shape.rank is not None and x.shape.rank == logits.shape.rank - 1:
        x = shapes.expand_dims(x, -1)
    wanted = logits.shape[:-1].concatenate([width])
    if not wanted.is_compatible_with(x.shape):
        raise ValueError(f"For logits of shape {logits.shape}, {what} must have the shape {wanted}, not {x.shape}.")
    if wanted.is_fully_defined() and x.shape.is_fully_defined():
        return x
    actual = shapes.shape(x)
    expected = joining.concat([shapes.shape(logits)[:-1], [width]], 0)
    # Ranks are compared first, since shapes of unequal lengths would broadcast or fail with no explanation.
    message = f"The shape of {what} must be", expected, "but is", actual
    actual = after_check(actual, equal(shapes.size(actual), shapes.size(expected)), *message)
    x = after_check(x, equal(actual, expected), *message)
    x.set_shape(wanted)
    return x
