"""Functions of a shape that give a variable's initial value."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import filling
from gpugraph.ops.array.slicing import slice_
from gpugraph.ops.linalg import diagonals
from gpugraph.ops.random import sampling
from gpugraph.variables.slices import PartitionInfo

_TRUNCATED_STDDEV = 0.8796256610342398  # of a unit normal cut off at two standard deviations

# A variable's initial value, or a function that gives it from a shape and a dtype, or from nothing.
InitializerLike: TypeAlias = "Operand | Callable[..., Operand]"


class Initializer:
    """The base of initializers. A subclass defines `__call__`, and keeps its arguments under their own names."""

    dtype: DType

    def __call__(
        self, shape: Operand, dtype: DTypeLike | None = None, partition_info: PartitionInfo | None = None
    ) -> Tensor:
        """A tensor of `shape`, and of `dtype` or else the initializer's own."""
        return self._make(shape, self.dtype if dtype is None else as_dtype(dtype))

    def _make(self, shape: Operand, dtype: DType) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """The arguments from which `from_config` makes an equal initializer."""
        config = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters if hasattr(self, name)}
        return {name: value.name if isinstance(value, DType) else value for name, value in config.items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Initializer:
        """The initializer that `get_config` described."""
        return cls(**config)


class Zeros(Initializer):
    """All zeros."""

    def __init__(self, dtype: DTypeLike = dtypes.float32) -> None:
        self.dtype = as_dtype(dtype)

    def _make(self, shape: Operand, dtype: DType) -> Tensor:
        return filling.zeros(shape, dtype)


class Ones(Initializer):
    """All ones."""

    def __init__(self, dtype: DTypeLike = dtypes.float32) -> None:
        self.dtype = as_dtype(dtype)

    def _make(self, shape: Operand, dtype: DType) -> Tensor:
        return filling.ones(shape, dtype)


class Constant(Initializer):
    """A given value. Its last element is repeated to fill the shape, unless `verify_shape` demands that they match."""

    def __init__(self, value: Operand = 0, dtype: DTypeLike = dtypes.float32, verify_shape: bool = False) -> None:
        if not (np.isscalar(value) or isinstance(value, list | tuple | np.ndarray)):
            raise TypeError(
                f"Invalid type {type(value)} for a constant initializer. Give a number, a string, a list or an array."
            )
        self.value = value
        self.dtype = as_dtype(dtype)
        self._verify_shape = verify_shape

    def __call__(
        self,
        shape: Any,
        dtype: DTypeLike | None = None,
        partition_info: PartitionInfo | None = None,
        verify_shape: bool | None = None,
    ) -> Tensor:
        verify_shape = self._verify_shape if verify_shape is None else verify_shape
        return constant(self.value, self.dtype if dtype is None else dtype, shape, verify_shape=verify_shape)


class RandomUniform(Initializer):
    """Uniform numbers from `minval` up to `maxval`, which is 1 by default for floats."""

    def __init__(
        self,
        minval: Operand = 0,
        maxval: Operand | None = None,
        seed: int | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        self.minval = minval
        self.maxval = maxval
        self.seed = seed
        self.dtype = as_dtype(dtype)

    def _make(self, shape: Operand, dtype: DType) -> Tensor:
        return sampling.random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


class RandomNormal(Initializer):
    """Normally distributed numbers."""

    def __init__(
        self, mean: Operand = 0.0, stddev: Operand = 1.0, seed: int | None = None, dtype: DTypeLike = dtypes.float32
    ) -> None:
        self.mean = mean
        self.stddev = stddev
        self.seed = seed
        self.dtype = _floating(dtype)

    def _make(self, shape: Operand, dtype: DType) -> Tensor:
        return sampling.random_normal(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(RandomNormal):
    """Normally distributed numbers, within two standard deviations of the mean."""

    def _make(self, shape: Operand, dtype: DType) -> Tensor:
        return sampling.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


class SmallUniform(RandomUniform):
    """`RandomUniform` with the range that `tf.keras` gives it by default."""

    def __init__(
        self,
        minval: Operand = -0.05,
        maxval: Operand = 0.05,
        seed: int | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        super().__init__(minval, maxval, seed, dtype)


class SmallNormal(RandomNormal):
    """`RandomNormal` with the deviation that `tf.keras` gives it by default."""

    def __init__(
        self, mean: Operand = 0.0, stddev: Operand = 0.05, seed: int | None = None, dtype: DTypeLike = dtypes.float32
    ) -> None:
        super().__init__(mean, stddev, seed, dtype)


class SmallTruncatedNormal(SmallNormal, TruncatedNormal):
    """`TruncatedNormal` with the deviation that `tf.keras` gives it by default."""


class _Scaled(Initializer):
    """Numbers whose spread follows from the shape of the whole variable, even if they fill only a part of it."""

    def __call__(
        self, shape: Operand, dtype: DTypeLike | None = None, partition_info: PartitionInfo | None = None
    ) -> Tensor:
        whole = shape if partition_info is None else partition_info.full_shape
        return self._draw(shape, self.dtype if dtype is None else as_dtype(dtype), whole)

    def _draw(self, shape: Operand, dtype: DType, whole: Operand) -> Tensor:
        raise NotImplementedError


class UniformUnitScaling(_Scaled):
    """Uniform numbers with which a matmul keeps the variance of its input, times `factor`."""

    def __init__(self, factor: float = 1.0, seed: int | None = None, dtype: DTypeLike = dtypes.float32) -> None:
        self.factor = factor
        self.seed = seed
        self.dtype = _floating(dtype)

    def _draw(self, shape: Operand, dtype: DType, whole: Operand) -> Tensor:
        limit = math.sqrt(3 / max(math.prod(_sizes(whole)[:-1]), 1)) * self.factor
        return sampling.random_uniform(shape, -limit, limit, dtype, self.seed)


class VarianceScaling(_Scaled):
    """Numbers of variance `scale / n`, where `mode` takes for n a unit's inputs, its outputs or their mean."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: DTypeLike = dtypes.float32,
    ) -> None:
        distribution = distribution.lower()
        if scale <= 0:
            raise ValueError("`scale` must be positive float.")
        if mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"Invalid `mode` argument: {mode!r}. Use 'fan_in', 'fan_out' or 'fan_avg'.")
        if distribution not in ("normal", "truncated_normal", "untruncated_normal", "uniform"):
            raise ValueError(f"Invalid `distribution` argument: {distribution!r}")
        self.scale = scale
        self.mode = mode
        self.distribution = distribution
        self.seed = seed
        self.dtype = _floating(dtype)

    def _draw(self, shape: Operand, dtype: DType, whole: Operand) -> Tensor:
        variance = self.scale / _fan(whole, self.mode)
        if self.distribution == "uniform":
            limit = math.sqrt(3 * variance)
            return sampling.random_uniform(shape, -limit, limit, dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return sampling.random_normal(shape, 0.0, math.sqrt(variance), dtype, self.seed)
        return sampling.truncated_normal(shape, 0.0, math.sqrt(variance) / _TRUNCATED_STDDEV, dtype, self.seed)


class GlorotUniform(VarianceScaling):
    """Uniform numbers of variance `2 / (fan_in + fan_out)`; also called Xavier's."""

    def __init__(self, seed: int | None = None, dtype: DTypeLike = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    """Truncated normal numbers of variance `2 / (fan_in + fan_out)`."""

    def __init__(self, seed: int | None = None, dtype: DTypeLike = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


class Orthogonal(Initializer):
    """A random matrix with orthonormal rows or columns, times `gain`. All axes but the last count as rows."""

    def __init__(self, gain: float = 1.0, seed: int | None = None, dtype: DTypeLike = dtypes.float32) -> None:
        self.gain = gain
        self.seed = seed
        self.dtype = _floating(dtype)

    def _make(self, shape: Operand, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        if len(sizes) < 2:
            raise ValueError("An orthogonal initializer needs a shape of rank 2 or more.")
        rows = math.prod(sizes[:-1])
        columns = sizes[-1]
        tall = sampling.random_normal([max(rows, columns), min(rows, columns)], dtype=dtype, seed=self.seed)
        q, r = apply_op("Qr", tall)
        q *= make_tensor("Sign", make_tensor("DiagPart", r))  # makes every orthogonal matrix equally likely
        if rows < columns:
            q = diagonals.matrix_transpose(q)
        return self.gain * make_tensor("Reshape", q, sizes)


class Identity(Initializer):
    """The identity matrix, times `gain`."""

    def __init__(self, gain: float = 1.0, dtype: DTypeLike = dtypes.float32) -> None:
        self.gain = gain
        self.dtype = _floating(dtype)

    def _make(self, shape: Operand, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        if len(sizes) != 2:
            raise ValueError("An identity initializer needs a shape of rank 2.")
        return self.gain * diagonals.eye(sizes[0], sizes[1], dtype=dtype)

    def __call__(
        self, shape: Operand, dtype: DTypeLike | None = None, partition_info: PartitionInfo | None = None
    ) -> Tensor:
        """The matrix, or the part of the whole one that `partition_info` places."""
        if partition_info is None:
            return super().__call__(shape, dtype)
        return slice_(super().__call__(partition_info.full_shape, dtype), partition_info.var_offset, shape)


def he_normal(seed: int | None = None) -> Initializer:
    """Truncated normal numbers of variance `2 / fan_in`."""
    return VarianceScaling(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> Initializer:
    """Uniform numbers of variance `2 / fan_in`."""
    return VarianceScaling(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: int | None = None) -> Initializer:
    """Truncated normal numbers of variance `1 / fan_in`."""
    return VarianceScaling(seed=seed)


def lecun_uniform(seed: int | None = None) -> Initializer:
    """Uniform numbers of variance `1 / fan_in`."""
    return VarianceScaling(distribution="uniform", seed=seed)


class _ContribScaling(VarianceScaling):
    """contrib scales each part of a partitioned variable by its own shape."""

    def _draw(self, shape: Operand, dtype: DType, whole: Operand) -> Tensor:
        return super()._draw(shape, dtype, shape)


def contrib_variance_scaling(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: DTypeLike = dtypes.float32,
) -> Callable[..., Tensor]:
    """Numbers of variance about `factor / n`, where `mode` is FAN_IN, FAN_OUT or FAN_AVG."""
    if not as_dtype(dtype).is_floating:
        raise TypeError("variance_scaling_initializer draws floats, so it cannot fill a non-floating point dtype.")
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"Unknown mode {mode} [FAN_IN, FAN_OUT, FAN_AVG]")
    if uniform:
        return _ContribScaling(factor, mode.lower(), "uniform", seed, dtype)
    # contrib makes up for the truncation with a rounded 1.3 times the variance.
    return _ContribScaling(factor * 1.3 * _TRUNCATED_STDDEV**2, mode.lower(), seed=seed, dtype=dtype)


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: DTypeLike = dtypes.float32
) -> Callable[..., Tensor]:
    """Numbers of variance about `2 / (fan_in + fan_out)`."""
    return contrib_variance_scaling(1.0, "FAN_AVG", uniform, seed, dtype)


def _floating(dtype: DTypeLike) -> DType:
    dtype = as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"Expected floating point type, got {dtype}.")
    return dtype


def _sizes(shape: Any) -> list[int]:
    return as_shape(shape).as_list()


def _fan(shape: Any, mode: str) -> float:
    """How many inputs or outputs each unit has. The leading axes of a filter count towards both."""
    sizes = _sizes(shape) or [1]
    window = math.prod(sizes[:-2])
    fan_in = window * sizes[-2:][0]
    fan_out = window * sizes[-1]
    return max(1, {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[mode])
