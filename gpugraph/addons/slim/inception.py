"""Inception v3 (Szegedy et al., 2015), with the variable names of the published checkpoint."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from gpugraph.addons.slim.layers import convolution2d, fully_connected
from gpugraph.addons.slim.norms import batch_norm
from gpugraph.addons.slim.ops import avg_pool2d, dropout, max_pool2d, softmax
from gpugraph.addons.slim.scopes import Defaults, arg_scope
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.shapes import squeeze
from gpugraph.ops.nn import activations
from gpugraph.variables.initializers import TruncatedNormal, contrib_variance_scaling
from gpugraph.variables.regularizers import l2_regularizer
from gpugraph.variables.scope import variable_scope

Depth = Callable[[int], int]
Step = Callable[[Tensor, Depth], Tensor]
_VALID = {"padding": "VALID"}
_HALVING = {"stride": 2, **_VALID}


@dataclass
class _Layer:
    """A convolution to `channels`, or else a pooling. Its name ends in the size of its window, unless that is given."""

    name: str
    channels: int = 0
    options: dict[str, Any] | None = None
    window: Sequence[int] | None = None

    def __call__(self, x: Tensor, depth: Depth) -> Tensor:
        window = self.window or [int(size) for size in self.name.rpartition("_")[2].split("x")]
        options = {"stride": 1, "padding": "SAME", **(self.options or {}), "scope": self.name}
        if self.channels:
            return convolution2d(x, depth(self.channels), window, **options)
        return (max_pool2d if self.name.startswith("Max") else avg_pool2d)(x, window, **options)


@dataclass
class _Mixed:
    """Branches that start from one input, joined along the channels."""

    name: str
    branches: Sequence[Sequence[Step]]

    def __call__(self, x: Tensor, depth: Depth) -> Tensor:
        ends = []
        with variable_scope(self.name):
            for number, branch in enumerate(self.branches):
                with variable_scope(f"Branch_{number}"):
                    end = x
                    for step in branch:
                        end = step(end, depth)
                ends.append(end)
            return concat(ends, 3)


def _series(*layers: tuple[str, int]) -> list[Step]:
    return [
        _Layer(f"Conv2d_0{letter}_{window}", channels)
        for letter, (window, channels) in zip("abcde", layers, strict=False)
    ]


def _pooled(channels: int) -> list[Step]:
    return [_Layer("AvgPool_0a_3x3"), _Layer("Conv2d_0b_1x1", channels)]


def _fork(*names: str) -> Step:
    return lambda x, depth: concat([_Layer(name, 384)(x, depth) for name in names], 3)


def _grid_35(name: str, pooled: int, first: str = "Conv2d_0a_1x1", second: str = "Conv2d_0b_5x5") -> _Mixed:
    wide, deep = [_Layer(first, 48), _Layer(second, 64)], _series(("1x1", 64), ("3x3", 96), ("3x3", 96))
    return _Mixed(name, [_series(("1x1", 64)), wide, deep, _pooled(pooled)])


def _grid_17(name: str, inner: int) -> _Mixed:
    short = _series(("1x1", inner), ("1x7", inner), ("7x1", 192))
    long = _series(("1x1", inner), ("7x1", inner), ("1x7", inner), ("7x1", inner), ("1x7", 192))
    return _Mixed(name, [_series(("1x1", 192)), short, long, _pooled(192)])


def _grid_8(name: str, tall: str) -> _Mixed:
    short = [*_series(("1x1", 384)), _fork("Conv2d_0b_1x3", tall)]
    long = [*_series(("1x1", 448), ("3x3", 384)), _fork("Conv2d_0c_1x3", "Conv2d_0d_3x1")]
    return _Mixed(name, [_series(("1x1", 320)), short, long, _pooled(192)])


def _reduction(name: str, *branches: Sequence[Step]) -> _Mixed:
    return _Mixed(name, [*branches, [_Layer("MaxPool_1a_3x3", options=_HALVING)]])


# The irregular names, and the 3x3 windows that are called 1x1, are the checkpoint's.
_STAGES: Sequence[_Layer | _Mixed] = (
    _Layer("Conv2d_1a_3x3", 32, _HALVING),
    _Layer("Conv2d_2a_3x3", 32, _VALID),
    _Layer("Conv2d_2b_3x3", 64),
    _Layer("MaxPool_3a_3x3", options=_HALVING),
    _Layer("Conv2d_3b_1x1", 80, _VALID),
    _Layer("Conv2d_4a_3x3", 192, _VALID),
    _Layer("MaxPool_5a_3x3", options=_HALVING),
    _grid_35("Mixed_5b", 32),
    _grid_35("Mixed_5c", 64, "Conv2d_0b_1x1", "Conv_1_0c_5x5"),
    _grid_35("Mixed_5d", 64),
    _reduction(
        "Mixed_6a",
        [_Layer("Conv2d_1a_1x1", 384, _HALVING, (3, 3))],
        [*_series(("1x1", 64), ("3x3", 96)), _Layer("Conv2d_1a_1x1", 96, _HALVING, (3, 3))],
    ),
    _grid_17("Mixed_6b", 128),
    _grid_17("Mixed_6c", 160),
    _grid_17("Mixed_6d", 160),
    _grid_17("Mixed_6e", 192),
    _reduction(
        "Mixed_7a",
        [*_series(("1x1", 192)), _Layer("Conv2d_1a_3x3", 320, _HALVING)],
        [*_series(("1x1", 192), ("1x7", 192), ("7x1", 192)), _Layer("Conv2d_1a_3x3", 192, _HALVING)],
    ),
    _grid_8("Mixed_7b", "Conv2d_0b_3x1"),
    _grid_8("Mixed_7c", "Conv2d_0c_3x1"),
)


def _scaling(min_depth: int, depth_multiplier: float) -> Depth:
    if depth_multiplier <= 0:
        raise ValueError(f"depth_multiplier is not greater than zero: {depth_multiplier}")
    return lambda channels: max(int(channels * depth_multiplier), min_depth)


def inception_v3_base(
    inputs: Any, final_endpoint: str = "Mixed_7c", min_depth: int = 16, depth_multiplier: float = 1.0, scope: Any = None
) -> tuple[Tensor, dict[str, Tensor]]:
    """The features at the stage `final_endpoint`, and the output of each stage up to it, by name."""
    depth, names = _scaling(min_depth, depth_multiplier), [stage.name for stage in _STAGES]
    if final_endpoint not in names:
        raise ValueError(f"Unknown final endpoint {final_endpoint}. Choose from {', '.join(names)}.")
    end_points = {}
    with variable_scope(scope, "InceptionV3", [inputs]):
        x = convert_to_tensor(inputs)
        for stage in _STAGES[: names.index(final_endpoint) + 1]:
            x = end_points[stage.name] = stage(x, depth)
    return x, end_points


def _window_within(x: Tensor, largest: int) -> list[int]:
    sizes = x.shape.as_list()[1:3]
    return [largest if None in sizes else min(size or largest, largest) for size in sizes]


def _logits(x: Tensor, num_classes: int, spatial_squeeze: bool, **options: Any) -> Tensor:
    x = convolution2d(x, num_classes, [1, 1], activation_fn=None, normalizer_fn=None, **options)
    return squeeze(x, [1, 2], name="SpatialSqueeze") if spatial_squeeze else x


def _auxiliary_logits(x: Tensor, depth: Depth, num_classes: int, spatial_squeeze: bool) -> Tensor:
    x = _Layer("AvgPool_1a_5x5", options={"stride": 3, **_VALID})(x, depth)
    x = _Layer("Conv2d_1b_1x1", 128)(x, depth)
    name = "Conv2d_2a_{}x{}".format(*_window_within(x, 5))
    x = _Layer(name, 768, {"weights_initializer": TruncatedNormal(0.0, 0.01), **_VALID})(x, depth)
    small = TruncatedNormal(0.0, 0.001)
    return _logits(x, num_classes, spatial_squeeze, stride=1, weights_initializer=small, scope="Conv2d_2b_1x1")


def inception_v3(
    inputs: Any,
    num_classes: int = 1000,
    is_training: Any = True,
    dropout_keep_prob: Any = 0.8,
    min_depth: int = 16,
    depth_multiplier: float = 1.0,
    prediction_fn: Callable[..., Any] = softmax,
    spatial_squeeze: bool = True,
    reuse: Any = None,
    scope: Any = "InceptionV3",
) -> tuple[Tensor, dict[str, Tensor]]:
    """The logits for a batch of images, and the stages' outputs with AuxLogits, PreLogits, Logits and Predictions."""
    depth = _scaling(min_depth, depth_multiplier)
    with (
        variable_scope(scope, "InceptionV3", [inputs], reuse=reuse) as scope,
        arg_scope([batch_norm, dropout], is_training=is_training),
    ):
        x, end_points = inception_v3_base(inputs, min_depth=min_depth, depth_multiplier=depth_multiplier, scope=scope)
        with variable_scope("AuxLogits"):
            end_points["AuxLogits"] = _auxiliary_logits(end_points["Mixed_6e"], depth, num_classes, spatial_squeeze)
        with variable_scope("Logits"):
            window = _window_within(x, 8)
            x = avg_pool2d(x, window, padding="VALID", scope="AvgPool_1a_{}x{}".format(*window))
            x = end_points["PreLogits"] = dropout(x, keep_prob=dropout_keep_prob, scope="Dropout_1b")
            logits = end_points["Logits"] = _logits(x, num_classes, spatial_squeeze, scope="Conv2d_1c_1x1")
        end_points["Predictions"] = prediction_fn(logits, scope="Predictions")
    return logits, end_points


inception_v3.default_image_size = 299  # type: ignore[attr-defined]


def inception_v3_arg_scope(
    weight_decay: float = 4e-05,
    batch_norm_var_collection: str = "moving_vars",
    batch_norm_decay: float = 0.9997,
    batch_norm_epsilon: float = 0.001,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    use_fused_batchnorm: bool = True,
) -> Defaults:
    """The `arg_scope` that the checkpoint was trained under: batch normalization after every convolution."""
    averages = {name: [batch_norm_var_collection] for name in ("moving_mean", "moving_variance")}
    normalization = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "updates_collections": updates_collections,
        "fused": use_fused_batchnorm,
        "variables_collections": {"beta": None, "gamma": None, **averages},
    }
    with (
        arg_scope([convolution2d, fully_connected], weights_regularizer=l2_regularizer(weight_decay)),
        arg_scope(
            [convolution2d],
            weights_initializer=contrib_variance_scaling(),
            activation_fn=activations.relu,
            normalizer_fn=batch_norm,
            normalizer_params=normalization,
        ) as defaults,
    ):
        return defaults
