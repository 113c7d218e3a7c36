"""slim's layers that have no variables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gpugraph.addons.slim.layers import channels_of
from gpugraph.addons.slim.scopes import add_arg_scope, collect_named_outputs
from gpugraph.autodiff.custom import custom_gradient
from gpugraph.framework import dtypes, static_values
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand, Scalar
from gpugraph.networks.layers import core, pooling
from gpugraph.networks.layers.arguments import channel_order, known_size, per_spatial_axis
from gpugraph.networks.types import Collections, Condition, ScopeLike, WindowSizes
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.gathering import gather_nd
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.selecting import where
from gpugraph.ops.array.slicing import strided_slice
from gpugraph.ops.control_flow import cond
from gpugraph.ops.math import arithmetic, casts
from gpugraph.ops.math.comparisons import not_equal
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.math.reductions import reduce_max, reduce_sum
from gpugraph.ops.nn import activations, windows
from gpugraph.ops.nn import pooling as pooling_ops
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
        rank = inputs.shape.rank
        if rank is None or not -rank <= dim < rank:
            raise ValueError(f"dim must be an axis of an input of known rank, but it is {dim} for {inputs.shape}.")
        dim %= rank
        lengths = sqrt(epsilon + reduce_sum(arithmetic.square(inputs), dim, keepdims=True))
        multiples = [filling.ones([dim], dtypes.int32)] if dim else []
        multiples.append(strided_slice(shapes.shape(inputs), [dim], [dim + 1]))
        if dim < rank - 1:
            multiples.append(filling.ones([rank - 1 - dim], dtypes.int32))
        return arithmetic.div(inputs, filling.tile(lengths, concat(multiples, 0)))


@add_arg_scope
def maxout(inputs: Operand, num_units: int, axis: int = -1, scope: ScopeLike | None = None) -> Tensor:
    """Keep the largest of each run of neighbours along the last axis, so that `num_units` are left.

    As in TensorFlow, with another `axis` the elements are only reshaped: the runs still lie along the last one.
    """
    with variable_scope(scope, "MaxOut", [inputs]):
        x = convert_to_tensor(inputs)
        depth = known_size(x.shape, axis)
        if depth % num_units:
            raise ValueError(f"{depth} features cannot be shared equally among num_units={num_units}.")
        sizes = [shapes.shape(x)[index] if size is None else size for index, size in enumerate(x.shape.as_list())]
        sizes[axis] = num_units
        return reduce_max(shapes.reshape(x, [*sizes, depth // num_units]), -1)


@add_arg_scope
def pool(
    inputs: Operand,
    kernel_size: WindowSizes,
    pooling_type: str,
    padding: str = "VALID",
    data_format: str | None = None,
    dilation_rate: WindowSizes = 1,
    stride: WindowSizes = 1,
    outputs_collections: Collections | None = None,
    scope: str | None = None,
) -> Tensor:
    """Pooling of the type "MAX" or "AVG", in as many dimensions as the input has."""
    with name_scope(scope, f"{pooling_type.lower()}_pool", [inputs]) as scope:
        x = convert_to_tensor(inputs)
        rank = windows.spatial_rank_of(x)
        window, rates, strides = (n_positive_integers(rank, each) for each in (kernel_size, dilation_rate, stride))
        outputs = pooling_ops.pool(x, window, pooling_type, padding, rates, strides, scope, data_format)
        return collect_named_outputs(outputs_collections, scope, outputs)


@add_arg_scope
def dense_to_sparse(
    tensor: Operand,
    eos_token: Operand = 0,
    outputs_collections: Collections | None = None,
    scope: ScopeLike | None = None,
) -> SparseTensor:
    """The elements other than `eos_token`, as a sparse tensor."""
    with variable_scope(scope, "dense_to_sparse", [tensor]) as scope:
        x = convert_to_tensor(tensor)
        indices = where(not_equal(x, constant(eos_token, x.dtype.base_dtype)))
        outputs = SparseTensor(indices, gather_nd(x, indices), shapes.shape(x, out_type=dtypes.int64))
        return collect_named_outputs(outputs_collections, scope.name, outputs)


@add_arg_scope
def images_to_sequence(
    inputs: Operand, data_format: str = "NHWC", outputs_collections: Collections | None = None, scope: str | None = None
) -> Tensor:
    """Each row of each image as a sequence, time first: `[width, images * height, channels]`."""
    with name_scope(scope, "ImagesToSequence", [inputs]) as scope:
        x = convert_to_tensor(inputs)
        if channels_of(data_format, 2) == "channels_first":
            x = shapes.transpose(x, [0, 2, 3, 1])
        sizes = shapes.shape(x)
        images, height = sizes[0], sizes[1]
        columns = shapes.transpose(x, [2, 0, 1, 3])
        outputs = shapes.reshape(columns, [known_size(x.shape, 2), images * height, known_size(x.shape, 3)])
        return collect_named_outputs(outputs_collections, scope, outputs)


@add_arg_scope
def sequence_to_images(
    inputs: Operand,
    height: int,
    output_data_format: str = "channels_last",
    outputs_collections: Collections | None = None,
    scope: str | None = None,
) -> Tensor:
    """The inverse of `images_to_sequence`."""
    with name_scope(scope, "SequenceToImages", [inputs]) as scope:
        x = convert_to_tensor(inputs)
        rows = x.shape.with_rank(3)[1].value
        images = -1 if rows is None else rows // height
        columns = shapes.reshape(x, [known_size(x.shape, 0), images, height, known_size(x.shape, 2)])
        order = [1, 3, 2, 0] if channel_order(output_data_format) == "channels_first" else [1, 2, 0, 3]
        return collect_named_outputs(outputs_collections, scope, shapes.transpose(columns, order))


def scale_gradient(inputs: Operand, gradient_multiplier: Operand) -> Tensor:
    """`inputs`, with the gradient that flows back through them multiplied."""

    @custom_gradient
    def scaled(x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        return x, lambda grad: convert_to_tensor(grad) * gradient_multiplier

    with name_scope(None, "scale_gradient", [inputs]):
        return scaled(inputs)


def smart_cond(pred: Condition, fn1: Callable[[], _T], fn2: Callable[[], _T], name: str | None = None) -> _T:
    """`fn1()` if `pred` holds and else `fn2()`. Only one is built if `pred` is known without a run."""
    return cond.smart_cond(pred, fn1, fn2, name)


def static_cond(pred: object, fn1: Callable[[], _T], fn2: Callable[[], _T]) -> _T:
    """`fn1()` if the Python value `pred` is true, and else `fn2()`."""
    return smart_cond(bool(pred), fn1, fn2)


def constant_value(value_or_tensor_or_var: Any, dtype: DTypeLike | None = None) -> Any:
    """A Python value itself; a tensor's value if that is known without a run; or else None."""
    value = value_or_tensor_or_var
    if value is None:
        raise ValueError("value_or_tensor_or_var cannot be None")
    if not isinstance(value, TensorLike):
        return value
    if dtype is not None and value.dtype != dtype:
        raise ValueError(f"Expected the dtype {dtype}, but {value.name} has {value.dtype.name}.")
    return static_values.constant_value(value) if isinstance(value, Tensor) else None


def channel_dimension(shape: TensorShape, data_format: str, min_rank: int = 1) -> int:
    """The known number of channels in a shape of at least `min_rank` axes."""
    return known_size(shape.with_rank_at_least(min_rank), 1 if data_format.startswith("NC") else -1)


def last_dimension(shape: TensorShape, min_rank: int = 1) -> int:
    """The known size of the last of at least `min_rank` axes."""
    return channel_dimension(shape, "NHWC", min_rank)


def n_positive_integers(n: int, value: WindowSizes) -> tuple[int, ...]:
    """`n` sizes, from one or from `n`."""
    return per_spatial_axis(value, n, "value")


def two_element_tuple(int_or_tuple: WindowSizes) -> tuple[int, ...]:
    """A height and a width, from one size or from two."""
    return per_spatial_axis(int_or_tuple, 2, "int_or_tuple")
