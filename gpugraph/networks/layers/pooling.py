"""Pooling layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.layers.arguments import as_function, channel_order, one_word, op_format, per_spatial_axis
from gpugraph.networks.layers.base import InputSpec, Layer
from gpugraph.networks.types import ScopeLike, WindowSizes
from gpugraph.ops.array import shapes
from gpugraph.ops.nn import pooling, windows


class _Pooling(Layer):
    rank: ClassVar[int]
    _builder: ClassVar[Callable[..., Tensor]]

    def __init__(
        self,
        pool_size: WindowSizes,
        strides: WindowSizes,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: ScopeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size = per_spatial_axis(pool_size, self.rank, "pool_size")
        self.strides = per_spatial_axis(strides, self.rank, "strides")
        self.padding = one_word(padding, ("valid", "same"), "padding")
        self.data_format = channel_order(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def call(self, inputs: Tensor) -> Tensor:
        if self.rank == 2:
            window = self.pool_size, self.strides, self.padding.upper()
            return type(self)._builder(inputs, *window, op_format(self.data_format, 2))
        if self.rank == 3:
            return self._with_channels_last(inputs, self.pool_size, self.strides)
        axis = op_format(self.data_format, 1).index("W") + 1
        column = self._with_channels_last(shapes.expand_dims(inputs, axis), (*self.pool_size, 1), (*self.strides, 1))
        return shapes.squeeze(column, axis)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        sizes = TensorShape(input_shape).with_rank(self.rank + 2).as_list()
        axes = windows.spatial_axes(op_format(self.data_format, self.rank))
        for axis, window, stride in zip(axes, self.pool_size, self.strides, strict=True):
            sizes[axis] = windows.output_size(sizes[axis], window, stride, 1, self.padding.upper())
        return TensorShape(sizes)

    def _with_channels_last(self, x: Tensor, sizes: tuple[int, ...], strides: tuple[int, ...]) -> Tensor:
        moved = self.data_format == "channels_first"
        last = len(sizes) + 1
        x = shapes.transpose(x, [0, *range(2, last + 1), 1]) if moved else x
        pooled = type(self)._builder(x, sizes, strides, self.padding.upper())
        return shapes.transpose(pooled, [0, last, *range(1, last)]) if moved else pooled


class MaxPooling1D(_Pooling):
    """The largest element in each window of a sequence."""

    rank = 1
    _builder = pooling.max_pool


class MaxPooling2D(_Pooling):
    """The largest element in each window of an image."""

    rank = 2
    _builder = pooling.max_pool


class MaxPooling3D(_Pooling):
    """The largest element in each window of a volume."""

    rank = 3
    _builder = pooling.max_pool3d


class AveragePooling1D(_Pooling):
    """The mean of each window of a sequence."""

    rank = 1
    _builder = pooling.avg_pool


class AveragePooling2D(_Pooling):
    """The mean of each window of an image."""

    rank = 2
    _builder = pooling.avg_pool


class AveragePooling3D(_Pooling):
    """The mean of each window of a volume."""

    rank = 3
    _builder = pooling.avg_pool3d


max_pooling1d = as_function(MaxPooling1D, "max_pooling1d")
max_pooling2d = as_function(MaxPooling2D, "max_pooling2d")
max_pooling3d = as_function(MaxPooling3D, "max_pooling3d")
average_pooling1d = as_function(AveragePooling1D, "average_pooling1d")
average_pooling2d = as_function(AveragePooling2D, "average_pooling2d")
average_pooling3d = as_function(AveragePooling3D, "average_pooling3d")
