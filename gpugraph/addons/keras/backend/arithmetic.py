"""The backend's reductions and products. Its elementwise functions are mostly TensorFlow's own."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from gpugraph.addons.keras.backend.settings import floatx
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Ints, Length, Operand
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import arithmetic, elementary, reductions, scans
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.clipping import clip_by_value
from gpugraph.ops.sparse.sparse_math import sparse_tensor_dense_matmul


def _numbers(x: Operand) -> Operand:
    return cast(x, floatx()) if getattr(x, "dtype", None) == dtypes.bool else x


def _truths(x: Operand) -> Tensor:
    return cast(x, dtypes.bool)


def _reduction(
    name: str, builder: Callable[..., Tensor], doc: str, prepare: Callable[[Operand], Operand] | None = None
) -> Callable[..., Tensor]:
    def reduce(x: Operand, axis: Operand | None = None, keepdims: bool = False) -> Tensor:
        return builder(prepare(x) if prepare else x, axis, keepdims)

    reduce.__name__ = reduce.__qualname__ = name
    reduce.__doc__ = f"{doc} along `axis`, or along all axes."
    return reduce


max_ = _reduction("max", reductions.reduce_max, "The largest element")
min_ = _reduction("min", reductions.reduce_min, "The smallest element")
sum_ = _reduction("sum", reductions.reduce_sum, "The sum")
prod = _reduction("prod", reductions.reduce_prod, "The product")
mean = _reduction("mean", reductions.reduce_mean, "The mean, of numbers or of booleans,", _numbers)
var = _reduction("var", reductions.reduce_variance, "The variance", _numbers)
std = _reduction("std", reductions.reduce_std, "The standard deviation", _numbers)
any_ = _reduction("any", reductions.reduce_any, "Whether any element is not zero", _truths)
all_ = _reduction("all", reductions.reduce_all, "Whether no element is zero", _truths)


def argmax(x: Operand, axis: int = -1) -> Tensor:
    """The index of the largest element along `axis`."""
    return reductions.argmax(x, axis)


def argmin(x: Operand, axis: int = -1) -> Tensor:
    """The index of the smallest element along `axis`."""
    return reductions.argmin(x, axis)


def cumsum(x: Operand, axis: int = 0) -> Tensor:
    """The running sums along `axis`."""
    return scans.cumsum(x, axis)


def cumprod(x: Operand, axis: int = 0) -> Tensor:
    """The running products along `axis`."""
    return scans.cumprod(x, axis)


def pow_(x: Operand, a: Operand) -> Tensor:
    """`x ** a`."""
    return arithmetic.pow(x, a)


def clip(x: Operand, min_value: Operand | None, max_value: Operand | None) -> Tensor:
    """`x` kept within limits, of which None is no limit. The lower one wins if two numbers conflict."""
    x = convert_to_tensor(x)
    if isinstance(min_value, int | float) and isinstance(max_value, int | float):
        max_value = max(min_value, max_value)
    lowest = convert_to_tensor(-math.inf if min_value is None else min_value, x.dtype.base_dtype)
    highest = convert_to_tensor(math.inf if max_value is None else max_value, x.dtype.base_dtype)
    return clip_by_value(x, lowest, highest)


def sqrt(x: Operand) -> Tensor:
    """The square root, which is 0 for a negative number."""
    return elementary.sqrt(clip(x, 0.0, None))


def _lengths(x: TensorLike) -> list[Length]:
    dynamic = joining.unstack(shapes.shape(x))
    return [each if size is None else size for size, each in zip(x.shape.as_list(), dynamic, strict=True)]


def dot(x: TensorLike | SparseTensor, y: Any) -> Tensor:
    """The product over the last axis of `x` and the last but one of `y`, as `np.dot` has it."""
    if isinstance(x, SparseTensor):
        return sparse_tensor_dense_matmul(x, y)
    if x.shape.rank is None or max(x.shape.rank, y.shape.rank) <= 2:
        return matmul(x, y)
    *outer, inner = _lengths(x)
    *leading, shared, last = _lengths(y)
    rows = shapes.reshape(x, [-1, inner])
    order = [len(leading), *range(len(leading)), len(leading) + 1]
    columns = shapes.reshape(shapes.transpose(y, order), [shared, -1])
    return shapes.reshape(matmul(rows, columns), [*outer, *leading, last])


def batch_dot(x: Tensor, y: Tensor, axes: Ints | None = None) -> Tensor:
    """Each example's product over one axis of `x` and one of `y`. The result has at least two axes."""
    x_rank = len(x.shape)
    y_rank = len(y.shape)
    if min(x_rank, y_rank) < 2:
        raise ValueError(f"batch_dot takes batches of at least vectors, but the shapes are {x.shape} and {y.shape}.")
    given = (x_rank - 1, max(y_rank - 2, 1)) if axes is None else (axes, axes) if isinstance(axes, int) else axes
    x_axis = given[0] % x_rank
    y_axis = given[1] % y_rank
    if 0 in (x_axis, y_axis):
        raise ValueError(f"batch_dot cannot sum over the batch's axis, which `axes` names: {axes}.")
    if x_rank == y_rank == 2:
        return shapes.expand_dims(reductions.reduce_sum(arithmetic.multiply(x, y), 1), 1)
    rank = max(x_rank, y_rank)
    x, y = (_with_rank(each, rank) for each in (x, y))
    product = matmul(x, y, adjoint_a=x_axis != rank - 1, adjoint_b=y_axis == rank - 1)
    if x_rank == y_rank:
        return product
    first = x_rank + y_rank - 3 if x_rank > y_rank else x_rank - 1
    return shapes.squeeze(product, list(range(first, first + abs(x_rank - y_rank))))


def _with_rank(x: Tensor, rank: int) -> Tensor:
    missing = rank - len(x.shape)
    return shapes.reshape(x, joining.concat([shapes.shape(x), [1] * missing], 0)) if missing else x
