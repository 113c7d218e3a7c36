"""Inception v1, or GoogLeNet (Szegedy et al., 2014), with the variable names of the published checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from gpugraph.addons.slim.nets import stages
from gpugraph.addons.slim.nets.stages import EndPoints, Mixed, Pool, Stage
from gpugraph.addons.slim.norms import batch_norm
from gpugraph.addons.slim.ops import avg_pool2d, dropout, max_pool2d, softmax
from gpugraph.addons.slim.scopes import Defaults, arg_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.types import Condition, ScopeLike
from gpugraph.variables.scope import Reuse, variable_scope

_conv = partial(stages.Conv, stddev=0.01)


def _mixed(
    name: str, direct: int, first: tuple[int, int], second: tuple[int, int], pooled: int, letter: str = "b"
) -> Mixed:
    def narrowed(channels: tuple[int, int], letter: str) -> list[stages.Block]:
        return [_conv("Conv2d_0a_1x1", (1, 1), channels[0]), _conv(f"Conv2d_0{letter}_3x3", (3, 3), channels[1])]

    pooling: list[stages.Block] = [Pool("MaxPool_0a_3x3", max_pool2d, (3, 3)), _conv("Conv2d_0b_1x1", (1, 1), pooled)]
    branches = [_conv("Conv2d_0a_1x1", (1, 1), direct)], narrowed(first, "b"), narrowed(second, letter), pooling
    return Mixed(name, branches)


_STAGES: Sequence[Stage] = (
    _conv("Conv2d_1a_7x7", (7, 7), 64, stride=2),
    Pool("MaxPool_2a_3x3", max_pool2d, (3, 3), stride=2),
    _conv("Conv2d_2b_1x1", (1, 1), 64),
    _conv("Conv2d_2c_3x3", (3, 3), 192),
    Pool("MaxPool_3a_3x3", max_pool2d, (3, 3), stride=2),
    _mixed("Mixed_3b", 64, (96, 128), (16, 32), 32),
    _mixed("Mixed_3c", 128, (128, 192), (32, 96), 64),
    Pool("MaxPool_4a_3x3", max_pool2d, (3, 3), stride=2),
    _mixed("Mixed_4b", 192, (96, 208), (16, 48), 64),
    _mixed("Mixed_4c", 160, (112, 224), (24, 64), 64),
    _mixed("Mixed_4d", 128, (128, 256), (24, 64), 64),
    _mixed("Mixed_4e", 112, (144, 288), (32, 64), 64),
    _mixed("Mixed_4f", 256, (160, 320), (32, 128), 128),
    Pool("MaxPool_5a_2x2", max_pool2d, (2, 2), stride=2),
    _mixed("Mixed_5b", 256, (160, 320), (32, 128), 128, letter="a"),  # the checkpoint's irregular name
    _mixed("Mixed_5c", 384, (192, 384), (48, 128), 128),
)


def inception_v1_base(
    inputs: Operand, final_endpoint: str = "Mixed_5c", scope: ScopeLike | None = "InceptionV1"
) -> tuple[Tensor, EndPoints]:
    """The features at the stage `final_endpoint`, and the output of each stage up to it, by name."""
    with variable_scope(scope, "InceptionV1", [inputs]):
        return stages.run_stages(_STAGES, inputs, final_endpoint, int)


def inception_v1(
    inputs: Operand,
    num_classes: int = 1000,
    is_training: Condition = True,
    dropout_keep_prob: Scalar = 0.8,
    prediction_fn: Callable[..., Tensor] = softmax,
    spatial_squeeze: bool = True,
    reuse: Reuse = None,
    scope: ScopeLike | None = "InceptionV1",
) -> tuple[Tensor, EndPoints]:
    """The logits for a batch of images, and the stages' outputs with Logits and Predictions."""
    with (
        variable_scope(scope, "InceptionV1", [inputs], reuse=reuse) as scope,
        arg_scope([batch_norm, dropout], is_training=is_training),
    ):
        x, end_points = inception_v1_base(inputs, scope=scope)
        with variable_scope("Logits"):
            x = avg_pool2d(x, [7, 7], stride=1, scope="MaxPool_0a_7x7")
            x = dropout(x, dropout_keep_prob, scope="Dropout_0b")
            logits = end_points["Logits"] = stages.logits_of(x, num_classes, spatial_squeeze, scope="Conv2d_0c_1x1")
            end_points["Predictions"] = prediction_fn(logits, scope="Predictions")
    return logits, end_points


inception_v1.default_image_size = 224  # type: ignore[attr-defined]


def inception_v1_arg_scope(
    weight_decay: float = 4e-05, use_batch_norm: bool = True, batch_norm_var_collection: str = "moving_vars"
) -> Defaults:
    """The `arg_scope` that the checkpoint was trained under: batch normalization after every convolution."""
    arguments = stages.normalization(batch_norm_var_collection) if use_batch_norm else {}
    return stages.normalized_convolutions(weight_decay, arguments)
