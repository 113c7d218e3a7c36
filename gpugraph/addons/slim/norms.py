"""slim's normalisations: by batch, by layer, by instance and by group."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from gpugraph.addons.slim.layers import activated, channels_of
from gpugraph.addons.slim.scopes import add_arg_scope
from gpugraph.addons.slim.variables import collect_variable, get_variable_collections, model_getter, model_variable
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collections, control_dependencies
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.layers.arguments import ONES, ZEROS, known_size
from gpugraph.networks.layers.normalization import BatchNormalization, fused_normalization, statistics_dtype
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.control_flow.cond import smart_cond, smart_constant_value
from gpugraph.ops.nn import normalization
from gpugraph.training.optimizers.moving_averages import assign_moving_average
from gpugraph.variables.scope import VariableScope, get_variable_scope, variable_scope

_STARTS = {"beta": ZEROS, "gamma": ONES, "moving_mean": ZEROS, "moving_variance": ONES}


class _Arguments(SimpleNamespace):
    """A normalisation's arguments, and the variables that they ask for."""

    param_initializers: Any = None
    param_regularizers: Any = None

    def initializer(self, name: str) -> Any:
        return (self.param_initializers or {}).get(name, _STARTS[name])

    def regularizer(self, name: str) -> Any:
        return (self.param_regularizers or {}).get(name)

    def variable(self, name: str, shape: Any, dtype: Any) -> Any:
        """None if `center` or `scale` turns this one off."""
        if not {"beta": self.center, "gamma": self.scale}.get(name, True):
            return None
        trainable = self.trainable and not name.startswith("moving")
        collections = get_variable_collections(self.variables_collections, name)
        settings = self.initializer(name), self.regularizer(name), trainable, collections
        return model_variable(name, shape, dtype.base_dtype, *settings)


def _channel_axis(x: Tensor, data_format: str) -> int:
    if x.shape.rank is None:
        raise ValueError(f"Inputs {x.name} has undefined rank.")
    return 1 if channels_of(data_format, 2) == "channels_first" else x.shape.rank - 1


def _along(axis: int, x: Tensor, *vectors: Any) -> list[Any]:
    """Vectors, or Nones, made to broadcast along an axis of `x`."""
    if axis == len(x.shape) - 1:
        return list(vectors)
    sizes = [size if index == axis else 1 for index, size in enumerate(x.shape.as_list())]
    return [each if each is None else shapes.reshape(each, sizes) for each in vectors]


@add_arg_scope
def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    param_initializers: Any = None,
    param_regularizers: Any = None,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    batch_weights: Any = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_decay: float = 0.99,
    adjustment: Any = None,
) -> Tensor:
    """Batch normalisation. If `updates_collections` is None, computing the result also moves the averages."""
    given = _Arguments(**locals())
    x = convert_to_tensor(inputs)
    axis = _channel_axis(x, data_format)
    can_fuse = batch_weights is None and x.shape.rank in (2, 4) and statistics_dtype(x.dtype) is dtypes.float32
    given.fused = can_fuse and fused in (None, True) and not renorm and adjustment is None
    is_usual = updates_collections == GraphKeys.UPDATE_OPS and batch_weights is None and not zero_debias_moving_mean
    by_layer = is_usual and not (given.fused and x.shape.rank == 2)
    getter = model_getter({}) if by_layer or not given.fused else None
    with variable_scope(scope, "BatchNorm", [x], reuse=reuse, custom_getter=getter) as scope:
        if by_layer:
            outputs = _by_layer(given, x, axis, scope)
        elif renorm or adjustment is not None:
            raise ValueError(
                "renorm and adjustment are not supported with batch_weights, updates_collections or "
                "zero_debias_moving_mean"
            )
        else:
            outputs = _fused(given, x, axis) if given.fused else _plain(given, x, axis)
        outputs.set_shape(x.shape)
        return activated(outputs, activation_fn, outputs_collections, scope)


