"""Bijectors with a network inside, the layers of normalizing flows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpugraph.addons.distributions.axes import dimension_size, last_axis
from gpugraph.addons.distributions.bijectors.base import Bijector
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import DType
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.networks.layers import normalization
from gpugraph.networks.layers.core import dense
from gpugraph.ops.array.core import stop_gradient
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.array.joining import concat, split, unstack
from gpugraph.ops.array.shapes import reshape
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.math.clipping import clip_by_value
from gpugraph.ops.math.elementary import exp, log, sqrt
from gpugraph.ops.math.reductions import reduce_sum, reduce_variance
from gpugraph.ops.nn.activations import relu
from gpugraph.variables import initializers
from gpugraph.variables.template import Template, make_template

ShiftAndLogScale = tuple[Tensor | None, Tensor | None]
Activation = Callable[[Tensor], Tensor] | None


def _applied(x: Tensor, shift: Tensor | None, log_scale: Tensor | None) -> Tensor:
    x = x if log_scale is None else x * exp(log_scale)
    return x if shift is None else x + shift


def _undone(y: Tensor, shift: Tensor | None, log_scale: Tensor | None) -> Tensor:
    y = y if shift is None else y - shift
    return y if log_scale is None else y * exp(-log_scale)


def _log_volume(log_scale: Tensor | None, dtype: DType) -> Tensor:
    return constant(0, dtype.base_dtype) if log_scale is None else reduce_sum(log_scale, -1)


def _depth(x: Tensor) -> int:
    depth = last_axis(x.shape).num_elements()
    if depth is None:
        raise NotImplementedError("The size of the last axis must be known while the graph is built.")
    return depth


class RealNVP(Bijector):
    """Dinh et al.'s coupling layer (2016): the first `num_masked` elements scale and shift the others."""

    def __init__(
        self,
        num_masked: int,
        shift_and_log_scale_fn: Callable[[Tensor, int], ShiftAndLogScale],
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        if num_masked <= 0:
            raise ValueError(f"num_masked must be positive, but is {num_masked}.")
        super().__init__(None, is_constant_jacobian, validate_args, forward_min_event_ndims=1, name=name or "real_nvp")
        self._num_masked = num_masked
        self._shift_and_log_scale_fn = shift_and_log_scale_fn

    def _conditioned(self, value: Tensor) -> ShiftAndLogScale:
        changed = _depth(value) - self._num_masked
        if changed <= 0:
            raise ValueError(
                f"num_masked is {self._num_masked}, but must be less than the event's size, {_depth(value)}."
            )
        return self._shift_and_log_scale_fn(value[..., : self._num_masked], changed)

    def _coupled(self, change: Callable[..., Tensor], value: Tensor) -> Tensor:
        return concat(
            [value[..., : self._num_masked], change(value[..., self._num_masked :], *self._conditioned(value))], -1
        )

    def _forward(self, x: Tensor) -> Tensor:
        return self._coupled(_applied, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._coupled(_undone, y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return _log_volume(self._conditioned(x)[1], x.dtype)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -self._forward_log_det_jacobian(y)


def real_nvp_default_template(
    hidden_layers: Sequence[int],
    shift_only: bool = False,
    activation: Activation = relu,
    name: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> Template:
    """Dense layers for `RealNVP`, whose variables all calls share. The further arguments go to each layer."""

    def network(x: Tensor, output_units: int) -> ShiftAndLogScale:
        for units in hidden_layers:
            x = dense(x, units, activation, *args, **kwargs)
        x = dense(x, (1 if shift_only else 2) * output_units, None, *args, **kwargs)
        if shift_only:
            return x, None
        shift, log_scale = split(x, 2, -1)
        return shift, log_scale

    with name_scope(name, "real_nvp_default_template"):
        return make_template("real_nvp_default_template", network)


class MaskedAutoregressiveFlow(Bijector):
    """Papamakarios et al.'s flow (2017): the earlier results decide how each element is scaled and shifted.

    `inverse` calls the network once, and `forward` once for each element.
    """

    def __init__(
        self,
        shift_and_log_scale_fn: Callable[[Tensor], ShiftAndLogScale],
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        unroll_loop: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            None,
            is_constant_jacobian,
            validate_args,
            forward_min_event_ndims=1,
            name=name or "masked_autoregressive_flow",
        )
        self._shift_and_log_scale_fn = shift_and_log_scale_fn
        self._unroll_loop = unroll_loop

    def _forward(self, x: Tensor) -> Tensor:
        def refined(y: Tensor) -> Tensor:
            return _applied(x, *self._shift_and_log_scale_fn(y))

        size = dimension_size(x, -1)
        y = zeros_like(x, name="y0")
        if self._unroll_loop:
            if not isinstance(size, int):
                raise ValueError("unroll_loop needs the size of the last axis to be known.")
            for _ in range(size):
                y = refined(y)
            return y
        # The first step comes before the loop, so that the network makes its variables outside it.
        return while_loop(lambda step, _: step < size, lambda step, y: (step + 1, refined(y)), (1, refined(y)))[1]

    def _inverse(self, y: Tensor) -> Tensor:
        return _undone(y, *self._shift_and_log_scale_fn(y))

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -_log_volume(self._shift_and_log_scale_fn(y)[1], y.dtype)


def _block_mask(num_blocks: int, inputs: int, units: int, exclusive: bool) -> np.ndarray:
    """Lets each block of inputs reach the later blocks of units, and its own unless `exclusive`."""
    mask = np.zeros((inputs, units))
    height, width = inputs // num_blocks, units // num_blocks
    for block in range(num_blocks):
        mask[block * height : (block + 1) * height, (block + exclusive) * width :] = 1
    return mask


def masked_dense(
    inputs: Tensor,
    units: int,
    num_blocks: int | None = None,
    exclusive: bool = False,
    kernel_initializer: Callable[..., Tensor] | None = None,
    reuse: bool | None = None,
    name: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    """A dense layer of MADE (Germain et al., 2015). Its kernel starts masked, and a constraint keeps it so."""
    if num_blocks is None:
        raise TypeError("num_blocks must be given.")
    mask = _block_mask(num_blocks, _depth(inputs), units, exclusive).astype(inputs.dtype.as_numpy_dtype)
    initializer: Callable[..., Tensor] = kernel_initializer or initializers.GlorotNormal()

    def masked_start(shape: ShapeLike, dtype: DTypeLike | None = None, partition_info: object = None) -> Tensor:
        return initializer(shape, dtype, partition_info) * mask

    with name_scope(name, "masked_dense", [inputs]):
        return dense(
            inputs,
            units,
            *args,
            kernel_initializer=masked_start,
            kernel_constraint=lambda kernel: kernel * mask,
            name=name,
            reuse=reuse,
            **kwargs,
        )


def masked_autoregressive_default_template(
    hidden_layers: Sequence[int],
    shift_only: bool = False,
    activation: Activation = relu,
    log_scale_min_clip: float = -5.0,
    log_scale_max_clip: float = 3.0,
    log_scale_clip_gradient: bool = False,
    name: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> Template:
    """Masked dense layers for `MaskedAutoregressiveFlow`, whose variables all calls share.

    The log scale is clipped, but its gradient only with `log_scale_clip_gradient`.
    """

    def network(value: Tensor) -> ShiftAndLogScale:
        depth = _depth(value)
        shape = [dimension_size(value, axis) for axis in range(len(value.shape))]
        x = value[None] if len(shape) == 1 else value
        for index, units in enumerate(hidden_layers):
            x = masked_dense(x, units, depth, index == 0, *args, activation=activation, **kwargs)
        x = masked_dense(x, (1 if shift_only else 2) * depth, depth, False, *args, activation=None, **kwargs)
        if shift_only:
            return reshape(x, shape), None
        shift, log_scale = unstack(reshape(x, [*shape, 2]), 2, -1)
        clipped = clip_by_value(log_scale, log_scale_min_clip, log_scale_max_clip)
        return shift, clipped if log_scale_clip_gradient else log_scale + stop_gradient(clipped - log_scale)

    with name_scope(name, "masked_autoregressive_default_template"):
        return make_template("masked_autoregressive_default_template", network)


class BatchNormalization(Bijector):
    """`inverse` is a batch normalization layer, and `forward` undoes it with the moving statistics."""

    def __init__(
        self,
        batchnorm_layer: normalization.BatchNormalization | None = None,
        training: bool = True,
        validate_args: bool = False,
        name: str = "batch_normalization",
    ) -> None:
        self.batchnorm = batchnorm_layer or normalization.BatchNormalization(
            gamma_constraint=lambda gamma: relu(gamma) + 1e-6
        )
        if not isinstance(self.batchnorm, normalization.BatchNormalization):
            raise ValueError(f"batchnorm_layer must be a BatchNormalization layer, not {self.batchnorm!r}.")
        if self.batchnorm.renorm or self.batchnorm.virtual_batch_size:
            raise ValueError("The layer must use neither renormalization nor virtual batches.")
        self._training = training
        super().__init__(validate_args=validate_args, forward_min_event_ndims=len(self._own_axes()), name=name)

    def _own_axes(self) -> list[int]:
        axis = self.batchnorm.axis
        return [axis] if isinstance(axis, int) else list(axis)

    def _other_axes(self, x: Tensor) -> list[int]:
        own = [axis % len(x.shape) for axis in self._own_axes()]
        return [axis for axis in range(len(x.shape)) if axis not in own]

    def _built_for(self, x: Tensor) -> normalization.BatchNormalization:
        if not self.batchnorm.built:
            self.batchnorm.build(x.shape)
        return self.batchnorm

    def _forward(self, x: Tensor) -> Tensor:
        layer = self._built_for(x)
        others = self._other_axes(x)
        shape = [1 if axis in others else size for axis, size in enumerate(x.shape.as_list())]
        x = x if layer.beta is None else x - reshape(layer.beta, shape)
        x = x if layer.gamma is None else x / reshape(layer.gamma, shape)
        return x * sqrt(reshape(layer.moving_variance, shape) + layer.epsilon) + reshape(layer.moving_mean, shape)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.batchnorm.apply(y, training=self._training)

    def _log_stretch(self, variance: TensorLike) -> Tensor:
        stretch = 0.5 * reduce_sum(log(variance + self.batchnorm.epsilon))
        return stretch if self.batchnorm.gamma is None else stretch - reduce_sum(log(self.batchnorm.gamma))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return self._log_stretch(self._built_for(x).moving_variance)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        layer = self._built_for(y)
        return -self._log_stretch(reduce_variance(y, self._other_axes(y)) if self._training else layer.moving_variance)
