"""ResNet v1 (He et al., 2015), and v2 (2016), whose units normalize and activate before each convolution."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gpugraph.addons.slim.layers import convolution2d
from gpugraph.addons.slim.nets.resnet_utils import Block, conv2d_same, stack_blocks_dense, subsample
from gpugraph.addons.slim.nets.stages import EndPoints
from gpugraph.addons.slim.norms import batch_norm
from gpugraph.addons.slim.ops import last_dimension, max_pool2d, softmax
from gpugraph.addons.slim.scopes import add_arg_scope, arg_scope, collect_named_outputs, convert_collection_to_dict
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.types import Collections, Condition, ScopeLike
from gpugraph.ops.math.reductions import reduce_mean
from gpugraph.ops.nn.activations import relu
from gpugraph.variables.scope import Reuse, variable_scope

Network = Callable[..., tuple[Tensor, EndPoints]]
_LINEAR: dict[str, Any] = {"activation_fn": None, "normalizer_fn": None}
_UNITS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}


def _bottleneck(version: int) -> Callable[..., Tensor]:
    last = _LINEAR if version == 2 else {"activation_fn": None}

    def bottleneck(
        inputs: Tensor,
        depth: int,
        depth_bottleneck: int,
        stride: int,
        rate: int = 1,
        outputs_collections: Collections | None = None,
        scope: ScopeLike | None = None,
    ) -> Tensor:
        """A residual unit of three convolutions, of which the first two have only `depth_bottleneck` channels."""
        with variable_scope(scope, f"bottleneck_v{version}", [inputs]) as opened:
            keeps_depth = last_dimension(inputs.shape, min_rank=4) == depth
            x = batch_norm(inputs, activation_fn=relu, scope="preact") if version == 2 else inputs
            if keeps_depth:
                shortcut = subsample(inputs, stride, "shortcut")
            else:
                shortcut = convolution2d(x, depth, [1, 1], stride=stride, scope="shortcut", **last)
            x = convolution2d(x, depth_bottleneck, [1, 1], stride=1, scope="conv1")
            x = conv2d_same(x, depth_bottleneck, 3, stride, rate=rate, scope="conv2")
            x = shortcut + convolution2d(x, depth, [1, 1], stride=1, scope="conv3", **last)
            return collect_named_outputs(outputs_collections, opened.name, x if version == 2 else relu(x))

    return add_arg_scope(bottleneck)


def _block(unit: Callable[..., Tensor]) -> Callable[..., Block]:
    def block(scope: ScopeLike, base_depth: int, num_units: int, stride: int) -> Block:
        """Bottleneck units with `4 * base_depth` channels, of which the last has the stride."""
        strides = [1] * (num_units - 1) + [stride]
        depths = {"depth": base_depth * 4, "depth_bottleneck": base_depth}
        return Block(scope, unit, [depths | {"stride": each} for each in strides])

    return block


def _resnet(version: int, unit: Callable[..., Tensor]) -> Network:
    def resnet(
        inputs: Operand,
        blocks: Iterable[Block],
        num_classes: int | None = None,
        is_training: Condition = True,
        global_pool: bool = True,
        output_stride: float | None = None,
        include_root_block: bool = True,
        reuse: Reuse = None,
        scope: ScopeLike | None = None,
    ) -> tuple[Tensor, EndPoints]:
        """The features of some images, or with `num_classes` their logits; and each layer's output by its scope.

        The result keeps its two spatial axes. `output_stride` limits how much smaller than the input they get.
        """
        if include_root_block and output_stride is not None:
            if output_stride % 4:
                raise ValueError(
                    f"output_stride is {output_stride}, but the root block alone strides by 4. Give a multiple of 4."
                )
            output_stride /= 4
        with variable_scope(scope, f"resnet_v{version}", [inputs], reuse=reuse) as opened:
            collection = f"{opened.original_name_scope}_end_points"
            with (
                arg_scope([convolution2d, unit, stack_blocks_dense], outputs_collections=collection),
                arg_scope([batch_norm], is_training=is_training),
            ):
                x = convert_to_tensor(inputs)
                if include_root_block:
                    with arg_scope([convolution2d], **(_LINEAR if version == 2 else {})):
                        x = conv2d_same(x, 64, 7, stride=2, scope="conv1")
                    x = max_pool2d(x, [3, 3], stride=2, scope="pool1")
                x = stack_blocks_dense(x, blocks, output_stride)
                if version == 2:
                    x = batch_norm(x, activation_fn=relu, scope="postnorm")
                if global_pool:
                    x = reduce_mean(x, [1, 2], keepdims=True, name="pool5")
                if num_classes is not None:
                    x = convolution2d(x, num_classes, [1, 1], scope="logits", **_LINEAR)
                end_points = convert_collection_to_dict(collection)
                if num_classes is not None:
                    end_points["predictions"] = softmax(x, scope="predictions")
                return x, end_points

    resnet.__name__ = resnet.__qualname__ = f"resnet_v{version}"
    resnet.default_image_size = 224  # type: ignore[attr-defined]
    return resnet


def _of_usual_depths(resnet: Network, block: Callable[..., Block]) -> list[Network]:
    def sized(name: str, units: Sequence[int]) -> Network:
        def network(
            inputs: Operand,
            num_classes: int | None = None,
            is_training: Condition = True,
            global_pool: bool = True,
            output_stride: int | None = None,
            reuse: Reuse = None,
            scope: ScopeLike | None = name,
        ) -> tuple[Tensor, EndPoints]:
            """A ResNet with the four blocks of the paper."""
            sizes = zip((64, 128, 256, 512), units, (2, 2, 2, 1), strict=True)
            blocks = [block(f"block{number}", *each) for number, each in enumerate(sizes, 1)]
            return resnet(inputs, blocks, num_classes, is_training, global_pool, output_stride, True, reuse, scope)

        network.__name__ = network.__qualname__ = name
        return network

    return [sized(f"{resnet.__name__}_{layers}", units) for layers, units in _UNITS.items()]


bottleneck_v1 = _bottleneck(1)
resnet_v1_block = _block(bottleneck_v1)
resnet_v1 = _resnet(1, bottleneck_v1)
resnet_v1_50, resnet_v1_101, resnet_v1_152, resnet_v1_200 = _of_usual_depths(resnet_v1, resnet_v1_block)

bottleneck_v2 = _bottleneck(2)
resnet_v2_block = _block(bottleneck_v2)
resnet_v2 = _resnet(2, bottleneck_v2)
resnet_v2_50, resnet_v2_101, resnet_v2_152, resnet_v2_200 = _of_usual_depths(resnet_v2, resnet_v2_block)
