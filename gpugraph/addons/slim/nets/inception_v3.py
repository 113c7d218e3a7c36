"""Inception v3 (Szegedy et al., 2015), with the variable names of the published checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpugraph.addons.slim.layers import convolution2d
from gpugraph.addons.slim.nets.stages import (
    Block,
    Conv,
    Depth,
    Mixed,
    Pool,
    Stage,
    Window,
    logits_of,
    normalization,
    normalized_convolutions,
    pooled_features,
    run_stages,
    scaling,
    window_within,
)
from gpugraph.addons.slim.norms import batch_norm
from gpugraph.addons.slim.ops import avg_pool2d, dropout, max_pool2d, softmax
from gpugraph.addons.slim.scopes import Defaults, arg_scope
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.types import Collections, Condition, ScopeLike
from gpugraph.ops.array.joining import concat
from gpugraph.variables.initializers import TruncatedNormal
from gpugraph.variables.scope import Reuse, variable_scope


def _series(*layers: tuple[Window, int]) -> list[Block]:
    """Convolutions from their windows and channels, with the regular names: Conv2d_0a_1x1, Conv2d_0b_3x3 and so on."""
    return [
        Conv(f"Conv2d_0{letter}_{height}x{width}", (height, width), channels)
        for letter, ((height, width), channels) in zip("abcde", layers, strict=False)
    ]


def _halving_conv(name: str, channels: int) -> Conv:
    return Conv(name, (3, 3), channels, stride=2, padding="VALID")


def _halving_pool(name: str) -> Pool:
    return Pool(name, max_pool2d, (3, 3), stride=2, padding="VALID")


def _pooled(channels: int) -> list[Block]:
    return [Pool("AvgPool_0a_3x3", avg_pool2d, (3, 3)), Conv("Conv2d_0b_1x1", (1, 1), channels)]


def _fork(wide_name: str, tall_name: str) -> Block:
    wide = Conv(wide_name, (1, 3), 384)
    tall = Conv(tall_name, (3, 1), 384)
    return lambda x, depth: concat([wide(x, depth), tall(x, depth)], 3)


def _grid_35(name: str, pooled: int, first: str = "Conv2d_0a_1x1", second: str = "Conv2d_0b_5x5") -> Mixed:
    wide = [Conv(first, (1, 1), 48), Conv(second, (5, 5), 64)]
    deep = _series(((1, 1), 64), ((3, 3), 96), ((3, 3), 96))
    return Mixed(name, [_series(((1, 1), 64)), wide, deep, _pooled(pooled)])


def _grid_17(name: str, inner: int) -> Mixed:
    short = _series(((1, 1), inner), ((1, 7), inner), ((7, 1), 192))
    long = _series(((1, 1), inner), ((7, 1), inner), ((1, 7), inner), ((7, 1), inner), ((1, 7), 192))
    return Mixed(name, [_series(((1, 1), 192)), short, long, _pooled(192)])


def _grid_8(name: str, tall: str) -> Mixed:
    short = [*_series(((1, 1), 384)), _fork("Conv2d_0b_1x3", tall)]
    long = [*_series(((1, 1), 448), ((3, 3), 384)), _fork("Conv2d_0c_1x3", "Conv2d_0d_3x1")]
    return Mixed(name, [_series(((1, 1), 320)), short, long, _pooled(192)])


def _reduction(name: str, *branches: Sequence[Block]) -> Mixed:
    return Mixed(name, [*branches, [_halving_pool("MaxPool_1a_3x3")]])


# The irregular names, and the 3x3 windows that are called 1x1, are the checkpoint's.
_STAGES: Sequence[Stage] = (
    _halving_conv("Conv2d_1a_3x3", 32),
    Conv("Conv2d_2a_3x3", (3, 3), 32, padding="VALID"),
    Conv("Conv2d_2b_3x3", (3, 3), 64),
    _halving_pool("MaxPool_3a_3x3"),
    Conv("Conv2d_3b_1x1", (1, 1), 80, padding="VALID"),
    Conv("Conv2d_4a_3x3", (3, 3), 192, padding="VALID"),
    _halving_pool("MaxPool_5a_3x3"),
    _grid_35("Mixed_5b", 32),
    _grid_35("Mixed_5c", 64, "Conv2d_0b_1x1", "Conv_1_0c_5x5"),
    _grid_35("Mixed_5d", 64),
    _reduction(
        "Mixed_6a",
        [_halving_conv("Conv2d_1a_1x1", 384)],
        [*_series(((1, 1), 64), ((3, 3), 96)), _halving_conv("Conv2d_1a_1x1", 96)],
    ),
    _grid_17("Mixed_6b", 128),
    _grid_17("Mixed_6c", 160),
    _grid_17("Mixed_6d", 160),
    _grid_17("Mixed_6e", 192),
    _reduction(
        "Mixed_7a",
        [*_series(((1, 1), 192)), _halving_conv("Conv2d_1a_3x3", 320)],
        [*_series(((1, 1), 192), ((1, 7), 192), ((7, 1), 192)), _halving_conv("Conv2d_1a_3x3", 192)],
    ),
    _grid_8("Mixed_7b", "Conv2d_0b_3x1"),
    _grid_8("Mixed_7c", "Conv2d_0c_3x1"),
)


def inception_v3_base(
    inputs: Operand,
    final_endpoint: str = "Mixed_7c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: ScopeLike | None = None,
) -> tuple[Tensor, dict[str, Tensor]]:
    """The features at the stage `final_endpoint`, and the output of each stage up to it, by name."""
    depth = scaling(min_depth, depth_multiplier)
    with variable_scope(scope, "InceptionV3", [inputs]):
        return run_stages(_STAGES, inputs, final_endpoint, depth)


def _auxiliary_logits(x: Tensor, depth: Depth, num_classes: int, spatial_squeeze: bool) -> Tensor:
    x = avg_pool2d(x, (5, 5), stride=3, padding="VALID", scope="AvgPool_1a_5x5")
    x = Conv("Conv2d_1b_1x1", (1, 1), 128)(x, depth)
    window = window_within(x, 5)
    x = convolution2d(
        x,
        depth(768),
        window,
        stride=1,
        padding="VALID",
        weights_initializer=TruncatedNormal(0.0, 0.01),
        scope="Conv2d_2a_{}x{}".format(*window),
    )
    small = TruncatedNormal(0.0, 0.001)
    return logits_of(x, num_classes, spatial_squeeze, stride=1, weights_initializer=small, scope="Conv2d_2b_1x1")


def inception_v3(
    inputs: Operand,
    num_classes: int = 1000,
    is_training: Condition = True,
    dropout_keep_prob: Scalar = 0.8,
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    prediction_fn: Callable[..., Tensor] = softmax,
    spatial_squeeze: bool = True,
    reuse: Reuse = None,
    scope: ScopeLike | None = "InceptionV3",
) -> tuple[Tensor, dict[str, Tensor]]:
    """The logits for a batch of images, and the stages' outputs with AuxLogits, PreLogits, Logits and Predictions."""
    depth = scaling(min_depth, depth_multiplier)
    with (
        variable_scope(scope, "InceptionV3", [inputs], reuse=reuse) as scope,
        arg_scope([batch_norm, dropout], is_training=is_training),
    ):
        x, end_points = inception_v3_base(inputs, min_depth=min_depth, depth_multiplier=depth_multiplier, scope=scope)
        with variable_scope("AuxLogits"):
            end_points["AuxLogits"] = _auxiliary_logits(end_points["Mixed_6e"], depth, num_classes, spatial_squeeze)
        with variable_scope("Logits"):
            x = end_points["PreLogits"] = pooled_features(x, 8, dropout_keep_prob)
            logits = end_points["Logits"] = logits_of(x, num_classes, spatial_squeeze, scope="Conv2d_1c_1x1")
        end_points["Predictions"] = prediction_fn(logits, scope="Predictions")
    return logits, end_points


inception_v3.default_image_size = 299  # type: ignore[attr-defined]


def inception_v3_arg_scope(
    weight_decay: float = 4e-05,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: float = 0.9997,
    batch_norm_epsilon: float = 0.001,
    updates_collections: Collections | None = GraphKeys.UPDATE_OPS,
    use_fused_batchnorm: bool = True,
) -> Defaults:
    """The `arg_scope` that the checkpoint was trained under: batch normalization after every convolution."""
    arguments = normalization(
        batch_norm_var_collection,
        decay=batch_norm_decay,
        epsilon=batch_norm_epsilon,
        updates_collections=updates_collections,
        fused=use_fused_batchnorm,
    )
    return normalized_convolutions(weight_decay, arguments)
