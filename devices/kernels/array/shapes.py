"""Measuring shapes, and seeing the same elements in another shape."""

from __future__ import annotations

import math

import numpy as np

from ...support.sizes import as_size, broadcast_shapes
from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..xp import Array, Namespace


def int_vector(array: np.ndarray, role: str) -> tuple[int, ...]:
    """The elements of a host input that must be a vector; as in TF, a scalar counts as one element."""
    if array.ndim > 1:
        raise ValueError(f"{role} must be 1-D, but has shape {shape_text(array.shape)}")
    return tuple(map(as_size, array.reshape(-1).tolist()))


def int_scalar(array: np.ndarray, role: str) -> int:
    """The element of a host input that must hold just one."""
    if array.size != 1:
        raise ValueError(f"{role} must be a scalar, but has shape {shape_text(array.shape)}")
    return as_size(array.item())


def size_vector(array: np.ndarray, role: str) -> tuple[int, ...]:
    """The sizes in a host input that is a shape."""
    sizes = int_vector(array, role)
    if any(size < 0 for size in sizes):
        raise ValueError(f"Dimension {min(sizes)} must be >= 0")
    return sizes


def axis_within(axis: np.ndarray | int, rank: int) -> int:
    """An axis counted from the front."""
    axis = int(int_scalar(np.asarray(axis), "axis"))
    if not -rank <= axis < rank:
        raise ValueError(f"Expected axis in the range [{-rank}, {rank}), but got {axis}")
    return axis % rank


def inferred_size(count: int, others: int) -> int:
    """The size that -1 stands for in a shape of `count` elements whose other sizes multiply to `others`."""
    if others == 0 or count % others:
        raise ValueError(
            f"Cannot reshape {count} values: no size for the -1 fits, as the other sizes multiply to {others}"
        )
    return count // others


@kernel("Shape", shape_only=True, host_outputs=True)
def shape_of(xp: Namespace, x: Array, *, out_type: np.dtype) -> np.ndarray:
    return np.array(x.shape, out_type)


@kernel("ShapeN", shape_only=True, host_outputs=True)
def shape_n(xp: Namespace, *values: Array, out_type: np.dtype) -> list[np.ndarray]:
    return [np.array(x.shape, out_type) for x in values]


@kernel("Size", shape_only=True, host_outputs=True)
def size_of(xp: Namespace, x: Array, *, out_type: np.dtype) -> np.ndarray:
    return np.array(math.prod(x.shape), out_type)


@kernel("Rank", shape_only=True, host_outputs=True)
def rank_of(xp: Namespace, x: Array) -> np.ndarray:
    return np.array(len(x.shape), np.int32)


