"""The layers that only rearrange, repeat, pad or crop their input."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from gpugraph.addons.keras.backend import arrays
from gpugraph.addons.keras.layers.base import in_keras_style
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.layers import core
from gpugraph.networks.layers.arguments import channel_order, one_word, per_spatial_axis
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.networks.layers.input_spec import InputSpec
from gpugraph.networks.types import WindowSizes
from gpugraph.ops.array import shapes

# One size for both ends of all axes, or for each axis one size or a pair.
Margins = int | Iterable[WindowSizes]


@in_keras_style()
class Flatten(core.Flatten):
    """Joins all axes but the first. Channels that come first are moved to the end beforehand."""


class Reshape(BaseLayer):
    """Gives each example another shape, of which one size may be -1."""

    def __init__(self, target_shape: Iterable[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_shape = tuple(target_shape)
        if self.target_shape.count(-1) > 1:
            raise ValueError(f"Only one size of the target_shape can be -1: {self.target_shape}.")

    def call(self, inputs: Tensor) -> Tensor:
        self.compute_output_shape(inputs.shape)  # for its error, which names the layer
        return shapes.reshape(inputs, (shapes.shape(inputs)[0], *self.target_shape))

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        shape = TensorShape(input_shape)
        count = shape[1:].num_elements()
        sizes: list[Any] = [size if isinstance(size, int) else None for size in self.target_shape]
        rest = None
        if count is not None and None not in sizes:
            rest, excess = divmod(count, abs(math.prod(sizes)) or 1)
            if excess or (-1 not in sizes and count != math.prod(sizes)):
                raise ValueError(f"Layer {self.name} cannot reshape examples of shape {shape[1:]} to {sizes}.")
        return shape[:1].concatenate([rest if size == -1 else size for size in sizes])


class Permute(BaseLayer):
    """Reorders the axes of each example, which are numbered from 1."""

    def __init__(self, dims: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dims = tuple(dims)
        if sorted(dims) != list(range(1, len(dims) + 1)):
            raise ValueError(f"`dims` must be the numbers from 1 to {len(dims)} in some order, not {dims}.")
        self.input_spec = InputSpec(ndim=len(dims) + 1)

    def call(self, inputs: Tensor) -> Tensor:
        return shapes.transpose(inputs, (0, *self.dims))

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape([TensorShape(input_shape)[axis] for axis in (0, *self.dims)])


class RepeatVector(BaseLayer):
    """Makes a sequence of `n` equal steps of each vector."""

    def __init__(self, n: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.n = n
        self.input_spec = InputSpec(ndim=2)

    def call(self, inputs: Tensor) -> Tensor:
        return arrays.repeat(inputs, self.n)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        batch, depth = TensorShape(input_shape).with_rank(2)
        return TensorShape([batch, self.n, depth])


class _Resizing(BaseLayer):
    """A layer that changes only the sizes of the spatial axes."""

    rank: ClassVar[int]

    def __init__(self, data_format: str | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = channel_order(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)
        self._axes = arrays.spatial_axes(self.rank, self.data_format)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        sizes = TensorShape(input_shape).with_rank(self.rank + 2).as_list()
        for index, axis in enumerate(self._axes):
            sizes[axis] = None if sizes[axis] is None else self._output_size(sizes[axis], index)
        return TensorShape(sizes)

    def _output_size(self, size: int, index: int) -> int:
        raise NotImplementedError

    def _pairs(self, margins: Any, role: str) -> tuple[tuple[int, ...], ...]:
        each = [margins] * self.rank if self.rank == 1 or not isinstance(margins, Iterable) else list(margins)
        if len(each) != self.rank:
            raise ValueError(f"`{role}` must be one size, or have an entry for each of {self.rank} axes: {margins!r}.")
        return tuple(per_spatial_axis(pair, 2, role, least=0) for pair in each)


class _UpSampling(_Resizing):
    def __init__(self, size: WindowSizes, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self._factors = per_spatial_axis(size, self.rank, "size")
        self.size = self._factors[0] if self.rank == 1 else self._factors

    def call(self, inputs: Tensor) -> Tensor:
        for axis, factor in zip(self._axes, self._factors, strict=True):
            inputs = arrays.repeat_elements(inputs, factor, axis)
        return inputs

    def _output_size(self, size: int, index: int) -> int:
        return size * self._factors[index]


class UpSampling1D(_UpSampling):
    """Repeats each step of a sequence."""

    rank = 1

    def __init__(self, size: int = 2, **kwargs: Any) -> None:
        super().__init__(size, "channels_last", **kwargs)


class UpSampling2D(_UpSampling):
    """Enlarges images by whole factors. `interpolation` is "nearest" or "bilinear"."""

    rank = 2

    def __init__(
        self, size: WindowSizes = (2, 2), data_format: str | None = None, interpolation: str = "nearest", **kwargs: Any
    ) -> None:
        super().__init__(size, data_format, **kwargs)
        self.interpolation = one_word(interpolation, ("nearest", "bilinear"), "interpolation")

    def call(self, inputs: Tensor) -> Tensor:
        return arrays.resize_images(inputs, self._factors[0], self._factors[1], self.data_format, self.interpolation)


@in_keras_style(size=(2, 2, 2))
class UpSampling3D(_UpSampling):
    """Repeats each element of a volume."""

    rank = 3


class _ZeroPadding(_Resizing):
    def __init__(self, padding: Margins, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self._margins = self._pairs(padding, "padding")
        self.padding = self._margins[0] if self.rank == 1 else self._margins

    def call(self, inputs: Tensor) -> Tensor:
        return arrays.spatially_padded(inputs, self._margins, self.rank, self.data_format)

    def _output_size(self, size: int, index: int) -> int:
        return size + sum(self._margins[index])


class ZeroPadding1D(_ZeroPadding):
    """Puts zeros before and after a sequence."""

    rank = 1

    def __init__(self, padding: Margins = 1, **kwargs: Any) -> None:
        super().__init__(padding, "channels_last", **kwargs)


@in_keras_style(padding=(1, 1))
class ZeroPadding2D(_ZeroPadding):
    """Puts zeros around an image."""

    rank = 2


@in_keras_style(padding=(1, 1, 1))
class ZeroPadding3D(_ZeroPadding):
    """Puts zeros around a volume."""

    rank = 3


class _Cropping(_Resizing):
    def __init__(self, cropping: Margins, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(data_format, **kwargs)
        self._margins = self._pairs(cropping, "cropping")
        self.cropping = self._margins[0] if self.rank == 1 else self._margins

    def call(self, inputs: Tensor) -> Tensor:
        kept = (slice(before, -after or None) for before, after in self._margins)
        return inputs[(*[slice(None)] * self._axes.start, *kept)]

    def _output_size(self, size: int, index: int) -> int:
        return max(size - sum(self._margins[index]), 0)


class Cropping1D(_Cropping):
    """Cuts steps off both ends of a sequence."""

    rank = 1

    def __init__(self, cropping: Margins = (1, 1), **kwargs: Any) -> None:
        super().__init__(cropping, "channels_last", **kwargs)


@in_keras_style(cropping=((0, 0), (0, 0)))
class Cropping2D(_Cropping):
    """Cuts the edges off an image."""

    rank = 2


@in_keras_style(cropping=((1, 1), (1, 1), (1, 1)))
class Cropping3D(_Cropping):
    """Cuts the faces off a volume."""

    rank = 3
