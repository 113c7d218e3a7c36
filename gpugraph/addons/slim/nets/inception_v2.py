"""Inception v2 (Ioffe and Szegedy, 2015), with the variable names of the published checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpugraph.addons.slim.layers import separable_convolution2d
from gpugraph.addons.slim.nets import stages
from gpugraph.addons.slim.nets.stages import Block, Conv, Depth, EndPoints, Mixed, Pool, Stage
from gpugraph.addons.slim.norms import batch_norm
from gpugraph.addons.slim.ops import avg_pool2d, dropout, max_pool2d, softmax
from gpugraph.addons.slim.scopes import Defaults, arg_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.types import Condition, ScopeLike
from gpugraph.variables.scope import Reuse, variable_scope


class _Stem:
    name = "Conv2d_1a_7x7"

    def __call__(self, x: Tensor, depth: Depth) -> Tensor:
        return separable_convolution2d(
            x,
            depth(64),
            [7, 7],
            depth_multiplier=min(depth(64) // 3, 8),
            stride=2,
            padding="SAME",
            weights_initializer=stages.trunc_normal(1.0),
            scope=self.name,
        )


def _narrowed(narrow: int, *channels: int) -> list[Block]:
    """A 1x1 convolution, and then some 3x3 ones."""
    wide = (Conv(f"Conv2d_0{letter}_3x3", (3, 3), each) for letter, each in zip("bc", channels, strict=False))
    return [Conv("Conv2d_0a_1x1", (1, 1), narrow, stddev=0.09), *wide]


def _mixed(
    name: str, direct: int, short: tuple[int, int], long: tuple[int, int], pooled: int, by: str = "Avg"
) -> Mixed:
    pool = Pool(f"{by}Pool_0a_3x3", avg_pool2d if by == "Avg" else max_pool2d, (3, 3))
    pooling: list[Block] = [pool, Conv("Conv2d_0b_1x1", (1, 1), pooled, stddev=0.1)]
    return Mixed(name, [[Conv("Conv2d_0a_1x1", (1, 1), direct)], _narrowed(*short), _narrowed(*long, long[1]), pooling])


def _reduction(name: str, short: tuple[int, int], long: tuple[int, int]) -> Mixed:
    branches: list[list[Block]] = [
        [*_narrowed(short[0]), Conv("Conv2d_1a_3x3", (3, 3), short[1], stride=2)],
        [*_narrowed(*long), Conv("Conv2d_1a_3x3", (3, 3), long[1], stride=2)],
        [Pool("MaxPool_1a_3x3", max_pool2d, (3, 3), stride=2)],
    ]
    return Mixed(name, branches)


_STAGES: Sequence[Stage] = (
    _Stem(),
    Pool("MaxPool_2a_3x3", max_pool2d, (3, 3), stride=2),
    Conv("Conv2d_2b_1x1", (1, 1), 64, stddev=0.1),
    Conv("Conv2d_2c_3x3", (3, 3), 192),
    Pool("MaxPool_3a_3x3", max_pool2d, (3, 3), stride=2),
    _mixed("Mixed_3b", 64, (64, 64), (64, 96), 32),
    _mixed("Mixed_3c", 64, (64, 96), (64, 96), 64),
    _reduction("Mixed_4a", (128, 160), (64, 96)),
    _mixed("Mixed_4b", 224, (64, 96), (96, 128), 128),
    _mixed("Mixed_4c", 192, (96, 128), (96, 128), 128),
    _mixed("Mixed_4d", 160, (128, 160), (128, 160), 96),
    _mixed("Mixed_4e", 96, (128, 192), (160, 192), 96),
    _reduction("Mixed_5a", (128, 192), (192, 256)),
    _mixed("Mixed_5b", 352, (192, 320), (160, 224), 128),
    _mixed("Mixed_5c", 352, (192, 320), (192, 224), 128, by="Max"),
)


def inception_v2_base(
    inputs: Operand,
    final_endpoint: str = "Mixed_5c",
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    scope: ScopeLike | None = None,
) -> tuple[Tensor, EndPoints]:
    """The features at the stage `final_endpoint`, and the output of each stage up to it, by name."""
    depth = stages.scaling(min_depth, depth_multiplier)
    with variable_scope(scope, "InceptionV2", [inputs]):
        return stages.run_stages(_STAGES, inputs, final_endpoint, depth)


def inception_v2(
    inputs: Operand,
    num_classes: int = 1000,
    is_training: Condition = True,
    dropout_keep_prob: Scalar = 0.8,
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    prediction_fn: Callable[..., Tensor] = softmax,
    spatial_squeeze: bool = True,
    reuse: Reuse = None,
    scope: ScopeLike | None = "InceptionV2",
) -> tuple[Tensor, EndPoints]:
    """The logits for a batch of images, and the stages' outputs with Logits and Predictions."""
    with (
        variable_scope(scope, "InceptionV2", [inputs], reuse=reuse) as scope,
        arg_scope([batch_norm, dropout], is_training=is_training),
    ):
        x, end_points = inception_v2_base(inputs, min_depth=min_depth, depth_multiplier=depth_multiplier, scope=scope)
        with variable_scope("Logits"):
            x = stages.pooled_features(x, 7, dropout_keep_prob)
            logits = end_points["Logits"] = stages.logits_of(x, num_classes, spatial_squeeze, scope="Conv2d_1c_1x1")
        end_points["Predictions"] = prediction_fn(logits, scope="Predictions")
    return logits, end_points


inception_v2.default_image_size = 224  # type: ignore[attr-defined]


def inception_v2_arg_scope(weight_decay: float = 4e-05, batch_norm_var_collection: str = "moving_vars") -> Defaults:
    """The `arg_scope` that the checkpoint was trained under: batch normalization after every convolution."""
    return stages.normalized_convolutions(weight_decay, stages.normalization(batch_norm_var_collection))
