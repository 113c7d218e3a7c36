"""The model functions of the ready-made Estimators: a body, a head and an optimizer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from gpugraph.addons.canned import logits as bodies
from gpugraph.addons.canned.head import Head, Labels, TrainOpFn
from gpugraph.addons.estimator.config import RunConfig
from gpugraph.addons.estimator.specs import EstimatorSpec
from gpugraph.addons.estimator.types import ModelFn
from gpugraph.addons.feature_column.base import FeatureColumn, Features
from gpugraph.framework import scopes
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.types import Activation
from gpugraph.ops.state.assignments import assign_add
from gpugraph.training.global_step import get_or_create_global_step
from gpugraph.training.optimizers import algorithms
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.variables.partitioned import Partitioner, min_max_variable_partitioner
from gpugraph.variables.scope import variable_scope

OptimizerLike = str | Optimizer | Callable[[], Optimizer] | None

_OPTIMIZERS: dict[str, Callable[[float], Optimizer]] = {
    "Adagrad": algorithms.AdagradOptimizer,
    "Adam": algorithms.AdamOptimizer,
    "Ftrl": algorithms.FtrlOptimizer,
    "RMSProp": algorithms.RMSPropOptimizer,
    "SGD": algorithms.GradientDescentOptimizer,
}
# TensorFlow's learning rates for an optimizer that is given by name.
_LINEAR_RATE = 0.2
_DNN_RATE = 0.05
_BASELINE_RATE = 0.3
_WIDE_RATE = 0.005
_DEEP_RATE = 0.001

_MIN_TABLE_SLICE_BYTES = 64 << 20


class Network(NamedTuple):
    """The layout of a fully connected network."""

    hidden_units: Iterable[int] | None
    feature_columns: Iterable[FeatureColumn] | None
    activation_fn: Activation | None
    dropout: float | None
    input_layer_partitioner: Partitioner | None
    batch_norm: bool


def get_optimizer_instance(opt: OptimizerLike, learning_rate: float | None = None) -> Optimizer:
    """The optimizer that `opt` is, makes or names. Only a name needs `learning_rate`."""
    if isinstance(opt, str):
        if opt not in _OPTIMIZERS:
            raise ValueError(f"There is no optimizer called {opt!r}. The names are {', '.join(_OPTIMIZERS)}.")
        if not learning_rate:
            raise ValueError(f"The optimizer {opt!r} needs a learning_rate.")
        return _OPTIMIZERS[opt](learning_rate)
    optimizer = opt() if callable(opt) else opt
    if not isinstance(optimizer, Optimizer):
        raise ValueError(f"An optimizer must be a tf.train.Optimizer, its name or a function that makes it: {opt!r}")
    return optimizer


def _minimizing(optimizer: OptimizerLike, rate: float) -> TrainOpFn:
    """Only training makes the optimizer, so that its schedule stays out of the other graphs."""
    return lambda loss: get_optimizer_instance(optimizer, rate).minimize(loss, get_or_create_global_step())


def _checked(features: object) -> Features:
    if not isinstance(features, Mapping):
        raise ValueError(f"A ready-made Estimator needs a dictionary of features, but input_fn gave {features!r}.")
    return features


def _table_partitioner(given: Partitioner | None, config: RunConfig) -> Partitioner:
    return given or min_max_variable_partitioner(config.num_ps_replicas, min_slice_size=_MIN_TABLE_SLICE_BYTES)


def _dnn_logits(network: Network, units: int, features: Features, mode: str, config: RunConfig) -> Tensor:
    partitioner = _table_partitioner(network.input_layer_partitioner, config)
    layers = network.hidden_units or (), network.feature_columns or (), network.activation_fn, network.dropout
    return bodies.dnn_logit_fn_builder(units, *layers, partitioner, network.batch_norm)(features, mode)


def _listed(network: Network) -> Network:
    """Each mode builds the model again, so iterators will not do."""
    widths = () if network.hidden_units is None else network.hidden_units
    return network._replace(hidden_units=tuple(widths), feature_columns=tuple(network.feature_columns or ()))


def linear_model_fn(
    head: Head,
    feature_columns: Iterable[FeatureColumn],
    optimizer: OptimizerLike,
    partitioner: Partitioner | None,
    sparse_combiner: str,
) -> ModelFn:
    """The model function of a linear model."""
    columns = tuple(feature_columns or ())

    def model_fn(features: Features, labels: Labels, mode: str, config: RunConfig) -> EstimatorSpec:
        with variable_scope("linear", partitioner=_table_partitioner(partitioner, config)):
            body = bodies.linear_logit_fn_builder(head.logits_dimension, columns, sparse_combiner)
            logits = body(_checked(features))
            rate = _LINEAR_RATE if optimizer else min(_LINEAR_RATE, 1 / math.sqrt(len(columns)))
            step = _minimizing(optimizer or "Ftrl", rate)
            return head.create_estimator_spec(features, mode, logits, labels, train_op_fn=step)

    return model_fn


def dnn_model_fn(head: Head, network: Network, optimizer: OptimizerLike) -> ModelFn:
    """The model function of a fully connected network."""
    network = _listed(network)

    def model_fn(features: Features, labels: Labels, mode: str, config: RunConfig) -> EstimatorSpec:
        with variable_scope("dnn", partitioner=min_max_variable_partitioner(config.num_ps_replicas)):
            logits = _dnn_logits(network, head.logits_dimension, _checked(features), mode, config)
            step = _minimizing(optimizer, _DNN_RATE)
            return head.create_estimator_spec(features, mode, logits, labels, train_op_fn=step)

    return model_fn


def combined_model_fn(
    head: Head,
    linear_feature_columns: Iterable[FeatureColumn] | None,
    linear_optimizer: OptimizerLike,
    sparse_combiner: str,
    network: Network,
    dnn_optimizer: OptimizerLike,
) -> ModelFn:
    """The model function of a network and a linear model whose logits are added. Either may have no columns."""
    wide_columns = tuple(linear_feature_columns or ())
    network = _listed(network)
    if not (wide_columns or network.feature_columns):
        raise ValueError("There must be linear_feature_columns, dnn_feature_columns or both.")
    if network.feature_columns and not network.hidden_units:
        raise ValueError("dnn_feature_columns need dnn_hidden_units.")

    def model_fn(features: Features, labels: Labels, mode: str, config: RunConfig) -> EstimatorSpec:
        terms = []
        optimizers = {}  # with their learning rates, by variable scope
        if network.feature_columns:
            with variable_scope("dnn", partitioner=min_max_variable_partitioner(config.num_ps_replicas)) as scope:
                terms.append(_dnn_logits(network, head.logits_dimension, _checked(features), mode, config))
            optimizers[scope.name] = dnn_optimizer, _DEEP_RATE
        if wide_columns:
            partitioner = _table_partitioner(network.input_layer_partitioner, config)
            with variable_scope("linear", partitioner=partitioner) as scope:
                body = bodies.linear_logit_fn_builder(head.logits_dimension, wide_columns, sparse_combiner)
                terms.append(body(_checked(features)))
                bodies.summarize_activations(terms[-1], scope.name)
            optimizers[scope.name] = linear_optimizer, min(_WIDE_RATE, 1 / math.sqrt(len(wide_columns)))

        def step(loss: Tensor) -> Operation:
            updates = []
            for name, optimizer in optimizers.items():
                variables = scopes.get_collection(GraphKeys.TRAINABLE_VARIABLES, f"{name}/")
                updates.append(get_optimizer_instance(*optimizer).minimize(loss, var_list=variables))
            with scopes.control_dependencies(updates):
                return assign_add(get_or_create_global_step(), 1).op

        return head.create_estimator_spec(features, mode, sum(terms[1:], terms[0]), labels, train_op_fn=step)

    return model_fn


def baseline_model_fn(head: Head, optimizer: OptimizerLike) -> ModelFn:
    """The model function of a model that ignores its features."""

    def model_fn(features: Features, labels: Labels, mode: str) -> EstimatorSpec:
        logits = bodies.baseline_logits(_checked(features), head.logits_dimension)
        step = _minimizing(optimizer, _BASELINE_RATE)
        return head.create_estimator_spec(features, mode, logits, labels, train_op_fn=step)

    return model_fn
