"""The batch normalization layer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.scopes import control_dependencies, init_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand, Scalar, ShapeLike
from gpugraph.networks.layers.arguments import ONES, ZEROS, as_initializer, function_or_none, known_size
from gpugraph.networks.layers.base import InputSpec, Layer
from gpugraph.networks.types import Condition, ScopeLike
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.core import identity, stop_gradient
from gpugraph.ops.control_flow.cond import smart_cond, smart_constant_value
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.math.reductions import reduce_mean
from gpugraph.ops.nn import normalization
from gpugraph.ops.nn.activations import relu
from gpugraph.ops.state.assignments import assign
from gpugraph.training.optimizers.moving_averages import assign_moving_average
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import Reuse
from gpugraph.variables.variable import Constraint, Variable, VariableAggregation


def statistics_dtype(dtype: DTypeLike) -> DType:
    """The dtype of the variables that normalize inputs of `dtype`: half precision is too coarse for them."""
    return dtypes.float32 if as_dtype(dtype).base_dtype is dtypes.float16 else as_dtype(dtype).base_dtype


def fused_normalization(
    x: TensorLike,
    gamma: TensorLike,
    beta: TensorLike,
    moving: Iterable[TensorLike],
    epsilon: float,
    data_format: str,
    training: Condition,
) -> tuple[Tensor, Tensor, Tensor]:
    """Images normalized by the batch's statistics in training, or else by the `moving` ones; and those statistics."""
    normalize = partial(normalization.fused_batch_norm, x, gamma, beta, epsilon=epsilon, data_format=data_format)
    return smart_cond(training, normalize, lambda: normalize(*moving, is_training=False))


