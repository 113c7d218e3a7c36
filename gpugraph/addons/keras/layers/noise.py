"""The layers that add noise in training: dropout in its forms, and Gaussian noise."""

from __future__ import annotations

import inspect
import math
from typing import Any, ClassVar

from gpugraph.addons.keras.backend import tensors
from gpugraph.addons.keras.backend.arrays import spatial_axes
from gpugraph.addons.keras.backend.settings import in_train_phase, phase_for
from gpugraph.addons.keras.layers.base import Elementwise, in_keras_style
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, Scalar
from gpugraph.networks.layers import core
from gpugraph.networks.layers.arguments import channel_order
from gpugraph.networks.layers.input_spec import InputSpec
from gpugraph.networks.types import Condition
from gpugraph.ops.array import shapes
from gpugraph.ops.math.casts import cast

_SELU_FLOOR = -1.7580993408473766  # what `selu` tends to for very negative inputs


@in_keras_style(rate=inspect.Parameter.empty)
class Dropout(core.Dropout):
    """In training, zeroes a random share `rate` of the elements and scales up the rest."""

    def call(self, inputs: Tensor, training: Condition | None = None) -> Tensor:
        return super().call(inputs, phase_for(training))


class _SpatialDropout(Dropout):
    rank: ClassVar[int]

    def __init__(self, rate: Scalar, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(rate, **kwargs)
        self.data_format = channel_order(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def _noise_shape(self, inputs: Tensor) -> Any:
        sizes = shapes.shape(inputs)
        spatial = spatial_axes(self.rank, self.data_format)
        return [1 if axis in spatial else sizes[axis] for axis in range(self.rank + 2)]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"seed": self.seed}


class SpatialDropout1D(_SpatialDropout):
    """Dropout of whole channels of a sequence."""

    rank = 1

    def __init__(self, rate: Scalar, **kwargs: Any) -> None:
        super().__init__(rate, "channels_last", **kwargs)


class SpatialDropout2D(_SpatialDropout):
    """Dropout of whole channels of an image."""

    rank = 2


class SpatialDropout3D(_SpatialDropout):
    """Dropout of whole channels of a volume."""

    rank = 3


class GaussianNoise(Elementwise):
    """In training, adds normal noise."""

    def __init__(self, stddev: Scalar, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stddev = stddev

    def call(self, inputs: Tensor, training: Condition | None = None) -> Tensor:
        def noisy() -> Tensor:
            return inputs + tensors.random_normal(shapes.shape(inputs), 0.0, self.stddev, inputs.dtype)

        return in_train_phase(noisy, inputs, training)


class GaussianDropout(Elementwise):
    """In training, multiplies by normal noise with the mean and the variance of dropout's."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate

    def call(self, inputs: Tensor, training: Condition | None = None) -> Tensor:
        def noisy() -> Tensor:
            stddev = math.sqrt(self.rate / (1 - self.rate))
            return inputs * tensors.random_normal(shapes.shape(inputs), 1.0, stddev, inputs.dtype)

        return in_train_phase(noisy, inputs, training) if 0 < self.rate < 1 else inputs


class AlphaDropout(Elementwise):
    """Dropout that keeps a mean of 0 and a variance of 1, for networks of `selu` units."""

    def __init__(self, rate: float, noise_shape: Operand | None = None, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.noise_shape = noise_shape
        self.seed = seed

    def call(self, inputs: Tensor, training: Condition | None = None) -> Tensor:
        if not 0 < self.rate < 1:
            return inputs
        shape = shapes.shape(inputs) if self.noise_shape is None else self.noise_shape
        scale = ((1 - self.rate) * (1 + self.rate * _SELU_FLOOR**2)) ** -0.5

        def dropped() -> Tensor:
            kept = cast(tensors.random_uniform(shape, seed=self.seed) >= self.rate, inputs.dtype)
            return scale * (inputs * kept + _SELU_FLOOR * (1 - kept)) + -scale * _SELU_FLOOR * self.rate

        return in_train_phase(dropped, inputs, training)