def _by_layer(given: _Arguments, x: Tensor, axis: int, scope: VariableScope) -> Tensor:
    same = ("epsilon", "center", "scale", "trainable", "renorm", "renorm_clipping", "adjustment", "fused")
    options = {key: getattr(given, key) for key in same}
    options |= {f"{name}_initializer": given.initializer(name) for name in _STARTS}
    options |= {f"{name}_regularizer": given.regularizer(name) for name in ("beta", "gamma")}
    options |= {"renorm_momentum": given.renorm_decay, "name": scope.name, "_scope": scope, "_reuse": given.reuse}
    layer = BatchNormalization(axis, given.decay, **options)
    outputs = layer(x, training=given.is_training)
    for name in ("moving_mean", "moving_variance", "beta", "gamma"):
        collect_variable(getattr(layer, name), get_variable_collections(given.variables_collections, name))
    return outputs


def _averages(given: _Arguments, depth: int, dtype: Any) -> list[Any]:
    with variable_scope(get_variable_scope()):  # as in TensorFlow, this takes up the name "BatchNorm/batchnorm"
        return [given.variable(name, [depth], dtype) for name in ("moving_mean", "moving_variance")]


def _updating(
    given: _Arguments, moving: list[Any], batch: Sequence[Tensor], results: Callable[[], Any], other: Any
) -> Any:
    """Arrange for the averages to move in training. Gives what `results` does, after them, or else `other`."""

    def updates() -> list[Tensor]:
        debiased = given.zero_debias_moving_mean, False
        return [
            assign_moving_average(*each[:2], given.decay, each[2]) for each in zip(moving, batch, debiased, strict=True)
        ]

    def updated() -> Any:
        with control_dependencies(updates()):
            return results()

    if given.updates_collections is None:
        return smart_cond(given.is_training, updated, lambda: other)
    for update in smart_cond(given.is_training, updates, lambda: moving):
        add_to_collections(given.updates_collections, update)
    return None


def _fused(given: _Arguments, x: Tensor, axis: int) -> Tensor:
    depth, dtype, images = known_size(x.shape, axis), statistics_dtype(x.dtype), x
    if x.shape.rank == 2:
        images = shapes.reshape(x, [-1, 1, 1, depth] if given.data_format == "NHWC" else [-1, depth, 1, 1])
    beta = given.variable("beta", [depth], dtype) if given.center else constant(0.0, dtype, [depth])
    gamma = given.variable("gamma", [depth], dtype) if given.scale else constant(1.0, dtype, [depth])
    moving = _averages(given, depth, dtype)
    normal, *batch = fused_normalization(
        images, gamma, beta, moving, given.epsilon, given.data_format, given.is_training
    )
    outputs = normal
    if smart_constant_value(given.is_training) is not False:
        waiting = _updating(given, moving, batch, lambda: identity(normal), normal)
        outputs = normal if waiting is None else waiting
    return shapes.reshape(outputs, shapes.shape(x)) if x.shape.rank == 2 else outputs


def _plain(given: _Arguments, x: Tensor, axis: int) -> Tensor:
    depth, others = known_size(x.shape, axis), [index for index in range(len(x.shape)) if index != axis]
    weights = given.batch_weights
    if weights is not None:
        weights = convert_to_tensor(weights)
        x.shape[:1].assert_is_compatible_with(weights.shape)
        weights = shapes.reshape(weights, [-1] + [1] * (len(x.shape) - 1))
    beta, gamma = (given.variable(name, [depth], x.dtype) for name in ("beta", "gamma"))
    statistics = moving = _averages(given, depth, x.dtype)
    if smart_constant_value(given.is_training) is not False:
        keep = given.data_format == "NCHW"
        if weights is None:
            batch = list(normalization.moments(x, others, keepdims=keep))
        else:
            batch = list(normalization.weighted_moments(x, others, weights, keepdims=keep))
        batch = [shapes.reshape(each, [-1]) for each in batch] if keep else batch
        statistics = _updating(given, moving, batch, lambda: [identity(each) for each in batch], moving)
        statistics = statistics or smart_cond(given.is_training, lambda: batch, lambda: moving)
    mean, variance, beta, gamma = _along(axis, x, *statistics, beta, gamma)
    return normalization.batch_normalization(x, mean, variance, beta, gamma, given.epsilon)


