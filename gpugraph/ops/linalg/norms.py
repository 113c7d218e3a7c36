"""The norms of vectors and matrices."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import normalized_axis
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Ints, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import range_
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.partitions import setdiff1d
from gpugraph.ops.linalg.decompositions import svd
from gpugraph.ops.math import arithmetic
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.math.factories import conjugated
from gpugraph.ops.math.reductions import reduce_max, reduce_sum


def _euclidean(x: Tensor, axes: list[int] | None) -> Tensor:
    return sqrt(reduce_sum(x * conjugated(x), axes, keepdims=True))


def _vector_norm(x: Tensor, order: float | str, axes: list[int] | None) -> Tensor:
    if order in ("euclidean", 2):
        return _euclidean(x, axes)
    if not isinstance(order, numbers.Real) or order <= 0:
        raise ValueError(f"A vector has no norm of order {order}. Give 'euclidean' or a positive number as `ord`")
    sizes = arithmetic.abs(x)
    if order in (1, math.inf):
        return (reduce_sum if order == 1 else reduce_max)(sizes, axes[0] if axes else None, keepdims=True)
    return arithmetic.pow(reduce_sum(arithmetic.pow(sizes, order), axes, keepdims=True), 1 / float(order))


def _matrix_norm(x: Tensor, order: float | str, axes: list[int]) -> Tensor:
    if order in ("euclidean", "fro"):
        return _euclidean(x, axes)
    if order in (1, math.inf):
        summed, compared = axes if order == 1 else axes[::-1]
        return reduce_max(reduce_sum(arithmetic.abs(x), summed, keepdims=True), compared, keepdims=True)
    if order != 2:
        raise ValueError(f"A matrix has no norm of order {order}. Give 1, 2, inf, 'fro' or 'euclidean' as `ord`")
    if x.shape.rank is None:
        rank = shapes.rank(x)
        pair = convert_to_tensor(axes) % rank
        order_of_axes: Operand = concat([setdiff1d(range_(rank), pair)[0], pair], 0)
    else:
        known = [normalized_axis(axis, x.shape.rank) for axis in axes]
        order_of_axes = [axis for axis in range(x.shape.rank) if axis not in known] + known
    largest = reduce_max(svd(shapes.transpose(x, order_of_axes), compute_uv=False), -1, keepdims=True)
    return shapes.transpose(shapes.expand_dims(largest, -1), shapes.invert_permutation(order_of_axes))


def norm(
    tensor: Operand,
    ord: float | str = "euclidean",
    axis: Ints | None = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The vector norm along one axis or of all elements, or the matrix norm over a pair of axes."""
    keepdims = shapes.either_keyword("keepdims", keepdims, "keep_dims", keep_dims)
    is_matrix = isinstance(axis, list | tuple) and len(axis) == 2 and axis[0] != axis[1]
    if not (is_matrix or axis is None or isinstance(axis, numbers.Integral)):
        raise ValueError(
            f"`axis` is {axis}. Give one axis for vector norms, two different ones for matrix norms, or None"
        )
    axes: Any = None if axis is None else list(axis) if isinstance(axis, Sequence) else [axis]
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        result = cast((_matrix_norm if is_matrix else _vector_norm)(x, ord, axes), x.dtype)
        return result if keepdims else shapes.squeeze(result, axes)


def normalize(
    tensor: Operand, ord: float | str = "euclidean", axis: Ints | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`tensor` divided by its `norm`, and that norm with the reduced axes kept."""
    with name_scope(name, "normalize", [tensor]):
        x = convert_to_tensor(tensor)
        size = norm(x, ord, axis, keepdims=True)
        return x / size, size
