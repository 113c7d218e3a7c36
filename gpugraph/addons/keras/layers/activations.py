"""Activation functions as layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.addons.keras.layers.base import Elementwise, add_named_weight, keep_arguments, own_arguments
from gpugraph.addons.keras.lookups import get_activation
from gpugraph.addons.keras.types import ActivationArgument, ConstraintArgument, InitializerArgument, RegularizerArgument
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.layers import activations
from gpugraph.networks.layers.arguments import known_size
from gpugraph.ops.math.casts import cast
from gpugraph.ops.nn.activations import softmax


class Activation(Elementwise):
    """Applies a function, or the one of that name."""

    def __init__(self, activation: ActivationArgument, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.activation = get_activation(activation)

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(inputs)


class ReLU(Elementwise):
    """`x` above `threshold`, but at most `max_value`; below it, `negative_slope * (x - threshold)`."""

    def __init__(
        self, max_value: float | None = None, negative_slope: float = 0, threshold: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if min(max_value or 0, negative_slope) < 0:
            raise ValueError(f"Neither max_value nor negative_slope can be negative: {max_value}, {negative_slope}.")
        self.max_value = None if max_value is None else float(max_value)
        self.negative_slope = float(negative_slope)
        self.threshold = float(threshold)

    def call(self, inputs: Tensor) -> Tensor:
        return activations.relu(inputs, self.negative_slope, self.max_value, self.threshold)


class LeakyReLU(Elementwise):
    """`x` where it is positive, and `alpha * x` elsewhere."""

    def __init__(self, alpha: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alpha = float(alpha)

    def call(self, inputs: Tensor) -> Tensor:
        return activations.relu(inputs, self.alpha)


class PReLU(Elementwise):
    """`LeakyReLU` that learns a slope for each element of an example, or one for all those along `shared_axes`."""

    def __init__(
        self,
        alpha_initializer: InitializerArgument = "zeros",
        alpha_regularizer: RegularizerArgument = None,
        alpha_constraint: ConstraintArgument = None,
        shared_axes: int | Sequence[int] | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = own_arguments(locals())
        super().__init__(**kwargs)
        keep_arguments(self, **arguments)
        self.shared_axes = [shared_axes] if isinstance(shared_axes, int) else shared_axes

    def build(self, input_shape: ShapeLike) -> None:
        shape = TensorShape(input_shape)
        shared = {axis % len(shape) for axis in self.shared_axes or ()}
        sizes = [1 if axis in shared else known_size(shape, axis) for axis in range(1, len(shape))]
        self.alpha = add_named_weight(self, "alpha", sizes)
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        return activations.relu(inputs) + -self.alpha * activations.relu(-inputs)


class ELU(Elementwise):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.alpha = float(alpha)

    def call(self, inputs: Tensor) -> Tensor:
        return activations.elu(inputs, self.alpha)


class ThresholdedReLU(Elementwise):
    """`x` where it exceeds `theta`, and 0 elsewhere."""

    def __init__(self, theta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.theta = float(theta)

    def call(self, inputs: Tensor) -> Tensor:
        return inputs * cast(inputs > self.theta, inputs.dtype)


class Softmax(Elementwise):
    """Probabilities along `axis`."""

    def __init__(self, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def call(self, inputs: Tensor) -> Tensor:
        return softmax(inputs, self.axis)
