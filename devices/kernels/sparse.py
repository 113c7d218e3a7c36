"""Kernels on sparse tensors, each given as its indices, its values and its dense shape."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from .array.filling import scalar
from .array.gathering import flat_positions, gather
from .array.shapes import axis_within, int_vector, reshaped_sizes, size_vector
from .registry import kernel, shape_text
from .xp import Array, Namespace


def _positions(xp: Namespace, indices: Array, sizes: tuple[int, ...], values: Array | None = None) -> Array:
    """Where each element lies in the flattened dense tensor, once the parts are known to fit together."""
    if indices.shape[1:] != (len(sizes),) or (values is not None and values.shape != indices.shape[:1]):
        raise ValueError(
            f"Indices of shape {shape_text(indices.shape)} must have a row for each value, "
            f"and a column for each dimension of {shape_text(sizes)}"
        )
    if math.prod(sizes) > np.iinfo(np.int64).max:
        raise ValueError(f"The dense shape {shape_text(sizes)} has more elements than 64 bits can count")
    return flat_positions(xp, indices, sizes)


def _indices_at(xp: Namespace, positions: Array, sizes: tuple[int, ...]) -> Array:
    strides = np.array([max(math.prod(sizes[axis + 1 :]), 1) for axis in range(len(sizes))], np.int64)
    return positions[:, None] // xp.asarray(strides) % xp.asarray(np.maximum(sizes, 1))


@kernel("SparseToDense", host_inputs=("shape",))
def sparse_to_dense(
    xp: Namespace, indices: Array, shape: np.ndarray, values: Array, default: Array, *, validate_indices: bool
) -> Array:
    sizes = size_vector(shape, "output_shape")
    indices = indices.reshape(-1, 1) if indices.ndim < 2 else indices
    values = values if values.ndim else xp.broadcast_to(values, indices.shape[:1])
    positions = _positions(xp, indices, sizes, values)
    if validate_indices:
        steps = positions[1:] - positions[:-1]
        faults = "is repeated", "is out of order. Use tf.sparse_reorder to sort the indices."
        xp.require(steps > 0, steps, lambda at, step: f"indices[{at[0] + 1}] {faults[step < 0]}")
    dense = xp.broadcast_to(scalar(default, "default_value"), (math.prod(sizes),)).copy()
    xp.scatter_set(dense, positions, values)
    return dense.reshape(sizes)


@kernel("SparseTensorDenseMatMul", host_inputs=("shape",))
def sparse_dense_matmul(
    xp: Namespace, indices: Array, values: Array, shape: np.ndarray, b: Array, *, adjoint_a: bool, adjoint_b: bool
) -> Array:
    sizes = size_vector(shape, "a_shape")
    outer, inner = (1, 0) if adjoint_a else (0, 1)
    if len(sizes) != 2 or b.ndim != 2 or sizes[inner] != b.shape[adjoint_b]:
        raise ValueError(
            f"Cannot multiply A and B because their shapes do not fit: {shape_text(sizes)} vs. {shape_text(b.shape)}"
        )
    _positions(xp, indices, sizes, values)
    if b.dtype.kind == "c":
        values = xp.conj(values) if adjoint_a else values
        b = xp.conj(b) if adjoint_b else b
    terms = values[:, None] * xp.take(b.T if adjoint_b else b, indices[:, inner], axis=0)
    result = xp.zeros((sizes[outer], terms.shape[1]), b.dtype)
    xp.scatter_add(result, indices[:, outer], terms)
    return result


@kernel("SparseReorder", host_inputs=("shape",))
def sparse_reorder(xp: Namespace, indices: Array, values: Array, shape: np.ndarray) -> tuple[Array, Array]:
    order = xp.argsort(_positions(xp, indices, size_vector(shape, "shape"), values), kind="stable")
    return indices[order], values[order]


@kernel("SparseReshape", host_inputs=("shape", "new_shape"))
def sparse_reshape(xp: Namespace, indices: Array, shape: np.ndarray, new_shape: np.ndarray) -> tuple[Array, Array]:
    sizes = size_vector(shape, "shape")
    new_sizes = reshaped_sizes(sizes, new_shape)
    return _indices_at(xp, _positions(xp, indices, sizes), new_sizes), xp.asarray(np.array(new_sizes, np.int64))


@kernel("SparseConcat")
def sparse_concat(xp: Namespace, *inputs: Array, concat_dim: int, N: int) -> tuple[Array, ...]:
    shapes = np.array([shape.tolist() for shape in inputs[2 * N :]], np.int64)
    joined = np.arange(shapes.shape[1]) == axis_within(concat_dim, shapes.shape[1])
    if (shapes != shapes[0])[:, ~joined].any():
        raise ValueError(f"Input shapes must match but for dimension {concat_dim}: {shapes.tolist()}")
    offsets = (shapes.cumsum(0) - shapes) * joined
    indices = xp.concatenate([each + xp.asarray(offset) for each, offset in zip(inputs[:N], offsets, strict=True)])
    shape = offsets[-1] + shapes[-1]
    return (*sparse_reorder(xp, indices, xp.concatenate(inputs[N : 2 * N]), shape), xp.asarray(shape))


def _check_same_shape(first: Sequence[int], second: Sequence[int]) -> None:
    if tuple(first) != tuple(second):
        raise ValueError(f"Operands' shapes do not match: {shape_text(first)} vs. {shape_text(second)}")


@kernel("SparseTensorDenseAdd", host_inputs=("shape",))
def sparse_dense_add(xp: Namespace, indices: Array, values: Array, shape: np.ndarray, dense: Array) -> Array:
    _check_same_shape(size_vector(shape, "a_shape"), dense.shape)
    total = dense.reshape(-1).copy()
    xp.scatter_add(total, _positions(xp, indices, dense.shape, values), values)
    return total.reshape(dense.shape)


@kernel("SparseAdd", host_inputs=(2, 5))
def sparse_add(xp: Namespace, *inputs: Array) -> tuple[Array, ...]:
    a_indices, a_values, shape, b_indices, b_values, b_shape, threshold = inputs
    sizes = size_vector(np.asarray(shape), "a_shape")
    _check_same_shape(sizes, size_vector(np.asarray(b_shape), "b_shape"))
    both = xp.concatenate([_positions(xp, a_indices, sizes, a_values), _positions(xp, b_indices, sizes, b_values)])
    positions, groups, counts = xp.unique(both, return_inverse=True, return_counts=True)
    sums = xp.zeros(positions.shape, a_values.dtype)
    lone = xp.zeros(positions.shape, a_values.dtype)
    values = xp.concatenate([a_values, b_values])
    xp.scatter_add(sums, groups, values)
    xp.scatter_set(lone, groups, values)
    sums = xp.where(counts == 1, lone, sums)
    kept = (counts == 1) | (abs(sums) >= threshold)  # only true sums are held to the threshold
    return _indices_at(xp, positions[kept], sizes), sums[kept], xp.asarray(shape.copy())


@kernel("SparseAddGrad")
def sparse_add_grad(xp: Namespace, grad: Array, a_indices: Array, b_indices: Array, sum_indices: Array) -> list[Array]:
    every = xp.concatenate([sum_indices, a_indices, b_indices])
    sizes = tuple((every.max(axis=0) + 1).tolist()) if len(every) else (0,) * every.shape[1]
    groups = xp.unique(_positions(xp, every, sizes), return_inverse=True)[1]
    by_group = xp.zeros(groups.shape, grad.dtype)  # an element that the threshold dropped has no gradient
    xp.scatter_set(by_group, groups[: len(sum_indices)], grad)
    shares = by_group[groups[len(sum_indices) :]]
    return [shares[: len(a_indices)].copy(), shares[len(a_indices) :].copy()]


def _dense_elements(xp: Namespace, indices: Array, values: Array, shape: np.ndarray, dense: Array) -> Array:
    """The elements of `dense`, broadcast to `shape`, at `indices`."""
    sizes = size_vector(shape, "sp_shape")
    _positions(xp, indices, sizes, values)
    padded = (1,) * (len(sizes) - dense.ndim) + dense.shape
    if len(padded) > len(sizes) or any(have not in (1, want) for have, want in zip(padded, sizes, strict=True)):
        raise ValueError(
            f"Incompatible shapes, as only the dense side broadcasts: {shape_text(sizes)} vs. {shape_text(dense.shape)}"
        )
    moving = xp.asarray(np.array([size != 1 for size in padded], np.int64))
    return xp.take(dense.reshape(-1), flat_positions(xp, indices * moving, padded), axis=0)


@kernel("SparseDenseCwiseMul", host_inputs=("shape",))
def sparse_dense_mul(xp: Namespace, indices: Array, values: Array, shape: np.ndarray, dense: Array) -> Array:
    return values * _dense_elements(xp, indices, values, shape, dense)


@kernel("SparseDenseCwiseDiv", host_inputs=("shape",))
def sparse_dense_div(xp: Namespace, indices: Array, values: Array, shape: np.ndarray, dense: Array) -> Array:
    return values / _dense_elements(xp, indices, values, shape, dense)


@kernel("SparseReduceSum", host_inputs=("shape", "axes"))
def sparse_reduce_sum(
    xp: Namespace, indices: Array, values: Array, shape: np.ndarray, axes: np.ndarray, *, keep_dims: bool
) -> Array:
    sizes = size_vector(shape, "shape")
    _positions(xp, indices, sizes, values)
    reduced = {axis_within(axis, len(sizes)) for axis in int_vector(axes, "reduction_axes")}
    kept = tuple(1 if axis in reduced else size for axis, size in enumerate(sizes))
    moving = xp.asarray(np.array([axis not in reduced for axis in range(len(sizes))], np.int64))
    sums = xp.zeros(math.prod(kept), values.dtype)
    xp.scatter_add(sums, flat_positions(xp, indices * moving, kept), values)
    return sums.reshape(kept if keep_dims else tuple(size for axis, size in enumerate(sizes) if axis not in reduced))


@kernel("SparseFillEmptyRows", host_inputs=("shape",))
def sparse_fill_empty_rows(
    xp: Namespace, indices: Array, values: Array, shape: np.ndarray, default: Array
) -> tuple[Array, ...]:
    sizes = size_vector(shape, "dense_shape")
    _positions(xp, indices, sizes, values)
    is_empty = xp.ones(sizes[0], bool)
    is_empty[indices[:, 0]] = False
    rows = xp.flatnonzero(is_empty)
    added = xp.zeros((rows.size, len(sizes)), np.int64)
    added[:, 0] = rows
    all_indices = xp.concatenate([indices, added])
    all_values = xp.concatenate([values, xp.broadcast_to(scalar(default, "default_value"), rows.shape)])
    order = xp.argsort(all_indices[:, 0], kind="stable")
    return all_indices[order], all_values[order], is_empty, xp.argsort(order)[: values.size]


@kernel("SparseFillEmptyRowsGrad")
def sparse_fill_empty_rows_grad(xp: Namespace, places: Array, grad: Array) -> tuple[Array, Array]:
    picked = gather(xp, grad, places)
    fillers = grad.copy()
    xp.scatter_set(fillers, xp.where((places >= 0) & (places < len(grad)), places, 0), xp.zeros_like(picked))
    return picked, fillers.sum(dtype=grad.dtype)


def _sequences(indices: np.ndarray, values: np.ndarray) -> dict[tuple[int, ...], list[Hashable]]:
    sequences = defaultdict(list)
    for index, value in zip(indices.tolist(), values.tolist(), strict=True):
        sequences[tuple(index[:-1])].append(value)
    return sequences


def _levenshtein(first: list[Hashable], second: list[Hashable]) -> int:
    """Wagner and Fischer's dynamic program, a row at a time."""
    elements = np.array(second, object)
    steps = np.arange(len(second) + 1)
    row = steps
    for count, element in enumerate(first, 1):
        best = np.concatenate([[count], np.minimum(row[1:] + 1, row[:-1] + (elements != np.array(element, object)))])
        row = np.minimum.accumulate(best - steps) + steps  # insertions, which cost 1 a step
    return int(row[-1])


@kernel("EditDistance", host_only=True)
def edit_distance(xp: Namespace, *inputs: np.ndarray, normalize: bool) -> np.ndarray:
    hypothesis = inputs[:3]
    truth = inputs[3:]
    if not hypothesis[2].size == truth[2].size >= 2:
        raise ValueError("Input SparseTensors must have the same rank, of at least 2")
    sizes = size_vector(np.maximum(hypothesis[2], truth[2]), "shape")[:-1]
    for indices, values, _ in (hypothesis, truth):
        _positions(xp, xp.asarray(indices[..., :-1]), sizes, xp.asarray(values))
    guesses = _sequences(*hypothesis[:2])
    answers = _sequences(*truth[:2])
    distances = np.zeros(sizes, np.float32)
    for at in guesses.keys() | answers.keys():
        distance = _levenshtein(guesses[at], answers[at])
        distances[at] = distance if not normalize else distance / len(answers[at]) if answers[at] else np.inf
    return distances
