"""The heads for two classes, for one of many, and for any number of many."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence

from gpugraph.addons.canned import keys
from gpugraph.addons.canned.head import LossFn, Predictions, SingleHead, WeightColumn, after_check, for_each_example
from gpugraph.addons.canned.keys import MetricKeys, PredictionKeys
from gpugraph.addons.estimator.export_outputs import ClassificationOutput, ExportOutput, PredictOutput, RegressionOutput
from gpugraph.framework.dtypes import int64, string
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.losses.weighted import Reduction
from gpugraph.networks.metrics import binary
from gpugraph.networks.metrics.means import Metric, accuracy, mean
from gpugraph.networks.weighting import broadcast_weights
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.math.arithmetic import maximum
from gpugraph.ops.math.casts import cast, to_float
from gpugraph.ops.math.comparisons import logical_and
from gpugraph.ops.math.elementary import sigmoid
from gpugraph.ops.math.reductions import argmax, reduce_mean
from gpugraph.ops.nn.activations import softmax
from gpugraph.ops.nn.cross_entropy import sigmoid_cross_entropy_with_logits, sparse_softmax_cross_entropy_with_logits
from gpugraph.ops.sparse.structure import sparse_to_indicator
from gpugraph.ops.state.vocabularies import index_table_from_tensor, index_to_string_table_from_tensor
from gpugraph.ops.strings import as_string


class _Classifier(SingleHead):
    """Classes are numbered from 0, and have names if there is a vocabulary."""

    _PR_SUMMATION = "trapezoidal"

    def _set_classes(self, count: int, vocabulary: Sequence[str] | None) -> None:
        if vocabulary is not None and not (isinstance(vocabulary, list | tuple) and len(vocabulary) == count):
            raise ValueError(f"label_vocabulary must be a list or tuple of {count} names, not {vocabulary!r}.")
        self._class_count = count
        self._vocabulary = vocabulary

    @property
    def has_vocabulary(self) -> bool:
        """Whether labels and predicted classes are names."""
        return self._vocabulary is not None

    def _numbered(self, labels: Tensor) -> Tensor:
        """The number of each label's class. A label that has none fails the run."""
        if (labels.dtype.base_dtype is string) != (self._vocabulary is not None):
            advice = "strings, as label_vocabulary has" if self._vocabulary else "numbers, or need a label_vocabulary"
            raise ValueError(f"The labels are {labels.dtype.name}, but must be {advice}.")
        if self._vocabulary is None:
            return in_range(labels, self._class_count - 1, "A label")
        ids = index_table_from_tensor(tuple(self._vocabulary), name="class_id_lookup").lookup(labels)
        return after_check(ids, ids >= 0, "Some of these labels are not in label_vocabulary:", labels)

    def _areas(
        self, labels: Tensor, chances: Tensor, weights: Tensor | None, roc_key: str, pr_key: str
    ) -> dict[str, Metric]:
        return {
            roc_key: binary.auc(labels, chances, weights),
            pr_key: binary.auc(labels, chances, weights, curve="PR", summation_method=self._PR_SUMMATION),
        }

    def _best_class(self, scores: Tensor) -> Predictions:
        ids = shapes.expand_dims(argmax(scores, -1, PredictionKeys.CLASS_IDS), -1)
        if self._vocabulary is None:
            return {PredictionKeys.CLASS_IDS: ids, PredictionKeys.CLASSES: as_string(ids, name="str_classes")}
        names = index_to_string_table_from_tensor(self._vocabulary, name="class_string_lookup").lookup(ids)
        return {PredictionKeys.CLASS_IDS: ids, PredictionKeys.CLASSES: names}

    def _all_classes(self, logits: Tensor) -> Predictions:
        return {
            PredictionKeys.ALL_CLASS_IDS: _in_each_row(filling.range_(self._class_count), logits),
            PredictionKeys.ALL_CLASSES: self._names(logits),
        }

    def _names(self, batch: Tensor) -> Tensor:
        return _in_each_row(self._vocabulary or as_string(filling.range_(self._class_count)), batch)

    def _signatures(self, predictions: Predictions) -> dict[str, ExportOutput]:
        scores = predictions[PredictionKeys.PROBABILITIES]
        output = ClassificationOutput(scores, self._names(scores))
        everything = PredictOutput(predictions)
        return {keys.DEFAULT_SIGNATURE: output, keys.CLASSIFY_SIGNATURE: output, keys.PREDICT_SIGNATURE: everything}


