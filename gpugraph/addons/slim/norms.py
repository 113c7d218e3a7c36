"""slim's normalizations: by batch, by layer, by instance and by group."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from gpugraph.addons.slim.layers import activated, channels_of
from gpugraph.addons.slim.scopes import add_arg_scope
from gpugraph.addons.slim.variables import (
    VariablesCollections,
    collect_variable,
    get_variable_collections,
    model_getter,
    model_variable,
)
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collections, control_dependencies
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand, Scalar, ShapeLike
from gpugraph.networks.layers.arguments import ONES, ZEROS, known_size
from gpugraph.networks.layers.normalization import BatchNormalization, fused_normalization, statistics_dtype
from gpugraph.networks.types import Activation, Collections, Condition, ScopeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.control_flow.cond import smart_cond, smart_constant_value
from gpugraph.ops.math.elementary import rsqrt
from gpugraph.ops.nn import normalization
from gpugraph.training.optimizers.moving_averages import assign_moving_average
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import Reuse, get_variable_scope, variable_scope
from gpugraph.variables.variable import Variable

_T = TypeVar("_T")
_STARTS = {"beta": ZEROS, "gamma": ONES, "moving_mean": ZEROS, "moving_variance": ONES}


@dataclass(frozen=True)
class _Parameters:
    """How a normalization's variables are made. The initializers and regularizers are by the variables' names."""

    center: bool
    scale: bool
    trainable: bool
    variables_collections: VariablesCollections | None
    initializers: Mapping[str, InitializerLike] | None = None
    regularizers: Mapping[str, Regularizer] | None = None

    def initializer(self, name: str) -> InitializerLike:
        return (self.initializers or {}).get(name, _STARTS[name])

    def regularizer(self, name: str) -> Regularizer | None:
        return (self.regularizers or {}).get(name)

    def variable(self, name: str, shape: ShapeLike, dtype: DType) -> Any:
        return model_variable(
            name,
            shape,
            dtype.base_dtype,
            self.initializer(name),
            self.regularizer(name),
            self.trainable and not name.startswith("moving"),
            get_variable_collections(self.variables_collections, name),
        )

    def beta(self, shape: ShapeLike, dtype: DType) -> Variable | None:
        return self.variable("beta", shape, dtype) if self.center else None

    def gamma(self, shape: ShapeLike, dtype: DType) -> Variable | None:
        return self.variable("gamma", shape, dtype) if self.scale else None

    def averages(self, depth: int, dtype: DType) -> list[Variable]:
        with variable_scope(get_variable_scope()):  # as in TensorFlow, this takes up the name "BatchNorm/batchnorm"
            return [self.variable(name, [depth], dtype) for name in ("moving_mean", "moving_variance")]


def _channel_axis(x: Tensor, data_format: str) -> int:
    if x.shape.rank is None:
        raise ValueError(f"Inputs {x.name} has undefined rank.")
    return 1 if channels_of(data_format, 2) == "channels_first" else x.shape.rank - 1


def _along(axis: int, x: Tensor, vector: TensorLike) -> TensorLike:
    """A vector made to broadcast along an axis of `x`."""
    if axis == len(x.shape) - 1:
        return vector
    return shapes.reshape(vector, [size if index == axis else 1 for index, size in enumerate(x.shape.as_list())])


@add_arg_scope
def batch_norm(
    inputs: Operand,
    decay: Scalar = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Activation | None = None,
    param_initializers: Mapping[str, InitializerLike] | None = None,
    param_regularizers: Mapping[str, Regularizer] | None = None,
    updates_collections: Collections | None = GraphKeys.UPDATE_OPS,
    is_training: Condition = True,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    batch_weights: Operand | None = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: ScopeLike | None = None,
    renorm: bool = False,
    renorm_clipping: Mapping[str, float | Tensor] | None = None,
    renorm_decay: float = 0.99,
    adjustment: Callable[[Tensor], tuple[Operand, Operand]] | None = None,
) -> Tensor:
    """Batch normalization. If `updates_collections` is None, computing the result also moves the averages."""
    parameters = _Parameters(center, scale, trainable, variables_collections, param_initializers, param_regularizers)
    x = convert_to_tensor(inputs)
    axis = _channel_axis(x, data_format)
    can_fuse = batch_weights is None and x.shape.rank in (2, 4) and statistics_dtype(x.dtype) is dtypes.float32
    fused = can_fuse and fused in (None, True) and not renorm and adjustment is None
    is_usual = updates_collections == GraphKeys.UPDATE_OPS and batch_weights is None and not zero_debias_moving_mean
    by_layer = is_usual and not (fused and x.shape.rank == 2)
    getter = model_getter({}) if by_layer or not fused else None
    with variable_scope(scope, "BatchNorm", [x], reuse=reuse, custom_getter=getter) as scope:
        if by_layer:
            layer = BatchNormalization(
                axis=axis,
                momentum=decay,
                epsilon=epsilon,
                center=center,
                scale=scale,
                beta_initializer=parameters.initializer("beta"),
                gamma_initializer=parameters.initializer("gamma"),
                moving_mean_initializer=parameters.initializer("moving_mean"),
                moving_variance_initializer=parameters.initializer("moving_variance"),
                beta_regularizer=parameters.regularizer("beta"),
                gamma_regularizer=parameters.regularizer("gamma"),
                renorm=renorm,
                renorm_clipping=renorm_clipping,
                renorm_momentum=renorm_decay,
                fused=fused,
                trainable=trainable,
                adjustment=adjustment,
                name=scope.name,
                _scope=scope,
                _reuse=reuse,
            )
            outputs = layer(x, training=is_training)
            for name in ("moving_mean", "moving_variance", "beta", "gamma"):
                collect_variable(getattr(layer, name), get_variable_collections(variables_collections, name))
        elif renorm or adjustment is not None:
            raise ValueError(
                "renorm and adjustment are not supported with batch_weights, updates_collections or "
                "zero_debias_moving_mean"
            )
        else:
            norm = _BatchNorm(
                parameters=parameters,
                decay=decay,
                epsilon=epsilon,
                data_format=data_format,
                is_training=is_training,
                updates_collections=updates_collections,
                zero_debias_moving_mean=zero_debias_moving_mean,
            )
            outputs = norm.fused(x, axis) if fused else norm.unfused(x, axis, batch_weights)
        outputs.set_shape(x.shape)
        return activated(outputs, activation_fn, outputs_collections, scope)


@dataclass(frozen=True)
class _BatchNorm:
    """Batch normalization with the options that the layer class lacks."""

    parameters: _Parameters
    decay: Scalar
    epsilon: float
    data_format: str
    is_training: Condition
    updates_collections: Collections | None
    zero_debias_moving_mean: bool

    def fused(self, x: Tensor, axis: int) -> Tensor:
        depth = known_size(x.shape, axis)
        dtype = statistics_dtype(x.dtype)
        images = x
        if x.shape.rank == 2:
            images = shapes.reshape(x, [-1, 1, 1, depth] if self.data_format == "NHWC" else [-1, depth, 1, 1])
        parameters = self.parameters
        beta = parameters.variable("beta", [depth], dtype) if parameters.center else constant(0.0, dtype, [depth])
        gamma = parameters.variable("gamma", [depth], dtype) if parameters.scale else constant(1.0, dtype, [depth])
        moving = parameters.averages(depth, dtype)
        normalized, *batch = fused_normalization(
            images, gamma, beta, moving, self.epsilon, self.data_format, self.is_training
        )
        outputs = normalized
        if smart_constant_value(self.is_training) is not False:
            if self.updates_collections is None:
                outputs = self._after_updates(moving, batch, lambda: identity(normalized), normalized)
            else:
                self._collect_updates(moving, batch, self.updates_collections)
        return shapes.reshape(outputs, shapes.shape(x)) if x.shape.rank == 2 else outputs

    def unfused(self, x: Tensor, axis: int, weights: Operand | None) -> Tensor:
        depth = known_size(x.shape, axis)
        if weights is not None:
            weights = convert_to_tensor(weights)
            x.shape[:1].assert_is_compatible_with(weights.shape)
            weights = shapes.reshape(weights, [-1] + [1] * (len(x.shape) - 1))
        beta = self.parameters.beta([depth], x.dtype)
        gamma = self.parameters.gamma([depth], x.dtype)
        moving = self.parameters.averages(depth, x.dtype)
        statistics: Sequence[TensorLike] = moving
        if smart_constant_value(self.is_training) is not False:
            batch = self._moments(x, axis, weights)
            if self.updates_collections is None:
                statistics = self._after_updates(moving, batch, lambda: [identity(each) for each in batch], statistics)
            else:
                self._collect_updates(moving, batch, self.updates_collections)
                statistics = smart_cond(self.is_training, lambda: batch, lambda: moving)
        mean, variance = (_along(axis, x, each) for each in statistics)
        offset = None if beta is None else _along(axis, x, beta)
        scale = None if gamma is None else _along(axis, x, gamma)
        return normalization.batch_normalization(x, mean, variance, offset, scale, self.epsilon)

    def _moments(self, x: Tensor, axis: int, weights: Tensor | None) -> list[Tensor]:
        others = [index for index in range(len(x.shape)) if index != axis]
        keepdims = self.data_format == "NCHW"
        if weights is None:
            moments = normalization.moments(x, others, keepdims=keepdims)
        else:
            moments = normalization.weighted_moments(x, others, weights, keepdims=keepdims)
        return [shapes.reshape(each, [-1]) if keepdims else each for each in moments]

    def _updates(self, moving: Sequence[Variable], batch: Sequence[Tensor]) -> list[Tensor]:
        """Both hold a mean and a variance."""
        return [
            assign_moving_average(moving[0], batch[0], self.decay, self.zero_debias_moving_mean),
            assign_moving_average(moving[1], batch[1], self.decay, zero_debias=False),
        ]

    def _collect_updates(self, moving: Sequence[Variable], batch: Sequence[Tensor], collections: Collections) -> None:
        for update in smart_cond(self.is_training, lambda: self._updates(moving, batch), lambda: moving):
            add_to_collections(collections, update)

    def _after_updates(
        self, moving: Sequence[Variable], batch: Sequence[Tensor], results: Callable[[], _T], otherwise: _T
    ) -> _T:
        """In training, what `results` builds, once the averages have moved."""

        def updated() -> _T:
            with control_dependencies(self._updates(moving, batch)):
                return results()

        return smart_cond(self.is_training, updated, lambda: otherwise)


@add_arg_scope
def layer_norm(
    inputs: Operand,
    center: bool = True,
    scale: bool = True,
    activation_fn: Activation | None = None,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: ScopeLike | None = None,
) -> Tensor:
    """Normalize over the axes from `begin_norm_axis` on. `beta` and `gamma` span those from `begin_params_axis` on."""
    parameters = _Parameters(center, scale, trainable, variables_collections)
    with variable_scope(scope, "LayerNorm", [inputs], reuse=reuse) as scope:
        x = convert_to_tensor(inputs)
        if x.shape.rank is None or max(begin_norm_axis, begin_params_axis) >= x.shape.rank:
            raise ValueError(f"begin_params_axis and begin_norm_axis must be less than the known rank of {x.shape}.")
        beta = parameters.beta(x.shape[begin_params_axis:], x.dtype)
        gamma = parameters.gamma(x.shape[begin_params_axis:], x.dtype)
        mean, variance = normalization.moments(x, list(range(len(x.shape)))[begin_norm_axis:], keepdims=True)
        epsilon = 1e-3 if x.dtype.base_dtype is dtypes.float16 else 1e-12
        outputs = normalization.batch_normalization(x, mean, variance, beta, gamma, epsilon)
        outputs.set_shape(x.shape)
        return activated(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def instance_norm(
    inputs: Operand,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-06,
    activation_fn: Activation | None = None,
    param_initializers: Mapping[str, InitializerLike] | None = None,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: ScopeLike | None = None,
) -> Tensor:
    """Normalize each channel of each example over its positions."""
    parameters = _Parameters(center, scale, trainable, variables_collections, param_initializers)
    x = convert_to_tensor(inputs)
    with variable_scope(scope, "InstanceNorm", [x], reuse=reuse) as scope:
        axis = _channel_axis(x, data_format)
        shape = [known_size(x.shape, axis)]
        beta = _along(axis, x, parameters.variable("beta", shape, x.dtype)) if center else None
        gamma = _along(axis, x, parameters.variable("gamma", shape, x.dtype)) if scale else None
        positions = [index for index in range(1, len(x.shape)) if index != axis]
        mean, variance = normalization.moments(x, positions, keepdims=True)
        outputs = normalization.batch_normalization(x, mean, variance, beta, gamma, epsilon, "instancenorm")
        return activated(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def group_norm(
    inputs: Operand,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-06,
    activation_fn: Activation | None = None,
    param_initializers: Mapping[str, InitializerLike] | None = None,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
    mean_close_to_zero: bool = False,
) -> Tensor:
    """Normalize each group of neighbouring channels over `reduction_axes`.

    `mean_close_to_zero` computes the variance in one pass, which is less exact.
    """
    parameters = _Parameters(center, scale, trainable, variables_collections, param_initializers)
    x = convert_to_tensor(inputs)
    depth = known_size(x.shape, channels_axis)
    axis = channels_axis % len(x.shape)
    reduced = [range(len(x.shape))[each] for each in reduction_axes]
    if depth % groups or axis in reduced:
        raise ValueError(f"{groups} groups must divide the {depth} channels, whose axis is not among reduction_axes.")
    given = shapes.shape(x)
    sizes = [given[index] if size is None else size for index, size in enumerate(x.shape.as_list())]
    grouped = shapes.reshape(x, [*sizes[:axis], groups, depth // groups, *sizes[axis + 1 :]])
    with variable_scope(scope, "GroupNorm", [x], reuse=reuse) as scope:
        spread = [1] * axis + [groups, depth // groups] + [1] * (len(x.shape) - axis - 1)
        beta = shapes.reshape(parameters.variable("beta", [depth], x.dtype), spread) if center else None
        gamma = shapes.reshape(parameters.variable("gamma", [depth], x.dtype), spread) if scale else None
        axes = [axis + 1, *(each + 1 if each > axis else each for each in reduced)]
        if mean_close_to_zero:
            count, total, squares, _ = normalization.sufficient_statistics(grouped, axes, keepdims=True)
            mean, variance = normalization.normalize_moments(count, total, squares, None)
        else:
            mean, variance = normalization.moments(grouped, axes, keepdims=True)
        gain = rsqrt(variance + epsilon)
        offset = -mean * gain
        if gamma is not None:
            gain *= gamma
            offset *= gamma
        if beta is not None:
            offset += beta
        outputs = shapes.reshape(grouped * gain + offset, sizes)
        return activated(outputs, activation_fn, outputs_collections, scope)
