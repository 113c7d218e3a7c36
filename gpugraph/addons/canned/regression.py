"""The heads that predict numbers."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.addons.canned import keys
from gpugraph.addons.canned.classification import in_range
from gpugraph.addons.canned.head import LossFn, Predictions, SingleHead, WeightColumn, after_check, for_each_example
from gpugraph.addons.canned.keys import MetricKeys, PredictionKeys
from gpugraph.addons.estimator.export_outputs import ExportOutput, PredictOutput, RegressionOutput
from gpugraph.framework.dtypes import string
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.losses.weighted import Reduction
from gpugraph.networks.metrics.means import Metric, mean
from gpugraph.ops.math.arithmetic import squared_difference
from gpugraph.ops.math.casts import to_float
from gpugraph.ops.math.elementary import exp, sigmoid
from gpugraph.ops.nn.cross_entropy import log_poisson_loss, sigmoid_cross_entropy_with_logits

InverseLink = Callable[[Tensor], Tensor]


class RegressionHead(SingleHead):
    """Predicts the logits, or their `inverse_link_fn`. The loss is the squared error, unless there is a `loss_fn`."""

    def __init__(
        self,
        weight_column: WeightColumn = None,
        label_dimension: int = 1,
        loss_reduction: str = Reduction.SUM,
        loss_fn: LossFn | None = None,
        inverse_link_fn: InverseLink | None = None,
        name: str | None = None,
    ) -> None:
        if label_dimension < 1:
            raise ValueError(f"label_dimension must be at least 1, not {label_dimension}.")
        super().__init__(label_dimension, weight_column, loss_reduction, loss_fn, name)
        self._inverse_link = inverse_link_fn

    @property
    def _losses_per_example(self) -> int:
        return self.logits_dimension

    def _predictions(self, logits: Tensor) -> Predictions:
        if self._inverse_link is None:
            return {PredictionKeys.PREDICTIONS: logits}
        return {PredictionKeys.PREDICTIONS: self._inverse_link(logits), PredictionKeys.LOGITS: logits}

    def _signatures(self, predictions: Predictions) -> dict[str, ExportOutput]:
        output = RegressionOutput(predictions[PredictionKeys.PREDICTIONS])
        everything = PredictOutput(predictions)
        return {keys.DEFAULT_SIGNATURE: output, keys.REGRESS_SIGNATURE: output, keys.PREDICT_SIGNATURE: everything}

    def _labels(self, labels: Tensor | SparseTensor, logits: Tensor) -> Tensor:
        if labels.dtype.base_dtype is string:
            raise ValueError("The labels of a regression must be numbers, but are strings.")
        return to_float(for_each_example(labels, logits, self.logits_dimension, "the labels"))

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return squared_difference(labels, logits)

    def _metrics(self, predictions: Predictions, labels: Tensor, weights: Tensor | None) -> dict[str, Metric]:
        values = {MetricKeys.PREDICTION_MEAN: predictions[PredictionKeys.PREDICTIONS], MetricKeys.LABEL_MEAN: labels}
        return {key: mean(each, weights, name=key) for key, each in values.items()}


def regression_head(
    weight_column: WeightColumn = None,
    label_dimension: int = 1,
    loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE,
    loss_fn: LossFn | None = None,
    inverse_link_fn: InverseLink | None = None,
    name: str | None = None,
) -> RegressionHead:
    """A head for the squared error or, with `loss_fn` and `inverse_link_fn`, for a generalized linear model."""
    return RegressionHead(weight_column, label_dimension, loss_reduction, loss_fn, inverse_link_fn, name)


def poisson_regression_head(
    weight_column: WeightColumn = None,
    label_dimension: int = 1,
    loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE,
    compute_full_loss: bool = True,
    name: str | None = None,
) -> RegressionHead:
    """A head for counts, which predicts `exp(logits)`. The full loss has the constant term of the likelihood."""

    def loss(labels: Tensor, logits: Tensor) -> Tensor:
        return log_poisson_loss(after_check(labels, labels >= 0, "A count is negative."), logits, compute_full_loss)

    return RegressionHead(weight_column, label_dimension, loss_reduction, loss, exp, name)


def logistic_regression_head(
    weight_column: WeightColumn = None, loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE, name: str | None = None
) -> RegressionHead:
    """A head for a number in [0, 1], which predicts `sigmoid(logits)`."""

    def loss(labels: Tensor, logits: Tensor) -> Tensor:
        return sigmoid_cross_entropy_with_logits(labels=in_range(labels, 1, "A label"), logits=logits)

    return RegressionHead(weight_column, 1, loss_reduction, loss, sigmoid, name)