class BinaryHead(_Classifier):
    """Two classes, from one logit, with sigmoid cross-entropy. A label may be any probability."""

    def __init__(
        self,
        weight_column: WeightColumn = None,
        thresholds: Iterable[float] | None = None,
        label_vocabulary: Sequence[str] | None = None,
        loss_reduction: str = Reduction.SUM,
        loss_fn: LossFn | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(1, weight_column, loss_reduction, loss_fn, name)
        self._set_classes(2, label_vocabulary)
        self._thresholds = _checked_thresholds(thresholds)

    def _predictions(self, logits: Tensor) -> Predictions:
        with name_scope(None, "predictions"):
            both = joining.concat([filling.zeros_like(logits), logits], -1, "two_class_logits")
            return {
                PredictionKeys.LOGITS: logits,
                PredictionKeys.LOGISTIC: sigmoid(logits, PredictionKeys.LOGISTIC),
                PredictionKeys.PROBABILITIES: softmax(both, name=PredictionKeys.PROBABILITIES),
                **self._best_class(both),
                **self._all_classes(logits),
            }

    def _signatures(self, predictions: Predictions) -> dict[str, ExportOutput]:
        regression = RegressionOutput(predictions[PredictionKeys.LOGISTIC])
        return super()._signatures(predictions) | {keys.REGRESS_SIGNATURE: regression}

    def _labels(self, labels: Tensor | SparseTensor, logits: Tensor) -> Tensor:
        labels = for_each_example(labels, logits, 1, "the labels")
        return to_float(self._numbered(to_float(labels) if labels.dtype.is_bool else labels))

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)

    def _metrics(self, predictions: Predictions, labels: Tensor, weights: Tensor | None) -> dict[str, Metric]:
        ids = predictions[PredictionKeys.CLASS_IDS]
        chances = predictions[PredictionKeys.LOGISTIC]
        positives = mean(labels, weights, name=MetricKeys.LABEL_MEAN)
        value, update = (maximum(share, 1.0 - share) for share in positives)  # the score of always guessing one class
        return {
            MetricKeys.ACCURACY: accuracy(labels, ids, weights, name=MetricKeys.ACCURACY),
            MetricKeys.PRECISION: binary.precision(labels, ids, weights, name=MetricKeys.PRECISION),
            MetricKeys.RECALL: binary.recall(labels, ids, weights, name=MetricKeys.RECALL),
            MetricKeys.PREDICTION_MEAN: mean(chances, weights, name=MetricKeys.PREDICTION_MEAN),
            MetricKeys.LABEL_MEAN: positives,
            MetricKeys.ACCURACY_BASELINE: (value, update),
            **self._areas(labels, chances, weights, MetricKeys.AUC, MetricKeys.AUC_PR),
            **_at_thresholds(labels, chances, weights, self._thresholds),
        }


