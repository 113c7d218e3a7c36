"""Kernels that reduce or scan an array along axes."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .elementwise import as_dtype, conjugated, truncated_quotient, widened


def _axes(x: Array, indices: np.ndarray) -> tuple[int, ...]:
    given = indices.reshape(-1).tolist()
    for axis in given:
        if not -x.ndim <= axis < x.ndim:
            raise ValueError(f"Invalid reduction dimension ({axis} for input with {x.ndim} dimension(s)")
    return tuple(sorted({axis % x.ndim for axis in given}))


def _reduction(op: str) -> Callable[[Callable[..., Array]], None]:
    """Register `function(xp, x, axis=, keepdims=)` for an op that changes nothing if it has no axes."""

    def register(function: Callable[..., Array]) -> None:
        @kernel(op, host_inputs=("indices",), view=True)
        def reduce(xp: Namespace, x: Array, indices: np.ndarray, *, keep_dims: bool) -> Array:
            axes = _axes(x, indices)
            return as_dtype(function(xp, x, axis=axes, keepdims=keep_dims), x.dtype) if axes else x

    return register


def _total(xp: Namespace, x: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    x = widened(x)
    return x.sum(axis, dtype=x.dtype, keepdims=keepdims)


_reduction("Sum")(_total)
_reduction("Prod")(lambda xp, x, **along: x.prod(dtype=x.dtype, **along))
_reduction("All")(lambda xp, x, **along: x.all(**along))
_reduction("Any")(lambda xp, x, **along: x.any(**along))
_reduction("EuclideanNorm")(lambda xp, x, **along: xp.sqrt(_total(xp, widened(x) * conjugated(xp, x), **along)))


@kernel("SumToShape", host_inputs=("shape",), view=True)
def sum_to_shape(xp: Namespace, x: Array, shape: np.ndarray) -> Array:
    """Undo the broadcasting of an array of `shape` to that of `x`."""
    sizes = tuple(shape.tolist())
    if sizes == x.shape:
        return x
    added = x.ndim - len(sizes)
    axes = tuple(axis for axis, size in enumerate((1,) * added + sizes) if size == 1 and x.shape[axis] != 1)
    return (as_dtype(_total(xp, x, axes, keepdims=False), x.dtype) if axes else x).reshape(sizes)


@kernel("KeptShape", host_inputs=("shape",), host_outputs=True)
def kept_shape(xp: Namespace, shape: np.ndarray, *, axes: tuple[int, ...]) -> np.ndarray:
    """The shape that a reduction leaves if it keeps its dimensions."""
    return np.array([1 if axis in axes else size for axis, size in enumerate(shape.tolist())], shape.dtype)


@_reduction("Mean")
def mean(xp: Namespace, x: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    total = _total(xp, x, axis=axis, keepdims=keepdims)
    count = math.prod(x.shape[each] for each in axis)
    return truncated_quotient(xp, total.astype(np.int64), max(count, 1)) if x.dtype.kind in "iu" else total / count


def extreme(xp: Namespace, side: str, x: Array, axis: tuple[int, ...], keepdims: bool = False) -> Array:
    """TF's "max" or "min", which starts from the far end of the range and passes over a NaN that is not alone."""
    count = math.prod(x.shape[each] for each in axis)
    if x.dtype.kind == "f" and count > 1:
        return xp.flush((xp.largest if side == "max" else xp.smallest)(x, axis, keepdims))
    if not x.size:
        ends = (-math.inf, math.inf) if x.dtype.kind == "f" else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        x = xp.full([1 if each in axis else size for each, size in enumerate(x.shape)], ends[side == "min"], x.dtype)
    return (x.max if side == "max" else x.min)(axis, keepdims=keepdims)


_reduction("Max")(lambda xp, x, **along: extreme(xp, "max", x, **along))
_reduction("Min")(lambda xp, x, **along: extreme(xp, "min", x, **along))


def single_axis(x: Array, axis: np.ndarray) -> int:
    """A scalar input that names an axis of `x`, counted from the front."""
    if axis.ndim:
        raise ValueError(f"The axis must be a scalar, but has shape {shape_text(axis.shape)}")
    if not -x.ndim <= axis < x.ndim:
        raise ValueError(f"Expected dimension in the range [{-x.ndim}, {x.ndim}), but got {axis}")
    return int(axis) % x.ndim


def _position_of(op: str, is_max: bool) -> None:
    @kernel(op, host_inputs=("dimension",))
    def search(xp: Namespace, x: Array, dimension: np.ndarray, *, output_type: np.dtype) -> Array:
        axis = single_axis(x, dimension)
        if not x.shape[axis]:
            raise ValueError(f"Reduction axis {dimension} is empty in shape {shape_text(x.shape)}")
        if x.dtype.kind == "f":  # TF starts from the last finite number, and so passes over NaN
            limits = np.finfo(x.dtype)
            x = xp.fmax(x, limits.min) if is_max else xp.fmin(x, limits.max)
        return as_dtype(x.argmax(axis) if is_max else x.argmin(axis), output_type)


_position_of("ArgMax", is_max=True)
_position_of("ArgMin", is_max=False)


@twinned
def scanned(xp: Namespace, x: Array, axis: int, is_product: bool, exclusive: bool, reverse: bool) -> Array:
    """The running sums or products along an axis."""
    elements = xp.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        elements = xp.concatenate([xp.full_like(elements[:1], int(is_product)), elements[:-1]])
    running = (xp.cumprod if is_product else xp.cumsum)(elements, axis=0, dtype=elements.dtype)
    if x.dtype.kind == "f":  # TF starts from the identity, which shows in a denormal or -0 that comes first
        running = xp.flush(running) if is_product else running + 0
    return xp.moveaxis(running[:: -1 if reverse else 1], 0, axis)


def _scan(op: str, is_product: bool) -> None:
    @kernel(op, host_inputs=("axis",))
    def scan(xp: Namespace, x: Array, axis: np.ndarray, *, exclusive: bool, reverse: bool) -> Array:
        return as_dtype(scanned(xp, widened(x), single_axis(x, axis), is_product, exclusive, reverse), x.dtype)


_scan("Cumsum", is_product=False)
_scan("Cumprod", is_product=True)
