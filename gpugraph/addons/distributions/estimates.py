"""Statistics of samples, running estimates, and conjugate updates."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from gpugraph.addons.distributions.axes import broadcast_together, dimension_size, rotate_transpose
from gpugraph.addons.distributions.location_scale import Normal
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import normalized_axis
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import CollectionKey, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import with_dependencies
from gpugraph.ops.array.filling import ones, range_, zeros_like
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.joining import concat, stack
from gpugraph.ops.array.shapes import expand_dims, reshape, transpose
from gpugraph.ops.array.sorting import top_k
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import complex_numbers
from gpugraph.ops.math.arithmetic import ceil, floor, minimum, rint, square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.clipping import clip_by_value
from gpugraph.ops.math.elementary import log, log1p, sqrt
from gpugraph.ops.math.fourier import fft, ifft
from gpugraph.ops.math.reductions import reduce_logsumexp, reduce_mean
from gpugraph.variables import initializers
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable


def percentile(
    x: Operand,
    q: Operand,
    axis: Operand | None = None,
    interpolation: str | None = None,
    keep_dims: bool = False,
    validate_args: bool = False,
    name: str | None = None,
) -> Tensor:
    """The element `q` percent of the way through the sorted values. Between two, it is the lower, higher or nearest."""
    # The positions count from the largest element, which decides where TF's ties go.
    roundings = {"lower": ceil, "higher": floor, "nearest": rint}
    if (interpolation or "nearest") not in roundings:
        raise ValueError(f"interpolation must be one of {sorted(roundings)}, not {interpolation!r}.")
    with name_scope(name, "percentile", [x, q]):
        x = convert_to_tensor(x, name="x")
        q = cast(convert_to_tensor(q, name="q", preferred_dtype=dtypes.float64), dtypes.float64)
        q.shape.assert_has_rank(0)
        if validate_args:
            is_share = assertions.Assert((q >= 0.0) & (q <= 100.0), ["q must lie between 0 and 100."])
            q = with_dependencies([assertions.assert_rank(q, 0), is_share], q)
        axes = None if axis is None else _static_axes(axis, x)
        rows = reshape(x, [-1]) if axes is None else _axes_last(x, axes)
        count = shapes.shape(rows)[-1]
        position = roundings[interpolation or "nearest"](cast(count - 1, dtypes.float64) * (1.0 - q / 100.0))
        result = gather(top_k(rows, count).values, clip_by_value(cast(position, dtypes.int32), 0, count - 1), axis=-1)
        if not keep_dims:
            return result
        if axes is None:
            return reshape(result, ones([shapes.rank(x)], dtypes.int32) if x.shape.rank is None else [1] * x.shape.rank)
        return reduce(expand_dims, axes, result)


def _static_axes(axis: Operand, x: Tensor) -> list[int]:
    axis = convert_to_tensor(axis, name="axis")
    assertions.assert_integer(axis)
    known = constant_value(axis)
    if known is None or known.ndim > 1 or x.shape.rank is None:
        raise ValueError("axis must be a constant scalar or vector, and the rank of x must be known.")
    return sorted(normalized_axis(each, x.shape.rank) for each in known.reshape(-1).tolist())


def _axes_last(x: Tensor, axes: list[int]) -> Tensor:
    """`x` with some axes merged into a new last one."""
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    return reshape(transpose(x, kept + axes), [*(dimension_size(x, axis) for axis in kept), -1])


def auto_correlation(
    x: Operand,
    axis: int = -1,
    max_lags: Operand | None = None,
    center: bool = True,
    normalize: bool = True,
    name: str = "auto_correlation",
) -> Tensor:
    """For each lag up to `max_lags`, the mean product of the elements that lie so far apart along an axis."""
    with name_scope(name, values=[x]):
        x = convert_to_tensor(x, name="x")
        shift = -1 - axis  # which moves that axis to the end
        rows = rotate_transpose(x, shift)
        if center:
            rows -= reduce_mean(rows, -1, keepdims=True)
        length = dimension_size(rows, -1)
        # With as many zeros again, the circular correlation is the linear one.
        padded = concat([rows, zeros_like(rows)], -1)
        spectrum = fft(padded if x.dtype.is_complex else complex_numbers.complex(padded, zeros_like(padded)))
        sums = ifft(spectrum * complex_numbers.conj(spectrum))
        sums = sums if x.dtype.is_complex else complex_numbers.real(sums)
        count = length
        if max_lags is not None:
            max_lags = convert_to_tensor(max_lags, dtypes.int32, "max_lags")
            known = constant_value(max_lags)
            count = (
                min(length, int(known) + 1)
                if known is not None and isinstance(length, int)
                else minimum(length, max_lags + 1)
            )
        means = sums[..., :count] / cast(cast(length - range_(count), x.dtype.real_dtype), x.dtype)
        return rotate_transpose(means / means[..., :1] if normalize else means, -shift)


def assign_moving_mean_variance(
    mean_var: Variable, variance_var: Variable, value: Operand, decay: Operand, name: str | None = None
) -> tuple[TensorLike, TensorLike]:
    """Move an exponentially weighted mean and variance towards `value`, and give both."""
    with name_scope(name, "assign_moving_mean_variance", [variance_var, mean_var, value, decay]):
        dtype = _shared_float_dtype(mean_var, variance_var)
        decay = convert_to_tensor(decay, dtype, "decay")
        deviation = convert_to_tensor(value, dtype, "value") - mean_var
        mean = mean_var.assign_add((1.0 - decay) * deviation)
        return mean, variance_var.assign_add((1.0 - decay) * (decay * square(deviation) - variance_var))


def assign_log_moving_mean_exp(
    log_mean_exp_var: Variable, log_value: Operand, decay: Operand, name: str | None = None
) -> TensorLike:
    """Move the logarithm of an exponentially weighted mean towards `exp(log_value)`, and give it."""
    with name_scope(name, "assign_log_moving_mean_exp", [log_mean_exp_var, log_value, decay]):
        dtype = _shared_float_dtype(log_mean_exp_var)
        decay = convert_to_tensor(decay, dtype, "decay")
        log_ratio = convert_to_tensor(log_value, dtype, "log_value") - log_mean_exp_var
        terms = broadcast_together(log(decay), log1p(-decay) + log_ratio)
        return log_mean_exp_var.assign_add(reduce_logsumexp(stack(terms), 0))


def _shared_float_dtype(*variables: Variable) -> DType:
    dtype, *others = {each.dtype.base_dtype for each in variables}
    if others or not dtype.is_floating:
        raise TypeError(f"The variables must have one float dtype, but have {[each.dtype.name for each in variables]}.")
    return dtype


def moving_mean_variance(
    value: Operand, decay: Operand, collections: Sequence[CollectionKey] | None = None, name: str | None = None
) -> tuple[TensorLike, TensorLike]:
    """`assign_moving_mean_variance` on two new variables, which start at zero."""
    with variable_scope(name, "moving_mean_variance", [value, decay]):
        value = convert_to_tensor(value, name="value")
        variance, mean = (
            get_variable(
                role,
                value.shape,
                value.dtype.base_dtype,
                initializers.Zeros(),
                trainable=False,
                collections=collections,
            )
            for role in ("moving_variance", "moving_mean")
        )
        return assign_moving_mean_variance(mean, variance, value, decay)


def _posterior(prior: Normal, scale: Operand, s: Operand, n: Operand) -> tuple[Tensor, Tensor]:
    if not isinstance(prior, Normal):
        raise TypeError(f"prior must be a Normal distribution, not {prior!r}.")
    s = convert_to_tensor(s, prior.dtype)
    noise = square(convert_to_tensor(scale, prior.dtype))
    variance = 1.0 / (1.0 / square(prior.scale) + cast(n, prior.dtype) / noise)
    return (prior.loc / square(prior.scale) + s / noise) * variance, variance


def normal_conjugates_known_scale_posterior(prior: Normal, scale: Operand, s: Operand, n: Operand) -> Normal:
    """The distribution of an unknown mean, after `n` observations of standard deviation `scale` that sum to `s`."""
    mean, variance = _posterior(prior, scale, s, n)
    return Normal(mean, sqrt(variance))


def normal_conjugates_known_scale_predictive(prior: Normal, scale: Operand, s: Operand, n: Operand) -> Normal:
    """The distribution of the next observation, after `n` of standard deviation `scale` that sum to `s`."""
    mean, variance = _posterior(prior, scale, s, n)
    return Normal(mean, sqrt(variance + square(convert_to_tensor(scale, prior.dtype))))