class MultiClassHead(_Classifier):
    """One of three or more classes, with softmax cross-entropy."""

    def __init__(
        self,
        n_classes: int,
        weight_column: WeightColumn = None,
        label_vocabulary: Sequence[str] | None = None,
        loss_reduction: str = Reduction.SUM,
        loss_fn: LossFn | None = None,
        name: str | None = None,
    ) -> None:
        if n_classes is None or n_classes < 3:
            raise ValueError(f"n_classes must be 2 for a binary head and more for a multi-class one, not {n_classes}.")
        super().__init__(n_classes, weight_column, loss_reduction, loss_fn, name)
        self._set_classes(n_classes, label_vocabulary)

    def _predictions(self, logits: Tensor) -> Predictions:
        with name_scope(None, "predictions"):
            classes = self._all_classes(logits) | self._best_class(logits)
            probabilities = softmax(logits, name=PredictionKeys.PROBABILITIES)
        return {PredictionKeys.LOGITS: logits, PredictionKeys.PROBABILITIES: probabilities, **classes}

    def _labels(self, labels: Tensor | SparseTensor, logits: Tensor) -> Tensor:
        ids = self._numbered(for_each_example(labels, logits, 1, "the labels (class numbers, not one-hot vectors)"))
        if not ids.dtype.is_integer:
            raise ValueError(f"The labels are {ids.dtype.name}, but class numbers must be integers.")
        return ids

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        ids = shapes.squeeze(cast(labels, int64), [-1])
        return shapes.expand_dims(sparse_softmax_cross_entropy_with_logits(labels=ids, logits=logits), -1)

    def _metrics(self, predictions: Predictions, labels: Tensor, weights: Tensor | None) -> dict[str, Metric]:
        ids = predictions[PredictionKeys.CLASS_IDS]
        return {MetricKeys.ACCURACY: accuracy(labels, ids, weights, name=MetricKeys.ACCURACY)}


class MultiLabelHead(_Classifier):
    """Any number of classes, with their mean sigmoid cross-entropy. Labels are multi-hot, or sparse classes.

    Each of `classes_for_class_based_metrics`, a number or a name, gets metrics of its own.
    """

    def __init__(
        self,
        n_classes: int,
        weight_column: WeightColumn = None,
        thresholds: Iterable[float] | None = None,
        label_vocabulary: Sequence[str] | None = None,
        loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE,
        loss_fn: LossFn | None = None,
        classes_for_class_based_metrics: Iterable[int | str] | None = None,
        name: str | None = None,
    ) -> None:
        if n_classes is None or n_classes < 2:
            raise ValueError(f"A multi-label head needs at least 2 classes, not {n_classes}.")
        super().__init__(n_classes, weight_column, loss_reduction, loss_fn, name)
        self._set_classes(n_classes, label_vocabulary)
        self._thresholds = _checked_thresholds(thresholds)
        self._watched = [self._class_number(each) for each in classes_for_class_based_metrics or ()]

    def _class_number(self, given: int | str) -> int:
        if isinstance(given, numbers.Integral) and 0 <= int(given) < self._class_count:
            return int(given)
        if isinstance(given, str) and self._vocabulary and given in self._vocabulary:
            return self._vocabulary.index(given)
        raise ValueError(f"classes_for_class_based_metrics has {given!r}, which is not one of the classes.")

    def _predictions(self, logits: Tensor) -> Predictions:
        with name_scope(None, "predictions"):
            probabilities = sigmoid(logits, PredictionKeys.PROBABILITIES)
        return {PredictionKeys.LOGITS: logits, PredictionKeys.PROBABILITIES: probabilities}

    def _labels(self, labels: Tensor | SparseTensor, logits: Tensor) -> Tensor:
        if isinstance(labels, SparseTensor):
            ids = SparseTensor(labels.indices, self._numbered(labels.values), labels.dense_shape)
            labels = cast(sparse_to_indicator(ids, self._class_count), int64)
        elif labels.dtype.base_dtype is string:
            raise ValueError("Labels that are names of classes must be in a SparseTensor.")
        return in_range(for_each_example(labels, logits, self._class_count, "the labels"), 1, "A multi-hot label")

    def _losses(self, labels: Tensor, logits: Tensor) -> Tensor:
        return reduce_mean(sigmoid_cross_entropy_with_logits(labels=to_float(labels), logits=logits), -1, True)

    def _metrics(self, predictions: Predictions, labels: Tensor, weights: Tensor | None) -> dict[str, Metric]:
        chances = predictions[PredictionKeys.PROBABILITIES]
        spread = None if weights is None else broadcast_weights(weights, chances)
        metrics = self._areas(labels, chances, spread, MetricKeys.AUC, MetricKeys.AUC_PR)
        metrics |= _at_thresholds(labels, chances, spread, self._thresholds)
        for number in self._watched:
            name = self._vocabulary[number] if self._vocabulary else f"class{number}"
            own_labels, own_chances = labels[..., number : number + 1], chances[..., number : number + 1]
            metrics[MetricKeys.PROBABILITY_MEAN_AT_NAME % name] = mean(own_chances, weights)
            area_keys = MetricKeys.AUC_AT_NAME % name, MetricKeys.AUC_PR_AT_NAME % name
            metrics |= self._areas(own_labels, own_chances, weights, *area_keys)
        return metrics