@add_arg_scope
def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> Tensor:
    """Normalise over the axes from `begin_norm_axis` on. `beta` and `gamma` span those from `begin_params_axis` on."""
    given = _Arguments(**locals())
    with variable_scope(scope, "LayerNorm", [inputs], reuse=reuse) as scope:
        x = convert_to_tensor(inputs)
        if x.shape.rank is None or max(begin_norm_axis, begin_params_axis) >= x.shape.rank:
            raise ValueError(f"begin_params_axis and begin_norm_axis must be less than the known rank of {x.shape}.")
        beta, gamma = (given.variable(name, x.shape[begin_params_axis:], x.dtype) for name in ("beta", "gamma"))
        mean, variance = normalization.moments(x, list(range(len(x.shape)))[begin_norm_axis:], keepdims=True)
        epsilon = 1e-3 if x.dtype.base_dtype is dtypes.float16 else 1e-12
        outputs = normalization.batch_normalization(x, mean, variance, beta, gamma, epsilon)
        outputs.set_shape(x.shape)
        return activated(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def instance_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-06,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Tensor:
    """Normalise each channel of each example over its positions."""
    given = _Arguments(**locals())
    x = convert_to_tensor(inputs)
    with variable_scope(scope, "InstanceNorm", [x], reuse=reuse) as scope:
        axis = _channel_axis(x, data_format)
        shape = [known_size(x.shape, axis)]
        beta, gamma = (_along(axis, x, given.variable(name, shape, x.dtype))[0] for name in ("beta", "gamma"))
        positions = [index for index in range(1, len(x.shape)) if index != axis]
        mean, variance = normalization.moments(x, positions, keepdims=True)
        outputs = normalization.batch_normalization(x, mean, variance, beta, gamma, epsilon, "instancenorm")
        return activated(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def group_norm(
    inputs: Any,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-06,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    mean_close_to_zero: bool = False,
) -> Tensor:
    """Normalise each group of neighbouring channels over `reduction_axes`.

    `mean_close_to_zero` allows a less exact variance; the exact one is always used.
    """
    given = _Arguments(**locals())
    x = convert_to_tensor(inputs)
    depth, axis = known_size(x.shape, channels_axis), channels_axis % len(x.shape)
    reduced = [range(len(x.shape))[each] for each in reduction_axes]
    if depth % groups or axis in reduced:
        raise ValueError(f"{groups} groups must divide the {depth} channels, whose axis is not among reduction_axes.")
    with variable_scope(scope, "GroupNorm", [x], reuse=reuse) as scope:
        sizes = [shapes.shape(x)[index] if size is None else size for index, size in enumerate(x.shape.as_list())]
        grouped = shapes.reshape(x, [*sizes[:axis], groups, depth // groups, *sizes[axis + 1 :]])
        spread = [groups, depth // groups] + [1] * (len(x.shape) - axis - 1)
        parameters = (given.variable(name, [depth], x.dtype) for name in ("beta", "gamma"))
        beta, gamma = (each if each is None else shapes.reshape(each, spread) for each in parameters)
        axes = [axis + 1, *(each + (each > axis) for each in reduced)]
        mean, variance = normalization.moments(grouped, axes, keepdims=True)
        outputs = shapes.reshape(
            normalization.batch_normalization(grouped, mean, variance, beta, gamma, epsilon), sizes
        )
        return activated(outputs, activation_fn, outputs_collections, scope)
