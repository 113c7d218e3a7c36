"""AlexNet, OverFeat and VGG: convolutions in series, and then three dense layers that are written as convolutions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from gpugraph.addons.slim.layers import convolution2d, fully_connected
from gpugraph.addons.slim.nets.stages import EndPoints, trunc_normal
from gpugraph.addons.slim.ops import dropout, max_pool2d
from gpugraph.addons.slim.scopes import Defaults, arg_scope, convert_collection_to_dict, repeat
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.types import Condition, ScopeLike
from gpugraph.ops.array.shapes import squeeze
from gpugraph.ops.nn.activations import relu
from gpugraph.variables.initializers import Constant, Initializer, Zeros
from gpugraph.variables.regularizers import l2_regularizer
from gpugraph.variables.scope import variable_scope

_SMALL_START = {"weights_initializer": trunc_normal(0.005), "biases_initializer": Constant(0.1)}


def _classifier(
    name: str, features: Callable[[Any], Tensor], window: int, width: int, start: dict[str, Any]
) -> Callable[..., tuple[Tensor, EndPoints]]:
    """`window` and `width` are those of the first dense layer, and `start` has the initializers of all three."""

    def network(
        inputs: Operand,
        num_classes: int = 1000,
        is_training: Condition = True,
        dropout_keep_prob: Scalar = 0.5,
        spatial_squeeze: bool = True,
        scope: ScopeLike | None = name,
    ) -> tuple[Tensor, EndPoints]:
        """The logits for a batch of images, and each layer's output by the name of its scope."""
        with variable_scope(scope, name, [inputs]) as opened:
            collection = f"{opened.original_name_scope}_end_points"
            with arg_scope([convolution2d, fully_connected, max_pool2d], outputs_collections=collection):
                x = features(inputs)
                x = convolution2d(x, width, [window, window], padding="VALID", scope="fc6", **start)
                x = dropout(x, dropout_keep_prob, is_training=is_training, scope="dropout6")
                x = convolution2d(x, 4096, [1, 1], scope="fc7", **start)
                x = dropout(x, dropout_keep_prob, is_training=is_training, scope="dropout7")
                last = start | {"biases_initializer": Zeros()} if start else {}
                x = convolution2d(x, num_classes, [1, 1], activation_fn=None, normalizer_fn=None, scope="fc8", **last)
            end_points = convert_collection_to_dict(collection)
            if spatial_squeeze:
                x = end_points[f"{opened.name}/fc8"] = squeeze(x, [1, 2], name="fc8/squeezed")
            return x, end_points

    network.__name__ = network.__qualname__ = name
    network.default_image_size = 231 if name == "overfeat" else 224  # type: ignore[attr-defined]
    return network


def _five_convolutions(pool: int, second: int, last: Sequence[int], x: Tensor, **options: str) -> Tensor:
    x = convolution2d(x, 64, [11, 11], 4, padding="VALID", scope="conv1")
    x = max_pool2d(x, [pool, pool], 2, scope="pool1")
    x = convolution2d(x, second, [5, 5], scope="conv2", **options)
    x = max_pool2d(x, [pool, pool], 2, scope="pool2")
    for number, channels in enumerate(last, 3):
        x = convolution2d(x, channels, [3, 3], scope=f"conv{number}")
    return max_pool2d(x, [pool, pool], 2, scope="pool5")


def _vgg_blocks(repetitions: Sequence[int], x: Tensor) -> Tensor:
    for number, (count, channels) in enumerate(zip(repetitions, (64, 128, 256, 512, 512), strict=True), 1):
        x = repeat(x, count, convolution2d, channels, [3, 3], scope=f"conv{number}")
        x = max_pool2d(x, [2, 2], scope=f"pool{number}")
    return x


alexnet_v2 = _classifier("alexnet_v2", partial(_five_convolutions, 3, 192, (384, 384, 256)), 5, 4096, _SMALL_START)
overfeat = _classifier(
    "overfeat", partial(_five_convolutions, 2, 256, (512, 1024, 1024), padding="VALID"), 6, 3072, _SMALL_START
)
vgg_a = _classifier("vgg_a", partial(_vgg_blocks, (1, 1, 2, 2, 2)), 7, 4096, {})
vgg_16 = _classifier("vgg_16", partial(_vgg_blocks, (2, 2, 3, 3, 3)), 7, 4096, {})
vgg_19 = _classifier("vgg_19", partial(_vgg_blocks, (2, 2, 4, 4, 4)), 7, 4096, {})


def _usual_scope(weight_decay: float, biases: Initializer, pools: list[Callable[..., Tensor]]) -> Defaults:
    shared = {"activation_fn": relu, "weights_regularizer": l2_regularizer(weight_decay), "biases_initializer": biases}
    with (
        arg_scope([convolution2d, fully_connected], **shared),
        arg_scope([convolution2d], padding="SAME"),
        arg_scope(pools, padding="VALID") as defaults,
    ):
        return defaults


def alexnet_v2_arg_scope(weight_decay: float = 0.0005) -> Defaults:
    """The `arg_scope` for training AlexNet: weight decay, and biases that start at 0.1."""
    return _usual_scope(weight_decay, Constant(0.1), [max_pool2d])


def overfeat_arg_scope(weight_decay: float = 0.0005) -> Defaults:
    """The `arg_scope` for training OverFeat, with weight decay."""
    return _usual_scope(weight_decay, Zeros(), [max_pool2d])


def vgg_arg_scope(weight_decay: float = 0.0005) -> Defaults:
    """The `arg_scope` for training VGG, with weight decay."""
    return _usual_scope(weight_decay, Zeros(), [])