def in_range(labels: Tensor, highest: int, what: str) -> Tensor:
    """The labels, in a run that fails unless they are all in `[0, highest]`."""
    return after_check(labels, logical_and(labels >= 0, labels <= highest), f"{what} is outside [0, {highest}].")


def _in_each_row(values: Operand, batch: Tensor) -> Tensor:
    return filling.tile(shapes.reshape(values, [1, -1]), [shapes.shape(batch)[0], 1])


def _checked_thresholds(thresholds: Iterable[float] | None) -> tuple[float, ...]:
    listed = () if thresholds is None else tuple(thresholds)
    if not all(0 < each < 1 for each in listed):
        raise ValueError(f"thresholds must lie strictly between 0 and 1, unlike {listed}.")
    return listed


def _at_thresholds(
    labels: Tensor, chances: Tensor, weights: Tensor | None, thresholds: Iterable[float]
) -> dict[str, Metric]:
    metrics = {}
    for threshold in thresholds:
        metrics[MetricKeys.ACCURACY_AT_THRESHOLD % threshold] = accuracy(labels, to_float(chances > threshold), weights)
        for key, metric in (
            (MetricKeys.PRECISION_AT_THRESHOLD, binary.precision_at_thresholds),
            (MetricKeys.RECALL_AT_THRESHOLD, binary.recall_at_thresholds),
        ):
            value, update = metric(labels, chances, [threshold], weights)
            metrics[key % threshold] = shapes.squeeze(value), shapes.squeeze(update)
    return metrics


def classifier_head(
    n_classes: int, weight_column: WeightColumn, label_vocabulary: Sequence[str] | None, loss_reduction: str
) -> SingleHead:
    """The head for one of `n_classes`."""
    if n_classes == 2:
        return BinaryHead(weight_column, None, label_vocabulary, loss_reduction)
    return MultiClassHead(n_classes, weight_column, label_vocabulary, loss_reduction)


def binary_classification_head(
    weight_column: WeightColumn = None,
    thresholds: Iterable[float] | None = None,
    label_vocabulary: Sequence[str] | None = None,
    loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE,
    loss_fn: LossFn | None = None,
    name: str | None = None,
) -> BinaryHead:
    """A head for two classes. Each of `thresholds` adds an accuracy, a precision and a recall to its metrics."""
    return BinaryHead(weight_column, thresholds, label_vocabulary, loss_reduction, loss_fn, name)


def multi_class_head(
    n_classes: int,
    weight_column: WeightColumn = None,
    label_vocabulary: Sequence[str] | None = None,
    loss_reduction: str = Reduction.SUM_OVER_BATCH_SIZE,
    loss_fn: LossFn | None = None,
    name: str | None = None,
) -> MultiClassHead:
    """A head for one of three or more classes."""
    return MultiClassHead(n_classes, weight_column, label_vocabulary, loss_reduction, loss_fn, name)
