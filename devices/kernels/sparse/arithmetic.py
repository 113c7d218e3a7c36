"""Arithmetic between a sparse tensor and another tensor."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..array.filling import scalar
from ..array.gathering import flat_positions
from ..array.shapes import size_vector
from ..host.twins import twinned
from ..math.elementwise import flushed, truncated_quotient
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .positions import check_parts, dense_positions, united_rows, values_at


@kernel("SparseTensorDenseMatMul", host_inputs=("shape",), picks=True)
def sparse_dense_matmul(
    xp: Namespace, indices: Array, values: Array, shape: np.ndarray, b: Array, *, adjoint_a: bool, adjoint_b: bool
) -> Array:
    sizes = size_vector(shape, "a_shape")
    outer, inner = (1, 0) if adjoint_a else (0, 1)
    if len(sizes) != 2 or b.ndim != 2 or sizes[inner] != b.shape[adjoint_b]:
        raise ValueError(
            f"The matrices' shapes do not fit for a product: {shape_text(sizes)} vs. {shape_text(b.shape)}"
        )
    check_parts(indices, 2, values)
    coordinates = [_checked_column(xp, indices, axis, sizes) for axis in (0, 1)]
    if b.dtype.kind == "c":
        values = xp.conj(values) if adjoint_a else values
        b = xp.conj(b) if adjoint_b else b
    b = xp.ascontiguousarray(b.T if adjoint_b else b)
    result = xp.zeros((sizes[outer], b.shape[1]), b.dtype)
    xp.add_rows(result, coordinates[outer], b, coordinates[inner], values)
    return result


def _checked_column(xp: Namespace, indices: Array, axis: int, sizes: tuple[int, ...]) -> Array:
    column = xp.ascontiguousarray(indices[:, axis])
    xp.require(
        (column >= 0) & (column < sizes[axis]),
        column,
        lambda at, index: f"indices[{at[0]},{axis}] = {index} does not index into shape {shape_text(sizes)}",
    )
    return column


def _check_same_shape(first: Sequence[int], second: Sequence[int]) -> None:
    if tuple(first) != tuple(second):
        raise ValueError(f"Operands' shapes do not match: {shape_text(first)} vs. {shape_text(second)}")


@kernel("SparseTensorDenseAdd", host_inputs=("shape",))
def sparse_dense_add(xp: Namespace, indices: Array, values: Array, shape: np.ndarray, dense: Array) -> Array:
    _check_same_shape(size_vector(shape, "a_shape"), dense.shape)
    total = dense.reshape(-1).copy()
    xp.scatter_add(total, dense_positions(xp, indices, dense.shape, values), values)
    return total.reshape(dense.shape)


def _check_operands(inputs: Sequence[Array]) -> None:
    a_indices, a_values, a_shape, b_indices, b_values, b_shape = inputs
    sizes = size_vector(np.asarray(a_shape), "a_shape")
    _check_same_shape(sizes, size_vector(np.asarray(b_shape), "b_shape"))
    check_parts(a_indices, len(sizes), a_values)
    check_parts(b_indices, len(sizes), b_values)


@kernel("SparseAdd", host_inputs=(2, 5))
def sparse_add(xp: Namespace, *inputs: Array) -> tuple[Array, ...]:
    a_indices, a_values, shape, b_indices, b_values, _, threshold = inputs
    _check_operands(inputs[:6])
    total = sparse_sum(xp, a_indices, a_values, b_indices, b_values, scalar(threshold, "thresh"))
    return *total, xp.asarray(shape.copy())


@twinned
def sparse_sum(
    xp: Namespace, a_indices: Array, a_values: Array, b_indices: Array, b_values: Array, threshold: Array
) -> tuple[Array, Array]:
    """The indices and values of the sum of two sparse tensors."""
    indices, groups = united_rows(xp, a_indices, b_indices)
    values = xp.concatenate([a_values, b_values])
    sums = xp.zeros(len(indices), values.dtype)
    lone = xp.zeros(len(indices), values.dtype)
    counts = xp.zeros(len(indices), np.int32)
    xp.scatter_add(sums, groups, values)
    xp.scatter_set(lone, groups, values)
    xp.scatter_add(counts, groups, xp.ones(groups.shape, np.int32))
    sums = xp.where(counts == 1, lone, sums)
    # Only true sums are held to the threshold.
    kept = xp.flatnonzero((counts == 1) | (abs(sums) >= threshold))
    return xp.take(indices, kept, axis=0), sums[kept]


@kernel("SparseAddGrad")
def sparse_add_grad(
    xp: Namespace, grad: Array, a_indices: Array, b_indices: Array, sum_indices: Array
) -> tuple[Array, ...]:
    # An element that the threshold dropped has no gradient.
    return values_at(xp, sum_indices, grad, [a_indices, b_indices])


def _aligned(xp: Namespace, inputs: Sequence[Array]) -> tuple[Array, Array, Array]:
    """The indices that either of two sparse tensors has, and the values of each there."""
    _check_operands(inputs)
    a_indices, a_values, _, b_indices, b_values, _ = inputs
    indices, groups = united_rows(xp, a_indices, b_indices)
    a = xp.zeros(len(indices), a_values.dtype)
    b = xp.zeros(len(indices), b_values.dtype)
    xp.scatter_set(a, groups[: len(a_values)], a_values)
    xp.scatter_set(b, groups[len(a_values) :], b_values)
    return indices, a, b


@kernel("SparseSparseMaximum", host_inputs=(2, 5))
def sparse_maximum(xp: Namespace, *inputs: Array) -> tuple[Array, Array]:
    indices, a, b = _aligned(xp, inputs)
    return indices, flushed(xp, xp.where(a < b, b, a))


@kernel("SparseSparseMinimum", host_inputs=(2, 5))
def sparse_minimum(xp: Namespace, *inputs: Array) -> tuple[Array, Array]:
    indices, a, b = _aligned(xp, inputs)
    return indices, flushed(xp, xp.where(b < a, b, a))


def _dense_elements(xp: Namespace, indices: Array, values: Array, shape: np.ndarray, dense: Array) -> Array:
    """The elements of `dense`, broadcast to `shape`, at `indices`."""
    sizes = size_vector(shape, "sp_shape")
    dense_positions(xp, indices, sizes, values)
    padded = (1,) * (len(sizes) - dense.ndim) + dense.shape
    if len(padded) > len(sizes) or any(have not in (1, want) for have, want in zip(padded, sizes, strict=True)):
        raise ValueError(
            f"Incompatible shapes, as only the dense side broadcasts: {shape_text(sizes)} vs. {shape_text(dense.shape)}"
        )
    moving = xp.asarray(np.array([size != 1 for size in padded], np.int64))
    return xp.take(dense.reshape(-1), flat_positions(xp, indices * moving, padded), axis=0)


@kernel("SparseDenseCwiseAdd", host_inputs=("shape",))
def sparse_dense_cwise_add(xp: Namespace, indices: Array, values: Array, shape: np.ndarray, dense: Array) -> Array:
    return values + _dense_elements(xp, indices, values, shape, dense)


@kernel("SparseDenseCwiseMul", host_inputs=("shape",))
def sparse_dense_mul(xp: Namespace, indices: Array, values: Array, shape: np.ndarray, dense: Array) -> Array:
    return values * _dense_elements(xp, indices, values, shape, dense)


@kernel("SparseDenseCwiseDiv", host_inputs=("shape",))
def sparse_dense_div(xp: Namespace, indices: Array, values: Array, shape: np.ndarray, dense: Array) -> Array:
    divisors = _dense_elements(xp, indices, values, shape, dense)
    if values.dtype.kind not in "iu":
        return values / divisors
    xp.require(divisors != 0, divisors, lambda at, _: "Integer division by zero")
    return truncated_quotient(xp, values, xp.where(divisors == 0, 1, divisors))