class BatchNormalization(Layer):
    """Normalizes by the batch's mean and variance in training, and by their moving averages otherwise.

    The ops that move the averages join UPDATE_OPS: run them with each training step. Images use one fused op, unless
    `fused` is False.

    In training, `renorm` corrects the batch's statistics towards running ones, `virtual_batch_size` normalizes parts
    of the batch apart, and `adjustment(shape)` gives a scale and a shift for the normalized values.
    """

    def __init__(
        self,
        axis: int | Iterable[int] = -1,
        momentum: Scalar = 0.99,
        epsilon: float = 0.001,
        center: bool = True,
        scale: bool = True,
        beta_initializer: InitializerLike | None = ZEROS,
        gamma_initializer: InitializerLike | None = ONES,
        moving_mean_initializer: InitializerLike | None = ZEROS,
        moving_variance_initializer: InitializerLike | None = ONES,
        beta_regularizer: Regularizer | None = None,
        gamma_regularizer: Regularizer | None = None,
        beta_constraint: Constraint | None = None,
        gamma_constraint: Constraint | None = None,
        renorm: bool = False,
        renorm_clipping: Mapping[str, float | Tensor] | None = None,
        renorm_momentum: float = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Callable[[Tensor], tuple[Operand, Operand]] | None = None,
        name: ScopeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        self.beta_initializer = as_initializer(beta_initializer)
        self.beta_regularizer = function_or_none(beta_regularizer, "beta_regularizer")
        self.beta_constraint = function_or_none(beta_constraint, "beta_constraint")
        self.gamma_initializer = as_initializer(gamma_initializer)
        self.gamma_regularizer = function_or_none(gamma_regularizer, "gamma_regularizer")
        self.gamma_constraint = function_or_none(gamma_constraint, "gamma_constraint")
        self.moving_mean_initializer = as_initializer(moving_mean_initializer)
        self.moving_variance_initializer = as_initializer(moving_variance_initializer)
        self.renorm = renorm
        self.renorm_clipping = renorm_clipping or {}
        self.renorm_momentum = renorm_momentum
        if self.renorm_clipping.keys() - {"rmax", "rmin", "dmax"}:
            raise ValueError(f"renorm_clipping {renorm_clipping} contains keys other than rmax, rmin and dmax.")
        if virtual_batch_size is not None and (virtual_batch_size < 1 or adjustment is not None):
            raise ValueError("virtual_batch_size must be a positive integer, and cannot go with an adjustment.")
        self.virtual_batch_size = virtual_batch_size
        self.adjustment = adjustment
        self.axis = axis
        self.momentum = momentum
        self.epsilon = epsilon
        self.center = center
        self.scale = scale
        self.fused = fused
        self.supports_masking = True
        # The fused op's variance has Bessel's correction. Programs clear this to get the unfused layer's averages.
        self._bessels_correction_test_only = True

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        if self.built and self.virtual_batch_size is not None:
            config["axis"] = [axis - 1 for axis in self._axes]
        return config

    def build(self, input_shape: ShapeLike) -> None:
        shape = TensorShape(input_shape)
        if shape.rank is None:
            raise ValueError(f"Input has undefined rank: {shape}")
        given = self._axes
        self.axis = [axis + shape.rank if axis < 0 else axis for axis in given]
        if len(set(self.axis) & set(range(shape.rank))) != len(given):
            raise ValueError(f"Invalid or duplicate axis for an input of rank {shape.rank}: {given}")
        sizes = {axis: known_size(shape, axis) for axis in self.axis}
        self.input_spec = InputSpec(ndim=shape.rank, axes=sizes)
        self._broadcast_shape = [sizes.get(axis, 1) for axis in range(shape.rank)]
        dtype = statistics_dtype(self.dtype or dtypes.float32)
        is_image = shape.rank == 4 and self.axis in ([1], [3])
        is_basic = not self.renorm and self.virtual_batch_size is None and self.adjustment is None
        self.fused = self.fused in (None, True) and is_image and is_basic and dtype is dtypes.float32

        own = list(sizes.values()) if len(sizes) == 1 else self._broadcast_shape
        if self.virtual_batch_size is not None:
            if 0 in self.axis:
                raise ValueError("With a virtual_batch_size, axis cannot include 0, the batch's.")
            own = self._broadcast_shape = [1, *self._broadcast_shape]
            self.axis = [axis + 1 for axis in self.axis]
        self._build_parameters(own, dtype)
        self._build_averages(own, dtype)
        self.built = True

    def call(self, inputs: Tensor, training: Condition | None = False) -> Tensor:
        training = False if training is None else training
        if self.virtual_batch_size is None:
            return (self._fused if self.fused else self._unfused)(inputs, training)
        example = [known_size(inputs.shape, axis) for axis in range(1, len(inputs.shape))]
        parts = shapes.reshape(inputs, [self.virtual_batch_size, -1, *example])
        return shapes.reshape(self._unfused(parts, training), [-1, *example])

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape(input_shape)

    def _build_parameters(self, shape: list[int], dtype: DType) -> None:
        self.gamma: Variable | None = None
        self.beta: Variable | None = None
        self._stand_ins: dict[str, Tensor] = {}  # the fused op needs both parameters
        if self.scale:
            self.gamma = self.add_weight(
                "gamma", shape, dtype, self.gamma_initializer, self.gamma_regularizer, constraint=self.gamma_constraint
            )
        elif self.fused:
            with init_scope():  # the layer may be called again, outside this branch or loop
                self._stand_ins["gamma"] = constant(1.0, dtype, shape)
        if self.center:
            self.beta = self.add_weight(
                "beta", shape, dtype, self.beta_initializer, self.beta_regularizer, constraint=self.beta_constraint
            )
        elif self.fused:
            with init_scope():
                self._stand_ins["beta"] = constant(0.0, dtype, shape)

    def _build_averages(self, shape: list[int], dtype: DType) -> None:
        def stddev(shape: ShapeLike, dtype: DType) -> Tensor:
            if self.moving_variance_initializer is None:
                raise TypeError("With renorm, moving_variance_initializer cannot be None.")
            return sqrt(self.moving_variance_initializer(shape, dtype=dtype))

        average = partial(self._add_average, shape=shape, dtype=dtype)
        self.moving_mean = average("moving_mean", initializer=self.moving_mean_initializer)
        self.moving_variance = average("moving_variance", initializer=self.moving_variance_initializer)
        if self.renorm:
            self.moving_stddev = average("moving_stddev", initializer=stddev)
            self.renorm_mean = average("renorm_mean", initializer=self.moving_mean_initializer)
            self.renorm_stddev = average("renorm_stddev", initializer=stddev)

    def _add_average(self, name: str, **options: Any) -> Any:
        """An average is updated whole, so the scope's partitioner does not apply to it."""
        options["aggregation"] = VariableAggregation.MEAN  # of the replicas' copies, under a MirroredStrategy
        if self._scope is None:
            return self.add_weight(name, trainable=False, **options)
        partitioner = self._scope.partitioner
        self._scope.set_partitioner(None)
        try:
            return self.add_weight(name, trainable=False, **options)
        finally:
            self._scope.set_partitioner(partitioner)

    def _fused(self, inputs: Tensor, training: Condition) -> Tensor:
        gamma = self._stand_ins["gamma"] if self.gamma is None else self.gamma
        beta = self._stand_ins["beta"] if self.beta is None else self.beta
        moving = (self.moving_mean, self.moving_variance)
        data_format = "NCHW" if self.axis == [1] else "NHWC"
        outputs, *statistics = fused_normalization(inputs, gamma, beta, moving, self.epsilon, data_format, training)
        if not self._bessels_correction_test_only:
            count = cast(shapes.size(inputs) / shapes.size(statistics[1]), statistics[1].dtype)
            statistics[1] *= (count - 1) / count
        known = smart_constant_value(training)
        if known is None:
            momentum = smart_cond(training, lambda: self.momentum, lambda: 1.0)
        else:
            momentum = convert_to_tensor(self.momentum)
        if known is not False:
            for average, value in zip(moving, statistics, strict=True):
                self.add_update(assign_moving_average(average, value, momentum, zero_debias=False))
        return outputs

    def _unfused(self, x: Tensor, training: Condition) -> Tensor:
        gamma = None if self.gamma is None else self._broadcast(self.gamma)
        beta = None if self.beta is None else self._broadcast(self.beta)
        mean: TensorLike = self.moving_mean
        variance: TensorLike = self.moving_variance
        if smart_constant_value(training) is not False:
            if self.adjustment is not None:
                scale, shift = _neutral_unless(training, *self.adjustment(shapes.shape(x)))
                gamma, beta = _composed(scale, shift, gamma, beta)
            kept = self._axes if self.virtual_batch_size is None else [1, *self._axes]
            others = [axis for axis in range(len(x.shape)) if axis not in kept]
            batch_mean, batch_variance = normalization.moments(
                cast(x, mean.dtype.base_dtype), others, keepdims=len(kept) > 1
            )
            mean = seen_mean = _either(training, batch_mean, self.moving_mean)
            variance = seen_variance = _either(training, batch_variance, self.moving_variance)
            if self.virtual_batch_size is not None:
                seen_mean = reduce_mean(seen_mean, 1, keepdims=True)
                seen_variance = reduce_mean(seen_variance, 1, keepdims=True)
            if self.renorm:
                scale, shift, seen_mean, seen_variance = self._renormalize(seen_mean, seen_variance, training)
                gamma, beta = _composed(scale, shift, gamma, beta)
            self.add_update(_moved(self.moving_mean, seen_mean, self.momentum, training))
            self.add_update(self._variance_update(seen_variance, training))
        dtype = x.dtype.base_dtype
        mean = _in(dtype, mean)
        variance = _in(dtype, variance)
        beta = None if beta is None else _in(dtype, beta)
        gamma = None if gamma is None else _in(dtype, gamma)
        outputs = normalization.batch_normalization(
            x, self._broadcast(mean), self._broadcast(variance), beta, gamma, self.epsilon
        )
        outputs.set_shape(x.shape)
        return outputs

    def _renormalize(self, mean: Tensor, variance: Tensor, training: Condition) -> tuple[Tensor, ...]:
        """The scale and shift from the batch's normalization to the running one, and the statistics once that moved."""
        stddev = sqrt(variance + self.epsilon)
        usual = arithmetic.maximum(self.renorm_stddev, cast(sqrt(self.epsilon), stddev.dtype))
        scale = stddev / usual
        shift = (mean - self.renorm_mean) / usual
        with control_dependencies([scale, shift]):
            mean = identity(mean)
            stddev = identity(stddev)
        limits = self.renorm_clipping
        if limits.get("rmin") is not None:
            scale = arithmetic.maximum(scale, limits["rmin"])
        if limits.get("rmax") is not None:
            scale = arithmetic.minimum(scale, limits["rmax"])
        if limits.get("dmax") is not None:
            shift = arithmetic.minimum(arithmetic.maximum(shift, -limits["dmax"]), limits["dmax"])
        scale, shift = _neutral_unless(training, scale, shift)

        def moved(average: Variable, value: Tensor) -> Tensor:
            copied = identity(value)
            update = partial(assign_moving_average, average, copied, self.renorm_momentum, False)
            return smart_cond(training, update, lambda: identity(average))

        with control_dependencies([moved(self.renorm_mean, mean), moved(self.renorm_stddev, stddev)]):
            mean = identity(mean)
            variance = identity(variance)
        fixed = (self._broadcast(stop_gradient(x, name)) for x, name in ((scale, "renorm_r"), (shift, "renorm_d")))
        return *map(convert_to_tensor, fixed), mean, variance

    def _variance_update(self, variance: Tensor, training: Condition) -> Tensor:
        """With renorm, it is the standard deviation that is averaged."""

        def through_stddev() -> Tensor:
            stddev = assign_moving_average(self.moving_stddev, sqrt(variance + self.epsilon), self.momentum, False)
            return assign(self.moving_variance, relu(stddev * stddev - self.epsilon), name="AssignNewValue")

        if self.renorm:
            return smart_cond(training, through_stddev, lambda: self.moving_variance)
        return _moved(self.moving_variance, variance, self.momentum, training)

    def _broadcast(self, value: TensorLike) -> TensorLike:
        if len(value.shape) > 1 or self._axes == [len(self._broadcast_shape) - 1]:
            return value
        return shapes.reshape(value, self._broadcast_shape)

    @property
    def _axes(self) -> list[int]:
        return list(self.axis) if isinstance(self.axis, Iterable) else [self.axis]


def _in(dtype: DType, value: TensorLike) -> TensorLike:
    """A variable that needs no cast is read only where it is used."""
    return value if value.dtype.base_dtype is dtype else cast(value, dtype)


def _either(training: Condition, batch: Tensor, moving: Variable) -> Tensor:
    return smart_cond(training, lambda: batch, lambda: convert_to_tensor(moving))


def _moved(average: Variable, value: Tensor, momentum: Scalar, training: Condition) -> Tensor:
    return smart_cond(training, lambda: assign_moving_average(average, value, momentum, False), lambda: average)


def _neutral_unless(training: Condition, scale: Operand, shift: Operand) -> tuple[Tensor, Tensor]:
    return (
        smart_cond(training, lambda: convert_to_tensor(scale), lambda: filling.ones_like(scale)),
        smart_cond(training, lambda: convert_to_tensor(shift), lambda: filling.zeros_like(shift)),
    )


def _composed(
    scale: TensorLike, shift: TensorLike, gamma: TensorLike | None, beta: TensorLike | None
) -> tuple[TensorLike, TensorLike]:
    """The gamma and beta that also apply `scale` and `shift` first."""
    if gamma is not None:
        scale = scale * gamma
        shift = shift * gamma
    return scale, shift if beta is None else shift + beta


def batch_normalization(
    inputs: Operand,
    axis: int | Iterable[int] = -1,
    momentum: Scalar = 0.99,
    epsilon: float = 0.001,
    center: bool = True,
    scale: bool = True,
    beta_initializer: InitializerLike | None = ZEROS,
    gamma_initializer: InitializerLike | None = ONES,
    moving_mean_initializer: InitializerLike | None = ZEROS,
    moving_variance_initializer: InitializerLike | None = ONES,
    beta_regularizer: Regularizer | None = None,
    gamma_regularizer: Regularizer | None = None,
    beta_constraint: Constraint | None = None,
    gamma_constraint: Constraint | None = None,
    training: Condition = False,
    trainable: bool = True,
    name: ScopeLike | None = None,
    reuse: Reuse = None,
    renorm: bool = False,
    renorm_clipping: Mapping[str, float | Tensor] | None = None,
    renorm_momentum: float = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: Callable[[Tensor], tuple[Operand, Operand]] | None = None,
) -> Tensor:
    """Apply a new `BatchNormalization` layer to `inputs`. `training` may be a tensor."""
    layer = BatchNormalization(
        axis=axis,
        momentum=momentum,
        epsilon=epsilon,
        center=center,
        scale=scale,
        beta_initializer=beta_initializer,
        gamma_initializer=gamma_initializer,
        moving_mean_initializer=moving_mean_initializer,
        moving_variance_initializer=moving_variance_initializer,
        beta_regularizer=beta_regularizer,
        gamma_regularizer=gamma_regularizer,
        beta_constraint=beta_constraint,
        gamma_constraint=gamma_constraint,
        renorm=renorm,
        renorm_clipping=renorm_clipping,
        renorm_momentum=renorm_momentum,
        fused=fused,
        trainable=trainable,
        virtual_batch_size=virtual_batch_size,
        adjustment=adjustment,
        name=name,
        _scope=name,
        _reuse=reuse,
    )
    return layer(inputs, training=training)
