"""A SparseTensor as a vector of three strings or variants, so that it can be batched, queued and stored.

A variant holds the same bytes as a string would, since no program can look inside it.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.devices.kernels.sparse.positions import check_parts
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import ANY, string, variant
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.sparse_tensor import SparseLike, SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.ops.io.serialization import packed, unpacked
from gpugraph.ops.sparse.structure import as_sparse


def _stored(parts: list[np.ndarray]) -> np.ndarray:
    return np.fromiter(map(packed, parts), object, len(parts))


@host_kernel("SerializeSparse", view=False)
def _whole(xp: Namespace, indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    check_parts(indices, shape.size, values)
    return _stored([indices, values, shape])


@host_kernel("SerializeManySparse")
def _by_rows(xp: Namespace, indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    check_parts(indices, shape.size, values)
    if not shape.size or ((indices[:, 0] < 0) | (indices[:, 0] >= shape[0])).any():
        raise ValueError(f"The indices do not fit a SparseTensor of shape {shape.tolist()} that has rows.")
    order = np.argsort(indices[:, 0], kind="stable")
    indices = indices[order]
    values = values[order]
    starts = np.searchsorted(indices[:, 0], np.arange(shape[0] + 1)).tolist()
    parts = [part for start, end in pairwise(starts) for part in (indices[start:end, 1:], values[start:end], shape[1:])]
    return _stored(parts).reshape(-1, 3)


@host_kernel("DeserializeSparse", "DeserializeManySparse", view=False)
def _merged(xp: Namespace, batch: np.ndarray, *, dtype: np.dtype) -> list[np.ndarray]:
    if batch.shape[-1:] != (3,):
        raise ValueError(f"Serialized SparseTensors need a last dimension of 3, but have shape {list(batch.shape)}")
    parts = list(map(unpacked, batch.reshape(-1).tolist()))
    indices, values, shapes = parts[::3], parts[1::3], parts[2::3]
    if len({shape.shape for shape in shapes}) != 1:
        raise ValueError("A batch of SparseTensors needs at least one, and all must have the same rank.")
    for index, value, shape in zip(indices, values, shapes, strict=True):
        if (index.dtype, value.dtype, shape.dtype, shape.ndim) != (np.int64, dtype, np.int64, 1):
            raise ValueError(f"Expected a serialized SparseTensor of {dtype}, but its values are of {value.dtype}")
        check_parts(index, shape.size, value)
    if batch.ndim == 1:
        return [part.copy() for part in parts]
    positions = np.indices(batch.shape[:-1], np.int64).reshape(batch.ndim - 1, len(shapes)).T
    outer = np.repeat(positions, [len(each) for each in values], axis=0)
    return [
        np.hstack([outer, np.concatenate(indices)]),
        np.concatenate(values),
        np.array([*batch.shape[:-1], *np.max(shapes, axis=0)], np.int64),
    ]


def _serialized_shape(op: Operation) -> ShapeLike:
    for each, rank in zip(op.inputs, (2, 1, 1), strict=True):
        sizes_of_rank(each, rank)
    return [3] if op.type == "SerializeSparse" else [None, 3]


def _deserialized_shapes(op: Operation) -> list[ShapeLike]:
    op.inputs[0].shape.assert_is_compatible_with([None, 3] if op.type == "DeserializeManySparse" else None)
    return [[None, None], [None], [None]]


_PARTS = "sparse_indices: int64, sparse_values: {}, sparse_shape: int64"
_FORM = one_of({string, variant}, string)
for _type in ("SerializeSparse", "SerializeManySparse"):
    define(
        _type,
        _PARTS.format("T"),
        "serialized_sparse: out_type",
        {"T": ANY, "out_type": _FORM},
        shape=_serialized_shape,
        grad=NOT_DIFFERENTIABLE,
    )
for _type, _form, _attrs in (
    ("DeserializeSparse", "Tserialized", {"Tserialized": _FORM}),
    ("DeserializeManySparse", "string", {}),
):
    define(
        _type,
        f"serialized_sparse: {_form}",
        _PARTS.format("dtype"),
        {"dtype": ANY, **_attrs},
        shape=_deserialized_shapes,
        grad=NOT_DIFFERENTIABLE,
    )


def serialize_sparse(sp_input: SparseLike, name: str | None = None, out_type: DTypeLike = string) -> Tensor:
    """The indices, the values and the dense shape, as a vector of three."""
    return make_tensor("SerializeSparse", *as_sparse(sp_input)._components(), out_type=out_type, name=name)


def serialize_many_sparse(sp_input: SparseLike, name: str | None = None, out_type: DTypeLike = string) -> Tensor:
    """A matrix with `serialize_sparse` of each slice along the first axis."""
    return make_tensor("SerializeManySparse", *as_sparse(sp_input)._components(), out_type=out_type, name=name)


def _deserialized(op_type: str, source: Operand, dtype: DTypeLike, rank: int | None, name: str | None) -> SparseTensor:
    indices, values, shape = apply_op(op_type, source, dtype=dtype, name=name)
    indices.set_shape([None, rank])
    shape.set_shape([rank])
    return SparseTensor(indices, values, shape)


def deserialize_sparse(
    serialized_sparse: Operand, dtype: DTypeLike, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """The serialized tensors along the last axis, stacked. Each dense size is the largest of theirs."""
    return _deserialized("DeserializeSparse", serialized_sparse, dtype, rank, name)


def deserialize_many_sparse(
    serialized_sparse: Operand, dtype: DTypeLike, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """The serialized tensors in the rows of a matrix, stacked. Each dense size is the largest of theirs."""
    return _deserialized("DeserializeManySparse", serialized_sparse, dtype, rank, name)
