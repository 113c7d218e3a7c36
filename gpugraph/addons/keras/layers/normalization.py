"""Batch and layer normalization."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gpugraph.addons.keras.backend.settings import phase_for
from gpugraph.addons.keras.layers.base import (
    Elementwise,
    add_named_weight,
    in_keras_style,
    keep_arguments,
    own_arguments,
)
from gpugraph.addons.keras.types import ConstraintArgument, InitializerArgument, RegularizerArgument
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike
from gpugraph.networks.layers import normalization
from gpugraph.networks.layers.arguments import known_size
from gpugraph.networks.types import Condition
from gpugraph.ops.array import shapes
from gpugraph.ops.nn.normalization import batch_normalization, moments


@in_keras_style(
    beta_initializer="zeros",
    gamma_initializer="ones",
    moving_mean_initializer="zeros",
    moving_variance_initializer="ones",
    name=None,
)
class BatchNormalization(normalization.BatchNormalization):
    """Normalizes by the batch's mean and variance in training, and by their moving averages otherwise.

    The ops that move the averages are the layer's `updates`. They do not join UPDATE_OPS.
    """

    def call(self, inputs: Tensor, training: Condition | None = None) -> Tensor:
        return super().call(inputs, phase_for(training))


class LayerNormalization(Elementwise):
    """Normalizes each example by its own mean and variance along `axis`."""

    def __init__(
        self,
        axis: int | Iterable[int] = -1,
        epsilon: float = 0.001,
        center: bool = True,
        scale: bool = True,
        beta_initializer: InitializerArgument = "zeros",
        gamma_initializer: InitializerArgument = "ones",
        beta_regularizer: RegularizerArgument = None,
        gamma_regularizer: RegularizerArgument = None,
        beta_constraint: ConstraintArgument = None,
        gamma_constraint: ConstraintArgument = None,
        trainable: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = own_arguments(locals())
        super().__init__(trainable=arguments.pop("trainable"), name=arguments.pop("name"), **kwargs)
        keep_arguments(self, **arguments)
        self.axis = list(axis) if isinstance(axis, Iterable) else [axis]
        self.epsilon = epsilon
        self.center = center
        self.scale = scale

    def build(self, input_shape: ShapeLike) -> None:
        shape = TensorShape(input_shape)
        if shape.rank is None:
            raise ValueError(f"Layer {self.name} needs to know the rank of its input.")
        axes = [axis + shape.rank if axis < 0 else axis for axis in self.axis]
        if len(set(axes) & set(range(shape.rank))) != len(axes):
            raise ValueError(f"The axes {self.axis} are not distinct axes of an input of shape {shape}.")
        self.axis = axes
        sizes = [known_size(shape, axis) for axis in axes]
        self.gamma = add_named_weight(self, "gamma", sizes) if self.scale else None
        self.beta = add_named_weight(self, "beta", sizes) if self.center else None
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        def spread(weight: TensorLike | None) -> TensorLike | None:
            if weight is None or self.axis == [len(inputs.shape) - 1]:
                return weight
            return shapes.reshape(weight, [size if axis in self.axis else 1 for axis, size in enumerate(inputs.shape)])

        mean, variance = moments(inputs, self.axis, keepdims=True)
        gamma = spread(self.gamma)
        outputs = batch_normalization(inputs, mean, variance, spread(self.beta), gamma, self.epsilon)
        outputs.set_shape(inputs.shape)
        return outputs
