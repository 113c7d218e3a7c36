"""slim's layers that have no variables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from gpugraph.addons.slim.layers import channels_of
from gpugraph.addons.slim.scopes import add_arg_scope, collect_named_outputs
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.layers import core, pooling
from gpugraph.networks.layers.arguments import known_size, per_spatial_axis
from gpugraph.networks.types import Collections, Condition, ScopeLike, WindowSizes
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.control_flow import cond
from gpugraph.ops.math import arithmetic, casts
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.math.reductions import reduce_max, reduce_sum
from gpugraph.ops.nn import activations
from gpugraph.variables.scope import variable_scope

_T = TypeVar("_T")


def _pooling(kind: type[pooling._Pooling], name: str, default_scope: str, default_format: str) -> Callable[..., Tensor]:
    def pool(
        inputs: Operand,
        kernel_size: WindowSizes,
        stride: WindowSizes = 2,
        padding: str = "VALID",
        data_format: str = default_format,
        outputs_collections: Collections | None = None,
        scope: str | None = None,
    ) -> Tensor:
        with name_scope(scope, default_scope, [inputs]) as scope:
            x = convert_to_tensor(inputs)
            layer = kind(kernel_size, stride, padding, channels_of(data_format, kind.rank), _scope=scope)
            return collect_named_outputs(outputs_collections, scope, layer(x))

    pool.__name__ = pool.__qualname__ = name
    pool.__doc__ = kind.__doc__
    return add_arg_scope(pool)


max_pool2d = _pooling(pooling.MaxPooling2D, "max_pool2d", "MaxPool2D", "NHWC")
max_pool3d = _pooling(pooling.MaxPooling3D, "max_pool3d", "MaxPool3D", "NDHWC")
avg_pool2d = _pooling(pooling.AveragePooling2D, "avg_pool2d", "AvgPool2D", "NHWC")
avg_pool3d = _pooling(pooling.AveragePooling3D, "avg_pool3d", "AvgPool3D", "NDHWC")


@add_arg_scope
def dropout(
    inputs: Operand,
    keep_prob: Scalar = 0.5,
    noise_shape: TensorLike | Sequence[int | Tensor | None] | None = None,
    is_training: Condition = True,
    outputs_collections: Collections | None = None,
    scope: ScopeLike | None = None,
    seed: int | None = None,
) -> Tensor:
    """In training, keep a random share `keep_prob` of the elements, scaled up, and zero the rest."""
    with variable_scope(scope, "Dropout", [inputs]) as scope:
        x = convert_to_tensor(inputs)
        layer = core.Dropout(1 - keep_prob, noise_shape, seed, scope.name, _scope=scope)
        return collect_named_outputs(outputs_collections, scope.name, layer(x, training=is_training))


@add_arg_scope
def flatten(inputs: Operand, outputs_collections: Collections | None = None, scope: str | None = None) -> Tensor:
    """Join all axes but the first."""
    with name_scope(scope, "Flatten", [inputs]) as scope:
        return collect_named_outputs(outputs_collections, scope, core.flatten(convert_to_tensor(inputs)))


@add_arg_scope
def softmax(logits: Operand, scope: ScopeLike | None = None) -> Tensor:
    """The softmax along the last axis, whose size must be known."""
    with variable_scope(scope, "softmax", [logits]):
        logits = convert_to_tensor(logits)
        rows = activations.softmax(shapes.reshape(logits, [-1, known_size(logits.shape, -1)]))
        result = shapes.reshape(rows, shapes.shape(logits))
        result.set_shape(logits.shape)
        return result


@add_arg_scope
def one_hot_encoding(
    labels: Operand,
    num_classes: Operand,
    on_value: Operand = 1.0,
    off_value: Operand = 0.0,
    outputs_collections: Collections | None = None,
    scope: str | None = None,
) -> Tensor:
    """Class numbers as one-hot vectors."""
    with name_scope(scope, "OneHotEncoding", [labels, num_classes]) as scope:
        labels = convert_to_tensor(labels)
        labels = casts.to_int64(labels) if labels.dtype.base_dtype is dtypes.int32 else labels
        return collect_named_outputs(
            outputs_collections, scope, filling.one_hot(labels, num_classes, on_value, off_value)
        )


@add_arg_scope
def unit_norm(inputs: TensorLike, dim: int, epsilon: float = 1e-07, scope: ScopeLike | None = None) -> Tensor:
    """`inputs` scaled to length 1 along the axis `dim`."""
    with variable_scope(scope, "UnitNorm", [inputs]):
        return inputs / sqrt(epsilon + reduce_sum(arithmetic.square(inputs), dim, keepdims=True))


@add_arg_scope
def maxout(inputs: Operand, num_units: int, axis: int = -1, scope: ScopeLike | None = None) -> Tensor:
    """Split an axis into `num_units` runs of neighbours, and keep the largest of each."""
    with variable_scope(scope, "MaxOut", [inputs]):
        x = convert_to_tensor(inputs)
        depth = known_size(x.shape, axis)
        axis = axis % len(x.shape)
        if depth % num_units:
            raise ValueError(f"number of features({depth}) is not a multiple of num_units({num_units})")
        sizes = [shapes.shape(x)[index] if size is None else size for index, size in enumerate(x.shape.as_list())]
        sizes[axis : axis + 1] = num_units, depth // num_units
        return reduce_max(shapes.reshape(x, sizes), axis + 1)


def smart_cond(pred: Condition, fn1: Callable[[], _T], fn2: Callable[[], _T], name: str | None = None) -> _T:
    """`fn1()` if `pred` holds and else `fn2()`. Only one is built if `pred` is known without a run."""
    return cond.smart_cond(pred, fn1, fn2, name)


def channel_dimension(shape: TensorShape, data_format: str, min_rank: int = 1) -> int:
    """The known number of channels in a shape of at least `min_rank` axes."""
    return known_size(shape.with_rank_at_least(min_rank), 1 if data_format.startswith("NC") else -1)


def last_dimension(shape: TensorShape, min_rank: int = 1) -> int:
    """The known size of the last of at least `min_rank` axes."""
    return channel_dimension(shape, "NHWC", min_rank)


def two_element_tuple(int_or_tuple: WindowSizes) -> tuple[int, ...]:
    """A height and a width, from one size or from two."""
    return per_spatial_axis(int_or_tuple, 2, "int_or_tuple")
