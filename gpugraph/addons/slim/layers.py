"""slim's layers with weights. Each is a linear map, then a normalizer or a bias, then an activation."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from gpugraph.addons.slim.scopes import add_arg_scope, collect_named_outputs
from gpugraph.addons.slim.variables import collect_variable, get_variable_collections, model_getter, model_variable
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.embeddings import embedding_lookup
from gpugraph.networks.layers import convolution as conv_layers
from gpugraph.networks.layers.arguments import ZEROS, known_size, per_spatial_axis
from gpugraph.networks.layers.core import Dense
from gpugraph.ops.nn import activations, windows
from gpugraph.ops.nn.convolution import depthwise_conv2d
from gpugraph.variables.initializers import xavier_initializer
from gpugraph.variables.scope import VariableScope, variable_scope

_XAVIER = xavier_initializer()
_RENAMED = {
    "kernel": "weights",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
    "bias": "biases",
}


def channels_of(data_format: str | None, rank: int) -> str:
    """A format such as "NCHW" as `tf.layers` spells it."""
    return "channels_first" if windows.checked_format(data_format, rank)[1] == "C" else "channels_last"


def activated(outputs: Tensor, activation_fn: Any, outputs_collections: Any, scope: VariableScope) -> Tensor:
    """The end of a slim layer: its activation, collected under the name of its scope."""
    return collect_named_outputs(outputs_collections, scope.name, activation_fn(outputs) if activation_fn else outputs)


def _has_bias(given: SimpleNamespace) -> bool:
    return given.normalizer_fn is None and given.biases_initializer is not None


def _scoped(given: SimpleNamespace, default_scope: str, transform: Callable[[Tensor, VariableScope], Tensor]) -> Tensor:
    """`given` holds the arguments that all these layers have."""
    getter = model_getter(_RENAMED)
    with variable_scope(given.scope, default_scope, [given.inputs], reuse=given.reuse, custom_getter=getter) as scope:
        outputs = transform(convert_to_tensor(given.inputs), scope)
        if given.normalizer_fn is not None:
            outputs = given.normalizer_fn(outputs, **(given.normalizer_params or {}))
        return activated(outputs, given.activation_fn, given.outputs_collections, scope)


def _by_layer(given: SimpleNamespace, default_scope: str, kind: Any, *args: Any, **options: Any) -> Tensor:
    def transform(x: Tensor, scope: VariableScope) -> Tensor:
        layer = kind(
            given.num_outputs,
            *args,
            **options,
            use_bias=_has_bias(given),
            bias_initializer=given.biases_initializer,
            bias_regularizer=given.biases_regularizer,
            trainable=given.trainable,
            name=scope.name,
            _scope=scope,
            _reuse=given.reuse,
        )
        outputs = layer(x)
        for each in layer.weights:
            role = "biases" if each is layer.bias else "weights"
            collect_variable(each, get_variable_collections(given.variables_collections, role))
        return outputs

    return _scoped(given, default_scope, transform)


def _with_kernel(given: SimpleNamespace, default_scope: str, kind: Any, *args: Any) -> Tensor:
    kernel = {"kernel_initializer": given.weights_initializer, "kernel_regularizer": given.weights_regularizer}
    return _by_layer(given, default_scope, kind, *args, **kernel)


@add_arg_scope
def fully_connected(
    inputs: Any,
    num_outputs: int,
    activation_fn: Any = activations.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = _XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """A dense layer along the last axis, with the variables `weights` and `biases`."""
    return _with_kernel(SimpleNamespace(**locals()), "fully_connected", Dense)


linear, relu, relu6, elu = (
    partial(fully_connected, activation_fn=each)
    for each in (None, activations.relu, activations.relu6, activations.elu)
)


def _convolved(given: SimpleNamespace, rank: int | None) -> Tensor:
    given.inputs = given.inputs if hasattr(given.inputs, "graph") else convert_to_tensor(given.inputs)
    found = windows.spatial_rank_of(given.inputs)
    if rank not in (None, found):
        raise ValueError(f"Convolution expects input with rank {rank + 2}, got {found + 2}")
    kind = (conv_layers.Conv1D, conv_layers.Conv2D, conv_layers.Conv3D)[found - 1]
    window = given.kernel_size, given.stride, given.padding, channels_of(given.data_format, found), given.rate
    return _with_kernel(given, "Conv", kind, *window)


@add_arg_scope
def convolution(
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Any = 1,
    activation_fn: Any = activations.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = _XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    conv_dims: int | None = None,
) -> Tensor:
    """A convolution layer in as many dimensions as the input has, which must be `conv_dims` if that is given."""
    return _convolved(SimpleNamespace(**locals()), conv_dims)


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
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    activation_fn: Any = activations.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = _XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """A transposed convolution layer over images."""
    given, window = SimpleNamespace(**locals()), (kernel_size, stride, padding, channels_of(data_format, 2))
    return _with_kernel(given, "Conv2d_transpose", conv_layers.Conv2DTranspose, *window)


@add_arg_scope
def convolution3d_transpose(
    inputs: Any,
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NDHWC",
    activation_fn: Any = activations.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = _XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """A transposed convolution layer over volumes."""
    given, window = SimpleNamespace(**locals()), (kernel_size, stride, padding, channels_of(data_format, 3))
    return _with_kernel(given, "Conv3d_transpose", conv_layers.Conv3DTranspose, *window)


@add_arg_scope
def separable_convolution2d(
    inputs: Any,
    num_outputs: int | None,
    kernel_size: Any,
    depth_multiplier: int = 1,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Any = 1,
    activation_fn: Any = activations.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = _XAVIER,
    pointwise_initializer: Any = None,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """A separable convolution layer. If `num_outputs` is None the channels are not mixed."""
    given = SimpleNamespace(**locals())
    if num_outputs is None:
        return _scoped(given, "SeparableConv2d", lambda x, _: _depthwise(given, x))
    return _by_layer(
        given,
        "SeparableConv2d",
        conv_layers.SeparableConv2D,
        *(kernel_size, stride, padding, channels_of(data_format, 2), rate, depth_multiplier),
        depthwise_initializer=weights_initializer,
        pointwise_initializer=pointwise_initializer or weights_initializer,
        depthwise_regularizer=weights_regularizer,
        pointwise_regularizer=weights_regularizer,
    )


def _depthwise(given: SimpleNamespace, x: Tensor) -> Tensor:
    def weight(name: str, shape: list[int], role: str) -> Any:
        initializer, regularizer = getattr(given, f"{role}_initializer"), getattr(given, f"{role}_regularizer")
        collections = get_variable_collections(given.variables_collections, role)
        return model_variable(name, shape, x.dtype.base_dtype, initializer, regularizer, given.trainable, collections)

    data_format = windows.checked_format(given.data_format, 2)
    depth = known_size(x.shape.with_rank(4), data_format.index("C"))
    taps, strides, rates = (per_spatial_axis(getattr(given, key), 2, key) for key in ("kernel_size", "stride", "rate"))
    kernel = weight("depthwise_weights", [*taps, depth, given.depth_multiplier], "weights")
    outputs = depthwise_conv2d(x, kernel, strides, given.padding, rates, data_format=data_format)
    if not _has_bias(given):
        return outputs
    return activations.bias_add(outputs, weight("biases", [depth * given.depth_multiplier], "biases"), data_format)


@add_arg_scope
def bias_add(
    inputs: Any,
    activation_fn: Any = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Tensor:
    """Add a learned bias to each channel."""
    with variable_scope(scope, "BiasAdd", [inputs], reuse=reuse) as scope:
        x = convert_to_tensor(inputs)
        depth = known_size(x.shape, 1 if channels_of(data_format, 2) == "channels_first" else -1)
        collections = get_variable_collections(variables_collections, "biases")
        biases = model_variable("biases", [depth], x.dtype.base_dtype, initializer, regularizer, trainable, collections)
        return activated(activations.bias_add(x, biases, data_format), activation_fn, outputs_collections, scope)


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Tensor:
    """A learned vector for each id. `unique` is a hint about speed, and changes nothing."""
    if not (reuse or (vocab_size and embed_dim)):
        raise ValueError(f"Must specify vocab size and embedding dimension when not reusing: {vocab_size}, {embed_dim}")
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        shape = None if None in (vocab_size, embed_dim) else [vocab_size, embed_dim]
        table = model_variable(
            "embeddings", shape, initializer=initializer, regularizer=regularizer, trainable=trainable
        )
        return embedding_lookup(table, ids)
