"""The parts from which the Inception networks are put together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from gpugraph.addons.slim.layers import convolution2d, fully_connected
from gpugraph.addons.slim.norms import batch_norm
from gpugraph.addons.slim.ops import avg_pool2d, dropout
from gpugraph.addons.slim.scopes import Defaults, arg_scope
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.shapes import squeeze
from gpugraph.ops.nn import activations
from gpugraph.variables.initializers import TruncatedNormal, contrib_variance_scaling
from gpugraph.variables.regularizers import l2_regularizer
from gpugraph.variables.scope import variable_scope

Depth = Callable[[int], int]
Block = Callable[[Tensor, Depth], Tensor]
Window = tuple[int, int]
EndPoints = dict[str, Tensor]


class Stage(Protocol):
    """A block whose output is an end point."""

    name: str

    def __call__(self, x: Tensor, depth: Depth) -> Tensor: ...


def trunc_normal(stddev: float) -> TruncatedNormal:
    """An initializer of truncated normal numbers around 0."""
    return TruncatedNormal(0.0, stddev)


@dataclass
class Conv:
    """A convolution. Without a `stddev`, its weights start as the `arg_scope` says."""

    name: str
    window: Window
    channels: int
    stride: int = 1
    padding: str = "SAME"
    stddev: float | None = None

    def __call__(self, x: Tensor, depth: Depth) -> Tensor:
        start = {} if self.stddev is None else {"weights_initializer": trunc_normal(self.stddev)}
        channels = depth(self.channels)
        return convolution2d(
            x, channels, self.window, stride=self.stride, padding=self.padding, scope=self.name, **start
        )


@dataclass
class Pool:
    """A pooling."""

    name: str
    pool: Callable[..., Tensor]
    window: Window
    stride: int = 1
    padding: str = "SAME"

    def __call__(self, x: Tensor, depth: Depth) -> Tensor:
        return self.pool(x, self.window, stride=self.stride, padding=self.padding, scope=self.name)


@dataclass
class Mixed:
    """Branches that start from one input, joined along the channels."""

    name: str
    branches: Sequence[Sequence[Block]]

    def __call__(self, x: Tensor, depth: Depth) -> Tensor:
        ends = []
        with variable_scope(self.name):
            for number, branch in enumerate(self.branches):
                with variable_scope(f"Branch_{number}"):
                    end = x
                    for block in branch:
                        end = block(end, depth)
                ends.append(end)
            return concat(ends, 3)


def scaling(min_depth: int, depth_multiplier: float) -> Depth:
    """The function from a layer's usual number of channels to its number in a narrower or wider network."""
    if depth_multiplier <= 0:
        raise ValueError(f"depth_multiplier is {depth_multiplier}, but must be positive.")
    return lambda channels: max(int(channels * depth_multiplier), min_depth)


def run_stages(stages: Sequence[Stage], inputs: Operand, last: str, depth: Depth) -> tuple[Tensor, EndPoints]:
    """The output of the stage called `last`, and that of each stage up to it, by name."""
    names = [stage.name for stage in stages]
    if last not in names:
        raise ValueError(f"Unknown final endpoint {last}. Choose from {', '.join(names)}.")
    end_points = {}
    x = convert_to_tensor(inputs)
    for stage in stages[: names.index(last) + 1]:
        x = end_points[stage.name] = stage(x, depth)
    return x, end_points


def window_within(x: Tensor, largest: int) -> Window:
    """A square window, cut down to the size of smaller images."""
    height, width = x.shape.as_list()[1:3]
    if height is None or width is None:
        return largest, largest
    return min(height or largest, largest), min(width or largest, largest)


def pooled_features(x: Tensor, largest: int, keep_prob: Scalar) -> Tensor:
    """The mean of each channel, after dropout."""
    window = window_within(x, largest)
    x = avg_pool2d(x, window, padding="VALID", scope="AvgPool_1a_{}x{}".format(*window))
    return dropout(x, keep_prob=keep_prob, scope="Dropout_1b")


def logits_of(x: Tensor, num_classes: int, spatial_squeeze: bool, **options: Any) -> Tensor:
    """A linear map from the channels to the classes."""
    x = convolution2d(x, num_classes, [1, 1], activation_fn=None, normalizer_fn=None, **options)
    return squeeze(x, [1, 2], name="SpatialSqueeze") if spatial_squeeze else x


def normalization(collection: str, **options: Any) -> dict[str, Any]:
    """The arguments of the batch normalization, whose averages join `collection`."""
    averages = {name: [collection] for name in ("moving_mean", "moving_variance")}
    usual = {"decay": 0.9997, "epsilon": 0.001, "updates_collections": GraphKeys.UPDATE_OPS}
    return usual | options | {"variables_collections": {"beta": None, "gamma": None, **averages}}


def normalized_convolutions(weight_decay: float, normalizer_params: dict[str, Any]) -> Defaults:
    """An `arg_scope` with weight decay, and batch normalization after each convolution if that has arguments."""
    with (
        arg_scope([convolution2d, fully_connected], weights_regularizer=l2_regularizer(weight_decay)),
        arg_scope(
            [convolution2d],
            weights_initializer=contrib_variance_scaling(),
            activation_fn=activations.relu,
            normalizer_fn=batch_norm if normalizer_params else None,
            normalizer_params=normalizer_params,
        ) as defaults,
    ):
        return defaults
