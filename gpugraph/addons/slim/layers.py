"""slim's layers with weights. Each is a linear map, then a normalizer or a bias, then an activation."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from gpugraph.addons.slim.scopes import add_arg_scope, collect_named_outputs
from gpugraph.addons.slim.variables import (
    VariablesCollections,
    collect_variable,
    get_variable_collections,
    model_getter,
    model_variable,
)
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.networks.layers.arguments import ZEROS, known_size, per_spatial_axis
from gpugraph.networks.layers.base import Layer
from gpugraph.networks.layers.convolution import (
    Conv1D,
    Conv2D,
    Conv2DTranspose,
    Conv3D,
    Conv3DTranspose,
    SeparableConv2D,
)
from gpugraph.networks.layers.core import Dense
from gpugraph.networks.types import Activation, Collections, ScopeLike, WindowSizes
from gpugraph.ops.nn import activations, windows
from gpugraph.ops.nn.convolution import depthwise_conv2d
from gpugraph.variables.initializers import InitializerLike, xavier_initializer
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import Reuse, VariableScope, variable_scope

NormalizerParams = Mapping[str, Any]  # the keyword arguments of a `normalizer_fn`
XAVIER = xavier_initializer()
_CONVOLUTIONS = {1: Conv1D, 2: Conv2D, 3: Conv3D}
_RENAMED = {
    "kernel": "weights",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
    "bias": "biases",
}


def channels_of(data_format: str | None, rank: int) -> str:
    """A format such as "NCHW" as `tf.layers` spells it."""
    return "channels_first" if windows.checked_format(data_format, rank)[1] == "C" else "channels_last"


def activated(
    outputs: Tensor, activation_fn: Activation | None, outputs_collections: Collections | None, scope: VariableScope
) -> Tensor:
    """The end of a slim layer: its activation, collected under the name of its scope."""
    return collect_named_outputs(outputs_collections, scope.name, activation_fn(outputs) if activation_fn else outputs)


def _layer_scope(scope: ScopeLike | None, default_name: str, inputs: Operand, reuse: Reuse) -> variable_scope:
    """A scope in which a layer's variables get slim's names and join MODEL_VARIABLES."""
    return variable_scope(scope, default_name, [inputs], reuse=reuse, custom_getter=model_getter(_RENAMED))


def _applied(layer: Layer, x: Tensor, variables_collections: VariablesCollections | None) -> Tensor:
    """Call a layer, and add its variables to their collections."""
    outputs = layer(x)
    for variable in layer.weights:
        role = "biases" if variable is getattr(layer, "bias", None) else "weights"
        collect_variable(variable, get_variable_collections(variables_collections, role))
    return outputs


def normalized(
    outputs: Tensor, normalizer_fn: Callable[..., Tensor] | None, normalizer_params: NormalizerParams | None
) -> Tensor:
    """`outputs` through the normalizer, if there is one."""
    return outputs if normalizer_fn is None else normalizer_fn(outputs, **(normalizer_params or {}))


@add_arg_scope
def fully_connected(
    inputs: Operand,
    num_outputs: int,
    activation_fn: Activation | None = activations.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: NormalizerParams | None = None,
    weights_initializer: InitializerLike | None = XAVIER,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: InitializerLike | None = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> Tensor:
    """A dense layer along the last axis, with the variables `weights` and `biases`."""
    with _layer_scope(scope, "fully_connected", inputs, reuse) as scope:
        x = convert_to_tensor(inputs)
        layer = Dense(
            num_outputs,
            kernel_initializer=weights_initializer,
            kernel_regularizer=weights_regularizer,
            use_bias=normalizer_fn is None and biases_initializer is not None,
            bias_initializer=biases_initializer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            name=scope.name,
            _scope=scope,
            _reuse=reuse,
        )
        outputs = _applied(layer, x, variables_collections)
        outputs = normalized(outputs, normalizer_fn, normalizer_params)
        return activated(outputs, activation_fn, outputs_collections, scope)


linear = partial(fully_connected, activation_fn=None)
relu = partial(fully_connected, activation_fn=activations.relu)
relu6 = partial(fully_connected, activation_fn=activations.relu6)
elu = partial(fully_connected, activation_fn=activations.elu)


@add_arg_scope
def convolution(
    inputs: Operand,
    num_outputs: int,
    kernel_size: WindowSizes,
    stride: WindowSizes = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: WindowSizes = 1,
    activation_fn: Activation | None = activations.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: NormalizerParams | None = None,
    weights_initializer: InitializerLike | None = XAVIER,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: InitializerLike | None = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
    conv_dims: int | None = None,
) -> Tensor:
    """A convolution layer in as many dimensions as the input has, which must be `conv_dims` if that is given."""
    inputs = inputs if isinstance(inputs, TensorLike) else convert_to_tensor(inputs)
    rank = windows.spatial_rank_of(inputs)
    if conv_dims is not None and conv_dims != rank:
        raise ValueError(f"This convolution is for inputs of rank {conv_dims + 2}, got {rank + 2}")
    with _layer_scope(scope, "Conv", inputs, reuse) as scope:
        x = convert_to_tensor(inputs)
        layer = _CONVOLUTIONS[rank](
            num_outputs,
            kernel_size,
            strides=stride,
            padding=padding,
            data_format=channels_of(data_format, rank),
            dilation_rate=rate,
            kernel_initializer=weights_initializer,
            kernel_regularizer=weights_regularizer,
            use_bias=normalizer_fn is None and biases_initializer is not None,
            bias_initializer=biases_initializer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            name=scope.name,
            _scope=scope,
            _reuse=reuse,
        )
        outputs = _applied(layer, x, variables_collections)
        outputs = normalized(outputs, normalizer_fn, normalizer_params)
        return activated(outputs, activation_fn, outputs_collections, scope)


def _convolution_in(rank: int) -> Callable[..., Tensor]:
    def layer(*args: Any, **kwargs: Any) -> Tensor:
        return convolution(*args, **kwargs, conv_dims=rank)

    signature = inspect.signature(convolution)
    layer.__signature__ = signature.replace(parameters=list(signature.parameters.values())[:-1])  # type: ignore[attr-defined]
    layer.__name__ = layer.__qualname__ = f"convolution{rank}d"  # `repeat` names its scopes by this
    layer.__doc__ = f"`convolution` in {rank} spatial dimensions."
    return add_arg_scope(layer)


convolution1d, convolution2d, convolution3d = map(_convolution_in, (1, 2, 3))


@add_arg_scope
def convolution2d_transpose(
    inputs: Operand,
    num_outputs: int,
    kernel_size: WindowSizes,
    stride: WindowSizes = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    activation_fn: Activation | None = activations.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: NormalizerParams | None = None,
    weights_initializer: InitializerLike | None = XAVIER,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: InitializerLike | None = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> Tensor:
    """A transposed convolution layer over images."""
    with _layer_scope(scope, "Conv2d_transpose", inputs, reuse) as scope:
        x = convert_to_tensor(inputs)
        layer = Conv2DTranspose(
            num_outputs,
            kernel_size,
            strides=stride,
            padding=padding,
            data_format=channels_of(data_format, 2),
            kernel_initializer=weights_initializer,
            kernel_regularizer=weights_regularizer,
            use_bias=normalizer_fn is None and biases_initializer is not None,
            bias_initializer=biases_initializer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            name=scope.name,
            _scope=scope,
            _reuse=reuse,
        )
        outputs = _applied(layer, x, variables_collections)
        outputs = normalized(outputs, normalizer_fn, normalizer_params)
        return activated(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def convolution3d_transpose(
    inputs: Operand,
    num_outputs: int,
    kernel_size: WindowSizes,
    stride: WindowSizes = 1,
    padding: str = "SAME",
    data_format: str = "NDHWC",
    activation_fn: Activation | None = activations.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: NormalizerParams | None = None,
    weights_initializer: InitializerLike | None = XAVIER,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: InitializerLike | None = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> Tensor:
    """A transposed convolution layer over volumes."""
    with _layer_scope(scope, "Conv3d_transpose", inputs, reuse) as scope:
        x = convert_to_tensor(inputs)
        layer = Conv3DTranspose(
            num_outputs,
            kernel_size,
            strides=stride,
            padding=padding,
            data_format=channels_of(data_format, 3),
            kernel_initializer=weights_initializer,
            kernel_regularizer=weights_regularizer,
            use_bias=normalizer_fn is None and biases_initializer is not None,
            bias_initializer=biases_initializer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            name=scope.name,
            _scope=scope,
            _reuse=reuse,
        )
        outputs = _applied(layer, x, variables_collections)
        outputs = normalized(outputs, normalizer_fn, normalizer_params)
        return activated(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def separable_convolution2d(
    inputs: Operand,
    num_outputs: int | None,
    kernel_size: WindowSizes,
    depth_multiplier: int = 1,
    stride: WindowSizes = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: WindowSizes = 1,
    activation_fn: Activation | None = activations.relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: NormalizerParams | None = None,
    weights_initializer: InitializerLike | None = XAVIER,
    pointwise_initializer: InitializerLike | None = None,
    weights_regularizer: Regularizer | None = None,
    biases_initializer: InitializerLike | None = ZEROS,
    biases_regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    scope: ScopeLike | None = None,
) -> Tensor:
    """A separable convolution layer. If `num_outputs` is None the channels are not mixed."""
    use_bias = normalizer_fn is None and biases_initializer is not None

    def depthwise_only(x: Tensor) -> Tensor:
        layout = windows.checked_format(data_format, 2)
        depth = known_size(x.shape.with_rank(4), layout.index("C"))
        window = per_spatial_axis(kernel_size, 2, "kernel_size")
        strides = per_spatial_axis(stride, 2, "stride")
        rates = per_spatial_axis(rate, 2, "rate")
        kernel = model_variable(
            "depthwise_weights",
            [*window, depth, depth_multiplier],
            x.dtype.base_dtype,
            weights_initializer,
            weights_regularizer,
            trainable,
            get_variable_collections(variables_collections, "weights"),
        )
        outputs = depthwise_conv2d(x, kernel, strides, padding, rates, data_format=layout)
        if not use_bias:
            return outputs
        biases = model_variable(
            "biases",
            [depth * depth_multiplier],
            x.dtype.base_dtype,
            biases_initializer,
            biases_regularizer,
            trainable,
            get_variable_collections(variables_collections, "biases"),
        )
        return activations.bias_add(outputs, biases, layout)

    with _layer_scope(scope, "SeparableConv2d", inputs, reuse) as scope:
        x = convert_to_tensor(inputs)
        if num_outputs is None:
            outputs = depthwise_only(x)
        else:
            layer = SeparableConv2D(
                num_outputs,
                kernel_size,
                strides=stride,
                padding=padding,
                data_format=channels_of(data_format, 2),
                dilation_rate=rate,
                depth_multiplier=depth_multiplier,
                depthwise_initializer=weights_initializer,
                pointwise_initializer=pointwise_initializer or weights_initializer,
                depthwise_regularizer=weights_regularizer,
                pointwise_regularizer=weights_regularizer,
                use_bias=use_bias,
                bias_initializer=biases_initializer,
                bias_regularizer=biases_regularizer,
                trainable=trainable,
                name=scope.name,
                _scope=scope,
                _reuse=reuse,
            )
            outputs = _applied(layer, x, variables_collections)
        outputs = normalized(outputs, normalizer_fn, normalizer_params)
        return activated(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def bias_add(
    inputs: Operand,
    activation_fn: Activation | None = None,
    initializer: InitializerLike | None = ZEROS,
    regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    variables_collections: VariablesCollections | None = None,
    outputs_collections: Collections | None = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: ScopeLike | None = None,
) -> Tensor:
    """Add a learned bias to each channel."""
    with variable_scope(scope, "BiasAdd", [inputs], reuse=reuse) as scope:
        x = convert_to_tensor(inputs)
        depth = known_size(x.shape, 1 if channels_of(data_format, 2) == "channels_first" else -1)
        collections = get_variable_collections(variables_collections, "biases")
        biases = model_variable("biases", [depth], x.dtype.base_dtype, initializer, regularizer, trainable, collections)
        return activated(activations.bias_add(x, biases, data_format), activation_fn, outputs_collections, scope)
