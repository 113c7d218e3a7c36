"""The layers with variables that fewer networks use: in-plane convolution, spatial softmax and the first dense one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from gpugraph.addons.slim.layers import XAVIER, NormalizerParams, activated, channels_of, normalized
from gpugraph.addons.slim.scopes import add_arg_scope
from gpugraph.addons.slim.variables import VariablesCollections, get_variable_collections, model_variable
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collections, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.layers.arguments import ZEROS, known_size, per_spatial_axis
from gpugraph.networks.types import Activation, Collections, ScopeLike, WindowSizes
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.joining import concat, stack, unstack
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn import activations
from gpugraph.ops.nn.convolution import depthwise_conv2d
from gpugraph.variables.initializers import Constant, InitializerLike, Ones
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import Reuse, variable_scope
from gpugraph.variables.sharing import get_variable


@add_arg_scope
def convolution2d_in_plane(
    inputs: Operand,
    kernel_size: WindowSizes,
    stride: WindowSizes = 1,
    padding: str = "SAME",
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
    """Convolve each channel alone, all with one learned window."""
    with variable_scope(scope, "ConvInPlane", [inputs], reuse=reuse) as scope:
        x = convert_to_tensor(inputs)
        dtype = x.dtype.base_dtype
        depth = known_size(x.shape.with_rank(4), -1)
        window = [*per_spatial_axis(kernel_size, 2, "kernel_size"), 1, 1]
        keys = get_variable_collections(variables_collections, "weights")
        weights = model_variable("weights", window, dtype, weights_initializer, weights_regularizer, trainable, keys)
        strides = [1, *per_spatial_axis(stride, 2, "stride"), 1]
        outputs = depthwise_conv2d(x, filling.tile(weights, [1, 1, depth, 1]), strides, padding)
        if normalizer_fn is None and biases_initializer is not None:
            keys = get_variable_collections(variables_collections, "biases")
            biases = model_variable("biases", [depth], dtype, biases_initializer, biases_regularizer, trainable, keys)
            outputs = activations.bias_add(outputs, biases)
        outputs = normalized(outputs, normalizer_fn, normalizer_params)
        return activated(outputs, activation_fn, outputs_collections, scope)


@add_arg_scope
def spatial_softmax(
    features: Operand,
    temperature: float | None = None,
    name: ScopeLike | None = None,
    variables_collections: VariablesCollections | None = None,
    trainable: bool = True,
    data_format: str = "NHWC",
) -> Tensor:
    """The expected row and column, from -1 to 1, under a softmax over each channel: `[images, 2 * channels]`.

    The temperature is a variable, which starts at 1 by default.
    """
    is_first = channels_of(data_format, 2) == "channels_first"
    with variable_scope(name, "spatial_softmax", [features]):
        x = convert_to_tensor(features)
        depth = known_size(x.shape.with_rank(4), 1 if is_first else 3)
        sizes = shapes.shape(x)
        height, width = (sizes[axis] for axis in ((2, 3) if is_first else (1, 2)))
        with name_scope("spatial_softmax_op"):
            grids = filling.meshgrid(*(filling.linspace(-1.0, 1.0, size) for size in (height, width)), indexing="ij")
            places = [shapes.reshape(grid, [height * width]) for grid in grids]
            start = Ones() if temperature is None else Constant(temperature)
            keys = get_variable_collections(variables_collections, "temperature")
            divisor = model_variable("temperature", (), initializer=start, collections=keys, trainable=trainable)
            planes = x if is_first else shapes.transpose(x, [0, 3, 1, 2])
            attention = activations.softmax(shapes.reshape(planes, [-1, height * width]) / divisor)
            expected = [reduce_sum(each * attention, [1], keepdims=True) for each in places]
            return shapes.reshape(concat(expected, 1), [-1, depth * 2])


def legacy_fully_connected(
    x: Operand,
    num_output_units: int,
    activation_fn: Activation | None = None,
    weight_init: InitializerLike | None = XAVIER,
    bias_init: InitializerLike | None = ZEROS,
    name: ScopeLike | None = None,
    weight_collections: Iterable[str] | None = (GraphKeys.WEIGHTS,),
    bias_collections: Iterable[str] | None = (GraphKeys.BIASES,),
    output_collections: Iterable[str] | None = (GraphKeys.ACTIVATIONS,),
    trainable: bool = True,
    weight_regularizer: Regularizer | None = None,
    bias_regularizer: Regularizer | None = None,
) -> Tensor:
    """A dense layer along the last axis, with the variables `weights` and `bias`."""
    with variable_scope(name, "fully_connected", [x]):
        x = convert_to_tensor(x)
        depth = known_size(x.shape.with_rank_at_least(2), -1)
        variable = partial(get_variable, dtype=x.dtype.base_dtype, trainable=trainable)
        keys = [*(weight_collections or ()), GraphKeys.GLOBAL_VARIABLES]
        shape = [depth, num_output_units]
        weights = variable("weights", shape, initializer=weight_init, regularizer=weight_regularizer, collections=keys)
        is_matrix = x.shape.rank == 2
        outputs = matmul(x if is_matrix else shapes.reshape(x, [-1, depth]), weights)
        if bias_init is not None:
            keys = [*(bias_collections or ()), GraphKeys.GLOBAL_VARIABLES]
            bias = variable("bias", shape[1:], initializer=bias_init, regularizer=bias_regularizer, collections=keys)
            outputs = activations.bias_add(outputs, bias)
        if not is_matrix:
            outputs = shapes.reshape(outputs, stack([*unstack(shapes.shape(x))[:-1], num_output_units]))
            outputs.set_shape(x.shape[:-1].concatenate([num_output_units]))
        outputs = activation_fn(outputs) if activation_fn else outputs
        add_to_collections(output_collections or (), outputs)
        return outputs


legacy_linear = partial(legacy_fully_connected, activation_fn=None)
legacy_relu = partial(legacy_fully_connected, activation_fn=activations.relu)
