"""What both versions of ResNet share: blocks of units, which are dilated in place of strided beyond some stride."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from gpugraph.addons.slim.layers import convolution2d
from gpugraph.addons.slim.norms import batch_norm
from gpugraph.addons.slim.ops import max_pool2d
from gpugraph.addons.slim.scopes import Defaults, add_arg_scope, arg_scope, collect_named_outputs
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.tensor import Tensor
from gpugraph.networks.types import Collections, ScopeLike
from gpugraph.ops.array.padding import pad
from gpugraph.ops.nn.activations import relu
from gpugraph.variables.initializers import contrib_variance_scaling
from gpugraph.variables.regularizers import l2_regularizer
from gpugraph.variables.scope import variable_scope


class Block(NamedTuple):
    """A series of units: `unit_fn` is called once with each of `args` as its keywords."""

    scope: ScopeLike | None
    unit_fn: Callable[..., Tensor]
    args: Sequence[Mapping[str, Any]]


def subsample(inputs: Tensor, factor: int, scope: str | None = None) -> Tensor:
    """Every `factor`th row and column of some images."""
    return inputs if factor == 1 else max_pool2d(inputs, [1, 1], stride=factor, scope=scope)


def conv2d_same(
    inputs: Tensor, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: ScopeLike | None = None
) -> Tensor:
    """A strided convolution whose padding, unlike "SAME", does not depend on the size of the images."""
    if stride > 1:
        total = (kernel_size - 1) * rate
        margins = [total // 2, total - total // 2]
        inputs = pad(inputs, [[0, 0], margins, margins, [0, 0]])
    padding = "VALID" if stride > 1 else "SAME"
    return convolution2d(inputs, num_outputs, kernel_size, stride=stride, rate=rate, padding=padding, scope=scope)


@add_arg_scope
def stack_blocks_dense(
    net: Tensor,
    blocks: Iterable[Block],
    output_stride: float | None = None,
    outputs_collections: Collections | None = None,
) -> Tensor:
    """Apply the blocks. Once their strides multiply to `output_stride`, further strides become dilations."""
    stride = 1
    rate = 1
    for block in blocks:
        with variable_scope(block.scope, "block", [net]) as scope:
            for number, unit in enumerate(block.args, 1):
                with variable_scope(f"unit_{number}", values=[net]):
                    if stride == output_stride:
                        net = block.unit_fn(net, rate=rate, **{**unit, "stride": 1})
                        rate *= unit.get("stride", 1)
                    else:
                        net = block.unit_fn(net, rate=1, **unit)
                        stride *= unit.get("stride", 1)
            net = collect_named_outputs(outputs_collections, scope.name, net)
    if output_stride not in (None, stride):
        raise ValueError(f"The strides of the blocks multiply to {stride}, so output_stride cannot be reached.")
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-05,
    batch_norm_scale: bool = True,
) -> Defaults:
    """The `arg_scope` that the checkpoints were trained under: batch normalization after every convolution."""
    normalization = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "scale": batch_norm_scale,
        "updates_collections": GraphKeys.UPDATE_OPS,
    }
    with (
        arg_scope(
            [convolution2d],
            weights_regularizer=l2_regularizer(weight_decay),
            weights_initializer=contrib_variance_scaling(),
            activation_fn=relu,
            normalizer_fn=batch_norm,
            normalizer_params=normalization,
        ),
        arg_scope([batch_norm], **normalization),
        arg_scope([max_pool2d], padding="SAME") as defaults,
    ):
        return defaults
