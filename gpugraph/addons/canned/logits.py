"""The bodies of the ready-made models: functions from features to logits."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gpugraph.addons.estimator.config import RunConfig
from gpugraph.addons.estimator.specs import ModeKeys
from gpugraph.addons.estimator.types import Params, call_with_declared
from gpugraph.addons.feature_column.base import Columns, Features, in_order
from gpugraph.addons.feature_column.dense_inputs import input_layer
from gpugraph.addons.feature_column.layers import DenseFeatures, LinearModel
from gpugraph.addons.feature_column.linear import ColumnVariables, named_linear_model
from gpugraph.framework.dtypes import float32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.layers.core import Dense, Dropout
from gpugraph.networks.layers.engine import as_tensors
from gpugraph.networks.layers.normalization import BatchNormalization
from gpugraph.networks.types import Activation
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.ops.math.casts import to_float
from gpugraph.ops.math.reductions import count_nonzero
from gpugraph.ops.nn.normalization import zero_fraction
from gpugraph.ops.sparse.structure import convert_to_tensor_or_sparse_tensor
from gpugraph.summaries.ops import histogram, scalar
from gpugraph.variables.initializers import GlorotUniform, Zeros
from gpugraph.variables.partitioned import Partitioner, parts_of
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable

# Takes `features` and any of `mode`, `params` and `config`.
LogitFn = Callable[..., Any]

_BATCH_NORM_MOMENTUM = 0.999


def summarize_activations(values: Tensor, tag: str) -> None:
    """Show a layer's output in TensorBoard."""
    scalar(f"{tag}/fraction_of_zero_values", zero_fraction(values))
    histogram(f"{tag}/activation", values)


def _check_units(units: object) -> None:
    if not isinstance(units, numbers.Integral):
        raise ValueError(f"units must be an integer, not {units!r}.")


def dnn_logit_fn_builder(
    units: int,
    hidden_units: Iterable[int],
    feature_columns: Columns,
    activation_fn: Activation | None,
    dropout: float | None,
    input_layer_partitioner: Partitioner | None,
    batch_norm: bool,
) -> LogitFn:
    """A function of `features` and `mode` that gives the `units` logits of a fully connected network."""
    _check_units(units)
    columns = in_order(feature_columns)
    widths = list(hidden_units)

    def dnn_logit_fn(features: Features, mode: str) -> Tensor:
        is_training = mode == ModeKeys.TRAIN
        features = as_tensors(features)
        with variable_scope("input_from_feature_columns", partitioner=input_layer_partitioner):
            if all(column._is_v2_column for column in columns):
                net = DenseFeatures(columns, name="input_layer")(features)
            else:
                net = input_layer(features, columns)
        for index, width in enumerate(widths):
            with variable_scope(f"hiddenlayer_{index}", use_resource=True) as scope:
                net = Dense(width, activation_fn, kernel_initializer=GlorotUniform(), name=scope, _scope=scope)(net)
                norm = BatchNormalization(momentum=_BATCH_NORM_MOMENTUM, name=f"batchnorm_{index}")
            if dropout is not None and is_training:
                net = Dropout(dropout)(net, training=True)
            if batch_norm:
                with variable_scope(scope, auxiliary_name_scope=False), name_scope(scope.original_name_scope):
                    net = norm(net, training=is_training)
            summarize_activations(net, scope.name)
        with variable_scope("logits", use_resource=True) as scope:
            logits = Dense(units, kernel_initializer=GlorotUniform(), name=scope, _scope=scope)(net)
        summarize_activations(logits, scope.name)
        return logits

    return dnn_logit_fn


def linear_logit_fn_builder(units: int, feature_columns: Columns, sparse_combiner: str = "sum") -> LogitFn:
    """A function of `features` that gives the `units` logits of a linear model."""
    _check_units(units)
    columns = in_order(feature_columns)

    def linear_logit_fn(features: Features) -> Tensor:
        if all(column._is_v2_column for column in columns):
            model = LinearModel(columns, units, sparse_combiner, name="linear_model")
            logits = model(features)
            variables, bias = model.variables, parts_of(model.bias)
        else:
            made: ColumnVariables = {}
            logits = named_linear_model("linear_model", features, columns, units, sparse_combiner, cols_to_vars=made)
            variables, bias = [each for own in made.values() for each in own], made["bias"]
        if units > 1:
            histogram("bias", bias[0] if len(bias) == 1 else joining.concat(bias, 0))
        else:
            scalar("bias", bias[0][0])
        weights = [each for each in variables if all(each is not part for part in bias)]
        scalar("fraction_of_zero_weights", _share_of_zeros(weights))
        return logits

    return linear_logit_fn


def _share_of_zeros(variables: list[Variable]) -> Tensor:
    with name_scope("zero_fraction"):
        size = sum(math.prod(variable.shape.as_list()) for variable in variables)
        return 1.0 - to_float(add_n([count_nonzero(variable) for variable in variables])) / size


def baseline_logits(features: Features, units: int) -> Tensor:
    """The same learned logits for each example. The features only give the size of the batch."""
    if not features:
        raise ValueError("A baseline needs at least one feature, to count the examples by.")
    first = convert_to_tensor_or_sparse_tensor(next(iter(features.values())))
    with variable_scope("baseline"):
        bias = get_variable("bias", [units], float32, Zeros())
        return bias * filling.ones([shapes.shape(first)[0], units])


def call_logit_fn(
    logit_fn: LogitFn, features: Features, mode: str, params: Params | None, config: RunConfig
) -> Tensor | Mapping[str, Tensor]:
    """Call a function with `features`, and with whichever of `mode`, `params` and `config` it takes."""
    result = call_with_declared(logit_fn, features=features, mode=mode, params=params, config=config)
    by_name = result if isinstance(result, Mapping) else {"": result}
    if not all(isinstance(key, str) and isinstance(value, Tensor) for key, value in by_name.items()):
        raise ValueError(f"logit_fn must give a tensor, or a dictionary of tensors by name, not {result!r}.")
    return result
