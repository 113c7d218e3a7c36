"""The dense, dropout and flattening layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import Operand, Scalar, ShapeLike
from gpugraph.networks.layers.arguments import (
    ZEROS,
    as_activation,
    as_function,
    as_initializer,
    channel_order,
    function_or_none,
    known_size,
)
from gpugraph.networks.layers.base import InputSpec, Layer
from gpugraph.networks.types import Activation, Condition, ScopeLike
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.control_flow.cond import smart_cond
from gpugraph.ops.linalg.contractions import tensordot
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.casts import cast
from gpugraph.ops.nn import activations
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.variable import Constraint


class Dense(Layer):
    """`activation(inputs @ kernel + bias)`, along the last axis."""

    def __init__(
        self,
        units: int,
        activation: Activation | str | None = None,
        use_bias: bool = True,
        kernel_initializer: InitializerLike | None = None,
        bias_initializer: InitializerLike | None = ZEROS,
        kernel_regularizer: Regularizer | None = None,
        bias_regularizer: Regularizer | None = None,
        activity_regularizer: Regularizer | None = None,
        kernel_constraint: Constraint | None = None,
        bias_constraint: Constraint | None = None,
        trainable: bool = True,
        name: ScopeLike | None = None,
        **kwargs: Any,
    ) -> None:
        activity_regularizer = function_or_none(activity_regularizer, "activity_regularizer")
        super().__init__(trainable, name, activity_regularizer=activity_regularizer, **kwargs)
        self.units = int(units)
        self.activation = as_activation(activation)
        self.use_bias = use_bias
        self.kernel_initializer = as_initializer(kernel_initializer)
        self.kernel_regularizer = function_or_none(kernel_regularizer, "kernel_regularizer")
        self.kernel_constraint = function_or_none(kernel_constraint, "kernel_constraint")
        self.bias_initializer = as_initializer(bias_initializer)
        self.bias_regularizer = function_or_none(bias_regularizer, "bias_regularizer")
        self.bias_constraint = function_or_none(bias_constraint, "bias_constraint")
        self.supports_masking = True
        self.input_spec = InputSpec(min_ndim=2)

    def build(self, input_shape: ShapeLike) -> None:
        if not (self.dtype or "float32").startswith(("float", "complex")):
            raise TypeError(
                f"A Dense layer cannot have weights of the non-floating point dtype {self.dtype}. Cast its input."
            )
        depth = known_size(TensorShape(input_shape), -1)
        self.input_spec = InputSpec(min_ndim=2, axes={-1: depth})
        self.kernel = self.add_weight(
            "kernel",
            [depth, self.units],
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        self.bias = None
        if self.use_bias:
            self.bias = self.add_weight(
                "bias",
                [self.units],
                initializer=self.bias_initializer,
                regularizer=self.bias_regularizer,
                constraint=self.bias_constraint,
            )
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        if len(inputs.shape) > 2:
            outputs = tensordot(inputs, self.kernel, [[len(inputs.shape) - 1], [0]])
            outputs.set_shape(self.compute_output_shape(inputs.shape))
        else:
            outputs = matmul(cast(inputs, self.dtype or inputs.dtype), self.kernel)
        if self.bias is not None:
            outputs = activations.bias_add(outputs, self.bias)
        return self.activation(outputs) if self.activation else outputs

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        shape = TensorShape(input_shape).with_rank_at_least(2)
        known_size(shape, -1)
        return shape[:-1].concatenate([self.units])


class Dropout(Layer):
    """In training, zeroes a random share `rate` of the elements and scales up the rest."""

    def __init__(
        self,
        rate: Scalar = 0.5,
        noise_shape: TensorLike | Sequence[int | Tensor | None] | None = None,
        seed: int | None = None,
        name: ScopeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate = rate
        self.noise_shape = noise_shape
        self.seed = seed
        self.supports_masking = True

    def call(self, inputs: Tensor, training: Condition | None = False) -> Tensor:
        def dropped() -> Tensor:
            return activations.dropout(inputs, noise_shape=self._noise_shape(inputs), seed=self.seed, rate=self.rate)

        return smart_cond(False if training is None else training, dropped, lambda: identity(inputs))

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape(input_shape)

    def _noise_shape(self, inputs: Tensor) -> TensorLike | None:
        if self.noise_shape is None or isinstance(self.noise_shape, TensorLike):
            return self.noise_shape
        sizes = shapes.shape(inputs)
        return convert_to_tensor([sizes[i] if size is None else size for i, size in enumerate(self.noise_shape)])


class Flatten(Layer):
    """Joins all axes but the first. Channels that come first are moved to the end beforehand."""

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = channel_order(data_format)
        self.input_spec = InputSpec(min_ndim=1)

    def call(self, inputs: Tensor) -> Tensor:
        if self.data_format == "channels_first" and len(inputs.shape) > 1:
            inputs = shapes.transpose(inputs, [0, *range(2, len(inputs.shape)), 1])
        outputs = shapes.reshape(inputs, (inputs.shape[0].value or shapes.shape(inputs)[0], -1))
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return outputs

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        shape = TensorShape(input_shape)
        return TensorShape([shape[0], shape[1:].num_elements()])


dense = as_function(Dense, "dense")


def dropout(
    inputs: Operand,
    rate: Scalar = 0.5,
    noise_shape: TensorLike | Sequence[int | Tensor | None] | None = None,
    seed: int | None = None,
    training: Condition = False,
    name: str | None = None,
) -> Tensor:
    """Apply a new `Dropout` layer to `inputs`. `training` may be a tensor."""
    return Dropout(rate, noise_shape, seed, name)(inputs, training=training)


def flatten(inputs: Operand, name: str | None = None, data_format: str = "channels_last") -> Tensor:
    """Apply a new `Flatten` layer to `inputs`."""
    return Flatten(data_format, name=name)(inputs)
