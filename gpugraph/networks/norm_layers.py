"""The batch normalisation layer."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.scopes import init_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.networks.core_layers import WeightedLayer
from gpugraph.networks.layer import InputSpec
from gpugraph.networks.layer_arguments import ONES, ZEROS, known_size
from gpugraph.ops import normalization, shapes
from gpugraph.ops.casts import cast
from gpugraph.ops.cond import smart_cond, smart_constant_value
from gpugraph.training.moving_averages import assign_moving_average


def statistics_dtype(dtype: Any) -> DType:
    """The dtype of the variables that normalise inputs of `dtype`: half precision is too coarse for them."""
    return dtypes.float32 if as_dtype(dtype).base_dtype is dtypes.float16 else as_dtype(dtype).base_dtype


def fused_normalization(
    x: Any, gamma: Any, beta: Any, moving: Iterable[Any], epsilon: float, data_format: str, training: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """Images normalised by the batch's statistics in training, or else by the `moving` ones; and those statistics."""
    normalize = partial(normalization.fused_batch_norm, x, gamma, beta, epsilon=epsilon, data_format=data_format)
    return smart_cond(training, normalize, lambda: normalize(*moving, is_training=False))


class BatchNormalization(WeightedLayer):
    """Normalises by the batch's mean and variance in training, and by their moving averages otherwise.

    The ops that move the averages join UPDATE_OPS: run them with each training step. Images use one fused op, unless
    `fused` is False.
    """

    def __init__(
        self,
        axis: Any = -1,
        momentum: Any = 0.99,
        epsilon: float = 0.001,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = ZEROS,
        gamma_initializer: Any = ONES,
        moving_mean_initializer: Any = ZEROS,
        moving_variance_initializer: Any = ONES,
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        beta_constraint: Any = None,
        gamma_constraint: Any = None,
        renorm: bool = False,
        renorm_clipping: Any = None,
        renorm_momentum: float = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Any = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(locals())
        if renorm or virtual_batch_size is not None or adjustment is not None:
            raise NotImplementedError("Batch normalization does not support renorm, virtual_batch_size or adjustment.")
        self.axis, self.momentum, self.epsilon = axis, momentum, epsilon
        self.center, self.scale, self.fused = center, scale, fused

    def build(self, input_shape: Any) -> None:
        shape = TensorShape(input_shape)
        if shape.rank is None:
            raise ValueError(f"Input has undefined rank: {shape}")
        given = list(self.axis) if isinstance(self.axis, Iterable) else [self.axis]
        self.axis = [axis + shape.rank if axis < 0 else axis for axis in given]
        if len(set(self.axis) & set(range(shape.rank))) != len(given):
            raise ValueError(f"Invalid or duplicate axis for an input of rank {shape.rank}: {given}")
        sizes = {axis: known_size(shape, axis) for axis in self.axis}
        self.input_spec = InputSpec(ndim=shape.rank, axes=sizes)
        self._broadcast_shape = [sizes.get(axis, 1) for axis in range(shape.rank)]
        dtype = statistics_dtype(self.dtype or dtypes.float32)
        is_image = shape.rank == 4 and self.axis in ([1], [3])
        self.fused = self.fused in (None, True) and is_image and dtype is dtypes.float32

        own = list(sizes.values()) if len(sizes) == 1 else self._broadcast_shape
        self._stand_ins: dict[str, Tensor] = {}
        self.gamma = self._parameter("gamma", self.scale, 1.0, own, dtype)
        self.beta = self._parameter("beta", self.center, 0.0, own, dtype)
        self.moving_mean = self._weight("moving_mean", own, dtype=dtype, trainable=False)
        self.moving_variance = self._weight("moving_variance", own, dtype=dtype, trainable=False)
        self.built = True

    def call(self, inputs: Any, training: Any = False) -> Tensor:  # type: ignore[override]
        return (self._fused if self.fused else self._plain)(inputs, False if training is None else training)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape(input_shape)

    def _parameter(self, name: str, wanted: bool, neutral: float, shape: list[int], dtype: DType) -> Any:
        if wanted:
            return self._weight(name, shape, dtype=dtype)
        if self.fused:
            with init_scope():  # the layer may be called again, outside this branch or loop
                self._stand_ins[name] = constant(neutral, dtype, shape)
        return None

    def _fused(self, inputs: Any, training: Any) -> Tensor:
        gamma, beta = self._stand_ins.get("gamma", self.gamma), self._stand_ins.get("beta", self.beta)
        moving, data_format = (self.moving_mean, self.moving_variance), "NCHW" if self.axis == [1] else "NHWC"
        outputs, *statistics = fused_normalization(inputs, gamma, beta, moving, self.epsilon, data_format, training)
        known = smart_constant_value(training)
        if known is None:
            momentum = smart_cond(training, lambda: self.momentum, lambda: 1.0)
        else:
            momentum = convert_to_tensor(self.momentum)
        if known is not False:
            for average, value in zip(moving, statistics, strict=True):
                self.add_update(assign_moving_average(average, value, momentum, zero_debias=False))
        return outputs

    def _plain(self, inputs: Any, training: Any) -> Tensor:
        gamma, beta = self._broadcast(self.gamma), self._broadcast(self.beta)
        statistics = moving = [self.moving_mean, self.moving_variance]
        if smart_constant_value(training) is not False:
            others = [axis for axis in range(inputs.shape.rank) if axis not in self.axis]
            batch = normalization.moments(cast(inputs, moving[0].dtype.base_dtype), others, keepdims=len(self.axis) > 1)
            statistics = [_either(training, *pair) for pair in zip(batch, moving, strict=True)]
            for average, value in zip(moving, statistics, strict=True):
                self.add_update(self._moved(average, value, training))
        dtype = inputs.dtype.base_dtype
        mean, variance, beta, gamma = (
            each if each is None else cast(each, dtype) for each in (*statistics, beta, gamma)
        )
        mean, variance = self._broadcast(mean), self._broadcast(variance)
        outputs = normalization.batch_normalization(inputs, mean, variance, beta, gamma, self.epsilon)
        outputs.set_shape(inputs.shape)
        return outputs

    def _moved(self, average: Any, value: Tensor, training: Any) -> Tensor:
        return smart_cond(
            training, lambda: assign_moving_average(average, value, self.momentum, False), lambda: average
        )

    def _broadcast(self, value: Any) -> Any:
        if value is None or len(self.axis) > 1 or self.axis == [len(self._broadcast_shape) - 1]:
            return value
        return shapes.reshape(value, self._broadcast_shape)


def _either(training: Any, batch: Tensor, moving: Any) -> Tensor:
    return smart_cond(training, lambda: batch, lambda: convert_to_tensor(moving))


def batch_normalization(
    inputs: Any,
    axis: Any = -1,
    momentum: Any = 0.99,
    epsilon: float = 0.001,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = ZEROS,
    gamma_initializer: Any = ONES,
    moving_mean_initializer: Any = ZEROS,
    moving_variance_initializer: Any = ONES,
    beta_regularizer: Any = None,
    gamma_regularizer: Any = None,
    beta_constraint: Any = None,
    gamma_constraint: Any = None,
    training: Any = False,
    trainable: bool = True,
    name: Any = None,
    reuse: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_momentum: float = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: Any = None,
) -> Tensor:
    """Apply a new `BatchNormalization` layer to `inputs`. `training` may be a tensor."""
    options = dict(locals())
    del options["inputs"], options["training"], options["reuse"]
    return BatchNormalization(**options, _scope=name, _reuse=reuse)(inputs, training=training)
