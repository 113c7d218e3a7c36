"""The model functions of `contrib.learn`'s ready-made Estimators. Their losses are means, and their names are older."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from gpugraph.addons.canned.classification import BinaryHead, MultiClassHead
from gpugraph.addons.canned.head import Labels, SingleHead, TrainOpFn
from gpugraph.addons.canned.logits import summarize_activations
from gpugraph.addons.estimator.config import RunConfig
from gpugraph.addons.estimator.specs import ModeKeys
from gpugraph.addons.estimator.types import ModelFn
from gpugraph.addons.feature_column import contrib_models
from gpugraph.addons.feature_column.base import FeatureColumn, Features
from gpugraph.addons.feature_column.contrib_columns import ContribColumn
from gpugraph.addons.feature_column.dense_inputs import input_layer
from gpugraph.addons.feature_column.linear import linear_model
from gpugraph.addons.learn.estimator import ModelFnOps
from gpugraph.addons.learn.serving import ProblemType
from gpugraph.addons.slim import ops as slim_ops
from gpugraph.addons.slim.layers import fully_connected
from gpugraph.addons.slim.training import OPTIMIZER_CLS_NAMES, Multipliers, optimize_loss
from gpugraph.autodiff.gradients import gradients
from gpugraph.framework import scopes
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.losses.weighted import Reduction, compute_weighted_loss
from gpugraph.networks.metrics import binary
from gpugraph.networks.metrics.means import Metric, accuracy, mean
from gpugraph.networks.types import Activation
from gpugraph.ops.array import core, shapes
from gpugraph.ops.math.casts import to_float
from gpugraph.ops.math.clipping import clip_by_global_norm
from gpugraph.ops.nn.normalization import zero_fraction
from gpugraph.ops.state.assignments import assign_add
from gpugraph.summaries.ops import histogram, scalar
from gpugraph.training.global_step import get_or_create_global_step
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.types import Update
from gpugraph.variables.partitioned import min_max_variable_partitioner
from gpugraph.variables.scope import get_variable_scope, variable_scope

OptimizerLike = str | Optimizer | Callable[[], Optimizer] | None

_LINEAR_RATE = 0.2
_DNN_RATE = 0.05
_MIN_TABLE_SLICE_BYTES = 64 << 20
_THRESHOLD = 0.5


class Deep(NamedTuple):
    """A fully connected network, and how it is trained. Its variables are in the collection "dnn"."""

    hidden_units: Sequence[int]
    columns: Sequence[Any]
    optimizer: OptimizerLike
    activation_fn: Activation | None
    dropout: float | None
    embedding_lr_multipliers: Mapping[FeatureColumn, float] | None
    min_slice_size: int | None

    def logits(
        self, features: Features, units: int, mode: str, config: RunConfig, summarize: Callable[[Tensor, str], None]
    ) -> Tensor:
        tables = min_max_variable_partitioner(config.num_ps_replicas, 0, self.min_slice_size or _MIN_TABLE_SLICE_BYTES)
        with variable_scope("input_from_feature_columns", partitioner=tables) as scope:
            if _are_contribs(self.columns):
                net = contrib_models.input_from_feature_columns(features, self.columns, ["dnn"], scope=scope)
            else:
                net = input_layer(features, self.columns, ["dnn"])
        for index, width in enumerate(self.hidden_units):
            with variable_scope(f"hiddenlayer_{index}") as scope:
                net = fully_connected(net, width, self.activation_fn, variables_collections=["dnn"], scope=scope)
                if self.dropout is not None and mode == ModeKeys.TRAIN:
                    net = slim_ops.dropout(net, 1.0 - self.dropout)
            summarize(net, scope.name)
        with variable_scope("logits") as scope:
            logits = fully_connected(net, units, None, variables_collections=["dnn"], scope=scope)
        summarize(logits, scope.name)
        return logits

    def step(self, loss: Tensor, clip_norm: float | None, counts: bool = True) -> Tensor:
        multipliers = {
            variable: multiplier
            for column, multiplier in (self.embedding_lr_multipliers or {}).items()
            for variable in scopes.get_collection("dnn", f".*/{re.escape(column.name)}/")
        }
        return _optimized(loss, "dnn", _DNN_RATE, self.optimizer or "Adagrad", clip_norm, counts, multipliers)


class Wide(NamedTuple):
    """A linear model, and how it is trained. Its variables are in the collection "linear"."""

    columns: Sequence[Any]
    optimizer: OptimizerLike
    is_joint: bool

    @property
    def rate(self) -> float:
        return min(_LINEAR_RATE, 1 / math.sqrt(len(self.columns)))

    def logits(self, features: Features, units: int) -> Tensor:
        if not _are_contribs(self.columns):
            return linear_model(features, self.columns, units, weight_collections=["linear"])
        arguments = features, self.columns, units, ["linear"], True, get_variable_scope()
        if self.is_joint:
            return contrib_models.joint_weighted_sum_from_feature_columns(*arguments)[0]
        return contrib_models.weighted_sum_from_feature_columns(*arguments)[0]

    def step(self, loss: Tensor, clip_norm: float | None) -> Update:
        optimizer = _made(self.optimizer or "Ftrl")
        if isinstance(optimizer, str):
            if optimizer not in OPTIMIZER_CLS_NAMES:
                raise ValueError(f"There is no optimizer {optimizer!r}. The names are {list(OPTIMIZER_CLS_NAMES)}.")
            optimizer = OPTIMIZER_CLS_NAMES[optimizer](learning_rate=_LINEAR_RATE if self.optimizer else self.rate)
        variables = scopes.get_collection("linear")
        grads: Sequence[Any] = gradients(loss, variables)
        if clip_norm:
            grads, _ = clip_by_global_norm(grads, clip_norm)
        return optimizer.apply_gradients(zip(grads, variables, strict=True), get_or_create_global_step())


def _are_contribs(columns: Iterable[FeatureColumn]) -> bool:
    return all(isinstance(column, ContribColumn) for column in columns)


def _made(optimizer: str | Optimizer | Callable[[], Optimizer]) -> str | Optimizer:
    return optimizer() if callable(optimizer) else optimizer


def _optimized(
    loss: Tensor,
    name: str,
    rate: float,
    optimizer: str | Optimizer | Callable[[], Optimizer],
    clip_norm: float | None,
    counts: bool,
    multipliers: Multipliers | None = None,
) -> Tensor:
    """A step for the variables of the collection `name`, which advances the global step if it `counts`."""
    return optimize_loss(
        loss,
        get_or_create_global_step(),
        rate,
        _made(optimizer),
        gradient_multipliers=multipliers or None,
        clip_gradients=clip_norm,
        variables=[each for each in scopes.get_collection(name) if each.trainable],
        name=name,
        summaries=[],
        increment_global_step=counts,
    )


def _summarize(values: Tensor, tag: str) -> None:
    scalar(f"{tag}_fraction_of_zero_values", zero_fraction(values))
    histogram(f"{tag}_activation", values)


def model_fn_of(
    head: SingleHead, wide: Wide | None, deep: Deep | None, clip_norm: float | None, counts_once: bool | None = None
) -> ModelFn:
    """The model function of one part or, if `counts_once` is not None, of the sum of those that there are.

    In a sum, each part's update advances the global step, unless `counts_once`.
    """
    units = head.logits_dimension

    def scope_of(name: str, config: RunConfig) -> variable_scope:
        sizes = {} if name == "dnn" else {"min_slice_size": _MIN_TABLE_SLICE_BYTES}
        return variable_scope(name, partitioner=min_max_variable_partitioner(config.num_ps_replicas, **sizes))

    def both_steps(loss: Tensor) -> Update:
        steps = [deep.step(loss, clip_norm, not counts_once)] if deep else []
        if wide:
            steps.append(_optimized(loss, "linear", wide.rate, wide.optimizer or "Ftrl", clip_norm, not counts_once))
        if not counts_once:
            return core.group(*steps)
        with scopes.control_dependencies(steps):
            return assign_add(get_or_create_global_step(), 1).op

    def model_fn(features: Features | Tensor, labels: Labels, mode: str, config: RunConfig) -> ModelFnOps:
        features = features if isinstance(features, Mapping) else {"": features}

        def finished(logits: Tensor, step: TrainOpFn) -> ModelFnOps:
            return _model_fn_ops(head, features, labels, mode, logits, step)

        terms = []
        if deep:
            with scope_of("dnn", config):
                summarize = _summarize if counts_once is None else summarize_activations
                terms.append(deep.logits(features, units, mode, config, summarize))
                if counts_once is None:
                    return finished(terms[0], lambda loss: deep.step(loss, clip_norm))
        if wide:
            with scope_of("linear", config) as scope:
                terms.append(wide.logits(features, units))
                if counts_once is None:
                    return finished(terms[0], lambda loss: wide.step(loss, clip_norm))
                summarize_activations(terms[-1], scope.name)
        return finished(sum(terms[1:], terms[0]), both_steps)

    return model_fn


def _model_fn_ops(
    head: SingleHead, features: Features, labels: Labels, mode: str, logits: Tensor, step: TrainOpFn
) -> ModelFnOps:
    names = {BinaryHead: "binary_logistic_head", MultiClassHead: "multi_class_head"}
    with variable_scope(None, names.get(type(head), "regression_head")):
        newer = head.create_estimator_spec(features, ModeKeys.PREDICT, logits).predictions
        predictions = _older_predictions(newer, head)
        if mode == ModeKeys.PREDICT:
            return ModelFnOps(mode, predictions, output_alternatives={None: _served(newer, predictions)})
        loss = head.create_loss(features, mode, logits, labels)
        if mode == ModeKeys.TRAIN:
            with scopes.name_scope("train_op"):
                return ModelFnOps(mode, predictions, loss.training_loss, step(loss.training_loss))
        weights = loss.weights if isinstance(loss.weights, Tensor) else None
        weighted_mean = compute_weighted_loss(loss.unreduced_loss, loss.weights, reduction=Reduction.MEAN)
        return ModelFnOps(mode, predictions, weighted_mean, None, _metrics(newer, loss.processed_labels, weights))


def _older_predictions(newer: Mapping[str, Tensor], head: SingleHead) -> dict[str, Tensor]:
    if "predictions" in newer:
        scores = newer["predictions"]
        return {"scores": shapes.squeeze(scores, [1]) if head.logits_dimension == 1 else scores}
    are_named = isinstance(head, BinaryHead | MultiClassHead) and head.has_vocabulary
    kept = {key: newer[key] for key in ("logits", "logistic", "probabilities") if key in newer}
    return kept | {"classes": shapes.squeeze(newer["classes" if are_named else "class_ids"], [1])}


def _served(newer: Mapping[str, Tensor], older: Mapping[str, Tensor]) -> tuple[int, Mapping[str, Tensor]]:
    if "scores" in older:
        return ProblemType.LINEAR_REGRESSION, older
    return ProblemType.CLASSIFICATION, {"probabilities": newer["probabilities"], "classes": newer["all_classes"]}


def _metrics(newer: Mapping[str, Tensor], labels: Tensor, weights: Tensor | None) -> dict[str, Metric]:
    if "class_ids" not in newer:
        return {}
    metrics = {"accuracy": accuracy(labels, newer["class_ids"], weights)}
    if "logistic" not in newer:
        return metrics
    chances = newer["logistic"]
    guesses = to_float(chances >= _THRESHOLD)
    is_above = chances > _THRESHOLD
    return metrics | {
        "labels/prediction_mean": mean(chances, weights),
        "labels/actual_label_mean": mean(labels, weights),
        "accuracy/baseline_label_mean": mean(labels, weights),
        "auc": binary.auc(labels, chances, weights),
        "auc_precision_recall": binary.auc(labels, chances, weights, curve="PR"),
        f"accuracy/threshold_{_THRESHOLD:f}_mean": accuracy(labels, guesses, weights),
        f"precision/positive_threshold_{_THRESHOLD:f}_mean": binary.precision(labels, is_above, weights),
        f"recall/positive_threshold_{_THRESHOLD:f}_mean": binary.recall(labels, is_above, weights),
    }
