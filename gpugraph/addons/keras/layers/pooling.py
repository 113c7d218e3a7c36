"""The pooling layers: those of `tf.layers`, and those that pool a whole input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from gpugraph.addons.keras.backend.arrays import spatial_axes
from gpugraph.addons.keras.layers.base import in_keras_style
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.layers import pooling
from gpugraph.networks.layers.arguments import channel_order
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.input_spec import InputSpec
from gpugraph.networks.types import Nested, WindowSizes
from gpugraph.ops.array import shapes
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_max, reduce_mean, reduce_sum


class _Pooling(pooling._Pooling):
    """Without `strides`, the windows lie side by side."""

    def __init__(
        self,
        pool_size: WindowSizes = 2,
        strides: WindowSizes | None = None,
        padding: str = "valid",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        strides = pool_size if strides is None else strides
        super().__init__(pool_size, strides, padding, channel_order(data_format), **kwargs)


@in_keras_style(data_format="channels_last")
class MaxPooling1D(_Pooling, pooling.MaxPooling1D):
    """The largest element in each window of a sequence."""


@in_keras_style(pool_size=(2, 2))
class MaxPooling2D(_Pooling, pooling.MaxPooling2D):
    """The largest element in each window of an image."""


@in_keras_style(pool_size=(2, 2, 2))
class MaxPooling3D(_Pooling, pooling.MaxPooling3D):
    """The largest element in each window of a volume."""


@in_keras_style(data_format="channels_last")
class AveragePooling1D(_Pooling, pooling.AveragePooling1D):
    """The mean of each window of a sequence."""


@in_keras_style(pool_size=(2, 2))
class AveragePooling2D(_Pooling, pooling.AveragePooling2D):
    """The mean of each window of an image."""


@in_keras_style(pool_size=(2, 2, 2))
class AveragePooling3D(_Pooling, pooling.AveragePooling3D):
    """The mean of each window of a volume."""


class _GlobalPooling(BaseLayer):
    rank: ClassVar[int]
    _reduce: ClassVar[Callable[..., Tensor]]

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = channel_order(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)
        self._axes = list(spatial_axes(self.rank, self.data_format))

    def call(self, inputs: Tensor) -> Tensor:
        return type(self)._reduce(inputs, self._axes)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape([size for axis, size in enumerate(TensorShape(input_shape)) if axis not in self._axes])


@in_keras_style(data_format="channels_last")
class GlobalMaxPooling1D(_GlobalPooling):
    """Each channel's largest element over a sequence."""

    rank = 1
    _reduce = reduce_max


class GlobalMaxPooling2D(_GlobalPooling):
    """Each channel's largest element over an image."""

    rank = 2
    _reduce = reduce_max


class GlobalMaxPooling3D(_GlobalPooling):
    """Each channel's largest element over a volume."""

    rank = 3
    _reduce = reduce_max


class GlobalAveragePooling1D(_GlobalPooling):
    """Each channel's mean over a sequence, without its masked steps."""

    rank = 1
    _reduce = reduce_mean

    def __init__(self, data_format: str = "channels_last", **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self.supports_masking = True

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            return super().call(inputs)
        weights = shapes.expand_dims(cast(mask, inputs.dtype), 2 if self.data_format == "channels_last" else 1)
        return reduce_sum(inputs * weights, self._axes) / reduce_sum(weights, self._axes)

    def compute_mask(self, inputs: Nested, mask: Nested | None = None) -> None:
        return None


class GlobalAveragePooling2D(_GlobalPooling):
    """Each channel's mean over an image."""

    rank = 2
    _reduce = reduce_mean


class GlobalAveragePooling3D(_GlobalPooling):
    """Each channel's mean over a volume."""

    rank = 3
    _reduce = reduce_mean