@kernel("BroadcastArgs", host_inputs=("first", "second"), host_outputs=True)
def broadcast_args(xp: Namespace, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    try:
        return np.array(broadcast_shapes(first.tolist(), second.tolist()), first.dtype)
    except ValueError:
        raise ValueError(f"Incompatible shapes: {shape_text(first)} vs. {shape_text(second)}") from None


def reshaped_sizes(current: tuple[int, ...], shape: np.ndarray) -> tuple[int, ...]:
    """The sizes that `shape`, which may hold one -1, gives to the elements of an array of sizes `current`."""
    sizes = int_vector(shape, "sizes input")
    if any(size < -1 for size in sizes):
        raise ValueError(f"Size {sizes.index(min(sizes))} must be non-negative, not {min(sizes)}")
    if sizes.count(-1) > 1:
        raise ValueError(f"Cannot reshape to {shape_text(sizes)}: more than one size is -1")
    if -1 in sizes:
        # With a zero among the sizes, -1 is what remains when the zeros on both sides are set aside.
        count = math.prod(size for size in current if size or 0 not in sizes)
        missing = inferred_size(count, math.prod(size for size in sizes if size > 0))
        sizes = tuple(missing if size == -1 else size for size in sizes)
    if math.prod(sizes) != math.prod(current):
        raise ValueError(f"Cannot reshape {math.prod(current)} values into a shape that holds {math.prod(sizes)}")
    return sizes


@kernel("Reshape", host_inputs=("shape",), view=True)
def reshape(xp: Namespace, x: Array, shape: np.ndarray) -> Array:
    return x.reshape(reshaped_sizes(x.shape, shape))


@kernel("ExpandDims", host_inputs=("dim",), view=True)
def expand_dims(xp: Namespace, x: Array, dim: np.ndarray) -> Array:
    axis = axis_within(dim, x.ndim + 1)
    return x.reshape((*x.shape[:axis], 1, *x.shape[axis:]))


def squeezed(sizes: tuple[int, ...], squeeze_dims: tuple[int, ...]) -> tuple[int, ...]:
    """`sizes` without the given axes, or else without every 1. Static shapes use this too."""
    axes = {axis_within(axis, len(sizes)) for axis in squeeze_dims}
    for axis in axes:
        if sizes[axis] not in (1, None):
            raise ValueError(f"Can not squeeze dim[{axis}], expected a dimension of 1, got {sizes[axis]}")
    return tuple(size for axis, size in enumerate(sizes) if (axis not in axes if axes else size != 1))


@kernel("Squeeze", view=True)
def squeeze(xp: Namespace, x: Array, *, squeeze_dims: tuple[int, ...]) -> Array:
    return x.reshape(squeezed(x.shape, squeeze_dims))


def permutation(perm: np.ndarray, rank: int) -> tuple[int, ...]:
    """The axes in `perm`, which must name each of `rank` axes once."""
    axes = int_vector(perm, "perm")
    if len(axes) != rank:
        raise ValueError(f"perm has {len(axes)} entries, but needs one for each of the input's {rank} axes")
    if sorted(axes) != list(range(rank)):
        raise ValueError(f"{shape_text(axes)} is not a permutation of [0, {rank})")
    return axes


@kernel("Transpose", host_inputs=("perm",), view=True)
def transpose(xp: Namespace, x: Array, perm: np.ndarray) -> Array:
    return x.transpose(permutation(perm, x.ndim))


@kernel("ConjugateTranspose", host_inputs=("perm",), view=True)
def conjugate_transpose(xp: Namespace, x: Array, perm: np.ndarray) -> Array:
    return transpose(xp, xp.conj(x) if x.dtype.kind == "c" else x, perm)


@kernel("InvertPermutation", host_inputs=("perm",), host_outputs=True)
def invert_permutation(xp: Namespace, perm: np.ndarray) -> np.ndarray:
    return inverse_permutation(perm)


@twinned
def inverse_permutation(perm: np.ndarray) -> np.ndarray:
    """Where each of 0, 1, 2 ... lies in `perm`."""
    inverse = np.full(perm.size, -1, perm.dtype)
    if perm.ndim == 1 and ((perm >= 0) & (perm < perm.size)).all():
        inverse[perm] = np.arange(perm.size, dtype=perm.dtype)
    if perm.ndim != 1 or (inverse < 0).any():  # the slow way says what is wrong
        return np.argsort(permutation(perm, perm.size)).astype(perm.dtype)
    return inverse


@kernel("BroadcastTo", host_inputs=("shape",), view=True)
def broadcast_to(xp: Namespace, x: Array, shape: np.ndarray) -> Array:
    sizes = size_vector(shape, "shape")
    if x.ndim > len(sizes) or any(
        have not in (1, want) for have, want in zip(x.shape[::-1], sizes[::-1], strict=False)
    ):
        raise ValueError(f"Incompatible shapes: {shape_text(x.shape)} vs. {shape_text(sizes)}")
    return xp.broadcast_to(x, sizes)


@kernel("EnsureShape", view=True)
def ensure_shape(xp: Namespace, x: Array, *, shape: tuple[int | None, ...] | None) -> Array:
    if shape is not None and (
        len(shape) != x.ndim or any(want not in (None, have) for want, have in zip(shape, x.shape, strict=True))
    ):
        expected = shape_text("?" if size is None else size for size in shape)
        raise ValueError(f"The value's shape, {shape_text(x.shape)}, is not compatible with the ensured {expected}.")
    return x


def bitcast_sizes(sizes: tuple[int, ...], source: np.dtype, target: np.dtype) -> tuple[int, ...]:
    """The shape of the same bytes as another dtype: a last axis holds the narrow elements of each wide one."""
    if source.itemsize >= target.itemsize:
        return sizes if source.itemsize == target.itemsize else (*sizes, source.itemsize // target.itemsize)
    parts = target.itemsize // source.itemsize
    if not sizes or sizes[-1] not in (parts, None):
        raise ValueError(f"Cannot bitcast from {source} to {target}: the last dimension must be {parts}")
    return sizes[:-1]


@kernel("Bitcast", view=True)
def bitcast(xp: Namespace, x: Array, *, type: np.dtype) -> Array:
    sizes = bitcast_sizes(x.shape, x.dtype, type)
    return xp.ascontiguousarray(x.reshape(-1)).view(type).reshape(sizes)
